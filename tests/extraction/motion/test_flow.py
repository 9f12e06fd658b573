"""Motion from the picture, on simulated footage: features, a camera that moves, and odd pixels."""

from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
import pytest

from svbrd.extraction.video.frames import frame_at, probe
from svbrd.trajectories.scene import write_scene
from tests.support.camera import Camera, Detector, write_mot
from tests.support.filmed_road import boxes_of, car, extract_boxes, rejected
from tests.support.textured import write_textured

CAMERA = Camera((0, -14, 13), (32, 0), view=55, size=(960, 540))
ROUGH = Detector(noise=1.5, correlated=0.8, drift=0.5, missed=0, body="saloon")
BRAKING = car(x=19, y=-2, seconds=4, speed=[(0, 9), (4, 5)])
PARKED = [car(f"p{x}", x=x, y=6, seconds=4, speed=0) for x in (26, 36, 46)]


def run(cli, cars, camera=CAMERA, boxes=None, **film):
    """Film the cars, extract from the film and rough boxes, and return what was said and found."""
    write_textured(pd.concat(cars), camera, "clip.mp4", 10, **film)
    boxes = boxes_of(*cars, fps=10, detector=ROUGH, camera=camera) if boxes is None else boxes
    write_mot(boxes, "clip.txt")
    write_scene(camera.scene(), Path("scene.toml"))
    options = ("--detections", "clip.txt", "--scene", "scene.toml", "--out", "out")
    return cli("extract", "clip.mp4", *options).out, pd.read_parquet("out/clip.tracks.parquet")


def speed_error(rows):
    return (rows["speed"] - (9 - rows["t"])).abs().mean()


def acceleration_error(rows):
    return np.sqrt(((rows["accel"] + 1) ** 2).mean())


def test_the_video_beside_given_boxes_is_used_for_motion(cli):
    said, rows = run(cli, [BRAKING])
    assert speed_error(rows) < 0.1 and acceleration_error(rows) < 0.1
    assert "camera moved" not in said and "looks wrong" not in said
    cli("extract", "--detections", "clip.txt", "--fps", 10, "--scene", "scene.toml", "--out", "o")
    alone = pd.read_parquet("o/clip.tracks.parquet")
    assert rows["accel_noise"].median() < 0.7 * alone["accel_noise"].median()


def test_boxes_that_count_other_frames_than_the_video_are_measured_alone(cli):
    cars = [car(str(y), x=17 + y, y=y, seconds=4, speed=8) for y in (-3, 0.5, 4)]
    boxes = boxes_of(*cars, fps=10, detector=ROUGH, camera=CAMERA)
    assert "do not move with" not in run(cli, cars, boxes=boxes)[0]
    said, rows = run(cli, cars, boxes=boxes.assign(frame=boxes["frame"] - 10).query("frame > 0"))
    assert "do not move with what the video shows" in said
    assert rows.groupby("vehicle")["speed"].mean().tolist() == pytest.approx([8] * 3, abs=0.3)


def test_sway_is_taken_out_and_parked_cars_stay_parked(cli):
    said, rows = run(cli, [BRAKING, *PARKED], replace(CAMERA, sway=3))
    assert speed_error(rows) < 0.1 and acceleration_error(rows) < 0.15
    assert rejected("clip") == ["never moves"] * 3
    assert "The camera moved by up to" in said and "from the background" in said


def test_a_knock_is_taken_out(cli):
    boxes = boxes_of(BRAKING, fps=10, detector=ROUGH, camera=CAMERA)
    boxes.loc[boxes["t"] >= 2, ["left", "top", "right", "bottom"]] += np.array([30, -20, 30, -20])
    said, rows = run(cli, [BRAKING], boxes=boxes, knock=(2, 30, -20))
    assert rows["vehicle"].nunique() == 1 and rows["t"].max() > 3.4
    assert speed_error(rows) < 0.12 and "up to 36 px" in said


def test_a_camera_that_has_turned_since_the_calibration_is_registered_to_its_view(cli):
    run(cli, [BRAKING])
    cv2.imwrite("scene.view.jpg", frame_at(Path("clip.mp4")))
    boxes = boxes_of(BRAKING, fps=10, detector=ROUGH, camera=CAMERA)
    boxes[["top", "bottom"]] += 15
    said, rows = run(cli, [BRAKING], boxes=boxes, knock=(0, 0, 15))
    assert speed_error(rows) < 0.1 and "up to 15 px" in said


