import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svbrd.api.style import style
from svbrd.eval.comparison import compare_methods
from svbrd.eval.style import baselines, comparison, risk, rules
from svbrd.eval.style.results import Styles, errors, style_tables
from svbrd.rules.language.parser import parse
from svbrd.trajectories.source import load
from tests.support.planted import wander


def steady(vehicle, speed=10.0, gap=15.0, leader_speed=10.0, seconds=10, start=0, **more):
    t = start + np.arange(seconds * 10) / 10
    columns = {"speed": speed, "gap": gap, "leader_speed": leader_speed, "leader_length": 4.0}
    return pd.DataFrame({"recording": "r", "vehicle": vehicle, "t": t, **columns, **more})


def traffic(drivers=60, seconds=15):
    """Simulated followers at about 12 m/s. Every third, named close, keeps half the gap."""
    random, frames = np.random.default_rng(0), []
    for number in range(drivers):
        close, noise = number % 3 == 0, [wander(random, seconds * 10, 2) for _ in range(3)]
        speed = 12 + 0.5 * noise[0]
        gap = (13 if close else 28) + random.normal() + noise[1]
        name = f"{'close' if close else 'far'}{number}"
        frames.append(steady(name, speed, gap, speed + 0.3 * noise[2], seconds, source="simulated"))
    return pd.concat(frames, ignore_index=True)


def styled(data):
    return rules.three_signals(
        risk.with_styles(risk.followers(load(data)), style(data, compare=False).to_frame())
    )


def by_vehicle(*frames, **options):
    return style(pd.concat(frames), compare=False, **options).to_frame().set_index("vehicle")


def test_rules_are_learned_without_the_speed():
    assert rules.learn_rules(styled(traffic()), rules.MEASURES, 0).rules


def test_surrogates_and_levels_as_worked_on_paper():
    table = by_vehicle(
        steady("safe", gap=26),
        steady("low_risk", gap=20, leader_speed=4),
        steady("high_risk", gap=11),
        steady("dangerous", gap=10, leader_speed=6),
    )
    assert all(table.loc[level, level] == 1 for level in risk.LEVELS)
    own = table.loc["dangerous"]
    assert (own["max_ittc"], own["median_thw"]) == (0.4, 1.4)
    assert own["median_mmtc"] == pytest.approx((10 + (36 - 100) / (2 * 0.7 * 9.81)) / 10, abs=1e-4)


def test_thresholds_and_braking_are_settings():
    frames = steady("a", gap=10, leader_speed=6), steady("b", gap=4)
    own = by_vehicle(*frames, thw=1.2, ittc=0.5, braking=0.4).loc["a"]
    assert (own["safe"], own["style"]) == (1, "normal")
    assert own["median_mmtc"] == pytest.approx((10 - 64 / (2 * 0.4 * 9.81)) / 10, abs=1e-4)


def test_a_driver_is_one_row_across_holes_and_counts_only_time_behind_a_leader():
    frames = [steady("a", gap=10), steady("a", gap=30, start=20), steady("b", gap=30)]
    frames += [steady("a", gap=np.nan, leader_speed=np.nan, start=40)]
    frames += [steady("brief", seconds=3), steady("parked", speed=0.0, leader_speed=0.0)]
    found = style(pd.concat(frames), compare=False)
    assert [(d.vehicle, d.style, d.seconds, d.high_risk) for d in found.drivers] == [
        ("a", "aggressive", 20, 0.5),
        ("b", "normal", 10, 0),
    ]
    assert "No style for 2 vehicles" in found.notes[0]


def test_an_unknown_leader_length_is_a_car_and_is_said():
    data = pd.concat([steady("a"), steady("b", gap=30)]).drop(columns="leader_length")
    found = style(data, compare=False)
    assert found.drivers[0].median_thw == 1.95
    assert "4.5 m" in found.notes[0]


@given(st.lists(st.floats(0, 1), min_size=2, max_size=30).filter(lambda s: np.ptp(s) > 1e-3))
def test_every_aggressive_driver_runs_more_risk_than_every_normal_one(risky):
    risky = np.array(risky)
    aggressive = risk.aggressive_of(np.column_stack([1 - risky, 0 * risky, risky, 0 * risky]))
    assert risky[aggressive].min() > risky[~aggressive].max()


def test_features_of_known_series():
    wave = 3 + 2 * np.cos(2 * np.pi * 4 * np.arange(200) / 200)
    assert baselines.dft(wave) == pytest.approx([3, 0, 0, 0, 1, 0, 0, 0, 0, 0], abs=1e-9)
    assert baselines.dwt(np.full(100, 3.0), 2) == pytest.approx([0, 0, 4 * 9], abs=1e-9)
    assert baselines.stats(np.arange(101.0)) == pytest.approx([100, 0, 50, 850**0.5, 85])


def test_methods_get_the_three_signals_and_nothing_that_makes_the_label():
    drivers = styled(traffic(6).assign(note="x"))
    assert set(drivers.rows) == {
        "site",
        "recording",
        "vehicle",
        "label",
        "t",
        *rules.STYLE_SIGNALS,
    }
    assert set().union(*(parse(text).signals for text in rules.MEASURES)) == set(
        rules.STYLE_SIGNALS
    )


