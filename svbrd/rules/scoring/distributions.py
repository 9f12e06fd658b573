"""How the measures of a rule are distributed in each class, for histograms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.words import unit_of
from svbrd.rules.rule import Rule
from svbrd.trajectories.arrays import Floats


@dataclass(frozen=True, eq=False)
class Distribution:
    """One measure of a rule, over the windows where the rule applies."""

    measure: str
    unit: str
    values: dict[str, Floats]  # by class
    thresholds: list[tuple[str, float]]  # such as ("<", 0.8)


def distributions_of(rule: Rule, measurer: Measurer, classes: Sequence[str]) -> list[Distribution]:
    """One for each measure of the rule's condition, on the measurer's labelled windows."""
    condition, label = rule.trees[0], measurer.windows.table["label"]
    applies, found = ~np.isnan(measurer.outcome(rule)), []
    for node in condition.measures:
        values = measurer.value(node)
        by_class = {name: values[applies & ~np.isnan(values) & (label == name)] for name in classes}
        tests = [t for t in condition.comparisons if t.is_threshold and t.args[0].text == node.text]
        thresholds = [(test.op, float(test.args[1].value)) for test in tests]
        found.append(Distribution(node.text, unit_of(node), by_class, thresholds))
    return found
