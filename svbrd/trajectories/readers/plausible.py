"""Checks that a table's numbers fit their units, and that each recording is a single run."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Floats, bounds_of, changes, ranges
from svbrd.trajectories.preparation.agreement import disagreements
from svbrd.trajectories.preparation.impossible import LEAPS
from svbrd.trajectories.preparation.prepare import MAX_HOLE
from svbrd.trajectories.readers.roles import ROLES, UNITS, RoleColumn
from svbrd.trajectories.signals import RATE
from svbrd.trajectories.table import WALKING

# Figures that grow with a wrong unit: the level that is unusual in SI units, the level that road
# traffic does not reach, and what a message says. `benchmarks/units.py` tries them on real data.
_EVIDENCE = {
    "speed": (45, 45, "speeds of {:.0f} are too high for m/s"),
    "power": (46, 110, "vehicles speed up like a sports car ({:.0f} W/kg)"),
    "accel": (3.1, 4.5, "vehicles often speed up by {:.1f} m/s2"),
    "top": (36, np.inf, "speeds often reach {:.0f} m/s"),
    "cornering": (6, 9, "vehicles take bends at {:.0f} m/s2"),
    "queue": (7, np.inf, "vehicles stop {:.0f} m behind their leaders"),
    "flow": (1.25, 2, "vehicles mostly follow at {1:.2f} s"),
}
_SLUGGISH = 0.04  # m/s2 of the hardest change in speed, for each m/s of its range
_GENTLE = 1.25  # m/s2; people's hardest changes of speed are mostly above it, and halved below it
_LONGEST, _WIDEST = 12.0, 4.0  # m; a car in feet is about 15 by 6
_LANE, _LANE_IN_FEET = (2.7, 4.3), (10.2, 13.2)
_IN_FEET = {"m": "ft", "m/s": "ft/s", "m/s2": "ft/s2", "m/s3": "ft/s3"}
# What one of km/h, mph, feet or metres in place of another does to speed over speed by position.
_MIX_UPS = (3.6, 2.237, 3.281, 1.467, 0.278, 0.447, 0.305, 0.682)
_VEHICLES, _ROWS = 64, 40_000  # of a sample, at most; but 8 vehicles are taken however long
_SAME_PLACE = 2.0  # m; the side of a square that cannot hold the centres of two cars
_OF_VEHICLE = re.compile("type|class|kind|categ|width|height|length|make|colou?r|_given")
_RUN_NAMES = re.compile("run|trial|session|case|scen|seed|day|date|period|video|file|rec|exp|sim")


class VehicleSample:
    """Some vehicles from all over a table, each in order of time. A column it lacks is NaN."""

    def __init__(self, rows: pd.DataFrame) -> None:
        recording, vehicle = (rows[name].cat.codes.to_numpy() for name in ("recording", "vehicle"))
        runs = bounds_of(changes(recording, vehicle))
        starts, lengths = runs[:-1], np.diff(runs)
        key = recording[starts] * np.int64(vehicle.max() + 2) + vehicle[starts]
        # A number from 0 for the vehicles at some rows, in the order of those rows; else -1.
        spread = np.arange(_VEHICLES) * 0.618 % 1 * len(rows)  # its first few are spread out too
        number = pd.Index(pd.unique(key[np.searchsorted(runs, spread, "right") - 1]))
        number = number.get_indexer(pd.Index(key))
        held = np.cumsum(np.bincount(number + 1, lengths)[1:])
        taken = (number >= 0) & (number < max(8, np.searchsorted(held, _ROWS)))
        at, number = ranges(starts[taken], lengths[taken]), number[taken].repeat(lengths[taken])
        order = np.lexsort((rows["t"].to_numpy()[at], number))
        self._table, self.rows, self.vehicle = rows, at[order], number[order]
        self.t = self["t"]
        dt = np.diff(self.t, prepend=np.nan)
        self.dt = np.where(changes(self.vehicle) | (dt <= 0), np.nan, dt)
        self.step = typical(self.dt, 0.25)

    def __getitem__(self, name: str) -> Floats:
        if name not in self._table or not pd.api.types.is_numeric_dtype(self._table[name]):
            return np.full(len(self.rows), np.nan)
        return self._table[name].to_numpy()[self.rows].astype(float)

    def position(self, x: str = "x", y: str = "y") -> NDArray[Any]:
        return self[x] + 1j * (self[y] if y in self._table else 0)

    def pace(self, x: str = "x", y: str = "y") -> Floats:
        """Speed by position, from each sample to the next."""
        pace: Floats = np.abs(np.diff(self.position(x, y), prepend=np.nan)) / self.dt
        return pace

    def rate(self, values: NDArray[Any], seconds: int, leap: float = np.inf) -> NDArray[Any]:
        """Change a second over the past `seconds`; NaN across a hole or a step above `leap`."""
        lag = seconds * int(np.clip(np.nan_to_num(np.rint(1 / self.step)), 1, 30))
        broken = ~(np.abs(np.diff(values, prepend=0)) <= leap) | ~(self.dt < 1.2 * MAX_HOLE)
        broken &= np.diff(self.t, prepend=0) != 0  # a repeated row is no hole
        piece = np.cumsum(broken | changes(self.vehicle))
        dt = self.t - np.roll(self.t, lag)
        whole = (piece == np.roll(piece, lag)) & (dt > 0)
        return np.where(whole, (values - np.roll(values, lag)) / dt, np.nan)

    def speed_ratio(self, x: str = "x", y: str = "y") -> float:
        """Speed as given over speed by position, while moving. It is 1 where the units agree."""
        moving = (self["speed"] > 2) & (self.dt <= 2 * typical(self.dt))
        return typical((self["speed"] / self.pace(x, y))[moving])


def typical(values: Floats, quantile: float = 0.5, least: int = 5) -> float:
    """A quantile of the finite values; NaN, which fails every comparison, if under `least`."""
    values = np.sort(values[np.isfinite(values)])
    return float(values[int(quantile * len(values))]) if len(values) >= least else np.nan


def cross_checked(rows: pd.DataFrame) -> bool:
    """True if the table has positions, or a gap and a leader's speed, to check its speeds by."""

    def has(*names: str) -> bool:
        return any(name in rows and rows[name].notna().any() for name in names)

    return has("x", "lat") or (has("gap") and has("leader_speed", "rel_speed"))


