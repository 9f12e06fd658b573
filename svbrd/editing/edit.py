"""An edit that a person asks for, and the checks on it that need no data."""

from dataclasses import dataclass
from typing import Literal

from sqlmodel import Session

from svbrd.errors import InputError
from svbrd.rules.language.parser import parse_condition
from svbrd.rules.rule import MAX_RULES, Rule, checked_text, class_named, kind_of, rule_number
from svbrd.rules_db.libraries import StoredLibrary, rule_of
from svbrd.rules_db.lineage import Lineage, version_of, versions_of


@dataclass(frozen=True)
class Edit:
    """A change to one rule. A field that is None stays; an empty context removes the context."""

    action: Literal["add", "edit", "retire", "revert"]
    rule: str | int = ""
    condition: str | None = None
    context: str | None = None
    favours: str | None = None
    description: str | None = None
    version: int = 0  # to revert to


def resolve(db: Session, stored: StoredLibrary, edit: Edit) -> tuple[Rule | None, Rule | None]:
    """The rule that leaves the library and the one that enters it."""
    library, old, new = stored.library, None, None
    if edit.action != "add":
        number = rule_number(edit.rule)
        old = next((rule for rule in library.rules if rule.id == f"R{number}"), None)
    if edit.action == "revert":
        new = _earlier(db, stored, number, edit.version)
    elif edit.action != "add" and old is None:
        latest = versions_of(db, number)[-1]
        own = Lineage(db).belongs(latest, stored.id)
        hint = f" To bring it in: svbrd rules revert R{number} --to {latest.version}" if own else ""
        raise InputError(f"R{number} is not in the active library.{hint}")
    elif edit.action != "retire":
        new = _typed(edit, old, library.classes)
    for other in library.rules:
        if new and other != old and other.logic[:2] == new.logic[:2]:
            raise InputError(f"{other.id} is this rule already.")
    if old is None and len(library.rules) >= MAX_RULES:
        raise InputError(
            f"A library holds at most {MAX_RULES} rules. Make room with 'svbrd rules retire'."
        )
    return old, new


def refuse_no_change(old: Rule | None, new: Rule | None) -> None:
    if old and new and new.changed(version=old.version, origin=old.origin) == old:
        raise InputError(f"Nothing to change: {old.id} already reads so.")


def _earlier(db: Session, stored: StoredLibrary, number: int, version: int) -> Rule:
    row = version_of(f"R{number}", {row.version: row for row in versions_of(db, number)}, version)
    if not Lineage(db).belongs(row, stored.id):
        raise InputError(
            f"R{number} version {version} was made in session {row.session_id}, which the active "
            "library does not come from. See 'svbrd libraries' to switch."
        )
    return rule_of(row)


def _typed(edit: Edit, old: Rule | None, classes: tuple[str, str]) -> Rule:
    condition = (
        old.condition if old and edit.condition is None else checked_text(edit.condition or "")
    )
    context = old.context if old and edit.context is None else checked_text(edit.context or "")
    favours = edit.favours or (old.favours if old else classes[0])
    rule = Rule(
        id=old.id if old else "",
        condition=condition,
        context=context if context and context.strip() else None,
        favours=class_named(favours, classes),
        origin="person",
        kind=kind_of(parse_condition(condition)),
        description=checked_text(edit.description or ""),
    )
    if old is None or rule.logic != old.logic:
        return rule  # without the former description, which may no longer be true
    description = old.description if edit.description is None else rule.description
    return rule.changed(origin=old.origin, kind=old.kind, description=description)
