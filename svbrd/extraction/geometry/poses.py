"""Where the camera points in each frame, and moving pixels back into the calibrated view.

A pose is a 3x3 homography from the pixels of one view to those of a frame.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from svbrd.extraction.boxes import EDGES, edges_of
from svbrd.trajectories.arrays import Floats

POSE = [f"pose{entry}" for entry in range(9)]  # its columns in a table, row by row
_JOLT = 12.0  # px between two frames, beyond which nothing is known of those in between
_AT_FIRST = 10.0  # seconds over which a swaying camera's place of rest is found


def moved(pose: Floats, pixels: Floats) -> Floats:
    """Pixels (..., 2) through a pose, or through one each."""
    mapped = np.matvec(pose[..., :2], pixels) + pose[..., 2]
    return np.asarray(mapped[..., :2] / mapped[..., 2:])


def largest_shift(pose: Floats, image_size: tuple[int, ...]) -> float:
    """The most pixels by which a pose moves the middle half of the picture."""
    corners = np.array([(1, 1), (1, 3), (3, 1), (3, 3)]) * image_size / 4
    return float(np.hypot(*(moved(pose, corners) - corners).T).max())


@dataclass(frozen=True)
class Poses:
    """From the calibrated view to the frames at times `t`; NaN where the view was lost."""

    t: Floats
    matrices: Floats
    image_size: tuple[int, int]
    source: Literal["background", "standing vehicles"] = "background"

    @staticmethod
    def from_table(table: pd.DataFrame, image_size: tuple[int, int]) -> "Poses":
        return Poses(table["t"].to_numpy(), table[POSE].to_numpy().reshape(-1, 3, 3), image_size)

    @property
    def shifts(self) -> Floats:
        """By how many pixels the middle of the picture has moved in each frame."""
        middle = np.divide(self.image_size, 2)
        return moved(self.matrices, middle) - middle

    def at(self, t: Floats) -> Floats:
        """A pose for each time, evenly between the two frames around it."""
        place = np.interp(t, self.t, np.arange(len(self.t))).round(6)
        before, after = np.floor(place).astype(np.int64), np.ceil(place).astype(np.int64)
        share, shifts = (place - before)[:, None, None], self.shifts
        poses = (1 - share) * self.matrices[before] + share * self.matrices[after]
        poses[np.hypot(*(shifts[after] - shifts[before]).T) > _JOLT] = np.nan
        return np.asarray(poses)

    def registered(self, t: Floats, pixels: Floats) -> Floats:
        """Pixels of the frames at times `t`, in the calibrated view."""
        times, which = np.unique(t, return_inverse=True)
        return moved(np.linalg.inv(self.at(times)).astype(np.float64)[which], pixels)

    def rest(self) -> Floats:
        """The pose about which the camera sways at first; the first frame's if it does not."""
        early = (self.t <= self.t[0] + _AT_FIRST) & ~np.isnan(self.matrices[:, 0, 0])
        swings = sways(self.shifts[early])
        return np.asarray(self.matrices[early].mean(axis=0) if swings else self.matrices[0])


def sways(shifts: Floats) -> bool:
    """Whether a picture's shifts, in order of time, go to and fro."""
    swing = shifts - shifts.mean(axis=0)
    swing = swing[:, swing.std(axis=0).argmax()]
    return bool(np.count_nonzero(np.diff(np.sign(swing[np.abs(swing) > 0.5 * swing.std()]))) >= 3)


def registered_boxes(boxes: pd.DataFrame, poses: Poses | None) -> pd.DataFrame:
    """The same boxes in the calibrated view. One that is not `registered` stays where it was."""
    if poses is None or boxes.empty:
        return boxes.assign(registered=True)
    edges, t = edges_of(boxes), boxes["t"].to_numpy()
    u, v = edges[:, ::2].mean(axis=1), edges[:, 1::2].mean(axis=1)
    middles = [(edges[:, 0], v), (u, edges[:, 1]), (edges[:, 2], v), (u, edges[:, 3])]
    new = np.column_stack(
        [poses.registered(t, np.column_stack(m))[:, side % 2] for side, m in enumerate(middles)]
    )
    known = ~np.isnan(new[:, 0])
    boxes = boxes.assign(registered=known)
    boxes[EDGES] = np.where(known[:, None], new, edges)
    return boxes
