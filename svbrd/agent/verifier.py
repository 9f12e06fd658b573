"""The verify node's work: each proposal is verified against the library as it then stands."""

from svbrd.agent.state import Candidate, State
from svbrd.rules.learning.points import MOST_OVERLAP, LogisticFit, fit_points, prune
from svbrd.rules.learning.verification import verify_rule
from svbrd.rules.rule import MAX_RULES, Rule
from svbrd.rules.scoring.figures import Verification

_BETTER = 1.02  # a revision of a kept rule must multiply its gain by this


class Verifier:
    """After `run`, `candidates`, `fit` and `log` hold the result."""

    def __init__(self, state: State, fit: LogisticFit, strict: bool) -> None:
        self.candidates, self.fit, self.log = list(state.candidates), fit, list[str]()
        self._state, self._strict = state, strict

    def run(self) -> None:
        waiting = [c for c in self.candidates if c.status == "proposed"]
        self.fit.study.measurer.prefetch([tree for c in waiting for tree in c.rule.trees])
        for candidate in waiting:
            if candidate.rule.version == 1:
                self._try_new(candidate)
            else:
                self._try_revision(candidate)
        if self._strict:
            self.fit, removed = prune(self.fit)
            for candidate in [
                c for c in self.candidates if c.status == "kept" and c.rule in removed
            ]:
                self._settle(candidate, "redundant", "adds too little beside the other rules")

    def _try_new(self, candidate: Candidate) -> None:
        rule, result = self._verify(candidate.rule, candidate.rule, refit=self._strict)
        if (
            rule.origin in ("paper", "person")
            and rule.trees[0].text != candidate.rule.trees[0].text
        ):
            # Its author's account is of other thresholds, and must not pass for this rule's.
            rule = rule.changed(description="")
            reason = f"{candidate.reason}, and refitted from {candidate.rule.condition}"
            place = self.candidates.index(candidate)
            candidate = self.candidates[place] = candidate.changed(reason=reason)
        overlap, twin = self.fit.overlap(rule)
        if self._strict and result.problems:
            self._settle(candidate, "weak", "; ".join(result.problems), rule, result)
        elif self._strict and twin and overlap > MOST_OVERLAP:
            self._settle(candidate, "redundant", f"says the same as {twin.text}", rule, result)
        elif not self._strict and len(self.fit.rules) == MAX_RULES:
            self._settle(candidate, "redundant", "the library is full", rule, result)
        else:
            self._settle(candidate, "kept", "", rule, result)
            self.fit = fit_points([*self.fit.rules, rule], self.fit.study)

    def _try_revision(self, candidate: Candidate) -> None:
        """A revision becomes a version only if it verifies better than its parent does now."""
        parent = next(
            c
            for c in reversed(self.candidates)
            if c.number == candidate.number and c.status != "proposed"
        )
        rule, result = self._verify(candidate.rule, parent.rule, refit=True)
        before = self._verify(parent.rule, parent.rule, refit=False)[1]
        others = fit_points([r for r in self.fit.rules if r != parent.rule], self.fit.study)
        no_better = parent.status == "kept" and result.gain < _BETTER * before.gain
        repeats = rule.text == parent.rule.text or others.overlap(rule)[0] > MOST_OVERLAP
        if result.problems or no_better or repeats:
            self.candidates.remove(candidate)
            why = "; ".join(result.problems) or "it is no better"
            self.log.append(f"unchanged  {parent.rule.text}: tried {rule.text}, but {why}")
            return
        self._settle(parent, "replaced", parent.note, quietly=True)
        self._settle(candidate, "kept", candidate.reason, rule, result)
        self.fit = fit_points([*others.rules, rule], self.fit.study)

    def _verify(self, rule: Rule, instead_of: Rule, refit: bool) -> tuple[Rule, Verification]:
        state, odds = self._state, self.fit.odds_without(instead_of)
        rule, result = verify_rule(
            rule, self.fit.study, odds, max(state.tried, 1), refit, state.found
        )
        if state.chance:
            result = result.changed(problems=(state.chance, *result.problems))
        return rule, result

    def _settle(
        self,
        candidate: Candidate,
        status: str,
        note: str,
        rule: Rule | None = None,
        result: Verification | None = None,
        quietly: bool = False,
    ) -> None:
        rule, result = rule or candidate.rule, result or candidate.verification
        settled = {"status": status, "note": note, "rule": rule, "verification": result}
        self.candidates[self.candidates.index(candidate)] = candidate.changed(**settled)
        if not quietly:
            word = "refined" if status == "kept" and rule.version > 1 else status
            self.log.append(
                f"{word}  {rule.text} -> {rule.favours}" + (f": {note}" if note else "")
            )
