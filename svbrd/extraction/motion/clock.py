"""Finding when each frame was really taken.

A video that was converted to another frame rate, or sent over a network, shows its frames up to
some 30 ms early or late. That puts every vehicle behind or ahead of its path by the same time.
"""

import numpy as np
import pandas as pd

from svbrd.extraction.motion.running import window_means
from svbrd.extraction.motion.smoother import Grid, Term, smooth

_STIFFNESS = 5e-4  # s^3 of jerk against position; it lets through what is slower than 0.6 Hz
_PRECISION = 0.1  # px, of a vehicle's features together
_SLIGHT = 0.002  # seconds; a clock that strays less is left alone
_MOST = 0.06  # seconds
_MOVING = 5.0  # px a second
_ROUNDS = 4


def retimed(boxes: pd.DataFrame, moves: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Boxes and features' moves at their true times.

    The moves gain `clock_noise`: the share by which the time that each took may still be wrong.
    """
    columns = ["start", "dx", "dy", "du", "dv"]
    steps = moves.groupby(["vehicle", "t"], as_index=False)[columns].median()
    steps["metres"], pixels = np.hypot(steps["dx"], steps["dy"]), np.hypot(steps["du"], steps["dv"])
    steps["pace"] = pixels / (steps["t"] - steps["start"])
    steps = steps[(steps["pace"] > _MOVING) & (steps["t"] - steps["start"] < 0.3)]
    broken = (steps["vehicle"].diff() != 0) | (steps["start"] != steps["t"].shift())
    steps = steps.assign(run=broken.cumsum())
    steps = steps[steps.groupby("run")["t"].transform("size") >= 6]
    if steps.empty:
        return boxes, moves.assign(clock_noise=0.0)
    firsts = steps.drop_duplicates("run")
    starts = firsts.assign(t=firsts["start"], metres=0.0)
    steps = pd.concat([starts, steps]).sort_values(["run", "t"])
    run, t = pd.factorize(steps["run"])[0], steps["t"].to_numpy()
    along = steps.groupby("run")["metres"].cumsum().to_numpy()[:, None]
    times, frame = np.unique(t, return_inverse=True)
    weight = (steps["pace"].to_numpy().clip(None, 100) / _PRECISION) ** 2
    total, late = np.bincount(frame, weight), np.zeros(len(times))
    for _ in range(_ROUNDS):
        grid = Grid(run, t + late[frame])
        at, ones = grid.probe(run, t + late[frame]), np.ones((len(t) + len(grid.t), 1, 1))
        jerk = Term(grid.probes[3], _STIFFNESS * ones[len(t) :])
        path = smooth(grid, [Term(at, ones[: len(t)], along), jerk])
        speed = grid.probe(run, t + late[frame], 1).read(path)[:, 0].clip(0.1)
        ahead = (along - at.read(path))[:, 0] / speed
        own = late[frame] + ahead.clip(-_MOST, _MOST)
        late = (np.bincount(frame, weight * own) / (total + 0.02**-2)).clip(-_MOST, _MOST)
    if np.sqrt(max(np.median(late**2 - 4 / total), 0)) < _SLIGHT:
        return boxes, moves.assign(clock_noise=0.0)

    # Slow jitter passes for driving, so the slow part of what was found estimates what was missed.
    slow = late
    for _ in range(3):
        slow = window_means(slow, times, 0.15)
    noise = 10 * float(np.sqrt(np.mean(slow**2)))
    lateness = pd.Series(late, times)

    def true(stamps: "pd.Series[float]") -> "pd.Series[float]":
        return stamps + stamps.map(lateness).fillna(0)

    known = moves["t"].isin(times) & moves["start"].isin(times)
    moves = moves.assign(t=true(moves["t"]), start=true(moves["start"]))
    moves = moves.assign(clock_noise=np.where(known, noise, 10 * late.std()))
    boxes = boxes.assign(t=true(boxes["t"])).sort_values(["vehicle", "t"])
    return boxes, moves[moves["t"] - moves["start"] > 0.01]
