"""The difference between the classes in one behaviour, like with like, and how sure it is.

At each site, a regression on the class and the circumstances gives the difference. Its error comes
from how whole recordings or vehicles scatter, never from the number of windows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaln, stdtrit

from svbrd.rules.language.functions import FUNCTIONS
from svbrd.rules.language.measurer import measure_all
from svbrd.rules.language.parser import parse
from svbrd.rules.language.tree import Node
from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.splits import Unit, classes_share_recordings, groups_of, numbered
from svbrd.trajectories.windows import Windows

ALPHA = 0.05
# What is held alike, each on a scale where a step of 1 is a slight difference.
_CIRCUMSTANCES = {
    "speed": parse("mean(speed) / 1.5"),
    "the leader's changes of speed": parse("2 * log(std(leader_speed) + 0.2)"),
    "density": parse("3 * log(mean(density) + 5)"),
}
_LEVELS = {"mean", "median", "min", "max", "quantile", "first", "last", "share", "duration", "any"}
_KNOTS = (1 / 3, 2 / 3)  # quantiles at which a circumstance's effect may change its slope
_WINDOWS_PER_TERM = 10
_LEAST_OVERLAP = 0.1  # share of the variation in class that the circumstances must leave
_LEAST_FREEDOM = 0.02  # a group that the fit follows more closely than this shows no scatter
_RIDGE = 1e-9

Variance = tuple[float, float]  # with its degrees of freedom


@dataclass(frozen=True, eq=False)
class SiteWindows:
    """The windows of a site that has both classes. Arrays have a value for each of `rows`."""

    name: str
    unit: Unit  # what counts as one independent observation
    rows: Ints  # positions among all windows
    first: Bools  # of the first class
    group: Ints  # its recording or vehicle
    block: Ints  # classes are compared within a block: the site, or each shared recording
    circumstances: dict[str, Floats]

    def alike(self, known: Bools, held: list[str]) -> Bools:
        """The `known` windows in circumstances and blocks that the other class meets too."""
        kept = known.copy()
        for values in (self.circumstances[name] for name in held):
            for own in (self.first, ~self.first):
                other = values[known & ~own & ~np.isnan(values)]
                low, high = other.min(initial=np.inf), other.max(initial=-np.inf)
                kept &= ~(own & ((values < low - 1) | (values > high + 1)))
        both = np.intersect1d(self.block[kept & self.first], self.block[kept & ~self.first])
        return kept & np.isin(self.block, both)

    def terms(self, kept: Bools, held: list[str]) -> list[Floats]:
        """Columns that describe the circumstances of the `kept` windows to a regression."""
        columns, bends = [], []
        for values in (self.circumstances[name][kept] for name in held):
            missing = np.isnan(values)
            if not missing.all():
                knots = np.quantile(values[~missing], _KNOTS)
                values = np.where(missing, knots[0], values)
                columns += [values, *[missing.astype(float)] * bool(missing.any())]
                bends += [np.maximum(values - knot, 0) for knot in knots]
        return columns + bends * bool(kept.sum() >= _WINDOWS_PER_TERM * len(columns + bends))


def matched_sites(windows: Windows, first_class: str) -> list[SiteWindows]:
    """The sites where both classes drive. Data that names no site is one site."""
    measured = dict(
        zip(_CIRCUMSTANCES, measure_all([*_CIRCUMSTANCES.values()], windows), strict=True)
    )
    sites = []
    for name, ids in windows.table.groupby("site", observed=True, dropna=False):
        if ids["label"].nunique() == 2:
            shared, rows = classes_share_recordings(ids), ids.index.to_numpy()
            unit: Unit = "vehicle" if shared else "recording"
            first, group = (ids["label"] == first_class).to_numpy(), groups_of(ids, unit)
            block = numbered(ids, "recording" if shared else "site")
            circumstances = {key: values[rows] for key, values in measured.items()}
            sites.append(
                SiteWindows(site_name(name), unit, rows, first, group, block, circumstances)
            )
    return sites


def site_name(value: object) -> str:
    return "" if pd.isna([value])[0] else str(value)


def held_alike(measure: Node, signals: list[str]) -> list[str]:
    """The circumstances to hold alike: all that the data has, but one that is being measured."""
    calls = [node.op for node in measure.walk() if node.op in FUNCTIONS]
    is_level = len(calls) == 1 and calls[0] in _LEVELS
    masked = next((node.args[0] for node in measure.walk() if node.op == "where"), measure)
    level_of = masked.signals if is_level else set()
    speed, leader, density = _CIRCUMSTANCES
    exempt = {
        speed: bool(level_of & {"speed", "vx", "vy", "leader_speed"}) and len(level_of) == 1,
        leader: measure.signals <= {"leader_speed", "leader_accel"},
        density: bool(level_of & {"gap", "headway", "density"}),
    }
    known = (name for name, tree in _CIRCUMSTANCES.items() if tree.signals <= set(signals))
    return [name for name in known if not exempt[name]]


@dataclass(frozen=True, eq=False)
class Estimate:
    """A comparison at one site. Pairs are in the order of the classes."""

    site: SiteWindows
    rows: Ints  # the windows that were compared
    first: Bools  # which of them are of the first class
    weights: Floats  # theirs: positive in the first class, and each class's sum to 1 or -1
    typical: Floats  # each class's mean under those weights
    groups: tuple[int, int]
    log_permutations: float  # of the labels among the groups
    information: float  # its weight beside other sites, which depends on no measured value
    spread: float  # standard deviation of the windows within a class
    pooled: Variance  # of the difference, if groups of both classes scatter alike
    separate: tuple[Variance, Variance]  # the part that each class adds by its own scatter


def estimate_at(site: SiteWindows, values: Floats, held: list[str]) -> Estimate | None:
    """None if the classes do not show the behaviour in like circumstances, in enough groups."""
    kept = site.alike(~np.isnan(values[site.rows]), held)
    if not kept.any():
        return None
    first, y = site.first[kept], _winsorised(values[site.rows][kept], site.first[kept])
    group, block = (np.unique(v[kept], return_inverse=True)[1] for v in (site.group, site.block))
    sizes = np.bincount(group)
    weight = 1 / np.maximum(sizes, np.median(sizes))[group]  # groups count alike, unless short

    def within_blocks(column: Floats | Bools) -> Floats:
        means = np.bincount(block, weight * column) / np.bincount(block, weight)
        centred: Floats = column - means[block]
        return centred

    design = np.column_stack([within_blocks(first), *map(within_blocks, site.terms(kept, held))])
    gram = (design.T * weight) @ design
    inverse = np.linalg.inv(gram + _RIDGE * np.eye(len(gram)))
    if inverse[0, 0] * gram[0, 0] > 1 / _LEAST_OVERLAP:
        return None
    solver = inverse @ design.T * weight
    residual = within_blocks(y) - design @ (solver @ y)

    # A cluster-robust error, with each group's residual scaled up by the freedom that it has left.
    mass = np.bincount(group, weight)
    centres = np.column_stack([np.bincount(group, weight * c) for c in design.T]) / mass[:, None]
    own_block = np.bincount(group, weight / np.bincount(block, weight)[block])
    freedom = 1 - own_block - mass * np.vecdot(centres @ inverse, centres)
    if freedom.sum() < 1:
        return None
    scatter = (np.bincount(group, weight * residual) ** 2 / mass).sum() / (mass * freedom).sum()
    # Each group's squared weight in the difference. One that holds both classes has two.
    by_class = np.array([np.bincount(group, solver[0] * own) ** 2 for own in (first, ~first)])
    influence, side = by_class.sum(axis=0), by_class[0] >= by_class[1]
    errors = np.bincount(group, solver[0] * residual) ** 2 / np.maximum(freedom, _LEAST_FREEDOM)
    errors = np.where(freedom > _LEAST_FREEDOM, errors, scatter * influence)

    def added_by(own: Bools) -> Variance:
        counted = influence[own].sum() ** 2 / max((influence[own] ** 2).sum(), 1e-300)
        return errors[own].sum(), counted - 1 if counted >= 1.5 else 1.0

    ones, others = (np.unique(group[own]) for own in (first, ~first))
    block_of = block[np.unique(group, return_index=True)[1]]
    in_both = by_class.all(axis=0)  # its two labels could be swapped
    a, b = (np.bincount(block_of, own & ~in_both) for own in (side, ~side))
    log_permutations = np.log(2) * in_both.sum() - (np.log(a + b + 1) + betaln(a + 1, b + 1)).sum()
    return Estimate(
        site=site,
        rows=site.rows[kept],
        first=first,
        weights=solver[0],
        typical=np.array([solver[0] @ (y * first), -solver[0] @ (y * ~first)]),
        groups=(len(ones), len(others)),
        log_permutations=float(log_permutations),
        information=1 / inverse[0, 0],
        spread=_spread(residual, weight),
        pooled=(scatter * influence.sum(), freedom.sum()),
        separate=(added_by(side), added_by(~side)),
    )


def _winsorised(values: Floats, first: Bools) -> Floats:
    """The values, with those far beyond both classes, such as a ratio to nothing, pulled in."""
    low, high = np.array([np.quantile(values[own], [0.05, 0.95]) for own in (first, ~first)]).T
    reach = (high - low).max()
    return values.clip(low.min() - reach, high.max() + reach) if reach else values


def _spread(residual: Floats, weight: Floats) -> float:
    """The standard deviation, or what the middle 80% suggests if a long tail inflates it."""
    low, high = np.quantile(residual, [0.1, 0.9])
    return float(min(np.sqrt(np.average(residual**2, weights=weight)), (high - low) / 2.56))


def shares_of(estimates: Sequence[Estimate]) -> Floats:
    """The weight of each site in the overall figures."""
    information = np.array([own.information for own in estimates])
    shares: Floats = information / information.sum()
    return shares


def margin(estimates: Sequence[Estimate], factors: Floats, tested: int = 1) -> float:
    """Half the interval of the sum of the sites' differences, each times its factor.

    It holds at 95% for `tested` behaviours at once (Bonferroni) if labels are dealt at random.
    It is never narrower than Welch's 95% interval, which lets one class scatter more.
    """
    pairs = list(zip(estimates, factors**2, strict=True))
    pooled, freedom = _summed([(f * own.pooled[0], own.pooled[1]) for own, f in pairs])
    separate, fewer = _summed([(f * v, n) for own, f in pairs for v, n in own.separate])
    return float(
        max(
            stdtrit(freedom, 1 - ALPHA / 2 / tested) * np.sqrt(max(pooled, separate)),
            stdtrit(fewer, 1 - ALPHA / 2) * np.sqrt(separate),
        )
    )


def _summed(parts: list[Variance]) -> Variance:
    """The variance of a sum, with Satterthwaite's degrees of freedom."""
    variances, freedoms = np.array(parts).T
    total = variances.sum()
    return total, 1 / ((variances / total) ** 2 / freedoms).sum() if total > 0 else 1.0
