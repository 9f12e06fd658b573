"""The two papers' classical learners: on six statistics, and on four car-following signals.

The car-following paper tuned each for each window length, so its best setting is one of several.
"""

from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_chunked
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from svbrd.eval.baselines.tuning import (
    FittedBaseline,
    Fitter,
    Scorer,
    Variant,
    classifier,
    following_samples,
    log_odds,
    standardised,
    tuned,
)
from svbrd.rules.language.parser import parse
from svbrd.rules.learning.study import Study
from svbrd.trajectories.arrays import Bools, Floats

_MOST_SAMPLES = 30  # of each signal in a window
_PAPER_INPUTS = 40  # its radius is for windows of 1 s
_MOST_SUPPORT = 3000  # windows, as an SVM's cost grows with their square
_BATCH = 4096
_STATISTICS = (
    *("mean(speed)", "std(speed)", "mean(accel)", "std(accel)", "std(jerk)"),
    "events(lane_change)",
)


def lr(study: Study) -> FittedBaseline:
    return _on_statistics(study, LogisticRegression(C=1.0, max_iter=1000))


def dt(study: Study) -> FittedBaseline:
    tree = DecisionTreeClassifier(max_depth=10, min_samples_leaf=5, random_state=study.seed)
    return _on_statistics(study, tree)


def rf(study: Study) -> FittedBaseline:
    return _on_statistics(study, RandomForestClassifier(100, max_depth=15, random_state=study.seed))


def svm(study: Study) -> FittedBaseline:
    options = [Variant(f"RBF, C = {c}", partial(_svm, c), copies=False) for c in (1, 10)]
    options.append(Variant("RBF, C = 1, with copies", partial(_svm, 1)))
    return _on_sequences(study, options, _MOST_SUPPORT)


def knn(study: Study) -> FittedBaseline:
    few, many = (_with_and_without_copies(f"k = {k}, ", partial(_knn, k)) for k in (15, 75))
    return _on_sequences(study, few + many)


def frnn(study: Study) -> FittedBaseline:
    options = [Variant(f"r = {r}", partial(_frnn, r), copies=False) for r in (1, 2, 3)]
    return _on_sequences(study, options)


def rf_cf(study: Study) -> FittedBaseline:
    forest = partial(RandomForestClassifier, random_state=study.seed)
    options = _with_and_without_copies("15 trees of depth 8, ", classifier(forest(15, max_depth=8)))
    larger = Variant("50 trees of depth 15", classifier(forest(50, max_depth=15)), copies=False)
    return _on_sequences(study, [*options, larger])


def _with_and_without_copies(name: str, fit: Fitter) -> list[Variant]:
    return [Variant(f"{name}as recorded", fit, copies=False), Variant(f"{name}with copies", fit)]


def _on_statistics(study: Study, estimator: object) -> FittedBaseline:
    options = _with_and_without_copies("", classifier(estimator))
    return tuned(study, standardised([parse(text) for text in _STATISTICS], study), options)


def _on_sequences(study: Study, options: list[Variant], most: int | None = None) -> FittedBaseline:
    features = following_samples(study, min(int(study.windows.length.max()), _MOST_SAMPLES))
    return tuned(study, lambda measurer: features(measurer.windows), options, most)


def _svm(c: float, table: Floats, truth: Bools, weight: Floats) -> Scorer:
    # With the kernel as a matrix product, libsvm takes a fraction of its own time.
    kernel = partial(rbf_kernel, Y=table, gamma=1 / max(table.var() * table.shape[1], 1e-9))
    model = SVC(C=c, kernel="precomputed").fit(kernel(table), truth, sample_weight=weight)
    return lambda new: np.concatenate(
        [model.decision_function(kernel(new[i : i + _BATCH])) for i in range(0, len(new), _BATCH)]
    )


def _knn(k: int, table: Floats, truth: Bools, weight: Floats) -> Scorer:
    # scikit-learn's neighbour classifiers take no class weights, so the votes are counted here.
    index = NearestNeighbors(n_neighbors=min(k, len(table)), algorithm="brute").fit(table)

    def score(new: Floats) -> Floats:
        near = index.kneighbors(new, return_distance=False)
        return log_odds((weight * truth)[near].sum(axis=1) / weight[near].sum(axis=1))

    return score


def _frnn(radius: float, table: Floats, truth: Bools, weight: Floats) -> Scorer:
    reach = radius**2 * table.shape[1] / _PAPER_INPUTS

    def vote(squares: Floats, start: int) -> Floats:
        # With no neighbour in reach, the nearest decides.
        near = squares <= np.maximum(reach, squares.min(axis=1, keepdims=True))
        first, both = (near @ np.column_stack([weight * truth, weight])).T
        return log_odds(first / both)

    chunks = partial(pairwise_distances_chunked, Y=table, reduce_func=vote, working_memory=32)
    return lambda new: np.concatenate(list(chunks(new, squared=True)))
