"""Giving each box its vehicle: ByteTrack in pixels, then repairs on the ground."""

import numpy as np
import pandas as pd

from svbrd.errors import needs_extra
from svbrd.extraction.boxes import SURE, edges_of, nearest_box, overlapping, size_of
from svbrd.extraction.geometry.calibration import Calibrated
from svbrd.extraction.geometry.ground import ground_points
from svbrd.extraction.tracking.stitching import repair
from svbrd.trajectories.arrays import Bools, Ints, bounds_of, changes

with needs_extra("video"):
    import supervision as sv
    from trackers import BIoU, ByteTrackTracker

_MIN_BOXES = 3
_LONGEST_STEP = 0.5  # seconds


def track(boxes: pd.DataFrame, calibrated: Calibrated) -> pd.DataFrame:
    """The boxes that belong to a track, with `vehicle` counting from 1 in order of appearance."""
    fresh = boxes["cadence"].to_numpy() > 0
    used = fresh & ~_second_boxes(boxes, calibrated)
    vehicle = np.full(len(boxes), -1)
    if used.any():
        vehicle[used] = repair(boxes[used], byte_track(boxes[used]), calibrated)
    counts = np.bincount(vehicle + 1, minlength=1)
    vehicle[counts[vehicle + 1] < _MIN_BOXES] = -1
    if not fresh.all():
        vehicle[~fresh] = _as_before(boxes, fresh, vehicle)
    tracked = boxes[vehicle >= 0].assign(vehicle=pd.factorize(vehicle[vehicle >= 0])[0] + 1)
    votes = tracked.groupby(["vehicle", "kind"])["score"].sum().reset_index()
    kinds = votes.sort_values("score", kind="stable").groupby("vehicle")["kind"].last()
    return tracked.assign(kind=tracked["vehicle"].map(kinds)).reset_index(drop=True)


def _as_before(boxes: pd.DataFrame, fresh: Bools, vehicle: Ints) -> Ints:
    """The ids of the boxes in repeated frames: those of the frame that each repeats."""
    edges, frame = edges_of(boxes), boxes["frame"].to_numpy()
    original = np.maximum.accumulate(frame * fresh)[~fresh]
    row, distance = nearest_box(edges[~fresh], original, edges[fresh], frame[fresh])
    ids = np.where(distance < 0.2 * size_of(edges[~fresh]), vehicle[fresh][row], -1)
    return np.where(pd.MultiIndex.from_arrays([frame[~fresh], ids]).duplicated(), -1, ids)


def _second_boxes(boxes: pd.DataFrame, calibrated: Calibrated) -> Bools:
    """Boxes that overlap a stronger one by half, and stand where no second vehicle could."""
    weaker, stronger = overlapping(boxes, 0.5)
    edges, second = edges_of(boxes), np.zeros(len(boxes), dtype=bool)
    a, b = (ground_points(edges[rows], calibrated)[0] for rows in (weaker, stronger))
    second[weaker[(np.hypot(*(a - b).T) < 1.2) & ~boxes["cut"].to_numpy()[weaker]]] = True
    return second


def byte_track(boxes: pd.DataFrame) -> Ints:
    """ByteTrack's id for each box, or -1."""
    edges, score = edges_of(boxes), boxes["score"].to_numpy()
    bounds = bounds_of(changes(boxes["frame"].to_numpy()))
    t = boxes["t"].to_numpy()[bounds[:-1]]
    # The tracker's clock all but stops over frames that were skipped because nothing moved.
    steps = np.diff(t, prepend=t[0] - 0.1).clip(1e-3, _LONGEST_STEP)
    tracker = ByteTrackTracker(
        lost_track_buffer=20,
        frame_rate=1 / float(np.median(steps)),
        track_activation_threshold=SURE,
        high_conf_det_threshold=SURE,
        iou=BIoU(buffer_ratio=0.2),
    )
    ids = np.full(len(boxes), -1)
    for start, end, clock in zip(bounds[:-1], bounds[1:], np.cumsum(steps), strict=True):
        # The tracker reorders boxes and ignores their class, which can therefore carry the row.
        found = sv.Detections(
            edges[start:end], confidence=score[start:end], class_id=np.arange(start, end)
        )
        found = tracker.update(found, timestamp=float(clock))
        ids[found.class_id] = found.tracker_id
    return ids
