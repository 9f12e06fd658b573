"""The scene page beside a text editor and another tab."""

import random
import tomllib
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from svbrd.extraction.geometry.lens import Lens
from svbrd.extraction.store import view_file
from svbrd.extraction.video.frames import frame_at
from svbrd.trajectories.scene import parse_scene, read_scene
from svbrd.ui.scene.draft import DraftCorner, DraftPoint, DraftShape, to_scene
from svbrd.ui.scene.text import edited
from svbrd.ui.scene.versions import SceneVersion, next_version
from tests.support.browser import click_ground, press, settle, spot
from tests.support.scene_page import (
    POINTS,
    RECTANGLE,
    SCENE,
    calibrate_by_rectangle,
    drag,
    draw_lane,
    in_degrees,
    save,
    still_clip,
    type_points,
    typed_places,
)
from tests.support.street import CAMERA

LENS = Lens(CAMERA.size)
PAIRS = [(CAMERA.pixels([x, y, 0]).round(1).tolist(), [x, y]) for x, y in POINTS]
LISTED = "".join(f"  {{ pixel = {p}, world = {w} }},  # nail {w[0]}\n" for p, w in PAIRS)
TYPED = f"""# Caméra 7
[camera]
image_size = [640, 360]   # main stream

[calibration]
points = [
{LISTED}]

# From the city's plan
[[lanes]]
name = 'kerb'      # in the picture
approach = "EB"
polygon = [[22, 7.00], [44.125, 7], [44.125, 1e1], [22, 10]]

[[stop_lines]]
approach = "EB"
line = [[44, 7], [44, 10]]

# Behind the camera too
[[lanes]]
name = "long"
polygon = [[-20, -8], [90, -8], [90, -5], [-20, -5]]

# [[lanes]]
# name = "closed"
"""


def noticed(tab, words):
    tab.wait_for_selector(f"#notice:has-text('{words}')")
    settle(tab)


def lanes():
    return [lane.name for lane in read_scene(SCENE).lanes]


def unaware(tab):
    """A tab that does not learn of changes before it saves."""
    tab.route("**/version", lambda route: route.abort())
    return tab


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n")]
)
def test_a_save_changes_only_what_was_edited(edit, encoding, line_end):
    def encoded(text):
        return text.replace("\n", line_end).encode(encoding)

    real, typo = Path("shared/real.toml"), encoded(TYPED.replace("[48, 12]", "[84, 12]"))
    real.parent.mkdir()
    real.write_bytes(typo)
    SCENE.symlink_to(real)
    tab = edit()
    tab.locator(".row input").nth(3).fill("48, 12")
    save(tab)
    assert real.read_bytes() == encoded(TYPED)
    x, y = spot(tab, CAMERA, *POINTS[5])
    tab.mouse.click(x, y)
    press(tab, "Escape", "ArrowLeft")
    save(tab)
    moved = TYPED.replace(f"[{PAIRS[5][0][0]},", f"[{PAIRS[5][0][0] - 0.5:g},")
    assert real.read_bytes() == encoded(moved)
    assert SCENE.is_symlink() and Path("shared/real.toml.bak").read_bytes() == typo

    tab.click("#show-history")
    tab.click("#history tr:has-text('point 4 changed') >> button")
    settle(tab)
    assert real.read_bytes() == typo and typed_places(tab)[3] == "84, 12"


def test_done_in_a_second_tab_keeps_what_the_first_saved(edit):
    SCENE.write_text(TYPED)
    first = edit()
    second = unaware(first.second())
    draw_lane(first, -2)
    save(first)
    draw_lane(second, 2, "")  # not finished either
    assert second.inner_text("#save") == "Save"
    first.locator(".row .approach").first.fill("WB")
    settle(first)
    second.click("#done")
    noticed(second, "Another tab has changes")
    assert lanes() == ["kerb", "long", "Lane 3", "Lane 3'"] and not second.done.is_set()
    noticed(first, "added")
    assert [lane.approach for lane in save(first).lanes] == ["WB", None, "EB", None]
    second.click("#done")
    assert second.done.wait(5) and len(lanes()) == 4


def test_two_corners_are_not_dropped_under_the_word_saved(edit):
    SCENE.write_text(TYPED)
    tab = edit()
    tab.keyboard.press("2")
    click_ground(tab, CAMERA, (20, 0), (40, 0))
    tab.reload()
    settle(tab)
    tab.click("#done")
    assert "unfinished" in tab.wait_for_selector("#failure").inner_text()
    assert tab.inner_text("#save") == "Save" and not tab.done.is_set()
    click_ground(tab, CAMERA, (40, 3))
    assert len(save(tab).lanes[2].polygon) == 3


