"""Running methods on the same folds, and scoring them side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.eval.folds import Design, Fold, Unsupported
from svbrd.eval.metrics import Decisions, method_figures
from svbrd.eval.results import (
    RULES,
    AtSite,
    Comparison,
    MethodResult,
    ScoredLibrary,
    Skipped,
    Tested,
)
from svbrd.progress import Progress, silent
from svbrd.trajectories.arrays import Floats, Ints
from svbrd.trajectories.splits import groups_of, numbered
from svbrd.trajectories.table import IDS
from svbrd.trajectories.windows import cut

_PER = ("window", "vehicle")


@dataclass(frozen=True, eq=False)
class Prediction:
    """One method's decisions on one fold, and what they cost."""

    window: Decisions
    vehicle: Decisions | None = None  # in the order of `vehicles_of`; None if a window is a vehicle
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    settings: str = ""
    library: ScoredLibrary | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    run: Callable[[Fold], Prediction]  # raises Unsupported if the data does not allow it


def vehicles_of(ids: pd.DataFrame) -> Ints:
    """A number for each row's vehicle. One that changes its label gets one for each label."""
    return numbered(ids, "recording", "vehicle", "label")


def by_vehicle(odds: Floats, ids: pd.DataFrame) -> Decisions:
    """The mean log-odds of each vehicle's windows that have a verdict."""
    means = pd.Series(odds).groupby(vehicles_of(ids)).mean()
    return Decisions.from_odds(np.asarray(means, np.float64))


def compare_methods(
    methods: Sequence[Method], design: Design, task: str = "Comparing", progress: Progress = silent
) -> tuple[Comparison, dict[str, list[Prediction]]]:
    """The methods' scores, and by name their predictions on each fold.

    A method that cannot run on one fold is scored on none, so that all face the same windows.
    """
    predictions: dict[str, list[Prediction]] = {method.name: [] for method in methods}
    skipped, tested, left_out = dict[str, str](), [], 0
    total = len(design.splits) * len(methods)
    for number, split in enumerate(design.splits):
        if (test := split.test()) is None:
            continue
        windows = cut(test, design.setup.window)
        usable = np.flatnonzero(windows.usable)
        left_out += len(windows) - len(usable)
        if not len(usable):
            continue
        step = -(-len(usable) // (design.most_windows or len(usable)))
        fold = Fold(split, windows.select(usable[::step]), design.setup, design.seed)
        ids = fold.test.table[IDS]
        tested.append(ids.astype("str").assign(fold=split.name, driver=vehicles_of(ids)))
        for place, method in enumerate(methods):
            progress(task, number * len(methods) + place, total)
            if method.name not in skipped:
                try:
                    predictions[method.name].append(method.run(fold))
                except Unsupported as reason:
                    if method.name == RULES:
                        raise Unsupported(f"In fold {split.name}: {reason}") from reason
                    skipped[method.name] = str(reason)
    progress(task, total, total)
    if not tested:
        short = "" if design.setup.window == "pass" else " For short tracks, use --window pass."
        raise Unsupported(f"No vehicle moves for long enough to be scored.{short}")
    rules, done = predictions.get(RULES), [m for m in methods if m.name not in skipped]
    ids = pd.concat(tested, ignore_index=True)
    comparison = Comparison(
        methods=[_scored(m.name, m.title, predictions[m.name], rules, ids, design) for m in done],
        skipped=[Skipped(name=name, reason=reason) for name, reason in skipped.items()],
        always=_always(rules, ids, design),
        classes=design.setup.classes,
        window=design.setup.window,
        unit=design.unit,
        groups=len(np.unique(groups_of(ids, design.unit))),
        tested={name: _amount(ids[ids["label"] == name]) for name in design.setup.classes},
        left_out=left_out,
        simulated=design.setup.simulated,
        notes=[f"{m.name}: {note}" for m in done for p in predictions[m.name] for note in p.notes],
    )
    return comparison, predictions


def _scored(
    name: str,
    title: str,
    own: list[Prediction],
    rules: list[Prediction] | None,
    windows: pd.DataFrame,
    design: Design,
) -> MethodResult:
    """The figures of a method's predictions on each fold, whose windows are `windows`."""
    cases = {"window": windows}
    if own[0].vehicle:
        folds = windows.groupby("fold", sort=False)
        cases["vehicle"] = pd.concat(ids.groupby("driver").first() for _, ids in folds)
    figures, right, classes = {}, {}, design.setup.classes
    for per, ids in cases.items():
        truth, groups = (ids["label"] == classes[0]).to_numpy(), groups_of(ids, design.unit)
        ours = Decisions.joined(getattr(p, per) for p in own)
        theirs = (
            None if not rules or name == RULES else Decisions.joined(getattr(p, per) for p in rules)
        )
        figures[per] = method_figures(truth, ours, groups, theirs, vehicles_of(ids))
        right[per] = ids.fillna({"site": ""}).assign(right=ours.right(truth))
    at = {per: right.get(per, right["window"]).groupby(["site", "label"])["right"] for per in _PER}
    sites = pd.DataFrame(
        {per: at[per].mean() for per in _PER} | {f"{per}s": at[per].size() for per in _PER}
    )
    recalls = right["window"].pivot_table("right", "fold", "label", sort=False)
    by_fold = recalls.reindex(columns=classes).mean(axis=1, skipna=False)
    return MethodResult(
        **dict(figures["window"]),
        name=name,
        title=title,
        vehicle=figures.get("vehicle"),
        folds={str(fold): None if np.isnan(value) else value for fold, value in by_fold.items()},
        mean_over_folds=by_fold.mean() if by_fold.count() else None,
        settings={f: p.settings for f, p in zip(by_fold.index, own, strict=True) if p.settings},
        fit_seconds=_total([p.fit_seconds for p in own]),
        predict_seconds=_total([p.predict_seconds for p in own]),
        sites=[AtSite.model_validate(row) for row in sites.reset_index().to_dict("records")],
        sites_alike={per: sites[per].groupby("label").mean().mean() for per in _PER},
    )


def _always(rules: list[Prediction] | None, windows: pd.DataFrame, design: Design) -> MethodResult:
    """The figures of answering one class every time."""
    name, own = design.setup.classes[design.always], []
    for _, ids in windows.groupby("fold", sort=False):
        odds = np.full(len(ids), -1.0 * design.always)
        vehicle = by_vehicle(odds, ids) if not rules or rules[0].vehicle else None
        own.append(Prediction(Decisions.from_odds(odds), vehicle, predict_seconds=0.0))
    line = _scored(f"always {name}", f"Answers {name} every time", own, rules, windows, design)
    # Its figures follow from the mix of the classes alone, so it has no intervals to show.
    exact: dict[str, object] = {"interval": None, "intervals": {}}
    return line.changed(**exact, vehicle=line.vehicle and line.vehicle.changed(**exact))


def _amount(windows: pd.DataFrame) -> Tested:
    return Tested(
        sites=sorted(windows["site"].dropna().unique()),
        recordings=windows["recording"].nunique(),
        vehicles=len(windows.drop_duplicates(["recording", "vehicle"])),
        windows=len(windows),
    )


def _total(seconds: list[float | None]) -> float | None:
    known = [own for own in seconds if own is not None]
    return sum(known) if known else None
