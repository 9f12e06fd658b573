"""The mapping between a camera's pixels and the ground, and the camera that it implies."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import least_squares, minimize_scalar
from scipy.special import fdtrc

from svbrd.errors import InputError
from svbrd.extraction.geometry.lens import Lens
from svbrd.trajectories.arrays import Floats

_FLAT = 0.012  # points that stray from a line by less than this share of their spread are on it
LENS_POINTS = 6  # the fewest that tell distortion from a stray click
_LENS_TERMS = {1: LENS_POINTS, 2: 9}  # the points needed for so many coefficients of distortion
_CHANCE = 0.01  # that clicks alone would make a coefficient look so useful
_EXACT = 0.2  # px of residual that leave a coefficient nothing to explain
_WELL_CLICKED = 0.004  # of the frame's diagonal; a lens that leaves more is hiding a wrong point
_FOCAL_RANGE = (0.25, 25.0)  # in frame widths: from 127 to 2 degrees of view
_MAX_ANISOTROPY = 0.25  # how much longer a metre may look along one ground axis than another
_MIN_HEIGHT = 1.0  # m


@dataclass(frozen=True, eq=False)
class Homography:
    """A fit to calibration points. It works about their centre, so UTM loses no precision."""

    # From (east, north, 1) about `origin` to undistorted pixels; its third row is positive in view.
    matrix: Floats
    origin: Floats
    pixels: Floats  # the points that it was fitted to
    world: Floats
    lens: Lens

    @property
    def image_size(self) -> tuple[int, int]:
        return self.lens.image_size

    def to_pixels(self, world: Floats) -> Floats:
        """Pixels of ground points (metres); NaN for points behind the camera."""
        return self.lens.distort(_apply(self.matrix, world - self.origin))

    def to_ground(self, pixels: Floats) -> Floats:
        """Ground points (metres) of pixels; NaN at and beyond the horizon."""
        return _apply(self._inverse, self.lens.undistort(pixels)) + self.origin

    def pixel_steps(self, pixels: Floats) -> Floats:
        """Per pixel, a 2x2 matrix whose columns are one pixel right and one down, in metres."""
        ground = _apply(self._inverse, self.lens.undistort(pixels))
        steps = self._inverse[:2, :2] - ground[:, :, None] * self._inverse[2, :2]
        steps /= self.nearness(pixels)[:, None, None]
        return np.asarray(steps @ self.lens.jacobian(pixels) if self.lens.distorts else steps)

    def pixel_metres(self, pixels: Floats) -> Floats:
        """The metres of ground that each pixel covers, the long way; NaN beyond the horizon."""
        return np.asarray(np.linalg.norm(self.pixel_steps(pixels), axis=(1, 2)))

    def nearness(self, pixels: Floats) -> Floats:
        """One over the depth of each pixel's ground point, in some unit; zero at the horizon."""
        return np.asarray(self.lens.undistort(pixels) @ self._inverse[2, :2] + self._inverse[2, 2])

    @cached_property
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

    @cached_property
    def camera(self) -> Floats | None:
        """The 3x4 matrix from (east, north, up, 1) about `origin` to undistorted pixels.

        With the optical axis through the middle of the frame, only one focal length makes the
        ground's axes square and equally long, and "up" is at right angles to both. None if no such
        camera exists, or the view has too little perspective to tell.
        """
        (width, height), aspect = self.image_size, self.lens.pixel_aspect

        def intrinsics(log_focal: float) -> Floats:
            focal = np.exp(log_focal) * max(width * aspect, height)
            return np.array([[focal / aspect, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])

        def anisotropy(log_focal: float) -> float:
            axes = np.linalg.solve(intrinsics(log_focal), self.matrix[:, :2])
            return float(np.log(np.linalg.cond(axes)))

        low, high = np.log(_FOCAL_RANGE)
        best = float(minimize_scalar(anisotropy, bounds=(low, high), method="bounded").x)
        clear = low + 0.05 < best < high - 0.05 and anisotropy(high) >= anisotropy(best) + 0.005
        if anisotropy(best) > _MAX_ANISOTROPY or not clear:
            return None
        east, north, origin = np.linalg.solve(intrinsics(best), self.matrix).T
        up = np.cross(east, north)
        scale = np.sqrt(np.linalg.norm(up))
        up *= -np.sign(up @ origin) / scale  # towards the camera, whichever way the axes turn
        if -(up @ origin) / scale**2 < _MIN_HEIGHT:
            return None
        return np.asarray(np.insert(self.matrix, 2, intrinsics(best) @ up, axis=1) / scale)

    @property
    def camera_position(self) -> Floats | None:
        """Metres east, north and up from `origin`."""
        if self.camera is None:
            return None
        return np.asarray(np.linalg.solve(self.camera[:, :3], -self.camera[:, 3]), np.float64)


def fit_homography(pixels: Floats, world: Floats, lens: Lens) -> Homography:
    """The fit with the least error in pixels. Refuses only points that determine no fit at all.

    `lens` gives the picture's form. Its distortion is fitted where the points show it beyond doubt.
    """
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
    equations = linear_equations(source, target).reshape(-1, 9)
    to_pixels = np.array([[span, 0, middle[0]], [0, span, middle[1]], [0, 0, 1]])

    def fit_of(values: Floats) -> Homography:
        """`values` are the matrix's nine entries, then the coefficients of distortion."""
        matrix = to_pixels @ values[:9].reshape(3, 3) / [metres, metres, 1]
        k1, k2 = np.append(values[9:], [0, 0])[:2].tolist()
        k2 -= k1**2 / 5  # as in an equidistant lens, which most wide ones are near
        return Homography(matrix, origin, pixels, world, replace(lens, k1=k1, k2=k2))

    def errors(values: Floats) -> Floats:
        missed = np.nan_to_num(fit_of(values).to_pixels(world) - pixels, nan=1e6) / span
        return np.append(missed, values[:9] @ values[:9] - 1)

    values = np.linalg.svd(equations)[2][-1]
    values *= np.copysign(1, values[8])
    if not (source @ values[6:] > 1e-9).all():
        return fit_of(values)
    values = least_squares(errors, values, method="lm").x
    best = fit_of(values)
    for terms, least in _LENS_TERMS.items():
        if len(pixels) < least or best.residual_pixels.max() < _EXACT:
            break
        most = np.append(np.full(9, np.inf), np.full(terms, 0.9))
        values = least_squares(errors, np.append(values, 0), bounds=(-most, most), max_nfev=30).x
        if _explains(fit_of(values), best, terms):
            best = fit_of(values)
    return best


def linear_equations(source: Floats, target: Floats) -> Floats:
    """For each point, two linear equations in the nine entries of a homography (the DLT)."""
    rows = np.dstack([np.broadcast_to(np.eye(2), (len(target), 2, 2)), -target])
    return (rows[..., None] * source[:, None, None]).reshape(-1, 2, 9)


def _explains(richer: Homography, simpler: Homography, terms: int) -> bool:
    """Whether a fit with `terms` coefficients of distortion is a real lens, by an F-test."""
    before, after = ((fit.residual_pixels**2).sum() for fit in (simpler, richer))
    added, spare = terms - simpler.lens.distorts, 2 * len(richer.pixels) - 8 - terms
    chance = fdtrc(added, spare, max(before - after, 0) / added / max(after / spare, 1e-12))
    close = np.sqrt(after / spare) < _WELL_CLICKED * np.hypot(*richer.image_size)
    # No traffic camera's lens pushes the corners far out.
    real = richer.lens.covers_frame and richer.lens.corner_shrink > -0.1
    return bool(chance < _CHANCE and close and real)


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