def test_an_edit_of_the_file_is_merged_and_a_clash_is_shown(edit):
    SCENE.write_text(TYPED)
    tab = unaware(edit())
    draw_lane(tab, 0)
    tab.locator(".row .approach").nth(1).fill("SB")
    SCENE.write_text(TYPED.replace('"long"', '"longer"  # renamed').replace("[33, 2]", "[33.1, 2]"))
    scene = save(tab)
    assert [(lane.name, lane.approach) for lane in scene.lanes[1:]] == [
        ("longer", "SB"),
        ("Lane 3", "EB"),
    ]
    assert scene.calibration.points[5].world == (33.1, 2) and "# renamed" in SCENE.read_text()

    tab.locator(".row .name").first.fill("mine")
    SCENE.write_text(theirs := SCENE.read_text().replace("'kerb'", "'theirs'"))
    press(tab, "Control+s")
    assert "lane 'mine'" in tab.inner_text("#notice") and SCENE.read_text() == theirs
    assert tab.input_value(".row .name") == "theirs"
    tab.click("text=Use mine")
    settle(tab)
    assert save(tab).lanes[0].name == "mine"


def test_a_broken_or_stale_file_loses_nothing(edit):
    SCENE.write_text(TYPED)
    tab = edit()
    draw_lane(tab, 0)
    SCENE.write_text(broken := TYPED.replace("]]\nname", "]\nname"))
    press(tab, "Control+s")
    assert "line 16" in tab.inner_text("#failure") and SCENE.read_text() == broken
    SCENE.unlink()
    assert len(save(tab).lanes) == 3 and "# From the city's plan" in SCENE.read_text()
    SCENE.write_text(TYPED)  # from an editor that has been open all along
    noticed(tab, "gone")
    tab.click("text=Bring back")
    assert len(save(tab).lanes) == 3


def test_degrees_keep_their_origin_and_their_text(edit):
    typed, tab = [in_degrees(*point) for point in POINTS], edit()
    type_points(tab, "degrees", typed)
    before = save(tab)
    SCENE.write_text(SCENE.read_text() + TYPED[TYPED.index("# Behind") :])
    noticed(tab, "added")
    tab.click(".row button")
    tab.select_option("#mode", "metres")
    settle(tab)
    scene = save(tab)
    assert scene.calibration.points == before.calibration.points[1:]
    assert scene.lanes[0].polygon[0] == (-20, -8)
    tab.select_option("#mode", "degrees")
    settle(tab)
    assert typed_places(tab) == typed_places(edit()) == typed[1:]


def test_typed_lanes_are_not_left_in_other_coordinates_unasked(edit):
    SCENE.write_text(TYPED)
    tab = edit()
    tab.select_option("#mode", "degrees")
    for field, point in zip(tab.locator(".row input").all(), POINTS, strict=True):
        field.fill(in_degrees(*point))
    press(tab, "Control+s")
    assert "another origin" in tab.inner_text("#notice") and SCENE.read_text() == TYPED
    tab.click("text=Save anyway")
    tab.wait_for_selector("#save:disabled")


def test_the_view_is_the_frame_on_which_the_points_were_placed(edit, street):
    def shows(t):
        view = frame_at(view_file(SCENE)).astype(int)
        apart = {s: np.abs(view - frame_at(street / "street.mp4", s)).mean() for s in (0, 2, 5)}
        return min(apart, key=apart.get) == t

    def go_to(t):
        tab.fill("#time", str(t))
        settle(tab)

    tab = edit()
    go_to(2)
    calibrate_by_rectangle(tab)
    go_to(5)
    save(tab)
    assert shows(2)
    tab = edit()
    drag(tab, (20, -2), (21, -2))
    save(tab)
    assert shows(2)
    for x, y in ((45, -2), (45, 6), (20, 6)):
        drag(tab, (x, y), (x + 1.5, y))
    save(tab)
    assert shows(0)
    tab.click("#show-history")
    tab.click("#history button")
    settle(tab)
    assert shows(2)


