import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from svbrd.rules.learning.points import (
    RIDGE,
    fit_library,
    fit_points,
    loss_derivatives,
    loss_drop_of,
    prune,
)
from tests.support.tabulated import rule, study_of, votes


@pytest.fixture(scope="module")
def study():
    return study_of(av=[0] * 8 + [1] * 2, hdv=[0] * 3 + [1] * 7)


def test_points_are_those_of_a_ridge_logistic_regression(study):
    library = fit_library([rule("< 0.5")], study)
    fires = votes([1] * 8 + [0] * 2 + [1] * 3 + [0] * 7)[:, None]
    model = LogisticRegression(C=1 / RIDGE, tol=1e-8).fit(fires, study.positive, study.weight)
    odds = [library.base + library.entries[0].fired, library.base + library.entries[0].silent]
    assert odds == pytest.approx(model.decision_function([[1], [0]]), abs=0.01)
    assert 0 < odds[0] < np.log(8 / 3)  # shrunk from the table's own log-odds


def test_the_loss_that_a_perfect_vote_saves_at_even_odds(study):
    # Where it is 1, the gradient sums to 1/4 and the curvature to 1/8; half of that is the base's.
    perfect, derivatives = votes([1] * 10 + [0] * 10), loss_derivatives(np.zeros(60), study)
    saved = (1 / 4) ** 2 / (1 / 16 + RIDGE) / 2
    assert loss_drop_of(perfect, *derivatives) == pytest.approx(saved)
    assert loss_drop_of(1 - perfect, *derivatives) == pytest.approx(-saved)


def test_a_rule_that_points_backwards_gets_no_points_and_is_pruned(study):
    right, backwards = rule("< 0.5"), rule("> 0.5")
    fit = fit_points([backwards, right], study)
    assert fit.weights[0] == 0 < fit.weights[1]
    pruned, removed = prune(fit)
    assert (pruned.rules, removed) == ((right,), [backwards])
