"""What baselines share: their inputs and weights, and tuning on the learning data alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from svbrd.eval.folds import Unsupported
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.tree import Node
from svbrd.rules.learning.study import RECORDED, Study
from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.splits import classes_share_recordings
from svbrd.trajectories.windows import Windows

INNER_FOLDS = 3
_SUREST = 0.01  # a share of votes is kept this far from 0 and 1

# From a row of features a window to scores that rise with the odds of the first class.
Scorer = Callable[[Floats], Floats]
# From features, classes and weights that average 1.
Fitter = Callable[[Floats, Bools, Floats], Scorer]
FOLLOWING = ("leader_speed", "speed", "accel", "gap")  # the car-following paper's inputs
_LEAST_FOLLOWING = 0.25  # of the learning samples


@dataclass(frozen=True)
class FittedBaseline:
    odds: Callable[[Measurer], Floats]  # log-odds of the first class a window; NaN is unknown
    settings: str  # what was chosen


@dataclass(frozen=True)
class Variant:
    name: str
    fit: Fitter
    copies: bool = True  # also learn from each window's noisy and blurred copies


def tuned(
    study: Study,
    features: Callable[[Measurer], Floats],
    options: Sequence[Variant],
    most: int | None = None,
) -> FittedBaseline:
    """The option with the best ROC-AUC on held-out parts of the learning data, refitted on all.

    A method whose cost grows quickly learns from about `most` windows.
    """
    table, fold, recorded = features(study.measurer), inner_folds(study), study.sensor == RECORDED

    def fit(option: Variant, rows: Bools) -> Scorer:
        rows = rows if option.copies else rows & recorded
        kept, weight = thinned(study, rows, most)
        return option.fit(table[kept], study.positive[kept], weight)

    def held_out(option: Variant) -> Floats:
        scores = np.zeros(len(study))
        for number in np.unique(fold[recorded]):
            rows = recorded & (fold == number)
            scores[rows] = fit(option, fold != number)(table[rows])
        return np.compress(recorded, scores)

    truth, weight = study.positive[recorded], balanced(study, recorded)
    trials = [held_out(option) for option in options]
    best = int(np.argmax([roc_auc_score(truth, own, sample_weight=weight) for own in trials]))
    scorer = fit(options[best], np.ones(len(study), dtype=bool))
    to_odds = odds_from_scores(trials[best], truth, weight)
    return FittedBaseline(lambda measurer: to_odds(scorer(features(measurer))), options[best].name)


def inner_folds(study: Study) -> Ints:
    """Each window's tuning fold. Recordings stay whole, except a site's only one of a class.

    Held out whole, that one would leave models that take the site for the class. The final model
    does not, so their scores would misplace its threshold.
    """
    fold, kind = pd.Series(study.fold % INNER_FOLDS), study.positive.astype(np.int64)
    # Where a recording holds both classes, no site loses one with it.
    cell = kind if classes_share_recordings(study.ids) else 2 * study.site + kind
    window = fold.groupby(study.sensor).cumcount().to_numpy()  # the same for its copies
    for within, finer in ((cell, study.vehicle), (cell, window), (kind, window)):
        place = pd.Series(finer).groupby(within).rank(method="dense").astype(np.int64)
        fold = fold.where(fold.groupby(within).transform("nunique") > 1, place % INNER_FOLDS)
    return fold.to_numpy(np.int64)


def balanced(study: Study, rows: Bools) -> Floats:
    """The rules' own weights for these windows, equal for the classes and averaging 1."""
    weight, kind = study.weight[rows], study.positive[rows].astype(np.int64)
    scaled: Floats = weight / np.bincount(kind, weight)[kind] * len(weight) / 2
    return scaled


def thinned(study: Study, rows: Bools, most: int | None) -> tuple[Ints, Floats]:
    """A sample of about `most` of these windows, favouring heavy ones, and its weights."""
    kept, weight = np.flatnonzero(rows), balanced(study, rows)
    if most is None or len(kept) <= most:
        return kept, weight
    # Priority sampling (Duffield, Lund and Thorup): any sum of the new weights is unbiased.
    priority = weight / (1 - np.random.default_rng(study.seed).random(len(kept)))
    bar = np.sort(priority)[-most - 1]
    weight = np.maximum(weight, bar)[priority > bar]
    return kept[priority > bar], weight / weight.mean()


