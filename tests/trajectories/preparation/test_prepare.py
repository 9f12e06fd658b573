import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter

from svbrd.errors import InputError
from svbrd.trajectories.preparation.prepare import prepare
from svbrd.trajectories.preparation.smoothing import local_fit
from svbrd.trajectories.table import join
from tests.support.track_files import assert_same, following


def one(t, **columns):
    return pd.DataFrame({"recording": "r", "vehicle": "1", "t": t, **columns})


@given(st.lists(st.integers(11, 40), min_size=1, max_size=4), st.integers(0, 1), st.integers(0, 99))
def test_the_fit_is_savitzky_golay_within_each_run(lengths, derivative, seed):
    runs = [np.random.default_rng(seed + n).normal(size=n) for n in lengths]
    first = np.concatenate([np.arange(n) == 0 for n in lengths])
    expected = [savgol_filter(run, 11, 2, deriv=derivative, delta=0.1) for run in runs]
    got = local_fit(np.concatenate(runs), first, 1.0, derivative)
    np.testing.assert_allclose(got, np.concatenate(expected), atol=1e-9)


@given(st.sampled_from([1, 2, 5, 10, 20, 25, 29.97, 30, 100]), st.floats(0, 1), st.floats(-1, 1))
def test_steady_acceleration_is_exact_at_any_rate_and_phase(rate, phase, accel):
    t = np.arange(int(8 * rate)) / rate + phase
    rows = prepare(one(t, x=15 * t + accel * t**2 / 2)).rows
    np.testing.assert_allclose(np.diff(rows["t"]), 0.1)
    np.testing.assert_allclose(rows["t"] * 10, (rows["t"] * 10).round())
    np.testing.assert_allclose(rows["speed"], 15 + accel * rows["t"], atol=0.005)
    np.testing.assert_allclose(rows["accel"], accel, atol=0.02)


def test_a_left_hand_circle():
    t = np.arange(200) / 10
    rows = prepare(one(t, x=50 * np.sin(t / 5), y=-50 * np.cos(t / 5))).rows.iloc[20:-20]
    np.testing.assert_allclose(rows["speed"], 10, atol=0.02)
    np.testing.assert_allclose(rows["lateral_accel"], 2, atol=0.02)
    np.testing.assert_allclose(rows["accel"], 0, atol=0.01)
    assert rows["heading"].iloc[0] == pytest.approx(np.degrees(0.4), abs=0.01)


def test_following_signals():
    t = np.arange(50) / 10
    row = prepare(one(t, speed=20.0, gap=40 - 2 * t)).rows.iloc[0]
    names = ["leader_speed", "rel_speed", "headway", "inverse_ttc", "leader_accel"]
    assert row[names].tolist() == [18, -2, 2, 0.05, 0]


def test_a_new_leader_is_no_acceleration():
    t = np.arange(60) / 10
    rows = prepare(one(t, speed=20.0, gap=np.where(t < 3, 40.0, 15.0))).rows
    assert set(rows["gap"]) == {40, 15}
    assert set(rows["leader_accel"]) == {0}


@pytest.mark.parametrize(("hole", "segments", "rows"), [(0.5, 1, 44), (1.0, 1, 49), (1.2, 2, 40)])
def test_short_holes_are_bridged_and_long_ones_split(hole, segments, rows):
    t = np.r_[np.arange(20), np.arange(20) + 19 + hole * 10] / 10
    tracks = prepare(one(t, speed=5 + t))
    assert (len(tracks.lengths), len(tracks)) == (segments, rows)
    np.testing.assert_allclose(tracks.rows["accel"], 1)


def test_what_cannot_be_derived_has_no_column():
    tracks = prepare(one(np.arange(20) / 10, speed=0.0, gap=5.0, y=np.nan))
    assert not {"headway", "heading", "lateral_accel", "y"} & set(tracks.rows)


def test_a_measured_signal_wins_only_for_the_vehicles_that_have_it():
    frame = following()
    frame["accel"] = np.where(frame["label"] == "HDV", -3.0, np.nan)
    accel = prepare(frame).rows.groupby("label")["accel"].unique()
    assert (accel["AV"].tolist(), accel["HDV"].tolist()) == ([0.5], [-3.0])


@pytest.mark.parametrize("column", ["speed", "x"])
def test_noise_columns_match_the_error_that_is_left(column):
    t = np.arange(20_000) / 10
    clean = {"speed": np.full(len(t), 15.0), "x": 15 * t}[column]
    noisy = clean + np.random.default_rng(0).normal(0, 0.05, len(t))
    rows = prepare(one(t, **{column: noisy})).rows
    for name in ("speed", "accel", "jerk"):
        assert rows[f"{name}_noise"].iloc[0] == pytest.approx(rows[name].std(), rel=0.1)


def test_every_dropped_row_is_counted_with_its_reason():
    frame = following(seconds=20)
    frame.loc[3, "speed"], frame.loc[5, "t"], frame.loc[7, "vehicle"] = np.inf, np.nan, None
    frame.loc[9, "speed"], frame.loc[11, "t"], frame.loc[13, "speed"] = -1, 5.0, 1e300
    extra = [frame.loc[[20, 21]], frame.loc[[30]].assign(speed=3.0)]
    assert prepare(pd.concat([frame, *extra])).dropped == {
        "no speed or position": 2,
        "a negative speed": 1,
        "no vehicle or recording": 1,
        "no time": 1,
        "other values for the same vehicle and time": 2,
        "an identical row before it": 2,
        "no other sample within 1 s": 1,
    }


def test_ids_that_repeat_between_runs_are_refused():
    with pytest.raises(InputError, match="disagree"):
        prepare(pd.concat([following(), following().assign(speed=3.0)]))


def test_the_input_is_left_as_it_was():
    frame = following()
    prepare(frame)
    pd.testing.assert_frame_equal(frame, following())


@st.composite
def rough_tables(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    t = np.arange(120) / draw(st.sampled_from([5, 10, 25]))
    frames = []
    for vehicle in range(3):
        speed = np.maximum(
            0, draw(st.sampled_from([-9, 0, 10])) + random.normal(0, 0.2, 120).cumsum()
        )
        signals = {"speed": speed, "gap": 5 + random.normal(0, 0.5, 120).cumsum()}
        signals |= {"leader_speed": speed + 1, "accel": random.normal(0, 1, 120)}
        names = ["speed", *draw(st.sets(st.sampled_from(["gap", "leader_speed", "accel"])))]
        holed = {
            n: np.where(random.random(120) < 0.05, np.nan, signals[n]) for n in sorted(set(names))
        }
        label = np.where(random.random(120) < 0.02, "HDV", "AV")
        frames.append(one(t, **holed, label=label).assign(vehicle=str(vehicle)))
    frame = pd.concat(frames)
    return frame[random.random(len(frame)) > draw(st.sampled_from([0, 0.3, 0.7]))]


@given(rough_tables())
def test_order_does_not_matter_and_preparing_twice_changes_nothing(frame):
    tracks = prepare(frame)
    assert_same(prepare(frame.sample(frac=1, random_state=0)), tracks)
    assert_same(prepare(tracks.rows), tracks)


def test_join_fills_in_what_only_some_parts_have():
    first = prepare(following(recording="10").assign(make="a"))
    joined = join([first, prepare(following(recording="9").drop(columns="gap"))])
    assert list(joined.rows["recording"].cat.categories) == ["9", "10"]
    assert joined.segments["make"].isna().tolist() == [False, False, True, True]
    assert joined.segments["gap"].isna().tolist() == [False, False, True, True]
