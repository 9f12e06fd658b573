"""Keeping a session's `Previewer` in the cache folder, so that an edit need not read the data.

An entry serves only while the data's files and svbrd's own code are as they were. It saves time
and changes no result.
"""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from svbrd.editing.preview import Previewer
from svbrd.errors import InputError
from svbrd.files import cache_folder, replacing
from svbrd.rules.learning.study import Study
from svbrd.rules.rule import Library
from svbrd.rules_db.tables import SessionRow
from svbrd.trajectories.source import Source, data_files
from svbrd.trajectories.table import Tracks

LEAST_ROWS = 100_000  # less learning data is read again as quickly
_KEPT = 2  # entries, of some hundreds of MB each


def stamp_of(source: dict[str, object]) -> str | None:
    """What changes with the files of `SessionRow.source` or the code; None without the files."""
    try:
        files = data_files(Source(**source)) if source else []  # type: ignore[arg-type]
        code = sorted(Path(__file__).parents[1].rglob("*.py"))
        states = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, files + code)]
    except (InputError, OSError):
        return None
    return repr((source, files, states, np.__version__, pd.__version__)) if files else None


def cached_previewer(session: SessionRow, library: Library, stamp: str | None) -> Previewer | None:
    # Whatever is wrong with an entry, the data can still be read.
    with suppress(Exception):
        previewer: Previewer = joblib.load(entry := _entry(session, library, stamp), mmap_mode="r")
        entry.touch()
        return previewer
    return None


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
