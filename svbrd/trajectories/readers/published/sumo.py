"""SUMO's floating car data (--fcd-output), as XML, CSV or Parquet."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO
from xml.parsers import expat

import numpy as np
import pandas as pd
import pyarrow as pa

from svbrd.errors import InputError
from svbrd.progress import warn
from svbrd.trajectories.arrays import Floats, changes
from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.columns import FileRows
from svbrd.trajectories.readers.files import (
    TABLE_BYTES,
    WHOLE_BYTES,
    NotTracks,
    check_size,
    open_bytes,
    unpacked_name,
)
from svbrd.trajectories.readers.labels import known_label
from svbrd.trajectories.readers.plausible import VehicleSample
from svbrd.trajectories.readers.published.layout import Layout
from svbrd.trajectories.readers.raw_table import RawTable
from svbrd.trajectories.readers.roles import Options
from svbrd.trajectories.table import Text

_ATTRIBUTES = (
    *("id", "x", "y", "speed", "acceleration", "length", "type", "lane"),
    *("leaderID", "leaderSpeed", "leaderGap"),
)
_CAR_LENGTH = 5.0  # m; SUMO's default for its passenger class
_LANE_CHANGE = 1.5  # s either side of the instant at which SUMO moves a vehicle to the next lane
_ROWS_AT_ONCE = 100_000


def read_fcd_xml(file: BinaryIO) -> RawTable:
    """The XML as the table that SUMO writes when asked for CSV."""
    names = ["timestep_time", *(f"vehicle_{name}" for name in _ATTRIBUTES)]
    rows: list[tuple[str | None, ...]] = []
    tables: list[pa.Table] = []
    time: str | None = None

    def flush() -> None:
        columns = list(zip(*rows, strict=True)) or [()] * len(names)
        tables.append(pa.table([pa.array(column, pa.string()) for column in columns], names=names))
        rows.clear()

    def element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal time
        if tag == "vehicle":
            rows.append((time, *map(attributes.get, _ATTRIBUTES)))
        elif tag == "timestep":
            time = attributes.get("time")
            if len(rows) > _ROWS_AT_ONCE:
                flush()

    _parse(file, ("fcd-export",), element, TABLE_BYTES)
    flush()
    table = pa.concat_tables(tables)
    return RawTable(table.select([n for n in names if table[n].null_count < len(table)]))


def _parse(
    file: BinaryIO,
    roots: tuple[str, ...],
    element: Callable[[str, dict[str, str]], None],
    limit: int,
) -> None:
    """Call `element` with each tag and its attributes, if the document's root is among `roots`."""

    def root(tag: str, _: dict[str, str]) -> None:
        if tag not in roots:
            raise NotTracks(f"It is XML, but <{tag[:40]}> and not SUMO's <{roots[0]}>.")
        parser.StartElementHandler = element

    def doctype(*_: object) -> None:  # its entities could expand without end
        raise NotTracks("It is XML with a DOCTYPE, which SUMO's output does not have.")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.StartDoctypeDeclHandler = root, doctype
    try:
        while block := file.read(1 << 16):
            check_size(file.tell(), limit)
            parser.Parse(block)
        parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        kind = InputError if parser.StartElementHandler is element else NotTracks
        raise kind(f"It is broken or unfinished XML: {error}.") from error


