"""A scene's calibration, checked: one that would give wrong speeds is refused with the reason."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from svbrd.errors import InputError
from svbrd.extraction.geometry.homography import Homography, fit_homography, linear_equations
from svbrd.extraction.geometry.lens import Lens
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.scene import Scene

MAX_RESIDUAL = 0.015  # of the frame's diagonal; a careless click stays below it, a wrong point not
MAX_POINTS = 200
_MAX_SUSPECTS = 12  # points that are tried, the likeliest first


@dataclass(frozen=True)
class PointCheck:
    fit: Homography | None
    problem: str | None  # why it would give wrong speeds
    doubt: str | None = None  # why it may, even without a problem
    suspects: dict[int, Homography] = field(default_factory=dict)  # the fit without each


def calibrate_camera(
    scene: Scene, name: str = "The scene", pixel_aspect: float = 1.0
) -> Homography:
    """Fit the scene's points, or raise an `InputError` that starts with `name`."""
    if scene.camera is None or scene.calibration is None:
        raise InputError(
            f"{name} needs a [camera] with image_size and a [calibration] with four or more "
            "points. `svbrd scene VIDEO` makes them."
        )
    points, size = scene.calibration.points, scene.camera.image_size
    if len(points) > MAX_POINTS:
        raise InputError(f"{name} has {len(points)} calibration points; {MAX_POINTS} is the most.")
    pixels, world = np.array([p.pixel for p in points]), np.array([p.world for p in points])
    checked = check_points(pixels, world, Lens(size, pixel_aspect))
    if checked.problem or not checked.fit:
        raise InputError(f"{name} cannot be used. {checked.problem}")
    return checked.fit


def squeezed_calibrations(scene: Scene, homography: Homography) -> list[Homography]:
    """The fits that hold if the frame is a squeezed 4:3 or 16:9 picture: recorders seldom say."""
    (width, height), others = homography.image_size, []
    if homography.lens.pixel_aspect == 1 and abs(width / height - 16 / 9) > 0.1:
        for aspect in (4 / 3 * height / width, 16 / 9 * height / width):
            if abs(np.log(aspect)) > 0.1:
                with suppress(InputError):
                    others.append(calibrate_camera(scene, pixel_aspect=aspect))
    return others


def check_points(pixels: Floats, world: Floats, lens: Lens) -> PointCheck:
    """The fit to these points, and what is wrong with it. `lens` has the picture's form."""
    try:
        fit, problem = fit_homography(pixels, world, lens), None
    except InputError as error:  # a point that is far out makes the others look like one
        fit, problem = None, str(error)
    others = _suspects(pixels, world, lens, fit)
    blame = _blame(pixels, list(others))
    if fit is None:
        return PointCheck(None, blame or problem, None, others)
    return PointCheck(fit, _objection(fit, blame), _doubt(fit, blame), others)


def _objection(fit: Homography, blame: str | None) -> str | None:
    if np.ptp(fit.world, axis=0).max() < 1:
        return "The calibration points span less than a metre. Give them in metres, not degrees."
    if not _agrees(fit):
        worst = fit.residual_pixels.max()
        found = (
            f"The calibration points disagree by up to {worst:.0f} pixels."
            if np.isfinite(worst + fit.residual_metres.max())
            else "The calibration puts some of its own points beyond the horizon."
        )
        advice = " If not: ".join(filter(None, [_swap(fit), blame]))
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
    no_camera = len(fit.pixels) > 4 and fit.camera is None
    if no_camera and at_points.max() > 1.2 * at_points.min() and (swap := _swap(fit)):
        return f"No camera sees the ground as these calibration points say. {swap}"
    return None


def _doubt(fit: Homography, blame: str | None) -> str | None:
    if blame:
        return blame + " Or the lens distorts: more points would tell." * fit.lens.distorts
    if (worst := fit.residual_pixels.max()) > 2 * _click_error(fit.lens):
        found = "Any could be wrong" + "; a sixth would tell which" * (len(fit.pixels) == 5)
        return f"The points disagree by up to {worst:.0f} pixels. {found}."
    if not has_camera(fit):
        return (
            "No real camera sees the ground as these points say, unless the picture was cropped "
            "or squeezed. Look for a wrong length or number."
        )
    return None


