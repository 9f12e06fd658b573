"""Videos as cameras and editors write them. A stand-in network finds their white boxes."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from svbrd.extraction.store import read_clips
from svbrd.extraction.video.frames import frame_at, read_frames
from svbrd.trajectories.scene import Lane, Scene, write_scene
from tests.support.camera import write_mot
from tests.support.filmed_road import CAMERA, SMALL, boxes_of, car, mot, write_film

TIMES = np.arange(120) / 30
UNEVEN = np.append(np.arange(60) / 30, 2 + np.arange(24) / 12)
CARS = [car(speed=8)]


def tracks(name="clip"):
    return pd.read_parquet(f"out/{name}.tracks.parquet")


def lane(start, end):
    return Scene(lanes=[Lane(name="one", polygon=[(start, -2), (end, -2), (end, 2), (start, 2)])])


@pytest.mark.parametrize(
    ("name", "film"),
    [
        ("clip.mp4", {"times": TIMES * 1.001}),
        ("clip.mp4", {"times": UNEVEN}),
        ("clip.mkv", {"times": UNEVEN, "start": 582}),
        ("clip.ts", {"times": TIMES, "start": 582}),
        ("clip.mp4", {"times": TIMES, "start": 582}),
        ("clip.mp4", {"times": TIMES, "rotation": 90}),
        ("clip.mp4", {"times": TIMES, "rotation": 180}),
        ("clip.mp4", {"times": TIMES, "rotation": -90}),
        ("clip.mp4", {"times": TIMES, "shown": TIMES * 20.001 // 1 / 20 + 0.008}),
    ],
    ids=["29.97", "variable", "late mkv", "late ts", "late mp4", "90", "180", "270", "repeats"],
)
def test_each_frame_is_upright_and_at_its_own_time(extract, name, film):
    write_film(name, CARS, **film)
    extract(name)
    rows = tracks()
    assert rows["x"].to_numpy() == pytest.approx(16 + 8 * rows["t"], abs=0.4)
    assert rows["speed"].mean() == pytest.approx(8, abs=0.08)
    assert rows["jerk"].abs().max() < 0.4
    assert len(rows) > 28
    assert 35 <= len(extract.pictures) <= 42
    later = list(read_frames(Path(name)))[70]
    assert (frame_at(Path(name), later.t) == later.bgr()).all()


def test_a_car_that_is_also_boxed_as_a_truck_is_one_car(extract):
    write_film("clip.mp4", CARS, TIMES)
    extract("clip.mp4", "--mot")
    assert set(pd.read_parquet("out/.svbrd/clip/detections.parquet")["kind"]) == {"car", "truck"}
    assert set(tracks()["kind"]) == {"car"}
    assert mot("clip")["frame"].tolist() == list(range(1, 120, 3))


@pytest.mark.parametrize(("leaves", "most"), [(False, 75), (True, 125)], ids=["still", "windy"])
def test_a_queue_is_not_searched_and_not_lost(extract, leaves, most):
    queued = car(seconds=26, x=20, speed=[(0, 6), (3, 0), (23, 0), (26, 6)])
    write_film("clip.mp4", [queued], np.arange(260) / 10, leaves=leaves)
    extract("clip.mp4")
    rows = tracks()
    assert len(extract.pictures) <= most
    assert rows["vehicle"].nunique() == 1
    assert len(rows) > 245
    truth = np.interp(rows["t"], queued["t"], queued["speed"])
    assert rows["speed"].to_numpy() == pytest.approx(truth, abs=0.45)


def test_a_frozen_picture_is_not_a_stop(extract):
    write_film("clip.mp4", CARS, TIMES, shown=np.where(abs(TIMES - 2) < 0.55, TIMES[43], TIMES))
    extract("clip.mp4")
    assert tracks()["speed"].to_numpy() == pytest.approx(8, abs=0.25)


def test_the_detector_sees_the_lanes_unless_a_size_is_given(extract):
    write_film("clip.mp4", CARS, TIMES)
    write_scene(SMALL.scene(lane(30, 50)), Path("scene.toml"))
    extract("clip.mp4")
    height, width, _ = extract.pictures[0]
    assert height * width < 0.5 * 640 * 360
    assert tracks()["speed"].to_numpy() == pytest.approx(8, abs=0.3)
    extract("clip.mp4", "--image-size", 960)
    assert extract.pictures[0] == (544, 960, 3)
    assert tracks()["speed"].mean() == pytest.approx(8, abs=0.1)


def test_stored_boxes_serve_a_changed_scene_that_they_cover(extract):
    write_film("clip.mp4", CARS, TIMES)
    for start, end, status in ((30, 50, "extracted"), (31, 49, "retracked"), (16, 50, "extracted")):
        write_scene(SMALL.scene(lane(start, end)), Path("scene.toml"))
        assert extract("clip.mp4", "--json").json["clips"][0]["status"] == status
        assert bool(extract.pictures) == (status == "extracted")
        assert tracks().dropna(subset="lane")["x"].min() >= start - 1


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
@pytest.mark.parametrize("damage", ["text", "empty", "cut short", "overwritten"])
def test_a_damaged_file_gets_a_message_and_no_output(extract, name, damage):
    write_film(name, CARS, TIMES, leaves=True, movflags="faststart")
    data = Path(name).read_bytes()
    half = len(data) // 2
    broken = {
        "text": b"Minutes of the meeting\n" * 200,
        "empty": b"",
        "cut short": data[:half],
        "overwritten": data[:half] + bytes(4000) + data[half + 4000 :],
    }
    Path(name).write_bytes(broken[damage])
    error = extract(name, status=1).err
    assert name in error
    assert "damaged" in error
    assert not Path("out").exists()


def test_text_and_pictures_are_not_videos(extract):
    Path("notes.txt").write_text("Minutes of the meeting\n" * 2000)
    write_film("clip.mp4", CARS, TIMES)
    cv2.imwrite("still.png", frame_at(Path("clip.mp4")))
    for name in ("notes.txt", "still.png"):
        assert "not a video" in extract(name, status=1).err


def test_a_scene_for_another_frame_size_is_refused(extract):
    write_film("clip.mp4", CARS, TIMES)
    write_scene(CAMERA.scene(), Path("scene.toml"))
    assert "640x360 frames, but the scene is for" in extract("clip.mp4", status=1).err
    assert not Path("out").exists()


def test_given_boxes_take_their_times_from_their_video(extract):
    write_film("clip.mp4", CARS, UNEVEN)
    boxes = boxes_of(*CARS, fps=60, camera=SMALL).set_index("frame")
    boxes = boxes.loc[np.rint(UNEVEN * 60) + 1].assign(frame=np.arange(len(UNEVEN)) + 1)
    write_mot(boxes, "boxes.txt")
    extract("clip.mp4", "--detections", "boxes.txt")
    assert not extract.pictures
    assert tracks()["speed"].mean() == pytest.approx(8, abs=0.1)
    assert read_clips(Path("out"))[0].video == Path("clip.mp4").resolve()

    shutil.copy("boxes.txt", "out/clip.mot.txt")
    assert (
        "overwrite"
        in extract("clip.mp4", "--detections", "out/clip.mot.txt", "--mot", status=1).err
    )