def check_plausible(rows: pd.DataFrame, roles: Mapping[str, RoleColumn]) -> None:
    """Raise if the numbers show that a column is not in the unit that it was read in."""

    def fix(**units: str) -> str:
        options = (f"{r}={roles[r].header}:{unit}" for r, unit in units.items() if r in roles)
        return " ".join(f"--column {shlex.quote(option)}" for option in options)

    def unstated(role: str) -> bool:
        return role in roles and roles[role].unit is None

    few = VehicleSample(rows)
    if few.step > MAX_HOLE + 0.101 or (few.step < 1e-4 and unstated("t")):
        raise InputError(
            f"Its samples are {few.step:.3g} s apart, and svbrd needs at least one a second. If "
            f"its times are not seconds, say so: {fix(t='ms' if few.step > 1 else 'days')}, or "
            f"{fix(t='25fps')} for frame numbers."
        )
    lat, lon = (typical(np.abs(few[name]), 0.9) for name in ("lat", "lon"))
    if lat > 90 or (unstated("lat") and lat < np.pi / 2 and lon < np.pi):
        raise InputError(
            "Its latitudes and longitudes do not look like degrees. Say what they are, as in "
            f"{fix(lat='rad', lon='rad')}, or check that they are not swapped."
        )
    if "speed" in roles and typical(few["speed"], 0.1) < -1:
        raise InputError(
            "Many of its speeds are negative. If the sign is a direction, pass "
            f"--column 'vx={roles['speed'].header}:m/s' --column speed=."
        )
    if {"x", "speed"} <= roles.keys() and (unstated("x") or unstated("speed")):
        ratio = few.speed_ratio()
        if ratio > 4.5 or ratio < 0.2 or any(abs(ratio / mix - 1) < 0.02 for mix in _MIX_UPS):
            raise InputError(
                f"Its speeds are {ratio:.3g} times what its positions and times give, so their "
                "units differ. Say what its positions, speeds and times are in, as in "
                f"{fix(x='ft', y='ft')}."
            )
    elif unstated("x") and "y" in roles and _like_degrees(few):
        raise InputError(
            "Its positions hardly change, as if they were degrees. If they are, pass "
            f"--column 'lon={roles['x'].header}' --column 'lat={roles['y'].header}'."
        )

    as_read = {r: UNITS[r] for r in roles if unstated(r) and UNITS.get(r) in _IN_FEET}
    motion = next((role for role in ("speed", "x", "vx") if role in roles), "")
    tied = cross_checked(rows)  # a gap or position that agrees with the speeds is in their unit
    in_feet = {role: _IN_FEET[unit] for role, unit in as_read.items()}
    unlike, likely = _sized_in_feet(rows, few, as_read), in_feet
    if not unlike and motion in as_read:
        unlike = _too_lively(few, tied)
        if unlike and tied:  # if they do not agree, that tells the cause better
            disagreements(rows.iloc[few.rows], ~(few.dt <= MAX_HOLE))
        if unlike and few.step < 0.005:
            likely = {"t": "min"}
        elif not tied:
            likely = {role: "km/h" for role, unit in as_read.items() if unit == "m/s"}
    if not unlike and motion in as_read:
        # Where there are gaps, they tell the frame rate: see `preparation/agreement.py`.
        framed = few.step == 1 and unstated("t") and not {"gap", "leader_speed"} <= roles.keys()
        unlike, likely = _too_slow(few, framed), {"t": "25fps"} if framed else {motion: "UNIT"}
    if unlike:
        raise InputError(
            f"{unlike}. Say what its units are, as in {fix(**likely)}; or, if they are right, "
            f"{fix(**as_read)}."
        )


