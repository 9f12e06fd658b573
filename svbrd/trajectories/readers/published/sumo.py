"""SUMO's floating car data (--fcd-output), as XML, CSV or Parquet."""

from pathlib import Path
from typing import Any, BinaryIO
from xml.parsers import expat

import numpy as np
import pyarrow as pa

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Floats, changes
from svbrd.trajectories.readers import cells, clock
from svbrd.trajectories.readers.columns import FileRows, frame_of
from svbrd.trajectories.readers.files import NotTracks, stem_of
from svbrd.trajectories.readers.labels import known_label
from svbrd.trajectories.readers.plausible import speed_ratio, steps
from svbrd.trajectories.readers.raw_table import RawTable
from svbrd.trajectories.table import Text

_NUMBERS = {"x": "x", "y": "y", "speed": "speed", "acceleration": "accel"}
_NUMBERS |= {"leaderSpeed": "leader_speed", "leaderGap": "gap"}
_ATTRIBUTES = (*_NUMBERS, "id", "type", "lane", "leaderID")
NAMES = ("timestep_time", "vehicle_id")
TEXT = ("vehicle_type", "vehicle_lane", "vehicle_leaderid")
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

    def root(tag: str, _: dict[str, str]) -> None:
        if tag != "fcd-export":
            raise NotTracks(f"It is XML, but <{tag[:40]}> and not SUMO's <fcd-export>.")
        parser.StartElementHandler = element

    def element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal time
        if tag == "vehicle":
            rows.append((time, *map(attributes.get, _ATTRIBUTES)))
        elif tag == "timestep":
            time = attributes.get("time")
            if len(rows) > _ROWS_AT_ONCE:
                flush()

    def doctype(*_: object) -> None:  # its entities could expand without end
        raise NotTracks("It is XML with a DOCTYPE, which SUMO's output does not have.")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.StartDoctypeDeclHandler = root, doctype
    try:
        while block := file.read(1 << 20):
            parser.Parse(block)
        parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        kind = InputError if parser.StartElementHandler is element else NotTracks
        raise kind(f"It is broken or unfinished XML: {error}.") from error
    flush()
    table = pa.concat_tables(tables)
    given = [n for n in names if n in NAMES or table[n].null_count < len(table)]
    return RawTable(table.select(given))


def read_sumo(tables: list[RawTable], path: Path) -> FileRows | None:
    raw = tables[0]
    if not raw.has(*NAMES):
        return None
    roles = {f"vehicle_{name.lower()}": role for name, role in _NUMBERS.items()}
    columns: dict[str, Any] = {
        roles[name]: values for name, values in raw.numbers(*filter(raw.has, roles)).items()
    }
    for role in columns.keys() & {"gap", "leader_speed"}:
        columns[role] = np.where(columns[role] < 0, np.nan, columns[role])  # -1: no leader
    time = raw["timestep_time"]
    columns |= {
        "recording": stem_of(path),
        "source": "simulated",
        "vehicle": cells.text(raw["vehicle_id"]),
        "t": clock.seconds(time) if clock.is_clock(time) else cells.numbers({"time": time})["time"],
    }
    for name, role in (("type", "type"), ("lane", "lane"), ("leaderid", "leader")):
        if raw.has(f"vehicle_{name}"):
            columns[role] = cells.text(raw[f"vehicle_{name}"])
    if "type" in columns:
        columns["label"] = cells.renamed(columns["type"], known_label)
    if "lane" in columns:
        columns["lane_change"] = _lane_changes(columns["vehicle"], columns["t"], columns["lane"])
    rows = frame_of(columns).dropna(subset="vehicle")  # an empty road has a row too
    placed = len(rows) and columns.keys() >= {"x", "y", "speed"}
    if placed and speed_ratio(steps(rows, "x", "y", "speed")) > 1000:  # --fcd-output.geo
        rows = rows.rename(columns={"x": "lon", "y": "lat"})
    return FileRows("SUMO FCD", rows, raw.dropped)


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
