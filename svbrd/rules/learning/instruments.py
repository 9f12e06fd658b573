"""The same driving as a worse instrument would have recorded it."""

from dataclasses import replace

import numpy as np

from svbrd.trajectories.arrays import Bools, Floats, firsts_of
from svbrd.trajectories.preparation.kinematics import MOVING
from svbrd.trajectories.preparation.noise import noise_gains, noise_source
from svbrd.trajectories.preparation.smoothing import bridge, local_fit, noise_gain
from svbrd.trajectories.signals import NOISE_COLUMNS
from svbrd.trajectories.table import Tracks

_BLUR = 3.0  # s; as the smoothing that data sets are often published with
_SLOW = 12.0  # s; changes that take longer pass any filter as they are
# A logger's samples are so many rows apart, and rounded to so many m/s: whole km/h, or finer.
_LOGGERS = np.array([(2, 1 / 3.6), (5, 0.1), (10, 0.05)])
_DISTANCE_NOISE = 2.0  # m of error in a gap or offset for each m/s of error in speed
# One measured quantity, then its derivatives: they share that quantity's noise.
_CHAINS = (
    ("speed", "accel", "jerk"),
    ("leader_speed", "leader_accel"),
    ("vx", "ax"),
    ("vy", "ay"),
    ("lateral_speed", "lateral_accel"),
)


def speed_noise(tracks: Tracks, smoothing: float) -> Floats:
    """Per segment, the white noise in raw speed (m/s) that would explain its `accel_noise`."""
    noise = np.add.reduceat(np.nan_to_num(tracks.numbers("accel_noise")), tracks.bounds[:-1])
    return noise / tracks.lengths / noise_gain(smoothing, 1)


def with_noise(tracks: Tracks, sigma: Floats, ends: Bools, smoothing: float, seed: int) -> Tracks:
    """Add noise to each segment that is, in acceleration, as strong as `sigma` m/s in raw speed.

    It has the spectrum of the noise that is already there, and like it is stronger around the
    rows marked in `ends`, where tracks begin or end.
    """
    in_position, step = noise_source(tracks, smoothing)
    random = np.random.default_rng(seed)
    strength = noise_gain(smoothing, 1) / noise_gain(smoothing, 1 + in_position, step=step)
    scale = np.repeat(sigma * strength, tracks.lengths)

    def raw() -> Floats:
        samples = np.zeros(len(tracks) + 4 * step - 2)
        samples[::step] = random.standard_normal(len(samples[::step]))
        return np.convolve(samples, bridge(step), "valid")

    columns = {}
    for chain in (chain for chain in _CHAINS if any(name in tracks for name in chain)):
        noise = local_fit(raw(), ends, smoothing, 1) if in_position else raw()
        for order, name in enumerate(chain):
            if order:
                noise = local_fit(noise, ends, smoothing, 1)
            if name in tracks:
                added = noise if order else local_fit(noise, ends, smoothing)
                columns[name] = tracks.numbers(name) + scale * added
    for name, positions in (("gap", 2), ("lateral_offset", 1)):
        if name in tracks:
            size = np.sqrt(positions) if in_position else _DISTANCE_NOISE
            columns[name] = tracks.numbers(name) + size * scale * local_fit(raw(), ends, smoothing)
    for name, gain in zip(NOISE_COLUMNS, noise_gains(smoothing, in_position, step), strict=True):
        columns[name] = np.hypot(tracks.numbers(name), scale * gain)
    return _rederived(tracks, columns)


def blurred(tracks: Tracks) -> Tracks:
    first = firsts_of(tracks.bounds)
    names = [name for chain in _CHAINS for name in chain if name in tracks]
    return _rederived(
        tracks, {name: local_fit(tracks.numbers(name), first, _BLUR) for name in names}
    )


def livelier(tracks: Tracks, share: float) -> Tracks:
    """With all but the slowest changes in its speeds and gaps larger by a `share`."""
    first, columns = firsts_of(tracks.bounds), {}
    for name in filter(tracks.__contains__, ("gap", *(n for chain in _CHAINS for n in chain))):
        values = tracks.numbers(name)
        changed = values + share * (values - local_fit(values, first, _SLOW))
        columns[name] = np.maximum(changed, 0) if name in ("speed", "leader_speed") else changed
    return _rederived(tracks, columns)


def coarse(tracks: Tracks, smoothing: float, seed: int) -> Tracks:
    """Each segment as one of a few slow loggers would have sampled and rounded its speeds."""
    drawn = np.random.default_rng(seed).integers(len(_LOGGERS), size=len(tracks.lengths))
    step, quantum = np.repeat(_LOGGERS[drawn], tracks.lengths, axis=0).T
    first, row = firsts_of(tracks.bounds), np.arange(len(tracks))
    kept = (row % step.astype(np.int64) == 0) | first | np.roll(first, -1)
    first = row == 0  # a window is cut from a longer track, so its ends are no noisier
    columns = {}
    for chain in (chain for chain in _CHAINS if chain[0] in tracks):
        exact = tracks.numbers(chain[0])
        logged = np.interp(row, row[kept], (exact[kept] / quantum[kept]).round() * quantum[kept])
        error = np.nan_to_num(logged - exact)
        for order, name in enumerate(chain):
            if order:
                error = np.nan_to_num(local_fit(error, first, smoothing, 1))
            if name in tracks:
                added = error if order else local_fit(error, first, smoothing)
                columns[name] = tracks.numbers(name) + added
    return _rederived(tracks, columns)


def _rederived(tracks: Tracks, columns: dict[str, Floats]) -> Tracks:
    speed, leader, gap = (
        columns.get(name, tracks.numbers(name)) for name in ("speed", "leader_speed", "gap")
    )
    gap = np.where(gap > 0, gap, np.nan)
    derived = {
        "rel_speed": leader - speed,
        "headway": gap / np.where(speed > MOVING, speed, np.nan),
        "inverse_ttc": (speed - leader) / gap,
    }
    for name, values in derived.items():
        if name in tracks:
            # A value that the user measured stays where there is nothing to derive it from.
            measured = tracks.numbers(name)
            columns[name] = np.where(np.isnan(values) | np.isnan(measured), measured, values)
    return replace(tracks, rows=tracks.rows.assign(**columns))
