"""The vehicle ahead, the gap to it, and the density of the lane. Leaders are given as rows."""

from dataclasses import dataclass

import numpy as np

from svbrd.trajectories.arrays import Bools, Floats, Ints, bounds_of, changes, ranges
from svbrd.trajectories.context.paths import Paths, Points, nearest_marked

CAR_LENGTH = 4.5  # m, where the table gives none
_REACH = 200.0  # m, within a lane
_BLIND_REACH = 100.0  # m, where only directions say who is in line
_IN_LINE = 1.8  # m to either side: half a lane
_NEAREST = 2.0  # m; anything closer is the same vehicle seen twice
_CANDIDATES = 128  # per search; it keeps the work linear however crowded the scene
_NEIGHBOURHOOD = 50.0  # m ahead and behind, for density


@dataclass(frozen=True, eq=False)
class Traffic:
    """Where each row is and faces. In a drawn lane that is the lane's middle and direction, so
    that wander and lane changes do not point a vehicle at its neighbours."""

    position: Points
    direction: Points
    lane: Ints  # -1 if unknown
    keeps_to_lane: Bools  # no vehicle in another lane is its leader

    def take(self, rows: Ints) -> "Traffic":
        return Traffic(
            self.position[rows], self.direction[rows], self.lane[rows], self.keeps_to_lane[rows]
        )

    def spacing(self, rows: Ints, others: Ints) -> Floats:
        """How far ahead each of `others` is, if it is in line; otherwise infinite."""
        facing = self.direction[rows].conj()
        ahead = (self.position[others] - self.position[rows]) * facing
        turned = self.direction[others] * facing
        turned[np.isnan(turned)] = 1  # one that never moves is taken to stand in line
        # On a straight or an arc, the chord between two vehicles bisects their directions.
        aside = np.abs((ahead * (1 + turned).conj()).imag) / 2
        in_line = (aside < _IN_LINE) & (ahead.real < _BLIND_REACH)
        if (known := (lane := self.lane[rows]) >= 0).any():
            known &= (other_lane := self.lane[others]) >= 0
            same = known & (lane == other_lane)
            in_line &= ~(known & ~same & (self.keeps_to_lane[rows] | self.keeps_to_lane[others]))
            # A lane's name may be used again on a parallel road.
            in_line |= same & (aside < 4 + ahead.real / 8) & (ahead.real < _REACH)
        return np.where(in_line & (turned.real > 0.7) & (ahead.real > _NEAREST), ahead.real, np.inf)


def find_leaders(paths: Paths, traffic: Traffic) -> Ints:
    """Search once a second, and settle the rows between by testing the leaders on either side."""
    beat = paths.beat
    probes = np.flatnonzero(beat)
    instant = paths.recording[probes] * (paths.tick.max() + 1) + paths.tick[probes]
    found = _search(traffic.take(probes), np.unique(instant, return_inverse=True)[1])
    leader = np.where(found >= 0, paths.segment[probes[found]], -1)

    # A piece runs from one probe to the next, or from a segment's start to its first probe.
    pieces = bounds_of(beat | paths.first)
    start, length = pieces[:-1], np.diff(pieces)
    before = np.full(len(start), -1)
    before[beat[start]] = leader
    last = np.append(paths.first[start[1:]], True)
    after = np.where(last, -1, np.roll(before, -1))
    rows = _same_instant(paths, np.arange(len(beat)), np.repeat(before, length))
    unsure = before != after
    open_rows = ranges(start[unsure], length[unsure])
    old, new = (
        rows[open_rows],
        _same_instant(paths, open_rows, np.repeat(after[unsure], length[unsure])),
    )
    to_old = np.where(old >= 0, traffic.spacing(open_rows, old), np.inf)
    to_new = np.where(new >= 0, traffic.spacing(open_rows, new), np.inf)
    rows[open_rows] = np.where(to_new < to_old, new, np.where(to_old < np.inf, old, -1))
    return rows


