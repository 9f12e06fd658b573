"""What a user would pick instead of rules, given the measures that our search explores."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.utils import check_random_state

from svbrd.agent.search.proposer import behaviours_for, screened_measures
from svbrd.agent.state import Settings
from svbrd.eval.baselines.tuning import (
    FittedBaseline,
    Fitter,
    Scorer,
    Variant,
    classifier,
    measured,
    standardised,
    tuned,
)
from svbrd.rules.learning.study import Study
from svbrd.trajectories.arrays import Bools, Floats

_BINS, _SPLITS = 32, 20
_MOST_FOR_LIGHTGBM, _MOST_FOR_EBM, _MOST_FOR_FIGS = 12_000, 6000, 2500  # windows


def lightgbm(study: Study) -> FittedBaseline:
    import lightgbm as library

    nodes = [behaviour.tree for behaviour in behaviours_for(study, Settings())]
    of_driver = screened_measures(study, Settings())
    sound = np.array([node in of_driver for node in nodes])

    def fitter(columns: Bools, depth: int) -> Fitter:
        def fit(table: Floats, truth: Bools, weight: Floats) -> Scorer:
            settings = {
                "objective": "binary",
                "learning_rate": 0.05,
                "feature_fraction": 0.25,
                "max_depth": depth,
                "max_bin": _BINS,
                "min_data_in_leaf": _leaf(table),
                "seed": study.seed,
                "deterministic": True,
                "force_col_wise": True,
                "verbosity": -1,
            }
            model = library.train(
                settings, library.Dataset(table[:, columns], truth, weight=weight), 400
            )
            return lambda new: np.asarray(model.predict(new[:, columns], raw_score=True))

        return fit

    options = [Variant(f"depth {depth}", fitter(sound, depth)) for depth in (3, 5)]
    if not sound.all():
        options.append(Variant("depth 3, with levels", fitter(np.ones_like(sound), 3)))
    return tuned(study, partial(measured, nodes), options, _MOST_FOR_LIGHTGBM)


def ebm(study: Study) -> FittedBaseline:
    from interpret.glassbox import ExplainableBoostingClassifier

    def make(rounds: int) -> Callable[[], object]:
        # Its own early stopping would validate on windows of the recordings that it learns from.
        return lambda: ExplainableBoostingClassifier(
            max_bins=_BINS,
            interactions=0,
            validation_size=0,
            outer_bags=1,
            max_rounds=rounds,
            smoothing_rounds=rounds // 2,
            n_jobs=1,
            random_state=study.seed % 2**31,
        )

    options = [Variant(f"{rounds} rounds", classifier(make(rounds))) for rounds in (20, 40)]
    return tuned(
        study, standardised(screened_measures(study, Settings()), study), options, _MOST_FOR_EBM
    )


def figs(study: Study) -> FittedBaseline:
    from imodels import FIGSRegressor

    def fit(table: Floats, truth: Bools, weight: Floats) -> Scorer:
        # FIGS fits squared error either way; the classifier only does it twice, once a class.
        model = FIGSRegressor(max_rules=_SPLITS, random_state=study.seed)
        # Its splits break ties with numpy's global generator, whatever its `random_state`.
        shared = check_random_state(None)
        before = shared.get_state()
        shared.seed(study.seed)
        model.fit(table, truth.astype(np.float64), sample_weight=weight)
        shared.set_state(before)
        return lambda new: np.ravel(model.predict(new))

    scaled = standardised(screened_measures(study, Settings()), study)
    cuts = np.quantile(scaled(study.measurer), np.arange(1, _BINS) / _BINS, axis=0).T
    return tuned(
        study,
        lambda measurer: np.array(list(map(np.searchsorted, cuts, scaled(measurer).T)), float).T,
        [Variant(f"{_SPLITS} splits", fit)],
        _MOST_FOR_FIGS,
    )


def _leaf(table: Floats) -> int:
    return int(np.clip(len(table) // 20, 1, 20))
