"""Fitting the thresholds of a condition. They are round numbers: the rule shown is the rule run."""

import numpy as np

from svbrd.rules.language.operations import OPERATIONS
from svbrd.rules.language.samples import FLAT, Samples
from svbrd.rules.language.tree import Node, constant
from svbrd.rules.learning.points import loss_derivatives, loss_drop_of, vote_of
from svbrd.rules.learning.study import Study
from svbrd.rules.rule import Rule
from svbrd.trajectories.arrays import Bools, Floats

_GRID = 20
_SWEEPS = 2


def threshold_grid(values: Floats, weight: Floats, count: int = _GRID) -> Floats:
    """Fewer than `count` round thresholds, each midway between two weighted quantiles.

    With classes weighed alike, one of them falls in the middle of any gap between the classes.
    """
    known = ~np.isnan(values)
    if not known.any():
        return np.empty(0)
    order = np.argsort(values[known])
    ordered, reach = values[known][order], np.cumsum(weight[known][order])
    steps = np.unique(ordered[np.searchsorted(reach, (np.arange(count) + 0.5) / count * reach[-1])])
    width = np.diff(steps)
    middle, width = (steps[:-1] + width / 2)[width > 10 * FLAT], width[width > 10 * FLAT]
    decimals = -np.floor(np.log10(width / 2)).astype(int)
    return np.unique([round(float(m), int(d)) for m, d in zip(middle, decimals, strict=True)])


def fit_thresholds(rule: Rule, study: Study, odds: Floats, parts: list[Bools]) -> list[Rule]:
    """For each part of the windows, the rule with the thresholds that add most there to `odds`.

    The context's thresholds say where the rule is meant to apply, and stay as they are.
    """
    condition, measurer = rule.trees[0], study.measurer
    tests = [test for test in condition.comparisons if test.is_threshold]
    measurer.prefetch(rule.trees)
    in_context = np.where(measurer.value(rule.trees[1]) == 1, 0, np.nan) if rule.context else 0
    slope, curve = loss_derivatives(odds, study)
    # A threshold that its author gave stays in the running, and wins a tie only if it is central.
    grids = [
        np.union1d(
            threshold_grid(measurer.value(test.args[0]), study.weight), float(test.args[1].value)
        )
        for test in tests
    ]

    def outcome(node: Node, values: list[Floats]) -> Floats:
        if node in tests:
            measured, against = measurer.value(node.args[0]), values[tests.index(node)]
            return OPERATIONS[node.op](Samples(measured[None]), Samples(against[:, None]))
        if node.op in ("and", "or", "not"):
            return OPERATIONS[node.op](*(Samples(outcome(arg, values)) for arg in node.args))
        return measurer.value(node)[None]

    votes: dict[tuple[object, ...], Floats] = {}  # parts mostly ask for the same ones
    fitted = []
    for part in parts:
        chosen = [float(test.args[1].value) for test in tests]
        for i in list(range(len(tests))) * (_SWEEPS if len(tests) > 1 else 1):
            key = (i, *chosen[:i], *chosen[i + 1 :])
            if key not in votes:
                trial = [grids[i] if j == i else np.array([v]) for j, v in enumerate(chosen)]
                votes[key] = vote_of(rule, study, outcome(condition, trial) + in_context)
            gains = loss_drop_of(votes[key], slope * part, curve * part)
            best = np.flatnonzero(gains >= gains.max() - 1e-12)
            chosen[i] = float(grids[i][best[len(best) // 2]])
        numbers = {test.args[1]: constant(value) for test, value in zip(tests, chosen, strict=True)}
        fitted.append(rule.changed(condition=condition.swap(numbers.get).text))
    return fitted
