"""What an analyst would look up in the learning data before writing a rule, for the prompts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from svbrd.agent.search.catalogue import CONTEXTS
from svbrd.rules.language.parser import parse
from svbrd.rules.language.tree import Node, number_text
from svbrd.rules.learning.points import RIDGE, centred, loss_derivatives, loss_drop, loss_drop_of
from svbrd.rules.learning.study import RECORDED, Study
from svbrd.rules.learning.thresholds import threshold_grid
from svbrd.rules.learning.verification import problems_of, youden_j
from svbrd.trajectories.arrays import Bools, Floats

_LEVELS = 10
_CAUTION = 0.5  # a lead is taken at this share of its worth, so that close rivals still show
_LOOKED_AT = 100  # of the best tests
_MOST_SITES = 3  # with more, only the worst and the best are shown


@dataclass(frozen=True)
class Standing:
    """How a vote does. Each figure is a balanced accuracy, or NaN without both classes."""

    accuracy: float
    sites: dict[str, float]  # empty if there is one site
    worse_sensor: float


@dataclass(frozen=True)
class Lead:
    """The best single threshold on one measure."""

    measure: Node
    test: str  # holds for the first class
    opposite: str  # for the second
    medians: tuple[float, float]
    standing: Standing
    problem: str  # why it would fail verification, if it would


class Survey:
    def __init__(self, study: Study, measures: Sequence[Node]) -> None:
        self.study, self.measures = study, measures
        self.recorded: Bools = study.sensor == RECORDED

    @cached_property
    def _grids(self) -> list[Floats]:
        study = self.study
        return [
            threshold_grid(study.measurer.value(node), study.weight, _LEVELS)
            for node in self.measures
        ]

    def medians(self, node: Node) -> tuple[float, float]:
        """Of a measure, in each class."""
        values, positive = self.study.measurer.value(node), self.study.positive
        known = self.recorded & ~np.isnan(values)
        first, second = (
            float(np.median(values[own])) if own.any() else np.nan
            for own in (known & positive, known & ~positive)
        )
        return first, second

    def accuracy(self, vote: Floats, within: Bools) -> float:
        return (1 + youden_j(vote, self.study, within)) / 2

    def standing(self, vote: Floats) -> Standing:
        study = self.study
        names = study.ids["site"].groupby(study.site).first()
        sites = {
            str(name): self.accuracy(vote, self.recorded & (study.site == site))
            for site, name in names.items()
        }
        ranked = sorted((s for s in sites.items() if not np.isnan(s[1])), key=lambda s: s[1])
        shown = ranked if len(ranked) <= _MOST_SITES else [ranked[0], ranked[-1]]
        others = np.unique(study.sensor[~self.recorded])
        return Standing(
            self.accuracy(vote, self.recorded),
            dict(sorted(shown)) if len(ranked) > 1 else {},
            min(self.accuracy(vote, study.sensor == sensor) for sensor in others),
        )

    def circumstances(self, vote: Floats) -> list[tuple[str, float, float, float]]:
        """Each context's measure and median, and the vote's accuracy below and above that."""
        rows = []
        for node in map(parse, CONTEXTS):
            values = self.study.measurer.value(node)
            for bound in threshold_grid(values, self.study.weight, 2):
                halves = (self.recorded & half for half in (values < bound, values > bound))
                low, high = (self.accuracy(vote, half) for half in halves)
                if not np.isnan(low + high):
                    rows.append((node.text, float(bound), low, high))
        return rows

    def sites_disagree(self, node: Node) -> bool:
        """Whether the class with the higher median differs from site to site."""
        study = self.study
        values = pd.Series(study.measurer.value(node)).where(self.recorded)
        medians = values.groupby([study.site, study.positive]).median().unstack().dropna()
        steps = medians.diff(axis=1).iloc[:, -1]
        return bool((steps > 0).any() and (steps < 0).any())

    def leads(self, odds: Floats, count: int, within: Bools | None = None) -> list[Lead]:
        """Up to `count` sound tests, each the best addition to `odds` and to those before it.

        Tests that looked better, but would fail verification, come with them.
        """
        study = self.study
        mask = np.ones(len(study)) if within is None else within * 1.0
        tests = list(self._best_tests(*(pull * mask for pull in loss_derivatives(odds, study))))
        votes = np.array([vote for *_, vote in tests], np.float32).reshape(-1, len(study))
        ones, applies = (votes == 1).astype(np.float32), np.isfinite(votes).astype(np.float32)
        leads, unseen = list[Lead](), np.ones(len(tests), dtype=bool)
        while count and unseen.any() and len(leads) < _LOOKED_AT:
            slope, curve = (
                (pull * mask).astype(np.float32) for pull in loss_derivatives(odds, study)
            )
            sums = (rows @ pull for rows in (ones, applies) for pull in (slope, curve))
            gains = loss_drop(*(total.astype(np.float64) for total in sums))
            best = int(np.where(unseen, gains, -np.inf).argmax())
            if gains[best] <= 0:
                break
            unseen[best], (node, test, opposite, vote) = False, tests[best]
            problem = next(iter(problems_of(vote, study, 1)), "")
            standing = self.standing(vote)
            leads.append(Lead(node, test, opposite, self.medians(node), standing, problem))
            if not problem:
                step = centred(vote, study)[0]
                odds = odds + _CAUTION * step * (step @ slope) / (step**2 @ curve + RIDGE)
                count -= 1
        return leads

    def _best_tests(self, slope: Floats, curve: Floats) -> Iterator[tuple[Node, str, str, Floats]]:
        """For each measure: its best test for the first class, the opposite test, and the vote."""
        for node, bounds in zip(self.measures, self._grids, strict=True):
            if len(bounds):
                values = self.study.measurer.value(node)
                votes = np.where(np.isnan(values), np.nan, values > bounds[:, None])
                gains = loss_drop_of(votes, slope, curve)
                at = int(np.abs(gains).argmax())
                above, below = (f"{node.text} {op} {number_text(bounds[at])}" for op in "><")
                if gains[at] > 0:
                    yield node, above, below, votes[at].copy()
                else:
                    yield node, below, above, 1 - votes[at]
