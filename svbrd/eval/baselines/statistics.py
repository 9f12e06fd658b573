"""The SVBRD-LLM paper's classical baselines, with its six statistics and its settings."""

from collections.abc import Callable
from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from svbrd.eval.baselines.tuning import (
    FittedBaseline,
    classifier,
    standardised,
    tuned,
    with_and_without_copies,
)
from svbrd.rules.language.parser import parse
from svbrd.rules.learning.study import Study

_STATISTICS = (
    *("mean(speed)", "std(speed)", "mean(accel)", "std(accel)", "std(jerk)"),
    "events(lane_change)",
)


def lr(study: Study) -> FittedBaseline:
    return _fit(study, lambda: LogisticRegression(C=1.0, max_iter=1000))


def dt(study: Study) -> FittedBaseline:
    return _fit(
        study,
        lambda: DecisionTreeClassifier(max_depth=10, min_samples_leaf=5, random_state=study.seed),
    )


def rf(study: Study) -> FittedBaseline:
    return _fit(study, lambda: RandomForestClassifier(100, max_depth=15, random_state=study.seed))


def _fit(study: Study, make: Callable[[], Any]) -> FittedBaseline:
    options = with_and_without_copies("", classifier(make))
    return tuned(study, standardised([parse(text) for text in _STATISTICS], study), options)
