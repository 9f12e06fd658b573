"""Libraries whose classes are not AV and HDV. The data is simulated."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.planted import planted


def moods(av, hdv):
    table = planted(recordings=8, vehicles=4, seconds=20)
    table.assign(mood=table.pop("label").map({"AV": av, "HDV": hdv})).to_parquet("moods.parquet")
    return "moods.parquet"


def test_a_starting_library_must_have_the_same_classes(cli):
    ran = cli("discover", moods("calm", "wild"), "--label", "mood", "--start", "paper", status=1)
    assert "has rules for AV, but the classes in 'mood' are calm and wild" in ran.err
    assert not Path("rules.db").exists()


def test_a_library_starts_another_with_its_own_classes_and_both_can_be_imported(cli):
    options = (moods("calm", "wild"), "--label", "mood", "--max-rounds", 1)
    cli("discover", *options)
    cli("discover", *options, "--start", 1)
    cli("rules", "export", "--out", "moods.toml")
    rules = cli("rules", "import", "moods.toml", "--db", "other.db", "--json").json["rules"]
    assert rules and {rule["favours"] for rule in rules} <= {"calm", "wild"}


@pytest.mark.parametrize("command", [["discover"], ["evaluate", "--folds", "recording"]])
def test_no_class_may_be_named_as_the_missing_verdict(cli, command):
    ran = cli(*command, moods("calm", "unknown"), "--label", "mood", status=1)
    assert "neither 'unknown'" in ran.err and "Rename it in 'mood'" in ran.err
    assert not Path("rules.db").exists()


def test_a_stored_library_with_such_a_class_opens_and_says_why_it_cannot_classify(cli):
    cli("discover", moods("calm", "wild"), "--label", "mood", "--max-rounds", 1)
    with closing(sqlite3.connect("rules.db")) as db, db:  # as version 0.1 could store it
        db.execute(
            "INSERT INTO libraries (session_id, created, reason, settings) "
            "SELECT session_id, created, reason, replace(settings, 'wild', 'unknown') "
            "FROM libraries"
        )
    cli("rules", "list", "--library", 2)
    ran = cli("classify", "moods.parquet", "--library", 2, "--out", "v.csv", status=1)
    assert "neither 'unknown'" in ran.err
