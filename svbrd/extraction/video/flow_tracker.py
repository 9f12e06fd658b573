"""Following vehicles from frame to frame by features on their bodies.

Features carry each box to the next search, which says whether it still holds a vehicle. Their own
paths are what motion is measured from: they are some twenty times as exact as a box's edges.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from svbrd.extraction.boxes import SURE, overlap, size_of
from svbrd.extraction.video.tiles import TILE, Pyramid, Tiles, coarse_shifts, corners, flow
from svbrd.trajectories.arrays import Bools, Floats, Ints

_MOST, _FEWEST = 16, 3  # features on a vehicle
_WHILE_STANDING = 6  # enough to see it start
_WINDOW = 9  # a tile's px across the patch that makes a feature
_APART = 5.0  # a tile's px between features
_UNSEEN = 1.0  # seconds for which a vehicle is followed without being found again
_SAME = 0.25  # overlap (IoU) at which a detection is the vehicle that was expected there
_STANDING = 3.0  # px a second
_CHANGED = 14.0  # grey levels by which the picture of a standing vehicle does not change

VEHICLE = np.dtype(
    [
        ("link", np.int64),  # counts up
        ("edges", np.float64, 4),
        ("score", np.float64),
        ("kind", np.float64),
        ("found", np.float64),  # the time of its last detection
        ("again", np.bool_),  # whether that was not its first
        ("correction", np.float64, 4),  # by how much it moved the edges
        ("followed", np.bool_),  # whether features carried it into this frame
        ("velocity", np.float64, 3),  # px a second, and the share by which it grows in one
        ("points", np.float64, (_MOST, 2)),  # NaN for a feature that it does not have
        ("features", np.int64, _MOST),  # their ids
    ]
)
_OFFSETS = np.arange(TILE) - (TILE - 1) / 2


class FlowTracker:
    """`vehicles` is a record array of `VEHICLE`, as of the last frame."""

    def __init__(self, image_size: tuple[int, int]) -> None:
        self.vehicles = np.zeros(0, VEHICLE)
        self.losing = False  # whether features lost so many vehicles that a search is needed
        self._size, self._links, self._features = np.array(image_size), 0, 0
        self._frame, self._t = Pyramid(np.zeros((2, 2), np.uint8)), 0.0
        self._searched = 0.0

    def advance(self, frame: Pyramid, t: float, jolt: Floats) -> None:
        """Carry every box into the next frame. The camera has moved the picture by `jolt` px."""
        before, seconds, vehicles = self._frame, t - self._t, self.vehicles
        self._frame, self._t = frame, t
        if not len(vehicles):
            return
        start = Tiles.around(vehicles["edges"])
        # A steady vehicle's distance changes evenly, and its size is one over that.
        growth = 1 / (1 - vehicles["velocity"][:, 2:] * min(seconds, 0.3)).clip(0.6, 1.6)
        middle = start.middle + jolt + vehicles["velocity"][:, :2] * seconds * growth
        end = Tiles(middle, start.scale * growth, start.level)
        known, earlier = vehicles["followed"], vehicles["points"]
        points = np.full_like(earlier, np.nan)
        points[known] = _follow(before, frame, start[known], end[known], earlier[known])
        had = _count(earlier)
        lost = (had >= _FEWEST) & (_count(points) < 0.5 * had.clip(2 * _FEWEST))
        if lost.any():
            first, guess = start[lost], end[lost]
            guess = replace(guess, middle=guess.middle + coarse_shifts(before, frame, first, guess))
            again = _follow(before, frame, first, guess, earlier[lost])
            better = _count(again) > _count(points[lost])
            points[np.flatnonzero(lost)[better]] = again[better]

        followed = _count(points) >= _FEWEST
        points[~followed] = np.nan
        middle, growth = _similarity(earlier, points, start, end, growth)
        half = (vehicles["edges"][:, 2:] - vehicles["edges"][:, :2]) * growth / 2
        step = np.hstack([(middle - start.middle - jolt) * growth, growth - 1])
        # Frames are seldom shown just when they were taken, so one step is not trusted alone.
        share = np.where(known, 0.4, 1.0)[:, None] * followed[:, None]
        vehicles["velocity"] += share * (step / seconds - vehicles["velocity"])
        vehicles["edges"] = np.hstack([middle - half, middle + half])
        vehicles["points"], vehicles["followed"] = points, followed
        vehicles["points"][~self._in_sight(np.arange(len(vehicles)), points)] = np.nan
        # A vehicle that the last search missed too is no reason to search again.
        sure = (vehicles["score"] >= SURE) & (vehicles["found"] == self._searched)
        pace = np.hypot(*vehicles["velocity"][:, :2].T) / size_of(vehicles["edges"])
        waits = (pace < 0.05) & vehicles["again"]
        self.losing = bool((sure & ~followed & ~waits).sum() > 0.4 * sure.sum())

    def update(self, found: Floats) -> None:
        """Take in this frame's detections: edges, score and kind."""
        vehicles, self._searched = self.vehicles, self._t
        expected = np.clip(vehicles["edges"], 0, np.tile(self._size, 2))
        # Where features failed, a box is only a guess, and gets more room.
        room = np.where(vehicles["followed"], 0.05, 0.3)[:, None, None]
        shared = overlap(_widened(expected[:, None], room), _widened(found[None, :, :4], room))
        worth = np.where(shared >= _SAME, shared + found[:, 4], 0)
        old, new = linear_sum_assignment(worth, maximize=True)
        old, new = old[worth[old, new] > 0], new[worth[old, new] > 0]

        fresh = np.setdiff1d(np.flatnonzero(found[:, 4] >= SURE), new)
        added = np.zeros(len(fresh), VEHICLE)
        added["link"], added["points"] = self._links + np.arange(len(fresh)), np.nan
        self._links += len(fresh)
        moved = vehicles["correction"][old] = found[new, :4] - expected[old]
        vehicles["again"][old] = True
        blind = ~vehicles["followed"][old]
        since = (self._t - vehicles["found"][old[blind]])[:, None]
        vehicles["velocity"][old[blind], :2] += (moved[blind, :2] + moved[blind, 2:]) / 2 / since

        old, new = np.append(old, len(vehicles) + np.arange(len(fresh))), np.append(new, fresh)
        vehicles = np.concatenate([vehicles, added])
        vehicles["edges"][old], vehicles["found"][old] = found[new, :4], self._t
        vehicles["score"][old], vehicles["kind"][old] = found[new, 4], found[new, 5]

        seen = vehicles["found"] == self._t
        twin = overlap(vehicles["edges"][:, None], vehicles["edges"][seen]).max(axis=1, initial=0)
        self.vehicles = vehicles[seen | ((self._t - vehicles["found"] <= _UNSEEN) & (twin < 0.6))]
        self._add_features()

    def _add_features(self) -> None:
        vehicles = self.vehicles
        standing = vehicles["followed"] & (np.hypot(*vehicles["velocity"][:, :2].T) < _STANDING)
        most = np.where(standing, _WHILE_STANDING, _MOST)
        surplus = (~np.isnan(vehicles["points"][:, :, 0])).cumsum(axis=1) > most[:, None]
        vehicles["points"][surplus] = np.nan
        short = _count(vehicles["points"]) < 0.75 * most
        needy = np.flatnonzero(short & (vehicles["found"] == self._t))
        tiles = Tiles.around(vehicles["edges"][needy])
        # A box's corners show the road.
        half = (vehicles["edges"][needy, 2:] - tiles.middle) / tiles.scale
        reach = (_OFFSETS / half[:, :1, None]) ** 2 + (_OFFSETS[:, None] / half[:, 1:, None]) ** 2
        choices = np.full((len(needy), 2 * _MOST, 2), np.nan)
        for row, (tile, mask) in enumerate(zip(tiles.cut(self._frame), reach < 0.9, strict=True)):
            best = corners(tile, mask.view(np.uint8), 2 * _MOST, _APART)
            choices[row, : len(best)] = best
        own = tiles.from_frame(vehicles["points"][needy])
        taken = (np.abs(choices[:, :, None] - own[:, None]).max(axis=3) < _APART - 1).any(axis=2)
        choices = tiles.to_frame(choices)
        usable = self._in_sight(needy, choices) & ~taken
        free = np.isnan(own[:, :, 0])
        count = np.minimum(usable.sum(axis=1), most[needy] - (~free).sum(axis=1))[:, None]
        row, place = (free & (free.cumsum(axis=1) <= count)).nonzero()
        vehicles["points"][needy[row], place] = choices[usable & (usable.cumsum(axis=1) <= count)]
        vehicles["features"][needy[row], place] = self._features + np.arange(len(row))
        self._features += len(row)
        vehicles["points"][~self._in_sight(np.arange(len(vehicles)), vehicles["points"])] = np.nan

    def _in_sight(self, rows: Ints, points: Floats) -> Bools:
        """Whether points are in their vehicle's box and the frame, and behind no nearer vehicle."""
        edges = self.vehicles["edges"]
        own = _widened(edges[rows], 0.05).clip(3, np.tile(self._size - 3, 2))[:, None]
        inside = np.asarray(((points > own[:, :, :2]) & (points < own[:, :, 2:])).all(axis=2))
        nearer = edges[:, 3] > edges[rows, 3:]
        back, front = (nearer & (overlap(edges[rows, None], edges) > 0)).nonzero()
        low, high = edges[front, None, :2], edges[front, None, 2:]
        offset = (2 * points[back] - low - high) / (high - low)
        np.logical_and.at(inside, back, ~((offset**4).sum(axis=2) < 1))
        return inside


