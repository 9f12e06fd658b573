"""Exported libraries, the built-in ones, and files as people edit and save them."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from svbrd.api.classify import classify
from svbrd.api.edits import add_rule, edit_rule
from svbrd.api.rules import export_library, list_rules
from svbrd.editing.editor import Edit, Editor
from svbrd.errors import InputError
from svbrd.rules.bundle import built_ins
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.parser import parse
from svbrd.rules.library_file import _MAX_BYTES, read_library_file
from svbrd.rules.library_text import library_text
from svbrd.rules_db.libraries import find_library
from svbrd.trajectories.source import load
from svbrd.trajectories.windows import cut
from tests.support.planted import planted
from tests.support.reviewed import GOOD, reviewed

SMALL = f"""
[settings]
window = 20

[[rules]]
description = "Très régulier"
condition = "{GOOD}"
favours = "AV"
fired = 1.5
silent = -0.5
"""
GRADED = """
[settings]
window = 20

[[rules]]
expression = "std(jerk)"
thresholds = [0.3, 0.6]
points = [1, 0, -2]
favours = "HDV"
"""


@pytest.fixture
def session(tmp_path_factory, _own_folder):
    return reviewed(tmp_path_factory)


def saved(content):
    Path("given.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path("given.toml")


def test_a_round_trip_keeps_verdicts_figures_and_marks(cli, session):
    cli("rules", "export", "--out", "a.toml", "--description", "Ours", "--credit", "Simulated")
    cli("rules", "import", "a.toml", "--db", "new/other.db")
    for where in ({"db": "new/other.db"}, {"db": "none.db", "library": "a.toml"}):
        assert_frame_equal(session.verdicts(**where), session.verdicts(), check_exact=True)
    assert not Path("none.db").exists()
    own, imported = find_library(), find_library("new/other.db")
    for name in ("library", "held_out", "figures", "learned", "tested"):
        assert getattr(own, name) == getattr(imported, name)
    assert {mark.recording for mark in imported.learned} == set(session.learned)
    text = Path("a.toml").read_text(encoding="utf-8")
    assert cli("rules", "export", "--db", "new/other.db").out == text
    assert str(session.data.parent) not in text


def test_undefined_figures_survive_the_round_trip(session):
    add_rule("mean(gap) > 20")
    export_library("a.toml")
    assert find_library(library="a.toml").figures == find_library().figures


def test_an_imported_library_is_edited_as_at_home_given_its_data(cli, session):
    cli("rules", "export", "--out", "a.toml")
    cli("rules", "import", "a.toml", "--db", "new.db")
    ran = cli("rules", "edit", "R1", "--condition", GOOD, "--db", "new.db", status=1)
    assert "--data" in ran.err
    at_home = Editor().preview(Edit("edit", "R1", GOOD))
    assert edit_rule("R1", condition=GOOD, db="new.db", data=session.data).effect == at_home.effect
    assert sorted(mark.recording for mark in find_library("new.db").learned) == sorted(
        session.learned
    )
    cli("rules", "revert", "R1", "--to", find_library().library.rules[0].version, "--db", "new.db")
    assert_frame_equal(session.verdicts(db="new.db"), session.verdicts(), check_exact=True)

    only_tested = session.table[session.table["recording"].isin(session.tested)]
    cli("libraries", "--db", "new.db", "switch", 1)
    with pytest.raises(InputError, match="tested on all of this data"):
        edit_rule("R1", condition=GOOD, db="new.db", data=only_tested)


def test_editing_a_built_in_records_its_data_as_learned(cli):
    planted(recordings=6, vehicles=3, seconds=20).to_parquet("mine.parquet")
    cli("libraries", "switch", "paper")
    assert find_library().learned == []
    ran = cli("rules", "edit", "R11", "--condition", GOOD, "--data", "mine.parquet")
    assert "now learns from 6 recordings" in ran.out
    edited, paper = find_library(), find_library(library="paper")
    assert (len(edited.learned), edited.description, edited.credit) == (6, "", paper.credit)
    cards = {card.rule.id: card for card in list_rules().cards}
    assert cards["R11"].fired > 0
    assert "never applies" in cards["R7"].learning.problems[0]
    cli("rules", "retire", "R7")  # the data is remembered
    assert all(card.learning is None for card in list_rules(library=1).cards[:10])


def test_a_rule_changed_by_hand_loses_its_figures_and_becomes_a_version(cli, session):
    before, first = session.verdicts(), find_library().library.rules[0]
    text = export_library().replace(f"thresholds = [{first.thresholds[0]}", "thresholds = [-9", 1)
    file = find_library(library=saved(text))
    assert (file.held_out, file.figures["R1"]) == (None, (None, None))
    assert "changed after its export (R1)" in cli("rules", "import", "given.toml").out
    card = list_rules().cards[0]
    assert (card.rule.thresholds[0], card.rule.origin, card.parent) == (-9, "person", first.version)
    assert (card.learning, card.test) == (None, None)
    cli("rules", "revert", "R1", "--to", first.version)
    assert_frame_equal(session.verdicts(), before, check_exact=True)


def test_other_changes_by_hand_void_just_the_figures_that_they_touch(session):
    text = export_library()
    points = find_library(library=saved(text.replace("\nbase = ", "\nbase = 9 #")))
    assert points.held_out is None
    assert points.figures == find_library().figures
    window = find_library(library=saved(text.replace("window = 20.0", "window = 10")))
    assert (window.held_out, set(window.figures.values())) == (None, {(None, None)})
    noted = find_library(library=saved(text.replace('description = "', 'description = "x')))
    assert noted.held_out == find_library().held_out
    added = add_rule(GOOD).after.id
    other = find_library(library=saved(export_library().replace(GOOD, "std(jerk) < 0.4")))
    assert other.figures == {**find_library().figures, added: (None, None)}


def test_ids_that_are_taken_are_renumbered(cli, session):
    own = {rule.id for rule in find_library().library.rules}
    renamed = cli("rules", "import", "paper", "--json").json["renamed"]
    assert not own & set(renamed.values())
    assert cli("rules", "import", "paper", "--json").json["renamed"] == renamed
    assert cli("rules", "diff", "--from", "paper", "--json").json["rules"] == []


def test_an_export_overwrites_only_an_earlier_export(cli, session):
    Path("tracks.csv").write_text("vehicle,t,speed\n")
    for name in ("rules.db", "tracks.csv"):
        before = Path(name).read_bytes()
        assert "not overwritten" in cli("rules", "export", "--out", name, status=1).err
        assert Path(name).read_bytes() == before
    cli("rules", "export", "--out", "a.toml", "--library", "paper")
    cli("rules", "export", "--out", "a.toml", "--library", "a.toml", status=1)
    cli("rules", "export", "--out", "a.toml")
    assert find_library(library="a.toml").library == find_library().library


@pytest.mark.parametrize("name", built_ins())
def test_a_built_in_has_its_credit_and_round_trips(name):
    found = find_library("none.db", name)
    assert found.description and found.credit and not found.exported_as
    assert find_library(library=saved(library_text(found))) == found


def test_the_papers_rules_keep_its_thresholds_and_say_what_is_ours(cli):
    rules = cli("rules", "list", "--library", "paper", "--json").json
    assert [rule["id"] for rule in rules] == [f"R{n}" for n in range(1, 21)]
    assert [rule["kind"] for rule in rules] == ["numerical"] * 13 + ["behavioural"] * 7
    assert {(rule["origin"], rule["favours"], rule["test"]) for rule in rules} == {
        ("paper", "AV", None)
    }
    assert all("ours" in rule["description"] for rule in rules[15:])
    assert all("density" in rules[n - 1]["context"] for n in (3, 9))
    assert rules[10]["condition"] == "std(jerk) < 0.8"


@pytest.mark.parametrize(
    "content",
    [
        SMALL.encode("utf-8-sig"),
        SMALL.encode("utf-16"),
        SMALL.replace("\n", "\r\n"),
        SMALL.replace("\n", "  # a note\n\n\t"),
        SMALL.replace("[settings]", "[Settings]").replace("condition", "Condition"),
        SMALL.replace('"AV"', '" av "').replace("window = 20", 'WINDOW = "20 s"'),
        SMALL.replace("1.5", '"1.5"') + 'context = " "\nid = 1\norigin = "Person"\n',
    ],
)
def test_a_file_as_people_save_it_gives_the_same_library(content):
    assert read_library_file(saved(content)) == read_library_file(saved(SMALL))


def test_a_graded_rule_gives_the_points_of_each_windows_band(cli):
    table = planted(recordings=4, vehicles=3, seconds=40)
    verdicts = classify(table, library=saved(GRADED))
    jerk = Measurer(cut(load(table), 20)).value(parse("std(jerk)"))
    points = np.select([jerk < 0.3, jerk < 0.6], [1, 0], -2)
    assert {1, -2} <= set(points)
    assert verdicts["p_av"].to_numpy() == pytest.approx(1 / (1 + np.exp(-points)), abs=1e-5)
    assert "R1 Rides jerkily: high -2.00; base +0.00" in set(verdicts["evidence"])
    assert (
        "under 0.3 m/s3: +1; from 0.3: 0; from 0.6: -2"
        in cli("rules", "list", "--library", "given.toml").out
    )


def test_rules_without_points_get_equal_votes():
    text = SMALL + '[[rules]]\ncondition = "max(accel) > 3"\nfavours = "HDV"\n'
    second = read_library_file(saved(text)).library.entries[1]
    assert (second.rule.id, second.fired, second.silent) == ("R2", -0.25, 0.25)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (b"SQLite format 3\0" + bytes(range(256)), "not UTF-8"),
        (SMALL.replace("1.5", "1,5"), "line 9"),
        (SMALL.replace('"AV"', "“AV”"), "line 8"),
        ("format = 3\nnew = 1", "newer svbrd"),
        (SMALL.replace("window = 20", ""), "settings, window: it is missing"),
        (SMALL.replace("window = 20", "window = -1"), "A window is"),
        (SMALL.replace("window = 20", 'window = 20\nclasses = ["AV", "AV"]'), "two different"),
        (SMALL.replace("window = 20", "window = 20\nbase = nan"), "finite"),
        (SMALL.replace("[[rules]]", "[rules]"), "double brackets"),
        (SMALL.replace("favours", "favors"), "rule 1: unknown key 'favors'. Did you mean favours?"),
        (SMALL.replace("jerk", "jerc"), "rule 1: There is no signal 'jerc'"),
        (SMALL.replace('"AV"', '"HDV"'), "points say the opposite"),
        (SMALL.replace("1.5", "1e300"), "fired"),
        (SMALL + "id = 'R1'\n" + SMALL.split("20")[1] + "id = 1", "Two rules have the id R1"),
        (SMALL + SMALL.split("20")[1], "rule 2: It is the same rule as R1"),
        (SMALL + SMALL.split("20")[1] * 200, "at most 200"),
        (GRADED.replace("0.3, 0.6", "0.6, 0.3"), "in rising order"),
        (GRADED.replace("0.3, 0.6", "1, 2, 3, 4"), "up to 3 thresholds"),
        (GRADED.replace("0.3, 0.6", ""), "'thresholds' are missing"),
        (GRADED.replace("1, 0, -2", "1, -2"), "needs 3 'points'"),
        (GRADED.replace("1, 0, -2", "1, 2, -2"), "must never rise"),
        (GRADED.replace("(jerk)", "(jerk) > 1"), "takes no thresholds"),
        (GRADED + "condition = 'std(jerk) > 1'", "either a 'condition'"),
        (SMALL + "[bounds]\nspeed = [0, 1]", "one value a window"),
        (SMALL + "[data]\nlearned = [{recording = 'a', anchors = [-1]}]", "learned, 1, anchors"),
        ("a = " + "[" * 100_000, "nested too deeply"),
        ("a = {" + "a." * 1_000_000 + "a = 1}", "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) and 0 < len(value) < 30 else "",
)
def test_a_bad_file_gets_one_message_and_makes_no_database(cli, content, message):
    error = cli("rules", "import", saved(content), status=1).err
    assert "given.toml" in error
    assert message in error
    assert not Path("rules.db").exists()


def test_a_file_past_the_size_limit_is_refused_unread():
    with saved(SMALL).open("ab") as file:
        file.truncate(_MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than 50 MB"):
        read_library_file(Path("given.toml"))


VALUES = st.recursive(
    st.text() | st.floats(allow_nan=False, allow_infinity=False) | st.integers() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def inline(value):
    values = tomlkit.array()
    values.append(value)
    return values[0].as_string() if not isinstance(value, bool) else str(value).lower()


@given(st.text())
def test_any_text_reads_back_exactly_and_is_safe_to_print(text):
    written = library_text(replace(find_library(library="paper"), description=text))
    assert tomllib.loads(written).get("description", "") == text
    assert written.replace("\n", "").isprintable()


def test_any_value_anywhere_is_read_or_refused(session):
    lines = [line for line in export_library().splitlines() if not line.startswith("  ")]

    @given(st.lists(st.tuples(st.sampled_from(range(len(lines))), VALUES), max_size=2))
    def check(changes):
        changed = list(lines)
        for place, value in changes:
            changed[place] = f"{lines[place].split(' = ')[0]} = {inline(value)}"
        try:
            found = read_library_file(saved("\n".join(changed)))
        except InputError as error:
            assert "given.toml" in str(error)
        else:
            assert read_library_file(saved(library_text(found))).library == found.library

    check()


def test_an_edited_library_with_other_smoothing_finds_its_data_again(cli, session):
    rule = f'[[rules]]\ncondition = "{GOOD}"\nfavours = "AV"'
    cli("rules", "import", saved(f"[settings]\nwindow = 20\nsmoothing = 2\n{rule}"))
    cli(
        "rules",
        "edit",
        list_rules().cards[0].rule.id,
        "--condition",
        "std(jerk) < 0.2",
        "--data",
        session.data,
    )
    planted(seed=1, recordings=4, vehicles=2).to_parquet("new.parquet")
    result = cli("evaluate", "new.parquet", "--baselines", "lr", "--json").json
    assert result["skipped"] == []
    assert [method["name"] for method in result["methods"]] == ["rules", "lr"]
