"""The verify node's work: each proposal is graded and checked, and the library chosen anew."""

from svbrd.agent.state import Candidate, Settings, State
from svbrd.rules.learning.points import MOST_OVERLAP, fit_points
from svbrd.rules.learning.selection import select
from svbrd.rules.learning.study import Study
from svbrd.rules.learning.thresholds import graded
from svbrd.rules.learning.verification import verify_rule
from svbrd.rules.rule import Rule
from svbrd.rules.scoring.figures import Verification

_BETTER = 1.02  # a revision of a kept rule must multiply its gain by this


class Verifier:
    """After `run`, `fit` is that of the rules kept, and `log` has each decision."""

    def __init__(self, study: Study, settings: Settings, state: State) -> None:
        self._study, self._settings, self._state = study, settings, state
        self.fit, self.log = fit_points(state.kept_rules, study), list[str]()

    def run(self) -> State:
        """The state with every waiting candidate kept or rejected."""
        waiting = [c for c in self._state.candidates if c.status == "proposed"]
        self._study.measurer.prefetch([tree for c in waiting for tree in c.rule.trees])
        for candidate in waiting:
            if candidate.rule.version == 1:
                self._try_new(candidate)
            else:
                self._try_revision(candidate)
        if any(c.status == "proposed" for c in self._state.candidates):
            self._choose()
        return self._state

    def _try_new(self, candidate: Candidate) -> None:
        asked, rule = candidate.rule, self._graded(candidate.rule)
        reason = candidate.reason
        if asked.yes_or_no and rule.logic != asked.logic:
            # Its author's account is of other thresholds, and must not pass for this rule's.
            rule = rule.changed(description="")
            reason += f", and refitted from {asked.condition}"
        result = self._verify(rule, rule)
        candidate = self._update(candidate, rule=rule, verification=result, reason=reason)
        if not rule.graded or (result.problems and self._settings.verify):
            self._settle(candidate, "weak", "; ".join(result.problems))

    def _try_revision(self, candidate: Candidate) -> None:
        """A revision becomes a version only if it verifies better than its parent does now."""
        versions = [c for c in self._state.candidates if c.number == candidate.number]
        parent, rule = versions[-2], self._graded(candidate.rule)
        result = self._verify(rule, parent.rule)
        bar = _BETTER * self.fit.without(parent.rule).gain(parent.rule)
        no_better = rule.text == parent.rule.text or (parent.status == "kept" and result.gain < bar)
        if result.problems or no_better:
            self._state = self._state.replaced(candidate)
            why = "; ".join(result.problems) or "it is no better"
            self.log.append(f"unchanged  {parent.rule.name}: its revision failed: {why}")
        else:
            self._update(parent, status="replaced")
            self._update(candidate, rule=rule, verification=result)

    def _choose(self) -> None:
        """Choose among all that are verified: a rule that was left out may now be needed."""
        pool = [c for c in self._state.candidates if c.status in ("proposed", "kept", "redundant")]
        kept, shares = select(list(dict.fromkeys(c.rule for c in pool)), self._study)
        self.fit = fit_points(kept, self._study)
        for candidate in sorted(pool, key=lambda c: -shares[c.rule]):
            status, note = "kept", f"chosen in {shares[candidate.rule]:.0%} of resamples"
            if candidate.rule in kept:
                kept.remove(candidate.rule)
            else:
                overlap, twin = self.fit.overlap(candidate.rule)
                same = twin and overlap > MOST_OVERLAP and f"says the same as '{twin.name}'"
                status, note = "redundant", same or note
            if status != candidate.status:
                self._settle(candidate, status, note)

    def _graded(self, rule: Rule) -> Rule:
        as_it_comes = rule.graded and rule.favours and not self._settings.verify
        return rule if as_it_comes else graded(rule, self._study, self._settings.simple)

    def _verify(self, rule: Rule, instead_of: Rule) -> Verification:
        state, others = self._state, self.fit.without(instead_of)
        result = verify_rule(rule, self._study, others, max(state.tried, 1), state.found)
        return result.changed(problems=(state.chance, *result.problems)) if state.chance else result

    def _update(self, candidate: Candidate, **fields: object) -> Candidate:
        self._state = self._state.replaced(candidate, new := candidate.changed(**fields))
        return new

    def _settle(self, candidate: Candidate, status: str, note: str) -> None:
        self._update(candidate, status=status, note=note)
        rule = candidate.rule
        word = "refined" if status == "kept" and rule.version > 1 else status
        account = rule.headline if status == "kept" else f"{rule.name}: {note}"
        self.log.append(f"{word}  {account}")
