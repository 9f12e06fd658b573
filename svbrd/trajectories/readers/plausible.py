"""Checks that a table's numbers fit their units, and that each recording is a single run."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.preparation.impossible import LEAPS
from svbrd.trajectories.preparation.prepare import MAX_HOLE
from svbrd.trajectories.readers.roles import ROLES, UNITS, RoleColumn
from svbrd.trajectories.signals import RATE
from svbrd.trajectories.table import WALKING

_FASTEST = 45.0  # m/s, or 162 km/h, for a quarter of the time
_MOST_POWER = 55.0  # W/kg for a fiftieth of the time; no recording that we have is above 33
_SLUGGISH = 0.04  # m/s2 of the hardest change in speed, for each m/s of its range
_LONGEST = 12.0  # m; a car in feet is about 15
# What one of km/h, mph, feet or metres in place of another does to speed over speed by position.
_MIX_UPS = (3.6, 2.237, 3.281, 1.467, 0.278, 0.447, 0.305, 0.682)
_FEW = 8  # vehicles, which are enough to judge by
_SAME_PLACE = 2.0  # m; the side of a square that cannot hold the centres of two cars
_OF_VEHICLE = re.compile("type|class|kind|categ|width|height|length|make|colou?r|_given")
_RUN_NAMES = re.compile("run|trial|session|case|scen|seed|day|date|period|video|file|rec|exp|sim")


def steps(rows: pd.DataFrame, *names: str) -> dict[str, Floats]:
    """For a few vehicles, `dt` and each column's change `d<name>` and value, sample by sample."""
    recording, vehicle = (rows[name].cat.codes.to_numpy() for name in ("recording", "vehicle"))
    which = np.zeros(len(rows), np.int8)
    for number in range(_FEW):
        row = number * len(rows) // _FEW
        which[(recording == recording[row]) & (vehicle == vehicle[row])] = number + 1
    picked = np.flatnonzero(which)
    picked = picked[np.lexsort((rows["t"].to_numpy()[picked], which[picked]))]
    values = {name: rows[name].to_numpy()[picked] for name in ("t", *names) if name in rows}
    few = {name: column[1:] for name, column in values.items()}
    few |= {f"d{name}": np.diff(column) for name, column in values.items()}
    keep = (np.diff(which[picked]) == 0) & (few["dt"] > 0)
    return {name: column[keep] for name, column in few.items()}


def typical(values: Floats, quantile: float = 0.5) -> float:
    """A quantile of the finite values; NaN, which fails every comparison, if there are few."""
    values = np.sort(values[np.isfinite(values)])
    return float(values[int(quantile * len(values))]) if len(values) >= 5 else np.nan


def speed_ratio(few: Mapping[str, Floats], x: str = "x", y: str = "y") -> float:
    """Speed as given over speed by position, while moving. It is 1 where the units agree."""
    moving = (few["speed"] > 2) & (few["dt"] <= 2 * typical(few["dt"]))
    travelled = np.hypot(few[f"d{x}"], few.get(f"d{y}", 0))
    return typical((few["speed"] * few["dt"] / travelled)[moving])


