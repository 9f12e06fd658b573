"""The share of a class in traffic, corrected for a library's error rates. See docs/share.md.

The mean vote is `share * hit rate + (1 - share) * false alarm rate`, which is solved for the share.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import betaln, softmax

from svbrd.errors import InputError
from svbrd.progress import Progress
from svbrd.rules.bundle import LibraryBundle
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import Library
from svbrd.rules.scoring.figures import Tally
from svbrd.rules.scoring.metrics import tallies_of, vehicle_votes
from svbrd.rules.scoring.scorecard import DOUBTS, apply, per_vehicle
from svbrd.trajectories import classes
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.classes import require_classes
from svbrd.trajectories.matching import recognised
from svbrd.trajectories.signals import RATE
from svbrd.trajectories.source import Data, load, load_batches
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut

_DRAWS = 20_000
_TAILS = (0.025, 0.975)
_LEAST_FIT = 0.01  # of the draws must give a share between 0 and 1
_UNLIKE_LENGTH = 1.25  # a ratio of window lengths beyond which error rates do not carry over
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
    recordings: int


@dataclass(frozen=True)
class ShareEstimate:
    """A class's estimated share of the traffic, as a fraction of vehicles, with 95% intervals."""

    label: str  # the class whose share this is
    share: float  # among the judged vehicles
    interval: tuple[float, float]  # among all vehicles, whatever the unjudged ones are
    judged_interval: tuple[float, float]
    vehicles: int
    judged: int
    errors: tuple[ErrorRate, ErrorRate]


def estimate_share(
    votes: Floats, tallies: Sequence[Tally], classes: tuple[str, str]
) -> ShareEstimate:
    """The first class's share, from a vote for each vehicle: NaN if it was not judged."""
    judged, total = int(np.sum(~np.isnan(votes))), float(np.nansum(votes))
    known = judged / len(votes)
    random = np.random.default_rng(0)
    by_class = [[tally for tally in tallies if tally.label == name] for name in classes]
    for name, own in zip(classes, by_class, strict=True):
        if not own:
            raise InputError(
                f"The library's error rate on {name} vehicles is not known: it has judged none "
                "that it did not learn from. Give some with --labelled."
            )
    usual, here = _rates(by_class, _dispersion(tallies), random)
    if np.quantile(usual[0] - usual[1], _TAILS[0]) <= 0:
        raise InputError(
            f"On the {sum(tally.vehicles for tally in tallies):,} labelled vehicles that measure "
            "it, the library is not clearly better than chance, so its verdicts give no share. "
            "Measure it on more with --labelled, or learn a better one."
        )

    mean_vote = random.beta(total + 0.5, judged - total + 0.5, _DRAWS)
    shares = (mean_vote - here[1]) / np.maximum(here[0] - here[1], 1e-9)
    possible = shares[(shares >= 0) & (shares <= 1)]
    if len(possible) < _LEAST_FIT * _DRAWS:
        raise InputError(
            "No share would give these verdicts at the library's error rates, so this traffic "
            "is unlike the data that measured them. Give labelled data like it with --labelled."
        )
    # Clipping alone would squeeze the interval to nothing as the estimate passes 0 or 1.
    ends = np.quantile(shares.clip(0, 1), _TAILS), np.quantile(possible, _TAILS)
    low, high = float(min(ends[0][0], ends[1][0])), float(max(ends[0][1], ends[1][1]))
    hit, alarm = np.median(usual, axis=1)
    return ShareEstimate(
        label=classes[0],
        share=float(np.clip((total / judged - alarm) / (hit - alarm), low, high)),
        interval=(known * low, 1 - known * (1 - high)),
        judged_interval=(low, high),
        vehicles=len(votes),
        judged=judged,
        errors=(_error_rate(by_class[0], 1 - usual[0]), _error_rate(by_class[1], usual[1])),
    )


def window_seconds(tallies: Sequence[Tally]) -> float:
    """The length of the typical vehicle's windows; NaN if none was judged."""
    if not tallies:
        return np.nan
    lengths, vehicles = zip(*((tally.seconds, tally.vehicles) for tally in tallies), strict=True)
    return float(np.quantile(lengths, 0.5, weights=vehicles, method="inverted_cdf"))


def much_longer(seconds: float, than: float) -> bool:
    return seconds > _UNLIKE_LENGTH * than


