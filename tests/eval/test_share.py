import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svbrd.api.calibrate import calibrate
from svbrd.api.discover import discover
from svbrd.api.share import share
from svbrd.eval import share as model
from svbrd.eval.share import estimate_share
from svbrd.rules.trust import Tally
from tests.support.planted import planted
from tests.support.track_files import stated

CLASSES = ("AV", "HDV")


def tallies(hits, alarms, vehicles=50):
    """A recording for each rate, of vehicles seen for one window."""
    return [
        Tally(label=label, vehicles=vehicles, votes=votes, squares=votes, seconds=30)
        for label, rates in zip(CLASSES, (hits, alarms), strict=True)
        for votes in np.multiply(rates, vehicles)
    ]


def votes(mean, count=1000):
    return (np.arange(count) < round(mean * count)) * 1.0


def width(found):
    return found.interval[1] - found.interval[0]


STEADY = tallies([0.8] * 20, [0.2] * 20)


def test_the_correction_as_worked_on_paper():
    found = estimate_share(votes(0.1 * 0.8 + 0.9 * 0.2), STEADY, CLASSES)
    assert found.share == pytest.approx(0.1, abs=0.01)
    assert found.interval[0] < 0.1 < found.interval[1] < 0.26
    assert [error.rate for error in found.errors] == pytest.approx([0.2, 0.2], abs=0.01)


def test_every_source_of_doubt_widens_the_interval():
    sure = width(estimate_share(votes(0.5), STEADY, CLASSES))
    uneven = tallies([0.65, 0.95] * 10, [0.05, 0.35] * 10)
    assert width(estimate_share(votes(0.5, 40), STEADY, CLASSES)) > 1.5 * sure
    assert width(estimate_share(votes(0.5), tallies([0.8] * 2, [0.2] * 2), CLASSES)) > 1.5 * sure
    assert width(estimate_share(votes(0.5), uneven, CLASSES)) > 1.5 * sure


def test_several_sites_or_local_humans_tell_a_smaller_share_from_zero():
    uneven = tallies([0.6, 0.95] * 3, [0.05, 0.4] * 3)
    assert estimate_share(votes(0.45), uneven, CLASSES).share is None
    assert estimate_share(votes(0.45), uneven, CLASSES, sites=[0.1] * 10).share
    local = tallies([], [0.1] * 4)
    assert 0.3 < estimate_share(votes(0.45), uneven, CLASSES, local=local).share < 0.7
    assert estimate_share(votes(0.1), uneven, CLASSES, local=local).share is None


def test_few_vehicles_without_an_error_are_no_perfect_library():
    found = estimate_share(votes(0.1), tallies([1, 1], [0, 0], vehicles=4), CLASSES)
    assert found.interval[0] == 0


def test_unjudged_vehicles_may_be_anything():
    found = estimate_share(np.append(votes(0.5), [np.nan] * 250), STEADY, CLASSES)
    low, high = found.judged_interval
    assert found.judged_interval == estimate_share(votes(0.5), STEADY, CLASSES).interval
    assert found.interval == pytest.approx((0.8 * low, 0.8 * high + 0.2))


@given(st.floats(0.2, 0.8))
def test_the_interval_holds_the_estimate_and_never_shrinks_to_a_point(mean):
    found = estimate_share(votes(mean), STEADY[15:25], CLASSES)
    assert (found.share is None) == (found.interval[0] == 0)
    assert 0 <= found.interval[0] <= (found.share or 0) <= found.interval[1] <= 1 + 1e-12
    assert width(found) > 0.05


def test_the_interval_holds_when_simulated_recordings_differ(monkeypatch):
    monkeypatch.setattr(model, "_DRAWS", 2000)
    random, held, widths = np.random.default_rng(0), [], []
    for true in np.linspace(0.05, 0.8, 150):
        hit, alarm = random.beta(34, 6, 5), random.beta(8, 32, 5)  # the last is the traffic's
        measured = (random.binomial(30, rates[:4]) / 30 for rates in (hit, alarm))
        seen = random.random(300) < true * hit[4] + (1 - true) * alarm[4]
        found = estimate_share(seen * 1.0, tallies(*measured, vehicles=30), CLASSES)
        held.append(found.interval[0] <= true <= found.interval[1])
        widths.append(width(found))
    assert np.mean(held) > 0.92
    assert np.mean(widths) < 0.5


@pytest.mark.parametrize(
    ("measured", "mean", "message"),
    [
        (tallies([0.5, 0.55], [0.5, 0.45]), 0.5, "not clearly better than chance"),
        (tallies([0.2] * 5, [0.8] * 5), 0.5, "not clearly better than chance"),
        (tallies([0.9] * 5, []), 0.5, "error rate on HDV vehicles has not been measured"),
        (STEADY, 0.0, "No share would give these verdicts"),
        (STEADY, 0.21, "cannot be told from zero"),
    ],
)
def test_no_number_without_grounds(measured, mean, message):
    found = estimate_share(votes(mean), measured, CLASSES)
    assert found.share is None and message in found.reason


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """A database from 20 s passes, and its data."""
    db, data = tmp_path_factory.mktemp("share") / "rules.db", planted(vehicles=12, seconds=20)
    discover(data, db=db, test_share=0.5)
    return db, data


