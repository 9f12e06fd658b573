"""A method's figures, with intervals and paired differences that resample whole groups."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.eval.results import Curve, Difference, Interval, MethodFigures
from svbrd.rules.scoring.metrics import (
    confusion,
    intervals,
    metrics,
    pooled,
    resamples,
    score,
    vehicle_counts,
    verdicts_given,
)
from svbrd.rules.scoring.scorecard import probability
from svbrd.trajectories.arrays import Bools, Floats, Ints

_ROC_POINTS = 200
_CALIBRATION_BINS = 10


@dataclass(frozen=True, eq=False)
class Decisions:
    """A method's log-odds and verdict for each case."""

    odds: Floats  # log-odds of the first class
    said: Floats  # 1 for the first class, 0 for the second, NaN for unknown
    sure: Floats | None = None  # `said`, for a method that withholds it when in doubt

    @classmethod
    def from_odds(cls, odds: Floats) -> "Decisions":
        """The verdicts that these log-odds give. NaN gives an unknown one."""
        return cls(np.nan_to_num(odds), np.where(np.isnan(odds), np.nan, odds >= 0))

    @classmethod
    def joined(cls, parts: Iterable["Decisions"]) -> "Decisions":
        columns = zip(*((own.odds, own.said, own.sure) for own in parts), strict=True)
        return cls(*(np.concatenate(column) for column in columns if column[0] is not None))

    @property
    def credit(self) -> Floats:
        """`said`, with an unknown verdict counting half to each class."""
        return np.nan_to_num(self.said, nan=0.5)

    def right(self, truth: Bools) -> Floats:
        """1 for a right verdict, 0 for a wrong one, and a half for an unknown one."""
        return np.where(truth, self.credit, 1 - self.credit)


def method_figures(
    truth: Bools,
    decisions: Decisions,
    groups: Ints,
    rules: Decisions | None = None,
    vehicles: Ints | None = None,
) -> MethodFigures:
    """Every figure of one method. `groups` are resampled whole, and it is paired with `rules`."""
    counts = confusion(truth, decisions.credit, groups)
    draws, both = resamples(counts), truth.any() and not truth.all()
    perfect = vehicle_counts(truth, vehicles)
    bounds = intervals(counts, perfect)
    if draws is not None:
        # What a perfect score on so many vehicles leaves open; no figure is surer than that.
        doubt = 1 - intervals(np.tile(perfect / 2, (2, 1)), perfect)["balanced_accuracy"][0]
        drawn = _drawn_auc(truth, decisions.odds, pooled(groups, truth), draws)
        low, high = _interval(drawn, _placements(truth, decisions.odds), truth)
        bounds["roc_auc"] = max(min(low, 1 - doubt), 0.0), min(max(high, doubt), 1.0)
    difference = None
    if rules is not None and both:
        gain, interval = decisions.right(truth) - rules.right(truth), None
        value = float(gain[truth].mean() + gain[~truth].mean()) / 2
        if draws is not None:
            theirs = metrics(draws @ confusion(truth, rules.credit, groups))["balanced_accuracy"]
            drawn = metrics(draws @ counts)["balanced_accuracy"] - theirs
            low, high = _interval(drawn, gain, truth, 0.5)
            interval = min(low, value - doubt), max(high, value + doubt)
        difference = Difference(value=value, interval=interval)
    scores = score(truth, decisions.said, groups, decisions.odds, vehicles)
    if decisions.sure is not None:
        scores = scores.changed(**verdicts_given(truth, decisions.sure))
    return MethodFigures(
        **scores.model_dump(),
        intervals=bounds,
        confusion=counts.sum(axis=0).tolist(),
        versus_rules=difference,
        roc=_roc(truth, decisions.odds) if both else [],
        calibration=_calibration(truth, probability(decisions.odds)) if both else [],
    )


def _interval(drawn: Floats, cases: Floats, truth: Bools, share: float = 1.0) -> Interval:
    """The 95% interval of the `drawn` resamples, widened to that of independent `cases`.

    The classes' means of `cases` average to the figure, and `share` of each one's error is in it.
    """
    low, high = np.nanquantile(drawn, [0.025, 0.975])
    classes = cases[truth], cases[~truth]
    middle = sum(own.mean() for own in classes) / 2
    reach = 1.96 * share * np.sqrt(sum(own.var() / len(own) for own in classes))
    return float(min(low, middle - reach)), float(max(high, middle + reach))


def _placements(truth: Bools, odds: Floats) -> Floats:
    """The share of the other class that each case is rightly ranked against (DeLong's method)."""
    ranks = pd.Series(odds)
    below = (ranks.rank() - ranks.groupby(truth).rank()).to_numpy()
    placed: Floats = np.where(truth, below / (~truth).sum(), 1 - below / truth.sum())
    return placed


def _drawn_auc(truth: Bools, odds: Floats, unit: Ints, draws: Floats) -> Floats:
    """ROC-AUC in each resample, from how one group's positives rank among another's negatives."""
    size = draws.shape[1]
    order = np.flatnonzero(truth)[np.argsort(odds[truth])]
    positives, owner, wins = odds[order], unit[order], np.zeros((size, size))
    for other in np.unique(unit[~truth]):
        negatives = np.sort(odds[~truth & (unit == other)])
        below = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
        wins[:, other] = np.bincount(owner, below / 2, size)
    pairs = (draws @ np.bincount(unit, truth)) * (draws @ np.bincount(unit, ~truth))
    auc: Floats = ((draws @ wins) * draws).sum(axis=1) / pairs
    return auc


def _roc(truth: Bools, odds: Floats) -> Curve:
    """False and true positive rates, from the strictest threshold to the most lenient."""
    cuts = np.quantile(odds, np.linspace(1, 0, _ROC_POINTS), method="nearest")
    rates = [1 - np.sort(odds[own]).searchsorted(cuts) / own.sum() for own in (~truth, truth)]
    return [(0.0, 0.0), *zip(rates[0].tolist(), rates[1].tolist(), strict=True)]


def _calibration(truth: Bools, p: Floats) -> Curve:
    """Stated and observed probability in bins of equal weight, the classes weighing alike."""
    weight = np.where(truth, 0.5 / truth.sum(), 0.5 / (~truth).sum())
    shares = np.arange(1, _CALIBRATION_BINS) / _CALIBRATION_BINS
    edges = np.quantile(p, shares, weights=weight, method="inverted_cdf")
    bins = np.unique(edges.searchsorted(p), return_inverse=True)[1]
    stated, seen = (np.bincount(bins, weight * v) / np.bincount(bins, weight) for v in (p, truth))
    return list(zip(stated.tolist(), seen.tolist(), strict=True))
