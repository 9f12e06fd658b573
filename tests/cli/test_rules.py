"""Reading and changing rules from the command line."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from svbrd.api.discover import discover
from svbrd.api.edits import add_rule, edit_rule
from svbrd.editing.editor import Edit, Editor
from svbrd.rules.rule import Rule
from svbrd.rules_db.libraries import add_measurements, add_version, find_library
from svbrd.rules_db.store import Store
from svbrd.ui.terminal import output
from tests.support.planted import planted
from tests.support.reviewed import GOOD, USELESS, reviewed


@pytest.fixture(autouse=True)
def session(tmp_path_factory, _own_folder):
    return reviewed(tmp_path_factory)


def rules(cli, *args):
    return {rule["id"]: rule for rule in cli("rules", "list", "--json", *args).json}


def rows(*tables):
    with closing(sqlite3.connect("rules.db")) as db:
        return {(name, *row) for name in tables for row in db.execute(f"SELECT * FROM {name}")}


def test_a_card_has_words_units_figures_sites_and_origin(cli):
    card = cli("rules", "show", "r1", "--json").json
    assert card == rules(cli)["R1"] == cli("rules", "show", "1", "--json").json
    assert (card["origin"], card["status"]) == ("search", "in the library")
    low, high = card["test"]["scores"]["interval"] or (0, 1)
    assert low <= card["test"]["scores"]["balanced_accuracy"] <= high
    assert set(card["learning"]["figures"]["sites"]) == {"north", "south"}

    new = add_rule(GOOD).after.id
    shown = " ".join(cli("rules", "show", new).out.split())
    assert "Rides jerkily: low means AV Measures The standard deviation of its jerk" in shown
    typical = rules(cli)[new]["learning"]["figures"]["typical"]["std(jerk)"]
    assert typical["AV"] < 0.3 < typical["HDV"]
    assert f"AV {typical['AV']:.3g} m/s3, HDV {typical['HDV']:.3g} m/s3" in shown
    for words in ("has not been tested", "they agree", "written by a person"):
        assert words in shown


def test_listing_loads_nothing_heavy_and_editing_no_graph():
    code = """
