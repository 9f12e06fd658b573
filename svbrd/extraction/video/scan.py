"""One pass over a video: searching some frames, following vehicles and the camera through more."""

from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.errors import needs_extra
from svbrd.extraction.boxes import EDGES, Region, touches
from svbrd.extraction.geometry.poses import POSE, moved
from svbrd.extraction.video.background import Background
from svbrd.extraction.video.flow_tracker import FlowTracker
from svbrd.extraction.video.frames import Frame
from svbrd.extraction.video.sampling import Sample, samples
from svbrd.extraction.video.tiles import Pyramid
from svbrd.trajectories.arrays import Floats

with needs_extra("video"):
    import cv2

_CORRECTION = [f"{edge}_correction" for edge in EDGES]
_BOX = ["frame", "link", *EDGES, "score", "kind", *_CORRECTION, "detected"]
_FEATURE = np.dtype([("feature", "i4"), ("link", "i4"), ("frame", "i4"), ("u", "f4"), ("v", "f4")])
_AHEAD = 4  # samples that wait for each thread


@dataclass(frozen=True)
class Scan:
    boxes: pd.DataFrame  # the box table, with `link`, and with `kind` as a number
    features: pd.DataFrame  # a row a feature and frame: feature, link, frame, and pixels u and v
    # A row a frame that was looked at: frame, t, cadence, searched, and the `POSE` from the first
    # frame. That is NaN where the view was lost, and absent if the video shows no background.
    frames: pd.DataFrame
    times: Floats  # of all the video's frames


def scan(
    frames: Iterable[Frame],
    find: Callable[[Frame], Floats],
    region: Region,
    rate: float,
    threads: int,
    on_time: Callable[[float], None],
    boxed: Container[int] | None = None,
) -> Scan:
    """`find` gives a frame's detections: edges, score and kind. See `samples` for the rest.

    This thread decodes, `threads` search, and one more follows the vehicles.
    """
    times: list[float] = []
    recorder = _Recorder(find if boxed is None else None)
    steps: deque[Future[None]] = deque()

    def watched() -> Iterator[Frame]:
        for frame in frames:
            times.append(frame.t)
            yield frame

    with _one_thread(), ThreadPoolExecutor(threads) as searches, ThreadPoolExecutor(1) as follows:
        for sample in samples(watched(), region, rate, boxed):
            search = searches.submit(find, sample.frame) if sample.search else None
            steps.append(follows.submit(recorder.step, sample, search))
            if len(steps) > _AHEAD * (threads + 1):
                steps.popleft().result()
            on_time(sample.frame.t)
        for step in steps:
            step.result()

    looked = pd.DataFrame(recorder.frames, columns=["frame", "t", "cadence", "searched", *POSE])
    looked = looked.astype({"frame": int, "cadence": int, "searched": bool})
    boxes = pd.DataFrame(np.vstack(recorder.boxes), columns=_BOX)
    boxes = boxes.astype({"frame": int, "link": int, "kind": int, "detected": bool})
    return Scan(
        _finished(boxes.merge(looked[["frame", "t", "cadence"]]), looked, region),
        pd.DataFrame(np.concatenate(recorder.features)),
        looked if recorder.background.found else looked.drop(columns=POSE),
        np.array(times),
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
    """Takes the samples in order, and keeps the rows of a `Scan`."""

    def __init__(self, find: Callable[[Frame], Floats] | None) -> None:
        self.boxes: list[Floats] = []
        self.features: list[np.typing.NDArray[np.void]] = []
        self.frames: list[Floats] = []
        self.background, self._find, self._pose = Background(), find, np.eye(3)
        self._tracker: FlowTracker | None = None

    def step(self, sample: Sample, search: Future[Floats] | None) -> None:
        frame, found = sample.frame, search.result() if search else None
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

        vehicles = tracker.vehicles
        shown = vehicles[(vehicles["found"] == frame.t) | vehicles["followed"]]
        columns = [shown[name] for name in ("link", "edges", "score", "kind", "correction")]
        self.boxes.append(
            np.column_stack(
                [np.full(len(shown), frame.number), *columns, shown["found"] == frame.t]
            )
        )
        row, place = (~np.isnan(shown["points"][:, :, 0])).nonzero()
        features = np.empty(len(row), _FEATURE)
        features["feature"], features["link"] = shown["features"][row, place], shown["link"][row]
        features["frame"], (features["u"], features["v"]) = (
            frame.number,
            shown["points"][row, place].T,
        )
        self.features.append(features)
        entries = np.full(9, np.nan) if pose is None else pose.ravel()
        self.frames.append(
            np.append((frame.number, frame.t, sample.cadence, found is not None), entries)
        )


def _finished(boxes: pd.DataFrame, looked: pd.DataFrame, region: Region) -> pd.DataFrame:
    """Lead each carried box over to its vehicle's next detection, and drop those that have none."""
    boxes["cut"] = touches(boxes[EDGES].to_numpy(), region)
    detections = boxes[["t", "cut", *_CORRECTION]].astype(float).where(boxes["detected"])
    before, after = (
        detections.groupby(boxes["link"]).ffill(),
        detections.groupby(boxes["link"]).bfill(),
    )
    share = ((boxes["t"] - before["t"]) / (after["t"] - before["t"])).fillna(0).to_numpy()
    edges = boxes[EDGES].to_numpy() + share[:, None] * after[_CORRECTION].fillna(0).to_numpy()
    boxes[EDGES] = edges = edges.clip(region[:2] * 2, region[2:] * 2)
    boxes["cut"] = touches(edges, region) | (before["cut"] == 1)
    # A vehicle is still there until a search does not find it.
    searches = looked["t"][looked["searched"]].to_numpy()
    unmissed = np.searchsorted(searches, boxes["t"], "right") == np.searchsorted(
        searches, before["t"], "right"
    )
    kept = (after["t"].notna() | unmissed) & (edges[:, 2:] - edges[:, :2] >= 1).all(axis=1)
    return (
        boxes[np.asarray(kept, bool)]
        .drop(columns=_CORRECTION)
        .sort_values(["frame", *EDGES], ignore_index=True)
    )
