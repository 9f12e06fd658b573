"""Matching how two classes were logged: their sample rate, rounding, timing and scale."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Bools, Floats, run_means
from svbrd.trajectories.instruments.site import FOLLOWING, ROUNDED, Change, Site, amount_of
from svbrd.trajectories.instruments.spectrum import LIKELY, higher
from svbrd.trajectories.preparation.noise import noise_source
from svbrd.trajectories.preparation.resample import resample
from svbrd.trajectories.preparation.smoothing import local_fit
from svbrd.trajectories.signals import RATE

_COARSER = 1.4  # a ratio of rounding steps that is worth matching
_RHYTHM = 0.2  # of the corners' size
_STANDING = 0.1  # m/s
_FEW_HOLES = 0.005  # of the rows


def match_logging(site: Site) -> Iterator[Change]:
    """Sample and round each class's signals as coarsely as the other's are."""
    apart = [noise_source(site.tracks, site.smoothing, site.rows(s), 0.01)[1] for s in (0, 1)]
    if apart[0] != apart[1]:
        rate = f", {RATE / max(apart):.2g} Hz"
        yield Change(int(np.argmax(apart)), "sample rate", "is lower", rate)
    for name, values in site.signals.items():
        steps = [rounding_of(values[site.rows(side)]) for side in (0, 1)]
        if (step := max(steps)) > _COARSER * min(steps):
            yield Change(int(np.argmax(steps)), name, ROUNDED, f" to {amount_of(step, name)}")
        for side in (0, 1):
            rounds, thins = step > _COARSER * steps[side], max(apart) > apart[side]
            if rounds or thins:
                logged = np.round(values / step) * step if rounds else values
                logged = _sampled(name, logged, site.first, max(apart) if thins else 1)
                logged = local_fit(logged, site.first, site.smoothing)
                site.change(name, side, logged)


def _sampled(name: str, values: Floats, first: Bools, apart: int) -> Floats:
    """A signal as reading would bridge it, from samples so many rows apart."""
    row = np.arange(len(values))
    kept = (row % apart == 0) | first | np.roll(first, -1)
    rows = pd.DataFrame({"t": row[kept] / RATE, name: values[kept]})
    return resample(rows, first[kept])[0][name].to_numpy()


def rounding_of(values: Floats) -> float:
    """The step that a signal was rounded to, or 0. It shows where the signal rests."""
    rests = values[2:][(values[2:] == values[1:-1]) & (values[2:] == values[:-2])]
    rests = np.setdiff1d(rests.round(4), 0)  # a standstill lies on any grid
    if len(rests) < 6 or not 0.02 < (step := float(np.median(np.diff(rests)))) < 1.01:
        return 0.0
    step = float(rests[-1] / np.rint(rests[-1] / step))
    return step if np.mean(np.abs(rests / step - np.rint(rests / step)) < 0.02) > 0.7 else 0.0


def match_floor(site: Site) -> Iterator[Change]:
    """Read a slow speed as zero in both classes, if one's is zero while the gap shows it moving."""
    if len(site.signals) < len(FOLLOWING):
        return
    gap, leader = site.signals["gap"], site.signals["leader_speed"]
    unseen = leader - local_fit(gap, site.first, site.smoothing, 1)
    rows = site.each_second(unseen=np.where(site.signals["speed"] < _STANDING, unseen, np.nan))
    vehicles = rows.dropna().groupby(["side", "vehicle"])["unseen"]
    top = vehicles.quantile(0.9)
    sides = top.index.get_level_values("side")
    creep = (top + vehicles.quantile(0.1)).to_numpy()  # noise alone goes as far either way
    each = creep[sides == 0], creep[sides == 1]
    side = higher(each, sure=LIKELY)
    if side is not None and each[side].mean() - each[1 - side].mean() > 3 * _STANDING:
        floor = float(top[sides == side].quantile(0.9))
        values = site.signals["speed"]
        values = local_fit(np.where(values < floor, 0, values), site.first, site.smoothing)
        site.change("speed", 1 - side, values)
        yield Change(side, "speed", "reads zero", f" below about {amount_of(floor, 'speed')}")


def seldom_updated(site: Site) -> str:
    """Why the classes cannot be matched, if one's signal is filled in between rare readings.

    Holding or interpolating puts a corner at each reading, so the corners have a rhythm.
    """
    for name, order in product(site.signals, (1, 2)):
        rhythm = np.abs(site.waves(np.diff(site.pieces(name), order) ** 2, 0)) + 1e-12
        each = site.by_vehicle((rhythm / rhythm[:, :1])[:, site.hz < 1.1])
        if all(map(len, each)):
            level = np.array([np.median(own, axis=0) for own in each])
            peaks = level - np.minimum.accumulate(level, axis=1)
            band = peaks.max(axis=0).argmax()
            side, hz = higher((each[0][:, band], each[1][:, band])), site.hz[band]
            if side is not None and 0.25 < hz < 0.8 and np.ptp(peaks[:, band]) > _RHYTHM:
                return f"{site.names[side]} {name} is read only about every {1 / hz:.2g} s"
    return ""


def match_holes(site: Site) -> Iterator[Change]:
    """Blank one class's gap and leader's speed as far out, or as often, as the other's are."""
    if "leader" in site.tracks and "x" in site.tracks:  # then the traffic decides who has a leader
        return
    gap = site.signals.get("gap", np.zeros(len(site.tracks)))
    for name in sorted(site.signals.keys() - {"speed"}):
        values, missing = site.signals[name], np.isnan(site.signals[name])
        if (side := _lacks_more(site, missing)) is None:
            continue
        own = site.rows(side)
        values = np.where(gap > np.nanmax(gap[own], initial=0), np.nan, values)  # out of range
        if _lacks_more(site, np.isnan(values)) == side:
            values[~own] += np.where(np.resize(missing[own], (~own).sum()), np.nan, 0)
        site.change(name, 1 - side, values)
        yield Change(side, name, "has holes", f" in {missing[own].mean():.0%} of its rows")


def _lacks_more(site: Site, missing: Bools) -> int | None:
    share = run_means(missing.astype(np.float64), site.tracks.bounds[:-1])
    each = share[site.side == 0], share[site.side == 1]
    return higher(each) if abs(each[0].mean() - each[1].mean()) > _FEW_HOLES else None
