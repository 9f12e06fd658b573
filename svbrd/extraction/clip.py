"""Extracting one clip. Every way of running an archive comes down to `extract_clip`."""

import hashlib
import os
from collections import Counter

import numpy as np
import pandas as pd

from svbrd.errors import InputError, SvbrdError
from svbrd.extraction import store
from svbrd.extraction.detection.weights import weights_id
from svbrd.extraction.geometry.poses import Poses, registered_boxes
from svbrd.extraction.job import Job, Outcome
from svbrd.extraction.labels.relabel import attach_labels, lasting_ids
from svbrd.extraction.store import Clip
from svbrd.files import replacing
from svbrd.progress import Progress, silent
from svbrd.trajectories.scene import write_scene

METHOD = 2  # raised when the same boxes would give other tracks, so that reruns redo them
_MAX_THREADS = 8  # one thread decodes for them all, and cannot feed more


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
    wanted = [*job.outputs, store.folder_of(job.out, job.name) / "boxes.parquet"]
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
    parts += [job.fps, job.view and job.view_is_calibrated and store.fingerprint(job.view)]
    if job.detections:
        parts += [store.fingerprint(job.detections, whole=True)]
    else:
        parts += [weights_id(job.weights), job.classes, job.image_size, job.rate]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _extract(job: Job, threads: int, progress: Progress) -> Outcome:
    # These take a second to import, which a rerun that skips everything need not pay.
    from svbrd.extraction import registration
    from svbrd.extraction.motion.vehicles import measure
    from svbrd.extraction.observe import observe, squeezed_calibrations
    from svbrd.extraction.tracking.identities import track

    recipe, content = _recipe(job), store.fingerprint(job.source)
    observed = observe(job, content, threads, progress)
    boxes, search, calibrated = observed.boxes, observed.search, observed.calibrated
    progress(f"{job.name}: tracking", 0, None)
    poses, notes = registration.background_poses(job, observed)
    # Given boxes that are few a second are better joined by features than by their overlap.
    linked = search is not None or (~boxes["detected"]).mean() > 0.3
    tracked, poses = track(boxes, calibrated, poses, linked)
    features = registration.registered_features(observed, tracked, poses)
    choices = [calibrated, *squeezed_calibrations(job.scene, calibrated)]
    measured = measure(registered_boxes(tracked, poses), choices, features)
    aspect = measured.calibrated.homography.lens.pixel_aspect
    if measured.calibrated is not calibrated:
        notes.append(
            f"By the shape of its vehicles, its pixels are {aspect:.2f} times as wide as high."
        )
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
        pixel_aspect=aspect,
        notes=notes + registration.camera_notes(poses) + measured.notes,
    )
    _write(job, clip, tracked, measured.rows, measured.rejected, poses)
    progress(f"{job.name}: tracking", 1, 1)
    return Outcome(job.source, "retracked" if observed.stored else "extracted", clip)


def _write(
    job: Job,
    clip: Clip,
    tracked: pd.DataFrame,
    rows: pd.DataFrame,
    rejected: pd.DataFrame,
    poses: Poses | None,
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
    store.write_poses(job.out, job.name, poses)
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
