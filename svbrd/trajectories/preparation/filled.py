"""Finding dropouts that were filled in, by holding the last value or by drawing a straight line.

Such a stretch looks like the steadiest of drivers. True driving is exactly straight only under
coarse rounding or in a simulation, which rests at a limit of speed or acceleration. So a straight
stretch counts only with a sign that neither gives.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svbrd.trajectories.arrays import Bools, Floats, Ints, ranges
from svbrd.trajectories.preparation.impossible import NOTHING_AHEAD
from svbrd.trajectories.preparation.kinematics import MOVING
from svbrd.trajectories.table import WALKING

_SPEEDS = ("speed", "leader_speed")
_EXACT = 1e-5  # a second difference that only floating point leaves
_SECONDS, _SAMPLES = 2.0, 10  # that a stretch must last
_BESIDE = 20  # samples on each side, which show what the data is like
_LIVELY = 9  # different steps among them
_KINK = 2.5  # times their usual second difference, or their largest step
_AT_ODDS = 2.5  # m by which the speeds would have changed the gap; more than rounding hides


def filled_in(rows: pd.DataFrame, first: Bools) -> dict[str, Bools]:
    """The rows that were filled in, for each column that has any. `x` stands for the position."""
    t, found = rows["t"].to_numpy(), dict[str, Bools]()
    missing = np.broadcast_to(np.nan, len(t))
    speed, leader = (rows[name].to_numpy() if name in rows else missing for name in _SPEEDS)
    for name in ("gap", *_SPEEDS) if "speed" in rows else ("x",):
        if name not in rows:
            continue
        values = rows[name].to_numpy()
        values = values + 1j * rows["y"].to_numpy() if name == "x" and "y" in rows else values
        start, end = _straight(values, t, first)
        if name == "x":  # a position that is held must have been reached too fast for a true stop
            before = start - 1 + 2 * first[start]
            moves = np.abs((values[start] - values[before]) / (t[start] - t[before])) > WALKING
        else:
            moves = (speed if name == "gap" else values)[start] > MOVING
        if name == "gap":  # a code for "nothing ahead" is counted as that
            moves &= ~np.isin(values[start].round(2), NOTHING_AHEAD)
        if not moves.any():
            continue
        start, end = start[moves], end[moves]
        sure = _breaks_in(values, first, start, end)
        if name == "gap":  # the speeds say how it changed
            closed = np.nancumsum((leader - speed) * np.diff(t, prepend=0) * ~first)
            points = np.linspace(start, end, 5).astype(np.int64)
            off = np.ptp(values[points] - closed[points], axis=0)
            off[np.isnan(leader[start])] = np.nan
            whole = first[start] & np.append(first, True)[end + 1]
            sure = (sure & ~(off < _AT_ODDS / 100)) | ((off > _AT_ODDS) & ~whole)
        elif "gap" in found:
            sure |= found["gap"][start + 1] & found["gap"][end] & ~found["gap"][start - 1]
        # Where many of a recording were filled in, so were those that happen to join smoothly.
        recording = rows["recording"].cat.codes.to_numpy()[start] + 1
        sure |= (4 * np.bincount(recording, sure) > np.bincount(recording))[recording]
        if sure.any():
            found[name] = np.zeros(len(t), dtype=bool)
            found[name][ranges(start[sure] + 1, (end - start)[sure])] = True
    return found


def _straight(values: NDArray[Any], t: Floats, first: Bools) -> tuple[Ints, Ints]:
    """The first and last row of each long and exactly straight stretch."""
    straight = (np.abs(np.diff(values, 2)) < _EXACT) & ~first[1:-1] & ~first[2:]
    edges = np.flatnonzero(np.diff(straight, prepend=False, append=False))
    start, end = edges[::2], edges[1::2] + 1
    kept = (end - start >= _SAMPLES) & (t[end] - t[start] >= _SECONDS)
    return start[kept], end[kept]


def _breaks_in(values: NDArray[Any], first: Bools, start: Ints, end: Ints) -> Bools:
    """Which stretches break into the data on either side as no driving does."""
    segment, away = np.cumsum(first), np.arange(-1, _BESIDE + 1)
    slope = values[start + 1] - values[start]
    level = np.abs(slope) < _EXACT
    lively, sharp, steeper, found = np.zeros((4, len(start)), dtype=bool)
    for edge, way in ((start, -1), (end, 1)):
        at = np.clip(edge[:, None] + way * away, 0, len(values) - 1)
        steps = way * np.diff(np.where(segment[at] == segment[edge, None], values[at], np.nan))
        bends, sizes = np.diff(steps), _sizes(steps[:, 2:])
        zigzag = ((bends[:, 1:] * bends[:, :-1].conj()).real < -(_EXACT**2)).mean(axis=1)
        kink = np.abs(bends[:, 0]) > _KINK * _sizes(bends[:, 2:]).median(axis=1).to_numpy()
        lively |= (np.abs(np.diff(np.sort(steps[:, 1:]))) > _EXACT).sum(axis=1) >= _LIVELY
        sharp |= kink | (zigzag > 0.5)
        steeper |= (((steps - slope[:, None]) * slope[:, None].conj()).real > _EXACT**2).any(axis=1)
        if way > 0:  # a value that was held jumps back to the true one
            found |= level & kink & (np.abs(steps[:, 1]) > _KINK * sizes.max(axis=1).to_numpy())
        # Rounded data is never lively, but a line drawn through it leaves its grid.
        found |= ~level & (np.abs(slope) < sizes.min(axis=1).to_numpy() / 2) & (zigzag > 0.1)
    found |= ~level & steeper & lively & sharp & ~first[start]
    return found


def _sizes(differences: NDArray[Any]) -> pd.DataFrame:
    """Their sizes, missing where they are zero."""
    sizes = pd.DataFrame(np.abs(differences))
    return sizes.where(sizes > _EXACT)
