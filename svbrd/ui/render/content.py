"""What is drawn for a clip: its scene, boxes, tracks and verdicts."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from svbrd.extraction import store
from svbrd.extraction.geometry.poses import Poses
from svbrd.extraction.store import Clip
from svbrd.trajectories.scene import Scene
from svbrd.trajectories.signals import AV, HDV

MAKER = "svbrd render"  # written into both files, so that a later run may replace them
UNITS = {"km/h": 3.6, "mph": 3600 / 1609.344, "m/s": 1.0}  # in one m/s
COLOURS = {AV: "#35c5f0", HDV: "#ffa94d", "unknown": "#c8cdd6"}
_COLUMNS = ["vehicle", "t", "x", "y", "speed", "lane", "approach", "signal"]


@dataclass(frozen=True)
class Content:
    clip: Clip
    scene: Scene
    boxes: pd.DataFrame
    poses: Poses | None
    tracks: pd.DataFrame  # has all of _COLUMNS, if only as missing values
    verdicts: pd.DataFrame | None  # by vehicle: verdict, a probability such as p_av, evidence
    simulated: bool  # whether the library that gave them is

    @property
    def colours(self) -> dict[str, str]:
        """By verdict, also for a library that tells other classes apart than AV and HDV."""
        names = set() if self.verdicts is None else set(self.verdicts["verdict"])
        known = {name: colour for name, colour in COLOURS.items() if name in names}
        free = (colour for colour in COLOURS.values() if colour not in known.values())
        return dict(zip(sorted(names - set(known)), free, strict=False)) | known


def read_content(folder: Path, clip: Clip, db: Path | None, library: int | str | None) -> Content:
    """Verdicts come from the library, if `db` names a database."""
    path = folder / f"{clip.name}.tracks.parquet"
    tracks = pd.read_parquet(path).reindex(columns=_COLUMNS).astype({"vehicle": "str"})
    verdicts, simulated = None, False
    if db and len(tracks):
        from svbrd.api.classify import classify  # slow to import

        table = classify(path, db=db, library=library, per="vehicle")
        probability = next(name for name in table if str(name).startswith("p_"))
        verdicts = table.set_index("vehicle")[["verdict", probability, "evidence"]]
        simulated = table.attrs["simulated"]
    boxes, scene = store.tracked_boxes(folder, clip.name), store.clip_scene(folder, clip.name)
    poses = store.read_poses(folder, clip.name, scene.camera.image_size) if scene.camera else None
    return Content(clip, scene, boxes, poses, tracks, verdicts, simulated)
