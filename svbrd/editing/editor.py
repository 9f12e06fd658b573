"""Adding, editing, retiring and reverting rules. Each change makes a new, active library."""

from dataclasses import dataclass, replace

from sqlmodel import Session

from svbrd.editing.data import EditData, NoData, edit_data
from svbrd.editing.edit import Edit, refuse_no_change, refuse_repeat, resolve
from svbrd.editing.preview import Effect, Previewer
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent, working
from svbrd.rules.bundle import Measurements
from svbrd.rules.rule import Entry, Library, Rule, checked_text, rule_number
from svbrd.rules_db.libraries import (
    StoredLibrary,
    active_id,
    add_library,
    add_measurement,
    add_measurements,
    add_version,
    measurements,
    read_library,
    rule_of,
    version_measurements,
)
from svbrd.rules_db.lineage import Lineage, versions_of
from svbrd.rules_db.store import Store
from svbrd.trajectories.source import Data

_DONE = {"add": "added", "edit": "edited", "retire": "retired", "revert": "reverted"}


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


@dataclass(frozen=True)
class _Draft:
    stored: StoredLibrary
    change: EditResult
    library: Library
    earlier: StoredLibrary | None  # an earlier library with the same rules
    figures: Measurements  # that the entering rule already has, from a version that reads the same


