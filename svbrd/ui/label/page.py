"""What the label page asks for: the next vehicles, their pictures, and saving a label."""

from collections import Counter
from dataclasses import asdict
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from svbrd.api.label import LabelChoice, Labelling
from svbrd.errors import InputError
from svbrd.extraction.labels.crops import Crop, CropCache, jpeg
from svbrd.ui.label.ranking import AppearanceRanking
from svbrd.ui.server import Page

_Position = Annotated[int, Field(ge=0)]
_LISTED = 200


class LabelPage:
    def __init__(self, labelling: Labelling, ranking: AppearanceRanking) -> None:
        self._labelling, self._ranking = labelling, ranking

    def page(self) -> Page:
        return Page(
            "label.html",
            actions={"status": self._status, "vehicles": self._vehicles, "label": self._label},
            pictures={"picture": self._picture},
        )

    def _status(self) -> dict[str, Any]:
        labelling = self._labelling
        return {
            "path": str(labelling.path),
            "counts": Counter(labelling.labels()),
            "sorting": self._ranking.status,
            "aside": labelling.aside()[:_LISTED],
            "unseen": list(labelling.unseen.values())[:_LISTED],
        }

    def _vehicles(
        self,
        showing: LabelChoice | Literal["all"],
        count: Annotated[int, Field(ge=1, le=200)],
        passed: set[_Position],
    ) -> dict[str, Any]:
        """The next vehicles with that label, leaving out those that have been `passed`."""
        labels = self._labelling.labels()
        left = [
            i for i, label in enumerate(labels) if showing in (label, "all") and i not in passed
        ]
        # Among the HDVs too, where it brings up an AV that was overlooked.
        scores = self._ranking.scores() if showing not in ("AV", "all") else None
        if scores is not None:
            left = [left[i] for i in np.argsort(-scores[left], kind="stable")]
        vehicles = self._labelling.vehicles
        shown = [asdict(vehicles[i]) | {"position": i, "label": labels[i]} for i in left[:count]]
        return {"vehicles": shown, "more": len(left) - len(shown), "sorted": scores is not None}

    def _label(self, choices: dict[_Position, LabelChoice]) -> dict[str, Any]:
        for position in choices:
            self._crop(position, 0)
        self._labelling.label(choices)
        labels = self._labelling.labels()
        return self._status() | {"labels": {position: labels[position] for position in choices}}

    def _crop(self, position: int, crop: int) -> tuple[CropCache, Crop]:
        try:
            vehicle = self._labelling.vehicles[position]
            return self._labelling.caches[vehicle.recording], vehicle.crops[crop]
        except IndexError as error:
            raise InputError("There is no such vehicle.") from error

    def _picture(self, position: _Position, crop: _Position, whole: bool = False) -> bytes:
        cache, chosen = self._crop(position, crop)
        return jpeg(cache.frame(chosen)) if whole else cache.read(chosen)
