"""Signals that one class measured, and that reading derived for the other."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svbrd.trajectories.instruments.site import FOLLOWING, Change, Site
from svbrd.trajectories.instruments.spectrum import CLEARLY, higher
from svbrd.trajectories.preparation.smoothing import local_fit
from svbrd.trajectories.signals import NOISE_COLUMNS

_SLOPES = {"speed": "accel", "leader_speed": "leader_accel"}
_EXACT = 2e-6  # an error of rounding alone


def leader_speed_from_gap(site: Site) -> list[int]:
    """The sides whose leader's speed was not measured, but derived from the gap by reading."""
    if len(site.signals) < len(FOLLOWING):
        return []
    speed, gap, seconds = site.pieces("speed"), site.pieces("gap"), site.smoothing
    derived = site.fitted(speed, seconds) + site.fitted(gap, 2 * seconds, 1)
    error = site.by_vehicle(np.median(np.abs(site.pieces("leader_speed") - derived), axis=1))
    return [side for side in (0, 1) if len(error[side]) and np.median(error[side]) < _EXACT]


def match_smoothing(site: Site) -> Iterator[Change]:
    """Smooth a speed that came with its acceleration, as reading did the other class's."""
    for name in filter(site.signals.__contains__, _SLOPES):
        slope, seconds = _SLOPES[name], site.smoothing
        smoothed = site.fitted(site.pieces(slope), seconds)
        error = np.abs(smoothed - site.fitted(site.pieces(name), seconds, 1))
        side = higher(each := site.by_vehicle(np.median(error, axis=1)), CLEARLY)
        if side is not None and np.median(each[1 - side]) < _EXACT < np.median(each[side]) / 1000:
            site.change(name, side, local_fit(site.signals[name], site.first, seconds))
            if name == "speed":
                _take_noise_of(site, 1 - side)
            yield Change(side, slope, "has its own instrument", "", f"and now comes from {name}")


def _take_noise_of(site: Site, side: int) -> None:
    """Give the other class this one's usual noise, in place of that of a signal it has lost."""
    rows, own = site.tracks.rows, site.rows(side)
    noise = {n: rows[n].where(own, rows[n][own].median()) for n in NOISE_COLUMNS if n in rows}
    site.tracks = replace(site.tracks, rows=rows.assign(**noise))


def measured_acceleration(site: Site) -> list[Change]:
    """A change if one class's accelerations follow from its speeds and the other's do not."""
    for name, slope in _SLOPES.items():
        error = site.pieces(slope) - site.fitted(site.pieces(name), site.smoothing, 1)
        each = site.by_vehicle(np.abs(error).mean(axis=1))
        side = higher(each, CLEARLY)
        if side is not None and np.median(each[side]) > 0.02 + 3 * np.median(each[1 - side]):
            return [Change(side, slope, "has its own instrument", "", f"and now comes from {name}")]
    return []
