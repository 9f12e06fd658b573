"""The methods that our rules are compared with. Each is `fit(study) -> FittedBaseline`."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from time import perf_counter
from typing import NamedTuple

from svbrd.errors import InputError, needs_extra
from svbrd.eval.baselines.tuning import INNER_FOLDS, FittedBaseline
from svbrd.eval.comparison import Method, Prediction, by_vehicle
from svbrd.eval.folds import Fold, Unsupported
from svbrd.eval.metrics import Decisions
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.learning.study import RECORDED


class Baseline(NamedTuple):
    title: str
    module: str  # of this package, with a function named as the baseline; imported when needed
    package: str | None = None  # of the 'baselines' extra


BASELINES = {
    "lr": Baseline("Logistic regression on six statistics", "classical"),
    "dt": Baseline("Decision tree on six statistics", "classical"),
    "rf": Baseline("Random forest on six statistics", "classical"),
    "lstm": Baseline("LSTM, 2 x 128, on the trajectory", "networks", "torch"),
    "idm": Baseline("Intelligent driver model's gap error", "physics"),
    "ovm": Baseline("Optimal velocity model's gap error", "physics"),
    "svm": Baseline("Support vector machine on four car-following signals", "classical"),
    "knn": Baseline("Nearest neighbours on four car-following signals", "classical"),
    "frnn": Baseline("Fixed-radius neighbours on four car-following signals", "classical"),
    "rf-cf": Baseline("Random forest on four car-following signals", "classical"),
    "lstm-cf": Baseline("LSTM on four car-following signals", "networks", "torch"),
    "calm": Baseline("Cluster-aware LSTM on four car-following signals", "networks", "torch"),
    "lightgbm": Baseline("Boosted trees on all our measures", "boosted", "lightgbm"),
    "ebm": Baseline(
        "Explainable boosting machine on all our measures", "boosted", "interpret-core"
    ),
    "figs": Baseline("Sum of small trees on all our measures", "boosted", "imodels"),
    "optbinning": Baseline("OptBinning's scorecard of 12 of our measures", "boosted", "optbinning"),
}
DEFAULT = ("lr", "dt", "rf")


def require(names: Sequence[str]) -> None:
    """Stop, naming the extra, if one of these baselines is not installed."""
    with needs_extra("baselines"):
        for name in names:
            if package := BASELINES[name].package:
                import_module(package.removesuffix("-core"))


def baseline(name: str, paper_networks: bool = False) -> Method:
    return Method(name, BASELINES[name].title, partial(_run, name, paper_networks))


def _run(name: str, paper_networks: bool, fold: Fold) -> Prediction:
    try:
        require([name])
    except InputError as error:
        raise Unsupported(str(error)) from error
    module, study = BASELINES[name].module, fold.study
    truth = study.positive[study.sensor == RECORDED]
    if min(truth.sum(), (~truth).sum()) < INNER_FOLDS:
        raise Unsupported(f"Baselines need {INNER_FOLDS} windows of each class to learn from.")
    fit = getattr(import_module(f"{__name__}.{module}"), name.replace("-", "_"))
    measuring = fold.measuring_seconds if module == "boosted" else 0.0
    began = perf_counter()
    fitted: FittedBaseline = fit(study, paper_networks) if module == "networks" else fit(study)
    trained = perf_counter()
    odds = fitted.odds(Measurer(fold.test))
    window, vehicle = Decisions.from_odds(odds), by_vehicle(odds, fold.test.table)
    seconds = measuring + trained - began, perf_counter() - trained
    return Prediction(window, vehicle, *seconds, fitted.settings)
