import shutil
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from svbrd.api.label import Labelling
from svbrd.errors import InputError
from svbrd.extraction.labels.crops import best_crops
from svbrd.trajectories.source import load
from svbrd.ui.label import ranking
from svbrd.ui.label.ranking import likeness, load_embedding
from tests.support.browser import press, settle
from tests.support.street import AVS, extract_street


def learned(folder="tracks"):
    """The labels as `discover` reads them."""
    rows = load(folder).segments
    return dict(rows.reindex(columns=["vehicle", "label"]).dropna().to_numpy())


def shown(tab):
    return [card.inner_text().split()[1] for card in tab.locator(".card p").all()]


def test_each_key_is_saved_and_can_be_undone(label, tracks):
    tab = label()
    assert shown(tab) == list("12345678") and tab.locator("#crops figure").count() == 4
    press(tab, "a", "h", "s", "ArrowRight", "a")
    assert learned() == {"1": "AV", "2": "HDV", "5": "AV"}
    press(tab, "Shift+H")
    assert learned() == dict.fromkeys("24678", "HDV") | {"1": "AV", "5": "AV"}
    press(tab, "z", "z")
    assert learned() == {"1": "AV", "2": "HDV"}
    press(tab, "Shift+Z", "Space")
    assert tab.is_visible("#whole image")
    press(tab, "Space")
    tab.click("[data-showing=AV]")
    settle(tab)
    assert shown(tab) == ["1", "5"]
    press(tab, "x")
    assert learned() == {"2": "HDV", "5": "AV"}
    assert shown(label()) == list("14678")  # unsure is not offered again


def test_sheets_turn_and_a_held_key_labels_one_vehicle(label, tracks):
    tab = label(size=(600, 640))
    first = shown(tab)
    assert 1 < len(first) < 8
    for _ in range(3):
        tab.keyboard.down("h")
    tab.keyboard.up("h")
    press(tab, "n")
    assert learned() == {"1": "HDV"} and shown(tab)[0] == str(len(first) + 1)
    press(tab, "p", "Shift+H")
    assert list(learned()) == first and shown(tab)[0] == str(len(first) + 1)
    press(tab, "z")
    assert learned() == {"1": "HDV"} and shown(tab) == first


def test_names_stay_text(label, street):
    name = "<img src=x onerror=fail()>"
    extract_street(street, "odd", shutil.copy(street / "street.mp4", f"{name}.mp4"))
    tab = label("odd")
    press(tab, "a")
    assert tab.inner_text("#name") == f"Vehicle 2 in {name}" and learned("odd") == {"1": "AV"}


def test_look_alikes_come_first_but_get_no_label(label, tracks, monkeypatch):
    """The stand-in knows the AVs' crops, so this tests the plumbing and not the embedding."""
    labelling, loads, embedded = Labelling(tracks), [], []
    cache = labelling.caches["street"]
    avs = {cache.read(crop) for v in labelling.vehicles.values() if v.id in AVS for crop in v.crops}

    def embed(jpegs):
        embedded.extend(jpegs)
        return np.array([(jpeg in avs, 1.0) for jpeg in jpegs])

    monkeypatch.setattr(ranking, "load_embedding", lambda name: loads.append(name) or embed)
    before = (tracks / "street.tracks.parquet").read_bytes()
    tab = label(model="some/model")
    press(tab, "a", "a")
    time.sleep(0.5)
    assert not loads and "downloads some/model" in tab.inner_text("#sorting")
    press(tab, "a")
    tab.wait_for_selector("#sorting:has-text('like your AVs come first')")
    assert shown(tab) == list("12345678")  # not under the person's hands
    press(tab, "r")
    assert shown(tab) == list("74568") and learned() == dict.fromkeys("123", "AV")
    assert (tracks / "street.tracks.parquet").read_bytes() == before

    label(model="some/model").wait_for_selector("#sorting:has-text('like your AVs come first')")
    assert loads == ["some/model"] and len(embedded) == len(set(embedded))


def test_without_the_embedding_the_page_works_and_says_why(label, tracks, monkeypatch):
    def missing(name):
        raise InputError(f"{name} could not be loaded: no network")

    monkeypatch.setattr(ranking, "load_embedding", missing)
    tab = label(model="some/model")
    press(tab, "a", "a", "a")
    tab.wait_for_selector("#sorting:has-text('could not be loaded: no network')")
    press(tab, "r")
    press(tab, "h")
    assert learned()["4"] == "HDV"


def test_the_real_embedding_finds_the_other_drawn_av(tracks):
    with pytest.raises(InputError, match="could not be loaded"):
        load_embedding(str(tracks.absolute()))
    embed = load_embedding("facebook/dinov2-small")
    labelling = Labelling(tracks)
    cache = labelling.caches["street"]
    vectors = embed([cache.read(vehicle.crops[0]) for vehicle in labelling.vehicles.values()])
    assert likeness(vectors, np.arange(8) < 3)[3:].argmax() + 4 == 7


def test_the_best_crop_is_large_whole_and_not_hidden():
    sizes = [40, 60, 80, 100, 120]
    rows = [
        (n + 1, 100 * n, 100 * n + size, 50 + size, "a", n == 4) for n, size in enumerate(sizes)
    ]
    rows.insert(4, (4, 310, 420, 200, "bus", False))
    boxes = pd.DataFrame(rows, columns=["frame", "left", "right", "bottom", "vehicle", "cut"])
    boxes = boxes.assign(t=boxes["frame"], top=50, score=0.9, rejected=None)
    assert best_crops(boxes, (640, 360))["a"][0].frame == 3


@pytest.mark.parametrize("fps", [None, 12])
def test_a_crop_is_the_same_by_seeking_and_in_one_pass(street, fps):
    extract_street(street, "out", fps=fps)
    labelling = Labelling("out")
    cache, crops = labelling.caches["street"], [v.crops[0] for v in labelling.vehicles.values()]
    sought = [cache.read(crop) for crop in crops]
    shutil.rmtree(cache.path(crops[0]).parent)
    cache.cut(crops, lambda: False)
    assert [cache.path(crop).read_bytes() for crop in crops] == sought
    left, top, right, bottom = crops[0].region
    assert cv2.imread(str(cache.path(crops[0]))).shape == (bottom - top, right - left, 3)


def test_a_folder_without_pictures_says_why(cli, street):
    assert "no extracted clips" in cli("label", ".", status=1).err
    video = Path(shutil.copy(street / "street.mp4", "clip.mp4"))
    extract_street(street, "out", video)
    assert "Did you mean clip?" in cli("label", "out", "--clip", "clips", status=1).err
    video.write_bytes(video.read_bytes()[:-1])
    assert "moved or changed" in cli("label", "out", status=1).err