def traffic(seconds=20, seed=1):
    """80 simulated vehicles, of which 20 are AVs."""
    data = planted(recordings=6, vehicles=20, seconds=seconds, seed=seed)
    return data[~data["recording"].str.endswith(("-2", "-4"))].drop(columns="label")


def test_the_share_of_unlabelled_traffic(cli, learned):
    traffic().assign(source="simulated").to_csv("road.csv", index=False)
    found = cli("share", "road.csv", "--db", learned[0], "--json").json
    assert (found["label"], found["vehicles"], found["simulated"]) == ("AV", 80, True)
    assert found["share"] == pytest.approx(0.25, abs=0.08)
    assert found["interval"][0] < 0.25 < found["interval"][1] < 0.6
    assert [(e["vehicles"], e["recordings"]) for e in found["errors"]] == [(36, 3)] * 2
    shown = cli("share", "road.csv", "--db", learned[0]).out
    assert f"AV share of 80 vehicles: {found['share']:.0%}" in shown
    assert "SIMULATED" in shown


def test_what_the_library_learned_from_is_neither_traffic_nor_a_measure(learned):
    db, data = learned
    renamed = data.assign(recording="copy of " + data["recording"])
    found = share(renamed, db=db, labelled=renamed)
    assert (found.vehicles, found.learned_from) == (72, 72)
    assert found.errors == share(traffic(), db=db).errors


def test_error_rates_of_long_passes_are_measured_again_for_short_ones(learned):
    db, data = learned
    assert "cannot judge 80 of the 80" in share(traffic(6), db=db).reason
    short, long = share(traffic(6), db=db, labelled=data), share(traffic(), db=db)
    assert sum(e.rate for e in short.errors) > sum(e.rate for e in long.errors)
    assert short.interval[0] < 0.25 < short.interval[1]
    assert "seen for as long" in share(traffic(40), db=db, labelled=data).reason


def test_vehicles_without_a_verdict_are_counted_with_their_reason(cli, learned):
    parked = traffic(seed=2).assign(speed=0.0)
    few = parked[parked["recording"] == "run2-0"]
    pd.concat([traffic(), few]).to_csv("road.csv", index=False)
    assert "20: too short, or at a standstill" in cli("share", "road.csv", "--db", learned[0]).out


def test_no_share_of_traffic_from_elsewhere_or_with_many_vehicles_lost(cli, learned):
    stated(traffic()).assign(site="south").to_csv("south.csv", index=False)
    found = cli("share", "south.csv", "--db", learned[0], "--json").json
    assert found["share"] is None and "not from where" in found["reason"]
    assert "no estimate" in cli("share", "south.csv", "--db", learned[0]).out
    rows = traffic()
    lost = rows.assign(speed=rows["speed"].mask(rows["recording"] == "run1-0"))
    assert "dropped 20 vehicles" in share(lost, db=learned[0]).reason
    for column in ("recording", "vehicle"):
        nameless = rows.assign(**{column: rows[column].mask(rows["recording"] == "run1-0")})
        assert "Reading dropped" in share(nameless, db=learned[0]).reason


def test_a_library_of_several_sites_needs_no_test_data():
    data = planted(recordings=16, vehicles=12, seconds=20)
    sites = data["recording"].str[5:].astype(int) // 2
    discover(data.assign(site="site " + sites.astype(str)), test_share=0)
    found = share(stated(traffic()).assign(site="new"))
    assert found.measured_on == "left-out sites" and found.errors[0].recordings == 8
    assert 0 < found.interval[0] < 0.25 < found.interval[1]
    calibrate(planted(recordings=4, vehicles=20, seconds=20, seed=2).assign(site="new"))
    local = share(traffic().assign(site="new"))
    assert local.errors[1].vehicles == 40 and local.interval[0] < 0.25 < local.interval[1]


def test_a_library_without_a_test_needs_labelled_data(cli, learned):
    learned[1].to_csv("old.csv", index=False)
    traffic().to_csv("road.csv", index=False)
    planted(recordings=4, seconds=20, seed=3).to_csv("new.csv", index=False)
    cli("discover", "old.csv", "--test-share", "0")
    assert "has not been measured" in cli("share", "road.csv").out
    ran = cli("share", "road.csv", "--labelled", "old.csv", status=1)
    assert "learned from all of the labelled data" in ran.err
    ran = cli("share", "old.csv", "--labelled", "new.csv")
    assert "learned from all of this traffic" in ran.out
    found = cli("share", "road.csv", "--labelled", "new.csv", "--json").json
    assert found["interval"][0] < 0.25 < found["interval"][1]