def has_camera(fit: Homography) -> bool:
    """Whether some camera could give this fit, even if the view is too flat to say which."""
    if fit.camera is not None:
        return True
    # From above or from afar, tilt makes a pixel cover more ground downwards, never across.
    across, down = np.linalg.norm(fit.pixel_steps(fit.pixels).mean(axis=0), axis=0)
    nearness = fit.nearness(fit.pixels)
    flat = nearness.max() < 1.2 * nearness.min()
    return bool(flat and across / fit.lens.pixel_aspect < 1.25 * down)


def _suspects(
    pixels: Floats, world: Floats, lens: Lens, fit: Homography | None
) -> dict[int, Homography]:
    """If six or more points disagree, the fit without each one that could be to blame."""
    if len(pixels) < 6:
        return {}
    click, worst = _click_error(lens), fit.residual_pixels.max() if fit and _agrees(fit) else np.inf
    # One wrong point among few can pass for a lens, or for a camera that cannot exist.
    hidden = fit and len(pixels) < 8 and (fit.lens.distorts or not has_camera(fit))
    if worst <= click and not hidden:
        return {}
    order = (
        -fit.residual_pixels if fit and np.isfinite(worst) else _misfit_without_each(pixels, world)
    )
    rests = {
        index: rest
        for index in sorted(np.argsort(order)[:_MAX_SUSPECTS].tolist())
        if (rest := _refit(np.delete(pixels, index, 0), np.delete(world, index, 0), lens))
    }
    real = {index: rest for index, rest in rests.items() if has_camera(rest)}
    misses = {i: rest.residual_pixels.max() for i, rest in (real or rests).items()}
    best = min(misses.values(), default=np.inf)
    mends = best <= click and (worst > 2 * click or (hidden and real))
    if not mends and not 3 * best + 1 < worst > click:
        return {}
    return {i: rests[i] for i, miss in misses.items() if miss <= max(click, 2 * best)}


def _misfit_without_each(pixels: Floats, world: Floats) -> Floats:
    """For each point, how badly the others fit a homography: quickly, and without a lens."""
    seen, ground = (
        (p - np.median(p, axis=0)) / (np.median(np.abs(p - np.median(p, axis=0))) + 1e-9)
        for p in (pixels, world)
    )
    source = np.column_stack([ground, np.ones(len(ground))])
    source /= np.linalg.norm(source, axis=1, keepdims=True)
    equations = linear_equations(source, seen)
    own = equations.swapaxes(1, 2) @ equations
    return np.asarray(np.linalg.eigvalsh(own.sum(axis=0) - own)[:, 0])


def _click_error(lens: Lens) -> float:
    """The pixels by which a careful click may miss."""
    return max(3.0, 0.002 * float(np.hypot(*lens.image_size)))


def _blame(pixels: Floats, suspects: list[int]) -> str | None:
    if not suspects:
        return None
    *others, last = (str(index + 1) for index in suspects)
    if others:
        return f"Check points {', '.join(others)} and {last}: without any one, the rest agree."
    u, v = pixels[suspects[0]]
    return f"Check point {last}, at pixel ({u:g}, {v:g}): the others agree without it."


def _swap(fit: Homography) -> str | None:
    count = len(fit.pixels)
    for a, b in combinations(range(count if 4 < count <= 12 else 0), 2):
        world = fit.world.copy()
        world[[a, b]] = world[[b, a]]
        other = _refit(fit.pixels, world, fit.lens)
        if other and other.camera is not None:
            return f"Points {a + 1} and {b + 1} seem to be swapped."
    return None


def _refit(pixels: Floats, world: Floats, lens: Lens) -> Homography | None:
    """The fit to these points, if they agree on one."""
    try:
        fit = fit_homography(pixels, world, lens)
    except InputError:
        return None
    return fit if _agrees(fit) else None


def _agrees(fit: Homography) -> bool:
    close = (fit.residual_pixels <= MAX_RESIDUAL * np.hypot(*fit.image_size)).all()
    return bool(close and np.isfinite(fit.residual_metres).all())
