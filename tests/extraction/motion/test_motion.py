"""From boxes to motion, through the command, against the truth of a virtual camera."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from svbrd.trajectories.signals import SIGNALS
from tests.extraction.geometry.test_calibration import scene_of
from tests.support import box_accuracy
from tests.support.camera import EDGES, Camera, Detector
from tests.support.filmed_road import CAMERA, STEADY, boxes_of, car, extract_boxes, mot, rejected
from tests.support.scoring import stock_byte_track

BUS = (12.0, 2.5, 3.2)


def test_simulated_traffic_meets_the_targets_and_beats_the_baselines():
    case = box_accuracy.Case(Camera((-30, -25, 13)), fps=15)
    found = box_accuracy.score(case, seed=9, seconds=30)
    assert found["speed MAE"] < 0.07 < found["paper speed MAE"]
    assert found["accel RMSE"] < 0.16 < found["paper accel RMSE"]
    assert found["IDF1"] > found["stock IDF1"]
    assert found["covered"] > 0.6
    assert 0.3 < found["speed z"] < 1.3


@pytest.mark.parametrize("size", [(4.0, 1.7, 1.4), BUS])
def test_the_position_is_the_centre_on_the_ground(cli, size):
    rows = extract_boxes(cli, boxes_of(car(size=size)))
    assert rows["speed"].to_numpy() == pytest.approx(10, abs=0.1)
    assert rows["x"].to_numpy() == pytest.approx(16 + 10 * rows["t"], abs=0.3)
    assert rows["y"].to_numpy() == pytest.approx(0, abs=0.15)
    assert rows["length"].iloc[0] == pytest.approx(size[0], abs=0.4)


def test_a_box_cut_by_the_edge_keeps_its_id_and_gives_no_acceleration(cli):
    boxes = boxes_of(car(x=45, speed=-8, seconds=6))
    cut = boxes[(boxes["bottom"] > 1078) | (boxes["left"] < 2)]
    rows = extract_boxes(cli, boxes)
    assert len(cut) > 5
    assert len(mot()) == len(boxes)
    assert mot()["id"].nunique() == 1
    assert rows["t"].max() < cut["t"].min()
    assert rows["accel"].abs().max() < 0.2


@pytest.mark.parametrize("taller", [0.03, 0.5])
def test_one_vehicle_boxed_twice_is_one_track(cli, taller):
    boxes = boxes_of(car())
    top = boxes["top"] - taller * (boxes["bottom"] - boxes["top"])
    twice = boxes.assign(score=0.5, right=boxes["right"] + 3, top=top)
    rows = extract_boxes(cli, pd.concat([boxes, twice]))
    assert rows["vehicle"].nunique() == 1
    assert len(mot()) == len(boxes)


def test_a_car_hidden_by_a_bus_keeps_its_id(cli):
    hidden = car("car", x=13, y=1, speed=7, seconds=8)
    bus = car("bus", x=30, y=-2.2, speed=1.5, seconds=8, size=(12, 2.5, 4))
    boxes = boxes_of(hidden, bus)
    assert boxes[boxes["vehicle"] == "car"]["t"].diff().max() > 1.5
    rows = extract_boxes(cli, boxes)
    assert mot()["id"].nunique() == 2
    assert sorted(rows.groupby("vehicle")["speed"].median().round(1)) == [1.5, 7]


def test_an_id_that_jumps_to_oncoming_traffic_is_split(cli):
    going, coming = car("a", seconds=3), car("b", start=3.05, seconds=3, x=46, y=0.8, speed=-10)
    boxes = boxes_of(going, coming)
    assert stock_byte_track(boxes, 20).nunique() == 1
    rows = extract_boxes(cli, boxes)
    assert rows.groupby("vehicle")["vx"].median().tolist() == pytest.approx([10, -10], abs=0.2)
    assert rows["accel"].abs().max() < 0.5


def test_waiting_at_red_is_kept_and_parking_is_not(cli):
    waits = car("waits", x=30, seconds=43, speed=[(40, 0), (43, 6)])
    rows = extract_boxes(cli, boxes_of(waits, car("parked", 0, 43, 40, 6, 0), fps=10), fps=10)
    assert rejected() == ["never moves"]
    assert rows["t"].max() - rows["t"].min() > 42
    assert rows[rows["t"] < 39]["speed"].max() < 0.02
    assert rows["heading"].abs().max() < 10
    assert mot()["id"].nunique() == 2


def test_a_car_hidden_in_a_queue_is_the_same_car_afterwards(cli):
    boxes = boxes_of(car(seconds=28, speed=[(0, 8), (4, 0), (24, 0), (28, 8)]), fps=10)
    rows = extract_boxes(cli, boxes[~boxes["t"].between(6, 22)], fps=10)
    assert rows["vehicle"].nunique() == 1
    assert rows[rows["t"].between(6, 22)]["speed"].max() < 0.05


def test_boxes_beyond_the_horizon_are_flagged(cli):
    level = Camera((0, -14, 6), (90, 0))
    road = boxes_of(car(x=30, y=-6), camera=level)
    sky = road.assign(
        left=road["frame"] * 5.0, top=100.0, right=road["frame"] * 5.0 + 60, bottom=140.0
    )
    rows = extract_boxes(cli, pd.concat([road, sky]), scene=level.scene())
    assert rejected() == ["beyond the horizon"]
    assert rows["speed"].to_numpy() == pytest.approx(10, abs=0.3)
    assert mot()["id"].nunique() == 2


def test_an_impossible_speed_is_set_aside_and_not_clamped(cli):
    rows = extract_boxes(
        cli,
        boxes_of(car(speed=90, x=20, seconds=1.3), fps=100, camera=replace(CAMERA, reach=200)),
        fps=100,
    )
    assert rows.empty
    assert rejected() == ["impossible speed"]


@pytest.mark.parametrize("source_fps", [20, 25, None], ids=["20 as 30", "25 as 30", "held"])
@pytest.mark.parametrize("jitter", [0, 0.1], ids=["copied", "encoded again"])
def test_a_repeated_frame_is_no_new_observation(cli, source_fps, jitter):
    boxes = boxes_of(car(speed=14, seconds=4), fps=source_fps or 30).set_index("frame")
    shown = np.arange(120)
    source = shown * source_fps // 30 if source_fps else shown - (shown % 3 == 2)
    boxes = boxes.loc[source + 1].assign(frame=shown + 1)
    boxes[EDGES] += np.random.default_rng(0).normal(0, jitter, (120, 4))
    rows = extract_boxes(cli, boxes, fps=30)
    assert rows["speed"].to_numpy() == pytest.approx(14, abs=0.1)
    assert rows["jerk"].abs().max() < 0.2
    assert rows["speed_noise"].median() < 0.08
    assert len(mot()) == 120


def test_noise_follows_the_boxes_and_the_distance(cli):
    braking = car(seconds=6, speed=[(2, 11), (4, 7)])
    fine, coarse = (
        extract_boxes(cli, boxes_of(braking, detector=replace(STEADY, noise=noise)))
        for noise in (0.5, 10)
    )
    limit = SIGNALS["jerk"].noise_limit
    assert fine["jerk_noise"].median() < limit < coarse["jerk_noise"].median()
    assert fine["accel"].min() == pytest.approx(-2, abs=0.5)
    near, far = (fine[fine["t"].between(t, t + 1)]["speed_noise"].mean() for t in (1, 4))
    assert 1.3 * near < far


def test_a_box_shortened_by_a_nearer_vehicle_does_not_move_the_car(cli):
    boxes = boxes_of(car())
    behind = boxes["t"].between(2, 2.8)
    boxes.loc[behind, "bottom"] -= 0.4 * (boxes["bottom"] - boxes["top"])
    rows = extract_boxes(cli, boxes)
    assert rows["vehicle"].nunique() == 1
    assert rows["speed"].to_numpy() == pytest.approx(10, abs=0.15)


def test_boxes_that_outline_no_body_fall_back_to_their_bottom_edge(cli):
    boxes = boxes_of(car(x=20), detector=Detector(noise=0, missed=0))
    feet = CAMERA.pixels(np.column_stack([20 + 10 * boxes["t"], np.zeros((len(boxes), 2))]))
    boxes[EDGES] = np.tile(feet, 2) + np.array([-40, -50, 40, 0])
    rows = extract_boxes(cli, boxes)
    assert rows["x"].to_numpy() == pytest.approx(20 + 10 * rows["t"], abs=0.02)
    assert rows["speed"].to_numpy() == pytest.approx(10, abs=0.02)


def test_a_view_without_perspective_uses_the_bottom_edge(cli):
    corners = np.array([(0, 0), (1920, 0), (1920, 1080), (0, 1080)])
    left = 100 + 10.0 * np.arange(100)
    boxes = pd.DataFrame({"left": left, "top": 500, "right": left + 90, "bottom": 540, "score": 1})
    rows = extract_boxes(
        cli, boxes.assign(frame=range(1, 101)), scene=scene_of(corners, corners / 20)
    )
    assert rows["speed"].to_numpy() == pytest.approx(10, abs=1e-3)
    assert rows["y"].to_numpy() == pytest.approx(27, abs=1e-3)


@pytest.mark.parametrize(("fps", "speed"), [(5, 22), (2, 8)])
def test_few_boxes_a_second_still_make_one_track(cli, fps, speed):
    cars = [car(name, start, 6, 10, y, speed) for name, start, y in (("a", 0, 0), ("b", 1, 3.5))]
    rows = extract_boxes(cli, boxes_of(*cars, fps=fps), fps=fps)
    assert rows["vehicle"].nunique() == 2
    assert rows["speed"].to_numpy() == pytest.approx(speed, abs=0.4)


@pytest.mark.parametrize("body", ["block", "saloon"])
def test_a_view_from_the_side_gives_no_false_scale(cli, body):
    side = Camera((40, -30, 13), (40, 2), 80)
    cars = [car(n, 2 * n, 5, 5, 3.2 * (n % 2), 15) for n in range(8)]
    boxes = boxes_of(*cars, camera=side, detector=Detector(body=body))
    assert extract_boxes(cli, boxes, scene=side.scene())["speed"].mean() == pytest.approx(
        15, abs=0.08
    )
