"""The vehicle ahead, the gap to it, and the density of the lane. A leader is a row number."""

from dataclasses import dataclass

import numpy as np

from svbrd.trajectories.arrays import Bools, Floats, Ints, bounds_of, changes, ranges
from svbrd.trajectories.context.paths import Paths, Points, nearest_marked

CAR_LENGTH = 4.5  # m, where the table gives none
_REACH = 200.0  # m, within a lane
_REACH_WITHOUT_LANES = 100.0  # m
_IN_LINE = 1.8  # m to either side: half a lane
_NEAREST = 2.0  # m; anything closer is the same vehicle seen twice
_CANDIDATES = 128  # per search; it keeps the work linear however crowded the scene
_NEIGHBOURHOOD = 50.0  # m ahead and behind, for density


@dataclass(frozen=True, eq=False)
class Placements:
    """Each row's position and direction. In a drawn lane they are those of the lane's middle, so
    that wander and lane changes do not point a vehicle at its neighbours."""

    position: Points
    direction: Points
    lane: Ints  # -1 if unknown
    keeps_to_lane: Bools  # no vehicle in another lane is its leader

    def take(self, rows: Ints) -> "Placements":
        return Placements(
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
        in_line = (aside < _IN_LINE) & (ahead.real < _REACH_WITHOUT_LANES)
        if (known := (lane := self.lane[rows]) >= 0).any():
            known &= (other_lane := self.lane[others]) >= 0
            same = known & (lane == other_lane)
            in_line &= ~(known & ~same & (self.keeps_to_lane[rows] | self.keeps_to_lane[others]))
            # A lane's name may be used again on a parallel road.
            in_line |= same & (aside < 4 + ahead.real / 8) & (ahead.real < _REACH)
        return np.where(in_line & (turned.real > 0.7) & (ahead.real > _NEAREST), ahead.real, np.inf)


def find_leaders(paths: Paths, poses: Placements) -> Ints:
    """Each row's leader, or -1. It is searched for once a second; the rows between take the
    nearer of the leaders found before and after."""
    seconds = np.flatnonzero(paths.on_second)
    instant = paths.recording[seconds] * (paths.tick.max() + 1) + paths.tick[seconds]
    found = _search(poses.take(seconds), np.unique(instant, return_inverse=True)[1])
    leader = np.where(found >= 0, paths.segment[seconds[found]], -1)

    # A piece runs from one whole second to the next, or from a segment's start to its first.
    pieces = bounds_of(paths.on_second | paths.first)
    start, length = pieces[:-1], np.diff(pieces)
    before = np.full(len(start), -1)
    before[paths.on_second[start]] = leader
    last = np.append(paths.first[start[1:]], True)
    after = np.where(last, -1, np.roll(before, -1))
    rows = _same_instant(paths, np.arange(len(paths.rows)), np.repeat(before, length))
    unsure = before != after
    open_rows = ranges(start[unsure], length[unsure])
    old, new = (
        rows[open_rows],
        _same_instant(paths, open_rows, np.repeat(after[unsure], length[unsure])),
    )
    to_old = np.where(old >= 0, poses.spacing(open_rows, old), np.inf)
    to_new = np.where(new >= 0, poses.spacing(open_rows, new), np.inf)
    rows[open_rows] = np.where(to_new < to_old, new, np.where(to_old < np.inf, old, -1))
    return rows


def _search(poses: Placements, instant: Ints) -> Ints:
    """Each row's nearest row in line ahead, among those of the same instant; -1 if none."""
    leader = np.full(len(instant), -1)
    placed = ~np.isnan(poses.position)
    for axis in (1, 1j, -1, -1j):
        heading = (poses.direction / axis).real
        heads_this_way = (heading > 0.707) & placed
        if not heads_this_way.any():
            continue
        rows = np.flatnonzero(~(heading < 0) & placed)
        along = (poses.position[rows] / axis).real
        key = instant[rows] * (np.ptp(along) + 2 * _REACH) + (along - along.min())
        order = np.argsort(key)
        rows, key = rows[order], np.append(key[order], np.inf)
        lined_up = poses.take(rows)
        followers = np.flatnonzero(heads_this_way[rows])
        other = np.searchsorted(key, key[followers] + _NEAREST / 2)
        for _ in range(_CANDIDATES):
            near = key[other] - key[followers] < _REACH
            followers, other = followers[near], other[near]
            if not len(followers):
                break
            hit = lined_up.spacing(followers, other) < np.inf
            leader[rows[followers[hit]]] = rows[other[hit]]
            followers, other = followers[~hit], other[~hit] + 1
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
    """Metres from each row's position to its leader's."""
    return np.where(leader >= 0, np.abs(paths.position[leader] - paths.position), np.nan)


def gaps(paths: Paths, leader: Ints, spacing: Floats) -> Floats:
    """Metres from bumper to bumper; missing where the two would overlap."""
    if paths.rows.columns.intersection(["length", "leader_length", "reference_point"]).empty:
        gap = spacing - CAR_LENGTH
    else:
        own, given = paths.numbers("length"), paths.numbers("leader_length")
        other = np.where(given > 0, given, of_leader(own, leader))
        gap = spacing - sum(np.where(size > 0, size, CAR_LENGTH) for size in (own, other)) / 2
        if "reference_point" in paths.rows:  # the leader's whole length counts, so none is assumed
            gap = np.where(paths.rows["reference_point"] == "front", spacing - other, gap)
    return np.where(gap > 0, gap, np.nan)


def density(paths: Paths, leader: Ints, spacing: Floats) -> Floats:
    """Vehicles a kilometre, from the chain of leaders and followers near each, once a second."""
    seconds = np.flatnonzero(paths.on_second)
    number = np.cumsum(paths.on_second) - 1
    ahead, step = number[leader[seconds]], spacing[seconds]
    count, behind = np.ones(len(seconds) + 1), np.arange(len(seconds))
    reached, distance = behind, np.zeros(len(seconds))
    for _ in range(int(_NEIGHBOURHOOD / _NEAREST)):
        distance = distance + step[reached]
        near = distance < _NEIGHBOURHOOD
        behind, reached, distance = behind[near], ahead[reached[near]], distance[near]
        count[behind] += 1
        np.add.at(count, reached, 1)
    source = nearest_marked(paths.on_second, paths.first)
    result: Floats = count[number[source]] * (1000 / (2 * _NEIGHBOURHOOD))

    # A recording of one vehicle is from an on-board logger, which does not see other traffic.
    starts = paths.bounds[:-1]
    recording = paths.recording[starts]
    fleet = np.bincount(recording, changes(recording, paths.codes("vehicle")[starts]))
    unseen = (paths.numbers("gap") < _NEIGHBOURHOOD) & (leader < 0)
    result[(source < 0) | (fleet < 2)[paths.recording] | unseen | np.isnan(paths.position)] = np.nan
    return result
