"""What a clip shows: its boxes and, where there is a video, its features and the camera's poses."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.extraction import store
from svbrd.extraction.boxes import EDGES
from svbrd.extraction.detection import detector
from svbrd.extraction.detection.mot import read_mot
from svbrd.extraction.detection.search_area import choose_area, needed_region
from svbrd.extraction.geometry.calibration import calibrate_camera
from svbrd.extraction.geometry.homography import Homography
from svbrd.extraction.job import Job
from svbrd.extraction.store import Search
from svbrd.extraction.video.frames import Frame, probe, read_frames
from svbrd.extraction.video.scan import FLOW_RATE, scan
from svbrd.progress import Progress
from svbrd.trajectories.arrays import Floats

_MOVED = 15.0  # px; more than a standing vehicle's box wanders
_FEWEST = 3  # boxes that leave their features; one or two may slide along parked cars
_ASTRAY = 1 / 3  # of the features; test clips had under 0.13, and over 0.45 with frames miscounted


@dataclass(frozen=True)
class Observed:
    homography: Homography
    boxes: pd.DataFrame  # the box table
    features: pd.DataFrame | None = None  # a row a feature and frame: feature, link, frame, u, v
    # A row a frame that was looked at: frame, t, cadence, searched, and the `POSE` from the first
    # frame. That is NaN where the view was lost, and absent if the video shows no background.
    frames: pd.DataFrame | None = None
    search: Search | None = None  # None for given boxes
    stored: bool = False  # whether it all comes from an earlier run
    notes: tuple[str, ...] = ()


def observe(job: Job, content: str, threads: int, progress: Progress) -> Observed:
    """`content` is the fingerprint of the job's source."""
    if job.video is None:
        assert job.fps
        homography = calibrate_camera(job.scene)
        return Observed(homography, read_mot(job.source, job.fps, homography.image_size))
    info = probe(job.video)
    if not info.timed and not job.fps:
        list(islice(read_frames(job.video), 2))  # refuses a single picture
        raise InputError(f"{job.video} is a raw stream that states no frame rate. Give --fps.")
    homography = calibrate_camera(job.scene, pixel_aspect=info.pixel_aspect)
    if info.size != homography.image_size:
        turned = info.size == homography.image_size[::-1]
        raise InputError(
            "{} has {}x{} frames, but the scene is for another frame size, {}x{}.".format(
                job.video, *info.size, *homography.image_size
            )
            + (" Frames are turned upright before anything else." if turned else "")
        )
    if earlier := not job.fresh and not job.detections and _stored(job, content, homography):
        return earlier
    times: list[float] = []

    def frames() -> Iterator[Frame]:
        decoders = threads if job.detections else max(threads // 2, 1)
        for frame in read_frames(job.source, decoders, job.fps):
            times.append(frame.t)
            progress(job.name, frame.t, info.seconds)
            yield frame

    progress(job.name, 0, None)
    try:
        if job.detections:
            given = read_mot(job.detections, job.fps or info.fps, info.size)
            return _along_given(job, homography, given, frames(), times)
        return _detected(job, content, homography, threads, frames(), times)
    finally:
        progress(job.name, 1, 1)


def _settings(job: Job, content: str) -> dict[str, Any]:
    """The fields of a `Search` that must be the same for its boxes to be used again."""
    asked = {"content": content, "weights": job.weights_id, "chosen": job.classes}
    return asked | {"image_size": job.image_size, "rate": job.rate, "fps": job.fps}


def _stored(job: Job, content: str, homography: Homography) -> Observed | None:
    """An earlier run's scan, unless the scene now has lanes where it did not look."""
    if not (stored := store.read_scan(job.out, job.name)):
        return None
    ((boxes, features, frames), search), asked = stored, _settings(job, content)
    spare = np.subtract(needed_region(job.scene, homography, 0.3), search.region) * [1, 1, -1, -1]
    usable = search.model_dump(include=set(asked)) == asked and (spare >= 0).all()
    return Observed(homography, boxes, features, frames, search, True) if usable else None


def _detected(
    job: Job,
    content: str,
    homography: Homography,
    threads: int,
    frames: Iterator[Frame],
    times: list[float],
) -> Observed:
    """Search the video, and store what was found. `times` fills as `frames` are read."""
    area = choose_area(job.scene, homography, job.image_size)
    yolo = detector.load_detector(job.weights, job.classes, area.input_size, threads)
    boxes, features, looked = scan(
        frames, lambda frame: yolo.find(frame.bgr(), area), area.region, job.rate, threads
    )
    boxes["kind"] = np.strings.lower(yolo.names)[boxes["kind"]]
    search = Search(
        **_settings(job, content),
        classes=yolo.names,
        ignored=yolo.ignored,
        region=area.region,
        input_size=area.input_size,
        frames=len(times),
        searched=looked["searched"].sum(),
        seconds=times[-1] * len(times) / (len(times) - 1),
    )
    store.write_scan(job.out, job.name, (boxes, features, looked), search)
    return Observed(homography, boxes, features, looked, search)


def _along_given(
    job: Job,
    homography: Homography,
    given: pd.DataFrame,
    frames: Iterator[Frame],
    times: list[float],
) -> Observed:
    """Another detector's boxes, and carried ones in the frames that it left out."""
    # A box's row stands in for its kind, and so tells afterwards which box was which.
    values = np.column_stack([given[[*EDGES, "score"]].to_numpy(np.float64), given.index])
    numbers, whole = given["frame"].to_numpy(), (0, 0, *homography.image_size)

    def find(frame: Frame) -> Floats:
        return values[slice(*np.searchsorted(numbers, (frame.number, frame.number + 1)))]

    seen, features, looked = scan(frames, find, whole, FLOW_RATE, 1, set(numbers.tolist()))
    if not job.fps:
        if (last := numbers.max(initial=0)) > len(times):
            raise InputError(
                f"{job.detections} reaches frame {last}, but the video has {len(times)}."
            )
        given["t"] = np.take(times, numbers - 1)
    if not _move_together(seen, features):
        note = (
            f"The boxes in {job.detections} do not move with what the video shows, so motion comes "
            "from the boxes alone. Check that they count this video's frames from 1, or `label` "
            "and `render` will show other places."
        )
        return Observed(homography, given, notes=(note,))
    links = seen[seen["detected"]].set_index("kind")["link"]
    given["link"] = links.reindex(given.index, fill_value=-1)
    carried = seen[~seen["frame"].isin(numbers)].assign(kind="vehicle")
    boxes = pd.concat([given, carried]).sort_values(["frame", *EDGES], ignore_index=True)
    return Observed(homography, boxes, features, looked)


def _move_together(boxes: pd.DataFrame, features: pd.DataFrame) -> bool:
    """False if many boxes move and leave their features behind, as when they frame bare road."""
    middles = {"x": (boxes["left"] + boxes["right"]) / 2, "y": (boxes["top"] + boxes["bottom"]) / 2}
    paths = features.merge(boxes[["link", "frame"]].assign(**middles)).groupby("feature")
    moved = (paths.last() - paths.first())[["x", "y", "u", "v"]].to_numpy()
    way, off = np.hypot(*moved[:, :2].T), np.hypot(*(moved[:, 2:] - moved[:, :2]).T)
    astray = paths["link"].first()[(way > _MOVED) & (off > 0.7 * way)]
    return bool(astray.nunique() < _FEWEST or len(astray) < _ASTRAY * (way > _MOVED).sum())
