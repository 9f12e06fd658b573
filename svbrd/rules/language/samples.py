"""A signal over a batch of windows, and the statistics that fit something to each window."""

from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.signals import RATE

# A spread below this is rounding, not motion: the table keeps six decimals.
FLAT = 1e-6
SPARE = 4  # samples beyond its coefficients that a fit needs
_RIDGE = 1e-9  # keeps a fit on collinear inputs solvable
_MOST_LAG, _LAG_STEP = 4 * RATE, 2  # samples
_LAGS = np.arange(0, _MOST_LAG + 1, _LAG_STEP)


class Samples:
    """One row a window. NaN is missing, or padding; a condition is 1, 0 or NaN.

    `functools.cached_property` is not used: in Python 3.11 it holds one lock for all threads.
    """

    __slots__ = ("_centred", "_ordered", "_presence", "values")

    def __init__(self, values: Floats) -> None:
        self.values = values
        self._presence: tuple[Bools, Floats] | None = None
        self._centred: tuple[Floats, Floats] | None = None
        self._ordered: Floats | None = None

    def presence(self) -> tuple[Bools, Floats]:
        """Which samples are known, and how many in each window."""
        if self._presence is None:
            present = ~np.isnan(self.values)
            self._presence = present, count(present)
        return self._presence

    def filled(self) -> Floats:
        """The values, with zero for those that are missing."""
        present, n = self.presence()
        return self.values if n.sum() == present.size else np.where(present, self.values, 0)

    def centred(self) -> tuple[Floats, Floats]:
        """Each sample less its window's mean (zero if missing), and those means."""
        if self._centred is None:
            (present, n), filled = self.presence(), self.filled()
            mean = filled.sum(axis=1) / n
            centred = filled - mean[:, None]
            if filled is not self.values:
                centred[~present] = 0
            self._centred = centred, mean
        return self._centred

    def pattern(self) -> Bools:
        """Which samples are known; a single row if that is the same in every window."""
        present = self.presence()[0]
        return present[:1] if (present == present[0]).all() else present

    def quantile(self, q: float) -> Floats:
        if self._ordered is None:
            self._ordered = np.sort(self.values, axis=1)
        position = np.maximum(self.presence()[1] - 1, 0) * q
        rows = np.arange(len(position))
        low = self._ordered[rows, np.floor(position).astype(int)]
        high = self._ordered[rows, np.ceil(position).astype(int)]
        value: Floats = low + (high - low) * (position % 1)
        return value

    def known(self, result: Floats, least: int = 1) -> Floats:
        """`result`, made missing for windows with fewer than `least` known samples."""
        return np.where(self.presence()[1] >= least, result, np.nan)


def count(mask: Bools) -> Floats:
    """True cells in each row."""
    if mask.all():
        return np.full(len(mask), float(mask.shape[1]))
    counts: Floats = mask.view(np.uint8).sum(axis=1, dtype=np.uint32).astype(np.float64)
    return counts


def scatter(signals: tuple[Samples, ...]) -> tuple[Floats, Floats]:
    """Per window, the centred cross products of the signals where all are known, and that count."""
    present = reduce(np.logical_and, [signal.presence()[0] for signal in signals])
    n, mask = count(present), present.astype(np.float64)
    centred = [signal.centred()[0] for signal in signals]
    sums = np.column_stack([np.vecdot(values, mask) for values in centred])
    products = np.empty((len(n), len(signals), len(signals)))
    for i, signal in enumerate(signals):
        # Masking one side of a product is enough, and none is needed if it is zero there anyway.
        masked = centred[i] if np.array_equal(signal.presence()[1], n) else centred[i] * mask
        for j in range(i + 1):
            products[:, i, j] = products[:, j, i] = np.vecdot(masked, centred[j])
    return products - sums[:, :, None] * sums[:, None, :] / np.maximum(n, 1)[:, None, None], n


def corr(y: Samples, x: Samples) -> Floats:
    gram, n = scatter((y, x))
    return _correlation(gram[:, 0, 1], gram[:, 0, 0], gram[:, 1, 1], n)


def _correlation(ab: Floats, aa: Floats, bb: Floats, n: Floats) -> Floats:
    defined = (n > SPARE) & (np.minimum(aa, bb) > n * FLAT**2)
    return np.where(defined, np.clip(ab / np.sqrt(aa * bb), -1, 1), np.nan)


def lagged_corr(y: Samples, x: Samples) -> Floats:
    """Correlations, a column for each of `_LAGS`; NaN where under half of the samples overlap."""
    a, b = y.centred()[0], x.centred()[0]
    has_a, has_b = y.pattern().astype(np.float64), x.pattern().astype(np.float64)
    pairs = ((has_a, has_b), (a, has_b), (has_a, b), (a * a, has_b), (has_a, b * b), (a, b))
    n, sa, sb, saa, sbb, sab = (_lagged_sums(late, early) for late, early in pairs)
    result = _correlation(sab - sa * sb / n, saa - sa * sa / n, sbb - sb * sb / n, n)
    return np.where(2 * n >= n[:, :1], result, np.nan)


