"""Scores `extract`, the paper's method and stock ByteTrack on boxes of simulated traffic."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.linalg import solveh_banded

from svbrd.api.extract import extract
from tests.support import intersection
from tests.support.camera import EDGES, Camera, Detector, film, write_mot
from tests.support.scoring import (
    beside_truth,
    errors,
    idf1,
    stock_byte_track,
    with_ticks,
    with_truth,
)

PAPER_STIFFNESS = 3e-3  # the best of a sweep, on a development seed


@dataclass(frozen=True)
class Case:
    camera: Camera
    detector: Detector = field(default_factory=Detector)
    fps: float = 30.0
    click_noise: float = 0.0  # px on the calibration points
    layout: intersection.Layout = intersection.CROSSROADS


@cache
def traffic(seed, seconds, layout):
    return with_ticks(intersection.simulate(seed, seconds, layout=layout))


def run(case, truth, seed, roads=None):
    """The true boxes with our id (`ours`) on each, our rows joined with the truth, and the fit."""
    boxes = film(truth, case.camera, case.fps, seed, case.detector)
    scene = case.camera.scene(roads, case.click_noise, seed)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_mot(boxes, folder / "boxes.txt")
        result = extract(scene=scene, out=folder, detections=folder / "boxes.txt", fps=case.fps)
        assert not result.failed, result.failed
        return *beside_truth(folder, "boxes", boxes, truth), result.calibration


def papers_method(boxes, ids, homography, case):
    """Equations 5 to 14. Boxes that the frame cuts are left out, which favours the method."""
    passes = []
    whole = (boxes[EDGES[:2]] > 4).all(axis=1)
    whole &= (boxes[EDGES[2:]] < np.subtract(case.camera.size, 4)).all(axis=1)
    for track, seen in boxes[whole].groupby(ids[whole]):
        frames = np.arange(seen["frame"].min(), seen["frame"].max() + 1)
        if len(seen) < case.fps:
            continue
        # A constant-velocity Kalman smoother is this penalised fit.
        stiffness, at = PAPER_STIFFNESS * case.fps**4, seen["frame"].to_numpy() - frames[0]
        band, centres = np.zeros((3, len(frames))), np.zeros((len(frames), 2))
        for row, taps in enumerate(([0, 0, 1], [0, -2, -2], [1, 4, 1])):
            band[row] = stiffness * np.convolve(np.ones(len(frames) - 2), taps)
        band[2, at] += 1
        centres[at] = (seen[EDGES[:2]].to_numpy() + seen[EDGES[2:]].to_numpy()) / 2
        ground = homography.to_ground(solveh_banded(band, centres))
        speed = np.hypot(*np.gradient(ground, 1 / case.fps, axis=0).T)
        accel = np.gradient(speed, 1 / case.fps)
        t = (frames - 1) / case.fps
        ticks = np.arange(np.ceil(t[0] * 10), np.floor(t[-1] * 10) + 1) / 10
        series = {"speed": speed, "accel": accel, "jerk": np.gradient(accel, 1 / case.fps)}
        columns = {name: np.interp(ticks, t, values) for name, values in series.items()}
        passes.append(pd.DataFrame({"vehicle": str(track), "t": ticks, **columns}))
    return pd.concat(passes)


def score(case, seed, seconds, baselines=True):
    truth = traffic(seed, seconds, case.layout)
    boxes, rows, homography = run(case, truth, seed)
    figures = errors(rows) | {
        "covered": len(rows) / (len(boxes) * 10 / case.fps),
        "IDF1": idf1(boxes["vehicle"], boxes["ours"]),
    }
    if baselines:
        low = {"track_activation_threshold": 0.25, "high_conf_det_threshold": 0.25}
        stock = [stock_byte_track(boxes, case.fps, **settings) for settings in ({}, low)]
        figures["stock IDF1"] = max(idf1(boxes["vehicle"], ids) for ids in stock)
        ids = stock[1].astype("Int64")
        paper = papers_method(boxes, ids, homography, case)
        paper = with_truth(paper, boxes.assign(ours=ids), truth)
        figures |= {f"paper {name}": value for name, value in errors(paper).items()}
    return figures
