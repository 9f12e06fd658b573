"""First ids for another detector's boxes, from ByteTrack."""

import numpy as np
import pandas as pd

from svbrd.errors import needs_extra
from svbrd.extraction.boxes import SURE, edges_of
from svbrd.trajectories.arrays import Ints, bounds_of, changes

with needs_extra("video"):
    import supervision as sv
    from trackers import BIoU, ByteTrackTracker

_LONGEST_STEP = 0.5  # seconds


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
