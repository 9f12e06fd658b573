"""The search proposer: it picks behaviours from the vocabulary, by the data alone."""

from collections.abc import Iterator
from functools import cached_property

from svbrd.agent.state import Settings, State
from svbrd.progress import Progress, silent, working
from svbrd.rules.behaviour import Behaviour, vocabulary
from svbrd.rules.language.parser import parse
from svbrd.rules.language.tree import Node, number_text
from svbrd.rules.learning.chance import discoveries, p_values
from svbrd.rules.learning.points import LogisticFit, vote_of
from svbrd.rules.learning.selection import select
from svbrd.rules.learning.study import Study
from svbrd.rules.learning.suspects import suspects
from svbrd.rules.learning.thresholds import graded, threshold_grid
from svbrd.rules.learning.verification import problems_of
from svbrd.rules.rule import Rule, kind_of
from svbrd.trajectories.signals import RATE

# What a context may set a bound on: the circumstances in which a rule holds.
CONTEXTS = ("mean(speed)", "std(leader_speed)", "mean(density)")
_RUNNERS_UP = 3
_RARELY = 0.05  # of the resamples
_WHOLE_RUN = 90  # s; in a shorter window, a behaviour that needs minutes has no value


def behaviours_for(study: Study, settings: Settings) -> list[Behaviour]:
    """The behaviours that the data's signals allow, once for each value of their parameter."""
    return [
        variant
        for known in (*vocabulary(), *settings.behaviours)
        if not settings.measures or {known.name, known.expression} & set(settings.measures)
        for variant in known.variants()
        if not (known.whole_run and study.windows.length.max() < _WHOLE_RUN * RATE)
        if variant.tree.signals <= set(study.signals) and kind_of(variant.tree) in settings.kinds
    ]


def screened_measures(study: Study, settings: Settings, progress: Progress = silent) -> list[Node]:
    """The measures to search, without those that read the instrument or the circumstances."""
    nodes = [behaviour.tree for behaviour in behaviours_for(study, settings)]
    study.measurer.prefetch(nodes, progress)
    suspect = suspects(nodes, study)
    return [node for node in nodes if node not in suspect]


class SearchProposer:
    def __init__(self, study: Study, settings: Settings, progress: Progress) -> None:
        self._study, self._settings, self._progress = study, settings, progress

    @cached_property
    def measures(self) -> list[Node]:
        return screened_measures(self._study, self._settings, self._progress)

    @cached_property
    def _rules(self) -> dict[Rule, bool]:
        """A graded rule on each measure, and whether it promises to be verified."""
        study, settings, texts = self._study, self._settings, {m.text for m in self.measures}
        behaviours = [b for b in behaviours_for(study, settings) if b.tree.text in texts]
        # A library for many roads has no use for a level, which the next road will move.
        behaviours = [b for b in behaviours if not (b.level and study.by_site)]
        found = discoveries(p_values(self.measures, study), len(texts)) if texts else 1
        rules = {}
        for done, behaviour in enumerate(behaviours, start=1):
            rule = graded(Rule.of(behaviour, "search"), study, settings.simple)
            if rule.graded:
                vote = vote_of(rule, study)
                rules[rule] = not (settings.verify and problems_of(vote, study, len(texts), found))
            self._progress("Trying each behaviour", done, len(behaviours))
        return rules

    def discover(self, state: State, fit: LogisticFit) -> tuple[list[Rule], list[str]]:
        """The behaviours that resamples choose beside the kept rules, at their best; and a log."""
        if state.round > 1 and all(rule.origin == "search" for rule in fit.rules):
            return [], []
        tried = {candidate.rule.name for candidate in state.candidates}
        new = {rule: sound for rule, sound in self._rules.items() if rule.name not in tried}
        with working(self._progress, "Finding the behaviours that recur"):
            shares = select([*fit.rules, *filter(new.get, new)], self._study)[1]
        picked = sorted((r for r in new if shares.get(r, 0) > _RARELY), key=lambda r: -shares[r])
        # The strongest ideas that fail go to verify too, so that reflection can try to save them.
        failing = [] if state.round > 1 else [rule for rule in new if not new[rule]]
        failing.sort(key=lambda rule: -fit.gain(rule))
        best: dict[str, Rule] = {}
        for rule in (*picked, *failing[:_RUNNERS_UP]):
            best.setdefault(rule.name, rule)
        return list(best.values()), [f"The search tried {len({r.name for r in new})} behaviours"]

    def in_context(self, rule: Rule, state: State, fit: LogisticFit) -> tuple[Rule | None, int]:
        """A failed rule in the context where it holds and adds most, if any; and the tries."""
        study, options = self._study, list(self._with_contexts(rule))
        tried, found = state.tried + len(options), state.found
        sound = (r for r in options if not problems_of(vote_of(r, study), study, tried, found))
        return max(sound, key=fit.gain, default=None), len(options)

    def _with_contexts(self, rule: Rule) -> Iterator[Rule]:
        study = self._study
        # What is left of a filter is strong enough in some context.
        for text in () if rule.context or self._settings.simple or study.filtered else CONTEXTS:
            for bound in threshold_grid(study.measurer.value(parse(text)), study.weight, 2):
                for op in "<>":
                    yield graded(rule.changed(context=f"{text} {op} {number_text(bound)}"), study)
