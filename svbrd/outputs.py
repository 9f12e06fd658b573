"""The one rule for a file that a command is asked to write.

A command replaces its own kind of output, and any other file only with `force`. It never replaces
what it reads. Call `check_output` before the work, and write through `files.replacing`.
"""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from stat import S_IWUSR

from svbrd.errors import InputError
from svbrd.files import AnyPath, cache_folder

_SEARCHED = 1 << 16  # bytes at each end of a file, where formats keep their headers and metadata


@dataclass(frozen=True)
class OutputKind:
    """What one command writes, and how to tell such a file from any other."""

    name: str  # such as "the verdicts of 'svbrd classify'"
    recognises: Callable[[Path], bool]
    is_data: bool = False  # such a file can be read as trajectories


def marked(name: str, mark: bytes) -> OutputKind:
    """The kind of file in whose start or end the regular expression `mark` is found."""

    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(_SEARCHED)
            file.seek(max(len(start), path.stat().st_size - _SEARCHED))
            return bool(re.search(mark, start + file.read()))

    return OutputKind(name, recognises)


def check_output(
    out: AnyPath,
    kind: OutputKind,
    *,
    force: bool = False,
    inputs: Iterable[AnyPath] = (),
    db: AnyPath = "rules.db",
    library: AnyPath | int | None = None,
) -> None:
    """Raise `InputError` if `out` cannot be written, or if writing it would lose something."""
    path = Path(out).resolve()
    folder = next(parent for parent in (*path.parents, path) if parent.exists())
    if Path(out).is_dir():
        raise InputError(f"{out} is a folder. Name a file in it.")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {out}: {folder} is not a folder that can be written to.")
    if str(path) in [f"{Path(db).resolve()}{end}" for end in ("", "-wal", "-shm", "-journal")]:
        raise InputError(f"{out} belongs to the database, and is not overwritten.")
    if not Path(out).exists():
        return
    if not path.is_file():
        raise InputError(f"{out} is a device or a pipe. Name a file.")
    own = kind.recognises(path)
    if own and not kind.is_data:  # such as earlier verdicts in a DATA folder, which are not read
        inputs = ()
    reads = [Path(str(read)) for read in (*inputs, db, library)]
    if any(read.exists() and path.samefile(read) for read in reads):
        raise InputError(f"{out} is one of the inputs, and is not overwritten. Name another file.")
    if force or not path.stat().st_size:
        return
    if not own:
        why = f"exists and is not {kind.name}"
    elif not path.stat().st_mode & S_IWUSR:
        why = "is read-only"
    elif kind.is_data and (use := next(_sessions_reading(path, [Path(db), *_databases()]), None)):
        why = f"is the learning data of {use}"
    else:
        return
    raise InputError(f"{out} {why}, so it is not overwritten. Name another file, or add --force.")


def remember_database(db: Path) -> None:
    """Note in the cache that a database exists, so that any command can spare its learning data."""
    path = os.fsencode(db.resolve())
    with suppress(OSError):  # such as a cache that cannot be written to
        (folder := cache_folder("databases")).mkdir(0o700, parents=True, exist_ok=True)
        (folder / sha256(path).hexdigest()[:32]).write_bytes(path)


def _databases() -> Iterator[Path]:
    for note in cache_folder("databases").glob("*"):
        with suppress(OSError):
            if (db := Path(os.fsdecode(note.read_bytes()))).is_file():
                yield db
            else:
                note.unlink()


def _sessions_reading(path: Path, databases: Iterable[Path]) -> Iterator[str]:
    """The sessions that read this file, and need it for edits, baselines or a new calibration."""
    query = "SELECT id, source, settings FROM sessions WHERE kind != 'judgement'"
    for db in filter(Path.is_file, databases):
        with suppress(sqlite3.Error), closing(sqlite3.connect(db)) as connection:
            for number, source, settings in connection.execute(query).fetchall():
                paths = json.loads(source).get("paths", [])
                paths += json.loads(settings).get("calibrated_on", [])
                if any(path.is_relative_to(Path(read).resolve()) for read in paths):
                    yield f"session {number} in {db}"
