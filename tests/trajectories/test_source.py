"""Folders, recordings over several files, and label files."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from svbrd.errors import InputError
from svbrd.spill import remapped
from svbrd.trajectories.matching import checksum_of
from svbrd.trajectories.preparation import batches
from svbrd.trajectories.readers import data_set
from svbrd.trajectories.source import Source, load, load_batches, read
from svbrd.trajectories.writers import write_tracks
from tests.support.planted import planted
from tests.support.track_files import assert_same, following, labels_of, save, write

PLAIN = following().drop(columns=["recording", "label"])


def recordings(data):
    return list(load(data).rows["recording"].unique())


def test_a_dataframe_is_read_like_a_file():
    messy = following().rename(columns=lambda name: f" {name.upper()}")
    messy[" LABEL"] = messy[" LABEL"].map({"AV": "acc ", "HDV": "Human"})
    assert_same(load(messy), load(save(following(), "a.csv")))
    assert_same(load(following().set_index(["vehicle", "t"])), load("a.csv"))


def test_the_default_recording_is_the_whole_stem():
    assert recordings([save(PLAIN, "run.1.csv"), save(PLAIN, "run.2.csv")]) == ["run.1", "run.2"]
    assert recordings(save(PLAIN.assign(recording=None), "run.csv")) == ["run"]


@pytest.mark.parametrize("frame", [PLAIN, PLAIN.assign(recording="cam")])
def test_files_of_one_name_in_two_folders_stay_apart(frame):
    for path in ("data/day1/cam.csv", "data/day2/cam.csv"):
        save(frame, path)
    write("data/day1/labels.csv", "recording,vehicle,label\ncam,7,AV\n")
    write("data/labels.csv", "recording,vehicle,label\nday2/cam,7,HDV\n")
    labels = labels_of(load("data"))
    assert (labels["day1/cam", "7"], labels["day2/cam", "7"]) == ("AV", "HDV")


def test_recordings_spread_over_files_are_whole_and_few_rows_are_held(monkeypatch):
    monkeypatch.setattr(data_set, "HELD_ROWS", 250)
    whole = pd.concat([following(recording=f"r{i}") for i in range(12)])
    for (late, name), part in whole.groupby([whole["t"] > 1003, "recording"]):
        save(part, f"data/{late}-{name}.csv")
    assert_same(load("data"), load(whole))
    assert [len(batch) for batch in load_batches("data")] == [240] * 6
    assert sum(file.rows for file in read("data", 250)[1].files if file.kept) <= 250


@pytest.mark.parametrize(("columns", "sizes"), [({}, [120] * 5), ({"x": 0.0}, [600])])
def test_a_large_recording_is_divided_only_if_its_vehicles_are_independent(
    monkeypatch, columns, sizes
):
    frame = pd.concat([PLAIN.iloc[:60].assign(vehicle=i, **columns) for i in range(10)])
    whole = load(frame.sort_values("t"))
    monkeypatch.setattr(batches, "BATCH_ROWS", 120)
    assert [len(batch) for batch in load_batches(frame.sort_values("t"))] == sizes
    assert_same(load(frame), whole)


def test_a_long_recording_of_traffic_is_the_same_in_periods(monkeypatch):
    vehicle, step = np.divmod(np.arange(61 * 50), 50)
    t = np.where(vehicle < 60, vehicle * 0.7, 99) + step / 10
    lane = (vehicle + (step > 25) * (vehicle % 5 == 0)) % 2
    frame = pd.DataFrame(
        {"vehicle": vehicle, "t": t, "x": step * (1 + vehicle % 3 / 20), "y": 3.0 * (vehicle % 2)}
    )
    frame = pd.concat([frame, frame.iloc[:1]]).assign(lane=np.append(lane, lane[0]))
    whole = load(frame)
    assert whole.rows["gap"].notna().mean() > 0.5
    monkeypatch.setattr(batches, "BATCH_ROWS", 1000)
    assert [len(batch) for batch in load_batches(frame)] == [1000, 1000, 1000, 50]
    assert_same(parts := load(frame), whole)
    assert parts.dropped == whole.dropped == {"an identical row before it": 1}


def test_columns_apply_only_to_the_files_that_have_them():
    save(PLAIN, "data/ours.csv")
    save(PLAIN[["vehicle", "t"]].assign(Vel=36), "data/theirs.csv")
    rows = load(Source("data", columns=["speed=Vel:km/h"])).rows
    assert rows.groupby("recording")["speed"].max().to_dict() == {"ours": 12.95, "theirs": 10}


def test_a_recording_is_the_same_whatever_is_read_beside_it():
    moving = PLAIN.assign(x=PLAIN["t"] * 12, y=0.0, speed=None, gap=None).iloc[60:]
    cars = pd.concat([moving, moving.assign(vehicle="8", x=moving["x"] + 30)])
    alone = load(save(cars, "data/b.csv")).rows
    save(PLAIN, "data/a.csv")
    rows = load("data").rows
    beside = rows[rows["recording"] == "b"].reset_index(drop=True)
    pd.testing.assert_frame_equal(beside[["speed", "gap"]], alone[["speed", "gap"]])


def test_a_folder_may_hold_other_things(tmp_path, caplog):
    tracks = load(following(recording="clip"))
    for name in ("clip.tracks.parquet", "clip.summaries.jsonl", ".svbrd/copy.csv"):
        write_tracks(tracks, tmp_path / "out" / name)
    tracks.rows.iloc[:0].to_parquet("out/night.tracks.parquet")
    others = {
        "night.summaries.jsonl": "",
        "clip.mot.txt": "1,1,5,5,9,9,1,-1,-1,-1\n",
        "clip.rejected.csv": "vehicle,t,reason\n1,0,short\n",
        "notes.txt": "Columns: vehicle, t, speed, gap\nDry road, light traffic.\n",
        "settings.json": '{"fps": 30, "size": [1, 2]}',
        "net.xml": "<net/>",
        "scene.toml": "[camera]\n",
        "rules.db": "SQLite format 3\0",
        "clip.mp4": "\0\0\0 ftyp",
    }
    for name, content in others.items():
        write(f"out/{name}", content)
    globbed = load(sorted((tmp_path / "out").glob("[!.]*")))
    write("out/verdicts.csv", "recording,vehicle,t_start,t_end,p_av,verdict,evidence\n")
    for got in (load("out"), globbed, load(["out", "out/clip.tracks.parquet"])):
        assert_same(got, tracks)
        assert not got.dropped
    assert not caplog.text


def test_no_table_in_a_folder_is_lost_in_silence(caplog):
    save(following(), "data/good.csv")
    write("data/odd.csv", "a,b,c\n1,2,3\n")
    load("data")
    assert "Passed over data/odd.csv" in caplog.text
    save(following().drop(columns="t"), "data/broken.csv")
    with pytest.raises(InputError, match=r"broken\.csv: It has no column for t"):
        load("data")


def test_rows_of_a_recording_that_is_wholly_dropped_are_counted():
    save(following(), "data/a.csv")
    save(following(recording="z").assign(speed=None, x=None), "data/z.csv")
    assert load("data").dropped == {"no speed or position": 120}


def test_a_folder_without_trajectories(tmp_path):
    with pytest.raises(InputError, match="no trajectories in"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("recording,vehicle,label,note\na,007,AV,white\na,7,human\n", ["AV", "HDV"]),
        ("Labels\n\n Vehicle ID ;LABEL\r\n7; av \r\n;\r\n".encode("utf-16"), ["", "AV"]),
        ("recording,label\na.csv,manual\n", ["HDV", "HDV"]),
        ("recording,vehicle,label\na,,AV\na,7,HDV\n", ["AV", "HDV"]),
        ("vehicle,is_av\n007,1\n7,no\n", ["AV", "HDV"]),
        ("recording,vehicle,label\n", ["", ""]),
    ],
)
def test_labels_beside_the_data(text, expected):
    write("data/labels.csv", text)
    for data in (save(PLAIN, "data/a.csv"), "data"):
        assert list(labels_of(load(data)).values()) == expected


def test_a_named_label_file_wins_where_it_has_an_entry():
    pd.DataFrame({"Vehicle": [7], "Label": ["ACC"]}).to_excel("who.xlsx", index=False)
    tracks = load(Source([save(following(), "a.csv")], labels="who.xlsx"))
    assert list(labels_of(tracks).values()) == ["AV", "AV"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("vehicle,label\n7,robot\n", "'robot'"),
        ("vehicle,label\n7,1\n", "is_av"),
        ("vehicle,label\n7,AV\n7,HDV\n", "both AV and HDV"),
        ("vehicle,colour\n7,red\n", "needs a 'label' column"),
        ("recording,label\nother,AV\n", "names no vehicle or recording"),
        ("recording,vehicle,label\na,7,AV\nA,7,HDV\n", "both AV and HDV"),
        ("", "empty"),
    ],
)
def test_bad_label_files(text, message):
    with pytest.raises(InputError, match=message):
        load(Source([save(PLAIN, "a.csv")], labels=write("who.csv", text)))


def test_verdicts_of_other_classes_can_be_written_into_the_data_folder_again(cli):
    table = planted()
    mood = table.pop("label").map({"AV": "calm", "HDV": "hasty"})
    save(table.assign(mood=mood), "data/a.csv")
    cli("discover", "data", "--label", "mood")
    cli("classify", "data", "--out", "data/verdicts.csv")
    first = pd.read_csv("data/verdicts.csv")
    assert "p_av" not in first
    assert "Passed over" not in cli("classify", "data", "--out", "data/verdicts.csv").err
    pd.testing.assert_frame_equal(pd.read_csv("data/verdicts.csv"), first)


def test_a_table_on_disk_is_the_same_table(monkeypatch):
    monkeypatch.setattr("svbrd.spill.MEMORY_ROWS", 50)
    save(following(recording="b"), "data/1.csv")
    save(following(recording="a").drop(columns="gap"), "data/2.csv")
    save(following(recording="c").drop(columns="gap").assign(lane="L"), "data/3.csv")
    held, stored = load("data"), load("data", on_disk=True)
    assert remapped(stored.numbers("gap")) is not None
    assert remapped(held.numbers("gap")) is None
    assert_same(stored, held)
    assert (stored.signals, checksum_of(stored)) == (held.signals, checksum_of(held))
    for keep in (np.array([5, 0, 2]), np.arange(6) > 9):
        assert_same(stored.select(keep), held.select(keep))
    changed = replace(stored, rows=stored.rows.assign(gap=stored.rows["gap"].iloc[::-1].to_numpy()))
    np.testing.assert_array_equal(changed.numbers("gap"), held.numbers("gap")[::-1])
