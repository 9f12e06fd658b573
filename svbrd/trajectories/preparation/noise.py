"""Estimating the white noise of a measured column, segment by segment."""

from itertools import product

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Bools, Floats, bounds_of, run_means
from svbrd.trajectories.preparation.smoothing import local_fit, noise_gain
from svbrd.trajectories.signals import NOISE_COLUMNS, RATE
from svbrd.trajectories.table import Tracks

_ORDER = 4  # of the differences, which leave little of the driving and all of the noise


def residual_noise(values: Floats, first: Bools, seconds: float) -> Floats:
    """Each segment's standard deviation of noise, from the residuals of the smoothing fit.

    The mean absolute residual is used, since one hard stop would dominate a mean square.
    """
    residual = np.abs(values - local_fit(values, first, seconds))
    left_over = np.sqrt(max(1 - noise_gain(seconds, 0) ** 2, 1e-6))
    sigma: Floats = run_means(residual, np.flatnonzero(first)) * np.sqrt(np.pi / 2) / left_over
    return sigma


def with_sparse_noise(rows: pd.DataFrame, first: Bools, smoothing: float) -> pd.DataFrame:
    """`rows` with noise columns on the segments that were logged at 5 Hz or less.

    Interpolation makes their noise look smooth, so it is estimated before resampling.
    """
    t, bounds = rows["t"].to_numpy(), bounds_of(first)
    lengths = np.diff(bounds)
    step = np.rint((t[bounds[1:] - 1] - t[bounds[:-1]]) / np.maximum(lengths - 1, 1) * RATE)
    given = rows.columns.intersection(["accel", "jerk", "vx", *NOISE_COLUMNS])
    if step.max() < 2 or len(given) or len(t) <= _ORDER:
        return rows
    sources = ["speed"] if "speed" in rows else [name for name in ("x", "y") if name in rows]
    each = [_difference_noise(t, rows[name].to_numpy(), first) for name in sources]
    sigma, columns = np.sqrt(np.mean(np.square(each), axis=0)), {}
    for order, name in enumerate(NOISE_COLUMNS, start="speed" not in rows):
        gain = np.full(len(step), np.nan)
        for samples in np.unique(step[step > 1]):
            gain[step == samples] = noise_gain(
                smoothing, order, name == "speed_noise", int(samples)
            )
        columns[name] = np.repeat(sigma * gain, lengths)
    return rows.assign(**columns)


def noise_gains(smoothing: float, in_position: bool, step: int) -> Floats:
    """What white noise in positions or speed, `step` rows apart, leaves in each noise column."""
    orders = range(len(NOISE_COLUMNS))
    return np.array([noise_gain(smoothing, n + in_position, n == 0, step) for n in orders])


def noise_source(
    tracks: Tracks, smoothing: float, rows: Bools | slice = slice(None), tolerance: float = np.inf
) -> tuple[bool, int]:
    """Whether position was measured and not speed, and every how many rows.

    Each such source leaves its own proportions of noise in speed, acceleration and jerk. If none
    fits within `tolerance`, as where acceleration was measured too, it is speed at every row.
    """
    found = np.log([np.nansum(tracks.numbers(name)[rows]) + 1e-12 for name in NOISE_COLUMNS])
    sources = list(product((False, True), range(1, RATE + 1)))
    misfit = [np.std(found - np.log(noise_gains(smoothing, *source))) for source in sources]
    return sources[int(np.argmin(misfit)) if min(misfit) < tolerance else 0]


def _difference_noise(t: Floats, values: Floats, first: Bools) -> Floats:
    """Each segment's standard deviation of noise, from divided differences: times may be uneven."""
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
