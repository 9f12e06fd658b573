"""A scene while it is being drawn: unfinished, and tied to the picture.

A corner that was drawn is kept as a pixel, so that it stays on its paint when the calibration is
corrected. One that was typed keeps its metres.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from secrets import token_hex
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from svbrd.errors import InputError
from svbrd.extraction.geometry.calibration import MAX_POINTS, PointCheck, check_points, has_camera
from svbrd.extraction.geometry.homography import Homography, fit_homography
from svbrd.extraction.geometry.lens import Lens
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.scene import MAX_PARTS, Point, Scene, parse_scene
from svbrd.ui.scene import positions
from svbrd.ui.scene.positions import DRAWN_DECIMALS, Degrees, as_typed, lies_at, metres_from

_FARTHEST = 10_000.0  # m
_Text = Annotated[str, Field(max_length=200)]
Mode = Literal["metres", "degrees", "rectangle"]


class _Part(BaseModel):
    key: _Text = Field(default_factory=lambda: token_hex(8))  # the same in every version and tab


class DraftPoint(_Part):
    pixel: Point
    metres: _Text = ""  # its place on the ground as typed, in either form
    degrees: _Text = ""
    t: float | None = None  # of the frame on which it was placed, if that was in this video
    missing: bool = False  # a rectangle's deleted corner, whose number the next click takes


class DraftCorner(BaseModel):
    at: Point
    on_ground: bool = False  # whether `at` is metres and not pixels


class DraftShape(_Part):
    kind: Literal["lane", "stop"]
    name: _Text = ""
    approach: _Text = ""
    corners: list[DraftCorner] = Field(min_length=2, max_length=MAX_PARTS)

    def in_metres(self, fit: Homography) -> Floats:
        """Its corners on the ground; NaN for one beyond the horizon."""
        at = np.array([corner.at for corner in self.corners])
        on_ground = np.array([[corner.on_ground] for corner in self.corners])
        return np.where(on_ground, at, fit.to_ground(at).round(DRAWN_DECIMALS) + 0.0)


class SceneDraft(BaseModel):
    mode: Mode = "rectangle"
    sides: tuple[_Text, _Text] = ("", "")  # from corner 1 to 2, and from 2 to 3
    origin: Degrees | None = None  # where x and y are zero. Once saved it stays, as lanes do
    points: list[DraftPoint] = Field(default=[], max_length=MAX_POINTS)
    shapes: list[DraftShape] = Field(default=[], max_length=2 * MAX_PARTS)

    def parts(self, kind: str) -> list[DraftPoint | DraftShape]:
        """Those of the kind "point", "lane" or "stop", in the file's order."""
        return [*self.points] if kind == "point" else [s for s in self.shapes if s.kind == kind]

    def names(self) -> dict[str, str]:
        """What a person calls each part, by its key."""
        return {
            part.key: f"lane {name!r}" if (name := getattr(part, "name", "")) else f"{word} {n}"
            for kind, word in (("point", "point"), ("lane", "lane"), ("stop", "stop line"))
            for n, part in enumerate(self.parts(kind), start=1)
        }


@dataclass(frozen=True)
class DraftFit:
    """What a draft's points come to. `check` is of those that have a position."""

    world: Floats  # NaN for a point without one
    errors: dict[int, str]  # what is wrong with a point's text
    check: PointCheck
    origin: Degrees | None = None
    exchanged: bool = False  # whether a rectangle's sides seem to be


def fit_draft(draft: SceneDraft, lens: Lens) -> DraftFit:
    """`lens` has the picture's size and the shape of its pixels."""
    return _fit_points(draft.model_dump_json(exclude={"shapes"}), lens)


@lru_cache(maxsize=8)
def _fit_points(calibration: str, lens: Lens) -> DraftFit:
    draft = SceneDraft.model_validate_json(calibration)
    pixels = np.array([point.pixel for point in draft.points]).reshape(-1, 2)
    if draft.mode == "rectangle":
        try:
            world = _rectangle(draft, pixels)
        except InputError as error:
            return DraftFit(pixels * np.nan, {}, PointCheck(None, str(error)), draft.origin)
        check = check_points(pixels, world, lens)
        other = np.sign(world) * np.abs(world[2, ::-1])
        exchanged = check.doubt and has_camera(fit_homography(pixels, other, lens))
        return DraftFit(world, {}, check, draft.origin, bool(exchanged))
    world, errors, origin = _typed(draft)
    known = ~np.isnan(world[:, 0])
    check = check_points(pixels[known], world[known], lens)
    if errors:
        typos = [i for i in errors if getattr(draft.points[i], draft.mode)]
        told = [f"Point {i + 1}: {errors[i]}." for i in sorted(typos)[:3]]
        problem = " ".join(told) or f"Point {min(errors) + 1} needs its place on the ground."
        check = replace(check, problem=problem)
    elif not check.problem and draft.mode == "degrees" and check.fit and is_mirrored(check.fit):
        problem = "These places are a mirror image of the picture. Latitude comes first, "
        check = replace(check, problem=problem + "and south and west need a minus.")
    return DraftFit(world, errors, check, origin)


