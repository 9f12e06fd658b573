"""Correcting signals that are late, biased, out of scale or counted from another point."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.context import leaders
from svbrd.trajectories.context.paths import Paths
from svbrd.trajectories.instruments.site import FOLLOWING, Change, Site
from svbrd.trajectories.instruments.spectrum import higher
from svbrd.trajectories.preparation.kinematics import MOVING
from svbrd.trajectories.signals import RATE

_CORRECTED = "which was corrected"
_LEAST_LAG, _LEAST_BIAS, _LEAST_SCALE = 0.1, 0.004, 0.02  # s, and shares of the speed and the gap
_LEAST_OFFSET, _MOST_OFFSET = 1.0, 8.0  # m: from a part of a bonnet to a van's length
_CELLS = ["side", "vehicle", "band", "recording"]
_SPEED_BANDS = 4
_FEW_STANDING = 5  # vehicles of each class
_LIKELY = 2.5  # a z score: an offset must be found before any rule on the gap would be


def match_calibration(site: Site) -> Iterator[Change]:
    """Correct what, by the gap's change against the speeds, is off in one class and not the other.

    Where either of two signals may be at fault, it is the one that leaves the classes more alike.
    """
    if len(site.signals) < len(FOLLOWING):
        return
    fit = _fit(site)
    # A long lag looks like a scale, and a scale like a short lag.
    for step in (
        _match_bias,
        partial(_match_lags, least=3 * _LEAST_LAG),
        _match_scale,
        _match_lags,
    ):
        if changes := list(step(site, fit)):
            yield from changes
            fit = _fit(site)


class _Fit(NamedTuple):
    """The mismatch as lags and a bias, with a row a piece."""

    lags: Floats  # s, of its own speed and of the leader's
    bias: Floats  # m/s by which its own speed is too high
    change: Floats  # what those leave of the gap's change
    closing: Floats  # and of the speed at which the car closes in


def _fit(site: Site) -> _Fit:
    halves = np.stack([site.fitted(site.mismatch(*n), 3) for n in (["gap"], FOLLOWING[:2])], axis=2)
    leader, own = (site.fitted(np.diff(site.pieces(n)) * RATE, 3) for n in FOLLOWING[:2])
    design = np.stack([-own, leader, np.ones_like(own)], axis=1)
    fit = np.linalg.solve(design @ design.mT + 1e-3 * np.eye(3), design @ halves).astype(float)
    terms, rest = fit.sum(axis=2), halves - design.mT @ fit
    return _Fit(terms[:, :2], terms[:, 2], rest[..., 0], rest[..., 1])


def _match_bias(site: Site, fit: _Fit) -> Iterator[Change]:
    speed = np.maximum(site.pieces("speed").mean(axis=1), 1)
    if found := _offset(site.by_vehicle(fit.bias / speed), _LEAST_BIAS):
        side, share = found
        name, sign = ("speed", -1) if _faster(site, side) / share > 0.5 else ("leader_speed", 1)
        line = _line(site, speed, fit.bias, side) - _line(site, speed, fit.bias, 1 - side)
        site.change(name, side, site.signals[name] + sign * np.polyval(line, site.signals[name]))
        yield Change(side, "speed is off the leader's", f" by {share:.1%}", _CORRECTED)


def _match_lags(site: Site, fit: _Fit, least: float = _LEAST_LAG) -> Iterator[Change]:
    late: dict[tuple[str, int], float] = {}
    for turn in range(3):  # the fit is of first order, and finds only a part of a long lag
        offsets = [_offset(site.by_vehicle(lag), _LEAST_LAG) for lag in fit.lags.T]
        if not any(found and (turn or abs(found[1]) > least) for found in offsets):
            break
        for name, found in zip(("speed", "leader_speed"), offsets, strict=True):
            if found:
                site.advance(name, *found)
                site.sharp = 1 - found[0]  # what delays a signal mostly blurs it too
                late[name, found[0]] = late.get((name, found[0]), 0) + found[1]
        fit = _fit(site)
    for (name, side), seconds in late.items():
        yield Change(side, f"{name} is out of step", f" by {seconds:.2f} s", _CORRECTED)


def _match_scale(site: Site, fit: _Fit) -> Iterator[Change]:
    """Correct a gap that changes more, or less, than the speeds say.

    Noise in either hides the factor between the slopes of the two regressions, so the classes'
    ranges must lie apart.
    """
    both = -(fit.change * fit.closing).mean(axis=1)
    both[both <= 0] = np.nan
    slopes = both / (fit.closing**2).mean(axis=1), (fit.change**2).mean(axis=1) / both
    one, other = site.by_vehicle(np.log(slopes).T)
    apart = higher((one[:, 0], other[:, 1])) == 0 or higher((one[:, 1], other[:, 0])) == 1
    if apart and (found := _offset((one.mean(axis=1), other.mean(axis=1)), _LEAST_SCALE)):
        side, factor = found[0], np.exp(found[1])
        if _faster(site, side) / (1 / factor - 1) > 0.5:
            for name in FOLLOWING[:2]:
                site.change(name, side, site.signals[name] * factor)
        else:
            site.change("gap", side, site.signals["gap"] / factor)
        yield Change(side, "gap is out of scale", f" by {factor - 1:.1%}", _CORRECTED)


def _offset(values: tuple[Floats, Floats], least: float) -> tuple[int, float] | None:
    """The class that is further from zero, and by how much it differs, if the classes differ."""
    if higher(values) is None:
        return None
    medians = [float(np.median(own)) for own in values]
    side = int(np.argmax(np.abs(medians)))
    offset = medians[side] - medians[1 - side]
    return (side, offset) if abs(offset) > least else None


def _line(site: Site, speed: Floats, bias: Floats, side: int) -> Floats:
    """The straight line through one class's median bias in its slower and its faster pieces."""
    own = pd.DataFrame({"speed": speed, "bias": bias})[site.piece_side == side].dropna()
    halves = own.groupby(own["speed"] > own["speed"].median()).median()
    slope = np.diff(halves["bias"]).sum() / max(np.diff(halves["speed"]).sum(), 1)
    return np.array([slope, (own["bias"] - slope * own["speed"]).median()])


