"""Holding what `extract` measured against a simulation's truth."""

import numpy as np
import pandas as pd
import supervision as sv
from scipy.optimize import linear_sum_assignment
from trackers import ByteTrackTracker

from svbrd.extraction.store import tracked_boxes
from tests.support.camera import EDGES

SIGNALS_SCORED = ("speed", "accel", "jerk")


def with_ticks(truth):
    """Adds the tenth of a second, and jerk as the track table has it: over about a second."""
    truth = truth.reset_index(drop=True)
    accel = truth.groupby("vehicle")["accel"]
    jerk = (accel.shift(-4) - accel.shift(4)) / 0.8
    return truth.assign(tick=(truth["t"] * 10).round().astype(int), jerk=jerk)


def beside_truth(folder, clip, boxes, truth):
    rows, tracked = pd.read_parquet(folder / f"{clip}.tracks.parquet"), tracked_boxes(folder, clip)
    keys = ["frame", "left", "top"]
    tracked = tracked[[*keys, "vehicle"]].rename(columns={"vehicle": "ours"}).round(2)
    boxes = boxes.round(dict.fromkeys(EDGES, 2)).merge(tracked.drop_duplicates(keys), "left", keys)
    return boxes, with_truth(rows, boxes, truth)


def with_truth(rows, boxes, truth):
    """Each row is held against the vehicle that its track's nearest box in time really showed."""
    shown = boxes.dropna(subset="ours")[["t", "ours", "vehicle"]].sort_values("t")
    rows = rows.rename(columns={"vehicle": "ours"}).sort_values("t").astype({"ours": "str"})
    rows = pd.merge_asof(rows, shown.astype({"ours": "str"}), "t", by="ours", direction="nearest")
    rows["tick"] = (rows["t"] * 10).round().astype(int)
    return rows.merge(truth, on=["vehicle", "tick"], suffixes=("", "_true"))


def stock_byte_track(boxes, fps, **settings):
    tracker = ByteTrackTracker(frame_rate=fps, **settings)
    edges, score, ids = boxes[EDGES].to_numpy(), boxes["score"].to_numpy(), np.full(len(boxes), -1)
    frames = boxes.groupby("frame").indices
    for frame in range(1, boxes["frame"].max() + 1):
        rows = frames.get(frame, np.zeros(0, int))
        found = tracker.update(sv.Detections(edges[rows], confidence=score[rows], class_id=rows))
        ids[found.class_id] = found.tracker_id
    return pd.Series(ids).where(ids >= 0)


def idf1(true_ids, ids):
    """Over the detected boxes: the share that keep one id for their vehicle's whole pass."""
    shared = pd.crosstab(true_ids, ids).to_numpy()
    kept = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return 2 * kept / (len(true_ids) + ids.notna().sum())


def errors(rows):
    error = {name: rows[name] - rows[f"{name}_true"] for name in SIGNALS_SCORED}
    figures = {
        "speed MAE": error["speed"].abs().mean(),
        "moving": error["speed"][rows["speed_true"] > 1].abs().mean(),
        "accel RMSE": np.sqrt((error["accel"] ** 2).mean()),
        "jerk RMSE": np.sqrt((error["jerk"] ** 2).mean()),
    }
    if "speed_noise" in rows:
        moving = rows[rows["speed_true"] > 1]
        for name in SIGNALS_SCORED:
            ratio = (moving[name] - moving[f"{name}_true"]) / moving[f"{name}_noise"]
            figures[f"{name} z"] = np.sqrt((ratio**2).mean())
    return figures
