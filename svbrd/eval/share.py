"""The share of a class in traffic, corrected for a library's error rates. See docs/share.md.

The mean vote is `share * hit rate + (1 - share) * false alarm rate`, which is solved for the share.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import betaln, softmax

from svbrd.errors import InputError
from svbrd.rules.bundle import LibraryBundle
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import Library
from svbrd.rules.scoring.metrics import leanings, tallies_of, vehicle_votes
from svbrd.rules.scoring.scorecard import HOME, LOCAL, apply, per_vehicle
from svbrd.rules.trust import Home, Tally
from svbrd.trajectories import classes
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.matching import recognised
from svbrd.trajectories.preparation.prepare import UNNAMED
from svbrd.trajectories.signals import RATE
from svbrd.trajectories.source import Data, load, load_batches
from svbrd.trajectories.splits import groups_of
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import Windows, cut

_DRAWS = 20_000
_TAILS = (0.025, 0.975)
_LEAST_FIT = 0.01  # of the draws must give a share between 0 and 1
# Even steps on this scale make a flat prior Jeffreys'.
_RATES = np.sin((np.arange(240) + 0.5) / 240 * np.pi / 2) ** 2
# The standard deviation of a rate between recordings, as a share of the most that it could be.
# Its half-normal prior decides only when there are too few recordings to show it.
_SPREADS, _SPREAD_SCALE = np.linspace(0.01, 0.8, 40), 0.25
_CONCENTRATIONS = 1 / _SPREADS**2 - 1
_UNLIKE_LENGTH = 1.25  # a ratio of window lengths beyond which error rates do not carry over
_MOST_SITES = 10  # with error rates of their own; more cannot be taken as unrelated
_MOST_LOST = 0.1  # of the vehicles; what reading drops may be all of one class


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


@dataclass(frozen=True, kw_only=True)
class Share(ShareEstimate):
    """The estimate, with the traffic and the error rates that it rests on."""

    label: str  # the class whose share this is
    vehicles: int
    judged: int
    counted: float | None  # the share of the verdicts, with no correction
    unjudged: dict[str, int]  # vehicles, by reason
    learned_from: int  # vehicles left out of the traffic, because the library learned from them
    measured_on: str  # where the error rates come from
    notes: list[str]  # on what was kept out of the labelled data, and what could not be checked
    simulated: bool


def share_of(
    data: Data,
    found: LibraryBundle,
    labelled: Data | None,
    session_data: Callable[[], Tracks],
    new_data: bool,
) -> Share:
    """The share in `data`, or the reason why the library's error rates do not hold there."""
    own, trust = found.library, found.library.trusted
    tallies = found.held_out.tallies if found.held_out else ()
    measured_on, known = "held-out data", found.learned
    notes: list[str] = []
    if labelled is not None:
        reference, notes = _reference(labelled, found, session_data, new_data)
        measured_on = "labelled data"
        # Error rates that the user has measured hold at any site.
        anywhere = trust and trust.model_copy(
            update={"home": Home(), "shortest": 0, "off_centre": None}
        )
        own = own.changed(trust=anywhere, calibrations=(), simulated=False)
    elif trust and trust.left_out:
        # They differ between sites far more than learning from a vehicle could flatter it.
        tallies, measured_on, known = trust.left_out, "left-out sites", []
    traffic, lost = _vehicles(data, replace(found, library=own, learned=known))
    simulated = found.library.simulated or bool(traffic["simulated"].any())
    learned_from, traffic = int(traffic["seen"].sum()), traffic[~traffic["seen"]]
    seconds = traffic["seconds"].astype(float).median()
    if labelled is not None:
        tallies, simulated = _tallies(own, reference, seconds), simulated or reference.simulated
    unjudged = Counter(traffic["doubt"][traffic["vote"].isna()])
    said, reason = traffic["said"].dropna(), ""
    if traffic.empty:
        reason = "The library learned from all of this traffic, where its error rates do not hold."
    elif lost > _MOST_LOST * (lost + len(traffic) + learned_from):
        reason = f"Reading dropped {lost:,} vehicles, which may be all of one class."
    elif unjudged.total() > len(traffic) / 2:
        reason = f"The library cannot judge {unjudged.total():,} of the {len(traffic):,} vehicles."
    elif measured_on == "held-out data" and (traffic["place"] != HOME).mean() > 0.5:
        reason = (
            "This traffic is not from where the library's error rates were measured. Give labelled "
            "data like it with --labelled."
        )
    elif abs(np.log(_seconds(tallies) / seconds)) > np.log(_UNLIKE_LENGTH):
        reason = (
            f"The error rates were measured on windows of about {_seconds(tallies):.3g} s, and do "
            f"not hold for this traffic's {seconds:.3g} s. Give --labelled data in which vehicles "
            "are seen for as long or longer, such as the library's own: it is cut to length."
        )
    roads = enumerate(own.calibrations, LOCAL)
    local = next((one.tallies for at, one in roads if (traffic["place"] == at).mean() > 0.9), ())
    sites = traffic["site"].value_counts(normalize=True, dropna=False).nlargest(_MOST_SITES)
    given = traffic["vote"].to_numpy(), tallies, own.classes, (sites / sites.sum()).tolist(), local
    return Share(
        **vars(ShareEstimate(reason=reason) if reason else estimate_share(*given)),
        label=own.classes[0],
        vehicles=len(traffic),
        judged=len(traffic) - unjudged.total(),
        counted=float(said.mean()) if len(said) else None,
        unjudged=dict(unjudged.most_common()),
        learned_from=learned_from,
        measured_on=measured_on + " and the calibration" * bool(local),
        notes=notes,
        simulated=simulated,
    )


