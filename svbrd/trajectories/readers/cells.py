"""Columns of cells, as people type them, to floats and categorical text."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Floats, changes
from svbrd.trajectories.readers.files import plain_text
from svbrd.trajectories.table import Text, cell_text, coded

Cells: TypeAlias = Any  # a column as the file has it: an Arrow array, chunked or not
MISSING = ("", "-", "--", "?", "na", "n/a", "nan", "-nan", "null", "none", "nat", "<na>")
_NO_NUMBER = r"(?i)^(" + "|".join(map(re.escape, MISSING)) + r"|#.*|[-+]?(inf|infinity|∞))$"
_FORMS = {
    mark: rf"^[-+]?((\d+|[1-9]\d{{0,2}}(\{group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?$"
    for mark, group in (".,", ",.")
}
_PLAIN = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?", re.ASCII)
_WHOLE = re.compile(r"-?\d+\.0+|nan|NaN")


@lru_cache(maxsize=4096)
def clean_name(header: str) -> str:
    """A column's name without its case, spaces and punctuation: ` Leader Speed` is leader_speed."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).lower()).strip("_")


def is_number(cell: str, marks: str = ".,") -> bool:
    """Whether a cell is a number with one of these decimal marks."""
    return any(re.match(_FORMS[mark], cell, re.ASCII) for mark in marks)


def is_text(column: Cells) -> bool:
    kind = getattr(column.type, "value_type", column.type)
    return kind in (pa.string(), pa.large_string()) and not pa.types.is_nested(column.type)


def is_numeric(column: Cells) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def from_values(values: Collection[Any]) -> Cells:
    """A column from Python values: text if they are of mixed kinds."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if pd.isna(v) is True else cell_text(v) for v in values], pa.string())


def joined(pieces: Sequence[Cells], decimal: str = ".") -> Cells:
    """Arrays end to end. If their types differ, they become floats or else text."""
    given = [piece for piece in pieces if piece.type != pa.null()] or pieces
    kind = given[0].type
    if any(piece.type != kind for piece in given):
        kind = pa.float64() if all(map(is_numeric, given)) else pa.string()
    cast = [piece.cast(kind, safe=False) for piece in pieces]
    for i, piece in enumerate(pieces):
        if is_numeric(piece) and kind == pa.string():
            cast[i] = pc.replace_substring(cast[i], ".", decimal)
    return pa.chunked_array(cast)


def numbers(columns: Mapping[str, Cells], decimal: str = "") -> dict[str, Floats]:
    """Columns of one table as floats. They share a decimal mark, so one can settle another's.

    `decimal` is the mark that the columns which are floats already were parsed with.
    """
    typed = {name: _tidy_digits(column) for name, column in columns.items() if is_text(column)}
    mark = _decimal_mark(
        typed, decimal if any(c.type == "double" for c in columns.values()) else ""
    )
    result = {}
    for name, column in columns.items():
        if name in typed:
            column = pc.replace_substring(typed[name], "," if mark == "." else ".", "")
            column = pc.replace_substring(column, mark, ".")
        try:
            result[name] = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise InputError(f"Column '{name}' holds {column.type}, not numbers.") from error
    return result


def _tidy_digits(column: Cells) -> Cells:
    cells = pc.utf8_trim_whitespace(pc.utf8_normalize(column.cast(pa.large_string()), "NFKC"))
    cells = pc.replace_substring(cells, "\u2212", "-")
    cells = pc.replace_substring_regex(cells, "[ '\u2019](\\d{3})", r"\1")
    cells = pc.replace_substring_regex(cells, "(?i)^true$", "1")
    cells = pc.replace_substring_regex(cells, "(?i)^false$", "0")
    return pc.if_else(pc.match_substring_regex(cells, _NO_NUMBER), None, cells)


def _decimal_mark(columns: Mapping[str, Cells], elsewhere: str) -> str:
    def first_unlike(*patterns: str) -> str | None:
        for name, cells in columns.items():
            row = pc.index(pc.match_substring_regex(cells, "|".join(patterns)), False).as_py()
            if row >= 0:
                return f"Column '{name}' has {cells[row].as_py()[:40]!r} in data row {row + 1:,}"
        return None

    not_point = first_unlike(_FORMS["."]) or ("Others have commas" if elsewhere == "," else None)
    with_comma = first_unlike("^[^,]*$")
    if not with_comma and not not_point:
        return "."
    not_comma = first_unlike(_FORMS[","]) or ("Others have points" if elsewhere == "." else None)
    if not_point and not_comma:
        if junk := first_unlike(*_FORMS.values()):
            raise InputError(f"{junk}, which is not a number. Correct it or empty the cell.")
        raise InputError(f"Decimal commas and points are mixed. {not_point}. {not_comma}.")
    if not_point or not_comma:
        return "," if not_point else "."
    raise InputError(
        f"{with_comma}, where the comma could mark decimals or thousands. "
        "Save the file with decimal points and no thousands separator."
    )


def text(column: Cells) -> Text:
    """A column as trimmed text, with empty cells missing."""
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        return repeated(None, len(column))
    column = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    codes = (column.indices.fill_null(-1) if column.null_count else column.indices).to_numpy()
    used = np.zeros(len(column.dictionary) + 1, dtype=bool)  # filtering keeps the old values
    used[codes[changes(codes)]] = True
    values = zip(column.dictionary.to_pylist(), used.tolist(), strict=False)
    names = [_trimmed(value) if use else None for value, use in values]
    if all(_WHOLE.fullmatch(name) for name in names if name):  # ids that went through floats
        names = [name and name.partition(".")[0] for name in names]
    return coded(codes, names)


def _trimmed(value: object) -> str | None:
    if isinstance(value, str):  # a table may have a million ids, and nearly all are ASCII
        return (value.strip() if value.isascii() else plain_text(value)) or None
    return None if value is None or value != value else cell_text(value)


def renamed(column: Text, rename: Callable[[str], str | None]) -> Text:
    """A column with each distinct value rewritten. None makes it missing."""
    return coded(column.codes, [rename(name) for name in column.categories.tolist()])


def repeated(name: str | None, rows: int) -> Text:
    return coded(np.zeros(rows, np.int8), [name])


def carried(column: Cells) -> Any:
    """A column with no role, typed by its values so that every file format gives the same."""
    if not is_numeric(column):
        words = text(column)
        names = words.categories.tolist()
        if all(name.lower() in ("true", "false") for name in names):
            return renamed(words, str.lower)
        if not all(map(_PLAIN.fullmatch, names)):
            return words
        column = from_values(np.array([*map(float, names), np.nan])[words.codes])
    try:
        column = column.cast(pa.int64())
    except pa.ArrowInvalid:
        column = column.cast(pa.float64(), safe=False)
    return column.to_numpy(zero_copy_only=False)
