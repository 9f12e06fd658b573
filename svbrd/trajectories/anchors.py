"""Anchors: hashes of short runs of a vehicle's speed, by which its recording is known again.

An exact anchor hashes the speeds themselves. A shape hashes mean speeds over some seconds, rounded
coarsely. It is taken where each mean is far from the next step of that rounding, so a copy that
was rounded, blurred, thinned or made noisy mostly has the same one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from math import inf
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svbrd.trajectories.arrays import Bools, Floats, Ints, bounds_of, changes, ranges
from svbrd.trajectories.table import Tracks

_FEWEST, _MOST = 8, 32  # anchors of one kind, for one group
_ROWS_AN_ANCHOR = 25
_ROWS_IN_EXCERPT = 200  # a long group has an exact anchor this often, so that its clips have some
_BLOCK = 16_384  # rows hashed at a time, which stay in the processor's cache
_PIECE_ROWS = 500_000  # rows worked on at a time, which bounds memory
_CANDIDATES = 3  # for each anchor that is kept


@dataclass(frozen=True)
class Scale:
    """How a run of speed is hashed, and the lengths of segment (in samples) that it is kept for."""

    spacing: int  # samples between values; a shape's values are means over as many
    values: int
    step: float  # m/s that the values are rounded to
    lengths: tuple[float, float] = (0, inf)
    changes: bool = False  # the values are changes of speed, so that its level does not matter


EXACT = (Scale(5, 7, 0.001),)
SHAPES = (
    Scale(60, 11, 0.6, (1200, inf), changes=True),
    Scale(30, 9, 0.3, (360, inf), changes=True),
    Scale(15, 9, 0.3, (160, 360)),
    Scale(10, 7, 0.25, (80, 160)),
    Scale(5, 8, 0.2, (0, 80)),
)


def found_anchors(
    tracks: Tracks, group: Ints, scales: tuple[Scale, ...], among: Ints
) -> pd.DataFrame:
    """Each `group` and `anchor` where the tracks have one of the anchors in `among`."""
    parts = []
    for speed, lengths, own in _pieces(tracks, group):
        bounds = np.append(0, np.cumsum(lengths))
        for scale in scales:
            anchor = _hashed(scale, _values(scale, speed))
            rows = _starts(scale, bounds, pd.Series(anchor, copy=False).isin(among).to_numpy())
            segment = np.searchsorted(bounds, rows, "right") - 1
            parts.append(pd.DataFrame({"group": own[segment], "anchor": anchor[rows]}))
    return pd.concat(parts).drop_duplicates()


def chosen_anchors(
    tracks: Tracks, group: Ints, scales: tuple[Scale, ...], blur: int = 1
) -> pd.DataFrame:
    """A few anchors of each group: spread over it, the likeliest to survive, and the rarest.

    They are those of the speed's running mean over `blur` samples.
    """
    wanted = np.clip(np.bincount(group, tracks.lengths) // _ROWS_AN_ANCHOR, _FEWEST, _MOST)
    if scales == EXACT:
        wanted = np.maximum(wanted, np.bincount(group, tracks.lengths) // _ROWS_IN_EXCERPT)
    safest, candidates = [], []
    for speed, lengths, groups in _pieces(tracks, group):
        speed = np.roll(_running_mean(speed, blur), blur // 2)
        every = pd.concat([_candidates(speed, lengths, groups, scale) for scale in scales])
        every = every.sort_values("group", kind="stable", ignore_index=True)
        own, risk = every["group"].to_numpy(), every["risk"].to_numpy()
        counts = np.bincount(own, minlength=len(wanted))
        part = ranges(0 * counts, counts) * (_CANDIDATES * wanted.astype(int))[own] // counts[own]
        bounds = bounds_of(changes(part) | changes(own))
        best = risk == np.repeat(np.minimum.reduceat(risk, bounds[:-1]), np.diff(bounds))
        safest.append(every[best].assign(part=part[best]).drop_duplicates(["group", "part"]))
        candidates.append(every.loc[changes(own, every["anchor"].to_numpy()), ["group", "anchor"]])
    found = pd.concat(safest, ignore_index=True)
    # Motion that many vehicles share, as simulated ones do, identifies none. But all the motion of
    # a recording that is there twice is shared, so each group is held to its own standard.
    shared = pd.concat(every[every["anchor"].isin(found["anchor"])] for every in candidates)
    owners = found["anchor"].map(shared.groupby("anchor")["group"].nunique())
    usual = owners.groupby(found["group"]).transform("quantile", 0.25)
    found = found.loc[owners <= usual + (scales != EXACT)]  # a degraded copy has only most shapes
    found = found.assign(part=found["part"] // _CANDIDATES).sort_values("risk", kind="stable")
    return pd.DataFrame(found.drop_duplicates(["group", "part"]), columns=["group", "anchor"])


def _pieces(tracks: Tracks, group: Ints) -> Iterator[tuple[Floats, Ints, Ints]]:
    """A few whole groups at a time: their speeds, and their segments' lengths and groups."""
    piece = np.cumsum(np.bincount(group, tracks.lengths))[group] // _PIECE_ROWS
    for number in np.unique(piece):
        own = piece == number
        rows = ranges(tracks.bounds[:-1][own], tracks.lengths[own])
        yield np.nan_to_num(tracks.numbers("speed")[rows]), tracks.lengths[own], group[own]


