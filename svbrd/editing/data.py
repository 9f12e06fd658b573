"""The data that an edit is verified on: a session's own, or what is given in its place."""

from dataclasses import dataclass, replace
from pathlib import Path

from sqlmodel import Session

from svbrd.agent.session_data import session_tracks, source_record, stored_split
from svbrd.editing.cache import cached_previewer, keep, stamp_of
from svbrd.editing.preview import Previewer
from svbrd.errors import InputError
from svbrd.rules.learning.study import make_study
from svbrd.rules.rule import Library
from svbrd.rules_db.sessions import (
    LEARNED,
    TESTED,
    Role,
    add_session,
    read_fingerprints,
    read_session,
)
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import SessionRow
from svbrd.trajectories.classes import classes_of, labelled
from svbrd.trajectories.fingerprint import Fingerprint
from svbrd.trajectories.matching import checksum_of, fingerprints_of, recognised
from svbrd.trajectories.source import Data, Source, as_source, load
from svbrd.trajectories.splits import Split, Unit, split_by, split_unit, whole_groups


class NoData(InputError):
    """A library's learning data is not where it was, or never was on this machine."""


@dataclass(frozen=True)
class EditData:
    """The data that edits to a library are measured on."""

    session: SessionRow  # of the library
    source: dict[str, object]  # where the data was found
    # For data that the session did not learn from: the fingerprints of a new session, by role.
    fingerprints: dict[Role, list[Fingerprint]] | None = None
    checksum: str = ""
    unit: Unit = "recording"

    @property
    def note(self) -> str | None:
        if self.fingerprints is None:
            return None
        learned, held = len(self.fingerprints["learn"]), len(self.fingerprints["test"])
        kept = f" The {held:,} that the library was tested on stay out." if held else ""
        changed = "The data has changed. " if self.session.checksum else ""
        return (
            f"{changed}The library now learns from {learned:,} {self.unit}s of this data, "
            f"so no evaluation will count them.{kept}"
        )

    def record(self, db: Session) -> "EditData":
        """Store what the library is about to learn from, and where that is."""
        if self.fingerprints is None:
            if self.source:
                read_session(db, self.session.id).source = self.source
            return self
        row = SessionRow(
            kind="edit",
            status="finished",
            note=f"edits on other data, going on from session {self.session.id}",
            # The credit stays; the description was of a library that had not seen this data.
            settings=self.session.info.model_copy(update={"description": ""}).stored(),
            source=self.source,
            checksum=self.checksum,
            unit=self.unit,
        )
        return EditData(add_session(db, row, self.fingerprints), self.source)


def edit_data(
    store: Store, session_id: int, library: Library, data: Data | None
) -> tuple[EditData, Previewer]:
    """The learning part of `data`, which is by default the session's own, ready to measure on."""
    with store.reading() as db:
        session = read_session(db, session_id)
    stamp = stamp_of(session.source) if data is None else None
    if stamp and (previewer := cached_previewer(session, library, stamp)):
        return EditData(session, session.source), previewer
    found, split = _split(store, session, library, data)
    learning = split.learning()
    setup = library.setup(learning.simulated)
    study = make_study(learning, setup, split.unit, session.info.seed)
    return found, keep(learning, study, session, library, stamp) or Previewer(learning, study)


def _split(
    store: Store, session: SessionRow, library: Library, data: Data | None
) -> tuple[EditData, Split]:
    """`data` split as the library's record demands."""
    if data is None:
        try:
            tracks = session_tracks(session, library.smoothing)
        except InputError as error:
            raise NoData(
                f"{error} An edit is verified on labelled trajectories: give them with --data."
            ) from error
        return EditData(session, session.source), stored_split(store, session, tracks)
    source = _read_alike(data, session)
    tracks = labelled(load(source, library.smoothing, on_disk=True), library.label)
    if (checksum := checksum_of(tracks)) == session.checksum:
        return EditData(session, source_record(source)), stored_split(store, session, tracks)
    if set(classes_of(tracks)) != set(library.classes):
        raise InputError(
            f"The library tells {' from '.join(library.classes)}, but the data's classes are "
            f"{' and '.join(classes_of(tracks))}."
        )
    with store.reading() as db:
        learned, tested = (read_fingerprints(db, session.id, roles) for roles in (LEARNED, TESTED))
    if session.checksum and not recognised(tracks, learned).any():
        raise InputError(
            f"This is none of the data that session {session.id} learned from. To learn from it, "
            "starting with these rules, run 'svbrd discover' with --start."
        )
    held = recognised(tracks, tested)
    if held.all():
        raise InputError("The library was tested on all of this data, so no edit may use it.")
    by_vehicle = held.any() and any(known.vehicle for known in tested)
    unit = "vehicle" if by_vehicle else split_unit(tracks.segments)
    split = split_by(tracks, whole_groups(tracks, held, unit), unit)
    learning = fingerprints_of(split.learning(), unit)
    testing = fingerprints_of(test, unit) if (test := split.test()) else []
    fingerprints: dict[Role, list[Fingerprint]] = {
        "learn": learning,
        "test": testing,
        "inherited": _without(learned, learning),
        "tested earlier": _without(tested, testing),
    }
    return EditData(session, source_record(source), fingerprints, checksum, unit), split


def _read_alike(data: Data, session: SessionRow) -> Data:
    """`data` with the session's scene, labels and columns wherever it gives none of its own."""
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


def _without(fingerprints: list[Fingerprint], others: list[Fingerprint]) -> list[Fingerprint]:
    known = {(one.name, *one.probes) for one in others}
    return [one for one in fingerprints if (one.name, *one.probes) not in known]
