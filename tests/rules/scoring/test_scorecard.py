"""Verdicts from a library, and scores from verdicts."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import svbrd
from svbrd.rules.scoring.metrics import score
from tests.support.planted import planted


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("scorecard") / "rules.db"
    svbrd.discover(planted(seconds=90), db=path)
    return path


def logit(p):
    return np.log(p / (1 - p))


def test_windows_are_consecutive_and_none_is_left_out(db):
    table = planted(recordings=1, vehicles=1, seconds=135, seed=3)
    table = table[~table["t"].between(65, 80)]
    verdicts = svbrd.classify(table, db=db)
    spans = [(0, 30), (30, 60), (60, 65), (80.1, 110.1), (110.1, 135)]
    assert list(zip(verdicts["t_start"], verdicts["t_end"], strict=True)) == spans
    assert verdicts["verdict"].tolist() == ["AV", "AV", "unknown", "AV", "AV"]
    assert verdicts["evidence"][2].startswith("too short")


@pytest.mark.parametrize("per", ["window", "vehicle"])
def test_the_evidence_adds_up_to_the_probability(db, per):
    verdicts = svbrd.classify(planted(seed=3, recordings=2), db=db, per=per)
    sums = [sum(map(float, re.findall(r"[+-]\d+\.\d+", line))) for line in verdicts["evidence"]]
    np.testing.assert_allclose(sums, logit(verdicts["p_av"]), atol=0.05)


def test_a_stated_share_moves_the_odds(db):
    table = planted(seed=3, recordings=2)
    even, rare = (svbrd.classify(table, db=db, av_share=share)["p_av"] for share in (None, 0.2))
    np.testing.assert_allclose(logit(rare) - logit(even), np.log(1 / 4), atol=0.01)


def test_more_windows_of_one_drive_are_not_independent_evidence(db):
    table = planted(recordings=1, vehicles=1, seconds=1200, seed=3)
    windows = logit(svbrd.classify(table, db=db)["p_av"])
    (vehicle,) = logit(svbrd.classify(table, db=db, per="vehicle")["p_av"].clip(upper=1 - 1e-9))
    assert windows.mean() <= vehicle + 0.01 <= windows.sum() / 5


@given(st.integers(0, 10_000))
def test_scores_match_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth = np.arange(200) % 10 < 7
    rank = (truth + random.normal(size=200)).round(1)
    said = rank > 0.5
    scores = score(truth, said.astype(float), np.arange(200) % 10, rank)
    assert scores.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, said))
    assert scores.f1 == pytest.approx(metrics.f1_score(truth, said))
    assert scores.roc_auc == pytest.approx(metrics.roc_auc_score(truth, rank))
    assert scores.interval[0] <= scores.balanced_accuracy <= scores.interval[1]


def test_abstaining_earns_no_more_than_a_coin():
    truth = np.array([True, True, False, False])
    scores = score(truth, np.array([1, np.nan, 0, np.nan]), np.array([0, 0, 1, 1]))
    assert (scores.balanced_accuracy, scores.unknown, scores.interval) == (0.75, 0.5, None)


def test_the_interval_resamples_recordings_and_not_windows():
    cases = pd.DataFrame({"recording": np.repeat(range(8), 500)})
    truth = (cases["recording"] < 4).to_numpy()
    said = np.where(cases["recording"] == 7, 1.0, truth)
    low, high = score(truth, said, cases["recording"].to_numpy()).interval
    assert low <= 0.75
    assert high == 1


def test_a_few_recordings_that_agree_give_no_false_certainty():
    truth = np.arange(40) % 2 == 0
    low, high = score(truth, truth.astype(float), np.arange(40) // 20).interval
    assert 0.85 < low < 0.95
    assert high == 1
