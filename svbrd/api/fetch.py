"""Downloading the OpenACC runs that svbrd's figures are measured on."""

import logging
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import pandas as pd
import pooch

from svbrd.errors import InputError
from svbrd.files import AnyPath, cache_folder
from svbrd.outputs import OutputKind, check_output
from svbrd.progress import Progress, silent
from svbrd.trajectories.readers.formats import read_file
from svbrd.trajectories.signals import AV, HDV
from svbrd.trajectories.writers import parquet_columns, write_parquet

OPENACC_URL = "https://jeodpp.jrc.ec.europa.eu/ftp/jrc-opendata/TransportExpData/JRCDBT0001/LATEST/"
CREDIT = "OpenACC: European Commission, Joint Research Centre; Makridis et al. (2021); CC BY 4.0."


@dataclass(frozen=True)
class Run:
    file: str  # below the URL
    fold: int
    label: str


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
RUNS = tuple(
    Run(f"{series}{number}.csv", fold, HDV if number in human else AV)
    for series, (folds, human) in _SERIES.items()
    for fold, numbers in enumerate(folds)
    for number in numbers
)
_MEASURED = ["t", "speed", "leader_speed", "gap"]
_COLUMNS = ["site", "recording", "vehicle", "make", *_MEASURED]
_BENCHMARK = OutputKind(
    "the benchmark as 'svbrd fetch' writes it",
    lambda path: parquet_columns(path) == [*_COLUMNS, "label", "fold"],
    is_data=True,
)


def fetch_openacc(
    out: AnyPath = "openacc.parquet",
    url: str | None = None,
    progress: Progress = silent,
    *,
    force: bool = False,
) -> pd.DataFrame:
    """Write the benchmark, with its folds, as one Parquet table and return it.

    `url` names a mirror of the JRC's folder. Downloads are kept, so a second call goes on from
    where the first stopped.
    """
    path, url = Path(out), (url or OPENACC_URL).rstrip("/") + "/"
    if path.suffix.lower() != ".parquet":
        raise InputError(f"Cannot write {path}: its name must end in .parquet.")
    if not url.startswith(("https://", "http://")):
        raise InputError(f"{url} is not an http or https address.")
    check_output(path, _BENCHMARK, force=force)
    # By address, so that a mirror's files are never taken for the JRC's.
    folder = cache_folder("openacc") / sha256(url.encode()).hexdigest()[:8]
    pooch.get_logger().setLevel(logging.WARNING)
    tables = []
    for done, run in enumerate(RUNS):
        progress("Downloading OpenACC", done, len(RUNS))
        tables.append(_followers(_download(url, run.file, folder), run))
    progress("Downloading OpenACC", len(RUNS), len(RUNS))
    table = pd.concat(tables, ignore_index=True)
    write_parquet(table, path)
    return table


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


def _followers(path: Path, run: Run) -> pd.DataFrame:
    """The rows in which a vehicle's speed, its leader's and the gap were all measured."""
    try:
        reading = read_file(path, {})
        if reading.format != "OpenACC":
            raise InputError(f"It is a {reading.format}.")
    except InputError as error:
        path.unlink()  # such as a network's sign-in page, which must not stay in the cache
        raise InputError(f"What came for {run.file} is not an OpenACC file. {error}") from error
    rows = reading.rows[_COLUMNS]
    return rows.dropna(subset=_MEASURED).round(3).assign(label=run.label, fold=run.fold)
