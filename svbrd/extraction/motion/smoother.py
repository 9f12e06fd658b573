"""A Kalman smoother for paths on the ground, in information form.

A path is a cubic spline with a knot every tenth of a second. Boxes and features at their own
times, and what is known of driving, each add a term to one banded system for all the tracks at
once. Its Cholesky factorisation is the filter's forward pass, and the back substitution is the
backward pass.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.linalg.lapack import dtbtrs

from svbrd.extraction.motion.running import one_clock
from svbrd.trajectories.arrays import Floats, Ints, ranges
from svbrd.trajectories.signals import RATE

# Row k holds the four basis functions' coefficients of u**k.
_BASIS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


@dataclass(frozen=True, eq=False)
class Probe:
    """Reads the path, or one of its derivatives, at some instants."""

    first: Ints  # the first of the spline coefficients that each instant depends on
    weights: Floats  # a row for each of those coefficients

    def read(self, path: Floats) -> Floats:
        weights = self.weights.reshape(*self.weights.shape, *[1] * (path.ndim - 1))
        return np.asarray(sum(row * path[self.first + k] for k, row in enumerate(weights)))


@dataclass(frozen=True, eq=False)
class Term:
    """A least-squares term: `probe` reads `target` (zero if None), with this inverse covariance.

    It covers as many of the path's coordinates as `information` has rows, from number `axis` on.
    """

    probe: Probe
    information: Floats
    target: Floats | None = None
    axis: int = 0

    @property
    def axes(self) -> range:
        return range(self.axis, self.axis + self.information.shape[1])


class Grid:
    """The ticks of the table's clock that each track spans, from the one before it starts."""

    def __init__(self, track: Ints, t: Floats) -> None:
        ticks = pd.Series(np.floor(t * RATE + 1e-6).astype(np.int64)).groupby(track)
        self._begin: Ints = np.asarray(ticks.min(), np.int64)
        self._count: Ints = np.asarray(ticks.max(), np.int64) - self._begin + 1
        self._start = np.cumsum(self._count) - self._count
        self.track = np.repeat(np.arange(len(self._count)), self._count)
        self.t = ranges(self._begin, self._count) / RATE
        self.clock = one_clock(self.track, self.t)
        self.size = len(self.t) + 3 * len(self._count)  # spline coefficients

    def tick(self, track: Ints, t: Floats) -> Ints:
        """The tick at or before each instant."""
        within = np.floor(t * RATE + 1e-6).astype(np.int64) - self._begin[track]
        return np.asarray(self._start[track] + within.clip(0, self._count[track] - 1))

    def probe(self, track: Ints, t: Floats, derivative: int = 0) -> Probe:
        tick = self.tick(track, t)
        basis = np.polynomial.polynomial.polyder(_BASIS, derivative, RATE)
        powers = np.vander((t - self.t[tick]) * RATE, len(basis), increasing=True)
        return Probe(tick + 3 * track, basis.T @ powers.T)

    @cached_property
    def probes(self) -> list[Probe]:
        """Position, velocity, acceleration and jerk at every tick."""
        return [self.probe(self.track, self.t, derivative) for derivative in range(4)]

    @cached_property
    def snap(self) -> tuple[Probe, Ints]:
        """The rate of change of jerk at every tick but a track's last, and those ticks."""
        ticks = np.flatnonzero(np.diff(self.track) == 0)
        weights = np.outer([1, -4, 6, -4, 1], np.full(len(ticks), float(RATE**4)))
        return Probe(ticks + 3 * self.track[ticks], weights), ticks


def smooth(grid: Grid, terms: list[Term]) -> Floats:
    """The spline coefficients that agree best with all the terms, with a column a coordinate."""
    factor = _factor(grid, terms)
    right_side = np.zeros((grid.size, factor.shape[1] // grid.size))
    for term in terms:
        if term.target is not None:
            force = np.einsum("nij,nj->in", term.information, term.target)
            for k, weights in enumerate(term.probe.weights):
                for axis, values in zip(term.axes, weights * force, strict=True):
                    right_side[:, axis] += np.bincount(term.probe.first + k, values, grid.size)
    path = cho_solve_banded((factor, False), right_side.ravel(), check_finite=False)
    return np.asarray(path).reshape(right_side.shape)


def draw_errors(grid: Grid, terms: list[Term], count: int) -> Floats:
    """Random errors of the smoothed path, as its covariance has them; the last axis counts them."""
    factor = _factor(grid, terms)
    white = np.random.default_rng(0).standard_normal((count, factor.shape[1])).T
    return np.asarray(dtbtrs(factor, white)[0]).reshape(grid.size, -1, count)


def _factor(grid: Grid, terms: list[Term]) -> Floats:
    # The coordinates alternate, and a term reaches over five neighbouring coefficients at the most.
    count = max(term.axes.stop for term in terms)
    band = np.zeros((5 * count, count, grid.size))
    for term in terms:
        first, weights = term.probe.first, term.probe.weights
        parts = {
            (term.axes[i], term.axes[j]): np.ascontiguousarray(term.information[:, i, j])
            for i, j in combinations_with_replacement(range(len(term.axes)), 2)
        }
        for a, b in combinations_with_replacement(range(len(weights)), 2):
            both, column, row = weights[a] * weights[b], first + b, count * (5 - b + a) - 1
            for (i, j), part in parts.items():
                sums = np.bincount(column, both * part, grid.size)
                band[row + i - j, j] += sums
                if b > a and j > i:
                    band[row + j - i, i] += sums
    return np.asarray(cholesky_banded(band.mT.reshape(5 * count, -1), check_finite=False))
