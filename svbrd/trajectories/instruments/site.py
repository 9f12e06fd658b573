"""One site's signals while its classes are brought to one instrument, and their spectra."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import fft

from svbrd.trajectories.arrays import Bools, Floats, Ints, bounds_of, changes, firsts_of
from svbrd.trajectories.preparation.kinematics import GAP_JUMP
from svbrd.trajectories.preparation.smoothing import fit_matrix, local_fit, width_of
from svbrd.trajectories.signals import RATE, SIGNALS
from svbrd.trajectories.splits import groups_of
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut

FOLLOWING = ("leader_speed", "speed", "gap")
_PIECES = 600  # of each class, from which its instrument is estimated
_WIDTHS = (128, 64, 32)  # rows in a piece: the longest that both classes have many of


class Change(NamedTuple):
    side: int  # the class that has the fault
    fault: str  # such as "speed is noisier"
    size: str = ""  # such as " by 0.2 m/s"
    remedy: str = "so the other class's was made the same"


def amount_of(value: float, signal: str) -> str:
    return f"{value:.2g} {SIGNALS[signal].unit}"


@dataclass(frozen=True)
class Spectrum:
    """A signal's strength in bands of frequency, as the white noise that would be as strong."""

    hz: Floats  # the middle of each band
    vehicles: tuple[Floats, Floats]  # for each class, a row a vehicle and a column a band

    def level(self, side: int) -> Floats:
        level: Floats = np.median(self.vehicles[side], axis=0)
        return level

    def within(self, low: float, high: float = RATE) -> tuple[Floats, Floats]:
        """Each class's vehicles' strength between two frequencies, or in the nearest band."""
        away = np.maximum(np.maximum(low - self.hz, self.hz - high), 0)
        one, other = (np.sqrt((v[:, away == away.min()] ** 2).mean(1)) for v in self.vehicles)
        return one, other


def higher(values: tuple[Floats, Floats], clearly: bool = False) -> int | None:
    """The class whose vehicles have higher values beyond chance or, `clearly`, nearly always."""
    one, other = values
    if not len(one) or not len(other):
        return None
    lead = np.sign(other[:, None] - one).mean()  # twice the area under the ROC curve, less one
    z = abs(lead) * np.sqrt(3 * len(one) * len(other) / (len(one) + len(other) + 1))
    found = abs(lead) >= 0.9 or (not clearly and abs(lead) >= 0.35 and z > 3.5)
    return int(lead > 0) if found else None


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
        self.smoother: int | None = None  # the side that drives more smoothly under more noise
        self.unmatched = ""  # a difference that is too large to match
        self.suspect_lead = 1.0  # if they do: a ratio of strengths that is put down to them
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
        self._owner = [self.side[pieces.segment], groups_of(ids, "vehicle")[pieces.segment]]

    def rows(self, side: int) -> Bools:
        return np.repeat(self.side == side, self.tracks.lengths)

    def pieces(self, name: str) -> Floats:
        """A sample of both classes' driving, a row a piece."""
        values: Floats = self.signals.get(name, self.tracks.numbers(name))[self._at]
        return values

    def fitted(self, pieces: Floats, seconds: float, derivative: int = 0) -> Floats:
        """Pieces smoothed, or differentiated, as reading does it."""
        first = np.arange(pieces.size) % pieces.shape[1] == 0
        return local_fit(pieces.ravel(), first, seconds, derivative).reshape(pieces.shape)

    def by_vehicle(self, values: Floats) -> tuple[Floats, Floats]:
        """For each class, the median over each vehicle's pieces of a value or row a piece."""
        medians = pd.DataFrame(values).groupby(self._owner).median().dropna()
        side = medians.index.get_level_values(0)
        one, other = (medians[side == s].to_numpy().reshape(-1, *values.shape[1:]) for s in (0, 1))
        return one, other

    def mismatch(self, *names: str) -> Floats:
        """Pieces of how far the gap's change is from the speeds' difference, or some terms of that.

        No driver can cause it. It is missing unless all its signals were measured.
        """
        total = np.zeros((len(self._at), self._at.shape[1] - 1))
        for name in names or FOLLOWING:
            values = self.pieces(name) if name in self.signals else np.full(self._at.shape, np.nan)
            middle = (values[:, 1:] + values[:, :-1]) / 2
            total += {"speed": middle, "leader_speed": -middle, "gap": np.diff(values) * RATE}[name]
        return total

    def spectrum(self, pieces: Floats, order: int = 2) -> Spectrum | None:
        """None unless both classes have the signal. Differences of `order` keep bands apart."""
        count, values = self._at.shape[1], np.diff(pieces, order)
        taper, hz = np.hanning(values.shape[1] + 2)[1:-1], fft.rfftfreq(count, 1 / RATE)
        power = np.abs(fft.rfft(values * taper, count)) ** 2 / (taper @ taper)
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
            count = run.stop - run.start
            line = np.linspace(values[run.start], values[run.stop - 1], count)
            waves = np.arange(1, count + 1) * RATE / 2 / count
            kept = np.exp(np.interp(waves**2, hz**2, np.log(gain)))  # between them, as a Gaussian
            values[run] = line + fft.idst(fft.dst(values[run] - line) * kept)
        self.signals[name] = values

    def advance(self, name: str, side: int, seconds: float) -> None:
        values = self.signals[name].copy()
        for run in self.runs(name, side):
            rows = np.arange(run.start, run.stop)
            values[run] = np.interp(rows + seconds * RATE, rows, values[run])
        self.signals[name] = values

    def add_noise(self, name: str, side: int, hz: Floats, strength: Floats, sizes: Floats) -> None:
        """Add noise with this spectrum to one class, each segment scaled by one of `sizes`."""
        count = fft.next_fast_len(len(self.first), real=True)
        shape = np.interp(fft.rfftfreq(count, 1 / RATE), hz, strength)
        # A speed in the plane is noisy in two directions, so that a standing car seems to move.
        axes = 2 if name == "speed" and "vy" in self.tracks else 1
        noise = fft.irfft(fft.rfft(self.random.standard_normal((axes, count))) * shape, count)
        size = self.random.choice(sizes, len(self.side)) * (self.side == side)
        noise = noise[:, : len(self.first)] * np.repeat(size, self.tracks.lengths)
        values = self.signals[name]
        added = np.hypot(values + noise[0], noise[1]) - values if axes == 2 else noise[0]
        self.signals[name] = values + local_fit(added, self.first, self.smoothing)
