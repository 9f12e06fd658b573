"""The part of the ground that a camera shows, and shapes on the ground as it shows them."""

from itertools import pairwise

import numpy as np
import shapely

from svbrd.extraction.geometry.homography import Homography
from svbrd.trajectories.arrays import Floats

_PIECES = 100  # straight ones, in an outline that a lens may bend


def visible_ground(fit: Homography, reach: float) -> shapely.Polygon:
    """The ground in the frame, up to `reach` times as far as the farthest calibration point."""
    frame = shapely.box(0, 0, *fit.lens.image_size)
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
