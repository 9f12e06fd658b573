"""What a clip shows: its boxes and, where there is a video, its features and the camera's poses."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.extraction import store
from svbrd.extraction.boxes import EDGES
from svbrd.extraction.detection.mot import read_mot
from svbrd.extraction.detection.search_area import choose_area, needed_region
from svbrd.extraction.detection.weights import weights_id
from svbrd.extraction.geometry.calibration import Calibrated, calibrate
from svbrd.extraction.job import Job
from svbrd.extraction.store import Search
from svbrd.extraction.video.frames import Frame, VideoInfo, probe, read_frames
from svbrd.extraction.video.sampling import FLOW_RATE
from svbrd.extraction.video.scan import scan
from svbrd.progress import Progress
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.scene import Scene


@dataclass(frozen=True)
class Observed:
    calibrated: Calibrated
    boxes: pd.DataFrame
    features: pd.DataFrame | None = None  # this and `frames` are as in a `Scan`
    frames: pd.DataFrame | None = None
    search: Search | None = None  # None for given boxes
    stored: bool = False  # whether it all comes from an earlier run


def observe(job: Job, content: str, threads: int, progress: Progress) -> Observed:
    """`content` is the fingerprint of the job's source."""
    if job.video is None:
        assert job.fps
        calibrated = calibrate(job.scene)
        return Observed(calibrated, read_mot(job.source, job.fps, calibrated.image_size))
    info = probe(job.video)
    if not info.timed and not job.fps:
        list(islice(read_frames(job.video), 2))  # refuses a single picture
        raise InputError(f"{job.video} is a raw stream that states no frame rate. Give --fps.")
    calibrated = calibrate(job.scene, pixel_aspect=info.pixel_aspect)
    if info.size != calibrated.image_size:
        turned = info.size == calibrated.image_size[::-1]
        raise InputError(
            "{} has {}x{} frames, but the scene is for another frame size, {}x{}.".format(
                job.video, *info.size, *calibrated.image_size
            )
            + (" Frames are turned upright before anything else." if turned else "")
        )
    if earlier := not job.fresh and not job.detections and _stored(job, content, calibrated):
        return earlier
    progress(job.name, 0, None)
    try:
        if job.detections:
            return _along_given(job, calibrated, info, threads, progress)
        return _detected(job, content, calibrated, info, threads, progress)
    finally:
        progress(job.name, 1, 1)


def squeezed_calibrations(scene: Scene, calibrated: Calibrated) -> list[Calibrated]:
    """The calibration if the frame is really a 4:3 or 16:9 picture, which recorders seldom say."""
    (width, height), others = calibrated.image_size, []
    if calibrated.homography.lens.pixel_aspect == 1 and abs(width / height - 16 / 9) > 0.1:
        for aspect in (4 / 3 * height / width, 16 / 9 * height / width):
            if abs(np.log(aspect)) > 0.1:
                with suppress(InputError):
                    others.append(calibrate(scene, pixel_aspect=aspect))
    return others


def _stored(job: Job, content: str, calibrated: Calibrated) -> Observed | None:
    """An earlier run's scan, unless the scene now has lanes where it did not look."""
    stored = store.read_scan(job.out, job.name)
    if stored is None:
        return None
    boxes, features, frames, search = stored
    asked: dict[str, object] = {
        "content": content,
        "weights": weights_id(job.weights),
        "chosen": job.classes,
    }
    asked |= {"image_size": job.image_size, "rate": job.rate, "fps": job.fps}
    same = search.model_dump(include=set(asked)) == asked
    spare = np.subtract(needed_region(job.scene, calibrated, 0.3), search.region) * [1, 1, -1, -1]
    covered = same and (spare >= 0).all()
    return Observed(calibrated, boxes, features, frames, search, True) if covered else None


def _detected(
    job: Job,
    content: str,
    calibrated: Calibrated,
    info: VideoInfo,
    threads: int,
    progress: Progress,
) -> Observed:
    from svbrd.extraction.detection.detector import load_detector

    area = choose_area(job.scene, calibrated, job.image_size)
    detector = load_detector(job.weights, job.classes, area.input_size, threads)
    seen = scan(
        read_frames(job.source, max(threads // 2, 1), job.fps),
        lambda frame: detector.find(frame.bgr(), area),
        *(area.region, job.rate, threads),
        lambda t: progress(job.name, t, info.seconds),
    )
    boxes = seen.boxes.assign(kind=np.strings.lower(detector.names)[seen.boxes["kind"]])
    search = Search(
        content=content,
        weights=weights_id(job.weights),
        chosen=job.classes,
        classes=detector.names,
        ignored=detector.ignored,
        image_size=job.image_size,
        rate=job.rate,
        fps=job.fps,
        region=area.region,
        input_size=area.input_size,
        frames=len(seen.times),
        searched=seen.frames["searched"].sum(),
        seconds=seen.times[-1] * len(seen.times) / (len(seen.times) - 1),
    )
    store.write_scan(job.out, job.name, (boxes, seen.features, seen.frames), search)
    return Observed(calibrated, boxes, seen.features, seen.frames, search)


def _along_given(
    job: Job, calibrated: Calibrated, info: VideoInfo, threads: int, progress: Progress
) -> Observed:
    """Another detector's boxes, and carried ones in the frames that it left out."""
    assert job.detections
    given = read_mot(job.detections, job.fps or info.fps, calibrated.image_size)
    # A box's row stands in for its kind, and so tells afterwards which box was which.
    values = np.column_stack([given[[*EDGES, "score"]].to_numpy(np.float64), given.index])
    numbers = given["frame"].to_numpy()

    def find(frame: Frame) -> Floats:
        return values[slice(*np.searchsorted(numbers, (frame.number, frame.number + 1)))]

    seen = scan(
        read_frames(job.source, threads, job.fps),
        *(find, (0, 0, *info.size), FLOW_RATE, 1),
        lambda t: progress(job.name, t, info.seconds),
        set(numbers.tolist()),
    )
    if not job.fps:
        if numbers.max(initial=0) > len(seen.times):
            raise InputError(
                f"{job.detections} reaches frame {numbers.max()}, "
                f"but the video has {len(seen.times)}."
            )
        given["t"] = seen.times[numbers - 1]
    detected = seen.boxes[seen.boxes["detected"]]
    given["link"] = detected.set_index("kind")["link"].reindex(given.index, fill_value=-1)
    carried = seen.boxes[~seen.boxes["frame"].isin(numbers)].assign(kind="vehicle")
    boxes = pd.concat([given, carried]).sort_values(["frame", *EDGES], ignore_index=True)
    return Observed(calibrated, boxes, seen.features, seen.frames)
