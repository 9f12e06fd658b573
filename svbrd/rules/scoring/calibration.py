"""Moving a library's threshold to hold its false alarms on one road: split conformal prediction."""

from collections import Counter
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from svbrd.errors import InputError
from svbrd.progress import warn
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import Library
from svbrd.rules.scoring.applicability import (
    home_of,
    noise_of,
    rounded,
    shortest_of,
    unnamed_noise,
    usual_ranges,
)
from svbrd.rules.scoring.metrics import leanings, tallies_of
from svbrd.rules.scoring.scorecard import Verdicts, apply, per_vehicle
from svbrd.rules.trust import Local
from svbrd.trajectories.splits import groups_of
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut
from svbrd.wording import counted, listing

_MANY_WINDOWS = 20  # of a vehicle; more hardly steady its mean
_TIE = 1e-4  # points; a vehicle that only equals the threshold is no alarm


@dataclass(frozen=True)
class Calibration:
    classes: tuple[str, str]
    false_alarms: float  # as asked
    interval: tuple[float, float]  # 90%, of the rate that this sample's threshold really gives
    vehicles: int  # that it rests on
    needed: int  # the fewest that this level allows
    advised: int  # enough to keep `interval` within half of the level
    alarms: int  # among `vehicles`
    alarms_before: int
    shift: float  # points added to the base at this site
    unjudged: dict[str, int]  # further vehicles, by reason
    caveats: list[str]  # what is not guaranteed
    library: int = 0  # its number, once it is stored


def calibrated(before: Library, tracks: Tracks, level: float) -> tuple[Library, Calibration]:
    """A library that gives its first class to at most `level` of such vehicles, and a report.

    Among several sites, each that has enough vehicles also gets a threshold of its own.
    """
    own, done = _calibrated_together(before, tracks, level)
    site, few = tracks.segments["site"].astype("str").fillna(""), []
    for name in site.unique() if site.nunique() > 1 else ():
        try:
            own = _calibrated_together(own, tracks.select((site == name).to_numpy()), level)[0]
        except InputError:
            few.append(name or "the road with no name")
    if lacking := own.calibrations[-1].lacking:
        done.caveats.append(
            f"Anything for data with {listing(lacking)}, which the library needs elsewhere and "
            "this traffic lacks. If the road has a scene, calibrate with --scene."
        )
    if few:
        done.caveats.append(f"The rate at {listing(few)} alone: too few vehicles are from there.")
    kept = set(map(id, own.calibrations))
    if gone := [old.home.in_words for old in before.calibrations if id(old) not in kept]:
        hint = " To keep one for each road, give each a 'site' column." * ("" in set(site))
        warn(f"This replaces the calibration for {listing(gone)}.{hint}")
    if site.nunique() > 1:
        alarms = per_vehicle(apply(own, Measurer(cut(tracks, own.window)))).said == 1
        done = replace(done, alarms=int(alarms.sum()))
    return own, done