def class_means(scores: Floats, truth: Bools, weight: Floats) -> tuple[float, float]:
    """The midpoint of the classes' mean scores, and the log-odds that a unit of score is worth."""
    first, second = (np.average(scores[own], weights=weight[own]) for own in (truth, ~truth))
    variance = np.average((scores - np.where(truth, first, second)) ** 2, weights=weight)
    # The floor keeps the odds finite when the classes part perfectly.
    least = max(float(first - second) ** 2 / 16, 1e-12)
    return float((first + second) / 2), float(first - second) / max(float(variance), least)


def odds_from_scores(scores: Floats, truth: Bools, weight: Floats) -> Scorer:
    """From scores to log-odds, given scores on windows that the model did not learn from.

    Class weights alone do not centre a model that overfits: it still gives new drivers of the
    rarer class to the commoner one.
    """
    middle, slope = class_means(scores, truth, weight)
    return lambda new: (new - middle) * max(slope, 1e-3)


def log_odds(p: Floats) -> Floats:
    p = p.clip(_SUREST, 1 - _SUREST)
    return np.log(p / (1 - p))


def classifier(estimator: Any) -> Fitter:
    """The fitter of a scikit-learn classifier."""

    def fit(table: Floats, truth: Bools, weight: Floats) -> Scorer:
        model = clone(estimator).fit(table, truth.astype(np.int64), sample_weight=weight)
        return lambda new: log_odds(model.predict_proba(new)[:, 1])

    return fit


def measure_matrix(nodes: Sequence[Node], measurer: Measurer) -> Floats:
    """A row a window, a column a measure."""
    measurer.prefetch(nodes)
    return np.column_stack([measurer.value(node) for node in nodes])


def standardised(nodes: Sequence[Node], study: Study) -> Callable[[Measurer], Floats]:
    """The measures in standard deviations from their median, which stands in for missing ones."""
    known = pd.DataFrame(measure_matrix(nodes, study.measurer))
    centre, spread = known.median().to_numpy(), known.std().to_numpy()
    spread = np.where(spread > 0, spread, np.nan)
    return lambda measurer: np.nan_to_num((measure_matrix(nodes, measurer) - centre) / spread)


def need_leaders(study: Study) -> None:
    tracks = study.measurer.windows.tracks
    share = np.mean(np.isfinite(tracks.numbers("gap") + tracks.numbers("leader_speed")))
    if share < _LEAST_FOLLOWING:
        have = f"only {share:.0%} of the learning data has" if share else "the data has no"
        raise Unsupported(f"Car-following methods need a leader, and {have} gap and leader_speed.")


def reader(study: Study, signals: Sequence[str]) -> Callable[[Windows, Ints], Floats]:
    """From windows, and the samples to take of each, to an array by window, sample and signal.

    Each signal's usual range in the learning data runs from -1 to 1. No leader reads as a distant
    one, and any other missing value as the middle of the range.
    """
    tracks = study.measurer.windows.tracks
    low, high = np.array([np.nanquantile(tracks.numbers(s), [0.01, 0.99]) for s in signals]).T
    middle, reach = (low + high) / 2, np.maximum((high - low) / 2, 1e-3)
    missing = np.array([name == "gap" for name in signals], dtype=np.float64)

    def read(windows: Windows, samples: Ints) -> Floats:
        rows = windows.start[:, None] + np.minimum(samples, windows.length[:, None] - 1)
        values = np.stack([windows.tracks.numbers(name)[rows] for name in signals], axis=-1)
        return np.where(np.isnan(values), missing, ((values - middle) / reach).clip(-4, 4))

    return read


def following_samples(study: Study, count: int) -> Callable[[Windows], Floats]:
    """From windows to a row each: `count` evenly spaced samples of each car-following signal."""
    need_leaders(study)
    read = reader(study, FOLLOWING)

    def features(windows: Windows) -> Floats:
        samples = np.rint(np.linspace(0, windows.length - 1, count).T).astype(np.int64)
        return read(windows, samples).reshape(len(windows), -1)

    return features
