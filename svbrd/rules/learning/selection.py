"""Choosing a library's rules: those that are chosen again and again from resampled data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svbrd.rules.learning.points import MOST_OVERLAP, RIDGE, fit_points, regress, steadied, steps_of
from svbrd.rules.learning.study import SENSORS, Study
from svbrd.rules.rule import MAX_RULES, MAX_THRESHOLDS, Rule
from svbrd.rules.scoring.scorecard import probability
from svbrd.trajectories.arrays import Bools, Floats

_RESAMPLES = 24
_LEAST_RECURRENCE = 0.25
_LEAST_GAIN = 0.0006


def select(rules: Sequence[Rule], study: Study) -> tuple[list[Rule], dict[Rule, float]]:
    """The graded rules to keep, and for each given one the share of resamples that chose it.

    A resample weighs the recordings at random and, if there are three sites, leaves one out.
    """
    if not rules:
        return [], {}
    grades = np.array([steps_of(rule, study).mean(axis=0) for rule in rules])
    covariance = grades * study.weight @ grades.T
    spread = np.sqrt(np.diag(covariance)) + 1e-12
    # Variants of one behaviour exclude each other, and so do rules that say the same.
    name = pd.factorize(np.array([rule.name for rule in rules]))[0]
    rivals = (name == name[:, None]) | (covariance / spread / spread[:, None] > MOST_OVERLAP)
    grades = steadied(grades, study)
    # Around the fit of all the rules the log loss is nearly a weighted sum of squares.
    ridge = RIDGE / MAX_THRESHOLDS
    fitted = regress(grades, study.positive, study.weight, ridge)
    odds = fitted[0] + fitted[1:] @ grades
    p = probability(odds).clip(0.01, 0.99)
    table = np.vstack([grades, odds + (study.positive - p) / (p * (1 - p))]).astype(np.float32)
    random, folds = np.random.default_rng(study.seed), np.unique(study.fold)
    picks, price = np.zeros(len(rules)), _least_gain(study)
    for turn in range(_RESAMPLES):
        weight = study.weight * random.exponential(size=study.group.max() + 1)[study.group]
        if study.by_site:
            weight *= study.fold != folds[turn * len(folds) // _RESAMPLES]
        root = np.sqrt(study.balanced(weight) * p * (1 - p)).astype(np.float32)
        scaled = table * root
        sums = scaled @ root
        gram = scaled @ scaled.T - np.outer(sums, sums) / (root @ root)
        order = _forward(gram + ridge * np.eye(len(gram)), rivals, price)
        picks[order] += 1 - 1e-4 * np.arange(len(order))  # an earlier pick wins a tie
    recurrence, kept = np.bincount(name, picks)[name] / _RESAMPLES, list[int]()
    for at in np.lexsort((-picks, -recurrence)).tolist():
        recurs = recurrence[at] >= _LEAST_RECURRENCE or not kept
        if recurs and len(kept) < MAX_RULES and not rivals[at, kept].any():
            kept.append(at)
    fit = fit_points([rules[at] for at in kept], study)
    counted = np.bincount(fit.owner, fit.weights) > 0.05
    shares = dict(zip(rules, (picks / _RESAMPLES).round(2).tolist(), strict=True))
    return [rule for rule, counts in zip(fit.rules, counted, strict=True) if counts], shares


def _forward(gram: Floats, rivals: Bools, price: float) -> list[int]:
    """Forward selection by least squares. The last row and column of `gram` are the target's."""
    chosen: list[int] = []
    while len(chosen) < MAX_RULES:
        slope, free = gram[-1, :-1], ~rivals[chosen].any(axis=0)
        gains = (free & (slope > 0)) * slope**2 / np.maximum(np.diag(gram)[:-1], 1e-12) / 2
        # The first need only count at all: a verified rule is better than none.
        if gains[best := int(gains.argmax())] <= (price if chosen else 0):
            break
        chosen.append(best)
        gram = gram - np.outer(gram[best], gram[best]) / gram[best, best]
    return chosen


def _least_gain(study: Study) -> float:
    """The log loss that a rule must save: its price under the Bayesian information criterion."""
    independent = 1 / float(study.weight @ study.weight) / len(SENSORS)
    return max(_LEAST_GAIN, float(np.log(max(independent, 2)) / independent / 4))
