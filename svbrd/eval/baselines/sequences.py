"""Signals as sequences, for the methods that read a window sample by sample."""

from collections.abc import Callable, Sequence

import numpy as np

from svbrd.eval.folds import Unsupported
from svbrd.rules.learning.study import Study
from svbrd.trajectories.arrays import Floats, Ints
from svbrd.trajectories.windows import Windows

FOLLOWING = ("leader_speed", "speed", "accel", "gap")  # the car-following paper's inputs
_LEAST_FOLLOWING = 0.25  # of the learning samples

# From windows, and a row of sample numbers for each, to an array of window, sample and signal.
Reader = Callable[[Windows, Ints], Floats]


def need_leaders(study: Study) -> None:
    tracks = study.measurer.windows.tracks
    share = np.mean(np.isfinite(tracks.numbers("gap") + tracks.numbers("leader_speed")))
    if share < _LEAST_FOLLOWING:
        have = f"only {share:.0%} of the learning data has" if share else "the data has no"
        raise Unsupported(f"Car-following methods need a leader, and {have} gap and leader_speed.")


def reader(study: Study, signals: Sequence[str]) -> Reader:
    """Scales each signal so that its usual range in the learning data runs from -1 to 1.

    No leader reads as a distant one; any other missing value as the middle of the range.
    """
    tracks = study.measurer.windows.tracks
    low, high = np.array([np.nanquantile(tracks.numbers(s), [0.01, 0.99]) for s in signals]).T
    middle, reach = (low + high) / 2, np.maximum((high - low) / 2, 1e-3)
    missing = np.array([name == "gap" for name in signals], dtype=np.float64)

    def read(windows: Windows, samples: Ints) -> Floats:
        rows = windows.start[:, None] + np.minimum(samples, windows.length[:, None] - 1)
        values = np.stack([windows.tracks.numbers(name)[rows] for name in signals], axis=-1)
        return np.where(np.isnan(values), missing, ((values - middle) / reach).clip(-4, 4))

    return read


def spread_over(windows: Windows, count: int) -> Ints:
    """So many evenly spaced samples of each window, from its first to its last."""
    return np.rint(np.linspace(0, windows.length - 1, count).T).astype(np.int64)
