"""YOLO on one picture: through CUDA where there is a GPU, else through OpenVINO."""

import json
import shutil
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from itertools import product
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
from scipy.special import expit, logit

from svbrd.errors import InputError, needs_extra
from svbrd.extraction.boxes import SAME_VEHICLE
from svbrd.extraction.detection import weights
from svbrd.extraction.detection.classes import kept_classes
from svbrd.extraction.detection.search_area import SearchArea
from svbrd.extraction.detection.weights import Head
from svbrd.extraction.video.frames import Picture
from svbrd.trajectories.arrays import Floats

with needs_extra("video"):
    import cv2

MIN_SCORE = 0.1
_PADDING = (114, 114, 114)
_LOADING = threading.Lock()
# From a BGR picture to the two outputs that `Head` describes.
_Infer = Callable[[Picture], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Detector:
    # From a BGR picture of the input size to a row for each vehicle: left, top, right, bottom,
    # score and class. Several threads call it at once.
    network: Callable[[Picture], Floats]
    names: list[str]  # of the classes that it looks for
    ignored: tuple[str, ...] = ()  # the weights' other classes

    def find(self, picture: Picture, area: SearchArea) -> Floats:
        """The vehicles in a whole frame, in its own pixels."""
        left, top, right, bottom = area.region
        (width, height), (full_width, full_height) = area.size, area.input_size
        x, y = (full_width - width) // 2, (full_height - height) // 2
        padded = cv2.copyMakeBorder(
            cv2.resize(picture[top:bottom, left:right], area.size),
            *(y, full_height - height - y, x, full_width - width - x),
            cv2.BORDER_CONSTANT,
            value=_PADDING,
        )
        found = self.network(np.asarray(padded, np.uint8))
        corners = found[:, :4].reshape(-1, 2, 2) - (x, y)
        corners = corners * ((right - left) / width, (bottom - top) / height) + (left, top)
        found[:, :4] = corners.clip((left, top), (right, bottom)).reshape(-1, 4)
        found = found[(found[:, 2:4] - found[:, :2] >= 1).all(axis=1)]
        return _suppressed(found, SAME_VEHICLE)


def load_detector(
    file: Path | None, classes: Sequence[str], input_size: tuple[int, int], threads: int
) -> Detector:
    """Without `classes`, it looks for those whose names are a vehicle's."""
    weights.keep_offline()
    with needs_extra("video"), _LOADING:
        if _has_cuda():
            infer, head = on_torch(weights.weights_file(file), weights.weights_id(file), "cuda")
        else:
            infer, head = on_openvino(weights.exported(file), input_size, threads)
    kept = kept_classes(head.names, classes)
    width, height = input_size
    grids = (
        (step, product(range(0, height, step), range(0, width, step))) for step in head.strides
    )
    cells = np.array([(x + s / 2, y + s / 2, s) for s, grid in grids for y, x in grid])

    def network(picture: Picture) -> Floats:
        distances, odds = infer(picture)
        odds = odds[kept]
        at = np.flatnonzero(odds.max(axis=0) >= logit(MIN_SCORE))
        edges = cells[at][:, [0, 1, 0, 1]] + distances[:, at].T * cells[at, 2:] * [-1, -1, 1, 1]
        found = np.column_stack([edges, expit(odds[:, at].max(axis=0)), odds[:, at].argmax(axis=0)])
        return found if head.one_box_each else _suppressed(found, 0.7)

    ignored = tuple(name for number, name in enumerate(head.names) if number not in kept)
    return Detector(network, [head.names[number] for number in kept], ignored)


def _has_cuda() -> bool:
    if not shutil.which("nvidia-smi"):  # importing torch to ask takes seconds
        return False
    import torch

    return torch.cuda.is_available()


@lru_cache(maxsize=1)
def on_torch(file: Path, content: str, device: str) -> tuple[_Infer, Head]:
    """`content` is the weights' id, so that a file that was replaced is loaded again."""
    import torch

    network, head = weights.load_network(file)
    network.to(device)

    def infer(picture: Picture) -> tuple[Floats, Floats]:
        planes = torch.from_numpy(picture).to(device).flip(2).permute(2, 0, 1)
        distances, odds = (output[0].cpu().numpy() for output in network(planes[None] / 255))
        return distances, odds

    return infer, head


@lru_cache(maxsize=1)
def on_openvino(folder: Path, input_size: tuple[int, int], threads: int) -> tuple[_Infer, Head]:
    ov = import_module("openvino")  # so imported because it is untyped

    core = ov.Core()
    try:
        model = core.read_model(folder / "model.xml")
        head = Head(**json.loads((folder / "head.json").read_text()))
    except (RuntimeError, OSError, ValueError) as error:
        raise InputError(f"The cached export {folder} is damaged. Delete it.") from error
    model.reshape([1, 3, *input_size[::-1]])
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8)
    steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
    # A core a frame is the fastest way, and gives the same boxes however many cores there are.
    settings = {"NUM_STREAMS": threads, "INFERENCE_NUM_THREADS": threads}
    compiled = core.compile_model(steps.build(), "CPU", settings | {"ENABLE_CPU_PINNING": False})
    idle: SimpleQueue[Any] = SimpleQueue()
    for _ in range(threads):
        idle.put(compiled.create_infer_request())

    def infer(picture: Picture) -> tuple[Floats, Floats]:
        request = idle.get()
        try:
            cv2.split(picture, list(request.get_input_tensor().data[0, ::-1]))  # into R, G and B
            outputs = request.infer()
            return outputs[0][0], outputs[1][0]
        finally:
            idle.put(request)

    return infer, head


def _suppressed(found: Floats, overlap: float) -> Floats:
    """Of boxes that overlap (IoU) by more than so much, the surest, whatever their classes."""
    boxes = np.hstack([found[:, :2], found[:, 2:4] - found[:, :2]]).tolist()
    return found[np.asarray(cv2.dnn.NMSBoxes(boxes, found[:, 4].tolist(), 0, overlap), np.int64)]
