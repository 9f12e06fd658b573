"""The verify node's work: each proposal is graded and checked, and the library chosen anew."""

from svbrd.agent.search.proposer import behaviours_for
from svbrd.agent.state import Candidate, Settings, State
from svbrd.rules.language.parser import parse
from svbrd.rules.learning.chance import beyond_dredging, chance_problem, discoveries, p_values
from svbrd.rules.learning.points import MOST_OVERLAP, LogisticFit, fit_points
from svbrd.rules.learning.selection import select
from svbrd.rules.learning.study import Study
from svbrd.rules.learning.thresholds import graded
from svbrd.rules.learning.verification import verify_rule


def verified(
    state: State, study: Study, settings: Settings
) -> tuple[State, LogisticFit, list[str]]:
    """The state with each waiting candidate kept or rejected; the kept rules' fit; and a log."""
    if not settings.verify:
        state = state.changed(chance=None)
    elif state.chance or not state.reflections:
        state = _tested_against_chance(state, study, settings)
    fit, log = fit_points(state.kept_rules, study), list[str]()
    waiting = [c for c in state.candidates if c.status == "proposed"]
    study.measurer.prefetch([tree for c in waiting for tree in c.rule.trees])
    for candidate in waiting:
        new, problems = _checked(candidate, state, fit, settings)
        if new.rule.version > 1:  # a revision becomes a version only if it verifies
            parent = [c for c in state.candidates if c.number == new.number][-2]
            if why := problems or "it is no better" * (new.rule.text == parent.rule.text):
                state = state.replaced(candidate)
                log.append(f"unchanged  {parent.rule.name}: its revision failed: {why}")
                continue
            state = state.replaced(parent, parent.changed(status="replaced"))
        elif not new.rule.graded or (problems and settings.verify):
            new = new.changed(status="weak", note=problems)
            log.append(f"weak  {new.rule.name}: {problems}")
        state = state.replaced(candidate, new)
    if any(c.status == "proposed" for c in state.candidates):
        state, fit = _chosen(state, study, log)
    return state, fit, log


def _tested_against_chance(state: State, study: Study, settings: Settings) -> State:
    """Only measures chosen blind can be compared with shuffled labels.

    A model that has read results can fit even random labels, so its later ideas face a bound.
    """
    ideas, blind = list(map(parse, state.notebook.ideas)), state.notebook.blind
    start = [node for rule in settings.start for node in rule.trees[0].measures]
    known = [behaviour.tree for behaviour in behaviours_for(study, settings)]
    chosen = {node.text: node for node in (*known, *start, *ideas[:blind])}
    if not chosen:
        return state
    chance = state.chance and chance_problem(list(chosen.values()), study)
    if chance and beyond_dredging(ideas[blind:], study):
        chance = None
    measures = list((chosen | {node.text: node for node in ideas}).values())
    found = discoveries(p_values(measures, study), state.tried)
    return state.changed(chance=chance, found=found)


def _checked(
    candidate: Candidate, state: State, fit: LogisticFit, settings: Settings
) -> tuple[Candidate, str]:
    """The candidate with its rule graded and measured; and the checks that it fails, if any."""
    asked, reason = candidate.rule, candidate.reason
    as_it_comes = asked.graded and asked.favours and not settings.verify
    rule = asked if as_it_comes else graded(asked, fit.study, settings.simple)
    if asked.version == 1 and asked.yes_or_no and rule.logic != asked.logic:
        # Its author's account is of other thresholds, and must not pass for this rule's.
        rule = rule.changed(description="")
        reason += f", and refitted from {asked.condition}"
    result = verify_rule(rule, fit.study, fit, max(state.tried, 1), state.found)
    if state.chance:
        result = result.changed(problems=(state.chance, *result.problems))
    measured = candidate.changed(rule=rule, verification=result, reason=reason)
    return measured, "; ".join(result.problems)


def _chosen(state: State, study: Study, log: list[str]) -> tuple[State, LogisticFit]:
    """Choose among all that are verified: a rule that was left out may now be needed."""
    pool = [c for c in state.candidates if c.status in ("proposed", "kept", "redundant")]
    kept, shares = select(list(dict.fromkeys(c.rule for c in pool)), study)
    fit = fit_points(kept, study)
    for candidate in sorted(pool, key=lambda c: -shares[c.rule]):
        rule, note = candidate.rule, f"chosen in {shares[candidate.rule]:.0%} of resamples"
        if rule in kept:
            kept.remove(rule)
            status, line = "kept", f"{'refined' if rule.version > 1 else 'kept'}  {rule.headline}"
        else:
            overlap, twin = fit.overlap(rule)
            note = f"says the same as '{twin.name}'" if twin and overlap > MOST_OVERLAP else note
            status, line = "redundant", f"redundant  {rule.name}: {note}"
        if status != candidate.status:
            state = state.replaced(candidate, candidate.changed(status=status, note=note))
            log.append(line)
    return state, fit
