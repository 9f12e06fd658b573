"""The five nodes of a session. Each is a function of the state, so a repeat changes nothing."""

from collections.abc import Callable, Sequence

from svbrd.agent.llm.proposer import Analyst
from svbrd.agent.search.proposer import SearchProposer, behaviours_for
from svbrd.agent.state import (
    Briefing,
    Candidate,
    Proposals,
    Proposer,
    SessionResult,
    Settings,
    State,
)
from svbrd.agent.verifier import Verifier
from svbrd.progress import Progress, silent
from svbrd.rules.language.parser import parse
from svbrd.rules.learning.chance import beyond_dredging, chance_problem, discoveries, p_values
from svbrd.rules.learning.points import fit_library, fit_points
from svbrd.rules.learning.study import Study
from svbrd.rules.rule import Rule
from svbrd.rules.scoring.metrics import performance
from svbrd.trajectories.table import Tracks
from svbrd.wording import counted

_MOST_WEAK = 8  # rules shown to a proposer in one reflection
_REFLECTIONS = 2  # in one round, as in the paper
_PLATEAU = 0.02  # a round that lowers the loss by less than this share ends the session

# A node's new state, and an account of what it decided, a line each.
Update = tuple[State, list[str]]


class Nodes:
    """The nodes with what they work on, which is not checkpointed but rebuilt on resuming."""

    def __init__(
        self,
        study: Study,
        settings: Settings,
        model: Analyst | None = None,
        test: Callable[[], Tracks | None] = lambda: None,
        progress: Progress = silent,
    ) -> None:
        """`test` gives the test data, and only the judge node calls it."""
        self.study, self.settings, self.test, self.model = study, settings, test, model
        self.search = SearchProposer(study, settings, progress)
        self.proposers: list[Proposer] = [model] if model else []
        self.proposers += [] if settings.proposer == "llm" else [self.search]

    def discover(self, state: State) -> Update:
        """Ask the model for its next step. Once it has finished, add each proposer's new rules."""
        matched = [] if state.round or state.tried else self.study.changes
        state, log = self._ask(state)
        log = [*(f"matched  {change}" for change in matched), *log]
        if state.notebook.request:
            return state, log
        state = state.changed(round=state.round + 1, reflections=0)
        briefing = self._briefing(state)
        start = self.settings.start if state.round == 1 else ()
        offers = (
            [("the starting library", Proposals(rules=start, tried=len(start)))] if start else []
        )
        offers += [(f"the {p.origin}", p.discover(briefing)) for p in self.proposers]
        candidates = list(state.candidates)
        for source, offer in offers:
            count = counted(self._add(candidates, offer.rules, source, state.round), "rule")
            log += [*offer.notes, f"Round {state.round}: {source} proposed {count}"]
        state = _after(state, candidates, [offer for _, offer in offers])
        return state.changed(losses=(*state.losses, briefing.fit.loss)), log

    def measure(self, state: State) -> Update:
        """Run the tools that the model asked for. Each new expression is a hypothesis tried."""
        assert self.model
        notebook, log = self.model.measure(self._briefing(state))
        tried = state.tried + len(notebook.ideas) - len(state.notebook.ideas)
        return state.changed(notebook=notebook, tried=tried), log

    def verify(self, state: State) -> Update:
        """Keep or reject each waiting candidate, and decide whether to stop."""
        if not self.settings.verify:
            state = state.changed(chance=None)
        elif state.chance or not state.reflections:
            state = self._tested_against_chance(state)
        verifier = Verifier(self._briefing(state))
        verifier.run()
        state = state.changed(candidates=tuple(verifier.candidates))
        stop = state.stop or self._reason_to_stop(state, verifier.fit.loss)
        return state.changed(stop=stop), verifier.log

    def reflect(self, state: State) -> Update:
        """Have the proposers revise or drop the weak rules. The model may measure first."""
        weak = self.weak_rules(state)
        # A rule goes back to the search if it came from there, or if there is no model.
        searched = [c for c in weak if self.search in self.proposers and c.rule.origin == "search"]
        modelled = [c for c in weak if self.model and c not in searched]
        state, log = self._ask(state, modelled) if modelled else (state, [])
        if state.notebook.request:
            return state, log
        briefing, offers = self._briefing(state), []
        candidates = [c.changed(reflected=True) if c in weak else c for c in state.candidates]
        for proposer in self.proposers:
            if not (own := [c for c in weak if (c in modelled) == (proposer is self.model)]):
                continue
            offers.append(offer := proposer.reflect(briefing, own))
            log += [*offer.notes, f"The {proposer.origin} reflected on {counted(len(own), 'rule')}"]
            self._add(candidates, offer.rules, f"the {proposer.origin}", state.round)
            for revision in offer.revisions:
                parent, reason = revision.of, revision.reason
                if revision.rule is None:
                    at, note = state.candidates.index(parent), f"{parent.note}; {reason}"
                    candidates[at] = candidates[at].changed(status="dropped", note=note)
                    log.append(f"dropped  {parent.rule.name}: {reason}")
                    continue
                rule = revision.rule.changed(
                    version=parent.rule.version + 1, origin=proposer.origin
                )
                candidates.append(
                    Candidate(number=parent.number, rule=rule, round=state.round, reason=reason)
                )
        state = _after(state, candidates, offers)
        return state.changed(reflections=state.reflections + 1), log

    def judge(self, state: State) -> Update:
        """Fit the final library, and score it once on the test data."""
        library = fit_library([candidate.rule for candidate in state.kept], self.study)
        strongest = sorted(library.entries, key=lambda entry: -abs(entry.fired - entry.silent))
        library = library.changed(entries=tuple(strongest))
        test = self.test() if library.entries else None
        held_out, alone = performance(library, test, self.study.unit) if test else (None, ())
        outcome = SessionResult(library=library, held_out=held_out, alone=alone)
        return state.changed(outcome=outcome), [f"Stopped: {state.stop}"]

    def weak_rules(self, state: State) -> list[Candidate]:
        """What to reflect on next: the failed rules that would add most."""
        if state.chance or state.reflections >= _REFLECTIONS or not self.settings.verify:
            return []
        fresh = [
            (c, c.verification) for c in state.candidates if c.verification and not c.reflected
        ]
        failed = sorted((p for p in fresh if p[0].status == "weak"), key=lambda p: -p[1].gain)
        return [candidate for candidate, _ in failed][:_MOST_WEAK]

    def _tested_against_chance(self, state: State) -> State:
        """Only measures chosen blind can be compared with shuffled labels.

        A model that has read results can fit even random labels, so its later ideas face a bound.
        """
        ideas, blind = list(map(parse, state.notebook.ideas)), state.notebook.blind
        start = [node for rule in self.settings.start for node in rule.trees[0].measures]
        known = [behaviour.tree for behaviour in behaviours_for(self.study, self.settings)]
        chosen = {node.text: node for node in (*known, *start, *ideas[:blind])}
        if not chosen:
            return state
        chance = state.chance and chance_problem(list(chosen.values()), self.study)
        if chance and beyond_dredging(ideas[blind:], self.study):
            chance = None
        measures = list((chosen | {node.text: node for node in ideas}).values())
        found = discoveries(p_values(measures, self.study), state.tried)
        return state.changed(chance=chance, found=found)

    def _reason_to_stop(self, state: State, loss: float) -> str | None:
        if self.weak_rules(state):
            return None
        if not self.settings.verify:
            return "one round, without verification"
        if loss > state.losses[-1] * (1 - _PLATEAU):
            if state.kept:
                return f"converged, as round {state.round} hardly improved the library"
            return state.chance or "no hypothesis passed verification"
        if state.round >= self.settings.limits.rounds:
            return f"reached the limit of {counted(state.round, 'round')}"
        return None

    def _ask(self, state: State, weak: Sequence[Candidate] = ()) -> Update:
        if not self.model:
            return state, []
        notebook, log = self.model.ask(self._briefing(state), weak)
        return state.changed(notebook=notebook), log

    def _add(self, candidates: list[Candidate], rules: Sequence[Rule], by: str, round: int) -> int:
        """Append a candidate for each of `rules` that is new, and return how many are."""
        known = {candidate.rule.text for candidate in candidates}
        new = {r.text: r for r in rules if r.text not in known and r.kind in self.settings.kinds}
        for rule in new.values():
            number = max((candidate.number for candidate in candidates), default=0) + 1
            rule, reason = rule.changed(id="", version=1), f"proposed by {by} in round {round}"
            candidates.append(Candidate(number=number, rule=rule, round=round, reason=reason))
        return len(new)

    def _briefing(self, state: State) -> Briefing:
        fit = fit_points([candidate.rule for candidate in state.kept], self.study)
        return Briefing(self.study, self.settings, state, fit)


def _after(state: State, candidates: list[Candidate], offers: list[Proposals]) -> State:
    return state.changed(
        candidates=tuple(candidates),
        notebook=state.notebook.closed(),
        tried=state.tried + sum(offer.tried for offer in offers),
        stop=next((offer.spent for offer in offers if offer.spent), None),
    )
