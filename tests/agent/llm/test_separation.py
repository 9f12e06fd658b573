import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from svbrd.agent.graph import setup_for
from svbrd.agent.llm.separation import Ranking, parts_of
from svbrd.agent.llm.words import agreement
from svbrd.agent.state import Settings
from svbrd.rules.learning.study import make_study
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.source import load
from tests.support.planted import planted


@pytest.fixture(scope="module")
def study():
    rows = planted(None, recordings=24, vehicles=2, seconds=12)
    first = rows["recording"].isin(rows.loc[rows["label"] == "AV", "recording"].unique()[:2])
    tracks = labelled(load(rows.assign(site=np.where(first, "track", "road"))))
    return make_study(tracks, setup_for(tracks, Settings()), "recording", 0)


@pytest.mark.parametrize("seed", range(5))
def test_the_auc_is_scikit_learns_with_ties_and_holes(study, seed):
    random = np.random.default_rng(seed)
    values = random.integers(0, 4, len(study)) + study.positive * random.integers(0, 2, len(study))
    known, within = random.random((2, len(study))) < 0.8
    both = known & within
    expected = roc_auc_score(study.positive[both], values[both], sample_weight=study.weight[both])
    assert Ranking(np.where(known, values, np.nan), study).auc(within) == pytest.approx(expected)


def test_the_interval_covers_chance_when_each_recording_has_its_own_level(study):
    random, road = np.random.default_rng(0), (study.ids["site"] == "road").to_numpy()
    covered = []
    for _ in range(400):
        level = random.normal(size=study.group.max() + 1)[study.group]
        ranking = Ranking(level + 0.3 * random.normal(size=len(study)), study)
        covered.append(abs(ranking.auc(road) - 0.5) < ranking.margin(road))
    assert 0.9 < np.mean(covered) < 0.99


def test_a_site_with_one_class_is_ranked_against_the_other_class_everywhere(study):
    parts = {name: (own, among) for name, own, among in parts_of(study)}
    assert (parts["road"][0] == parts["road"][1]).all()
    assert (parts["track"][1] == parts["track"][0] | ~study.positive).all()


def test_the_correlation_is_of_ranks(study):
    x, y = np.random.default_rng(0).normal(size=(2, len(study)))
    assert Ranking(x, study).correlation(Ranking(-np.exp(x), study)) == pytest.approx(-1)
    loose = Ranking(x, study).correlation(Ranking(x + y, study))
    assert loose == pytest.approx(spearmanr(x, x + y).statistic, abs=0.1)


def test_agreement_on_pairs_of_windows():
    x, y = np.random.default_rng(0).normal(size=(2, 2000))
    assert (agreement(x, np.exp(x)), agreement(x, -x)) == (1, 0)
    assert agreement(x, x * np.nan) == agreement(x * np.nan, x) == 0.5
    assert agreement(x, x + y) == pytest.approx(0.75, abs=0.03)  # 1/2 + asin(r) / pi
