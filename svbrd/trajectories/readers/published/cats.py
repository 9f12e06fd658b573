"""The CATS Lab's platoons: its ACC field tests, HISTORIC, and the Ultra-AV collection."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.clock import across_midnight
from svbrd.trajectories.readers.columns import FileRows, frame_of
from svbrd.trajectories.readers.files import HEAD, NotTracks, open_text, stem_of
from svbrd.trajectories.readers.labels import known_label
from svbrd.trajectories.readers.plausible import VehicleSample
from svbrd.trajectories.readers.published.layout import Layout
from svbrd.trajectories.readers.raw_table import RawTable
from svbrd.trajectories.table import stacked

# A row per follower and instant. Each trajectory has its own clock and origin, so no positions.
ULTRA_AV = Layout(
    "Ultra-AV",
    signature=("trajectory_id", "time_index", "speed_fav"),
    columns={
        "vehicle": "trajectory_id",
        "t": "time_index:s",
        "speed": "speed_fav:m/s",
        "leader_speed": "speed_lv:m/s",
        "gap": "spatial_gap:m",
        "length": "follower_length:m",
    },
    unused="(type|pos|acc)(lv|fav)|spatialheadway|speeddiff|(leader|follower)[xy]",
)
_GPS_TIME = r"^\s*(?P<week>\d{4}):(?P<second>\d{1,6}(?:\.\d+)?)\s*$"
_WEEK = 604_800


def read_cats(tables: list[RawTable], path: Path) -> FileRows | None:
    """A sheet per vehicle, no header: row number, GPS week:seconds, longitude, latitude, m/s."""
    sheets = [raw for raw in tables if _has_gps_time(raw)]
    if not sheets:
        return None
    notes = path.with_name("description.txt")
    described = ""
    if notes.is_file():
        with suppress(NotTracks), open_text(notes) as file:
            described = file.read(HEAD)
    drivers: dict[int, set[str | None]] = {}
    for place, word in re.findall(r"(?i)veh ?(\d{1,3}): *(\w+)", described):
        drivers.setdefault(int(place), set()).add(known_label(word))
    first_week = min(int(raw["2"][0].as_py().partition(":")[0]) for raw in sheets)
    frames = []
    for position, raw in enumerate(sheets, 1):
        digits = re.search(r"\d{1,3}", raw.sheet)
        place = int(digits[0]) if digits else position
        parts = pc.extract_regex(raw["2"].cast(pa.string()), _GPS_TIME)
        clock = cells.numbers({name: pc.struct_field(parts, name) for name in ("week", "second")})
        values = raw.numbers("3", "4", "5")
        labels = drivers.get(place, set())
        columns = {
            "site": "cats",
            "recording": stem_of(path),
            **_in_platoon(place),
            "label": next(iter(labels)) if len(labels) == 1 else None,
            "t": (clock["week"] - first_week) * _WEEK + clock["second"],
            "lon": values["3"],
            "lat": values["4"],
            "speed": values["5"],
        }
        frames.append(frame_of(columns))
    return FileRows("CATS Lab ACC", stacked(frames))


def _has_gps_time(raw: RawTable) -> bool:
    shaped = raw.headerless and len(raw.names) >= 5 and len(raw) > 0
    return shaped and bool(re.match(_GPS_TIME, str(raw["2"][0].as_py())))


def read_historic(tables: list[RawTable], path: Path) -> FileRows | None:
    """A file per vehicle and test, such as veh2test11.xls: time packed as hmmss.ss, and km/h."""
    raw = tables[0]
    if raw.names != ["time", "x", "y", "speed", "lat", "lon"]:
        return None
    values = raw.numbers("time", "x", "y", "speed")
    hours, rest = np.divmod(values["time"], 10_000)
    minutes, seconds = np.divmod(rest, 100)
    named = re.search(r"(?i)veh(\d{1,3})_?test(\d{1,3})", stem_of(path))
    columns = {
        "site": "historic",
        "recording": f"historic_test{int(named[2])}" if named else stem_of(path),
        **_in_platoon(int(named[1]) if named else 1),
        "t": across_midnight(hours * 3600 + minutes * 60 + seconds),
        "x": values["x"],
        "y": values["y"],
        "speed": values["speed"] / 3.6,
    }
    rows = frame_of(columns)
    # Any logger could write these six headers, but not this clock with these units.
    packed = np.mean((minutes >= 60) | (seconds >= 60)) < 0.01
    if not packed or not (named or abs(VehicleSample(rows).speed_ratio() - 1) < 0.1):
        return None
    return FileRows("HISTORIC", rows, raw.dropped, named_after_file=not named)


def _in_platoon(place: int) -> dict[str, str | None]:
    return {"vehicle": str(place), "leader": str(place - 1) if place > 1 else None}
