"""A raw table to rows in the track table's names and units, by the roles of its columns."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from svbrd.errors import InputError
from svbrd.trajectories.readers import cells, clock
from svbrd.trajectories.readers.cells import Cells, clean_name
from svbrd.trajectories.readers.files import NoRows
from svbrd.trajectories.readers.labels import known_label, label_of
from svbrd.trajectories.readers.plausible import check_plausible, cross_checked
from svbrd.trajectories.readers.raw_table import RawTable
from svbrd.trajectories.readers.roles import ROLES, UNITS, Options, RoleColumn, assign_roles, to_si
from svbrd.trajectories.signals import AV, SIGNALS
from svbrd.trajectories.table import Text

_LIGHTS = {name: name for name in SIGNALS["signal"].values}
_LIGHTS |= {"r": "red", "g": "green", "y": "yellow", "amber": "yellow"}
_ABOUT_LEADER = ["leader", "gap", "headway", "inverse_ttc", "rel_speed"]
_ABOUT_LEADER += ["leader_speed", "leader_accel", "leader_length"]
_ROAD_USER = "object|obj|agent|actor|entity|(road|traffic)?(user|participant)"
_KIND = "type|class|cls|classification|kind|category|label"
_TYPE_HEADING = re.compile(  # without its underscores
    f"({_ROAD_USER}|track|vehicle|veh|v)?({_KIND}){{1,2}}(name)?|{_ROAD_USER}"
    "|(traffic|transport|travel)?mode"
)
# Words of a type, in English and as drone data sets in German, French and Spanish have them.
_NO_VEHICLE = re.compile(
    "(pedestrian|(bi)?cyclist|bicycle).*|(ped|person|walker|e?bike|biker|vru)(s|type)?"
    "|(cargo|hand)bike|people|walking|pedelec|escooter|skate(r|board|boarder)|wheelchair|stroller"
    "|animal|dog|barrier|(traffic)?cone|fu(ß|ss)g(ä|ae)nger|fahrrad|radfahrer|pi[eé]ton|v[eé]lo"
    "|peat[oó]n|ciclista|bicicleta"
)
_NO_VEHICLE_ALONE = re.compile(
    "(pedal_)?cycles?|e_scooter|scooter_driver|static|background|construction"
)
_MOTORISED = {
    "motor",
    "car",
    "carrier",
    "mover",
    "van",
    "truck",
    "bus",
    "driven",
}  # as in "people carrier"


@dataclass(frozen=True)
class FileRows:
    """One file's rows, in the track table's names and SI units; `lat` and `lon` in degrees."""

    format: str
    rows: pd.DataFrame
    dropped: Counter[str] = field(default_factory=Counter)
    # Whether its recordings are named after the file. If not, other files may hold more of them.
    named_after_file: bool = True
    by_options: bool = False  # read as --column said
    runs_known: bool = False  # the user or the format says what a recording is, so it is one run


def frame_of(columns: Mapping[str, Any]) -> pd.DataFrame:
    """A table from arrays, and from strings (or None) that hold for every row."""
    same = [name for name, value in columns.items() if value is None or isinstance(value, str)]
    constants = {name: cells.repeated(columns[name], len(columns["t"])) for name in same}
    return pd.DataFrame({**columns, **constants}, copy=False)


def read_columns(raw: RawTable, name: str, choices: Options) -> FileRows:
    """A table's rows. `name` is their recording, unless a column gives one."""
    roles = assign_roles(raw.table.column_names, choices)
    used = {place.position for place in roles.values()}
    spare = {i: heading for i, heading in enumerate(raw.names) if i not in used}
    types = [i for i, heading in spare.items() if _TYPE_HEADING.fullmatch(heading.replace("_", ""))]
    if "type" in choices or "jerk_noise" in roles:  # what svbrd wrote reads back whole
        types = [roles.pop("type").position] if "type" in roles else []
        spare = dict(sorted((spare | {i: raw.names[i] for i in types}).items()))
    table, dropped = _data_rows(raw.table, roles)
    table, others = _only_vehicles(table, types, roles, dropped)
    given = {role: table.column(place.position) for role, place in roles.items()}
    columns: dict[str, Any] = {"vehicle": "1"}
    if clock.is_clock(given["t"]):
        columns["t"] = clock.seconds(given.pop("t"))
    numeric = [role for role in given if role in UNITS]
    values = cells.numbers({roles[role].header: given[role] for role in numeric}, raw.decimal)
    for role in numeric:
        place = roles[role]
        factor = to_si(role, place.unit)
        columns[role] = values[place.header] if factor == 1 else values[place.header] * factor
    if "t" in numeric and roles["t"].unit is None:
        columns["t"] = clock.from_epoch(columns["t"])
    if "vx" in columns and not columns.keys() & {"speed", "x", "lat"}:
        columns["speed"] = np.hypot(columns["vx"], columns.get("vy", 0))
    text = {role: cells.text(given[role]) for role in given if role not in UNITS}
    for role in text:
        columns[role] = _standard_spelling(role, clean_name(roles[role].header), text)
    named_after_file = "recording" not in text or text["recording"].categories.empty
    if named_after_file:
        columns["recording"] = name

    for position, heading in spare.items():
        if _worth_carrying(heading, column := table.column(position)):
            while heading in columns or heading in ROLES:  # such as a `speed` that was set aside
                heading += "_given"
            columns[heading] = cells.carried(column)
    rows = frame_of(columns)
    if others and "leader" in rows:
        ahead = pd.MultiIndex.from_frame(rows[[*text.keys() & {"recording"}, "leader"]])
        about_leader = rows.columns.intersection(_ABOUT_LEADER)
        rows[about_leader] = rows[about_leader].mask(pd.Series(ahead.isin(others)), axis=0)
    measured = [role for role in ("t", "speed", "vx", "gap") if role in numeric]
    if all(roles[role].unit for role in measured):
        rows = rows.drop(columns="units_assumed", errors="ignore")
    elif "jerk_noise" not in roles and not cross_checked(rows):
        rows["units_assumed"] = cells.repeated("yes", len(rows))
    if len(rows) and "jerk_noise" not in roles:  # what svbrd wrote was checked when it was read
        check_plausible(rows, roles)
    kind = "table with --column" if choices else "track table"
    dropped += raw.dropped
    return FileRows(kind, rows, dropped, named_after_file, bool(choices), "recording" in choices)


