import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from svbrd.errors import InputError
from svbrd.extraction.geometry.calibration import calibrate_camera
from svbrd.extraction.geometry.lens import Lens
from svbrd.trajectories.scene import Lane, Scene, read_scene, write_scene
from svbrd.ui.scene.draft import SceneDraft, fit_draft
from svbrd.ui.scene.positions import as_typed, parse_degrees, parse_metres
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
from tests.support.street import CAMERA, extract_street


def test_a_drawn_scene_gives_true_speeds_and_reopens(edit, street):
    tab = edit()
    calibrate_by_rectangle(tab)
    settle(tab)
    assert re.search(r"The camera is (12.9|13.[01]) m high", tab.inner_text("#verdict"))
    assert tab.locator(".grid").count() > 10 and tab.is_visible("#above image")
    tab.keyboard.press("2")
    for y in (-2, 2):
        tab.keyboard.down("Shift")  # the second lane starts at a corner of the first
        click_ground(tab, CAMERA, (18, y), (50, y), (50, y + 4), (18, y + 4))
        tab.keyboard.up("Shift")
        tab.keyboard.type("\n<b>EB</b>\n")
    tab.keyboard.press("3")
    click_ground(tab, CAMERA, (40, -2), (40, 6))
    scene = save(tab)
    assert not tab.locator("#rows b b, #overlay b").count()
    assert np.allclose(scene.lanes[0].polygon, [(-2, 0), (30, 0), (30, 4), (-2, 4)], atol=0.15)
    assert scene.lanes[1].polygon[1] == scene.lanes[0].polygon[2]  # it snapped
    assert scene.stop_lines[0].approach == "<b>EB</b>"

    extract_street(street, "out", scene=SCENE)
    rows = pd.read_parquet("out/street.tracks.parquet")
    assert rows["speed"].median() == pytest.approx(10, abs=0.2)
    assert set(rows["lane"].dropna()) == {"Lane 1", "Lane 2"}

    tab = edit()
    assert (tab.input_value("#side-0"), tab.inner_text("#save")) == ("25", "Saved")
    tab.fill("#side-0", "50")  # lanes stay on the picture when the calibration is corrected
    tab.fill("#side-1", "16")
    assert np.allclose(save(tab).lanes[0].polygon[1], (60, 0), atol=0.3)
    assert read_scene(Path("scene.toml.bak")) == scene


def test_a_wrong_point_is_flagged_and_blocks_saving_until_it_is_dragged_right(edit):
    tab = edit()
    type_points(tab, "metres", [*map(as_typed, POINTS[:5]), "27, 2"])
    assert tab.inner_text(".row.suspect b") == "6" and "point 6" in tab.inner_text("#verdict")
    assert float(tab.inner_text(".row.suspect output").split()[2]) == pytest.approx(6, abs=0.1)
    tab.click("#done")
    assert "Check point 6" in tab.wait_for_selector("#failure").inner_text()
    assert not SCENE.exists() and not tab.done.is_set()

    drag(tab, (33, 2), (27, 2))
    settle(tab)
    assert not tab.locator(".suspect").count() and "agree within 0." in tab.inner_text("#verdict")
    tab.keyboard.press("Control+z")  # the whole drag is one step
    tab.wait_for_selector(".row.suspect")
    tab.keyboard.press("Control+Shift+z")
    settle(tab)
    tab.reload()  # loses nothing
    settle(tab)
    tab.click("#done")
    tab.wait_for_selector("body.ended")
    assert read_scene(SCENE).calibration.points[5].world == (27, 2)
    assert tab.done.wait(5)


def test_latitudes_and_longitudes_become_metres_and_reopen_as_typed(edit):
    typed = [in_degrees(*point) for point in POINTS[:5]]
    tab = edit()
    type_points(tab, "degrees", typed)
    world = [point.world for point in save(tab).calibration.points]
    assert np.allclose(world, np.subtract(POINTS[:5], POINTS[0]), atol=0.03)
    tab = edit()
    assert typed_places(tab) == typed

    for field, text in zip(tab.locator(".row input").all(), typed, strict=True):
        field.fill(", ".join(text.split(", ")[::-1]))
    settle(tab)
    assert "Latitude comes first" in tab.inner_text("#verdict")


