"""Many files as one data set: finding them, which share a recording, and reading them in turn."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from svbrd.errors import InputError, suggest
from svbrd.progress import warn
from svbrd.trajectories.preparation.batches import Recorded
from svbrd.trajectories.readers.cells import renamed
from svbrd.trajectories.readers.columns import FileRows
from svbrd.trajectories.readers.files import NoRows, NotTracks, naming, stem_of, unpacked_name
from svbrd.trajectories.readers.formats import read_file
from svbrd.trajectories.readers.labels import LABELS_FILE
from svbrd.trajectories.readers.labels.matching import (
    Recording,
    VehicleLabels,
    apply_labels,
    aside_summary,
    read_labels,
    vehicles_in,
)
from svbrd.trajectories.readers.plausible import check_single_runs
from svbrd.trajectories.readers.roles import parse_options
from svbrd.trajectories.readers.units import projected
from svbrd.trajectories.table import natural, stacked

HELD_ROWS = 250_000  # small files are joined up to this many rows
_TABLES = (".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson", ".xlsx", ".xlsm", ".xls", ".ods")
_SOMETIMES = (".txt", ".dat", ".json", ".xml")  # as often notes or settings as trajectories
# What `svbrd extract` writes beside its tracks, and what drone data sets have beside theirs.
_SIDE_FILE = re.compile(
    r".*(\.mot\.txt|\.rejected\.csv|(recording|tracks)[ _-]?meta\.\w+)|meta_data\.csv"
)


@dataclass(frozen=True)
class DataFile:
    path: Path
    asked_for: bool  # named by the user, and so an error if it holds no trajectories
    labels: Path | None


def find_files(paths: Sequence[Path]) -> list[DataFile]:
    """Each file once, in the order given and then by name."""
    found: dict[Path, DataFile] = {}
    for path in paths:
        if path.is_dir():
            files = list(_walk(path, None, set()))
        elif not path.exists():
            near = suggest(path.name, (other.name for other in path.parent.glob("*")))
            raise InputError(f"{path}: There is no such file or folder.{near}")
        elif len(paths) > 1 and _is_side_file(path):  # as in `svbrd classify out/*`
            files = []
        else:
            beside = path.with_name(LABELS_FILE)
            files = [DataFile(path, True, beside if beside.is_file() and beside != path else None)]
        for file in files:
            found.setdefault(file.path.resolve(), file)
    # `svbrd extract` writes the same tracks in both of these forms.
    tracks = [path for path in found if path.name.endswith(".tracks.parquet")]
    copies = {p.with_name(p.name.replace(".tracks.parquet", ".summaries.jsonl")) for p in tracks}
    return [file for real, file in found.items() if real not in copies]


def _is_verdicts(path: Path) -> bool:
    """Whether a file is the output of `svbrd classify`, whatever the library's classes."""
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.readline(4096)
    return all(name in header for name in (b"t_start", b"t_end", b"verdict"))


def _walk(folder: Path, labels: Path | None, seen: set[Path]) -> Iterator[DataFile]:
    if folder.resolve() in seen:  # through a link
        return
    seen.add(folder.resolve())
    entries = sorted(folder.iterdir(), key=lambda path: natural(path.name))
    labels = next((path for path in entries if path.name.lower() == LABELS_FILE), labels)
    for path in entries:
        if path.name.startswith((".", "~$", "__MACOSX")) or _is_side_file(path):
            continue
        if path.is_dir():
            yield from _walk(path, labels, seen)
        elif unpacked_name(path).suffix.lower() in (*_TABLES, *_SOMETIMES):
            yield DataFile(path, False, labels)


def _is_side_file(path: Path) -> bool:
    name = unpacked_name(path).name.lower()
    return path.name.lower() == LABELS_FILE or bool(_SIDE_FILE.fullmatch(name))


@dataclass
class FileSummary:
    found: DataFile
    format: str
    rows: int
    recordings: dict[str, str]  # from its name in the file to its name in the data set
    own: set[str]  # those that are named after the file
    kept: FileRows | None = field(repr=False)


