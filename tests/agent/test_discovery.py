"""What a session finds, and what it must not find. All data here is simulated unless it says so."""

import numpy as np
import pandas as pd
import pytest

import svbrd
from svbrd.errors import InputError
from svbrd.trajectories.windows import choose_window
from tests.support.instruments import measured, white
from tests.support.planted import planted

SHAPES = {
    "long tracks": {"seconds": 90, "vehicles": 5},
    "short passes": {"seconds": 10, "vehicles": 30, "mixed": True},
}
READS = {"jerk": {"jerk", "accel"}, "lateral": {"lateral_offset"}, "signal": {"signal"}}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("trait", READS)
def test_a_planted_rule_is_recovered(trait, shape):
    found = svbrd.discover(planted(trait, **SHAPES[shape]))
    assert found.library.window == (30 if shape == "long tracks" else "pass")
    assert found.library.rules[0].trees[0].signals & READS[trait]
    assert found.held_out.window.balanced_accuracy > 0.93
    fresh = planted(trait, **SHAPES[shape], seed=1)
    verdicts = svbrd.classify(fresh, per="vehicle").merge(
        fresh.drop_duplicates(["recording", "vehicle"])
    )
    assert (verdicts["verdict"] == verdicts["label"]).mean() > 0.93


def test_a_finished_session_still_says_how_the_instruments_were_matched():
    table = measured(planted("jerk", recordings=8, vehicles=3), white(0.1, "speed"))
    found = svbrd.discover(table, window=30, max_rounds=1)
    assert found.matched
    assert svbrd.discover(table, resume=True).matched == found.matched


def test_scraps_do_not_outvote_the_long_drives_that_hold_most_of_the_time():
    long, scraps = planted(recordings=2, vehicles=1, seconds=200), planted(seconds=5, seed=1)
    assert choose_window(None, svbrd.load(pd.concat([long, scraps]))) == 30
    assert choose_window(None, svbrd.load(scraps)) == "pass"


def test_a_level_counts_where_it_alone_tells_the_recordings_apart():
    found = svbrd.discover(planted("headway"))
    assert "headway" in found.library.rules[0].condition
    assert found.held_out.window.balanced_accuracy == 1


def test_a_few_recordings_are_enough_for_a_plain_difference():
    found = svbrd.discover(planted(recordings=6, seconds=120))
    assert found.held_out.window.balanced_accuracy > 0.9


def test_classes_that_share_one_recording_are_split_by_vehicle():
    found = svbrd.discover(planted(recordings=1, vehicles=80, seconds=10, mixed=True))
    assert found.unit == "vehicle"
    assert len(found.tested_on) == 20
    assert not set(found.tested_on) & set(found.learned_from)
    assert found.held_out.vehicle.balanced_accuracy > 0.85


def dealt(table, by, seed, share=0.5):
    group = table.groupby(by).ngroup().to_numpy()
    human = np.random.default_rng(seed).permutation(group.max() + 1) < share * (group.max() + 1)
    return table.assign(label=np.where(human[group], "HDV", "AV"))


@pytest.mark.parametrize("by", [["recording"], ["recording", "vehicle"]])
@pytest.mark.parametrize("seed", range(3))
def test_random_labels_verify_nothing(by, seed):
    # Recordings really differ here, so a test over vehicles alone would find rules.
    found = svbrd.discover(dealt(planted(recordings=24, vehicles=5), by, seed))
    assert found.library.entries == ()
    assert "at random" in found.stopped


@pytest.mark.parametrize("by", [["recording"], ["recording", "vehicle"]])
def test_random_labels_on_real_recordings_verify_nothing(by, shared):
    real = pd.read_parquet(shared / "data/openacc/benchmark.parquet")
    real = real[real.groupby(["recording", "vehicle"]).cumcount() < 1200]
    assert svbrd.discover(dealt(real, by, 0, share=0.2)).library.entries == ()


@pytest.mark.parametrize("sigma", [0.02, 0.1, 1.0])
@pytest.mark.parametrize("column", ["speed", "x"])
def test_halves_that_differ_only_in_noise_verify_nothing(column, sigma):
    table = planted(None, recordings=20)
    table["x"] = table.groupby(["recording", "vehicle"])["speed"].cumsum() / 10
    table["vehicle"] += table["recording"]
    table["recording"] += table["vehicle"]  # nobody is anybody's leader
    noise = np.random.default_rng(0).normal(0, sigma, len(table)) * (table["label"] == "HDV")
    table = table[["recording", "vehicle", "label", "t"]].assign(**{column: table[column] + noise})
    assert svbrd.discover(table).library.entries == ()


