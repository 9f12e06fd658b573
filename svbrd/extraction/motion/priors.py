"""What is known of driving, as terms for the smoother, and a path's heading."""

import numpy as np

from svbrd.extraction.motion.body import left_of
from svbrd.extraction.motion.running import window_means
from svbrd.extraction.motion.smoother import Grid, Term
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.signals import RATE

# Standard deviations at each tenth of a second.
_ACCEL = 8.0  # m/s2
_JERK = 5.0  # m/s3
_SNAP = 8.0  # m/s4
# The same for one path, along it and across it: jerk where nothing happens, how much the jerk
# found so far adds to that, and snap for each unit of jerk.
_CALM_JERK = np.array([0.45, 0.06])
_JERK_GAIN = np.array([4.0, 3.0])
_SNAP_RATE = np.array([3.0, 5.0])
_MEMORY = 1.6  # seconds either way over which a style of driving lasts
_MOST_JERK = 8.0
_RESTING, _AT_REST = 0.05, 0.02  # m/s: a mean speed below the first is zero, within the second
_CHORD = 2.0  # m


def usual_driving(grid: Grid, liveliness: float = 1.0) -> list[Term]:
    """Limits on acceleration, jerk and snap that hold for any vehicle."""
    each = np.broadcast_to(np.eye(2) / liveliness**2, (len(grid.t), 2, 2))
    snap, ticks = grid.snap
    return [
        Term(grid.probes[2], each / _ACCEL**2),
        Term(grid.probes[3], each / _JERK**2),
        Term(snap, each[ticks] / _SNAP**2),
    ]


def own_driving(grid: Grid, path: Floats, heading: Floats) -> list[Term]:
    """Limits that are looser where this path was lively, and tighter where it cruised or stood."""
    axes = np.stack([heading, left_of(heading)], axis=1)
    velocity, accel, jerk = (np.matvec(axes, probe.read(path)) for probe in grid.probes[1:])
    speed = np.hypot(*velocity.T)
    # Following a steady curve has a jerk of its own, which is no surprise.
    turning = window_means(accel[:, 1] * speed / (speed**2 + 4), grid.clock, 0.3)
    steady = np.column_stack([-(turning**2) * speed, 3 * accel[:, 0] * turning])
    found = (jerk - steady) ** 2
    found = window_means(window_means(found, grid.clock, _MEMORY), grid.clock, _MEMORY)
    variance = np.minimum(_CALM_JERK**2 + _JERK_GAIN**2 * found, _MOST_JERK**2)
    resting = np.abs(window_means(velocity[:, 0], grid.clock, 0.7)) < _RESTING
    snap, ticks = grid.snap
    return [
        Term(grid.probes[1], resting[:, None, None] * np.eye(2) / _AT_REST**2),
        usual_driving(grid)[0],
        Term(grid.probes[3], axes.mT @ (axes / variance[:, :, None]), np.vecmat(steady, axes)),
        Term(snap, (axes.mT @ (axes / (variance * _SNAP_RATE**2)[:, :, None]))[ticks]),
    ]


def heading_of(grid: Grid, position: Floats, velocity: Floats) -> Floats:
    """Unit vectors along a chord of the path, measured in metres, so a standstill keeps its own."""
    speed = np.hypot(*velocity.T)
    starts = np.searchsorted(grid.track, np.arange(grid.track[-1] + 1))
    moving = speed >= np.minimum(1.0, 0.5 * np.maximum.reduceat(speed, starts))[grid.track]
    travelled = np.cumsum(np.where(moving, speed + 1e-3, 0)) / RATE
    marks, owner = travelled[moving], grid.track[moving]
    low = marks[np.searchsorted(owner, grid.track)]
    high = marks[np.searchsorted(owner, grid.track, "right") - 1]
    here = travelled.clip(low, high)
    reach = np.minimum(here - low, high - here).clip(0.3, _CHORD)
    ends = np.maximum(here - reach, low), np.minimum(here + reach, high)
    at_ends = np.stack([np.interp(ends, marks, axis) for axis in position[moving].T], axis=-1)
    chord = at_ends[1] - at_ends[0]
    chord[:, 0] += 1e-9
    return np.asarray(chord / np.hypot(*chord.T)[:, None])