class DataSet:
    """Reads every file once to learn its recordings, since any two files may share one.

    Up to `keep_rows` rows stay in memory, and the rest are read again when their turn comes.
    """

    def __init__(
        self, paths: Sequence[Path], labels: Path | None, columns: Sequence[str], keep_rows: float
    ) -> None:
        self._choices, self._labels = parse_options(columns), labels
        self._label_files: dict[Path, VehicleLabels] = {}
        vehicles: dict[Path, dict[Recording, list[str]]] = defaultdict(dict)  # by label file
        self.files: list[FileSummary] = []
        self.skipped: dict[Path, str] = {}
        by_options = False
        unread: list[str] = []  # tables that the user may have meant to be read
        for found in find_files(paths):
            if labels and labels.exists() and found.path.samefile(labels):
                continue
            if not found.asked_for and _is_verdicts(found.path):
                continue
            try:
                read = self._read(found)
            except NotTracks as refusal:
                is_table = unpacked_name(found.path).suffix.lower() in _TABLES
                suspect = is_table and not isinstance(refusal, NoRows)
                if found.asked_for and (suspect or len(paths) == 1):
                    raise
                self.skipped[found.path] = str(refusal).removeprefix(f"{found.path}: ")
                unread += [str(refusal)] * suspect
                continue
            by_options |= read.by_options
            if label_file := labels or found.labels:
                vehicles[label_file] |= vehicles_in(read.rows, found.path)
            names, rows = read.rows["recording"].cat.categories.tolist(), len(read.rows)
            own = {n for n in names if read.named_after_file or n == stem_of(found.path)}
            keep_rows -= rows
            kept = read if keep_rows >= 0 or not self.files else None
            recordings = {name: name for name in names}
            self.files.append(FileSummary(found, read.format, rows, recordings, own, kept))
        self._check(paths, by_options, unread)
        for label_file, labelled_there in vehicles.items():
            self._match_labels(label_file, labelled_there)
        self._tell_namesakes_apart()

    def tables(self) -> Iterator[Recorded]:
        """The rows, a few whole recordings at a time."""
        batch: list[FileSummary] = []
        rows = 0
        for group in self._sharing_recordings():
            size = sum(file.rows for file in group)
            if batch and rows + size > HELD_ROWS:
                yield self._table(batch)
                batch, rows = [], 0
            batch += group
            rows += size
        yield self._table(batch)

    def _read(self, found: DataFile) -> FileRows:
        with naming(found.path):
            return read_file(found.path, self._choices)

    def _check(self, paths: Sequence[Path], by_options: bool, tables: list[str]) -> None:
        if not self.files:
            reasons = [*tables, *(f"{path}: {why}" for path, why in self.skipped.items()), ""]
            where = ", ".join(map(str, paths[:3])) or "an empty list of files"
            raise InputError(f"There are no trajectories in {where}. {reasons[0]}".strip())
        if self._choices and not by_options:
            raise InputError("No file has the columns that --column names.")
        if tables:
            more = f" {len(tables) - 1} more tables were too: see svbrd inspect."
            warn(f"Passed over {tables[0]}{more if tables[1:] else ''}")

    def _match_labels(self, path: Path, vehicles: dict[Recording, list[str]]) -> None:
        labels = self._label_files[path] = read_labels(path, vehicles, warn)
        if path == self._labels and not labels.used:
            raise InputError(
                f"{path} is empty, or names no vehicle or recording of the data, which has "
                f"recordings such as {min((name for _, name in vehicles), default='')!r}."
            )
        if labels.aside:
            warn(f"{path}: {aside_summary(labels.aside)}")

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

    def _sharing_recordings(self) -> list[list[FileSummary]]:
        """The smallest groups of files that hold only whole recordings."""
        held = [(i, name) for i, file in enumerate(self.files) for name in file.recordings.values()]
        first_holder = {name: i for i, name in reversed(held)}
        links = [(i, first_holder[name]) for i, name in held if i != first_holder[name]]
        if not links:
            return [[file] for file in self.files]
        from scipy.cluster.hierarchy import DisjointSet  # slow to import

        groups = DisjointSet(range(len(self.files)))
        for link in links:
            groups.merge(*link)
        return [[self.files[i] for i in sorted(group)] for group in groups.subsets()]

    def _table(self, files: list[FileSummary]) -> Recorded:
        frames, dropped, runs_known = [], Counter[str](), True
        for file in files:
            read, file.kept = file.kept or self._read(file.found), None
            recording = renamed(pd.Categorical(read.rows["recording"]), file.recordings.get)
            rows = read.rows
            if path := self._labels or file.found.labels:
                rows = apply_labels(rows, self._label_files[path], file.found.path)
            frames.append(rows.assign(recording=recording))
            dropped, runs_known = dropped + read.dropped, runs_known and read.runs_known
        paths = [str(file.found.path) for file in files]
        origin = " and ".join(paths) if len(paths) < 3 else f"{paths[0]} to {paths[-1]}"
        runs_known |= "recording" in self._choices
        return recorded(stacked(frames), origin, dropped, runs_known)


def recorded(rows: pd.DataFrame, origin: str, dropped: Counter[str], runs_known: bool) -> Recorded:
    """Whole recordings with their positions in metres."""
    rows = projected(rows)
    if not runs_known:
        with naming(origin):
            check_single_runs(rows)
    return Recorded(rows, origin, dropped)
