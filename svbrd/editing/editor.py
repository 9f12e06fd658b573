"""Adding, editing, retiring and reverting rules. Each change makes a new, active library."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sqlmodel import Session

from svbrd.editing.data import EditData, NoData, edit_data
from svbrd.editing.preview import Effect, Previewer
from svbrd.errors import InputError
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent, working
from svbrd.rules.bundle import Measurements
from svbrd.rules.language.parser import parse_condition
from svbrd.rules.rule import (
    MOST_IN_LIBRARY,
    Entry,
    Library,
    Rule,
    checked_text,
    class_named,
    rule_number,
)
from svbrd.rules_db.behaviours import find_behaviour, own_behaviours
from svbrd.rules_db.libraries import (
    Lineage,
    StoredLibrary,
    add_library,
    add_measurements,
    add_version,
    measurements,
    read_library,
    rule_of,
    version_of,
    versions_of,
)
from svbrd.rules_db.store import Store
from svbrd.trajectories.source import Data

_DONE = {"add": "added", "edit": "edited", "retire": "retired", "revert": "reverted"}
# 1,5 or 12,5 or 12,05 alone, or a list such as 0,5; 1,5. Two whole numbers such as 30,55 are clear.
_DECIMAL_COMMA = re.compile(r"\d,\d+|\d+,(\d|0\d+)|(?=.*\d,\d)[^.]*[\s;][^.]*")


@dataclass(frozen=True)
class Edit:
    """A change to one rule. A field that is None stays; an empty context removes the context."""

    action: Literal["add", "edit", "retire", "revert"]
    rule: str | int = ""
    condition: str | None = None
    behaviour: str | None = None  # by name, in place of a condition
    thresholds: str | Sequence[float] | None = None  # if there are none, the data sets them
    context: str | None = None
    favours: str | None = None
    name: str | None = None
    description: str | None = None
    version: int = 0  # to revert to


@dataclass(frozen=True)
class EditResult:
    before: Rule | None  # None if the rule was not in the library
    after: Rule | None  # None if it is retired
    effect: Effect | None  # None if an earlier library was restored without its data
    library: int | None  # the new library; None for a preview
    parent: int  # the library that was changed
    restores: int | None  # an earlier library whose verdicts the new one gives exactly
    notes: list[str]
    entry: Entry | None = None  # `after` with its points


class Editor:
    """Changes to a database's active library. The learning data is read once, when first needed.

    `data` is needed if the session's own has moved or changed, or the library was imported.
    """

    def __init__(
        self, db: AnyPath = "rules.db", data: Data | None = None, progress: Progress = silent
    ) -> None:
        self._store, self._given, self._progress = Store(db), data, progress
        self._found: dict[int, EditData | NoData] = {}  # by the id of the latest session used

    def previewer(self) -> Previewer:
        with self._store.reading() as db:
            stored = read_library(db)
        return self._data(stored).previewer

    def preview(self, edit: Edit) -> EditResult:
        """What an edit would do. Nothing is stored."""
        return self._draft(edit)[0]

    def save(self, edit: Edit, reason: str = "") -> EditResult:
        reason = checked_text(reason)
        while True:
            change, library = self._draft(edit)
            old, new = change.before, change.after
            if old and new and new.changed(version=old.version, origin=old.origin) == old:
                raise InputError(f"Nothing to change: {old.id} already reads so.")
            with self._store.writing() as db:
                if (stored := read_library(db)).id != change.parent:
                    continue  # another process came first, so apply the edit to its library
                data = self._data(stored).record(db) if change.effect else None
                change = _write(db, stored, edit, reason, change, library, data)
            self._found = {data.session.id: data} if data else {}
            return change

    def _data(self, stored: StoredLibrary) -> EditData:
        if (own := stored.session_id) not in self._found:
            try:
                with working(self._progress, "Reading the learning data"):
                    self._found = {own: edit_data(self._store, own, stored.library, self._given)}
            except NoData as error:
                self._found = {own: error}
        if isinstance(found := self._found[own], NoData):
            raise found
        return found

    def _draft(self, edit: Edit) -> tuple[EditResult, Library]:
        """What an edit would do, and the library that it would give."""
        with self._store.reading() as db:
            stored = read_library(db)
            old, new = _old_and_new(db, stored, edit)
        notes, others = [], [rule for rule in stored.library.rules if rule != old]
        if new and not (new.favours and new.graded):
            asked, new = new, self._data(stored).previewer.completed(new)
            if not asked.favours:
                notes.append(f"The data says that {new.sides[1]} means {new.favours}.")
        if new and (same := [rule.id for rule in others if _tests(rule) == _tests(new)]):
            raise InputError(f"{same[0]} is this rule already.")
        rules = [new if rule == old else rule for rule in stored.library.rules]
        kept = [rule for rule in (rules if old else [*rules, new]) if rule]
        with self._store.reading() as db:
            number = Lineage(db).with_same_rules(stored.id, kept)
            earlier = _restored(read_library(db, number).library, kept) if number else None
            known = _known_figures(db, stored, new)[0]
        try:
            data = self._data(stored)
        except NoData as error:
            if earlier is None:
                raise
            library, effect = earlier, None
            notes.append(f"Not measured again. {error}")
        else:
            library = earlier or data.previewer.fit(kept)
            effect = data.previewer.effect(stored.library, library, old, new)
            if effect.after and known and known.problems and data.fingerprints is None:
                # Discovery allowed for all that it tried; typing its rule again proves nothing.
                effect = replace(effect, after=effect.after.changed(problems=known.problems))
            notes = [*filter(None, [data.note, data.previewer.note]), *notes]
            notes += _remarks(library, new, effect)
        if stored.library.calibrations and not library.calibrations:
            notes.append("The calibration was for the old points. Run 'svbrd calibrate' again.")
        if number and number != stored.id:
            notes.append(f"The points and verdicts are exactly those of library {number}.")
        elif edit.action == "revert" and not number:
            notes.append("No earlier library had just these rules, so the points were refitted.")
        entry = next((entry for entry in library.entries if entry.rule == new), None)
        return EditResult(old, new, effect, None, stored.id, number, notes, entry), library


def _write(
    db: Session,
    stored: StoredLibrary,
    edit: Edit,
    reason: str,
    change: EditResult,
    library: Library,
    data: EditData | None,
) -> EditResult:
    """Store the new version, the figures that were measured, and `library` after `stored`."""
    old, new, effect, added = change.before, change.after, change.effect, None
    session_id = data.session.id if data else stored.session_id
    done, target = _DONE[edit.action], f" to version {edit.version}" * (edit.action == "revert")
    because = f": {reason}" * bool(reason)
    if new:
        learning, test = _known_figures(db, stored, new)
        why = reason if reason and not target else done + target + because
        added = add_version(db, new, session_id, why, old or (new if new.id else None))
        add_measurements(db, added, learning or (effect.after if effect else None), test)
        library = library.with_rules(added if rule == new else rule for rule in library.rules)
    if data and session_id != stored.session_id:
        for rule in library.rules:
            figures = data.previewer.verification(rule, library)
            add_measurements(db, rule, figures, session_id=session_id)
    if old and effect and (now := effect.before):
        # So that the history compares like with like: version 0.1 cross-validated its figures.
        if (known := measurements(db, old, session_id)[0]) and session_id == stored.session_id:
            now = known.changed(figures=now.figures)
        if now != known:
            add_measurements(db, old, now, session_id=session_id)
    what = f"{done} {next(rule.id for rule in (added, old) if rule)}{target}{because}"
    held_out = read_library(db, change.restores).held_out if change.restores else None
    number = add_library(db, library, session_id, what, held_out, stored.id)
    return replace(change, after=added, library=number)


def _tests(rule: Rule) -> list[str]:
    return [tree.text for tree in rule.trees]


def _restored(earlier: Library, rules: list[Rule]) -> Library:
    by_logic = {rule.logic: rule for rule in rules}
    return earlier.with_rules(by_logic[rule.logic] for rule in earlier.rules)


def _known_figures(db: Session, stored: StoredLibrary, rule: Rule | None) -> Measurements:
    """The figures of the rule's first version with the same logic, which still hold for it."""
    if rule and rule.id:
        sessions = Lineage(db).sessions(stored.id)
        for row in versions_of(db, rule_number(rule.id)):
            if rule_of(row).logic == rule.logic and row.session_id in sessions:
                return measurements(db, rule_of(row), stored.session_id)
    return None, None


