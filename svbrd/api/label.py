"""Labelling the tracks of an output folder of `extract`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from threading import RLock
from typing import Literal

from svbrd.errors import InputError, suggest
from svbrd.extraction import store
from svbrd.extraction.labels.crops import Crop, CropCache, best_crops
from svbrd.extraction.labels.file import editing_labels, labels_path, notes
from svbrd.extraction.labels.relabel import ClipTracks, attach_labels
from svbrd.extraction.store import Clip
from svbrd.files import AnyPath
from svbrd.history import History, history_path
from svbrd.progress import Progress, silent
from svbrd.trajectories.readers.labels import spelled_for
from svbrd.trajectories.readers.labels.matching import Recording, SetAsideLabel, VehicleLabels
from svbrd.trajectories.readers.labels.table import digest, new_row
from svbrd.trajectories.table import natural

# Learning takes "unsure" as no label. It keeps a track from being offered again.
LabelChoice = Literal["AV", "HDV", "unsure", ""]


@dataclass(frozen=True, slots=True)
class PicturedVehicle:
    key: str  # tells it from the vehicles of other clips, and of other extractions of its own
    recording: str
    id: str
    crops: list[Crop]  # the best first
    image_size: tuple[int, int]


@dataclass(frozen=True)
class SavedLabels:
    labels: dict[str, str]  # by each vehicle's key, as `VehicleLabels.label` gives them
    errors: list[str]
    aside: list[SetAsideLabel]
    history: History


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
        self.folder, self._lock = Path(folder), RLock()
        self._stamps = dict.fromkeys((c.name for c in finished_clips(self.folder, clips)), "")
        self._saved: tuple[str, SavedLabels] | None = None
        self._clips: dict[str, Clip] = {}
        self._tracks = lru_cache(maxsize=8)(lambda name: ClipTracks(self.folder, self._clips[name]))
        self._pictured: dict[str, list[PicturedVehicle]] = {name: [] for name in self._stamps}
        self._ids: dict[Recording, list[str]] = {}
        self.vehicles: dict[str, PicturedVehicle] = {}  # by key, in order of clip and id
        self.caches: dict[str, CropCache] = {}
        self.unseen: dict[str, str] = {}  # why a clip's vehicles cannot be shown
        self.extraction = 0  # counts how often the vehicles have changed
        self._follow_clips(progress)
        if not self.vehicles:
            raise InputError(next(iter(self.unseen.values()), f"{folder} has no vehicles."))

    @property
    def path(self) -> Path:
        return labels_path(self.folder)

    def saved(self) -> SavedLabels:
        """The labels as learning would read them now. What a person has saved is merged first."""
        with self._lock:
            self._follow_clips()
            if not self._saved or self._saved[0] != self._stamp():
                self._saved = self._read()
            return self._saved[1]

    def label(self, choices: Mapping[str, tuple[str, LabelChoice]]) -> tuple[str | None, list[str]]:
        """Save labels. `choices` has, by key, the label that the person saw and the one they gave.

        Returns the save's version, and the vehicles that were left because they had another label.
        """
        with self._lock:
            self._follow_clips()
            if not choices.keys() <= self.vehicles.keys():
                raise InputError("The clip has been extracted again since this was shown.")
            with editing_labels(self.folder, "page") as file:
                labels, left = VehicleLabels(file.rows, file.heading, self._ids), []
                for key, (seen, choice) in choices.items():
                    name, id = self.vehicles[key].recording, self.vehicles[key].id
                    if (now := labels.label(self._recording(name), id)) not in (seen, choice):
                        left.append(f"{name} {id} is now {now or 'unlabelled'}")
                        continue
                    if not (own := labels.own_rows(self._recording(name), id)):
                        file.rows += (own := [new_row(recording=name)])
                    for row in own:
                        row.update(label=spelled_for(file.heading, choice), aside="")
                        self._tracks(name).put(row, id)
                        if not choice and not notes(row):
                            file.rows.remove(row)
            return file.version, left

    def undo(self, version: str) -> tuple[str | None, list[str]]:
        """Take back any save, which is a save in turn. Returns what `label` does."""
        with editing_labels(self.folder, "page") as file:
            left = file.undo(version)
        return file.version, left

    def _read(self, again: bool = False) -> tuple[str, SavedLabels]:
        stamp = self._stamp()
        with editing_labels(self.folder, "page") as file:
            labels = VehicleLabels(file.rows, file.heading, self._ids)
        if labels.lost and not again:  # from a copy older than the extraction, or from elsewhere
            attach_labels(self.folder, labels.lost)
            return self._read(again=True)
        found = {
            k: labels.label(self._recording(v.recording), v.id) for k, v in self.vehicles.items()
        }
        return stamp, SavedLabels(found, sorted(labels.errors), labels.aside, file.history)

    def _follow_clips(self, progress: Progress = silent) -> None:
        """Read the clips that have been extracted since they were last read."""
        changed = []
        for done, (name, known) in enumerate(self._stamps.items(), start=1):
            stamp = _stamp_of(store.folder_of(self.folder, name) / "clip.json")
            if stamp != known:
                self._add(name, digest(f"{name} {stamp}".encode()))
                self._stamps[name] = stamp
                changed.append(name)
            progress("Reading clips", done, len(self._stamps))
        if changed:
            self._tracks.cache_clear()
            self.vehicles = {one.key: one for some in self._pictured.values() for one in some}
            self.extraction += 1
            attach_labels(self.folder, changed)

    def _add(self, name: str, extraction: str) -> None:
        clip, self._pictured[name] = store.read_clip(self.folder, name), []
        self._ids.pop(self._recording(name), None)
        self.unseen.pop(name, None)
        if not clip or not clip.recipe:
            self.unseen[name] = f"The extraction of {name} has not finished."
            return
        self._clips[name], boxes = clip, store.tracked_boxes(self.folder, name)
        ids = sorted(set(boxes["vehicle"][boxes["rejected"].isna()]), key=natural)
        self._ids[self._recording(name)] = ids
        if not ids:
            return
        try:
            self.caches[name] = CropCache(self.folder, clip, boxes)
        except InputError as error:
            self.unseen[name] = str(error)
            return
        camera = store.clip_scene(self.folder, name).camera
        assert camera is not None
        crops, size = best_crops(boxes, camera.image_size), camera.image_size
        self._pictured[name] = [
            PicturedVehicle(f"{extraction}-{id}", name, id, crops[id], size) for id in ids
        ]

    def _recording(self, name: str) -> Recording:
        return self.folder / f"{name}.tracks.parquet", name

    def _stamp(self) -> str:
        log = _stamp_of(history_path(self.path))
        return f"{self.extraction} {_stamp_of(self.path)} {log}"


def _stamp_of(path: Path) -> str:
    """A text that changes whenever the file does."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return "absent"
    return f"{status.st_ino} {status.st_mtime_ns} {status.st_size}"
