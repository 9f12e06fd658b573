"""What `compare` found. A difference is the first class less the second."""

# ruff: noqa: RUF012  (pydantic copies a default for each instance)

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from pydantic import Field, InstanceOf

from svbrd.notebook import Tabular
from svbrd.rules.behaviour import BehaviourOrigin, Dimension, Published
from svbrd.rules.frozen import Frozen
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.signals import Window
from svbrd.trajectories.splits import Unit

Verdict = Literal["differs", "no difference", "sites disagree", "cannot tell"]
_COLUMNS = ("verdict", "higher", "statement", "bound", "effect", "sentence", "expression")


@dataclass(frozen=True, eq=False)
class ClassValues:
    """One class's windows in a comparison, and one of them as an example."""

    values: Floats
    weights: Floats
    trace: pd.DataFrame  # the example's rows of the track table
    trace_value: float


class Contrast(Frozen):
    """Both classes in one behaviour. Everything is empty if they could not be compared."""

    typical: dict[str, float] = {}  # by class: the mean, in like circumstances
    difference: float | None = None
    interval: tuple[float, float] | None = None
    groups: dict[str, int] = {}  # by class: the recordings or vehicles behind the figures


class Finding(Contrast):
    """One behaviour, compared. Its interval holds at 95% together with those of all the others."""

    name: str
    sentence: str
    more: str = Field(default="", exclude=True)
    unit: str
    dimension: Dimension
    expression: str
    origin: BehaviourOrigin
    verdict: Verdict = "cannot tell"
    higher: str | None = None  # a class, if the verdict is "differs"
    leans: str | None = None  # the class that would be higher if this were the only measure
    statement: str = ""  # the verdict as a sentence
    reason: str = ""  # why the data cannot tell
    bound: float | None = None  # with "no difference": any difference is smaller than this
    effect: float | None = None  # the difference, in standard deviations within a class
    held_alike: list[str] = []
    sites: dict[str, Contrast] = {}  # each with a 95% interval of its own
    published: Published | None = None
    samples: dict[str, InstanceOf[ClassValues]] = Field(default={}, exclude=True, repr=False)


class SiteData(Frozen):
    """How much driving of one class a site has."""

    site: str
    label: str
    recordings: int
    vehicles: int
    minutes: float
    unit: Unit | None  # what counts as one observation there; None if the site was not compared


class Findings(Tabular, Frozen):
    """How two classes differ. `findings["Brakes hard"]` is one behaviour's finding."""

    measures: list[Finding]
    summary: str
    question: str | None = None
    answer: str | None = None
    classes: tuple[str, str]
    window: Window
    data: list[SiteData]
    chosen: bool = False  # a person or a model chose the measures, in place of the vocabulary
    simulated: bool = False
    notes: list[str] = []
    provenance: dict[str, str] = {}

    def __getitem__(self, name: str) -> Finding:
        return {key: own for own in self.measures for key in (own.name, own.expression)}[name]

    def headline(self) -> str:
        return self.answer or self.summary

    def to_frame(self, by_site: bool = False) -> pd.DataFrame:
        """A row a behaviour, or a row for each behaviour and site."""

        def figures(own: Contrast) -> dict[str, Any]:
            low, high = own.interval or (None, None)
            return {
                **{f"typical_{name}": own.typical.get(name) for name in self.classes},
                "difference": own.difference,
                "low": low,
                "high": high,
                **{f"groups_{name}": own.groups.get(name) for name in self.classes},
            }

        rows = []
        for own in self.measures:
            head = {"behaviour": own.name, "dimension": own.dimension, "unit": own.unit}
            if by_site:
                sites = own.sites or {"": Contrast()}
                rows += [{**head, "site": site, **figures(at)} for site, at in sites.items()]
            else:
                rows.append(
                    {**head, **figures(own), **{key: getattr(own, key) for key in _COLUMNS}}
                )
        return pd.DataFrame(rows).assign(simulated=self.simulated)

    def _shown(self) -> pd.DataFrame:
        typical = [f"typical_{name}" for name in self.classes]
        return self.to_frame()[["behaviour", "unit", *typical, "low", "high", "verdict", "higher"]]
