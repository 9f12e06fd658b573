"""One vehicle's verdict, rule by rule."""

import numpy as np
import pandas as pd

from svbrd.errors import InputError, suggest
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent, working
from svbrd.rules.bundle import LibraryName
from svbrd.rules.scoring.explanation import Explanation, explanation_of
from svbrd.rules.scoring.scorecard import prior_odds
from svbrd.rules_db.libraries import find_library
from svbrd.trajectories.arrays import Bools
from svbrd.trajectories.source import Data, load_batches
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut

_NAMED = 8  # choices that an error lists


def explain(
    data: Data,
    vehicle: str | int | None = None,
    *,
    recording: str | None = None,
    at: float | None = None,
    db: AnyPath = "rules.db",
    library: LibraryName = None,
    av_share: float | None = None,
    progress: Progress = silent,
) -> Explanation:
    """The verdict that `classify` gives a vehicle or, with `at` (s), its window at that time.

    `vehicle` and `recording` may be left out where the data leaves no choice.
    """
    found, prior = find_library(db, library), prior_odds(av_share)
    with working(progress, "Reading"):
        name = None if vehicle is None else str(vehicle).strip()
        tracks, own = _one_vehicle(data, found.library.smoothing, name, recording)
    windows = cut(tracks, found.library.window)
    windows = windows.select(own[windows.segment])
    if at is not None:
        spans = windows.table
        windows = windows.select(((spans["t_start"] <= at) & (at < spans["t_end"])).to_numpy())
        if not len(windows):
            seen = f"{spans['t_start'].min():g} to {spans['t_end'].max():g} s"
            raise InputError(f"The vehicle is not seen at {at:g} s. Its track spans {seen}.")
    return explanation_of(found, windows, prior)


def _one_vehicle(
    data: Data, smoothing: float, vehicle: str | None, recording: str | None
) -> tuple[Tracks, Bools]:
    """The traffic around the one vehicle that matches, and which of its segments are that one's."""
    own, seen = None, []
    for tracks in load_batches(data, smoothing):
        ids = tracks.segments[["recording", "vehicle"]].astype(str)
        seen.append(ids.drop_duplicates())
        wanted = _matching(ids, vehicle, recording)
        if own is None and wanted.any():  # a batch holds whole vehicles
            own = tracks, wanted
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
