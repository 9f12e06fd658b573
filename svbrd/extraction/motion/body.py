"""Where a vehicle's centre is, from a body of unknown size that fits its boxes.

No point of a box stays on one point of a vehicle: as the view turns, the bottom edge slides from
one corner to another, and the middle floats above the road. So a body is stood on the ground along
the path's heading, and its length, width and height are fitted over the whole track.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svbrd.extraction.geometry.homography import Homography
from svbrd.trajectories.arrays import Floats, Ints

CAR = np.array([4.5, 1.8, 1.5])  # length, width and height in metres
# Vehicles differ a little in each dimension, and a lot in all three together.
_TOWARDS_BUS = np.array([3.0, 0.3, 0.8])
_PRIOR = np.linalg.inv(np.diag([0.6, 0.25, 0.25]) ** 2 + np.outer(_TOWARDS_BUS, _TOWARDS_BUS))
_LIMITS = np.array([[0.3, 0.3, 0.3], [25.0, 4.0, 5.0]])


def _layers(*layers: tuple[float, float, float]) -> Floats:
    signs = [(a, b) for a in (-0.5, 0.5) for b in (-0.5, 0.5)]
    return np.array([(a * long, b * wide, up) for long, wide, up in layers for a, b in signs])


# Corners as shares of length, width and height. A car's roof is smaller than its footprint.
SHAPES = {
    "block": _layers((1, 1, 0), (1, 1, 0.2), (1, 1, 0.5), (1, 1, 1)),
    "car": _layers((0.75, 1, 0), (1, 0.9, 0.2), (1, 0.9, 0.5), (0.45, 0.7, 1)),
}


@dataclass(frozen=True)
class BodyFit:
    position: Floats  # per box: the centre on the ground
    information: Floats  # its inverse covariance when every edge is off by one pixel
    misfit: Floats  # pixels by which an edge still misses the body, as a standard deviation
    left_over: Floats  # each edge's share of that, with its sign
    size: Floats  # per track: length, width and height


def fit_bodies(
    homography: Homography,
    shape: Floats,
    edges: Floats,
    track: Ints,
    near: Floats,
    heading: Floats,
    heading_doubt: Floats,
    size: Floats,
    weight: Floats,
) -> BodyFit:
    """One Gauss-Newton step from positions `near` and sizes `size`.

    `shape` has each track's corners. `heading` holds unit vectors, and `heading_doubt` their error
    in radians per pixel of box noise. `weight` is the inverse variance of each box's edges, as
    evidence of its vehicle's size.
    """
    projected = _project(homography, shape[track], near, heading, size[track])
    outline, by_position, by_size, by_heading = projected
    turn = by_heading * heading_doubt[:, None]
    turn /= np.sqrt(1 + (turn**2).sum(axis=1, keepdims=True))
    trust = np.eye(4) - turn[:, :, None] * turn[:, None, :]
    weighted = by_position.mT @ trust
    information = weighted @ by_position
    gain = inverse(information) @ weighted
    unexplained = trust - weighted.mT @ gain  # what of a box's error no shift of position removes

    error = (edges - outline)[:, :, None]
    evidence = by_size.mT @ unexplained * weight[:, None, None]
    starts = np.searchsorted(track, np.arange(len(size)))
    normal = np.add.reduceat(evidence @ by_size, starts) + _PRIOR
    gradient = np.add.reduceat(evidence @ error, starts) + _PRIOR @ (CAR - size)[:, :, None]
    fitted = (size + np.linalg.solve(normal, gradient)[:, :, 0]).clip(*_LIMITS)
    error = error - by_size @ (fitted - size)[track][:, :, None]
    left_over = (unexplained @ error)[:, :, 0]
    misfit = np.sqrt((error[:, :, 0] * left_over).sum(axis=1).clip(0) / 2)
    return BodyFit(near + (gain @ error)[:, :, 0], information, misfit, left_over, fitted)


def _project(
    homography: Homography, shape: Floats, position: Floats, heading: Floats, size: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each body's box, and how its four edges change with position, size and heading."""
    camera, lens, left = homography.camera, homography.lens, left_of(heading)
    assert camera is not None
    up = np.broadcast_to(camera[:, 2], (len(size), 3))
    axes = np.stack([heading @ camera[:, :2].T, left @ camera[:, :2].T, up]) * size.T[:, :, None]
    centre = position @ camera[:, :2].T + camera[:, 3]
    corners = (shape @ axes.swapaxes(0, 1)).swapaxes(0, 1) + centre
    depth = corners[:, :, 2].clip(0.2)
    ideal = corners[:, :, :2] / depth[:, :, None]
    seen = lens.distort(ideal)
    outermost = np.hstack([seen.argmin(0), seen.argmax(0)])
    at, axis = (outermost, np.arange(len(size))[:, None]), [0, 1, 0, 1]
    outline = seen[at][:, np.arange(4), axis]

    # How each edge moves with its corner's undistorted pixel, and that with the corner itself.
    by_pixel: Any = np.eye(2)[axis]
    if lens.distorts:
        by_pixel = np.linalg.inv(lens.jacobian(seen[at]))[:, np.arange(4), axis]
    slope = by_pixel @ camera[:2, :3] - np.vecdot(by_pixel, ideal[at])[:, :, None] * camera[2, :3]
    slope /= depth[at][:, :, None]
    forwards = slope[:, :, 0] * heading[:, :1] + slope[:, :, 1] * heading[:, 1:]
    leftwards = slope[:, :, 0] * left[:, :1] + slope[:, :, 1] * left[:, 1:]
    shares = shape[at[::-1]]
    by_size = shares * np.stack([forwards, leftwards, slope[:, :, 2]], axis=2)
    along, across = (shares[:, :, :2] * size[:, None, :2]).transpose(2, 0, 1)
    by_heading = along * leftwards - across * forwards
    return outline, slope[:, :, :2], by_size, by_heading


def left_of(vectors: Floats) -> Floats:
    """Each vector turned a quarter to the left."""
    return vectors[..., ::-1] * [-1, 1]


def inverse(matrices: Floats) -> Floats:
    """The inverses of symmetric 2x2 matrices; several times as fast as the general routine."""
    a, b, c = matrices[:, 0, 0], matrices[:, 0, 1], matrices[:, 1, 1]
    return (np.column_stack([c, -b, -b, a]) / (a * c - b * b)[:, None]).reshape(-1, 2, 2)
