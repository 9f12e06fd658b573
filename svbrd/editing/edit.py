"""An edit that a person asks for, and the checks on it that need no data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlmodel import Session

from svbrd.errors import InputError
from svbrd.rules.language.parser import parse_condition
from svbrd.rules.rule import MOST_IN_LIBRARY, Rule, checked_text, class_named, rule_number
from svbrd.rules_db.behaviours import find_behaviour, own_behaviours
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
    behaviour: str | None = None  # by name, in place of a condition
    thresholds: str | Sequence[float] | None = None  # if there are none, the data sets them
    name: str | None = None


def resolve(db: Session, stored: StoredLibrary, edit: Edit) -> tuple[Rule | None, Rule | None]:
    """The rule that leaves the library, and the one that enters it, which may be ungraded."""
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
        new = _typed(db, edit, old, library.classes)
    if old is None and len(library.rules) >= MOST_IN_LIBRARY:
        raise InputError(f"A library holds at most {MOST_IN_LIBRARY} rules. Retire one first.")
    return old, new


def refuse_repeat(new: Rule, others: Sequence[Rule]) -> None:
    texts = [tree.text for tree in new.trees]
    if same := [other.id for other in others if [tree.text for tree in other.trees] == texts]:
        raise InputError(f"{same[0]} is this rule already.")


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


def _typed(db: Session, edit: Edit, old: Rule | None, classes: tuple[str, str]) -> Rule:
    rule = _measuring(db, edit, old)
    context = old.context if old and edit.context is None else checked_text(edit.context or "")
    if edit.thresholds is not None:
        if rule.yes_or_no and rule.measure.kind == "number":
            rule = rule.changed(expression=rule.measure.text, favours="")
        rule = rule.changed(thresholds=_numbers(edit.thresholds))
    rule = rule.changed(
        id=old.id if old else "",
        context=context and context.strip() and context,
        favours=class_named(edit.favours, classes) if edit.favours else rule.favours,
        origin="person",
    )
    if old and rule.logic == old.logic and edit.behaviour is None:
        rule = old.changed(expression=rule.expression, context=rule.context)
    elif old and old.yes_or_no and (edit.condition, edit.behaviour) == (None, None):
        rule = rule.changed(description="")  # it may no longer be true
    words = {"name": edit.name, "description": edit.description}
    return rule.changed(**{k: checked_text(v).strip() for k, v in words.items() if v is not None})


def _measuring(db: Session, edit: Edit, old: Rule | None) -> Rule:
    """A rule on what the edit measures. The data says whom it favours, unless `old` does."""
    if edit.behaviour is not None:
        if edit.condition is not None:
            raise InputError("Give a behaviour or a condition, not both.")
        return Rule.of(find_behaviour(db, edit.behaviour), "person")
    if old and (edit.condition is None or (old.thresholds and edit.condition == old.condition)):
        return old
    parse_condition(condition := checked_text(edit.condition or ""))
    favours = old.favours if old and old.yes_or_no else ""
    rule = Rule(expression=condition, favours=favours, origin="person")
    # A threshold typed on a behaviour leaves the behaviour's words true.
    named = [Rule.of(own, "person") for own in own_behaviours(db)]
    for known in [old, *named] if old and old.thresholds else named:
        if known.measure.text == rule.measure.text:
            return known.changed(condition=condition, favours=favours)
    return rule.changed(name=old.name) if old and old.measure.text == rule.measure.text else rule


def _numbers(thresholds: str | Sequence[float]) -> list[float]:
    given = re.findall(r"[^\s,;%]+", thresholds) if isinstance(thresholds, str) else thresholds
    try:
        if all(abs(float(number)) < 1e300 for number in given):
            return list(map(float, given))
    except ValueError:
        pass
    raise InputError(f"Thresholds are numbers, such as 30,55,80, not {thresholds!r:.60}.")
