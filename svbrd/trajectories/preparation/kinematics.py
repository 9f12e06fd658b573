"""The signals that follow from a vehicle's own motion and from its leader's.

What was measured wins over what can be derived, segment by segment. A signal is smoothed only by
the step that derives its slope, so a table that svbrd wrote reads back unchanged.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Bools, Floats, bounds_of, changes
from svbrd.trajectories.preparation.noise import residual_noise
from svbrd.trajectories.preparation.smoothing import local_fit, noise_gain
from svbrd.trajectories.signals import NOISE_COLUMNS, RATE

MOVING = 0.5  # m/s; below it heading and headway mean nothing
GAP_JUMP = 3.0  # m in one step beyond what the speeds explain: another leader


def own_motion(rows: pd.DataFrame, first: Bools, smoothing: float) -> pd.DataFrame:
    """Add velocity, speed, acceleration, jerk, heading and their noise, where they are absent."""
    have = _SignalArrays(rows, first, smoothing)

    def planar_speed() -> Floats:
        speed: Floats = np.sqrt(have["vx"] ** 2 + have.get("vy", 0) ** 2)
        return speed

    def per_speed(values: Floats) -> Floats:
        speed = planar_speed()
        return values / np.where(speed > MOVING, speed, np.nan)

    def along_path() -> Floats:
        along = per_speed(have["vx"] * have["ax"] + have["vy"] * have["ay"])
        return np.where(np.isnan(along), have.fit("speed", 1), along)

    if "vx" in have:
        have.derive("speed", planar_speed)
    if have.keys() >= {"vx", "vy", "ax", "ay"}:
        have.put("accel", have.lacks("accel") & ~have.lacks("ax"), along_path)
    if any(have.lacks(name).any() for name in NOISE_COLUMNS):
        _estimate_noise(have)
    for position, velocity, acceleration in (("x", "vx", "ax"), ("y", "vy", "ay")):
        if position in have:
            have.differentiate(position, velocity)
        if velocity in have:
            have.differentiate(velocity, acceleration, smooth=False)
    if "speed" not in have:
        have["speed"] = planar_speed()
    elif "vx" in have and (holes := np.isnan(have["speed"])).any():
        have["speed"] = np.where(holes, planar_speed(), have["speed"])
    have.differentiate("speed", "accel")
    have["speed"] = np.maximum(have["speed"], 0)
    have.differentiate("accel", "jerk", smooth=False)
    if "vx" in have and "vy" in have:
        vx, vy = have["vx"], have["vy"]
        have.derive(
            "heading",
            lambda: np.where(planar_speed() > MOVING, np.degrees(np.arctan2(vy, vx)), np.nan),
        )
        have.derive("lateral_accel", lambda: per_speed(vx * have["ay"] - vy * have["ax"]))
    return have.table()


def following(rows: pd.DataFrame, first: Bools, smoothing: float) -> pd.DataFrame:
    """Add the leader's acceleration, relative speed, headway and inverse time to collision."""
    have = _SignalArrays(rows, first, smoothing)
    speed = have["speed"]

    def positive(gap: Floats) -> Floats:
        return np.where(gap > 1e-3, gap, np.nan)

    if "leader" in rows:
        have.breaks = have.breaks | changes(rows["leader"].cat.codes.to_numpy())
    if "rel_speed" in have:
        have.derive("leader_speed", lambda: speed + have["rel_speed"])
    if "gap" in have:
        gap = have["gap"] = positive(have["gap"])
        unexplained = np.diff(gap, prepend=np.nan)
        if "leader_speed" in have:
            drift = (have["leader_speed"] - speed) / RATE
            np.subtract(unexplained, drift, out=unexplained, where=~np.isnan(drift))
        have.breaks = have.breaks | (np.abs(unexplained) > GAP_JUMP)
        have.derive("leader_speed", lambda: speed + local_fit(gap, have.breaks, 2 * smoothing, 1))
        unsmoothed = have.lacks("headway") & have.lacks("inverse_ttc")
        have.put("gap", unsmoothed, lambda: positive(have.fit("gap")))
        have.derive("headway", lambda: have["gap"] / np.where(speed > MOVING, speed, np.nan))
    if "leader_speed" in have:
        have.differentiate("leader_speed", "leader_accel")
        have["leader_speed"] = np.maximum(have["leader_speed"], 0)
        have.derive("rel_speed", lambda: have["leader_speed"] - speed)
        if "gap" in have:
            have.derive("inverse_ttc", lambda: -have["rel_speed"] / have["gap"])
    return have.table()


class _SignalArrays(dict[str, Floats]):
    """A table's float columns as arrays, which are far quicker to work with than Series."""

    def __init__(self, rows: pd.DataFrame, first: Bools, smoothing: float) -> None:
        self._columns = {str(name): column for name, column in rows.items()}
        super().__init__({n: c.to_numpy() for n, c in self._columns.items() if c.dtype == float})
        self.bounds = bounds_of(first)
        self.breaks = first  # rows that no fit reaches back across
        self.smoothing = smoothing

    def lacks(self, name: str) -> Bools:
        """The segments with no value in a column."""
        starts = self.bounds[:-1]
        if name not in self:
            return np.ones(len(starts), dtype=bool)
        lacking = np.isnan(self[name][starts])
        return np.logical_and.reduceat(np.isnan(self[name]), starts) if lacking.any() else lacking

    def put(self, name: str, segments: Bools, compute: Callable[[], Floats]) -> None:
        """Set a column on some segments. `compute` is not called if there are none."""
        if segments.all():
            self[name] = compute()
        elif segments.any():
            rows = np.repeat(segments, np.diff(self.bounds))
            self[name] = np.where(rows, compute(), self.get(name, np.nan))

    def derive(self, name: str, compute: Callable[[], Floats]) -> None:
        self.put(name, self.lacks(name), compute)

    def fit(self, name: str, derivative: int = 0) -> Floats:
        return local_fit(self[name], self.breaks, self.smoothing, derivative)

    def differentiate(self, name: str, slope: str, smooth: bool = True) -> None:
        segments = self.lacks(slope) & ~self.lacks(name)
        self.put(slope, segments, lambda: self.fit(name, 1))
        self.setdefault(slope, np.broadcast_to(np.nan, len(self.breaks)))
        if smooth:
            self.put(name, segments, lambda: self.fit(name))

    def table(self) -> pd.DataFrame:
        return pd.DataFrame({**self._columns, **self}, copy=False)


def _estimate_noise(have: _SignalArrays) -> None:
    """Add the noise columns: that of the measured column, scaled by the fits that follow it."""
    lengths = np.diff(have.bounds)

    def noise(name: str) -> Floats:
        return residual_noise(have[name], have.breaks, have.smoothing)

    sigma = np.full(len(lengths), np.nan)
    if "x" in have and have.lacks("speed").any():
        sigma = np.hypot(noise("x"), noise("y")) / np.sqrt(2) if "y" in have else noise("x")
    fits = np.zeros(len(lengths), dtype=np.int64)  # derivatives taken since what was measured
    for name in ("speed", "accel", "jerk"):
        measured = ~have.lacks(name)
        if measured.any():
            sigma = np.where(measured, noise(name), sigma)
        fits = np.where(measured, 0, fits + 1)
        smoothed = have.lacks("accel") & (name == "speed")
        gains = np.array(
            [[noise_gain(have.smoothing, n, s) for s in (False, True)] for n in range(4)]
        )
        gains[0, 0] = 1  # as measured
        left = sigma * gains[fits, smoothed.astype(int)]
        have.derive(f"{name}_noise", partial(np.repeat, left, lengths))
