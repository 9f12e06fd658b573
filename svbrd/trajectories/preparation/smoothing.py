"""Smoothing and differentiation by a local quadratic fit, over all segments at once."""

from functools import cache

import numpy as np

from svbrd.trajectories.arrays import Bools, Floats, bounds_of, changes
from svbrd.trajectories.signals import RATE


def width_of(seconds: float) -> int:
    """The odd number of samples that spans `seconds`."""
    return max(3, 2 * round(seconds * RATE / 2) + 1)


@cache
def fit_matrix(width: int, derivative: int) -> Floats:
    """Row i turns `width` samples into the fit's value (or slope, per second) at sample i."""
    t = (np.arange(width) - (width - 1) / 2) / RATE
    basis = np.vander(t, min(3, width), increasing=True)
    slopes = np.column_stack([np.zeros(width), np.ones(width), 2 * t])[:, : basis.shape[1]]
    matrix: Floats = (slopes if derivative else basis) @ np.linalg.pinv(basis)
    return np.full((1, 1), np.nan) if derivative and width == 1 else matrix


def local_fit(values: Floats, first: Bools, seconds: float, derivative: int = 0) -> Floats:
    """The Savitzky-Golay value or slope of `values`.

    No fit reaches across a row marked in `first` or across a missing value, and missing stays
    missing. Near the end of a run the fit is one-sided, so straight lines come out exact.
    """
    width = width_of(seconds)
    half, matrix = width // 2, fit_matrix(width, derivative)
    present = ~np.isnan(values)
    bounds = bounds_of(first | changes(present))
    starts, lengths = bounds[:-1], np.diff(bounds)
    starts, lengths = starts[present[starts]], lengths[present[starts]]

    if len(values) >= width:
        fitted = np.correlate(values, matrix[half], "same")
    else:
        fitted = np.full(len(values), np.nan)
    long = lengths >= width
    head = starts[long, None] + np.arange(width)
    tail = head + (lengths[long, None] - width)
    fitted[head[:, :half]] = values[head] @ matrix[:half].T
    fitted[tail[:, -half:]] = values[tail] @ matrix[-half:].T
    for length in np.unique(lengths[~long]):
        rows = starts[lengths == length, None] + np.arange(length)
        fitted[rows] = values[rows] @ fit_matrix(int(length), derivative).T
    return fitted


@cache
def noise_gain(seconds: float, derivatives: int, smoothed: bool = False, step: int = 1) -> float:
    """The share of white noise that is left after smoothing (0) or so many derivatives.

    With `smoothed`, the last derivative is smoothed once more. The noise is that of samples taken
    every `step` rows, and interpolated.
    """
    width, kernel = width_of(seconds), bridge(step)
    for derivative in [1] * derivatives + [0] * (smoothed or not derivatives):
        kernel = np.convolve(kernel, fit_matrix(width, derivative)[width // 2])
    return float(np.linalg.norm(kernel) / np.sqrt(step))


def bridge(step: int) -> Floats:
    """The interpolation kernel for samples `step` rows apart: a Catmull-Rom cubic."""
    d = np.abs(np.arange(1 - 2 * step, 2 * step)) / step
    return np.where(d <= 1, 1 + d * d * (1.5 * d - 2.5), 2 - d * (4 - d * (2.5 - d / 2)))
