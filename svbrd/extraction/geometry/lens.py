"""Radial lens distortion, between a frame's pixels and those that a pinhole camera would give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svbrd.trajectories.arrays import Floats

_RADII = np.linspace(0, 1.5, 3001)  # in half diagonals of the frame
_MOST_SHRINK = 0.2


@dataclass(frozen=True)
class Lens:
    """The division model: a pinhole camera would show radius r at r / (1 + k1 r^2 + k2 r^4).

    r is 1 in the frame's corners. A wide-angle lens has a negative k1.
    """

    image_size: tuple[int, int]
    pixel_aspect: float = 1.0  # a pixel's width over its height
    k1: float = 0.0
    k2: float = 0.0

    @property
    def distorts(self) -> bool:
        return bool(self.k1 or self.k2)

    @property
    def corner_shrink(self) -> float:
        """The share by which the frame's corners are drawn in towards its middle."""
        return -self.k1 - self.k2

    @property
    def covers_frame(self) -> bool:
        """Whether every pixel of the frame has a direction of its own."""
        return bool(self._radii[0][-1] >= 1)

    def undistort(self, pixels: Floats) -> Floats:
        return self._rescaled(pixels, *self._radii) if self.distorts else pixels

    def distort(self, pixels: Floats) -> Floats:
        return self._rescaled(pixels, *self._radii[::-1]) if self.distorts else pixels

    def jacobian(self, pixels: Floats) -> Floats:
        """For each of the frame's pixels, the 2x2 derivative of `undistort`."""
        steps = [self.undistort(pixels + d) - self.undistort(pixels - d) for d in np.eye(2) / 2]
        return np.stack(steps, axis=-1)

    @cached_property
    def _radii(self) -> tuple[Floats, Floats]:
        """Radii as seen and as through a pinhole, for as far as the two grow together."""
        seen = _RADII[1:]
        shrink = 1 + self.k1 * seen**2 + self.k2 * seen**4
        ideal = seen / shrink.clip(_MOST_SHRINK)
        sound = np.logical_and.accumulate((shrink > _MOST_SHRINK) & (np.diff(ideal, prepend=0) > 0))
        return seen[sound], ideal[sound]

    def _rescaled(self, pixels: Floats, source: Floats, target: Floats) -> Floats:
        middle, square = np.divide(self.image_size, 2), np.array([self.pixel_aspect, 1])
        radius = np.linalg.norm((pixels - middle) * square, axis=-1) / np.hypot(*middle * square)
        factor = np.interp(radius, source, target / source)
        return np.asarray(middle + (pixels - middle) * factor[..., None])
