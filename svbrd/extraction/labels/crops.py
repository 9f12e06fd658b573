"""The pictures of each track that show it best, cut from the video and kept beside its boxes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svbrd.errors import InputError, needs_extra
from svbrd.extraction import store
from svbrd.extraction.boxes import EDGES, Region, edges_of, overlapping, shared_area, size_of
from svbrd.extraction.store import Clip
from svbrd.extraction.video.frames import Picture, frame_at, jpeg, probe, read_frames
from svbrd.files import replacing
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.readers.labels.table import digest

with needs_extra("video"):
    import cv2

_CROPS = 4  # of a track, each from its own part of the pass
# Shares of the box's size. A detector's box may leave out what stands on the roof.
_MARGIN = np.array([-0.12, -0.25, 0.12, 0.1])
_LONGEST = 448  # px
_SEEK_COST = 5.0  # seconds of video that can be decoded in the time of one seek


@dataclass(frozen=True, slots=True)
class Crop:
    """The part of one frame that shows a vehicle."""

    frame: int
    t: float
    box: tuple[float, ...]  # left, top, right and bottom
    region: Region  # the box with its margin


def best_crops(boxes: pd.DataFrame, image_size: tuple[int, int]) -> dict[str, list[Crop]]:
    """For each measured track, its largest and clearest boxes, the best first."""
    frames = boxes.groupby(boxes["t"] // 0.3)["frame"].transform("first")
    seen = boxes[(boxes["frame"] == frames) | ~boxes["vehicle"].duplicated()].reset_index(drop=True)
    edges = edges_of(seen)
    # The box of a vehicle that is leaving the frame often stops just short of its edge.
    room = np.minimum(edges[:, :2], image_size - edges[:, 2:]).min(axis=1)
    cut = seen["cut"] | (room < 0.05 * size_of(edges))
    clear = (1 - _hidden(seen)) ** 2 * np.where(cut, 0.2, 1)
    by_vehicle = pd.DataFrame(edges).groupby(seen["vehicle"])
    moved = np.abs(edges - by_vehicle.transform("first").to_numpy()).sum(axis=1)
    whole = pd.Series(moved).groupby(seen["vehicle"]).transform("max").to_numpy() + 1
    seen = seen.assign(
        quality=size_of(edges) * np.sqrt(seen["score"]) * clear, part=_CROPS * moved // whole
    )
    ranked = seen[seen["rejected"].isna()].sort_values("quality", ascending=False, kind="stable")
    best = ranked.drop_duplicates(["vehicle", "part"])
    edges = best[EDGES].to_numpy(np.float64)
    regions = (edges + _MARGIN * size_of(edges)[:, None]).round().astype(int)
    regions = regions.clip([0, 0, 1, 1], np.tile(image_size, 2) - [1, 1, 0, 0])
    regions[:, 2:] = np.maximum(regions[:, 2:], regions[:, :2] + 1)
    crops = defaultdict(list)
    for vehicle, frame, t, box, region in zip(
        best["vehicle"], best["frame"], best["t"], edges.tolist(), regions.tolist(), strict=True
    ):
        crops[vehicle].append(Crop(frame, t, tuple(box), tuple(region)))
    return dict(crops)


def _hidden(boxes: pd.DataFrame) -> Floats:
    """The share of each box that boxes in front of it cover. Those reach lower in the picture."""
    edges, (a, b) = edges_of(boxes), overlapping(boxes, 1e-9)
    behind = np.where(edges[a, 3] < edges[b, 3], a, b)
    covered = np.bincount(behind, shared_area(edges[a], edges[b]), len(edges))
    return np.asarray(covered / size_of(edges) ** 2).clip(0, 1)


def source_video(clip: Clip) -> Path:
    """The clip's video, if it is still the one that the boxes were found in."""
    if clip.video is None:
        raise InputError(
            f"{clip.name} was extracted from boxes alone. Name its video to `svbrd extract` too."
        )
    if not clip.video.is_file() or store.fingerprint(clip.video) != clip.content:
        raise InputError(
            f"{clip.video} has been moved or changed. Run `svbrd extract` on it where it is now."
        )
    return clip.video


def clock_pace(clip: Clip, boxes: pd.DataFrame) -> float:
    """The tracks' seconds in one of the video's. It is 1 unless `--fps` overrode the video's."""
    steps, t = boxes["frame"].to_numpy() - 1, boxes["t"].to_numpy()
    own = clip.search and not clip.search.fps
    if own or not steps.any() or not np.allclose(t * steps[-1], steps * t[-1], rtol=1e-9):
        return 1.0
    pace = probe(source_video(clip)).fps * t[-1] / steps[-1]
    return float(pace) if pace and abs(pace - 1) > 5e-4 else 1.0


class CropCache:
    """A clip's crops. Each is cut once, and outlives the ids of the extraction that chose it."""

    def __init__(self, out: Path, clip: Clip, boxes: pd.DataFrame) -> None:
        self._video, self._clip, self._pace = source_video(clip), clip, clock_pace(clip, boxes)
        self._folder = store.folder_of(out, clip.name) / "crops"

    def path(self, crop: Crop) -> Path:
        name = digest(f"{self._clip.content} {crop.region}".encode())
        return self._folder / f"{crop.frame}-{name}.jpg"

    def frame(self, crop: Crop) -> Picture:
        return frame_at(self._video, crop.t / self._pace)

    def read(self, crop: Crop) -> bytes:
        if not self.path(crop).is_file():
            self._write(crop, self.frame(crop))
        return self.path(crop).read_bytes()

    def cut(self, crops: Sequence[Crop], stopped: Callable[[], bool]) -> None:
        """Cut those that are missing: by seeking if they are few, or else in one pass."""
        wanted = defaultdict(list)
        for crop in crops:
            if not self.path(crop).is_file():
                wanted[crop.frame].append(crop)
        if len(wanted) * _SEEK_COST <= self._clip.seconds:
            for crop in (crop for frame in sorted(wanted) for crop in wanted[frame]):
                if not stopped():
                    self.read(crop)
            return
        for frame in read_frames(self._video, 1):
            if here := wanted.pop(frame.number, None):
                picture = frame.bgr()
                for crop in here:
                    self._write(crop, picture)
            if not wanted or stopped():
                return

    def _write(self, crop: Crop, picture: Picture) -> None:
        left, top, right, bottom = crop.region
        part: Any = picture[top:bottom, left:right]
        if (shrink := _LONGEST / max(part.shape)) < 1:
            size = [max(round(side * shrink), 1) for side in part.shape[1::-1]]
            part = cv2.resize(part, size, interpolation=cv2.INTER_AREA)
        with replacing(self.path(crop)) as scratch:
            scratch.write_bytes(jpeg(part))
