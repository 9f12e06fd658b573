import numpy as np
import pytest
from scipy.stats import ttest_ind

from svbrd.rules.learning.points import fit_points
from svbrd.rules.learning.verification import problems_of, verify_rule, youden_j
from tests.support.tabulated import rule, study_of, votes

PERFECT = [1] * 20 + [0] * 20


@pytest.fixture(scope="module")
def study():
    """`X < 0.5` holds for 16 of 20 AVs and 6 of 20 HDVs."""
    return study_of(av=[0] * 16 + [1] * 4, hdv=[0] * 6 + [1] * 14)


def as_typed(test, study, **options):
    return verify_rule(test, study, fit_points([], study), **options)


def test_the_figures_of_a_two_by_two_table(study):
    result = as_typed(rule("< 0.5"), study)
    scores = result.figures.scores
    assert (scores.recall, scores.specificity, scores.count) == (0.8, 0.7, 40)
    assert scores.precision == pytest.approx(16 / 22)
    assert result.confidence == pytest.approx(0.75)
    assert as_typed(rule("> 0.5", "HDV"), study).confidence == pytest.approx(0.75)
    assert as_typed(rule("> 0.5"), study).problems == ("confidence 0.250 is below 0.55",)


def test_the_p_value_is_a_one_sided_t_test_times_the_hypotheses_tried(study):
    plain = ttest_ind([1] * 16 + [0] * 4, [1] * 6 + [0] * 14, alternative="greater").pvalue
    once = as_typed(rule("< 0.5"), study)
    assert plain < once.p_value < 1.1 * plain  # it also allows for the few windows of a vehicle
    assert not any("chance" in problem for problem in once.problems)
    many = as_typed(rule("< 0.5"), study, tried=200)
    assert many.p_value == pytest.approx(200 * once.p_value)
    assert "could be chance among 200 hypotheses" in many.problems[-1]


def test_each_site_weighs_the_same_within_a_class():
    study = study_of([0] * 4, [1] * 2, sites=["north"] * 3 + ["south", "north", "south"])
    # It finds the north's three AVs and misses the south's one: half, and not three quarters.
    assert youden_j(votes([1, 1, 1, 0, 0, 0]), study, np.ones(len(study), bool)) == pytest.approx(
        0.5
    )


@pytest.mark.parametrize(
    ("by_sensor", "problems"),
    [
        ([PERFECT], []),
        ([[np.nan] * 40], ["never applies"]),
        ([[1] * 20 + [np.nan] * 20], ["applies to only 0% of HDV windows"]),
        ([[1] + [0] * 39], ["confidence 0.525 is below 0.55"]),
        # 9 of 20 keep 45% of Youden's J, and 7 keep 35%.
        ([PERFECT, [1] * 9 + [0] * 31, PERFECT, PERFECT], []),
        (
            [PERFECT, [1] * 7 + [0] * 33, PERFECT, PERFECT],
            ["reads the instrument: it fades with added noise"],
        ),
        ([PERFECT, PERFECT, [1] * 40, PERFECT], ["reads the instrument: it fades when blurred"]),
        ([PERFECT, PERFECT, PERFECT, [1] * 40], ["reads the instrument: it fades when rounded"]),
    ],
)
def test_each_check_has_its_bar(study, by_sensor, problems):
    assert problems_of(votes(*by_sensor), study, tried=1) == problems


def test_a_rule_must_point_the_same_way_at_every_site():
    sites = (["north"] * 8 + ["west"] * 8 + ["south"] * 4) * 2
    study = study_of([0] * 20, [1] * 20, sites)
    backwards_in_the_south = votes([1] * 16 + [0] * 4 + [0] * 16 + [1] * 4)
    assert "points the other way at south" in problems_of(backwards_in_the_south, study, 1)


def test_typical_values_are_those_where_the_rule_applies():
    study = study_of(av=[1, 2, 3, 50, 60], hdv=[7, 8, 9, 70, 80])
    figures = as_typed(rule("< 5", context="max(lateral_offset) < 20"), study).figures
    assert figures.typical["mean(lateral_offset)"] == pytest.approx({"AV": 2, "HDV": 8})