def test_a_box_that_slides_between_standing_cars_is_no_traffic(cli):
    sliding = car("ghost", x=26, y=6, seconds=4, speed=[(0, 0), (1, 0), (2, 2), (3, 0)])
    row = [car(f"p{x}", x=x, y=6, seconds=4, speed=0) for x in (26, 30.6)]
    _, rows = run(cli, row, boxes=boxes_of(sliding, fps=10, detector=ROUGH, camera=CAMERA))
    assert rows.empty and rejected("clip") == ["never moves"]


@pytest.mark.parametrize(
    "shift", [lambda t: (np.sin(2.5 * t), 3 * np.sin(2.5 * t)), lambda t: (6 * t, 0 * t)]
)
def test_with_boxes_alone_standing_vehicles_show_how_the_camera_moves(cli, shift):
    boxes = boxes_of(BRAKING, *PARKED, fps=20)
    boxes[["left", "top", "right", "bottom"]] += np.tile(np.transpose(shift(boxes["t"])), 2)
    rows = extract_boxes(cli, boxes)
    assert rejected() == ["never moves"] * 3
    assert speed_error(rows) < 0.1 and acceleration_error(rows) < 0.2


def test_a_queue_that_creeps_along_once_is_not_taken_for_the_camera(cli):
    creep = [(0, 0), (14, 0), (15, 0.5), (18, 0.5), (19, 0), (24, 0)]
    queue = [car(str(x), x=x, seconds=24, speed=creep) for x in (48, 54, 60, 66)]
    extract_boxes(cli, boxes_of(*queue, detector=Detector(noise=2)))
    assert "camera moved" not in Path("out/.svbrd/boxes/clip.json").read_text()


def grey_film(path, size, container=None, aspect=None, codec="libx264"):
    with av.open(path, "w", container) as file:
        stream = file.add_stream(codec, 10)
        stream.width, stream.height = size
        stream.pix_fmt = "yuvj420p"
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for _ in range(41):
            grey = np.full(size[::-1], 99, np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(grey, "gray")))
        file.mux(stream.encode())


@pytest.mark.parametrize("tagged", [True, False])
def test_pixels_twice_as_wide_as_high_leave_lengths_right(cli, tagged):
    cars = [car(str(x), x=x, y=y, seconds=4, speed=7) for x, y in ((18, -2), (30, -2), (24, 3))]
    boxes = boxes_of(*cars, fps=10, camera=CAMERA)
    boxes[["left", "right"]] /= 2
    write_mot(boxes, "clip.txt")
    points = CAMERA.scene().calibration.points
    typed = [f"{{pixel = [{p.pixel[0] / 2}, {p.pixel[1]}], world = {[*p.world]}}}" for p in points]
    scene = f"camera.image_size = [480, 540]\ncalibration.points = [{', '.join(typed)}]"
    Path("scene.toml").write_text(scene)
    grey_film("clip.mp4", (480, 540), aspect=2 if tagged else None)
    options = ("--detections", "clip.txt", "--scene", "scene.toml", "--out", "out")
    said = cli("extract", "clip.mp4", *options).out
    assert ("2.00 times as wide" in said) != tagged and "The camera is 13.0 m high" in said
    assert pd.read_parquet("out/clip.tracks.parquet")["length"].median() == pytest.approx(4.5, 0.08)
    cli("render", "out", "--end", 0.3)
    assert probe(Path("out/clip.annotated.mp4")).pixel_aspect == 2


def test_a_raw_stream_needs_its_rate(cli):
    grey_film("clip.mjpeg", CAMERA.size, "mjpeg", codec="mjpeg")
    write_mot(boxes_of(BRAKING, fps=10, camera=CAMERA), "clip.txt")
    write_scene(CAMERA.scene(), Path("scene.toml"))
    options = ("clip.mjpeg", "--detections", "clip.txt", "--scene", "scene.toml", "--out", "out")
    assert "Give --fps" in cli("extract", *options, status=1).err
    cli("extract", *options, "--fps", 10)
    assert speed_error(pd.read_parquet("out/clip.tracks.parquet")) < 0.15
