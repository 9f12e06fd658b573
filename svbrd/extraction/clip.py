"""Extracting one clip. Every way of running an archive comes down to `extract_clip`."""

import hashlib
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from svbrd.errors import InputError, SvbrdError
from svbrd.extraction import store
from svbrd.extraction.detection.weights import weights_id
from svbrd.extraction.geometry.calibration import Calibrated, calibrate
from svbrd.extraction.labels.relabel import attach_labels, lasting_ids
from svbrd.extraction.store import Clip, Search
from svbrd.files import replacing
from svbrd.progress import Progress, silent
from svbrd.trajectories.scene import Scene, write_scene

DETECT_RATE = 10.0  # frames searched a second
METHOD = 1  # raised when the same boxes would give other tracks, so that reruns redo them
OUTPUTS = ("tracks.parquet", "summaries.jsonl", "rejected.csv", "mot.txt")
_MAX_THREADS = 8  # one thread decodes for them all, and cannot feed more


@dataclass(frozen=True)
class Job:
    """Paths are absolute: a job may run on another machine."""

    name: str
    video: Path | None
    detections: Path | None
    scene: Scene
    out: Path
    fps: float | None = None
    weights: Path | None = None
    classes: tuple[str, ...] = ()
    image_size: int | None = None
    rate: float = DETECT_RATE
    mot: bool = False
    fresh: bool = False

    @property
    def source(self) -> Path:
        source = self.video or self.detections
        assert source is not None
        return source

    def output(self, kind: str) -> Path:
        return self.out / f"{self.name}.{kind}"


@dataclass(frozen=True)
class Outcome:
    source: Path
    # "retracked": from stored boxes. "skipped": it was finished already.
    status: Literal["extracted", "retracked", "skipped", "failed"]
    clip: Clip | None = None
    error: str | None = None


def extract_clip(job: Job, sharing: int = 1, progress: Progress = silent) -> Outcome:
    """Do what is left to do for one clip, on a machine that runs `sharing` clips at once."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(max((cores or 1) // sharing, 1), _MAX_THREADS)
    try:
        return finished(job) or _extract(job, threads, progress)
    except SvbrdError as error:
        return failure(job, str(error))
    except Exception as error:  # whatever goes wrong with one clip, an archive goes on
        return failure(job, f"{type(error).__name__}: {error}")


def failure(job: Job, reason: str) -> Outcome:
    named = any(str(path) in reason for path in (job.video, job.detections) if path)
    return Outcome(job.source, "failed", error=reason if named else f"{job.source}: {reason}")


def finished(job: Job) -> Outcome | None:
    """The outcome of an earlier run, if nothing that decides it has changed and its files exist."""
    clip = store.read_clip(job.out, job.name)
    wanted = [job.output(kind) for kind in OUTPUTS[: 4 if job.mot else 3]]
    wanted.append(store.folder_of(job.out, job.name) / "boxes.parquet")
    if job.fresh or not clip or not all(path.is_file() for path in (job.source, *wanted)):
        return None
    if not os.access(job.source, os.R_OK) or clip.recipe != _recipe(job):
        return None
    if clip.source != job.source:
        clip = clip.model_copy(update={"source": job.source, "video": job.video})
        store.write_clip(job.out, clip)
    return Outcome(job.source, "skipped", clip)


def _recipe(job: Job) -> str:
    parts = [METHOD, job.scene.model_dump_json(), job.video and store.fingerprint(job.video)]
    if job.detections:
        parts += [store.fingerprint(job.detections, whole=True), job.fps]
    else:
        parts += [weights_id(job.weights), job.classes, job.image_size, job.rate]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _extract(job: Job, threads: int, progress: Progress) -> Outcome:
    # These take a second to import, which a rerun that skips everything need not pay.
    from svbrd.extraction.motion.vehicles import measure
    from svbrd.extraction.tracking.bytetrack import track

    calibrated, recipe = calibrate(job.scene), _recipe(job)
    content, search, stored = store.fingerprint(job.source), None, None
    if job.detections:
        boxes = _given_boxes(job, job.detections, calibrated)
    else:
        stored = None if job.fresh else _stored_boxes(job, content, calibrated)
        boxes, search = stored or _detect(job, content, calibrated, threads, progress)
    progress(f"{job.name}: tracking", 0, None)
    tracked = track(boxes, calibrated)
    measured = measure(tracked, calibrated)
    clip = Clip(
        name=job.name,
        source=job.source,
        video=job.video,
        content=content,
        recipe=recipe,
        search=search,
        seconds=search.seconds if search else boxes["t"].to_numpy().max(initial=0),
        vehicles=tracked["vehicle"].nunique() - len(measured.rejected),
        rejected=Counter(measured.rejected["reason"]),
        position=measured.model,
    )
    _write(job, clip, tracked, measured.rows, measured.rejected)
    progress(f"{job.name}: tracking", 1, 1)
    return Outcome(job.source, "retracked" if stored else "extracted", clip)


def _given_boxes(job: Job, path: Path, calibrated: Calibrated) -> pd.DataFrame:
    from svbrd.extraction.detection.mot import read_mot

    if job.video:
        from svbrd.extraction.video.frames import probe, read_frames

        _check_size(job.video, probe(job.video).size, calibrated)
    clock = job.fps or np.array([frame.t for frame in read_frames(job.source)])
    return read_mot(path, clock, calibrated.image_size)


def _stored_boxes(
    job: Job, content: str, calibrated: Calibrated
) -> tuple[pd.DataFrame, Search] | None:
    """An earlier run's boxes, unless the scene now has lanes where it did not look."""
    from svbrd.extraction.detection.search_area import needed_region
    from svbrd.extraction.video.frames import probe

    stored = store.read_detections(job.out, job.name)
    if stored is None:
        return None
    _check_size(job.source, probe(job.source).size, calibrated)
    search = stored[1]
    made = (search.content, search.weights, search.chosen, search.image_size, search.rate)
    same = made == (content, weights_id(job.weights), job.classes, job.image_size, job.rate)
    spare = np.subtract(needed_region(job.scene, calibrated, 0.3), search.region) * [1, 1, -1, -1]
    return stored if same and (spare >= 0).all() else None


