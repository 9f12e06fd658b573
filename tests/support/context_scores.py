"""Scoring derived context against the truth: a simulator's, or a real recording's lights."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from svbrd.trajectories.arrays import changes
from svbrd.trajectories.preparation.prepare import prepare
from svbrd.trajectories.scene import Scene, StopLine

NEAR = 50  # m before a stop line
MEASURED = ["recording", "vehicle", "t", "x", "y", "length"]


def observed(truth, noise, seed=0):
    """Positions alone, with `noise` metres of error on each axis: half white, half drifting."""
    rng = np.random.default_rng(seed)
    table = truth[MEASURED].copy()
    for axis in "xy":
        drift = gaussian_filter1d(rng.normal(size=len(table)), 10)
        table[axis] += noise * (rng.normal(size=len(table)) + drift / drift.std()) / np.sqrt(2)
    return table


def beside_truth(truth, table, roads):
    """The derived table, with the truth's columns as `true_NAME`."""
    rows = prepare(table, roads).rows
    keys = ["recording", "vehicle", "tick"]
    rows, truth = (frame.assign(tick=(frame["t"] * 10).round()) for frame in (rows, truth))
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))
    truth = truth.set_index(keys).add_prefix("true_")
    return rows.join(truth, on=keys, how="inner").reset_index(drop=True)


def events(rows, name):
    """Precision and recall of a flag's runs, each matched to at most one that it overlaps."""
    first = changes(rows["recording"].to_numpy(), rows["vehicle"].to_numpy())
    runs = []
    for column in (name, f"true_{name}"):
        on = (rows[column] == 1).to_numpy()
        runs.append(np.where(on, np.cumsum(first | changes(on)), 0))
    if name == "lane_change":  # one that reaches the line only after the recording ends is none
        crossed = changes(rows["true_lane"].fillna("").to_numpy()) & ~first
        runs[1] = np.where(np.isin(runs[1], runs[1][crossed]), runs[1], 0)
    pairs = pd.DataFrame({"found": runs[0], "true": runs[1]}).query("found > 0 and true > 0")
    hits = len(pairs.drop_duplicates("found").drop_duplicates("true"))
    found, true = (len(np.unique(run[run > 0])) for run in runs)
    return hits / max(found, 1), hits / max(true, 1), true


def lights(rows):
    """The share of rows whose signal is named, and the share of those that is right."""
    named = rows[rows["signal"].isin(["red", "green", "yellow"])]
    return len(named) / len(rows), (named["signal"] == named["true_signal"]).mean()


def near_the_line(rows):
    return rows[rows["true_stop_line_distance"].between(0, NEAR)]


def following(rows):
    """Where either has a leader within 50 m: the share of rows that agree, and their gap error."""
    led = rows[(rows["true_gap"] < 50) | (rows["gap"] < 50)]
    same = led[led["leader"] == led["true_leader"]]
    return len(same) / len(led), (same["gap"] - same["true_gap"]).abs().mean()


def real_recording(shared):
    """A drone's view of a crossroads (VTP-TL/D2-TPred, Apache-2.0), and its rows near a line."""
    names = ["frame", "vehicle", "x", "y", "light", "near", "first", "state", "countdown"]
    raw = pd.read_csv(shared / "data/signals/DJI_0590_0.txt", sep="\t", names=names)
    metres = np.array([0.09, -0.09])
    truth = pd.DataFrame(
        {
            "recording": "drone",
            "vehicle": raw["vehicle"].astype(int).astype(str),
            "t": raw["frame"] / 30,
            "x": raw["x"] * metres[0],
            "y": raw["y"] * metres[1],
            "signal": np.array(["green", "red", "yellow"])[raw["state"].astype(int)],
            "near": raw["near"] == 1,
        }
    )
    # In pixels, where the recording's own "near its stop line" flag ends. No lanes are drawn.
    lines = {
        "EB": [(455, 555), (455, 675)],
        "WB": [(1410, 430), (1410, 535)],
        "SB": [(850, 185), (970, 185)],
        "NB": [(985, 910), (1115, 910)],
    }
    roads = Scene(
        stop_lines=[StopLine(approach=a, line=ends * metres) for a, ends in lines.items()]
    )
    rows = beside_truth(truth[raw["frame"] % 3 == 0], truth[MEASURED[:-1]], roads)
    return rows[rows["true_near"]]
