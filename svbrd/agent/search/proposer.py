"""The search proposer: it picks behaviours from the vocabulary, by the data alone."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from svbrd.agent.state import Briefing, Candidate, Proposals, Revision, Settings
from svbrd.progress import Progress, silent, working
from svbrd.rules.behaviour import Behaviour, vocabulary
from svbrd.rules.language.parser import parse
from svbrd.rules.language.tree import Node, number_text
from svbrd.rules.learning.chance import discoveries, p_values
from svbrd.rules.learning.points import vote_of
from svbrd.rules.learning.selection import select
from svbrd.rules.learning.study import Study
from svbrd.rules.learning.suspects import suspects
from svbrd.rules.learning.thresholds import graded, threshold_grid
from svbrd.rules.learning.verification import problems_of
from svbrd.rules.rule import Origin, Rule, kind_of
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
    origin: Origin = "search"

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
            rule = graded(Rule.of(behaviour, self.origin), study, settings.simple)
            if rule.graded:
                vote = vote_of(rule, study)
                rules[rule] = not (settings.verify and problems_of(vote, study, len(texts), found))
            self._progress("Trying each behaviour", done, len(behaviours))
        return rules

    def discover(self, briefing: Briefing) -> Proposals:
        """The behaviours that resamples choose beside the rules kept, each at its best."""
        state = briefing.state
        if state.round > 1 and all(c.rule.origin == self.origin for c in state.kept):
            return Proposals()
        tried = {candidate.rule.name for candidate in state.candidates}
        new = {rule: sound for rule, sound in self._rules.items() if rule.name not in tried}
        with working(self._progress, "Finding the behaviours that recur"):
            pool = [*briefing.fit.rules, *filter(new.get, new)]
            shares = select(pool, self._study)[1]
        picked = sorted(
            (r for r in new if shares.get(r, 0) > _RARELY), key=lambda rule: -shares[rule]
        )
        # The strongest ideas that fail go to verify too, so that reflection can try to save them.
        failing = [] if state.round > 1 else [rule for rule in new if not new[rule]]
        failing.sort(key=lambda rule: -briefing.fit.gain(rule))
        best: dict[str, Rule] = {}
        for rule in (*picked, *failing[:_RUNNERS_UP]):
            best.setdefault(rule.name, rule)
        notes = [f"The search tried {len({rule.name for rule in new})} behaviours"]
        return Proposals(
            list(best.values()), tried=len(self.measures) * (state.round == 1), notes=notes
        )

    def reflect(self, briefing: Briefing, weak: Sequence[Candidate]) -> Proposals:
        """For each rule that failed, the context in which it holds and adds most; or its end."""
        revisions, tried, state = [], 0, briefing.state
        for candidate in (c for c in weak if c.status == "weak"):
            options = list(self._with_contexts(candidate.rule))
            tried += len(options)
            sound = [
                rule
                for rule in options
                if not problems_of(
                    vote_of(rule, self._study), self._study, state.tried + tried, state.found
                )
            ]
            if best := max(sound, key=briefing.fit.gain, default=None):
                revisions.append(
                    Revision(candidate, best, f"it fails mostly outside {best.context}")
                )
            else:
                revisions.append(Revision(candidate, None, "no context makes it hold"))
        return Proposals(revisions=revisions, tried=tried)

    def _with_contexts(self, rule: Rule) -> Iterator[Rule]:
        study = self._study
        for text in () if rule.context or self._settings.simple else CONTEXTS:
            for bound in threshold_grid(study.measurer.value(parse(text)), study.weight, 2):
                for op in "<>":
                    yield graded(rule.changed(context=f"{text} {op} {number_text(bound)}"), study)