def _follow(before: Pyramid, after: Pyramid, start: Tiles, end: Tiles, points: Floats) -> Floats:
    """The features' places in the next frame; NaN for those that do not move with the others."""
    first, second, origin = start.cut(before), end.cut(after), start.from_frame(points)
    found, change = flow(first, second, origin, _WINDOW)
    found[~(change < (2.5 * _medians(change)[:, None]).clip(6, 25))] = np.nan
    shift = _medians(found - origin)
    stray = np.linalg.norm(found - origin - shift[:, None], axis=2)
    found[~(stray < (3 * _medians(stray)[:, None]).clip(0.5, 2.5))] = np.nan
    # Features that stay put in a picture that changes are on the road, or on a post in front.
    inner = np.s_[:, TILE // 4 : -TILE // 4 : 2, TILE // 4 : -TILE // 4 : 2]
    changed = np.abs(first[inner].astype(np.int16) - second[inner]).mean(axis=(1, 2)) > _CHANGED
    still = np.hypot(*(end.middle + shift * end.scale - start.middle).T) < 0.1
    found[still & changed] = np.nan
    return end.to_frame(found)


def _similarity(
    before: Floats, after: Floats, start: Tiles, end: Tiles, growth: Floats
) -> tuple[Floats, Floats]:
    """The boxes' middles and growth, by the features; as expected where there are none."""
    has = ~np.isnan(after[:, :, :1])
    count = has.sum(axis=1, keepdims=True).clip(1)
    a, b = (np.where(has, p, 0) for p in (start.from_frame(before), end.from_frame(after)))
    mean_a, mean_b = a.sum(axis=1, keepdims=True) / count, b.sum(axis=1, keepdims=True) / count
    spread = has * (a - mean_a)
    # A few features close together say little about size.
    more = 1 + ((spread * (b - a)).sum(axis=(1, 2)) / ((spread**2).sum(axis=(1, 2)) + 500))[:, None]
    return end.to_frame(mean_b - more[:, None] * mean_a)[:, 0], growth * more


def _count(points: Floats) -> Ints:
    return np.asarray((~np.isnan(points[:, :, 0])).sum(axis=1))


def _widened(edges: Floats, share: Floats | float) -> Floats:
    sides = edges[..., 2:] - edges[..., :2]
    return edges + share * np.concatenate([-sides, sides], axis=-1)


def _medians(values: Floats) -> Floats:
    """Along the second axis, leaving out NaN. Many times as fast as `nanmedian` on small arrays."""
    ordered, count = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1, keepdims=True)
    middle = np.concatenate([(count - 1).clip(0) // 2, count // 2], axis=1)
    return np.asarray(np.take_along_axis(ordered, middle, axis=1).mean(axis=1))
