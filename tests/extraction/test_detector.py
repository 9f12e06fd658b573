"""The real detector, on real clips."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.video_speed import scene_of
from svbrd.errors import InputError
from svbrd.extraction.detection import weights as store
from tests.support.filmed_road import rejected


@pytest.mark.parametrize(
    ("clip", "vehicles", "fastest"),
    [
        ("intersection-high", 8, (11, 15)),  # its authors' tracks reach about 13 m/s
        ("intersection-low", 2, (5, 9)),
        ("motorway", 15, (28, 42)),
        ("street", 10, (8, 18)),
    ],
)
def test_every_real_clip_runs(cli, shared, weights, clip, vehicles, fastest):
    video = shared / "data" / "video" / f"{clip}.mp4"
    cli("extract", video, "--scene", scene_of(video), "--weights", weights, "--out", "out")
    rows = pd.read_parquet(f"out/{clip}.tracks.parquet")
    assert rows["vehicle"].nunique() >= vehicles
    assert fastest[0] < rows["speed"].max() < fastest[1]
    assert rows["accel"].abs().max() < 4
    assert [path.name for path in Path().iterdir()] == ["out"]
    if clip == "intersection-low":
        assert "not a motor vehicle" in rejected(clip)


def test_replaced_weights_are_not_served_from_the_cache(cli, shared, weights):
    video = shared / "data" / "video" / "intersection-low.mp4"
    Path("models").mkdir()
    shutil.copyfile(weights, "models/mine.pt")
    options = ("--scene", scene_of(video), "--weights", "models/mine.pt", "--image-size", 320)
    cli("extract", video, *options, "--out", "out")
    assert [path.name for path in Path("models").iterdir()] == ["mine.pt"]
    Path("models/mine.pt").write_bytes(bytes(weights.stat().st_size))
    error = cli("extract", video, *options, "--out", "out", status=1).err
    assert "mine.pt cannot be used as YOLO detection weights" in error


def test_the_official_weights_are_fetched_once_into_the_cache(monkeypatch, tmp_path):
    steps = []
    monkeypatch.setenv("SVBRD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(store, "_run", lambda _, step, path: (steps.append(step), path.touch()))
    assert (
        store.weights_file(None)
        == store.weights_file(None)
        == store.cache_folder("detector") / "yolo26n.pt"
    )
    assert steps == ["download"]


def test_weights_without_a_vehicle_class_are_refused():
    with pytest.raises(InputError, match="know no vehicle"):
        store.vehicle_classes(["helmet", "vest"])
