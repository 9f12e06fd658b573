"""Lens distortion is fitted where the calibration points show it, and only there."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svbrd.extraction.geometry.calibration import calibrate_camera
from svbrd.extraction.geometry.lens import Lens
from tests.support.camera import Camera
from tests.support.filmed_road import boxes_of, car, extract_boxes

WIDE = Camera((35, -16, 9), (35, 0), view=100, fisheye=True, reach=40)


@given(st.floats(-0.5, 0.05), st.floats(-0.1, 0.1), st.sampled_from([1, 2]), st.integers(0, 99))
def test_distorting_undoes_undistorting(k1, k2, aspect, seed):
    lens = Lens((960, 540), aspect, k1, k2)
    pixels = np.random.default_rng(seed).uniform(0, lens.image_size, (20, 2))
    assert lens.distort(lens.undistort(pixels)) == pytest.approx(pixels, abs=0.01)


def test_a_corner_moves_as_the_division_model_says():
    corner = Lens((800, 600), k1=-0.2).undistort(np.array([800.0, 600.0]))
    assert corner == pytest.approx([400 + 400 / 0.8, 300 + 300 / 0.8])


@pytest.mark.parametrize(("count", "click_noise", "within"), [(6, 0, 0.1), (12, 1, 0.15)])
def test_a_steady_car_is_steady_through_a_wide_lens(cli, count, click_noise, within):
    boxes = boxes_of(car(x=19, speed=8, seconds=4), camera=WIDE)
    rows = extract_boxes(cli, boxes, scene=WIDE.scene(click_noise=click_noise, count=count))
    assert rows["speed"].to_numpy() == pytest.approx(8, abs=within)
    assert rows["length"].iloc[0] == pytest.approx(4.5, abs=0.3)


@pytest.mark.parametrize("count", [6, 12])
def test_careless_clicks_are_seldom_taken_for_a_lens(count):
    plain = replace(WIDE, fisheye=False)
    scenes = [plain.scene(click_noise=2, seed=seed, count=count) for seed in range(40)]
    assert sum(calibrate_camera(scene).lens.distorts for scene in scenes) <= 2
