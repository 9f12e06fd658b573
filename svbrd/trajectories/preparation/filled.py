"""Finding dropouts that were filled in, by holding the last value or by drawing a straight line.

Such a stretch looks like the steadiest of drivers. True steady driving is exactly straight only in
a simulation or under coarse rounding, and then it does not start and end abruptly in lively data.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svbrd.trajectories.arrays import Bools, Floats, Ints, ranges
from svbrd.trajectories.preparation.kinematics import MOVING
from svbrd.trajectories.table import WALKING

_SPEEDS = ("speed", "leader_speed")
_EXPLAINED = 0.005  # m/s
_EXACT = 1e-5  # a second difference that only floating point leaves
_SECONDS, _SAMPLES = 2.0, 10  # that a stretch must last
_BESIDE = 20  # samples on each side, which show what the data is like
_LIVELY = 9  # different steps among them
_JUMP = 7.0  # m/s2, as from a held speed back to the true one
_KINK = 2.5  # times their usual second difference


def filled_in(rows: pd.DataFrame, first: Bools) -> dict[str, Bools]:
    """The rows that were filled in, for each column that has any. `x` stands for the position."""
    names = rows.columns.intersection(["t", *_SPEEDS, "gap", "x", "y"])
    have = {name: rows[name].to_numpy() for name in names}
    t, y, found = have.pop("t"), have.pop("y", None), {}
    missing = np.broadcast_to(np.nan, len(t))
    if "speed" in have:  # which then says how it moves
        have.pop("x", None)
    for name, values in have.items():
        values = values + 1j * y if name == "x" and y is not None else values
        start, end = _straight(values, t, first)
        slope = (values[end] - values[start]) / (t[end] - t[start])
        if name == "x":  # a position that is held must have been reached too fast for a true stop
            before = start - 1 + 2 * first[start]
            suspect = np.abs((values[start] - values[before]) / (t[start] - t[before])) > WALKING
        elif name == "gap":  # rounded speeds may give just this change in it
            speed, leader = (have.get(n, missing)[(start + end) // 2] for n in _SPEEDS)
            suspect = (speed > MOVING) & ~(np.abs(leader - speed - slope) < _EXPLAINED)
        else:
            suspect = values[start] > MOVING
        start, end = start[suspect], end[suspect]
        if len(start) and (abrupt := _abrupt(values, t, first, start, end)).any():
            # Where many of a recording were filled in, so were those that happen to join smoothly.
            recording = rows["recording"].cat.codes.to_numpy()[start]
            abrupt |= (4 * np.bincount(recording, abrupt) > np.bincount(recording))[recording]
            found[name] = np.zeros(len(t), dtype=bool)
            found[name][ranges(start[abrupt] + 1, (end - start)[abrupt])] = True
    return found


def _straight(values: NDArray[Any], t: Floats, first: Bools) -> tuple[Ints, Ints]:
    """The first and last row of each long and exactly straight stretch."""
    straight = (np.abs(np.diff(values, 2)) < _EXACT) & ~first[1:-1] & ~first[2:]
    edges = np.flatnonzero(np.diff(straight, prepend=False, append=False))
    start, end = edges[::2], edges[1::2] + 1
    start, end = start[end - start >= _SAMPLES], end[end - start >= _SAMPLES]
    kept = t[end] - t[start] >= _SECONDS
    return start[kept], end[kept]


def _abrupt(values: NDArray[Any], t: Floats, first: Bools, start: Ints, end: Ints) -> Bools:
    """Which stretches are unlike the data on either side in a way that no driving is."""
    segment, away = np.cumsum(first), np.arange(-1, _BESIDE + 1)
    lively, sharp, plain = np.zeros((3, len(start)), dtype=bool)
    for edge, way in ((start, -1), (end, 1)):
        at = np.clip(edge[:, None] + way * away, 0, len(values) - 1)
        steps = np.diff(np.where(segment[at] == segment[edge, None], values[at], np.nan))
        bends, slope = np.diff(steps), np.abs(steps[:, 0])
        zigzag = ((bends[:, 1:] * bends[:, :-1].conj()).real < -(_EXACT**2)).mean(axis=1)
        kink = np.abs(bends[:, 0]) > _KINK * _sizes(bends[:, 2:]).median(axis=1).to_numpy()
        lively |= (np.abs(np.diff(np.sort(steps[:, 1:]))) > _EXACT).sum(axis=1) >= _LIVELY
        sharp |= kink | (zigzag > 0.5)
        # Rounded data is never lively. But a held value jumps back, and a line leaves the grid.
        plain |= kink & (np.abs(bends[:, 0]) > _JUMP * (t[at[:, 2]] - t[edge])) & (way > 0)
        grid = _sizes(steps[:, 1:]).min(axis=1).to_numpy()
        plain |= (slope > _EXACT) & (slope < grid / 2) & (zigzag > 0.1)
    # A simulated speed may start steady, or rest at a limit: the track's highest or lowest value.
    bounds = np.flatnonzero(first)
    limit = [how.reduceat(values.real, bounds)[segment[start] - 1] for how in (np.fmin, np.fmax)]
    clipped = (values[start] == values[end]) & (values[start] == limit).any(axis=0)
    abrupt: Bools = (plain | (lively & sharp & ~first[start])) & ~clipped
    return abrupt


def _sizes(differences: NDArray[Any]) -> pd.DataFrame:
    """Their sizes, missing where they are zero."""
    sizes = pd.DataFrame(np.abs(differences))
    return sizes.where(sizes > _EXACT)
