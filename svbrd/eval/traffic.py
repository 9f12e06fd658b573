"""The share of a class in traffic: counting a library's verdicts, and measuring its errors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.eval.share import ShareEstimate, estimate_share, much_longer, window_seconds
from svbrd.progress import Progress
from svbrd.rules.bundle import LibraryBundle
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import Library
from svbrd.rules.scoring.figures import Tally
from svbrd.rules.scoring.metrics import tallies_of, vehicle_votes
from svbrd.rules.scoring.scorecard import DOUBTS, apply, per_vehicle
from svbrd.trajectories import classes
from svbrd.trajectories.classes import require_classes
from svbrd.trajectories.matching import recognised
from svbrd.trajectories.signals import RATE
from svbrd.trajectories.source import Data, load, load_batches
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut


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
