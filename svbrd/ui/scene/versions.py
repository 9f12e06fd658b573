"""A version of the scene file as a draft, and carrying a page's changes over to a later version."""

import re
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from svbrd.errors import InputError
from svbrd.extraction.geometry.calibration import MAX_POINTS
from svbrd.extraction.geometry.homography import Homography
from svbrd.extraction.geometry.lens import Lens
from svbrd.history import Records, changes_between, conflicts, merged
from svbrd.trajectories.scene import Scene
from svbrd.ui.scene.draft import DraftCorner, DraftPoint, DraftShape, SceneDraft, fit_draft
from svbrd.ui.scene.positions import DRAWN_DECIMALS, Degrees, as_typed, lies_at, parse_degrees
from svbrd.wording import first_few

# A scene is in metres. Comments tie it to the map, and bring back what was typed.
ORIGIN = "# x is metres east, and y metres north, of latitude, longitude "
MAP_COMMENT = re.compile(
    r"^# (?:x is metres east.*?|point \d+ is at)(?: latitude, longitude (.{1,200}?)| it\.) *$\n?",
    re.M,
)
_EMPTY = Scene(lanes=(), stop_lines=())
KINDS = ("point", "lane", "stop")
_COINCIDENCE = 1e-3  # the most chance that typed corners are taken for drawn ones


@dataclass(frozen=True)
class SceneVersion:
    data: bytes = b""  # the file
    scene: Scene = _EMPTY
    draft: SceneDraft = field(default_factory=SceneDraft)  # `to_scene` turns it into `scene`

    def parts(self, kind: str) -> dict[str, dict[str, Any]]:
        """The file's points, lanes or stop lines, by the keys that they have in the draft."""
        keys = (part.key for part in self.draft.parts(kind))
        return dict(zip(keys, _tables(self.scene, kind), strict=True))


def next_version(
    last: SceneVersion, data: bytes, text: str, scene: Scene, lens: Lens
) -> SceneVersion:
    """The version for a file that was changed elsewhere. Its parts keep the keys they had."""
    draft = _calibration(scene, text, lens)
    same = scene.calibration == last.scene.calibration and draft.origin in (None, last.draft.origin)
    if same and scene.calibration:
        draft = last.draft.model_copy(deep=True)
    fit = fit_draft(draft, lens).check.fit
    draft.shapes = [
        DraftShape(
            kind="lane" if "polygon" in table else "stop",
            name=table.get("name", ""),
            approach=table.get("approach", ""),
            corners=_corners(table.get("polygon") or table["line"], fit),
        )
        for table in _tables(scene, "lane") + _tables(scene, "stop")
    ]
    earlier = {shape.key: shape for shape in last.draft.shapes}
    for kind in KINDS:
        tables, old = _tables(scene, kind), last.parts(kind)
        for part, table, key in zip(draft.parts(kind), tables, _keys(tables, old), strict=True):
            part.key = key or part.key
            if same and isinstance(part, DraftShape) and key and table == old[key]:
                part.corners = earlier[key].corners
    return SceneVersion(data, scene, draft)


def rebased(
    base: SceneDraft, mine: SceneDraft, theirs: SceneDraft
) -> tuple[SceneDraft, SceneDraft, list[str]]:
    """`theirs` with my changes to `base`: without those that clash, and with; and what clashes."""
    # Points are merged one by one only while their numbers mean the same.
    whole = len({(one.mode, one.sides, one.origin) for one in (base, mine, theirs)}) > 1
    was, own, now = (_records(one, whole) for one in (base, mine, theirs))
    changes, taken = changes_between(was, own), {shape.name for shape in theirs.shapes}
    clashes = set(conflicts(now, changes))
    for key, (old, new) in changes.items():
        if old and now.get(key, {}) not in (old, new) and not (new and key in now):
            clashes.add(key)  # deleted on one side, and changed on the other
        while not old and key not in now and new.get("name") and new["name"] in taken:
            new["name"] += "'"
    kept = merged(now, {key: change for key, change in changes.items() if key not in clashes})
    forced = kept | {key: own.get(key, {}) for key in clashes}
    names = base.names() | mine.names() | {"calibration": "the calibration"}
    return _draft(kept), _draft(forced), sorted(names[key] for key in clashes)


