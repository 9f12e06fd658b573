"""Giving each box its vehicle: first ids in pixels, then repairs on the ground."""

import numpy as np
import pandas as pd

from svbrd.errors import needs_extra
from svbrd.extraction.boxes import SURE, edges_of, nearest_box, overlapping, size_of
from svbrd.extraction.detection.classes import is_type
from svbrd.extraction.geometry.ground import ground_points
from svbrd.extraction.geometry.homography import Homography
from svbrd.extraction.geometry.poses import Poses, registered_boxes
from svbrd.extraction.tracking.standing import knocks, standing_poses
from svbrd.extraction.tracking.stitching import repair
from svbrd.trajectories.arrays import Bools, Floats, Ints, changes

_MIN_BOXES, _MIN_DETECTIONS = 3, 2
_LONGEST_STEP = 0.5  # seconds


def track(
    boxes: pd.DataFrame, homography: Homography, poses: Poses | None, linked: bool
) -> tuple[pd.DataFrame, Poses | None]:
    """The boxes that belong to a track, with `vehicle` counting from 1 in order of appearance.

    Also the camera's poses: those given, or else what standing vehicles show. If every box is
    `linked`, ByteTrack is not needed.
    """
    fresh = boxes["cadence"].to_numpy() > 0
    used = fresh & ~_second_boxes(boxes, homography)
    vehicle = np.full(len(boxes), -1)
    if used.any():
        own = registered_boxes(boxes[used], poses)
        knocked = knocks(own) if poses is None else np.zeros((len(own), 2))
        ids = own["link"].to_numpy() if linked else _byte_track(own, knocked)
        if poses is None and (poses := standing_poses(own, ids, knocked, homography.image_size)):
            own = registered_boxes(own, poses)
        vehicle[used] = repair(own, ids, homography)
    counts, detections = (np.bincount(vehicle + 1, w, 1) for w in (None, boxes["detected"]))
    vehicle[((counts < _MIN_BOXES) | (detections < _MIN_DETECTIONS))[vehicle + 1]] = -1
    if not fresh.all():
        vehicle[~fresh] = _as_before(boxes, fresh, vehicle)
    tracked = boxes[vehicle >= 0].assign(vehicle=pd.factorize(vehicle[vehicle >= 0])[0] + 1)
    votes = tracked.groupby(["vehicle", "kind"])["score"].sum().reset_index()
    # Detectors often take a cyclist for a motorcyclist, and seldom the reverse.
    votes["score"] *= 1 + is_type(votes["kind"], "bicycle")
    kinds = votes.sort_values("score", kind="stable").groupby("vehicle")["kind"].last()
    return tracked.assign(kind=tracked["vehicle"].map(kinds)).reset_index(drop=True), poses


def _byte_track(boxes: pd.DataFrame, knocked: Floats) -> Ints:
    """ByteTrack's id for each detection, or -1. A carried box has that of the one it came from."""
    with needs_extra("video"):  # they take a second to import
        import supervision as sv
        from trackers import BIoU, ByteTrackTracker

    rows, ids = np.flatnonzero(boxes["detected"]), np.full(len(boxes), np.nan)
    if not len(rows):
        return np.full(len(boxes), -1)
    edges, score = edges_of(boxes) - np.tile(knocked, 2), boxes["score"].to_numpy()
    starts = np.flatnonzero(changes(boxes["frame"].to_numpy()[rows]))
    t = boxes["t"].to_numpy()[rows[starts]]
    # The tracker's clock all but stops over frames that were skipped because nothing moved.
    steps = np.diff(t, prepend=t[0] - 0.1).clip(1e-3, _LONGEST_STEP)
    tracker = ByteTrackTracker(
        lost_track_buffer=20,
        frame_rate=1 / float(np.median(steps)),
        track_activation_threshold=SURE,
        high_conf_det_threshold=SURE,
        iou=BIoU(buffer_ratio=0.2),
    )
    ids[rows] = -1
    for own, clock in zip(np.split(rows, starts[1:]), np.cumsum(steps), strict=True):
        # The tracker reorders boxes and ignores their class, which can therefore carry the row.
        found = sv.Detections(edges[own], confidence=score[own], class_id=own)
        found = tracker.update(found, timestamp=float(clock))
        ids[found.class_id] = found.tracker_id
    return pd.Series(ids).groupby(boxes["link"].to_numpy()).ffill().fillna(-1).to_numpy(np.int64)


def _as_before(boxes: pd.DataFrame, fresh: Bools, vehicle: Ints) -> Ints:
    """The ids of the boxes in repeated frames: those of the frame that each repeats."""
    edges, frame = edges_of(boxes), boxes["frame"].to_numpy()
    original = np.maximum.accumulate(frame * fresh)[~fresh]
    row, distance = nearest_box(edges[~fresh], original, edges[fresh], frame[fresh])
    ids = np.where(distance < 0.2 * size_of(edges[~fresh]), vehicle[fresh][row], -1)
    return np.where(pd.MultiIndex.from_arrays([frame[~fresh], ids]).duplicated(), -1, ids)


def _second_boxes(boxes: pd.DataFrame, homography: Homography) -> Bools:
    """Boxes that overlap a stronger one by half, and stand where no second vehicle could."""
    weaker, stronger = overlapping(boxes, 0.5)
    edges, second = edges_of(boxes), np.zeros(len(boxes), dtype=bool)
    a, b = (ground_points(edges[rows], homography)[0] for rows in (weaker, stronger))
    second[weaker[(np.hypot(*(a - b).T) < 1.2) & ~boxes["cut"].to_numpy()[weaker]]] = True
    return second
