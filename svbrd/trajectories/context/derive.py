"""Adding the context columns, in the order in which they depend on each other."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.context import lanes, leaders
from svbrd.trajectories.context.lights import infer_signal
from svbrd.trajectories.context.paths import Paths, nearest_marked, own_course, turns
from svbrd.trajectories.context.stop_lines import stop_line_distances
from svbrd.trajectories.signals import SIGNALS
from svbrd.trajectories.table import Text, coded

if TYPE_CHECKING:
    from svbrd.trajectories.scene import Scene

_Derived = dict[str, "Floats | Text"]
_QUEUED = 8.0  # m of gap, below which a standing vehicle is waiting for the one ahead


def add_context(rows: pd.DataFrame, bounds: Ints, scene: "Scene | None") -> pd.DataFrame:
    """Add the context columns that `rows` lacks and that its positions and the scene allow.

    `rows` is sorted by recording, vehicle and time, and has its own motion already.
    """
    paths = Paths(rows, bounds)
    scene = scene if paths.planar else None
    wanted = _derivable(set(rows.columns), scene) - set(rows.columns)
    if not wanted:
        return rows
    found: _Derived = {}
    placed, changing = None, paths.numbers("lane_change")
    lane = np.broadcast_to(-1, len(rows))
    if scene and scene.lanes:
        placed = lanes.place(paths, scene)
        lane, changing = placed.lane, lanes.changes_between_polygons(paths, placed)
        found["lane"] = coded(lane, [drawn.name for drawn in scene.lanes])
    elif "lane" in rows:
        lane = paths.codes("lane")
        if "lane_change" in wanted:
            changing = lanes.changes_between_names(paths)
    found["lane_change"] = changing

    if wanted & {"lateral_offset", "lateral_speed"}:
        offset, along = (placed.offset, placed.along) if placed else own_course(paths)
        found["lateral_offset"] = offset
        found["lateral_speed"] = (paths.velocity * along.conj()).imag
    if "turn" in wanted:
        found["turn"] = turns(paths)
    if wanted & {"leader", "gap", "leader_speed", "leader_length", "density"}:
        if "leader" in rows:
            leader = leaders.named_leaders(paths)
        else:
            leader = leaders.find_leaders(paths, _poses(paths, placed, lane, changing == 1))
        found |= _following(paths, leader, wanted)

    distance = paths.numbers("stop_line_distance")
    governing = paths.codes("approach") if "approach" in rows else None
    if scene and wanted & {"approach", "stop_line_distance", "signal"}:
        named = [drawn.approach for drawn in scene.lanes]
        names = sorted({name for name in named if name} | {s.approach for s in scene.stop_lines})
        in_lane = _numbered(named, names)[placed.lane if placed else np.full_like(lane, -1)]
        # An approach holds through the junction and along exit lanes that name none.
        approach = np.append(in_lane, -1)[nearest_marked(in_lane >= 0, paths.first)]
        if scene.stop_lines:
            of_lines = _numbered([line.approach for line in scene.stop_lines], names)
            line, distance = stop_line_distances(paths, scene.stop_lines, of_lines[:-1], approach)
            governing = of_lines[line]
            approach = np.where((in_lane < 0) & (line >= 0), governing, approach)
        found |= {"approach": coded(approach, names), "stop_line_distance": distance}
    if "signal" in wanted and governing is not None:
        blocked = np.asarray(found.get("gap", paths.numbers("gap"))) < _QUEUED
        state = infer_signal(paths, governing, distance, lane, blocked)
        found["signal"] = coded(state, SIGNALS["signal"].values)
    found = {name: column for name, column in found.items() if name in wanted}
    return pd.DataFrame({str(name): column for name, column in rows.items()} | found, copy=False)


def _derivable(given: set[str], scene: "Scene | None") -> set[str]:
    names = set()
    if "x" in given:
        names.add("density")
    # A measured gap or leader's speed may be to a vehicle that is not in the table, so no leader
    # is guessed beside it.
    if "leader" in given or ("x" in given and not given & {"gap", "leader_speed", "rel_speed"}):
        names |= {"leader", "leader_speed"}
        names |= {"gap"} if "x" in given else set()
        names |= {"leader_length"} if "length" in given else set()
    if "lane" in given:
        names.add("lane_change")
    if {"x", "y"} <= given:
        names |= {"turn", "lateral_offset", "lateral_speed"}
        if scene and scene.lanes:
            names |= {"lane", "lane_change", "approach"}
        if scene and scene.stop_lines:
            names |= {"approach", "stop_line_distance", "signal"}
        if {"approach", "stop_line_distance"} <= given:
            names.add("signal")
    return names


def _poses(
    paths: Paths, placed: lanes.Placement | None, lane: Ints, changing: Bools
) -> leaders.Placements:
    position, direction = paths.position, paths.direction
    if placed:
        drawn = ~np.isnan(placed.offset)
        position = np.where(drawn, position - 1j * placed.along * placed.offset, position)
        direction = np.where(drawn, placed.along, direction)
    return leaders.Placements(position, direction, lane, changing | (not paths.planar))


def _following(paths: Paths, leader: Ints, wanted: set[str]) -> _Derived:
    rows = paths.rows
    found: _Derived = {}
    if "leader" in wanted:
        vehicle = rows["vehicle"].cat
        found["leader"] = coded(
            np.append(vehicle.codes, np.int8(-1))[leader], vehicle.categories.tolist()
        )
    for name in ("speed", "length"):
        if f"leader_{name}" in wanted:
            found[f"leader_{name}"] = leaders.of_leader(paths.numbers(name), leader)
    if "x" in rows:
        spacing = leaders.spacings(paths, leader)
        found["density"] = leaders.density(paths, leader, spacing)
        if "gap" in wanted:
            found["gap"] = leaders.gaps(paths, leader, spacing)
    return found


def _numbered(values: Sequence[str | None], names: list[str]) -> Ints:
    """Each value's position among `names`, or -1; and a last -1, for indexing by -1."""
    position: dict[str | None, int] = {name: number for number, name in enumerate(names)}
    return np.array([position.get(value, -1) for value in (*values, None)])
