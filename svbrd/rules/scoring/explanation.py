"""One vehicle's verdict, rule by rule."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic_core import to_jsonable_python

from svbrd.rules.bundle import LibraryBundle
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.words import unit_of
from svbrd.rules.rule import Library, Rule
from svbrd.rules.scoring.scorecard import DOUBTS, apply, per_vehicle
from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.signals import SIGNALS
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import Windows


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


@dataclass(frozen=True, eq=False)
class Explanation:
    """One verdict. `base`, `prior` and the votes' points add up to `log_odds`, which gives `p`."""

    library: Library
    recording: str
    vehicle: str
    label: str | None  # as the data gives it; no rule reads it
    t_start: float
    t_end: float
    verdict: str
    doubt: str  # why the verdict is unknown
    p: float
    log_odds: float
    base: float
    prior: float  # from the AV share, if one was given
    votes: list[RuleResult]
    simulated: bool
    windows: pd.DataFrame  # t_start, t_end, p, verdict, and whether it is `counted`
    signals: pd.DataFrame  # t, speed, acceleration and each other signal that a rule reads

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON, with `p` named as in `classify`."""
        name, own = self.library.probability_name, dict(vars(self))
        for key in ("library", "signals", "votes", "windows", "p"):
            del own[key]
        votes = [to_jsonable_python(vote) for vote in self.votes]
        return {
            **own,
            name: self.p,
            "rules": [{**vote.pop("rule"), **vote} for vote in votes],
            "windows": self.windows.rename(columns={"p": name}).to_dict("records"),
        }


def explanation_of(found: LibraryBundle, windows: Windows, prior: float) -> Explanation:
    """The verdict on these windows of one vehicle, with `prior` added to its log-odds."""
    measurer, tracks, library = Measurer(windows), windows.tracks, found.library
    each = apply(library, measurer)
    whole = per_vehicle(each)
    whole, each = whole.with_prior(prior), each.with_prior(prior)
    counted = (each.doubt == 0) | (whole.doubt[0] != 0)
    votes = []
    for rule, outcome, points in zip(library.rules, each.outcomes, whole.points, strict=True):
        learning = found.figures.get(rule.id, (None, None))[0]
        typical = learning.figures.typical if learning else {}
        votes.append(_vote(rule, outcome, counted, float(points[0]), measurer, typical))
    ids, labels = whole.ids.iloc[0], each.ids["label"].dropna().unique()
    return Explanation(
        library=library,
        recording=ids["recording"],
        vehicle=ids["vehicle"],
        label=" and ".join(labels) if len(labels) and library.label == "label" else None,
        t_start=float(ids["t_start"]),
        t_end=float(ids["t_end"]),
        verdict=str(whole.names[0]),
        doubt=DOUBTS[whole.doubt[0]],
        p=float(whole.p[0].round(6)),
        log_odds=float(whole.odds[0]),
        base=float(whole.base[0]) - prior,
        prior=prior,
        votes=votes,
        simulated=tracks.simulated or library.simulated,
        windows=each.ids[["t_start", "t_end"]].assign(
            p=each.p.round(6), verdict=each.names.astype("str"), counted=counted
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
        measures.append(MeasureValue(node.text, value, unit_of(node), typical.get(node.text, {})))
    if applied:
        said: Literal["fired", "silent"] = "fired" if 2 * fired >= applied else "silent"
        return RuleResult(rule, said, fired, applied, points, measures, "")
    return RuleResult(
        rule, "did not apply", 0, 0, points, measures, _why_not(rule, measurer, counted)
    )


def _why_not(rule: Rule, measurer: Measurer, counted: Bools) -> str:
    if absent := rule.signals - set(measurer.windows.tracks.signals):
        return f"the track has no {' or '.join(sorted(absent))}"
    if rule.context and not (measurer.value(rule.trees[1])[counted] == 1).any():
        return "its context does not hold"
    return "what it measures does not occur here, or is too noisy"


def _signals(tracks: Tracks, library: Library, start: float, end: float) -> pd.DataFrame:
    read = {"speed", "accel", "leader_speed"}.union(*(rule.signals for rule in library.rules))
    names = [name for name in SIGNALS if name in read and name in tracks.signals]
    rows = tracks.rows[["t", *names]]
    return rows[(rows["t"] >= start - 0.05) & (rows["t"] < end - 0.05)].reset_index(drop=True)
