"""Splitting tracks where no vehicle could have moved so, and joining those that one could.

The test is how far a piece starts from where, and how fast, the one before it would be by then. It
is in metres, so it holds near the camera and far from it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from svbrd.extraction.boxes import SURE, edges_of, overlap, size_of
from svbrd.extraction.geometry.ground import MAX_PIXEL, ground_points
from svbrd.extraction.geometry.homography import Homography
from svbrd.extraction.motion.running import one_clock
from svbrd.trajectories.arrays import Bools, Floats, Ints, bounds_of, changes, ranges

_WINDOW = 1.0  # seconds at a piece's end from which its velocity is taken
_STARTING = 1.5  # m/s2, the usual rate of pulling away and of drawing up
# The longest gap that each round of joining may close, in seconds. The last round is for vehicles
# that were hidden while they stood in a queue.
_SHORT_GAP, _LONG_GAP, _QUEUE_GAP = 0.5, 5.0, 45.0
_ROUNDS = (_SHORT_GAP, _SHORT_GAP, 1.5, _LONG_GAP, _QUEUE_GAP)
_SPLIT = 25.0  # chi-squared
_JOIN = 22.0  # the most that a join may cost, in the same units
_SAME_ID = 4.0  # what it is worth that both ends had one id at first
_BATCH = 5000


@dataclass(frozen=True)
class GroundPoints:
    """A ground point for each box."""

    t: Floats
    position: Floats
    covariance: Floats  # of the position
    size: Floats  # log of the box's size in metres
    cut: Bools
    near: Bools  # whether it is near enough to the camera to be judged


@dataclass(frozen=True)
class Ends:
    """Straight lines through the last (or first) second of some pieces, at their very ends."""

    row: Ints
    t: Floats
    position: Floats
    velocity: Floats
    position_cov: Floats
    velocity_cov: Floats
    size: Floats
    cut: Floats  # the share of the boxes that are cut

    def __getitem__(self, chosen: Ints) -> "Ends":
        return Ends(*(values[chosen] for values in vars(self).values()))

    @property
    def speed(self) -> Floats:
        return np.asarray(np.hypot(*self.velocity.T))


def repair(boxes: pd.DataFrame, ids: Ints, homography: Homography) -> Ints:
    """Better ids for the same boxes; -1 for a box that is part of no track."""
    t, views = boxes["t"].to_numpy(), _points_of(boxes, homography)
    rows = np.flatnonzero(views[0].near & ((ids >= 0) | (boxes["score"].to_numpy() >= SURE)))
    piece = np.where(ids >= 0, ids, ids.max() + 1 + np.arange(len(ids)))
    repaired = np.full(len(ids), -1)
    if len(rows):
        rows = rows[np.lexsort((t[rows], piece[rows]))]
        piece = np.cumsum(_split(views, rows, piece[rows], edges_of(boxes))) - 1
        for longest in _ROUNDS:
            piece = _join(views, rows, piece, ids, longest)
            order = np.lexsort((t[rows], piece))
            rows, piece = rows[order], piece[order]
        repaired[rows] = piece
    return _with_distant(repaired, ids, boxes["frame"].to_numpy())


def _points_of(boxes: pd.DataFrame, homography: Homography) -> tuple[GroundPoints, GroundPoints]:
    """Points under each box's middle, and under its top, which a nearer vehicle seldom hides."""
    edges, cut = edges_of(boxes), boxes["cut"].to_numpy()
    middle = np.column_stack([edges[:, :3], (edges[:, 1] + edges[:, 3]) / 2])
    position, unit = ground_points(middle, homography)
    trace = np.trace(unit, axis1=1, axis2=2)
    with np.errstate(invalid="ignore"):
        size = np.log(size_of(edges) * np.sqrt(2 * np.linalg.det(unit) / trace))
    pixels = 1.5 + 0.02 * size_of(edges)
    # A cut box follows only the part of its vehicle that is in view.
    floor = _scaled(np.eye(2), np.where(cut, 0.5, 0.01))
    t, near = boxes["t"].to_numpy(), trace < (2 * MAX_PIXEL) ** 2
    whole = GroundPoints(t, position, _scaled(unit, pixels**2) + floor, size, cut, near)

    roof, roof_unit = ground_points(edges[:, [0, 1, 2, 1]], homography)
    usable = ~cut & (np.trace(roof_unit, axis1=1, axis2=2) < 16 * trace)
    roof = np.where(usable[:, None], roof, position)
    spread = np.where(
        usable[:, None, None], _scaled(roof_unit, pixels**2) + floor, whole.covariance
    )
    return whole, GroundPoints(t, roof, spread, size, cut, near)


