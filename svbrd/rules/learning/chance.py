"""The permutation test of the labels, and the false discovery rate.

Vehicles of one recording share a road, a leader and a day. Where labels come by recording, a
test over vehicles therefore finds "rules" for any labelling. So before any rule counts, the real
labels must beat the same labels reshuffled at the level at which they were given.
"""

from collections.abc import Sequence
from math import comb, prod

import numpy as np
import pandas as pd
from scipy.special import stdtr

from svbrd.rules.language.tree import Node
from svbrd.rules.learning.study import NOISY, Study
from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.splits import classes_share_recordings, numbered

FALSE_DISCOVERIES = 0.05  # the share of verified rules that may be chance
_SHUFFLES = 2000
_LEVEL = 0.005
_BEST = 5  # the statistic is the mean squared t of this many of the best measures
# With too few recordings to reach `_LEVEL`, the real labelling must be the best of all; and if
# there are fewer labellings than this, better than the next by this factor.
_FEW_LABELLINGS, _MARGIN = 40, 3.0
_SYMBOLS = 100.0  # about the signals, functions and numbers that can stand at a place in a measure
_LEVEL_ALONE = 0.001
_LEVELS = {"mean", "median", "min", "max", "quantile", "first", "last"}
_CIRCUMSTANCES = {"speed", "gap", "headway", "stop_line_distance"}
_SURROUNDINGS = {"leader_speed", "leader_accel", "density", "signal", "lane", "approach", "heading"}


def chance_problem(measures: Sequence[Node], study: Study) -> str | None:
    """Why no rule on these measures can be trusted, or None if the classes really differ."""
    units = _Units(measures, study)
    strata = [np.flatnonzero(units.stratum == s) for s in np.unique(units.stratum)]
    strata = [s for s in strata if 0 < units.positive[s].sum() < len(s)]
    if not strata:
        return "no site has both classes, so a difference may be the site's or its instrument's"
    compared = units.positive[np.concatenate(strata)]
    if min(compared.sum(), (~compared).sum()) < 2:
        return (
            f"one class has a single {units.name}, so a difference may be that {units.name}'s. "
            "If the vehicles were recorded separately, say so in a 'recording' column"
        )
    random = np.random.default_rng(study.seed)
    labels = np.tile(units.positive, (_SHUFFLES + 1, 1))
    for stratum in strata:
        labels[1:, stratum] = random.permuted(labels[1:, stratum], axis=1)
    t2 = np.sort(units.t_squared(labels), axis=1)
    strength = t2[:, -max(1, min(_BEST, len(measures) // 10)) :].mean(axis=1)
    same = (labels == labels[0]).all(axis=1) | (labels != labels[0]).all(axis=1)
    p = float(np.mean(strength >= strength[0] * (1 - 1e-6)))
    labellings = prod(comb(min(len(s), 60), min(int(units.positive[s].sum()), 30)) for s in strata)
    margin = _MARGIN if labellings < _FEW_LABELLINGS else 1.0
    if p <= _LEVEL or strength[0] > margin * strength[~same].max(initial=0):
        return None
    hint = f", though more {units.name}s might settle it" if p < 0.1 else ""
    return f"labels dealt to the {units.name}s at random differ about as much (p = {p:.2g}){hint}"


def beyond_dredging(measures: Sequence[Node], study: Study) -> bool:
    """True if one of `measures` is significant among all expressions of its size.

    That holds however they were chosen, even by someone who had seen the labels (Occam's bound).
    """
    sizes = np.array([_size(node) for node in measures])
    p = _Units(measures, study).p_values() if measures else np.ones(0)
    return bool((p < _LEVEL * _SYMBOLS**-sizes).any())


def _size(node: Node) -> int:
    return 1 + sum(map(_size, node.args))


def p_values(measures: Sequence[Node], study: Study) -> Floats:
    """The two-sided p value of each measure's class difference, tested over vehicles."""
    return _Units(measures, study, by_vehicle=True).p_values()


def discoveries(p: Floats, tried: int) -> int:
    """How many of `tried` hypotheses are real, judged by the p values of single measures.

    The Benjamini-Hochberg procedure counts the real ones among the measures. The other hypotheses
    join those measures in pairs, and are taken to be real no more often.
    """
    from scipy.stats import false_discovery_control  # slow to import, and edits do without

    real = np.sum(false_discovery_control(p) <= FALSE_DISCOVERIES)
    return max(1, int(tried * real / len(p)))


def circumstantial(measures: Sequence[Node], study: Study) -> list[Node]:
    """The measures that describe the experiment and not the driver, as far as the data shows.

    These are the levels of speed, gap and headway, and whatever reads only the surroundings. They
    count where both classes drove together, or where they alone tell the recordings apart.
    """
    suspects = [node for node in measures if _is_circumstance(node)]
    if not suspects or classes_share_recordings(study.ids):
        return []
    p = _Units(suspects, study).p_values()
    return [node for node, value in zip(suspects, p, strict=True) if value > _LEVEL_ALONE]


def _is_circumstance(node: Node) -> bool:
    if node.signals <= _SURROUNDINGS:
        return True
    read = node.args[0].args[0] if node.args[0].op == "where" else node.args[0]
    return node.op in _LEVELS and read.op == "signal" and read.value in _CIRCUMSTANCES


class _Units:
    """Each measure's mean rank in each thing that was given a label: a recording or a vehicle.

    The windows with added noise are used, since there both classes have the same instrument.
    """

    def __init__(self, measures: Sequence[Node], study: Study, by_vehicle: bool = False) -> None:
        noisy = study.sensor == NOISY
        study.measurer.prefetch(measures)
        values = pd.DataFrame(np.array([study.measurer.value(node)[noisy] for node in measures]).T)
        ranks = values.round(6).rank() / (values.count() + 1) - 0.5
        vehicles = ranks.groupby(study.vehicle[noisy]).mean().fillna(0)
        ids = study.ids[noisy].assign(positive=study.positive[noisy])
        ids = ids.groupby(study.vehicle[noisy]).first()
        shared = classes_share_recordings(ids)
        unit = np.arange(len(ids)) if shared or by_vehicle else numbered(ids, "recording", "label")
        means, first = vehicles.groupby(unit).mean(), ids.groupby(unit).first()
        # A recording's mean is never taken as surer than the spread of its vehicles allows.
        spread = ((vehicles.to_numpy() - means.to_numpy()[unit]) ** 2).sum(axis=0)
        self._floor = spread / max(len(ids) - len(means), 1) * len(means) / len(ids) + 1e-9
        self.name = "vehicle" if shared else "recording"
        self.positive = first["positive"].to_numpy(bool)
        self.stratum = numbered(first, "recording" if shared else "site")
        self.freedom = len(means) - self.stratum.max() - 2
        self._values = (means - means.groupby(self.stratum).transform("mean")).to_numpy(np.float32)

    def p_values(self) -> Floats:
        p: Floats = 2 * stdtr(
            max(self.freedom, 1), -np.sqrt(self.t_squared(self.positive[None])[0])
        )
        return p

    def t_squared(self, labels: Bools) -> Floats:
        """The squared t statistics, with a row a labelling and a column a measure."""
        share = np.bincount(self.stratum, self.positive) / np.bincount(self.stratum)
        spread = max(((self.positive - share[self.stratum]) ** 2).sum(), 1e-12)
        between = (labels.astype(np.float32) @ self._values).astype(np.float64) ** 2 / spread
        within = np.maximum((self._values.astype(np.float64) ** 2).sum(axis=0) - between, 0)
        t2: Floats = between / (within / max(self.freedom, 1) + self._floor)
        return t2
