"""Many files as one data set: which of them share a recording, and reading them in turn."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import pyarrow as pa

from svbrd.errors import InputError
from svbrd.trajectories.preparation.batches import Recorded
from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.folders import TABLES, Found, find_files, is_verdicts
from svbrd.trajectories.readers.formats import read_file
from svbrd.trajectories.readers.geo import projected
from svbrd.trajectories.readers.labels import LabelFile, labelled, read_labels
from svbrd.trajectories.readers.limits import NoRows, NotTracks
from svbrd.trajectories.readers.reading import Reading, stacked, stem_of, with_column
from svbrd.trajectories.readers.roles import parse_choices
from svbrd.trajectories.readers.small import naming

HELD_ROWS = 250_000  # small files are joined up to this many rows
_log = logging.getLogger("svbrd")


@dataclass
class File:
    found: Found
    format: str
    rows: int
    recordings: dict[str, str]  # from its name in the file to its name in the data set
    own: set[str]  # those that are named after the file
    kept: Reading | None = field(repr=False)


class Collection:
    """Reads every file once to learn its recordings, since any two files may share one.

    Up to `keep_rows` rows stay in memory, and the rest are read again when their turn comes.
    """

    def __init__(
        self, paths: Sequence[Path], labels: Path | None, columns: Sequence[str], keep_rows: float
    ) -> None:
        self._choices, self._labels = parse_choices(columns), labels
        self._label_files: dict[Path, LabelFile] = {}
        self.files: list[File] = []
        self.skipped: dict[Path, str] = {}
        mapped = False
        unread: list[str] = []  # tables that the user may have meant to be read
        for found in find_files(paths):
            if labels and labels.exists() and found.path.samefile(labels):
                continue
            if not found.asked_for and is_verdicts(found.path):
                continue
            try:
                reading = self._read(found)
            except NotTracks as refusal:
                suspect = _is_table(found.path) and not isinstance(refusal, NoRows)
                if found.asked_for and (suspect or len(paths) == 1):
                    raise
                self.skipped[found.path] = str(refusal).removeprefix(f"{found.path}: ")
                unread += [str(refusal)] * suspect
                continue
            mapped |= reading.mapped
            names, rows = reading.recordings, len(reading.table)
            own = {n for n in names if reading.named_after_file or n == stem_of(found.path)}
            keep_rows -= rows
            kept = reading if keep_rows >= 0 or not self.files else None
            self.files.append(File(found, reading.format, rows, {n: n for n in names}, own, kept))
        self._check(paths, mapped, unread)
        self._tell_namesakes_apart()

    def tables(self) -> Iterator[Recorded]:
        """The rows, a few whole recordings at a time."""
        batch: list[File] = []
        rows = 0
        for group in self._sharing_recordings():
            size = sum(file.rows for file in group)
            if batch and rows + size > HELD_ROWS:
                yield self._table(batch)
                batch, rows = [], 0
            batch += group
            rows += size
        yield self._table(batch)

    def _read(self, found: Found) -> Reading:
        with naming(found.path):
            reading = read_file(found.path, self._choices)
        if not (path := self._labels or found.labels):
            return reading
        if path not in self._label_files:
            try:
                self._label_files[path] = read_labels(path)
            except NotTracks as error:  # which would pass over the trajectories instead
                raise InputError(str(error)) from error
        return replace(reading, table=labelled(reading.table, self._label_files[path], found.path))

    def _check(self, paths: Sequence[Path], mapped: bool, tables: list[str]) -> None:
        if not self.files:
            reasons = [*tables, *(f"{path}: {why}" for path, why in self.skipped.items()), ""]
            where = ", ".join(map(str, paths[:3])) or "an empty list of files"
            raise InputError(f"There are no trajectories in {where}. {reasons[0]}".strip())
        if self._choices and not mapped:
            raise InputError("No file has the columns that --column names.")
        if tables:
            more = (
                f" {len(tables) - 1} more tables were too: see svbrd inspect." if tables[1:] else ""
            )
            _warn(f"Passed over {tables[0]}{more}")
        recordings = {name for file in self.files for name in file.recordings}
        for labels in self._label_files.values():
            if labels.path == self._labels and not labels.used:
                raise InputError(
                    f"{labels.path} names no vehicle or recording of the data, which has "
                    f"recordings such as {min(recordings, default='')!r}."
                )
            if unused := labels.unused(recordings):
                _warn(
                    f"{labels.path} labels vehicles that the data lacks: {len(unused)}, "
                    f"such as {unused[0]!r}."
                )

    def _tell_namesakes_apart(self) -> None:
        """Files of one name in different folders are different recordings: day1/cam, day2/cam."""
        holders = defaultdict(list)
        for file in self.files:
            for name in file.own:
                holders[name].append(file)
        for name, files in holders.items():
            folders = [file.found.path.parent.resolve() for file in files] if files[1:] else []
            if len(set(folders)) > 1:
                top = os.path.commonpath(folders)
                for file, folder in zip(files, folders, strict=True):
                    file.recordings[name] = "/".join((*folder.relative_to(top).parts, name))

    def _sharing_recordings(self) -> list[list[File]]:
        """The smallest groups of files that hold only whole recordings."""
        parent = list(range(len(self.files)))

        def root(i: int) -> int:
            while parent[i] != i:
                parent[i] = parent[parent[i]]
                i = parent[i]
            return i

        first_in: dict[str, int] = {}
        for i, file in enumerate(self.files):
            for name in file.recordings.values():
                parent[root(i)] = root(first_in.setdefault(name, i))
        groups = defaultdict(list)
        for i, file in enumerate(self.files):
            groups[root(i)].append(file)
        return list(groups.values())

    def _table(self, files: list[File]) -> Recorded:
        tables, dropped = [], Counter[str]()
        for file in files:
            reading, file.kept = file.kept or self._read(file.found), None
            table = reading.table
            if any(old != new for old, new in file.recordings.items()):
                renamed = cells.text(table["recording"], file.recordings.get)
                table = with_column(table, "recording", renamed)
            tables.append(table)
            dropped += reading.dropped
        paths = [str(file.found.path) for file in files]
        origin = " and ".join(paths) if len(paths) < 3 else f"{paths[0]} to {paths[-1]}"
        return recorded(stacked(tables), origin, dropped)


def recorded(table: pa.Table, origin: str, dropped: Counter[str]) -> Recorded:
    rows = table.to_pandas(split_blocks=True, use_threads=False)
    return Recorded(projected(rows), origin, dropped)


def _is_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(TABLES)


@cache
def _warn(message: str) -> None:
    """Once, however often the data is read."""
    _log.warning("Warning: %s", "".join(c if c.isprintable() else "\ufffd" for c in message))