def _like_degrees(few: VehicleSample) -> bool:
    near = all(typical(np.abs(few[axis]), 0.9) <= 180 for axis in "xy")
    return near and 0 < typical(few.pace(), 0.9) < 1e-3


def _sized_in_feet(rows: pd.DataFrame, few: VehicleSample, unstated: Mapping[str, str]) -> str:
    """What shows that vehicles or lanes were measured in feet; or empty."""
    if typical(few["width"], 0.1) < _WIDEST:  # so any long vehicles are trucks
        return ""
    if "length" in unstated and (length := typical(few["length"], 0.1)) > _LONGEST:
        return f"Its vehicles are {length:.3g} long, which looks like feet"
    leaders = np.unique(few["leader_length"].round(1))  # one or two may be trucks
    if "leader_length" in unstated and (length := typical(leaders, 0.1, least=4)) > _LONGEST:
        return f"Its leaders are {length:.3g} long or more, which looks like feet"
    if {"x", "y"} <= unstated.keys() and (spacing := _lane_spacing(rows)):
        return f"Its lanes are {spacing:.3g} apart, which looks like feet"
    return ""


def _lane_spacing(rows: pd.DataFrame) -> float:
    """The distance between vehicles that drive abreast, if it is a lane's width in feet; or 0."""
    recording, t = rows["recording"].cat.codes.to_numpy(), rows["t"].to_numpy()
    middle = len(rows) // 2
    at = np.flatnonzero((recording == recording[middle]) & (np.abs(t - t[middle]) < 20))
    at = at[np.rint((t[at] - t[middle]) * RATE) % RATE == 0]  # once a second
    second, vehicle = np.rint(t[at] - t[middle]), rows["vehicle"].cat.codes.to_numpy()[at]
    # A grid of seconds by vehicles, and from it one of seconds by pairs of vehicles.
    vehicle = pd.factorize(vehicle)[0]
    place = np.full((41, vehicle.max(initial=0) + 1), np.nan + 0j)
    x, y = (rows[axis].to_numpy()[at] for axis in "xy")
    place[second.astype(int) + 20, vehicle] = x + 1j * y
    way = np.diff(place[:, :_VEHICLES], axis=0)
    way, place = np.where(np.abs(way) > 3, way / np.abs(way), np.nan), place[:-1, :_VEHICLES]
    apart = (place[:, None] - place[..., None]) * way[..., None].conj()
    parallel = (way[:, None] * way[..., None].conj()).real > 0.995
    aside = np.abs(apart.imag)[parallel & (np.abs(apart.real) < 60)]
    metres, feet = ((aside > low) & (aside < high) for low, high in (_LANE, _LANE_IN_FEET))
    return typical(aside[feet]) if feet.sum() > 3 * metres.sum() + 20 else 0


