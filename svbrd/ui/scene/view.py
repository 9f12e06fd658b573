"""The frame that a scene is calibrated on, and whether the camera has moved in another."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from svbrd.errors import needs_extra
from svbrd.extraction.geometry.poses import moved
from svbrd.extraction.video.background import pose_between
from svbrd.extraction.video.frames import frame_at

with needs_extra("video"):
    import cv2

_NOTICEABLE = 3.0  # px, as a careful click may miss by


@lru_cache(maxsize=8)
def pose_doubt(view: bytes, video: Path, t: float) -> str | None:
    """Why clicks on the frame at `t` would be misplaced in `view`, a JPEG, if they would."""
    frame = np.asarray(cv2.cvtColor(frame_at(video, t), cv2.COLOR_BGR2GRAY), np.uint8)
    seen = np.asarray(cv2.imdecode(np.frombuffer(view, np.uint8), cv2.IMREAD_GRAYSCALE))
    if seen.shape != frame.shape or (pose := pose_between(seen, frame)) is None:
        return None
    corners = np.array([(1, 1), (1, 3), (3, 1), (3, 3)]) * frame.shape[::-1] / 4
    if (shift := np.hypot(*(moved(pose, corners) - corners).T).max()) < _NOTICEABLE:
        return None
    return (
        f"At {t:g} s the camera points {shift:.0f} px away from where it was calibrated, so "
        "clicks miss. Use a frame from before it moved, or place every point again."
    )
