"""A scene while it is being drawn: unfinished, and tied to the picture.

Corners are kept as pixels, so that lanes stay on their paint when the calibration is corrected. A
shape that reaches outside the picture cannot have been drawn on it, and keeps its metres.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from svbrd.errors import InputError
from svbrd.extraction.geometry.calibration import objection
from svbrd.extraction.geometry.homography import Homography, fit_homography
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.scene import MAX_PARTS, Point, Scene, parse_scene
from svbrd.ui.scene.positions import (
    as_typed,
    metres_from_first,
    parse_degrees,
    parse_length,
    parse_metres,
)

_Text = Annotated[str, Field(max_length=200)]
_MOST_POINTS = 200
_FARTHEST = 10_000.0  # m
ImageSize = tuple[int, int]


class DraftPoint(BaseModel):
    pixel: Point
    text: _Text = ""  # its place on the ground, as typed


class DraftCorner(BaseModel):
    at: Point
    on_ground: bool = False  # whether `at` is metres and not pixels


class DraftShape(BaseModel):
    kind: Literal["lane", "stop"]
    name: _Text = ""
    approach: _Text = ""
    corners: list[DraftCorner] = Field(min_length=2, max_length=MAX_PARTS)


class SceneDraft(BaseModel):
    mode: Literal["metres", "degrees", "rectangle"] = "rectangle"
    sides: tuple[_Text, _Text] = ("", "")  # from corner 1 to 2, and from 2 to 3
    points: list[DraftPoint] = Field(default=[], max_length=_MOST_POINTS)
    shapes: list[DraftShape] = Field(default=[], max_length=2 * MAX_PARTS)


@dataclass(frozen=True)
class DraftFit:
    """What a draft's points come to. `fit` uses those that have a position."""

    world: Floats  # NaN for a point without one
    errors: dict[int, str]  # what is wrong with a point's text
    fit: Homography | None
    problem: str | None  # why the calibration cannot be saved


def fit_points(draft: SceneDraft, size: ImageSize) -> DraftFit:
    pixels = np.array([point.pixel for point in draft.points]).reshape(-1, 2)
    world, errors, fit = np.full_like(pixels, np.nan), dict[int, str](), None
    try:
        if draft.mode == "rectangle":
            world = _rectangle(pixels, draft.sides)
        else:
            world, errors = _typed(draft)
        known = ~np.isnan(world[:, 0])
        if known.sum() >= 4 or not errors:
            fit = fit_homography(pixels[known], world[known], size)
        if fit is None or errors:
            raise InputError(f"Point {min(errors) + 1} needs its place on the ground.")
        problem = objection(fit)
        if not problem and draft.mode == "degrees" and is_mirrored(fit):
            problem = "These places are a mirror image of the picture. Latitude comes first."
    except InputError as error:
        problem = str(error)
    return DraftFit(world, errors, fit, problem)


def is_mirrored(fit: Homography) -> bool:
    """Seen from above, y is to the left of x. A picture's rows run downwards, which turns that."""
    return bool(np.linalg.det(fit.matrix) > 0)


def ground_corners(shape: DraftShape, fit: Homography) -> Floats:
    """Metres; NaN for a corner beyond the horizon."""
    at = np.array([corner.at for corner in shape.corners])
    on_ground = np.array([[corner.on_ground] for corner in shape.corners])
    return np.where(on_ground, at, fit.to_ground(at).round(3) + 0.0)


def to_scene(draft: SceneDraft, size: ImageSize, fitted: DraftFit) -> Scene:
    """The scene, or an `InputError` that says what is left to do."""
    if fitted.problem or not fitted.fit:
        raise InputError(fitted.problem)
    points = [
        {"pixel": point.pixel, "world": world}
        for point, world in zip(draft.points, fitted.world.tolist(), strict=True)
    ]
    lanes, lines = list[object](), list[object]()
    for shape in draft.shapes:
        corners = ground_corners(shape, fitted.fit)
        what = f"Lane {shape.name!r}" if shape.kind == "lane" else f"Stop line {len(lines) + 1}"
        if np.isnan(corners).any():
            raise InputError(f"{what} has a corner beyond the horizon. Drag it down to the road.")
        if shape.kind == "lane":
            if not shape.name.strip():
                raise InputError(f"Lane {len(lanes) + 1} needs a name.")
            lanes.append(
                {"name": shape.name, "approach": shape.approach, "polygon": corners.tolist()}
            )
        elif shape.approach.strip():
            lines.append({"approach": shape.approach, "line": corners.tolist()})
        else:
            raise InputError(f"{what} needs the name of its approach.")
    content = {"calibration": {"points": points}, "lanes": lanes, "stop_lines": lines}
    return parse_scene({"camera": {"image_size": size}, **content}, "In the scene")


