import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.roads import derived, drive, ease, times, two_lanes

T = times(0, 10)
X = -190 + 10 * T


@given(st.floats(0, 6.3))
def test_the_leader_is_the_nearest_in_line_whichever_way_the_road_runs(angle):
    cars = {"me": X, "ahead": X + 30 + T, "beyond": X + 70, "beside": X + 12 + 3.5j}
    cars["oncoming"] = -120 - 10 * T - 1.5j
    me = derived(*(drive(v, T, p * np.exp(1j * angle)) for v, p in cars.items())).loc["me"]
    assert set(me["leader"]) == {"ahead"}
    assert me["gap"].to_numpy() == pytest.approx(25.5 + T)
    assert me["leader_speed"].to_numpy() == pytest.approx(11)
    assert me["headway"][0] == pytest.approx(2.55)


def test_a_leader_is_followed_round_a_bend():
    def car(name, lead, radius):
        return drive(name, T, radius * np.exp(1j * (10 * T + lead) / 100))

    me = derived(car("me", 0, 100), car("ahead", 35, 100), car("outside", 25, 103.5)).loc["me"]
    assert set(me["leader"]) == {"ahead"}


def test_gap_is_bumper_to_bumper_and_missing_without_a_leader():
    rows = derived(drive("car", T, X, length=4), drive("bus", T, X + 30, length=12))
    assert rows.loc["car", "gap"].to_numpy() == pytest.approx(22)
    assert set(rows.loc["car", "leader_length"]) == {12}
    assert rows.loc["bus", ["leader", "gap", "leader_speed"]].isna().all(axis=None)


def test_a_cut_in_takes_over_as_it_crosses_the_line():
    cutting = drive("cuts", T, X + 15 + 3.5j * (1 - ease(T, 3.5, 7.5)))
    rows = derived(drive("me", T, X), drive("far", T, X + 50), cutting, scene=two_lanes())
    assert list(rows.loc["me", "leader"][[0, 5.3, 5.7, 10]]) == ["far", "far", "cuts", "cuts"]


def test_a_leader_leads_exactly_while_it_is_seen():
    seen = times(2.3, 6.6)
    me = derived(drive("me", T, X), drive("brief", seen, -170 + 10 * seen)).loc["me"]
    assert list(me.index[me["leader"].notna()]) == list(seen)


def test_a_queue_that_never_moves_faces_its_stop_line():
    rows = derived(drive(1, T, -3 + 0j), drive(2, T, -10 + 0j), scene=two_lanes())
    assert set(rows.loc["2", "leader"]) == {"1"}
    assert rows.loc["2", "stop_line_distance"].to_numpy() == pytest.approx(10)


@pytest.mark.parametrize("way", [1, -1])
def test_distance_along_the_road_and_a_lane_are_enough(way):
    cars = [("me", 0, 1), ("beside", 10, 2), ("ahead", 120, 1)]
    rows = derived(*(drive(v, T, way * (X + d), lane=n) for v, d, n in cars), without=["y"])
    assert set(rows.loc["me", "leader"]) == {"ahead"}
    assert rows.loc["me", "gap"].to_numpy() == pytest.approx(115.5)
    assert rows.loc["beside", "leader"].isna().all()


def test_a_named_leader_wins_over_a_nearer_vehicle():
    rows = derived(drive(1, T, X, leader=3), drive(2, T, X + 10, leader=99), drive(3, T, X + 40))
    assert rows.loc["1", "gap"].to_numpy() == pytest.approx(35.5)
    assert rows.loc["2", "gap"].isna().all()


def test_a_named_leader_gives_its_speed_without_positions():
    half = times(5, 10)
    cars = drive(1, T, 0j, speed=9.0, leader=2), drive(2, half, 0j, speed=11.0)
    rows = derived(*cars, without=["x", "y"])
    assert rows.loc["1", "leader_speed"].loc[5:].to_numpy() == pytest.approx(11)
    assert rows.loc["1", "leader_speed"].loc[:4.9].isna().all()
    assert not {"gap", "density"} & set(rows)


def test_a_measured_gap_is_not_paired_with_a_guessed_leader():
    rows = derived(drive(1, T, X, gap=8.0), drive(2, T, X + 60 + 3 * T, gap=8.0))
    assert rows.loc["1", "leader_speed"].to_numpy() == pytest.approx(10)
    assert "leader" not in rows


def test_recordings_are_never_mixed():
    rows = derived(drive(1, T, X, "a"), drive(2, T, X + 20, "b"))
    assert not {"leader", "gap", "density"} & set(rows)
    named = derived(drive(1, T, X, "a", leader=2), drive(2, T, X + 20, "b"))
    assert "gap" not in named


def test_density_counts_the_lane_50_m_each_way():
    platoon = [drive(n, T, X + 20 * n) for n in range(7)]
    rows = derived(*platoon, drive(9, T, X + 60 + 3.5j))
    assert list(rows["density"].xs(5.5, level="t")) == [30, 40, 50, 50, 50, 40, 30, 10]


def test_a_crowded_instant_agrees_with_sorting_each_lane():
    rng, t = np.random.default_rng(0), times(0, 1)
    cars = pd.DataFrame({"lane": rng.integers(6, size=900), "x": rng.permutation(900) * 3.0})
    rows = derived(*(drive(n, t, c.x + 10 * t + 3.5j * c.lane) for n, c in cars.iterrows()))
    spacing = -cars.sort_values("x").groupby("lane")["x"].diff(-1).sort_index()
    gap = rows["gap"].xs(0.5, level="t").to_numpy()
    assert gap == pytest.approx(spacing.where(spacing.between(5, 100)) - 4.5, nan_ok=True)