def test_points_on_a_frame_of_another_pose_leave_the_view_alone(edit):
    ground = np.random.default_rng(0).integers(0, 255, (60, 100, 3), np.uint8)
    ground = cv2.resize(ground, (800, 480), interpolation=cv2.INTER_CUBIC)
    tab = edit(still_clip("before.mp4", ground[:360, :640]))
    calibrate_by_rectangle(tab)
    save(tab)
    view, tab = view_file(SCENE).read_bytes(), edit(still_clip("after.mp4", ground[9:369, :640]))
    assert "points 9 px away" in tab.inner_text("#verdict .bad")
    for number, point in enumerate(RECTANGLE):
        click_ground(tab, CAMERA, point)
        press(tab, "Escape", "Shift+ArrowUp", "Shift+ArrowUp")
        if not number:
            press(tab, "Control+s")
            tab.click("text=Save anyway")
            tab.wait_for_selector("#save:disabled")
            assert view_file(SCENE).read_bytes() == view
    save(tab)
    assert view_file(SCENE).read_bytes() != view and tab.is_visible("#verdict .good")


FORMS = {
    "none": "",
    "typed": TYPED,
    "other case": TYPED.replace("lanes]]", "Lanes]]").replace("stop_lines", '"Stop lines"'),
    "a table a point": "[Calibration]\n"
    + "".join(f"# nail\n[[Calibration.Points]]\nPixel = {p}\nworld = {w}\n" for p, w in PAIRS),
    "inline": f"calibration.points = [\n{LISTED}]\nstop_lines = []\n"
    + "lanes = [{name = 1, polygon = [[0, 0], [9, 0], [9, 3]]}]\n# the end",
    "no calibration": TYPED[TYPED.index("# From") :],
}


@pytest.mark.parametrize("form", FORMS)
def test_any_edits_read_back_and_keep_every_line_of_comment(form):
    def opened(text):
        scene = parse_scene(tomllib.loads(text))
        return next_version(SceneVersion(), text.encode(), text, scene, LENS)

    def corner(x, y):
        return DraftCorner(at=CAMERA.pixels([x, y, 0]).round(1).tolist())

    chance, version = random.Random(form), opened(FORMS[form])
    comments = [line for line in FORMS[form].split("\n") if line.startswith("#")]
    for step in range(12):
        draft = version.draft.model_copy(deep=True, update={"mode": "metres"})
        draft.points = [point for point in draft.points if chance.random() < 0.8]
        for pixel, (x, y) in PAIRS:
            if tuple(pixel) not in [point.pixel for point in draft.points]:
                point = DraftPoint(pixel=pixel, metres=f"{x}, {y}")
                draft.points.insert(chance.randint(0, len(draft.points)), point)
        draft.shapes = [shape for shape in draft.shapes if chance.random() < 0.8]
        for lane in draft.parts("lane"):
            lane.name, lane.approach = f'{lane.name}"', chance.choice(["", "EB"])
            lane.corners = lane.corners[: chance.choice([3, 4])]
        kind, x = chance.choice(["lane", "stop"]), chance.uniform(20, 40)
        corners = [corner(x, 0), corner(x, 3), corner(x + 9, 3), corner(x + 9, 0)]
        new = DraftShape(kind=kind, approach="EB", corners=corners[: 4 if kind == "lane" else 2])
        new.name = f"# [{step}]" * (kind == "lane")
        draft.shapes.insert(chance.randint(0, len(draft.shapes)), new)
        wanted = SceneVersion(b"", to_scene(draft, LENS), draft)
        version = replace(wanted, data=edited(version, wanted))
        again = opened(version.data.decode())
        assert again.scene == wanted.scene == to_scene(again.draft, LENS)
        assert new.corners in [shape.corners for shape in again.draft.shapes]  # still as drawn
        assert [x for x in version.data.decode().split("\n") if x.startswith("#")] == comments


def test_a_scene_of_the_first_release_reopens_with_its_degrees_and_drawn_lanes(edit):
    tab = edit()
    type_points(tab, "degrees", typed := [in_degrees(*point) for point in POINTS])
    draw_lane(tab, 0)
    polygon, lines = save(tab).lanes[0].polygon, SCENE.read_text().split("\n")
    for n, line in enumerate(lines):
        if line.startswith("polygon"):
            lines[n] = f"polygon = {np.round(polygon, 3).tolist()}"
        elif line.startswith("# x is"):
            lines[n] = "# x is metres east of point 1, and y metres north of it."
    SCENE.write_text("\n".join(lines))
    tab = edit()
    assert typed_places(tab) == typed
    tab.keyboard.press("2")
    assert "typed" not in tab.inner_text(".row output")
