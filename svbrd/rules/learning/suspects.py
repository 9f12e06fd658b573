"""Measures that read the instrument or the circumstances, and not the driver."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from svbrd.rules.language.tree import Node
from svbrd.rules.learning.chance import Units, speed_explains
from svbrd.rules.learning.placebo import placebo_explains
from svbrd.rules.learning.study import Study, ranks_of
from svbrd.trajectories.splits import classes_share_recordings

_SURROUNDINGS = {"leader_speed", "leader_accel", "density", "signal", "lane", "approach", "heading"}
_DETERMINED = 0.9  # share of a measure's variance in rank that one circumstance accounts for
_LEVEL_ALONE = 0.001
_KNOTS = np.linspace(0, 1, 7)[:-1]
_WINDOWS_A_TERM = 2


def suspects(measures: Sequence[Node], study: Study) -> dict[Node, str]:
    """The measures on which no rule may rest, each with the reason.

    A circumstance does count where both classes drove together, or where it alone tells the
    recordings apart and their speed does not explain that.
    """
    found = {
        node: "reads the instrument: the same change within one class moves it half as far or more"
        for node, explained in zip(measures, placebo_explains(measures, study), strict=True)
        if explained
    }
    if measures and not classes_share_recordings(study.ids):
        study.measurer.prefetch(measures)
        levels = [node for node in measures if _circumstantial(node, study)]
        p_values = Units.of(levels, study).p_values() if levels else np.ones(0)
        for node in compress(measures, speed_explains(measures, study)):
            found[node] = f"{node.text} goes with speed, and the classes' recordings differ in that"
        for node in compress(levels, p_values > _LEVEL_ALONE):
            found[node] = f"{node.text} describes the experiment as much as the driver"
    return found


def _circumstantial(node: Node, study: Study) -> bool:
    """True if a measure's values, however it is written, follow from one circumstance."""
    if node.signals <= _SURROUNDINGS:
        return True
    sample, circumstances = study.circumstances
    own = ranks_of(study.measurer.value(node)[sample])
    has = ~np.isnan(own)
    if not has.any() or not (spread := own[has].var()):
        return False
    for ranks in circumstances:
        if has.sum() < _WINDOWS_A_TERM * len(_KNOTS) * len(ranks):  # too few for a fit
            unexplained = min(np.var(own[has] + s * r[has]) for r in ranks for s in (-1, 1))
        else:
            terms = np.maximum(ranks[:, None, has] - _KNOTS[:, None], 0).reshape(-1, has.sum())
            terms, y = terms - terms.mean(axis=1, keepdims=True), own[has] - own[has].mean()
            fit = np.linalg.solve(terms @ terms.T + 1e-9 * np.eye(len(terms)), terms @ y)
            unexplained = np.sum((y - fit @ terms) ** 2) / (len(y) - len(terms))
        if unexplained < (1 - _DETERMINED) * spread:
            return True
    return False
