"""What is held out: folds by a column, or all that a finished library did not learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from time import perf_counter

import numpy as np

from svbrd.agent.search.proposer import screened_measures
from svbrd.agent.state import Settings
from svbrd.errors import InputError
from svbrd.rules.learning.study import Study, make_study
from svbrd.rules.rule import Setup
from svbrd.trajectories.arrays import Bools, Ints, changes, firsts_of
from svbrd.trajectories.classes import require_column
from svbrd.trajectories.fingerprint import Fingerprint
from svbrd.trajectories.matching import (
    excerpts_of,
    families,
    fingerprints_of,
    recognised,
    unsettled,
)
from svbrd.trajectories.preparation.kinematics import MOVING
from svbrd.trajectories.signals import RATE
from svbrd.trajectories.splits import Split, Unit, classes_share_recordings, groups_of, split_unit
from svbrd.trajectories.table import Tracks, as_text
from svbrd.trajectories.windows import Windows
from svbrd.wording import counted

_CRUMB = 15  # s of motion; cutting learning data up leaves such pieces, too short to be known
_NAMED = 8  # recordings that are left out are listed by name up to this many


class AllLearned(InputError):
    """The library learned from all of the data."""


class Unsupported(InputError):
    """The data cannot support a method or an experiment, which is then listed as skipped."""


@dataclass(frozen=True, eq=False)
class Design:
    """The design of a comparison: the splits and settings that all its methods share."""

    splits: Sequence[Split]
    setup: Setup
    unit: Unit  # what the intervals resample
    seed: int = 0
    most_windows: int | None = None  # to score in each fold, evenly spaced
    always: int = 0  # the class that the trivial baseline answers


@dataclass(frozen=True, eq=False)
class Fold:
    """A split cut into windows: all that a method is given."""

    split: Split
    test: Windows  # the usable ones
    setup: Setup
    seed: int

    @cached_property
    def study(self) -> Study:
        """Shared by all methods: they learn from the same windows, and measure them once."""
        try:
            tracks = self.split.learning()
            return make_study(tracks, self.setup, split_unit(tracks.segments), self.seed)
        except InputError as error:
            raise Unsupported(str(error)) from error

    @cached_property
    def measuring_seconds(self) -> float:
        """The time that measuring the vocabulary takes. Each method that reads it is charged."""
        study, began = self.study, perf_counter()
        screened_measures(study, Settings())
        return perf_counter() - began


def splits_by(tracks: Tracks, column: str) -> tuple[list[Split], list[str]]:
    """A split for each value of `column`, which it holds out; and notes for the user."""
    require_column(tracks, column)
    ids = tracks.segments
    values = as_text(ids[column])
    fold = np.asarray(values.cat.codes, dtype=np.int64)
    within = changes(tracks.rows[column].factorize()[0]) & ~firsts_of(tracks.bounds)
    if within.any() or _divides(tracks, fold, "vehicle"):
        raise InputError(
            f"'{column}' puts parts of one vehicle's drive in different folds, so methods would "
            "be tested on driving that they learned from. Give each recording one fold."
        )
    unit: Unit = "vehicle" if _divides(tracks, fold, "recording") else "recording"
    if unit == "vehicle" and not classes_share_recordings(ids):
        raise InputError(
            f"'{column}' puts vehicles of one recording in different folds. As the labels come by "
            "recording, a method could score by recognising it. Give each recording one fold."
        )
    if len(values.cat.categories) < 2:
        raise InputError(f"Folds need two or more values in '{column}'.")
    notes = []
    if missing := len(np.unique(groups_of(ids, unit)[fold < 0])):
        notes.append(f"Not used: {missing:,} {unit}s with no value in '{column}'.")
    if unit == "vehicle":
        notes.append(f"'{column}' holds out vehicles, not whole recordings.")

    family = families(tracks, unit, fingerprints_of(tracks, unit))

    def learning(code: int) -> Tracks:
        # A copy of a test recording under another name is no material to learn from.
        others = (fold >= 0) & ~np.isin(family, family[fold == code])
        if not others.any():
            raise InputError("All the other folds are copies of it.")
        return tracks.select(others)

    splits = []
    for code, name in enumerate(values.cat.categories):
        if (labels := ids["label"][(fold != code) & (fold >= 0)]).nunique() < 2:
            raise InputError(
                f"Without '{column}' = {name}, every vehicle is {labels.iloc[0]}. "
                "Learning needs both classes."
            )
        test = partial(tracks.select, fold == code)
        splits.append(Split(partial(learning, code), test, unit, name))
    return splits, notes


def _divides(tracks: Tracks, fold: Ints, unit: Unit) -> bool:
    group = groups_of(tracks.segments, unit)
    return len(np.unique(np.column_stack([group, fold]), axis=0)) > len(np.unique(group))


def unseen_split(
    tracks: Tracks, learned: Sequence[Fingerprint], session_data: Callable[[], Tracks], new: bool
) -> tuple[Split, list[str]]:
    """The split into what a library `learned` from and what it never saw; and notes for the user.

    `session_data` gives the learning data that `tracks` lack, for baselines and to find clips in.
    `new` is the user's word that short recordings which cannot be checked are no such clips.
    """
    unit: Unit = "vehicle" if learned and all(f.vehicle for f in learned) else "recording"
    group, seen = groups_of(tracks.segments, unit), recognised(tracks, learned)
    count = len(np.unique(group[seen]))
    most = 0.9 * sum(f.rows for f in learned)
    whole = count >= len(learned) > 0 and tracks.lengths @ seen > most
    sizes = np.sort(np.bincount(group, tracks.lengths * seen))
    uncut = whole and sizes[-len(learned) :].sum() > most
    known, session_data = seen.copy(), cache(session_data)

    @cache
    def learning() -> Tracks:
        if whole and count == len(learned):  # or it may be in pieces, of which some are not known
            return tracks.select(known)
        advice = "Add it to DATA, or use --folds." if learned else "Use --folds."
        try:
            own = session_data()
        except InputError as error:
            if whole:
                return tracks.select(known)
            raise Unsupported(
                f"Baselines learn from the library's own learning data. {error} {advice}"
            ) from error
        return own.select(recognised(own, learned))

    notes = []
    if learned and not seen.all():
        try:  # a degraded clip has too little of a fingerprint to be known
            if not uncut:
                session_data()  # the pieces that are known do not hold those that are not
        except InputError as error:
            notes = _by_fingerprints(tracks, learned, seen, unit, str(error), new)
        else:
            seen[~seen] = excerpts_of(learning(), tracks.select(~seen), unit)
        count = len(np.unique(group[seen]))
    moving = np.add.reduceat(tracks.numbers("speed") > MOVING, tracks.bounds[:-1], dtype=np.int64)
    crumbs = np.bincount(group, moving * ~seen).max() < _CRUMB * RATE
    if seen.all() or (crumbs and count > len(learned)):
        raise AllLearned(
            f"The library learned from every {unit} in this data, so none is left to score it on. "
            "They are known by their motion or their names. Give other recordings, rename new "
            "ones that reuse a name, or use --folds COLUMN."
        )
    if count:
        names = tracks.segments["recording"][seen].unique()
        listed = f" ({', '.join(names)})" if unit == "recording" and count <= _NAMED else ""
        notes.insert(0, f"Not scored: {count:,} {unit}s that the library learned from{listed}.")
    return Split(learning, lambda: tracks.select(~seen), unit, "unseen"), notes


def _by_fingerprints(
    tracks: Tracks, learned: Sequence[Fingerprint], seen: Bools, unit: Unit, why: str, new: bool
) -> list[str]:
    """Refuse what fingerprints alone cannot clear, or note what was taken on the user's word."""
    try:
        count = unsettled(tracks, learned, seen, unit)
    except InputError as error:
        raise InputError(
            f"What the library learned from cannot be kept out of this data. {error} {why} "
            "Add the learning data as it was to this data, or give whole, unaltered recordings."
        ) from error
    note = (
        f"Without the learning data, {counted(count, f'short {unit}')} could be checked against "
        "its fingerprints only, which miss a clip that was also rounded or blurred."
    )
    if count and not new:
        raise InputError(
            f"{note} {why} Add the learning data as it was to this data; or, if no part of this "
            "data was cut from it, say so with --new-data."
        )
    return [f"{note} That is ruled out on your word (--new-data)."] if count else []
