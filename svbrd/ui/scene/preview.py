"""What the page draws over a draft: residuals, a metre grid, and the view from above."""

import math
from base64 import b64encode
from typing import Any

import numpy as np
import shapely

from svbrd.errors import InputError, needs_extra
from svbrd.extraction.geometry.ground import in_picture, visible_ground
from svbrd.extraction.geometry.homography import LENS_POINTS, Homography
from svbrd.extraction.geometry.lens import Lens
from svbrd.extraction.video.frames import Picture, jpeg
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.scene import Scene
from svbrd.ui.scene.draft import DraftFit, DraftShape, SceneDraft, fit_draft, is_mirrored, to_scene

with needs_extra("video"):
    import cv2

_ABOVE = (720, 540)  # px of the view from above
_STRAY_LINE = 5.0  # m from its approach's lanes


def preview(draft: SceneDraft, picture: Picture, lens: Lens) -> dict[str, Any]:
    """The page's overlays. `problem` says why the draft cannot be saved yet."""
    fitted = fit_draft(draft, lens)
    try:
        scene, problem = to_scene(draft, lens), None
    except InputError as error:
        scene, problem = None, str(error)
    # One wrong point spoils every residual. Without it, its own shows where it belongs.
    without = list(fitted.check.suspects.values())
    fit = without[0] if len(without) == 1 else fitted.check.fit
    shown: dict[str, Any] = {"problem": problem, "points": _points(draft, fitted, fit), "notes": []}
    shown["exchanged"] = fitted.exchanged
    if fit is None or (ground := visible_ground(fit, 2.0)).is_empty or not ground.is_valid:
        return shown
    corners = [shape.in_metres(fit) for shape in draft.shapes]
    horizon = visible_ground(fit, 100.0)
    shapes = zip(draft.shapes, corners, strict=True)
    shown["shapes"] = [_shape(shape, own, horizon, fit) for shape, own in shapes]
    shown["spacing"], shown["grid"] = _grid(ground, fit)
    shown["above"] = _above(picture, fit, ground, fitted.world, corners)
    if fit.camera_position is not None:
        shown["camera_height"] = fit.camera_position[2]
    shown["lens"] = _lens(fit)
    shown["notes"] = _notes(fit, scene) if scene else []
    return shown


def _points(draft: SceneDraft, fitted: DraftFit, fit: Homography | None) -> list[dict[str, Any]]:
    points = []
    suspects = np.flatnonzero(~np.isnan(fitted.world[:, 0]))[list(fitted.check.suspects)]
    for index, (point, world) in enumerate(zip(draft.points, fitted.world, strict=True)):
        error = fitted.errors.get(index)
        points.append({"world": world.tolist(), "error": error, "suspect": index in suspects})
        if fit and len(fit.pixels) > 4 and not error:
            lands, ground = fit.to_pixels(world), fit.to_ground(np.array(point.pixel))
            misses = {"pixels": math.dist(lands, point.pixel), "metres": math.dist(ground, world)}
            points[-1] |= {"lands": lands.tolist(), **misses}
    return points


def _shape(
    shape: DraftShape, corners: Floats, ground: shapely.Polygon, fit: Homography
) -> dict[str, Any]:
    if np.isnan(corners).any():
        return {"size": "beyond the horizon"}
    outline: shapely.LineString | shapely.Polygon = shapely.LineString(corners)
    size = f"{outline.length:.1f} m"
    if shape.kind == "lane" and len(corners) > 2:
        outline = shapely.Polygon(corners)
        # The sides of the rectangle with this area and perimeter, which holds round a bend too.
        quarter = outline.length / 4
        spread = np.sqrt(max(quarter**2 - outline.area, 0))
        size = f"{quarter + spread:.0f} \u00d7 {quarter - spread:.1f} m"
    pieces = [piece.tolist() for piece in in_picture(outline, ground, fit)]
    pixels, lens = fit.to_pixels(corners), fit.lens
    shown = {"size": size, "pieces": pieces, "corners": pixels.tolist()}
    if lens.distorts:  # the middle of each edge, on its curve
        straight = lens.undistort(pixels)
        shown["middles"] = lens.distort((straight + np.roll(straight, -1, axis=0)) / 2).tolist()
    return shown


