"""The real detector, on real clips."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svbrd.errors import InputError
from svbrd.extraction.detection import detector
from svbrd.extraction.detection import weights as store
from svbrd.extraction.detection.classes import kept_classes, vehicle_type
from svbrd.extraction.video.frames import frame_at
from tests.support.filmed_road import rejected
from tests.support.real_clips import scene_of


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


def test_the_official_weights_are_fetched_once_into_any_cache(monkeypatch, tmp_path):
    store.keep_offline()
    from ultralytics.utils import downloads

    fetched = []

    def transfer(url, file, **_):
        fetched.append(url)
        Path(file).touch()

    monkeypatch.setenv("SVBRD_CACHE", str(tmp_path / "O'Brien"))
    monkeypatch.setattr(downloads, "safe_download", transfer)
    monkeypatch.setattr(store, "_run", lambda _, path: (store.download(path), ""))
    assert store.weights_file(None) == store.weights_file(None)
    assert (tmp_path / "O'Brien" / "detector" / "yolo26n.pt").is_file()
    assert len(fetched) == 1


def test_a_broken_installation_is_not_blamed_on_the_weights(monkeypatch, tmp_path, weights):
    Path("broken").mkdir()
    Path("broken/torch.py").write_text("raise RuntimeError('no such operator')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "broken"), prepend=os.pathsep)
    monkeypatch.setenv("SVBRD_CACHE", str(tmp_path / "cache"))
    with pytest.raises(InputError, match=r"The installation, with torch 2.*no such operator"):
        store.exported(weights)


def test_both_backends_find_the_boxes_that_ultralytics_finds(shared, weights, monkeypatch):
    picture = np.ascontiguousarray(
        frame_at(shared / "data/video/motorway.mp4", 2)[200:584, 560:1200]
    )
    on_cpu = detector.load_detector(weights, ["car"], (640, 384), 1).network(picture)
    mine, on_torch = shutil.copyfile(weights, Path("O'Brien.pt").resolve()), detector.on_torch
    monkeypatch.setattr(detector, "_has_cuda", lambda: True)
    monkeypatch.setattr(detector, "on_torch", lambda path, id, _: on_torch(path, id, "cpu"))
    as_on_cuda = detector.load_detector(mine, ["car"], (640, 384), 1).network(picture)

    from ultralytics import YOLO

    theirs = YOLO(weights).predict(picture, nms=False, classes=[2], conf=0.5)[0].boxes.data.numpy()
    assert len(theirs) >= 2
    for ours in (on_cpu, as_on_cuda):
        assert np.abs(theirs[:, None, :4] - ours[:, :4]).max(axis=2).min(axis=1).max() < 1


def test_the_classes_are_printed_and_can_be_chosen(cli, shared, weights):
    video = shared / "data" / "video" / "intersection-low.mp4"
    command = ("extract", video, "--scene", scene_of(video), "--weights", weights, "--out", "out")
    command += ("--image-size", 640)
    assert "kept: bicycle, car, motorcycle, bus, truck. Ignored: person, " in cli(*command).out
    assert "kept: bus. Ignored: person, bicycle, car" in cli(*command, "--classes", "Bus").out
    assert pd.read_parquet("out/intersection-low.tracks.parquet").empty
    assert "Did you mean truck?" in cli(*command, "--classes", "car,trucks", status=1).err


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, "car") for name in ("private_van", "Cars", "car_with_trailer", "DeliveryVan")),
        *((name, "car") for name in ("truck_with_semitrailer", "buses", "fire truck")),
        *((name, "motorcycle") for name in ("motorcyclist", "motor-bike")),
        *((name, "bicycle") for name in ("bicyclist", "cargo bike")),
        *((name, None) for name in ("bus stop", "car_plate", "carrot", "pedestrian", "7")),
    ],
)
def test_a_class_is_known_by_its_main_noun(name, kind):
    assert vehicle_type(name) == kind


def test_weights_without_a_vehicle_class_need_one_named():
    with pytest.raises(InputError, match=r"know no vehicle.*--classes"):
        kept_classes(["helmet", "Pkw"])
    assert kept_classes(["helmet", "Pkw"], ["pkw"]) == [1]
