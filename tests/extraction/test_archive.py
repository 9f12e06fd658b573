import multiprocessing
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import pytest

from svbrd.api.extract import extract as extract_clips
from svbrd.extraction.store import name_clips, read_clips
from tests.extraction.video.test_video import TIMES, tracks
from tests.support.filmed_road import car, write_film


def statuses(ran):
    return {
        clip.get("name", Path(clip["source"]).name): clip["status"] for clip in ran.json["clips"]
    }


def film(path, speed=8):
    write_film(path, [car(speed=speed, seconds=2)], TIMES[:60:3])


def test_a_broken_clip_costs_only_itself_and_a_rerun_does_only_what_is_left(extract):
    film("footage/a.mp4")
    film("footage/deep/b.MOV")
    Path("footage/bad.mp4").write_text("not a film")
    Path("footage/._a.mp4").write_text("what a Mac leaves behind")
    Path("footage/notes.txt").write_text("rain")
    ran = extract("footage", "--json", status=1)
    assert statuses(ran) == {"a": "extracted", "b": "extracted", "bad.mp4": "failed"}
    assert "bad.mp4" in ran.err

    film("footage/bad.mp4")
    film("footage/a.mp4", speed=12)
    assert statuses(extract("footage", "--json")) == {
        "a": "extracted",
        "b": "skipped",
        "bad": "extracted",
    }
    assert tracks("a")["speed"].mean() == pytest.approx(12, abs=0.3)

    Path("out/b.summaries.jsonl").unlink()
    assert statuses(extract("footage", "--json"))["b"] == "retracked"
    assert set(statuses(extract("footage", "--json", "--mot")).values()) == {"retracked"}
    assert not extract.pictures
    assert set(statuses(extract("footage", "--json", "--fresh")).values()) == {"extracted"}


def test_an_interrupted_clip_is_not_taken_for_finished(extract, monkeypatch):
    film("clip.mp4")
    with monkeypatch.context() as patch:
        patch.setattr("svbrd.extraction.clip.track", lambda *_: 1 / 0)
        extract("clip.mp4", status=1)
    assert [path.name for path in Path("out").iterdir()] == [".svbrd"]
    assert statuses(extract("clip.mp4", "--json")) == {"clip": "retracked"}


def test_equal_stems_stay_apart_and_names_last(extract):
    speeds = {"mon/cam.mp4": 6, "tue/cam.mp4": 8, "tue/cam.mkv": 10, "wed/cam.mp4": 12}
    for path, speed in speeds.items():
        film(f"footage/{path}", speed)
    extract("footage/mon")
    extract("footage/tue")
    extract("footage")
    clips = read_clips(Path("out"))
    assert [clip.name for clip in clips] == ["cam", "cam-mkv", "cam-mp4", "wed-cam"]
    for clip in clips:
        rows = tracks(clip.name)
        assert set(rows["recording"]) == {clip.name}
        assert round(rows["speed"].mean()) == speeds["/".join(clip.video.parts[-2:])]

    Path("footage").rename("moved")
    assert statuses(extract("moved", "--json")) == {clip.name: "skipped" for clip in clips}
    assert all(clip.video.exists() for clip in read_clips(Path("out")))


def test_names_differ_even_where_letter_case_does_not(tmp_path):
    paths = [tmp_path / name for name in ("a/Cam.mp4", "a/cam.mp4", "b/cam.mp4", "b-cam.mp4")]
    assert len({name.casefold() for name in name_clips(paths, tmp_path)}) == 4


@pytest.fixture
def archive(shared, weights):
    """Three real clips, and the arguments that extract them."""
    Path("footage").mkdir()
    for name in "abc":
        shutil.copy(shared / "data/video/intersection-low.mp4", f"footage/{name}.mp4")
    return {
        "videos": "footage",
        "scene": shared / "data/video/intersection-low.toml",
        "weights": weights,
    }


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def test_one_worker_two_workers_and_a_cluster_that_loses_one_agree(archive):
    from distributed import LocalCluster

    assert not extract_clips(**archive, out="one").failed
    assert not extract_clips(**archive, out="two", workers=2).failed

    with LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "dask", "worker", address, "--no-nanny", "--nthreads", "1"]
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [
            subprocess.Popen([*command, *local, "--name", name], stderr=subprocess.DEVNULL)
            for name in ("doomed", "spared")
        ]
        lost = []

        def kill_mid_clip():
            doomed = next(w for w in cluster.scheduler.workers.values() if w.name == "doomed")
            lost.extend(wait_for(lambda: list(doomed.executing)))
            workers[0].kill()

        try:
            cluster.wait_for_workers(2, timeout=120)
            killer = threading.Thread(target=kill_mid_clip)
            killer.start()
            result = extract_clips(**archive, out="cluster", scheduler=address)
            killer.join()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
        assert lost[0].suspicious == 1  # the scheduler saw this clip's worker die under it
    assert not result.failed

    for name in "abc":
        one = pd.read_parquet(f"one/{name}.tracks.parquet")
        assert one["vehicle"].nunique() >= 2
        for way in ("two", "cluster"):
            other = pd.read_parquet(f"{way}/{name}.tracks.parquet")
            pd.testing.assert_frame_equal(other, one, check_exact=True)


def test_a_worker_process_that_dies_costs_one_clip(archive):
    before = set(multiprocessing.active_children())
    killer = threading.Thread(
        target=lambda: (
            wait_for(lambda: set(multiprocessing.active_children()) - before).pop().kill()
        )
    )
    killer.start()
    result = extract_clips(**archive, out="out", workers=2, image_size=320)
    killer.join()
    assert sorted(outcome.status for outcome in result.outcomes) == ["extracted"] * 2 + ["failed"]
    assert "died" in result.failed[0].error
