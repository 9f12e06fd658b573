"""A table as a file has it, finding its header, and reading one from a workbook or Parquet."""

import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
import pyarrow as pa

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.readers import cells, files
from svbrd.trajectories.readers.cells import Cells, clean_name, is_number
from svbrd.trajectories.readers.units import bare_name, is_unit
from svbrd.trajectories.table import cell_text

SAMPLE_ROWS = 60  # the header must be among them


@dataclass(frozen=True)
class RawTable:
    """Cells under the file's own headers, before any column has a role or a unit."""

    table: pa.Table  # columns without a header are "1", "2", ...
    above: Sequence[Sequence[str]] = ()  # the rows before the header
    sheet: str = ""  # its name in a workbook
    dropped: Counter[str] = field(default_factory=Counter)
    decimal: str = ""  # the mark that its floats had in a text file

    def __len__(self) -> int:
        return int(self.table.num_rows)

    @cached_property
    def names(self) -> list[str]:
        return [clean_name(header) for header in self.table.column_names]

    @property
    def headerless(self) -> bool:
        return self.names == [str(i + 1) for i in range(len(self.names))]

    def spelling(self, name: str) -> str | None:
        """How the table spells a cleaned name, if it has it: xvelocity may be x_velocity."""
        alike = (own for own in self.names if own.replace("_", "") == name.replace("_", ""))
        return name if name in self.names else next(alike, None)

    def has(self, *names: str) -> bool:
        return all(map(self.spelling, names))

    def __getitem__(self, name: str) -> Cells:
        """A column by its cleaned name; all missing if there is none."""
        own = self.spelling(name)
        return self.table.column(self.names.index(own)) if own else pa.nulls(len(self))

    def with_column(self, name: str, values: Any) -> "RawTable":
        """The table with a column added, or put in place of the one with that cleaned name."""
        others = self.table.select([i for i, other in enumerate(self.names) if other != name])
        column = cells.from_values(pd.Series(values))
        return replace(self, table=others.append_column(name, column))

    def numbers(self, *names: str) -> dict[str, Floats]:
        return cells.numbers({name: self[name] for name in names}, self.decimal)


def find_header(
    rows: Sequence[Sequence[str]], known: Collection[str]
) -> tuple[list[str], int, int]:
    """The header among a file's first rows, the row it is in, and the row that data starts in.

    `known` holds cleaned names, which tell the header from the title lines above it.
    """
    filled = [[cell for cell in row if cell] for row in rows]
    if not any(filled):
        raise files.NotTracks("It is empty.")
    files.check_shape(1, max(map(len, rows)))
    usual = median(len(row) for row in filled if row)
    best, best_score, data = None, -1, None
    for i, row in enumerate(filled):
        wide = 2 * len(row) > usual
        if data is not None and (best_score > 1 or i > data + 10):
            break
        score = sum(bare_name(cell) in known for cell in set(row))
        numeric = any(map(is_number, row))
        could_be = score > 1 or (wide and not numeric and (score > 0 or data is None))
        if could_be and score > best_score:
            best, best_score = i, score
        elif (
            numeric and data is None and (len(row) >= usual or (wide and all(map(is_number, row))))
        ):
            data = i
    if best is None:
        start = data or 0
        return [str(i + 1) for i in range(len(rows[start]))], start, start
    header = list(rows[best])
    below = filled[best + 1] if best + 1 < len(rows) else []
    if below and not any(map(is_number, below)) and 2 * sum(map(is_unit, below)) > len(below):
        units = [unit.strip("()[] -") for unit in rows[best + 1]]
        pairs = zip_longest(header, units, fillvalue="")
        return [f"{name} ({unit})" if unit else name for name, unit in pairs], best, best + 2
    return header, best, best + 1


def from_rows(rows: Sequence[Sequence[Any]], known: Collection[str], sheet: str = "") -> RawTable:
    """A table from rows of Python values, in which an empty cell is "". Rows may stop short."""
    sample = [[cell_text(cell).strip() for cell in row] for row in rows[:SAMPLE_ROWS]]
    header, at, start = find_header(sample, known)
    body = [row for row in rows[start:] if any(cell != "" for cell in row)]
    files.check_shape(len(body), max(map(len, body), default=0), files.PIECE_CELLS)
    columns = [
        cells.from_values([None if cell == "" else cell for cell in column])
        for column in zip_longest(*body, fillvalue="")
    ]
    columns += [pa.nulls(len(body))] * (len(header) - len(columns))
    return RawTable(under_header(columns, header), sample[:at], sheet)


def under_header(columns: Sequence[Cells], header: Sequence[str]) -> pa.Table:
    """Columns under their names, without those that have none: an index, a trailing separator."""
    if any(len(cells.text(column).categories) for column in columns[len(header) :]):
        raise InputError(
            f"Its rows have more fields than the {len(header)} in its header. "
            "If numbers have decimal commas, save it with semicolons between the fields."
        )
    named = [i for i, name in enumerate(header[: len(columns)]) if clean_name(name)]
    return pa.table([columns[i] for i in named], names=[header[i] for i in named])


def read_binary(path: Path, known: Collection[str], limit: int) -> list[RawTable]:
    """The tables of a Parquet file or workbook of at most `limit` bytes; none of any other file."""
    if not path.is_file():
        raise InputError("It is not a regular file." if path.exists() else "There is no such file.")
    files.check_size(path.stat().st_size, limit)
    with path.open("rb") as file:
        start = file.read(4)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return _read_workbook(path, known)
    return [_read_parquet(path)] if start == b"PAR1" else []


def _read_workbook(path: Path, known: Collection[str]) -> list[RawTable]:
    """The sheets of an Excel or OpenDocument workbook that have any cells."""
    from python_calamine import CalamineError, load_workbook

    files.check_size(path.stat().st_size, files.WHOLE_BYTES)
    tables = []
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            files.check_size(size, files.WHOLE_BYTES, "Unpacked, it")
        with path.open("rb") as file:
            book = load_workbook(file)
        for name in book.sheet_names:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            if any(str(cell).strip() for row in rows[:1] for cell in row):
                tables.append(from_rows(rows, known, name))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"It is not a workbook that can be opened ({error}). If it is an archive, unpack it."
        ) from error
    if not tables:
        raise files.NotTracks("It is empty.")
    return tables


def _read_parquet(path: Path) -> RawTable:
    """The columns that hold single values."""
    from pyarrow import parquet

    try:
        with path.open("rb") as file:
            about = parquet.read_metadata(file)
            files.check_shape(about.num_rows, about.num_columns)
            schema = about.schema.to_arrow_schema()
            flat = [field for field in schema if not pa.types.is_nested(field.type)]
            text = [field.name for field in flat if "string" in str(field.type)]
            reader = parquet.ParquetFile(file, metadata=about, read_dictionary=text)
            table = reader.read([field.name for field in flat], use_threads=about.num_rows > 99_999)
            table.validate(full=True)
            return RawTable(table)
    except (pa.ArrowException, OSError, UnicodeError, KeyError) as error:
        if isinstance(error, MemoryError) or "worker thread" in str(error):
            raise MemoryError from error
        raise InputError(
            f"It is a broken or unfinished Parquet file: {str(error)[:200]}"
        ) from error
