"""Correcting signals that are late, biased or out of scale."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.instruments.site import EVENED_OUT, FOLLOWING, LATE, SCALED, Change, Site
from svbrd.trajectories.instruments.spectrum import LIKELY, higher
from svbrd.trajectories.signals import RATE

_CORRECTED = "which was corrected"
_LEAST_LAG, _LEAST_BIAS, _LEAST_SCALE = 0.1, 0.004, 0.02  # s, and shares of the speed and the gap
_SPEEDOMETER = 0.12  # the share of the speed by which one may read high
_YARDSTICK = 0.25  # and by which all lengths may be too long; the leader sets the pace anyway


def match_calibration(site: Site) -> Iterator[Change]:
    """Correct what, by the gap's change against the speeds, is off in one class and not the other.

    Where either of two signals may be at fault, it is the one that leaves the classes more alike.
    """
    if len(site.signals) < len(FOLLOWING):
        yield from _match_level(site, ["speed"], _SPEEDOMETER)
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
    yield from _match_level(site, list(FOLLOWING), _YARDSTICK)


def _match_level(site: Site, names: list[str], most: float) -> Iterator[Change]:
    """Even out a slightly higher speed in the same traffic, by scaling the signals in `names`."""
    if "speed" not in site.signals or "x" in site.tracks:
        return
    rows = site.each_second(speed=site.signals["speed"], moment=site.tracks.numbers("t") // 5)
    means = rows.pivot_table("speed", ["recording", "moment", "vehicle"], "side")
    means = means.reindex(columns=[0, 1]).where(lambda speeds: speeds > 0)
    middle = means.groupby(["recording", "moment"]).transform("median").prod(axis=1, min_count=2)
    ratios = means.div(middle**0.5, axis=0).groupby("vehicle").median()
    one, other = (np.log(ratios[side].dropna().to_numpy()) for side in (0, 1))
    if (side := higher((one, other), 0, LIKELY)) is None:
        return
    share = np.expm1(abs(np.median(other) - np.median(one)))
    if share < most:
        for name in names:
            site.change(name, side, site.signals[name] / (1 + share))
        size = f" by {share:.1%} with nothing to check its scale by"
        yield Change(side, "speed", "is higher", size, EVENED_OUT)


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
        yield Change(side, "speed", "is off the leader's", f" by {share:.1%}", _CORRECTED)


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
        yield Change(side, name, LATE, f" by {seconds:.2f} s", _CORRECTED)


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
        yield Change(side, "gap", SCALED, f" by {factor - 1:.1%}", _CORRECTED)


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
