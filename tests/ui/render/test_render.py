import shutil
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
import pytest

from svbrd.api.classify import classify
from svbrd.api.label import finished_clips
from svbrd.extraction.video.frames import frame_at, read_frames
from svbrd.ui.render.content import read_content
from svbrd.ui.render.overlay import Captions, Overlay
from svbrd.ui.render.video import write_video
from tests.support.filmed_road import car, write_film
from tests.support.street import CAMERA, extract_street


@pytest.fixture
def captions(monkeypatch):
    """Each frame's captions, with their boxes."""
    frames, beside = [], Captions.beside

    def spy(self, picture, captions, boxes):
        frames.append({text: box for _, box, text, _ in captions})
        return beside(self, picture, captions, boxes)

    monkeypatch.setattr(Captions, "beside", spy)
    return frames


def test_the_video_is_h264_with_every_frame_and_the_plot_is_beside_it(cli, tracks, street):
    assert "no verdicts" in cli("render", tracks).out
    with av.open("tracks/street.annotated.mp4") as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width) == ("h264", "yuv420p", 640)
    paths = street / "street.mp4", tracks / "street.annotated.mp4"
    source, drawn = ([frame.t for frame in read_frames(path)] for path in paths)
    assert drawn == pytest.approx(source, abs=1e-4)
    change = np.abs(np.subtract(*(frame_at(path, 2.5) for path in paths), dtype=float))
    assert np.median(change) < 4 and 0.01 < (change.max(axis=2) > 60).mean() < 0.2
    assert cv2.imread("tracks/street.tracks.png").std() > 10


def test_captions_hold_the_speed_lane_and_verdict_of_their_vehicle(cli, tracks, captions):
    part = ("--start", 0.5, "--end", 0.5001, "--units", "mph", "--library", "paper")
    cli("render", "tracks/street.tracks.parquet", "--out", "films", *part)
    first = classify(tracks, library="paper", per="vehicle").iloc[0]
    (frame,) = captions
    ((caption, (left, top, right, bottom)),) = frame.items()
    assert caption.startswith(f"#1 {first['verdict']}") and caption.endswith("\n22 mph  outer")
    u, v = CAMERA.pixels([23, 4, 0.7])
    assert left < u < right and top < v < bottom
    assert Path("films/street.annotated.mp4").exists()


def test_boxes_move_between_searched_frames_and_the_stop_line_shows_the_light(tracks, captions):
    content = read_content(tracks, finished_clips(tracks)[0], None, None)
    content.tracks["signal"] = np.where(content.tracks["t"] < 0.65, "red", "green")
    overlay, (u, v) = Overlay(content, "km/h"), CAMERA.pixels([40, 0, 0]).astype(int)
    black = np.zeros((360, 640, 3), np.uint8)
    lights = [overlay.draw(black.copy(), t)[v, u].argmax() for t in (0.6, 0.65, 0.7)]
    before, between, after = (next(iter(frame.values())) for frame in captions)
    assert between == pytest.approx((before + after) / 2) and before[0] != after[0]
    assert (lights[0], lights[2]) == (2, 1)


def test_a_class_of_ones_own_does_not_get_the_colour_of_av(tracks):
    content = read_content(tracks, finished_clips(tracks)[0], None, None)
    verdicts = pd.DataFrame({"verdict": ["AV", "ACC", "unknown"]})
    assert len(set(replace(content, verdicts=verdicts).colours.values())) == 3


def test_captions_hide_no_vehicle_in_a_queue_or_at_the_top_of_the_frame():
    boxes = np.array([(100 + 9 * n, 32 * n, 140 + 9 * n, 32 * n + 30) for n in range(6)], float)
    captions = [(str(n), box, f"#{n} unknown\n14 km/h", "#ffe14d") for n, box in enumerate(boxes)]
    picture = np.zeros((360, 640, 3), np.uint8)
    Captions(0.4, 2).beside(picture, captions, boxes)
    assert picture.any(axis=2).sum() > 6 * 60 * 20
    for left, top, right, bottom in boxes.astype(int):
        assert picture[top:bottom, left:right].any(axis=2).mean() < 0.05


def test_only_its_own_files_are_replaced(cli, tracks):
    for _ in range(2):
        cli("render", tracks, "--end", 0.2)
    Path("tracks/street.tracks.png").write_text("mine")
    assert "--force" in cli("render", tracks, "--end", 0.2, status=1).err
    cli("render", tracks, "--end", 0.2, "--force")


def test_an_uneven_rate_a_rotation_and_a_late_start_are_kept():
    times = np.cumsum(np.random.default_rng(0).choice([1 / 30, 1 / 10], 20))
    write_film("in.mp4", [car()], times - times[0], rotation=90, start=582)
    write_video(Path("in.mp4"), Path("out.mp4"), lambda picture, t: picture, 0, np.inf)
    frames = list(read_frames(Path("out.mp4")))
    assert [frame.t for frame in frames] == pytest.approx(times - times[0], abs=1e-4)
    assert frames[0].size == (640, 360)


def test_a_lost_video_costs_only_itself_and_boxes_alone_get_a_plot(cli, tracks, street):
    extract_street(street, tracks, shutil.copy(street / "street.mp4", "gone.mp4"))
    Path("gone.mp4").unlink()
    Path("empty.txt").touch()
    scene = street / "street.toml"
    cli("extract", "--detections", "empty.txt", "--fps", 10, "--scene", scene, "--out", tracks)
    ran = cli("render", tracks, "--end", 0.3, "--library", "paper", status=1)
    assert "gone.mp4 has been moved" in ran.err and "The clip has no video" in ran.out
    assert [path.name for path in tracks.glob("*.mp4")] == ["street.annotated.mp4"]
    assert len(list(tracks.glob("*.png"))) == 3
    assert pd.read_parquet(tracks / "empty.tracks.parquet").empty


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--start", 60], "ends before 60 s"),
        (["--start", 3, "--end", 2], "before --end"),
        (["--out", "film.mp4"], "is a folder"),
        (["--db", "none.db"], "no rules database"),
    ],
)
def test_mistakes_are_named_and_write_nothing(cli, tracks, options, reason):
    assert reason in cli("render", tracks, *options, status=1).err
    assert not list(Path().rglob("*.mp4"))


def test_an_empty_library_gives_unknown_and_boxes_keep_to_their_frames(cli, street, captions):
    extract_street(street, "out", fps=20)  # twice the video's own rate
    Path("out/labels.csv").write_text(
        "vehicle,label\n" + "".join(f"{n},{'AV' if n % 2 else 'HDV'}\n" for n in range(1, 9))
    )
    cli("discover", "out", "--test-share", 0, "--max-rounds", 1)
    cli("render", "out", "--start", 0.25, "--end", 0.2501)
    ((caption, (left, _, right, _)),) = captions[0].items()
    assert caption.startswith("#1 unknown\n7") and left < CAMERA.pixels([23, 4, 0.7])[0] < right


def test_an_input_is_not_overwritten(cli, tracks, street):
    video = Path(shutil.copy(street / "street.mp4", tracks / "street.annotated.mp4"))
    extract_street(street, tracks, video)
    assert "is one of the inputs" in cli("render", tracks, "--clip", "street", status=1).err
    assert video.read_bytes() == (street / "street.mp4").read_bytes()
