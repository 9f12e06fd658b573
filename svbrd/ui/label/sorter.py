"""The work behind the label page: cutting crops and, once there are examples, embedding them."""

import threading
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Self

import numpy as np

from svbrd.api.label import Labelling
from svbrd.errors import SvbrdError
from svbrd.extraction.labels.anchors import digest
from svbrd.extraction.labels.appearance import Embedding, likeness, load_embedding
from svbrd.files import replacing
from svbrd.trajectories.arrays import Floats

EXAMPLES = 3  # AVs that must be labelled before the embedding is loaded
EMBEDDED_VIEWS = 2
_BATCH = 4  # vehicles


class Sorter:
    """Runs in the background while it is entered. `status` says how far it is, for a person."""

    def __init__(self, labelling: Labelling, model: str | None) -> None:
        self._labelling, self._model = labelling, model
        self._vectors: dict[int, Floats] = {}
        self._embedding: Embedding | None = None
        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=job, daemon=True) for job in (self._cut, self._run)
        ]
        self.status = (
            f"After {EXAMPLES} AVs, look-alikes come first. The first use downloads {model}."
            if model
            else "Not sorted by looks: --no-sort is given."
        )

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join(10)  # a download is not waited for

    def scores(self) -> Floats | None:
        """Each vehicle's likeness to the AVs, -inf until it is embedded; None without examples."""
        vectors, labels = dict(self._vectors), self._labelling.labels()
        av = np.array([labels[position] == "AV" for position in vectors], bool)
        if not av.any() or av.all():
            return None
        scores = np.full(len(labels), -np.inf)
        scores[list(vectors)] = likeness(np.array(list(vectors.values()), np.float64), av)
        return scores

    def _cut(self) -> None:
        for name, vehicles in groupby(self._labelling.vehicles, lambda one: one.recording):
            views = [view for vehicle in vehicles for view in vehicle.views]
            with suppress(SvbrdError, OSError):  # the page meets the error when it asks for a crop
                self._labelling.crops[name].cut(views, self._stop.is_set)
            if self._stop.is_set():
                return

    def _run(self) -> None:
        while self._model and len(self._examples()) < EXAMPLES:
            if self._stop.wait(0.2):
                return
        if not self._model:
            return
        try:
            self._embed_all(self._model)
        except Exception as error:  # whatever the model does, labelling goes on
            self.status = f"Not sorted by looks. {error}"

    def _examples(self) -> list[int]:
        try:
            return [i for i, label in enumerate(self._labelling.labels()) if label == "AV"]
        except (SvbrdError, OSError):  # a person is editing the file
            return []

    def _embed_all(self, model: str) -> None:
        total = len(self._labelling.vehicles)
        # In the order in which they are cut, so that few crops cost a seek.
        waiting = (position for position in range(total) if position not in self._vectors)
        while len(self._vectors) < total and not self._stop.is_set():
            examples = [position for position in self._examples() if position not in self._vectors]
            batch = examples[:_BATCH] or list(islice(waiting, _BATCH))
            self._vectors |= {position: self._vector(position, model) for position in batch}
            self.status = f"Comparing looks: {len(self._vectors):,} of {total:,} vehicles."
        self.status = "Vehicles that look like your AVs come first. That is no label."

    def _vector(self, position: int, model: str) -> Floats:
        vehicle = self._labelling.vehicles[position]
        crops, views = self._labelling.crops[vehicle.recording], vehicle.views[:EMBEDDED_VIEWS]
        kept = [crops.path(view).with_suffix(f".{digest(model.encode())}.npy") for view in views]
        if not all(path.is_file() for path in kept):
            if self._embedding is None:
                self.status = f"Loading {model}. The first use downloads it."
                self._embedding = load_embedding(model)
            while self._threads[0].is_alive() and not all(crops.path(v).is_file() for v in views):
                if self._labelling.labels()[position] == "AV" or self._stop.wait(0.1):
                    break
            vectors = self._embedding([crops.read(view) for view in views])
            for path, vector in zip(kept, vectors, strict=True):
                _save(path, vector)
        mean: Floats = np.mean([np.load(path) for path in kept], axis=0)
        return mean


def _save(path: Path, vector: Floats) -> None:
    with replacing(path) as scratch:
        np.save(scratch, vector.astype(np.float32))
