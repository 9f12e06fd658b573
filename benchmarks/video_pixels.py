"""Accuracy of `svbrd extract` through the pixels: rendered, encoded footage of known motion.

    python -m benchmarks.video_pixels [--keep FOLDER]

Vehicles drive real speed profiles from OpenACC. Seeds below 100 were used in development.
"""

import argparse
import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from docs.generate import rewrite, table
from svbrd.api.extract import extract
from tests.support import intersection
from tests.support.camera import Camera, Detector, film, write_mot
from tests.support.scoring import beside_truth, errors, with_ticks
from tests.support.textured import write_textured

FPS, SEEDS, SECONDS = 30, (101, 102), 30
BOXES = Detector(noise=2, correlated=0.8, drift=0.5, shrinks=True, body="saloon")
_LANES = (-5.25, -1.75, 1.75, 5.25)


@dataclass(frozen=True)
class Case:
    camera: Camera
    points: int = 6
    junction: bool = False
    click_noise: float = 0.5  # px


_ROADSIDE = Camera((0, -14, 13), (32, 0), view=65)
CASES = {
    "still": Case(_ROADSIDE),
    "3 px of sway": Case(replace(_ROADSIDE, sway=3)),
    "100 degree lens": Case(Camera((15, -18, 11), (30, 0), 100, fisheye=True, reach=55), 12),
    "junction": Case(Camera((24, -21, 13), (-3, 4), view=70, roll=1.5), junction=True),
}


@cache
def _profiles():
    """Speeds of town traffic, 20 s at a time. Smoothing over 0.3 s takes the GNSS noise out."""
    rows = pd.read_parquet(Path(os.environ["SVBRD_TEST_DATA"]) / "data/openacc/benchmark.parquet")
    t, speed = (
        rows[name].to_numpy()[: len(rows) // 200 * 200].reshape(-1, 200) for name in ("t", "speed")
    )
    town = (np.abs(np.diff(t) - 0.1) < 0.01).all(axis=1) & (speed.min(axis=1) > 2)
    return gaussian_filter1d(speed[town & (speed.max(axis=1) < 16)], 3, mode="nearest")


def road_traffic(seed, seconds):
    """Four lanes. A vehicle enters when it would keep clear of the one before it."""
    rng, passes = np.random.default_rng(seed), []
    for y in _LANES:
        start, ahead = rng.integers(-120, -80), None
        while start < 10 * seconds:
            speed, way = rng.choice(_profiles()), -np.sign(y)
            along = np.append(0, np.cumsum(speed[1:] + speed[:-1])) / 20
            gap = (
                np.inf
                if ahead is None
                else (ahead - pd.Series(along, start + np.arange(200))).min()
            )
            if not gap < 14 and along[-1] > 125:
                size = (
                    (11, 2.5, 3.2)
                    if rng.random() < 0.06
                    else rng.normal((4.5, 1.8, 1.5), (0.3, 0.06, 0.1))
                )
                t = (start + np.arange(200)) / 10
                columns = {"t": t, "x": 35 + way * (along - 60), "y": y + rng.normal(0, 0.2)}
                columns |= {
                    "speed": speed,
                    "accel": np.gradient(speed, 0.1),
                    "heading": 90 - 90 * way,
                }
                columns |= dict(zip(("length", "width", "height"), size, strict=True))
                passes.append(pd.DataFrame({"vehicle": str(len(passes)), **columns}))
                ahead, start = pd.Series(along, start + np.arange(200)), start + 25
            start += rng.integers(2, 10)
    rows = pd.concat(passes)
    rows = rows[rows["t"].between(0, seconds)]
    return rows[rows.groupby("vehicle")["t"].transform("size") > 3]


def score(name, seed, seconds, folder, video=True, rate=FPS):
    """The errors of one clip: from its video and `rate` boxes a second, or from the boxes alone."""
    case = CASES[name]
    truth = with_ticks((intersection.simulate if case.junction else road_traffic)(seed, seconds))
    clip = folder / f"{name}-{seed}-{seconds:g}.mp4"
    if video and not clip.exists():
        write_textured(truth, case.camera, clip, FPS, seed)
    boxes = film(truth, case.camera, FPS, seed, BOXES)
    boxes = boxes[(boxes["frame"] - 1) % (FPS // rate) == 0]
    with TemporaryDirectory() as out:
        write_mot(boxes, text := Path(out, f"{clip.stem}.txt"))
        scene = case.camera.scene(None, case.click_noise, seed, case.points)
        result = extract([clip] * video, scene=scene, out=out, detections=text, fps=FPS)
        assert not result.failed, result.failed
        rows = beside_truth(Path(out), clip.stem, boxes, truth)[1]
    return errors(rows) | {"covered": len(rows) / (len(boxes) * 10 / rate)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="keep the footage here, and use it again")
    args = parser.parse_args()
    sources = {
        "Video, 3 boxes a second": (True, 3),
        "Video, 30 boxes a second": (True, 30),
        "30 boxes a second alone": (False, 30),
    }
    rows = []
    with TemporaryDirectory() as scratch:
        for name in CASES:
            row = [name.capitalize()]
            for how in sources.values():
                runs = [
                    score(name, seed, SECONDS, args.keep or Path(scratch), *how) for seed in SEEDS
                ]
                found = pd.DataFrame(runs).mean()
                row.append(f"{found['speed MAE']:.3f}, {found['accel RMSE']:.3f}")
                if how == (True, 3):
                    more = (
                        f"{found['speed z']:.1f}, {found['accel z']:.1f}",
                        f"{found['covered']:.0%}",
                    )
            rows.append([*row, *more])
    headers = ["Simulated", *sources, "Error over stated noise", "Covered"]
    rewrite("video.md", "pixels", table(headers, rows))


if __name__ == "__main__":
    main()
