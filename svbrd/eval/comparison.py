"""Running methods on the same folds, and scoring them side by side."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
import pandas as pd

from svbrd.eval.folds import Fold, Unsupported
from svbrd.eval.metrics import Decisions, method_figures
from svbrd.eval.results import (
    RULES,
    AtSite,
    Comparison,
    MethodFigures,
    MethodResult,
    ScoredLibrary,
    Skipped,
    Tested,
)
from svbrd.progress import Progress, silent
from svbrd.rules.rule import Setup
from svbrd.rules.scoring.metrics import metrics
from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.splits import Split, Unit, groups_of, numbered
from svbrd.trajectories.table import IDS
from svbrd.trajectories.windows import cut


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


@dataclass(frozen=True, eq=False)
class Design:
    """The design of a comparison: the splits and settings that all its methods share."""

    splits: Sequence[Split]
    setup: Setup
    unit: Unit  # what the intervals resample
    seed: int = 0
    most_windows: int | None = None  # to score in each fold, evenly spaced
    always: int = 0  # the class that the trivial baseline answers


def vehicles_of(ids: pd.DataFrame) -> Ints:
    """A number for each row's vehicle. One that changes its label gets one for each label."""
    return numbered(ids, "recording", "vehicle", "label")


def by_vehicle(odds: Floats, ids: pd.DataFrame) -> Decisions:
    """The mean log-odds of each vehicle's windows that have a verdict, as for the rules."""
    return Decisions.from_odds(
        np.asarray(pd.Series(odds).groupby(vehicles_of(ids)).mean(), np.float64)
    )


def compare(
    methods: Sequence[Method], design: Design, task: str = "Comparing", progress: Progress = silent
) -> tuple[Comparison, dict[str, list[Prediction]]]:
    """The methods' scores, and by name their predictions on each fold.

    A method that cannot run on one fold is scored on none, so that all face the same windows.
    """
    predictions: dict[str, list[Prediction]] = {method.name: [] for method in methods}
    skipped, tables, left_out = dict[str, str](), [], 0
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
        tables.append(ids.astype("str").assign(fold=split.name, driver=vehicles_of(ids)))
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
    if not tables:
        short = "" if design.setup.window == "pass" else " For short tracks, use --window pass."
        raise Unsupported(f"No vehicle moves for long enough to be scored.{short}")
    scorer = _Scorer(pd.concat(tables, ignore_index=True), design)
    done = [method for method in methods if method.name not in skipped]
    rules = predictions.get(RULES)
    comparison = Comparison(
        methods=[
            scorer.result(m.name, m.title, predictions[m.name], None if m.name == RULES else rules)
            for m in done
        ],
        skipped=[Skipped(name=name, reason=reason) for name, reason in skipped.items()],
        always=scorer.always(rules),
        classes=design.setup.classes,
        window=design.setup.window,
        unit=design.unit,
        groups=len(np.unique(groups_of(scorer.windows, design.unit))),
        tested={name: scorer.tested(name) for name in design.setup.classes},
        left_out=left_out,
        simulated=design.setup.simulated,
        notes=[f"{m.name}: {note}" for m in done for p in predictions[m.name] for note in p.notes],
    )
    return comparison, predictions


