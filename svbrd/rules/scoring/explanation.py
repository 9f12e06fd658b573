"""One vehicle's verdict, rule by rule."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic_core import to_jsonable_python

from svbrd.notebook import Tabular
from svbrd.rules.bundle import LibraryBundle
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.words import unit_of
from svbrd.rules.rule import Library, Rule
from svbrd.rules.scoring.scorecard import apply, counted_windows, per_vehicle
from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.signals import SIGNALS
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import Windows
from svbrd.wording import amount

_REASONS = 3


@dataclass(frozen=True)
class MeasureValue:
    measure: str
    value: float | None  # over several windows, the median of those where the rule applied
    unit: str
    typical: dict[str, float | None]  # each class's median in the learning data, if known


@dataclass(frozen=True)
class RuleResult:
    """What one rule said."""

    rule: Rule
    outcome: Literal["fired", "silent", "did not apply"]  # fired: in half or more of `applied`
    fired: int  # windows
    applied: int
    points: float
    measures: list[MeasureValue]
    why_not: str  # why it did not apply
    side: str = ""  # high, low, yes or no: the side of the rule that its points come from

    @property
    def measured(self) -> str:
        """Such as `high, 62%`; with each formula, if the rule tests several measures."""
        own = {one.measure: amount(one.value, one.unit).replace(" %", "%") for one in self.measures}
        if self.rule.measure.kind == "number":
            return f"{self.side}, {own[self.rule.measure.text]}"
        return ", ".join([self.side, *(f"{text} = {value}" for text, value in own.items())])

    @property
    def finding(self) -> str:
        """The behaviour and its value in words, beside each class's typical one."""
        main = next((one for one in self.measures if one.measure == self.rule.measure.text), None)
        if not main or self.rule.measure.kind != "number":
            return f"{self.rule.name}: {self.side}"
        typical = ", ".join(f"{name} {amount(value)}" for name, value in main.typical.items())
        return f"{self.rule.name}: {self.measured}" + f" (typical: {typical})" * bool(typical)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Tabular):
    """One verdict. `base`, `caution`, `prior` and the votes' points add up to `log_odds`."""

    library: Library
    recording: str
    vehicle: str
    label: str | None  # as the data gives it; no rule reads it
    t_start: float
    t_end: float
    verdict: str
    doubt: str  # why the verdict is unknown
    p: float | None  # None for a scrap
    log_odds: float
    base: float
    caution: float  # what is taken off, as the points are not to be trusted in full
    prior: float  # from the AV share, if one was given
    votes: list[RuleResult]
    simulated: bool
    windows: pd.DataFrame  # t_start, t_end, p, verdict, and whether it is `counted`
    signals: pd.DataFrame  # t, speed, acceleration and each other signal that a rule reads

    @property
    def reasons(self) -> list[RuleResult]:
        """The three rules that speak most for the verdict. An unknown one has only its doubt."""
        sign = dict(zip(self.library.classes, (1, -1), strict=True)).get(self.verdict, 0)
        speaking = (vote for vote in self.votes if sign * vote.points > 0)
        return sorted(speaking, key=lambda vote: -abs(vote.points))[:_REASONS]

    def headline(self) -> str:
        sure = f"{self.library.probability_name} = {self.p or 0:.3f}"  # a scrap has a doubt
        simulated = ", SIMULATED data or library" * self.simulated
        return (
            f"Verdict: {self.verdict} ({self.doubt or sure}). Vehicle {self.vehicle} of "
            f"{self.recording}, {self.t_start:g} to {self.t_end:g} s{simulated}."
        )

    def to_frame(self) -> pd.DataFrame:
        """A row a rule, the strongest first."""
        rows = [
            (v.rule.id, v.rule.name, v.measured if v.applied else v.why_not, v.points)
            for v in sorted(self.votes, key=lambda vote: -abs(vote.points))
        ]
        return pd.DataFrame(rows, columns=["id", "behaviour", "measured", "points"])

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON, with `p` named as in `classify`."""
        name, own = self.library.probability_name, dict(vars(self))
        for key in ("library", "signals", "votes", "windows", "p"):
            del own[key]
        votes = [to_jsonable_python(vote) for vote in self.votes]
        return {
            **own,
            name: self.p,
            "reasons": [vote.finding for vote in self.reasons],
            "rules": [{**vote.pop("rule"), **vote} for vote in votes],
            "windows": self.windows.replace(np.nan, None)
            .rename(columns={"p": name})
            .to_dict("records"),
        }


def explanation_of(found: LibraryBundle, windows: Windows, prior: float) -> Explanation:
    """The verdict on these windows of one vehicle, with `prior` added to its log-odds."""
    measurer, library = Measurer(windows), found.library
    tracks = windows.tracks.select(np.unique(windows.segment))
    each = apply(library, measurer)
    whole = per_vehicle(each)
    whole, each = whole.with_prior(prior), each.with_prior(prior)
    counted = counted_windows(each, np.zeros(len(windows), dtype=np.int64))
    votes = []
    for rule, outcome, points in zip(library.rules, each.outcomes, whole.points, strict=True):
        learning = found.figures.get(rule.id, (None, None))[0]
        typical = learning.figures.typical if learning else {}
        vote = _vote(rule, outcome, counted, float(points[0]), measurer, typical)
        # Over several windows, the points can lean another way than most windows do.
        favoured = (vote.points > 0) == (rule.favours == library.classes[0])
        high = favoured if rule.thresholds else vote.outcome == "fired"
        side = "middling" if rule.thresholds and not vote.points else rule.sides[high]
        votes.append(replace(vote, side=side) if vote.applied else vote)
    ids, labels = whole.ids.iloc[0], each.ids["label"].dropna().unique()
    return Explanation(
        library=library,
        recording=ids["recording"],
        vehicle=ids["vehicle"],
        label=" and ".join(labels) if len(labels) and library.label == "label" else None,
        t_start=float(ids["t_start"]),
        t_end=float(ids["t_end"]),
        verdict=str(whole.names[0]),
        doubt=whole.why[0],
        p=None if whole.scrap[0] else float(whole.p[0].round(6)),
        log_odds=float(whole.odds[0]),
        base=float(whole.base[0]) - prior,
        caution=float(whole.caution[0]),
        prior=prior,
        votes=votes,
        simulated=tracks.simulated or library.simulated,
        windows=each.ids[["t_start", "t_end"]].assign(
            p=np.where(each.scrap, np.nan, each.p.round(6)),
            verdict=each.names.astype("str"),
            counted=counted,
        ),
        signals=_signals(tracks, library, ids["t_start"], ids["t_end"]),
    )


def _vote(
    rule: Rule,
    outcome: Floats,
    counted: Bools,
    points: float,
    measurer: Measurer,
    typical: dict[str, dict[str, float | None]],
) -> RuleResult:
    applies = counted & ~np.isnan(outcome)
    fired, applied = int((outcome[applies] == 1).sum()), int(applies.sum())
    measures = []
    for node in rule.measures:
        values = measurer.value(node)[applies if applied else counted]
        value = None if np.isnan(values).all() else float(np.nanmedian(values))
        unit = rule.unit if node.text == rule.measure.text else unit_of(node)
        measures.append(MeasureValue(node.text, value, unit, typical.get(node.text, {})))
    if applied:
        said: Literal["fired", "silent"] = "fired" if 2 * fired >= applied else "silent"
        return RuleResult(rule, said, fired, applied, points, measures, "")
    return RuleResult(
        rule, "did not apply", 0, 0, points, measures, _why_not(rule, measurer, counted)
    )


def _why_not(rule: Rule, measurer: Measurer, counted: Bools) -> str:
    if absent := rule.signals - set(measurer.windows.as_tracks([*rule.signals]).signals):
        return f"the track has no {' or '.join(sorted(absent))}"
    if rule.context and not (measurer.value(rule.trees[1])[counted] == 1).any():
        return "its context does not hold"
    return "what it measures does not occur here, or is too noisy"


def _signals(tracks: Tracks, library: Library, start: float, end: float) -> pd.DataFrame:
    read = {"speed", "accel", "leader_speed"}.union(*(rule.signals for rule in library.rules))
    names = [name for name in SIGNALS if name in read and name in tracks.signals]
    rows = tracks.rows[["t", *names]]
    return rows[(rows["t"] >= start - 0.05) & (rows["t"] < end - 0.05)].reset_index(drop=True)
