"""Small tables as people save them: labels, boxes, calibration points."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from svbrd.errors import InputError
from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.delimited import read_rows
from svbrd.trajectories.readers.files import SMALL_TABLE_BYTES, naming, open_text
from svbrd.trajectories.readers.raw_table import RawTable, from_rows, read_binary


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
        if not (tables := read_binary(path, known, SMALL_TABLE_BYTES)):
            with open_text(path, SMALL_TABLE_BYTES) as file:
                tables = [from_rows(read_rows(file), known)]
        return as_frame(tables, known, numbers)


def as_frame(
    tables: list[RawTable], known: Collection[str], numbers: Collection[str | int] = ()
) -> pd.DataFrame:
    """The table that has most of the `known` columns, however it spells them."""
    raw = max(tables, key=lambda raw: sum(map(raw.has, known)))
    spelled = {raw.spelling(name): name for name in known if name not in raw.names}
    names = [spelled.get(name, name) for name in raw.names]
    if twice := [name for name in known if names.count(name) > 1]:
        raise InputError(f"It has two columns named '{twice[0]}'.")
    raw = RawTable(raw.table.rename_columns(names))
    floats = raw.numbers(*(name for i, name in enumerate(names) if name in numbers or i in numbers))
    return pd.DataFrame(
        {n: floats[n] if n in floats else cells.text(raw[n]).astype("str") for n in raw.names}
    )