def from_scene(scene: Scene, size: ImageSize, degrees: Sequence[str] = ()) -> SceneDraft:
    """The draft that `to_scene` turns back into this scene. `degrees` are its points as typed."""
    given = scene.calibration.points if scene.calibration else ()
    if len(given) > _MOST_POINTS:
        raise InputError(f"The scene has {len(given)} points, and {_MOST_POINTS} is the most.")
    points = [DraftPoint(pixel=point.pixel, text=as_typed(point.world)) for point in given]
    draft = SceneDraft(mode="metres" if given or scene.lanes else "rectangle", points=points)
    world = np.array([point.world for point in given])
    others = []
    if given and len(degrees) == len(given):
        typed = [
            DraftPoint(pixel=p.pixel, text=text) for p, text in zip(given, degrees, strict=True)
        ]
        others.append(SceneDraft(mode="degrees", points=typed))
    if len(given) == 4:
        length, width = np.abs(world[2])
        others.append(SceneDraft(sides=(f"{length:.10g}", f"{width:.10g}"), points=points))
    # The file's metres are what counts, so another form is used only if it still gives them.
    for other in others[::-1]:
        if np.allclose(fit_points(other, size).world, world, rtol=0, atol=0.002):
            draft = other
    fit = fit_points(draft, size).fit

    def corners(ground: tuple[tuple[float, float], ...]) -> list[DraftCorner]:
        pixels = fit.to_pixels(np.array(ground)) if fit else np.full((1, 2), np.nan)
        if ((pixels >= -0.5) & (pixels <= np.add(size, 0.5))).all():
            return [DraftCorner(at=pixel) for pixel in pixels.tolist()]
        return [DraftCorner(at=corner, on_ground=True) for corner in ground]

    for lane in scene.lanes:
        names = {"name": lane.name, "approach": lane.approach or ""}
        draft.shapes.append(DraftShape(kind="lane", corners=corners(lane.polygon), **names))
    for s in scene.stop_lines:
        draft.shapes.append(DraftShape(kind="stop", approach=s.approach, corners=corners(s.line)))
    return draft


def _typed(draft: SceneDraft) -> tuple[Floats, dict[int, str]]:
    world, errors = np.full((len(draft.points), 2), np.nan), {}
    for index, point in enumerate(draft.points):
        try:
            world[index] = (parse_degrees if draft.mode == "degrees" else parse_metres)(point.text)
        except InputError as error:
            errors[index] = str(error)
    known = ~np.isnan(world[:, 0])
    if draft.mode == "degrees" and known.any():
        world[known] = metres_from_first(world[known])
        for index in np.flatnonzero(known & ~(np.hypot(*world.T) < _FARTHEST)).tolist():
            world[index] = np.nan
            errors[index] = "It is too far from the first point to be in the same picture"
    return world, errors


def _rectangle(pixels: Floats, sides: tuple[str, str]) -> Floats:
    """Its corners in metres, with y to the left of x whichever way round they were clicked."""
    if len(pixels) != 4:
        raise InputError(
            "Click the four corners of a rectangle on the road, in order around it."
            if len(pixels) < 4
            else "A rectangle has four corners. Delete the others, or switch to metres."
        )
    edges = np.roll(pixels, -1, axis=0) - pixels
    turns = np.sign(np.linalg.det(np.stack([edges, np.roll(edges, -1, axis=0)], axis=1)))
    if abs(turns.sum()) < 4:
        raise InputError("The corners are not in order around a rectangle. Drag them into place.")
    length, width = parse_length(sides[0]), -turns[0] * parse_length(sides[1])
    return np.array([[0, 0], [length, 0], [length, width], [0, width]])
