"""Choosing what part of the frame the detector sees, and how large."""

from dataclasses import dataclass

import numpy as np
import shapely

from svbrd.extraction.boxes import Region
from svbrd.extraction.geometry.ground import MAX_PIXEL
from svbrd.extraction.geometry.homography import Homography
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.scene import Scene

_CAR = 2.4  # m; the side of a square with the area that a car shows, from most sides
_FINDABLE = 32.0  # pixels of that side at which the detector finds most cars
_SMALLEST, _LARGEST = 640, 1920  # the frame's long side after scaling; the crop's for the largest
# Metres kept around the lanes, for the vehicles' bodies: left, above, right and below.
_ROOM = np.array([-6.0, -6.0, 6.0, 4.0])


@dataclass(frozen=True)
class SearchArea:
    region: Region
    scale: float  # the detector's pixels for one of the frame's
    pixel_aspect: float = 1.0  # the detector knows only square pixels

    @property
    def size(self) -> tuple[int, int]:
        """The region's width and height after scaling."""
        left, top, right, bottom = self.region
        width, height = (right - left) * self.pixel_aspect * self.scale, (bottom - top) * self.scale
        return max(round(width), 1), max(round(height), 1)

    @property
    def input_size(self) -> tuple[int, int]:
        """The same, padded to the network's stride."""
        width, height = (max(-(-side // 32) * 32, 160) for side in self.size)
        return width, height


def choose_area(scene: Scene, homography: Homography, image_size: int | None = None) -> SearchArea:
    """The lanes, or else the whole frame, at a scale where nine in ten cars can be found.

    With `image_size`, the whole frame with that many pixels along its long side.
    """
    (width, height), aspect = homography.image_size, homography.lens.pixel_aspect
    frame = width * aspect, height
    if image_size:
        return SearchArea((0, 0, width, height), image_size / max(frame), aspect)
    pixels, metre = _road(scene, homography)
    region = needed_region(scene, homography)
    scale = _FINDABLE / (_CAR * np.quantile(metre, 0.1)) if len(pixels) else 1.0
    longest = max((region[2] - region[0]) * aspect, region[3] - region[1])
    # Enlarging adds no detail, though a very small frame gains from it all the same.
    scale = max(min(scale, 1.0, _LARGEST / longest), _SMALLEST / max(frame))
    return SearchArea(region, max(round(longest * scale / 32), 1) * 32 / longest, aspect)


def needed_region(scene: Scene, homography: Homography, room: float = 1.0) -> Region:
    """The part of the frame that shows the lanes, with `room` times the usual margin."""
    width, height = homography.image_size
    pixels, metre = _road(scene, homography)
    if not scene.lanes or not len(pixels):
        return 0, 0, width, height
    reach = np.tile(pixels, 2) + room * (metre[:, None] * _ROOM + 16 * np.sign(_ROOM))
    left, top = reach[:, :2].min(axis=0).clip(0).astype(int).tolist()
    right, bottom = np.minimum(reach[:, 2:].max(axis=0), (width, height)).astype(int).tolist()
    return left, top, right, bottom


def _road(scene: Scene, homography: Homography) -> tuple[Floats, Floats]:
    """Pixels spread over the road that can be measured, and the pixels in a metre at each.

    The road is the lanes; without lanes, what the calibration points enclose and some way beyond.
    """
    width, height = homography.image_size
    grid = np.meshgrid(np.linspace(0, width, 161), np.linspace(0, height, 121))
    pixels = np.column_stack([axis.ravel() for axis in grid])
    pixels = pixels[homography.pixel_metres(pixels) <= MAX_PIXEL]
    areas: list[shapely.Geometry] = [shapely.Polygon(lane.polygon) for lane in scene.lanes]
    ground = homography.to_ground(pixels)
    on_road = np.zeros(len(pixels), dtype=bool)
    around = np.ptp(homography.world, axis=0).max() / 3
    for part in areas or [shapely.MultiPoint(homography.world).convex_hull.buffer(around)]:
        on_road |= shapely.contains_xy(part, ground[:, 0], ground[:, 1])
    pixels = pixels[on_road]
    steps = np.linalg.svdvals(homography.pixel_steps(pixels)).astype(np.float64)
    if not len(pixels):
        return pixels, steps[:, 1]
    # Pixels near the camera cover little road, so pick evenly by ground area, and keep the rim.
    area = np.cumsum(steps.prod(axis=1))
    even = np.searchsorted(area, np.linspace(0, area[-1], 4 * len(area), endpoint=False))
    chosen = np.append(even, np.arange(len(area)))
    return pixels[chosen], 1 / steps[chosen, 1]