def _search(traffic: Traffic, instant: Ints) -> Ints:
    """Sort each instant along the axis that a vehicle is heading down; the first in line leads."""
    leader = np.full(len(instant), -1)
    placed = ~np.isnan(traffic.position)
    for axis in (1, 1j, -1, -1j):
        heading = (traffic.direction / axis).real
        askers = (heading > 0.707) & placed
        if not askers.any():
            continue
        rows = np.flatnonzero(~(heading < 0) & placed)
        along = (traffic.position[rows] / axis).real
        key = instant[rows] * (np.ptp(along) + 2 * _REACH) + (along - along.min())
        order = np.argsort(key)
        rows, key = rows[order], np.append(key[order], np.inf)
        lined_up = traffic.take(rows)
        asking = np.flatnonzero(askers[rows])
        other = np.searchsorted(key, key[asking] + _NEAREST / 2)
        for _ in range(_CANDIDATES):
            near = key[other] - key[asking] < _REACH
            asking, other = asking[near], other[near]
            if not len(asking):
                break
            hit = lined_up.spacing(asking, other) < np.inf
            leader[rows[asking[hit]]] = rows[other[hit]]
            asking, other = asking[~hit], other[~hit] + 1
    return leader


def _same_instant(paths: Paths, rows: Ints, segments: Ints) -> Ints:
    """The row of each of `segments` at the time of each of `rows`; -1 if it has none."""
    starts = paths.bounds[:-1]
    other = (starts - paths.tick[starts])[segments] + paths.tick[rows]
    there = (other >= starts[segments]) & (other < paths.bounds[1:][segments]) & (segments >= 0)
    return np.where(there, other, -1)


def named_leaders(paths: Paths) -> Ints:
    """The rows of the vehicles that the `leader` column names."""
    vehicles = paths.rows["vehicle"].cat.categories
    codes = paths.codes("leader")
    runs = bounds_of(paths.first | changes(codes))
    used, codes = np.unique(codes[runs[:-1]], return_inverse=True)
    names = paths.rows["leader"].cat.categories[used]
    named = np.repeat(np.where(used >= 0, vehicles.get_indexer(names), -1)[codes], np.diff(runs))
    starts, own = paths.bounds[:-1], paths.codes("vehicle")
    # Complex numbers sort by their real part and then their imaginary part.
    key = paths.recording * len(vehicles)
    order = (key + own)[starts] + 1j * paths.tick[starts]
    segment = np.searchsorted(order, key + named + 1j * paths.tick, "right") - 1
    segment[(order.real[segment] != key + named) | (named < 0) | (named == own)] = -1
    return _same_instant(paths, np.arange(len(named)), segment)


def of_leader(values: Floats, leader: Ints) -> Floats:
    return np.append(values, np.nan)[leader]


def spacings(paths: Paths, leader: Ints) -> Floats:
    """Metres from centre to centre."""
    return np.where(leader >= 0, np.abs(paths.position[leader] - paths.position), np.nan)


def gaps(paths: Paths, leader: Ints, spacing: Floats) -> Floats:
    """Metres from bumper to bumper; missing where the two would overlap."""
    if "length" not in paths.rows and "leader_length" not in paths.rows:
        gap = spacing - CAR_LENGTH
    else:
        own, given = paths.numbers("length"), paths.numbers("leader_length")
        other = np.where(given > 0, given, of_leader(own, leader))
        gap = spacing - sum(np.where(size > 0, size, CAR_LENGTH) for size in (own, other)) / 2
    return np.where(gap > 0, gap, np.nan)


def density(paths: Paths, leader: Ints, spacing: Floats) -> Floats:
    """Vehicles a kilometre, from the chain of leaders and followers near each, once a second."""
    beat = paths.beat
    probes = np.flatnonzero(beat)
    number = np.cumsum(beat) - 1
    ahead, step = number[leader[probes]], spacing[probes]
    count, behind = np.ones(len(probes) + 1), np.arange(len(probes))
    reached, distance = behind, np.zeros(len(probes))
    for _ in range(int(_NEIGHBOURHOOD / _NEAREST)):
        distance = distance + step[reached]
        near = distance < _NEIGHBOURHOOD
        behind, reached, distance = behind[near], ahead[reached[near]], distance[near]
        count[behind] += 1
        np.add.at(count, reached, 1)
    source = nearest_marked(beat, paths.first)
    result: Floats = count[number[source]] * (1000 / (2 * _NEIGHBOURHOOD))

    # One vehicle alone in a recording is a logger's, which shows nothing of the traffic around it.
    starts = paths.bounds[:-1]
    recording = paths.recording[starts]
    fleet = np.bincount(recording, changes(recording, paths.codes("vehicle")[starts]))
    unseen = (paths.numbers("gap") < _NEIGHBOURHOOD) & (leader < 0)
    result[(source < 0) | (fleet < 2)[paths.recording] | unseen | np.isnan(paths.position)] = np.nan
    return result
