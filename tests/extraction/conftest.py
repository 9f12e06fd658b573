from pathlib import Path

import pytest

from svbrd.extraction.detection import detector
from svbrd.trajectories.scene import write_scene
from tests.support.filmed_road import SMALL, white_boxes


@pytest.fixture
def weights(shared):
    return shared / "models" / "yolo26n-test-only.pt"


@pytest.fixture
def extract(cli, monkeypatch):
    """Runs the command on films of white boxes. `extract.pictures` has what the network saw."""
    pictures = []

    def network(picture):
        pictures.append(picture.shape)
        return white_boxes(picture)

    stand_in = detector.Detector(network, ["car", "truck"])
    monkeypatch.setattr(detector, "load_detector", lambda *_: stand_in)
    write_scene(SMALL.scene(), Path("scene.toml"))

    def run(*args, status=0):
        pictures.clear()
        return cli("extract", *args, "--scene", "scene.toml", "--out", "out", status=status)

    run.pictures = pictures
    return run
