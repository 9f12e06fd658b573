"""What the label page asks for: sheets of vehicles, their pictures, and saving a label."""

from collections import Counter
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from svbrd.api.label import Choice, Labelling
from svbrd.errors import InputError
from svbrd.extraction.labels.crops import View, jpeg
from svbrd.ui.label.sorter import Sorter
from svbrd.ui.server import Page

_Position = Annotated[int, Field(ge=0)]
_LISTED = 200


class LabelPage:
    def __init__(self, labelling: Labelling, sorter: Sorter) -> None:
        self._labelling, self._sorter = labelling, sorter

    def page(self) -> Page:
        return Page(
            "label.html",
            actions={"status": self._status, "sheet": self._sheet, "label": self._label},
            pictures={"crop": self._crop, "frame": self._frame},
        )

    def _status(self) -> dict[str, Any]:
        labelling = self._labelling
        return {
            "path": str(labelling.path),
            "counts": Counter(labelling.labels()),
            "sorting": self._sorter.status,
            "aside": labelling.aside()[:_LISTED],
            "unseen": list(labelling.unseen.values())[:_LISTED],
        }

    def _sheet(
        self,
        showing: Choice | Literal["all"],
        count: Annotated[int, Field(ge=1, le=200)],
        passed: set[_Position],
    ) -> dict[str, Any]:
        """The next vehicles with that label, leaving out those that have been `passed`."""
        labels = self._labelling.labels()
        left = [
            i for i, label in enumerate(labels) if showing in (label, "all") and i not in passed
        ]
        # Among the HDVs too, where it brings up an AV that was overlooked.
        scores = self._sorter.scores() if showing not in ("AV", "all") else None
        if scores is not None:
            left = [left[i] for i in np.argsort(-scores[left], kind="stable")]
        cards = [self._card(position, labels[position]) for position in left[:count]]
        return {"cards": cards, "more": len(left) - len(cards), "sorted": scores is not None}

    def _card(self, position: int, label: Choice) -> dict[str, Any]:
        vehicle = self._labelling.vehicles[position]
        about = {"position": position, "recording": vehicle.recording, "id": vehicle.id}
        return about | {"label": label, "views": vehicle.views, "size": vehicle.image_size}

    def _label(self, choices: dict[_Position, Choice]) -> dict[str, Any]:
        for position in choices:
            self._view(position, 0)
        self._labelling.label(choices)
        labels = self._labelling.labels()
        return self._status() | {"labels": {position: labels[position] for position in choices}}

    def _view(self, position: int, view: int) -> tuple[str, View]:
        try:
            vehicle = self._labelling.vehicles[position]
            return vehicle.recording, vehicle.views[view]
        except IndexError as error:
            raise InputError("There is no such vehicle.") from error

    def _crop(self, position: _Position, view: _Position) -> bytes:
        recording, seen = self._view(position, view)
        return self._labelling.crops[recording].read(seen)

    def _frame(self, position: _Position, view: _Position) -> bytes:
        recording, seen = self._view(position, view)
        return jpeg(self._labelling.crops[recording].frame(seen))