class Editor:
    """Changes to a database's active library. The learning data is read once, when first needed.

    `data` is needed if the session's own has moved or changed, or the library was imported.
    """

    def __init__(
        self, db: AnyPath = "rules.db", data: Data | None = None, progress: Progress = silent
    ) -> None:
        self._store, self._given, self._progress = Store(db), data, progress
        self._loaded: tuple[EditData, Previewer] | None = None
        self._missing: dict[int, str] = {}  # by session: why its data cannot be used

    def previewer(self) -> Previewer:
        with self._store.reading() as db:
            stored = read_library(db)
        return self._load(stored)[1]

    def preview(self, edit: Edit) -> EditResult:
        """What an edit would do. Nothing is stored."""
        return self._draft(edit).change

    def save(self, edit: Edit, reason: str = "") -> EditResult:
        reason = checked_text(reason)
        while True:
            draft = self._draft(edit)
            refuse_no_change(draft.change.before, draft.change.after)
            with self._store.writing() as db:
                if active_id(db) != draft.stored.id:
                    continue  # another process came first, so apply the edit to its library
                loaded = self._loaded if draft.change.effect else None
                recorded = loaded and (loaded[0].record(db), loaded[1])
                change = self._write(db, edit, draft, reason, recorded)
            self._loaded = recorded
            return change

    def _load(self, stored: StoredLibrary) -> tuple[EditData, Previewer]:
        if stored.session_id in self._missing:
            raise NoData(self._missing[stored.session_id])
        if self._loaded is None or self._loaded[0].session.id != stored.session_id:
            try:
                with working(self._progress, "Reading the learning data"):
                    self._loaded = edit_data(
                        self._store, stored.session_id, stored.library, self._given
                    )
            except NoData as error:
                self._missing[stored.session_id] = str(error)
                raise
        return self._loaded

    def _draft(self, edit: Edit) -> _Draft:
        with self._store.reading() as db:
            stored = read_library(db)
            old, new = resolve(db, stored, edit)
        notes = []
        if new and not (new.favours and new.graded):
            asked, new = new, self._load(stored)[1].completed(new)
            if not asked.favours:
                notes.append(f"The data says that {new.sides[1]} means {new.favours}.")
        if new:
            refuse_repeat(new, [rule for rule in stored.library.rules if rule != old])
        rules = [new if rule == old else rule for rule in stored.library.rules]
        kept = [rule for rule in (rules if old else [*rules, new]) if rule]
        with self._store.reading() as db:
            lineage = Lineage(db)
            number = lineage.with_same_rules(stored.id, kept)
            earlier = read_library(db, number) if number else None
            figures = _known_figures(lineage, stored, new) if new and new.id else (None, None)
        try:
            data, previewer = self._load(stored)
        except NoData as error:
            if earlier is None:
                raise
            library, effect = _restored(earlier.library, kept), None
            notes.append(f"Not measured again. {error}")
        else:
            library = _restored(earlier.library, kept) if earlier else previewer.fit(kept)
            effect = previewer.effect(stored.library, library, old, new)
            if effect.after and figures[0] and figures[0].problems and data.fingerprints is None:
                # Discovery allowed for all that it tried; typing its rule again proves nothing.
                after = effect.after.changed(problems=figures[0].problems)
                effect = replace(effect, after=after)
            notes = list(
                filter(None, [data.note, previewer.note, *notes, *_remarks(library, new, effect)])
            )
        if stored.library.local and not library.local:
            notes.append("The calibration was for the old points. Run 'svbrd calibrate' again.")
        if earlier and earlier.id != stored.id:
            notes.append(f"The points and verdicts are exactly those of library {earlier.id}.")
        elif edit.action == "revert" and not earlier:
            notes.append("No earlier library had just these rules, so the points were refitted.")
        entry = next((entry for entry in library.entries if entry.rule == new), None)
        change = EditResult(old, new, effect, None, stored.id, number, notes, entry)
        return _Draft(stored, change, library, earlier, figures)

    def _write(
        self,
        db: Session,
        edit: Edit,
        draft: _Draft,
        reason: str,
        loaded: tuple[EditData, Previewer] | None,
    ) -> EditResult:
        change, library = draft.change, draft.library
        new, effect = change.after, change.effect
        session_id = loaded[0].session.id if loaded else draft.stored.session_id
        target = f" to version {edit.version}" if edit.action == "revert" else ""
        if new:
            why = ": ".join(filter(None, [_DONE[edit.action] + target, reason]))
            parent = change.before or (new if new.id else None)
            added = add_version(
                db, new, session_id, reason if reason and not target else why, parent
            )
            learning, test = draft.figures
            add_measurements(db, added, (learning or (effect.after if effect else None), test))
            library = library.with_rules([added if r == new else r for r in library.rules])
            change = replace(change, after=added)
        if loaded and session_id != draft.stored.session_id:
            for rule in library.rules:
                add_measurement(db, rule, loaded[1].verification(rule, library), session_id)
        if change.before and effect and effect.before:
            # So that the history compares like with like: version 0.1 cross-validated its figures.
            known = measurements(db, change.before, session_id)[0]
            same_data = known and session_id == draft.stored.session_id
            now = (
                known.changed(figures=effect.before.figures)
                if known and same_data
                else effect.before
            )
            if now != known:
                add_measurement(db, change.before, now, session_id)
        subject = change.after or change.before
        what = f"{_DONE[edit.action]} {subject.id if subject else ''}{target}"
        number = add_library(
            db,
            library,
            session_id,
            ": ".join(filter(None, [what, reason])),
            draft.earlier.held_out if draft.earlier else None,
            draft.stored.id,
        )
        return replace(change, library=number)


def _restored(earlier: Library, rules: list[Rule]) -> Library:
    by_logic = {rule.logic: rule for rule in rules}
    return earlier.with_rules([by_logic[rule.logic] for rule in earlier.rules])


def _known_figures(lineage: Lineage, stored: StoredLibrary, rule: Rule) -> Measurements:
    """The figures of the rule's first version with the same logic, which still hold for it."""
    for row in versions_of(lineage.db, rule_number(rule.id)):
        if rule_of(row).logic == rule.logic and lineage.belongs(row, stored.id):
            return version_measurements(lineage.db, row, stored.session_id)
    return None, None


def _remarks(library: Library, new: Rule | None, effect: Effect) -> list[str]:
    remarks = [f"It says much the same as {effect.repeats}."] if effect.repeats else []
    if any(entry.rule == new and entry.fired == entry.silent for entry in library.entries):
        remarks.append("It gets no points: beside the other rules, it adds nothing.")
    if not library.entries:
        remarks.append("The library is now empty, so every verdict is unknown.")
    return remarks
