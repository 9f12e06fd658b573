import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svbrd.api.discover import discover
from svbrd.api.evaluate import evaluate
from svbrd.errors import InputError
from tests.support.planted import planted
from tests.support.scripted import Scripted


def with_folds(table, count=2):
    number = table["recording"].str.split("-").str[1].astype(int)
    return table.assign(fold=number // 2 % count)


def by_name(result):
    return {method["name"]: method for method in result["methods"]}


@pytest.fixture(scope="module")
def table():
    return with_folds(planted(recordings=16, vehicles=3, seconds=22))


@pytest.fixture(scope="module")
def session(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("session")
    table.to_parquet(folder / "runs.parquet")
    found = discover(folder / "runs.parquet", db=folder / "rules.db", window=10)
    assert found.library.entries
    return folder, found


@pytest.fixture
def stored(session):
    """The session's database in the working folder."""
    shutil.copy(session[0] / "rules.db", "rules.db")
    return session[0] / "runs.parquet", session[1]


def test_folds_score_every_method_on_the_same_windows(cli, table):
    table.to_parquet("runs.parquet")
    result = cli("evaluate", "runs.parquet", "--folds", "fold", "--window", 10, "--json").json
    methods = by_name(result)
    assert list(methods) == ["rules", "lr", "dt", "rf"]
    assert result["left_out"] == 48  # each vehicle's last 2 s
    for method in methods.values():
        assert (method["count"], method["vehicle"]["count"]) == (96, 48)
        assert method["balanced_accuracy"] > 0.8
        assert list(method["folds"]) == ["0", "1"]
    lead = methods["dt"]["balanced_accuracy"] - methods["rules"]["balanced_accuracy"]
    assert methods["dt"]["versus_rules"]["value"] == pytest.approx(lead)
    assert result["always"]["balanced_accuracy"] == 0.5
    assert [path.name for path in Path().iterdir()] == ["runs.parquet"]


def test_random_labels_flatter_nobody():
    table = with_folds(planted(None, recordings=24, vehicles=2, seconds=20))
    result = evaluate(table, folds="fold", window=10, baselines="rf")
    assert (result.method("rules").balanced_accuracy, result.method("rules").unknown) == (0.5, 1)
    assert result.notes[0].startswith("rules: no rule for 10 s windows in fold 0: ")
    assert result.method("rf").interval[0] < 0.5


def test_a_library_is_scored_only_on_what_it_never_saw(cli, stored):
    data, found = stored
    result = cli("evaluate", data, "--baselines", "lr", "--json").json
    rules, held_out = by_name(result)["rules"], found.held_out
    assert result["groups"] == len(found.tested_on)
    assert rules["balanced_accuracy"] == held_out.window.balanced_accuracy
    assert rules["vehicle"]["balanced_accuracy"] == held_out.vehicle.balanced_accuracy
    assert f"{len(found.learned_from)} recordings that the library learned" in result["notes"][0]
    again = cli(*shlex.split(result["provenance"]["command"])[1:], "--json").json
    assert by_name(again)["lr"]["roc_auc"] == by_name(result)["lr"]["roc_auc"]


def test_a_chance_match_of_motion_is_no_copy():
    """The demo's simulated AVs now and then move exactly alike in different recordings."""
    from importlib.resources import files

    demo = files("svbrd") / "demo" / "intersection.parquet"
    found = discover(demo, max_rounds=1)
    assert evaluate(demo, baselines="none").methods[0].count == found.held_out.window.count


def test_a_library_scored_without_its_scene_says_so():
    from svbrd.api.demo import DEMO_DATA, demo

    demo(db="rules.db")
    notes = evaluate(DEMO_DATA, baselines="none").notes
    assert any("no verdict on 100%" in note and "--scene" in note for note in notes)


def test_renamed_learning_data_is_no_test(cli, stored, table):
    own = table[table["recording"].isin(stored[1].learned_from)]
    own.assign(recording="new " + own["recording"]).to_csv("renamed.csv", index=False)
    assert "none is left" in cli("evaluate", "renamed.csv", status=1).err


def test_baselines_learn_from_the_sessions_data_wherever_it_is(cli, stored, table):
    data, found = stored
    table[table["recording"].isin(found.tested_on)].to_parquet("test.parquet")
    alone, whole = (
        by_name(cli("evaluate", path, "--baselines", "lr", "--json").json)["lr"]
        for path in ("test.parquet", data)
    )
    assert (alone["confusion"], alone["settings"]) == (whole["confusion"], whole["settings"])
    moved = data.rename(data.with_name("moved.parquet"))
    try:
        assert "Skipped lr, dt, rf." in (shown := cli("evaluate", "test.parquet").out)
        assert "no longer at" in " ".join(shown.split())
        assert "lr" in by_name(cli("evaluate", moved, "--baselines", "lr", "--json").json)
    finally:
        moved.rename(data)


def test_an_edit_shows_in_the_refinement_history(cli, stored):
    cli("rules", "edit", "R1", "--condition", "std(jerk) > 0.31", "--reason", "rounder")
    result = cli("evaluate", stored[0], "--baselines", "none", "--json").json
    line = next(own for own in result["libraries"][0]["history"] if own[0]["rule"]["id"] == "R1")
    assert (line[-2]["fate"][:8], line[-1]["reason"], line[-1]["fate"]) == (
        "replaced",
        "rounder",
        "",
    )


def test_the_papers_library_needs_no_database(cli, stored):
    Path("rules.db").unlink()
    result = cli("evaluate", stored[0], "--library", "paper", "--window", 10, "--json").json
    assert (result["window"], result["groups"], len(result["skipped"])) == (10, 16, 3)
    assert not Path("rules.db").exists()


def test_a_copy_of_a_test_recording_is_not_learned_from(table):
    from svbrd.eval.folds import splits_by
    from svbrd.trajectories.source import load

    copy = table[table["recording"] == "run0-0"].assign(recording="copy", fold=1)
    first = splits_by(load(pd.concat([table, copy])), "fold")[0][0]
    learned = set(first.learning().segments["recording"])
    assert learned == set(table["recording"][table["fold"] == 1])


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("flod", None, "Did you mean fold?"),
        ("half", lambda table: table["t"] // 11, "parts of one vehicle's drive"),
        ("vehicle", None, "vehicles of one recording"),
        ("label", None, "Learning needs both classes"),
        ("day", lambda table: "Monday", "two or more values"),
    ],
)
def test_folds_that_leak_or_cannot_work_are_refused(cli, table, column, values, message):
    (table.assign(**{column: values}) if values else table).to_parquet("runs.parquet")
    assert message in cli("evaluate", "runs.parquet", "--folds", column, status=1).err


def test_a_vehicle_stays_in_one_fold_across_a_hole_in_its_track(cli, table):
    holed = table[(table["t"] < 9) | (table["t"] > 12)]
    holed.assign(fold=holed["t"] // 11).to_parquet("runs.parquet")
    assert "one vehicle's drive" in cli("evaluate", "runs.parquet", "--folds", "fold", status=1).err


def test_mixed_traffic_may_be_folded_by_vehicle():
    table = planted(recordings=1, vehicles=40, seconds=10, mixed=True)
    table["part"] = table["vehicle"].str[3:].astype(int) // 2 % 2
    result = evaluate(table, folds="part", baselines="lr")
    assert (result.unit, result.groups, result.window) == ("vehicle", 40, "pass")
    assert result.method("lr").balanced_accuracy > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--baselines", "lightgmb"], "Did you mean lightgbm?"),
        (["--experiments", "swep"], "Did you mean sweep?"),
        (["--folds", "fold", "--library", "1"], "takes no --library"),
        (["--report", "report.csv"], "must end in .html"),
        (["--judge", "llm"], "needs a model"),
        (["--window", "600"], "--window pass"),
        (["--folds", "fold", "--window", "600"], "--window pass"),
        (["--label", "fold"], "has the label '0'"),
        (["--db", "nowhere.db"], "nowhere.db"),
    ],
)
def test_mistakes(cli, stored, options, message):
    assert message in cli("evaluate", stored[0], *options, status=1).err


