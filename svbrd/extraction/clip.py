"""Extracting one clip: observing, tracking, measuring, and writing its files."""

from collections import Counter

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.extraction import registration, store
from svbrd.extraction.detection.mot import write_mot
from svbrd.extraction.geometry.calibration import squeezed_calibrations
from svbrd.extraction.geometry.poses import Poses, registered_boxes
from svbrd.extraction.job import Job, Outcome
from svbrd.extraction.labels.relabel import attach_labels, lasting_ids
from svbrd.extraction.motion.vehicles import MeasuredVehicles, measure
from svbrd.extraction.observe import observe
from svbrd.extraction.store import Clip
from svbrd.extraction.tracking.identities import track
from svbrd.files import replacing
from svbrd.progress import Progress
from svbrd.trajectories.preparation.prepare import prepare
from svbrd.trajectories.scene import write_scene
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.writers import write_csv, write_tracks


def extract_clip(job: Job, threads: int, progress: Progress) -> Outcome:
    recipe, content = job.recipe(), store.fingerprint(job.source)
    observed = observe(job, content, threads, progress)
    boxes, search, homography = observed.boxes, observed.search, observed.homography
    progress(f"{job.name}: tracking", 0, None)
    poses, notes = registration.background_poses(job, observed)
    # Given boxes that are few a second are better joined by features than by their overlap.
    linked = search is not None or (~boxes["detected"]).mean() > 0.3
    tracked, poses = track(boxes, homography, poses, linked)
    features = registration.registered_features(observed, tracked, poses)
    choices = [homography, *squeezed_calibrations(job.scene, homography)]
    measured = measure(registered_boxes(tracked, poses), choices, features)
    aspect = measured.homography.lens.pixel_aspect
    if measured.homography is not homography:
        notes += [
            f"By the shape of its vehicles, its pixels are {aspect:.2f} times as wide as high."
        ]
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
        notes=[*observed.notes, *notes, *registration.camera_notes(poses), *measured.notes],
    )
    _write(job, clip, tracked, measured, poses)
    progress(f"{job.name}: tracking", 1, 1)
    return Outcome(job.source, "retracked" if observed.stored else "extracted", clip)


def _write(
    job: Job, clip: Clip, tracked: pd.DataFrame, measured: MeasuredVehicles, poses: Poses | None
) -> None:
    folder, earlier = store.folder_of(job.out, job.name), store.read_clip(job.out, job.name)
    if earlier and earlier.source != job.source and earlier.content != clip.content:
        raise InputError(f"Another run has just written {earlier.source} as {job.name}. Run again.")
    ids = lasting_ids(job.out, clip, tracked)
    tracked, rows, rejected = (
        table.assign(vehicle=table["vehicle"].map(ids)) if len(table) else table
        for table in (tracked, measured.rows, measured.rejected)
    )
    if len(rows):
        tracks = prepare(rows.assign(recording=job.name), job.scene)
    else:
        types = {"recording": "str", "vehicle": "str"}
        types |= dict.fromkeys(("t", "x", "y", "speed"), "f8")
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
