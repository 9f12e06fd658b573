"""Telling a file's format from its content, and reading it."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from svbrd.errors import InputError
from svbrd.trajectories.readers import cells, files
from svbrd.trajectories.readers.columns import FileRows, read_columns
from svbrd.trajectories.readers.delimited import ROW_PER_VEHICLE, read_delimited
from svbrd.trajectories.readers.files import NoRows, NotTracks, stem_of
from svbrd.trajectories.readers.json_tracks import read_json
from svbrd.trajectories.readers.published import cats, ngsim, openacc, sumo, traffic
from svbrd.trajectories.readers.published.layout import Layout
from svbrd.trajectories.readers.raw_table import RawTable, read_binary
from svbrd.trajectories.readers.roles import ALIASES, ROLES, Options, columns_named
from svbrd.trajectories.signals import TEXT_COLUMNS
from svbrd.trajectories.table import stacked

_LAYOUTS = (*traffic.LAYOUTS, cats.ULTRA_AV, sumo.FCD)
# Formats that no layout can declare, and that take no --column. Each gives None for other tables.
_PARSED = (openacc.read_openacc, ngsim.read_ngsim, cats.read_cats, cats.read_historic)
_IDS = {name for role in TEXT_COLUMNS for name in (role, *ALIASES.get(role, ()))}
_IDS |= {name for layout in _LAYOUTS for role in TEXT_COLUMNS for name in layout.spellings(role)}
_IDS |= {"vehicle_type", "person_type"}
_KNOWN = {*ROLES, *_IDS, *ngsim.NAMES}.union(*ALIASES.values())
_KNOWN |= {name for layout in _LAYOUTS for role in ROLES for name in layout.spellings(role)}
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')


@np.errstate(all="ignore")  # a cell may hold any number; `prepare` drops those that are absurd
def read_file(path: Path, choices: Options) -> FileRows:
    """A file's trajectories. `choices` apply to a table that has any column which they name."""
    chosen = {role: cells.clean_name(name) for role, (name, _) in choices.items() if name}
    tables, json_shape = _raw_tables(path, chosen)
    tables = [raw for raw in tables if len(raw)]
    read = tables and (_as_chosen if chosen else _recognised)(tables, path, choices)
    if not read or read.rows.empty:
        raise NoRows("It has a header but no rows.")
    if json_shape and not read.by_options:
        by_file = read.named_after_file or "paper" in json_shape
        return replace(read, format=json_shape, named_after_file=by_file)
    return read


@np.errstate(all="ignore")
def read_frame(frame: pd.DataFrame) -> FileRows:
    """A DataFrame, by the same rules as a file."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(drop=any(name in frame for name in frame.index.names))
    columns = [cells.from_values(column) for _, column in frame.items()]
    raw = RawTable(pa.table(columns, names=[str(name) for name in frame.columns]))
    if not len(raw):
        raise InputError("It has no rows.")
    return _recognised([raw], Path("table"), {})


def _raw_tables(path: Path, chosen: Mapping[str, str]) -> tuple[list[RawTable], str]:
    """The tables in a file and, if it is JSON, the name of its shape."""
    known = _KNOWN | {name for name in chosen.values() if not name.isdigit()}
    ids = _IDS | {name for role, name in chosen.items() if role in TEXT_COLUMNS}
    if tables := read_binary(path, known, files.TABLE_BYTES):
        return tables, ""
    suffix = files.unpacked_name(path).suffix.lower()
    with files.open_text(path) as file:
        start = file.read(4096)
        file.seek(0)
        if re.match(r"\s*<[?!a-zA-Z]", start):
            return [sumo.read_fcd_xml(file.buffer)], ""
        if _JSON.match(start):
            raw, shape = read_json(file, stem_of(path))
            return [raw], shape
        if suffix == ".json" and start.lstrip().startswith(("`", "/", "#")):
            raise NotTracks("It is not valid JSON: it starts with a comment or a code fence.")
        return [read_delimited(file, suffix, known, ids)], ""


def _as_chosen(tables: list[RawTable], path: Path, choices: Options) -> FileRows:
    """By --column. A file with none of those columns, in a mixed folder, is read as usual."""
    if any(columns_named(choices, raw.table.column_names) for raw in tables):
        return _as_declared(tables, path, choices) or _by_roles(tables, path, choices)
    try:
        return _by_roles(tables, path, choices)
    except NotTracks as missing:
        try:
            return _recognised(tables, path, {})
        except InputError as error:
            raise type(error)(f"{missing} Without --column: {error}") from error


def _recognised(tables: list[RawTable], path: Path, choices: Options) -> FileRows:
    parsed = next(filter(None, (reader(tables, path) for reader in _PARSED)), None)
    return parsed or _as_declared(tables, path, choices) or _by_roles(tables, path, choices)


def _as_declared(tables: list[RawTable], path: Path, choices: Options) -> FileRows | None:
    if tables[0].has("vehicle", "t"):  # a track table, whatever other columns it carries
        return None
    layout = next((layout for layout in _LAYOUTS if layout.matches(tables[0])), None)
    return (layout.reader or Layout.read)(layout, tables[0], path, choices) if layout else None


def _has_a_row_per_vehicle(raw: RawTable) -> bool:
    ids = raw[next(filter(raw.has, ("vehicle", *ALIASES["vehicle"])), "vehicle")]
    # A logger's `id` may number its samples, and then it has a time in each row.
    timed = any(map(raw.has, ("t", *ALIASES["t"])))
    return 1 < len(raw) == len(cells.text(ids).categories) and not (timed and raw.has("id"))


def _by_roles(tables: list[RawTable], path: Path, choices: Options) -> FileRows:
    """Every sheet that holds trajectories. If there are several, each is a recording."""
    found, refusals = [], []
    for raw in tables:
        try:
            found.append((raw, read_columns(raw, stem_of(path), choices)))
        except InputError as refusal:
            if _has_a_row_per_vehicle(raw):  # a summary of each, or a track packed into each row
                refusals.append(NotTracks(ROW_PER_VEHICLE))
            elif isinstance(refusal, NotTracks):
                refusals.append(refusal)
            else:
                raise
    if not found:
        raise refusals[0]
    if len(found) == 1:
        return found[0][1]
    sheets = [read_columns(raw, f"{stem_of(path)}_{raw.sheet}", choices) for raw, _ in found]
    dropped = sum((sheet.dropped for sheet in sheets), Counter[str]())
    return replace(sheets[0], rows=stacked([sheet.rows for sheet in sheets]), dropped=dropped)
