"""`svbrd calibrate`, on simulated roads whose people drive rather like AVs."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svbrd
from tests.support.planted import planted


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
