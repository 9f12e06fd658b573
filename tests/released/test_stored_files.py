"""What the released version, commit 7fcf1c7, stored opens whole.

That version wrote everything in `7fcf1c7/`, from simulated data. Never make those files again: a
later release gets a folder of its own. `rules.sql` is SQLite's dump of a database after `discover`,
`rules edit` and `rules add`. `{FOLDER}` stands for the absolute path at which the files lie.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

STORED = Path(__file__).with_name("7fcf1c7")
RULES = [
    ("R1", 2, "std(jerk) > 0.4", None, "HDV", "person", -2.36, 2.36),
    ("R2", 1, "max(abs(accel)) < 0.5", "mean(speed) > 11", "AV", "person", 0.98, -0.77),
]
VERDICTS = [
    ("car0", 0.967391, "AV"),
    ("car1", 0.04394, "HDV"),
    ("car2", 0.967391, "AV"),
    ("car3", 0.04394, "HDV"),
]
LABELS = {12: "AV", 8: "HDV", 10: "", 6: "HDV"}  # by the car's speed, in m/s


@pytest.fixture(autouse=True)
def _stored():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    folder, clip = Path.cwd().resolve().as_posix(), Path("tracks/.svbrd/clip/clip.json")
    clip.write_text(clip.read_text().replace("{FOLDER}", folder))
    with closing(sqlite3.connect("rules.db")) as db:
        db.executescript(Path("rules.sql").read_text("utf-8").replace("{FOLDER}", folder))


def fields(objects, *names):
    return [tuple(each[name] for name in names) for each in objects]


def rules(cli, *where):
    listed = cli("rules", "list", "--json", *where).json
    assert listed[1]["description"] == "Gentle at speed"
    names = ("id", "version", "condition", "context", "favours", "origin", "fired", "silent")
    return fields(listed, *names)


def verdicts(cli, *where):
    cli("classify", "summaries.jsonl", "--out", "verdicts.csv", *where)
    return fields(pd.read_csv("verdicts.csv").to_dict("records"), "vehicle", "p_av", "verdict")


def converted(cli, *data):
    cli("convert", *data, "--out", "converted.parquet")
    return pd.read_parquet("converted.parquet")


def labels_by_speed(cli):
    vehicles = converted(cli, "tracks").astype({"label": "str"}).groupby("vehicle")
    speeds, labels = vehicles["speed"].median().round(), vehicles["label"].first().fillna("")
    return dict(zip(speeds, labels, strict=True))


def test_the_database_gives_the_same_rules_and_verdicts(cli):
    assert rules(cli) == RULES and verdicts(cli) == VERDICTS
    first = [p_av for _, p_av, _ in verdicts(cli, "--library", 1)]
    assert first == [0.935836, 0.064164, 0.935836, 0.064164]


def test_the_database_keeps_its_history(cli):
    history = cli("rules", "history", "R1", "--json").json
    assert fields(history, "version", "condition", "origin", "reason") == [
        (1, "std(accel) > 0.29", "search", "proposed by the search in round 1"),
        (2, "std(jerk) > 0.4", "person", "Rounded for the café's memo"),
    ]
    assert history[0]["learning"]["figures"]["scores"]["count"] == 36
    assert history[0]["test"]["scores"]["count"] == 12
    libraries = cli("libraries", "--json").json[:3]
    assert fields(libraries, "id", "rules", "parent", "active") == [
        (1, 1, None, False),
        (2, 1, 1, False),
        (3, 2, 2, True),
    ]
    assert libraries[0]["held_out"]["vehicle"]["balanced_accuracy"] == 1
    replay = cli("sessions", 1, "--json").json
    assert fields([replay["session"]], "status", "method", "stopped") == [
        ("finished", "search", "reached the limit of 1 round")
    ]
    assert replay["steps"][1]["decisions"] == ["kept  std(accel) > 0.29 -> HDV"]


def test_old_rules_get_names_and_go_on_as_graded_ones(cli):
    assert "Rides jerkily: high means HDV" in cli("rules", "list").out
    cli("rules", "edit", "R1", "--thresholds", "0.3,0.6")
    assert fields(cli("rules", "list", "--json").json[:1], "expression", "thresholds") == [
        ("std(jerk)", [0.3, 0.6])
    ]


def test_the_sessions_data_is_found_again_for_an_edit(cli):
    cli("rules", "revert", "R1", "--to", 1)
    reverted = cli("rules", "list", "--json").json[0]
    assert fields([reverted], "version", "condition") == [(3, "std(accel) > 0.29")]
    assert reverted["learning"]["figures"]["scores"]["count"] == 36


@pytest.mark.parametrize("where", [(), ("--library", "library.toml", "--db", "none.db")])
def test_only_the_recordings_that_were_held_out_are_scored(cli, where):
    scored = cli("evaluate", "learned.parquet", "--baselines", "none", "--json", *where).json
    assert fields(scored["methods"], "name", "count", "balanced_accuracy") == [("rules", 12, 1)]


def test_the_exported_library_is_used_and_imported(cli):
    cli("rules", "import", "library.toml", "--db", "new.db")
    for where in (("--library", "library.toml", "--db", "none.db"), ("--db", "new.db")):
        assert rules(cli, *where) == RULES and verdicts(cli, *where) == VERDICTS
    exported = cli("rules", "export", "--db", "new.db").out
    assert "Simulated: people jerk more" in exported and "Simulated data" in exported


@pytest.mark.parametrize("path", ["summaries.jsonl", "tracks/clip.summaries.jsonl"])
def test_every_value_of_a_summary_is_read(cli, path):
    rows = converted(cli, shutil.copy(path, "alone.jsonl"))
    summaries = [json.loads(line) for line in Path(path).read_text().splitlines()]
    assert len(summaries) == rows["vehicle"].nunique() == 4
    for summary in summaries:
        own = rows[rows["vehicle"] == summary["vehicle"]]
        assert set(own["recording"]) == {summary["recording"]}
        assert not summary["label"] or set(own["label"]) == {summary["label"]}
        for name, values in summary["signals"].items():
            assert [None if pd.isna(value) else value for value in own[name]] == values, name


def test_the_tracks_are_read_with_their_labels(cli):
    stored = pd.read_parquet("tracks/clip.tracks.parquet").drop(columns="label", errors="ignore")
    read = converted(cli, "tracks")[stored.columns]
    pd.testing.assert_frame_equal(read, stored, check_categorical=False, check_dtype=False)
    assert labels_by_speed(cli) == LABELS


def test_the_scene_places_the_tracks(cli):
    columns = ["vehicle", "t", "x", "y"]
    pd.read_parquet("tracks/clip.tracks.parquet")[columns].to_csv("bare.csv", index=False)
    rows = converted(cli, "bare.csv", "--scene", "scene.toml")
    assert rows.groupby("vehicle")["lane"].first().tolist() == ["EB-2", "EB-1", "EB-2", "EB-1"]
    assert np.allclose(rows["stop_line_distance"], 40 - rows["x"], atol=0.05)


def test_the_clip_is_rendered(cli):
    cli("render", "tracks", "--end", 1)
    assert Path("tracks/clip.annotated.mp4").stat().st_size


def test_labels_and_notes_follow_their_vehicles_to_new_ids(cli):
    boxes = pd.read_csv("tracks/clip.mot.txt", header=None)
    boxes[boxes[1] != 1].to_csv("later.txt", header=False, index=False)
    given = ("clip.mp4", "--scene", "scene.toml", "--out", "tracks")
    assert "2 labels are on no vehicle" in cli("extract", *given, "--detections", "later.txt").err
    assert labels_by_speed(cli) == {8: "HDV", 10: "", 6: "HDV"}

    boxes.to_csv("all.txt", header=False, index=False)
    cli("extract", *given, "--detections", "all.txt")
    assert labels_by_speed(cli) == LABELS
    rows = pd.read_csv("tracks/labels.csv", dtype=str, keep_default_na=False).to_dict("records")
    assert sorted(fields(rows, "vehicle", "label", "aside", "note")) == [
        ("", "", "HDV", ""),
        ("2", "HDV", "", ""),
        ("3", "unsure", "", ""),
        ("4", "human", "", "typed since"),
        ("5", "AV", "", "roof dome"),  # an id that has gone is not given again
    ]


@pytest.mark.parametrize(("site", "slower"), [("elsewhere", 0), (None, 6)])
def test_its_libraries_accuse_nobody_on_another_road(cli, site, slower):
    rows = converted(cli, "summaries.jsonl")
    rows.assign(site=site, speed=rows["speed"] - slower).to_parquet("other.parquet")
    for where in ((), ("--library", "library.toml")):
        assert "never calibrated" in cli("classify", "other.parquet", "--out", "v.csv", *where).out
        assert set(pd.read_csv("v.csv")["verdict"]) == {"unknown"}