def change_summary(old: SceneVersion, new: SceneVersion) -> str:
    """Such as "point 3 changed, lane 'EB-1' added"."""
    names, found = old.draft.names() | new.draft.names(), []
    for kind in KINDS[::-1]:
        for key, (was, now) in changes_between(old.parts(kind), new.parts(kind)).items():
            found.append(f"{names[key]} {'changed' if was and now else 'added' if now else 'gone'}")
    return first_few(found) or "comments or layout"


def _tables(scene: Scene, kind: str) -> list[dict[str, Any]]:
    points = scene.calibration.points if scene.calibration else ()
    parts = points if kind == "point" else scene.lanes if kind == "lane" else scene.stop_lines
    return [part.model_dump(mode="json", exclude_none=True) for part in parts]


def _keys(tables: list[dict[str, Any]], old: dict[str, dict[str, Any]]) -> list[str | None]:
    """For each table, the key of the old one with which it shares its most telling field."""
    keys: list[str | None] = [None] * len(tables)
    for name in ("name", "polygon", "line", "pixel", "world", "approach"):
        free = {repr(t[name]): key for key, t in old.items() if name in t and key not in keys}
        for index, table in enumerate(tables):
            if name != "approach" or "line" in table:
                keys[index] = keys[index] or free.pop(repr(table.get(name)), None)
    return keys


def _records(draft: SceneDraft, whole: bool) -> Records:
    calibration = draft.model_dump(exclude={"shapes"} if whole else {"shapes", "points"})
    parts = [*draft.shapes, *([] if whole else draft.points)]
    return {"calibration": {"all": calibration}} | {part.key: part.model_dump() for part in parts}


def _draft(records: Records) -> SceneDraft:
    points, shapes = ([r for r in records.values() if name in r] for name in ("pixel", "kind"))
    return SceneDraft(**{"points": points, "shapes": shapes} | records["calibration"]["all"])


def _calibration(scene: Scene, text: str, lens: Lens) -> SceneDraft:
    """The file's metres are what counts, so another form is used only if it still gives them."""
    given = scene.calibration.points if scene.calibration else ()
    if len(given) > MAX_POINTS:
        raise InputError(f"The scene has {len(given)} points, and {MAX_POINTS} is the most.")
    typed = list(filter(None, MAP_COMMENT.findall(text)))[: MAX_POINTS + 1]
    origin: Degrees | None
    try:  # it comes first; in files that do not name it, it is point 1
        origin = parse_degrees(typed[0]) if typed else None
    except InputError:
        origin = None
    points = [
        DraftPoint(
            pixel=point.pixel,
            metres=as_typed(point.world),
            degrees=next((one for one in typed[::-1] if lies_at(one, origin, point.world)), ""),
        )
        for point in given
    ]
    if any(point.degrees for point in points):
        every = all(point.degrees for point in points)
        return SceneDraft(mode="degrees" if every else "metres", origin=origin, points=points)
    if len(given) == 4:
        length, width = as_typed(given[2].world).replace("-", "").split(", ")
        draft = SceneDraft(sides=(length, width), points=points)
        if np.array_equal(fit_draft(draft, lens).world, [point.world for point in given]):
            return draft
    return SceneDraft(mode="metres" if scene != _EMPTY else "rectangle", points=points)


def _corners(ground: list[list[float]], fit: Homography | None) -> list[DraftCorner]:
    """Pixels, if all these metres are exactly where clicks land: on tenths of a pixel."""
    typed, world = [DraftCorner(at=(x, y), on_ground=True) for x, y in ground], np.array(ground)
    decimals = next((n for n in range(DRAWN_DECIMALS + 1) if (world.round(n) == world).all()), 0)
    if not fit or decimals < 3:
        return typed
    around = np.array(list(product((0, -0.1, 0.1), repeat=2)))
    clicks = (fit.to_pixels(world).round(1)[:, None] + around).round(1)
    lands = (fit.to_ground(clicks).round(decimals) == world[:, None]).all(axis=2)
    pixels = clicks[np.arange(len(world)), lands.argmax(axis=1)]
    if not (lands.any(axis=1).all() and ((pixels >= 0) & (pixels <= fit.image_size)).all()):
        return typed
    cells = np.abs(np.linalg.det(fit.pixel_steps(pixels) / 10))  # m2 that one click stands for
    drawn = np.minimum(100.0**-decimals / cells, 1).prod() < _COINCIDENCE
    return [DraftCorner(at=pixel) for pixel in pixels.tolist()] if drawn else typed
