"""Deciding what each behaviour shows: a difference, none, or that the data cannot tell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.eval.findings.estimate import (
    ALPHA,
    Estimate,
    SiteWindows,
    estimate_at,
    held_alike,
    margin,
    shares_of,
)
from svbrd.eval.findings.results import ClassValues, Contrast, Finding
from svbrd.eval.findings.words import statement_of
from svbrd.rules.behaviour import Behaviour
from svbrd.rules.language.functions import OVER_SUBWINDOWS
from svbrd.rules.language.measurer import measure_all, samples_of
from svbrd.rules.language.parser import parse
from svbrd.rules.language.samples import FLAT
from svbrd.rules.language.tree import Node
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.signals import SIGNALS
from svbrd.trajectories.windows import Windows

_SMALL = 0.5  # standard deviations: a difference bounded below this counts as none
# Each behaviour counts as this many tests. With a few skewed recordings the t distribution's tails
# are too thin, and the sites are split into two sides after looking.
_SKEW, _SPLITS = 2, 8
_MOSTLY = 0.9  # a measure that reads this much of an example reads all of it
_LARGEST = 1e100
_EXAMPLE = 0.25  # an example lies this far from the end of its class that faces away
_NEAR = 0.1  # share of a class that is near enough to that to be picked for its speed


@dataclass(frozen=True, eq=False)
class MatchedValues:
    """A behaviour's value in each window, and how those windows are matched."""

    behaviour: Behaviour
    windows: Windows
    sites: list[SiteWindows]
    values: Floats
    problem: str = ""  # why it cannot be compared, if that is known already
    placebo: float = 0.0  # the difference that the instruments alone could make


def findings_of(measured: Sequence[MatchedValues], classes: tuple[str, str]) -> list[Finding]:
    """A finding for each, corrected for the number that could be compared."""
    estimated = list(map(_estimates, measured))
    tested = sum(not isinstance(own, str) for own in estimated)
    findings = []
    for own, estimates in zip(measured, estimated, strict=True):
        fields = set(Finding.model_fields) & set(Behaviour.model_fields)
        finding = Finding(**own.behaviour.model_dump(include=fields))
        if isinstance(estimates, str):
            finding = finding.changed(reason=estimates)
        else:
            finding = _decided(finding, own, estimates, classes, tested)
        findings.append(finding.changed(statement=statement_of(finding, classes)))
    return findings


def _estimates(own: MatchedValues) -> list[Estimate] | str:
    """An estimate for each site that allows one, or why there is none."""
    tree, signals = own.behaviour.tree, own.windows.tracks.signals
    if own.problem:
        return own.problem
    if missing := sorted(tree.signals - set(signals)):
        return f"the data has no {' or '.join(missing)}"
    known = [(site, ~np.isnan(own.values[site.rows])) for site in own.sites]
    if not any((has & site.first).any() and (has & ~site.first).any() for site, has in known):
        return "it could not be measured in both classes"
    if np.nanmax(np.abs(own.values)) > _LARGEST:
        return "its values are too large to compute with"
    if np.nanmax(own.values) - np.nanmin(own.values) < FLAT:
        return "it varies by no more than rounding in all of this driving"
    held = held_alike(tree, signals)
    estimates = [found for site in own.sites if (found := estimate_at(site, own.values, held))]
    groups = np.sum([(0, 0), *(found.groups for found in estimates)], axis=0)
    # With few groups, labels dealt at random would often fall just as they did.
    if groups.min() < 2 or sum(found.log_permutations for found in estimates) < np.log(2 / ALPHA):
        units = " or ".join(sorted({f"{site.unit}s" for site in own.sites}))
        return f"too few {units} show it at like speed and traffic (it takes about four a class)"
    return estimates


