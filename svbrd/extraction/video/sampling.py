"""Choosing the frames that are worth looking at, and those that the detector searches."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from svbrd.errors import needs_extra
from svbrd.extraction.boxes import NO_CADENCE, Region
from svbrd.extraction.video.frames import Frame, Picture

with needs_extra("video"):
    import cv2

FLOW_RATE = 10.0  # frames a second in which vehicles are followed
_CHANGE = 12  # grey levels by which a cell of 4x4 pixels must change; compression does less
_REPEAT = 0.05  # a frame with less than this share of the change before it is a repeat
_RECHECK = 3.0  # seconds after which even a picture that has not changed is searched again
_WAITED = 0.5  # seconds of a still picture that are worth a last look


@dataclass(frozen=True)
class Sample:
    frame: Frame
    cadence: int  # as in the box table
    search: bool


class _Ticks:
    """A clock that says yes to the frame nearest each of its ticks, or to the first after it."""

    def __init__(self, rate: float) -> None:
        self._rate, self._due = rate, 0.0

    def take(self, t: float, step: float, anyway: bool = False) -> bool:
        early = min(step, 1 / self._rate) / 2
        if taken := anyway or t + 0.99 * early >= self._due:
            self._due = (np.floor((t + early) * self._rate) + 1) / self._rate
        return taken


def samples(
    frames: Iterable[Frame], region: Region, rate: float, boxed: Container[int] | None = None
) -> Iterator[Sample]:
    """Frames with something new in `region`, ten a second or more; `rate` a second are searched.

    With `boxed`, only the frames with those numbers can be searched.
    """
    left, top, right, bottom = region
    reference, change_before, repeated = None, 0, -NO_CADENCE
    follows, searches = _Ticks(max(rate, FLOW_RATE)), _Ticks(rate)
    t_before, taken, searched = 0.0, -1.0, 0.0
    for frame in frames:
        small = halved(halved(frame.grey()[top:bottom, left:right]))
        # The reference is the last new picture, so that slow motion adds up until it shows.
        change = small.size if reference is None else _changed_cells(small, reference)
        new = change >= max(2, _REPEAT * change_before)
        if new:
            reference = small
        elif change_before:
            repeated = frame.number
        change_before = change if new and frame.number > 1 else 0
        step, t_before = frame.t - t_before, frame.t
        able, overdue = boxed is None or frame.number in boxed, frame.t - searched >= _RECHECK
        if frame.t <= taken or not (new or (overdue and able)):
            continue
        # Given boxes decide which frames are taken, unless they are too few.
        search = boxed is not None and able and searches.take(frame.t, step)
        if follows.take(frame.t, step, search or not new):
            search = search or (boxed is None and searches.take(frame.t, 1 / FLOW_RATE, not new))
            cadence = min(frame.number - repeated, NO_CADENCE) if new else NO_CADENCE
            yield Sample(frame, cadence, search)
            taken, searched = frame.t, frame.t if search else searched
    if not new and frame.t - taken > _WAITED:  # whoever still waits has waited until the end
        yield Sample(frame, NO_CADENCE, boxed is None or frame.number in boxed)


def halved(grey: Picture) -> Picture:
    height, width = max(grey.shape[0] // 2, 1), max(grey.shape[1] // 2, 1)
    half = cv2.resize(
        grey[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA
    )
    return np.asarray(half, np.uint8)


def _changed_cells(a: Picture, b: Picture) -> int:
    return int(np.count_nonzero(cv2.absdiff(a, b) > _CHANGE))