def _rates(
    by_class: Sequence[Sequence[Tally]], dispersion: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draws of each class's mean vote: over all recordings, and in one new recording.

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
    return usual, random.beta(usual * concentration, (1 - usual) * concentration)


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


@dataclass(frozen=True)
class Share(ShareEstimate):
    counted: float  # the share of the judged vehicles' verdicts, with no correction
    unjudged: dict[str, int]  # vehicles, by reason
    learned_from: int  # vehicles left out of the traffic, because the library learned from them
    simulated: bool


def _vehicles(data: Data, found: LibraryBundle) -> tuple[pd.DataFrame, int]:
    """A row for each vehicle that the library did not learn from, and the number of the others."""
    tables, learned_from = [], 0
    for tracks in load_batches(data, found.library.smoothing):
        # The library errs less on what it learned from, so the correction would overshoot there.
        seen = recognised(tracks, found.learned)
        learned_from += len(tracks.segments[seen].drop_duplicates(["recording", "vehicle"]))
        if not seen.all():
            windows = cut(tracks, found.library.window)
            verdicts = apply(found.library, Measurer(windows.select(~seen[windows.segment])))
            whole = per_vehicle(verdicts)
            table = vehicle_votes(verdicts)[["vote", "seconds"]]
            tables.append(
                table.assign(said=whole.said, doubt=whole.doubt, simulated=tracks.simulated)
            )
    if not tables:
        raise InputError(
            "The library learned from all of this traffic, where its error rates do not hold."
        )
    return pd.concat(tables, ignore_index=True), learned_from


def _reference(labelled: Data, found: LibraryBundle) -> Tracks:
    tracks = classes.labelled(load(labelled, found.library.smoothing), found.library.label)
    require_classes(tracks, found.library.classes)
    seen = recognised(tracks, found.learned)
    if seen.all():
        raise InputError(
            "The library learned from all of the labelled data, which would hide its errors."
        )
    return tracks.select(~seen)


def _tallies(library: Library, tracks: Tracks, seconds: float) -> tuple[Tally, ...]:
    """The tallies on the library's windows, or on shorter ones if the traffic's are shorter."""
    windows = cut(tracks, library.window)
    tallies = tallies_of(apply(library, Measurer(windows)))
    if not much_longer(window_seconds(tallies), seconds):
        return tallies
    pieces = replace(cut(tracks, seconds), window=library.window)
    whole = pieces.length == np.minimum(round(seconds * RATE), tracks.lengths[pieces.segment])
    return tallies_of(apply(library, Measurer(pieces.select(whole))))


def _check_lengths(traffic: float, measured: float) -> None:
    lengths = (
        f"The error rates were measured on windows of about {measured:.3g} s, and do not hold "
        f"for this traffic's {traffic:.3g} s. Give labelled data with --labelled"
    )
    if much_longer(measured, traffic):
        raise InputError(
            f"{lengths}: it is cut to that length. The data that the library was discovered on "
            "will do, since only its held-out part is used."
        )
    if much_longer(traffic, measured):
        raise InputError(f"{lengths}, in which vehicles are seen for as long.")


def traffic_share(
    data: Data, found: LibraryBundle, labelled: Data | None, progress: Progress
) -> Share:
    """The corrected share in `data`, at the error rates on `labelled` or on the held-out data."""
    if not found.library.entries:
        raise InputError("The library has no rules, so it cannot give a share.")
    tallies: Sequence[Tally] = found.held_out.tallies if found.held_out else ()
    if labelled is None and not tallies:
        raise InputError(
            "The library's error rates have not been measured, and its verdicts alone give a "
            "wrong share. Give labelled data that it did not learn from with --labelled."
        )
    progress("Classifying", 0, None)
    traffic, learned_from = _vehicles(data, found)
    unjudged = Counter(DOUBTS[doubt] for doubt in traffic["doubt"] if doubt)
    if unjudged.total() > len(traffic) / 2:
        raise InputError(
            f"The library cannot judge {unjudged.total():,} of the {len(traffic):,} vehicles, "
            f"too many for a share. The commonest reason: {unjudged.most_common(1)[0][0]}."
        )
    seconds, simulated = traffic["seconds"].median(), bool(traffic["simulated"].any())
    if labelled is not None:
        tracks = _reference(labelled, found)
        tallies, simulated = _tallies(found.library, tracks, seconds), simulated or tracks.simulated
    _check_lengths(seconds, window_seconds(tallies))
    progress("Classifying", 1, 1)
    return Share(
        **vars(estimate_share(traffic["vote"].to_numpy(), tallies, found.library.classes)),
        counted=float(traffic["said"].mean()),
        unjudged=dict(unjudged.most_common()),
        learned_from=learned_from,
        simulated=simulated or found.library.simulated,
    )