def test_zooming_makes_clicks_exact_and_corners_can_be_added_moved_and_removed(edit):
    tab = edit()
    calibrate_by_rectangle(tab)
    tab.keyboard.press("2")
    tab.mouse.move(*spot(tab, CAMERA, 42, 0))
    assert tab.is_visible("#magnifier")
    before = tab.locator("#frame").bounding_box()["width"]
    tab.keyboard.type("++")
    assert tab.locator("#frame").bounding_box()["width"] > 1.9 * before
    click_ground(tab, CAMERA, (30, -2), (40, -2), (40, 2), (30, 2), (30, -2))
    drag(tab, (34.5, -2), (35, -5))  # the middle of an edge, as perspective places it
    assert np.allclose(save(tab).lanes[0].polygon[1], (15, -3), atol=0.1)
    tab.keyboard.press("Shift+ArrowUp")
    assert save(tab).lanes[0].polygon[1][0] > 15.2
    tab.keyboard.press("Delete")
    assert len(save(tab).lanes[0].polygon) == 4
    drag(tab, (40, 2), (35, -5))
    settle(tab)
    assert "edges cross" in tab.inner_text("#verdict")
    tab.keyboard.press("?")
    assert tab.is_visible("#help")


def test_a_corner_that_is_clicked_again_keeps_its_number_and_the_sides_their_lengths(edit):
    tab = edit()
    calibrate_by_rectangle(tab)
    before = save(tab)
    for corners in ([0], [2, 0]):
        for index in sorted(corners):
            tab.mouse.click(*spot(tab, CAMERA, *RECTANGLE[index]), button="right")
        settle(tab)
        assert "Click corner 1" in tab.inner_text("#verdict")
        click_ground(tab, CAMERA, *(RECTANGLE[index] for index in corners))
        assert save(tab) == before


def test_a_calibration_that_no_camera_could_give_is_not_green_or_saved_unasked(edit):
    tab = edit()
    click_ground(tab, CAMERA, *RECTANGLE)
    tab.keyboard.type("8\n25\n")
    tab.click("#done")
    settle(tab)
    assert "No real camera" in tab.inner_text("#verdict .bad") and not tab.locator(".good").count()
    assert "Save anyway" in tab.inner_text("#notice") and not SCENE.exists()
    tab.click("text=Exchange the sides")
    assert save(tab).calibration.points[2].world == (25, 8) and tab.is_visible(".good")


def test_a_wrong_latitude_or_longitude_is_the_one_that_is_named(edit):
    typed, tab = [in_degrees(*point) for point in POINTS], edit()
    type_points(tab, "degrees", [typed[0].replace("-", ""), *typed[1:]])
    assert re.fullmatch(r"Point 1: \D*", tab.inner_text("#verdict"))
    assert tab.locator("[aria-invalid=true]").count() == 1
    fields = tab.locator(".row input").all()
    fields[0].fill(typed[0])
    for number, (field, text) in enumerate(zip(fields, typed, strict=True), start=1):
        at = -4 if text[-4] != text[-3] else -5
        field.fill(text[:at] + text[at + 1] + text[at] + text[at + 2 :])
        press(tab, "Control+s")
        assert str(number) in tab.locator(".suspect b").all_inner_texts() and not SCENE.exists()
        field.fill(text)


def test_editing_with_a_real_hand(edit):
    tab = edit()
    calibrate_by_rectangle(tab)
    tab.keyboard.press("2")
    click_ground(tab, CAMERA, (20, -2), (40, -2), (40, 2), (20, 2))
    x, y = spot(tab, CAMERA, 20, 2)
    tab.mouse.click(x + 1, y + 1)  # the second half of a double click
    tab.keyboard.type("EB\n")
    click_ground(tab, CAMERA, (20, 6), (20, 2), (40, 2), (40, 6))
    tab.keyboard.type("\n3")
    assert tab.get_attribute("#tool-stop", "aria-pressed") == "true"
    click_ground(tab, CAMERA, (40, 2), (40, 6))
    before = save(tab)
    assert [(len(lane.polygon), lane.approach) for lane in before.lanes] == [(4, "EB")] * 2

    tab.click("#time")
    tab.keyboard.press("2")
    click_ground(tab, CAMERA, (40, 2))
    assert not tab.locator(".sketch").count() and tab.locator(".handle.chosen").count() == 1
    tab.keyboard.press("Shift+ArrowUp")
    scene = save(tab)
    corner = scene.lanes[0].polygon[2]
    assert corner == scene.lanes[1].polygon[2] == scene.stop_lines[0].line[0]
    assert corner != before.lanes[0].polygon[2]


@pytest.mark.parametrize("width", [1280, 640])
def test_no_field_cuts_off_its_text(edit, width):
    tab = edit(size=(width, 720))
    cut = "fields => fields.filter((f) => f.scrollWidth > f.clientWidth).map((f) => f.value)"
    type_points(tab, "metres", [f"{621_234.567 + x}, {3_349_876.543 + y}" for x, y in POINTS])
    assert not tab.locator(".row input").evaluate_all(cut)
    draw_lane(tab, 0, "\nEastbound-left\n")
    tab.fill(".row .name", "EB-Through-1")
    assert not tab.locator(".row input").evaluate_all(cut)


