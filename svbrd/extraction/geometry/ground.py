"""Where boxes meet the ground, and how shapes on the ground look in the picture."""

from itertools import pairwise

import numpy as np
import shapely

from svbrd.extraction.geometry.homography import Homography
from svbrd.trajectories.arrays import Floats

MAX_PIXEL = 1.5  # metres of ground in one pixel beyond which a box is too far away to measure
_PIECES = 100  # straight ones, in an outline that a lens may bend


def bottom_middle(edges: Floats) -> Floats:
    return np.column_stack([(edges[:, 0] + edges[:, 2]) / 2, edges[:, 3]])


def ground_points(edges: Floats, homography: Homography) -> tuple[Floats, Floats]:
    """Where the middle of each box's bottom edge meets the ground, from the homography's origin.

    Also that point's 2x2 covariance when every edge is off by one pixel. NaN beyond the horizon.
    """
    pixels = bottom_middle(edges)
    steps = homography.pixel_steps(pixels) * [np.sqrt(0.5), 1]
    return homography.to_ground(pixels) - homography.origin, steps @ steps.mT


def visible_ground(fit: Homography, reach: float) -> shapely.Polygon:
    """The ground in the frame, up to `reach` times as far as the farthest calibration point."""
    frame = shapely.box(0, 0, *fit.image_size)
    rim = shapely.get_coordinates(frame.segmentize(frame.length / _PIECES))
    least = fit.nearness(fit.pixels).min() / reach
    spare = fit.nearness(rim) - least
    corners = []
    for a, b in pairwise(range(len(rim))):
        if spare[a] >= 0:
            corners.append(rim[a])
        if spare[a] * spare[b] < 0:
            corners.append(rim[a] + (rim[b] - rim[a]) * spare[a] / (spare[a] - spare[b]))
    if least <= 0 or len(corners) < 3:
        return shapely.Polygon()
    return shapely.Polygon(fit.to_ground(np.array(corners)))


def in_picture(shape: shapely.Geometry, ground: shapely.Polygon, fit: Homography) -> list[Floats]:
    """The pixels of each piece of a polygon or line that lies on the visible `ground`."""
    pieces = shapely.get_parts(shapely.intersection(shapely.make_valid(shape), ground))
    if fit.lens.distorts:  # straight lines bend
        pieces = shapely.segmentize(pieces, shapely.length(pieces).clip(1) / _PIECES)
    corners = (shapely.get_coordinates(piece) for piece in pieces)
    return [fit.to_pixels(points) for points in corners if len(points) > 1]
