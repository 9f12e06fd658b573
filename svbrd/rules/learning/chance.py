"""The permutation test of the labels, and the false discovery rate.

Vehicles of one recording share a road, a leader and a day. Where labels come by recording, a
test over vehicles therefore finds "rules" for any labelling. So before any rule counts, the real
labels must beat the same labels reshuffled at the level at which they were given.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import comb, stdtr

from svbrd.rules.language.tree import Node
from svbrd.rules.learning.placebo import placebo_explains
from svbrd.rules.learning.study import NOISY, Study, ranks_of
from svbrd.rules.scoring.applicability import SPEED
from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.instruments.alike import NO_SITE_HAS_BOTH
from svbrd.trajectories.splits import classes_share_recordings, numbered

FALSE_DISCOVERIES = 0.05  # the share of verified rules that may be chance
_SHUFFLES = 2000
LEVEL = 0.005  # the share of random labellings for which any rule may be verified
_BEST = 5  # the statistic is the mean squared t of this many of the best measures
_LEAD = 1.3  # of the margin for few labellings, so that it holds on real recordings
_SYMBOLS = 100.0  # about the signals, functions and numbers that can stand at a place in a measure
_OTHER_ROADS = 0.01  # the p value at which the classes' recordings differ in speed
_BY_SPEED = 0.6  # the share of a difference that speed may then account for, at most
_KINDS = ("vehicle", "recording", "site")


def chance_problem(measures: Sequence[Node], study: Study) -> str | None:
    """Why no rule on these measures can be trusted, or None if the classes really differ.

    The measures must have been chosen with no look at the labels.
    """
    if study.unmatched:
        return study.unmatched
    by_speed = speed_explains(measures, study)
    doubtful = by_speed | placebo_explains(measures, study)
    problem = Units.of(measures, study).chance_problem(study.seed, doubtful)
    aside = "the classes were recorded at different speeds, and apart from what goes with that, "
    return problem and aside * bool(by_speed.any()) + problem


def speed_explains(measures: Sequence[Node], study: Study) -> Bools:
    """True for each measure that may differ mainly as the classes were recorded at other speeds.

    How a measure moves with speed is seen within each class at each site.
    """
    if classes_share_recordings(study.ids) or Units.of([SPEED], study).p_values()[0] > _OTHER_ROADS:
        return np.zeros(len(measures), dtype=bool)
    study.measurer.prefetch(measures)
    ranks = pd.DataFrame([ranks_of(study.measurer.value(node)) for node in (SPEED, *measures)]).T
    within = ranks - ranks.groupby(2 * study.site + study.positive).transform("mean")
    spread = within[0].var() + 1e-12
    slopes = within.mul(within[0], axis=0).mean() / spread
    errors = (within.var() / spread / (study.vehicle.max() + 1)) ** 0.5
    apart = ranks[study.positive].mean() - ranks[~study.positive].mean()
    most = slopes * apart[0] / apart + 2 * errors * abs(apart[0] / apart)
    return np.asarray(most > _BY_SPEED, np.bool_)[1:]


def beyond_dredging(measures: Sequence[Node], study: Study) -> bool:
    """True if one of `measures` is significant among all expressions of its size.

    That holds however they were chosen, even by someone who had seen the labels (Occam's bound).
    """
    sizes = np.array([_size(node) for node in measures])
    if not measures or study.unmatched:
        return False
    real = Units.of(measures, study).p_values() < LEVEL * _SYMBOLS**-sizes
    return bool((real & ~placebo_explains(measures, study)).any())


def _size(node: Node) -> int:
    return 1 + sum(map(_size, node.args))


def p_values(measures: Sequence[Node], study: Study) -> Floats:
    """The two-sided p value of each measure's class difference, tested over vehicles."""
    known = study.p_values
    if new := [node for node in measures if node.text not in known]:
        p = Units.of(new, study, by_vehicle=True).p_values()
        known.update(zip((node.text for node in new), p.tolist(), strict=True))
    return np.array([known[node.text] for node in measures])


def discoveries(p: Floats, tried: int) -> int:
    """How many of `tried` hypotheses are real, judged by the p values of single measures.

    The Benjamini-Hochberg procedure counts the real ones among the measures. The other hypotheses
    join those measures in pairs, and are taken to be real no more often.
    """
    ranks = np.arange(1, len(p) + 1)
    real = ranks[np.sort(p) <= FALSE_DISCOVERIES * ranks / len(p)].max(initial=0)
    return max(1, int(tried * real / len(p)))


class Units:
    """Each measure's mean rank in each thing that was given a label, beside those it is like.

    In a recording with both classes, those are its vehicles. At a site with both, they are its
    other recordings. The remaining sites, with one class each, are compared with each other.
    """

    def __init__(self, values: Floats, ids: pd.DataFrame, by_vehicle: bool = False) -> None:
        """`values` has a row a window and a column a measure; `ids` says whose each window is."""
        table = pd.DataFrame(values).round(6)
        vehicle = numbered(ids, "recording", "vehicle", "label")
        vehicles = (table.rank() / (table.count() + 1) - 0.5).groupby(vehicle).mean().fillna(0)
        ids = ids.groupby(vehicle).first()
        label = numbered(ids, "label")
        places = [numbered(ids, "recording"), numbered(ids, "site")]
        things = np.array([np.arange(len(ids)), *places, 0 * label])  # each within the next
        mixed = [pd.Series(label).groupby(each).transform("nunique") > 1 for each in places]
        kind = np.select(mixed, [0, 1], 2)  # a position in _KINDS
        own, peers = (3 * np.choose(kind + up, things) + kind for up in (0, 1))
        _, first, unit = np.unique(
            things[0] if by_vehicle else own, return_index=True, return_inverse=True
        )
        means = vehicles.groupby(unit).mean()
        # A unit's mean is never taken as surer than the spread of its vehicles allows.
        spread = ((vehicles.to_numpy() - means.to_numpy()[unit]) ** 2).sum(axis=0)
        self._floor = spread / max(len(ids) - len(means), 1) * len(means) / len(ids) + 1e-9
        if by_vehicle:  # which says nothing of a site with one class
            peers = np.where(kind == 2, own, peers)
        compared = (pd.Series(label).groupby(peers).transform("nunique") > 1).to_numpy()[first]
        first, means = first[compared], means[compared]
        self.name = _KINDS[np.bincount(kind[first], minlength=1).argmax()]
        self.positive = label[first] == 0
        self.stratum = np.unique(peers[first], return_inverse=True)[1]
        self.freedom = len(means) - self.stratum.max(initial=0) - 2
        self._values = (means - means.groupby(self.stratum).transform("mean")).to_numpy(np.float32)

    @classmethod
    def of(cls, measures: Sequence[Node], study: Study, by_vehicle: bool = False) -> "Units":
        """On the windows with added noise, in which the sites' instruments are most alike."""
        noisy = study.sensor == NOISY
        study.measurer.prefetch(measures)
        values = np.array([study.measurer.value(node)[noisy] for node in measures]).T
        return cls(values, study.ids[noisy], by_vehicle)

    def chance_problem(self, seed: int, doubtful: Bools | None = None) -> str | None:
        """Why the labels may be chance, or None. `doubtful` measures do not count for them."""
        if min(self.positive.sum(), (~self.positive).sum()) < 2:
            if self.name == "site" or not len(self.positive):
                return NO_SITE_HAS_BOTH
            return (
                f"one class has a single {self.name}, so a difference may be that {self.name}'s. "
                "If the vehicles were recorded separately, say so in a 'recording' column"
            )
        random, labels = np.random.default_rng(seed), np.tile(self.positive, (_SHUFFLES, 1))
        labellings = 1.0
        for number in range(self.stratum.max() + 1):
            own = np.flatnonzero(self.stratum == number)
            labels[1:, own] = random.permuted(labels[1:, own], axis=1)
            labellings *= comb(len(own), self.positive[own].sum())
        same = (labels == labels[0]).all(axis=1) | (labels != labels[0]).all(axis=1)
        t2 = self.t_squared(labels)
        if doubtful is not None:
            t2[np.ix_(same, doubtful)] = 0
        strength = np.sort(t2, axis=1)[:, -max(1, min(_BEST, t2.shape[1] // 10)) :].mean(axis=1)
        p = float(np.mean(strength >= strength[0] * (1 - 1e-6)))
        # With few labellings, even the best of all is not rare enough. It must then lead the next
        # by a factor that makes up for that, since the tail of t squared falls as a power.
        shortfall = (1 + (2 * self.positive.sum() == len(self.positive))) / labellings / LEVEL
        margin = _LEAD * shortfall ** (2 / (self.freedom + 1))
        leads = strength[0] > margin * strength[~same].max(initial=0)
        if leads if shortfall > 1 else p <= LEVEL:
            return None
        hint = f", though more {self.name}s might settle it" if p < 0.15 else ""
        return (
            f"labels dealt to the {self.name}s at random differ about as much (p = {p:.2g}){hint}"
        )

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
