import numpy as np
import pytest
from scipy.stats import norm

from svbrd.rules.learning.thresholds import graded, threshold_grid
from tests.support.tabulated import rule, study_of


@pytest.mark.parametrize(
    ("values", "thresholds"),
    [
        ([1, 2, 3, 4], [1.5, 2.5, 3.5]),
        ([1, np.nan, 2], [1.5]),
        ([0, 1.2345], [0.5]),  # as round as the gap allows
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


def test_classes_with_a_gap_between_them_get_one_threshold_in_it():
    fitted = graded(rule("< 100"), study_of(av=[1, 2, 3, 7], hdv=[9, 10, 11, 12]))
    assert (fitted.expression, fitted.thresholds) == ("mean(lateral_offset)", (8,))
    assert fitted.favours == "HDV"  # the class with the higher values


def test_overlapping_classes_get_three_thresholds_around_their_crossing():
    normal = norm.ppf((np.arange(60) + 0.5) / 60)
    study = study_of(av=11 + normal, hdv=9 + normal)
    low, middle, high = graded(rule(""), study).thresholds
    assert 8 < low < 9.3 and middle == 10 and 10.7 < high < 12
    assert graded(rule(""), study, simple=True).thresholds == (10,)
    assert graded(rule(""), study).favours == "AV"


def test_a_context_keeps_its_threshold_and_limits_the_windows():
    study, context = study_of(av=[1, 2, 3, 30], hdv=[7, 8, 9]), "max(lateral_offset) < 12.34"
    fitted = graded(rule("< 0", context=context), study)
    assert (fitted.thresholds, fitted.context) == ((5,), context)


def test_a_constant_measure_stays_ungraded_and_several_tests_stay_as_typed():
    assert not graded(rule(""), study_of(av=[1, 1], hdv=[1, 1])).graded
    both = rule("> 5 and mean(speed) > 1")
    assert graded(both, study_of(av=[1, 2], hdv=[7, 8])) == both.changed(favours="HDV")
