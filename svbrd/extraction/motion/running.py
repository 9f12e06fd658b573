"""Sums over windows of time, for many tracks at once."""

import numpy as np

from svbrd.trajectories.arrays import Floats, Ints

_APART = 100.0  # seconds; more than any window


def one_clock(track: Ints, t: Floats) -> Floats:
    """Times of rows sorted by track and time, with the tracks laid end to end and far apart."""
    steps = np.where(np.diff(track, prepend=track[:1]) == 0, np.diff(t, prepend=t[:1]), _APART)
    return np.cumsum(np.minimum(steps, _APART))


def window_sums(values: Floats, clock: Floats, reach: float) -> Floats:
    """For each row, the sum of the rows within `reach` seconds of it."""
    totals = np.concatenate([np.zeros((1, *values.shape[1:])), np.cumsum(values, axis=0)])
    low = np.searchsorted(clock, clock - reach - 1e-4)
    return np.asarray(totals[np.searchsorted(clock, clock + reach + 1e-4)] - totals[low])


def window_means(values: Floats, clock: Floats, reach: float) -> Floats:
    """For each row, the mean of the rows within `reach` seconds of it."""
    columns = np.column_stack([values, np.ones(len(values))])
    sums = window_sums(columns, clock, reach)
    return (sums[:, :-1] / sums[:, -1:]).reshape(values.shape)
