"""One site's signals while its classes are brought to one instrument."""

from collections.abc import Iterator
from copy import copy
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from svbrd.trajectories.arrays import Bools, Floats, Ints, bounds_of, changes, firsts_of
from svbrd.trajectories.instruments.spectrum import Spectrum
from svbrd.trajectories.preparation.kinematics import GAP_JUMP
from svbrd.trajectories.preparation.smoothing import fit_matrix, local_fit, width_of
from svbrd.trajectories.signals import RATE, SIGNALS
from svbrd.trajectories.splits import groups_of
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut

FOLLOWING = ("leader_speed", "speed", "gap")
EVENED_OUT = "so that was evened out"
NOISIER, DRIFTS, LATE, SCALED = "is noisier", "drifts", "is out of step", "is out of scale"
BLURRED, ROUNDED, DRIFT_TOGETHER = "is blurred", "is rounded", "drift together"
_PIECES = 600  # of each class, from which its instrument is estimated
_WIDTHS = (128, 64, 32)  # rows in a piece: the longest that both classes have many of


class Change(NamedTuple):
    side: int  # the class that has the fault
    signal: str  # or what else has it, such as "sample rate"
    fault: str  # such as NOISIER
    size: str = ""  # such as " by 0.2 m/s"
    remedy: str = "so the other class's was made the same"


def amount_of(value: float, signal: str) -> str:
    return f"{value:.2g} {SIGNALS[signal].unit}"


