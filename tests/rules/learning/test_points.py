import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from svbrd.rules.learning.points import RIDGE, fit_library, fit_points, left_out_odds, steadied
from svbrd.rules.learning.selection import select
from tests.support.tabulated import rule, study_of, votes


@pytest.fixture(scope="module")
def study():
    return study_of(av=[0] * 8 + [1] * 2, hdv=[0] * 3 + [1] * 7)


def test_points_are_those_of_a_ridge_logistic_regression(study):
    library = fit_library([rule("< 0.5")], study)
    fires = votes([1] * 8 + [0] * 2 + [1] * 3 + [0] * 7)[:, None]
    model = LogisticRegression(C=1 / RIDGE, tol=1e-8).fit(fires, study.positive, study.weight)
    odds = [library.base + library.entries[0].fired, library.base + library.entries[0].silent]
    assert odds == pytest.approx(model.decision_function([[1], [0]]), abs=0.1)
    assert 0 < odds[0] < np.log(8 / 3)  # shrunk from the table's own log-odds


def test_the_loss_that_a_perfect_rule_saves_at_even_odds():
    # The gradient sums to 1/4, and the curvature to 1/16.
    empty, saved = fit_points([], study_of([0] * 4, [1] * 4)), (1 / 4) ** 2 / (1 / 16 + RIDGE) / 2
    assert empty.gain(rule("< 0.5")) == pytest.approx(saved)
    assert empty.gain(rule("> 0.5")) == pytest.approx(-saved)


def test_a_rule_that_points_backwards_or_repeats_another_is_not_selected(study):
    right, backwards, twin = rule("< 0.5"), rule("> 0.5"), rule("< 0.6").changed(name="Twin")
    fit = fit_points([backwards, right], study)
    assert fit.weights[0] == 0 < fit.weights[1]
    kept, shares = select([backwards, right, twin], study)
    assert kept == [right]
    assert shares[right] > 0.8


def test_points_never_turn_back_though_the_data_does():
    study = study_of(av=[0, 2, 2, 4, 4, 4], hdv=[0, 0, 0, 0, 4, 4])
    (entry,) = fit_library([rule("").changed(thresholds=(1, 3))], study).entries
    assert entry.points[0] < 0 < entry.points[1] == entry.points[2]
    assert entry.scale.count(";") == 1


def test_windows_move_halfway_to_their_vehicles_mean_and_copies_stay_apart():
    study = study_of(av=[0, 0], hdv=[1, 1])
    study.__dict__["vehicle"] = np.tile([0, 0, 1, 2], 4)
    rows = np.array([[0.0, 4, 1, 3, *[8, 8, 1, 3] * 3]])
    assert steadied(rows, study)[0, :6].tolist() == [1, 3, 1, 3, 8, 8]


def test_a_left_out_site_does_not_set_its_own_points():
    sites = (["north"] * 4 + ["west"] * 4 + ["south"] * 4) * 2
    study = study_of(av=[0] * 4 + [0, 1] * 4, hdv=[1] * 4 + [0, 1] * 4, sites=sites)
    assert study.by_site
    odds, north = left_out_odds([rule("< 0.5")], study), study.ids["site"] == "north"
    assert odds[north] == pytest.approx(0, abs=1e-6)  # only there does the rule hold
    assert (np.abs(odds[~north]) > 0.5).all()
