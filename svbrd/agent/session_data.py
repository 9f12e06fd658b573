"""Remembering where a session's data is, and reading it again. It does not load LangGraph."""

from pathlib import Path
from typing import Any

import pandas as pd

from svbrd.errors import InputError
from svbrd.files import AnyPath
from svbrd.rules.bundle import LibraryName, locate
from svbrd.rules_db.libraries import read_library
from svbrd.rules_db.sessions import read_fingerprints, read_session
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import SessionRow
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.matching import checksum_of, named_in
from svbrd.trajectories.signals import SMOOTHING
from svbrd.trajectories.source import Data, Source, as_source, load
from svbrd.trajectories.splits import Split, split_by
from svbrd.trajectories.table import Tracks


def source_record(data: Data) -> dict[str, Any]:
    """Where the data is and how it is read, for `SessionRow.source`; empty if not in files."""
    if isinstance(data, pd.DataFrame | Tracks):
        return {}
    source = as_source(data)
    files = {"scene": source.scene, "labels": source.labels}
    return {
        "paths": [str(Path(path).absolute()) for path in source.paths],
        "columns": list(source.columns or ()),
        **{name: str(Path(path).absolute()) for name, path in files.items() if path},
    }


def session_tracks(session: SessionRow, smoothing: float = SMOOTHING) -> Tracks:
    """The labelled tracks that a session used. Raises `InputError` if they moved or changed.

    `smoothing` is that of the session's library: other smoothing gives another checksum.
    """
    if session.kind == "import":
        raise InputError("The library was imported, and its data does not come with it.")
    if not session.source:
        raise InputError(f"Session {session.id} did not read its data from files.")
    source, whose = Source(**session.source), f"The data of session {session.id}"
    if gone := [path for path in source.paths if not Path(path).exists()]:
        raise InputError(f"{whose} has moved: it is no longer at {gone[0]}.")
    try:
        tracks = labelled(load(source, smoothing, on_disk=True), session.info.label)
    except InputError as error:
        raise InputError(f"{whose} has changed or moved. {error}") from error
    if checksum_of(tracks) != session.checksum:
        raise InputError(f"{whose}, at {source.paths[0]}, has changed since it was read.")
    return tracks


def library_tracks(db: AnyPath, library: LibraryName) -> Tracks:
    """The tracks of the session that a library comes from. Raises as `session_tracks` does."""
    if isinstance(number := locate(library), Path):
        raise InputError("This library does not come with it.")
    with Store(db).reading() as view:
        stored = read_library(view, number)
        session = read_session(view, stored.session_id)
    return session_tracks(session, stored.library.smoothing)


def stored_split(store: Store, session: SessionRow, tracks: Tracks) -> Split:
    """The split that a session made of its own labelled tracks."""
    with store.reading() as db:
        held = named_in(tracks, read_fingerprints(db, session.id, ["test"]))
    return split_by(tracks, held, "vehicle" if session.unit == "vehicle" else "recording")
