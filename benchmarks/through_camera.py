"""How much accuracy survives a camera: real car-following motion, filmed by a virtual one.

    SVBRD_TEST_DATA=... python -m benchmarks.through_camera

Passes are cut from the benchmark, turned into noisy boxes, extracted, and judged fold by fold.
The camera moves along at a steady speed for each pass, which is added back afterwards: so every
pass fits the same road, and time in view can be varied apart from the size of a pixel.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import svbrd
from docs.generate import rewrite, table
from svbrd.agent.graph import learn
from svbrd.agent.state import Settings
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.scoring.metrics import score
from svbrd.rules.scoring.scorecard import apply
from svbrd.trajectories.preparation.prepare import prepare
from svbrd.trajectories.windows import cut
from tests.support.camera import Camera, Detector, film, write_mot

SECONDS = (5, 15)
NOISES = (0.5, 1, 2)  # px
PASSES = 300  # of each class
CAMERA = Camera(position=(0, -45, 13), view=100)
ROAD = 96  # m in view
CAR = {"length": 4.6, "width": 1.8, "height": 1.5, "y": 0.0, "heading": 0.0}
IDS = ["site", "recording", "vehicle", "label", "fold"]
SIGNALS = ["speed", "accel", "jerk", "gap", "leader_speed", "leader_accel"]


def passes_of(tracks, seconds):
    """Rows of sampled passes, one after another in time, with `x` as the camera sees it."""
    windows = cut(tracks, seconds)
    whole = windows.usable & (windows.length == 10 * seconds)
    chosen, counts = [], {"AV": 0, "HDV": 0}
    for i in np.random.default_rng(0).permutation(np.flatnonzero(whole)):
        rows = tracks.rows.iloc[windows.start[i] : windows.start[i] + windows.length[i]]
        label, carried = rows["label"].iloc[0], rows["speed"].min() - 2.5
        if counts[label] == PASSES or carried < 0 or rows[SIGNALS].isna().any(axis=None):
            continue
        x = (rows["speed"] - carried).cumsum() / 10
        ahead = (rows["leader_speed"] - carried).cumsum() / 10 + rows["gap"].iloc[0] + CAR["length"]
        if ahead.max() < ROAD and rows["leader_speed"].min() > carried + 1:
            t = len(chosen) * (seconds + 20) + np.arange(len(rows)) / 10
            where = {"x": x - ahead.max() / 2, "ahead": ahead - ahead.max() / 2}
            chosen.append(rows.assign(t=t.round(1), carried=carried, number=len(chosen), **where))
            counts[label] += 1
    return pd.concat(chosen, ignore_index=True)


def filmed(passes, noise):
    """The followers' signals as `svbrd extract` recovers them."""
    own = passes[["t", "x"]].assign(vehicle=2 * passes["number"])
    leaders = own.assign(x=passes["ahead"], vehicle=own["vehicle"] + 1)
    boxes = film(pd.concat([own, leaders]).assign(**CAR), CAMERA, 10, 0, Detector(noise=noise))
    with tempfile.TemporaryDirectory() as folder:
        write_mot(boxes, Path(folder, "boxes.txt"))
        svbrd.extract(
            detections=Path(folder, "boxes.txt"), fps=10, scene=CAMERA.scene(), out=folder
        )
        seen = pd.read_parquet(Path(folder, "boxes.tracks.parquet"))
    kept = [*SIGNALS, "x", "t", *seen.filter(like="_noise")]
    rows = seen[kept].merge(passes[[*IDS, "t", "x", "carried"]], on="t", suffixes=("", "_true"))
    rows = rows[(rows["x"] - rows["x_true"]).abs() < 2].drop_duplicates("t")
    rows[["speed", "leader_speed"]] += rows[["carried"]].to_numpy()
    return prepare(rows.drop(columns=["x", "x_true", "carried"]))


def libraries(tracks, seconds):
    """For each fold, the library learned from the GPS tracks of the others."""
    fold = tracks.segments["fold"].to_numpy()
    settings = Settings(window=seconds)
    return {f: learn(tracks.select(fold != f), settings).outcome.library for f in np.unique(fold)}


def accuracy(by_fold, tracks):
    """Balanced accuracy of `p_av` against a half, and the share of unknown verdicts."""
    fold = tracks.segments["fold"].to_numpy()
    parts = [apply(by_fold[f], Measurer(cut(tracks.select(fold == f), "pass"))) for f in by_fold]
    ids = pd.concat([part.ids for part in parts])
    odds, said = (np.concatenate([getattr(p, name) for p in parts]) for name in ("odds", "said"))
    truth, groups = (ids["label"] == "AV").to_numpy(), pd.factorize(ids["recording"])[0]
    scores = score(truth, 1.0 * (odds >= 0), groups, odds)
    low, high = scores.interval
    balanced = f"{scores.balanced_accuracy:.0%} ({low:.0%} to {high:.0%})"
    return balanced, f"{scores.roc_auc:.2f}", f"{np.mean(np.isnan(said)):.0%}"


def main():
    tracks = svbrd.load(Path(os.environ["SVBRD_TEST_DATA"], "data/openacc/benchmark.parquet"))
    rows = []
    for seconds in SECONDS:
        passes, by_fold = passes_of(tracks, seconds), libraries(tracks, seconds)
        gps = prepare(passes.drop(columns=["x", "ahead", "carried", "number"]))
        rows.append((f"{seconds} s", "none: GPS", *accuracy(by_fold, gps)))
        for noise in NOISES:
            rows.append(
                (f"{seconds} s", f"{noise:g} px", *accuracy(by_fold, filmed(passes, noise)))
            )
    headers = ("In view", "Box noise", "Balanced accuracy", "ROC-AUC", "Verdicts unknown")
    rewrite("method.md", "camera", table(headers, rows))


if __name__ == "__main__":
    main()
