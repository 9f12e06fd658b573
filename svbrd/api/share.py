"""The AV share of unlabelled traffic, corrected for the library's error rates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.eval.share import ShareEstimate, estimate_share
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent, working
from svbrd.rules.bundle import LibraryBundle, LibraryName
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import Library
from svbrd.rules.scoring.metrics import leanings, tallies_of, vehicle_votes
from svbrd.rules.scoring.scorecard import HOME, LOCAL, apply, per_vehicle
from svbrd.rules.trust import Home, Tally
from svbrd.rules_db.libraries import find_library
from svbrd.trajectories import classes
from svbrd.trajectories.matching import recognised
from svbrd.trajectories.signals import RATE
from svbrd.trajectories.source import Data, load, load_batches
from svbrd.trajectories.splits import groups_of
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import Windows, cut

_UNLIKE_LENGTH = 1.25  # a ratio of window lengths beyond which error rates do not carry over
_MOST_SITES = 10  # with error rates of their own; more cannot be taken as unrelated
_MOST_LOST = 0.1  # of the vehicles; what reading drops may be all of one class


@dataclass(frozen=True, kw_only=True)
class Share(ShareEstimate):
    label: str  # the class whose share this is
    vehicles: int
    judged: int
    counted: float | None  # the share of the verdicts, with no correction
    unjudged: dict[str, int]  # vehicles, by reason
    learned_from: int  # vehicles left out of the traffic, because the library learned from them
    measured_on: str  # where the error rates come from
    simulated: bool


def share(
    data: Data,
    *,
    db: AnyPath = "rules.db",
    library: LibraryName = None,
    labelled: Data | None = None,
    progress: Progress = silent,
) -> Share:
    """The share of the vehicles in `data` that are of the library's first class.

    Its `share` is None, with a `reason`, where no estimate is justified. The error rates are those
    on `labelled`; or else at the sites left out in learning; or else on the held-out data.
    """
    found = find_library(db, library)
    own, trust = found.library, found.library.trusted
    tallies = found.held_out.tallies if found.held_out else ()
    measured_on, known = "held-out data", found.learned
    with working(progress, "Classifying"):
        if labelled is not None:
            reference, measured_on = _reference(labelled, found), "labelled data"
            # Error rates that the user has measured hold at any site.
            anywhere = trust and trust.model_copy(update={"home": Home(), "shortest": 0})
            own = own.changed(trust=anywhere, local=None, simulated=False)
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
    local = own.local.tallies if own.local and (traffic["place"] == LOCAL).mean() > 0.9 else ()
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
        simulated=simulated,
    )


def _vehicles(data: Data, found: LibraryBundle) -> tuple[pd.DataFrame, int]:
    """A row a vehicle, with whether it was `seen` in learning; and how many reading dropped."""
    tables, lost = [], 0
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
        lost += tracks.lost
    return pd.concat(tables, ignore_index=True), lost


def _reference(labelled: Data, found: LibraryBundle) -> Tracks:
    tracks = classes.labelled(
        load(labelled, found.library.smoothing, on_disk=True), found.library.label
    )
    classes.require_classes(tracks, found.library.classes)
    seen = recognised(tracks, found.learned)
    if seen.all():
        raise InputError(
            "The library learned from all of the labelled data, which would hide its errors."
        )
    return tracks.select(~seen)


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
