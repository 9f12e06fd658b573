"""The mapping between a camera's pixels and the ground."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Floats

_FLAT = 0.012  # points that stray from a line by less than this share of their spread are on it


@dataclass(frozen=True, eq=False)
class Homography:
    """A fit to calibration points. It works about their centre, so UTM loses no precision."""

    matrix: Floats  # (east, north, 1) from `origin` to pixels; its third row is positive in view
    origin: Floats
    pixels: Floats  # the points that it was fitted to
    world: Floats

    def to_pixels(self, world: Floats) -> Floats:
        """Pixels of ground points (metres); NaN for points behind the camera."""
        return _apply(self.matrix, np.asarray(world, np.float64) - self.origin)

    def to_ground(self, pixels: Floats) -> Floats:
        """Ground points (metres) of pixels; NaN at and beyond the horizon."""
        return _apply(self._inverse, np.asarray(pixels, np.float64)) + self.origin

    def pixel_steps(self, pixels: Floats) -> Floats:
        """Per pixel, a 2x2 matrix whose columns are one pixel right and one down, in metres."""
        inverse = self._inverse
        depth = pixels @ inverse[2, :2] + inverse[2, 2]
        ground = _apply(inverse, pixels)
        steps: Floats = inverse[:2, :2] - ground[:, :, None] * inverse[2, :2]
        return np.asarray(steps / depth[:, None, None])

    @property
    def _inverse(self) -> Floats:
        return np.asarray(np.linalg.inv(self.matrix), np.float64)

    @property
    def residual_pixels(self) -> Floats:
        """How far each calibration point's ground position lands from its pixel."""
        return np.asarray(np.hypot(*(self.to_pixels(self.world) - self.pixels).T))

    @property
    def residual_metres(self) -> Floats:
        """How far each calibration point's pixel lands from its ground position."""
        return np.asarray(np.hypot(*(self.to_ground(self.pixels) - self.world).T))


def fit_homography(pixels: Floats, world: Floats) -> Homography:
    """The fit with the least error in pixels. Refuses only points that determine no fit at all."""
    pixels, world = np.asarray(pixels, np.float64), np.asarray(world, np.float64)
    if len(pixels) < 4:
        raise InputError(f"Calibration needs four or more points, and has {len(pixels)}.")
    for points, where in ((pixels, "in the picture"), (world, "on the ground")):
        if _on_a_line(points):
            raise InputError(
                f"The calibration points are collinear or repeated {where}. "
                "Four of them must be spread out, with no three on one line."
            )
    origin, middle = world.mean(axis=0), pixels.mean(axis=0)
    metres, span = (world - origin).std(), (pixels - middle).std()
    source = np.column_stack([(world - origin) / metres, np.ones(len(world))])
    target = (pixels - middle) / span
    equations = np.block(
        [
            [source, 0 * source, -target[:, :1] * source],
            [0 * source, source, -target[:, 1:] * source],
        ]
    )

    def errors(entries: Floats) -> Floats:
        seen = source @ entries.reshape(3, 3).T
        return np.append(seen[:, :2] / seen[:, 2:] - target, entries @ entries - 1)

    matrix = np.linalg.svd(equations)[2][-1].reshape(3, 3)
    matrix *= np.copysign(1, matrix[2, 2])
    if (source @ matrix[2] > 1e-9).all():
        matrix = least_squares(errors, matrix.ravel(), method="lm").x.reshape(3, 3)
    to_pixels = np.array([[span, 0, middle[0]], [0, span, middle[1]], [0, 0, 1]])
    return Homography(to_pixels @ matrix / [metres, metres, 1], origin, pixels, world)


def _on_a_line(points: Floats) -> bool:
    """Whether all the distinct points, or all but one, lie on a line."""
    points = np.unique(points, axis=0)
    if len(points) < 4:
        return True
    rests = np.stack([np.delete(points, index, 0) for index in range(len(points))])
    spread = np.linalg.svd(rests - rests.mean(axis=1, keepdims=True), compute_uv=False)
    return bool((spread[:, 1] <= _FLAT * spread[:, 0]).any())


def _apply(matrix: Floats, points: Floats) -> Floats:
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[..., :2] / np.where(mapped[..., 2:] > 1e-12, mapped[..., 2:], np.nan)
