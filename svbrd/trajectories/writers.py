"""Writing track tables and other tables. Every file appears whole or not at all."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from svbrd.errors import InputError
from svbrd.files import replacing
from svbrd.outputs import OutputKind
from svbrd.trajectories.summaries import summary_lines
from svbrd.trajectories.table import IDS, Tracks
from svbrd.wording import CONTROL, escaped

SUFFIXES = (".parquet", ".csv", ".jsonl")
# Text that a spreadsheet would run gets an apostrophe before it. So does such text that already
# has some, so that a reader can always take one off.
FORMULA = r"(?:['\s]*[=+\-@]|'*[\t\r])"
_NEGATIVE = r"^-\d+(\.\d+)?$"


def write_tracks(tracks: Tracks, path: Path) -> None:
    """Write Parquet, CSV or JSON summaries, by the suffix. Each reads back as the same tracks."""
    suffix = track_suffix(path)
    if suffix == ".csv":
        write_csv(tracks.rows, path)
    elif suffix == ".parquet":
        write_parquet(tracks.rows, path)
    else:
        with replacing(path) as scratch, scratch.open("wb") as file:
            file.writelines(summary_lines(tracks))


def parquet_columns(path: Path) -> list[str]:
    """The columns of a Parquet file as `write_parquet` leaves it; none for any other file."""
    from pyarrow import parquet

    try:
        found = parquet.read_metadata(path)
    except (pa.ArrowException, OSError):
        return []
    return [] if found.metadata else list(found.schema.names)


def _is_derived_table(path: Path, column: str = "t") -> bool:
    """True if `write_tracks` wrote it with this column, and not for `extract`."""
    clip = re.sub(r"(tracks\.parquet|summaries\.jsonl)$", "rejected.csv", path.name)
    if clip != path.name and path.with_name(clip).exists():
        return False
    with path.open("rb") as file:
        line = file.readline(1 << 26).decode(errors="replace")
    columns = parquet_columns(path) or line.strip().replace('"', "").split(",")
    if line.startswith('{"svbrd_summary":'):
        return f'"{column}":' in line
    return columns[:5] == [*IDS, "t"] and {column, "accel", "jerk"} <= {*columns}


TRACK_TABLE = OutputKind(
    "a track table as 'svbrd convert' writes it",
    lambda path: _is_derived_table(path) and not _is_derived_table(path, "style"),
    True,
)
STYLED_TRACKS = OutputKind(
    "a track table from 'svbrd style'", lambda path: _is_derived_table(path, "style"), True
)


def track_suffix(path: Path) -> str:
    """The suffix of a path that tracks can be written to."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write {path}: its name must end in .parquet, .csv or .jsonl.")
    return path.suffix.lower()


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    from pyarrow import parquet

    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    repetitive = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
    with replacing(path) as scratch, scratch.open("wb") as file:
        # Without Arrow's own schema, other programs get plain strings and not categoricals.
        parquet.write_table(table, file, use_dictionary=repetitive, store_schema=False)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV in which no text becomes a spreadsheet formula or a terminal's code."""
    header, plain_header = _without_formulas(pd.Index(frame.columns))
    columns, plain = [], True
    for _, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            columns.append(pa.array(column, from_pandas=True))
        else:
            coded = isinstance(column.dtype, pd.CategoricalDtype)
            text, plain_text = _without_formulas(column.cat.categories if coded else column)
            if coded:
                codes = column.cat.codes.to_numpy()
                text = pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), text)
            columns.append(text)
            plain &= plain_text
    options = pyarrow.csv.WriteOptions(
        batch_size=16_384,
        quoting_header="none" if plain_header else "needed",
        quoting_style="none" if plain else "needed",  # Arrow's "needed" quotes all text
    )
    with replacing(path) as scratch, scratch.open("wb") as file:
        pyarrow.csv.write_csv(pa.table(columns, names=header.to_pylist()), file, options)


def _without_formulas(values: "pd.Index[str] | pd.Series[str]") -> tuple[pa.Array, bool]:
    """Values as text that is no formula, and whether all of it can go without quotes."""

    def has(pattern: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())

    text = pa.table({"text": values.astype("str").array})["text"].combine_chunks()
    if has(CONTROL):
        text = pa.array([cell and escaped(cell) for cell in text.to_pylist()], text.type)
    if has(f"^{FORMULA}"):
        quoted = pc.replace_substring_regex(text, f"^({FORMULA})", r"'\1", max_replacements=1)
        text = pc.if_else(pc.match_substring_regex(text, _NEGATIVE), text, quoted)
    return text, not has('[,;"\t\r\n]')