def _faster(site: Site, side: int) -> float:
    """The share by which one class is faster than the other, in the same recordings if possible."""
    rows = site.each_second(speed=site.signals["speed"])
    means = rows.pivot_table("speed", "recording", "side")
    speeds = (means.dropna() if len(means.dropna()) > len(means) / 2 else means).mean()
    return float(speeds[side] / speeds[1 - side] - 1)


def match_gap_origin(site: Site) -> Iterator[Change]:
    """Take out a constant difference in the gap, as between a gap and a spacing."""
    if not site.signals.keys() >= {"gap", "speed"}:  # `style` hides the speed
        return
    metres, where = _against_positions(site) or _against_driving(site)
    if abs(metres) > _LEAST_OFFSET:
        side = int(metres > 0)
        site.change("gap", 1 - side, site.signals["gap"] + abs(metres))
        remedy = "as if measured from another point of the car, so that was evened out"
        yield Change(side, "gap is longer", f" by {abs(metres):.1f} m {where}", remedy)


def _against_positions(site: Site) -> tuple[float, str] | None:
    """How much more side 1's gap exceeds the one that positions give; None if they give none."""
    if not ("x" in site.tracks and "leader" in site.tracks):
        return None
    paths = Paths(site.tracks.rows, site.tracks.bounds)
    leader = leaders.named_leaders(paths)
    error = site.tracks.numbers("gap") - leaders.gaps(
        paths, leader, leaders.spacings(paths, leader)
    )
    each = site.each_second(error=error).dropna().groupby("side")["error"].median()
    return (each[1] - each[0], "than its positions give") if len(each) == 2 else None


def _against_driving(site: Site) -> tuple[float, str]:
    """How much longer side 1's gap is, if by a constant of up to a car's length; or else 0.

    Drivers who keep another time gap differ more the faster they go, and little at a standstill.
    Where the speeds vary too little to rule that out, the difference is the drivers'.
    """
    speed, gap = site.signals["speed"], site.signals["gap"]
    # Reading drops a gap below zero, which is what too short a gap gives in a queue.
    queued = (speed < MOVING) & (site.signals.get("leader_speed", np.nan) < MOVING)
    rows = site.each_second(gap=np.where(queued, np.nan_to_num(gap), gap), speed=speed).dropna()
    standing = rows[rows["speed"] < MOVING]
    if stood := standing.groupby("side")["vehicle"].nunique().ge(_FEW_STANDING).sum() == 2:
        cells = standing.assign(band=0, recording=0).groupby(_CELLS)["gap"].median()
    else:
        rows["band"] = np.ceil(rows["speed"].rank(pct=True) * _SPEED_BANDS)
        rows["recording"] *= rows.groupby("recording")["side"].transform("nunique") - 1
        cells = rows.groupby(_CELLS)["gap"].quantile(0.2)  # drivers differ least when close
    vehicles = (cells - cells.groupby(_CELLS[2:]).transform("median")).groupby(_CELLS[:2])
    overall, slowest = _classes(vehicles.mean()), _classes(vehicles.first())
    if all(higher(each, least=0, sure=_LIKELY) is None for each in (overall, slowest)):
        return 0, ""
    typical = cells.groupby(["side", *_CELLS[2:]]).median()
    metres = float((typical[1] - typical[0]).median())
    if not stood:
        speeds, several = (
            rows.groupby(_CELLS)["speed"].mean().groupby(_CELLS[:2]),
            vehicles.size() > 1,
        )
        growth = _classes((vehicles.last() - vehicles.first())[several])
        rise = _classes(((speeds.last() - speeds.first()) / speeds.mean())[several])[1]
        less_than_half = growth[0], growth[1] - metres * rise / 2  # of what a time gap would add
        if higher(growth) is not None or higher(less_than_half, 0, _LIKELY) != int(metres < 0):
            return 0, ""
    return metres * (abs(metres) < _MOST_OFFSET), "at a standstill" if stood else "at every speed"


def _classes(values: "pd.Series[float]") -> tuple[Floats, Floats]:
    side = values.index.get_level_values("side")
    return np.asarray(values[side == 0], np.float64), np.asarray(values[side == 1], np.float64)
