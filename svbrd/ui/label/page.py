"""What the label page asks for: the next vehicles, their pictures, and saving a label."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from svbrd.api.label import LabelChoice, Labelling
from svbrd.errors import InputError
from svbrd.extraction.video.frames import jpeg
from svbrd.ui.label.ranking import AppearanceRanking
from svbrd.ui.server import Page

_LISTED = 200


def label_page(labelling: Labelling, ranking: AppearanceRanking) -> Page:
    def status(keys: list[str]) -> dict[str, Any]:
        saved = labelling.saved()
        return {
            "path": str(labelling.path),
            "extraction": labelling.extraction,
            "labels": {key: saved.labels.get(key) for key in keys},
            "counts": Counter(saved.labels.values()),
            "sorting": ranking.status,
            "errors": saved.errors[:_LISTED],
            "aside": saved.aside[:_LISTED],
            "unseen": list(labelling.unseen.values())[:_LISTED],
            "saves": saved.history.listing(20),
        }

    def vehicles(
        showing: LabelChoice | Literal["all"],
        count: Annotated[int, Field(ge=1, le=200)],
        passed: set[str],
    ) -> dict[str, Any]:
        """The next vehicles with that label, leaving out those that have been `passed`."""
        labels, known = labelling.saved().labels, labelling.vehicles
        # A label that cannot be read is offered with the unlabelled, to be mended.
        wanted = {showing, "unclear"} if not showing else {showing}
        left = [k for k in known if k not in passed and wanted & {labels.get(k), "all"}]
        # Among the HDVs too, where it brings up an AV that was overlooked.
        scores = ranking.scores() if showing not in ("AV", "all") else {}
        left.sort(key=lambda key: -scores.get(key, -np.inf))
        shown = [asdict(known[key]) | {"label": labels.get(key, "")} for key in left[:count]]
        return {"vehicles": shown, "more": len(left) - len(shown), "sorted": bool(scores)}

    def picture(key: str, crop: Annotated[int, Field(ge=0)], whole: bool = False) -> bytes:
        vehicle = labelling.vehicles.get(key)
        if not vehicle or crop >= len(vehicle.crops):
            raise InputError("There is no such vehicle.")
        cache, chosen = labelling.caches[vehicle.recording], vehicle.crops[crop]
        return jpeg(cache.frame(chosen)) if whole else cache.read(chosen)

    actions: dict[str, Callable[..., object]] = {
        "status": status,
        "vehicles": vehicles,
        "label": labelling.label,
        "undo": labelling.undo,
        "history": lambda: labelling.saved().history.listing(),
    }
    return Page("label.html", actions, {"picture": picture})
