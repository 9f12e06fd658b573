"""What is asked for one clip, and what came of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from svbrd.extraction.store import Clip
from svbrd.trajectories.scene import Scene

DETECT_RATE = 3.0  # frames searched a second


@dataclass(frozen=True)
class Job:
    """Paths are absolute: a job may run on another machine."""

    name: str
    video: Path | None
    detections: Path | None
    scene: Scene
    out: Path
    fps: float | None = None
    weights: Path | None = None
    classes: tuple[str, ...] = ()
    image_size: int | None = None
    rate: float = DETECT_RATE
    mot: bool = False
    fresh: bool = False
    view: Path | None = None  # a picture or video whose first frame shows the calibrated view
    view_is_calibrated: bool = False  # False if it is merely the first clip

    @property
    def source(self) -> Path:
        source = self.video or self.detections
        assert source is not None
        return source

    @property
    def outputs(self) -> list[Path]:
        """The files that the job writes for the user."""
        kinds = ["tracks.parquet", "summaries.jsonl", "rejected.csv", *["mot.txt"] * self.mot]
        return [self.output(kind) for kind in kinds]

    def output(self, kind: str) -> Path:
        return self.out / f"{self.name}.{kind}"


@dataclass(frozen=True)
class Outcome:
    source: Path
    # "retracked": from stored boxes. "skipped": it was finished already.
    status: Literal["extracted", "retracked", "skipped", "failed"]
    clip: Clip | None = None
    error: str | None = None
