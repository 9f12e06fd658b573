"""Verifying one rule on the learning data."""

import numpy as np
from scipy.special import stdtr

from svbrd.rules.learning.chance import FALSE_DISCOVERIES, p_values
from svbrd.rules.learning.points import LogisticFit, vote_of
from svbrd.rules.learning.study import NOISY, RECORDED, SENSORS, Study
from svbrd.rules.learning.suspects import suspects
from svbrd.rules.rule import Rule
from svbrd.rules.scoring.figures import Verification
from svbrd.rules.scoring.metrics import rule_figures
from svbrd.trajectories.arrays import Bools, Floats

LEAST_CONFIDENCE = 0.55  # the paper's theta
_LEAST_IF_FILTERED = 0.67  # as much as one class's Kalman filter leaves after matching
LEAST_COVERAGE = 0.05  # of each class's windows
_FEW_WINDOWS = 10
_SURVIVING = 0.4  # share of a rule's Youden's J that a worse sensor must leave


def verify_rule(
    rule: Rule, study: Study, others: LogisticFit, tried: int = 1, found: int = 1
) -> Verification:
    """How a rule does on the learning data, just as it reads.

    `others` is the fit of the library's other rules, `tried` counts the hypotheses that this one
    was picked from, and `found` the real differences among them.
    """
    vote, recorded = vote_of(rule, study), study.sensor == RECORDED
    outcome = vote if rule.favours == study.classes[0] else 1 - vote
    found = _easing(rule, study, tried, found)
    edge = youden_j(vote, study, recorded)
    return Verification(
        figures=rule_figures(rule, outcome, study.measurer, study.ids[recorded], study.group),
        confidence=None if np.isnan(edge) else (1 + edge) / 2,
        p_value=min(1.0, _p_value(vote, study) * max(tried / found, 1)),
        gain=others.gain(rule),
        problems=tuple(rule_problems(rule, study, tried, found)),
    )


def rule_problems(rule: Rule, study: Study, tried: int, found: int) -> list[str]:
    """A sentence for each check that a rule fails, without the cost of its figures."""
    vote = vote_of(rule, study)
    problems = problems_of(vote, study, tried, _easing(rule, study, tried, found))
    if absent := rule.signals - set(study.signals):
        if np.isnan(vote).all():
            problems = [f"never applies: the data has no {' or '.join(sorted(absent))}"]
    else:
        problems += dict.fromkeys(suspects(rule.trees[0].measures, study).values())
    return problems


def _easing(rule: Rule, study: Study, tried: int, found: int) -> int:
    """`found`, or 1: other real differences ease the test only for a rule that builds on one."""
    builds = found > 1 and p_values(rule.measures, study).min() * tried <= FALSE_DISCOVERIES * found
    return found if builds else 1


def problems_of(vote: Floats, study: Study, tried: int, found: int = 1) -> list[str]:
    """A sentence for each check that a vote fails; empty if it is verified."""
    applies, weight = ~np.isnan(vote), study.weight
    if not applies.any():
        return ["never applies"]
    for name, members in zip(study.classes, (study.positive, ~study.positive), strict=True):
        if (share := 2 * weight @ (applies & members)) < LEAST_COVERAGE:
            return [f"applies to only {share:.0%} of {name} windows"]
    edge = youden_j(vote, study, study.sensor == RECORDED)
    least = _LEAST_IF_FILTERED if study.filtered else LEAST_CONFIDENCE
    if not (1 + edge) / 2 >= least:
        return [f"confidence {(1 + np.nan_to_num(edge)) / 2:.3f} is below {least}"]
    problems = [
        f"reads the instrument: it fades {how}"
        for sensor, how in enumerate(SENSORS)
        if not youden_j(vote, study, study.sensor == sensor) >= _SURVIVING * edge
    ]
    if study.two_instruments and not problems and _moved_by_noise(vote, study) > edge / 3:
        problems.append("reads the instrument: the classes differ in noise, and noise sets it off")
    problems += [f"points the other way at {name}" for name in _sites_against(vote, study)]
    if not study.by_site and (against := _folds_against(vote, study)) > 0:
        problems.append(
            f"points the other way in {against} of the held-out groups of {study.unit}s"
        )
    if (p := _p_value(vote, study) * max(tried / found, 1)) > FALSE_DISCOVERIES:
        problems.append(f"could be chance among {tried:,} hypotheses (p = {min(p, 1):.2g})")
    return problems


