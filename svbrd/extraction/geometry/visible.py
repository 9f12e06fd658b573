"""The part of the ground that a camera shows, and shapes on the ground as it shows them."""

import numpy as np
import shapely

from svbrd.extraction.geometry.homography import Homography
from svbrd.trajectories.arrays import Floats


def visible_ground(fit: Homography, image_size: tuple[int, int], reach: float) -> shapely.Polygon:
    """The ground in the frame, up to `reach` times as far as the farthest calibration point."""
    width, height = image_size
    nearness = np.linalg.inv(fit.matrix)[2]  # of a pixel: one over its depth, zero at the horizon
    frame = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float64)
    least = (fit.pixels @ nearness[:2] + nearness[2]).min() / reach
    spare = frame @ nearness[:2] + nearness[2] - least
    corners = []
    for a, b in ((0, 1), (1, 2), (2, 3), (3, 0)):
        if spare[a] >= 0:
            corners.append(frame[a])
        if spare[a] * spare[b] < 0:
            corners.append(frame[a] + (frame[b] - frame[a]) * spare[a] / (spare[a] - spare[b]))
    if least <= 0 or len(corners) < 3:
        return shapely.Polygon()
    return shapely.Polygon(fit.to_ground(np.array(corners)))


def in_picture(shape: shapely.Geometry, ground: shapely.Polygon, fit: Homography) -> list[Floats]:
    """The pixels of each piece of a polygon or line that lies on the visible `ground`."""
    pieces = shapely.get_parts(shapely.intersection(shapely.make_valid(shape), ground))
    corners = (shapely.get_coordinates(piece) for piece in pieces)
    return [fit.to_pixels(points) for points in corners if len(points) > 1]
