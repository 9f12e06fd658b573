import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svbrd.trajectories.scene import Lane, Scene
from tests.support.roads import (
    derived,
    drive,
    ease,
    pairs,
    path,
    strip,
    times,
    two_lanes,
)

T = times(0, 15)
X = -190 + 12 * T


def count(flag):
    return int((np.diff(flag, prepend=0) == 1).sum())


def test_a_lane_change_is_flagged_from_start_to_end():
    rows = derived(drive(1, T, X + 3.5j * ease(T, 5, 9)), scene=two_lanes()).loc["1"]
    assert list(rows["lane"][[0, 6.8, 7.2, 15]]) == ["right", "right", "left", "left"]
    flagged = rows.index[rows["lane_change"] == 1]
    assert (flagged[0], flagged[-1]) == pytest.approx((5, 9), abs=0.3)
    assert count(rows["lane_change"]) == 1
    assert rows["lateral_speed"][7] == pytest.approx(3.5 * np.pi / 8, rel=0.03)
    assert (rows["turn"] == 0).all()


def test_riding_the_line_is_no_lane_change():
    y = 1.75 * ease(T, 1, 4) + 0.3 * np.sin(2 * T) - 1.75 * ease(T, 11, 14)
    rows = derived(drive(1, T, X + 1j * y), scene=two_lanes())
    assert set(rows["lane"]) == {"right"}
    assert (rows["lane_change"] == 0).all()
    assert rows["lateral_offset"].to_numpy() == pytest.approx(y, abs=0.02)


def test_crossing_two_lanes_is_two_changes_even_over_a_gap_between_polygons():
    scene = two_lanes(strip("third", -200, 0, 7.3))
    rows = derived(drive(1, T, X + 7.3j * ease(T, 4, 11)), scene=scene)
    assert count(rows["lane_change"]) == 2
    assert rows["lane"].notna().all()


def test_a_lane_that_carries_on_under_a_new_name_is_no_change():
    scene = Scene(lanes=[strip("a", -200, -100, 0), strip("b", -100, 0, 0)])
    rows = derived(drive(1, T, X + 0.5j), scene=scene)
    assert set(rows["lane"]) == {"a", "b"}
    assert (rows["lane_change"] == 0).all()
    named = derived(drive(1, T, X, lane=np.where(X < -100, "a", "b")))
    assert (named["lane_change"] == 0).all()


@pytest.mark.parametrize("without", [(), ("y",)])
def test_a_lane_column_gives_lane_changes_without_its_flicker(without):
    lane = np.where((T > 7) | (T == 2), 2, 1)
    rows = derived(drive(1, T, X + 3.5j * ease(T, 5, 9), lane=lane), without=without).loc["1"]
    assert count(rows["lane_change"]) == rows["lane_change"][7] == 1


@given(
    st.floats(0, 6.3),
    st.floats(0.3, 2.8),
    st.integers(0, 49),
    st.sampled_from([1, -1]),
    st.booleans(),
)
def test_offset_is_to_the_drivers_left_however_a_curved_lane_is_drawn(
    rotation, sweep, first_corner, order, clockwise
):
    centre, arc = 844_000 + 5_673_000j, np.exp(1j * (rotation + np.linspace(0, sweep, 25)))
    ring = np.roll(np.append(61.75 * arc, 58.25 * arc[::-1]), first_corner)[::order]
    scene = Scene(lanes=[Lane(name="bend", polygon=pairs(centre + ring))])
    share = np.linspace(0.02, 0.98, len(T))[:: -1 if clockwise else 1]
    rows = derived(
        drive(1, T, centre + 60.6 * np.exp(1j * (rotation + sweep * share))), scene=scene
    )
    assert set(rows["lane"]) == {"bend"}
    assert rows["lateral_offset"].to_numpy() == pytest.approx(0.6 if clockwise else -0.6, abs=0.15)


