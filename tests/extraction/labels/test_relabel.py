"""Labels stay with their vehicles when ids change. Each car is known by its speed."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svbrd.extraction.labels.relabel import TrackedBoxes
from svbrd.trajectories.readers.labels.table import LabelAnchor, read_label_table
from svbrd.trajectories.source import load
from tests.support.camera import EDGES, Detector, write_mot
from tests.support.filmed_road import boxes_of, car, extract_boxes, write_film

OUT = Path("out")
LABELS = OUT / "labels.csv"
EARLY = car("early", start=0, seconds=3, speed=12)
AV = car("av", start=1, seconds=9, y=4, speed=4)
HUMAN = car("human", start=2, seconds=4, y=-4, speed=8)
TYPED = "recording,vehicle,label\nboxes,1,AV\nboxes,2,HDV\n"


def learned():
    """Speed and label of each labelled track, as `discover` reads them."""
    read = load(OUT).rows.reindex(columns=["vehicle", "speed", "label"])
    tracks = read.dropna().groupby(["vehicle", "label"])["speed"].median()
    return sorted((round(speed), label) for (_, label), speed in tracks.items())


def rows():
    return read_label_table(LABELS).rows


def aside():
    return [(row["aside"], row["aside_because"]) for row in rows() if row["aside"]]


def hidden(boxes, start, end):
    """The AV is lost for too long to be stitched."""
    return boxes[(boxes["vehicle"] != "av") | ~boxes["t"].between(start, end)]


@pytest.fixture
def labelled(cli):
    extract_boxes(cli, boxes_of(AV, HUMAN))
    LABELS.write_text(TYPED)
    assert learned() == [(4, "AV"), (8, "HDV")]


def test_vehicles_keep_their_ids_and_labels_through_noisier_boxes(cli, labelled):
    extract_boxes(cli, boxes_of(EARLY, AV, HUMAN, detector=Detector(noise=2, body="saloon")))
    assert learned() == [(4, "AV"), (8, "HDV")]
    assert [row["vehicle"] for row in rows()] == ["1", "2"]
    speeds = load(OUT).rows.groupby("vehicle")["speed"].median().round()
    assert speeds.to_dict() == {"1": 4, "2": 8, "3": 12}


def test_no_id_goes_to_a_second_vehicle(cli):
    """So even a label file elsewhere, which `extract` knows nothing of, labels no other car."""
    seen = {}
    for cars in ([AV], [EARLY], [HUMAN, EARLY], [EARLY, AV, HUMAN], [AV]):
        speeds = extract_boxes(cli, boxes_of(*cars)).groupby("vehicle")["speed"].median().round()
        assert all(seen.setdefault(id, speed) == speed for id, speed in speeds.items())
    assert seen == {"1": 4, "2": 12, "3": 8, "4": 4}


def test_a_label_whose_vehicle_is_gone_is_reported_and_comes_back_with_it(cli, labelled):
    write_mot(boxes_of(EARLY, HUMAN), "boxes.txt")
    given = ("--detections", "boxes.txt", "--fps", 20, "--scene", "scene.toml", "--out", OUT)
    assert "1 label is on no vehicle" in cli("extract", *given).err
    assert learned() == [(8, "HDV")] and aside()[0][0] == "AV"
    extract_boxes(cli, boxes_of(EARLY, AV, HUMAN))
    assert learned() == [(4, "AV"), (8, "HDV")] and not aside()


def test_the_pieces_of_a_split_track_get_its_label_and_merge_again(cli, labelled, split):
    extract_boxes(cli, split)
    assert learned() == [(4, "AV"), (4, "AV"), (8, "HDV")]
    extract_boxes(cli, boxes_of(AV, HUMAN))
    assert learned() == [(4, "AV"), (8, "HDV")] and len(rows()) == 2


@pytest.fixture
def split(monkeypatch):
    from svbrd.extraction.tracking import identities as tracking

    monkeypatch.setattr(tracking, "repair", lambda boxes, ids, _: ids)
    return hidden(boxes_of(AV, HUMAN), 4.5, 6.5)


def test_merged_tracks_whose_labels_disagree_get_neither(cli, split):
    extract_boxes(cli, split)
    LABELS.write_text(f"{TYPED}boxes,3,HDV\n")
    extract_boxes(cli, boxes_of(AV, HUMAN))
    assert learned() == [(8, "HDV")]
    assert [label for label, reason in aside() if "AV and HDV" in reason] == ["AV", "HDV"]


def test_a_short_piece_does_not_label_a_long_track(cli):
    whole = boxes_of(AV, HUMAN)
    extract_boxes(cli, hidden(whole, 2.5, 99))
    LABELS.write_text(TYPED)
    extract_boxes(cli, whole)
    assert learned() == [(8, "HDV")] and "small part" in aside()[0][1]
    pd.read_csv(LABELS, dtype=str).fillna({"vehicle": "3"}).to_csv(LABELS, index=False)
    extract_boxes(cli, whole)
    assert learned() == [(4, "AV"), (8, "HDV")] and not aside()


def track(vehicle, lefts):
    edges = np.add.outer(lefts, [0, 0, 100, 0]) * [1, 0, 1, 0] + [0, 0, 0, 60]
    return pd.DataFrame(edges, columns=EDGES).assign(t=np.arange(len(lefts)) / 10, vehicle=vehicle)


@pytest.mark.parametrize(
    ("lefts", "follows"),
    [
        (np.arange(60) * 10 + 3, True),
        (np.arange(60) * 10 + 20, False),  # the neighbour, which overlaps it by two thirds
        (np.minimum(np.arange(60), 80 - np.arange(60)) * 10, False),  # jumps to oncoming traffic
        (np.arange(60)[::-1] * 10, False),  # only crosses it
    ],
)
def test_no_other_vehicle_matches_an_anchor(lefts, follows):
    old = TrackedBoxes(pd.concat([track(1, np.arange(60) * 10), track(2, np.arange(60) * 10 + 20)]))
    anchor = LabelAnchor.parse(str(LabelAnchor("", "", "", old.anchor_boxes("1"))))
    assert bool(TrackedBoxes(track(7, lefts)).matches(anchor)) == follows


def test_a_kill_at_any_write_leaves_no_label_on_another_vehicle(cli, labelled, monkeypatch):
    shutil.copytree(OUT, "start")
    later, replace, step = boxes_of(EARLY, AV, HUMAN), Path.replace, 0
    while True:
        step, writes = step + 1, []
        shutil.rmtree(OUT)
        shutil.copytree("start", OUT)

        def dying(source, target, step=step, writes=writes):
            writes += [target] * ("out" in target.parts)
            if len(writes) >= step:
                raise KeyboardInterrupt
            return replace(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying)
            try:
                extract_boxes(cli, later, status=130)
            except AssertionError:
                break  # there was no such write
        assert set(learned()) <= {(4, "AV"), (8, "HDV")}
        extract_boxes(cli, later)
        assert learned() == [(4, "AV"), (8, "HDV")]
    assert step > 8


def test_a_row_that_a_person_gives_to_another_vehicle_goes_with_that_one(cli, labelled):
    extract_boxes(cli, boxes_of(EARLY, AV, HUMAN))
    LABELS.write_text(LABELS.read_text().replace("boxes,1,AV", "boxes,3,AV"))
    extract_boxes(cli, boxes_of(EARLY, HUMAN))
    assert learned() == [(8, "HDV"), (12, "AV")]


@pytest.mark.parametrize(
    "typed",
    [
        "Labels of May\n\nRecording;Track ID;Class;Note\nboxes;1;autonomous;dome\nboxes;2;human;\n",
        "vehicle,is_av,note\n1,yes,dome\n2,no,\n",
        "recording,vehicle,label,note\nout/boxes,1,AV,dome\nboxes,,HDV,\n",
    ],
)
def test_files_as_people_type_them_are_followed_and_nothing_is_lost(cli, labelled, typed):
    LABELS.write_text(typed)
    for cars in ([HUMAN], [HUMAN, AV]):
        extract_boxes(cli, boxes_of(*cars))
    assert learned() == [(4, "AV"), (8, "HDV")]
    assert [row["vehicle"] for row in rows() if "dome" in row.values()] == ["3"]
    assert LABELS.read_text().startswith(typed[: typed.index("ote")])


def test_a_vehicle_that_was_never_there_gets_no_newcomer(cli, labelled):
    LABELS.write_text(f"{TYPED}boxes,3,AV\n")
    extract_boxes(cli, boxes_of(AV, HUMAN, car("late", start=7, seconds=3, speed=12)))
    assert learned() == [(4, "AV"), (8, "HDV")] and "vehicle 3" in aside()[0][1]


def test_the_file_alone_carries_labels_to_a_new_folder(cli, labelled):
    extract_boxes(cli, boxes_of(AV, HUMAN))  # skipped, but typed rows get their anchors
    saved = LABELS.read_text()
    for before_extracting in (True, False):
        shutil.rmtree(OUT)
        OUT.mkdir()
        if not before_extracting:
            extract_boxes(cli, boxes_of(EARLY, AV, HUMAN))
        LABELS.write_text(saved)
        assert before_extracting or learned() == []  # its ids mean other cars here
        extract_boxes(cli, boxes_of(EARLY, AV, HUMAN))
        assert learned() == [(4, "AV"), (8, "HDV")]


def test_an_unreadable_file_stops_the_clip_before_its_ids_change(cli, labelled):
    LABELS.write_text("recording,vehicle,lable\nboxes,1,AV\n")
    assert "'label' column" in extract_boxes(cli, boxes_of(EARLY, AV, HUMAN), status=1).err
    LABELS.write_text(TYPED)
    assert learned() == [(4, "AV"), (8, "HDV")]


def test_another_video_under_the_same_name_gets_no_labels(extract):
    write_film("clip.mp4", [HUMAN], np.arange(70) / 10)
    extract("clip.mp4")
    LABELS.write_text("recording,vehicle,label\nclip,1,AV\n")
    extract("clip.mp4", "--image-size", 480)
    assert learned() == [(8, "AV")]
    write_film("clip.mp4", [HUMAN.assign(y=-3.9)], np.arange(70) / 10)
    extract("clip.mp4", "--image-size", 480)
    assert learned() == [] and "video has changed" in aside()[0][1]
