"""Running the detector over a video, on as few frames as will do."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.errors import needs_extra
from svbrd.extraction.boxes import (
    EDGES,
    NO_CADENCE,
    SURE,
    Region,
    one_box_a_vehicle,
    size_of,
    touches,
)
from svbrd.extraction.detection.detector import Detector
from svbrd.extraction.detection.search_area import View
from svbrd.extraction.video.frames import Frame
from svbrd.trajectories.arrays import Floats

with needs_extra("video"):
    import cv2

_CHANGE = 12  # grey levels by which a cell of 4x4 pixels must change; compression does less
_REPEAT = 0.05  # a frame with less than this share of the change before it is a repeat
_RECHECK = 3.0  # seconds after which even a picture that has not changed is searched again
_GLANCE = 0.5  # seconds between searches while the picture changes but no vehicle moves


@dataclass(frozen=True)
class Detected:
    boxes: pd.DataFrame
    frames: int
    searched: int  # frames given to the detector
    seconds: float


@dataclass(frozen=True)
class _Sample:
    frame: Frame
    cadence: int


def detect_video(
    frames: Iterable[Frame],
    detector: Detector,
    view: View,
    rate: float,
    threads: int,
    on_time: Callable[[float], None],
) -> Detected:
    """Search about `rate` frames a second while this thread decodes the next ones.

    The last frame of every half second is searched first. If its vehicles are where they were
    half a second before, the frames in between are not, so leaves and rain cost little.
    """
    last: deque[Frame] = deque(maxlen=1)
    rows: list[Floats] = []
    searches: deque[Future[Floats]] = deque()

    def watched() -> Iterator[Frame]:
        for frame in frames:
            last.append(frame)
            yield frame

    def search(sample: _Sample) -> Floats:
        found = detector.find(sample.frame.bgr(), view)
        when = (sample.frame.number, sample.frame.t, sample.cadence)
        return np.hstack([found, np.tile(when, (len(found), 1))])

    with ThreadPoolExecutor(threads) as pool:
        spans = _spans(_samples(watched(), view.region, rate))
        glances = ((span, pool.submit(search, span[-1])) for span in spans)
        before = np.zeros((0, 9))
        for span, glance in _ahead(glances, max(1, threads // 2)):
            if _moved(before, before := glance.result(), view.scale):
                searches.extend(pool.submit(search, sample) for sample in span[:-1])
            searches.append(glance)
            while searches and searches[0].done():
                rows.append(searches.popleft().result())
            on_time(span[-1].frame.t)
        rows.extend(pending.result() for pending in searches)

    found = np.vstack(rows)
    boxes = pd.DataFrame(found[:, :4], columns=EDGES).assign(
        frame=found[:, 6].astype(np.int64),
        t=found[:, 7],
        score=found[:, 4],
        kind=pd.Series(detector.names).str.lower().to_numpy()[found[:, 5].astype(np.int64)],
        cut=touches(found[:, :4], view.region),
        cadence=found[:, 8].astype(np.int64),
    )
    count, seconds = last[0].number, last[0].t
    return Detected(one_box_a_vehicle(boxes), count, len(rows), seconds * count / (count - 1))


def _samples(frames: Iterable[Frame], region: Region, rate: float) -> Iterator[_Sample]:
    """The first frame with something new at or after each tick of a clock of `rate`."""
    left, top, right, bottom = region
    reference, change_before, repeated = None, 0, -NO_CADENCE
    due, t_before, taken = 0.0, 0.0, 0.0
    for frame in frames:
        grey = frame.grey()[top:bottom, left:right]
        small = _halved(_halved(grey))
        # The reference is the last new picture, so that slow motion adds up until it shows.
        change = small.size if reference is None else _changed_cells(small, reference)
        new = change >= max(2, _REPEAT * change_before)
        if new:
            reference = small
        elif change_before:
            repeated = frame.number
        change_before = change if new and frame.number > 1 else 0
        early, t_before = min(frame.t - t_before, 1 / rate) / 2, frame.t
        if (new and frame.t + 0.99 * early >= due) or frame.t - taken >= _RECHECK:
            if frame.number == 1 or frame.t > taken:
                yield _Sample(
                    frame, min(frame.number - repeated, NO_CADENCE) if new else NO_CADENCE
                )
            due, taken = (np.floor((frame.t + early) * rate) + 1) / rate, frame.t
    if not new and frame.t - taken > _GLANCE:  # whoever still waits has waited until the end
        yield _Sample(frame, NO_CADENCE)


def _halved(grey: cv2.typing.MatLike) -> cv2.typing.MatLike:
    height, width = max(grey.shape[0] // 2, 1), max(grey.shape[1] // 2, 1)
    return cv2.resize(
        grey[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA
    )


def _changed_cells(a: cv2.typing.MatLike, b: cv2.typing.MatLike) -> int:
    return int(np.count_nonzero(cv2.absdiff(a, b) > _CHANGE))


def _spans(samples: Iterable[_Sample]) -> Iterator[list[_Sample]]:
    span: list[_Sample] = []
    ended = -np.inf
    for sample in samples:
        span.append(sample)
        if sample.frame.t >= ended + _GLANCE - 0.02:
            yield span
            span, ended = [], sample.frame.t
    if span:
        yield span


def _ahead(
    glances: Iterable[tuple[list[_Sample], Future[Floats]]], count: int
) -> Iterator[tuple[list[_Sample], Future[Floats]]]:
    """The same items, each held back until `count` more have been started."""
    held: deque[tuple[list[_Sample], Future[Floats]]] = deque()
    for item in glances:
        held.append(item)
        if len(held) > count:
            yield held.popleft()
    yield from held


def _moved(before: Floats, after: Floats, scale: float) -> bool:
    """Whether a vehicle in either frame has no box in the same place in the other."""
    for a, b in ((before, after), (after, before)):
        sure = a[a[:, 4] >= SURE, :4]
        shift = np.abs(sure[:, None] - b[None, :, :4]).max(axis=2).min(axis=1, initial=np.inf)
        if (shift > np.maximum(1.5 / scale, 0.04 * size_of(sure))).any():
            return True
    return False