@pytest.mark.parametrize("every", [2, 5, 10])
def test_noise_is_seen_in_tracks_logged_less_often(every):
    table = planted(None, recordings=20).iloc[::every]
    noise = np.random.default_rng(0).normal(0, np.where(table["label"] == "HDV", 0.2, 0.02))
    assert svbrd.discover(table.assign(speed=table["speed"] + noise)).library.entries == ()


def test_noise_across_the_road_verifies_nothing():
    table = planted("lateral", recordings=40).query("label == 'AV'")
    table = dealt(table.assign(recording=table["recording"] + table["vehicle"]), "recording", 0)
    sigma = np.where(table["label"] == "HDV", 0.15, 0.01)
    x, y = np.random.default_rng(0).normal(0, sigma, (2, len(table)))
    x = x + table.groupby("recording")["speed"].cumsum() / 10
    table = table[["recording", "vehicle", "label", "t"]].assign(x=x, y=y + table["lateral_offset"])
    assert svbrd.discover(table).library.entries == ()


def test_a_rule_that_points_the_other_way_at_another_site_is_not_kept():
    north = planted(recordings=16).assign(site="north")
    south = planted(seed=1, recordings=6).assign(site="south")
    south["label"] = south["label"].map({"AV": "HDV", "HDV": "AV"})
    assert svbrd.discover(pd.concat([north, south]), test_share=0).library.entries == ()


def test_classes_from_different_sites_verify_nothing():
    table = planted()
    found = svbrd.discover(table.assign(site=table["label"]))
    assert found.library.entries == ()
    assert "no site has both classes" in found.stopped


def test_changing_the_test_recordings_changes_no_rule():
    table = planted(recordings=16)
    first = svbrd.discover(table, db="a.db")
    tested = table["recording"].isin(first.tested_on)
    other = planted(None, recordings=16, seed=5)
    second = svbrd.discover(
        table.assign(speed=table["speed"].mask(tested, other["speed"])), db="b.db"
    )
    assert first.library.entries
    assert second.library == first.library
    assert second.held_out != first.held_out


def test_a_copy_of_a_learning_recording_is_no_test():
    table = planted()
    found = svbrd.discover(pd.concat([table, table.assign(recording=table["recording"] + "-copy")]))
    originals = {name.removesuffix("-copy") for name in found.learned_from}
    assert not originals & {name.removesuffix("-copy") for name in found.tested_on}


def test_any_two_valued_column_can_be_learned():
    table = planted()
    table = table.assign(mood=table["label"].map({"AV": "calm", "HDV": "hasty"})).drop(
        columns="label"
    )
    found = svbrd.discover(table, label="mood")
    assert found.library.classes == ("calm", "hasty")
    assert set(svbrd.classify(table)["verdict"]) == {"calm", "hasty"}


def test_a_constant_signal_gives_an_empty_library_and_unknown_verdicts(cli):
    planted().assign(speed=10.0).to_csv("flat.csv", index=False)
    assert "No rule was found" in cli("discover", "flat.csv").out
    verdicts = svbrd.classify("flat.csv")
    assert set(verdicts["verdict"]) == {"unknown"}
    assert set(verdicts["p_av"]) == {0.5}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"label": "AV"}, {}, "needs both classes"),
        ({"label": None}, {}, "No vehicle has a value"),
        ({}, {"label": "lable"}, "Did you mean label"),
        ({}, {"label": "vehicle"}, "two values"),
        ({}, {"window": 500}, "--window pass"),
        ({}, {"window": "soon"}, "'pass' or"),
        ({}, {"test_share": 1}, "below 1"),
        ({}, {"proposer": "llm"}, "needs a model"),
        ({}, {"max_rounds": 0}, "--max-rounds: "),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(change, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        svbrd.discover(planted().assign(**change), **options)
    assert not (tmp_path / "rules.db").exists()


def test_the_round_limit_stops_a_session():
    assert "limit of 1 round" in svbrd.discover(planted(), max_rounds=1).stopped


def test_a_refitted_rule_does_not_pass_for_its_authors():
    table = planted()
    found = svbrd.discover(table.assign(speed=2 * table["speed"]), start="paper")
    rule = next(rule for rule in found.library.rules if rule.origin == "paper")
    assert rule.description == ""
    assert "refitted from" in svbrd.rule_history(rule.id)[0].reason
