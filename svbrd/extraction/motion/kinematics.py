"""From tracks' boxes to rows of motion in metres, each with the error that it is likely to have."""

import numpy as np
import pandas as pd

from svbrd.extraction.motion.fitting import PathFit
from svbrd.extraction.motion.priors import usual_driving
from svbrd.extraction.motion.running import window_means
from svbrd.extraction.motion.smoother import Grid, draw_errors
from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.signals import NOISE_COLUMNS, RATE

MAX_BRIDGE = 2.0  # seconds that a moving vehicle may go unseen and still have rows
_TRIM = 0.4  # seconds dropped at a track's ends
_TRIM_NOISE = 0.3  # m/s2 of noise below which they are kept
_DRAWS = 24
# How lively the driver is for whom noise is stated. Jerk is what tells drivers apart and what a
# camera loses first, so its noise is stated for the jerkiest.
_TYPICAL, _JERKY = 0.8, 1.6


def motion_rows(fit: PathFit) -> pd.DataFrame:
    """A row per vehicle and tenth of a second."""
    grid, velocity = fit.grid, fit.velocity
    # At a crawl the velocity's direction is noise, and the heading stands in for it.
    forward = velocity + 0.3 * fit.heading
    forward /= np.hypot(*forward.T)[:, None]
    accel = grid.probes[2].read(fit.path)
    along = np.vecdot(accel, forward)
    rows = pd.DataFrame({"vehicle": fit.vehicles[grid.track], "t": grid.t})
    rows[["x", "y"]] = fit.position + fit.homography.origin
    rows[["vx", "vy", "ax", "ay"]] = np.hstack([velocity, accel])
    rows["speed"] = np.vecdot(velocity, forward).clip(0)
    rows["accel"] = along
    rows["jerk"] = _slope(grid, along[:, None], 0.2)[:, 0]
    rows["heading"] = np.degrees(np.arctan2(forward[:, 1], forward[:, 0]))
    rows[list(NOISE_COLUMNS)] = _noise(fit, forward)
    if fit.seen.body:
        rows["length"] = fit.seen.body.size[grid.track, 0]
    return rows[_observed(fit) & (_inner(grid) | (rows["accel_noise"] < _TRIM_NOISE))]


def _noise(fit: PathFit, forward: Floats) -> Floats:
    """Standard deviations of the error in speed, acceleration and jerk.

    They are those that a standard driver would have in this place, whoever is driving. A path that
    is smooth only because the boxes were too poor to show more must not pass for smooth driving,
    and which samples a rule may see must not depend on the driving that it judges.
    """
    grid = fit.grid

    def errors(liveliness: float) -> list[Floats]:
        drawn = draw_errors(grid, [*fit.evidence(), *usual_driving(grid, liveliness)], _DRAWS)
        return [np.vecmat(forward, probe.read(drawn[:, :2])) for probe in grid.probes[1:3]]

    jerk = _slope(grid, window_means(errors(_JERKY)[1], grid.clock, 0.2), 0.5)
    variances = [(drawn**2).mean(axis=1) for drawn in (*errors(_TYPICAL), jerk)]
    return np.sqrt(window_means(np.column_stack(variances), grid.clock, 0.3))


def _observed(fit: PathFit) -> Bools:
    """The ticks between two sightings close in time, or between which the vehicle stood."""
    grid, good = fit.grid, fit.seen.trust >= min(0.2, fit.seen.trust.max())
    track, t = fit.track[good], fit.t[good]
    if fit.odometry:
        track, t = fit.odometry.with_instants(track, t)
    tick = grid.tick(track, t)
    clock = grid.clock[tick] + t - grid.t[tick]
    before = (np.searchsorted(clock, grid.clock + 1e-4) - 1).clip(0)
    after = np.searchsorted(clock, grid.clock - 1e-4).clip(None, len(t) - 1)
    inside = (track[before] == grid.track) & (t[before] <= grid.t + 1e-4)
    inside &= (track[after] == grid.track) & (t[after] >= grid.t - 1e-4)
    moved = np.hypot(*(fit.position[tick[after]] - fit.position[tick[before]]).T)
    return np.asarray(inside & ((t[after] - t[before] <= MAX_BRIDGE) | (moved < 1.0)))


def _inner(grid: Grid) -> Bools:
    """The ticks away from a track's ends, where acceleration is guessed from one side only."""
    since, until = (np.abs(grid.t[grid.tick(grid.track, grid.t + s)] - grid.t) for s in (-1, 1))
    seconds = np.bincount(grid.track)[grid.track] / RATE
    return np.asarray(np.minimum(since, until) >= np.minimum(_TRIM, (seconds - 1.2) / 3) - 1e-6)


def _slope(grid: Grid, values: Floats, reach: float) -> Floats:
    """Change a second, from `reach` seconds before each tick to as long after it."""
    before, after = (grid.tick(grid.track, grid.t + shift) for shift in (-reach, reach))
    ticks = np.maximum(after - before, 1)[:, None]
    return np.asarray((values[after] - values[before]) * RATE / ticks)
