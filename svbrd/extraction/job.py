"""What is asked for one clip, and what came of it."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from svbrd.extraction import store
from svbrd.extraction.store import Clip
from svbrd.trajectories.scene import Scene

DETECT_RATE = 3.0  # frames searched a second
METHOD = 2  # raised when the same boxes would give other tracks, so that reruns redo them


@dataclass(frozen=True)
class Outcome:
    source: Path
    # "retracked": from stored boxes. "skipped": it was finished already.
    status: Literal["extracted", "retracked", "skipped", "failed"]
    clip: Clip | None = None
    error: str | None = None


@dataclass(frozen=True)
class Job:
    """Paths are absolute: a job may run on another machine."""

    name: str
    source: Path  # the video, or else the file of boxes
    detections: Path | None
    scene: Scene
    out: Path
    fps: float | None
    weights: Path | None
    weights_id: str
    classes: tuple[str, ...]
    image_size: int | None
    rate: float
    mot: bool
    fresh: bool
    view: Path | None  # a picture or video whose first frame shows the calibrated view
    view_is_calibrated: bool  # False if it is merely the first clip

    @property
    def video(self) -> Path | None:
        return None if self.source == self.detections else self.source

    @property
    def outputs(self) -> list[Path]:
        """The files that the job writes for the user."""
        kinds = ["tracks.parquet", "summaries.jsonl", "rejected.csv", *["mot.txt"] * self.mot]
        return [self.output(kind) for kind in kinds]

    def output(self, kind: str) -> Path:
        return self.out / f"{self.name}.{kind}"

    def recipe(self) -> str:
        """A fingerprint of everything that decides the tracks."""
        parts = [METHOD, self.scene.model_dump_json(), self.video and store.fingerprint(self.video)]
        parts += [self.fps, self.view and self.view_is_calibrated and store.fingerprint(self.view)]
        if self.detections:
            parts += [store.fingerprint(self.detections, whole=True)]
        else:
            parts += [self.weights_id, self.classes, self.image_size, self.rate]
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]

    def finished(self) -> Outcome | None:
        """The outcome of an earlier run, if its recipe is the same and its files exist."""
        clip = store.read_clip(self.out, self.name)
        files = self.source, *self.outputs, store.folder_of(self.out, self.name) / "boxes.parquet"
        if self.fresh or not clip or not all(path.is_file() for path in files):
            return None
        if not os.access(self.source, os.R_OK) or clip.recipe != self.recipe():
            return None
        if clip.source != self.source:
            clip = clip.model_copy(update={"source": self.source, "video": self.video})
            store.write_clip(self.out, clip)
        return Outcome(self.source, "skipped", clip)

    def failure(self, reason: str) -> Outcome:
        named = any(str(path) in reason for path in (self.source, self.detections) if path)
        return Outcome(self.source, "failed", error=reason if named else f"{self.source}: {reason}")
