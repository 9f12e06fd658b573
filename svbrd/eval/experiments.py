"""The costly questions beside the main comparison: ablations, other sites, windows and leakage."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Never

import numpy as np

from svbrd.eval.comparison import RULES, Method, Trial, compare
from svbrd.eval.folds import Fold, Part, Unsupported, parts_by
from svbrd.eval.libraries import Sessions
from svbrd.eval.results import Comparison, Leakage
from svbrd.progress import Progress
from svbrd.trajectories.signals import NOISE_COLUMNS
from svbrd.trajectories.splits import unit_of
from svbrd.trajectories.table import IDS, Tracks, as_text
from svbrd.trajectories.windows import Windows, cut

SWEEP = (0.2, 1.0, 5.0, 10.0, 30.0, 60.0)
SWEPT = ("lr", "lightgbm")
LEAKY = ("idm", "ovm", "svm", "knn", "frnn", "rf-cf", "lstm-cf", "calm", "lightgbm")
_LEAKAGE_WINDOW = 5.0  # the car-following paper's longest
_TEST_SHARE = 0.1  # and its split
_MOST_SWEPT = 10_000  # windows scored in a fold; at 0.2 s, neighbours repeat each other anyway


def ablations(sessions: Sessions) -> list[Method]:
    """To run in the main comparison, where they share its measurements."""

    def no_model(fold: Fold) -> Never:
        raise Unsupported("No model is set: pass --model.")

    alone = sessions.method("model only", "The model proposer alone", proposer="llm")
    return [
        sessions.method("no verification", "Every proposal as it comes", verify=False),
        sessions.method("numerical only", "Numerical rules only", kinds=("numerical",)),
        sessions.method("behavioural only", "Behavioural rules only", kinds=("behavioural",)),
        sessions.method("single tests", "Rules of one test each", simple=True),
        sessions.method("search only", "The search proposer alone", proposer="search", model=None),
        alone if sessions.settings.model else replace(alone, run=no_model),
    ]


def only(comparison: Comparison, names: Sequence[str]) -> Comparison:
    methods = [method for method in comparison.methods if method.name in names]
    skipped = [method for method in comparison.skipped if method.name in names]
    notes = [note for note in comparison.notes if note.partition(":")[0] in names]
    return comparison.model_copy(update={"methods": methods, "skipped": skipped, "notes": notes})


def sites(
    tracks: Tracks, methods: Sequence[Method], trial: Trial, progress: Progress
) -> Comparison:
    """Each site in turn, scored by methods that learned from the others."""
    if tracks.segments["site"].nunique() < 2:
        raise Unsupported("The data has fewer than two sites.")
    parts, notes = parts_by(tracks, "site")
    result = compare(methods, replace(trial, parts=parts), "Leaving each site out", progress)[0]
    return result.model_copy(update={"notes": [*notes, *result.notes]})


def sweep(
    sessions: Sessions, baselines: Sequence[Method], trial: Trial, progress: Progress
) -> list[Comparison]:
    """The comparison at each window length that the tracks are long enough for.

    The search proposes alone, as a model would be paid for a session a length and fold.
    """
    methods = [sessions.method(RULES, "Our rules", proposer="search", model=None), *baselines]
    results, reasons = [], []
    for seconds in SWEEP:
        task = f"Windows of {seconds:g} s"
        try:
            results.append(compare(methods, _at(trial, seconds, _MOST_SWEPT), task, progress)[0])
        except Unsupported as reason:
            reasons.append(reason)
            progress(task, 1, 1)
    if not results:
        raise reasons[0]
    return results


def leakage(tracks: Tracks, methods: Sequence[Method], trial: Trial, progress: Progress) -> Leakage:
    """The same methods with whole recordings held out, and with windows shuffled and split 9:1."""
    trial = _at(trial, _LEAKAGE_WINDOW)
    grouped = compare(methods, trial, "Leakage: grouped", progress)[0]
    if not grouped.methods:
        raise Unsupported(grouped.skipped[0].reason)
    part = shuffled(cut(tracks, _LEAKAGE_WINDOW), trial.seed)
    mixed = replace(trial, parts=[part], unit=unit_of(tracks.segments))
    return Leakage(
        grouped=grouped, shuffled=compare(methods, mixed, "Leakage: shuffled", progress)[0]
    )


def shuffled(windows: Windows, seed: int) -> Part:
    """A random tenth of each class's windows for the test. No sample is on both sides."""
    windows = windows.select(windows.usable)
    mixed = windows.table.sample(frac=1, random_state=seed).groupby("label", observed=True)
    held = (mixed.cumcount() % round(1 / _TEST_SHARE) == 0).sort_index().to_numpy()
    columns = [*IDS, "t", *windows.tracks.signals, *NOISE_COLUMNS]

    def learning() -> Tracks:
        # Each window passes for a recording, so that tuning shuffles windows too, as in the paper.
        tracks = windows.select(~held).as_tracks(columns)
        own = tracks.rows.assign(recording=np.arange(len(tracks.lengths)).repeat(tracks.lengths))
        return replace(tracks, rows=own.assign(recording=as_text(own["recording"])))

    return Part("shuffled", learning, lambda: windows.select(held).as_tracks(columns))


def _at(trial: Trial, seconds: float, most: int | None = None) -> Trial:
    blank = trial.blank.model_copy(update={"window": seconds})
    return replace(trial, blank=blank, most_windows=most)
