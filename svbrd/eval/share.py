"""The share of a class in traffic, corrected for a library's error rates. See docs/share.md.

The mean vote is `share * hit rate + (1 - share) * false alarm rate`, which is solved for the share.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, softmax

from svbrd.rules.trust import Tally
from svbrd.trajectories.arrays import Floats

_DRAWS = 20_000
_TAILS = (0.025, 0.975)
_LEAST_FIT = 0.01  # of the draws must give a share between 0 and 1
# Even steps on this scale make a flat prior Jeffreys'.
_RATES = np.sin((np.arange(240) + 0.5) / 240 * np.pi / 2) ** 2
# The standard deviation of a rate between recordings, as a share of the most that it could be.
# Its half-normal prior decides only when there are too few recordings to show it.
_SPREADS, _SPREAD_SCALE = np.linspace(0.01, 0.8, 40), 0.25
_CONCENTRATIONS = 1 / _SPREADS**2 - 1


@dataclass(frozen=True)
class ErrorRate:
    """How often a window of one class is given the other, averaged over vehicles and recordings."""

    label: str
    rate: float
    interval: tuple[float, float]
    vehicles: int
    recordings: int  # or sites, where those were left out


@dataclass(frozen=True)
class ShareEstimate:
    """A class's estimated share of the traffic, as a fraction of vehicles, with 95% intervals."""

    share: float | None = None  # among the judged vehicles; None where no estimate is justified
    reason: str = ""  # why there is none
    interval: tuple[float, float] | None = None  # among all vehicles, whatever the unjudged are
    judged_interval: tuple[float, float] | None = None
    errors: tuple[ErrorRate, ...] = ()


def estimate_share(
    votes: Floats,
    tallies: Sequence[Tally],
    classes: tuple[str, str],
    sites: Sequence[float] = (1,),
    local: Sequence[Tally] = (),
) -> ShareEstimate:
    """The first class's share, from a vote for each vehicle: NaN if it was not judged.

    `sites` are the shares of the traffic at each site, which each have error rates of their own.
    `local` tallies of the second class, from this very road, take the place of the others.
    """
    judged, total = int(np.sum(~np.isnan(votes))), float(np.nansum(votes))
    known, random = judged / len(votes), np.random.default_rng(0)
    by_class = [[tally for tally in tallies if tally.label == name] for name in classes]
    for name, own in zip(classes, by_class, strict=True):
        if not own:
            return ShareEstimate(
                reason=f"The library's error rate on {name} vehicles has not been measured. Give "
                "labelled data that it did not learn from with --labelled."
            )
    usual, here = _rates(by_class, _dispersion(tallies), sites, random)
    if local:
        by_class[1] = list(local)
        (usual[1],), (here[1],) = _rates([local], _dispersion(local), (1,), random)
    errors = _error_rate(by_class[0], 1 - usual[0]), _error_rate(by_class[1], usual[1])
    mean_vote = random.beta(total + 0.5, judged - total + 0.5, _DRAWS)
    shares = (mean_vote - here[1]) / np.maximum(here[0] - here[1], 1e-9)
    possible = shares[(shares >= 0) & (shares <= 1)]
    if np.quantile(usual[0] - usual[1], _TAILS[0]) <= 0:
        reason = (
            "On the labelled vehicles that measure it, the library is not clearly better than "
            "chance. Measure it on more with --labelled, or learn a better one."
        )
        return ShareEstimate(reason=reason, errors=errors)
    if len(possible) < _LEAST_FIT * _DRAWS:
        reason = (
            "No share would give these verdicts at the library's error rates, so this traffic is "
            "unlike the data that measured them. Give labelled data like it with --labelled."
        )
        return ShareEstimate(reason=reason, errors=errors)
    # Clipping alone would squeeze the interval to nothing as the estimate passes 0 or 1.
    ends = np.quantile(shares.clip(0, 1), _TAILS), np.quantile(possible, _TAILS)
    low, high = float(min(ends[0][0], ends[1][0])), float(max(ends[0][1], ends[1][1]))
    hit, alarm = np.median(usual, axis=1)
    zero = f"It cannot be told from zero: a road with no {classes[0]} could give these verdicts."
    return ShareEstimate(
        share=float(np.clip((total / judged - alarm) / (hit - alarm), low, high)) if low else None,
        reason="" if low else zero,
        interval=(known * low, 1 - known * (1 - high)),
        judged_interval=(low, high),
        errors=errors,
    )


def _rates(
    by_class: Sequence[Sequence[Tally]],
    dispersion: float,
    sites: Sequence[float],
    random: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Draws of each class's mean vote: over all recordings, and in new ones mixed as `sites`.

    A beta-binomial model, solved on a grid. The classes share the spread between recordings,
    since the rarer one often has too few to show it.
    """
    fits = np.array([_log_likelihood(own, dispersion) for own in by_class])
    fits = np.exp(fits - fits.max(axis=(1, 2), keepdims=True))
    with np.errstate(divide="ignore"):
        evidence = np.log(fits.sum(axis=2)).sum(axis=0) - (_SPREADS / _SPREAD_SCALE) ** 2 / 2
    counts = random.multinomial(_DRAWS, softmax(evidence))
    usual = np.hstack(
        [
            [random.choice(_RATES, count, p=fit[i] / fit[i].sum()) for fit in fits]
            for i, count in enumerate(counts)
            if count
        ]
    )
    concentration = np.repeat(_CONCENTRATIONS, counts)
    new = (own * random.beta(usual * concentration, (1 - usual) * concentration) for own in sites)
    return usual, sum(new, np.zeros_like(usual))


def _log_likelihood(tallies: Sequence[Tally], dispersion: float) -> Floats:
    """The beta-binomial log likelihood, with a row a spread and a column a rate."""
    yes, no = np.outer(_CONCENTRATIONS, _RATES), np.outer(_CONCENTRATIONS, 1 - _RATES)
    total: Floats = -len(tallies) * betaln(yes, no)
    for tally in tallies:
        against = tally.vehicles - tally.votes
        total += betaln(yes + tally.votes / dispersion, no + against / dispersion)
    return total


def _dispersion(tallies: Sequence[Tally]) -> float:
    """How much votes vary within a recording, against coin tosses: 1 for one window a vehicle."""
    several = [tally for tally in tallies if tally.vehicles > 1]
    explained = sum(tally.votes**2 / tally.vehicles for tally in several)
    scatter = max(sum(tally.squares for tally in several) - explained, 0)
    most = sum(tally.votes for tally in several) - explained
    return (scatter + 0.25) / (most + 0.25)  # one toss more, for when there is little to go by


def _error_rate(tallies: Sequence[Tally], draws: Floats) -> ErrorRate:
    low, middle, high = map(float, np.quantile(draws, [_TAILS[0], 0.5, _TAILS[1]]))
    vehicles = sum(tally.vehicles for tally in tallies)
    return ErrorRate(tallies[0].label, middle, (low, high), vehicles, len(tallies))