def _remarks(library: Library, new: Rule | None, effect: Effect) -> list[str]:
    remarks = [f"It says much the same as {effect.repeats}."] if effect.repeats else []
    if any(entry.rule == new and entry.fired == entry.silent for entry in library.entries):
        remarks.append("It gets no points: beside the other rules, it adds nothing.")
    if not library.entries:
        remarks.append("The library is now empty, so every verdict is unknown.")
    return remarks


def _old_and_new(db: Session, stored: StoredLibrary, edit: Edit) -> tuple[Rule | None, Rule | None]:
    """The rule that leaves the library, and the one that enters it, which may be ungraded."""
    library, old, new = stored.library, None, None
    if edit.action != "add":
        name = f"R{(number := rule_number(edit.rule))}"
        old = next((rule for rule in library.rules if rule.id == name), None)
        versions = {row.version: row for row in versions_of(db, number)}
        sessions = Lineage(db).sessions(stored.id)
    if edit.action == "revert":
        if (row := version_of(name, versions, edit.version)).session_id not in sessions:
            raise InputError(
                f"{name} version {edit.version} was made in session {row.session_id}, which the "
                "active library does not come from. See 'svbrd libraries' to switch."
            )
        new = rule_of(row)
    elif edit.action != "add" and old is None:
        hint = f" To bring it in: svbrd rules revert {name} --to {max(versions)}"
        own = versions[max(versions)].session_id in sessions
        raise InputError(f"{name} is not in the active library.{hint * own}")
    elif edit.action != "retire":
        new = _typed(db, edit, old, library.classes)
    if old is None and len(library.rules) >= MOST_IN_LIBRARY:
        raise InputError(f"A library holds at most {MOST_IN_LIBRARY} rules. Retire one first.")
    return old, new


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
    if isinstance(thresholds, str) and _DECIMAL_COMMA.fullmatch(thresholds.strip(" %-")):
        raise InputError(
            f"A comma in {thresholds!r:.60} could be a decimal one. Write 1.5 for one threshold, "
            "and '1, 5' with a space for two."
        )
    given = re.findall(r"[^\s,;%]+", thresholds) if isinstance(thresholds, str) else thresholds
    try:
        if all(abs(float(number)) < 1e300 for number in given):
            return list(map(float, given))
    except ValueError:
        pass
    raise InputError(f"Thresholds are numbers, such as 30,55,80, not {thresholds!r:.60}.")
