import re

import numpy as np
import pytest
from scipy.stats import ttest_ind

from svbrd.rules.language.parser import parse
from svbrd.rules.learning.chance import chance_problem, circumstantial, discoveries, p_values
from tests.support.tabulated import X, study_of


@pytest.mark.parametrize(
    ("p", "tried", "real"),
    [
        # Benjamini-Hochberg's bars for five p values are 0.01, 0.02, 0.03, 0.04 and 0.05.
        ([0.001, 0.008, 0.039, 0.041, 0.6], 5, 2),
        ([0.6, 0.041, 0.001, 0.039, 0.008], 50, 20),
        ([0.04, 0.041, 0.042, 0.043, 0.044], 5, 5),  # the last one passes, and so all do
        ([0.2, 0.3, 0.4, 0.5, 0.6], 500, 1),  # never 0, as it divides
    ],
)
def test_the_count_of_real_differences(p, tried, real):
    assert discoveries(np.array(p), tried) == real


def test_a_p_value_is_that_of_a_t_test_on_ranks():
    study = study_of(av=[0.1, 0.2, 0.3, 0.5], hdv=[0.4, 0.6, 0.7, 9])
    expected = ttest_ind([1, 2, 3, 5], [4, 6, 7, 8]).pvalue
    assert p_values([X], study)[0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("av", "hdv", "labellings"),
    [
        # Of the 20 ways to pick three ranks of six, so many have a sum as far from 10.5.
        ([1, 3, 5], [2, 4, 6], 14),
        ([1, 2, 4], [3, 5, 6], 4),
    ],
)
def test_the_permutation_p_value_counts_the_labellings_that_differ_as_much(av, hdv, labellings):
    p = float(re.search(r"p = ([\d.]+)", chance_problem([X], study_of(av, hdv)))[1])
    assert p == pytest.approx(labellings / 20, abs=0.03)  # from 2,000 random ones


def test_few_recordings_pass_only_if_their_labelling_is_by_far_the_best():
    # t squared is 13.5 for ranks 1, 2, 3, and 3.5 for the next best, 1, 2, 4: over three times.
    assert chance_problem([X], study_of([1, 2, 3], [4, 5, 6])) is None


def test_one_recording_of_a_class_or_a_site_for_each_proves_nothing():
    assert "a single recording" in chance_problem([X], study_of([1], [4, 5, 6, 7]))
    apart = study_of([1, 2, 3], [4, 5, 6], sites=["north"] * 3 + ["south"] * 3)
    assert "no site has both" in chance_problem([X], apart)


def test_labels_are_shuffled_within_sites():
    # The south has higher values and more HDVs, but within each site the classes are alike.
    sites = ["north"] * 6 + ["south"] * 2 + ["north"] * 2 + ["south"] * 6
    av, hdv = [1, 2, 4, 5, 7, 8, 13, 16], [3, 6, 11, 12, 14, 15, 17, 18]
    assert p_values([X], study_of(av, hdv))[0] < 0.1
    assert p_values([X], study_of(av, hdv, sites))[0] == pytest.approx(1, abs=1e-3)
    assert "p = 1" in chance_problem([X], study_of(av, hdv, sites))


def test_a_level_that_does_not_tell_the_classes_apart_describes_the_experiment():
    level, shape = parse("mean(speed)"), parse("std(speed)")
    assert circumstantial([level, shape, X], study_of([1, 2, 3], [4, 5, 6])) == [level]
