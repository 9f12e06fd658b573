"""From roadside video, or another detector's boxes, to track tables."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from svbrd.errors import InputError
from svbrd.extraction.archive import find_videos, in_processes, on_cluster, run_job
from svbrd.extraction.detection.weights import weights_id
from svbrd.extraction.geometry.calibration import calibrate_camera
from svbrd.extraction.geometry.homography import Homography
from svbrd.extraction.job import DETECT_RATE, Job, Outcome
from svbrd.extraction.labels.relabel import attach_labels
from svbrd.extraction.store import folder_of, name_clips, view_file
from svbrd.files import AnyPath
from svbrd.outputs import OutputKind, check_output
from svbrd.progress import Progress, silent
from svbrd.trajectories.readers.labels.matching import SetAsideLabel
from svbrd.trajectories.scene import Scene, read_scene

# Only a clip that the folder has a record of owns the files with its name.
_OUTPUT = OutputKind("the output of 'svbrd extract'", lambda path: False)


@dataclass(frozen=True)
class Extraction:
    outcomes: list[Outcome]  # one a clip, in the order given
    calibration: Homography
    aside: list[SetAsideLabel]  # labels whose vehicles are not among the new tracks

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]


def extract(
    videos: AnyPath | Sequence[AnyPath] = (),
    *,
    scene: AnyPath | Scene,
    out: AnyPath,
    detections: AnyPath | None = None,
    fps: float | None = None,
    weights: AnyPath | None = None,
    classes: Sequence[str] = (),
    image_size: int | None = None,
    rate: float = DETECT_RATE,
    mot: bool = False,
    fresh: bool = False,
    force: bool = False,
    workers: int = 1,
    scheduler: str | None = None,
    progress: Progress = silent,
    on_clip: Callable[[Outcome], None] = lambda outcome: None,
) -> Extraction:
    """Write each clip's tracks into the folder `out`. `videos` are files or folders.

    `classes` names the weights' classes to track, in place of those that sound like vehicles.
    Finished clips are skipped unless `fresh`. A broken clip raises nothing: it is in the result's
    `failed`. With `workers` above 1, call this under `if __name__ == "__main__":`.
    """
    given = [videos] if isinstance(videos, str | PathLike) else videos
    paths = find_videos([Path(video) for video in given])
    boxes = Path(detections).resolve() if detections else None
    model = Path(weights).resolve() if weights else None
    listed = [classes] if isinstance(classes, str) else classes
    chosen = tuple(sorted({name.strip() for names in listed for name in names.split(",")} - {""}))
    _check_sources(paths, boxes, fps)
    _check_settings(image_size, rate, workers, scheduler)
    model_id = "" if boxes else weights_id(model)
    drawn = scene if isinstance(scene, Scene) else read_scene(Path(scene))
    calibration = calibrate_camera(drawn, "The scene" if isinstance(scene, Scene) else str(scene))
    folder = Path(out).resolve()
    if folder.is_file():
        raise InputError(f"{out} is a file, and the output must be a folder.")

    sources = paths or [path for path in [boxes] if path]
    picture = None if isinstance(scene, Scene) else view_file(Path(scene).resolve())
    view = (picture, True) if picture and picture.is_file() else (next(iter(paths), None), False)
    settings = (boxes, drawn, folder, fps, model, model_id, chosen, image_size, float(rate), mot)
    named = zip(name_clips(sources, folder), sources, strict=True)
    jobs = [Job(name, source, *settings, fresh, *view) for name, source in named]
    if mot and jobs[0].output("mot.txt") == boxes:
        raise InputError(f"The tracked boxes would overwrite {detections}. Choose another folder.")
    for job in jobs:
        for path in () if folder_of(folder, job.name).exists() else job.outputs:
            check_output(path, _OUTPUT, force=force, inputs=filter(None, [boxes]))

    outcomes = {job.source: done for job in jobs if (done := job.finished())}
    left = [job for job in jobs if job.source not in outcomes]
    if not boxes and not scheduler and len(left) > 1:
        from svbrd.extraction.detection.detector import load_detector

        load_detector(model, chosen, (320, 320), 1)  # to export once, and refuse bad weights once
    # Files' sizes stand in for their lengths, which only opening them all would tell.
    sizes = {job.source: job.source.stat().st_size if job.source.exists() else 0 for job in left}
    task, done_size, total = f"{len(left)} clips", 0, sum(sizes.values())
    report = progress if len(left) > 1 or scheduler else silent
    report(task, 0, total)
    running: Iterable[Outcome] = (run_job(job, 1, progress) for job in left)
    if scheduler and left:
        running = on_cluster(left, scheduler)
    elif workers > 1 and len(left) > 1:
        running = in_processes(left, workers)
    for outcome in running:
        outcomes[outcome.source] = outcome
        done_size += sizes[outcome.source]
        report(task, done_size, total)
        on_clip(outcome)
    ordered = [outcomes[job.source] for job in jobs]
    # The camera's height depends on the shape of the pixels, which only a clip tells.
    if (aspect := next((one.clip.pixel_aspect for one in ordered if one.clip), 1.0)) != 1:
        calibration = calibrate_camera(drawn, pixel_aspect=aspect)
    return Extraction(ordered, calibration, attach_labels(folder))


def _check_sources(videos: list[Path], detections: Path | None, fps: float | None) -> None:
    if detections is None:
        if not videos:
            raise InputError("Name a video or a folder of them, or give --detections and --fps.")
    elif not detections.is_file():
        raise InputError(f"{detections} does not exist, or is not a file.")
    elif len(videos) > 1:
        raise InputError(f"--detections holds the boxes of one video, and there are {len(videos)}.")
    elif fps is None and not videos:
        raise InputError("--detections needs --fps, or the video that the boxes were found in.")
    if fps is not None and not 1 <= fps <= 1000:
        raise InputError(f"--fps must be from 1 to 1000, not {fps:g}.")


def _check_settings(image_size: int | None, rate: float, workers: int, address: str | None) -> None:
    if image_size is not None and not 160 <= image_size <= 4096:
        raise InputError(f"--image-size must be from 160 to 4096, not {image_size}.")
    if not 2 <= rate < math.inf:
        raise InputError(f"--rate must be at least 2 frames a second, not {rate:g}.")
    if workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}.")
    if workers > 1 and address:
        raise InputError("Give --workers for this machine or --scheduler for a cluster, not both.")
