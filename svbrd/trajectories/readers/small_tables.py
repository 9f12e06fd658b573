"""Small tables as people save them: labels, boxes, calibration points."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from svbrd.errors import InputError
from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.delimited import read_rows
from svbrd.trajectories.readers.files import SMALL_TABLE_BYTES, naming, open_text, signature
from svbrd.trajectories.readers.raw_table import (
    WORKBOOK_SIGNATURES,
    RawTable,
    from_rows,
    read_parquet,
    read_workbook,
)


def read_table(
    path: Path, names: Collection[str] = (), numbers: Collection[str | int] = ()
) -> pd.DataFrame:
    """A table in any format, with headers in snake_case: "1", "2" and so on if it has none.

    `names` are headers to expect: they tell the header from title lines, and pick the sheet.
    Columns in `numbers`, by name or position, are floats, and all others trimmed strings. Empty
    cells are missing.
    """
    known = {*names, *(name for name in numbers if isinstance(name, str))}
    with naming(path):
        start = signature(path, SMALL_TABLE_BYTES)
        if start.startswith(b"PAR1"):
            raw = read_parquet(path)
        elif start.startswith(WORKBOOK_SIGNATURES):
            raw = max(read_workbook(path, known), key=lambda raw: len(known & {*raw.names}))
        else:
            with open_text(path, SMALL_TABLE_BYTES) as file:
                raw = from_rows(read_rows(file), known)
        spelled = {raw.spelling(name): name for name in known - {*raw.names}}
        raw = RawTable(raw.table.rename_columns([spelled.get(name, name) for name in raw.names]))
        for name in known:
            if raw.names.count(name) > 1:
                raise InputError(f"It has two columns named '{name}'.")
        numeric = [name for i, name in enumerate(raw.names) if name in numbers or i in numbers]
        floats = raw.numbers(*numeric)
    return pd.DataFrame(
        {n: floats[n] if n in floats else cells.text(raw[n]).astype("str") for n in raw.names}
    )
