"""The traffic light for each approach's through traffic, inferred from what its vehicles do.

A vehicle that goes straight over the line is a cue for green on its own approach, and for red on
those that cross it. One that stands first in line, and later goes straight, is a cue for red.
Turning vehicles are left out, as they may go on red or wait on green.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Bools, Floats, Ints, bounds_of, changes, ranges
from svbrd.trajectories.context.paths import Paths, Points, nearest_marked, unit
from svbrd.trajectories.context.phases import (
    GREEN,
    RED,
    SPAN,
    PhaseCues,
    state_at,
    time_since,
    without_outliers,
)
from svbrd.trajectories.signals import RATE

_STEP = RATE // 2  # rows between one vehicle's cues
_STANDING = 0.7  # m/s
_FRONT = 12.0  # m before the line, within which the first in line waits
_COMMITTED = 4.0  # m past the line; short of it a vehicle may only be creeping
_JUNCTION = 70.0  # m; stop lines further apart belong to different junctions


@dataclass(frozen=True, eq=False)
class _Arrivals:
    """Runs of rows, each one vehicle's way up to one line and away from it."""

    start: Ints
    end: Ints
    of_row: Ints

    def count(self, rows: Bools) -> Ints:
        return np.add.reduceat(rows, self.start, dtype=np.int64)

    def last(self, rows: Bools) -> Ints:
        """The last marked row of each; -1 if it has none."""
        return np.maximum.reduceat(np.where(rows, np.arange(len(rows)), -1), self.start)

    def later(self, rows: Ints, seconds: int) -> Ints:
        return np.minimum(rows + seconds * RATE, self.end[self.of_row[rows]])


def infer_signal(
    paths: Paths, approach: Ints, distance: Floats, lane: Ints, blocked: Bools
) -> Ints:
    """Each row's state, as a position in the signal's values; -1 where no stop line applies.

    `blocked` marks the rows with a vehicle just ahead.
    """
    state, line = np.full(len(approach), -1), np.full(len(approach), -1)
    governed = (approach >= 0) & ~np.isnan(distance)
    if not governed.any():
        return state
    line[governed], _ = pd.factorize((paths.recording * (approach.max() + 1) + approach)[governed])
    time = paths.tick
    period = time.max() + SPAN

    first = paths.first | changes(line) | (np.diff(distance, prepend=0) > 10)
    bounds = bounds_of(first)
    arrivals = _Arrivals(bounds[:-1], bounds[1:] - 1, np.cumsum(first) - 1)
    at_line = np.minimum(arrivals.start + arrivals.count(distance > 0), arrivals.end)
    trust = _weights(paths, line, lane, distance, at_line, arrivals.end)
    slow = governed & (paths.numbers("speed") < _STANDING)
    standing = slow & (distance < _FRONT) & (distance > -_COMMITTED)

    def cues_at(rows: Ints, sign: int) -> PhaseCues:
        rows = rows[governed[rows] & (trust[arrivals.of_row[rows]] > 0)]
        return PhaseCues(line[rows], time[rows], sign * trust[arrivals.of_row[rows]])

    green = cues_at(_going(paths, arrivals, distance, standing, at_line), 1)
    rows = np.flatnonzero(standing & ~blocked & (paths.tick % _STEP == 0))
    rows = rows[standing[arrivals.later(rows, 2)]]  # a driver takes a moment to notice the green

    # Turners that waited in the junction leave as their phase ends, and hold up the next green.
    waited = arrivals.last(slow & (distance < 0))
    waited = waited[(waited >= 0) & (waited < arrivals.end) & (trust == 0)]
    clock = paths.recording * period + time
    held_up = time_since(np.sort(clock[waited]), clock[rows]) < 6 * RATE
    rows = rows[~held_up | standing[arrivals.later(rows, 10)]]
    # One that is there for longer than a phase has missed its chance, and is in the way.
    inside = slow & (distance < -_COMMITTED) & (distance > -25)
    stranded = inside & ((trust == 0) & (arrivals.count(inside) > 35 * RATE))[arrivals.of_row]
    came = paths.direction[at_line][arrivals.of_row]
    rows = rows[~_cut_off(rows, np.flatnonzero(stranded), clock, came)]

    # One that stays put while others go by is stuck, and says nothing about that green.
    own = without_outliers([cues_at(rows, -1), green], period)
    greens = (own.line * period + own.time)[own.weight > 0]
    since_green = time_since(greens, line[rows] * period + time[rows])
    stood = rows - nearest_marked(~standing | first, first)[rows]
    own = without_outliers(
        [cues_at(rows[since_green > np.minimum(stood - 3 * RATE, 20 * RATE)], -1), green], period
    )

    cues = without_outliers(
        [own, _from_other_approaches(paths, line, distance, own, period)], period
    )
    state[governed] = state_at(cues, (line * period + time)[governed], period)
    return state


def _cut_off(rows: Ints, stranded: Ints, clock: Ints, came: Points) -> Bools:
    """Whether a vehicle from a crossing road blocks the junction, holding a queue on green."""
    instants, number = np.unique(clock[np.append(rows, stranded)], return_inverse=True)
    # Squaring a direction makes opposite approaches alike, and crossing ones opposite.
    axes, count = np.zeros(len(instants), complex), np.zeros(len(instants))
    np.add.at(axes, number[len(rows) :], came[stranded] ** 2)
    np.add.at(count, number[len(rows) :], 1)
    own = number[: len(rows)]
    return np.greater(count[own] - (axes[own] * (came[rows] ** 2).conj()).real, 1)