def _vehicles(data: Data, found: LibraryBundle) -> tuple[pd.DataFrame, int]:
    """A row a vehicle, with whether it was `seen` in learning; and how many reading dropped."""
    tables, lost, rows, unnamed = [], 0, 0, 0
    for tracks in load_batches(data, found.library.smoothing):
        windows = cut(tracks, found.library.window)
        each = apply(found.library, Measurer(windows))
        whole, vehicle = per_vehicle(each), groups_of(each.ids, "vehicle")
        # The library errs less on what it learned from, so the correction would overshoot there.
        seen = np.bincount(vehicle, recognised(tracks, found.learned)[windows.segment]) > 0
        columns = {name: getattr(whole, name) for name in ("said", "doubt", "place")}
        columns["site"] = whole.ids["site"].astype("str").to_numpy()
        table = vehicle_votes(each.ids, leanings(each))[["vote", "seconds"]]
        tables.append(table.assign(**columns, seen=seen, simulated=tracks.simulated))
        lost, rows = lost + tracks.lost, rows + len(tracks)
        unnamed += tracks.dropped[UNNAMED]
    vehicles = pd.concat(tables, ignore_index=True)
    # Vehicles with no id can be counted only by their rows.
    return vehicles, lost + round(unnamed / rows * len(vehicles))


def _reference(
    labelled: Data, found: LibraryBundle, session_data: Callable[[], Tracks], new_data: bool
) -> tuple[Tracks, list[str]]:
    """The labelled tracks that the library did not learn from, and notes for the user."""
    from svbrd.eval.folds import AllLearned, unseen_split

    own = found.library
    tracks = classes.labelled(load(labelled, own.smoothing, on_disk=True), own.label)
    classes.require_classes(tracks, own.classes)
    try:
        split, notes = unseen_split(tracks, found.learned, session_data, new_data)
    except AllLearned as error:
        raise InputError(
            "The library learned from all of the labelled data, which would hide its errors."
        ) from error
    unseen = split.test()
    assert unseen is not None
    return unseen, notes


def _tallies(library: Library, tracks: Tracks, seconds: float) -> tuple[Tally, ...]:
    """The tallies on the library's windows, or on shorter ones if the traffic's are shorter."""

    def on(windows: Windows) -> tuple[Tally, ...]:
        verdicts = apply(library, Measurer(windows))
        return tallies_of(verdicts.ids, leanings(verdicts))

    tallies = on(cut(tracks, library.window))
    if not _seconds(tallies) > _UNLIKE_LENGTH * seconds:
        return tallies
    pieces = replace(cut(tracks, seconds), window=library.window)
    whole = pieces.length == np.minimum(round(seconds * RATE), tracks.lengths[pieces.segment])
    return on(pieces.select(whole))


def _seconds(tallies: Sequence[Tally]) -> float:
    """The length of the typical vehicle's windows; NaN if none was judged."""
    if not tallies:
        return np.nan
    lengths, vehicles = zip(*((tally.seconds, tally.vehicles) for tally in tallies), strict=True)
    return float(np.quantile(lengths, 0.5, weights=vehicles, method="inverted_cdf"))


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
