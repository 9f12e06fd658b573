"""Labelling the tracks of an output folder of `extract`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Literal

from svbrd.errors import InputError, suggest
from svbrd.extraction import store
from svbrd.extraction.labels.crops import Crops, View, best_views
from svbrd.extraction.labels.file import Row, changing, labels_path, new_row, notes, read_rows
from svbrd.extraction.labels.relabel import (
    Aside,
    ClipTracks,
    attach_labels,
    labels_aside,
    recording_of,
)
from svbrd.extraction.store import Clip
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent
from svbrd.trajectories.readers.labels import known_label
from svbrd.trajectories.table import natural

# Readers take "unsure" as no label. It keeps a track from being offered again.
Choice = Literal["AV", "HDV", "unsure", ""]


@dataclass(frozen=True, slots=True)
class Vehicle:
    recording: str
    id: str
    views: list[View]  # the best first
    image_size: tuple[int, int]


def finished_clips(folder: Path, patterns: Sequence[str] = ()) -> list[Clip]:
    """The clips of an output folder whose names match any of the patterns, or all of them."""
    clips = [clip for clip in store.read_clips(folder) if clip.recipe]
    if not clips:
        raise InputError(
            f"There are no extracted clips in {folder}. Name the --out folder of `svbrd extract`."
        )

    def matching(pattern: str) -> set[str]:
        names = {c.name for c in clips if c.name == pattern or fnmatchcase(c.name, pattern)}
        if not names:
            hint = suggest(pattern, (clip.name for clip in clips))
            raise InputError(f"{folder} has no clip named {pattern}.{hint}")
        return names

    wanted = set().union(*map(matching, patterns or ["*"]))
    return sorted((clip for clip in clips if clip.name in wanted), key=lambda c: natural(c.name))


class Labelling:
    """The measured vehicles of a folder's clips, and their labels in its `labels.csv`."""

    def __init__(
        self, folder: AnyPath, clips: Sequence[str] = (), progress: Progress = silent
    ) -> None:
        self.folder = Path(folder)
        self._clips = {clip.name: clip for clip in finished_clips(self.folder, clips)}
        attach_labels(self.folder)
        self._tracks = lru_cache(maxsize=8)(lambda name: ClipTracks(self.folder, self._clips[name]))
        self._versions = {name: self._version(name) for name in self._clips}
        self._read: tuple[object, list[Choice], list[Aside]] | None = None
        self._positions: dict[str, dict[str, int]] = {}  # in `vehicles`, by recording and id
        self.vehicles: list[Vehicle] = []
        self.crops: dict[str, Crops] = {}
        self.unseen: dict[str, str] = {}  # why a clip's vehicles cannot be shown
        for done, clip in enumerate(self._clips.values(), start=1):
            self._add(clip)
            progress("Reading clips", done, len(self._clips))
        if not self.vehicles:
            raise InputError(next(iter(self.unseen.values()), f"{folder} has no vehicles."))

    @property
    def path(self) -> Path:
        return labels_path(self.folder)

    def labels(self) -> list[Choice]:
        """Each vehicle's label, as the file has it now."""
        return self._current()[0]

    def aside(self) -> list[Aside]:
        return self._current()[1]

    def label(self, choices: Mapping[int, Choice]) -> None:
        """Save labels, by position in `vehicles`. An empty one takes a label back."""
        with changing(self.folder) as rows:
            named = self._by_vehicle(rows)
            for position, choice in choices.items():
                vehicle = self.vehicles[position]
                if self._version(vehicle.recording) != self._versions[vehicle.recording]:
                    raise InputError(
                        f"{vehicle.recording} has been extracted again, so its ids have changed. "
                        "Start `svbrd label` again."
                    )
                own = named.get((vehicle.recording, vehicle.id))
                if not own:
                    own = [new_row(recording=vehicle.recording)]
                    rows.extend(own)
                for row in own:
                    row.update(label=choice, aside="")
                    self._tracks(vehicle.recording).put(row, vehicle.id)
                    if not choice and not notes(row):
                        rows.remove(row)
        self._read = None

    def _add(self, clip: Clip) -> None:
        if not clip.vehicles:
            return
        boxes = store.tracked_boxes(self.folder, clip.name)
        try:
            self.crops[clip.name] = Crops(self.folder, clip, boxes)
        except InputError as error:
            self.unseen[clip.name] = str(error)
            return
        camera = store.clip_scene(self.folder, clip.name).camera
        assert camera is not None
        views = best_views(boxes, camera.image_size)
        for id in sorted(views, key=natural):
            self._positions.setdefault(clip.name, {})[id] = len(self.vehicles)
            self.vehicles.append(Vehicle(clip.name, id, views[id], camera.image_size))

    def _version(self, name: str) -> object:
        """Changes as soon as the clip is extracted again."""
        clip = store.read_clip(self.folder, name)
        return clip and clip.recipe, _stamp(store.folder_of(self.folder, name) / "boxes.parquet")

    def _by_vehicle(self, rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
        named: dict[tuple[str, str], list[Row]] = {}
        for row in rows:
            named.setdefault((recording_of(self.folder, row), row["vehicle"]), []).append(row)
        return named

    def _current(self) -> tuple[list[Choice], list[Aside]]:
        read, stamp = self._read, _stamp(self.path)
        if read is None or read[0] != stamp:
            rows = read_rows(self.folder)
            named, labels = self._by_vehicle(rows), list[Choice]([""]) * len(self.vehicles)
            for name, id in named:
                positions = self._positions.get(name, {})
                for each in [id] if id else positions:  # a row without one labels them all
                    if each in positions:
                        own = [*named.get((name, each), ()), *named.get((name, ""), ())]
                        labels[positions[each]] = _choice(own)
            read = self._read = stamp, labels, labels_aside(rows)
        return read[1:]


def _choice(rows: list[Row]) -> Choice:
    """A vehicle's own label comes before that of its whole recording."""
    for row in rows:
        if label := known_label(row["label"]):
            return "AV" if label == "AV" else "HDV"
    return "unsure" if any(row["label"] for row in rows) else ""


def _stamp(path: Path) -> tuple[int, int, int] | None:
    status = path.stat() if path.exists() else None
    return status and (status.st_ino, status.st_mtime_ns, status.st_size)
