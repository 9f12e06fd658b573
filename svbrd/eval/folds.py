"""Parting labelled tracks into what methods learn from and what they are scored on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from time import perf_counter

import numpy as np

from svbrd.agent.catalogue import catalogue
from svbrd.errors import InputError, suggest
from svbrd.rules.rule import Library
from svbrd.rules.study import Study, make_study
from svbrd.trajectories.arrays import Bools, Ints, changes, firsts_of
from svbrd.trajectories.marks import marks_of, recognised
from svbrd.trajectories.splits import Unit, classes_share_recordings, groups_of, unit_of
from svbrd.trajectories.table import Tracks, as_text
from svbrd.trajectories.windows import Windows, cut


class Unsupported(InputError):
    """The data cannot support a method or an experiment, which is then listed as skipped."""


@dataclass(frozen=True, eq=False)
class Part:
    """One division of the data. Its tables are made on demand, so that one is held at a time."""

    name: str
    learning: Callable[[], Tracks]
    test: Callable[[], Tracks]


@dataclass(frozen=True, eq=False)
class Fold:
    """A `Part` cut into windows: all that a method is given."""

    name: str
    learning: Callable[[], Tracks]
    test: Windows  # the usable ones
    left_out: int
    blank: Library  # the window and the classes
    seed: int

    @cached_property
    def study(self) -> Study:
        """Shared by all methods: they learn from the same windows, and measure them once."""
        try:
            tracks = self.learning()
            return make_study(tracks, self.blank, unit_of(tracks.segments), self.seed)
        except InputError as error:
            raise Unsupported(str(error)) from error

    @cached_property
    def measuring_seconds(self) -> float:
        """Measures the catalogue. Every method that reads it is charged the whole time."""
        study, began = self.study, perf_counter()
        study.measurer.prefetch(catalogue(study.signals))
        return perf_counter() - began


def fold_of(part: Part, blank: Library, seed: int, most: int | None = None) -> Fold:
    """With `most`, no more than so many evenly spaced test windows are kept."""
    windows = cut(part.test(), blank.window)
    usable = np.flatnonzero(windows.usable)
    step = -(-len(usable) // most) if most and len(usable) else 1
    left_out = len(windows) - len(usable)
    return Fold(part.name, part.learning, windows.select(usable[::step]), left_out, blank, seed)


def parts_by(tracks: Tracks, column: str) -> tuple[list[Part], list[str]]:
    """A part for each value of `column`, which it holds out; and notes for the user."""
    if column not in tracks:
        raise InputError(
            f"The data has no column '{column}'.{suggest(column, tracks.rows.columns)}"
        )
    ids = tracks.segments
    values = as_text(ids[column])
    fold = np.asarray(values.cat.codes, dtype=np.int64)
    within = changes(tracks.rows[column].factorize()[0]) & ~firsts_of(tracks.bounds)
    if within.any() or _splits(tracks, fold, "vehicle"):
        raise InputError(
            f"'{column}' puts parts of one vehicle's drive in different folds, so methods would "
            "be tested on driving that they learned from. Give each recording one fold."
        )
    unit: Unit = "vehicle" if _splits(tracks, fold, "recording") else "recording"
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

    @cache
    def to_learn(code: int) -> Bools:
        # A copy of a test recording under another name is no material to learn from.
        others, tested = (fold != code) & (fold >= 0), marks_of(tracks.select(fold == code), unit)
        keep: Bools = others.copy()
        keep[others] = ~recognised(tracks.select(others), tested)
        return keep

    def learning(code: int) -> Tracks:
        if not to_learn(code).any():
            raise InputError("All the other folds are copies of it.")
        return tracks.select(to_learn(code))

    def parts() -> Iterator[Part]:
        for code, name in enumerate(values.cat.categories):
            others = ids["label"][(fold != code) & (fold >= 0)]
            if others.nunique() < 2:
                raise InputError(
                    f"Without '{column}' = {name}, every vehicle is {others.iloc[0]}. "
                    "Learning needs both classes."
                )
            yield Part(name, partial(learning, code), partial(tracks.select, fold == code))

    return list(parts()), notes


def _splits(tracks: Tracks, fold: Ints, unit: Unit) -> bool:
    group = groups_of(tracks.segments, unit)
    return len(np.unique(np.column_stack([group, fold]), axis=0)) > len(np.unique(group))
