"""A Kalman smoother for paths on the ground, in information form.

A path is a cubic spline with a knot every tenth of a second. Boxes at their own times, and what is
known of driving, each add a term to one banded system for all the tracks at once. Its Cholesky
factorisation is the filter's forward pass, and the back substitution is the backward pass.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.linalg.lapack import dtbtrs

from svbrd.extraction.motion.running import one_clock
from svbrd.trajectories.arrays import Floats, Ints, bounds_of, changes, ranges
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
    """The belief that a probe reads `target` (zero if None), with a 2x2 inverse covariance."""

    probe: Probe
    information: Floats
    target: Floats | None = None


class Grid:
    """The ticks of the table's clock that each track spans, from the one before its first box."""

    def __init__(self, track: Ints, t: Floats) -> None:
        bounds = bounds_of(changes(track))
        self._begin = np.floor(t[bounds[:-1]] * RATE + 1e-6).astype(np.int64)
        self._count = np.floor(t[bounds[1:] - 1] * RATE + 1e-6).astype(np.int64) - self._begin + 1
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
    """The spline coefficients (one x, y pair each) that agree best with all the terms."""
    pull = np.zeros((grid.size, 2))
    for term in terms:
        if term.target is not None:
            force = np.einsum("nij,nj->in", term.information, term.target)
            for k, axis in np.ndindex(len(term.probe.weights), 2):
                values = term.probe.weights[k] * force[axis]
                pull[:, axis] += np.bincount(term.probe.first + k, values, grid.size)
    path = cho_solve_banded((_factor(grid, terms), False), pull.ravel(), check_finite=False)
    return np.asarray(path).reshape(-1, 2)


def draw_errors(grid: Grid, terms: list[Term], count: int) -> Floats:
    """Random errors of the smoothed path, as its covariance has them; the last axis counts them."""
    white = np.random.default_rng(0).standard_normal((count, 2 * grid.size)).T
    return np.asarray(dtbtrs(_factor(grid, terms), white)[0]).reshape(-1, 2, count)


def _factor(grid: Grid, terms: list[Term]) -> Floats:
    # x and y alternate, so five neighbouring coefficients make a band of ten.
    band = np.zeros((10, grid.size, 2))
    for term in terms:
        first, weights = term.probe.first, term.probe.weights
        parts = [
            np.ascontiguousarray(term.information[:, i, j]) for i, j in ((0, 0), (0, 1), (1, 1))
        ]
        for a in range(len(weights)):
            for b in range(a, len(weights)):
                both, column, row = weights[a] * weights[b], first + b, 9 - 2 * (b - a)
                xx, xy, yy = (np.bincount(column, both * part, grid.size) for part in parts)
                band[row, :, 0] += xx
                band[row, :, 1] += yy
                band[row - 1, :, 1] += xy
                if b > a:
                    band[row + 1, :, 0] += xy
    return np.asarray(cholesky_banded(band.reshape(10, -1), check_finite=False))