def test_a_mistyped_size_of_network_is_refused(table):
    with pytest.raises(InputError, match="'small' or 'paper'"):
        evaluate(table, folds="fold", networks="published")


def test_a_missing_extra_is_named_or_with_all_skipped(cli, stored, monkeypatch):
    for package in ("torch", "lightgbm", "interpret", "imodels", "optbinning"):
        monkeypatch.setitem(sys.modules, package, None)
    assert ".[baselines]" in cli("evaluate", stored[0], "--baselines", "ebm", status=1).err
    result = cli("evaluate", stored[0], "--baselines", "all", "--json").json
    reasons = {method["name"]: method["reason"] for method in result["skipped"]}
    assert list(by_name(result)) == ["rules", "lr", "dt", "rf"]
    assert "'baselines' extra" in reasons["lightgbm"]
    assert "need a leader" in reasons["idm"]
    assert len(reasons) == 13


def test_each_judge_is_scored_and_its_verdicts_are_kept(cli, stored):
    with Scripted(otherwise={"reasoning": "scripted", "verdict": "AV"}) as server:
        command = ("evaluate", stored[0], "--baselines", "none", "--judge", "all", *server.options)
        result = cli(*command, "--json").json
        asked = len(server.requests)
        cli(*command)
        assert len(server.requests) == asked
    methods = by_name(result)
    assert (methods["rules-llm"]["recall"], methods["rules-llm"]["specificity"]) == (1, 0)
    assert methods["rules-llm"]["vehicle"]["specificity"] == 0
    assert methods["rules-cascade"]["balanced_accuracy"] > 0.7
    assert any("said AV every time" in note for note in result["notes"])


def test_sites_with_one_class_are_learned_from_and_reported(cli):
    table = planted(recordings=24, vehicles=3, seconds=30)
    number = table["recording"].str[5:].astype(int)
    table["site"] = np.where(number < 16, np.where(number < 8, "north", "south"), table["label"])
    table.replace({"site": {"AV": "track", "HDV": "town"}}).to_parquet("sites.parquet")
    options = ("sites.parquet", "--folds", "site", "--baselines", "none", "--window", 15)
    rules = cli("evaluate", *options, "--json").json["methods"][0]
    right = {(own["site"], own["label"]): own["window"] for own in rules["sites"]}
    assert len(right) == 6 and min(right["track", "AV"], right["town", "HDV"]) > 0.9
    assert rules["sites_alike"]["window"] == pytest.approx(np.mean(list(right.values())))
    assert re.search(r"town HDV +12 +[\d.]+ / ", cli("evaluate", *options).out)


def test_each_proposer_alone(table):
    from tests.support.scripted import nothing_new, rules

    def reply(request):
        return rules("std(jerk) < 0.5") if "It is empty" in request.prompt else nothing_new(request)

    with Scripted(otherwise=reply) as server:
        result = evaluate(
            table,
            folds="fold",
            window=10,
            baselines="none",
            experiments="ablations",
            model="scripted",
            base_url=server.url,
        )
    assert [method.name for method in result.methods] == ["rules"]
    assert [method.name for method in result.experiments.ablations.methods][1:] == [
        *("no verification", "numerical only", "behavioural only", "one threshold"),
        *("search only", "model only"),
    ]
    assert set(result.experiments.ablations.method("model only").settings.values()) == {"1 rule"}
