"""A dropout that was filled in reads as the hole that it was; steady driving stays."""

import numpy as np
import pandas as pd
import pytest

import svbrd
from tests.support.followers import followers
from tests.support.instruments import ALL, white

SMOOTH = followers(recordings=2, seconds=90).query("label == 'HDV'")
NOISY = white(0.03, *ALL)(SMOOTH, np.random.default_rng(0))
FILLS = {"held": lambda values: values.ffill(), "interpolated": lambda values: values.interpolate()}


def with_dropouts(rows, names, fill=lambda values: values):
    lost = rows[list(names)].mask((rows["t"] % 30).between(10, 20), axis=0)
    return rows.assign(**fill(lost))


@pytest.mark.parametrize("rows", [SMOOTH, NOISY], ids=["smooth", "noisy"])
@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("names", [ALL, ALL[1:], ALL[:1]])
def test_a_filled_dropout_is_left_out_and_counted(rows, fill, names):
    hole, filled = (svbrd.load(with_dropouts(rows, names, *how)) for how in ([], [FILLS[fill]]))
    for name in names:
        assert filled.known(name).sum() == pytest.approx(hole.known(name).sum(), rel=0.06)
    assert (
        filled.dropped[f"a filled-in {names[0]}" + " (that value only)" * (len(names) == 2)] > 880
    )


@pytest.mark.parametrize("fill", FILLS)
def test_so_is_one_in_positions(fill):
    rows = NOISY[["recording", "vehicle", "t"]].assign(y=NOISY["gap"] / 50 + 4 * NOISY["vehicle"])
    rows["x"] = NOISY.groupby("vehicle")["speed"].cumsum() / 10
    tracks = svbrd.load(with_dropouts(rows, ["x", "y"], FILLS[fill]))
    assert len(tracks.lengths) == 12 and tracks.dropped["a filled-in position"] > 880


@pytest.mark.parametrize(
    "speed",
    [
        (NOISY["speed"] * 3.6).round() / 3.6,
        SMOOTH["speed"].round(1),
        SMOOTH["speed"].clip(14, 15),
        np.interp(SMOOTH["t"], [0, 10, 20, 40, 45, 70, 80], [5, 5, 12, 12, 9, 9, 20]),
        15 + 3 * np.exp(-SMOOTH["t"]) * np.cos(SMOOTH["t"]),
    ],
    ids=["whole km/h", "rounded", "at its limits", "ramps", "settling"],
)
def test_steady_driving_is_not_taken_for_one(speed):
    assert not svbrd.load(SMOOTH[["vehicle", "t"]].assign(speed=speed)).dropped


@pytest.mark.parametrize("decimals", [3, 9])
def test_nor_is_a_restless_car_at_its_set_speed_or_its_hardest_acceleration(decimals):
    random, t = np.random.default_rng(0), np.arange(3000) / 10
    speed = [22.0]
    for wanted in 19 + 6 * np.sin(t[1:] / 5):
        step = np.clip(wanted - speed[-1] + random.normal(0, 0.2), -4, 0.8) / 10
        speed.append(min(speed[-1] + step, 20))
    rows = pd.DataFrame({"vehicle": 1, "t": t, "speed": np.round(speed, decimals)})
    assert (rows["speed"] == 20).mean() > 0.2 and not svbrd.load(rows).dropped


def test_a_gap_that_stays_at_a_radars_limit_is_missing():
    gap = SMOOTH["gap"] + 8 * np.sin(SMOOTH["t"] / 6)
    leader = SMOOTH["leader_speed"] + 8 / 6 * np.cos(SMOOTH["t"] / 6)
    tracks = svbrd.load(SMOOTH.assign(gap=gap.clip(upper=21), leader_speed=leader))
    assert tracks.dropped["a filled-in gap (that value only)"] > 0.8 * (gap > 21).sum()


@pytest.mark.parametrize("fill", FILLS)
def test_people_whose_dropouts_were_filled_are_not_called_avs(shared, fill):
    only = [("site", "==", "ngsim_i80")]
    rows = pd.read_parquet(shared / "data/sites/following.parquet", filters=only)[:60_000]
    lost = rows[list(ALL)].mask(rows.groupby("recording").cumcount() % 300 >= 100, axis=0)
    rows = rows.assign(**lost.groupby(rows["recording"]).transform(FILLS[fill]))
    verdicts = svbrd.classify(rows, library="car-following", per="vehicle")["verdict"]
    assert (verdicts == "AV").mean() < 0.03
