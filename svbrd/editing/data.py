"""The data that an edit is verified on: a session's own, or what is given in its place.

A session's `Previewer` is kept in the cache folder, so that an edit need not read the data. An
entry changes no result: it serves only while the data's files and svbrd's code are as they were.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sqlmodel import Session

from svbrd.agent.session_data import session_tracks, source_record, stored_split
from svbrd.editing.preview import Previewer
from svbrd.errors import InputError
from svbrd.files import cache_folder, replacing
from svbrd.rules.learning.study import Study, make_study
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
from svbrd.trajectories.source import Data, Source, as_source, data_files, load
from svbrd.trajectories.splits import Split, Unit, split_by, split_unit, whole_groups
from svbrd.trajectories.table import Tracks

LEAST_ROWS = 100_000  # for the cache; less learning data is read again as quickly
_KEPT = 2  # entries in the cache, of some hundreds of MB each

Fingerprints = dict[Role, list[Fingerprint]]


class NoData(InputError):
    """A library's learning data is not where it was, or never was on this machine."""


@dataclass(frozen=True)
class EditData:
    """The data that edits to a library are measured on."""

    session: SessionRow  # the library's, with the source, checksum and unit of this data
    previewer: Previewer
    # For data that the session did not learn from: the fingerprints of a new session, by role.
    fingerprints: Fingerprints | None = None
    note: str | None = None  # for the user

    def record(self, db: Session) -> "EditData":
        """Store what the library is about to learn from, and where that is."""
        if self.fingerprints is None:
            read_session(db, self.session.id).source = self.session.source
            return self
        row = SessionRow(
            kind="edit",
            status="finished",
            note=f"edits on other data, going on from session {self.session.id}",
            # The credit stays; the description was of a library that had not seen this data.
            settings=self.session.info.model_copy(update={"description": ""}).stored(),
            **self.session.model_dump(include={"source", "checksum", "unit"}),
        )
        return EditData(add_session(db, row, self.fingerprints), self.previewer)


def edit_data(store: Store, session_id: int, library: Library, data: Data | None) -> EditData:
    """The learning part of `data`, which is by default the session's own, ready to measure on."""
    with store.reading() as db:
        session = read_session(db, session_id)
    stamp = stamp_of(session.source) if data is None else None
    if stamp:
        with suppress(Exception):  # whatever is wrong with an entry, the data can still be read
            previewer = joblib.load(entry := _entry(session, library, stamp), mmap_mode="r")
            entry.touch()
            return EditData(session, previewer)
    tracks, source = _tracks(session, library, data)
    fingerprints, note = None, None
    if data is None or (checksum := checksum_of(tracks)) == session.checksum:
        split, session.source = stored_split(store, session, tracks), source or session.source
    else:
        split, fingerprints = _new_split(store, session, library, tracks)
        learned, held = len(fingerprints["learn"]), len(fingerprints["test"])
        note = "The data has changed. " * bool(session.checksum) + (
            f"The library now learns from {learned:,} {split.unit}s of this data, so no evaluation "
            "will count them."
        )
        note += f" The {held:,} that the library was tested on stay out." * bool(held)
        session.source, session.checksum, session.unit = source, checksum, split.unit
    learning = split.learning()
    study = make_study(learning, library.setup(learning.simulated), split.unit, session.info.seed)
    previewer = keep(learning, study, session, library, stamp) or Previewer(learning, study)
    return EditData(session, previewer, fingerprints, note)


def _tracks(
    session: SessionRow, library: Library, data: Data | None
) -> tuple[Tracks, dict[str, Any]]:
    """The labelled tracks, and the `source_record` of any `data`."""
    if data is not None:
        data = _read_alike(data, session)
        tracks = load(data, library.smoothing, on_disk=True)
        return labelled(tracks, library.label), source_record(data)
    try:
        return session_tracks(session, library.smoothing), {}
    except InputError as error:
        advice = "An edit is verified on labelled trajectories: give them with --data."
        raise NoData(f"{error} {advice}") from error


def _new_split(
    store: Store, session: SessionRow, library: Library, tracks: Tracks
) -> tuple[Split, Fingerprints]:
    """The split of data that is not the session's. What the library was tested on stays out."""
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
    unit: Unit = "vehicle" if by_vehicle else split_unit(tracks.segments)
    split = split_by(tracks, whole_groups(tracks, held, unit), unit)
    learning = fingerprints_of(split.learning(), unit)
    testing = fingerprints_of(test, unit) if (test := split.test()) else []
    return split, {
        "learn": learning,
        "test": testing,
        "inherited": _without(learned, learning),
        "tested earlier": _without(tested, testing),
    }


def _read_alike(data: Data, session: SessionRow) -> Data:
    """`data` with the session's scene, labels and columns wherever it gives none of its own."""
    if not session.source or isinstance(data, pd.DataFrame | Tracks):
        return data
    given, former = as_source(data), Source(**session.source)
    scene, labels = (p if p and Path(p).exists() else None for p in (former.scene, former.labels))
    scene, labels = given.scene or scene, given.labels or labels
    return Source(given.paths, scene, labels, given.columns or former.columns)


def _without(fingerprints: list[Fingerprint], others: list[Fingerprint]) -> list[Fingerprint]:
    known = {(one.name, *one.probes) for one in others}
    return [one for one in fingerprints if (one.name, *one.probes) not in known]


def stamp_of(source: dict[str, Any]) -> str | None:
    """What changes with the files of `SessionRow.source` or the code; None without the files."""
    try:
        files = data_files(Source(**source)) if source else []
        code = sorted(Path(__file__).parents[1].rglob("*.py"))
        states = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, files + code)]
    except (InputError, OSError):
        return None
    return repr((source, files, states, np.__version__, pd.__version__)) if files else None


def keep(
    learning: Tracks, study: Study, session: SessionRow, library: Library, stamp: str | None
) -> Previewer | None:
    """Store and return a previewer of the session's own study, unless its data is small.

    `stamp` is from before the data was read.
    """
    if stamp is None or len(learning) < LEAST_ROWS:
        return None
    previewer, entry = Previewer(learning, study), _entry(session, library, stamp)
    previewer.measure(library)
    with suppress(OSError):  # such as a full disk
        entry.parent.mkdir(0o700, parents=True, exist_ok=True)
        for old in sorted(entry.parent.iterdir(), key=os.path.getmtime, reverse=True)[_KEPT - 1 :]:
            old.unlink()
        with replacing(entry) as scratch:
            joblib.dump(previewer, scratch)
    return previewer


def _entry(session: SessionRow, library: Library, stamp: str | None) -> Path:
    key = repr((session.id, session.created, session.checksum, library.setup(False), stamp))
    return cache_folder("edits") / sha256(key.encode(errors="replace")).hexdigest()[:32]