def test_overlays_bend_with_a_fitted_lens_and_the_page_says_so(edit):
    wide = replace(CAMERA, fisheye=True, view=100)
    lane = Lane(name="near", polygon=[(13, 8), (13, -14), (17, -14), (17, 8)])
    write_scene(wide.scene(Scene(lanes=[lane]), count=5), SCENE)
    assert "6 or more points" in edit().inner_text("#verdict")

    write_scene(wide.scene(Scene(lanes=[lane]), count=12), SCENE)
    tab = edit()
    assert re.search(r"draws the corners in by 3\d% was fitted", tab.inner_text("#verdict"))
    stage = tab.locator("#stage").bounding_box()
    corners = [pair.split(",") for pair in tab.get_attribute("#overlay .lane", "points").split()]
    drawn = shapely.LinearRing(np.array(corners, float) + np.array([stage["x"], stage["y"]]))
    edge = [spot(tab, wide, 13, y) for y in range(-14, 9)]
    assert shapely.distance(shapely.points(edge), drawn).max() < 1
    assert shapely.distance(shapely.points(edge), shapely.LineString(edge[::22])).max() > 5


@pytest.mark.parametrize("fisheye", [False, True])
def test_half_width_frames_are_shown_and_fitted_as_extract_does(edit, fisheye):
    camera = replace(CAMERA, fisheye=fisheye, view=100)
    world = [point.world for point in camera.scene(count=12).calibration.points]
    tab = edit(still_clip("half.mp4", np.zeros((360, 320, 3), np.uint8), pixel_aspect=2))
    box = tab.locator("#frame").bounding_box()
    assert box["width"] / box["height"] == pytest.approx(16 / 9, abs=0.01)
    tab.select_option("#mode", "metres")
    for point in world:
        click_ground(tab, camera, point)
        tab.keyboard.type(f"{point[0]:.2f}, {point[1]:.2f}\n")
    lens, verdict = calibrate_camera(save(tab), pixel_aspect=2).lens, tab.inner_text("#verdict")
    assert re.search(r"The camera is (12.[89]|13.[012]) m high", verdict)
    assert lens.distorts == fisheye == (f"in by {lens.corner_shrink:.0%} was fitted" in verdict)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 3, 2, 1]])
def test_a_rectangle_is_never_a_mirror_image(order):
    points = [{"pixel": CAMERA.pixels([*RECTANGLE[i], 0]).tolist()} for i in order]
    draft = SceneDraft(points=points, sides=("25", "8") if order[1] == 1 else ("8 m", "25,0"))
    fit = fit_draft(draft, Lens(CAMERA.size)).check.fit
    a, b, c = fit.to_ground(CAMERA.pixels([(30, 0, 0), (31, 0, 0), (30, 1, 0)]))
    assert np.linalg.det([b - a, c - a]) == pytest.approx(1)


@pytest.mark.parametrize(
    "text", ["1.5, -3", "1.5,-3", "1.5 -3", "1,5; -3", "1,5 -3", "(1.5\t\u22123)"]
)
def test_metres_as_people_type_them(text):
    assert parse_metres(text) == (1.5, -3)


@pytest.mark.parametrize("text", ["", "1", "1,5,3", "1 2 3", "nan 1", "1e999 1", "9" * 200])
def test_unclear_metres_are_refused(text):
    with pytest.raises(InputError):
        parse_metres(text)


@pytest.mark.parametrize(
    "text", ["30.25, -97.75", "30°15'00\"N 97°45'00.0\"W", "30.25° n, 97.75° w"]
)
def test_degrees_as_maps_give_them(text):
    assert parse_degrees(text) == (30.25, -97.75)


@given(st.floats(-1e7, 1e7), st.floats(-1e7, 1e7))
def test_a_position_reads_back(x, y):
    assert parse_metres(as_typed((x, y))) == pytest.approx((x, y), abs=1e-9)


def test_a_file_that_is_no_scene_of_this_video_is_left_alone(cli, street):
    video = shutil.copy(street / "street.mp4", "clip.mp4")
    assert "not UTF-8" in cli("scene", video, "--scene", video, status=1).err
    Path("clip.toml").write_text("[camera]\nimage_size = [1920, 1080]\n")
    assert "is for 1920x1080 frames" in cli("scene", video, status=1).err
    assert "not a video" in cli("scene", "clip.toml", status=1).err
