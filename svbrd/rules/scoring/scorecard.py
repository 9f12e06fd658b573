"""Applying a library: points, probabilities and verdicts, for windows and for vehicles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from svbrd.errors import InputError
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.parser import parse
from svbrd.rules.rule import UNKNOWN, Entry, Library, Rule
from svbrd.rules.scoring.applicability import (
    SCRAPS,
    TOO_CLOSE,
    Doubts,
    as_calibrated,
    at_home,
    calibrated_for,
    doubts_of,
)
from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.splits import groups_of

SURE = float(np.log(3))  # the log-odds, either way, that a verdict needs
_LOCAL_SURE = 0.4  # for a vehicle of the second class, where `calibrate` has set the threshold
_AWAY = 0.6  # what points are worth away from a library's only sites, or outside its experience
LEAST_CORRELATION_AWAY = 0.5  # all of a vehicle's windows share whatever is odd about a new site
AWAY, HOME, LOCAL = range(3)


@dataclass(frozen=True, eq=False)
class Verdicts:
    """A library's verdicts. Each array has a column for each row of `ids`: a window or vehicle."""

    library: Library
    ids: pd.DataFrame  # site, recording, vehicle, label, t_start, t_end
    outcomes: Floats  # a row a rule: the share of windows where it fired; NaN if it never applied
    points: Floats  # a row a rule
    base: Floats
    caution: Floats  # with the base and the points, adds up to the log-odds of the first class
    doubt: Doubts  # why the library cannot judge it, whatever its points
    place: Ints  # AWAY from the library's sites, at HOME, or LOCAL plus a calibration's position
    of_vehicles: bool = False

    @property
    def odds(self) -> Floats:
        # Rounded, so that points which cancel exactly do so in any order.
        total: Floats = (self.base + self.points.sum(axis=0) + self.caution).round(9)
        return total

    def with_prior(self, prior: float) -> "Verdicts":
        """With log-odds added, such as those from `prior_odds`."""
        return replace(self, base=self.base + prior)

    @property
    def p(self) -> Floats:
        return probability(self.odds)

    @property
    def scrap(self) -> Bools:
        """Where there is too little for a probability to mean anything."""
        return np.isin(self.doubt, SCRAPS)

    @property
    def forced(self) -> Floats:
        """The choice if one must be made: 1 for the first class, 0 for the second.

        NaN where no rule applies.
        """
        return np.where(np.isnan(self.outcomes).all(axis=0), np.nan, self.odds >= 0)

    @property
    def why(self) -> Doubts:
        """Why each verdict is unknown; "" where it stands."""
        odds, local = self.odds, (self.place >= LOCAL) & self.of_vehicles
        close = np.where(local, (odds < 0) & (odds > -_LOCAL_SURE), np.abs(odds) < SURE)
        # Points that a person typed are no odds, so all that they can do is lean.
        close &= local | bool(self.library.trusted)
        return np.where(close & (self.doubt == ""), TOO_CLOSE, self.doubt)

    @property
    def said(self) -> Floats:
        """The verdict: 1 for the first class, 0 for the second, NaN for unknown."""
        return np.where(self.why == "", self.odds >= 0, np.nan)

    @property
    def names(self) -> "pd.Categorical[str]":
        codes = np.nan_to_num(1 - self.said, nan=2).astype(np.int8)
        return pd.Categorical.from_codes(codes, pd.Index([*self.library.classes, UNKNOWN]))


def probability(odds: Floats) -> Floats:
    p: Floats = (1 + np.tanh(odds / 2)) / 2
    return p


def band_of(rule: Rule, measurer: Measurer) -> Floats:
    """Each window's band, counted from 0; NaN where the rule does not apply."""
    outcome = measurer.outcome(rule)
    if not rule.thresholds:
        return outcome
    band = np.searchsorted(rule.thresholds, measurer.value(rule.measure), side="right")
    return np.where(np.isnan(outcome), np.nan, band)


def apply(library: Library, measurer: Measurer) -> Verdicts:
    """A verdict for each of the measurer's windows, at equal odds of the two classes."""
    library.check_classes()
    windows, entries = measurer.windows, library.entries
    bounded = [parse(text) for text in library.bounds]
    measurer.prefetch([*(tree for rule in library.rules for tree in rule.trees), *bounded])
    outcomes = np.array([measurer.outcome(rule) for rule in library.rules])
    outcomes = outcomes.reshape(len(entries), len(windows))
    points = np.zeros(outcomes.shape)
    for row, entry in zip(points, entries, strict=True):
        band = np.nan_to_num(band_of(entry.rule, measurer), nan=-1).astype(np.int64)
        row[:] = np.append(entry.points, 0.0)[band]

    trust, covered = library.trusted, coverage(entries, outcomes)
    place = np.full(len(windows), HOME)
    if trust:
        real = library.simulated and not windows.tracks.simulated
        place[~at_home(trust.home, measurer) | real] = AWAY
    doubt = doubts_of(library, measurer, covered, place != AWAY)
    base = np.full(len(windows), library.base)
    for number, local in enumerate(library.calibrations, LOCAL):
        if (here := calibrated_for(local, measurer)).any():
            place[here], base[here] = number, library.base + local.shift
            doubt[here] = doubts_of(as_calibrated(library, local), measurer, covered, here)[here]
    total = odds = base + points.sum(axis=0)
    if trust:
        odds = total * (1 if trust.slope is None else trust.slope)
        odds = np.where((place == AWAY) & (not trust.left_out), _AWAY * odds, odds)
    # A doubtful window keeps its rank and its leaning, but never looks sure.
    odds = np.where(doubt == "", odds, np.tanh(_AWAY * odds))
    return Verdicts(library, windows.table, outcomes, points, base, odds - total, doubt, place)


