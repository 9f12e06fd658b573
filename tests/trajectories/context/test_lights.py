import numpy as np
import pandas as pd
import pytest

from svbrd.trajectories.scene import Scene, StopLine
from tests.support.roads import (
    derived,
    drive,
    path,
    stop_and_go,
    strip,
    times,
    two_lanes,
)


def waits(name, stop, go, y=0.0, radius=None):
    t = times(stop - 6, go + 8)
    return drive(name, t, path(stop_and_go(t, stop, go), y, radius))


def passes(name, when, y=0.0):
    t = times(when - 5, when + 4)
    return drive(name, t, path(12 * (t - when), y))


def states(rows, start, end):
    return set(
        rows["signal"][rows.index.get_level_values("t").to_series().between(start, end).array]
    )


@pytest.mark.parametrize(
    "scene",
    [
        two_lanes(),
        two_lanes(line=((0, 5.25), (0, -1.75))),
        two_lanes(strip("exit", 20, 100, 0, approach="EB")),
        two_lanes(strip("out", -200, 0, 7, approach="EB"), line=((0, -1.75), (0, 9))),
        Scene(stop_lines=[StopLine(approach="EB", line=((0, 9), (0, -1.75)))]),
    ],
    ids=["plain", "reversed", "exit lane", "across both halves", "no lanes"],
)
def test_waiting_is_red_and_pulling_away_is_green_however_the_scene_is_drawn(scene):
    t = times(0, 12)
    rows = derived(waits("me", 6, 26), drive("outbound", t, 40 - 12 * t + 7j), scene=scene)
    me = rows.loc["me"]
    assert me["stop_line_distance"].to_numpy() == pytest.approx(-me["x"], abs=0.05)
    assert set(me["signal"].loc[6:24]) == {"red"}
    assert set(me["signal"].loc[26.5:28]) == {"green"}
    assert set(me["approach"]) == {"EB"}
    assert rows.loc["outbound", ["stop_line_distance", "signal"]].isna().all(axis=None)


def test_a_right_turn_on_red_does_not_flip_the_state():
    turners = [waits(n, 10 + 6 * n, 11 + 6 * n, radius=-8) for n in range(3)]
    assert states(derived(waits("me", 6, 36, y=3.5), *turners, scene=two_lanes()), 6, 34) == {"red"}


def test_a_left_turner_waiting_on_green_does_not_flip_the_state():
    through = [passes(n, 5 + 6 * n) for n in range(5)]
    rows = derived(waits("left", 8, 30, y=3.5, radius=15), *through, scene=two_lanes())
    assert states(rows, 4, 29) == {"green"}


@pytest.mark.parametrize("radius", [-8, 15])
def test_turners_alone_say_nothing(radius):
    assert set(derived(waits(1, 6, 20, radius=radius), scene=two_lanes())["signal"]) == {"unknown"}


def test_one_runner_of_the_red_is_outvoted():
    rows = derived(waits("me", 6, 40), passes("runner", 22, y=3.5), scene=two_lanes())
    assert states(rows, 6, 38) == {"red"}


def test_yellow_lies_between_the_last_to_go_and_the_first_to_stop():
    rows = derived(
        *(passes(n, 5 + 3 * n) for n in range(6)), waits("me", 24, 50), scene=two_lanes()
    )
    seen = rows.loc["me", "signal"]
    assert (states(rows, 4, 16), seen[20], seen[24]) == ({"green"}, "yellow", "red")


def test_crossing_traffic_means_red():
    north = StopLine(approach="NB", line=((13, -15), (17, -15)))
    scene = Scene(stop_lines=[*two_lanes().stop_lines, north])
    t = times(-5, 4)
    crossing = [drive(n, t + 8 + 4 * n, 15 - 15j + 12j * t) for n in range(5)]
    rows = derived(waits("left", 6, 30, radius=15), *crossing, scene=scene)
    assert set(rows.loc["left", "signal"].loc[7:24]) == {"red"}


def test_each_of_two_stop_lines_governs_its_own_segment_of_road():
    lines = [StopLine(approach=name, line=((x, -2), (x, 2))) for name, x in (("A", 0), ("B", 200))]
    t = times(0, 30)
    me = derived(drive(1, t, 10 * t - 50 + 0j), scene=Scene(stop_lines=lines)).loc["1"]
    assert list(me["stop_line_distance"][[0, 7, 15, 30]]) == pytest.approx(
        [50, -20, 100, -50], abs=1e-3
    )
    assert list(me["approach"][[7, 15]]) == ["A", "B"]


def test_a_measured_signal_wins_and_measured_distances_need_no_scene():
    table = waits(1, 6, 26)
    assert set(derived(table.assign(signal="green"), scene=two_lanes())["signal"]) == {"green"}
    rows = derived(table.assign(approach="EB", stop_line_distance=-table["x"]))
    assert states(rows, 6, 24) == {"red"}


def test_one_recording_does_not_vote_in_another():
    other = pd.concat([passes(n, 5 + 3 * n) for n in range(7)]).assign(recording="b")
    rows = derived(waits("me", 6, 26), other, scene=two_lanes())
    assert np.unique(rows.loc["me", "signal"].loc[6:24]) == ["red"]


def test_a_queue_behind_a_blocked_junction_is_not_taken_for_red():
    north = StopLine(approach="NB", line=((13, -15), (17, -15)))
    scene = Scene(stop_lines=[*two_lanes().stop_lines, north])
    t = times(0, 68)
    stranded = drive("stranded", t, 15 - 15j + 1j * path(stop_and_go(t, 6, 60, at=12), radius=15))
    rows = derived(waits("me", 10, 64), stranded, scene=scene)
    assert set(rows.loc["me", "signal"].loc[12:55]) == {"unknown"}
