"""What an analyst would look up in the learning data before writing a rule, for the prompts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.agent.search.proposer import CONTEXTS
from svbrd.rules.language.parser import parse
from svbrd.rules.language.tree import Node
from svbrd.rules.learning.points import LogisticFit, vote_of
from svbrd.rules.learning.study import RECORDED, Study
from svbrd.rules.learning.thresholds import graded, threshold_grid
from svbrd.rules.learning.verification import problems_of, youden_j
from svbrd.rules.rule import Rule
from svbrd.trajectories.arrays import Bools, Floats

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

    def leads(self, fit: LogisticFit, count: int) -> list[Lead]:
        """The `count` tests that would add most to `fit`."""
        study, leads = self.study, []
        rules = [
            graded(Rule(expression=m.text, origin="search"), study, True) for m in self.measures
        ]
        for rule in sorted((r for r in rules if r.graded), key=fit.gain, reverse=True)[:count]:
            vote, tests = vote_of(rule, study), [rule.condition, rule.condition.replace(">=", "<")]
            test, opposite = tests if rule.favours == study.classes[0] else tests[::-1]
            problem = next(iter(problems_of(vote, study, 1)), "")
            medians, standing = self.medians(rule.measure), self.standing(vote)
            leads.append(Lead(rule.measure, test, opposite, medians, standing, problem))
        return leads
