"""Putting samples taken at any times on the table's grid of tenths of a second."""

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import (
    Bools,
    Floats,
    Ints,
    bounds_of,
    changes,
    ranges,
    run_means,
)
from svbrd.trajectories.signals import NUMBER_COLUMNS, RATE, SIGNALS

_SLACK = 1e-3  # of a step: clocks written in decimal are not exact in binary
# Own motion is smooth, so it is bridged with a cubic: straight lines would put steps into its
# acceleration. Flags and angles have no in-between, and take the nearest sample.
_SMOOTH = ("x", "y", "speed", "vx", "vy")
_NEAREST = ("heading", *(s.name for s in SIGNALS.values() if s.kind == "flag"))
# A step above these between two samples is a change of leader or of lane, not motion.
_JUMPS = {"gap": 8.0, "headway": 1.0, "leader_speed": 4.0, "rel_speed": 4.0, "lateral_offset": 1.5}


def resample(rows: pd.DataFrame, first: Bools) -> tuple[pd.DataFrame, Ints]:
    """Rows on the grid, and their segments' bounds. Each segment must span a grid point."""
    t = rows["t"].to_numpy() * RATE
    bounds = bounds_of(first)
    begin, count = grid_span(t[bounds[:-1]], t[bounds[1:] - 1])
    ticks = ranges(begin, count)
    if len(ticks) == len(t) and np.abs(ticks - t).max() <= _SLACK:
        return rows.assign(t=ticks / RATE), bounds

    # From here a time is a place among the new rows: row 7.5 lies between rows 7 and 8.
    new_bounds = np.append(0, np.cumsum(count))
    t += np.repeat(new_bounds[:-1] - begin, np.diff(bounds))
    blended = [c for c in rows if c in NUMBER_COLUMNS and c != "t" and c not in _NEAREST]
    values = {name: rows[name].to_numpy() for name in blended}
    source = np.arange(len(t))
    new_tick = first | changes(np.floor(t + 0.5 + _SLACK))  # at 20 Hz, half the samples are ties
    if not new_tick.all():  # faster than the grid: average, so that no sample is wasted
        source = np.flatnonzero(new_tick)
        t, first = run_means(t, source), first[source]
        values = {name: run_means(column, source) for name, column in values.items()}
        bounds = bounds_of(first)

    # Each sample is the nearest to the new rows up to half way to the next one.
    ends = np.append((t[:-1] + t[1:]) / 2 + 1, 0).astype(np.int64)
    ends[bounds[1:] - 1] = new_bounds[1:]
    nearest = np.repeat(np.arange(len(t)), np.diff(ends, prepend=0))
    result = rows.drop(columns=blended).take(source[nearest]).reset_index(drop=True)
    between = np.flatnonzero(np.abs(t[nearest] - np.arange(len(ticks))) > _SLACK)
    segment = np.searchsorted(new_bounds, between, "right") - 1
    low, high = bounds[segment], bounds[segment + 1] - 2
    left = np.clip(nearest[between] - (t[nearest[between]] > between), low, high)
    between, left = between[low <= high], left[low <= high]
    share = (between - t[left]) / (t[left + 1] - t[left])
    for name, column in values.items():
        step = column[left + 1] - column[left]
        filled = column[left] + share * step
        if name in _SMOOTH:
            filled += _cubic_part(t, column, first, left, share)
        grid = column[nearest]
        grid[between] = np.where(np.abs(step) <= _JUMPS.get(name, np.inf), filled, grid[between])
        result[name] = grid
    return result.assign(t=ticks / RATE), new_bounds


def grid_span(start: Floats, end: Floats) -> tuple[Ints, Ints]:
    """The first grid point of each interval and how many it holds; all in steps, not seconds."""
    begin = np.ceil(start - _SLACK).astype(np.int64)
    return begin, np.floor(end + _SLACK).astype(np.int64) - begin + 1


def _cubic_part(t: Floats, values: Floats, first: Bools, left: Ints, share: Floats) -> Floats:
    """What a Hermite cubic adds to the straight line from sample `left` to the next."""
    last = len(t) - 1

    def curvature(middle: Ints) -> Floats:
        before, after = np.maximum(middle - 1, 0), np.minimum(middle + 1, last)
        inside = ~first[middle] & ~first[after] & (after > middle)
        with np.errstate(invalid="ignore", divide="ignore"):
            rise = (values[after] - values[middle]) / (t[after] - t[middle])
            fall = (values[middle] - values[before]) / (t[middle] - t[before])
            return np.where(inside, (rise - fall) / (t[after] - t[before]), np.nan)

    start, end = curvature(left), curvature(left + 1)
    start, end = np.where(np.isnan(start), end, start), np.where(np.isnan(end), start, end)
    bend = np.nan_to_num(start * (1 - share) + end * share)
    part: Floats = bend * (t[left + 1] - t[left]) ** 2 * share * (share - 1)
    return part
