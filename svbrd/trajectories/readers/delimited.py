"""Text tables, whatever their separator, decimal mark and title lines."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, pairwise
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from svbrd.errors import InputError
from svbrd.threads import map_ahead
from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.cells import Cells, is_number
from svbrd.trajectories.readers.files import HEAD, NotTracks
from svbrd.trajectories.readers.raw_table import SAMPLE_ROWS, RawTable, find_header, under_header
from svbrd.trajectories.readers.units import bare_name
from svbrd.trajectories.writers import FORMULA

BLOCK = 1 << 21  # characters that one thread parses at a time
ROW_PER_VEHICLE = (
    "It has one row per vehicle, as pNEUMA and DataFromSky write. If each row holds a whole track, "
    "reshape it to one row per vehicle and instant."
)
_MAX_THREADS = 8
_ESCAPED = re.compile(f"^'({FORMULA})")  # the apostrophe that keeps text from being a formula
_DIGITS = re.compile(r"[-+\u2212]?\.?\d[-+\d.,:/ \u00a0eETZ]*")  # a number, time or date
_CODE = re.compile(r"0\d+")  # such as 007
_NO_VALUE = {*cells.MISSING, "NA", "N/A", "NaN", "NULL", "None", "inf", "Inf"}
_RAGGED = "more or fewer fields than the header"
_MAX_RAGGED = 0.01  # share of rows; more than a cut-off last line or a stray note


def read_rows(file: TextIO) -> list[list[str]]:
    """Every row of a small table, as strings."""
    lines = file.readlines()
    rows = _split(lines, separator_of(lines[:SAMPLE_ROWS]))
    return [[_ESCAPED.sub(r"\1", c) if c[:1] == "'" else c for c in row] for row in rows]


def read_delimited(
    file: TextIO, suffix: str, known: Collection[str], ids: Collection[str]
) -> RawTable:
    """A table of measurements, of any size.

    `known` holds the names that mark its header, and `ids` those that stay text: 007 is not 7.
    """
    lines = list(islice(io.StringIO(file.read(HEAD), newline=""), SAMPLE_ROWS + 1))
    cut_short = bool(file.read(1))
    if cut_short and len(lines) == 1:
        raise NotTracks(f"Its first line is over the limit of {HEAD:,} characters.")
    separator = separator_of(lines)
    _refuse_row_per_vehicle(lines, separator, ids)
    rows = _split(lines[:-1] if cut_short else lines, separator)
    header, at, start = find_header(rows, known)
    names = list(map(bare_name, header))
    body = [row for row in rows[start:] if any(row)]
    if not body:
        return RawTable(under_header([pa.nulls(0)] * len(header), header), rows[:at])
    surely = suffix == ".csv" and sum(name in known for name in names) > 1
    if not surely and 2 * sum(map(_has_measurements, body)) < len(body):
        raise NotTracks("It is not a table of measurements.")
    width = Counter(map(len, body)).most_common(1)[0][0]
    width = len(header) if any(header[width:]) else width
    samples = list(zip(*(row for row in body if len(row) == width), strict=True))
    text = {i for i, sample in enumerate(samples) if _is_text(sample)}
    text |= {i for i, name in enumerate(names[:width]) if name in ids}
    digits = [cell for i, sample in enumerate(samples) if i not in text for cell in sample]

    file.seek(0)
    for _ in range(start):
        file.readline()
    if not separator:
        return RawTable(under_header(_read_aligned(file, text), header), rows[:at])
    decimal = _likely_decimal_mark(separator, [cell for cell in digits if "," in cell])
    columns, ragged = _read_separated(file, separator, decimal, width, text)
    dropped = +Counter({_RAGGED: ragged})
    return RawTable(under_header(columns, header), rows[:at], dropped=dropped, decimal=decimal)


def separator_of(lines: list[str]) -> str:
    """The character between fields; "" where columns are lined up with spaces."""
    from clevercsv import Detector

    sample = "".join(line[:1000].rstrip("\r\n") + "\n" for line in lines)
    if "\0" in sample:
        raise NotTracks(
            "It is in no format that svbrd reads. Unpack it if it is compressed, or save it as "
            "UTF-8 if it is text."
        )
    dialect = Detector().detect(sample, delimiters="\t;|,")
    return (dialect and dialect.delimiter) or ""


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """A row for each line: one that continues a quoted cell gives an empty row."""
    if not separator:
        return [re.findall(r"[^ \t\r\n]+", line) for line in lines]  # a no-break space is no gap
    rows: list[list[str]] = []
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            rows += [[]] * (reader.line_num - len(rows) - 1)
            rows.append(list(map(str.strip, row)))
    except csv.Error as error:
        raise InputError(f"It is not a table: {error}.") from error
    return rows


def _refuse_row_per_vehicle(lines: list[str], separator: str, ids: Collection[str]) -> None:
    rows = [line.split(separator) for line in lines if separator and line.strip()]
    for header, row in pairwise(rows):
        repeats = len(header) > 3 and len(row) > 2 * len(header) and bare_name(header[0]) in ids
        if repeats and 2 * sum(is_number(cell.strip()) for cell in row) > len(row):
            raise InputError(ROW_PER_VEHICLE)


def _has_measurements(row: list[str]) -> bool:
    return sum(map(bool, map(_DIGITS.fullmatch, row))) > 1


def _is_text(sample: tuple[str, ...]) -> bool:
    return any(cell[0].isalpha() or _CODE.fullmatch(cell) for cell in set(sample[::4]) - _NO_VALUE)


def _likely_decimal_mark(separator: str, with_commas: list[str]) -> str:
    """The mark to parse with. Cells that do not fit it stay text, for `cells.numbers` to judge."""
    if separator == ";":  # which spreadsheets write where the comma marks decimals
        return "," if any(is_number(cell, ",") for cell in with_commas) else "."
    return "," if any(is_number(c, ",") and not is_number(c, ".") for c in with_commas) else "."


def _read_separated(
    file: TextIO, separator: str, decimal: str, width: int, text: set[int]
) -> tuple[list[Cells], int]:
    """The columns of the rest of a file, and how many rows were skipped for their width."""
    names, ragged = [str(i) for i in range(width)], list[str]()
    types = {str(i): pa.dictionary(pa.int32(), pa.string()) for i in text}

    def skip(row: Any) -> str:
        if row.text.strip(f" \t`{separator}"):
            ragged.append(row.text[:1000])
        return "skip" if len(ragged) < 10_000 else "error"

    def parse(block: bytes) -> pa.Table:
        return arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
            arrow_csv.ParseOptions(delimiter=separator, invalid_row_handler=skip),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=types, decimal_point=decimal),
        )

    columns = [_GrowingColumn() for _ in names]
    threads, rows, fault = min(pa.cpu_count(), _MAX_THREADS), 0, None
    try:
        for table in map_ahead(parse, _blocks(file), threads, ahead=4 * threads):
            rows += len(table)
            for column, block in zip(columns, table.columns, strict=True):
                for piece in block.chunks:
                    column.append(piece)
    except pa.ArrowInvalid as error:
        fault = str(error)[:200]
    _refuse_open_quote(ragged, separator, width)
    if ragged and (fault or not rows or len(ragged) > max(2, _MAX_RAGGED * rows)):
        raise InputError(f"Many rows have {_RAGGED}, which has {width}: {ragged[0][:80]!r}")
    if fault:
        raise InputError(f"It is not a table: {fault}")
    return [_unescaped(c.whole(decimal), separator, width) for c in columns], len(ragged)


class _GrowingColumn:
    """A column that is parsed block by block. Joining Arrow's blocks would double its memory."""

    def __init__(self) -> None:
        self._pieces: list[Any] = []  # growing buffers of numbers, codes of text, or Arrow arrays
        self._words: dict[str, int] = {}

    def append(self, piece: Cells) -> None:
        if pa.types.is_dictionary(piece.type):
            words = self._words
            codes = [words.setdefault(word, len(words)) for word in piece.dictionary.to_pylist()]
            small = np.array(codes, np.min_scalar_type(-len(words) - 1))
            self._pieces.append(small.take(piece.indices.to_numpy()))
        elif cells.is_numeric(piece):
            values = piece.to_numpy(zero_copy_only=False)
            if not self._pieces or getattr(self._pieces[-1], "typecode", "") != values.dtype.char:
                self._pieces.append(array(values.dtype.char))
            self._pieces[-1].frombytes(values.data.cast("B"))
        else:
            self._pieces.append(piece)

    def whole(self, decimal: str) -> Cells:
        if self._words:
            codes = np.concatenate(self._pieces)
            return pa.DictionaryArray.from_arrays(codes, list(self._words), safe=False)
        arrays = [
            cells.from_values(np.asarray(piece)) if isinstance(piece, array) else piece
            for piece in self._pieces
        ]
        return cells.joined(arrays or [pa.nulls(0)], decimal)


