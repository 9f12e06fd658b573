"""The middle of a lane, from a polygon drawn in any order, straight, curved or tapered."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import shapely

from svbrd.trajectories.arrays import Floats, Ints
from svbrd.trajectories.context.paths import Points, unit
from svbrd.trajectories.scene import MAX_PARTS, Lane, StopLine

_SPACING = 1.0  # m between stations
_CAP_CORNERS = 12  # the most that one end of a lane is drawn with


@dataclass(frozen=True, eq=False)
class Centreline:
    """Evenly spaced points along a lane's middle. Their order is not the direction of travel."""

    outline: shapely.Polygon
    stations: Points
    tangents: Points
    half_widths: Floats

    @property
    def is_short(self) -> bool:
        """True if it is too short for its width to show the direction of the road."""
        return bool(self.outline.area < 4 * (2 * self.half_widths.max()) ** 2)

    def way_to(self, lines: Sequence[StopLine]) -> int:
        """1 if the stations run towards one of the lines, -1 if they run from one, else 0."""
        ends = shapely.points([(end.real, end.imag) for end in self.stations[[0, -1]]])
        stops = shapely.MultiLineString([line.line for line in lines])
        behind, ahead = shapely.dwithin(ends, stops, 5)
        return int(ahead) - int(behind)

    def rows_inside(self, x: Floats, y: Floats) -> Ints:
        left, bottom, right, top = self.outline.bounds
        rows = np.flatnonzero((x >= left) & (x <= right) & (y >= bottom) & (y <= top))
        # A copy, since the test prepares its polygon, which threads must not share.
        return rows[shapely.intersects_xy(copy(self.outline), x[rows], y[rows])]

    def locate(self, points: Points) -> tuple[Floats, Points, Floats]:
        """The offset of each point to the left, and the tangent and half width beside it."""
        last = len(self.stations) - 1
        spacing = np.abs(np.diff(self.stations)).mean()
        # Projecting converges from any start that is less than a right angle of bend away.
        bend = np.abs(np.angle(self.tangents[1:] * self.tangents[:-1].conj())).sum()
        starts = np.linspace(0, last, 2 * int(bend * 2) + 3).astype(np.int64)[1::2]
        station = starts[np.abs(points[:, None] - self.stations[starts]).argmin(axis=1)]
        for _ in range(1 if bend < 1e-3 else 4):
            ahead = ((points - self.stations[station]) * self.tangents[station].conj()).real
            at = np.clip(station + ahead / spacing, 0, last)
            station = np.rint(at).astype(np.int64)
        station = np.minimum(at.astype(np.int64), last - 1)
        share = at - station
        centre = self.stations[station] + share * np.diff(self.stations)[station]
        tangent = self.tangents[station] + share * np.diff(self.tangents)[station]
        return ((points - centre) * tangent.conj()).imag, tangent, self.half_widths[station]


@lru_cache(MAX_PARTS)
def centreline(lane: Lane) -> Centreline:
    outline = shapely.Polygon(lane.polygon)
    one, other = _sides(outline)
    # Both sides are continued straight on, so that a slanted end does not bend the middle.
    count = max(int(max(one.length, other.length) / _SPACING), 4) + 1
    guide, opposite = (one, other) if one.length > other.length else (other, one)
    marks = shapely.line_interpolate_point(guide, np.linspace(0, 1, count), normalized=True)
    near, far = _points(shapely.shortest_line(marks, _extended(opposite))).reshape(-1, 2).T
    stations: Points = (near + far) / 2
    for _ in range(8):  # round the corners of a curve that was drawn with few clicks
        stations[1:-1] = (stations[:-2] + 2 * stations[1:-1] + stations[2:]) / 4
    tangents = unit(np.asarray(np.gradient(stations)))
    return Centreline(outline, stations, tangents, np.abs(far - near) / 2)


def _sides(outline: shapely.Polygon) -> tuple[shapely.LineString, shapely.LineString]:
    """A lane's two long sides. Its ends are where the outline reverses in the least distance."""
    ring = shapely.orient_polygons(outline.simplify(0.005))
    corners = _points(ring)[:-1]
    count = len(corners)
    edges = np.roll(corners, -1) - corners
    turning = np.angle(edges * np.roll(edges, 1).conj())
    width = 2 * outline.area / outline.length
    # Row i, column k: the end that runs from corner i to corner i + k.
    members = (np.arange(count)[:, None] + np.arange(min(_CAP_CORNERS, count - 1))) % count
    size = np.cumsum(np.abs(edges)[members], axis=1) - np.abs(edges)[members]
    score = np.minimum(np.cumsum(turning[members], axis=1), np.pi) - 0.3 * size / width
    start, span = np.unravel_index(score.argmax(), score.shape)
    score[np.cumsum((members - start) % count <= span, axis=1) > 0] = -np.inf
    second, second_span = np.unravel_index(score.argmax(), score.shape)

    def side(begin: np.intp, end: np.intp) -> shapely.LineString:
        return _line(corners[(begin + np.arange((end - begin) % count + 1)) % count])

    return side(start + span, second), side(second + second_span, start)


def _extended(side: shapely.LineString) -> shapely.LineString:
    points = _points(side)
    ends = points[[0, -1]] + 50 * unit(points[[0, -1]] - points[[1, -2]])
    return _line(np.concatenate([ends[:1], points, ends[1:]]))


def _points(geometry: Any) -> Points:
    return shapely.get_coordinates(geometry).view(np.complex128).ravel()


def _line(points: Points) -> shapely.LineString:
    return shapely.LineString(np.column_stack([points.real, points.imag]))