def _motion(few: VehicleSample) -> tuple[Floats, Floats, Floats]:
    """Speed and the accelerations along and across the path, over seconds so that noise cancels.

    A spike is left out later, and is no sign of a unit.
    """
    least, per_second = LEAPS["speed"]
    velocity, speed = few.rate(few.position(), 2), few["speed"]
    leap = least + per_second * few.step
    if np.isnan(speed).all():
        speed = np.abs(velocity)
    else:
        unbroken = np.abs(np.diff(speed, prepend=0)) <= leap  # False beside an empty cell too
        speed = few.rate(np.where(unbroken, np.nancumsum(speed * few.dt), np.nan), 1)
    across = (few.rate(velocity, 2, leap) * velocity.conj()).imag / np.abs(velocity)
    return speed, few.rate(speed, 2, leap), np.abs(across)


def _too_lively(few: VehicleSample, tied: bool) -> str:
    """Why the motion is too large for SI units; or empty.

    It takes one figure that traffic does not reach, or unusually hard speeding up together with
    another unusual figure. Braking is no evidence, since any car can brake hard.
    """
    given, (speed, accel, across) = few["speed"], _motion(few)
    given = few.pace() if np.isnan(given).all() else given
    enough = int(np.clip(np.nan_to_num(25 / few.step), 25, 250))  # samples, to judge by
    standing = np.where(given < 0.5, few["gap"], np.nan)
    queues = pd.Series(standing).where(standing > 0).groupby(few.vehicle).median()
    figures = {
        "speed": typical(given if np.isnan(speed).all() else speed, 0.75),
        "power": typical(accel * speed, 0.98, enough),
        "accel": typical(accel, 0.98, enough),
        "top": typical(speed, 0.98),
        "cornering": typical(across, 0.99, enough),
        "queue": typical(np.asarray(queues, np.float64), 0.5, least=3),
        "flow": np.nan if tied else typical((given / few["gap"])[given > 5], 0.5, enough),
    }
    beyond = [name for name, value in figures.items() if value > _EVIDENCE[name][1]]
    unusual = [name for name, value in figures.items() if value > _EVIDENCE[name][0]]
    sustained = np.isfinite(accel).sum() > 4 * enough  # or one brisk start would decide
    if beyond or (sustained and len(unusual) > 1 and unusual[0] in ("power", "accel")):
        said = (_EVIDENCE[n][2].format(figures[n], 1 / figures[n]) for n in beyond[:1] or unusual)
        return "Its " + ", and its ".join(said)
    levels = np.unique(given[np.isfinite(given)])
    if not tied and len(levels) > 15 and few.step < 1.1 and (levels % 1 == 0).all():
        return "Its speeds are whole numbers, as a speedometer's are in km/h or mph"
    return ""


