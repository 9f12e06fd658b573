"""One pass over a video: searching some frames, following vehicles and the camera through more."""

from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd

from svbrd.errors import needs_extra
from svbrd.extraction.boxes import EDGES, NO_CADENCE, Region, touches
from svbrd.extraction.geometry.poses import POSE, moved
from svbrd.extraction.video.background import Background
from svbrd.extraction.video.flow_tracker import FlowTracker
from svbrd.extraction.video.frames import Frame
from svbrd.extraction.video.tiles import Pyramid, halved
from svbrd.trajectories.arrays import Bools, Floats

with needs_extra("video"):
    import cv2

FLOW_RATE = 10.0  # frames a second in which vehicles are followed
_CHANGE = 12  # grey levels by which a cell of 4x4 pixels must change; compression does less
_REPEAT = 0.05  # a frame with less than this share of the change before it is a repeat
_RECHECK = 3.0  # seconds after which even a picture that has not changed is searched again
_WAITED = 0.5  # seconds of a still picture that are worth a last look
_CORRECTION = [f"{edge}_correction" for edge in EDGES]
_BOX = ["frame", "link", *EDGES, "score", "kind", *_CORRECTION, "detected"]
_FEATURE = np.dtype([("feature", "i4"), ("link", "i4"), ("frame", "i4"), ("u", "f4"), ("v", "f4")])
_AHEAD = 4  # samples that wait for each thread


class _Ticks:
    """A clock that says yes to the frame nearest each of its ticks, or to the first after it."""

    def __init__(self, rate: float) -> None:
        self._rate, self._due = rate, 0.0

    def take(self, t: float, step: float, anyway: bool = False) -> bool:
        early = min(step, 1 / self._rate) / 2
        if taken := anyway or t + 0.99 * early >= self._due:
            self._due = (np.floor((t + early) * self._rate) + 1) / self._rate
        return taken


def _samples(
    frames: Iterable[Frame], region: Region, rate: float, boxed: Container[int] | None = None
) -> Iterator[tuple[Frame, int, bool]]:
    """Frames with something new in `region`, each with its cadence and whether to search it.

    There are ten a second or more, and `rate` a second are searched. With `boxed`, only the frames
    with those numbers can be.
    """
    left, top, right, bottom = region
    reference, change_before, repeated = None, 0, -NO_CADENCE
    follows, searches = _Ticks(max(rate, FLOW_RATE)), _Ticks(rate)
    t_before, taken, searched = 0.0, -1.0, 0.0
    for frame in frames:
        small = halved(halved(frame.grey()[top:bottom, left:right]))
        # The reference is the last new picture, so that slow motion adds up until it shows.
        change = small.size
        if reference is not None:
            change = int(np.count_nonzero(cv2.absdiff(small, reference) > _CHANGE))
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
            yield frame, cadence, search
            taken, searched = frame.t, frame.t if search else searched
    if not new and frame.t - taken > _WAITED:  # a vehicle that stands is there until the end
        yield frame, NO_CADENCE, able


