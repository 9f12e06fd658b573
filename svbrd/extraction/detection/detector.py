"""YOLO on one picture: through CUDA where there is a GPU, else through OpenVINO."""

import json
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from svbrd.errors import InputError, needs_extra
from svbrd.extraction.detection.search_area import View
from svbrd.extraction.detection.weights import (
    exported,
    keep_offline,
    load_yolo,
    vehicle_classes,
    weights_file,
)
from svbrd.extraction.video.frames import Picture
from svbrd.trajectories.arrays import Floats

with needs_extra("video"):
    import cv2

MIN_SCORE = 0.1
_PADDING = (114, 114, 114)


@dataclass(frozen=True)
class Detector:
    # From a BGR picture of the input size to a row for each vehicle: left, top, right, bottom,
    # score and class. Several threads call it at once.
    network: Callable[[Picture], Floats]
    names: list[str]

    def find(self, picture: Picture, view: View) -> Floats:
        """The vehicles in a whole frame, in its own pixels."""
        left, top, right, bottom = view.region
        (width, height), (full_width, full_height) = view.size, view.input_size
        x, y = (full_width - width) // 2, (full_height - height) // 2
        padded = cv2.copyMakeBorder(
            cv2.resize(picture[top:bottom, left:right], view.size),
            *(y, full_height - height - y, x, full_width - width - x),
            cv2.BORDER_CONSTANT,
            value=_PADDING,
        )
        found = self.network(np.asarray(padded, np.uint8))
        found = found[found[:, 4] >= MIN_SCORE]
        corners = found[:, :4].reshape(-1, 2, 2) - (x, y)
        corners = corners * ((right - left) / width, (bottom - top) / height) + (left, top)
        found[:, :4] = corners.clip((left, top), (right, bottom)).reshape(-1, 4)
        return found[(found[:, 2:4] - found[:, :2] >= 1).all(axis=1)]


def load_detector(weights: Path | None, input_size: tuple[int, int], threads: int) -> Detector:
    keep_offline()
    with needs_extra("video"):
        if _has_cuda():
            return _on_cuda(weights_file(weights), input_size)
        return _on_cpu(exported(weights), input_size, threads)


def _has_cuda() -> bool:
    if not shutil.which("nvidia-smi"):  # importing torch to ask takes seconds
        return False
    import torch

    return torch.cuda.is_available()


def _on_cuda(weights: Path, input_size: tuple[int, int]) -> Detector:
    model, turn = load_yolo(weights), threading.Lock()
    names = list(model.names.values())
    settings = {"imgsz": input_size[::-1], "conf": MIN_SCORE, "classes": vehicle_classes(names)}

    def network(picture: Picture) -> Floats:
        with turn:
            result = model.predict(picture, nms=False, device=0, verbose=False, **settings)[0]
            return np.asarray(result.boxes.data.cpu(), np.float64)

    return Detector(network, names)


@lru_cache(maxsize=1)
def _on_cpu(folder: Path, input_size: tuple[int, int], threads: int) -> Detector:
    ov = import_module("openvino")  # so imported because it is untyped

    core = ov.Core()
    try:
        model = core.read_model(folder / "model.xml")
        names = json.loads((folder / "names.json").read_text())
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

    def network(picture: Picture) -> Floats:
        request = idle.get()
        try:
            cv2.split(picture, list(request.get_input_tensor().data[0, ::-1]))  # into R, G and B
            output = request.infer(share_outputs=True)[0][0]
            return output.astype(np.float64) if output.shape[1] == 6 else _suppress(output.T)
        finally:
            idle.put(request)

    return Detector(network, names)


def _suppress(anchors: Floats) -> Floats:
    """Older YOLOs give a centre, a size and class scores for every anchor."""
    anchors = anchors[anchors[:, 4:].max(axis=1) >= MIN_SCORE].astype(np.float64)
    corner, size = anchors[:, :2] - anchors[:, 2:4] / 2, anchors[:, 2:4]
    score, kind = anchors[:, 4:].max(axis=1), anchors[:, 4:].argmax(axis=1)
    boxes = np.hstack([corner, size]).tolist()
    kept = cv2.dnn.NMSBoxesBatched(boxes, score.tolist(), kind.tolist(), MIN_SCORE, 0.7)
    return np.column_stack([corner, corner + size, score, kind])[np.asarray(kept, np.int64)]
