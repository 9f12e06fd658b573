"""The noise of tracks that were logged less often than the table's ten times a second.

Interpolation makes such noise look smooth, so it has to be estimated on the samples as recorded.
"""

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Bools, Floats, bounds_of, run_means
from svbrd.trajectories.preparation.smoothing import noise_gain
from svbrd.trajectories.signals import NOISE_COLUMNS, RATE

_ORDER = 4  # of the differences, which leave little of the driving and all of the noise


def with_sparse_noise(rows: pd.DataFrame, first: Bools, smoothing: float) -> pd.DataFrame:
    """`rows` with noise columns on its sparse segments, where all is derived from speed or x."""
    t, bounds = rows["t"].to_numpy(), bounds_of(first)
    lengths = np.diff(bounds)
    step = np.rint((t[bounds[1:] - 1] - t[bounds[:-1]]) / np.maximum(lengths - 1, 1) * RATE)
    given = rows.columns.intersection(["accel", "jerk", "vx", *NOISE_COLUMNS])
    if step.max() < 2 or len(given) or len(t) <= _ORDER:
        return rows
    sources = ["speed"] if "speed" in rows else [name for name in ("x", "y") if name in rows]
    each = [_white_noise(t, rows[name].to_numpy(), first) for name in sources]
    sigma, columns = np.sqrt(np.mean(np.square(each), axis=0)), {}
    for order, name in enumerate(NOISE_COLUMNS, start="speed" not in rows):
        gain = np.full(len(step), np.nan)
        for samples in np.unique(step[step > 1]):
            gain[step == samples] = noise_gain(
                smoothing, order, name == "speed_noise", int(samples)
            )
        columns[name] = np.repeat(sigma * gain, lengths)
    return rows.assign(**columns)


def _white_noise(t: Floats, values: Floats, first: Bools) -> Floats:
    """For each segment, from divided differences, which allow for uneven times."""
    times, around = (np.lib.stride_tricks.sliding_window_view(a, _ORDER + 1).T for a in (t, values))
    segment, sizes = np.cumsum(first), np.full(len(t), np.nan)
    with np.errstate(all="ignore"):
        weights = np.array(
            [1 / np.delete(times - own, i, axis=0).prod(axis=0) for i, own in enumerate(times)]
        )
        size = np.abs((weights * around).sum(axis=0)) / np.linalg.norm(weights, axis=0)
    sizes[:-_ORDER] = np.where(segment[:-_ORDER] == segment[_ORDER:], size, np.nan)
    sigma: Floats = run_means(sizes, np.flatnonzero(first)) * np.sqrt(np.pi / 2)
    return sigma