class _Scorer:
    def __init__(self, windows: pd.DataFrame, design: Design) -> None:
        self.windows, self._design = windows, design
        self._folds = list(windows["fold"].unique())
        by_fold = [own for _, own in windows.groupby("fold", sort=False)]
        self._vehicles = pd.concat([own.groupby("driver").first() for own in by_fold])

    def result(
        self, name: str, title: str, own: list[Prediction], rules: list[Prediction] | None
    ) -> MethodResult:
        def figures(ids: pd.DataFrame, per: Callable[[Prediction], Decisions]) -> MethodFigures:
            groups, theirs = (
                groups_of(ids, self._design.unit),
                joined(map(per, rules)) if rules else None,
            )
            decisions, vehicles = joined(map(per, own)), vehicles_of(ids)
            return method_figures(self._truth(ids), decisions, groups, theirs, vehicles)

        window = figures(self.windows, attrgetter("window"))
        vehicle = figures(self._vehicles, attrgetter("vehicle")) if own[0].vehicle else None
        folds = {fold: self._on_fold(fold, p) for fold, p in zip(self._folds, own, strict=True)}
        known = [value for value in folds.values() if value is not None]
        sites = self._at_sites(own)
        return MethodResult(
            **dict(window),
            name=name,
            title=title,
            vehicle=vehicle,
            folds=folds,
            mean_over_folds=float(np.mean(known)) if known else None,
            settings={f: p.settings for f, p in zip(self._folds, own, strict=True) if p.settings},
            fit_seconds=_total([p.fit_seconds for p in own]),
            predict_seconds=_total([p.predict_seconds for p in own]),
            sites=[AtSite.model_validate(row) for row in sites.reset_index().to_dict("records")],
            sites_alike={
                per: sites[per].groupby("label").mean().mean() for per in ("window", "vehicle")
            },
        )

    def always(self, rules: list[Prediction] | None) -> MethodResult:
        always = self._design.always
        name, by_vehicle = self._design.setup.classes[always], not rules or rules[0].vehicle

        def answers(table: pd.DataFrame, fold: str) -> Decisions:
            return Decisions.from_odds(np.full((table["fold"] == fold).sum(), -1.0 * always))

        own = []
        for fold in self._folds:
            vehicle = answers(self._vehicles, fold) if by_vehicle else None
            own.append(Prediction(answers(self.windows, fold), vehicle, predict_seconds=0.0))
        line = self.result(f"always {name}", f"Answers {name} every time", own, rules)
        # Its figures follow from the mix of the classes alone, so it has no intervals to show.
        exact: dict[str, object] = {"interval": None, "intervals": {}}
        return line.changed(**exact, vehicle=line.vehicle and line.vehicle.changed(**exact))

    def tested(self, label: str) -> Tested:
        own = self.windows[self.windows["label"] == label]
        return Tested(
            sites=sorted(own["site"].dropna().unique()),
            recordings=own["recording"].nunique(),
            vehicles=len(own.drop_duplicates(["recording", "vehicle"])),
            windows=len(own),
        )

    def _truth(self, ids: pd.DataFrame) -> Bools:
        return (ids["label"] == self._design.setup.classes[0]).to_numpy()

    def _at_sites(self, own: list[Prediction]) -> pd.DataFrame:
        """The fields of `AtSite`, by site and label."""
        columns: dict[str, pd.Series] = {}
        for per, ids in (("window", self.windows), ("vehicle", self._vehicles)):
            if per == "vehicle" and not own[0].vehicle:
                ids = self.windows
            said = np.nan_to_num(joined(getattr(p, per) or p.window for p in own).said, nan=0.5)
            right = pd.Series(np.where(self._truth(ids), said, 1 - said))
            cells = right.groupby([ids[name].fillna("").to_numpy() for name in ("site", "label")])
            columns |= {per: cells.mean(), f"{per}s": cells.size()}
        return pd.DataFrame(columns).rename_axis(["site", "label"])

    def _on_fold(self, fold: str, prediction: Prediction) -> float | None:
        truth = self._truth(self.windows[self.windows["fold"] == fold])
        credit = np.nan_to_num(prediction.window.said, nan=0.5)
        counts = [truth @ credit, truth @ (1 - credit), ~truth @ credit, ~truth @ (1 - credit)]
        value = metrics(np.array(counts))["balanced_accuracy"]
        return float(value) if np.isfinite(value) else None


def _total(seconds: list[float | None]) -> float | None:
    known = [own for own in seconds if own is not None]
    return sum(known) if known else None


def joined(decisions: Iterable[Decisions]) -> Decisions:
    odds, said, sure = zip(*((own.odds, own.said, own.sure) for own in decisions), strict=True)
    whole = Decisions(np.concatenate(odds), np.concatenate(said))
    return whole if sure[0] is None else replace(whole, sure=np.concatenate(sure))
