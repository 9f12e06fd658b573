"""Each vehicle's path as a curve on the ground, with its turns and its wander in the lane.

Points and directions are complex numbers, x + iy. Multiplying by a direction's conjugate turns a
vector into that direction's frame: the real part is ahead, the imaginary part to the left.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svbrd.trajectories.arrays import Bools, Floats, Ints, bounds_of, changes, firsts_of, ranges
from svbrd.trajectories.preparation.smoothing import local_fit
from svbrd.trajectories.signals import RATE

Points = NDArray[np.complex128]

_CHORD = 1.5  # m that a vehicle must cover in 2 s for its direction to be more than noise
_TURN_RADIUS = 55.0  # m; a wider bend is the road's, not a turn
_TURN_ANGLE = np.radians(40)
_TURN_CHORD = 5.0  # m
_COURSE_KNOTS = 21  # half a second apart at the vehicle's top speed
_COURSE_BEND = np.radians(20)  # a parabola cannot follow more, and its error would read as wander
_STRAIGHT = np.radians(8)
# m from the parabola that count as wander: the room that a car has in its lane, and less on a
# curve, where a change of curvature looks the same.
_WANDER, _WANDER_ON_A_CURVE = 0.85, 0.45


@dataclass(frozen=True, eq=False)
class Paths:
    """The rows of whole recordings. Each array is worked out when it is first needed."""

    rows: pd.DataFrame
    bounds: Ints

    def numbers(self, name: str) -> Floats:
        if name not in self.rows:
            return np.broadcast_to(np.nan, len(self.rows))
        return self.rows[name].to_numpy()

    def codes(self, name: str) -> Ints:
        return np.asarray(self.rows[name].cat.codes, np.int64)

    @property
    def planar(self) -> bool:
        return "x" in self.rows and "y" in self.rows

    @cached_property
    def first(self) -> Bools:
        return firsts_of(self.bounds)

    @cached_property
    def segment(self) -> Ints:
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    @cached_property
    def recording(self) -> Ints:
        """Numbered from 0."""
        codes = self.rows["recording"].cat.codes.to_numpy()[self.bounds[:-1]]
        return np.repeat(np.cumsum(changes(codes)) - 1, np.diff(self.bounds))

    @cached_property
    def tick(self) -> Ints:
        """Time in steps since the recording's first whole second."""
        starts = self.bounds[:-1]
        tick = np.rint(self.numbers("t")[starts] * RATE).astype(np.int64)
        recording = self.recording[starts]
        tick -= (
            np.minimum.reduceat(tick, bounds_of(changes(recording))[:-1])[recording] // RATE * RATE
        )
        return ranges(tick, np.diff(self.bounds))

    @cached_property
    def on_second(self) -> Bools:
        """The rows at whole seconds."""
        return np.equal(self.tick // RATE * RATE, self.tick)

    @cached_property
    def position(self) -> Points:
        return self._points("x", "y")

    @cached_property
    def velocity(self) -> Points:
        return self._points("vx", "vy")

    @cached_property
    def direction(self) -> Points:
        """The unit direction of travel, kept through a standstill; NaN if it is never known."""
        row = np.arange(len(self.rows))
        lengths = np.diff(self.bounds)
        chord = self.position[np.minimum(row + RATE, np.repeat(self.bounds[1:] - 1, lengths))]
        chord -= self.position[np.maximum(row - RATE, np.repeat(self.bounds[:-1], lengths))]
        size = np.abs(chord)
        # A segment of under 2 s has less time to cover the distance.
        needed = _CHORD * np.minimum(lengths / (2 * RATE), 1)
        source = nearest_marked(size > np.repeat(needed, lengths), self.first)
        direction = unit(chord, size)[source]
        still = np.flatnonzero(source < 0)
        crept = (self.position[self.bounds[1:] - 1] - self.position[self.bounds[:-1]])[
            self.segment[still]
        ]
        # A derived heading is missing at a standstill, so what is left here was measured.
        heading = np.where(
            self.numbers("speed")[still] < 0.3, self.numbers("heading")[still], np.nan
        )
        facing = np.exp(1j * np.radians(heading)) if self.planar else 1
        direction[still] = np.where(np.abs(crept) > _CHORD, unit(crept), facing)
        return direction

    @cached_property
    def travelled(self) -> Floats:
        """Metres along the path; it never falls. Steps count by how far forward they go, so that
        the jitter of a standing vehicle cancels."""
        step = (np.diff(self.position, prepend=0) * self.direction.conj()).real
        step = summable(step)
        step[np.isnan(step)] = 0
        step[self.bounds[:-1]] = 1000
        return np.maximum.accumulate(np.cumsum(step))

    def within(self, rows: Ints, wanted: Ints) -> Ints:
        """The row numbers `wanted`, each clipped to the segment of the matching one of `rows`."""
        segment = self.segment[rows]
        return np.minimum(np.maximum(wanted, self.bounds[segment]), self.bounds[segment + 1] - 1)

    def further(self, rows: Ints, metres: float) -> Ints:
        """The rows at which the same vehicles are `metres` further on, within their segments."""
        return self.within(rows, np.searchsorted(self.travelled, self.travelled[rows] + metres))

    def _points(self, x: str, y: str) -> Points:
        points = self.numbers(x).astype(np.complex128)
        if self.planar:
            points.imag = self.numbers(y)
        return points


def summable(metres: Floats) -> Floats:
    """Metres rounded to a binary fraction, so that sums do not depend on earlier recordings."""
    return np.rint(metres * 2**22) / 2**22


def unit(vectors: Points, size: Floats | None = None) -> Points:
    size = np.abs(vectors) if size is None else size
    return vectors * (1 / np.where(size > 1e-9, size, np.nan))


def nearest_marked(marked: Bools, first: Bools) -> Ints:
    """For each row, the latest marked row of its run, or else the next; -1 if none is marked."""
    source = np.arange(len(marked))
    others = np.flatnonzero(~marked)
    if len(others):
        gaps = bounds_of(first[others] | (np.diff(others, prepend=-2) > 1))
        start, stop = others[gaps[:-1]], others[gaps[1:] - 1] + 1
        after = np.where(np.append(first, True)[stop], -1, stop)
        source[others] = np.repeat(np.where(first[start], after, start - 1), np.diff(gaps))
    return source


def turns(paths: Paths) -> Floats:
    """1 along every tight bend that changes the direction by a good angle, else 0."""
    direction, starts = paths.direction, paths.bounds[:-1]
    flag = np.where(np.isnan(paths.position), np.nan, 0.0)
    kept = (direction * direction[starts].conj()[paths.segment]).real
    bent = np.fmin.reduceat(kept, starts) < np.cos(_TURN_ANGLE * 0.75)
    rows = ranges(starts[bent], np.diff(paths.bounds)[bent])
    if not len(rows):
        return flag
    behind, ahead = paths.further(rows, -_TURN_CHORD), paths.further(rows, _TURN_CHORD)
    span = paths.travelled[ahead] - paths.travelled[behind]
    change = np.angle(direction[ahead] * direction[behind].conj())
    side = np.nan_to_num(np.sign(change)) * (np.abs(change) > span / _TURN_RADIUS)
    runs = bounds_of(changes(side, paths.segment[rows]))
    start, end = behind[runs[:-1]], ahead[runs[1:] - 1]
    swept = np.abs(np.angle(direction[end] * direction[start].conj()))
    # A car cannot turn on the spot; a jittering position can.
    long = paths.travelled[end] - paths.travelled[start] > _TURN_CHORD
    # A sharp lane change in a queue bends as much, but bends back.
    net = direction[paths.further(end, 10)] * direction[paths.further(start, -10)].conj()
    real = (
        (side[runs[:-1]] != 0) & (swept > _TURN_ANGLE) & long & (net.real < np.cos(_TURN_ANGLE / 2))
    )
    flag[rows[np.repeat(real, np.diff(runs))]] = 1
    return flag


def own_course(paths: Paths) -> tuple[Floats, Points]:
    """Each row's offset from its vehicle's own smoothed course, and that course's direction.

    This stands in for the lane where none is drawn. The fit is over distance, not time, so that
    stopping does not bend it. It is missing on a pass under 20 m, around bends, and wherever the
    path strays further than wander within a lane would.
    """
    starts, travelled = paths.bounds[:-1], paths.travelled
    begin = travelled[starts]
    length = travelled[paths.bounds[1:] - 1] - begin
    spacing = np.fmax(np.fmax.reduceat(paths.numbers("speed"), starts) / 2, 2)
    steps = np.clip(np.rint(length / spacing), 1, np.diff(paths.bounds)).astype(np.int64)
    spacing = summable(length / steps + 1e-6)
    knots = np.append(0, np.cumsum(steps + 1))
    owner = np.repeat(np.arange(len(starts)), steps + 1)
    number = np.arange(knots[-1])
    at = begin[owner] + np.minimum((number - knots[owner]) * spacing[owner], length[owner])
    points = np.interp(at, travelled, paths.position)
    points[(length < 20)[owner]] = np.nan

    first, seconds = firsts_of(knots), (_COURSE_KNOTS - 1) / RATE
    x, y = points.real.copy(), points.imag.copy()
    centre = local_fit(x, first, seconds) + 1j * local_fit(y, first, seconds)
    tangent = unit(local_fit(x, first, seconds, 1) + 1j * local_fit(y, first, seconds, 1))
    # Judged by the chords at the two ends of the knots that each fit used.
    low = np.maximum(number - _COURSE_KNOTS // 2, knots[owner])
    high = np.minimum(low + _COURSE_KNOTS, knots[owner + 1]) - 1
    low = np.maximum(high - _COURSE_KNOTS + 1, knots[owner])
    bend = unit((points[high] - points[high - 1]) * (points[low + 1] - points[low]).conj())
    straight = (tangent[high] * tangent[low].conj()).real > np.cos(_STRAIGHT)
    room = np.where(straight, _WANDER, _WANDER_ON_A_CURVE)
    # One knot that strays has pulled every fit that used it, even where the offset is small.
    strays = np.append(0, np.cumsum(np.abs(((points - centre) * tangent.conj()).imag) > room))
    centre[~(bend.real > np.cos(_COURSE_BEND)) | (strays[high + 1] > strays[low])] = np.nan

    along = np.interp(travelled, at, tangent)
    offset = ((paths.position - np.interp(travelled, at, centre)) * along.conj()).imag
    along[np.isnan(offset)] = np.nan
    return offset, along
