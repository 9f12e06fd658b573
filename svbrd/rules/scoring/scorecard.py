"""Applying a library: points, probabilities and verdicts, for windows and for vehicles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.parser import parse
from svbrd.rules.rule import UNKNOWN, Entry, Library, Rule
from svbrd.trajectories.arrays import Floats, Ints
from svbrd.trajectories.splits import groups_of
from svbrd.trajectories.windows import Windows

SPEED = parse("mean(speed)")
_MOST_OUTSIDE = 0.25  # share of the measures that may be out of bounds in a judged window

# Why a verdict is unknown, by `Verdicts.doubt`; 0 is a verdict that stands.
DOUBTS = (
    "",
    "the library has no rules",
    "too short, or at a standstill",
    "noisier than the data that the library learned from",
    "too few rules apply",
    "far outside the data that the library learned from",
)


@dataclass(frozen=True, eq=False)
class Verdicts:
    """A library's verdicts. Each array has a column for each row of `ids`: a window or vehicle."""

    library: Library
    ids: pd.DataFrame  # site, recording, vehicle, label, t_start, t_end
    outcomes: Floats  # a row a rule: the share of windows where it fired; NaN if it never applied
    points: Floats  # a row a rule
    base: Floats  # with the points, adds up to the log-odds of the first class
    doubt: Ints  # a position in DOUBTS

    @property
    def odds(self) -> Floats:
        # Rounded, so that points which cancel exactly do so in any order.
        total: Floats = (self.base + self.points.sum(axis=0)).round(9)
        return total

    def with_prior(self, prior: float) -> "Verdicts":
        """With log-odds added, such as those from `prior_odds`."""
        return replace(self, base=self.base + prior)

    @property
    def p(self) -> Floats:
        return probability(self.odds)

    @property
    def said(self) -> Floats:
        """1 for the first class, 0 for the second, NaN for unknown."""
        return np.where(self.doubt == 0, self.odds >= 0, np.nan)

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

    outside = {
        node.text: (measurer.value(node) < low) | (measurer.value(node) > high)
        for node, (low, high) in zip(bounded, library.bounds.values(), strict=True)
    }
    strange = outside.pop(SPEED.text, np.zeros(len(windows), dtype=bool))
    if outside:
        strange = strange | (np.mean(list(outside.values()), axis=0) > _MOST_OUTSIDE)
    covered = coverage(entries, outcomes)
    doubts = [
        np.full(len(windows), not entries),
        ~windows.usable,
        noise_of(windows) > (library.most_noise or np.inf),
        (covered == 0) | (covered < library.least_coverage),
        strange,
    ]
    doubt = np.select(doubts, list(range(1, len(DOUBTS))))
    base = np.full(len(windows), library.base)
    return Verdicts(library, windows.table, outcomes, points, base, doubt)


def coverage(entries: Sequence[Entry], outcomes: Floats) -> Floats:
    """The share of the library's points that belongs to rules which apply."""
    weights = np.array([abs(entry.fired - entry.silent) for entry in entries])
    share: Floats = weights @ ~np.isnan(outcomes) / max(weights.sum(), 1e-12)
    return share


def noise_of(windows: Windows) -> Floats:
    """The mean noise in each window's acceleration, in m/s2."""
    total = np.append(0, np.cumsum(np.nan_to_num(windows.tracks.numbers("accel_noise"))))
    noise: Floats = (total[windows.start + windows.length] - total[windows.start]) / windows.length
    return noise


def per_vehicle(verdicts: Verdicts, by_label: bool = False) -> Verdicts:
    """One verdict a vehicle, from its windows that have one; with `by_label`, one a label.

    Windows of one drive repeat each other, so n of them weigh as n / (1 + (n - 1) correlation).
    """
    ids = verdicts.ids
    vehicle = groups_of(ids, "vehicle")
    if by_label:
        vehicle = np.unique(3 * vehicle + ids["label"].cat.codes + 1, return_inverse=True)[1]
    stands = verdicts.doubt == 0
    judged = np.bincount(vehicle, stands) > 0
    counted = stands | ~judged[vehicle]  # with no verdict, the probability is still reported
    n = np.bincount(vehicle, counted)
    worth = np.where(judged, 1 / (1 + (n - 1) * verdicts.library.correlation), 1 / n)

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
        np.where(judged, 0, pd.Series(verdicts.doubt).groupby(vehicle).max()),
    )


def prior_odds(share: float | None) -> float:
    """The points to add when the first class is known to make up `share` of the traffic."""
    if share is None:
        return 0.0
    if not 0 < share < 1:
        raise InputError(f"The AV share must lie between 0 and 1, not {share:g}.")
    return float(np.log(share / (1 - share)))


def evidence(verdicts: Verdicts) -> list[str]:
    """A line a verdict, strongest rule first: `R1 Holds its time gap: high +0.60; base +0.05`.

    The points add up to its log-odds. For a vehicle, the word is that of most of its windows.
    """
    words = np.full(verdicts.points.shape, "", dtype=object)
    rows = zip(words, verdicts.library.rules, verdicts.outcomes, verdicts.points, strict=True)
    for row, rule, outcome, points in rows:
        for side, own in zip(rule.sides, (outcome < 0.5, outcome >= 0.5), strict=True):
            values, index = np.unique(points[own].round(2) + 0.0, return_inverse=True)
            texts = [f"{rule.id} {rule.name}: {side} {value:+.2f}" for value in values]
            row[own] = np.array(texts, dtype=object)[index]
    order = np.argsort(-np.abs(verdicts.points), axis=0, kind="stable")
    ordered = np.take_along_axis(words, order, axis=0).T.tolist()
    return [
        "; ".join(filter(None, (DOUBTS[doubt], *own, f"base {base:+.2f}")))
        for own, base, doubt in zip(ordered, verdicts.base.tolist(), verdicts.doubt, strict=True)
    ]