def _decided(
    finding: Finding, own: MatchedValues, at: list[Estimate], classes: tuple[str, str], tested: int
) -> Finding:
    def contrast(factors: Floats, tested: int) -> Contrast:
        typical, reach = factors @ [e.typical for e in at], margin(at, factors, tested)
        difference = float(typical[0] - typical[1])
        groups = (factors > 0) @ np.array([e.groups for e in at])
        return Contrast(
            typical=dict(zip(classes, typical.tolist(), strict=True)),
            difference=difference,
            interval=(difference - reach - own.placebo, difference + reach + own.placebo),
            groups=dict(zip(classes, groups.tolist(), strict=True)),
        )

    shares, alone = shares_of(at), np.eye(len(at))
    differences = np.array([e.typical[0] - e.typical[1] for e in at])
    whole, difference = contrast(shares, _SKEW * tested), float(shares @ differences)
    low, high = whole.interval or (0, 0)
    spread, differs = float(shares @ [e.spread for e in at]), low > FLAT or high < -FLAT
    finding = finding.changed(
        **dict(whole),
        effect=difference / spread if spread > FLAT else None,
        held_alike=held_alike(own.behaviour.tree, own.windows.tracks.signals),
        sites={e.site.name: contrast(only, 1) for e, only in zip(at, alone, strict=True)},
        samples=dict(zip(classes, _samples(own, at, difference), strict=True)),
    )
    # The sites that point one way against those that point the other. To hold back a finding,
    # they need to be apart only by an uncorrected test.
    up, down, apart = shares * (differences > 0), shares * (differences < 0), 0.0
    if up.any() and down.any():
        factors = up / up.sum() - down / down.sum()
        tests = 1 if differs or tested == 1 else _SPLITS * tested
        apart = factors @ differences - margin(at, factors, tests)
    if apart > FLAT:
        return finding.changed(verdict="sites disagree")
    if differs:
        return finding.changed(verdict="differs", higher=classes[difference < 0])
    if (bound := max(-low, high)) < _SMALL * spread:
        return finding.changed(verdict="no difference", bound=bound)
    if own.placebo and abs(difference) > high - difference - own.placebo:
        return finding.changed(reason="the instruments alone could make this difference")
    if abs(difference) > margin(at, shares, _SKEW) + own.placebo:
        reason = "its difference could be luck, among so many behaviours"
        return finding.changed(reason=reason, leans=classes[difference < 0])
    return finding.changed(reason="the interval allows both no difference and a sizeable one")


def _samples(own: MatchedValues, at: list[Estimate], difference: float) -> list[ClassValues]:
    """Each class's values. The examples are from one site, and alike in speed."""
    rows = np.concatenate([e.rows for e in at])
    weights = np.concatenate([e.weights * s for e, s in zip(at, shares_of(at), strict=True)])
    first = np.concatenate([e.first for e in at])
    main = max(at, key=lambda e: (e.typical @ (1, -1) * difference > 0, e.information))
    candidates = []
    for members, upper in ((main.first, difference > 0), (~main.first, difference <= 0)):
        place = np.flatnonzero(members)
        ranks = own.values[main.rows[place]].argsort().argsort() / max(len(place) - 1, 1)
        near = np.abs(ranks - (1 - _EXAMPLE if upper else _EXAMPLE)).argsort(kind="stable")
        candidates.append(main.rows[place[near[: min(max(1, int(_NEAR * len(place))), 50)]]])
    speeds = [
        np.nan_to_num(measure_all([parse("mean(speed)")], own.windows.select(some))[0])
        for some in candidates
    ]
    unlike = np.abs(speeds[0][:, None] - speeds[1])
    picked = np.unravel_index(unlike.argmin(), unlike.shape)
    samples = []
    for members, sign, some, pick in zip((first, ~first), (1, -1), candidates, picked, strict=True):
        trace = _trace(own.behaviour.tree, own.windows.select(some[[pick]]))
        values, mass = own.values[rows[members]], np.maximum(sign * weights[members], 0)
        samples.append(ClassValues(values, mass, trace, float(own.values[some[pick]])))
    return samples


def _trace(measure: Node, window: Windows) -> pd.DataFrame:
    """The window's rows, with `counted` true where the measure looks, if that is not everywhere."""
    rows = window.as_tracks(["recording", "vehicle", *SIGNALS]).rows
    masks = {node.args[1].text: node.args[1] for node in measure.walk() if node.op == "where"}
    if len(masks) != 1 or any(node.op in OVER_SUBWINDOWS for node in measure.walk()):
        return rows.assign(counted=False)
    counted = np.broadcast_to(samples_of(masks.popitem()[1], window)[0] == 1, len(rows))
    return rows.assign(counted=counted & (counted.mean() < _MOSTLY))
