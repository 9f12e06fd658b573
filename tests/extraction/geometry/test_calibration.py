from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svbrd.errors import InputError
from svbrd.extraction.geometry.calibration import calibrate_camera, check_points
from svbrd.extraction.geometry.lens import Lens
from svbrd.trajectories.scene import Scene, parse_scene, read_scene
from tests.support.camera import Camera
from tests.support.filmed_road import CAMERA, boxes_of, car, extract_boxes


def scene_of(pixels, world, size=CAMERA.size):
    pairs = zip(np.asarray(pixels).tolist(), np.asarray(world).tolist(), strict=True)
    points = [{"pixel": pixel, "world": ground} for pixel, ground in pairs]
    return parse_scene({"camera": {"image_size": list(size)}, "calibration": {"points": points}})


def pixels_of(world):
    return CAMERA.pixels(np.column_stack([world, np.zeros(len(world))]))


WORLD = np.array([(20, -5), (22, 9), (60, 12), (55, -9), (36, 2), (30, -6.5)])


@given(st.floats(4, 60), st.floats(1, 4), st.floats(0, 6.28), st.floats(30, 100), st.floats(-8, 8))
def test_the_camera_is_recovered_from_the_points(height, distance, bearing, view, roll):
    position = (distance * height * np.cos(bearing), distance * height * np.sin(bearing), height)
    camera = Camera(position, (0, 0), view, roll=roll, reach=8 * height)
    found = calibrate_camera(camera.scene())
    origin = np.append(found.origin, 0)
    assert found.camera_position + origin == pytest.approx(position, abs=0.01 * height)


@pytest.mark.parametrize("flip", [(1, 1), (1, -1)], ids=["utm", "left-handed"])
def test_utm_points_give_the_same_speeds(cli, flip):
    boxes, shift = boxes_of(car()), np.array([844_000, 5_673_000])
    plain = extract_boxes(cli, boxes, scene=scene_of(pixels_of(WORLD), WORLD))
    utm = extract_boxes(cli, boxes, scene=scene_of(pixels_of(WORLD), WORLD * flip + shift))
    both = plain.merge(utm, on="t")
    assert len(both) > 35
    assert both["speed_y"].to_numpy() == pytest.approx(both["speed_x"], abs=1e-3)
    assert both["x_y"].to_numpy() - shift[0] == pytest.approx(both["x_x"], abs=1e-3)


def test_residuals_are_reported(cli):
    pixels = pixels_of(WORLD)
    pixels[4, 0] += 6
    extract_boxes(cli, boxes_of(car()), scene=scene_of(pixels, WORLD))
    options = ("--detections", "boxes.txt", "--fps", 20, "--scene", "scene.toml", "--out", "out")
    residuals = cli("extract", *options, "--json").json["residuals"]
    assert np.argmax(residuals["pixels"]) == 4
    assert f"up to {max(residuals['pixels']):.1f} px" in cli("extract", *options).out


@pytest.mark.parametrize(
    ("world", "order", "message"),
    [
        ([(20, 0), (30, 0), (40, 0), (50, 0)], [0, 1, 2, 3], "collinear"),
        ([(20, 0), (30, 0), (40, 0), (30, 8)], [0, 1, 2, 3], "collinear"),
        (WORLD[:4], [1, 0, 2, 3], "beyond the horizon"),
        (WORLD, [0, 1, 2, 3, 5, 4], "Points 5 and 6 seem to be swapped"),
    ],
)
def test_a_bad_scene_is_refused_by_name(cli, world, order, message):
    scene = scene_of(pixels_of(world), np.array(world)[order])
    ran = extract_boxes(cli, boxes_of(car()), scene=scene, status=1)
    assert message in ran.err
    assert "scene.toml" in ran.err
    assert not Path("out").exists()


@pytest.mark.parametrize("clip", ["intersection-high", "intersection-low"])
def test_every_swap_in_a_real_scene_is_refused(shared, clip):
    real = calibrate_camera(read_scene(shared / "data" / "video" / f"{clip}.toml"))
    for a, b in combinations(range(len(real.world)), 2):
        world = real.world.copy()
        world[[a, b]] = world[[b, a]]
        with pytest.raises(InputError, match="swapped"):
            calibrate_camera(scene_of(real.pixels, world, real.image_size))


def test_a_mistyped_point_is_singled_out():
    world = WORLD.copy()
    world[4, 1] += 4
    assert list(check_points(pixels_of(WORLD), world, Lens(CAMERA.size)).suspects) == [4]
    assert not check_points(pixels_of(WORLD), WORLD, Lens(CAMERA.size)).doubt
    with pytest.raises(InputError, match="Check point 5"):
        calibrate_camera(scene_of(pixels_of(WORLD), world))


@pytest.mark.parametrize("metres", [4, -9, 45, 900])
def test_the_wrong_point_is_always_among_those_named(metres):
    pixels = pixels_of(WORLD) + np.random.default_rng(0).normal(0, 0.7, WORLD.shape)
    for index, axis in np.ndindex(WORLD.shape):
        world = WORLD.copy()
        world[index, axis] += metres
        check = check_points(pixels, world, Lens(CAMERA.size))
        assert index in check.suspects and str(index + 1) in (check.problem or check.doubt)


def test_degrees_and_missing_points_are_refused():
    with pytest.raises(InputError, match="not degrees"):
        calibrate_camera(scene_of(pixels_of(WORLD), WORLD / 111_000 + (13.7, 51.0)))
    with pytest.raises(InputError, match="svbrd scene"):
        calibrate_camera(Scene())