@pytest.mark.parametrize(
    "polygon",
    [
        [(-200, -1.75), (3, -1.75), (0, 1.75), (-197, 1.75)],
        [(-230, -1.75), (0, -1.75), (0, 0), (0, 1.75), (-195, 1.75)],
        [(-200, -1.75), (0, -1.75), (1, 0), (0, 1.75), (-90, 1.75), (-200, 1.75), (-200, -1.75)],
    ],
    ids=["slanted ends", "tapered", "pointed and closed"],
)
def test_the_ends_of_a_lane_may_have_any_shape(polygon):
    rows = derived(drive(1, T, X - 0.4j), scene=Scene(lanes=[Lane(name="a", polygon=polygon)]))
    assert rows["lateral_offset"].to_numpy() == pytest.approx(-0.4, abs=0.03)


def test_crossing_a_lane_is_not_being_in_it():
    across = Lane(
        name="NB", approach="NB", polygon=[(-102, -50), (-98, -50), (-98, 50), (-102, 50)]
    )
    rows = derived(drive(1, T, X + 1j), drive(2, T, X + 20j), scene=two_lanes(across))
    assert set(rows.loc["1", "lane"]) == {"right"}
    assert rows.loc["2", ["lane", "lane_change", "lateral_offset"]].isna().all(axis=None)


@pytest.mark.parametrize("radius", [12, -9])
def test_a_turn_is_flagged_along_its_arc(radius):
    along = 5 * T - 25
    turn = derived(drive(1, T, path(along, radius=radius)))["turn"].to_numpy()
    end = abs(radius) * np.pi / 2
    assert turn[(along > 0) & (along < end)].all()
    assert not turn[(along < -6) | (along > end + 6)].any()


def test_a_bend_in_the_road_and_a_jittering_standstill_are_no_turns():
    jitter = np.random.default_rng(0).normal(0, 0.3, (len(T), 2)) @ [1, 1j]
    rows = derived(drive(1, T, path(15 * T, radius=120)), drive(2, T, 50j + jitter))
    assert (rows["turn"] == 0).all()


def test_without_lanes_wander_is_measured_from_the_vehicles_own_course():
    wander = 0.3 * np.sin(2 * np.pi * T / 4)
    braking = 14 * np.minimum(T, 10) - 0.7 * np.minimum(T, 10) ** 2
    rows = derived(
        drive("wanders", T, (500 + wander) * np.exp(-0.024j * T)),
        drive("brakes", T, braking * np.exp(1j)),
        drive("stands", T, 90j),
    )
    offset = rows.loc["wanders", "lateral_offset"].to_numpy()
    assert np.corrcoef(offset, wander)[0, 1] > 0.9
    assert offset.std() == pytest.approx(wander.std(), rel=0.25)
    assert rows.loc["wanders", "lateral_speed"].std() == pytest.approx(0.33, rel=0.2)
    assert rows.loc["brakes", "lateral_offset"].to_numpy() == pytest.approx(0, abs=1e-4)
    assert rows.loc["stands", "lateral_offset"].isna().all()
    assert not {"lane", "lane_change", "signal", "approach"} & set(rows)


@pytest.mark.parametrize("shape", ["chicane", "winding", "bend"])
def test_without_lanes_the_shape_of_the_road_is_not_taken_for_wander(shape):
    t = times(0, 70)
    degrees = {
        "chicane": 35 * (ease(t, 28, 31) - ease(t, 31, 34)),
        "winding": 20 * np.sin(2 * np.pi * np.clip(t - 20, 0, 27) / 9),
        "bend": 25 * ease(t, 30, 34),
    }[shape]
    rows = derived(drive(1, t, np.cumsum(1.5 * np.exp(1j * np.radians(degrees)))))
    lateral = rows[["lateral_offset", "lateral_speed"]]
    assert (lateral.abs().max() < 0.1).all()
    assert lateral[(t < 8) | (t > 60)].notna().all(axis=None)


def test_without_lanes_wide_wander_on_a_straight_road_is_kept():
    wander = 0.6 * np.sin(2 * np.pi * T / 4)
    offset = derived(drive(1, T, 15 * T + 1j * wander))["lateral_offset"].to_numpy()
    assert offset.std() == pytest.approx(wander.std(), rel=0.25)
