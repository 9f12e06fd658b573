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
from svbrd.wording import counted, window_name

RULES, OURS = "rules", "Our rules"  # the name and the title of our own method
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

    @property
    def figure(self) -> str:
        """Balanced accuracy with its interval, for a sentence."""
        ends = " to ".join(f"{100 * end:.{int(0.99 < end < 1)}f}" for end in self.interval or ())
        return f"{self.balanced_accuracy or 0:.0%}" + (f" (95% interval {ends})" if ends else "")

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

    @property
    def in_words(self) -> str:
        return "our rules" if self.name == RULES else f"“{self.title}” ({self.name})"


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

    @property
    def listed(self) -> list[MethodResult]:
        """The methods, then the trivial baseline."""
        return [*self.methods, *filter(None, [self.always])]

    def headline(self) -> str:
        """What won, on what data, and how surely."""
        first, second = ({*self.tested[name].sites} for name in self.classes)
        sites, lone = first | second, len(first ^ second)
        counts = "; ".join(
            f"{own.vehicles:,} by {name}, in {counted(own.recordings, 'recording')}"
            for name, own in self.tested.items()
        )
        told = (
            f"On {'SIMULATED ' * self.simulated}drives that no method learned from ({counts}; "
            f"at {counted(len(sites) or 1, 'site')}), {self._ranking()}"
        )
        if len(sites) > 1 and {*self.methods[0].folds} == sites:
            told += " Each site was scored without learning from it."
        elif len(sites) > 1 and lone:
            told += (
                f" Only one class was tested at {counted(lone, 'site')}, where a method that has "
                "learned from the site can score by recognising it; --folds site rules that out."
            )
        return told

    def _ranking(self) -> str:
        scored = [own for own in self.methods if own.balanced_accuracy is not None]
        if not scored:
            return "one class is missing, so no method can be ranked."
        best, *others = sorted(scored, key=lambda own: -(own.balanced_accuracy or 0))
        told = f"{best.in_words} scored {'best, with ' if others else ''}{best.figure}"
        told += f" balanced accuracy on {window_name(self.window)}"
        if best.vehicle and self.window != "pass":
            told += f", and {best.vehicle.figure} per vehicle"
        told += "; 50% is chance."
        if not best.interval:
            return f"{told} There are too few {self.unit}s of one class to say how sure this is."
        if best.interval[0] <= 0.5:
            return f"{told} That is not clearly better than chance."
        rules = self.method(RULES)
        return f"{told} {_margin(best, others, rules)}" if rules and others else told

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
            for method in self.listed
            for per, own in (("window", method), ("vehicle", method.vehicle))
            if own
        )

    def _shown(self) -> pd.DataFrame:
        return self.to_frame().filter(regex="^(method|per|count|balanced_accuracy|versus_rules)")


def _margin(best: MethodResult, others: list[MethodResult], rules: MethodResult) -> str:
    """How the rules stand against the others, which are in order, by the paired intervals."""

    def ends(own: MethodResult) -> Interval:
        return (own.versus_rules and own.versus_rules.interval) or (0, 0)

    if best is not rules:
        behind = "clearly behind" if ends(best)[0] > 0 else "behind by a gap that may be chance"
        return f"Our rules scored {rules.figure} per window, {behind}."
    if others[0].balanced_accuracy == best.balanced_accuracy:
        return f"That is a tie with {others[0].in_words}."
    close = [own for own in others if ends(own)[1] >= 0]
    rival = (close or others)[0]
    score = f"{rival.in_words}, at {rival.balanced_accuracy:.0%}"
    if not close:
        return f"That is clearly ahead of every other method; the next is {score}."
    more = f", and so may that over {len(close) - 1} more" if close[1:] else ""
    return f"The lead over {score}, may be chance{more}."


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