def _too_slow(few: VehicleSample, framed: bool) -> str:
    """Why the motion is too slow for road traffic; or empty. `framed` if `t` may count frames."""
    if len(few.t) < 60 * RATE and few.dt[few.dt <= MAX_HOLE].sum() < 60:  # too little to tell
        return ""
    speed, accel, _ = _motion(few)
    top = typical(speed, 0.99)
    if top < WALKING and (framed or typical(speed, 0.2) > top / 10):  # a queue stops now and then
        return f"Nothing in it moves faster than {top:.2g} m/s, as if it were of people walking"
    spread = typical(speed, 0.98) - typical(speed, 0.02)
    # With a gap it would get verdicts, and people slowed down even twofold look like AVs.
    judged = np.isfinite(few["gap"]).any() and np.isnan(np.fmax(few["x"], few["rel_speed"])).all()
    gentle = _GENTLE if judged else min(_SLUGGISH * spread, 0.5)
    if framed and spread > 2 and typical(np.abs(accel), 0.998) < gentle:
        return "Its speeds change slowly, as if its times were frame numbers"
    return ""


def check_single_runs(rows: pd.DataFrame) -> None:
    """Refuse vehicles that are in one place at one time, if leaders would be found by position."""
    settled = ("gap", "leader_speed", "rel_speed", "leader", "jerk_noise")  # the last: svbrd's own
    if "x" not in rows or any(name in rows and rows[name].notna().any() for name in settled):
        return
    one, other, sampled = _overlaps(rows)
    share = 2 * len(one) / max(sampled, 1)
    if share < 0.005:
        return
    pairs = len(set(zip(one["recording"], one["vehicle"], other["vehicle"], strict=True)))
    names = [n for n in map(str, rows) if n == "site" or not (n in ROLES or _OF_VEHICLE.search(n))]
    apart = [
        name
        for name in sorted(names, key=lambda name: not _RUN_NAMES.search(name))
        # Any column with many values differs between two vehicles, but many runs overlap often.
        if (
            _RUN_NAMES.search(name)
            or (pairs >= 3 and share > min(rows[name].nunique() / 400, 0.05))
        )
        and one[name].ne(other[name]).mean() > 0.95
        and 2 * rows[name].nunique() <= len(rows[["recording", "vehicle"]].drop_duplicates())
    ]
    # A tracker's doubles overlap too, so it takes more to stop where no column explains it.
    if apart or (share > 0.05 and pairs >= 3):
        fix = f"--column recording={apart[0]}" if apart else "a 'recording' column that names them"
        raise InputError(
            f"Vehicles {one['vehicle'].iloc[0]} and {other['vehicle'].iloc[0]} are in the same "
            f"place at t = {one['t'].iloc[0]:.12g}, and {share:.1%} of rows overlap like that, so "
            f"several runs probably share one clock. Tell them apart with {fix}. If it is one run, "
            "give it y or lanes, or pass --column recording= to read it as it is."
        )


def _overlaps(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """Both rows of each overlap, at a sample of instants, and the number of rows in the sample."""
    with np.errstate(all="ignore"):
        tick = np.rint(rows["t"].to_numpy() * RATE).astype(np.int64)
    at = np.flatnonzero(tick % (1 + len(rows) // 100_000) == 0)
    axes = [name for name in ("x", "y") if name in rows]
    place = ["recording", "tick", *axes, *(["lane"] if "lane" in rows and "y" not in rows else [])]
    sample = rows.filter([*place, "vehicle"]).iloc[at].assign(tick=tick[at], row=at)
    sample[axes] //= _SAME_PLACE
    sample = sample.dropna(subset=["recording", "vehicle", *axes])
    sample = sample.drop_duplicates(["recording", "vehicle", "tick"])
    first = sample.groupby(place, sort=False, dropna=False)["row"].transform("first")
    later = first != sample["row"]
    one, other = (rows.iloc[r[later]].reset_index(drop=True) for r in (first, sample["row"]))
    return one, other, len(sample)
