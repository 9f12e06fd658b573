"""Measures that read the instrument or the circumstances, and not the driver."""

from collections.abc import Sequence
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from svbrd.rules.language.measurer import measure_all
from svbrd.rules.language.parser import parse
from svbrd.rules.language.tree import Node
from svbrd.rules.learning.chance import Units
from svbrd.rules.learning.placebo import placebo_explains
from svbrd.rules.learning.study import RECORDED, Study
from svbrd.trajectories.arrays import Floats, Ints
from svbrd.trajectories.splits import classes_share_recordings

_SURROUNDINGS = {"leader_speed", "leader_accel", "density", "signal", "lane", "approach", "heading"}
# What the road, the traffic or the experimenter sets. Each is described by a few measures.
_CIRCUMSTANCES = [
    [parse(f"{summary}({signal})") for summary in summaries]
    for signals, summaries in (
        (("speed", "gap", "headway"), ("mean", "median", "min", "max", "first", "last")),
        (("stop_line_distance", "density"), ("mean", "min", "max")),
        (("leader_speed", "leader_accel"), ("std", "min", "max", "span")),
    )
    for signal in signals
]
_DETERMINED = 0.9  # share of a measure's variance in rank that one circumstance accounts for
_LEVEL_ALONE = 0.001
_KNOTS = np.linspace(0, 1, 7)[:-1]
_WINDOWS_A_TERM, _MOST_WINDOWS = 2, 600
_known: "WeakKeyDictionary[Study, tuple[Ints, list[Floats]]]" = WeakKeyDictionary()


def suspects(measures: Sequence[Node], study: Study) -> dict[Node, str]:
    """The measures on which no rule may rest, each with the reason.

    A circumstance does count where both classes drove together, or where it alone tells the
    recordings apart.
    """
    found = {
        node: "reads the instrument: the same change within one class moves it half as far or more"
        for node, explained in zip(measures, placebo_explains(measures, study), strict=True)
        if explained
    }
    if measures and not classes_share_recordings(study.ids):
        study.measurer.prefetch(measures)
        levels = [node for node in measures if _circumstantial(node, study)]
        for node, p in zip(
            levels, Units.of(levels, study).p_values() if levels else (), strict=True
        ):
            if p > _LEVEL_ALONE:
                found[node] = f"{node.text} describes the experiment as much as the driver"
    return found


def _circumstantial(node: Node, study: Study) -> bool:
    """True if a measure's values, however it is written, follow from one circumstance."""
    if node.signals <= _SURROUNDINGS:
        return True
    sample, circumstances = _circumstances(study)
    own = _ranks(study.measurer.value(node)[sample])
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


def _circumstances(study: Study) -> tuple[Ints, list[Floats]]:
    """A sample of the windows as recorded, and on it the ranks of each circumstance's measures."""
    if study not in _known:
        sample = np.flatnonzero(study.sensor == RECORDED)
        sample = sample[:: 1 + len(sample) // _MOST_WINDOWS]
        groups = [group for group in _CIRCUMSTANCES if group[0].signals <= set(study.signals)]
        values = iter(measure_all(list(chain(*groups)), study.measurer.windows.select(sample)))
        ranks = [np.nan_to_num([_ranks(next(values)) for _ in group], nan=0.5) for group in groups]
        _known[study] = sample, ranks
    return _known[study]


def _ranks(values: Floats) -> Floats:
    return np.asarray(pd.Series(values).round(6).rank(pct=True), np.float64)
