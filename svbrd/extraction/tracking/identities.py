"""Giving each box its vehicle: first ids in pixels, then repairs on the ground."""

import numpy as np
import pandas as pd

from svbrd.extraction.boxes import EDGES, edges_of, nearest_box, overlapping, size_of
from svbrd.extraction.detection.classes import is_type
from svbrd.extraction.geometry.calibration import Calibrated
from svbrd.extraction.geometry.ground import ground_points
from svbrd.extraction.geometry.poses import Poses, registered_boxes
from svbrd.extraction.tracking.standing import knocks, standing_poses
from svbrd.extraction.tracking.stitching import repair
from svbrd.trajectories.arrays import Bools, Floats, Ints

_MIN_BOXES, _MIN_DETECTIONS = 3, 2


def track(
    boxes: pd.DataFrame, calibrated: Calibrated, poses: Poses | None, linked: bool
) -> tuple[pd.DataFrame, Poses | None]:
    """The boxes that belong to a track, with `vehicle` counting from 1 in order of appearance.

    Also the camera's poses: those given, or else what standing vehicles show. If every box is
    `linked`, ByteTrack is not needed.
    """
    fresh = boxes["cadence"].to_numpy() > 0
    used = fresh & ~_second_boxes(boxes, calibrated)
    vehicle = np.full(len(boxes), -1)
    if used.any():
        own = registered_boxes(boxes[used], poses)
        knocked = knocks(own) if poses is None else np.zeros((len(own), 2))
        ids = own["link"].to_numpy() if linked else _tracked(own, knocked)
        if poses is None and (poses := standing_poses(own, ids, knocked, calibrated.image_size)):
            own = registered_boxes(own, poses)
        vehicle[used] = repair(own, ids, calibrated)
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


def _tracked(boxes: pd.DataFrame, knocked: Floats) -> Ints:
    """ByteTrack's ids for the detections. A carried box has that of the one that it came from."""
    from svbrd.extraction.tracking.bytetrack import byte_track  # takes a second to import

    detected, ids = boxes["detected"].to_numpy(), np.full(len(boxes), np.nan)
    if detected.any():
        steady = boxes.assign(
            **dict(zip(EDGES, (edges_of(boxes) - np.tile(knocked, 2)).T, strict=True))
        )
        ids[detected] = byte_track(steady[detected])
    return pd.Series(ids).groupby(boxes["link"].to_numpy()).ffill().fillna(-1).to_numpy(np.int64)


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
