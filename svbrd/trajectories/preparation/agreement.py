"""Checking that gaps, positions and speeds change as their rates and the clock say they should.

Each is compared over a sample of short spans. Noise makes a change too large as often as it gives
it the wrong sign, while a wrong unit or clock errs the same way in nearly every span.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Bools, Floats, Ints, bounds_of, changes, ranges

_STEPS, _STEP_SECONDS = 16, 0.15  # a span has so many steps, of about this length
_SPANS = 40  # of a segment, at most
_MOST_SPANS = 6000  # of a table, unless it has more segments
_ENOUGH, _NEARLY_ALL = 12, 0.85  # spans that must show a change, and the share that must err alike
_TOLERANCE = 1.3  # a factor; the mildest mix-up, mph with feet, gives 1.47
_UNRELATED = 1.5  # m/s that a gap's rate is off by in most spans, if the speeds are not its own
_MOST_LEFT_OUT = 0.25  # share of the rows; if more disagree, it is the table and not a few tracks
# The size of each unit that a column is often left in, and how to say so.
_SPEED_UNITS = {"km/h": 1 / 3.6, "mph": 0.44704, "ft/s": 0.3048}
_LENGTH_UNITS = {"ft": 0.3048, "cm": 0.01, "mm": 0.001, "km": 1000}
_UNITS = {
    **dict.fromkeys(("speed", "leader_speed", "vx"), _SPEED_UNITS),
    **dict.fromkeys(("gap", "x"), _LENGTH_UNITS),
    "accel": {"ft/s2": 0.3048, "g": 9.80665},
    "t": {"ms": 0.001, "min": 60, "h": 3600},
}


@dataclass(frozen=True)
class _Pair:
    what: str  # the column that changes, and what says how fast, for messages
    column: str
    rate: str
    change: Floats  # over each span
    expected: Floats
    least: float  # a smaller change tells nothing


def disagreements(rows: pd.DataFrame, first: Bools) -> tuple[str, Bools] | None:
    """The rows of the vehicles and recordings whose columns disagree, with the reason.

    `rows` is sorted, and `first` marks its segments. Raises `InputError` if many rows do.
    """
    bounds, t = bounds_of(first), rows["t"].to_numpy()
    segment, at = _spans(t, bounds)
    codes = [rows[name].cat.codes.to_numpy()[bounds[:-1]] for name in ("recording", "vehicle")]
    vehicle, recording = (np.cumsum(changes(*ids), dtype=np.int64) for ids in (codes, codes[:1]))
    levels = (vehicle, recording, 0 * recording)  # what is too short alone is judged with others
    seconds = t[at[:, -1]] - t[at[:, 0]]
    wrong, reason = np.zeros(len(bounds) - 1, dtype=bool), ""
    for pair in _pairs(rows, at):
        found = np.any([_wrong(pair, seconds, group, segment) for group in levels], axis=0)
        if not found.any():
            continue
        reason, wrong = reason or pair.what, wrong | found
        if np.diff(bounds) @ found > _MOST_LEFT_OUT * len(rows):
            name = rows["recording"].iloc[bounds[found.argmax()]]
            cause = _likely_cause(pair, found[segment], rows, at)
            raise InputError(f"It has {pair.what}, as in recording {name}. {cause}")
    return (reason, np.repeat(wrong, np.diff(bounds))) if reason else None


def _spans(t: Floats, bounds: Ints) -> tuple[Ints, Ints]:
    """Spans spread over each segment: their segments, and a matrix with the rows of each."""
    starts, steps = bounds[:-1], np.diff(bounds) - 1
    each = np.maximum(t[starts + steps] - t[starts], 1e-9) / np.maximum(steps, 1)
    stride = np.clip(np.rint(_STEP_SECONDS / each), 1, np.clip(steps // _STEPS, 1, 10)).astype(int)
    count = np.minimum(steps // (stride * _STEPS), np.clip(_MOST_SPANS // len(starts), 1, _SPANS))
    segment = np.repeat(np.arange(len(starts)), count)
    turn, apart = ranges(0 * count, count), steps[segment] // count[segment]
    # Uneven, or they could all meet a logger's slower readings at the same point.
    start = starts[segment] + turn * apart + turn * 7 % (apart - stride[segment] * _STEPS + 1)
    return segment, start[:, None] + stride[segment, None] * np.arange(_STEPS + 1)


def _pairs(rows: pd.DataFrame, at: Ints) -> Iterator[_Pair]:
    names = ["t", "speed", "leader_speed", "rel_speed", "gap", "x", "y", "vx", "vy", "accel"]
    have = {name: rows[name].to_numpy()[at] for name in names if name in rows}

    def pair(what: str, column: str, rate: str, values: Floats, least: float) -> _Pair:
        change = have[column][:, -1] - have[column][:, 0]
        return _Pair(what, column, rate, change, np.asarray(np.trapezoid(values, have["t"])), least)

    if have.keys() >= {"speed", "leader_speed"}:
        have["rel_speed"] = have["leader_speed"] - have["speed"]
    if have.keys() >= {"gap", "rel_speed"}:
        have["gap"] = np.where(have["gap"] > 0, have["gap"], np.nan)
        yield pair("gaps that disagree with speeds and times", "gap", "speed", have["rel_speed"], 1)
    rate = "speed" if "speed" in have or "vy" not in have else "vx"
    if have.keys() >= {rate, "x", "y"}:
        speed = have["speed"] if rate == "speed" else np.hypot(have["vx"], have["vy"])
        place, driven = have["x"] + 1j * have["y"], np.trapezoid(speed, have["t"])
        # Bends make the chord too short, and noise makes the path too long.
        moved = np.clip(driven, abs(place[:, -1] - place[:, 0]), abs(np.diff(place)).sum(axis=1))
        yield _Pair("positions that disagree with speeds and times", "x", rate, moved, driven, 5)
    if have.keys() >= {"speed", "accel"}:
        what = "speeds that disagree with accelerations and times"
        yield pair(what, "speed", "accel", have["accel"], 1)


def _wrong(pair: _Pair, seconds: Floats, group: Ints, segment: Ints) -> Bools:
    """For each segment, whether the spans of its group err in one way."""

    def count(spans: Bools) -> Floats:
        return np.bincount(group[segment], spans, group.max() + 1).astype(float)

    known = ~np.isnan(pair.change + pair.expected)
    shows = known & (np.fmax(abs(pair.change), abs(pair.expected)) > pair.least)
    with np.errstate(all="ignore"):
        ratio = pair.change / pair.expected
    ratio[np.isinf(ratio)] = np.inf  # a rate of zero errs in one way, whichever way the change goes
    ways = ((ratio > 0) & (ratio < 1 / _TOLERANCE), ratio > _TOLERANCE, abs(ratio + 1) < 0.5)
    alike = np.max([count(shows & way) for way in ways], axis=0)
    wrong = (alike >= _ENOUGH) & (alike >= _NEARLY_ALL * count(shows))
    if pair.column == "gap":
        far = count(abs(pair.change - pair.expected) > _UNRELATED * seconds)
        wrong |= (far >= _ENOUGH) & (far > 0.7 * count(known))
    each: Bools = wrong[group]
    return each


def _likely_cause(pair: _Pair, spans: Bools, rows: pd.DataFrame, at: Ints) -> str:
    """What would make the change and its rate agree, and the option that says so."""
    shows = spans & (np.fmax(abs(pair.change), abs(pair.expected)) > pair.least)
    if not np.nanmedian(abs(pair.expected[shows])):
        relative = "leader_speed" if "leader_speed" in rows else "rel_speed"
        name = relative if pair.column == "gap" else pair.rate
        return f"Its {name} may be all zeros or a copy. If so, pass --column {name}=."
    with np.errstate(all="ignore"):
        ratio = float(np.nanmedian((pair.change / pair.expected)[shows]))
    step = float(np.median(np.diff(rows["t"].to_numpy()[at[spans]]).min(axis=1)))
    # What each mistake would make of a ratio, then that ratio as it is.
    causes = [(pair.rate, unit, size / ratio) for unit, size in _UNITS[pair.rate].items() if ratio]
    causes += [(pair.column, unit, size * ratio) for unit, size in _UNITS[pair.column].items()]
    causes += [("t", unit, size / ratio) for unit, size in _UNITS["t"].items() if ratio]
    if pair.column == "gap" and {"speed", "leader_speed"} <= set(rows.columns):
        own, leader = (rows[name].iloc[at[spans, 0]].mean() for name in ("speed", "leader_speed"))
        times = max(leader, own) / max(min(leader, own), 1e-9)
        if times > 1.5:  # only one of them is off
            name = "leader_speed" if leader > own else "speed"
            causes = [(name, unit, size * times) for unit, size in _SPEED_UNITS.items()]
    if pair.rate == "speed" and abs(ratio / 1.467 - 1) < 0.05:
        given = {"speed": "mph", "leader_speed": "mph", "gap": "ft", "x": "ft", "y": "ft"}
        options = " ".join(f"--column {n}={n}:{unit}" for n, unit in given.items() if n in rows)
        return f"It may be in mph and feet. If so, pass {options}, with your own column names."
    name, unit, left = min(causes, key=lambda cause: abs(cause[2] - 1))
    if step.is_integer() and 0 < ratio < 0.6 and abs(left - 1) > 0.04:
        return f"Its times may be frame numbers. If so, pass --column t=t:{1 / ratio:.0f}fps."
    if abs(left - 1) < 0.09:
        also = (
            {"speed": "leader_speed", "x": "y", "vx": "vy"}.get(name, "") if len(causes) > 3 else ""
        )
        options = " ".join(f"--column {n}={n}:{unit}" for n in (name, also) if n in rows)
        return f"Its {name} may be in {unit}. If so, pass {options}, with your own column names."
    if ratio < -0.5:
        return "It changes the other way, as if two columns were swapped or a sign were reversed."
    return (
        f"The change in {pair.column} is {ratio:.2g} times what they give. Check the units and the "
        f"clock, or set a column aside with --column {pair.rate.replace('speed', pair.column)}=."
    )
