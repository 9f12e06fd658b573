"""A drawn, simulated street on which eight cars pass, one a second."""

import pandas as pd

from svbrd.api.extract import extract
from svbrd.trajectories.scene import Lane, Scene, StopLine, write_scene
from tests.support.camera import Camera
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
    write_clip(pd.concat(cars), ROADS, video, CAMERA)
    write_scene(CAMERA.scene(ROADS), folder / "street.toml")
    extract_street(folder, folder / "tracks")


def extract_street(folder, out, video=None, **options):
    given = {"detections": folder / "street.txt", "scene": folder / "street.toml"} | options
    result = extract(video or folder / "street.mp4", out=out, **given)
    assert not result.failed
