"""Windows: the pieces of a track that each get one verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Bools, Floats, Ints, ranges
from svbrd.trajectories.preparation.kinematics import MOVING
from svbrd.trajectories.signals import RATE, Window
from svbrd.trajectories.table import IDS, Tracks

_LONG_TRACK = 60.0  # s; a camera sees a vehicle for less, even across most red lights
_LONG_WINDOW = 30.0
_LEAST_PASS = 1.0  # s of motion that make a pass worth judging
_LIMITS = (0.2, 3600.0)


@dataclass(frozen=True, eq=False)
class Windows:
    """Window i is rows[start[i]:start[i] + length[i]] of `tracks`, inside segment[i]."""

    tracks: Tracks
    window: Window
    segment: Ints
    start: Ints
    length: Ints

    def __len__(self) -> int:
        return len(self.start)

    def select(self, keep: Bools | Ints) -> "Windows":
        return replace(
            self, segment=self.segment[keep], start=self.start[keep], length=self.length[keep]
        )

    def column(self, name: str) -> "pd.Series[str]":
        """A column of the track table at each window's first row."""
        return self.tracks.rows[name].iloc[self.start].reset_index(drop=True)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row a window: site, recording, vehicle, label, t_start and t_end."""
        t = self.tracks.numbers("t")[self.start]
        ids = {name: self.column(name) for name in IDS}
        return pd.DataFrame({**ids, "t_start": t, "t_end": (t + self.length / RATE).round(6)})

    @cached_property
    def usable(self) -> Bools:
        """Windows with enough driving to judge: half their nominal length, in motion."""
        least = _LEAST_PASS if self.window == "pass" else self.window / 2
        # Only a known standstill counts against a window: some tables are given no speed.
        moved = self.length - self.totals(self.tracks.numbers("speed") <= MOVING)
        enough: Bools = moved >= max(least * RATE, 2)
        return enough

    def totals(self, values: Floats | Bools) -> Floats:
        """The sum of a per-row array over each window."""
        order, totals = np.argsort(self.start, kind="stable"), np.empty(len(self))
        edges = np.column_stack([self.start, self.start + self.length])[order].ravel()
        totals[order] = np.add.reduceat(np.append(values, False), edges)[::2]
        return totals

    def matrix(self, values: NDArray[np.number]) -> Floats:
        """A per-row array as one row a window, padded on the right with NaN."""
        width = int(self.length.max(initial=1))
        if len(self) and self.start.max() + width <= len(values):
            rows = sliding_window_view(values, width)[self.start]
        else:  # some padding would lie beyond the table's end
            rows = values.take(self.start[:, None] + np.arange(width), mode="clip")
        return self.pad(rows.astype(np.float64, copy=False))

    def pad(self, matrix: Floats) -> Floats:
        """Set each row to NaN beyond its window's end, in place."""
        if (self.length < matrix.shape[1]).any():
            matrix[np.arange(matrix.shape[1]) >= self.length[:, None]] = np.nan
        return matrix

    def shifted(self, share: float) -> "Windows":
        """Each window moved later by a share of its length, as far as its segment allows."""
        latest = self.tracks.bounds[self.segment + 1] - self.length
        moved = self.start + (self.length * share).astype(np.int64)
        return replace(self, start=np.minimum(moved, latest))

    def as_tracks(self, columns: list[str]) -> Tracks:
        """A copy of the windows' rows, each window a segment of its own."""
        rows = self.tracks.at(ranges(self.start, self.length), columns)
        return Tracks(rows, np.append(0, np.cumsum(self.length)))

    def batches(self, cells: int) -> Iterator[Ints]:
        """Positions of windows of like length, in batches of about `cells` samples."""
        order = np.argsort(-self.length, kind="stable")
        done = 0
        while done < len(order):
            count = max(1, cells // int(self.length[order[done]]))
            yield order[done : done + count]
            done += count


def cut(tracks: Tracks, window: Window) -> Windows:
    """Consecutive windows that leave no row out; the last of a segment may be short."""
    segment = np.arange(len(tracks.lengths))
    if window == "pass":
        return Windows(tracks, window, segment, tracks.bounds[:-1], tracks.lengths)
    size = round(window * RATE)
    count = -(-tracks.lengths // size)
    segment = np.repeat(segment, count)
    start = tracks.bounds[segment] + size * ranges(np.zeros_like(count), count)
    length = np.minimum(size, tracks.bounds[segment + 1] - start)
    return Windows(tracks, window, segment, start, length)


def choose_window(asked: Window | str | None, tracks: Tracks) -> Window:
    """The window asked for or, with none, `pass` for short tracks and 30 s for long ones."""
    if asked is not None:
        return parse_window(asked)
    # Many scraps must not outvote a few long drives that hold most of the time.
    seconds = tracks.lengths / RATE
    mostly_long = seconds[seconds > 2 * _LONG_TRACK].sum() > seconds.sum() / 2
    return _LONG_WINDOW if mostly_long or np.median(seconds) > _LONG_TRACK else "pass"


def parse_window(asked: Window | str) -> Window:
    text = str(asked).strip().lower()
    if text == "pass":
        return "pass"
    try:
        seconds = float(text.removesuffix("s"))
    except ValueError:
        seconds = np.nan
    if not _LIMITS[0] <= seconds <= _LIMITS[1]:
        raise InputError(
            f"A window is 'pass' or {_LIMITS[0]:g} to {_LIMITS[1]:g} seconds, not '{asked}'."
        )
    return round(seconds * RATE) / RATE