def coverage(entries: Sequence[Entry], outcomes: Floats) -> Floats:
    """The share of the library's points that belongs to rules which apply."""
    weights = np.array([abs(entry.fired - entry.silent) for entry in entries])
    share: Floats = weights @ ~np.isnan(outcomes) / max(weights.sum(), 1e-12)
    return share


def per_vehicle(verdicts: Verdicts, by_label: bool = False) -> Verdicts:
    """One verdict a vehicle, from its `counted_windows`; with `by_label`, one a label.

    Windows of one drive repeat each other, so n of them weigh as n / (1 + (n - 1) correlation).
    """
    ids = verdicts.ids
    vehicle = groups_of(ids, "vehicle")
    if by_label:
        vehicle = np.unique(3 * vehicle + ids["label"].cat.codes + 1, return_inverse=True)[1]
    stands, counted = verdicts.doubt == "", counted_windows(verdicts, vehicle)
    judged, n = np.bincount(vehicle, stands) > 0, np.bincount(vehicle, counted)

    def commonest(values: NDArray[Any]) -> NDArray[Any]:
        codes, names = pd.factorize(values, sort=True)
        counts = np.bincount(vehicle * len(names) + codes, counted, len(n) * len(names))
        return np.asarray(names)[counts.reshape(len(n), -1).argmax(axis=1)] if len(n) else values

    place = commonest(verdicts.place)
    alike = np.maximum(verdicts.library.correlation, LEAST_CORRELATION_AWAY * (place == AWAY))
    worth = np.where(judged, 1 / (1 + (n - 1) * alike), 1 / n)

    margin = np.zeros(len(n))
    for number, local in enumerate(verdicts.library.calibrations, LOCAL):
        for count, odds in enumerate(local.margins, 1):
            margin[judged & (place == number) & (n == count)] = count * odds

    def total(rows: Floats) -> Floats:
        sums = [np.bincount(vehicle, row * counted) for row in rows]
        return np.array(sums, dtype=np.float64).reshape(len(rows), len(n))

    with np.errstate(invalid="ignore"):
        outcomes = total(verdicts.outcomes == 1) / total(~np.isnan(verdicts.outcomes))
    spans = {"t_start": "min", "t_end": "max"}
    return Verdicts(
        verdicts.library,
        ids.groupby(vehicle).agg({name: spans.get(name, "first") for name in ids.columns}),
        outcomes,
        total(verdicts.points) * worth,
        total(verdicts.base[None])[0] * worth,
        (total(verdicts.caution[None])[0] - margin) * worth,
        commonest(verdicts.doubt),
        place,
        of_vehicles=True,
    )


def counted_windows(verdicts: Verdicts, vehicle: Ints) -> Bools:
    """Each vehicle's windows with no doubt; failing those, all but scraps; or else all."""
    rank = (verdicts.doubt != "").astype(int) + verdicts.scrap
    counted: Bools = rank == pd.Series(rank).groupby(vehicle).transform("min").to_numpy()
    return counted


def prior_odds(share: float | None) -> float:
    """The points to add when the first class is known to make up `share` of the traffic."""
    if share is None:
        return 0.0
    if not 0 < share < 1:
        raise InputError(f"The AV share must lie between 0 and 1, not {share:g}.")
    return float(np.log(share / (1 - share)))


def evidence(verdicts: Verdicts) -> "pd.Series[str]":
    """A line a verdict, strongest rule first: `R1 Holds its time gap: high +0.60; base +0.05`.

    Any doubt comes first, and the numbers add up to its log-odds.
    For a vehicle, the word is that of most of its windows.
    """
    texts: list[str] = []

    def placed(name: str, values: Floats) -> Ints:
        """The position in `texts` of `name` followed by each value."""
        distinct, index = np.unique(values.round(2) + 0.0, return_inverse=True)
        texts.extend(f"{name} {value:+.2f}" for value in distinct)
        return index + len(texts) - len(distinct)

    words = np.full(verdicts.points.shape, -1)
    rows = zip(words, verdicts.library.rules, verdicts.outcomes, verdicts.points, strict=True)
    for row, rule, outcome, points in rows:
        for side, own in zip(rule.sides, (outcome < 0.5, outcome >= 0.5), strict=True):
            row[own] = placed(f"{rule.id} {rule.name}: {side}", points[own])
    order = np.argsort(-np.abs(verdicts.points), axis=0, kind="stable")
    caution = np.where(np.abs(verdicts.caution) >= 0.005, placed("caution", verdicts.caution), -1)
    parts = np.vstack([np.take_along_axis(words, order, 0), placed("base", verdicts.base), caution])
    why, reasons = pd.factorize(verdicts.why)
    first = np.where((reasons == "")[why], -1, why + len(texts))
    parts = np.vstack([first, np.where(verdicts.scrap, -1, parts)]).T
    ends = np.append(0, (parts >= 0).sum(axis=1).cumsum())
    chosen = pa.array([*texts, *reasons], pa.string()).take(parts[parts >= 0])
    return pd.Series(pc.binary_join(pa.ListArray.from_arrays(ends, chosen), "; "), dtype="str")
