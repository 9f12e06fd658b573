"""Labelling the tracks of an output folder of `extract`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Literal

from svbrd.errors import InputError, suggest
from svbrd.extraction import store
from svbrd.extraction.labels.crops import Crop, CropCache, best_crops
from svbrd.extraction.labels.file import (
    LabelRow,
    editing_rows,
    labels_path,
    new_row,
    notes,
    read_rows,
)
from svbrd.extraction.labels.relabel import (
    ClipTracks,
    SetAsideLabel,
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
LabelChoice = Literal["AV", "HDV", "unsure", ""]


@dataclass(frozen=True, slots=True)
class PicturedVehicle:
    recording: str
    id: str
    crops: list[Crop]  # the best first
    image_size: tuple[int, int]


def finished_clips(folder: Path, patterns: Sequence[str] = ()) -> list[Clip]:
    """The clips of an output folder whose names match any of the patterns, or all of them."""
    clips = [clip for clip in store.read_clips(folder) if clip.recipe]
    if not clips:
        raise InputError(
            f"There are no extracted clips in {folder}. Name the --out folder of `svbrd extract`."
        )

    wanted: dict[str, Clip] = {}
    for pattern in patterns or ["*"]:
        found = {c.name: c for c in clips if c.name == pattern or fnmatchcase(c.name, pattern)}
        if not found:
            hint = suggest(pattern, (clip.name for clip in clips))
            raise InputError(f"{folder} has no clip named {pattern}.{hint}")
        wanted |= found
    return [wanted[name] for name in sorted(wanted, key=natural)]


class Labelling:
    """The measured vehicles of a folder's clips, and their labels in its `labels.csv`."""

    def __init__(
        self, folder: AnyPath, clips: Sequence[str] = (), progress: Progress = silent
    ) -> None:
        self.folder, self.path = Path(folder), labels_path(Path(folder))
        self._clips = {clip.name: clip for clip in finished_clips(self.folder, clips)}
        attach_labels(self.folder)
        self._tracks = lru_cache(maxsize=8)(lambda name: ClipTracks(self.folder, self._clips[name]))
        self._versions = {name: self._version(name) for name in self._clips}
        self._read: tuple[object, list[LabelChoice], list[SetAsideLabel]] | None = None
        self.vehicles: list[PicturedVehicle] = []
        self.caches: dict[str, CropCache] = {}
        self.unseen: dict[str, str] = {}  # why a clip's vehicles cannot be shown
        for done, clip in enumerate(self._clips.values(), start=1):
            if clip.vehicles:
                self._add(clip)
            progress("Reading clips", done, len(self._clips))
        if not self.vehicles:
            raise InputError(next(iter(self.unseen.values()), f"{folder} has no vehicles."))

    def labels(self) -> list[LabelChoice]:
        """Each vehicle's label, as the file has it now."""
        return self._current()[0]

    def aside(self) -> list[SetAsideLabel]:
        return self._current()[1]

    def label(self, choices: Mapping[int, LabelChoice]) -> None:
        """Save labels, by position in `vehicles`. An empty one takes a label back."""
        with editing_rows(self.folder) as rows:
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
        boxes = store.tracked_boxes(self.folder, clip.name)
        try:
            self.caches[clip.name] = CropCache(self.folder, clip, boxes)
        except InputError as error:
            self.unseen[clip.name] = str(error)
            return
        camera = store.clip_scene(self.folder, clip.name).camera
        assert camera is not None
        crops = best_crops(boxes, camera.image_size)
        size, ids = camera.image_size, sorted(crops, key=natural)
        self.vehicles += [PicturedVehicle(clip.name, id, crops[id], size) for id in ids]

    def _version(self, name: str) -> object:
        """Changes as soon as the clip is extracted again."""
        clip = store.read_clip(self.folder, name)
        return clip and clip.recipe, _stamp(store.folder_of(self.folder, name) / "boxes.parquet")

    def _by_vehicle(self, rows: list[LabelRow]) -> dict[tuple[str, str], list[LabelRow]]:
        named = defaultdict(list)
        for row in rows:
            named[recording_of(self.folder, row), row["vehicle"]].append(row)
        return named

    def _current(self) -> tuple[list[LabelChoice], list[SetAsideLabel]]:
        read, stamp = self._read, _stamp(labels_path(self.folder))
        if read is None or read[0] != stamp:
            rows = read_rows(self.folder)
            named = self._by_vehicle(rows)
            own = (named[v.recording, v.id] + named[v.recording, ""] for v in self.vehicles)
            read = self._read = stamp, list(map(_choice, own)), labels_aside(rows)
        return read[1:]


def _choice(rows: list[LabelRow]) -> LabelChoice:
    """A vehicle's own label comes before that of its whole recording."""
    for row in rows:
        if label := known_label(row["label"]):
            return "AV" if label == "AV" else "HDV"
    return "unsure" if any(row["label"] for row in rows) else ""


def _stamp(path: Path) -> tuple[int, int, int] | None:
    status = path.stat() if path.exists() else None
    return status and (status.st_ino, status.st_mtime_ns, status.st_size)