def scan(
    frames: Iterable[Frame],
    find: Callable[[Frame], Floats],
    region: Region,
    rate: float,
    threads: int,
    boxed: Container[int] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The boxes (with `kind` as a number), features and frames that `Observed` describes.

    `find` gives a frame's detections: edges, score and kind. See `_samples` for the rest. This
    thread decodes, `threads` search, and one more follows the vehicles.
    """
    recorder = _Recorder(find if boxed is None else None)
    steps: deque[Future[None]] = deque()
    with _one_thread(), ThreadPoolExecutor(threads) as searches, ThreadPoolExecutor(1) as follows:
        for frame, cadence, searched in _samples(frames, region, rate, boxed):
            search = searches.submit(find, frame) if searched else None
            steps.append(follows.submit(recorder.step, frame, cadence, search))
            if len(steps) > _AHEAD * (threads + 1):
                steps.popleft().result()
        for step in steps:
            step.result()

    looked = pd.DataFrame(recorder.frames, columns=["frame", "t", "cadence", "searched", *POSE])
    boxes = pd.DataFrame(np.vstack(recorder.boxes), columns=_BOX)
    boxes = boxes.astype({"frame": int, "link": int, "kind": int, "detected": bool})
    return (
        _corrected(boxes.merge(looked[["frame", "t", "cadence"]]), looked, region),
        pd.DataFrame(np.concatenate(recorder.features)),
        looked if recorder.background.landmarks else looked.drop(columns=POSE),
    )


@contextmanager
def _one_thread() -> Iterator[None]:
    """OpenCV's own threads would only wait for each other on pictures as small as tiles."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)


class _Recorder:
    """Takes the samples in order, and keeps the rows that `scan` returns."""

    def __init__(self, find: Callable[[Frame], Floats] | None) -> None:
        self.boxes: list[Floats] = []
        self.features: list[np.typing.NDArray[np.void]] = []
        self.frames: list[tuple[float, ...]] = []
        self.background, self._find, self._pose = Background(), find, np.eye(3)
        self._tracker: FlowTracker | None = None

    def step(self, frame: Frame, cadence: int, search: Future[Floats] | None) -> None:
        found = search.result() if search else None
        tracker = self._tracker = self._tracker or FlowTracker(frame.size)
        pyramid, middle = Pyramid(frame.grey()), np.divide(frame.size, 2)
        in_view = tracker.vehicles["edges"] if found is None else found[:, :4]
        pose = self.background.pose(pyramid.level(0), frame.t, in_view)
        before, self._pose = self._pose, self._pose if pose is None else pose
        tracker.advance(pyramid, frame.t, moved(self._pose, middle) - moved(before, middle))
        if found is None and tracker.losing and self._find:
            found = self._find(frame)
        if found is not None:
            tracker.update(found)

        shown = tracker.vehicles
        shown = shown[(shown["found"] == frame.t) | shown["followed"]]
        columns = [shown[name] for name in ("link", "edges", "score", "kind", "correction")]
        numbers, detected = np.full(len(shown), frame.number), shown["found"] == frame.t
        self.boxes.append(np.column_stack([numbers, *columns, detected]))
        row, place = (~np.isnan(shown["points"][:, :, 0])).nonzero()
        features = np.empty(len(row), _FEATURE)
        features["feature"], features["link"] = shown["features"][row, place], shown["link"][row]
        features["u"], features["v"] = shown["points"][row, place].T
        features["frame"] = frame.number
        self.features.append(features)
        entries = np.full(9, np.nan) if pose is None else pose.ravel()
        self.frames.append((frame.number, frame.t, cadence, found is not None, *entries))


def _corrected(boxes: pd.DataFrame, looked: pd.DataFrame, region: Region) -> pd.DataFrame:
    """Spread each detection's correction over the boxes that were carried up to it.

    Carried boxes that no detection follows are kept until a search fails to find their vehicle.
    """
    boxes["cut"] = touches(boxes[EDGES].to_numpy(), region)
    detections = boxes[["t", "cut", *_CORRECTION]].astype(float).where(boxes["detected"])
    by_link = detections.groupby(boxes["link"])
    before, after = by_link.ffill(), by_link.bfill()
    share = ((boxes["t"] - before["t"]) / (after["t"] - before["t"])).fillna(0).to_numpy()
    edges = boxes[EDGES].to_numpy() + share[:, None] * after[_CORRECTION].fillna(0).to_numpy()
    boxes[EDGES] = edges = edges.clip(region[:2] * 2, region[2:] * 2)
    boxes["cut"] = touches(edges, region) | (before["cut"] == 1)
    searches = looked["t"][looked["searched"]].to_numpy()
    until_now, until_found = np.searchsorted(searches, [boxes["t"], before["t"]], "right")
    kept: Bools = after["t"].notna().to_numpy() | (until_now == until_found)
    kept &= (edges[:, 2:] - edges[:, :2] >= 1).all(axis=1)
    return boxes[kept].drop(columns=_CORRECTION).sort_values(["frame", *EDGES], ignore_index=True)
