"""The calibration is checked against the traffic."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.camera import Detector
from tests.support.filmed_road import CAMERA, boxes_of, car, extract_boxes


def notes(cli, warp=np.array, speed=10):
    cars = [car(str(n), 2 * n, 45 / speed, y=3.5 * (n % 3 - 1), speed=speed) for n in range(6)]
    scene = CAMERA.scene(count=4)
    points = [
        p.model_copy(update={"world": tuple(warp(p.world).tolist())})
        for p in scene.calibration.points
    ]
    scene = scene.model_copy(
        update={"calibration": scene.calibration.model_copy(update={"points": tuple(points)})}
    )
    boxes = boxes_of(*cars, fps=10, detector=Detector(noise=1.5, body="saloon"))
    extract_boxes(cli, boxes, fps=10, scene=scene)
    return " ".join(json.loads(Path("out/.svbrd/boxes/clip.json").read_text())["notes"])


@pytest.mark.parametrize("speed", [10, 28])
def test_a_right_calibration_draws_no_note(cli, speed):
    assert notes(cli, speed=speed) == ""


@pytest.mark.parametrize("scale", [0.6, 1.6, 3.28])
def test_points_in_another_unit_show_in_the_vehicles_size(cli, scale):
    assert "the median vehicle is" in notes(cli, lambda world: np.multiply(world, scale))


@pytest.mark.parametrize("bend", [-0.003, 0.005])
def test_a_wrong_perspective_shows_in_vehicles_that_change_their_size(cli, bend):
    said = notes(cli, lambda world: np.divide(world, 1 + bend * (world[0] - 30)))
    assert "larger near pixel" in said


def test_a_slightly_wrong_perspective_shows_in_fast_traffic(cli):
    said = notes(cli, lambda world: np.divide(world, 1 - 0.0012 * (world[0] - 30)), speed=28)
    assert "6 of 6 vehicles gather speed" in said
