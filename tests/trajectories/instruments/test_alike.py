"""Classes that were measured differently are made alike; classes that drive differently are not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svbrd.trajectories.instruments.alike import measured_alike
from svbrd.trajectories.instruments.loggers import rounding_of
from svbrd.trajectories.instruments.spectrum import higher
from svbrd.trajectories.source import load
from tests.support.aerial import aerial, drone
from tests.support.followers import followers
from tests.support.instruments import (
    ALL,
    FAULTS,
    changed,
    dealt,
    measured,
    smooth_drift,
    white,
)
from tests.support.planted import planted


def spread(tracks, name):
    return tracks.rows.groupby("label", observed=True)[name].std()


@pytest.mark.parametrize(
    ("fault", "told", "signal"),
    [
        ("0.15 m/s of noise in leader_speed", "AV leader_speed is noisier by 0.15", "leader_accel"),
        ("drifting speed", "AV speed is noisier", "jerk"),
        ("smoothly drifting speed", "AV speed drifts", "accel"),
        ("0.5 s blur of speed", "AV speed is blurred", "jerk"),
        ("1 s blur of all", "AV speed is blurred", "jerk"),
        ("speeds in whole km/h", "AV speed is rounded to 0.28 m/s", "jerk"),
        ("1 Hz", "AV sample rate is lower, 1 Hz", "leader_accel"),
        ("leader_speed 0.5 s late", "AV leader_speed is out of step by 0.", None),
        ("speed 3% high", "AV speed is off the leader's by 2.9%", None),
        ("blur, then noise", "AV speed is blurred", "jerk"),
        ("blur, then 1 Hz", "AV speed is blurred", "jerk"),
        ("one drift in both speeds", "AV speeds drift together", "jerk"),
        ("leader_speed 2 s late", "AV leader_speed is out of step by 1.9", "rel_speed"),
        ("gap 20% short", "AV gap is out of scale by -20", "gap"),
        ("no leader beyond 21 m", "AV gap has holes", "gap"),
        ("no leader_speed", "AV leader_speed comes from the gap", "leader_accel"),
    ],
)
def test_a_fault_is_named_and_given_to_the_other_class(twins, fault, told, signal):
    alike = measured_alike(load(measured(twins, FAULTS[fault])), 30)
    assert any(change.startswith(told) for change in alike.changes), alike.changes
    assert alike.problem is None
    if signal:
        av, hdv = spread(alike.tracks, signal)
        assert av == pytest.approx(hdv, rel=0.1)


def test_a_signal_that_one_class_lacks_goes_with_what_follows_from_it(twins):
    alike = measured_alike(load(measured(twins, FAULTS["no gap"])), 30)
    assert alike.changes == ["AV gap is missing, so the other class's is left out."]
    assert not {"gap", "headway", "inverse_ttc"} & set(alike.tracks.signals)
    assert "rel_speed" in alike.tracks.signals


def test_long_tracks_are_cut_to_the_lengths_and_moments_of_the_short(twins):
    alike = measured_alike(load(measured(twins, FAULTS["only the first 20 s"])), "pass")
    assert "AV tracks are shorter, about 20 s" in alike.changes[0]
    assert set(alike.tracks.lengths) == {180}
    assert alike.tracks.rows["t"].max() < 20
    assert alike.tracks.vehicles == 96


@pytest.mark.parametrize("lacking", [[], ["gap"], ["leader_speed"], ["gap", "leader_speed"]])
@pytest.mark.parametrize("noise", [0, 0.03])
def test_a_smoother_driver_is_not_taken_for_a_blur(lacking, noise):
    table = white(noise, *ALL)(followers(seconds=65), np.random.default_rng(0))
    tracks = load(table.drop(columns=[*lacking, "site"]))
    assert measured_alike(tracks, 30).tracks is tracks


@pytest.mark.parametrize("noise", [0, 0.03])
def test_nor_is_a_platoon_of_them(noise):
    table = white(noise, *ALL)(
        followers(seconds=65, vehicles=6, platoon=True), np.random.default_rng(0)
    )
    tracks = load(table.drop(columns="site"))
    alike = measured_alike(tracks, 30)
    assert (alike.changes, alike.problem) == ([], None)


@pytest.mark.parametrize(
    ("avs", "calm", "noise", "cutoff"),
    [(8, 0.05, 0.02, 0.5), (8, 0.3, 0.1, 0), (2, 0.3, 0, 0.5), (1, 0.3, 0.02, 0.5)],
)
def test_nor_are_a_few_among_many_people_under_one_camera(avs, calm, noise, cutoff):
    alike = measured_alike(load(aerial(avs, noise=noise, cutoff=cutoff, calm=calm)), 30)
    assert (alike.changes, alike.problem) == ([], None)


@pytest.mark.parametrize("fault", [white(0.08, "speed"), FAULTS["1 Hz"]])
def test_a_driver_who_is_calmer_at_every_frequency_stays_so_under_another_instrument(fault):
    alike = measured_alike(load(measured(planted("jerk"), fault)), 30)
    av, hdv = spread(alike.tracks, "accel")
    assert alike.changes
    assert hdv > 2 * av


def test_the_order_of_a_few_vehicles_is_no_evidence_but_a_wide_margin_is():
    assert higher((np.array([1.0]), np.array([50.0]))) is None
    assert higher((np.array([1.0, 1.4]), np.array([1.9, 2.6]))) is None
    assert higher((np.array([1.0, 1.1, 1.2]), np.array([9.0, 10, 12]))) == 1


@pytest.mark.parametrize("fault", ["gap 4.5 m long", "both speeds 5% high", "speed 0.5 m/s high"])
def test_an_offset_or_a_scale_is_taken_out_of_the_signal_that_has_it(twins, fault):
    wide = twins.assign(**{name: twins[name] + twins["t"] / 5 - 6 for name in ALL if name != "gap"})
    rows = measured_alike(load(measured(wide, FAULTS[fault])), 30).tracks.rows
    av, hdv = rows.groupby("label", observed=True)[list(ALL)].mean().to_numpy()
    np.testing.assert_allclose(av, hdv, rtol=0.015)


@pytest.mark.parametrize("seconds", [0.3, -0.35])
def test_a_difference_in_the_gap_that_grows_with_speed_is_the_drivers(twins, seconds):
    pace = twins["recording"].str[3:].astype(int) / 2 - 6
    wide = twins.assign(speed=twins["speed"] + pace, leader_speed=twins["leader_speed"] + pace)
    further = wide.assign(gap=wide["gap"] + seconds * (15 + pace) * (wide["label"] == "AV"))
    assert measured_alike(load(further), 30).changes == []


@pytest.mark.parametrize("lacking", [["leader_speed"], ["gap", "leader_speed"]])
def test_a_speed_that_nothing_checks_is_evened_out_if_a_speedometer_could_explain_it(
    twins, lacking
):
    def alike(factor, **options):
        table = measured(twins, changed(lambda speed: speed * factor, "speed"))
        return measured_alike(load(table.drop(columns=lacking)), 30, **options)

    assert alike(1.06).changes[0].startswith("AV speed is higher by 6.0%")
    av, hdv = alike(1.06).tracks.rows.groupby("label", observed=True)["speed"].mean()
    assert av == pytest.approx(hdv, rel=0.002)
    assert not alike(1.3).changes and not alike(1.06, same_instrument=True).changes


@pytest.mark.parametrize(
    "fault", [changed(lambda x: x - 2.3, "x"), lambda rows, _: rows.assign(t=rows["t"] + 0.3)]
)
def test_one_classs_late_or_shifted_positions_leave_no_gap_to_learn_from(fault):
    people = dealt(aerial(0, cutoff=0, noise=0.02, seconds=65))
    alike = measured_alike(load(measured(people, fault)), 30)
    assert alike.changes[0].startswith("AV positions lie back by")
    assert not {"gap", "headway", "rel_speed", "leader_accel"} & set(alike.tracks.signals)


def test_no_real_site_with_one_instrument_is_changed(shared):
    files = [shared / "data/openacc/benchmark.parquet", shared / "data/sites/following.parquet"]
    alike = measured_alike(load(files), 30)
    assert (alike.changes, alike.problem) == ([], None)


def test_a_bend_that_sets_gaps_slightly_at_odds_is_no_blur():
    alike = measured_alike(load(drone(rows=160_000)), "pass")
    assert (alike.changes, alike.problem) == ([], None)


def test_a_gap_that_the_positions_confirm_is_the_drivers():
    table = load(dealt(aerial(0, runs=6, cutoff=0))).rows
    table = table[["recording", "vehicle", "label", "t", "x", "y", "leader", "gap"]]
    longer = 3.0 * (table["label"] == "AV")
    spacing = table.assign(gap=table["gap"] + longer)
    assert "AV gap is longer by" in " ".join(measured_alike(load(spacing), 30).changes)
    back = longer.groupby([table["recording"], table["t"]], observed=True).cumsum()
    assert measured_alike(load(spacing.assign(x=table["x"] - back)), 30).changes == []


def test_readings_too_rare_to_match_are_refused(twins):
    problem = measured_alike(load(measured(twins, FAULTS["all held for 2 s"])), 30).problem
    assert "is read only about every 2" in problem


def test_only_the_site_that_differs_is_changed(twins):
    north = measured(twins, FAULTS["0.3 m of noise in gap"]).assign(site="north")
    south = twins.assign(site="south", recording="s" + twins["recording"])
    tracks = load(pd.concat([north, south]))
    alike = measured_alike(tracks, 30)
    assert [change[:30] for change in alike.changes] == ["At north, AV gap is noisier by"]
    before, after = (t.rows[t.rows["site"] == "south"]["gap"] for t in (tracks, alike.tracks))
    np.testing.assert_array_equal(before, after)


def test_sites_with_one_class_are_left_alone_unless_there_is_nothing_else(drives):
    apart = measured(drives, FAULTS["1 Hz"]).assign(site=lambda table: table["label"])
    assert "no site has both classes" in measured_alike(load(apart), 30).problem
    tracks = load(apart.assign(site=apart["site"] + (apart["vehicle"] % 2).astype(str)))
    assert (alike := measured_alike(tracks, 30)).tracks is tracks
    assert alike.problem is None


@given(
    st.sampled_from([0.5, 2, 5, 12, 40]),
    st.integers(1, 3),
    st.sampled_from(list(FAULTS)),
    st.sampled_from([[], ["gap"], ["leader_speed"], ["gap", "leader_speed"]]),
    st.sampled_from([5, 30, "pass"]),
)
def test_any_small_table_comes_back_whole(drives, seconds, count, fault, lacking, window):
    few = drives[(drives["t"] < seconds) & (drives["vehicle"] < count) & (drives.index < 5200)]
    tracks = load(measured(few, FAULTS[fault]).drop(columns=lacking))
    matched = measured_alike(tracks, window).tracks
    assert matched.bounds[-1] == len(matched)
    assert matched.rows["speed"].between(5, 25).all()
    assert set(matched.segments["label"]) == set(tracks.segments["label"])


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("after", [0, 1])
def test_a_simulations_time_step_and_a_calmer_foot_are_no_instruments(noise, after):
    random, t, human = np.random.default_rng(0), np.arange(650) / 10, np.arange(60) % 2
    leader = 18 + 2 * np.sin(t[:, None] * random.uniform(0.1, 0.4, 60) + random.uniform(0, 6, 60))
    speed, gap, foot = leader.copy(), 1.5 * leader, np.zeros(60)
    for i in range(len(t) - 1):
        foot += -foot / 20 + random.normal(0, 0.01 + 0.09 * human)
        accel = 0.15 * (gap[i] - 1.5 * speed[i]) + 0.6 * (leader[i] - speed[i]) + foot
        speed[i + 1] = speed[i] + accel / 10
        gap[i + 1] = gap[i] + (leader[i] - speed[i + after]) / 10
    signals = {"speed": speed, "leader_speed": leader, "gap": gap}
    rows = pd.DataFrame({name: values.T.ravel() for name, values in signals.items()})
    rows += random.normal(0, noise, rows.shape)
    vehicle = np.arange(60).repeat(len(t))
    rows = rows.assign(vehicle=vehicle, t=np.tile(t, 60), label=np.where(vehicle % 2, "HDV", "AV"))
    alike = measured_alike(load(rows), 30)
    assert (alike.changes, alike.problem) == ([], None)


@pytest.mark.parametrize("fault", ["0.5 s blur of both speeds", "1 Hz"])
def test_a_blur_does_not_hide_a_far_larger_real_difference(drives, fault):
    alike = measured_alike(load(measured(drives, FAULTS[fault])), 30)
    av, hdv = spread(alike.tracks, "accel")
    assert alike.changes
    assert hdv > 1.5 * av


def test_a_few_steady_values_are_no_sign_of_rounding():
    def resting(*values):
        return rounding_of(np.repeat(values, 5))

    assert resting(0, 0.071, 14.2058, 14.2058 + 1e-12) == 0
    assert resting(2.28, 2.47, 2.66, 3.8) == 0
    assert resting(*np.arange(30, 38) / 3.6) == pytest.approx(1 / 3.6, rel=1e-3)


def test_in_the_plane_only_a_drift_beyond_what_weaving_does_is_an_instruments(twins):
    def changes(size, plane):
        rows = measured(twins, smooth_drift(size, 1, "speed"))
        if plane:
            rows = rows.assign(x=twins.groupby(["recording", "vehicle"])["speed"].cumsum() / 10)
            rows["y"] = 10.0 * rows["vehicle"]
        return " ".join(measured_alike(load(rows), 30).changes)

    assert "drifts" in changes(0.025, plane=False)
    assert changes(0.025, plane=True) == ""
    assert "drifts" in changes(0.15, plane=True)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_restless_foot_that_the_gap_confirms_is_no_blur_in_the_other_class(noise):
    random, t, human = np.random.default_rng(0), np.arange(600) / 10, np.arange(80) % 2
    leader = 15 + 2 * np.sin(t[:, None] * random.uniform(0.15, 0.4, 80) + random.uniform(0, 6, 80))
    speed, gap = leader.copy(), 1.5 * leader
    for i in range(len(t) - 1):
        accel = 0.15 * (gap[i] - 1.5 * speed[i]) + 0.5 * (leader[i] - speed[i])
        speed[i + 1] = speed[i] + (accel + random.normal(0, 0.15 + 0.45 * human)) / 10
        gap[i + 1] = gap[i] + (leader[i : i + 2] - speed[i : i + 2]).mean(axis=0) / 10
    rows = pd.MultiIndex.from_product([t, range(80)], names=["t", "vehicle"]).to_frame(index=False)
    rows = rows.assign(speed=speed.ravel(), leader_speed=leader.ravel(), gap=gap.ravel())
    rows = rows.assign(recording="run", label=np.where(rows["vehicle"] % 2, "HDV", "AV"))
    found = measured_alike(load(white(noise, *ALL)(rows, np.random.default_rng(1))), 30)
    assert found.problem is None and "blurred" not in " ".join(found.changes)