def check_plausible(rows: pd.DataFrame, roles: Mapping[str, RoleColumn]) -> None:
    def fix(role: str, unit: str) -> str:
        return f"--column '{role}={roles[role].header}:{unit}'"

    def unstated(role: str) -> bool:
        return role in roles and roles[role].unit is None

    few = steps(rows, "x", "y", "speed", "length", "lat", "lon")
    step = typical(few["dt"], 0.25)
    if step > MAX_HOLE + 0.101 or (step < 1e-4 and unstated("t")):
        raise InputError(
            f"Its samples are {step:.3g} s apart, and svbrd needs at least one a second. If its "
            f"times are not seconds, say so: {fix('t', 'ms' if step > 1 else 'days')}, or "
            f"{fix('t', '25fps')} for frame numbers."
        )
    if "lat" in few:
        reach = typical(np.abs(few["lat"]), 0.9), typical(np.abs(few["lon"]), 0.9)
        if reach[0] > 90 or (unstated("lat") and reach[0] < np.pi / 2 and reach[1] < np.pi):
            raise InputError(
                "Its latitudes and longitudes do not look like degrees. Say what they are, as in "
                f"{fix('lat', 'rad')} {fix('lon', 'rad')}, or check that they are not swapped."
            )
    if "speed" in roles and typical(few["speed"], 0.1) < -1:
        raise InputError(
            "Many of its speeds are negative. If the sign is a direction, pass "
            f"--column 'vx={roles['speed'].header}:m/s' --column speed=."
        )
    if "x" in few:
        _check_positions(few, roles, fix("x", "ft"))
    motion = next((role for role in ("speed", "x") if role in roles), "")
    # Where there are gaps, they tell the frame rate: see `preparation/agreement.py`.
    framed = step == 1 and unstated("t") and not {"gap", "leader_speed"} <= roles.keys()
    if unstated(motion) and (unlike := _unlike_traffic(few, step, framed)):
        likely = fix(motion, "km/h" if motion == "speed" else "ft")
        likely = fix("t", "25fps") if framed and "too high" not in unlike else likely
        likely = fix("t", "min") if step < 0.005 and "harder" in unlike else likely
        raise InputError(
            f"{unlike}. Say what its units are, as in {likely}; or, if they are right, "
            f"{fix(motion, UNITS[motion])}."
        )
    if unstated("length") and (length := typical(few["length"], 0.1)) > _LONGEST:
        raise InputError(
            f"Its vehicles are {length:.3g} long, which looks like feet. Say what they are, as "
            f"in {fix('length', 'ft')} or {fix('length', 'm')}."
        )


def _check_positions(
    few: Mapping[str, Floats], roles: Mapping[str, RoleColumn], example: str
) -> None:
    advice = f"Say what its positions, speeds and times are in, as in {example}."
    pace = np.hypot(few["dx"], few.get("dy", 0)) / few["dt"]
    if "speed" in roles:
        if all(roles[name].unit for name in ("x", "speed")):
            return
        ratio = speed_ratio(few)
        if ratio > 4.5 or ratio < 0.2 or any(abs(ratio / mix - 1) < 0.02 for mix in _MIX_UPS):
            raise InputError(
                f"Its speeds are {ratio:.3g} times what its positions and times give, so their "
                f"units differ. {advice}"
            )
    elif roles["x"].unit is None:
        far = typical(np.abs(few["x"]), 0.9) > 180 or typical(np.abs(few.get("y", pace)), 0.9) > 180
        if "y" in few and not far and 0 < typical(pace, 0.9) < 1e-3:
            raise InputError(
                "Its positions hardly change, as if they were degrees. If they are, pass "
                f"--column 'lon={roles['x'].header}' --column 'lat={roles['y'].header}'."
            )


def _unlike_traffic(few: Mapping[str, Floats], step: float, framed: bool) -> str:
    """Why a table's speeds, in m/s and seconds, are not those of road traffic; or empty."""
    dt = few["dt"]
    speed = few["speed"] if "speed" in few else np.hypot(few["dx"], few.get("dy", 0)) / dt
    if (fast := typical(speed, 0.75)) > _FASTEST:
        return f"Its speeds of {fast:.0f} are too high for m/s"
    if len(dt) < 60 * RATE and dt[dt <= MAX_HOLE].sum() < 60:  # too little to tell
        return ""
    top = typical(speed, 0.99)
    if top < WALKING and typical(speed, 0.2) > top / 10:  # a queue would stop now and then
        return f"Nothing in it moves faster than {top:.2g} m/s, as if it were of people walking"
    if "speed" not in few:
        return ""
    # Acceleration over about three seconds, in which noise cancels.
    count, part = int(np.clip(1 / step, 2, 30)), slice(100_000)
    kernel = np.convolve(np.ones(count), np.ones(2 * count))
    least, per_second = LEAPS["speed"]  # a spike is left out later, and is no sign of a unit
    change = np.where(np.abs(few["dspeed"]) > least + per_second * dt, 0, few["dspeed"])
    accel = np.convolve(change[part], kernel, "same") / np.convolve(dt[part], kernel, "same")
    if typical(accel[: len(dt)] * speed[part], 0.98) > _MOST_POWER:
        return "Its vehicles speed up harder than a sports car, as if a unit were wrong"
    spread = typical(speed, 0.98) - typical(speed, 0.02)
    hardest = typical(np.abs(accel), 0.998)
    if framed and spread > 2 and hardest < min(_SLUGGISH * spread, 0.5):
        return "Its speeds change far too slowly, as if its times were frame numbers"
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
