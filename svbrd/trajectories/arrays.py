"""Array types, and index arithmetic over many runs of rows at once."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each pair, joined."""
    offsets = np.cumsum(lengths) - lengths
    rows: Ints = np.repeat(starts - offsets, lengths) + np.arange(lengths.sum())
    return rows


def bounds_of(first: Bools) -> Ints:
    """Where each run starts, then the total length, from a mask of the runs' first rows."""
    return np.append(np.flatnonzero(first), len(first))


def firsts_of(bounds: Ints) -> Bools:
    """The inverse of `bounds_of`."""
    first = np.zeros(bounds[-1], dtype=bool)
    first[bounds[:-1]] = True
    return first


def changes(*columns: NDArray[np.generic]) -> Bools:
    """True on the first row, and wherever any column differs from the row before."""
    changed = np.empty(len(columns[0]), dtype=bool)
    changed[:1] = True
    np.not_equal(columns[0][1:], columns[0][:-1], out=changed[1:])
    for column in columns[1:]:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def run_means(values: Floats, starts: Ints) -> Floats:
    """The mean of each run's values that are not missing; missing if it has none."""
    missing = np.isnan(values)
    count = np.diff(starts, append=len(values))
    if missing.any():
        values = np.where(missing, 0, values)
        count = count - np.add.reduceat(missing, starts, dtype=np.int64)
    mean: Floats = np.add.reduceat(values, starts) / np.where(count > 0, count, np.nan)
    return mean
