"""Writing the prompts of discovery and reflection, from the learning data alone."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from svbrd.agent.llm.survey import Lead, Survey
from svbrd.agent.state import Briefing, Candidate
from svbrd.prompts.render import excerpt, fill_template
from svbrd.rules.language.parser import parse
from svbrd.rules.learning.points import vote_of
from svbrd.rules.learning.verification import LEAST_COVERAGE
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.signals import SIGNALS

# A prompt at some amount of detail, where 1 suits a context of 8,192 tokens.
Writer = Callable[[float], str]

# Along the map's axes: they tell the road's direction, and no rule on them would travel.
_MAP_SIGNALS = ("vx", "vy", "ax", "ay", "heading")
_LEADS, _MOST_LEADS = 16, 48
_EXCERPT = 10.0  # s
_MOST_VALUES = 8  # of a category


def discovery_prompt(briefing: Briefing, survey: Survey, wanted: int) -> Writer:
    study, fit, state = briefing.study, briefing.fit, briefing.state
    leads = survey.leads(fit, _MOST_LEADS)
    sound, unsound = ([lead for lead in leads if bool(lead.problem) == bad] for bad in (0, 1))
    vote = (fit.odds >= 0) * 1.0
    wrongness = np.where(study.positive, -fit.odds, fit.odds)
    examples = _examples(survey, wrongness if fit.rules else _typicality(survey, sound))
    kept = state.kept
    # The model learns most from its own failures, and from the latest.
    failed = [c for c in state.candidates if c.status in ("weak", "redundant", "dropped")]
    failed.sort(key=lambda c: (c.rule.origin != "model", -c.round))
    facts = {
        **_setting(briefing, survey),
        "wanted": wanted,
        "library": _performance(survey, vote.astype(np.float64)) if fit.rules else None,
        "levels": _levels(survey),
        "with_search": briefing.settings.proposer == "both",
    }
    standings = {c.number: survey.standing(vote_of(c.rule, study)) for c in kept}

    def write(detail: float) -> str:
        return fill_template(
            "discover",
            **facts,
            detail=detail,
            kept=[(c.rule, standings[c.number]) for c in kept[: round(24 * detail)]],
            kept_count=len(kept),
            failed=failed[: round(10 * detail)],
            leads=sound[: round(_LEADS * detail)],
            traps=unsound[: round(4 * detail)],
            examples=examples(detail),
        )

    return write


def reflection_prompt(briefing: Briefing, survey: Survey, weak: Sequence[Candidate]) -> Writer:
    study, facts = briefing.study, _setting(briefing, survey)
    cases = [_case(briefing, survey, candidate) for candidate in weak]
    votes = np.array([vote_of(candidate.rule, study) for candidate in weak])
    examples = _examples(survey, (votes == ~study.positive).sum(axis=0))
    others = [c.rule for c in briefing.state.kept if c not in weak]

    def write(detail: float) -> str:
        return fill_template(
            "reflect",
            **facts,
            detail=detail,
            cases=cases,
            kept=others[: round(12 * detail)],
            examples=examples(detail),
        )

    return write


def _setting(briefing: Briefing, survey: Survey) -> dict[str, Any]:
    study = briefing.study
    ids, rows = study.ids[survey.recorded], study.windows.tracks.rows
    signals = [name for name in study.signals if name not in _MAP_SIGNALS]
    counts = {
        name: (len(own), len(own.groupby(["recording", "vehicle"])), own["recording"].nunique())
        for name in study.classes
        for own in [ids[ids["label"] == name]]
    }
    return {
        "round": briefing.state.round,
        "reflection": briefing.state.reflections + 1,
        "setup": study.setup,
        "counts": counts,
        "sites": len(np.unique(study.site)),
        "signals": signals,
        "categories": {
            name: sorted(rows[name].dropna().unique())[:_MOST_VALUES]
            for name in signals
            if SIGNALS[name].kind == "category"
        },
        "kinds": briefing.settings.kinds,
        "least_coverage": LEAST_COVERAGE,
    }


def _levels(survey: Survey) -> dict[str, list[tuple[tuple[float, float], bool]]]:
    """For each numeric signal: its mean and its spread by class, and whether sites disagree."""
    study = survey.study
    nodes = {
        name: [parse(f"{statistic}({name})") for statistic in ("mean", "std")]
        for name in study.signals
        if SIGNALS[name].kind == "number" and name not in _MAP_SIGNALS
    }
    study.measurer.prefetch([node for pair in nodes.values() for node in pair])
    return {
        name: [(survey.medians(node), survey.sites_disagree(node)) for node in pair]
        for name, pair in nodes.items()
    }


def _performance(survey: Survey, vote: Floats) -> dict[str, Any]:
    study, applies = survey.study, survey.recorded & ~np.isnan(vote)
    wrong = []
    for own in (study.positive, ~study.positive):
        weight = study.weight * (applies & own)
        wrong.append(weight @ (vote != study.positive) / weight.sum() if weight.any() else np.nan)
    return {
        "standing": survey.standing(vote),
        "wrong": wrong,
        "coverage": applies.sum() / survey.recorded.sum(),
        "circumstances": survey.circumstances(vote),
    }


def _case(briefing: Briefing, survey: Survey, candidate: Candidate) -> dict[str, Any]:
    rule, study = candidate.rule, briefing.study
    leads = survey.leads(briefing.fit, 3)
    first = rule.favours == study.classes[0]
    return {
        "candidate": candidate,
        **_performance(survey, vote_of(rule, study)),
        "medians": [(node.text, survey.medians(node)) for node in rule.trees[0].measures],
        "partners": [lead.test if first else lead.opposite for lead in leads if not lead.problem],
    }


def _typicality(survey: Survey, leads: Sequence[Lead]) -> Floats:
    """How near each window is to the middle of its class, on the best measures."""
    study = survey.study
    nodes = [parse("std(speed)"), *(lead.measure for lead in leads[:5])]
    values = pd.DataFrame(np.array([study.measurer.value(node) for node in nodes]).T)
    ranks = values.groupby(study.positive).rank(pct=True).fillna(0)
    return -(ranks - 0.5).abs().sum(axis=1).to_numpy(np.float64)


def _examples(survey: Survey, merit: Floats) -> Callable[[float], list[tuple[str, Any]]]:
    """Pairs of windows, one of each class and from one site: the highest in `merit`."""
    study = survey.study
    ranked = pd.DataFrame({"vehicle": study.vehicle, "site": study.site, "first": study.positive})
    order = np.argsort(-merit, kind="stable")
    ranked = ranked.iloc[order[survey.recorded[order]]].drop_duplicates("vehicle")
    ranked["turn"] = ranked.groupby(["site", "first"]).cumcount()
    ranked["alone"] = ranked.groupby(["site", "turn"])["first"].transform("size") < 2
    chosen = ranked.sort_values(["alone", "turn", "site", "first"], kind="stable").index

    @cache
    def shown(at: int, seconds: float) -> tuple[str, Any]:
        return str(study.ids["label"].iloc[at]), excerpt(study.windows, at, seconds)

    def examples(detail: float) -> list[tuple[str, Any]]:
        pairs = max(1, int(detail)) if detail > 0.3 else 0
        return [shown(at, _EXCERPT * min(detail, 1.5)) for at in chosen[: 2 * pairs]]

    return examples
