"""Another detector's boxes as input."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svbrd.api.extract import extract
from svbrd.extraction.boxes import edges_of, one_box_a_vehicle, overlap
from svbrd.extraction.store import tracked_boxes
from svbrd.trajectories.scene import write_scene
from tests.support.camera import EDGES, write_mot
from tests.support.filmed_road import CAMERA, SMALL, boxes_of, car, extract_boxes, mot

OPTIONS = ("--detections", "boxes.txt", "--fps", "20", "--scene", "scene.toml", "--out", "out")


def test_the_outputs_agree_on_frames_pixels_and_ids(cli):
    boxes = boxes_of(car(start=2), car("b", start=3, y=5))
    rows = extract_boxes(cli, boxes)
    assert mot()["frame"].min() == 41
    assert 2 <= rows["t"].min() < 2.5
    assert sorted(mot()["left"]) == pytest.approx(sorted(boxes["left"]), abs=0.006)
    summaries = Path("out/boxes.summaries.jsonl").read_text().splitlines()
    assert [json.loads(line)["vehicle"] for line in summaries] == ["1", "2"]
    assert set(tracked_boxes(Path("out"), "boxes")["vehicle"]) == set(rows["vehicle"]) == {"1", "2"}


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda lines: ["frame,id,x,y,w,h,conf,x,y,z", *lines],
        lambda lines: [line.replace(",", " ") for line in lines],
        lambda lines: [line.replace(",", ";").replace(".", ",") for line in lines],
        lambda lines: [line.rsplit(",", 4)[0] for line in lines],
        lambda lines: [line.rsplit(",", 4)[0] + ",-1" for line in lines],
        lambda lines: [line.rsplit(",", 4)[0] + ",87" for line in lines],
        lambda lines: [*reversed(lines), "", ""],
    ],
    ids=["header", "spaces", "semicolons", "no score", "score -1", "percent", "any order"],
)
def test_other_spellings_give_the_same_tracks(cli, rewrite):
    clean = extract_boxes(cli, boxes_of(car()))
    Path("boxes.txt").write_text("\n".join(rewrite(Path("boxes.txt").read_text().splitlines())))
    assert "1 extracted" in cli("extract", *OPTIONS).out
    pd.testing.assert_frame_equal(pd.read_parquet("out/boxes.tracks.parquet"), clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,-1,10,10,50,40,0.9", "frames count 1, 2, 3"),
        ("1,-1,10,10,50,40,0.9\n2,-1,10,10", "box 2 lacks a number"),
        ("1,-1,0.5,0.5,0.1,0.1,0.9", "fractions of the frame"),
        ("frame,id,x1,y1,x2,y2\n1,1,10,10,50,50", "corners"),
        ("Dear colleague", "not MOT text"),
    ],
)
def test_bad_boxes_get_a_message_and_no_output(cli, text, message):
    write_scene(CAMERA.scene(), Path("scene.toml"))
    Path("boxes.txt").write_text(text)
    error = cli("extract", *OPTIONS, status=1).err
    assert message in error
    assert "boxes.txt" in error
    assert not Path("out").exists()


def test_boxes_from_a_larger_frame_are_refused(cli):
    assert (
        "another frame size"
        in extract_boxes(cli, boxes_of(car()), scene=SMALL.scene(), status=1).err
    )


@pytest.mark.parametrize("count", [0, 1, 5])
def test_no_vehicle_is_a_normal_result(cli, count):
    rows = extract_boxes(cli, boxes_of(car()).head(count))
    assert rows.empty
    assert {"vehicle", "t", "speed"} <= set(rows)
    assert Path("out/boxes.summaries.jsonl").read_text() == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "Name a video"),
        (("--detections", "scene.toml"), "needs --fps"),
        (("--detections", "scene.toml", "--fps", "nan"), "--fps must be"),
        (("--detections", "absent.txt", "--fps", "10"), "absent.txt does not exist"),
        (("scene.toml", "--weights", "yolo26n.pt"), "yolo26n.pt does not exist"),
        (("scene.toml", "--image-size", "9"), "--image-size must be"),
        (("scene.toml", "--workers", "0"), "at least 1"),
        ((".",), "no video in"),
    ],
)
def test_mistaken_options(cli, options, message):
    write_scene(CAMERA.scene(), Path("scene.toml"))
    assert message in cli("extract", *options, *OPTIONS[4:], status=1).err


def test_a_box_of_no_frames_size_is_named(cli):
    write_scene(CAMERA.scene(), Path("scene.toml"))
    Path("boxes.txt").write_text("1,-1,10,10,50,50,0.9\n2,-1,10,10,1e308,1e308,0.9\n")
    assert "box 2 is far larger" in cli("extract", *OPTIONS, status=1).err


def test_a_file_that_extract_did_not_write_is_not_replaced(cli):
    Path("out").mkdir()
    Path("out/boxes.rejected.csv").write_text("mine")
    assert "--force" in extract_boxes(cli, boxes_of(car()), status=1).err
    assert len(extract_boxes(cli, boxes_of(car()), "--force"))


def test_given_boxes_need_neither_torch_nor_ultralytics():
    write_mot(boxes_of(car()), "boxes.txt")
    write_scene(CAMERA.scene(), Path("scene.toml"))
    command = [sys.executable, "-X", "importtime", "-c", "from svbrd.cli import main; main()"]
    done = subprocess.run(
        [*command, "extract", *OPTIONS], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "trackers" in imported
    assert not imported & {"torch", "ultralytics", "openvino"}


@given(st.integers(0, 1000))
def test_no_two_boxes_are_left_on_one_vehicle(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 25, (40, 2))
    boxes = pd.DataFrame(
        np.hstack([corners, corners + rng.uniform(30, 40, (40, 2))]), columns=EDGES
    )
    boxes = boxes.assign(frame=rng.integers(1, 4, 40), score=rng.random(40))
    for frame, kept in one_box_a_vehicle(boxes).groupby("frame"):
        assert np.triu(overlap(edges_of(kept)[:, None], edges_of(kept)), 1).max() < 0.75
        assert kept["score"].max() == boxes[boxes["frame"] == frame]["score"].max()


def test_from_boxes_through_discover_to_verdicts(cli):
    """Scripted drivers: every other one holds its speed, and the rest surge and ease off."""
    write_scene(CAMERA.scene(), Path("scene.toml"))
    rng, names = np.random.default_rng(0), [f"clip{number}" for number in range(5)]
    labels = pd.DataFrame({"vehicle": range(1, 17), "label": ["AV", "HDV"] * 8})
    for name in names:
        cars = []
        for vehicle, label in labels.to_numpy():
            t, swing = np.arange(0, 7, 0.1), 1.0 if label == "HDV" else 0.05
            speed = rng.uniform(6, 8) + swing * np.sin(2 * t + rng.uniform(0, 6))
            cars.append(car(vehicle, 8 * vehicle, 7, speed=np.column_stack([t, speed]).tolist()))
        write_mot(boxes_of(*cars, fps=10), f"{name}.txt")
        folder = "new" if name == names[-1] else "known"
        extract(detections=f"{name}.txt", fps=10, scene="scene.toml", out=folder)
    pd.concat(labels.assign(recording=name) for name in names[:-1]).to_csv(
        "known/labels.csv", index=False
    )

    cli("discover", "known", "--db", "rules.db", "--window", "pass", "--test-share", 0)
    cli("classify", "new/clip4.summaries.jsonl", "--db", "rules.db", "--out", "verdicts.csv")
    verdicts = pd.read_csv("verdicts.csv").merge(labels)
    assert len(verdicts) == 16
    assert (verdicts["verdict"] == verdicts["label"]).mean() > 0.85
