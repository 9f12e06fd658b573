"""Background work for the label page: cutting crops, and ranking vehicles by their looks.

This orders the page and nothing else: no vector or score is written where tracks are read.
"""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import groupby
from typing import Any, Self

import numpy as np

from svbrd.api.label import Labelling, PicturedVehicle
from svbrd.errors import InputError, SvbrdError, needs_extra
from svbrd.files import replacing
from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.readers.labels.table import digest

Embedding = Callable[[Sequence[bytes]], Floats]  # a unit vector for each JPEG
_SIDE = 224  # px
_SHRINKAGE = 1.0  # added to each variance, as a share of their mean
EXAMPLES = 3  # AVs that must be labelled before the embedding is loaded
EMBEDDED_CROPS = 2  # of each vehicle


def load_embedding(name: str) -> Embedding:
    """An image model from a folder, the local cache or, only failing those, the model hub."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with needs_extra("video"):
        import cv2

        # By name, because checking their types would take longer than checking all of svbrd.
        torch, transformers = import_module("torch"), import_module("transformers")

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    def load(local: bool) -> tuple[Any, Any]:
        options = {"local_files_only": local, "trust_remote_code": False}
        model = transformers.AutoModel.from_pretrained(name, use_safetensors=True, **options)
        return model.eval(), transformers.AutoImageProcessor.from_pretrained(name, **options)

    try:
        try:
            model, processor = load(local=True)
        except OSError:
            model, processor = load(local=False)
    except Exception as error:  # transformers and its HTTP client have no common base
        reason = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"{name} could not be loaded: {reason}") from error

    def embed(jpegs: Sequence[bytes]) -> Floats:
        crops: Any = [cv2.imdecode(np.frombuffer(j, np.uint8), cv2.IMREAD_COLOR_RGB) for j in jpegs]
        # Squeezed to a square, because the usual centre crop would cut off the roof or the ends.
        squares = [cv2.resize(c, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC) for c in crops]
        inputs = processor(squares, do_resize=False, do_center_crop=False, return_tensors="pt")
        with torch.inference_mode():
            hidden = model(**inputs).last_hidden_state
        pooled = hidden[:, 0] if hidden.ndim == 3 else hidden.mean(dim=(2, 3))
        vectors: Floats = torch.nn.functional.normalize(pooled).double().numpy()
        return vectors

    return embed


def likeness(vectors: Floats, av: Bools) -> Floats:
    """Higher for a vector that differs from the rest of the traffic as the `av` examples do.

    Plain similarity is mostly a matter of colour and viewing angle. Dividing by the covariance of
    all the traffic discounts whatever ordinary vehicles differ in (a linear discriminant).
    """
    centred = vectors - vectors.mean(axis=0)
    covariance = centred.T @ centred / len(centred)
    ridge = _SHRINKAGE * np.trace(covariance) / len(covariance) + 1e-12
    whitened = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), centred[av].mean(0))
    scores: Floats = centred @ whitened
    return scores


class AppearanceRanking:
    """Runs in the background while it is entered. `status` is a sentence on its progress."""

    def __init__(self, labelling: Labelling, model: str | None) -> None:
        self._labelling, self._model = labelling, model or ""
        self._vectors: dict[str, Floats] = {}
        self._embedding: Embedding | None = None
        self._stop = threading.Event()
        self._cutter = threading.Thread(target=self._cut, daemon=True)
        self._embedder = threading.Thread(target=self._embed, daemon=True)
        self.status = (
            f"After {EXAMPLES} AVs, look-alikes come first. The first use downloads {model}."
            if model
            else "Not sorted by looks: --no-sort is given."
        )

    def __enter__(self) -> Self:
        self._cutter.start()
        self._embedder.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._cutter.join(10)
        self._embedder.join(10)  # a download is not waited for

    def scores(self) -> dict[str, float]:
        """Each embedded vehicle's likeness to the AVs, by its key; empty without examples."""
        vectors = dict(self._vectors)
        av = np.isin(list(vectors), self._examples())
        if not av.any() or av.all():
            return {}
        scores = likeness(np.array(list(vectors.values()), np.float64), av)
        return dict(zip(vectors, scores.tolist(), strict=True))

    def _cut(self) -> None:
        for name, vehicles in groupby(self._labelling.vehicles.values(), lambda v: v.recording):
            crops = [crop for vehicle in vehicles for crop in vehicle.crops]
            with suppress(SvbrdError, OSError):  # the page meets the error when it asks for a crop
                self._labelling.caches[name].cut(crops, self._stop.is_set)
            if self._stop.is_set():
                return

    def _examples(self) -> list[str]:
        try:
            return [key for key, label in self._labelling.saved().labels.items() if label == "AV"]
        except (SvbrdError, OSError):  # a person is editing the file
            return []

    def _embed(self) -> None:
        try:
            while self._model and not self._stop.wait(0.2):
                vehicles = self._labelling.vehicles  # they change when a clip is extracted again
                if vehicles.keys() - self._vectors and len(self._examples()) >= EXAMPLES:
                    self._embed_all(vehicles)
        except Exception as error:  # whatever the model does, labelling goes on
            self.status = f"Not sorted by looks. {error}"

    def _embed_all(self, vehicles: dict[str, PicturedVehicle]) -> None:
        """The AVs first; the rest in the order in which they are cut, so that few cost a seek."""
        for done, following in enumerate(vehicles, start=1):
            for key in [*self._examples(), following] if done % 8 == 1 else [following]:
                if self._stop.is_set():
                    return
                if key in vehicles and key not in self._vectors:
                    self._vectors[key] = self._vector(vehicles[key])
            self.status = f"Comparing looks: {done:,} of {len(vehicles):,} vehicles."
        self.status = "Vehicles that look like your AVs come first. That is no label."

    def _vector(self, vehicle: PicturedVehicle) -> Floats:
        """The mean embedding of a vehicle's best crops. Each is kept beside its crop."""
        cache, crops = self._labelling.caches[vehicle.recording], vehicle.crops[:EMBEDDED_CROPS]
        kept = [cache.path(c).with_suffix(f".{digest(self._model.encode())}.npy") for c in crops]
        if not all(path.is_file() for path in kept):
            if self._embedding is None:
                self.status = f"Loading {self._model}. The first use downloads it."
                self._embedding = load_embedding(self._model)
            while self._cutter.is_alive() and not all(cache.path(c).is_file() for c in crops):
                if vehicle.key in self._examples() or self._stop.wait(0.1):
                    break
            for path, vector in zip(kept, self._embedding([*map(cache.read, crops)]), strict=True):
                with replacing(path) as scratch:
                    np.save(scratch, vector.astype(np.float32))
        return np.asarray(np.mean([np.load(path) for path in kept], axis=0))
