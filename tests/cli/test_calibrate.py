"""`svbrd calibrate`, on simulated roads whose people drive rather like AVs."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svbrd
from tests.support.followers import followers
from tests.support.planted import planted
from tests.support.track_files import stated


def road(vehicles, seed, label="HDV", site="south"):
    """People with half of the learned ones' restlessness, or AVs with none."""
    plain, marked = (planted(trait, 2, vehicles, 20, seed) for trait in (None, "jerk"))
    rows = plain.assign(speed=(plain["speed"] + marked["speed"]) / 2, site=site)
    return rows[rows["label"] == label].drop(columns="label")


def called_av(rows, **options):
    return (svbrd.classify(rows, per="vehicle", **options)["verdict"] == "AV").mean()


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrate")
    planted(seconds=20).assign(site="north").to_parquet(folder / "north.parquet")
    svbrd.discover(folder / "north.parquet", db=folder / "rules.db")
    return folder / "rules.db"


@pytest.fixture(autouse=True)
def _database(_own_folder, learned):
    shutil.copy(learned, "rules.db")


def test_false_alarms_are_held_and_avs_are_still_found(cli):
    people, elsewhere = road(300, 2), road(20, 3, site="west")
    before = svbrd.classify(elsewhere)
    road(200, 1).to_csv("people.csv", index=False)
    shown = " ".join(cli("calibrate", "people.csv").out.split())
    assert "Library 2 is active" in shown and "needs 19 vehicles" in shown
    assert "Not guaranteed" in shown
    assert 0 < called_av(people) < 0.08
    assert called_av(road(40, 4, "AV")) > 0.7
    pd.testing.assert_frame_equal(svbrd.classify(elsewhere), before)
    assert "was not used" in svbrd.classify(elsewhere).attrs["trust"][0]


def test_the_rate_is_the_conformal_one():
    """Of n + 1 vehicles, each left out in turn, just that share is called AV; ties aside."""
    people, alarms = svbrd.load(road(10, 1)), 0
    for one in np.eye(10, dtype=bool):
        svbrd.calibrate(people.select(~one), library=1, false_alarms=0.3)
        alarms += called_av(people.select(one))
    assert 0 < alarms <= 3


def test_too_few_vehicles_store_nothing(cli):
    road(12, 1).to_csv("people.csv", index=False)
    ran = cli("calibrate", "people.csv", "--library", "paper", "--db", "new.db", status=1)
    assert "needs at least 19" in ran.err and "--false-alarms 0.08" in ran.err
    assert not Path("new.db").exists()
    for level in (0, 5, "nan"):
        assert (
            "a share above 0"
            in cli("calibrate", "people.csv", "--false-alarms", level, status=1).err
        )


def test_vehicles_labelled_av_are_not_taken_for_people(cli):
    rows = planted(recordings=2, vehicles=25, seconds=20, seed=1)
    assert svbrd.calibrate(rows).vehicles == 25
    with pytest.raises(svbrd.InputError, match="labelled AV"):
        svbrd.calibrate(rows[rows["label"] == "AV"])


def test_it_is_a_library_like_any_other(cli):
    people = road(30, 1)
    done = svbrd.calibrate(people)
    svbrd.export_library("south.toml")
    pd.testing.assert_frame_equal(
        svbrd.classify(people, library="south.toml"), svbrd.classify(people)
    )
    assert svbrd.calibrate(people).shift == done.shift

    both = pd.concat([people.assign(label="HDV"), planted(recordings=2, seconds=20, seed=5)])
    assert svbrd.evaluate(both, baselines="none").methods[0].count == 12
    assert "calibrate' again" in cli("rules", "add", "--condition", "std(accel) > 0.3").out

    text = Path("south.toml").read_text()
    Path("south.toml").write_text(text.replace("\nbase = ", "\nbase = 1 # "))
    assert "Calibrated" not in svbrd.classify(people, library="south.toml").attrs["trust"][0]


