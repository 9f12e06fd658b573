"""Where trajectories come from, and loading them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from svbrd.files import AnyPath
from svbrd.trajectories.preparation.batches import Recorded, in_scene, prepare_batches, reported
from svbrd.trajectories.readers.data_set import HELD_ROWS, DataSet, find_files, recorded
from svbrd.trajectories.readers.files import naming
from svbrd.trajectories.readers.formats import read_frame
from svbrd.trajectories.signals import SMOOTHING
from svbrd.trajectories.table import Tracks, join

_READ_ONCE = 10_000_000  # rows that `load` holds as recorded; files beyond them are read twice


@dataclass(frozen=True)
class Source:
    """Files or folders, and how to read them. Holds plain paths and strings: sessions store it."""

    paths: Sequence[AnyPath]
    scene: AnyPath | None = None
    labels: AnyPath | None = None  # a table of labels, by vehicle or by recording
    columns: Sequence[str] | None = None  # each ROLE=NAME[:UNIT]

    def __post_init__(self) -> None:
        if isinstance(self.paths, str | PathLike):  # one path would be read letter by letter
            object.__setattr__(self, "paths", [self.paths])
        if isinstance(self.columns, str):
            object.__setattr__(self, "columns", [self.columns])


Data: TypeAlias = AnyPath | Sequence[AnyPath] | Source | pd.DataFrame | Tracks


def as_source(data: AnyPath | Sequence[AnyPath] | Source) -> Source:
    if isinstance(data, Source):
        return data
    return Source([data] if isinstance(data, str | PathLike) else data)


def load(data: Data, smoothing: float = SMOOTHING, *, on_disk: bool = False) -> Tracks:
    """Read any number of files or folders, or a DataFrame, as one track table.

    With `on_disk`, the numbers of a large table are kept in temporary files and are read-only.
    """
    if isinstance(data, Tracks):
        return data
    tracks = join(load_batches(data, smoothing, _READ_ONCE), on_disk)
    recording = tracks.rows["recording"].cat.codes.to_numpy()[tracks.bounds[:-1]]
    if (recording[1:] < recording[:-1]).any():
        return tracks.select(np.argsort(recording, kind="stable"))
    return tracks


def load_batches(
    data: Data, smoothing: float = SMOOTHING, keep_rows: float = HELD_ROWS
) -> Iterator[Tracks]:
    """The data as tables of whole vehicles, a few in memory at a time. Warns of what is left out.

    A table holds whole recordings, except that a large one may be divided.
    """
    if isinstance(data, Tracks):
        yield data
    else:
        yield from reported(prepared(data, read(data, keep_rows)[0], smoothing))


def read(
    data: AnyPath | Sequence[AnyPath] | Source | pd.DataFrame, keep_rows: float = HELD_ROWS
) -> tuple[Iterator[Recorded], DataSet | None]:
    """The rows as they were recorded, and the files that they come from."""
    if isinstance(data, pd.DataFrame):
        with naming("The DataFrame"):
            frame = read_frame(data)
        return iter([recorded(frame.rows, "The DataFrame", frame.dropped, frame.runs_known)]), None
    source = as_source(data)
    labels = Path(source.labels) if source.labels else None
    files = DataSet([Path(p) for p in source.paths], labels, source.columns or (), keep_rows)
    return files.tables(), files


def prepared(data: Data, tables: Iterable[Recorded], smoothing: float) -> Iterator[Tracks]:
    """What `read` gave, as track tables."""
    scene = None
    if isinstance(data, Source) and data.scene:
        from svbrd.trajectories.scene import read_scene  # slow to import

        scene = read_scene(Path(data.scene))
    batches = prepare_batches(tables, scene, smoothing)
    return in_scene(batches, scene) if scene and (scene.lanes or scene.stop_lines) else batches


def data_files(data: Data) -> list[Path]:
    """The files that reading may open: possible trajectories, labels and the scene."""
    if isinstance(data, pd.DataFrame | Tracks):
        return []
    source = as_source(data)
    paths = [Path(path) for path in source.paths]
    found = find_files(paths)
    files = [*(file.path for file in found), *(file.labels for file in found), *paths]
    every = (Path(path) for path in (*files, source.labels, source.scene) if path)
    return [path for path in dict.fromkeys(every) if path.is_file()]
