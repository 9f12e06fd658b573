"""A straight road with cars whose motion is known, as boxes or as a film."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd

from svbrd.trajectories.scene import write_scene
from tests.support.camera import EDGES, Camera, Detector, film, write_mot

CAMERA = Camera((0, -14, 13), (32, 0), view=65)
SMALL = Camera((0, -14, 13), (32, 0), view=65, size=(640, 360))
STEADY = Detector(noise=0.5, missed=0)


def car(name="a", start=0.0, seconds=5.0, x=16.0, y=0.0, speed=10.0, size=(4.5, 1.8, 1.5)):
    """Along the x axis. `speed` is a number, or a list of (seconds since the start, speed)."""
    since = np.arange(round(seconds * 50) + 1) / 50
    v = np.interp(since, *np.transpose(speed if isinstance(speed, list) else [(0, speed)]))
    travelled = np.append(0, np.cumsum((v[1:] + v[:-1]) / 2)) / 50
    return pd.DataFrame(
        {
            "vehicle": name,
            "t": start + since,
            "x": x + travelled,
            "y": y,
            "speed": np.abs(v),
            "heading": 180.0 * (v.mean() < 0),
            **dict(zip(("length", "width", "height"), size, strict=True)),
        }
    )


def boxes_of(*cars, fps=20, detector=STEADY, camera=CAMERA):
    return film(pd.concat(cars), camera, fps, 0, detector)


def extract_boxes(cli, boxes, *options, fps=20, scene=None, status=0):
    """Run the command on boxes, into the folder `out`, and return the track table."""
    write_mot(boxes, "boxes.txt")
    write_scene(scene or CAMERA.scene(), Path("scene.toml"))
    given = ("--detections", "boxes.txt", "--fps", fps, "--scene", "scene.toml", "--out", "out")
    ran = cli("extract", *given, "--mot", *options, status=status)
    return ran if status else pd.read_parquet("out/boxes.tracks.parquet")


def rejected(name="boxes"):
    return pd.read_csv(f"out/{name}.rejected.csv")["reason"].tolist()


def mot(name="boxes"):
    names = ["frame", "id", "left", "top", "width", "height"]
    return pd.read_csv(f"out/{name}.mot.txt", header=None, usecols=range(6), names=names)


def write_film(path, cars, times, shown=None, rotation=0, start=0.0, leaves=False, **options):
    """White boxes on black. The frame stamped `times[i]` shows the road at `shown[i]`."""
    boxes = boxes_of(*cars, fps=600, detector=Detector(noise=0, missed=0), camera=SMALL)
    edges, rows = np.rint(boxes[EDGES].to_numpy()).astype(int), boxes.groupby("frame").indices
    rng = np.random.default_rng(0)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", container_options=options) as container:
        rate = Fraction(1 / np.diff(times).mean()).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "12"})
        stream.width, stream.height = SMALL.size[::-1] if rotation % 180 else SMALL.size
        stream.codec_context.time_base = clock = Fraction(1, 30_000)
        if rotation:
            stream.set_display_rotation(rotation)
        for stamp, t in zip(times, times if shown is None else shown, strict=True):
            picture = np.zeros(SMALL.size[::-1], np.uint8)
            if leaves:
                picture[:40, :40] = rng.integers(0, 100, (4, 4)).repeat(10, 0).repeat(10, 1)
            for left, top, right, bottom in edges[rows.get(round(t * 600) + 1, [])]:
                picture[top:bottom, left:right] = 255
            stored = np.ascontiguousarray(np.rot90(picture, -rotation // 90))
            frame = av.VideoFrame.from_ndarray(stored, "gray")
            frame.pts, frame.time_base = round((start + stamp) / clock), clock
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def white_boxes(picture):
    """Stands in for the network: every white patch is a car, and a little less surely a truck."""
    _, _, patches, _ = cv2.connectedComponentsWithStats((picture[:, :, 1] > 160).astype(np.uint8))
    rows = [
        (x, y, x + width, y + height, score, kind)
        for x, y, width, height, _ in patches[1:]
        for kind, score in ((0, 0.8), (1, 0.9 if x % 7 == 0 else 0.5))
    ]
    return np.array(rows, float).reshape(-1, 6)
