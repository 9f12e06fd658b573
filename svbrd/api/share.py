"""The AV share of unlabelled traffic, corrected for the library's error rates."""

from functools import partial

from svbrd.agent.session_data import library_tracks
from svbrd.eval.share import Share, share_of
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent, working
from svbrd.rules.bundle import LibraryName
from svbrd.rules_db.libraries import find_library
from svbrd.trajectories.source import Data


def share(
    data: Data,
    *,
    db: AnyPath = "rules.db",
    library: LibraryName = None,
    labelled: Data | None = None,
    new_data: bool = False,
    progress: Progress = silent,
) -> Share:
    """The share of the vehicles in `data` that are of the library's first class.

    Its `share` is None, with a `reason`, where no estimate is justified. The error rates are those
    on `labelled`; or else at the sites left out in learning; or else on the held-out data.
    `new_data` states that no part of `labelled` was cut from the library's learning data.
    """
    found = find_library(db, library)
    with working(progress, "Classifying"):
        return share_of(data, found, labelled, partial(library_tracks, db, library), new_data)
