"""What a user would pick instead of rules, given the measures that our search explores."""

from functools import partial

import numpy as np
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_random_state

from svbrd.agent.search.proposer import behaviours_for, screened_measures
from svbrd.agent.state import Settings
from svbrd.eval.baselines.tuning import (
    FittedBaseline,
    Fitter,
    Scorer,
    Variant,
    classifier,
    measure_matrix,
    standardised,
    tuned,
)
from svbrd.rules.language.tree import Node
from svbrd.rules.learning.study import Study
from svbrd.rules.rule import MAX_RULES, MAX_THRESHOLDS
from svbrd.trajectories.arrays import Bools, Floats

_BINS, _SPLITS = 32, 20
_MOST_FOR_LIGHTGBM, _MOST_FOR_EBM, _MOST_FOR_FIGS = 12_000, 6000, 2500  # windows


def lightgbm(study: Study) -> FittedBaseline:
    import lightgbm as library

    nodes = [behaviour.tree for behaviour in behaviours_for(study, Settings())]
    of_driver = _measures(study)
    sound = np.array([node in of_driver for node in nodes])

    def fitter(columns: Bools, depth: int) -> Fitter:
        def fit(table: Floats, truth: Bools, weight: Floats) -> Scorer:
            settings = {
                "objective": "binary",
                "learning_rate": 0.05,
                "feature_fraction": 0.25,
                "max_depth": depth,
                "max_bin": _BINS,
                "min_data_in_leaf": int(np.clip(len(table) // 20, 1, 20)),
                "seed": study.seed,
                "deterministic": True,
                "force_col_wise": True,
                "verbosity": -1,
            }
            data = library.Dataset(table[:, columns], truth, weight=weight)
            model = library.train(settings, data, 400)
            return lambda new: np.asarray(model.predict(new[:, columns], raw_score=True))

        return fit

    options = [Variant(f"depth {depth}", fitter(sound, depth)) for depth in (3, 5)]
    if not sound.all():
        options.append(Variant("depth 3, with levels", fitter(np.ones_like(sound), 3)))
    return tuned(study, partial(measure_matrix, nodes), options, _MOST_FOR_LIGHTGBM)


def ebm(study: Study) -> FittedBaseline:
    from interpret.glassbox import ExplainableBoostingClassifier

    # Its own early stopping would validate on windows of the recordings that it learns from.
    machine = partial(
        ExplainableBoostingClassifier,
        max_bins=_BINS,
        interactions=0,
        validation_size=0,
        outer_bags=1,
        n_jobs=1,
        random_state=study.seed % 2**31,
    )
    options = [
        Variant(f"{n} rounds", classifier(machine(max_rounds=n, smoothing_rounds=n // 2)))
        for n in (20, 40)
    ]
    return tuned(study, standardised(_measures(study), study), options, _MOST_FOR_EBM)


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

    scaled = standardised(_measures(study), study)
    cuts = np.quantile(scaled(study.measurer), np.arange(1, _BINS) / _BINS, axis=0).T
    return tuned(
        study,
        lambda measurer: np.array(list(map(np.searchsorted, cuts, scaled(measurer).T)), float).T,
        [Variant(f"{_SPLITS} splits", fit)],
        _MOST_FOR_FIGS,
    )


def optbinning(study: Study) -> FittedBaseline:
    """A credit scorecard: monotone bins, their weights of evidence, and backward elimination."""
    from optbinning import OptimalBinning

    def fit(table: Floats, truth: Bools, weight: Floats) -> Scorer:
        settings = {"max_n_bins": MAX_THRESHOLDS + 1, "monotonic_trend": "auto_asc_desc"}
        # It counts cases in whole numbers, so it is given a sample drawn by weight.
        random = np.random.default_rng(study.seed)
        drawn = random.choice(len(table), len(table), p=weight / weight.sum())
        bins = {
            column: OptimalBinning(max_n_prebins=10, **settings).fit(values, truth[drawn] * 1)
            for column, values in enumerate(table[drawn].T)
            if len(np.unique(truth[drawn][~np.isnan(values)])) > 1
        }

        def evidence(new: Floats) -> Floats:
            known = (own.transform(new[:, column]) for column, own in bins.items())
            return np.nan_to_num(np.column_stack([np.zeros(len(new)), *known]), posinf=0, neginf=0)

        kept = min(MAX_RULES, len(bins) + 1)
        model = RFE(LogisticRegression(C=0.02), n_features_to_select=kept, step=2)
        model.fit(evidence(table[drawn]), truth[drawn])
        return lambda new: np.asarray(model.decision_function(evidence(new)))

    features = partial(measure_matrix, _measures(study))
    return tuned(study, features, [Variant("up to 4 bins each", fit)], _MOST_FOR_LIGHTGBM)


def _measures(study: Study) -> list[Node]:
    """What our search may measure: no levels, where they describe the experiment."""
    return list(screened_measures(study, Settings()))
