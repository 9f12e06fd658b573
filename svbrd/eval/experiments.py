"""An evaluation: the main comparison, then ablations, other sites, window lengths and leakage."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Never

import numpy as np

from svbrd.errors import InputError
from svbrd.eval.baselines import baseline
from svbrd.eval.comparison import Method, compare_methods
from svbrd.eval.folds import Design, Fold, Unsupported, splits_by
from svbrd.eval.results import RULES, Comparison, Evaluation, Experiments, Leakage, Skipped
from svbrd.eval.rule_methods import Discoveries
from svbrd.progress import Progress
from svbrd.trajectories.signals import NOISE_COLUMNS
from svbrd.trajectories.splits import Split, split_unit
from svbrd.trajectories.table import IDS, Tracks, as_text
from svbrd.trajectories.windows import Windows, cut

SWEEP = (0.2, 1.0, 5.0, 10.0, 30.0, 60.0)
SWEPT = ("lr", "lightgbm")
LEAKY = ("idm", "ovm", "svm", "knn", "frnn", "rf-cf", "lstm-cf", "calm", "lightgbm")
_LEAKAGE_WINDOW = 5.0  # the car-following paper's longest
_TEST_SHARE = 0.1  # and its split
_MOST_SWEPT = 10_000  # windows scored in a fold; at 0.2 s, neighbours repeat each other anyway
EXPERIMENTS = ("ablations", "sites", "sweep", "leakage")


def ablations(discoveries: Discoveries) -> list[Method]:
    """Variants of our rules, to run in the main comparison so that they share its measurements."""

    def no_model(fold: Fold) -> Never:
        raise Unsupported("No model is set: pass --model.")

    variant = discoveries.method
    alone = variant("model only", "The model proposer alone", proposer="llm")
    return [
        variant("no verification", "Every proposal as it comes", verify=False),
        variant("numerical only", "Numerical rules only", kinds=("numerical",)),
        variant("behavioural only", "Behavioural rules only", kinds=("behavioural",)),
        variant("one threshold", "One threshold a rule", simple=True),
        variant("search only", "The search proposer alone", proposer="search", model=None),
        alone if discoveries.settings.model else replace(alone, run=no_model),
    ]


def only(comparison: Comparison, names: Sequence[str]) -> Comparison:
    methods = [method for method in comparison.methods if method.name in names]
    skipped = [method for method in comparison.skipped if method.name in names]
    notes = [note for note in comparison.notes if note.partition(":")[0] in names]
    return comparison.changed(methods=methods, skipped=skipped, notes=notes)


def sites(
    tracks: Tracks, methods: Sequence[Method], design: Design, progress: Progress
) -> Comparison:
    """Each site in turn, scored by methods that learned from the others."""
    if tracks.segments["site"].nunique() < 2:
        raise Unsupported("The data has fewer than two sites.")
    splits, notes = splits_by(tracks, "site")
    own = replace(design, splits=splits)
    result = compare_methods(methods, own, "Leaving each site out", progress)[0]
    return result.changed(notes=[*notes, *result.notes])


def sweep(
    discoveries: Discoveries, baselines: Sequence[Method], design: Design, progress: Progress
) -> list[Comparison]:
    """The comparison at each window length that the tracks are long enough for.

    The search proposes alone, as a model would be paid for a session a length and fold.
    """
    methods = [discoveries.method(proposer="search", model=None), *baselines]
    results, reasons = [], []
    for seconds in SWEEP:
        task = f"Windows of {seconds:g} s"
        own = _at(design, seconds, _MOST_SWEPT)
        try:
            results.append(compare_methods(methods, own, task, progress)[0])
        except Unsupported as reason:
            reasons.append(reason)
            progress(task, 1, 1)
    if not results:
        raise reasons[0]
    return results


def leakage(
    tracks: Tracks, methods: Sequence[Method], design: Design, progress: Progress
) -> Leakage:
    """The same methods with whole recordings held out, and with windows shuffled and split 9:1."""
    design = _at(design, _LEAKAGE_WINDOW)
    grouped = compare_methods(methods, design, "Leakage: grouped", progress)[0]
    if not grouped.methods:
        raise Unsupported(grouped.skipped[0].reason)
    split = shuffled(cut(tracks, _LEAKAGE_WINDOW), design.seed)
    mixed = replace(design, splits=[split], unit=split_unit(tracks.segments))
    leaky = compare_methods(methods, mixed, "Leakage: shuffled", progress)[0]
    return Leakage(grouped=grouped, shuffled=leaky)


def shuffled(windows: Windows, seed: int) -> Split:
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

    return Split(learning, lambda: windows.select(held).as_tracks(columns), "recording", "shuffled")


def _at(design: Design, seconds: float, most: int | None = None) -> Design:
    return replace(design, setup=design.setup.changed(window=seconds), most_windows=most)


def evaluation_of(
    tracks: Tracks,
    design: Design,
    ours: Sequence[Method],
    discoveries: Discoveries,
    names: Sequence[str],
    paper_networks: bool,
    wanted: Sequence[str],
) -> Evaluation:
    """`ours` beside the baselines `names`, with the `wanted` experiments."""

    def baselines(names: Sequence[str]) -> list[Method]:
        return [baseline(name, paper_networks) for name in names]

    methods, progress = [*ours, *baselines(names)], discoveries.progress
    ablated = ablations(discoveries) if "ablations" in wanted else []
    both, predictions = compare_methods([*methods, *ablated], design, progress=progress)
    runs: dict[str, Callable[[], object]] = {
        "ablations": lambda: only(both, [RULES, *(method.name for method in ablated)]),
        "sites": lambda: sites(tracks, [discoveries.method(), *baselines(names)], design, progress),
        "sweep": lambda: sweep(discoveries, baselines(SWEPT), design, progress),
        "leakage": lambda: leakage(tracks, baselines(LEAKY), design, progress),
    }
    results: dict[str, Any] = {"skipped": []}
    for name in wanted:
        try:
            results[name] = runs[name]()
        except InputError as reason:
            results["skipped"].append(Skipped(name=name, reason=str(reason)))
    return Evaluation(
        **dict(only(both, [method.name for method in methods])),
        libraries=[own.library for own in predictions[RULES] if own.library],
        experiments=Experiments(**results),
    )
