"""Reading, exporting and comparing rules. None of it imports numpy or reads data."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from svbrd.errors import InputError
from svbrd.files import AnyPath, replacing
from svbrd.outputs import check_output, marked
from svbrd.rules.bundle import LibraryName, locate
from svbrd.rules.library_file import read_library_file
from svbrd.rules.library_text import library_text
from svbrd.rules.rule import checked_text, rule_number
from svbrd.rules_db.cards import (
    IN_LIBRARY,
    LibraryCards,
    LibrarySummary,
    RuleCard,
    card_of,
    stored_libraries,
)
from svbrd.rules_db.libraries import (
    Lineage,
    find_library,
    read_library,
    rejected_in,
    version_of,
    version_row,
    versions_of,
)
from svbrd.rules_db.sessions import read_session
from svbrd.rules_db.store import Store

_EXPORT = marked("a library that 'svbrd rules export' wrote", rb"\A# An svbrd rule library")


@dataclass(frozen=True)
class Diff:
    """What differs between two libraries, or between two versions of a rule."""

    before: str  # what is compared, in words
    after: str
    rules: list[tuple[RuleCard | None, RuleCard | None]]  # each rule that differs, before and after
    settings: dict[str, tuple[Any, Any]]  # each setting that differs


def list_rules(db: AnyPath = "rules.db", library: LibraryName = None) -> LibraryCards:
    """The active library, or the one named."""
    if isinstance(found := locate(library), Path):
        file = read_library_file(found)
        cards = [
            RuleCard(e.rule, IN_LIBRARY, e.points, *file.figures.get(e.rule.id, (None, None)))
            for e in file.library.entries
        ]
        return LibraryCards(
            found.stem, file.library, file.held_out, cards, file.description, file.credit
        )
    with Store(db).reading() as view:
        stored = read_library(view, found)
        lineage, about = Lineage(view), read_session(view, stored.session_id).info
        cards = [card_of(lineage, stored, version_row(view, rule)) for rule in stored.library.rules]
    words = about.description, about.credit
    return LibraryCards(stored.id, stored.library, stored.held_out, cards, *words, stored.parent_id)


def rule_history(
    rule: str | int, *, db: AnyPath = "rules.db", library: LibraryName = None
) -> list[RuleCard]:
    """Every version of a rule, oldest first, whether or not it is in the library."""
    number = rule_number(rule)
    if isinstance(found := locate(library), Path):
        if not (own := [c for c in list_rules(db, found).cards if c.rule.id == f"R{number}"]):
            raise InputError(f"The library {library} has no rule R{number}.")
        return own
    with Store(db).reading() as view:
        stored, lineage = read_library(view, found), Lineage(view)
        return [card_of(lineage, stored, row) for row in versions_of(view, number)]


def show_rule(
    rule: str | int,
    *,
    db: AnyPath = "rules.db",
    library: LibraryName = None,
    version: int | None = None,
) -> RuleCard:
    """A rule's card: of the version in the library, or else of the latest, unless one is named."""
    cards = rule_history(rule, db=db, library=library)
    if version is None:
        return next((card for card in cards if card.points), cards[-1])
    return version_of(cards[0].rule.id, {card.rule.version: card for card in cards}, version)


def library_history(db: AnyPath = "rules.db") -> list[LibrarySummary]:
    """The discovery or import behind the active library, and each change since."""
    with Store(db).reading() as view:
        return stored_libraries(view, family_only=True)


def rejected_rules(db: AnyPath = "rules.db") -> list[RuleCard]:
    """The hypotheses that were tried for the active library and left out; `status` says why."""
    with Store(db).reading() as view:
        stored, lineage = read_library(view), Lineage(view)
        rows = rejected_in(view, lineage.sessions(stored.id))
        return [card_of(lineage, stored, row) for row in rows]


def diff_rule(
    rule: str | int,
    before: int | None = None,
    after: int | None = None,
    *,
    db: AnyPath = "rules.db",
) -> Diff:
    """What differs between two versions; by default, the current one and its parent."""
    new = show_rule(rule, db=db, version=after)
    if before is None and new.parent is None:
        raise InputError(f"{new.rule.id} version {new.rule.version} has no earlier version.")
    old = show_rule(rule, db=db, version=new.parent if before is None else before)
    first, second = (f"{card.rule.id} version {card.rule.version}" for card in (old, new))
    return Diff(first, second, [(old, new)], {})


def diff_libraries(
    before: LibraryName = None, after: LibraryName = None, *, db: AnyPath = "rules.db"
) -> Diff:
    """What differs between two libraries; by default, the active one and its parent."""
    new = list_rules(db, after)
    if before is None and new.parent is None:
        raise InputError(f"Library {new.id} was not made from another. Name one with --from.")
    old = list_rules(db, new.parent if before is None else before)
    # An id names the same rule only within a database, or in a file exported from it.
    related = (isinstance(old.id, int) and isinstance(new.id, int)) or any(
        a.rule == b.rule for a in old.cards for b in new.cards
    )
    olds, news = (
        {card.rule.id if related else card.rule.logic: card for card in shown.cards}
        for shown in (old, new)
    )
    pairs = [(olds.get(key), news.get(key)) for key in {**olds, **news}]
    first, second = (shown.library.model_dump(exclude={"entries"}) for shown in (old, new))
    return Diff(
        f"library {old.id}",
        f"library {new.id}",
        [(a, b) for a, b in pairs if not (a and b and _content(a) == _content(b))],
        {name: (value, second[name]) for name, value in first.items() if value != second[name]},
    )


def _content(card: RuleCard) -> tuple[object, ...]:
    return card.rule.logic, card.rule.name, card.rule.description, card.points


def export_library(
    out: AnyPath | None = None,
    *,
    force: bool = False,
    db: AnyPath = "rules.db",
    library: LibraryName = None,
    description: str | None = None,
    credit: str | None = None,
) -> str:
    """A library as TOML text, which is also written to `out`. Importing it loses nothing."""
    found = find_library(db, library)
    description, credit = description or found.description, credit or found.credit
    text = library_text(
        replace(found, description=checked_text(description), credit=checked_text(credit))
    )
    if out is not None:
        check_output(out, _EXPORT, force=force, db=db, library=library)
        with replacing(Path(out)) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="\n")
    return text