def _blocks(file: TextIO) -> Iterator[bytes]:
    """The rest of a file as UTF-8, cut at line ends that are not inside quotes."""
    while block := file.read(BLOCK):
        lines = [block, file.readline(BLOCK)]
        quotes = sum(line.count('"') for line in lines if '"' in line)
        while quotes % 2 and len(lines) < 1000:
            lines.append(file.readline(HEAD))
            quotes += lines[-1].count('"')
        yield "".join(lines).encode()


def _read_aligned(file: TextIO, text: set[int]) -> list[Cells]:
    """Columns lined up with spaces, which Arrow cannot split."""
    types = dict.fromkeys(text, "str")
    try:
        frame = pd.read_csv(
            file, sep=r"\s+", header=None, dtype=types, quoting=csv.QUOTE_NONE, low_memory=False
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError, OverflowError) as error:
        raise InputError(f"Some rows have {_RAGGED}. {str(error).strip()[-60:]}") from error
    return [cells.from_values(column) for _, column in frame.items()]


def _unescaped(column: Cells, separator: str, width: int) -> Cells:
    """A column without the apostrophes that keep text from being a formula."""
    values = column.dictionary if isinstance(column, pa.DictionaryArray) else column
    if (
        not cells.is_text(values)
        or not pc.any(pc.match_substring_regex(values, "^'|[\r\n]")).as_py()
    ):
        return column
    _refuse_open_quote(values.drop_null().to_pylist(), separator, width)
    return pc.replace_substring_regex(
        column.cast(pa.string()), _ESCAPED.pattern, r"\1", max_replacements=1
    )


def _refuse_open_quote(texts: list[str], separator: str, width: int) -> None:
    for text in texts:
        if re.search("[\r\n]", text) and text.count(separator) >= max(2, width - 1):
            raise InputError(f"A quote is never closed, and takes in later rows: {text[:60]!r}")
