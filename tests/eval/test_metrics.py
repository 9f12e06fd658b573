import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from svbrd.eval.metrics import Decisions, _drawn_auc, method_figures


def cases(seed, groups=8, size=30):
    random = np.random.default_rng(seed)
    group = np.arange(groups).repeat(size)
    truth = group % 3 != 0
    # Rounded, so that there are ties.
    odds = (
        truth - 0.5 + random.normal(size=groups)[group] / 2 + random.normal(size=len(group))
    ).round(1)
    return truth, odds, group


@given(st.integers(0, 1000))
def test_figures_agree_with_scikit_learn(seed):
    truth, odds, group = cases(seed)
    own, said = method_figures(truth, Decisions.from_odds(odds), group), odds >= 0
    assert own.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, said))
    assert own.f1 == pytest.approx(metrics.f1_score(truth, said))
    assert own.roc_auc == pytest.approx(metrics.roc_auc_score(truth, odds))
    assert own.confusion == tuple(metrics.confusion_matrix(truth, said).ravel()[::-1])
    assert metrics.auc(*zip(*own.roc, strict=True)) == pytest.approx(own.roc_auc, abs=0.005)


@given(st.integers(0, 1000), st.lists(st.integers(1, 4), min_size=8, max_size=8))
def test_a_resample_has_the_auc_of_its_groups_repeated(seed, times):
    truth, odds, group = cases(seed)
    expected = metrics.roc_auc_score(truth, odds, sample_weight=np.array(times)[group])
    assert _drawn_auc(truth, odds, group, np.array([times], float))[0] == pytest.approx(expected)


def test_more_windows_of_the_same_recordings_narrow_no_interval():
    truth, odds, group = cases(0)
    often, oftener = (
        method_figures(truth.repeat(n), Decisions.from_odds(odds.repeat(n)), group.repeat(n))
        for n in (50, 200)
    )
    assert len(often.intervals) == 7
    for name, ends in often.intervals.items():
        assert oftener.intervals[name] == pytest.approx(ends)


def test_two_groups_that_agree_give_no_narrow_auc():
    truth, odds, _ = cases(0)
    own = method_figures(
        np.tile(truth, 2), Decisions.from_odds(np.tile(odds, 2)), np.arange(2).repeat(240)
    )
    assert own.intervals["roc_auc"] == pytest.approx(
        (own.roc_auc - 0.04, own.roc_auc + 0.04), abs=0.015
    )


def test_a_difference_is_paired():
    truth, odds, group = cases(1)
    rules = Decisions.from_odds(odds)
    same = method_figures(truth, rules, group, rules).versus_rules
    assert same.interval == pytest.approx((-0.02, 0.02), abs=0.005)  # as 120 vehicles can show
    # One more miss in each group: small, but clear, though the two intervals overlap.
    worse = odds.copy()
    for own in np.unique(group):
        worse[np.flatnonzero((group == own) & ((odds >= 0) == truth))[0]] = -1 if own % 3 else 1
    result = method_figures(truth, Decisions.from_odds(worse), group, rules)
    assert result.versus_rules.value == pytest.approx(-1 / 30)
    # The groups agree exactly, but eight misses are no proof of an exact size.
    low, high = result.versus_rules.interval
    assert result.interval[0] - result.balanced_accuracy < low + 1 / 30 < -0.01
    assert -1 / 30 + 0.01 < high < 0


def test_eight_vehicles_give_no_certainty_however_many_windows_are_right():
    vehicle = np.arange(8).repeat(500)
    right = Decisions.from_odds(np.where(vehicle < 4, 5.0, -5.0))
    own = method_figures(vehicle < 4, right, vehicle // 2, right, vehicle)
    assert own.interval == own.intervals["balanced_accuracy"]
    assert all(0.5 < low < 0.8 and high == 1 for low, high in own.intervals.values())
    assert own.versus_rules.interval[1] > 0.2


def test_unknown_is_half_right():
    truth = np.array([True, True, False, False])
    own = method_figures(
        truth, Decisions.from_odds(np.array([1, np.nan, -1, np.nan])), np.arange(4)
    )
    assert (own.balanced_accuracy, own.unknown) == (0.75, 0.5)


def test_calibration_weighs_the_classes_alike():
    random = np.random.default_rng(0)
    truth = np.arange(40_000) % 5 != 0
    odds = random.normal(np.where(truth, 1, -1), np.sqrt(2))  # exactly the odds at an equal mix
    curve = np.array(
        method_figures(truth, Decisions.from_odds(odds), np.arange(40_000) % 10).calibration
    )
    assert curve[:, 1] == pytest.approx(curve[:, 0], abs=0.03)


def test_one_class_has_no_balanced_accuracy():
    calls = Decisions.from_odds(np.array([1.0, -1.0]))
    own = method_figures(np.array([True, True]), calls, np.arange(2), calls)
    assert (own.accuracy, own.balanced_accuracy, own.versus_rules) == (0.5, None, None)
