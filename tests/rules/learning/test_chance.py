import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

import svbrd
from svbrd.rules.language.parser import parse
from svbrd.rules.learning.chance import Units, chance_problem, discoveries, p_values
from svbrd.rules.learning.study import make_study
from svbrd.rules.learning.suspects import suspects
from svbrd.rules.rule import Setup
from svbrd.trajectories.source import load
from tests.support.planted import planted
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
    # One labelling in ten puts three recordings below three, and one in 126 five below five.
    assert "p = 0.1" in chance_problem([X], study_of([1, 2, 3], [4, 5, 6]))
    assert chance_problem([X], study_of(range(5), range(5, 10))) is None
    assert chance_problem([X], study_of([1, 1, 1], [4, 4, 4])) is None


def test_sites_with_one_class_count_as_whole_sites():
    sites = ["a", "a", "b", "b", "c", "c", "d", "d", "e", "e", "f", "f"]
    assert "dealt to the sites" in chance_problem([X], study_of(range(6), range(6, 12), sites))
    both, alone = ["both"] * 3, list("abcdefgh")
    assert chance_problem([X], study_of([1, 2, 3], [4, 5, 6], both * 2))
    sites = both + alone[:4] + both + alone[4:]
    assert (
        chance_problem([X], study_of([1, 2, 3, 0, 1, 2, 3], [4, 5, 6, 4, 5, 6, 7], sites)) is None
    )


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
    study = make_study(load(planted(None, seconds=120)), Setup(window=30), "recording", 0)
    disguised = [
        "mean(speed) * 3.6",
        "mean(speed * speed)",
        "share(speed > 12)",
        "-quantile(speed, 0.8)",
    ]
    disguised += ["abs(mean(speed) - 12)", "log(mean(smooth(speed, 2))) + std(jerk) / 100"]
    levels = list(map(parse, ["mean(speed)", *disguised]))
    assert list(suspects([*levels, parse("std(speed)"), parse("max(accel)")], study)) == levels


@pytest.mark.parametrize("recordings", [4, 8, 20])
def test_random_labels_pass_about_as_rarely_as_stated(recordings):
    """Vehicles of one recording are alike, so a test over vehicles would pass nearly all."""
    recording = np.arange(recordings).repeat(4)
    ids = pd.DataFrame({"site": "north", "recording": recording, "vehicle": range(len(recording))})
    ids["label"] = np.where(recording % 2, "AV", "HDV")
    passed = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        values = random.normal(size=(recordings, 30))[recording] + random.normal(
            size=(len(ids), 30)
        )
        passed += Units(values, ids).chance_problem(seed) is None
    assert passed <= 2


@pytest.mark.parametrize("trait", [None, "jerk"])
def test_what_goes_with_the_speed_of_each_classs_road_is_no_rule(trait):
    rows = planted(trait, recordings=16)
    rows["speed"] += 8 * (rows["label"] == "AV")
    found = svbrd.discover(rows, test_share=0)
    assert bool(found.library.rules) == bool(trait)
    assert trait or "recorded at different speeds" in found.stopped
    levels = [parse(text) for text in ("max(speed) * 3.6", "quantile(speed, 0.9)", "mean(speed)")]
    assert len(suspects(levels, make_study(load(rows), Setup(window=30), "recording", 0))) == 3