def youden_j(vote: Floats, study: Study, within: Bools) -> float:
    """The vote's true positive rate less its false positive rate; NaN without both classes."""
    contrast = study.contrast(within & ~np.isnan(vote))
    return np.nan if contrast is None else float(contrast @ (vote == 1))


def _moved_by_noise(vote: Floats, study: Study) -> float:
    """How far added noise changes the vote's rate, in the class where it changes it more."""
    weight, part = study.weight * ~np.isnan(vote), 2 * study.sensor + study.positive
    rates = np.bincount(part, weight * (vote == 1)) / np.bincount(part, weight)
    recorded, noisy = rates.reshape(-1, 2)[[RECORDED, NOISY]]
    return float(np.abs(noisy - recorded).max())


def _sites_against(vote: Floats, study: Study) -> list[str]:
    """The sites where the vote is backwards by a standard error or more, over their vehicles."""
    applies = ~np.isnan(vote)
    _, first, vehicle = np.unique(study.vehicle[applies], return_index=True, return_inverse=True)
    rate = np.bincount(vehicle, vote[applies]) / np.bincount(vehicle)
    side = (2 * study.site + study.positive)[applies][first]
    count, total, squares = (
        np.bincount(side, rate**power, 2 * study.site.max() + 2).reshape(-1, 2)
        for power in range(3)
    )
    with np.errstate(invalid="ignore"):
        mean = total / count
        variance = np.maximum(squares / count - mean**2, 0) / np.maximum(count - 1, 1)
    sites = np.flatnonzero(mean[:, 1] - mean[:, 0] + np.sqrt(variance.sum(axis=1)) < 0)
    return [str(study.ids["site"].iloc[int((study.site == site).argmax())]) for site in sites]


def _folds_against(vote: Floats, study: Study) -> int:
    """How many (fold, class) pairs vote on the wrong side of the other class at their sites."""
    weight = study.weight * ~np.isnan(vote)
    side = 2 * study.site + study.positive
    size = 2 * study.site.max() + 2
    with np.errstate(invalid="ignore"):
        rates = np.bincount(side, weight * (vote == 1), size) / np.bincount(side, weight, size)
    margin = np.nan_to_num((vote - rates[side ^ 1]) * np.where(study.positive, weight, -weight))
    return int((np.bincount(2 * study.fold + study.positive, margin) < 0).sum())


def _p_value(vote: Floats, study: Study) -> float:
    """One-sided t test of the vehicles' voting rates, within sites, under equal instruments.

    A vehicle seen in few windows has a less sure rate, and weighs less.
    """
    counted = ((study.sensor == NOISY) | (not study.two_instruments)) & ~np.isnan(vote)
    _, first, vehicle = np.unique(study.vehicle[counted], return_index=True, return_inverse=True)
    windows = np.bincount(vehicle)
    rate, weight = np.bincount(vehicle, vote[counted]) / windows, windows / (windows + _FEW_WINDOWS)
    site = np.unique(study.site[counted][first], return_inverse=True)[1]
    x, y = (
        (values - (np.bincount(site, weight * values) / np.bincount(site, weight))[site])
        * np.sqrt(weight / weight.max(initial=1e-9))
        for values in (study.positive[counted][first] * 1.0, rate)
    )
    freedom = len(rate) - site.max(initial=0) - 2
    if freedom < 1 or x @ x < 1e-9 or y @ y < 1e-9:
        return 1.0
    # Rates that agree exactly are still only as sure as the windows behind them.
    variance = (y @ y - (x @ y) ** 2 / (x @ x)) / freedom + rate.var() / counted.sum()
    return float(stdtr(freedom, -(x @ y) / np.sqrt((x @ x) * variance)))
