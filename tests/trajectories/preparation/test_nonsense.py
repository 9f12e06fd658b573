"""Numbers that no road traffic gives stop a command or are left out, and it always says so."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svbrd.errors import InputError
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.source import load
from tests.support.followers import followers
from tests.support.planted import wander

SPEEDS = ["speed", "leader_speed"]


@pytest.fixture(scope="module")
def drives():
    return followers(recordings=4, vehicles=4, seconds=60)


def scaled(frame, names, factor):
    return frame.assign(**{name: (frame[name] * factor).round(6) for name in names})


def with_positions(frame):
    along = frame.groupby(["recording", "vehicle"])["speed"].cumsum() / 10
    return frame.drop(columns=["gap", "leader_speed"]).assign(x=along, y=frame["vehicle"] * 9.0)


@pytest.mark.parametrize(
    ("names", "factor", "cause"),
    [
        (["t"], 10, "frame numbers. If so, pass --column t=t:10fps"),
        (["t"], 1 / 60, "t=t:min"),
        (["t"], 2.5, "Check the units and the clock"),
        (SPEEDS, 3.6, "km/h"),
        (SPEEDS, 2.237, "speed=speed:mph --column leader_speed=leader_speed:mph"),
        (["leader_speed"], 3.6, "leader_speed=leader_speed:km/h"),
        (["speed"], 2.237, "speed=speed:mph"),
        (["gap"], 3.281, "gap=gap:ft"),
    ],
)
def test_a_wrong_unit_or_clock_stops_with_its_likely_cause(drives, names, factor, cause):
    with pytest.raises(InputError, match=cause):
        load(scaled(drives, names, factor))


def test_other_columns_that_disagree_stop_too(drives):
    with pytest.raises(InputError, match="swapped"):
        load(drives.rename(columns={"speed": "leader_speed", "leader_speed": "speed"}))
    with pytest.raises(InputError, match="positions that disagree"):
        load(scaled(with_positions(drives), ["t"], 2))
    in_g = load(drives).rows[["recording", "vehicle", "t", "speed", "accel"]]
    with pytest.raises(InputError, match="accel=accel:g"):
        load(scaled(in_g, ["accel"], 1 / 9.81))


@pytest.mark.parametrize("name", ["leader_speed", "accel"])
def test_a_column_filled_with_a_copy_or_zeros_stops(drives, name):
    filling = {"leader_speed": drives["speed"], "accel": 0.0}[name]
    with pytest.raises(InputError, match=f"all zeros or a copy. If so, pass --column {name}=."):
        load(drives.assign(**{name: filling}))


def test_the_option_that_the_message_names_gives_the_right_table(cli, drives):
    scaled(drives, ["t"], 10).to_csv("frames.csv", index=False)
    assert "--column t=t:10fps" in cli("convert", "frames.csv", "--out", "a.csv", status=1).err
    cli("convert", "frames.csv", "--out", "a.csv", "--column", "t=t:10fps")
    np.testing.assert_allclose(pd.read_csv("a.csv")["accel"], load(drives).rows["accel"], atol=1e-5)


def test_one_recording_in_the_wrong_unit_is_left_out_and_counted():
    frame = followers(recordings=6, vehicles=4, seconds=60)
    bad = frame["recording"] == "run3"
    tracks = load(pd.concat([frame[~bad], scaled(frame[bad], ["gap"], 3.281)]))
    assert tracks.dropped == {"gaps that disagree with speeds and times": bad.sum()}
    assert (tracks.lost, tracks.vehicles) == (4, 20)


@pytest.mark.parametrize("seed", range(3))
def test_a_poor_instrument_is_not_nonsense(drives, seed):
    random, count = np.random.default_rng(seed), len(drives)
    noisy = drives.assign(
        speed=(drives["speed"] * 1.03 * 3.6 + random.normal(0, 1, count)).round() / 3.6,
        leader_speed=drives["leader_speed"] + 0.4 * wander(random, count, 3),
        gap=drives["gap"] + random.normal(0, 0.7, count),
    )
    assert not load(noisy).dropped
    assert not load(noisy[::10]).dropped


@pytest.mark.parametrize("rows", [[300], [0], [599], [300, 301, 302], [100, 104]])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("speed", value) for value in (999, 60, 0)),
        *(("leader_speed", value) for value in (999, -1, 0, -999)),
        *(("gap", value) for value in (999, 150, 1e9)),
    ],
)
def test_a_spike_is_counted_and_leaves_no_trace(drives, name, value, rows):
    clean = drives[:1200]
    spiked = clean.copy()
    spiked.loc[rows, name] = value
    got = load(spiked)
    assert got.dropped.total() == rows[-1] - rows[0] + 1
    assert "impossible" in next(iter(got.dropped))
    both = got.rows.merge(load(clean).rows, on=["recording", "vehicle", "t"])
    for signal in ("speed", "accel", "gap", "leader_accel"):
        assert (both[f"{signal}_x"] - both[f"{signal}_y"]).abs().max() < 0.05


def test_a_position_that_leaps_goes_if_it_comes_back_and_splits_the_track_if_not(drives):
    frame = with_positions(drives[:600]).drop(columns="speed")
    frame.loc[200, "y"] += 6
    frame.loc[400:, "x"] += 40
    tracks = load(frame)
    assert tracks.dropped == {"an impossible position": 1}
    assert tracks.lengths.tolist() == [400, 200]
    assert tracks.rows["accel"].abs().max() < 2


def test_a_long_run_of_nothing_ahead_is_no_gap(drives):
    frame = drives[:600].copy()
    frame.loc[100:399, "gap"] = 255
    tracks = load(frame)
    assert tracks.dropped == {"an impossible gap (that value only)": 300}
    assert tracks.rows["gap"].max() < 100


def test_walking_and_a_constant_with_noise_are_not_driving(drives):
    frame = drives[:2400].drop(columns=["gap", "leader_speed"])
    frame.loc[:599, "speed"] /= 10
    frame.loc[600:1199, "speed"] = np.random.default_rng(0).normal(20, 0.2, 600)
    frame.loc[1200:1799, "speed"] = 20.0
    assert load(frame).driven.tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("names", "factor", "cause"),
    [
        (["t"], 10, "frame numbers"),
        (["t"], 1 / 60, "sports car"),
        (["speed"], 100, "too high for m/s"),
        (["speed"], 3.281, "sports car"),
        (["speed"], 0.1, "people walking"),
    ],
)
def test_speeds_alone_must_be_like_traffic_unless_their_unit_is_stated(
    drives, names, factor, cause
):
    alone = drives.drop(columns=["gap", "leader_speed"]).assign(speed=lambda f: 3 * f["speed"] - 34)
    assert not load(alone[::10]).dropped
    with pytest.raises(InputError, match=cause):
        load(scaled(alone, names, factor))
    assert len(load(scaled(alone, names, factor).rename(columns={"speed": "speed (m/s)"})))


def test_frames_at_a_low_rate_stop_where_no_leader_speed_checks_the_clock(cli, drives):
    rows = drives.drop(columns="leader_speed")[::5]
    rows.assign(t=(rows["t"] * 2).round()).to_csv("a.csv", index=False)
    assert "frame numbers" in cli("convert", "a.csv", "--out", "b.csv", status=1).err
    cli("convert", "a.csv", "--out", "b.csv", "--column", "t=t:2fps")


def stop_and_go(top, accel, brake, gap=2.5, vehicles=4):
    """Vehicles that speed up to `top`, cruise, brake and stand, as their leaders do."""
    t = np.arange(900) / 10
    knots = np.cumsum([0, top / accel, 8, top / brake, 6])
    speed = np.interp(t % knots[-1], knots, [0, top, top, 0, 0])
    one = {"t": t, "speed": speed, "leader_speed": speed, "gap": gap}
    return pd.concat([pd.DataFrame({"vehicle": i, **one}) for i in range(vehicles)])


def abreast(lanes=3, width=3.6):
    """A slow queue on straight lanes, in which nothing but the lanes shows the unit."""
    vehicle, step = np.divmod(np.arange(30 * 200), 200)
    x = vehicle // lanes * 9 + vehicle % lanes * 2 + step * 0.4 + np.sin(step / 40)
    return pd.DataFrame({"vehicle": vehicle, "t": step / 10, "x": x, "y": vehicle % lanes * width})


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (stop_and_go(8, 1.0, 1.5, gap=2), "speed up by 3.3 m/s2"),
        (stop_and_go(7, 0.8, 1.5), "stop 8 m behind their leaders"),
        (stop_and_go(4, 0.4, 1).assign(leader_length=lambda f: 4 + f["vehicle"] / 4), "leaders"),
        (abreast(), "lanes are 11.8 apart"),
    ],
    ids=["speeding up", "queue", "lengths", "lanes"],
)
def test_slow_driving_wholly_in_feet_stops_and_the_options_restore_it(cli, frame, cause):
    lengths = frame.columns.drop(["vehicle", "t"])
    scaled(frame, lengths, 1 / 0.3048).to_csv("feet.csv", index=False)
    with pytest.raises(InputError, match=cause) as stop:
        load("feet.csv")
    options = re.search("as in (.*); or", str(stop.value))[1].split()
    cli("convert", "feet.csv", "--out", "a.csv", *options)
    np.testing.assert_allclose(pd.read_csv("a.csv")["speed"], load(frame).rows["speed"], atol=1e-4)


def test_other_signs_of_a_wrong_unit(drives):
    gentle = stop_and_go(9, 0.3, 1, gap=10)
    in_kmh = scaled(gentle, SPEEDS, 3.6).drop(columns="leader_speed")
    with pytest.raises(InputError, match=r"follow at 0\.\d+ s.*speed=speed:km/h"):
        load(in_kmh)
    with pytest.raises(InputError, match="whole numbers"):
        load(in_kmh.drop(columns="gap").round({"speed": 0}))
    with pytest.raises(InputError, match="mph and feet"):
        load(scaled(scaled(drives, SPEEDS, 2.237), ["gap"], 3.281))
    with pytest.raises(InputError, match="vx=vx:km/h --column vy=vy:km/h"):
        load(abreast().assign(vx=4 * 3.6, vy=0.0))
    t = np.arange(600) / 10
    circle = pd.DataFrame(
        {"vehicle": 1, "t": t, "x": 25 * np.cos(t * 0.4), "y": 25 * np.sin(t * 0.4)}
    )
    with pytest.raises(InputError, match="take bends"):
        load(scaled(circle, ["x", "y"], 3.281))
    assert len(load(circle)) == 600


@pytest.mark.parametrize(
    "frame",
    [
        stop_and_go(30, 2.6, 9.5),
        stop_and_go(14, 3.0, 9, gap=6),
        stop_and_go(42, 0.8, 6, gap=10),
        stop_and_go(22, 0.5, 3).assign(length=16.5, width=2.5, leader_length=16.5),
        abreast(width=10),
    ],
    ids=["emergency stops", "brisk in town", "motorway", "trucks", "parallel roads"],
)
def test_hard_driving_in_si_units_is_read(frame):
    assert not load(frame).dropped
    assert not load(frame.drop(columns=["gap", "leader_speed"], errors="ignore")).dropped


def test_empty_speeds_are_no_sign_of_a_wrong_unit(drives):
    holed = drives.assign(speed=drives["speed"].mask(drives.index % 50 < 8))
    assert set(load(holed).dropped) == {"no speed or position"}


@pytest.mark.parametrize(
    "command",
    [
        "convert --out out.csv",
        "classify --library car-following --out out.csv",
        "explain --library car-following --vehicle 0 --recording run1",
        "evaluate --library car-following --json",
        "discover --test-share 0",
        "style",
    ],
)
def test_every_command_says_once_what_it_dropped(cli, caplog, command):
    frame = followers(recordings=8, vehicles=2)
    frame.loc[frame["recording"] == "run0", "speed"] = np.nan
    frame.to_csv("data.csv", index=False)
    name, *options = command.split()
    with contextlib.suppress(AssertionError):  # it may go on to refuse so little data
        cli(name, "data.csv", *options)
    told = "Left out 800 rows with no speed or position. 2 of 16 vehicles have no row left."
    assert caplog.text.count(told) == 1


def test_vehicles_with_no_label_are_counted(caplog, drives):
    labelled(load(drives.assign(label=drives["label"].mask(drives["vehicle"] == 0))))
    assert "Left out 4 of 16 vehicles, which have no 'label'" in caplog.text


def test_tracks_outside_the_scene(cli, caplog, drives):
    lane = "[[lanes]]\nname = 'a'\npolygon = [[0, {0}], [900, {0}], [900, {1}], [0, {1}]]"
    with_positions(drives).to_csv("data.csv", index=False)
    Path("near.toml").write_text(lane.format(-2, 2))
    Path("far.toml").write_text(lane.format(500, 504))
    cli("convert", "data.csv", "--scene", "near.toml", "--out", "a.csv")
    assert "12 of 16 vehicles are never within the scene" in caplog.text
    ran = cli("convert", "data.csv", "--scene", "far.toml", "--out", "b.csv", status=1)
    assert "No vehicle is within the scene" in ran.err


def test_positions_by_frame_number_stop_even_in_a_queue(drives):
    rows = with_positions(drives.assign(speed=drives["speed"] * (drives["t"] > 25)))
    with pytest.raises(InputError, match="--column t=t:25fps"):
        load(scaled(rows.drop(columns="speed"), ["t"], 10))


@pytest.mark.parametrize("value", [np.inf, 1e308])
def test_an_absurd_value_beside_the_speed_is_counted(drives, value):
    rows = drives[:600].copy()
    rows.loc[[100, 300], "gap"] = value
    assert load(rows).dropped == {"an impossible gap (that value only)": 2}


def test_no_real_data_is_nonsense(shared):
    for name in ("sites/following.parquet", "ngsim", "openacc/original", "formats/cats"):
        assert load(shared / "data" / name).dropped.total() < 10


@pytest.mark.parametrize("seconds", [81, 121, 201])
def test_a_gap_that_is_read_once_a_second_is_no_wrong_unit(seconds):
    rows = followers(seconds=seconds)
    held = rows["gap"].where(rows.index % 10 == 0).ffill()
    assert load(rows.assign(gap=held)).vehicles == 24
