"""Splitting tracks where no vehicle could have moved so, and joining those that one could."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from svbrd.extraction.boxes import SURE, edges_of, overlap
from svbrd.extraction.geometry.homography import Homography
from svbrd.extraction.motion.running import one_clock
from svbrd.extraction.tracking import continuity
from svbrd.extraction.tracking.continuity import WINDOW, Ends, Points, ends_at, mismatch
from svbrd.trajectories.arrays import Bools, Floats, Ints, bounds_of, changes, ranges

# The longest gap that each round of joining may close, in seconds. The last round is for vehicles
# that were hidden while they stood in a queue.
_SHORT_GAP, _LONG_GAP, _QUEUE_GAP = 0.5, 5.0, 45.0
_ROUNDS = (_SHORT_GAP, _SHORT_GAP, 1.5, _LONG_GAP, _QUEUE_GAP)
_SPLIT = 25.0  # chi-squared
_JOIN = 22.0  # the most that a join may cost, in the same units
_SAME_ID = 4.0  # what it is worth that both ends had one id at first
_BATCH = 5000


def repair(boxes: pd.DataFrame, ids: Ints, homography: Homography) -> Ints:
    """Better ids for the same boxes; -1 for a box that is part of no track."""
    t, views = boxes["t"].to_numpy(), continuity.points_of(boxes, homography)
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


def _split(views: tuple[Points, Points], rows: Ints, piece: Ints, edges: Floats) -> Bools:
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
            before = ends_at(points, rows, clock, at - 1, forwards=False)
            after = ends_at(points, rows, clock, at, forwards=True)
            cost[at] = np.minimum(cost[at], mismatch(before, after)[0])
    suspects = np.flatnonzero(cost > _SPLIT)
    for row in suspects[np.argsort(-cost[suspects], kind="stable")]:
        if cost[row]:
            first[row] = True
            cost[slice(*np.searchsorted(clock, clock[row] + np.array([-WINDOW, WINDOW])))] = 0
    return first


def _join(views: tuple[Points, Points], rows: Ints, piece: Ints, ids: Ints, longest: float) -> Ints:
    """New piece numbers, after the best assignment of starts to the ends before them."""
    bounds = bounds_of(changes(piece))
    count, boxes = len(bounds) - 1, np.diff(bounds)
    clock = one_clock(piece, views[0].t[rows])
    ends = [ends_at(points, rows, clock, bounds[1:] - 1, forwards=False) for points in views]
    starts = [ends_at(points, rows, clock, bounds[:-1], forwards=True) for points in views]
    a, b = _candidates(ends[0], starts[0], boxes, longest)

    before, after = ends[0][a], starts[0][b]
    gap, resized = after.t - before.t, np.nan_to_num((after.size - before.size) / 0.25) ** 2
    if longest == _QUEUE_GAP:
        cost = 2 * (continuity.queue_mismatch(before, after) + resized) + gap / 5
    else:
        same_id = (ids[before.row] == ids[after.row]) & (ids[after.row] >= 0)
        cost = np.add(*mismatch(before, after)) + np.minimum(resized, 9)
        by_roof = np.add(*mismatch(ends[1][a], starts[1][b])) + 6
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
