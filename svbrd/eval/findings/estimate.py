"""The difference between the classes in one behaviour, and how sure it is.

At each site, a regression on the class and the circumstances gives the difference. Its error comes
from how whole recordings or vehicles scatter, never from the number of windows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, stdtrit

from svbrd.eval.findings.matching import Site
from svbrd.trajectories.arrays import Bools, Floats, Ints

ALPHA = 0.05
_LEAST_OVERLAP = 0.1  # share of the variation in class that the circumstances must leave
_LEAST_FREEDOM = 0.02  # a group that the fit follows more closely than this shows no scatter
_RIDGE = 1e-9

Variance = tuple[float, float]  # with its degrees of freedom


@dataclass(frozen=True, eq=False)
class Estimate:
    """A comparison at one site. Pairs are in the order of the classes."""

    site: Site
    rows: Ints  # the windows that were compared
    first: Bools  # which of them are of the first class
    weights: Floats  # theirs: positive in the first class, and each class's sum to 1 or -1
    typical: Floats  # each class's mean under those weights
    groups: tuple[int, int]
    deals: float  # logarithm of the number of ways to deal the labels among the groups
    information: float  # its weight beside other sites, which depends on no measured value
    spread: float  # standard deviation of the windows within a class
    pooled: Variance  # of the difference, if groups of both classes scatter alike
    separate: tuple[Variance, Variance]  # the part that each class adds by its own scatter


def estimate_at(site: Site, values: Floats, held: list[str]) -> Estimate | None:
    """None if the classes do not show the behaviour in like circumstances, in enough groups."""
    kept = site.alike(~np.isnan(values[site.rows]), held)
    if not kept.any():
        return None
    first, y = site.first[kept], _tamed(values[site.rows][kept], site.first[kept])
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
    left = within_blocks(y) - design @ (solver @ y)

    mass = np.bincount(group, weight)
    centres = np.column_stack([np.bincount(group, weight * c) for c in design.T]) / mass[:, None]
    own_block = np.bincount(group, weight / np.bincount(block, weight)[block])
    freedom = 1 - own_block - mass * np.vecdot(centres @ inverse, centres)
    if freedom.sum() < 1:
        return None
    scatter = (np.bincount(group, weight * left) ** 2 / mass).sum() / (mass * freedom).sum()
    # A recording that holds both classes adds to the error through each of them.
    pulls = np.array([np.bincount(group, solver[0] * own) ** 2 for own in (first, ~first)])
    pull, side = pulls.sum(axis=0), pulls[0] >= pulls[1]
    errors = np.bincount(group, solver[0] * left) ** 2 / np.maximum(freedom, _LEAST_FREEDOM)
    errors = np.where(freedom > _LEAST_FREEDOM, errors, scatter * pull)

    def added_by(own: Bools) -> Variance:
        counted = pull[own].sum() ** 2 / max((pull[own] ** 2).sum(), 1e-300)
        return errors[own].sum(), counted - 1 if counted >= 1.5 else 1.0

    ones, others = (np.unique(group[own]) for own in (first, ~first))
    block_of = block[np.unique(group, return_index=True)[1]]
    in_both = pulls.all(axis=0)  # its two labels could be swapped
    a, b = (np.bincount(block_of, own & ~in_both) for own in (side, ~side))
    return Estimate(
        site=site,
        rows=site.rows[kept],
        first=first,
        weights=solver[0],
        typical=np.array([solver[0] @ (y * first), -solver[0] @ (y * ~first)]),
        groups=(len(ones), len(others)),
        deals=float(np.log(2) * in_both.sum() - (np.log(a + b + 1) + betaln(a + 1, b + 1)).sum()),
        information=1 / inverse[0, 0],
        spread=_spread(left, weight),
        pooled=(scatter * pull.sum(), freedom.sum()),
        separate=(added_by(side), added_by(~side)),
    )


def _tamed(values: Floats, first: Bools) -> Floats:
    """The values, with those far beyond both classes, such as a ratio to nothing, pulled in."""
    low, high = np.array([np.quantile(values[own], [0.05, 0.95]) for own in (first, ~first)]).T
    reach = (high - low).max()
    return values.clip(low.min() - reach, high.max() + reach) if reach else values


def _spread(left: Floats, weight: Floats) -> float:
    """The standard deviation, or what the middle 80% suggests if a long tail inflates it."""
    low, high = np.quantile(left, [0.1, 0.9])
    return float(min(np.sqrt(np.average(left**2, weights=weight)), (high - low) / 2.56))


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
