"""How well two runs of `svbrd extract` agree on real footage, for which no truth is known.

python -m benchmarks.video_real
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from docs.generate import rewrite, table
from svbrd.api.extract import extract
from tests.support.real_clips import scene_of

# The first pair was used in development.
PAIRS = [
    ("intersection-high", 960, 1280),
    ("intersection-high", 1088, 1440),
    ("motorway", 960, 1280),
]


def rows_of(shared, clip, size):
    video, weights = shared / f"data/video/{clip}.mp4", shared / "models/yolo26n-test-only.pt"
    with TemporaryDirectory() as out:
        extract(video, scene=scene_of(video), weights=weights, image_size=size, out=out)
        rows = pd.read_parquet(Path(out, f"{clip}.tracks.parquet"))
    return rows.assign(tick=(rows["t"] * 10).round())


def agreement(first, second):
    """Over the rows that have a row of the other run within 2 m at the same instant."""
    both = first.merge(second, on="tick")
    both = both[np.hypot(both["x_x"] - both["x_y"], both["y_x"] - both["y_y"]) < 2]
    apart = {name: both[f"{name}_x"] - both[f"{name}_y"] for name in ("speed", "accel")}
    over_noise = [
        np.sqrt(np.mean(values**2 / (both[f"{name}_noise_x"] ** 2 + both[f"{name}_noise_y"] ** 2)))
        for name, values in apart.items()
    ]
    return [
        f"{both['vehicle_x'].nunique()}",
        f"{apart['speed'].abs().mean():.3f}",
        f"{np.sqrt(np.mean(apart['accel'] ** 2)):.3f}",
        "{:.1f}, {:.1f}".format(*over_noise),
    ]


def main():
    shared = Path(os.environ["SVBRD_TEST_DATA"])
    rows = [
        [f"`{clip}.mp4`", f"{a} and {b}", *agreement(*(rows_of(shared, clip, s) for s in (a, b)))]
        for clip, a, b in PAIRS
    ]
    headers = ["Real clip", "`--image-size`", "Vehicles", "Speed, mean absolute difference, m/s"]
    headers += ["Acceleration, RMS difference, m/s²", "Difference over stated noise"]
    rewrite("video.md", "real", table(headers, rows))


if __name__ == "__main__":
    main()
