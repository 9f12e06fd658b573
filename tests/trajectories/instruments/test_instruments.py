"""`discover` and `compare` find no difference in an instrument, and still find a real one."""

import numpy as np
import pandas as pd
import pytest

import svbrd
from svbrd.trajectories.instruments.alike import measured_alike
from svbrd.trajectories.source import load
from tests.support.instruments import (
    ALL,
    FAULTS,
    blur,
    changed,
    dealt,
    drift,
    measured,
    part,
    white,
)
from tests.support.planted import planted


@pytest.mark.parametrize("metres", [4.5, -2.3, 0.8])
def test_a_longer_gap_at_nearly_one_speed_verifies_no_rule_without_the_users_word(
    cli, twins, metres
):
    measured(twins, changed(lambda gap: gap + metres, "gap")).to_parquet("data.parquet")
    asked = ("data.parquet", "--window", "30")
    shown = cli("discover", *asked, "--test-share", "0").out
    assert f"gap is longer by {abs(metres)} m at speeds that vary too little" in shown
    assert "No rule was found" in shown and "--same-instrument" in shown
    asked += ("--measure", "median(gap)", "--json")
    assert cli("compare", *asked).json["measures"][0]["higher"] is None
    found = cli("compare", *asked, "--same-instrument").json["measures"][0]
    assert found["higher"] == ("AV" if metres > 0 else "HDV")


def test_the_users_word_holds_for_a_librarys_edits_and_its_folds(cli, twins):
    measured(twins, FAULTS["gap 4.5 m long"]).to_parquet("data.parquet")
    found = svbrd.discover("data.parquet", window=30, same_instrument=True)
    assert found.library.rules and not found.matched
    assert not svbrd.add_rule("median(gap) > 23", favours="AV").effect.after.problems
    asked = ("data.parquet", "--folds", "fold", "--window", "30", "--baselines", "none", "--json")
    scored = cli("evaluate", *asked, "--same-instrument").json
    assert scored["methods"][0]["balanced_accuracy"] > 0.7
    assert "--same-instrument --" in scored["provenance"]["command"]


def test_a_session_says_what_its_data_cannot_check(cli, drives):
    planted("jerk").to_parquet("speeds.parquet")
    assert "Nothing in the data can check the speeds" in cli("discover", "speeds.parquet").out
    assert "can check the speeds" in cli("compare", "speeds.parquet").out
    assert not svbrd.discover("speeds.parquet", same_instrument=True).unchecked
    assert not measured_alike(load(drives), 30).unchecked


@pytest.mark.parametrize("fault", ["drifting speed", "1 s blur of all", "only the first 20 s"])
def test_an_instrument_verifies_no_rule_and_discover_says_what_it_did(cli, drives, fault):
    measured(dealt(drives[drives["label"] == "HDV"]), FAULTS[fault]).to_parquet("data.parquet")
    shown = cli("discover", "data.parquet", "--window", "30", "--test-share", "0").out
    assert "were matched before learning" in shown
    assert "No rule was found" in shown


@pytest.mark.parametrize(
    "fault",
    [
        *("Kalman filter on speed", "Kalman filter on the radar", "lines between keyframes"),
        *("3 s median filter", "speeds held until 0.3 m/s off", "all 10% high"),
        *("Kalman filter on all", "light Kalman filter on all", "its own accelerometer"),
    ],
)
def test_nor_does_processing_that_cannot_be_repeated_exactly(twins, fault):
    rows = measured(twins, FAULTS[fault])
    assert not svbrd.discover(rows, window=30, test_share=0).library.rules
    assert "differs" not in {found.verdict for found in svbrd.compare(rows, window=30).measures}


@pytest.mark.parametrize(
    ("site", "fault"),
    [
        *(("historic", f"only the first {part}") for part in ("20 s", "90 s", "quarter")),
        ("ngsim_i80", "only the first 20 s"),
        ("ngsim_i80", "speed zero below 1.5 m/s"),
    ],
)
def test_nor_do_faults_that_show_only_in_real_traffic(shared, site, fault):
    only = [("site", "==", site)]
    people = dealt(pd.read_parquet(shared / "data/sites/following.parquet", filters=only))
    found = svbrd.discover(measured(people, FAULTS[fault]), window=30, test_share=0)
    assert found.matched and not found.library.rules


