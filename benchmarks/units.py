"""How often a wrong unit under svbrd's own column names stops reading, and SI units do not.

SVBRD_TEST_DATA=... python -m benchmarks.units

It rewrites the table in docs/data.md.
"""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from docs.generate import rewrite, table
from svbrd.errors import InputError
from svbrd.trajectories.preparation.prepare import resampled
from svbrd.trajectories.source import Source, read

SPEEDS = ["speed", "leader_speed", "vx", "vy"]
LENGTHS = ["gap", "x", "y", "length", "leader_length"]
FOOT, MPH = 0.3048, 0.44704
UNITS = {  # of speeds and of lengths
    "SI": (1, 1),
    "km/h": (1 / 3.6, 1),
    "mph": (MPH, 1),
    "feet": (FOOT, FOOT),
    "mph and feet": (MPH, FOOT),
}
COLUMNS = {
    "all": [*SPEEDS, *LENGTHS],
    "speed and gap": ["speed", "gap"],
    "speed": ["speed"],
    "positions": ["x", "y"],
}
FORMATS = ("formats/argoverse2", "formats/cats", "formats/historic", "formats/ngsim-portal")
FORMATS += ("formats/ultra-av", "openacc/original", "ngsim")
DRONE = ["t=1:30fps", "vehicle=2", "x=3:0.09m", "y=4:-0.09m"]


def data_sets(data: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each site of the corpus and each sample of a format, as recorded and in SI units."""
    for name in ("openacc/benchmark.parquet", "sites/following.parquet"):
        yield from (
            (str(site), rows) for site, rows in pd.read_parquet(data / name).groupby("site")
        )
    sources = {name: Source([data / name]) for name in FORMATS}
    for name, source in (sources | {"signals": Source([data / "signals"], columns=DRONE)}).items():
        yield name, pd.concat(part.rows for part in read(source)[0]).astype({"recording": str})


def in_units(rows: pd.DataFrame, columns: list[str], unit: str) -> pd.DataFrame:
    speed, length = UNITS[unit]
    scaled = {n: rows[n] / (speed if n in SPEEDS else length) for n in columns if n in rows}
    return rows[["recording", "vehicle", "t"]].assign(**scaled).round(3)


def stops(rows: pd.DataFrame) -> bool:
    try:
        for recorded in read(rows)[0]:
            resampled(recorded.rows, 1.0)
    except InputError:
        return True
    return False


def cases(data: Path) -> Iterator[dict[str, object]]:
    for name, rows in data_sets(data):
        recordings = [part for _, part in rows.groupby("recording")]
        parts = [rows, *recordings[:: 1 + len(recordings) // 20]]
        for kind, columns in COLUMNS.items():
            if kind != "all" and not set(columns) <= set(rows):
                continue
            has_speeds = any(name in rows and name in columns for name in SPEEDS)
            for unit in UNITS if has_speeds else ("SI", "feet"):
                for part in parts if unit != "SI" else [rows, *recordings]:
                    stopped = stops(in_units(part, columns, unit))
                    size = "whole" if part is rows else "one recording"
                    yield {
                        "data": name,
                        "columns": kind,
                        "size": size,
                        "unit": unit,
                        "stops": stopped,
                    }


def main() -> None:
    logging.getLogger("svbrd").setLevel(logging.ERROR)
    found = pd.DataFrame(cases(Path(os.environ["SVBRD_TEST_DATA"]) / "data"))
    told = found.groupby(["columns", "size", "unit"], sort=False)["stops"]
    told = told.agg(lambda stops: f"{stops.sum()} of {len(stops)}").unstack(sort=False).fillna("")
    rows = [(*case, *told.loc[case, list(UNITS)]) for case in told.index]
    rewrite("data.md", "units", table(("Columns", "Table", *UNITS), rows))


if __name__ == "__main__":
    main()