def _read_sumo(layout: Layout, raw: RawTable, path: Path, choices: Options) -> FileRows:
    def text(name: str) -> Text:
        spellings = (f"vehicle_{name}", f"person_{name}", name)
        return cells.text(raw[next(filter(raw.has, spellings), name)])

    types, lanes, ids = text("type"), text("lane"), text("id")
    defined = _vehicle_types(path)
    classes = pd.Series(cells.renamed(types, lambda name: defined.get(name, ("", None))[0] or None))
    # A person is on an edge and not in a lane, but so is everything in a mesoscopic run.
    walks = (text("tag") == "person") | (text("edge").notna() & lanes.isna() & lanes.notna().any())
    raw = raw.with_column("class", classes.cat.add_categories("person").mask(walks, "person"))
    raw = raw.with_column("type", types)
    if not raw.has("label"):
        raw = raw.with_column("label", cells.renamed(types, known_label))
    if defined and not (raw.has("vehicle_length") or raw.has("length")):
        lengths = [defined.get(name, ("", None))[1] for name in types.categories]
        raw = raw.with_column("length", np.array([*lengths, None], float)[types.codes])
    raw = replace(raw, table=raw.table.filter(ids.notna()))  # an empty road has a row too
    read = layout.read(raw, path, choices)

    rows = read.rows.drop(columns="class", errors="ignore")
    if "lane" in rows and len(rows):
        vehicle, lane = pd.Categorical(rows["vehicle"]), pd.Categorical(rows["lane"])
        rows["lane_change"] = _lane_changes(vehicle, rows["t"].to_numpy(), lane)
    placed = len(rows) and {"x", "y", "speed"} <= set(rows)
    if placed and VehicleSample(rows).speed_ratio() > 1000:  # --fcd-output.geo
        rows = rows.rename(columns={"x": "lon", "y": "lat"})
    if placed and "gap" not in rows and ("length" not in rows or rows["length"].isna().any()):
        warn(
            f"{path} does not give every vehicle's length, so gaps behind those are missing. Put "
            "the route file beside it, or run SUMO with --fcd-output.max-leader-distance 200."
        )
    return replace(read, rows=rows)


def _vehicle_types(path: Path) -> dict[str, tuple[str, float | None]]:
    """Each type's class and length, where the route and additional files beside `path` agree."""
    found: dict[str, set[tuple[str, float | None]]] = defaultdict(set)

    def element(tag: str, attributes: dict[str, str]) -> None:
        if tag == "vType" and "id" in attributes:
            kind = attributes.get("vClass", "passenger")
            default = _CAR_LENGTH if kind == "passenger" else None
            found[attributes["id"]].add((kind, float(attributes.get("length", 0)) or default))

    defaults: dict[str, tuple[str, float | None]] = {}
    for other in path.parent.iterdir() if path.is_file() else ():
        if unpacked_name(other).suffix.lower() == ".xml" and other.is_file():
            with suppress(InputError), open_bytes(other) as file:
                _parse(file, ("routes", "additional"), element, WHOLE_BYTES)
                defaults = {"DEFAULT_VEHTYPE": ("passenger", _CAR_LENGTH)}
    return defaults | {n: both.pop() if len(both) == 1 else ("", None) for n, both in found.items()}


def _lane_changes(vehicle: Text, t: Floats, lane: Text) -> Floats:
    """1 around each change of lane, else 0. Lanes are named EDGE_INDEX; a new edge is no change."""
    order = np.lexsort((t, vehicle.codes))
    who, t = vehicle.codes[order], t[order]
    edge = cells.renamed(lane, lambda name: name.rpartition("_")[0]).codes[order]
    switches = changes(lane.codes[order]) & ~changes(who, edge)
    rows, flag = np.arange(len(t)), np.zeros(len(t))
    before = np.maximum.accumulate(np.where(switches, rows, 0))
    after = np.minimum.accumulate(np.where(switches, rows, len(t) - 1)[::-1])[::-1]
    for near in (before, after):
        flag[order[switches[near] & (who[near] == who) & (np.abs(t[near] - t) <= _LANE_CHANGE)]] = 1
    return flag


# A CSV's headers start with the tag of its first row, a vehicle or a person, or else with nothing.
FCD = Layout(
    "SUMO FCD",
    signature=("timestep_time|slope", "vehicle_id|person_id|pos", "timestep_time|angle"),
    columns={
        role: "|".join(tag + name for tag in ("vehicle_", "person_", "timestep_", "")) + unit
        for role, name, unit in (
            ("vehicle", "id", ""),
            ("t", "time", ":s"),
            ("x", "x", ":m"),
            ("y", "y", ":m"),
            ("speed", "speed", ":m/s"),
            ("accel", "acceleration", ":m/s2"),
            ("length", "length", ":m"),
            ("lane", "lane", ""),
            ("leader", "leaderid", ""),
            ("leader_speed", "leaderspeed", ":m/s"),
            ("gap", "leadergap", ":m"),
        )
    },
    unused="(vehicle|person).*|angle|pos|edge|slope",
    none={"gap": -1, "leader_speed": -1},
    constants={"source": "simulated"},
    point="front",
    reader=_read_sumo,
)