import sys
from svbrd.cli import app
app(["rules", "list"], standalone_mode=False)
assert not {"numpy", "pandas", "alembic"} & set(sys.modules)
import svbrd.editing.editor
assert not {"langgraph", "openai"} & set(sys.modules)
"""
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def test_an_edit_is_stored_as_typed_and_active_even_if_it_verifies_badly(cli):
    before, kept = rules(cli)["R1"], rows("rule_versions", "libraries", "measurements")
    typed = "mean( accel )>0.0010"
    ran = cli("rules", "edit", "R1", "--condition", typed, "--reason", "a doubt")
    assert "Verified: NO" in ran.out
    after = rules(cli)["R1"]
    assert (after["condition"], after["reason"], after["origin"]) == (typed, "a doubt", "person")
    assert (after["version"], after["parent"]) == (before["version"] + 1, before["version"])
    assert after["learning"]["problems"]
    assert after["test"] is None
    assert find_library().held_out is None
    assert kept < rows("rule_versions", "libraries", "measurements")


def test_the_flips_shown_are_those_that_classify_gives(cli, session):
    for rule in list(rules(cli))[1:]:
        cli("rules", "retire", rule)
    before, windows = session.verdicts("vehicle"), session.verdicts()
    typed = ["--condition", "std(jerk) > 0.92", "--context", "", "--favours", "hdv"]
    change = cli("rules", "edit", "R1", *typed, "--json").json
    after, learned = session.verdicts("vehicle"), before["recording"].isin(session.learned)
    turned = after[learned & (before["verdict"] != after["verdict"])]
    flips = change["effect"]["flips"]
    assert len(turned)
    assert sorted(
        (f["recording"], f["vehicle"], f["after"], f["p_after"]) for f in flips
    ) == sorted(
        turned[["recording", "vehicle", "verdict", "p_av"]].itertuples(index=False, name=None)
    )
    differ = (windows["verdict"] != session.verdicts()["verdict"])[
        windows["recording"].isin(session.learned)
    ]
    assert change["effect"]["flipped_windows"] == differ.sum()


def test_a_revert_restores_verdicts_and_held_out_figures_exactly(cli, session):
    before, first, score = session.verdicts(), rules(cli)["R1"], find_library().held_out
    cli("rules", "edit", "R1", "--condition", USELESS, "--context", "mean(speed) > 11")
    cli("rules", "edit", "R1", "--context", "")
    assert rules(cli)["R1"]["context"] is None
    assert not session.verdicts().equals(before)
    assert "exactly those of library 1" in cli("rules", "revert", 1, "--to", first["version"]).out
    assert_frame_equal(session.verdicts(), before, check_exact=True)
    again = rules(cli)["R1"]
    assert again["version"] == first["version"] + 3
    assert all(again[key] == first[key] for key in ("condition", "origin", "test", "learning"))
    assert find_library().held_out == score


def test_a_revert_keeps_later_changes_to_other_rules(cli):
    first = rules(cli)["R1"]
    cli("rules", "edit", "R1", "--condition", USELESS)
    added = add_rule(GOOD).after.id
    assert "refitted" in cli("rules", "revert", "R1", "--to", first["version"]).out
    assert rules(cli)["R1"]["condition"] == first["condition"]
    assert added in rules(cli)
    assert find_library().held_out is None


def test_retiring_every_rule_and_bringing_one_back(cli, session):
    first = rules(cli)
    for rule in first:
        cli("rules", "retire", rule, "--reason", "unconvincing")
    assert set(session.verdicts()["verdict"]) == {"unknown"}
    assert "unconvincing" in cli("rules", "show", "R1", "--json").json["status"]
    assert "rules revert R1" in cli("rules", "edit", "R1", "--condition", GOOD, status=1).err
    cli("rules", "revert", "R1", "--to", first["R1"]["version"])
    assert list(rules(cli)) == ["R1"]
    assert {"AV", "HDV"} <= set(session.verdicts()["verdict"])


def test_a_new_rule_favours_the_class_that_it_fires_for(cli):
    assert add_rule("std(jerk) > 0.21").after.favours == "HDV"
    backwards = add_rule("iqr(jerk) < 0.3", favours="hdv")
    assert backwards.after.favours == "HDV"
    assert backwards.effect.after.problems
    assert any("no points" in note for note in backwards.notes)
    absent = cli("rules", "add", "--condition", "mean(gap) > 20").out
    assert "the data has no gap" in absent


def test_history_diff_and_switching(cli, session):
    before, first = session.verdicts(), rules(cli)["R1"]
    cli("rules", "edit", "R1", "--condition", GOOD, "--reason", "simpler")
    versions = cli("rules", "history", "R1", "--json").json
    assert [(v["condition"], v["status"]) for v in versions[-2:]] == [
        (first["condition"], "not in the library"),
        (GOOD, "in the library"),
    ]
    assert "edited R1: simpler" in cli("rules", "history").out
    for args in ([], ["R1"], ["--from", 1, "--to", 2], ["R1", "--from", f"v{first['version']}"]):
        shown = cli("rules", "diff", *args).out
        assert f"- R1 v{first['version']}  {first['name']}: high means" in shown
        assert f"+ R1 v{first['version'] + 1}  Rides jerkily: low means AV (under 0.3" in shown
    assert cli("rules", "diff", "--from", 1, "--to", 1, "--json").json["rules"] == []
    cli("libraries", "switch", 1)
    listed = cli("libraries", "--json").json
    assert [one["id"] for one in listed if one["active"]] == [1]
    assert {1, 2, "paper"} <= {one["id"] for one in listed}
    assert_frame_equal(session.verdicts(), before, check_exact=True)


def test_rejected_hypotheses_are_listed_and_stay_unverified_when_brought_in(cli):
    verified = Editor().preview(Edit("add", condition=GOOD)).effect.after
    assert not verified.problems
    with Store("rules.db").writing() as db:
        rule = Rule(condition=GOOD, favours="AV", origin="search", kind="numerical")
        rule = add_version(db, rule, 1, "proposed", fate="weak: could be chance")
        add_measurements(db, rule, verified.model_copy(update={"problems": ("could be chance",)}))
    rejected = {r["id"]: r for r in cli("rules", "history", "--rejected", "--json").json}
    assert rejected[rule.id]["status"] == "weak: could be chance"
    assert not set(rejected) & set(rules(cli))
    assert "NO: could be chance" in cli("rules", "revert", rule.id, "--to", 1).out


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["edit", "R1", "--condition", "std(jerc) < 1"], "Did you mean jerk?"),
        (["edit", "R1", "--condition", ""], "empty"),
        (["edit", "R1", "--condition", "__import__('os')"], "no function"),
        (["edit", "R1", "--context", "speed > 3"], "one answer a window"),
        (["edit", "R1", "--favours", "bus"], "favours AV or HDV"),
        (["edit", "R1", "--condition", GOOD, "--reason", "x" * 6000], "5,000 characters"),
        (["edit", "R1", "--thresholds", "3, 2"], "in rising order"),
        *(
            (["edit", "R1", "--thresholds", text], "could be a decimal one")
            for text in ("1,5", "-0,25", "17,5%", "0,5; 7", "0,3 4")
        ),
        (["edit", "R1", "--thresholds", "low"], "Thresholds are numbers"),
        (["edit", "R1", "--thresholds", "nan"], "Thresholds are numbers"),
        (["add", "--behaviour", "Rides jerkly"], "Did you mean Rides jerkily?"),
        (["add", "--behaviour", "Weaves"], "cannot be measured"),
        (["add"], "Say what to add"),
        (["edit", "R1"], "Say what to change"),
        (["edit", "R999", "--condition", GOOD], "no rule R999"),
        (["show", "first"], "looks like R3"),
        (["show", "R1", "--version", 99], "no version 99"),
        (["revert", "R1", "--to", 99], "no version 99"),
        (["revert", "R1", "--to", "last"], "A version is a number"),
        (["list", "--library", 7], "no library 7"),
        (["list", "--library", "papr"], "Did you mean paper?"),
        (["list", "--db", "none.db"], "no rules database"),
        (["diff"], "not made from another"),
    ],
)
def test_a_mistake_gets_one_message_and_stores_nothing(cli, args, message):
    before = rows("rule_versions", "activations")
    assert message in cli("rules", *args, status=1).err
    assert rows("rule_versions", "activations") == before


def test_repeats_and_dry_runs_store_nothing(cli, session):
    first, before = rules(cli)["R1"], rows("rule_versions", "activations", "measurements")
    same = ["--condition", first["condition"], "--context", first["context"] or ""]
    assert "Nothing to change" in cli("rules", "edit", "R1", *same, status=1).err
    assert "R1 is this rule already" in cli("rules", "add", *same, status=1).err
    assert "Nothing was stored" in cli("rules", "add", "--condition", GOOD, "--dry-run").out
    assert rows("rule_versions", "activations", "measurements") == before


def test_a_person_may_add_to_a_full_library(cli, session):
    cli("rules", "import", "paper")
    cli("rules", "add", "--condition", GOOD, "--data", session.data)
    assert len(rules(cli)) == 21


def test_the_scorecard_leads_with_words_and_fits_80_columns(cli, monkeypatch):
    monkeypatch.setattr(output.out, "width", 80)
    lines, listed = cli("rules", "list").out.splitlines(), rules(cli)
    assert len(lines) <= 3 * len(listed) + 6
    for rule in listed.values():
        at = next(i for i, line in enumerate(lines) if line.startswith(f"{rule['id']} "))
        assert f"{rule['name']}: high means {rule['favours']}" in lines[at]
        assert lines[at + 1].strip() == rule["description"]
        assert f"{rule['points'][-1]:+g}" in lines[at + 2]
        assert rule["expression"] not in "".join(lines)


def test_thresholds_are_stored_as_typed_and_keep_the_words(cli):
    first = rules(cli)["R1"]
    cli("rules", "edit", "R1", "--thresholds", "0.01, 0.123")
    after = rules(cli)["R1"]
    assert (after["thresholds"], len(after["points"])) == ([0.01, 0.123], 3)
    cli("rules", "edit", "R1", "--condition", f"{first['expression']} < 0.1")
    typed = rules(cli)["R1"]
    assert (typed["thresholds"], typed["favours"]) == ([], "AV")
    for key in ("name", "description", "unit"):
        assert first[key] == after[key] == typed[key]
    cli("rules", "edit", "R1", "--thresholds", "")
    assert rules(cli)["R1"]["thresholds"] == first["thresholds"]


def test_a_behaviour_of_ones_own_is_versioned_added_and_searched(cli):
    define = ["behaviours", "Sways", "--description", "How far it sways.", "--define"]
    cli(*define, "std(jerk)")
    assert "Nothing to change" in cli(*define, "std(jerk)", status=1).err
    assert "Define std(jerk), named" in cli(*define, "std(jerk) < 0.5", status=1).err
    cli(*define, "iqr(jerk)", "--reason", "less spiky")
    versions = cli("behaviours", "sways", "--json").json
    assert [(v["version"], v["reason"]) for v in versions] == [(1, ""), (2, "less spiky")]
    added = cli("rules", "add", "--behaviour", "SWAYS", "--json").json["after"]
    assert (added["name"], added["expression"], added["favours"]) == ("Sways", "iqr(jerk)", "HDV")
    assert added["thresholds"]

    cli(*define, "mean(vy)")  # which no built-in behaviour reads
    table = planted(None, recordings=16, vehicles=3)
    table["vy"] = (table["label"] == "AV") + table["speed"] / 100
    assert discover(table).library.rules[0].name == "Sways"
    cli("behaviours", "Sways", "--retire")
    assert not discover(table).library.rules


def test_a_reason_stays_text(cli):
    cli("rules", "edit", "R1", "--condition", GOOD, "--reason", "[/x] \x1b[2J'; DROP TABLE x")
    for args in (["show", "R1"], ["history"]):
        shown = cli("rules", *args).out
        assert "[/x]" in shown
        assert "\x1b" not in shown


def test_data_that_moved_is_asked_for_once(cli, session):
    before, version = session.verdicts(), rules(cli)["R1"]["version"]
    expected = cli("rules", "edit", "R1", "--condition", GOOD, "--dry-run", "--json").json
    shutil.copy(session.data, "moved.parquet")
    moved = cli("rules", "edit", "R1", "--condition", GOOD, "--data", "moved.parquet", "--json")
    assert moved.json["effect"] == expected["effect"]
    Path("moved.parquet").unlink()
    error = cli("rules", "retire", "R1", status=1).err
    assert all(words in error for words in ("has moved", "moved.parquet", "--data"))
    cli("rules", "revert", "R1", "--to", version)  # needs no data
    assert_frame_equal(session.verdicts(), before, check_exact=True)


def test_changed_data_is_refused_until_given_and_its_test_recordings_never_count(cli, session):
    shutil.copy(session.data, "own.parquet")
    cli("rules", "add", "--condition", USELESS, "--data", "own.parquet")
    expected = Editor().preview(Edit("edit", "R1", GOOD))
    table, tested = session.table.copy(), session.table["recording"].isin(session.tested)
    table.loc[tested, "label"] = table["label"].map({"AV": "HDV", "HDV": "AV"})
    table.loc[tested, "recording"] += "-renamed"
    table.to_parquet("own.parquet")
    assert "has changed" in cli("rules", "edit", "R1", "--condition", GOOD, status=1).err
    change = edit_rule("R1", condition=GOOD, data="own.parquet")
    assert "The data has changed" in change.notes[0]
    assert change.effect == expected.effect
    assert {mark.recording for mark in find_library().learned} == set(session.learned)
    assert edit_rule("R1", context="mean(speed) > 1").effect.library_before.vehicle.count == (
        4 * len(session.learned)
    )


def test_unrelated_data_is_refused(cli):
    planted(seed=5, recordings=4, vehicles=2).to_parquet("other.parquet")
    ran = cli("rules", "edit", "R1", "--condition", GOOD, "--data", "other.parquet", status=1)
    assert "none of the data" in ran.err


def test_a_version_from_another_session_cannot_be_brought_in(cli):
    version = rules(cli)["R1"]["version"]
    cli("rules", "import", "paper")
    assert "does not come from" in cli("rules", "revert", "R1", "--to", version, status=1).err


def test_an_edit_overtaken_by_another_is_applied_on_top_of_it(cli):
    def overtake(task, done, total):  # the editor has read the library, and now reads the data
        if total is None:
            edit_rule("R1", condition=GOOD, context="")

    editor = Editor(progress=overtake)
    editor.save(Edit("edit", "R1", context="mean(speed) > 5"))
    rule = rules(cli)["R1"]
    assert (rule["condition"], rule["context"]) == (GOOD, "mean(speed) > 5")


def test_processes_editing_at_once_lose_nothing(cli):
    conditions = [GOOD, USELESS, "iqr(accel) < 0.3"]
    command = [sys.executable, "-m", "svbrd", "rules", "add", "--json", "--condition"]
    running = [subprocess.Popen([*command, c], stdout=subprocess.PIPE) for c in conditions]
    changes = [json.loads(process.communicate()[0]) for process in running]
    assert sorted((c["parent"], c["library"]) for c in changes) == [(1, 2), (2, 3), (3, 4)]
    assert set(conditions) <= {rule["condition"] for rule in rules(cli).values()}
