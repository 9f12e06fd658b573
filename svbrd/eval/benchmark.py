"""The OpenACC runs that svbrd's figures are measured on, with their labels and folds."""

import logging
from hashlib import sha256
from pathlib import Path

import pandas as pd
import pooch

from svbrd.errors import InputError
from svbrd.files import cache_folder
from svbrd.progress import Progress
from svbrd.trajectories.readers.formats import read_file
from svbrd.trajectories.signals import AV, HDV

OPENACC_URL = "https://jeodpp.jrc.ec.europa.eu/ftp/jrc-opendata/TransportExpData/JRCDBT0001/LATEST/"
CREDIT = "OpenACC: European Commission, Joint Research Centre; Makridis et al. (2021); CC BY 4.0."
# For each series of files: the run numbers in folds 0, 1 and 2, then those driven by people.
_SERIES = {
    "AstaZero/ASta_040719_platoon": (((4, 7, 10), (3, 5, 8), (6, 9)), (3, 10)),
    "AstaZero/ASta_050719_platoon": (((1,), (2,), ()), ()),
    "ZalaZone/handling_part": (
        (
            (2, 5, 10, 14, 17, 25, 26, 34, 38, 45),
            (9, 11, 15, 18, 20, 31, 35, 36, 39, 46),
            (1, 12, 16, 19, 22, 23, 33, 37, 40, 44, 47),
        ),
        (22, 26, 35, 40),
    ),
}
# By the file's path below the URL: its label and fold.
RUNS = {
    f"{series}{number}.csv": (HDV if number in human else AV, fold)
    for series, (folds, human) in _SERIES.items()
    for fold, numbers in enumerate(folds)
    for number in numbers
}
_MEASURED = ["t", "speed", "leader_speed", "gap"]
COLUMNS = ["site", "recording", "vehicle", "make", *_MEASURED, "label", "fold"]


def download_benchmark(url: str, progress: Progress) -> pd.DataFrame:
    """The rows in which a vehicle's speed, its leader's and the gap were all measured."""
    # By address, so that a mirror's files are never taken for the JRC's.
    folder = cache_folder("openacc") / sha256(url.encode()).hexdigest()[:8]
    pooch.get_logger().setLevel(logging.WARNING)
    tables = []
    progress("Downloading OpenACC", 0, len(RUNS))
    for file, (label, fold) in RUNS.items():
        rows = _rows(_download(url, file, folder), file).assign(label=label, fold=fold)
        tables.append(rows[COLUMNS].dropna(subset=_MEASURED).round(3))
        progress("Downloading OpenACC", len(tables), len(RUNS))
    return pd.concat(tables, ignore_index=True)


def _download(url: str, file: str, folder: Path) -> Path:
    downloader = pooch.HTTPDownloader(chunk_size=1 << 16, timeout=60)
    place = folder / file
    try:
        # No checksum is pinned: the JRC revises the files under LATEST.
        return Path(pooch.retrieve(url + file, None, place.name, place.parent, None, downloader))
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        why = f"the server answered {status}" if status else error.strerror or type(error).__name__
        raise InputError(
            f"Could not download {url}{file}: {why}. Run the command again to go on from here."
        ) from error


def _rows(path: Path, file: str) -> pd.DataFrame:
    try:
        reading = read_file(path, {})
        if reading.format != "OpenACC":
            raise InputError(f"It is a {reading.format}.")
    except InputError as error:
        path.unlink()  # such as a network's sign-in page, which must not stay in the cache
        raise InputError(f"What came for {file} is not an OpenACC file. {error}") from error
    return reading.rows
