"""The arithmetic behind each operator and function, over a batch of windows at once.

An unknown stays unknown: a statistic of no samples, or a correlation with a constant, is NaN.
No result depends on padding, so a window's value is the same in any batch.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svbrd.rules.language import samples
from svbrd.rules.language.frequencies import band_share, bandpass, response
from svbrd.rules.language.samples import FLAT, SPARE, Samples, count
from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.signals import RATE


def _std(x: Samples) -> Floats:
    centred = x.centred()[0]
    spread = np.sqrt(np.vecdot(centred, centred) / x.presence()[1])
    return x.known(np.where(spread < FLAT**2, 0, spread), least=2)  # or a ratio to it is huge


def _moment(x: Samples, power: int) -> Floats:
    centred, spread = x.centred()[0], _std(x)
    squares = centred * centred
    moment = np.vecdot(squares, centred if power == 3 else squares) / x.presence()[1]
    return x.known(np.where(spread > FLAT, moment / spread**power, np.nan), least=4)


def _first(values: Floats) -> Floats:
    return np.take_along_axis(values, np.isnan(values).argmin(axis=1)[:, None], axis=1)[:, 0]


def _crossings(x: Samples) -> Floats:
    present, positive = x.presence()[0], x.values > 0
    pairs = present[:, 1:] & present[:, :-1]
    return count(pairs & (positive[:, 1:] != positive[:, :-1])) / count(pairs) * RATE


def _starts(holds: Bools) -> Bools:
    starts = holds.copy()
    starts[:, 1:] &= ~holds[:, :-1]
    return starts


def _since(marks: Bools) -> Floats:
    """Samples since the latest mark: 0 on one, and infinite before the first."""
    steps = np.arange(marks.shape[1], dtype=np.float64)
    return steps - np.maximum.accumulate(np.where(marks, steps, -np.inf), axis=1)


def _longest(c: Samples) -> Floats:
    holds = c.values == 1
    return c.known(np.where(holds, _since(_starts(holds)) + 1, 0).max(axis=1) / RATE)


def _after(values: Floats, seconds: float) -> Floats:
    since = _since(values == 1)
    return _truth((since > 0) & (since <= round(seconds * RATE)), values)


def _lag(x: Samples, seconds: Samples | float) -> Floats:
    if isinstance(seconds, Samples):  # each window has its own
        source = np.arange(x.values.shape[1]) - np.round(seconds.values * RATE)
        inside = (source >= 0) & (source < x.values.shape[1])
        taken = np.take_along_axis(x.values, np.where(inside, source, 0).astype(int), axis=1)
        return np.where(inside, taken, np.nan)
    steps, width = round(seconds * RATE), x.values.shape[1]
    kept = max(width - abs(steps), 0)
    unknown = np.full((len(x.values), width - kept), np.nan)
    parts = (unknown, x.values[:, :kept]) if steps >= 0 else (x.values[:, width - kept :], unknown)
    return np.hstack(parts)


def _detrend(x: Samples) -> Floats:
    present, n = x.presence()
    return np.where(present & (n >= 2 + SPARE)[:, None], samples.detrended(x), np.nan)


def _smooth(x: Samples, seconds: float) -> Floats:
    present = x.pattern()
    half = min(max(1, round(seconds * RATE / 2)), present.shape[1])
    counts = np.where(present, _moving_sum(present.astype(np.float32), half), np.nan)
    smoothed: Floats = _moving_sum(x.filled(), half) / counts
    return smoothed


def _moving_sum(values: NDArray[np.floating], half: int) -> NDArray[np.floating]:
    """The sum of each sample and `half` on either side.

    It is made from sums of 1, 2, 4, ... samples, which takes a third of the time of `cumsum`.
    """
    (rows, width), size = values.shape, 2 * half + 1
    padded = np.zeros((rows + 1, width + half), values.dtype)
    padded[:-1, half:] = values
    cells, sums, span = rows * (width + half), padded.ravel(), 1
    total = sums[:cells].copy()
    while 2 * span <= size:
        sums, span = sums[:-span] + sums[span:], 2 * span
        if size & span:
            total += sums[size % span :][:cells]
    return total.reshape(rows, -1)[:, :width]


def _truth(holds: Any, *operands: Floats) -> Floats:
    truth: Floats = holds.astype(np.float64)
    for operand in operands:
        if (unknown := np.isnan(operand)).any():
            np.copyto(truth, np.nan, where=unknown)
    return truth


def _comparison(compare: Callable[[Floats, Floats], Any]) -> Callable[..., Floats]:
    return lambda a, b: _truth(compare(a.values, b.values), a.values, b.values)


def _junction(decider: float) -> Callable[..., Floats]:
    """`and` (0) or `or` (1): one deciding part settles it, even if another is unknown."""

    def join(*parts: Samples) -> Floats:
        decided = reduce(operator.or_, [part.values == decider for part in parts])
        unknown = reduce(operator.or_, [np.isnan(part.values) for part in parts])
        return np.where(decided, decider, np.where(unknown, np.nan, 1 - decider))

    return join


def _finite(values: Floats) -> Floats:
    return np.where(np.isinf(values), np.nan, values)


OPERATIONS: dict[str, Callable[..., Floats]] = {
    "+": lambda a, b: a.values + b.values,
    "-": lambda a, b: a.values - b.values,
    "*": lambda a, b: _finite(a.values * b.values),
    "/": lambda a, b: _finite(a.values / b.values),
    "**": lambda a, b: _finite(_truth(a.values**b.values, a.values, b.values)),
    "neg": lambda a: -a.values,
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "and": _junction(0.0),
    "or": _junction(1.0),
    "not": lambda c: 1 - c.values,
    "where": lambda x, c: np.where(c.values == 1, x.values, np.nan),
    "mean": lambda x: x.centred()[1],
    "std": _std,
    "min": lambda x: np.fmin.reduce(x.values, axis=1),
    "max": lambda x: np.fmax.reduce(x.values, axis=1),
    "median": lambda x: x.quantile(0.5),
    "quantile": Samples.quantile,
    "span": lambda x: np.fmax.reduce(x.values, axis=1) - np.fmin.reduce(x.values, axis=1),
    "iqr": lambda x: x.quantile(0.75) - x.quantile(0.25),
    "skew": lambda x: _moment(x, 3),
    "kurtosis": lambda x: _moment(x, 4),
    "first": lambda x: _first(x.values),
    "last": lambda x: _first(x.values[:, ::-1]),
    "trend": lambda x: samples.gain(x, samples.clock(x)),
    "crossings": _crossings,
    "share": lambda c: count(c.values == 1) / c.presence()[1],
    "duration": lambda c: c.known(count(c.values == 1) / RATE),
    "longest": _longest,
    "events": lambda c: c.known(count(_starts(c.values == 1))),
    "any": lambda c: np.fmax.reduce(c.values, axis=1),
    "corr": samples.corr,
    "best_corr": lambda y, x: np.fmax.reduce(samples.lagged_corr(y, x), axis=1),
    "delay": samples.delay,
    "r2": samples.r2,
    "gain": samples.gain,
    "residual": samples.residual,
    "forecast_error": samples.forecast_error,
    "band_power": lambda x, low, high: band_share(x, low, high, flat=0) * _std(x) ** 2,
    "band_share": band_share,
    "gain_at": lambda y, x, hertz: np.abs(response(y, x, hertz)[0]),
    "phase_at": lambda y, x, hertz: -np.angle(response(y, x, hertz)[0], deg=True),
    "coherence": lambda y, x, hertz: response(y, x, hertz)[1],
    "bandpass": bandpass,
    "detrend": _detrend,
    "abs": lambda x: np.abs(x.values),
    "sqrt": lambda x: np.sqrt(x.values),
    "log": lambda x: _finite(np.log(x.values)),
    "asin": lambda x: np.degrees(np.arcsin(x.values)),
    "lag": _lag,
    "change": lambda x, seconds: x.values - _lag(x, seconds),
    "smooth": _smooth,
    "before": lambda c, seconds: _after(c.values[:, ::-1], seconds)[:, ::-1],
    "after": lambda c, seconds: _after(c.values, seconds),
}
