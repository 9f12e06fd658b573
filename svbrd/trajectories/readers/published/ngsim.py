"""NGSIM (US FHWA): the headerless text files and the data portal's CSV."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.context.leaders import CAR_LENGTH
from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.columns import FileRows, frame_of
from svbrd.trajectories.readers.files import stem_of
from svbrd.trajectories.readers.plausible import VehicleSample, typical
from svbrd.trajectories.readers.raw_table import RawTable
from svbrd.trajectories.readers.units import FOOT
from svbrd.trajectories.table import Text, coded

_COMMON = (
    *("vehicle_id", "frame_id", "total_frames", "global_time", "local_x", "local_y", "global_x"),
    *("global_y", "v_length", "v_width", "v_class", "v_vel", "v_acc", "lane_id"),
)
_FOLLOWING = ("preceding", "following", "space_headway", "time_headway")
_ARTERIAL = ("o_zone", "d_zone", "int_id", "section_id", "direction", "movement")
_HEADERLESS = {18: (*_COMMON, *_FOLLOWING), 24: (*_COMMON, *_ARTERIAL, *_FOLLOWING)}
NAMES = _COMMON
_MOTORCYCLE = 1  # its v_Class


def read_ngsim(tables: list[RawTable], path: Path) -> FileRows | None:
    raw = tables[0]
    if raw.headerless and len(raw.names) in _HEADERLESS and _is_epoch_ms(raw):
        raw = replace(raw, table=raw.table.rename_columns(_HEADERLESS[len(raw.names)]))
    if not raw.has("vehicle_id", "frame_id", "local_x", "local_y", "v_vel", "v_length"):
        return None
    values = raw.numbers(*_COMMON[:12], "preceding", "space_headway")
    site = cells.text(raw["location"])
    columns = {
        "site": site,
        "recording": _recordings(values, site, stem_of(path)),
        "vehicle": cells.text(cells.from_values(values["vehicle_id"])),
        "t": values["frame_id"] / 10,  # Global_Time is often ruined by spreadsheets
    }
    metre = _metres_per_unit(columns, values)
    leader = np.where(values["preceding"] > 0, values["preceding"], np.nan)
    rows = frame_of(columns).assign(
        x=values["local_x"] * metre,
        y=values["local_y"] * metre,
        speed=values["v_vel"] * metre,
        length=values["v_length"] * metre,
        leader=cells.text(cells.from_values(leader)),
        lane=cells.text(raw["lane_id"]),
    )
    rows[["leader_speed", "leader_length"]] = of_named_leaders(rows, ["speed", "length"])
    spacing = values["space_headway"] * metre  # front to front
    rows["gap"] = (spacing - rows["leader_length"].fillna(CAR_LENGTH)).where(leader > 0)
    if raw.has("v_class"):
        rows["v_class"] = cells.carried(raw["v_class"])
    return FileRows(f"NGSIM in {'metres' if metre == 1 else 'feet'}", rows, raw.dropped)


def _is_epoch_ms(raw: RawTable) -> bool:
    first = raw["4"][0].as_py() if len(raw) else None
    return isinstance(first, int | float) and 1e12 < first < 2e12


def _recordings(values: dict[str, Floats], site: Text, stem: str) -> Text:
    """A recording for each site and period, since ids start again in each.

    The clock time of frame 0 tells periods apart.
    """
    place, places = site.codes, site.categories
    clock = np.nan_to_num(values["global_time"])
    ruined = not (clock % 10_000).any()
    start = np.nan_to_num(clock - 100 * values["frame_id"]) * (not ruined)
    run, runs = pd.MultiIndex.from_arrays([place, start.round(-3)]).factorize(sort=True)
    names, period, before = [], 0, (None, 0.0)
    for at, began in runs:
        period = 1 if at != before[0] else period + (began - before[1] > 60_000)
        names.append((f"_{places[at]}" if len(places) > 1 and at >= 0 else "", period))
        before = (at, began)
    several = {where for where, period in names if period > 1}
    full = [f"{stem}{where}_{n}" if where in several else f"{stem}{where}" for where, n in names]
    return coded(run, full)


def _metres_per_unit(ids: dict[str, Any], values: dict[str, Floats]) -> float:
    """The file's unit of length. FHWA publishes feet, but copies in metres keep its headers."""
    width = np.where(np.isnan(values["v_width"]), values["v_length"] / 2.4, values["v_width"])
    width = np.where(values["v_class"] == _MOTORCYCLE, 2.2 * width, width)
    # No vehicle is 3.2 m wide, and no car as narrow as 3.2 ft.
    metre = 1.0 if typical(width[:: 1 + len(width) // 9999]) < 3.2 else FOOT
    positions = {name: values[name] for name in values if name.endswith(("_x", "_y"))}
    few = VehicleSample(frame_of({**ids, **positions, "speed": values["v_vel"]}))
    local = few.speed_ratio("local_x", "local_y")
    # Global positions are in state-plane feet, unless they were converted too.
    world = few.speed_ratio("global_x", "global_y")
    if abs(np.log(local)) > 0.2 or (metre == FOOT and abs(np.log(world)) > 0.2):
        raise InputError(
            "It has NGSIM's columns, but its sizes, positions and speeds are not all in feet or "
            "all in metres. Give each its unit: --column t=Frame_ID:10fps --column x=Local_X:ft "
            "--column y=Local_Y:ft --column speed=v_Vel:ft/s."
        )
    return metre


def of_named_leaders(rows: pd.DataFrame, names: list[str]) -> Floats:
    """Columns of each row's leader at the same time; missing where the file has no such row."""
    keys = ["recording", "t", "vehicle"]
    known = rows[[*keys, *names]].dropna(subset=keys).drop_duplicates(keys)
    leader = rows["leader"].cat.set_categories(rows["vehicle"].cat.categories)
    wanted = rows[["recording", "t"]].assign(vehicle=leader)
    return wanted.merge(known, how="left", on=keys)[names].to_numpy()
