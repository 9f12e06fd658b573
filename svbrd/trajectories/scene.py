"""The scene file: a camera's calibration, lanes and stop lines."""

import math
from collections import Counter
from collections.abc import Iterable, Sized
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from svbrd.errors import InputError, suggest
from svbrd.files import replacing
from svbrd.toml_files import TomlTable, read_toml

MAX_BYTES = 1_000_000
MAX_PARTS = 1_000  # lanes, stop lines or calibration points; and corners of one polygon
MAX_LANE_LENGTH = 20_000.0  # m


def _pair(value: object) -> object:
    if isinstance(value, str | dict) or not isinstance(value, Sized) or len(value) != 2:
        raise ValueError(f"expected two values, as in [a, b], but found {value!r:.60}")
    return value


_PAIR = BeforeValidator(_pair)
_Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]
_Pixels = Annotated[int, Field(gt=0, le=100_000)]
_Name = Annotated[str, Field(min_length=1, max_length=200)]
Point = Annotated[tuple[_Coordinate, _Coordinate], _PAIR]


class _SceneTable(TomlTable):
    model_config = ConfigDict(str_strip_whitespace=True)


class Camera(_SceneTable):
    image_size: Annotated[tuple[_Pixels, _Pixels], _PAIR]  # width and height


class CalibrationPoint(_SceneTable):
    pixel: Point
    world: Point  # metres on the ground


class CalibrationPoints(_SceneTable):
    points: tuple[CalibrationPoint, ...] = Field(max_length=MAX_PARTS)

    @model_validator(mode="after")
    def _enough(self) -> Self:
        if len(self.points) < 4:
            raise ValueError(f"at least four points are needed, but there are {len(self.points)}")
        return self


class Lane(_SceneTable):
    name: _Name
    approach: Annotated[str | None, AfterValidator(lambda name: name or None)] = None
    polygon: tuple[Point, ...] = Field(max_length=MAX_PARTS)

    @field_validator("polygon")
    @classmethod
    def _an_area(cls, corners: tuple[Point, ...]) -> tuple[Point, ...]:
        import shapely

        if len(set(corners)) < 3:
            raise ValueError(f"at least three corners are needed, but it has {len(set(corners))}")
        outline = shapely.Polygon(corners)
        if outline.convex_hull.area < 1:
            raise ValueError("it encloses less than 1 m2. Corners are in metres on the ground")
        if not outline.is_valid:
            raise ValueError("its edges cross. List the corners in order around the lane")
        if outline.length > 2 * MAX_LANE_LENGTH:
            raise ValueError(f"it is over {MAX_LANE_LENGTH:,.0f} m long. Check for a stray corner")
        return corners


class StopLine(_SceneTable):
    approach: _Name
    line: Annotated[tuple[Point, Point], _PAIR]

    @model_validator(mode="after")
    def _has_length(self) -> Self:
        if math.dist(*self.line) < 0.5:
            raise ValueError("its ends are less than 0.5 m apart. Draw it across the lanes")
        return self


class Scene(_SceneTable):
    camera: Camera | None = None
    calibration: CalibrationPoints | None = None
    lanes: tuple[Lane, ...] = Field((), max_length=MAX_PARTS)
    stop_lines: tuple[StopLine, ...] = Field((), max_length=MAX_PARTS)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for name, count in Counter(lane.name for lane in self.lanes).items():
            if count > 1:
                raise ValueError(f"{count} lanes are named {name!r}. Give each its own name")
        approaches = sorted({lane.approach for lane in self.lanes if lane.approach})
        for number, line in enumerate(self.stop_lines, start=1):
            if approaches and line.approach not in approaches:
                hint = suggest(line.approach, approaches) or f" Lanes have {approaches!r:.200}."
                raise ValueError(
                    f"stop line {number} is for approach {line.approach!r}, "
                    f"which no lane has.{hint}"
                )
        return self


def read_scene(path: Path) -> Scene:
    """The scene in a TOML file, or one error that says where the file is wrong."""
    return parse_scene(read_toml(path, "scene file", MAX_BYTES), str(path))


def parse_scene(content: object, origin: str = "The scene") -> Scene:
    """The scene in parsed TOML or JSON. `origin` starts the error message."""
    try:
        return Scene.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        problem = {
            "missing": "it is missing",
            "tuple_type": "expected a list, or tables that each start with [[double brackets]]",
            "model_type": "expected a table of keys and values",
            "too_long": f"there may be at most {MAX_PARTS:,}",
        }.get(first["type"], first["msg"].removeprefix("Value error, "))
        place = ", ".join([origin, *_places(content, first["loc"])])
        end = "" if problem.endswith((".", "?")) else "."
        raise InputError(f"{place}: {problem[0].lower()}{problem[1:]}{end}") from error


def _places(content: Any, steps: Iterable[int | str]) -> list[str]:
    """A path into the content as a person would say it: "lane 2 ('EB-1')", "corner 3"."""
    items = {"lanes": "lane", "stop_lines": "stop line", "points": "point", "polygon": "corner"}
    places: list[str] = []
    for step in steps:
        if isinstance(step, str):
            content = content.get(step) if isinstance(content, dict) else None
            places.append(step)
            continue
        content = content[step] if isinstance(content, list) else None
        item = items[places.pop()] if places[-1] in items else "value"
        name = content.get("name") if isinstance(content, dict) else None
        places.append(f"{item} {step + 1}" + (f" ({name!r:.60})" if name else ""))
    return places


def write_scene(scene: Scene, path: Path) -> None:
    """Write a file that reads back as the same scene. It appears whole or not at all."""
    import tomlkit

    content = scene.model_dump(exclude_defaults=True) or {"lanes": []}
    if scene.calibration:  # a point a line
        points = tomlkit.array().multiline(True)
        points.extend(content["calibration"]["points"])
        content["calibration"]["points"] = points
    with replacing(path) as scratch:
        scratch.write_text(tomlkit.dumps(content), encoding="utf-8")