def test_each_road_keeps_its_own_calibration_and_experience(caplog):
    south, west = road(30, 1), road(30, 2, site="west").eval("speed = speed + 15")
    elsewhere = stated(west.assign(site="east"))
    before = svbrd.classify(elsewhere)
    svbrd.calibrate(south)
    first = svbrd.classify(south)
    svbrd.calibrate(west)
    pd.testing.assert_frame_equal(svbrd.classify(south), first)
    pd.testing.assert_frame_equal(svbrd.classify(elsewhere), before)
    assert before["evidence"].str.startswith("faster").all()
    assert (svbrd.classify(west, per="vehicle")["verdict"] == "HDV").any()
    svbrd.calibrate(south)
    assert "replaces the calibration for south." in caplog.text
    assert len(svbrd.list_rules().library.calibrations) == 2


def test_a_calibration_for_a_road_with_no_name_is_not_used_under_another_instrument(shared):
    rows = pd.read_parquet(shared / "data/sites/following.parquet")
    one, other = (rows[rows["site"] == s].drop(columns="site") for s in ("historic", "ngsim_i80"))
    before = svbrd.classify(other, library="car-following")
    svbrd.calibrate(
        one[one["t"] < one.groupby("recording")["t"].transform("min") + 90], library="car-following"
    )
    assert svbrd.classify(other)[["p_av", "verdict"]].equals(before[["p_av", "verdict"]])
    assert "give it a 'site' column" in " ".join(svbrd.classify(one[:5000]).attrs["trust"])


def test_a_calibration_without_a_signal_holds_only_without_it():
    followers().to_parquet("followers.parquet")
    svbrd.discover("followers.parquet", window=20)
    svbrd.add_rule("std(accel) > 0.3")
    people = followers(recordings=16, seed=1).query("label == 'HDV'").assign(site="west")
    bare, before = people.drop(columns=["gap", "leader_speed"]), svbrd.classify(people)
    library = svbrd.list_rules().library
    svbrd.export_library("lenient.toml")
    text = Path("lenient.toml").read_text()
    Path("lenient.toml").write_text(text.replace("\nleast_coverage = ", "\nleast_coverage = 0 # "))
    assert "headway" in library.trust.signals
    svbrd.calibrate(bare, library="lenient.toml")
    assert (svbrd.classify(bare, per="vehicle")["verdict"] == "HDV").any()
    assert svbrd.classify(bare.assign(site="east"))["evidence"].str.startswith("no ").all()
    assert svbrd.classify(people)[["p_av", "verdict"]].equals(before[["p_av", "verdict"]])


def test_roads_that_are_calibrated_together_each_hold_the_rate():
    def people(count, seed):
        rough = planted("jerk", 2, 3 * count, 20, seed + 50).query("label == 'HDV'")
        return road(count, seed), rough.assign(site="west").drop(columns="label")

    done = svbrd.calibrate(pd.concat([*people(60, 1), road(5, 7, site="east")]), false_alarms=0.1)
    assert 0 < called_av(people(200, 2)[0]) < 0.17
    assert "The rate at east alone" in done.caveats[-1]


@pytest.mark.parametrize("seconds", [30, 60, 120])
def test_the_rate_holds_for_shorter_tracks_than_it_was_calibrated_on(shared, seconds):
    only = [("site", "==", "historic")]
    rows = pd.read_parquet(shared / "data/sites/following.parquet", filters=only)
    half = rows.groupby(["recording", "vehicle"]).ngroup() % 2 == 0
    svbrd.calibrate(rows[half], library="car-following")
    pieces = rows["vehicle"].astype(str) + "/" + (rows["t"] // seconds).astype(str)
    assert 0.01 < called_av(rows.assign(vehicle=pieces)[~half]) < 0.07


def test_a_library_has_experience_of_the_short_tracks_that_it_was_calibrated_on():
    people = followers(recordings=40, seconds=18).query("label == 'HDV'").assign(site="south")
    assert svbrd.classify(people, library="car-following")["verdict"].eq("unknown").all()
    assert svbrd.calibrate(people, library="car-following").vehicles > 50


def test_a_few_vehicles_beyond_the_calibration_are_counted():
    svbrd.calibrate(road(40, 1))
    both = pd.concat([road(40, 2), road(2, 3, site="west")])
    trust = svbrd.classify(both, per="vehicle").attrs["trust"]
    assert "was not used on 2 vehicles" in trust[-1]
