"""Taking a summary over subwindows of each window, which makes it a signal again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svbrd.trajectories.arrays import Floats, Ints
from svbrd.trajectories.signals import RATE
from svbrd.trajectories.windows import Windows

Summary = Callable[[Windows], Floats]
_QUIET = 2 * RATE  # samples without the condition that set a new event apart from a flicker


def rolling(summary: Summary, batch: Windows, seconds: float) -> Floats:
    """The summary of subwindows a quarter of their length apart, each held around its middle."""
    size = round(seconds * RATE)
    step = -(-size // 4)
    row, place = np.nonzero(np.arange(0, batch.length.max(), step) + size <= batch.length[:, None])
    result = np.full((len(batch), batch.length.max()), np.nan)
    middle = (place * step + (size - step) // 2)[:, None] + np.arange(step)
    result[row[:, None], middle] = summary(_subwindows(batch, row, place * step, size))[:, None]
    return result


def each(summary: Summary, batch: Windows, condition: Floats, seconds: float) -> Floats:
    """The summary of the subwindow that each event opens, at the event's first sample."""
    size = round(seconds * RATE)
    quiet = np.cumsum(condition == 0, axis=1)
    was_quiet = quiet[:, _QUIET:] - quiet[:, :-_QUIET] == _QUIET - 1
    row, column = np.nonzero(was_quiet & (condition[:, _QUIET:] == 1))
    column += _QUIET
    fits = column + size <= batch.length[row]
    row, column = row[fits], column[fits]
    result = np.full(condition.shape, np.nan)
    result[row, column] = summary(_subwindows(batch, row, column, size))
    return result


def _subwindows(batch: Windows, row: Ints, offset: Ints, size: int) -> Windows:
    chosen = batch.select(row)
    return replace(chosen, start=chosen.start + offset, length=np.full(len(row), size))
