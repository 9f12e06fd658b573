"""The placebo check: the change of instrument that the classes differ by, within one class."""

from collections.abc import Sequence

import numpy as np

from svbrd.rules.language.tree import Node
from svbrd.rules.learning.study import RECORDED, Study
from svbrd.trajectories.arrays import Bools, Floats

_MOST_SHIFT = 0.5  # of the classes' difference; matching is never exact, and may leave as much


def placebo_explains(measures: Sequence[Node], study: Study) -> Bools:
    """True for each measure that matching moved by half as much as the classes then differ.

    The placebo is one class as it was recorded against the same class as it was matched. A measure
    is also explained if what matching may have left moves it further than the classes differ.
    """
    found = np.zeros(len(measures), dtype=bool)
    if study.placebo is None:
        return found
    before = (study.placebo.windows.column("label") == study.classes[0]).to_numpy()
    kept = study.sensor == RECORDED
    after = study.positive[kept]
    for measurer in filter(None, (study.placebo, study.measurer, study.remnant)):
        measurer.prefetch(measures)
    for number, node in enumerate(measures):
        was, now = study.placebo.value(node), study.measurer.value(node)[kept]
        shift = max(_apart(was[before == side], now[after == side]) for side in (False, True))
        then = study.remnant.value(node) if study.remnant else now
        left = max(_apart(then[own], now[own]) for own in (after, ~after))
        found[number] = max(shift / _MOST_SHIFT, left) > _apart(now[after], now[~after])
    return found


def _apart(one: Floats, other: Floats) -> float:
    """How far two samples are apart, from 0 to 1: the size of Cliff's delta."""
    one, other = (np.sort(values[~np.isnan(values)].round(6)) for values in (one, other))
    if not len(one) or not len(other):
        return 0.0
    below = np.searchsorted(other, one, "left") + np.searchsorted(other, one, "right")
    return float(abs(below.mean() / len(other) - 1))