@pytest.mark.parametrize("most_left_out", [400, 10])
def test_a_baseline_never_sees_the_label_of_the_driver_that_it_judges(monkeypatch, most_left_out):
    monkeypatch.setattr(baselines, "MOST_LEFT_OUT", most_left_out)
    drivers = styled(traffic(21))
    truth, fold = comparison.truth_of(drivers), np.arange(21) % 2
    tuned = {name: own for name, _, own in baselines.classifiers(drivers, 0)}["svm-measures"]
    flipped, held = truth ^ (np.arange(21) == 4), np.flatnonzero(fold == 0)
    before, after = (baselines.leave_one_out_odds(tuned, t, held) for t in (truth, flipped))
    assert before[2] == after[2]  # driver 4
    others = np.flatnonzero(fold == 1)
    before, after = (baselines.leave_one_out_odds(tuned, t, others) for t in (truth, flipped))
    assert (before != after).any()


def test_the_comparison_and_a_discovery_from_the_written_tracks(cli):
    traffic().to_csv("cars.csv", index=False)
    found = cli("style", "cars.csv", "--json", "--out", "s.csv", "--tracks-out", "t.parquet").json
    methods = {method["name"]: method for method in found["methods"]}
    assert len([name for name in methods if name.startswith("svm-")]) == 7 * 3 + 2
    for name in ("rules", "svm-dwt", "svm-dft", "svm-stats", "rf-dwt", "knn-dwt", "mlp-dwt"):
        assert methods[name]["count"] == 60
        assert methods[name]["accuracy"] > 0.8, name
    assert methods["svm-dwt:accel"]["balanced_accuracy"] < 0.7  # it holds nothing of the style
    assert found["always"]["accuracy"] == pytest.approx(2 / 3)
    assert found["simulated"]
    assert found["library"]["entries"]

    written = pd.read_csv("s.csv")
    assert written.to_dict("records") == found["drivers"]
    assert ((written["style"] == "aggressive") == written["vehicle"].str.startswith("close")).all()
    learned = cli("discover", "t.parquet", "--label", "style", "--json").json
    assert learned["library"]["classes"] == ["aggressive", "normal"]
    assert learned["held_out"]["vehicle"]["accuracy"] > 0.9

    shown = style_tables(Styles.model_validate_json(json.dumps(found)))
    assert [len(sheet.rows) for sheet in shown[:3]] == [2, 10, 7]
    assert all(len(row) == len(sheet.headers) for sheet in shown for row in sheet.rows)


def test_styles_show_in_a_notebook_without_a_comparison():
    found = style(traffic(9), compare=False)
    assert "Of 9 SIMULATED drivers, 3 are" in repr(found)
    assert "high_risk" in found._repr_html_()


def test_few_drivers_get_a_style_and_no_comparison(cli):
    traffic(9).to_csv("cars.csv", index=False)
    shown = cli("style", "cars.csv").out
    assert "SIMULATED" in shown
    assert "needs 10 drivers of each style, and one has 3" in shown


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        ([steady("a")[["vehicle", "t", "speed"]]], [], "No vehicle moves behind a leader"),
        ([steady("a")], [], "There is one driver"),
        ([steady("a"), steady("b")], [], "same risk"),
        ([steady("a")], ["--thw", "0"], "thw must be"),
        ([steady("a")], ["--braking", "nan"], "braking must be"),
        ([steady("a")], ["--out", "cars.csv"], "one of the inputs"),
        ([steady("a")], ["--tracks-out", "cars.csv"], "one of the inputs"),
        ([steady("a")], ["--out", "a.parquet"], "--tracks-out"),
        ([steady("a")], ["--out", "a.csv", "--tracks-out", "./a.csv"], "cannot both"),
        ([steady("a", style="calm")], ["--tracks-out", "a.csv"], "would be lost"),
    ],
)
def test_mistakes_are_named(cli, frames, options, message):
    pd.concat(frames).to_csv("cars.csv", index=False)
    assert message in cli("style", "cars.csv", *options, status=1).err


def test_on_ngsim_the_rules_err_less_than_the_papers_best(shared):
    drivers = styled(shared / "data" / "ngsim")
    truth = comparison.truth_of(drivers)
    assert (len(truth), truth.sum()) == (336, 84)
    fold, (name, _, options) = (
        comparison.folds_of(truth, 0),
        next(baselines.classifiers(drivers, 0)),
    )
    assert name == "svm-dwt"
    theirs = np.sum((baselines.leave_one_out_odds(options, truth, np.arange(336)) >= 0) != truth)
    assert theirs == 70  # 79.2%, as an independent run of the paper's method gives
    ours = compare_methods(
        [rules.rules_method(rules.MEASURES)], comparison.design_of(drivers, fold, 0)
    )[0]
    assert errors(ours.methods[0]) < theirs
