"""Data sets of all the traffic in a view: TGSIM, highD and its kin, INTERACTION, Argoverse 2."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.columns import FileRows
from svbrd.trajectories.readers.files import stem_of
from svbrd.trajectories.readers.labels import known_label
from svbrd.trajectories.readers.published.layout import Layout
from svbrd.trajectories.readers.raw_table import RawTable
from svbrd.trajectories.readers.roles import Options
from svbrd.trajectories.readers.small_tables import read_table
from svbrd.trajectories.signals import HDV

_I395_TYPES = {"1": "car", "2": "truck", "3": "bus", "4": "automated"}
_FOGGY_BOTTOM_TYPES = {"0": "person", "1": "bicycle", "2": "e-scooter", "3": "car"}
_FOGGY_BOTTOM_TYPES |= {"4": "automated", "5": "motorcycle", "6": "bus", "7": "truck"}


def _read_tgsim(layout: Layout, raw: RawTable, path: Path, choices: Options) -> FileRows:
    """Chicago's sites flag automation in a column. Washington's two each number the types."""
    codes = cells.text(raw["type_most_common" if raw.has("type_most_common") else "type"])
    site, types = "i395", _I395_TYPES
    if raw.has("speed_kf_x") or codes.isin(["0", "5", "6", "7"]).any():
        # Its lane_kf numbers stretches of street and pavement, not lanes.
        layout = replace(layout, columns={**layout.columns, "lane": "lane"})
        site, types = "foggy_bottom", _FOGGY_BOTTOM_TYPES
    kinds = cells.renamed(codes, lambda code: types.get(code, code))
    if any(map(raw.has, layout.spellings("label"))):
        site = "i294" if raw.has("acc") else "i90_94"
    elif not (codes.isin(list(types)).any() or any(map(known_label, kinds.categories))):
        site = ""  # Chicago's, without the column that tells which
    elif not raw.has("label"):
        raw = raw.with_column("label", cells.renamed(kinds, _tgsim_label))
    layout = replace(layout, constants={"site": f"tgsim_{site}".rstrip("_")})
    return layout.read(raw.with_column("type", kinds), path, choices)


def _tgsim_label(kind: str) -> str | None:
    kind = cells.clean_name(kind).removeprefix("passenger_")
    return known_label(kind) or (HDV if kind in _FOGGY_BOTTOM_TYPES.values() else None)


def _read_with_meta_files(layout: Layout, raw: RawTable, path: Path, choices: Options) -> FileRows:
    """01_tracks.csv has its frame rate in 01_recordingMeta.csv and types in 01_tracksMeta.csv."""
    vehicle = layout.columns["vehicle"]
    recording = _meta_file(path, "recordingMeta", ["locationid"], ["framerate"])
    rate = recording["framerate"].max()
    if rate > 0:
        layout = replace(layout, columns={**layout.columns, "t": f"frame:{rate:.9g}fps"})
    elif "t" not in choices:
        raise InputError(
            f"It is from {layout.name}, whose frame rate is in a recordingMeta.csv of the same "
            "number. Put that file beside it, or pass --column t=frame:25fps."
        )
    if isinstance(place := recording["locationid"].get(0), str):
        named = re.findall(r"(?i)\b(inD|rounD|exiD|uniD)(?![a-z])", str(path.absolute()))
        source = "highd" if vehicle == "id" else named[-1].lower() if named else "drone"
        layout = replace(layout, constants={"site": f"{source}_{place}"})

    classes = _meta_file(path, "tracksMeta", [vehicle, "class"], []).dropna()
    if len(classes):
        by_id = dict(zip(classes[vehicle], classes["class"], strict=True))
        raw = raw.with_column("class", cells.renamed(cells.text(raw[vehicle]), by_id.get))
    elif vehicle == "trackid" and not raw.has("class") and "type" not in choices:  # highD has none
        raise InputError(
            f"It is from {layout.name}, whose pedestrians and cyclists are named in a "
            "tracksMeta.csv of the same number. Put that file beside it, or pass --column type= "
            "if it holds only vehicles."
        )
    return layout.read(raw, path, choices)


def _meta_file(path: Path, kind: str, names: list[str], numbers: list[str]) -> pd.DataFrame:
    """Those columns of the meta file beside `path`; no rows if there is none."""

    def bare(file: Path) -> str:
        return cells.clean_name(stem_of(file)).replace("_", "")

    wanted = bare(path).partition("tracks")[0] + kind.lower()
    beside = sorted(path.parent.iterdir()) if path.is_file() else ()
    found = next((file for file in beside if bare(file) == wanted), None)
    table = read_table(found, names, numbers) if found else pd.DataFrame()
    return table.reindex(columns=[*names, *numbers], fill_value=np.nan)


def _read_interaction(layout: Layout, raw: RawTable, path: Path, choices: Options) -> FileRows:
    place = re.search(r"\b(DR|TC)_[A-Z]{3}_[A-Za-z]+_[A-Z]+\d?", str(path.absolute()))
    return replace(layout, constants={"site": place[0]} if place else {}).read(raw, path, choices)


def _read_argoverse(layout: Layout, raw: RawTable, path: Path, choices: Options) -> FileRows:
    """Its type `unknown` is no vehicle, though that of other tables may be."""
    kinds = cells.renamed(cells.text(raw["object_type"]), lambda k: k.replace("unknown", "static"))
    return layout.read(raw.with_column("object_type", kinds), path, choices)


# Accelerations are never taken over: svbrd derives them the same way for every source.
TGSIM = Layout(
    "TGSIM",
    signature=(
        "id|vehicle_id",
        "time",
        "xloc_kf|xloc",
        "yloc_kf|yloc",
        "xloc_kf|type_most_common|run_index|av",
    ),
    columns={
        "vehicle": "id|vehicle_id",
        "t": "time:s",
        "x": "xloc_kf|xloc:m",
        "y": "yloc_kf|yloc:m",
        "speed": "speed_kf|speed:m/s",
        "length": "length_smoothed|length:m",
        "lane": "lane_kf|lane",
        "label": "av|acc|is_av|automated|autonomous",
    },
    run="run_index|run_id|run",
    unused="acceleration.*|speedkf.",
    y_down=True,
    reader=_read_tgsim,
)

_VELOCITY = {"vx": "xvelocity:m/s", "vy": "yvelocity:m/s"}
HIGHD = Layout(
    "highD",
    signature=("frame", "id", "x", "y", "width", "height", "xvelocity"),
    columns={
        "vehicle": "id",
        "x": "x:m",
        "y": "y:m",
        **_VELOCITY,
        "length": "width:m",
        "leader": "precedingid",
        "lane": "laneid",
    },
    unused=".acceleration|.*sightdistance|[dt]hw|precedingxvelocity|(left|right|following).*id",
    none={"leader": 0, "headway": 0, "ttc": 0},
    point="corner",
    y_down=True,
    reader=_read_with_meta_files,
)
IND = Layout(
    "inD, rounD or exiD",
    signature=("trackid", "frame", "xcenter", "ycenter"),
    columns={
        "vehicle": "trackid",
        "x": "xcenter:m",
        "y": "ycenter:m",
        **_VELOCITY,
        "heading": "heading:deg",
        "length": "length:m",
    },
    unused="recordingid|tracklifetime|.*acceleration|(lon|lat|lane|lead|rear|left|right|odr).+",
    reader=_read_with_meta_files,
)
INTERACTION = Layout(
    "INTERACTION",
    signature=("track_id", "timestamp_ms", "agent_type|psi_rad", "x", "y"),
    columns={
        "vehicle": "track_id",
        "t": "timestamp_ms:ms",
        "x": "x:m",
        "y": "y:m",
        "vx": "vx:m/s",
        "vy": "vy:m/s",
        "heading": "psi_rad:rad",
        "length": "length:m",
    },
    run="case_id",
    unused="frameid",
    reader=_read_interaction,
)
ARGOVERSE = Layout(
    "Argoverse 2",
    signature=("track_id", "object_type", "timestep", "position_x", "position_y"),
    columns={
        "site": "city",
        "recording": "scenario_id",
        "vehicle": "track_id",
        "t": "timestep:10fps",
        "x": "position_x:m",
        "y": "position_y:m",
        "vx": "velocity_x:m/s",
        "vy": "velocity_y:m/s",
        "heading": "heading:rad",
    },
    unused="observed|.*timestamps?|(focaltrack|map|slice)id",
    reader=_read_argoverse,
)
LAYOUTS = (TGSIM, HIGHD, IND, INTERACTION, ARGOVERSE)