def _data_rows(table: pa.Table, roles: Mapping[str, RoleColumn]) -> tuple[pa.Table, Counter[str]]:
    """Without empty rows, and without the headers of files that were pasted below the first."""
    t = table.column(roles["t"].position)
    dropped: Counter[str] = Counter()
    if cells.is_text(t):
        again = pc.equal(t.cast(pa.large_string()), roles["t"].header).fill_null(False)
        dropped["the header again"] = pc.sum(again).as_py() or 0
        table = table.filter(pc.invert(again))
    elif not t.null_count:
        return table, dropped
    empty = np.ones(len(table), dtype=bool)
    for place in roles.values():
        column = table.column(place.position)
        if cells.is_text(column):
            column = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
            column = pc.if_else(pc.equal(column, ""), None, column)
        empty &= column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
        if not empty.any():
            return table, +dropped
    return table.filter(~empty), +dropped


def _only_vehicles(
    table: pa.Table, types: list[int], roles: Mapping[str, RoleColumn], dropped: Counter[str]
) -> tuple[pa.Table, set[Any]]:
    """Without the rows that a column of `types` calls no vehicle; and the ids that are gone."""
    other = np.zeros(len(table), dtype=bool)
    for kinds in map(cells.text, filter(cells.is_text, map(table.column, types))):
        words = {known_label(kind) or clean_name(kind) for kind in kinds.categories}
        if len(words) == 2 and words & {"person", "people"} and words & {AV, "robot"}:
            continue  # it says who drives
        for kind in filter(_is_no_vehicle, kinds.categories):
            found = (kinds == kind) & ~other
            dropped[f"type {clean_name(kind)[:40]}, which is no vehicle"] += int(found.sum())
            other |= found
    if not other.any():
        return table, set()
    if other.all():
        raise NoRows("It holds only road users that are no vehicles, such as pedestrians.")
    named = {r: table.column(roles[r].position) for r in ("recording", "vehicle") if r in roles}
    ids = pd.DataFrame({role: cells.text(named[role]) for role in named}, range(len(table)))
    gone = set(ids[other].drop_duplicates().itertuples(index=False))
    left = set(ids[~other].drop_duplicates().itertuples(index=False))
    return table.filter(~other), gone - left


def _is_no_vehicle(kind: str) -> bool:
    words = clean_name(kind).split("_")
    named = any(map(_NO_VEHICLE.fullmatch, words)) and _MOTORISED.isdisjoint(words)
    return named or bool(_NO_VEHICLE_ALONE.fullmatch(clean_name(kind)))


def _worth_carrying(heading: str, column: Cells) -> bool:
    index = heading.startswith(("unnamed_", "index_level_")) or not heading
    return not index and not pa.types.is_nested(column.type) and column.null_count < len(column)


def _standard_spelling(role: str, heading: str, text: Mapping[str, Text]) -> Text:
    """A text column with svbrd's words for labels and lights, and R's `NA` as missing."""
    column = text[role]
    if role == "label":
        return cells.renamed(column, partial(label_of, column=heading))
    if role == "signal":
        return cells.renamed(column, _light)
    if role == "reference_point":
        return cells.renamed(column, lambda s: "front" if "front" in s.lower() else s)
    if role == "source":
        return cells.renamed(column, lambda s: "simulated" if s.lower() == "simulated" else s)
    if role in ("lane", "approach", "leader"):
        vehicles = text["vehicle"].categories if role == "leader" and "vehicle" in text else ()
        blanks = {name for name in ("NA", "NaN", "nan") if name not in vehicles}
        return cells.renamed(column, lambda name: None if name in blanks else name)
    return column


def _light(text: str) -> str | None:
    if clean_name(text) not in _LIGHTS and text.lower() not in cells.MISSING:
        raise InputError(
            f"The signal {text[:40]!r} is not red, green, yellow or unknown. If that column is "
            "no traffic light, pass --column signal= to set it aside."
        )
    return _LIGHTS.get(clean_name(text))