def _ends_at(points: GroundPoints, rows: Ints, clock: Floats, at: Ints, forwards: bool) -> Ends:
    """Lines through the second after, or else before, the places `at` in `rows`."""
    low = at if forwards else np.searchsorted(clock, clock[at] - _WINDOW)
    count = (np.searchsorted(clock, clock[at] + _WINDOW, "right") if forwards else at + 1) - low
    row, members, owner = rows[at], rows[ranges(low, count)], np.repeat(np.arange(len(at)), count)

    def total(values: Floats) -> Floats:
        return np.bincount(owner, values, len(at)).astype(np.float64)

    ahead, whole = points.t[members] - points.t[row][owner], np.where(points.cut[members], 0.0, 1.0)
    wholes, spread = total(whole), points.covariance[row]
    weight = np.where(wholes[owner] > 0, 0.1 + 0.9 * whole, 1.0)
    s0, s1 = total(weight), total(weight * ahead)
    # The last term is the prior on a velocity that one box says nothing about.
    s2 = total(weight * ahead**2) + np.trace(spread, axis1=1, axis2=2) / 40**2
    offsets = points.position[members] - points.position[row][owner]
    m0, m1 = (np.stack([total(w * v) for v in offsets.T]) for w in (weight, weight * ahead))
    det = s0 * s2 - s1**2
    return Ends(
        row,
        points.t[row],
        points.position[row] + ((s2 * m0 - s1 * m1) / det).T,
        ((s0 * m1 - s1 * m0) / det).T,
        _scaled(spread, s2 / det),
        _scaled(spread, s0 / det),
        total(whole * points.size[members]) / np.where(wholes > 0, wholes, np.nan),
        1 - wholes / count,
    )


def _mismatch(before: Ends, after: Ends) -> tuple[Floats, Floats]:
    """Chi-squared of position and velocity across each gap, and a penalty for their uncertainty."""
    gap = after.t - before.t
    doubt = [np.trace(end.velocity_cov, axis1=1, axis2=2) + 1 for end in (before, after)]
    share = doubt[1] / (doubt[0] + doubt[1])
    velocity = share[:, None] * before.velocity + (1 - share[:, None]) * after.velocity
    speed = np.hypot(*velocity.T)
    forward = velocity / np.hypot(speed, 0.5)[:, None]
    along = forward[:, :, None] * forward[:, None, :]

    # What driving can add, in metres and then in metres a second: any way, and along the road.
    unseen = gap**1.5 * np.clip(speed / 5, 0.4, 1)
    slack = _scaled(np.eye(2), (0.4 + 0.15 * unseen) ** 2)
    slack += _scaled(along, (0.4 + 0.5 * unseen) ** 2)
    slack += before.position_cov + _scaled(before.velocity_cov, (share * gap) ** 2)
    slack += after.position_cov + _scaled(after.velocity_cov, ((1 - share) * gap) ** 2)
    # The middle of a cut box moves at half its vehicle's speed.
    surge = 1.3 + 0.8 * gap + 0.3 * speed * np.maximum(before.cut, after.cut)
    leeway = _scaled(np.eye(2), (1.3 + 0.6 * gap) ** 2) + _scaled(along, surge**2)
    leeway += before.velocity_cov + after.velocity_cov

    missed = after.position - before.position - velocity * gap[:, None]
    chi = _squared(missed, slack) + _squared(after.velocity - before.velocity, leeway)
    return chi, np.log(np.linalg.det(slack) / 0.05).clip(0)


def _queue_mismatch(before: Ends, after: Ends) -> Floats:
    """Chi-squared between where one piece drew up and where the other pulled away from."""
    stopped = before.position + before.velocity * before.speed[:, None] / (2 * _STARTING)
    started = after.position - after.velocity * after.speed[:, None] / (2 * _STARTING)
    doubt = 0.6 + (before.speed**2 + after.speed**2) / 20
    chi = (np.hypot(*(started - stopped).T) / doubt) ** 2
    return np.where(np.maximum(before.speed, after.speed) < 4.5, chi, np.inf)


def _scaled(matrices: Floats, factors: Floats) -> Floats:
    return matrices * factors[:, None, None]


def _squared(vectors: Floats, covariances: Floats) -> Floats:
    x, y, a, b, c = *vectors.T, covariances[:, 0, 0], covariances[:, 0, 1], covariances[:, 1, 1]
    return np.asarray((c * x**2 - 2 * b * x * y + a * y**2) / (a * c - b**2))