def _round_step(least: float) -> float:
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    return float(steps[steps >= least][0])


def _grid(ground: shapely.Polygon, fit: Homography) -> tuple[float, list[list[list[float]]]]:
    low, high = np.reshape(ground.bounds, (2, 2))
    step = _round_step(max((high - low).max() / 60, 1))
    xs, ys = (np.arange(np.ceil(a / step) * step, b, step) for a, b in zip(low, high, strict=True))
    ends = [[(x, low[1]), (x, high[1])] for x in xs] + [[(low[0], y), (high[0], y)] for y in ys]
    lines = [piece for pair in ends for piece in in_picture(shapely.LineString(pair), ground, fit)]
    return step, [line.round(1).tolist() for line in lines]


def _above(
    picture: Picture, fit: Homography, ground: shapely.Polygon, points: Floats, shapes: list[Floats]
) -> dict[str, Any]:
    """The picture laid flat, around the points and the visible corners, with y upwards."""
    spots = np.vstack([np.empty((0, 2)), *shapes])
    spots = np.vstack([fit.world, spots[shapely.contains_xy(ground, *spots.T)]])
    middle = (spots.min(axis=0) + spots.max(axis=0)) / 2
    scale = (_ABOVE / (1.25 * np.ptp(spots, axis=0) + 10)).min()  # px a metre

    def flat(world: Floats) -> Any:
        return ((world - middle) * [scale, -scale] + np.divide(_ABOVE, 2)).tolist()

    columns, rows = (np.arange(side) + 0.5 - side / 2 for side in _ABOVE)
    seen = fit.to_pixels(middle + np.stack(np.meshgrid(columns, -rows), axis=-1) / scale) - 0.5
    x, y = np.moveaxis(np.nan_to_num(seen, nan=-9).astype(np.float32), -1, 0)  # behind the camera
    laid = cv2.remap(picture, x, y, cv2.INTER_LINEAR)
    bar = _round_step(_ABOVE[0] / scale / 8)
    return {
        "picture": f"data:image/jpeg;base64,{b64encode(jpeg(laid)).decode()}",
        "size": _ABOVE,
        "points": flat(points),
        "shapes": [flat(corners) for corners in shapes],
        "bar": {"metres": bar, "pixels": bar * scale},
    }


def _lens(fit: Homography) -> str:
    """A sentence on whether lens distortion is corrected."""
    if fit.lens.distorts:
        shrink = fit.lens.corner_shrink
        how = f"{'draws the corners in' if shrink > 0 else 'pushes the corners out'} by"
        return f"A lens that {how} {abs(shrink):.0%} was fitted, and is corrected for."
    if len(fit.pixels) < LENS_POINTS:
        return (
            f"If straight kerbs look bent, give {LENS_POINTS} or more points (12 are better), out "
            "to the picture's edges: the lens's distortion can then be fitted."
        )
    return "These points show no lens distortion. Points near the picture's edges would tell best."


def _notes(fit: Homography, scene: Scene) -> list[str]:
    """Doubts that do not stop the scene from being saved."""
    notes = []
    if is_mirrored(fit):
        notes.append(
            "Seen from above, y is to the right of x, so left and right will be exchanged. "
            "Give east before north."
        )
    for number, stop in enumerate(scene.stop_lines, start=1):
        lanes = [shapely.Polygon(a.polygon) for a in scene.lanes if a.approach == stop.approach]
        if lanes and shapely.distance(lanes, shapely.LineString(stop.line)).min() > _STRAY_LINE:
            notes.append(f"Stop line {number} is far from the lanes of approach {stop.approach}.")
    return notes
