"""Whether one vehicle could have made two pieces of track.

How far is the second piece from where, and how fast, the first would be by then? The answer is in
metres, so it holds near the camera and far from it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.extraction.boxes import edges_of, size_of
from svbrd.extraction.geometry.ground import MAX_PIXEL, ground_points
from svbrd.extraction.geometry.homography import Homography
from svbrd.trajectories.arrays import Bools, Floats, Ints, ranges

WINDOW = 1.0  # seconds at a piece's end from which its velocity is taken
_STARTING = 1.5  # m/s2, the usual rate of pulling away and of drawing up


@dataclass(frozen=True)
class Points:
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


def points_of(boxes: pd.DataFrame, homography: Homography) -> tuple[Points, Points]:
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
    whole = Points(t, position, _scaled(unit, pixels**2) + floor, size, cut, near)

    roof, roof_unit = ground_points(edges[:, [0, 1, 2, 1]], homography)
    usable = ~cut & (np.trace(roof_unit, axis1=1, axis2=2) < 16 * trace)
    roof = np.where(usable[:, None], roof, position)
    spread = np.where(
        usable[:, None, None], _scaled(roof_unit, pixels**2) + floor, whole.covariance
    )
    return whole, Points(t, roof, spread, size, cut, near)


def ends_at(points: Points, rows: Ints, clock: Floats, at: Ints, forwards: bool) -> Ends:
    """Lines through the second after, or else before, the places `at` in `rows`."""
    low = at if forwards else np.searchsorted(clock, clock[at] - WINDOW)
    count = (np.searchsorted(clock, clock[at] + WINDOW, "right") if forwards else at + 1) - low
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


def mismatch(before: Ends, after: Ends) -> tuple[Floats, Floats]:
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


def queue_mismatch(before: Ends, after: Ends) -> Floats:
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
