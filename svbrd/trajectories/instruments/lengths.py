"""Cutting the class with the longer tracks to the lengths and moments of the other's."""

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Floats, Ints, ranges
from svbrd.trajectories.instruments.site import Site
from svbrd.trajectories.instruments.spectrum import CLEARLY, higher
from svbrd.trajectories.signals import RATE, Window
from svbrd.trajectories.splits import groups_of
from svbrd.trajectories.table import Tracks

# Between the classes' typical lengths, as a slower class takes a little longer to pass; and where
# they hardly overlap, which driving does not bring about.
_LONGER = (1.3, 1.1)
_MANY_WINDOWS = 8  # in a track, beyond which its ends no longer matter
_CLEARLY_LIKER = 0.05
_MOST, _TRIES = 4000, 20  # cuts to make, and long tracks to try for each


def matched_spans(site: Site, window: Window) -> tuple[Ints, Ints, str] | None:
    """The first rows and lengths of tracks that are alike for both classes, and what was done.

    None if they are alike as they are. Each short track is copied onto a long one, in the same
    recording and at the same time where that is possible, since a run's start is unlike its middle.
    Where the long tracks' starts or ends are more like the short ones, those are taken.
    """
    tracks, starts, lengths = site.tracks, site.tracks.bounds[:-1], site.tracks.lengths
    seen = lengths if window == "pass" else np.minimum(lengths, _MANY_WINDOWS * window * RATE)
    each = seen[site.side == 0] * 1.0, seen[site.side == 1] * 1.0
    typical = [np.quantile(own, 0.5, weights=own, method="inverted_cdf") for own in each]
    longer = _LONGER[higher(each, CLEARLY) is not None]
    if (side := higher(each)) is None or typical[side] < longer * typical[1 - side]:
        return None
    long, short = (np.flatnonzero(site.side == s) for s in (side, 1 - side))
    from scipy.stats import ks_2samp  # slow to import, and seldom needed

    cuts = [_cuts(site, long, short, place) for place in (None, 0, 1)]
    own = _traffic(tracks, starts[short], lengths[short])
    others = (_traffic(tracks, *spans.T) for spans in cuts)
    unlike = np.array([ks_2samp(own, other, axis=1, method="asymp")[0].max() for other in others])
    best = int(unlike.argmin()) if unlike.min() < unlike[0] - _CLEARLY_LIKER else 0
    spans = np.concatenate([np.column_stack([starts[short], lengths[short]]), cuts[best]])
    first, count = spans[np.argsort(spans[:, 0])].T
    told = f"{site.names[1 - side]} tracks are shorter, about {typical[1 - side] / RATE:.0f} s"
    return first, count, f"{told}, so the other class's were cut to the same lengths"


def _cuts(site: Site, long: Ints, short: Ints, place: int | None) -> Ints:
    """A first row and a length in a `long` track for each `short` one, and again if they are few.

    Each lies at the `place` 0 or 1, a track's start or end, or else at the short one's time.
    """
    tracks, starts, lengths = site.tracks, site.tracks.bounds[:-1], site.tracks.lengths
    recording = tracks.segments["recording"].cat.codes.to_numpy()
    clock = np.rint(tracks.numbers("t")[starts] * RATE).astype(np.int64)
    if place is not None:
        clock = -place * lengths
    elif not np.any(abs(np.median(clock[short]) - clock[long]) < lengths[long]):  # unrelated clocks
        clock -= pd.Series(clock).groupby(recording).transform("min").to_numpy()
    taken, uses = np.zeros(len(tracks), dtype=bool), site.random.random(len(long)) / 4
    wanted = np.clip(len(short), len(np.unique(groups_of(tracks.segments, "vehicle")[long])), _MOST)
    spans = []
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
    return np.array(spans)


def _traffic(tracks: Tracks, starts: Ints, lengths: Ints) -> list[Floats]:
    """The speed at the start, middle and end of each span, and its changes between them."""
    at = starts + np.outer([0, 1, 2], lengths - 1) // 2
    speeds = np.nan_to_num(tracks.numbers("speed")[at])
    return [*speeds, *np.diff(speeds, axis=0)]


def pieces_of(tracks: Tracks, starts: Ints, lengths: Ints) -> Tracks:
    """A table in which each of these spans of rows is a segment."""
    rows = tracks.rows.iloc[ranges(starts, lengths)].reset_index(drop=True)
    return Tracks(rows, np.append(0, np.cumsum(lengths)), tracks.dropped, tracks.lost)
