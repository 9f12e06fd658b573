"""Fitting a rule's thresholds. They are round numbers: the rule shown is the rule run."""

import numpy as np

from svbrd.rules.language.samples import FLAT
from svbrd.rules.learning.study import Study
from svbrd.rules.rule import Rule
from svbrd.trajectories.arrays import Floats

_GRID = 16
_OUTER = 0.3  # of the windows on one side of the middle threshold, lie beyond the outer one
_LEAST_STEP = 0.02  # by which a class's share must rise from band to band


def threshold_grid(values: Floats, weight: Floats, count: int = _GRID) -> Floats:
    """Fewer than `count` round thresholds, each about midway between two weighted quantiles.

    With classes weighed alike, one of them falls in the middle of any gap between the classes.
    """
    known = ~np.isnan(values)
    if not known.any():
        return np.empty(0)
    order = np.argsort(values[known])
    ordered, reach = values[known][order], np.cumsum(weight[known][order])
    steps = np.unique(ordered[np.searchsorted(reach, (np.arange(count) + 0.5) / count * reach[-1])])
    gaps = zip(steps[:-1].tolist(), np.diff(steps).tolist(), strict=True)
    return np.unique([_roundest(low + gap / 2, 0.3 * gap) for low, gap in gaps if gap > 10 * FLAT])


def _roundest(value: float, leeway: float) -> float:
    """The number within `leeway` of `value` that has the fewest digits, or else ends in a 5."""
    decimals = -int(np.ceil(np.log10(abs(value) + leeway)))
    while True:
        for near in (round(value, decimals), round(2 * value, decimals) / 2):
            if abs(near - value) <= leeway:
                return round(near, decimals + 1) + 0.0
        decimals += 1


def directed(rule: Rule, study: Study) -> Rule:
    """The rule, speaking for the class in which its condition holds more often."""
    outcome = study.measurer.outcome(rule)
    contrast = study.contrast(~np.isnan(outcome))
    second = contrast is not None and bool(contrast @ (outcome == 1) < 0)
    return rule.changed(favours=study.classes[second])


def graded(rule: Rule, study: Study, simple: bool = False) -> Rule:
    """The rule with thresholds and a class from the data; without any if its measure is constant.

    The middle threshold is the one that best tells the classes apart. Unless `simple`, one more
    on each side marks the clearer cases. A condition of several tests stays as it is.
    """
    if rule.measure.kind == "condition":
        return directed(rule, study)
    rule = rule.changed(expression=rule.measure.text, thresholds=(), favours=study.classes[0])
    values = study.measurer.outcome(rule)  # its measure, where its context holds
    known = ~np.isnan(values)
    if not len(grid := threshold_grid(values, study.weight)):
        return rule
    band = np.searchsorted(grid, values[known], side="right")
    first, second = (
        np.cumsum(np.bincount(band, (study.weight * own)[known], len(grid) + 1))
        for own in (study.positive, ~study.positive)
    )
    # Each class's share of windows below each threshold, and at last below infinity.
    first, second = first / max(first[-1], 1e-12), second / max(second[-1], 1e-12)
    if (second - first).sum() < 0:
        first, second, rule = second, first, rule.changed(favours=study.classes[1])
    below, edge = (first + second) / 2, (second - first)[:-1]
    best = np.flatnonzero(edge >= edge.max() - 1e-9)
    middle = int(best[len(best) // 2])
    low, high = (
        int(np.abs(below[:-1] - share).argmin())
        for share in (_OUTER * below[middle], 1 - _OUTER * (1 - below[middle]))
    )
    ends = [low, middle, high, -1]
    with np.errstate(invalid="ignore"):
        rises = np.diff(np.diff(first[ends], prepend=0) / np.diff(2 * below[ends], prepend=0))
    # The middle one is found by its place, so there is never a lower one without a higher.
    lower = rises[0] > _LEAST_STEP and high > middle
    chosen = [middle] if simple else [*[low] * int(lower), middle]
    chosen += [high] * int(not simple and (lower or rises[2] > _LEAST_STEP))
    return rule.changed(thresholds=grid[chosen].tolist())
