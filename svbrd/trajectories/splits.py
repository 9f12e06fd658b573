"""Holding data out by whole recordings, or by whole vehicles; never by windows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from typing import Literal

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Bools, Ints
from svbrd.trajectories.table import Tracks

Unit = Literal["recording", "vehicle"]

SAMPLE_ROWS = 1_200_000  # 33 hours of driving
_FEW_RECORDINGS = 5
_LEAST_TO_LEARN = 2  # groups of each class that a split leaves for learning


@dataclass(frozen=True, eq=False)
class Split:
    """Learning data and test data. Each table is made when it is first needed."""

    learning: Callable[[], Tracks]
    test: Callable[[], Tracks | None]  # None if nothing is held out
    unit: Unit  # what is held out whole
    name: str = ""  # of a fold


def split_by(tracks: Tracks, held: Bools, unit: Unit, name: str = "") -> Split:
    """The split whose test data is the `held` segments."""
    if not held.any():
        return Split(lambda: tracks, lambda: None, unit, name)
    return Split(cache(lambda: tracks.select(~held)), lambda: tracks.select(held), unit, name)


def whole_groups(tracks: Tracks, chosen: Bools, unit: Unit) -> Bools:
    """Every segment of each recording or vehicle that has a `chosen` segment."""
    group = groups_of(tracks.segments, unit)
    return np.isin(group, group[chosen])


def numbered(ids: pd.DataFrame, *columns: str) -> Ints:
    """A number from 0 for each distinct combination of `columns`, row by row."""
    groups = ids.groupby(list(columns), observed=True, dropna=False)
    return np.asarray(groups.ngroup(), dtype=np.int64)


def groups_of(ids: pd.DataFrame, unit: Unit) -> Ints:
    return numbered(ids, "recording", *(["vehicle"] if unit == "vehicle" else []))


def some_vehicles(tracks: Tracks, among: Ints, seed: int) -> Ints:
    """The segments `among` or, past `SAMPLE_ROWS`, those of vehicles drawn from each class."""
    ids, lengths = tracks.segments.iloc[among], tracks.lengths[among]
    if lengths.sum() <= SAMPLE_ROWS:
        return among
    vehicle = groups_of(ids, "vehicle")
    labels = ids["label"].groupby(vehicle).first().sample(frac=1, random_state=seed % 2**32)
    order = labels.groupby(labels).cumcount().sort_values(kind="stable").index.to_numpy()
    count = int(np.searchsorted(np.cumsum(np.bincount(vehicle, lengths)[order]), SAMPLE_ROWS))
    return among[np.isin(vehicle, order[: max(count, 2)])]


def classes_share_recordings(ids: pd.DataFrame) -> bool:
    """True if half or more of one class is in recordings that hold both classes."""
    mixed = ids.groupby("recording", observed=True)["label"].transform("nunique") > 1
    return bool(mixed.groupby(ids["label"], observed=True).mean().max() >= 0.5)


def split_unit(ids: pd.DataFrame) -> Unit:
    """What to hold out whole: recordings, or vehicles if the classes share a few recordings."""
    recordings = ids.groupby("label", observed=True)["recording"].nunique().min()
    few = recordings < _FEW_RECORDINGS
    return "vehicle" if few and classes_share_recordings(ids) else "recording"


def ordered_groups(ids: pd.DataFrame, unit: Unit, seed: int) -> pd.DataFrame:
    """A row a group, with its `kind` (the classes in it) and its `place` among those of its kind.

    Places run through one site after another, so evenly spaced places cover the sites. They
    depend on names and labels alone: no measurement decides what is held out.
    """
    group, label = groups_of(ids, unit), ids["label"].cat.codes
    groups = ids.groupby(group)[["site", "recording", "vehicle"]].first().astype(str).fillna("")
    names = groups["recording"] + ("/" + groups["vehicle"] if unit == "vehicle" else "")
    groups["kind"] = label.groupby(group).min() + label.groupby(group).max()
    groups["key"] = [sha256(f"{seed}:{name}".encode()).hexdigest() for name in names]
    groups["place"] = groups.sort_values(["site", "key"]).groupby("kind").cumcount()
    return groups


def hold_out(
    tracks: Tracks, unit: Unit, share: float, seed: int, family: Ints | None = None
) -> Bools:
    """Which segments are kept for the test: about `share` of each class's groups.

    scikit-learn's `StratifiedGroupKFold` ignores sites, and often leaves a site's rarer class out.
    The groups of one `family` are copies, and count as one.
    """
    if not 0 <= share < 1:
        raise InputError(f"The test share must be at least 0 and below 1, not {share:g}.")
    group = groups_of(tracks.segments, unit)
    family = group if family is None else family
    members = pd.Series(group).groupby(family)
    # A family that would be more than the whole test is learned from.
    small = members.transform("nunique") <= max(share * (group.max() + 1), 2)
    eldest = ((members.transform("min") == group) & small).to_numpy()
    if not eldest.any():
        return eldest
    groups = ordered_groups(ids := tracks.segments[eldest], unit, seed)
    held = np.zeros(len(groups), dtype=bool)
    for _, kind in groups.groupby("kind"):
        count = min(max(int(share * len(kind) + 0.5), share > 0), len(kind) - _LEAST_TO_LEARN)
        places = ((np.arange(max(count, 0)) + 0.5) * len(kind) / max(count, 1)).astype(int)
        held[kind.index[kind["place"].isin(places)]] = True
    return np.isin(family, family[eldest][held[groups_of(ids, unit)]])