def _calibrated_together(
    before: Library, tracks: Tracks, level: float
) -> tuple[Library, Calibration]:
    windows, (first, second) = cut(tracks, before.window), before.classes
    measurer = Measurer(windows)
    own = _widened(before, Measurer(windows.select(windows.usable)), level)
    each = apply(own, measurer)
    whole = per_vehicle(each)
    judged = whole.doubt == ""
    unjudged = dict(Counter(whole.doubt[~judged]).most_common())
    count, needed = int(judged.sum()), ceil(1 / max(level, 1e-12) - 1e-9) - 1
    if count < needed:
        unused = "".join(f" Not usable, {n:,}: {reason}." for reason, n in unjudged.items())
        lower = f", or ask for --false-alarms {ceil(100 / (count + 1)) / 100:g}" * (count > 3)
        raise InputError(
            f"A false alarm rate of {level * 100:g}% needs at least {needed:,} {second} "
            f"vehicles, and the library can judge {count:,} of these.{unused} Give more{lower}."
        )
    # A vehicle's base is the library's, times what its windows are worth; so is a shift.
    worth = per_vehicle(apply(own.changed(base=1.0), measurer)).base[judged]
    scores = np.sort((whole.base + whole.points.sum(axis=0))[judged] / worth)
    rank = ceil((count + 1) * (1 - level) - 1e-9)
    shift = round(-float(scores[rank - 1]) - _TIE, 6)
    tallies = tallies_of(each.ids.assign(label=second), leanings(each))
    *others, local = own.calibrations
    local = local.changed(shift=shift, vehicles=count, tallies=tallies)
    margins = _margins(apply(own.changed(calibrations=(*others, local)), measurer), rank / count)
    own = own.changed(calibrations=(*others, local.changed(margins=margins)))
    alarms = [int(np.sum(per_vehicle(apply(one, measurer)).said == 1)) for one in (own, before)]
    above = np.array([alarms[0], count - rank])  # the same, unless vehicles tie at the threshold
    low, high = betaincinv(above + 1, count - above, [0.05, 0.95])
    return own, Calibration(
        classes=(first, second),
        false_alarms=level,
        interval=(float(low), float(high)),
        vehicles=count,
        needed=needed,
        advised=ceil((2 * 1.645) ** 2 * (1 - level) / level),
        alarms=alarms[0],
        alarms_before=alarms[1],
        shift=shift,
        unjudged=unjudged,
        caveats=[
            f"How many {first} vehicles it finds: no {first} was seen here.",
            f"That most {first} verdicts are right: where {first} is rare, most will be false "
            "alarms.",
            "The rate per window, or on other traffic: another road, instrument or weather. It is "
            f"lower if this data held any {first}, and less sure if drivers recur in it.",
        ],
    )


def _margins(each: Verdicts, share: float) -> tuple[float, ...]:
    """For each shorter length, the mean log-odds that a `share` of such pieces is under."""
    judged = each.doubt == ""
    vehicle = groups_of(each.ids, "vehicle")[judged]
    odds, margins = pd.Series(each.odds[judged]).groupby(vehicle), []
    for count in range(1, min(int(odds.size().quantile(0.25)), _MANY_WINDOWS)):
        means = odds.rolling(count).mean().dropna()
        weights = 1 / means.groupby(level=0).transform("size")
        top = np.quantile(means, share, weights=weights, method="inverted_cdf")
        margins.append(round(max(float(top) + _TIE, 0), 6))
    return tuple(margins)


def second_class(tracks: Tracks, library: Library) -> Tracks:
    """The tracks without any that their own labels call the first class."""
    first, second = library.classes
    if library.label not in tracks:
        return tracks
    theirs = (tracks.segments[library.label] == first).to_numpy()
    if theirs.all():
        raise InputError(
            f"All of this data is labelled {first}. Give traffic known to be {second}."
        )
    if theirs.any():
        warn(f"Left out {counted(tracks.select(theirs).vehicles, 'vehicle')} labelled {first}.")
    return tracks.select(~theirs) if theirs.any() else tracks


def _widened(library: Library, usable: Measurer, level: float) -> Library:
    """The library with a last calibration, of no shift yet, that has experience of these windows.

    It replaces those for the same sites.
    """
    windows, trust = usable.windows, library.trusted
    if not len(windows):
        return library
    here, noise = usual_ranges(usable, library), 3 * np.quantile(noise_of(windows), 0.9)
    lacking = tuple(s for s in (trust.signals if trust else ()) if s not in windows.tracks.signals)
    local = Local(
        home=home_of(windows, usable, unnamed_noise(windows), stray=0),
        shift=0,
        false_alarms=level,
        vehicles=1,
        bounds={
            text: (min(low, here.get(text, (low,))[0]), max(high, here.get(text, (high,))[-1]))
            for text, (low, high) in library.bounds.items()
        },
        most_noise=library.most_noise and max(library.most_noise, rounded(noise)),
        shortest=shortest_of(windows) if windows.window != "pass" else None,
        lacking=lacking,
    )
    sites = {*(local.home.sites or ())}
    others = [own for own in library.calibrations if not {*(own.home.sites or ())} <= sites]
    return library.changed(calibrations=(*others, local), trust=trust, assumed=None)
