"""Which lane a vehicle is in, where in it, and when it changes lanes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from svbrd.trajectories.arrays import Bools, Floats, Ints, bounds_of, changes, ranges
from svbrd.trajectories.context.paths import Paths, Points, nearest_marked, unit
from svbrd.trajectories.preparation.kinematics import MOVING
from svbrd.trajectories.signals import RATE

if TYPE_CHECKING:
    from svbrd.trajectories.scene import Scene

_DEPTH = 0.6  # m past the line that a vehicle must get before it counts as being in the lane
_SLIVER = 2 * RATE  # rows in no lane that are put down to a gap between two polygons
_SIDEWAYS = 0.15  # m/s; a lane change lasts while the vehicle moves over faster than this
_SLANT = 0.04  # or, in slow traffic, by more than this share of its speed
_REACH = 5 * RATE  # the most moving rows of a lane change on either side of the line
_ASSUMED = 2 * RATE  # the same, where only the lanes' names are known


@dataclass(frozen=True, eq=False)
class Placement:
    lane: Ints  # -1 in no lane
    offset: Floats  # m to the left of the lane's middle, as the driver sees it
    along: Points  # the lane's direction, the way the vehicle is going


def place(paths: Paths, scene: "Scene") -> Placement:
    """Each row's lane and place in it. Brushing a lane marking does not change the lane."""
    from svbrd.trajectories.context.centrelines import centreline  # shapely is slow to import

    lanes = [centreline(lane) for lane in scene.lanes]
    x, y, count = paths.numbers("x"), paths.numbers("y"), len(paths.rows)
    lane, offset, along = np.full(count, -1), np.full(count, np.nan), np.full(count, np.nan + 0j)
    cost, depth = np.full(count, np.inf), np.zeros(count)
    for number, (drawn, middle) in enumerate(zip(scene.lanes, lanes, strict=True)):
        rows = middle.rows_inside(x, y)
        if not len(rows):
            continue
        aside, tangent, half_width = middle.locate(paths.position[rows])
        alignment = (paths.direction[rows] * tangent.conj()).real
        lines = [line for line in scene.stop_lines if line.approach == drawn.approach]
        way = _way(paths, rows, alignment, middle.way_to(lines))
        # Where polygons overlap, as in a junction, the lane that the vehicle is following wins.
        misfit = np.abs(aside) + 20 * (1 - np.nan_to_num(np.abs(alignment)))
        better = (misfit < cost[rows]) & ((way != 0) | np.isnan(alignment) | middle.is_short)
        rows, way = rows[better], np.where(way == 0, np.nan, way)[better]
        lane[rows], cost[rows] = number, misfit[better]
        depth[rows] = (half_width - np.abs(aside))[better]
        offset[rows], along[rows] = aside[better] * way, tangent[better] * way

    steady = _without_flicker(paths, lane, depth)
    moved = np.flatnonzero(steady != lane)
    for number in np.unique(steady[moved]):
        rows = moved[steady[moved] == number]
        aside, tangent, _ = lanes[number].locate(paths.position[rows])
        way = np.sign((paths.direction[rows] * tangent.conj()).real)
        offset[rows], along[rows] = aside * way, tangent * way
    return Placement(steady, offset, along)


def _way(paths: Paths, rows: Ints, alignment: Floats, to_stop_line: int) -> Floats:
    """1 or -1 for the way that each vehicle goes along a lane; 0 if it only crosses it."""
    way = np.where(np.abs(alignment) > 0.5, np.sign(alignment), 0)
    if way.all():
        return way
    segment, recording = paths.segment[rows], paths.recording[rows]
    own = np.bincount(segment, way)[segment]
    # One that never moves faces as the lane's other traffic does, or else its stop line.
    others = np.bincount(recording, way)[recording] + to_stop_line / 2
    return np.where(way != 0, way, np.sign(np.where(np.isnan(alignment), others, own)))


def _without_flicker(paths: Paths, lane: Ints, depth: Floats) -> Ints:
    """Each row's lane, without brief or shallow visits. `depth` is metres inside the lane."""
    visits = bounds_of(paths.first | changes(lane))
    start, end = visits[:-1], visits[1:] - 1
    deep = np.add.reduceat(depth > _DEPTH, start, dtype=np.int64) >= 3
    real = deep & (paths.travelled[end] - paths.travelled[start] > 2)
    # A change that the edge of the view or the end of the lane cuts short still counts, if its
    # other end is in the middle of a lane.
    deepest, outside = np.maximum.reduceat(depth, start), lane[start] < 0
    opens = paths.first[start] | np.roll(outside & (end - start > RATE), 1)
    closes = np.roll(paths.first[start] | (outside & (end - start > RATE)), -1)
    centred = deepest > 2 * _DEPTH
    cut = (opens & ~closes & np.roll(centred, -1)) | (closes & ~opens & np.roll(centred, 1))
    return _steady(paths, lane, visits, real | (cut & (deepest > _DEPTH / 4)))


