"""A drawn, simulated street on which eight cars pass, one a second."""

import pandas as pd

from svbrd.api.extract import extract
from svbrd.trajectories.scene import Lane, Scene, StopLine, write_scene
from svbrd.trajectories.source import load
from tests.support.camera import Camera, write_mot
from tests.support.filmed_road import car
from tests.support.footage import write_clip

CAMERA = Camera((0, -14, 13), (32, 0), view=65, size=(640, 360), reach=60)
LANES = [
    Lane(name=name, approach="EB", polygon=[(-20, y), (90, y), (90, y + 4), (-20, y + 4)])
    for name, y in (("kerb", -2), ("outer", 2))
]
ROADS = Scene(lanes=LANES, stop_lines=[StopLine(approach="EB", line=[(40, -2), (40, 6)])])
AVS = ["1", "2", "3", "7"]  # tracks are numbered in the order in which the cars come


def make_street(folder):
    """`street.mp4` with its boxes and scene, extracted into `tracks`."""
    cars = [
        car(str(n), start=n - 1, seconds=3, x=18, y=4 * (n % 2))
        .iloc[::5]
        .assign(label="AV" if str(n) in AVS else "HDV")
        for n in range(1, 9)
    ]
    video = folder / "street.mp4"
    write_clip(pd.concat(cars), ROADS, video, CAMERA).to_parquet(folder / "street.parquet")
    write_scene(CAMERA.scene(ROADS), folder / "street.toml")
    extract_street(folder, folder / "tracks")


def extract_street(folder, out, video=None, **options):
    given = {"detections": folder / "street.txt", "scene": folder / "street.toml"} | options
    result = extract(video or folder / "street.mp4", out=out, **given)
    assert not result.failed


def extract_cars(folder, out, cars, video=None, halved=()):
    """Extract only these cars, by their numbers; of the `halved`, only the start of the pass."""
    boxes = pd.read_parquet(folder / "street.parquet")
    car = boxes["vehicle"].astype(int)
    write_mot(boxes[car.isin(cars) & ~(car.isin(halved) & (boxes["t"] > car + 0.75))], "some.txt")
    extract_street(folder, out, video, detections="some.txt")


def cars_in(out):
    """Each track's id, car and label ("" for none), as `discover` reads them."""
    rows = load(out).rows
    rows = rows.assign(car=rows["t"] - (rows["x"] - 18) / 10 + 1, label=rows.get("label", ""))
    tracks = rows.astype({"label": "str"}).groupby("vehicle")
    cars, labels = tracks["car"].median().round().astype(int), tracks["label"].first().fillna("")
    return list(zip(cars.index, cars, labels, strict=True))


def labels_by_car(out="tracks"):
    return {car: label for _, car, label in cars_in(out) if label}