def _going(
    paths: Paths, arrivals: _Arrivals, distance: Floats, standing: Bools, at_line: Ints
) -> Ints:
    """The rows that show green: from pulling away, or from 2 s before, to crossing the line."""
    # Where the view ends at the line, crossing it at over 4 m/s counts as going.
    past = distance[arrivals.end] < np.where(
        paths.numbers("speed")[arrivals.end] > 4, 0, -_COMMITTED
    )
    stood = arrivals.last(standing)
    went = past & ((at_line > arrivals.start) | (stood >= 0))
    until = np.maximum(at_line, stood)
    pulled_away = (stood >= 0) & (until - stood < 8 * RATE)
    since = np.maximum(np.where(pulled_away, stood - RATE // 2, until - 2 * RATE), arrivals.start)
    count = np.where(went, (until - since) // _STEP + 1, 0)
    rows: Ints = np.repeat(until, count) - _STEP * ranges(np.zeros_like(count), count)
    return rows


def _weights(
    paths: Paths, line: Ints, lane: Ints, distance: Floats, at_line: Ints, end: Ints
) -> Floats:
    """The weight of each arrival's cues: 1 if it goes straight, 0 if it turns."""
    before, after = paths.further(at_line, -2), np.minimum(paths.further(at_line, 40), end)
    angle = np.degrees(np.angle(paths.direction[after] * paths.direction[before].conj()))
    seen = -distance[after]
    turning = (np.abs(angle) > np.interp(seen, [8, 25], [15, 40])) & (seen > 0)
    straight = ~turning & (seen > 20)

    def among(groups: Ints, values: Bools | Floats) -> Floats:
        number = np.unique(groups, return_inverse=True)[1]
        return np.bincount(number, values).astype(np.float64)[number]

    # One that is not seen to leave is judged by the others in its lane.
    own = line[at_line]
    lanes = own * (lane.max() + 2) + lane[before]
    through, turners = among(lanes, straight), among(lanes, turning)
    likely = np.where(through >= turners, 0.4, 0.0)
    trust = np.select([straight, turning], [1.0, 0.0], likely)

    # The stem of a T has no through traffic. There the wider turn, across traffic, obeys the light.
    stem = (among(own, straight) == 0) & (among(own, turning) >= 5)
    direction = paths.direction[before].conj()
    depth = np.nan_to_num(((paths.position[after] - paths.position[at_line]) * direction).real)
    left, right = (
        among(own, depth * side) / np.maximum(among(own, side), 1)
        for side in (turning & (angle > 0), turning & (angle < 0))
    )
    wide = stem & turning & ((angle > 0) == (left > right)) & (np.minimum(left, right) > 0)
    return np.where(wide, 1.0, trust)


def _from_other_approaches(
    paths: Paths, line: Ints, distance: Floats, cues: PhaseCues, period: int
) -> PhaseCues:
    """Cues for red while crossing traffic goes, and the opposite approach's if the two agree."""
    count = line.max() + 1
    rows = np.flatnonzero((line >= 0) & (np.abs(distance - 10) < 10) & ~np.isnan(paths.direction))
    rows = rows[paths.on_second[rows]]
    places = pd.DataFrame(
        {
            "line": line[rows],
            "recording": paths.recording[rows],
            "place": paths.position[rows] + paths.direction[rows] * distance[rows],
            "way": paths.direction[rows],
        }
    )
    places = places.groupby(["line", "recording"], as_index=False).mean()
    pairs = places.merge(places, on="recording", suffixes=("", "_to"))
    pairs = pairs[np.abs(pairs["place"] - pairs["place_to"]) < _JUNCTION]
    cosine = unit(pairs["way"].to_numpy() * pairs["way_to"].to_numpy().conj()).real
    source, target = pairs["line"].to_numpy(), pairs["line_to"].to_numpy()

    edges = np.searchsorted(cues.line, np.arange(count + 1))
    sizes = np.diff(edges)[source]
    picked, pair = ranges(edges[source], sizes), np.repeat(np.arange(len(source)), sizes)
    time, weight = cues.time[picked], cues.weight[picked]
    crossing = (np.abs(cosine) < 0.7)[pair] & (weight > 0)
    opposite = (cosine < -0.7)[pair]
    weight = np.where(crossing, -weight, weight / 2)

    # Phasing differs between junctions, so a pair is trusted only as far as its own cues agree.
    theirs = state_at(cues, target[pair] * period + time, period)
    agree = np.bincount(pair, (crossing | opposite) & (theirs == np.where(weight > 0, GREEN, RED)))
    clash = np.bincount(pair, (crossing | opposite) & (theirs == np.where(weight > 0, RED, GREEN)))
    keep = crossing & (clash <= 0.25 * agree + 10)[pair]
    keep |= opposite & ((clash <= 0.05 * agree) & (agree >= 10))[pair]
    return PhaseCues(target[pair[keep]], time[keep], weight[keep])
