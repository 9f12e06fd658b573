"""What an evaluation found. Shares are fractions; None is undefined; intervals are 95%."""

# ruff: noqa: RUF012  (pydantic copies a default for each instance)

import pandas as pd
from pydantic import Field, InstanceOf

from svbrd.notebook import Tabular
from svbrd.rules.frozen import Frozen
from svbrd.rules.rule import Entry, Rule
from svbrd.rules.scoring.figures import RuleFigures, Scores
from svbrd.rules.scoring.metrics import Distribution
from svbrd.trajectories.signals import Window
from svbrd.trajectories.splits import Unit

RULES = "rules"  # the name of our own method
METRICS = {
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "f1": "F1",
    "roc_auc": "ROC-AUC",
}
_CELLS = ("true_positives", "false_negatives", "false_positives", "true_negatives")

Interval = tuple[float, float]
Curve = list[tuple[float, float]]


class Difference(Frozen):
    """A method's balanced accuracy less that of the rules, on the same resamples."""

    value: float
    interval: Interval | None


class MethodFigures(Scores):
    intervals: dict[str, Interval]  # by metric
    # True positives, false negatives, false positives, true negatives; an unknown is half of two.
    confusion: tuple[float, float, float, float]
    versus_rules: Difference | None = None
    roc: Curve = Field(default=[], exclude=True, repr=False)
    calibration: Curve = Field(default=[], exclude=True, repr=False)

    def numbers(self) -> dict[str, float | None]:
        """Flat, with each interval as two columns."""
        spans = {name: (getattr(self, name), self.intervals.get(name)) for name in METRICS}
        lead = self.versus_rules
        spans["versus_rules"] = (lead.value, lead.interval) if lead else (None, None)
        numbers: dict[str, float | None] = {"count": self.count, "unknown": self.unknown}
        for name, (value, ends) in spans.items():
            low, high = ends or (None, None)
            numbers |= {name: value, f"{name}_low": low, f"{name}_high": high}
        return numbers | dict(zip(_CELLS, self.confusion, strict=True))


class AtSite(Frozen):
    """The share of one class's windows, and of its vehicles, that a method got right at a site."""

    site: str
    label: str
    windows: int
    vehicles: int
    window: float
    vehicle: float


class MethodResult(MethodFigures):
    """One method in a comparison. Its own figures are per window, over all folds together."""

    name: str
    title: str = ""
    vehicle: MethodFigures | None = None
    folds: dict[str, float | None] = {}  # balanced accuracy per window
    mean_over_folds: float | None = None
    settings: dict[str, str] = {}  # by fold: what was chosen on the learning data
    fit_seconds: float | None = None  # over all folds
    predict_seconds: float | None = None
    sites: list[AtSite] = []
    # Balanced accuracy per window and per vehicle, with the sites of each class counting alike.
    sites_alike: dict[str, float] = {}


class Skipped(Frozen):
    name: str
    reason: str


class Tested(Frozen):
    """How much of one class was scored."""

    sites: list[str]
    recordings: int
    vehicles: int
    windows: int


class Comparison(Tabular, Frozen):
    """Methods scored on the same cases."""

    methods: list[MethodResult]
    skipped: list[Skipped] = []
    always: MethodResult | None = None  # answering the first class every time
    classes: tuple[str, str]  # the first is the positive one
    window: Window
    unit: Unit  # what the intervals resample
    groups: int  # how many of those were scored
    tested: dict[str, Tested] = {}  # by class
    left_out: int = 0  # windows too short or too still to judge, which no method is scored on
    simulated: bool = False
    notes: list[str] = []

    def method(self, name: str) -> MethodResult | None:
        return next((method for method in self.methods if method.name == name), None)

    def headline(self) -> str:
        from svbrd.eval.outcome import outcome_of  # which needs these types

        return outcome_of(self)

    def to_frame(self) -> pd.DataFrame:
        """A row for each method, per window and per vehicle, with every figure and its interval."""
        return pd.DataFrame(
            {
                "window": str(self.window),
                "method": method.name,
                "per": per,
                **own.numbers(),
                "mean_over_folds": method.mean_over_folds if own is method else None,
                "fit_seconds": method.fit_seconds,
                "predict_seconds": method.predict_seconds,
                "simulated": self.simulated,
            }
            for method in (*self.methods, *filter(None, [self.always]))
            for per, own in (("window", method), ("vehicle", method.vehicle))
            if own
        )

    def _shown(self) -> pd.DataFrame:
        return self.to_frame().filter(regex="^(method|per|count|balanced_accuracy|versus_rules)")


class RuleVersion(Frozen):
    """A step in a rule's refinement."""

    rule: Rule
    reason: str
    fate: str  # why discovery left it out; empty if it did not


class ScoredRule(Entry):
    """A rule with its points, and what it does alone on the test windows."""

    alone: RuleFigures
    distributions: list[InstanceOf[Distribution]] = Field(default=[], exclude=True, repr=False)


class ScoredLibrary(Frozen):
    fold: str
    cards: list[ScoredRule]
    history: list[list[RuleVersion]]  # for each hypothesis that was revised or left out
    stopped: str = ""


class Leakage(Frozen):
    grouped: Comparison
    shuffled: Comparison


class Experiments(Frozen):
    ablations: Comparison | None = None
    sites: Comparison | None = None
    sweep: list[Comparison] = []
    leakage: Leakage | None = None
    skipped: list[Skipped] = []


class Evaluation(Comparison):
    libraries: list[ScoredLibrary] = []
    experiments: Experiments = Experiments()
    provenance: dict[str, str] = {}  # what is needed to repeat the run
