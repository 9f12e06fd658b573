"""The search proposer: it explores the rule language from the data alone."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from svbrd.agent.search.catalogue import CONTEXTS, catalogue
from svbrd.agent.search.stumps import Stump, Stumps, threshold_test
from svbrd.agent.state import Briefing, Candidate, Proposals, Revision, Settings
from svbrd.progress import Progress, silent
from svbrd.rules.language.parser import parse
from svbrd.rules.language.tree import Node
from svbrd.rules.learning.chance import circumstantial, discoveries, p_values
from svbrd.rules.learning.points import (
    MOST_OVERLAP,
    LogisticFit,
    fit_points,
    least_gain,
    loss_derivatives,
    loss_drop_of,
    vote_of,
)
from svbrd.rules.learning.study import Study
from svbrd.rules.learning.thresholds import threshold_grid
from svbrd.rules.learning.verification import problems_of
from svbrd.rules.rule import MAX_RULES, Origin, Rule, kind_of
from svbrd.trajectories.arrays import Floats

_FIRST_ROUND, _LATER_ROUNDS = MAX_RULES + 4, 8  # rules proposed
_STEMS = 4  # the best single tests are each tried with every second test
_SHORTLIST = 12
_COST_OF_A_TEST = 1.15  # a second test must multiply the gain by this: short rules read better
_RUNNERS_UP = 3


def screened_measures(study: Study, settings: Settings, progress: Progress = silent) -> list[Node]:
    """The measures to search, without those that describe the experiment and not the driver."""
    named = list(map(parse, settings.measures)) or catalogue(study.signals)
    nodes = [node for node in named if kind_of(node) in settings.kinds]
    study.measurer.prefetch(nodes, progress)
    suspect = circumstantial(nodes, study)
    return [node for node in nodes if node not in suspect]


class SearchProposer:
    """Boosting: each rule is the one that best corrects the library and the rules before it."""

    origin: Origin = "search"

    def __init__(self, study: Study, settings: Settings, progress: Progress) -> None:
        self._study, self._settings, self._progress = study, settings, progress

    @cached_property
    def measures(self) -> list[Node]:
        return screened_measures(self._study, self._settings, self._progress)

    @cached_property
    def _stumps(self) -> Stumps:
        return Stumps(self.measures, self._study)

    @cached_property
    def _p_values(self) -> Floats:
        return p_values(self.measures, self._study)

    def discover(self, briefing: Briefing) -> Proposals:
        fit, found, passed_over = briefing.fit, list[Rule](), list[Rule]()
        wanted = _LATER_ROUNDS if fit.rules else _FIRST_ROUND
        known = {candidate.rule.text for candidate in briefing.state.candidates}
        # The first round looks at each measure alone; every new stem adds a pair for each.
        stems: set[str] = set() if briefing.state.round > 1 else {""}
        while len(found) < wanted and self.measures:
            self._progress("Searching", len(found), wanted)
            choices = self._choices(fit, stems)
            tried = briefing.state.tried + len(stems) * len(self.measures)
            choices = [choice for choice in choices if choice.condition.text not in known]
            best = next(
                (r for r in map(self._rule, choices) if self._promising(r, fit, tried)), None
            )
            if choices and (first := self._rule(choices[0])) != best:
                passed_over.append(first)
                known.add(first.text)
            if best is None:
                break
            found.append(best)
            known.add(best.text)
            fit = fit_points([*fit.rules, best], self._study)
        self._progress("Searching", wanted, wanted)
        # The strongest ideas that fail go to verify too, so that reflection can try to save them.
        rules = [*found, *passed_over[:_RUNNERS_UP]]
        return Proposals(rules=rules, tried=len(stems) * len(self.measures))

    def reflect(self, briefing: Briefing, weak: Sequence[Candidate]) -> Proposals:
        revisions, tried, state = [], 0, briefing.state
        for candidate in weak:
            slope, curve = loss_derivatives(briefing.fit.odds_without(candidate.rule), self._study)
            options = list(self._revisions(candidate.rule, briefing.fit))
            votes = np.array([vote_of(rule, self._study) for rule, _ in options])
            tried += len(options)
            tests = np.array([sum(len(t.comparisons) for t in rule.trees) for rule, _ in options])
            merit = loss_drop_of(votes, slope, curve) / _COST_OF_A_TEST**tests
            for i in np.argsort(-merit, kind="stable")[:_SHORTLIST]:
                if not problems_of(votes[i], self._study, state.tried + tried, state.found):
                    revisions.append(Revision(candidate, *options[i]))
                    break
            else:
                if candidate.status == "weak":
                    revisions.append(Revision(candidate, None, "no change makes it hold"))
        return Proposals(revisions=revisions, tried=tried)

    def _choices(self, fit: LogisticFit, stems: set[str]) -> list[Stump]:
        slope, curve = loss_derivatives(fit.odds, self._study)
        singles = self._stumps.best([None], slope, curve, _SHORTLIST)
        best = [] if self._settings.simple else singles[:_STEMS]
        stems.update(single.condition.args[0].text for single in best)
        # Either side of a threshold may be the one that a second test sharpens.
        sides = [*best, *(single.turned() for single in best)]
        pairs = self._stumps.best(sides, slope, curve, _SHORTLIST)
        ranked = [(c.merit, c) for c in singles] + [(c.merit / _COST_OF_A_TEST, c) for c in pairs]
        ranked.sort(key=lambda pair: -pair[0])
        return [choice for _, choice in ranked if choice.gain >= least_gain(self._study)]

    def _rule(self, choice: Stump) -> Rule:
        return Rule(
            condition=choice.condition.text,
            favours=self._study.classes[0 if choice.positive else 1],
            origin=self.origin,
            kind=kind_of(choice.condition),
        )

    def _promising(self, rule: Rule, fit: LogisticFit, tried: int) -> bool:
        if not self._settings.verify:
            return True
        vote, found = vote_of(rule, self._study), discoveries(self._p_values, tried)
        failed = problems_of(vote, self._study, tried, found)
        return not failed and fit.overlap(rule)[0] <= MOST_OVERLAP

    def _revisions(self, rule: Rule, fit: LogisticFit) -> Iterator[tuple[Rule, str]]:
        """The paper's remedies: move the threshold, add a context, combine or part measures."""
        condition = rule.trees[0]
        yield rule, "moved the threshold to suit the other rules"
        if condition.op == "and":
            for test in condition.args:
                yield rule.changed(condition=test.text), "left out a test that did not help"
        if self._settings.simple:
            return
        if condition.op != "and" and self.measures:
            slope, curve = loss_derivatives(fit.odds_without(rule), self._study)
            stem = Stump(condition, rule.favours == self._study.classes[0])
            for choice in self._stumps.best([stem], slope, curve, _SHORTLIST):
                both = choice.condition
                reason = f"its false alarms mostly lack {both.args[1].text}"
                yield rule.changed(condition=both.text, kind=kind_of(both)), reason
        for measure in map(parse, () if rule.context else CONTEXTS):
            for bound in threshold_grid(self._study.measurer.value(measure), self._study.weight, 5):
                for op in "<>":
                    context = threshold_test(measure, op, bound).text
                    yield rule.changed(context=context), f"it fails mostly outside {context}"