def _detect(
    job: Job, content: str, calibrated: Calibrated, threads: int, progress: Progress
) -> tuple[pd.DataFrame, Search]:
    from svbrd.extraction.detection.detector import load_detector
    from svbrd.extraction.detection.search_area import choose_view
    from svbrd.extraction.video.frames import probe, read_frames
    from svbrd.extraction.video.sampling import detect_video

    info = probe(job.source)
    _check_size(job.source, info.size, calibrated)
    view = choose_view(job.scene, calibrated, job.image_size)
    progress(job.name, 0, None)
    try:
        detector = load_detector(job.weights, job.classes, view.input_size, threads)
        found = detect_video(
            read_frames(job.source, max(threads // 2, 1)),
            *(detector, view, job.rate, threads),
            lambda t: progress(job.name, t, info.seconds),
        )
    finally:
        progress(job.name, 1, 1)
    search = Search(
        content=content,
        weights=weights_id(job.weights),
        chosen=job.classes,
        classes=detector.names,
        ignored=detector.ignored,
        image_size=job.image_size,
        rate=job.rate,
        region=view.region,
        input_size=view.input_size,
        frames=found.frames,
        searched=found.searched,
        seconds=found.seconds,
    )
    store.write_detections(job.out, job.name, found.boxes, search)
    return found.boxes, search


def _check_size(video: Path, size: tuple[int, int], calibrated: Calibrated) -> None:
    if size != calibrated.image_size:
        turned = size == calibrated.image_size[::-1]
        raise InputError(
            f"{video} has {size[0]}x{size[1]} frames, but the scene is for another frame size, "
            "{}x{}.".format(*calibrated.image_size)
            + (" Frames are turned upright before anything else." if turned else "")
        )


def _write(
    job: Job, clip: Clip, tracked: pd.DataFrame, rows: pd.DataFrame, rejected: pd.DataFrame
) -> None:
    from svbrd.extraction.detection.mot import write_mot
    from svbrd.trajectories.preparation.prepare import prepare
    from svbrd.trajectories.table import Tracks
    from svbrd.trajectories.writers import write_csv, write_tracks

    folder, earlier = store.folder_of(job.out, job.name), store.read_clip(job.out, job.name)
    if earlier and earlier.source != job.source and earlier.content != clip.content:
        raise InputError(f"Another run has just written {earlier.source} as {job.name}. Run again.")
    ids = lasting_ids(job.out, clip, tracked)
    tracked, rows, rejected = (
        table.assign(vehicle=table["vehicle"].map(ids)) if len(table) else table
        for table in (tracked, rows, rejected)
    )
    if len(rows):
        tracks = prepare(rows.assign(recording=job.name), job.scene)
    else:
        types = {"recording": "str", "vehicle": "str"} | dict.fromkeys(
            ("t", "x", "y", "speed"), "f8"
        )
        tracks = Tracks(pd.DataFrame(columns=list(types)).astype(types), np.zeros(1, np.int64))
    if earlier:  # no longer finished, but the name stays its own
        store.write_clip(job.out, earlier.model_copy(update={"recipe": ""}))
    reasons = tracked["vehicle"].map(rejected.set_index("vehicle")["reason"]).astype("str")
    with replacing(folder / "boxes.parquet") as scratch:
        tracked.assign(rejected=reasons).to_parquet(scratch)
    write_scene(job.scene, folder / "scene.toml")
    write_csv(rejected, job.output("rejected.csv"))
    # Boxes written by an earlier run would now carry the wrong ids.
    mot = job.output("mot.txt")
    if job.mot or (earlier and mot.exists() and mot.resolve() != job.detections):
        with replacing(mot) as scratch:
            write_mot(tracked, scratch)
    write_tracks(tracks, job.output("summaries.jsonl"))
    write_tracks(tracks, job.output("tracks.parquet"))
    store.write_clip(job.out, clip)
    attach_labels(job.out, [job.name])
