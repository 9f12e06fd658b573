import numpy as np
import pytest

from svbrd.rules.learning.thresholds import fit_thresholds, threshold_grid
from tests.support.tabulated import rule, study_of


@pytest.mark.parametrize(
    ("values", "thresholds"),
    [
        ([1, 2, 3, 4], [1.5, 2.5, 3.5]),
        ([1, np.nan, 2], [1.5]),
        ([0, 1.2345], [0.6]),  # as round as the gap allows
        ([0.1231, 0.1239], [0.1235]),
        ([1000, 3100], [2000]),
        ([7, 7, 7], []),
        ([np.nan, np.nan], []),
    ],
)
def test_thresholds_are_round_numbers_midway_between_values(values, thresholds):
    assert threshold_grid(np.array(values, float), np.ones(len(values))).tolist() == thresholds


def test_a_rare_class_that_weighs_half_gets_a_threshold_between_the_classes():
    values = np.append(np.linspace(0, 1, 99), 10)
    weighted = threshold_grid(values, np.append(np.full(99, 1 / 99), 1))
    assert weighted.max() == 5
    assert threshold_grid(values, np.ones(100)).max() < 1


def test_the_fitted_threshold_lies_in_the_gap_of_the_part_that_it_is_fitted_on():
    study = study_of(av=[1, 2, 3, 7], hdv=[9, 10, 11, 12])
    everything, without_7 = np.ones(24, bool), np.tile(np.arange(8) != 3, 3)
    fitted = fit_thresholds(rule("< 100"), study, np.zeros(24), [everything, without_7])
    assert fitted[0] == rule("< 8")
    assert fitted[1] in (rule("< 5"), rule("< 8"))  # both part what is left


def test_a_threshold_is_fitted_to_what_the_other_rules_get_wrong():
    study = study_of(av=[1, 2, 5], hdv=[4, 7, 8])
    sure_of_4, sure_of_5 = (
        np.tile(odds, 3) * 9.0 for odds in ([0, 0, 0, -1, 0, 0], [0, 0, 1, 0, 0, 0])
    )
    (high,), (low,) = (
        fit_thresholds(rule("< 0"), study, odds, [np.ones(18, bool)])
        for odds in (sure_of_4, sure_of_5)
    )
    assert (high, low) == (rule("< 6"), rule("< 3"))


def test_a_context_keeps_its_threshold():
    study, context = study_of(av=[1, 2, 3], hdv=[7, 8, 9]), "mean(speed) > 1.234"
    (fitted,) = fit_thresholds(
        rule("< 0", context=context), study, np.zeros(18), [np.ones(18, bool)]
    )
    assert fitted == rule("< 5", context=context)