def _lagged_sums(late: Floats, early: Floats) -> Floats:
    """The sum of `late` times `early` that many samples before, for each of `_LAGS`."""
    # A side that is one row for all windows makes this a single matrix product.
    if len(late) == 1 < len(early):
        return _lagged_sums(early[:, ::-1].copy(), late[:, ::-1])
    padded = np.pad(early, ((0, 0), (_MOST_LAG, 0)))
    shifted = sliding_window_view(padded, early.shape[1], axis=1)[:, ::-_LAG_STEP]
    sums: Floats = (
        late @ shifted[0].T.copy() if len(early) == 1 else np.vecdot(late[:, None], shifted)
    )
    return sums


def delay(y: Samples, x: Samples, *others: Samples) -> Floats:
    by_lag = _partial_corr(y, x, others) if others else lagged_corr(y, x)
    best = np.nan_to_num(by_lag, nan=-2).round(9).argmax(axis=1)
    return np.where(np.isnan(by_lag).all(axis=1), np.nan, _LAGS[best] / RATE)


def _partial_corr(y: Samples, x: Samples, others: tuple[Samples, ...]) -> Floats:
    """For each of `_LAGS`, the share of y that x explains and the others leave.

    Every lag is judged on the same samples: those where x is known for the 4 s before.
    """
    had = np.pad(x.presence()[0], ((0, 0), (_MOST_LAG + 1, 0))).cumsum(axis=1)
    used = had[:, _MOST_LAG + 1 :] - had[:, : -_MOST_LAG - 1] > _MOST_LAG
    for signal in (y, *others):
        used &= signal.presence()[0]
    n, basis = count(used)[:, None], list[Floats]()
    for values in (1.0, *(signal.centred()[0] for signal in (*others, y))):
        left = values * used
        for unit in basis:
            left -= unit * np.vecdot(unit, left)[:, None]
        size = np.vecdot(left, left)[:, None]
        basis.append(np.where(size > n * FLAT**2, left / np.sqrt(size), 0))
    cause = x.centred()[0]
    *shared, with_y = (_lagged_sums(unit, cause) ** 2 for unit in basis)
    own = _lagged_sums(used * 1.0, cause * cause) - sum(shared)
    defined = (n > len(basis) + SPARE) & (own > n * FLAT**2) & (size > n * FLAT**2)
    return np.where(defined, with_y / own, np.nan)


def clock(x: Samples) -> Samples:
    """Seconds since each window began."""
    return Samples(np.broadcast_to(np.arange(x.values.shape[1]) / RATE, x.values.shape))


def detrended(x: Samples) -> Floats:
    """x less its best straight line in time; zero where it is missing, or has too few samples."""
    present, centred = x.pattern(), x.centred()[0]
    time = Samples(np.where(present, np.arange(present.shape[1]), np.nan)).centred()[0]
    left: Floats = centred - (np.vecdot(centred, time) / np.vecdot(time, time))[:, None] * time
    left[x.presence()[1] < 2 + SPARE] = 0
    return left


def _regress(signals: tuple[Samples, ...]) -> tuple[Floats, Floats, Floats]:
    """Least squares of the first signal on the rest: R squared, slopes, y's variance."""
    (gram, n), size = scatter(signals), len(signals)
    gram[~np.isfinite(gram).all(axis=(1, 2))] = 0
    variance = np.diagonal(gram, axis1=1, axis2=2) / np.maximum(n, 1)[:, None]
    varies = variance > FLAT**2
    scale = np.where(varies, 1 / np.sqrt(variance * n[:, None]), 0)
    gram = gram * scale[:, :, None] * scale[:, None, :]
    slopes = np.linalg.solve(gram[:, 1:, 1:] + _RIDGE * np.eye(size - 1), gram[:, 1:, :1])[..., 0]
    explained = np.clip(np.vecdot(slopes, gram[:, 1:, 0]), 0, 1)
    slopes = slopes * np.sqrt(np.maximum(variance[:, :1], 0) / variance[:, 1:])
    enough = n >= size + SPARE
    return (
        np.where(enough & varies[:, 0], explained, np.nan),
        np.where(enough[:, None] & varies[:, 1:], slopes, np.nan),
        np.where(enough, variance[:, 0], np.nan),
    )


def r2(*signals: Samples) -> Floats:
    return _regress(signals)[0]


def gain(*signals: Samples) -> Floats:
    return _regress(signals)[1][:, 0]


def residual(*signals: Samples) -> Floats:
    explained, _, variance = _regress(signals)
    return np.sqrt((1 - np.nan_to_num(explained)) * np.maximum(variance, 0))


def forecast_error(y: Samples, *inputs: Samples) -> Floats:
    """The root mean square error of predicting each half of the samples from the other's fit."""
    used = reduce(np.logical_and, [signal.presence()[0] for signal in (y, *inputs)])
    early = 2 * used.cumsum(axis=1) <= count(used)[:, None]
    squares = np.zeros(len(used))
    for fitted, other in ((used & early, used & ~early), (used & ~early, used & early)):
        _, slopes, variance = _regress((Samples(np.where(fitted, y.values, np.nan)), *inputs))
        miss = y.centred()[0].copy()
        for slope, x in zip(np.nan_to_num(slopes).T, inputs, strict=True):
            miss -= slope[:, None] * x.centred()[0]
        miss -= (np.vecdot(miss, fitted) / count(fitted))[:, None]
        squares += np.where(np.isnan(variance), np.nan, np.vecdot(miss * miss, other))
    return np.sqrt(squares / count(used))
