"""The paper's features and classifiers under leave-one-out, and tuned ones that it did not try."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pywt
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from svbrd.eval.baselines.tuning import log_odds, measure_matrix
from svbrd.eval.style.rules import MEASURES, STYLE_SIGNALS
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.parser import parse
from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut

MOST_LEFT_OUT = 400  # drivers; leave-one-out grows faster than their square, so more go by folds
_INNER_FOLDS = 3
_LINEAR = partial(SVC, kernel="linear")
_SVMS = (*(partial(_LINEAR, C=c) for c in (0.1, 1, 10)), SVC, partial(SVC, C=10))

_Extractor = Callable[[Floats], Sequence[float]]  # from a driver's series to its features
_Choice = tuple[Floats, Callable[[], Any]]  # a row of features a driver, and a classifier's maker


def dwt(series: Floats, levels: int = 1) -> list[float]:
    """The energy a coefficient of each Daubechies 4 detail, then of the approximation.

    A total would mostly measure how long the driver was watched.
    """
    energies = []
    for _ in range(levels):
        series, detail = pywt.dwt(series, "db4")
        energies.append(float(np.mean(detail**2)))
    return [*energies, float(np.mean(series**2))]


def dft(series: Floats) -> list[float]:
    """The amplitudes of the first ten Fourier coefficients."""
    return list(np.abs(np.fft.rfft(series, norm="forward")[:10]))


def stats(series: Floats) -> list[float]:
    return [series.max(), series.min(), series.mean(), series.std(), np.quantile(series, 0.85)]


EXTRACTORS: dict[str, _Extractor] = {"dwt": dwt, "dft": dft, "stats": stats}


def features(
    drivers: Tracks, extract: _Extractor, signals: Sequence[str] = STYLE_SIGNALS
) -> Floats:
    """A row a driver."""
    # PyWavelets refuses the read-only arrays that pandas gives.
    columns = (np.split(drivers.numbers(name).copy(), drivers.bounds[1:-1]) for name in signals)
    return np.hstack([[extract(series) for series in column] for column in columns])


def classifiers(drivers: Tracks, seed: int) -> Iterator[tuple[str, str, list[_Choice]]]:
    """Each baseline's name, its title, and the choices that it picks from on the learning data."""
    tables = {name: features(drivers, extract) for name, extract in EXTRACTORS.items()}
    for name, table in tables.items():
        yield f"svm-{name}", f"Linear SVM on {name} features", [(table, _LINEAR)]
    waves = tables["dwt"]
    forest = partial(RandomForestClassifier, 60, min_samples_leaf=3, random_state=seed)
    yield "rf-dwt", "Random forest on dwt features", [(waves, forest)]
    neighbours: list[_Choice] = [(waves, partial(KNeighborsClassifier, k)) for k in (5, 3, 11)]
    yield "knn-dwt", "Nearest neighbours on dwt features", neighbours
    network = partial(MLPClassifier, (16,), solver="lbfgs", alpha=3, max_iter=60, random_state=seed)
    yield "mlp-dwt", "Multi-layer perceptron on dwt features", [(waves, network)]

    # The rules may use a track's length and their own measures, so an SVM gets each of those too.
    levels = [features(drivers, partial(dwt, levels=level)) for level in (1, 3, 5)]
    variants = [waves, *(_logs(np.column_stack([t, drivers.lengths])) for t in levels)]
    options = [(table, svm) for table in variants for svm in _SVMS]
    yield "svm-dwt-tuned", "Tuned SVM on dwt features and time in view", options
    ours = _logs(measure_matrix(list(map(parse, MEASURES)), Measurer(cut(drivers, "pass"))))
    yield "svm-measures", "Tuned SVM on the rules' measures", [(ours, svm) for svm in _SVMS]

    for signals in (*combinations(STYLE_SIGNALS, 1), *combinations(STYLE_SIGNALS, 2)):
        for name, extract in EXTRACTORS.items():
            title = f"Linear SVM on {name} features of {' and '.join(signals)}"
            yield name_of(name, signals), title, [(features(drivers, extract, signals), _LINEAR)]


def name_of(extractor: str, signals: Sequence[str]) -> str:
    some = f":{'+'.join(signals)}" if len(signals) < len(STYLE_SIGNALS) else ""
    return f"svm-{extractor}{some}"


def leave_one_out_odds(options: Sequence[_Choice], truth: Bools, held: Ints) -> Floats:
    """Each `held` driver's log-odds by a model of all others, tuned without any who are held."""
    everyone = np.arange(len(truth))
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
        warnings.simplefilter("ignore", ConvergenceWarning)  # the network is stopped early
        option = _chosen(options, truth, np.delete(everyone, held))
        tests = held[:, None] if len(truth) <= MOST_LEFT_OUT else [held]
        return np.concatenate([_odds(option, truth, np.delete(everyone, t), t) for t in tests])


def _chosen(options: Sequence[_Choice], truth: Bools, learning: Ints) -> _Choice:
    """The first of those that make the fewest errors in a cross-validation of `learning`."""
    learning = learning[np.argsort(truth[learning], kind="stable")]
    tests = [learning[start::_INNER_FOLDS] for start in range(_INNER_FOLDS)]

    def errors(option: _Choice) -> int:
        said = (_odds(option, truth, np.setdiff1d(learning, test), test) >= 0 for test in tests)
        return sum(int(np.sum(own != truth[test])) for own, test in zip(said, tests, strict=True))

    return min(options, key=errors) if len(options) > 1 else options[0]


def _odds(option: _Choice, truth: Bools, learning: Ints, test: Ints) -> Floats:
    table, make = option
    spread = table[learning].std(axis=0)
    scores = (table - table[learning].mean(axis=0)) / np.where(spread > 1e-12, spread, 1)
    model = make().fit(scores[learning], truth[learning])
    if isinstance(model, SVC):
        return np.asarray(model.decision_function(scores[test]))
    return log_odds(model.predict_proba(scores[test])[:, 1])


def _logs(table: Floats) -> Floats:
    """The logarithms of non-negative measures. Zero or NaN gets the column's lowest value."""
    least = np.where(table > 0, table, np.inf).min(axis=0)
    return np.log(np.fmax(table, np.where(np.isfinite(least), least, 1)))