def test_a_real_difference_is_found_through_a_different_instrument():
    found = svbrd.discover(measured(planted("jerk", seconds=90), white(0.1, "speed")))
    assert found.matched[0].startswith("AV speed is noisier")
    assert found.held_out.vehicle.balanced_accuracy > 0.9


def test_classes_that_cannot_be_matched_verify_nothing(twins):
    found = svbrd.discover(measured(twins, blur(4, *ALL)), window=30, test_share=0)
    assert not found.library.rules
    assert "cannot be matched" in found.stopped


def test_a_rule_that_the_placebo_moves_is_not_verified(drives):
    measured(drives, blur(0.7, *ALL)).to_parquet("data.parquet")
    assert svbrd.discover("data.parquet", window=30).library.rules
    added = svbrd.add_rule("std(jerk) < 0.2", favours="AV")
    assert any("within one class" in problem for problem in added.effect.after.problems)


@pytest.mark.parametrize(
    "cut",
    [
        part(15),
        lambda rows, _: rows[-150:],
        FAULTS["only the first 80%"],
        lambda rows, _: rows[len(rows) // 4 : len(rows) * 3 // 4],
    ],
    ids=["first 15 s", "last 15 s", "first 80%", "middle half"],
)
def test_passes_that_are_cut_a_little_shorter_verify_nothing(cut):
    from svbrd.api.demo import DEMO_DATA

    people = dealt(pd.read_parquet(DEMO_DATA).query("label == 'HDV'"))
    found = svbrd.discover(measured(people, cut), test_share=0)
    assert "AV tracks are shorter" in found.matched[-1]
    assert not found.library.rules


@pytest.mark.parametrize("fault", [drift(0.7, 3, "gap"), drift(1, 30, "speed")])
def test_a_drift_with_no_third_signal_to_measure_it_by_verifies_nothing(twins, fault):
    rows = measured(twins.drop(columns="leader_speed"), fault)
    assert not svbrd.discover(rows, window=30, test_share=0).library.rules


@pytest.mark.parametrize("fault", ["none", "0.15 m/s of noise in leader_speed"])
def test_a_foot_that_is_restless_from_step_to_step_is_no_blur_of_the_other_class(fault):
    random, t, human = np.random.default_rng(0), np.arange(900) / 10, np.arange(60) % 2
    leader = 16 + 2 * np.sin(t[:, None] * random.uniform(0.15, 0.3, 60) + random.uniform(0, 6, 60))
    speed, gap = leader.copy(), 1.5 * leader
    for i in range(len(t) - 1):
        accel = 0.1 * (gap[i] - 1.5 * speed[i]) + 0.5 * (leader[i] - speed[i])
        speed[i + 1] = speed[i] + (accel + random.normal(0, 0.05 + 0.55 * human)) / 10
        gap[i + 1] = gap[i] + (leader[i] - speed[i + 1]) / 10
    signals = {"speed": speed, "leader_speed": leader, "gap": gap}
    rows = pd.DataFrame({name: values.T.ravel() for name, values in signals.items()})
    rows += random.normal(0, 0.02, rows.shape)
    vehicle = np.arange(60).repeat(len(t))
    rows = rows.assign(recording=vehicle // 6, vehicle=vehicle, t=np.tile(t, 60))
    found = svbrd.discover(
        measured(rows.assign(label=np.where(vehicle % 2, "HDV", "AV")), FAULTS[fault])
    )
    assert not any("blurred" in line or "corrected" in line for line in found.matched)
    assert found.held_out.vehicle.balanced_accuracy > 0.9


def test_noise_in_a_speed_column_costs_no_lateral_signal():
    rows = planted("lateral", mixed=True)
    along = rows.groupby(["recording", "vehicle"])["speed"].cumsum() / 10
    across = rows.pop("lateral_offset") + 40 * rows["vehicle"].str[3:].astype(int)
    found = svbrd.discover(measured(rows.assign(x=along, y=across), white(0.15, "speed")))
    assert found.matched[0].startswith("AV speed is noisier")
    assert found.held_out.vehicle.balanced_accuracy > 0.9
