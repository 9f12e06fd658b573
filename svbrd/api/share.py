"""The AV share of unlabelled traffic, corrected for the library's error rates."""

from svbrd.eval.share import Share, traffic_share
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent
from svbrd.rules.bundle import LibraryName
from svbrd.rules_db.libraries import find_library
from svbrd.trajectories.source import Data


def share(
    data: Data,
    *,
    db: AnyPath = "rules.db",
    library: LibraryName = None,
    labelled: Data | None = None,
    progress: Progress = silent,
) -> Share:
    """The share of the vehicles in `data` that are of the library's first class.

    The error rates are those on the library's held-out data, or else on `labelled`.
    """
    return traffic_share(data, find_library(db, library), labelled, progress)