class Site:
    """The tracks of a site with two classes, which are sides 0 and 1. `signals` may be replaced."""

    def __init__(self, tracks: Tracks, segments: Ints, smoothing: float, seed: int) -> None:
        self.random, self.smoothing = np.random.default_rng(seed), smoothing
        self.tracks = tracks if len(segments) == len(tracks.lengths) else tracks.select(segments)
        ids = self.tracks.segments
        names, self.side = np.unique(ids["label"].to_numpy(str), return_inverse=True)
        self.names: list[str] = names.tolist()
        self.unlike = False  # whether the instruments have been found to differ
        self.positions_differ = False
        self.sharp: int | None = None  # the side that had to be blurred
        self.driving = False  # whether one class has been shown to drive more smoothly
        self.noised = False  # whether one class had to be given the other's noise
        self.drift = 0.0  # m/s of white noise: the largest slow mismatch that had to be added
        self.unmatched = ""  # a difference that is too large to match
        self.first = firsts_of(self.tracks.bounds)
        self.signals = {n: self.tracks.numbers(n) for n in FOLLOWING if n in self.tracks.signals}
        for width in _WIDTHS:
            pieces = cut(self.tracks, width / RATE)
            whole = pieces.length == width
            kept = np.bincount(self.side[pieces.segment], whole * width, 2)
            if (2 * kept > np.bincount(self.side, self.tracks.lengths)).all():
                break
        order = self.random.permutation(np.flatnonzero(whole & pieces.usable))
        sides = self.side[pieces.segment[order]]
        pieces = pieces.select(np.concatenate([order[sides == side][:_PIECES] for side in (0, 1)]))
        self._at = pieces.start[:, None] + np.arange(width)
        self.hz: Floats = np.arange(width // 2 + 1.0) * RATE / width
        self._pieces: dict[str, Floats] = {}
        self.changed: set[str] = set()  # the signals that are no longer as recorded
        vehicle, recording = groups_of(ids, "vehicle"), 1 + groups_of(ids, "recording")
        self._ids = pd.DataFrame({"side": self.side, "recording": recording, "vehicle": vehicle})
        self.piece_side = self.side[pieces.segment]
        self._owner = 2 * vehicle[pieces.segment] + self.piece_side
        self._instants: dict[str, float] = {}
        self._instants = self._stepping()

    def copy(self) -> "Site":
        """The site as it is now, whatever is done to either later."""
        other = copy(self)
        other.signals, other._pieces, other.changed = dict(self.signals), {}, set(self.changed)
        return other

    def rows(self, side: int) -> Bools:
        return np.repeat(self.side == side, self.tracks.lengths)

    def pieces(self, name: str) -> Floats:
        """A sample of both classes' driving, a row a piece."""
        if name not in self._pieces:
            values = self.signals[name] if name in self.signals else self.tracks.numbers(name)
            self._pieces[name] = values[self._at]
        return self._pieces[name]

    def fitted(self, pieces: Floats, seconds: float, derivative: int = 0) -> Floats:
        """Pieces smoothed, or differentiated, as reading does it."""
        each_row = np.eye(width := pieces.shape[1]).ravel()
        fits = local_fit(each_row, np.arange(width**2) % width == 0, seconds, derivative)
        return pieces @ fits.reshape(width, width)

    def by_vehicle(self, values: Floats) -> tuple[Floats, Floats]:
        """For each class, the median over each vehicle's pieces of a value or row a piece."""
        table = pd.DataFrame(values).groupby(self._owner).median()
        side, medians = table.index.to_numpy() % 2, table.to_numpy()
        known = ~np.isnan(medians).any(axis=1)
        one, other = (medians[known & (side == s)].reshape(-1, *values.shape[1:]) for s in (0, 1))
        return one, other

    def each_second(self, **columns: Floats) -> pd.DataFrame:
        """A row a second of these columns, with its `side`, `recording` and `vehicle`."""
        segment = np.repeat(np.arange(len(self.side)), self.tracks.lengths)[::RATE]
        table = self._ids.iloc[segment].reset_index(drop=True)
        return table.assign(**{name: values[::RATE] for name, values in columns.items()})

    def change(self, name: str, side: int, values: Floats) -> None:
        """Put `values` in the place of one class's signal."""
        self.signals[name] = np.where(self.rows(side), values, self.signals[name])
        self.changed.add(name)
        self._pieces.pop(name, None)

    def mismatch(self, *names: str) -> Floats:
        """Pieces of how far the gap's change is from the speeds' difference, or some terms of that.

        No driver can cause it. It is missing unless all its signals were measured.
        """
        total = np.zeros((len(self._at), self._at.shape[1] - 1))
        for name in names or FOLLOWING:
            values = self.pieces(name) if name in self.signals else np.full(self._at.shape, np.nan)
            step = np.diff(values)
            between = values[:, :-1] + self._instants.get(name, 0.5) * step
            total += {"speed": between, "leader_speed": -between, "gap": step * RATE}[name]
        return total

    def _stepping(self) -> dict[str, float]:
        """Where between two samples each speed gives the gap's change, if not in the middle.

        A simulation steps with the speed before or after, which is no fault of either class.
        """
        if len(self.signals) < len(FOLLOWING):
            return {}
        terms = self.mismatch(), *(np.diff(self.pieces(name)) for name in FOLLOWING[:2])
        plain, leader, own = (self.fitted(term, 5)[:, ::8] for term in terms)
        sizes = {}
        for one, other in product((0, -0.5, 0.5), repeat=2):
            each = np.abs(plain - one * leader + other * own).mean(axis=1)
            sizes[one, other] = pd.Series(each).groupby(self.piece_side).median().max()
        best = min(sizes, key=sizes.__getitem__)
        better = sizes[best] < 0.8 * sizes[0, 0]
        return {"leader_speed": 0.5 + best[0], "speed": 0.5 + best[1]} if better else {}

    def waves(self, pieces: Floats, order: int) -> NDArray[np.complex128]:
        """The Fourier transform, at `hz`, of each piece's differences of some order."""
        values = np.diff(pieces, order)
        taper = np.hanning(values.shape[1] + 2)[1:-1]
        return np.fft.rfft(values * taper / np.linalg.norm(taper), self._at.shape[1])

    def spectrum(self, pieces: Floats, order: int = 2) -> Spectrum | None:
        """None unless both classes have the signal. Differences of `order` keep bands apart."""
        power, hz = np.abs(self.waves(pieces, order)) ** 2, self.hz
        white = self.smoothed(hz) ** 2 * (2 * np.sin(np.pi * hz / RATE)) ** (2 * order)
        edges = np.unique(np.geomspace(1, len(hz), 14).round().astype(int))[:-1]
        edges = edges if order else np.append(0, edges)
        bands = np.add.reduceat(power, edges, axis=1) / np.add.reduceat(white, edges)
        # The median of a band with few frequencies in it is below its mean.
        width = np.diff(edges, append=len(hz))
        vehicles = self.by_vehicle(np.sqrt(bands / (1 - 0.3 / np.maximum(width / 2, 1))) + 1e-6)
        middle = np.add.reduceat(hz * white, edges) / np.add.reduceat(white, edges)
        return Spectrum(middle, vehicles) if all(map(len, vehicles)) else None

    def smoothed(self, hz: Floats, derivative: int = 0) -> Floats:
        """How much of each frequency reading leaves."""
        width = width_of(self.smoothing)
        turns = np.exp(2j * np.pi * np.outer(hz, np.arange(width)) / RATE)
        gain: Floats = np.abs(turns @ fit_matrix(width, derivative)[width // 2])
        return gain

    def runs(self, name: str, side: int) -> Iterator[slice]:
        """One class's unbroken runs of a signal, behind one leader if it is of the leader."""
        present = ~np.isnan(self.signals[name]) & self.rows(side)
        first = self.first | changes(present)
        if name != "speed" and "gap" in self.signals:
            first[1:] |= np.abs(np.diff(self.signals["gap"])) > GAP_JUMP
        if name != "speed" and "leader" in self.tracks:
            first |= changes(self.tracks.rows["leader"].cat.codes.to_numpy())
        return (slice(a, b) for a, b in pairwise(bounds_of(first)) if present[a])

    def filter(self, name: str, side: int, hz: Floats, gain: Floats) -> None:
        """Keep only `gain` of each frequency in one class's signal, with no delay."""
        values = self.signals[name].copy()
        for run in self.runs(name, side):
            line = np.linspace(values[run.start], values[run.stop - 1], run.stop - run.start)
            mirrored = np.concatenate([values[run] - line, (line - values[run])[::-1]])
            waves = np.fft.rfftfreq(len(mirrored), 1 / RATE)
            kept = np.exp(np.interp(waves**2, hz**2, np.log(gain)))  # between them, as a Gaussian
            values[run] = line + np.fft.irfft(np.fft.rfft(mirrored) * kept)[: len(line)]
        self.change(name, side, values)

    def advance(self, name: str, side: int, seconds: float) -> None:
        values = self.signals[name].copy()
        for run in self.runs(name, side):
            rows = np.arange(run.start, run.stop)
            values[run] = np.interp(rows + seconds * RATE, rows, values[run])
        self.change(name, side, values)

    def add_noise(
        self, names: list[str], side: int, hz: Floats, strength: Floats, sizes: ArrayLike = (1,)
    ) -> None:
        """Add one noise with this spectrum to signals, each segment's scaled by one of `sizes`."""
        count = 4096 * (len(self.first) // 4096 + 1)  # a length that transforms quickly
        shape = np.interp(np.fft.rfftfreq(count, 1 / RATE), hz, strength)
        # A speed in the plane is noisy in two directions, so that a standing car seems to move.
        axes = 2 if names == ["speed"] and "vy" in self.tracks else 1
        noise = np.fft.irfft(np.fft.rfft(self.random.standard_normal((axes, count))) * shape)
        size = self.random.choice(np.asarray(sizes), len(self.side))
        noise = noise[:, : len(self.first)] * np.repeat(size, self.tracks.lengths)
        values = self.signals[names[0]]
        added = np.hypot(values + noise[0], noise[1]) - values if axes == 2 else noise[0]
        added = local_fit(added, self.first, self.smoothing)
        for name in names:
            self.change(name, side, self.signals[name] + added)
