"""Finding samples that no road vehicle gives: a logger's "no value", a spike, a leap."""

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Bools, Floats, Ints

REVERSING = -1.0  # m/s; noise takes a speed a little below zero, and -1 often means "no value"
# The lowest and highest value that a signal can have, with room for noise.
_LIMITS = {
    **dict.fromkeys(("speed", "leader_speed"), (REVERSING, 100.0)),
    **dict.fromkeys(("vx", "vy", "rel_speed", "lateral_speed"), (-100.0, 100.0)),
    **dict.fromkeys(("accel", "leader_accel", "lateral_accel", "ax", "ay"), (-50.0, 50.0)),
    **dict.fromkeys(("jerk", "lateral_offset"), (-250.0, 250.0)),
    **dict.fromkeys(("length", "leader_length"), (-1.0, 60.0)),
    **dict.fromkeys(("gap", "headway"), (-np.inf, 5000.0)),
}
NOTHING_AHEAD = (255, 327.67, 655.35, 999, 999.9, 999.99, 1000)  # as sensors write a gap
# A signal leaps if it changes by more than this, and this much more for each second that passes.
# A position leaps if it does so beyond the course that it was on.
LEAPS = {
    **dict.fromkeys(("speed", "vx", "vy", "leader_speed", "rel_speed"), (2.0, 12.0)),
    **dict.fromkeys(("x", "y"), (2.5, 5.0)),
    "accel": (8.0, 10.0),
    "gap": (3.0, 25.0),
}
OWN_MOTION = ("speed", "x", "y", "vx", "vy")  # a row is of no use without them
_SPIKE = 1.0  # s; what lasts no longer between two leaps was not driven
_NOISY = 7.0  # a leap is also this many times its track's usual step


def out_of_range(rows: pd.DataFrame) -> dict[str, Bools]:
    """The rows at which a column is past its limits, for each column that has any."""
    found = {}
    for name in rows.columns.intersection(list(_LIMITS)):
        values, (low, high) = rows[name].to_numpy(), _LIMITS[name]
        if np.fmin.reduce(values) <= low or np.fmax.reduce(values) >= min(high, *NOTHING_AHEAD):
            coded = np.isin(values.round(2), NOTHING_AHEAD)
            found[name] = (values <= low) | (values >= high) | coded
    return found


def leaps(name: str, values: Floats, t: Floats, first: Bools) -> Ints:
    """The rows that a column leaps to from the row before, within a segment."""
    least, per_second = LEAPS[name]
    step = np.diff(values)
    is_position = name in ("x", "y")
    if is_position:  # only a step unlike one of its neighbours can be off course
        bent = np.flatnonzero(np.abs(np.diff(step)) > least)
        at = np.union1d(bent, bent + 1)
    else:
        at = np.flatnonzero(np.abs(step) > least)
    at = at[~first[at + 1]]
    if not len(at):
        return at
    seconds, size = t[at + 1] - t[at], step[at]
    if is_position:
        near = np.clip(at[:, None] + np.arange(-3, 4), 0, len(step) - 1)
        rates = step[near] / np.where(first[near + 1], np.nan, t[near + 1] - t[near])
        size = size - pd.DataFrame(rates).median(axis=1).to_numpy() * seconds
    large = np.abs(size) > least + per_second * seconds * (seconds if is_position else 1)
    at, size = at[large], size[large]
    if not len(at):
        return at
    # The usual step is taken from a little before and after, so that noise is not mistaken.
    near = np.clip(at[:, None] + np.arange(-20, 21), 1, len(step) - 1)
    around = np.abs(step[near] - step[near - 1] * is_position)
    usual = np.median(np.nan_to_num(around), axis=1)
    rows: Ints = at[np.abs(size) > _NOISY * usual] + 1
    return rows


def spikes(leaped: Ints, t: Floats, first: Bools) -> Bools:
    """The rows of each short stretch that lies between two leaps, or a leap and a track's end."""
    starts = np.union1d(np.flatnonzero(first), leaped)
    ends = np.append(starts[1:], len(t))
    beside_leap = np.isin(starts, leaped) | np.isin(ends, leaped)
    return np.repeat(beside_leap & (t[ends - 1] - t[starts] < _SPIKE), ends - starts)
