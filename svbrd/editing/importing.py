"""Storing a library file in a database."""

from dataclasses import dataclass
from pathlib import Path

from sqlmodel import Session

from svbrd.errors import InputError
from svbrd.files import AnyPath
from svbrd.rules.bundle import LibraryBundle, locate, rule_hash, scorecard_hash, window_hash
from svbrd.rules.library_file import read_library_file
from svbrd.rules.rule import Rule, checked_text, rule_number
from svbrd.rules_db.libraries import (
    Lineage,
    StoredLibrary,
    add_library,
    add_measurements,
    add_version,
    next_number,
    read_library,
)
from svbrd.rules_db.sessions import LEARNED, add_session, read_fingerprints
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import SessionInfo, SessionRow


@dataclass(frozen=True)
class Imported:
    library: int
    rules: list[Rule]  # as stored
    renamed: dict[str, str]  # ids that were taken, and those that the rules got instead
    changed: list[str]  # rules that were changed by hand since the export
    edited: bool  # whether anything that decides a verdict was


def import_library(file: AnyPath, *, db: AnyPath = "rules.db", reason: str = "") -> Imported:
    """Store an exported or a built-in library and make it the active one. `db` may be new.

    A file that came from this database goes on from the library that it was exported from.
    """
    if not isinstance(path := locate(file), Path):
        raise InputError(f"Library {file} is stored already. Use: svbrd libraries switch {file}")
    given = read_library_file(path)
    why = ": ".join(filter(None, [f"imported from {path.name}", checked_text(reason)]))
    with Store(db, create=True).writing() as change:
        source = _exported_from(change, given)
        session_id = source.session_id if source else _new_session(change, given, why)
        rules = _store_rules(change, given, source, session_id, why)
        library, parent = given.library.with_rules(rules), source.id if source else None
        number = add_library(change, library, session_id, why, given.held_out, parent)
    ids = {old.id: new.id for old, new in zip(given.library.rules, rules, strict=True)}
    renamed = {old: new for old, new in ids.items() if old != new}
    changed = [ids[old] for old in given.changed]
    return Imported(number, rules, renamed, changed, edited=bool(given.exported_as))


def _exported_from(db: Session, given: LibraryBundle) -> StoredLibrary | None:
    """The stored library that a file was exported from, if it measures and has learned the same."""
    exported = given.exported_as or scorecard_hash(given.library)
    for number in reversed(Lineage(db).libraries):
        stored = read_library(db, number)
        if (
            scorecard_hash(stored.library) == exported
            and window_hash(stored.library) == window_hash(given.library)
            and read_fingerprints(db, stored.session_id, LEARNED) == given.learned
        ):
            return stored
    return None


def _new_session(db: Session, given: LibraryBundle, why: str) -> int:
    words = {"description": given.description, "credit": given.credit}
    info = SessionInfo(label=given.library.label, seed=given.seed, **words)
    row = SessionRow(kind="import", status="finished", note=why, settings=info.stored())
    return add_session(db, row, {"inherited": given.learned, "tested earlier": given.tested}).id


def _store_rules(
    db: Session, given: LibraryBundle, source: StoredLibrary | None, session_id: int, why: str
) -> list[Rule]:
    """The file's rules as stored. They keep their ids if those are free, as evidence cites them."""
    known = {rule_hash(rule): rule for rule in source.library.rules} if source else {}
    free = all(rule_number(rule.id) >= next_number(db) for rule in given.library.rules)
    stored = []
    for rule in given.library.rules:
        parent = known.pop(given.changed.get(rule.id, rule_hash(rule)), None)
        if parent and rule.changed(id=parent.id, version=parent.version) == parent:
            stored.append(parent)
            continue
        number = rule_number(rule.id) if free else None
        first = rule if free else rule.changed(version=1)
        stored.append(add_version(db, first, session_id, why, parent, number))
        add_measurements(db, stored[-1], *given.figures.get(rule.id, (None, None)))
    return stored
