"""Matching how two classes were logged: their sample rate, rounding, timing and scale."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.instruments.site import FOLLOWING, Change, Site, amount_of, higher
from svbrd.trajectories.preparation.noise import noise_source
from svbrd.trajectories.preparation.resample import resample
from svbrd.trajectories.preparation.smoothing import local_fit
from svbrd.trajectories.signals import RATE

_COARSER = 1.4  # a ratio of rounding steps that is worth matching
_CORRECTED = "which was corrected"
_LEAST_LAG, _LEAST_SCALE = 0.1, 0.004  # s, and a share of the speed


def match_logging(site: Site) -> Iterator[Change]:
    """Sample and round each class's signals as coarsely as the other's are."""
    apart = [noise_source(site.tracks, site.smoothing, site.rows(s), 0.01)[1] for s in (0, 1)]
    if apart[0] != apart[1]:
        yield Change(int(np.argmax(apart)), "sample rate is lower", f", {RATE / max(apart):.2g} Hz")
    for name, values in site.signals.items():
        steps = [_rounding(values[site.rows(side)]) for side in (0, 1)]
        if (step := max(steps)) > _COARSER * min(steps):
            yield Change(
                int(np.argmax(steps)), f"{name} is rounded", f" to {amount_of(step, name)}"
            )
        for side in (0, 1):
            rounds, thins = step > _COARSER * steps[side], max(apart) > apart[side]
            if rounds or thins:
                logged = np.round(values / step) * step if rounds else values
                logged = _sampled(name, logged, site.first, max(apart) if thins else 1)
                logged = local_fit(logged, site.first, site.smoothing)
                site.signals[name] = np.where(site.rows(side), logged, site.signals[name])


def _sampled(name: str, values: Floats, first: Bools, apart: int) -> Floats:
    """A signal as reading would bridge it, from samples so many rows apart."""
    row = np.arange(len(values))
    kept = (row % apart == 0) | first | np.roll(first, -1)
    rows = pd.DataFrame({"t": row[kept] / RATE, name: values[kept]})
    return resample(rows, first[kept])[0][name].to_numpy()


def _rounding(values: Floats) -> float:
    """The step that a signal was rounded to, or 0. It shows where the signal rests."""
    rests = values[2:][(values[2:] == values[1:-1]) & (values[2:] == values[:-2])]
    rests = np.setdiff1d(rests.round(4), 0)  # a standstill lies on any grid
    if len(rests) < 6 or not 0.02 < (step := float(np.median(np.diff(rests)))) < 1.01:
        return 0.0
    step = float(rests[-1] / np.rint(rests[-1] / step))
    return step if np.mean(np.abs(rests / step - np.rint(rests / step)) < 0.02) > 0.7 else 0.0


def match_timing(site: Site) -> Iterator[Change]:
    """Correct a speed that, against the gap, is later or larger in one class than in the other."""
    if len(site.signals) < len(FOLLOWING):
        return
    lags, scale = _timing(site)
    for name, lag in zip(("speed", "leader_speed"), lags.T, strict=True):
        if (found := _offset(site.by_vehicle(lag), _LEAST_LAG)) is not None:
            site.advance(name, *found)
            site.sharp, site.unlike = 1 - found[0], True  # what delays a signal mostly blurs it too
            yield Change(found[0], f"{name} is out of step", f" by {found[1]:.2f} s", _CORRECTED)
    if (found := _offset(site.by_vehicle(scale), _LEAST_SCALE)) is not None:
        factor = np.where(site.rows(found[0]), 1 + found[1], 1)
        site.signals["leader_speed"] = site.signals["leader_speed"] * factor
        yield Change(found[0], "speed is off the leader's", f" by {found[1]:.1%}", _CORRECTED)


def _timing(site: Site) -> tuple[Floats, Floats]:
    """For each piece, how late its own and its leader's speed are, and how far its own is off."""
    mismatch = site.fitted(site.mismatch(), 3)
    own, leader = (
        site.fitted(np.diff(site.pieces(n)) * RATE, 3) for n in ("speed", "leader_speed")
    )
    design = np.stack([-own, leader, np.ones_like(own)], axis=2)
    normal = design.transpose(0, 2, 1) @ design + 1e-3 * np.eye(3)
    fit = np.linalg.solve(normal, design.transpose(0, 2, 1) @ mismatch[..., None])[..., 0]
    return fit[:, :2].astype(float), fit[:, 2] / np.maximum(site.pieces("speed").mean(axis=1), 1)


def _offset(values: tuple[Floats, Floats], least: float) -> tuple[int, float] | None:
    """The class that is further from zero, and by how much it differs, if the classes differ."""
    if higher(values) is None:
        return None
    medians = [float(np.median(own)) for own in values]
    side = int(np.argmax(np.abs(medians)))
    offset = medians[side] - medians[1 - side]
    return (side, offset) if abs(offset) > least else None
