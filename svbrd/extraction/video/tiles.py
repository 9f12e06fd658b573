"""Optical flow on tiles: small pictures of the parts of a frame that matter.

A tile shows a box and a margin around it, scaled to one size. So a vehicle looks the same from one
frame to the next however fast it nears the camera, and the cost does not grow with the frame.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svbrd.errors import needs_extra
from svbrd.extraction.video.frames import Picture
from svbrd.trajectories.arrays import Bools, Floats, Ints

with needs_extra("video"):
    import cv2

TILE, BOX = 64, 48  # px across a tile, and across the box in its middle
_MOST_ZOOM = 1.4  # enlarging a small vehicle further would only spread its blur over a window
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02)


def halved(grey: Picture) -> Picture:
    height, width = max(grey.shape[0] // 2, 1), max(grey.shape[1] // 2, 1)
    even = grey[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


class Pyramid:
    """A grey frame, and its halves and quarters as they are needed."""

    def __init__(self, grey: Picture) -> None:
        self._levels = [grey if grey.strides[1] == 1 < grey.strides[0] else grey.copy()]

    def level(self, number: int) -> Picture:
        while len(self._levels) <= number:
            self._levels.append(halved(self._levels[-1]))
        return self._levels[number]


@dataclass(frozen=True)
class Tiles:
    """Where some tiles lie in a frame. Pixels count from the frame's corner, as boxes' edges do."""

    middle: Floats
    scale: Floats  # the frame's pixels in one of the tile's, across and down
    level: Ints  # of the pyramid; shrinking the frame itself by much would alias

    @staticmethod
    def around(edges: Floats) -> "Tiles":
        scale = ((edges[:, 2:] - edges[:, :2]) / BOX).clip(1 / _MOST_ZOOM)
        level = (np.log2(scale).mean(axis=1) + 0.4).clip(0).astype(np.int64)
        return Tiles((edges[:, :2] + edges[:, 2:]) / 2, scale, level)

    def __getitem__(self, chosen: Bools) -> "Tiles":
        return Tiles(self.middle[chosen], self.scale[chosen], self.level[chosen])

    def cut(self, frame: Pyramid, side: int = TILE) -> Picture:
        """Tiles x side x side."""
        tiles = np.empty((len(self.level), side, side), np.uint8)
        step = self.scale / 2.0 ** self.level[:, None]
        warps = np.zeros((len(tiles), 2, 3))
        warps[:, [0, 1], [0, 1]] = step
        # OpenCV has whole numbers at pixels' centres.
        warps[:, :, 2] = self.middle / 2.0 ** self.level[:, None] - 0.5 - step * (side - 1) / 2
        how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for tile, warp, level in zip(tiles, warps, self.level.tolist(), strict=True):
            cv2.warpAffine(frame.level(level), warp, (side, side), tile, how, cv2.BORDER_REPLICATE)
        return tiles

    def from_frame(self, points: Floats) -> Floats:
        """Tiles x points x 2, as each tile's pixels from its middle."""
        return (points - self.middle[:, None]) / self.scale[:, None]

    def to_frame(self, points: Floats) -> Floats:
        return points * self.scale[:, None] + self.middle[:, None]


def flow(
    before: Picture, after: Picture, points: Floats, window: int, guess: Floats | None = None
) -> tuple[Floats, Floats]:
    """Lucas-Kanade: where each tile's points have gone, and by how many grey levels they changed.

    Points count from their tile's middle, and are NaN where there is none or it was lost.
    """
    count, side, _ = before.shape
    found, change = np.full_like(points, np.nan), np.full(points.shape[:2], np.nan)
    wanted: Bools = (np.abs(points) < (side - window) / 2).all(axis=2)
    if not wanted.any():
        return found, change
    middles = np.column_stack([np.zeros(count), np.arange(count) * side]) + (side - 1) / 2
    offset = middles[wanted.nonzero()[0]]
    start: Any = (points[wanted] + offset).astype(np.float32)
    hint: Any = start.copy() if guess is None else (guess[wanted] + offset).astype(np.float32)
    end, kept, error = cv2.calcOpticalFlowPyrLK(
        *(before.reshape(-1, side), after.reshape(-1, side), start, hint),
        winSize=(window, window),
        maxLevel=1,
        criteria=_STOP,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    end = end - offset
    good = (kept.ravel() == 1) & (np.abs(end) < (side - window) / 2).all(axis=1)
    found[wanted] = np.where(good[:, None], end, np.nan)
    change[wanted] = np.where(good, error.ravel(), np.nan)
    return found, change


def coarse_shifts(before: Pyramid, after: Pyramid, start: Tiles, end: Tiles) -> Floats:
    """How many of the frame's pixels each box lies from where `end` expects it; up to its size."""

    def half(tiles: Tiles, frame: Pyramid, side: int) -> Picture:
        return Tiles(tiles.middle, 2 * tiles.scale, tiles.level + 1).cut(frame, side)

    reach = BOX // 2
    steps = np.arange(-reach, reach + 1)
    # Among cars that look alike, the nearest is the one.
    price = 1 + 0.02 * np.hypot(steps, steps[:, None])
    shifts = []
    for box, area in zip(half(start, before, reach), half(end, after, 3 * reach), strict=True):
        cost = (cv2.matchTemplate(area, box, cv2.TM_SQDIFF) + box.size) * price
        shifts.append(steps[list(np.unravel_index(cost.argmin(), cost.shape)[::-1])])
    return np.asarray(2 * end.scale * shifts)


def corners(tile: Picture, mask: Picture, most: int, apart: float) -> Floats:
    """The points of a tile that can best be followed, from its middle, best first."""
    found = cv2.goodFeaturesToTrack(tile, most, 0.02, apart, mask=mask, blockSize=5)
    points = np.zeros((0, 2)) if found is None else found[:, 0].astype(np.float64)
    return np.asarray(points - (np.array(tile.shape[::-1]) - 1) / 2)
