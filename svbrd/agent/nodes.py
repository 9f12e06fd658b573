"""The five nodes of a session. Each is a function of the state, so a repeat changes nothing."""

from collections.abc import Callable, Sequence

from svbrd.agent.llm.proposer import Analyst
from svbrd.agent.llm.tools import Tools
from svbrd.agent.search.proposer import SearchProposer
from svbrd.agent.state import Candidate, SessionResult, Settings, State
from svbrd.agent.verifier import verified
from svbrd.progress import Progress, silent
from svbrd.rules.learning.points import fit_library, fit_points
from svbrd.rules.learning.study import Study
from svbrd.rules.rule import Rule
from svbrd.rules.scoring.metrics import performance
from svbrd.trajectories.table import Tracks
from svbrd.wording import counted

MATCHED = "matched  "  # begins the first log's lines on how the instruments were made alike
UNCHECKED = "unchecked  "  # and its line on what the data could not show of them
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
        searches = settings.proposer != "llm"
        self.search = SearchProposer(study, settings, progress) if searches else None
        self.tools = Tools(study, settings.simple)  # the model's

    def discover(self, state: State) -> Update:
        """Ask the model for its next step. Once it has finished, add each proposer's new rules."""
        log = [] if state.step else [MATCHED + change for change in self.study.changes]
        log += [UNCHECKED + self.study.unchecked] * bool(self.study.unchecked and not state.step)
        if self.model:
            state = self.model.ask(self.tools, state, log)
        if state.notebook.request:
            return state, log
        state = state.changed(round=state.round + 1, reflections=0)
        fit, tried, offers = fit_points(state.kept_rules, self.study), state.tried, []
        if state.round == 1 and (start := self.settings.start):
            offers.append(("starting library", list(start), list[str]()))
            tried += len(start)
        if self.model:
            offers.append(("model", list(state.notebook.proposed), []))
        if self.search:
            offers.append(("search", *self.search.discover(state, fit)))
            tried += len(self.search.measures) * (state.round == 1)
        for source, rules, notes in offers:
            before, state = len(state.candidates), self._with_new(state, rules, source)
            count = counted(len(state.candidates) - before, "rule")
            log += [*notes, f"Round {state.round}: the {source} proposed {count}"]
        return _task_closed(state, tried=tried, losses=(*state.losses, fit.loss)), log

    def measure(self, state: State) -> Update:
        """Run the tools that the model asked for. Each new expression is a hypothesis tried."""
        assert self.model
        notebook, log = self.model.measure(self.tools, state)
        tried = state.tried + len(notebook.ideas) - len(state.notebook.ideas)
        return state.changed(notebook=notebook, tried=tried), log

    def verify(self, state: State) -> Update:
        """Keep or reject each waiting candidate, and decide whether to stop."""
        state, fit, log = verified(state, self.study, self.settings)
        return state.changed(stop=state.stop or self._reason_to_stop(state, fit.loss)), log

    def reflect(self, state: State) -> Update:
        """Have the proposers revise or drop the weak rules. The model may measure first."""
        weak, log = self.weak_rules(state), list[str]()
        # A rule goes back to the search if it came from there, or if there is no model.
        modelled = [c for c in weak if not self.search or c.rule.origin != "search"]
        if self.model and modelled:
            state = self.model.ask(self.tools, state, log, modelled)
            if state.notebook.request:
                return state, log
            state = self._revised_by_model(state, modelled, log)
        searched = [c for c in weak if not self.model or c not in modelled]
        if self.search and searched:
            state = self._revised_by_search(self.search, state, searched, log)
        candidates = tuple(c.changed(reflected=True) if c in weak else c for c in state.candidates)
        return _task_closed(state, candidates=candidates, reflections=state.reflections + 1), log

    def judge(self, state: State) -> Update:
        """Fit the final library, and score it once on the test data."""
        library = fit_library(state.kept_rules, self.study)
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
        failed = [c for c in state.candidates if c.status == "weak" and not c.reflected]
        failed.sort(key=lambda c: -c.verification.gain if c.verification else 0)
        return failed[:_MOST_WEAK]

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

    def _revised_by_model(self, state: State, weak: list[Candidate], log: list[str]) -> State:
        """A proposal under a weak rule's name revises it. The others are new."""
        log.append(f"The model reflected on {counted(len(weak), 'rule')}")
        by_name, proposed = {c.rule.name: c for c in weak}, state.notebook.proposed
        state = self._with_new(state, [r for r in proposed if r.name not in by_name], "model")
        for rule in (rule for rule in proposed if rule.name in by_name):
            state = _revised(state, by_name[rule.name], rule, "revised by the model")
        return state

    def _revised_by_search(
        self, search: SearchProposer, state: State, weak: list[Candidate], log: list[str]
    ) -> State:
        """Each rule gets the context in which it holds, or is dropped."""
        log.append(f"The search reflected on {counted(len(weak), 'rule')}")
        fit, why = fit_points(state.kept_rules, self.study), "no context makes it hold"
        for one in weak:
            best, tried = search.in_context(one.rule, state, fit)
            state = state.changed(tried=state.tried + tried)
            if best:
                reason = f"it fails mostly outside {best.context}"
                state = _revised(state, one, best.changed(origin="search"), reason)
            else:
                state = state.replaced(
                    one, one.changed(status="dropped", note=f"{one.note}; {why}")
                )
                log.append(f"dropped  {one.rule.name}: {why}")
        return state

    def _with_new(self, state: State, rules: Sequence[Rule], source: str) -> State:
        """The state with a candidate for each of `rules` that is new."""
        known = {candidate.rule.text for candidate in state.candidates}
        new = {r.text: r for r in rules if r.text not in known and r.kind in self.settings.kinds}
        first = max((candidate.number for candidate in state.candidates), default=0) + 1
        reason = f"proposed by the {source} in round {state.round}"
        added = (
            Candidate(number=number, rule=rule.changed(id="", version=1), reason=reason)
            for number, rule in enumerate(new.values(), first)
        )
        return state.changed(candidates=(*state.candidates, *added))


def _revised(state: State, parent: Candidate, rule: Rule, reason: str) -> State:
    rule = rule.changed(version=parent.rule.version + 1)
    revision = Candidate(number=parent.number, rule=rule, reason=reason)
    return state.changed(candidates=(*state.candidates, revision))


def _task_closed(state: State, **fields: object) -> State:
    """The state once the model's proposals are handed over. A spent limit ends the session."""
    return state.changed(notebook=state.notebook.closed(), stop=state.notebook.spent, **fields)