def _split(
    views: tuple[GroundPoints, GroundPoints], rows: Ints, piece: Ints, edges: Floats
) -> Bools:
    """Where a piece starts: at a new id, after a gap, and at each break in the motion."""
    first, t = changes(piece), views[0].t[rows]
    step = np.diff(t, prepend=0)
    usual = np.median(step[~first]) if not first.all() else 0
    stayed = overlap(edges[rows], edges[np.roll(rows, 1)]) > 0.8
    first |= (step > max(0.25, 2.5 * usual)) & ~(stayed & (step < _LONG_GAP))

    clock, cost = one_clock(np.cumsum(first), t), np.where(first, 0, np.inf)
    for points in views:  # a break shows in both
        suspects = np.flatnonzero(cost > _SPLIT)
        for at in np.array_split(suspects, len(suspects) // _BATCH + 1):
            before = _ends_at(points, rows, clock, at - 1, forwards=False)
            after = _ends_at(points, rows, clock, at, forwards=True)
            cost[at] = np.minimum(cost[at], _mismatch(before, after)[0])
    suspects = np.flatnonzero(cost > _SPLIT)
    for row in suspects[np.argsort(-cost[suspects], kind="stable")]:
        if cost[row]:
            first[row] = True
            cost[slice(*np.searchsorted(clock, clock[row] + np.array([-_WINDOW, _WINDOW])))] = 0
    return first


def _join(
    views: tuple[GroundPoints, GroundPoints], rows: Ints, piece: Ints, ids: Ints, longest: float
) -> Ints:
    """New piece numbers, after the best assignment of starts to the ends before them."""
    bounds = bounds_of(changes(piece))
    count, boxes = len(bounds) - 1, np.diff(bounds)
    clock = one_clock(piece, views[0].t[rows])
    ends = [_ends_at(points, rows, clock, bounds[1:] - 1, forwards=False) for points in views]
    starts = [_ends_at(points, rows, clock, bounds[:-1], forwards=True) for points in views]
    a, b = _candidates(ends[0], starts[0], boxes, longest)

    before, after = ends[0][a], starts[0][b]
    gap, resized = after.t - before.t, np.nan_to_num((after.size - before.size) / 0.25) ** 2
    if longest == _QUEUE_GAP:
        cost = 2 * (_queue_mismatch(before, after) + resized) + gap / 5
    else:
        same_id = (ids[before.row] == ids[after.row]) & (ids[after.row] >= 0)
        cost = np.add(*_mismatch(before, after)) + np.minimum(resized, 9)
        by_roof = np.add(*_mismatch(ends[1][a], starts[1][b])) + 6
        cost = np.where(same_id | (gap <= _SHORT_GAP), np.minimum(cost, by_roof), cost)
        cost -= _SAME_ID * same_id
        opposed = (before.velocity * after.velocity).sum(axis=1) < -0.3 * before.speed * after.speed
        moving = (np.minimum(before.speed, after.speed) > 2) & (np.minimum(boxes[a], boxes[b]) > 3)
        cost[opposed & moving] = np.inf
    # One vehicle left the frame, and a while later another came in.
    at_edge = np.minimum(before.cut, after.cut) > 0
    cost[at_edge & (gap > 1.5) & (np.hypot(*(after.position - before.position).T) > 1)] = np.inf

    # Each end may also be matched with a stand-in of its own, which leaves it unjoined.
    allowed, own = cost < _JOIN, np.arange(count)
    entries = np.append(cost[allowed], np.full(count, _JOIN)) + 2 * _SAME_ID  # none may be zero
    places = np.append(a[allowed], own), np.append(b[allowed], count + own)
    _, after_it = min_weight_full_bipartite_matching(coo_array((entries, places)).tocsr())
    joined = np.flatnonzero(after_it < count)
    links = coo_array((np.ones(len(joined)), (joined, after_it[joined])), (count, count))
    return np.repeat(connected_components(links, directed=False)[1], boxes).astype(np.int64)


def _candidates(ends: Ends, starts: Ends, boxes: Ints, longest: float) -> tuple[Ints, Ints]:
    """Pairs of pieces of which the second starts soon after, and not far from, the first."""
    # A lone box has no velocity, so only a short gap to a longer piece can be judged.
    able = np.flatnonzero(boxes > (0 if longest <= _SHORT_GAP else 2))
    by_time = able[np.argsort(starts.t[able], kind="stable")]
    low = np.searchsorted(starts.t[by_time], ends.t[able], "right")
    choices = np.searchsorted(starts.t[by_time], ends.t[able] + longest, "right") - low
    a, b = np.repeat(able, choices), by_time[ranges(low, choices)]
    reach = 15 if longest == _QUEUE_GAP else 15 + 50 * (starts.t[b] - ends.t[a])
    near = np.hypot(*(starts.position[b] - ends.position[a]).T) < reach
    near &= boxes[a] + boxes[b] > 2
    return a[near], b[near]


def _with_distant(repaired: Ints, ids: Ints, frame: Ints) -> Ints:
    """Boxes too far away to judge stay with the nearest judged box that had their id."""
    known = pd.Series(np.where(repaired >= 0, repaired, np.nan))
    filled = known.groupby(ids).ffill().fillna(known.groupby(ids).bfill())
    own = repaired.max() + 1 + ids
    result = np.where(ids >= 0, filled.fillna(pd.Series(own)), repaired).astype(np.int64)
    table = pd.DataFrame({"vehicle": result, "frame": frame})
    judged_first = table.iloc[np.argsort(repaired < 0, kind="stable")]
    return np.where(judged_first.duplicated().sort_index(), -1, result)
