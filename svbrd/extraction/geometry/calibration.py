"""A scene's calibration, checked: one that would give wrong speeds is refused with the reason."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from svbrd.errors import InputError
from svbrd.extraction.geometry.camera import recover_camera
from svbrd.extraction.geometry.homography import Homography, fit_homography
from svbrd.extraction.geometry.lens import Lens
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.scene import Scene

MAX_RESIDUAL = 0.015  # of the frame's diagonal; a careless click stays below it, a wrong point not
_MAX_POINTS = 200


@dataclass(frozen=True, eq=False)
class Calibrated:
    image_size: tuple[int, int]
    homography: Homography
    camera: Floats | None  # from `recover_camera`


def calibrate(scene: Scene, name: str = "The scene", pixel_aspect: float = 1.0) -> Calibrated:
    """Fit the scene's points, or raise an `InputError` that starts with `name`."""
    if scene.camera is None or scene.calibration is None:
        raise InputError(
            f"{name} needs a [camera] with image_size and a [calibration] with four or more "
            "points. `svbrd scene VIDEO` makes them."
        )
    points, size = scene.calibration.points, scene.camera.image_size
    if len(points) > _MAX_POINTS:
        raise InputError(f"{name} has {len(points)} calibration points; {_MAX_POINTS} is the most.")
    pixels, world = np.array([p.pixel for p in points]), np.array([p.world for p in points])
    try:
        fit = fit_homography(pixels, world, size, pixel_aspect)
        reason = objection(fit)
    except InputError as error:
        reason = str(error)
    if reason:
        raise InputError(f"{name} cannot be used. {reason}")
    return Calibrated(size, fit, recover_camera(fit))


def objection(fit: Homography) -> str | None:
    """Why this fit would give wrong speeds, in a sentence or two; None if it can be used."""
    if np.ptp(fit.world, axis=0).max() < 1:
        return "The calibration points span less than a metre. Give them in metres, not degrees."
    if not _agrees(fit):
        worst = fit.residual_pixels.max()
        found = (
            f"The calibration points disagree by up to {worst:.0f} pixels."
            if np.isfinite(worst + fit.residual_metres.max())
            else "The calibration puts some of its own points beyond the horizon."
        )
        advice = _swap(fit) or _stray(fit)
        return f"{found} {advice or 'Look for two that are swapped, or one that is mistyped.'}"
    # The ground recedes upwards in any upright picture. Only a strong slope another way is
    # refused: from straight above, its direction is noise.
    nearness, at_points = np.linalg.inv(fit.matrix)[2], fit.nearness(fit.pixels)
    if at_points.max() > 1.5 * at_points.min() and nearness[1] < 0.3 * abs(nearness[0]):
        return (
            "The calibration puts the horizon beside or below the road. "
            "Points are swapped, or were picked on a rotated picture."
        )
    # A swap in a nearly symmetric pattern still fits a homography, but no longer a camera.
    no_camera = len(fit.pixels) > 4 and recover_camera(fit) is None
    if no_camera and at_points.max() > 1.2 * at_points.min() and (swap := _swap(fit)):
        return f"No camera sees the ground as these calibration points say. {swap}"
    return None


def suspect_point(fit: Homography) -> int | None:
    """The index of the point without which the others agree far better; it takes six to tell."""
    count = len(fit.pixels)
    worst = np.full(count, np.inf)
    for index in range(count if count >= 6 else 0):
        rest = _refit(np.delete(fit.pixels, index, 0), np.delete(fit.world, index, 0), fit.lens)
        if rest:
            worst[index] = rest.residual_pixels.max()
    clear = np.isfinite(worst.min()) and not fit.residual_pixels.max() < 3 * worst.min() + 1
    return int(worst.argmin()) if clear else None


def _stray(fit: Homography) -> str | None:
    suspect = suspect_point(fit)
    if suspect is None:
        return None
    u, v = fit.pixels[suspect]
    return f"Check point {suspect + 1}, at pixel ({u:g}, {v:g}): the others agree without it."


def _swap(fit: Homography) -> str | None:
    count = len(fit.pixels)
    for a, b in combinations(range(count if 4 < count <= 12 else 0), 2):
        world = fit.world.copy()
        world[[a, b]] = world[[b, a]]
        other = _refit(fit.pixels, world, fit.lens)
        if other and recover_camera(other) is not None:
            return f"Points {a + 1} and {b + 1} seem to be swapped."
    return None


def _refit(pixels: Floats, world: Floats, lens: Lens) -> Homography | None:
    """The fit to these points, if they agree on one."""
    try:
        fit = fit_homography(pixels, world, lens.image_size, lens.pixel_aspect)
    except InputError:
        return None
    return fit if _agrees(fit) else None


def _agrees(fit: Homography) -> bool:
    close = (fit.residual_pixels <= MAX_RESIDUAL * np.hypot(*fit.lens.image_size)).all()
    return bool(close and np.isfinite(fit.residual_metres).all())