def _candidates(speed: Floats, lengths: Ints, group: Ints, scale: Scale) -> pd.DataFrame:
    """Each `anchor` of a changing speed, with its `group` and the `risk` that a copy loses it."""
    fits = (lengths >= scale.lengths[0]) & (lengths < scale.lengths[1])
    values, lengths = _values(scale, speed[np.repeat(fits, lengths)]), lengths[fits]
    whole = np.rint(values)
    blurring = np.roll(_running_mean(values, 11), 5) - values
    frail = (np.abs(values - whole) + np.abs(blurring)).astype(np.float32)
    steps = _runs(scale, whole != np.roll(whole, -scale.spacing))[:-1]
    changing = sum(own.view(np.int8) for own in steps) >= 4
    rows = _starts(scale, np.append(0, np.cumsum(lengths)), np.asarray(changing))
    risk, anchor = reduce(np.maximum, _runs(scale, frail)), _hashed(scale, values)
    own = np.repeat(group[fits], lengths)[rows]
    return pd.DataFrame({"group": own, "anchor": anchor[rows], "risk": risk[rows]})


def _running_mean(values: Floats, width: int) -> Floats:
    """The mean of the `width` values from each on."""
    total = np.cumsum(np.concatenate([[0], values, np.zeros(width - 1)]))
    return values if width == 1 else (total[width:] - total[:-width]) / width


def _values(scale: Scale, speed: Floats) -> Floats:
    """What is hashed, in steps of its rounding."""
    values = _running_mean(speed, 1 if scale in EXACT else scale.spacing) * (1 / scale.step)
    return np.roll(values, -scale.spacing) - values if scale.changes else values


def _runs(scale: Scale, values: NDArray[Any]) -> list[NDArray[Any]]:
    """The first, second and further values of the run that starts at each row."""
    count = max(len(values) - scale.spacing * (scale.values - 1), 0)
    return [values[scale.spacing * i :][:count] for i in range(scale.values)]


def _starts(scale: Scale, bounds: Ints, wanted: Bools) -> Ints:
    """The `wanted` rows whose run ends within their segment."""
    span = scale.spacing * (scale.values - (scale in EXACT) + scale.changes)
    rows = np.flatnonzero(wanted)
    return rows[rows + span < bounds[np.searchsorted(bounds, rows, "right")]]


def _hashed(scale: Scale, values: Floats) -> Ints:
    """The hash of the run that starts at each row: at most 53 bits, which JSON keeps exact."""
    runs = _runs(scale, np.rint(values).astype(np.int64).view(np.uint64))
    anchor = np.full(len(runs[0]), 0 if scale in EXACT else scale.spacing, dtype=np.uint64)
    for start in range(0, len(anchor), _BLOCK):
        block = anchor[start : start + _BLOCK]
        for run in runs:
            block ^= run[start : start + _BLOCK] ^ (block >> np.uint64(29))
            block *= np.uint64(0x9E3779B97F4A7C15)
    return (anchor >> np.uint64(11 if scale in EXACT else 24)).view(np.int64)
