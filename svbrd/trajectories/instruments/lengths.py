"""Cutting the class with the longer tracks to the lengths and moments of the other's."""

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Floats, Ints, ranges
from svbrd.trajectories.instruments.site import Site
from svbrd.trajectories.instruments.spectrum import CLEARLY, higher
from svbrd.trajectories.signals import RATE, Window
from svbrd.trajectories.splits import classes_share_recordings, groups_of, numbered
from svbrd.trajectories.table import Tracks

# Between the classes' typical lengths, as a slower class takes a little longer to pass; and where
# they hardly overlap, which driving does not bring about.
_LONGER = (1.3, 1.1)
_FAR_LONGER = 1.8  # between long drives in separate recordings
_SOME = 0.15  # a lead in the road covered; a limit on time cuts only those that had to wait
_MANY_WINDOWS = 8  # in a track, beyond which its ends no longer matter
_CLEARLY_LIKER = 0.05
_MOST, _TRIES = 4000, 20  # cuts to make, and long tracks to try for each


def matched_spans(site: Site, window: Window) -> tuple[Ints, Ints, str] | None:
    """The first rows and lengths of tracks that are alike for both classes, and what was done.

    None if they are alike as they are. Of the ways to cut the long tracks, the one is taken that
    leaves the classes most alike, since a run's start is unlike its middle.
    """
    tracks, starts, lengths = site.tracks, site.tracks.bounds[:-1], site.tracks.lengths
    ids = tracks.segments
    drive = numbered(ids, "recording", "vehicle", "label")
    most = np.inf if window == "pass" else _MANY_WINDOWS * window * RATE
    found = _longer(np.minimum(lengths, most), site.side) or _seen_longer(site, drive, most)
    if not found:
        return None
    side, typical = found
    long, short = (np.flatnonzero(site.side == s) for s in (side, 1 - side))
    from scipy.stats import ks_2samp  # slow to import, and seldom needed

    cuts = [_at_the_same_time(site, long, short)]
    anywhere = site.random.random(drive.max() + 1)
    places = (*(np.full(len(anywhere), share) for share in np.linspace(0, 1, 5)), anywhere)
    cuts += [_by_rank(tracks, drive, long, short, place) for place in places]
    own = _traffic(tracks, starts[short], lengths[short])
    others = (_traffic(tracks, *spans.T) for spans in cuts)
    unlike = np.array([ks_2samp(own, other, axis=1, method="asymp")[0].max() for other in others])
    unlike[0] -= _CLEARLY_LIKER * (window != "pass")
    spans = np.concatenate(
        [np.column_stack([starts[short], lengths[short]]), cuts[unlike.argmin()]]
    )
    first, count = spans[np.argsort(spans[:, 0])].T
    told = f"{site.names[1 - side]} tracks are shorter, about {typical / RATE:.0f} s"
    return first, count, f"{told}, so the other class's were cut to the same lengths"


def _longer(rows: Floats, sides: Ints) -> tuple[int, float] | None:
    """The class with more `rows` in its tracks, if any, and how many the other's typically have."""
    each = rows[sides == 0] * 1.0, rows[sides == 1] * 1.0
    typical = [np.quantile(own, 0.5, weights=own, method="inverted_cdf") for own in each]
    longer = _LONGER[higher(each, CLEARLY) is not None]
    if (side := higher(each)) is None or typical[side] < longer * typical[1 - side]:
        return None
    return side, float(typical[1 - side])


def _seen_longer(site: Site, drive: Ints, most: float) -> tuple[int, float] | None:
    """The like for whole drives, whose holes may hide it. A slower class covers no more road."""
    tracks = site.tracks
    rows = np.bincount(drive, tracks.lengths)
    sides = (np.bincount(drive, site.side) > 0).astype(np.int64)
    speeds = np.add.reduceat(np.nan_to_num(tracks.numbers("speed")), tracks.bounds[:-1])
    road = np.bincount(drive, speeds)
    if (side := higher((road[sides == 0], road[sides == 1]), _SOME)) is None:
        return None
    more, fewer = rows[sides == side].mean(), rows[sides != side].mean()
    apart = fewer > most and not classes_share_recordings(tracks.segments)
    return (side, float(fewer)) if more > (_FAR_LONGER if apart else _LONGER[1]) * fewer else None


def _by_rank(tracks: Tracks, drive: Ints, long: Ints, short: Ints, place: Floats) -> Ints:
    """A part of each `long` drive that is as long as the `short` drive of the same rank.

    `place` has a number for each drive: from 0, for its start, to 1, for its end.
    """
    own = tracks.lengths[long]
    lengths = pd.Series(own).groupby(drive[long])
    models = pd.Series(tracks.lengths[short]).groupby(drive[short]).sum()
    ranks = (lengths.sum().rank(method="first") - 0.5) / lengths.ngroups
    wanted = np.quantile(models, ranks[drive[long]], method="inverted_cdf")
    spare = np.maximum(lengths.transform("sum").to_numpy() - wanted, 0)
    start = np.rint(place[drive[long]] * spare) - (lengths.cumsum().to_numpy() - own)
    first, end = np.clip([start, start + wanted], 0, own).astype(np.int64)
    return np.column_stack([tracks.bounds[long] + first, end - first])[
        np.flatnonzero(end > first + 1)
    ]


def _at_the_same_time(site: Site, long: Ints, short: Ints) -> Ints:
    """A first row and a length in a `long` track for each `short` one, and again if they are few.

    Each lies in the short one's recording and at its time, where that is possible.
    """
    tracks, starts, lengths = site.tracks, site.tracks.bounds[:-1], site.tracks.lengths
    recording = tracks.segments["recording"].cat.codes.to_numpy()
    clock = np.rint(tracks.numbers("t")[starts] * RATE).astype(np.int64)
    if not np.any(abs(np.median(clock[short]) - clock[long]) < lengths[long]):  # unrelated clocks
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
    """Each span's length, its speed at its start, middle and end, and the changes between them."""
    at = starts + np.outer([0, 1, 2], lengths - 1) // 2
    speeds = np.nan_to_num(tracks.numbers("speed")[at])
    return [lengths.astype(np.float64), *speeds, *np.diff(speeds, axis=0)]


def pieces_of(tracks: Tracks, starts: Ints, lengths: Ints) -> Tracks:
    """A table in which each of these spans of rows is a segment."""
    rows = tracks.rows.iloc[ranges(starts, lengths)].reset_index(drop=True)
    return Tracks(rows, np.append(0, np.cumsum(lengths)), tracks.dropped, tracks.lost)
