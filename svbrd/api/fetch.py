"""Downloading the benchmark."""

from pathlib import Path

import pandas as pd

from svbrd.errors import InputError
from svbrd.eval.benchmark import COLUMNS, OPENACC_URL, download_benchmark
from svbrd.files import AnyPath
from svbrd.outputs import OutputKind, check_output
from svbrd.progress import Progress, silent
from svbrd.trajectories.writers import parquet_columns, write_parquet

_BENCHMARK = OutputKind(
    "the benchmark as 'svbrd fetch' writes it",
    lambda path: parquet_columns(path) == COLUMNS,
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
    table = download_benchmark(url, progress)
    write_parquet(table, path)
    return table
