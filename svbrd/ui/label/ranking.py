"""Background work for the label page: cutting crops, and ranking vehicles by their looks."""

import threading
from contextlib import suppress
from itertools import groupby
from typing import Self

import numpy as np

from svbrd.api.label import Labelling, PicturedVehicle
from svbrd.errors import SvbrdError
from svbrd.extraction.labels.appearance import Embedding, likeness, load_embedding
from svbrd.files import replacing
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.readers.labels.table import digest

EXAMPLES = 3  # AVs that must be labelled before the embedding is loaded
EMBEDDED_CROPS = 2  # of each vehicle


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
