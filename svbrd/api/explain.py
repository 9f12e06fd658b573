"""One vehicle's verdict, rule by rule."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic_core import to_jsonable_python

from svbrd.api.lookup import Which, find_library
from svbrd.errors import InputError, suggest
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent
from svbrd.rules.evaluate import Measurer
from svbrd.rules.rule import Library, Rule
from svbrd.rules.scorecard import DOUBTS, apply, per_vehicle, prior_odds
from svbrd.rules.words import unit_of
from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.signals import SIGNALS
from svbrd.trajectories.source import Data, load_batches
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut

_NAMED = 8  # choices that an error lists


@dataclass(frozen=True)
class Measured:
    measure: str
    value: float | None  # over several windows, the median of those where the rule applied
    unit: str
    typical: dict[str, float | None]  # each class's median in the learning data, if known


@dataclass(frozen=True)
class Vote:
    """What one rule said."""

    rule: Rule
    outcome: Literal["fired", "silent", "did not apply"]  # fired: in half or more of `applied`
    fired: int  # windows
    applied: int
    points: float
    measures: list[Measured]
    why_not: str  # why it did not apply


@dataclass(frozen=True, eq=False)
class Explanation:
    """`base`, `prior` and the votes' points add up to `log_odds`; `p` is its logistic."""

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
    votes: list[Vote]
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


def explain(
    data: Data,
    vehicle: str | int | None = None,
    *,
    recording: str | None = None,
    at: float | None = None,
    db: AnyPath = "rules.db",
    library: Which = None,
    av_share: float | None = None,
    progress: Progress = silent,
) -> Explanation:
    """The verdict that `classify` gives a vehicle or, with `at` (s), its window at that time.

    `vehicle` and `recording` may be left out where the data leaves no choice.
    """
    found, prior = find_library(db, library), prior_odds(av_share)
    progress("Reading", 0, None)
    name = None if vehicle is None else str(vehicle).strip()
    tracks = _one_vehicle(data, found.library.smoothing, name, recording)
    progress("Reading", 1, 1)
    windows = cut(tracks, found.library.window)
    if at is not None:
        spans = windows.table
        windows = windows.select(((spans["t_start"] <= at) & (at < spans["t_end"])).to_numpy())
        if not len(windows):
            seen = f"{spans['t_start'].min():g} to {spans['t_end'].max():g} s"
            raise InputError(f"The vehicle is not seen at {at:g} s. Its track spans {seen}.")
    measurer = Measurer(windows)
    each = apply(found.library, measurer)
    whole = per_vehicle(each)
    whole, each = (replace(verdicts, base=verdicts.base + prior) for verdicts in (whole, each))
    counted = (each.doubt == 0) | (whole.doubt[0] != 0)
    votes = []
    for rule, outcome, points in zip(found.library.rules, each.outcomes, whole.points, strict=True):
        learning = found.figures.get(rule.id, (None, None))[0]
        typical = learning.figures.typical if learning else {}
        votes.append(_vote(rule, outcome, counted, float(points[0]), measurer, typical))
    ids, labels = whole.ids.iloc[0], each.ids["label"].dropna().unique()
    return Explanation(
        library=found.library,
        recording=ids["recording"],
        vehicle=ids["vehicle"],
        label=" and ".join(labels) if len(labels) and found.library.label == "label" else None,
        t_start=float(ids["t_start"]),
        t_end=float(ids["t_end"]),
        verdict=str(whole.names[0]),
        doubt=DOUBTS[whole.doubt[0]],
        p=float(whole.p[0].round(6)),
        log_odds=float(whole.odds[0]),
        base=float(whole.base[0]) - prior,
        prior=prior,
        votes=votes,
        simulated=tracks.simulated or found.library.simulated,
        windows=each.ids[["t_start", "t_end"]].assign(
            p=each.p.round(6), verdict=each.names.astype("str"), counted=counted
        ),
        signals=_signals(tracks, found.library, ids["t_start"], ids["t_end"]),
    )


def _vote(
    rule: Rule,
    outcome: Floats,
    counted: Bools,
    points: float,
    measurer: Measurer,
    typical: dict[str, dict[str, float | None]],
) -> Vote:
    applies = counted & ~np.isnan(outcome)
    fired, applied = int((outcome[applies] == 1).sum()), int(applies.sum())
    measures = []
    for node in rule.measures:
        values = measurer.value(node)[applies if applied else counted]
        value = None if np.isnan(values).all() else float(np.nanmedian(values))
        measures.append(Measured(node.text, value, unit_of(node), typical.get(node.text, {})))
    if applied:
        said: Literal["fired", "silent"] = "fired" if 2 * fired >= applied else "silent"
        return Vote(rule, said, fired, applied, points, measures, "")
    return Vote(rule, "did not apply", 0, 0, points, measures, _why_not(rule, measurer, counted))


def _why_not(rule: Rule, measurer: Measurer, counted: Bools) -> str:
    read = set().union(*(tree.signals for tree in rule.trees))
    if absent := read - set(measurer.windows.tracks.signals):
        return f"the track has no {' or '.join(sorted(absent))}"
    if rule.context and not (measurer.value(rule.trees[1])[counted] == 1).any():
        return "its context does not hold"
    return "what it measures does not occur here, or is too noisy"


def _signals(tracks: Tracks, library: Library, start: float, end: float) -> pd.DataFrame:
    read = {"speed", "accel", "leader_speed"}.union(
        *(t.signals for rule in library.rules for t in rule.trees)
    )
    names = [name for name in SIGNALS if name in read and name in tracks.signals]
    rows = tracks.rows[["t", *names]]
    return rows[(rows["t"] >= start - 0.05) & (rows["t"] < end - 0.05)].reset_index(drop=True)


def _one_vehicle(
    data: Data, smoothing: float, vehicle: str | None, recording: str | None
) -> Tracks:
    """All of the data is read, since a vehicle's leader and its traffic come from the others."""
    own, seen = None, []
    for tracks in load_batches(data, smoothing):
        ids = tracks.segments[["recording", "vehicle"]].astype(str)
        seen.append(ids.drop_duplicates())
        wanted = _matching(ids, vehicle, recording)
        if own is None and wanted.any():  # a batch holds whole vehicles
            own = tracks.select(wanted)
    every = pd.concat(seen).drop_duplicates()
    matches = every[_matching(every, vehicle, recording)]
    if own is not None and len(matches) == 1:
        return own
    if recording is not None:
        known, every = every["recording"], every[every["recording"] == recording]
        if every.empty:
            raise InputError(f"There is no recording '{recording}'.{_choices(recording, known)}")
    if matches.empty:
        raise InputError(f"There is no vehicle '{vehicle}'.{_choices(vehicle, every['vehicle'])}")
    if matches["recording"].nunique() > 1 and vehicle is not None:
        raise InputError(
            f"Several recordings have a vehicle '{vehicle}'. Pick one with --recording."
            + _choices(None, matches["recording"])
        )
    raise InputError(f"Pick a vehicle with --vehicle.{_choices(None, matches['vehicle'])}")


def _matching(ids: pd.DataFrame, vehicle: str | None, recording: str | None) -> Bools:
    wanted = np.ones(len(ids), dtype=bool)
    for column, name in (("vehicle", vehicle), ("recording", recording)):
        if name is not None:
            wanted &= (ids[column] == name).to_numpy()
    return wanted


def _choices(asked: str | None, known: "pd.Series[str]") -> str:
    names = known.unique().tolist()
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return f"{suggest(asked, names) if asked else ''} There are: {', '.join(names[:_NAMED])}{more}."