def is_mirrored(fit: Homography) -> bool:
    """Seen from above, y is to the left of x. A picture's rows run downwards, which turns that."""
    return bool(np.linalg.det(fit.matrix) > 0)


def to_scene(draft: SceneDraft, lens: Lens) -> Scene:
    """The scene, or an `InputError` that says what is left to do."""
    fitted, names = fit_draft(draft, lens), draft.names()
    if fitted.check.problem or not fitted.check.fit:
        raise InputError(fitted.check.problem)
    points = [
        {"pixel": point.pixel, "world": world}
        for point, world in zip(draft.points, fitted.world.tolist(), strict=True)
    ]
    lanes, lines = list[object](), list[object]()
    for shape in draft.shapes:
        corners, what = shape.in_metres(fitted.check.fit), names[shape.key]
        if np.isnan(corners).any():
            raise InputError(f"A corner of {what} is beyond the horizon. Drag it down to the road.")
        if shape.kind == "lane" and not shape.name.strip():
            raise InputError(f"Give {what} a name.")
        if shape.kind == "stop" and not shape.approach.strip():
            raise InputError(f"Give {what} the name of its approach.")
        if shape.kind == "lane":
            lanes += [{"name": shape.name, "approach": shape.approach, "polygon": corners.tolist()}]
        else:
            lines += [{"approach": shape.approach, "line": corners.tolist()}]
    content = {"calibration": {"points": points}, "lanes": lanes, "stop_lines": lines}
    return parse_scene({"camera": {"image_size": lens.image_size}, **content}, "In the scene")


def in_mode(draft: SceneDraft, mode: Mode, lens: Lens) -> SceneDraft:
    """The same places in another form. What was typed in each is kept for as long as it holds."""
    fitted, points = fit_draft(draft, lens), []
    places = [None if np.isnan(x) else (x, y) for x, y in fitted.world.tolist()]
    pairs = list(zip(draft.points, places, strict=True))
    holds = [lies_at(point.degrees, fitted.origin, place) for point, place in pairs]
    for (point, place), held in zip(pairs, holds, strict=True):
        texts = {}
        if draft.mode != "metres" and (place or (draft.mode == "degrees" and point.degrees)):
            texts["metres"] = as_typed(place) if place else ""
        if place and fitted.origin and any(holds) and not held:
            texts["degrees"] = positions.degrees_at(fitted.origin, place)
        points += [point.model_copy(update=texts)] * (not point.missing)
    return draft.model_copy(update={"mode": mode, "origin": fitted.origin, "points": points})


def _typed(draft: SceneDraft) -> tuple[Floats, dict[int, str], Degrees | None]:
    world, errors = np.full((len(draft.points), 2), np.nan), {}
    parse = positions.parse_degrees if draft.mode == "degrees" else positions.parse_metres
    for index, point in enumerate(draft.points):
        try:
            world[index] = parse(getattr(point, draft.mode))
        except InputError as error:
            errors[index] = str(error)
    known = np.flatnonzero(~np.isnan(world[:, 0]))
    if draft.mode == "metres" or not len(known):
        return world, errors, draft.origin
    # The origin is one that most points are near, so that a stray first point gets the blame.
    origins = [*filter(None, [draft.origin]), *((lat, lon) for lat, lon in world[known].tolist())]
    near = [np.hypot(*metres_from(one, world[known]).T) < _FARTHEST for one in origins]
    counts = np.sum(near, axis=1)
    origin, majority = origins[counts.argmax()], 2 * counts.max() > len(known)
    world[known] = metres_from(origin, world[known])
    for index in known[~(near[counts.argmax()] & majority)].tolist():
        world[index] = np.nan
        errors[index] = "It is too far from the others. Check its signs, and that latitude is first"
    return world, errors, origin


def _rectangle(draft: SceneDraft, pixels: Floats) -> Floats:
    """Its corners in metres, with y to the left of x whichever way round they were clicked."""
    if missing := [str(n) for n, point in enumerate(draft.points, start=1) if point.missing]:
        raise InputError(f"Click corner {' and '.join(missing)} again.")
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
    length, width = (
        positions.parse_length(draft.sides[0]),
        -turns[0] * positions.parse_length(draft.sides[1]),
    )
    return np.array([[0, 0], [length, 0], [length, width], [0, width]])
