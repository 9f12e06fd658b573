"""The data that an edit is verified on: a session's own, or what is given in its place."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sqlmodel import Session

from svbrd.agent.split import Split, split_of
from svbrd.api.session_data import source_record
from svbrd.errors import InputError
from svbrd.rules.rule import Library
from svbrd.rules_db.lineage import TESTED
from svbrd.rules_db.sessions import LEARNED, add_session, read_marks, read_session
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import SessionRow
from svbrd.trajectories.classes import classes_of, labelled
from svbrd.trajectories.mark import Mark
from svbrd.trajectories.marks import fingerprint, marks_of, recognised
from svbrd.trajectories.source import Data, Source, as_source, load
from svbrd.trajectories.splits import groups_of, unit_of


class NoData(InputError):
    """A library's learning data is not where it was, or never was on this machine."""


@dataclass(frozen=True)
class EditData:
    split: Split
    session: SessionRow  # of the library
    source: dict[str, object]  # where the data was found
    # For data that the session did not learn from: the marks of a new session, by role.
    marks: dict[str, list[Mark]] | None = None

    @property
    def note(self) -> str | None:
        if self.marks is None:
            return None
        learned, held = (f"{len(self.marks[role]):,}" for role in ("learn", "test"))
        kept = f" The {held} that the library was tested on stay out." if held != "0" else ""
        changed = "The data has changed. " if self.session.fingerprint else ""
        return (
            f"{changed}The library now learns from {learned} {self.split.unit}s of this data, "
            f"so no evaluation will count them.{kept}"
        )

    def record(self, db: Session) -> "EditData":
        """Store what the library is about to learn from, and where that is."""
        if self.marks is None:
            if self.source:
                read_session(db, self.session.id).source = self.source
            return self
        row = SessionRow(
            kind="edit",
            status="finished",
            note=f"edits on other data, going on from session {self.session.id}",
            # The credit stays; the description was of a library that had not seen this data.
            settings={**self.session.settings, "description": ""},
            source=self.source,
            fingerprint=fingerprint(self.split.tracks),
            unit=self.split.unit,
        )
        return EditData(self.split, add_session(db, row, self.marks), self.source)


def edit_data(store: Store, session_id: int, library: Library, data: Data | None) -> EditData:
    """Without `data`, the session's own, which must be unchanged."""
    with store.reading() as db:
        session = read_session(db, session_id)
    source = _where(session) if data is None else _read_alike(data, session)
    try:
        tracks = labelled(load(source, library.smoothing), library.label)
    except InputError as error:
        if data is not None:
            raise
        raise NoData(
            f"The data of session {session.id} has changed or moved. {error} Give it with --data."
        ) from error
    if fingerprint(tracks) == session.fingerprint:
        return EditData(split_of(store, session, tracks), session, source_record(source))
    if data is None:
        raise NoData(
            f"The data at {session.source['paths'][0]} has changed since session {session.id} "
            "learned from it. Give the original with --data; or, to learn from it as it is now, "
            "give that."
        )
    if set(classes_of(tracks)) != set(library.classes):
        raise InputError(
            f"The library tells {' from '.join(library.classes)}, but the data's classes are "
            f"{' and '.join(classes_of(tracks))}."
        )
    with store.reading() as db:
        learned, tested = (read_marks(db, session.id, roles) for roles in (LEARNED, TESTED))
    if session.fingerprint and not recognised(tracks, learned).any():
        raise InputError(
            f"This is none of the data that session {session.id} learned from. To learn from it, "
            "starting with these rules, run 'svbrd discover' with --start."
        )
    held = recognised(tracks, tested)
    if held.all():
        raise InputError("The library was tested on all of this data, so no edit may use it.")
    by_vehicle = held.any() and any(mark.vehicle for mark in tested)
    unit = "vehicle" if by_vehicle else unit_of(tracks.segments)
    group = groups_of(tracks.segments, unit)
    split = Split(tracks, np.isin(group, group[held]), unit)
    test = split.test()
    marks = {
        "learn": marks_of(split.learning(), unit),
        "test": marks_of(test, unit) if test else [],
    }
    marks["inherited"] = _without(learned, marks["learn"])
    marks[TESTED[1]] = _without(tested, marks["test"])
    return EditData(split, session, source_record(source), marks)


def _where(session: SessionRow) -> Source:
    if not session.source:
        how = "was imported" if session.kind == "import" else "did not learn from files"
        raise NoData(
            f"An edit is verified on labelled trajectories, and this library {how}. "
            "Give some with --data."
        )
    source = Source(**session.source)
    if gone := [path for path in source.paths if not Path(path).exists()]:
        raise NoData(
            f"The data of session {session.id} has moved: it is no longer at {gone[0]}. "
            "Say where it is with --data."
        )
    return source


def _read_alike(data: Data, session: SessionRow) -> Data:
    """Files that moved are read with the session's scene, labels and columns, where those exist."""
    if not session.source or not source_record(data):
        return data
    given, former = as_source(data), Source(**session.source)  # type: ignore[arg-type]
    scene, labels = (p if p and Path(p).exists() else None for p in (former.scene, former.labels))
    return replace(
        given,
        scene=given.scene or scene,
        labels=given.labels or labels,
        columns=given.columns or former.columns,
    )


def _without(marks: list[Mark], others: list[Mark]) -> list[Mark]:
    known = {mark.model_dump_json() for mark in others}
    return [mark for mark in marks if mark.model_dump_json() not in known]