def _steady(paths: Paths, lane: Ints, visits: Ints, real: Bools) -> Ints:
    """Each row's lane, with visits that are not `real` given to the lane that came before."""
    start, length = visits[:-1], np.diff(visits)
    lane, first = lane[start], paths.first[start]
    outside = (lane < 0) & ((length > _SLIVER) | first | np.append(first[1:], True))
    sliver = np.flatnonzero((lane < 0) & ~outside)
    if paths.planar:  # a fast vehicle is across a small junction in that time too
        crossed = paths.position[visits[sliver + 1]] - paths.position[start[sliver]]
        turned = paths.direction[visits[sliver + 1]] * paths.direction[start[sliver]].conj()
        outside[sliver] = (np.abs(crossed) > 12) | (turned.real < 0.9)
    blocks = first | changes(outside)
    block = np.cumsum(blocks) - 1
    real = real & (lane >= 0)
    longest = length == np.maximum.reduceat(length * (lane >= 0), np.flatnonzero(blocks))[block]
    real |= longest & (lane >= 0) & (np.bincount(block, real) == 0)[block]
    source = nearest_marked(real, blocks)
    return np.repeat(np.where(source >= 0, lane[source], -1), length)


def _switches(paths: Paths, lane: Ints) -> Ints:
    rows = np.flatnonzero(changes(lane) & ~paths.first)
    return rows[(lane[rows] >= 0) & (lane[rows - 1] >= 0)]


def changes_between_polygons(paths: Paths, found: Placement) -> Floats:
    """1 from where a vehicle starts to move over until it settles in the next lane."""
    rows = _switches(paths, found.lane)
    # The offset jumps by a lane's width when the new lane lies beside the old one, and not when
    # it carries on from it.
    jump = found.offset[rows - 1] - found.offset[rows]
    beside = (np.abs(jump) > 1.5) & ((found.along[rows] * found.along[rows - 1].conj()).real > 0.9)
    rows, side = rows[beside], np.sign(jump[beside])
    # Standing rows are skipped, so a change that a queue halts halfway is still one change.
    speed, clock = paths.numbers("speed"), np.cumsum(paths.numbers("speed") > MOVING)
    ends = []
    for way in (-1, 1):
        around = np.searchsorted(clock, clock[rows, None] + way * np.arange(_REACH + 1))
        around = paths.within(rows[:, None], around)
        sideways = (paths.velocity[around] * found.along[around].conj()).imag * side[:, None]
        excess = sideways - np.minimum(_SIDEWAYS, _SLANT * speed[around])
        # Summed over a second, so that noise does not end it early.
        moving = sliding_window_view(excess, RATE + 1, axis=1).sum(axis=2) > 0
        ends.append(around[np.arange(len(rows)), RATE // 2 + moving.cumprod(axis=1).sum(axis=1)])
    return _flagged(paths, found.lane, ends[0], rows, np.maximum(ends[1], rows + 1))


def changes_between_names(paths: Paths) -> Floats:
    """1 for 2 s either side of each change in a `lane` column, which does not give its duration."""
    lane = paths.codes("lane")
    visits = bounds_of(paths.first | changes(lane))
    steady = _steady(paths, lane, visits, np.diff(visits) >= RATE // 2)
    rows = _switches(paths, steady)
    if paths.planar and len(rows):
        rows = rows[_side_by_side(paths, steady, rows)]
    return _flagged(paths, lane, rows - _ASSUMED, rows, rows + _ASSUMED)


def _side_by_side(paths: Paths, lane: Ints, rows: Ints) -> Bools:
    """Whether each switch is to a neighbouring lane, and not to the same lane under a new name."""
    key = paths.recording * (lane.max() + 2) + lane
    start = np.flatnonzero(paths.first | changes(key))
    x, y = paths.numbers("x"), paths.numbers("y")
    low = pd.DataFrame({"x": np.fmin.reduceat(x, start), "y": np.fmin.reduceat(y, start)})
    high = pd.DataFrame({"x": np.fmax.reduceat(x, start), "y": np.fmax.reduceat(y, start)})
    visits = low.groupby(key[start]).size()
    low, high = low.groupby(key[start]).min(), high.groupby(key[start]).max()

    def goes_on(lanes: Ints, way: Points) -> Floats:
        """How far beyond the place of the switch any vehicle was in that lane."""
        corner = np.where(way.real > 0, high["x"][lanes], low["x"][lanes]) + 1j * np.where(
            way.imag > 0, high["y"][lanes], low["y"][lanes]
        )
        beyond: Floats = ((corner - paths.position[rows]) * way.conj()).real
        return beyond

    now = paths.direction[rows]
    overlap = goes_on(key[rows - 1], now) + goes_on(key[rows], -now) > 15
    # With little other traffic to go by, the vehicle must be seen to swerve and straighten.
    before, after = (paths.direction[paths.within(rows, rows + n)] for n in (-4 * RATE, 4 * RATE))
    swerve = np.abs((paths.velocity[rows] * unit(before + after).conj()).imag) > _SIDEWAYS
    sparse = np.minimum(visits[key[rows - 1]].to_numpy(), visits[key[rows]].to_numpy()) < 5
    beside: Bools = overlap | (sparse & swerve & ((after * before.conj()).real > 0.95))
    return beside


def _flagged(paths: Paths, lane: Ints, start: Ints, rows: Ints, end: Ints) -> Floats:
    """1 around each of `rows`, else 0; missing for a vehicle that is never in a lane."""
    start, end = paths.within(rows, start), paths.within(rows, end - 1)
    in_a_lane = np.maximum.reduceat(lane, paths.bounds[:-1]) >= 0
    flag = np.repeat(np.where(in_a_lane, 0, np.nan), np.diff(paths.bounds))
    flag[ranges(start, end - start + 1)] = 1
    # One row parts two changes that run together, so that both can be counted.
    joined = (start[1:] <= end[:-1] + 1) & (np.diff(paths.segment[rows]) == 0)
    flag[(rows[:-1] + rows[1:])[joined] // 2] = 0
    return flag
