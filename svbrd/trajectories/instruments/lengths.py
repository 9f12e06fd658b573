"""Cutting the class with the longer tracks to the lengths and moments of the other's."""

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Ints, ranges
from svbrd.trajectories.instruments.site import Site
from svbrd.trajectories.instruments.spectrum import CLEARLY, higher
from svbrd.trajectories.signals import RATE, Window
from svbrd.trajectories.splits import groups_of
from svbrd.trajectories.table import Tracks

# Between the classes' typical lengths, as a slower class takes a little longer to pass; and where
# they hardly overlap, which driving does not bring about.
_LONGER = (1.3, 1.1)
_MANY_WINDOWS = 8  # in a track, beyond which its ends no longer matter
_MOST, _TRIES = 4000, 20  # cuts to make, and long tracks to try for each


def matched_spans(site: Site, window: Window) -> tuple[Ints, Ints, str] | None:
    """The first rows and lengths of tracks that are alike for both classes, and what was done.

    None if they are alike as they are. Each short track is copied onto a long one, in the same
    recording and at the same time where that is possible, since a run's start is unlike its middle.
    """
    tracks, starts, lengths = site.tracks, site.tracks.bounds[:-1], site.tracks.lengths
    seen = lengths if window == "pass" else np.minimum(lengths, _MANY_WINDOWS * window * RATE)
    each = seen[site.side == 0] * 1.0, seen[site.side == 1] * 1.0
    typical = [np.quantile(own, 0.5, weights=own, method="inverted_cdf") for own in each]
    longer = _LONGER[higher(each, CLEARLY) is not None]
    if (side := higher(each)) is None or typical[side] < longer * typical[1 - side]:
        return None
    long, short = (np.flatnonzero(site.side == s) for s in (side, 1 - side))
    recording = tracks.segments["recording"].cat.codes.to_numpy()
    clock = np.rint(tracks.numbers("t")[starts] * RATE).astype(np.int64)
    if not np.any(abs(np.median(clock[short]) - clock[long]) < lengths[long]):  # unrelated clocks
        clock -= pd.Series(clock).groupby(recording).transform("min").to_numpy()
    taken, uses = np.zeros(len(tracks), dtype=bool), site.random.random(len(long)) / 4
    spans = list(zip(starts[short], lengths[short], strict=True))
    wanted = np.clip(len(short), len(np.unique(groups_of(tracks.segments, "vehicle")[long])), _MOST)
    for model in np.resize(site.random.permutation(short), wanted):
        length = np.minimum(lengths[model], lengths[long])
        offset = clock[model] - clock[long]
        nearest = np.clip(offset, 0, lengths[long] - length)
        misfit = (abs(offset - nearest) + 4 * (lengths[model] - length)) / lengths[model]
        rank = 4 * misfit + uses + (recording[long] != recording[model]) / 2
        for host in np.argsort(rank)[:_TRIES]:
            start = starts[long[host]] + nearest[host]
            if not taken[start : start + length[host]].any():
                taken[start : start + length[host]] = True
                uses[host] += 1 / max(lengths[long[host]] / lengths[model], 1)
                spans.append((start, length[host]))
                break
    first, count = np.array(sorted(spans)).T
    told = f"{site.names[1 - side]} tracks are shorter, about {typical[1 - side] / RATE:.0f} s"
    return first, count, f"{told}, so the other class's were cut to the same lengths"


def pieces_of(tracks: Tracks, starts: Ints, lengths: Ints) -> Tracks:
    """A table in which each of these spans of rows is a segment."""
    rows = tracks.rows.iloc[ranges(starts, lengths)].reset_index(drop=True)
    return Tracks(rows, np.append(0, np.cumsum(lengths)), tracks.dropped, tracks.lost)
