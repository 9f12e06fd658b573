"""Ways in which one class may have been measured differently, for tables of recorded rows."""

from itertools import accumulate

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d, median_filter, uniform_filter1d
from scipy.signal import butter, lfilter, savgol_filter

SPEEDS = ("speed", "leader_speed")
ALL = (*SPEEDS, "gap")


def _on(names, change):
    """A fault that changes each named column of one vehicle's rows."""
    return lambda rows, random: rows.assign(
        **{name: change(rows[name].to_numpy(), random) for name in names if name in rows}
    )


def white(size, *names):
    return _on(names, lambda values, random: values + random.normal(0, size, len(values)))


def drift(size, seconds, *names):
    keep = np.exp(-0.1 / seconds)
    scale = size * np.sqrt(1 - keep**2)
    return _on(
        names, lambda v, random: v + lfilter([scale], [1, -keep], random.normal(size=len(v)))
    )


def smooth_drift(size, seconds, *names):
    scale = size * np.sqrt(20 * np.sqrt(np.pi) * seconds)
    return _on(
        names,
        lambda v, random: v + scale * gaussian_filter1d(random.normal(size=len(v)), seconds * 10),
    )


def blur(seconds, *names):
    return _on(names, lambda values, _: gaussian_filter1d(values, seconds * 10, mode="nearest"))


def rounded(step, *names):
    return _on(names, lambda values, _: np.round(values / step) * step)


def changed(change, *names):
    return _on(names, lambda values, _: change(values))


def late(rows, *names):
    return changed(lambda v: np.append([v[0]] * rows, v)[: len(v)], *names)


def held(rows, *names):
    return changed(lambda v: v[::rows].repeat(rows)[: len(v)], *names)


def both(one, other):
    return lambda rows, random: other(one(rows, random), random)


def part(seconds, anywhere=False):
    def cut(rows, random):
        start = random.integers(max(len(rows) - seconds * 10, 1)) if anywhere else 0
        return rows[start : start + seconds * 10]

    return cut


def _some_vehicles(rows, random):
    return white(0.2 * (random.random() < 0.5), *SPEEDS)(rows, random)


def _keyframes(rows, random):
    """Straight lines between keyframes 1 to 4 s apart, as from annotating video."""
    every = np.arange(len(rows))
    keys = np.unique(np.append(0, random.integers(10, 40, len(rows)).cumsum()).clip(0, every[-1]))
    return changed(lambda v: np.interp(every, keys, v[keys]), *ALL)(rows, random)


def tracked(alpha, *names):
    """An alpha-beta filter: the steady state of a Kalman filter for a constant rate of change."""
    beta = alpha**2 / (2 - alpha)
    terms = [alpha, beta - alpha], [1, alpha + beta - 2, 1 - alpha]
    return changed(lambda v: lfilter(*terms, v - v[0]) + v[0], *names)


def _dead_band(values):
    return np.array(list(accumulate(values, lambda old, new: new if abs(new - old) > 0.3 else old)))


def _own_accelerometer(rows, random):
    return rows.assign(accel=rows["speed"].diff() * 10 + random.normal(0, 0.15, len(rows)))


def _shared_drift(rows, random):
    error = smooth_drift(0.3, 0.5, "speed")(rows, random)["speed"] - rows["speed"]
    return rows.assign(**{name: rows[name] + error for name in SPEEDS if name in rows})


def _radar_lost(lost):
    return lambda rows, _: rows.assign(
        **{name: rows[name].mask(lost(rows)) for name in ALL[1:] if name in rows}
    )


FAULTS = {
    "none": lambda rows, _: rows,
    "0.03 m/s of noise in speed": white(0.03, "speed"),
    "0.15 m/s of noise in leader_speed": white(0.15, "leader_speed"),
    "0.3 m of noise in gap": white(0.3, "gap"),
    "0.3 of noise in all": white(0.3, *ALL),
    "noise in half of the vehicles": _some_vehicles,
    "drifting speed": drift(0.2, 2, "speed"),
    "slowly drifting speeds": drift(0.3, 10, *SPEEDS),
    "drifting gap": drift(1, 5, "gap"),
    "smoothly drifting speed": smooth_drift(0.15, 1, "speed"),
    "smoothly drifting leader_speed": smooth_drift(0.2, 3, "leader_speed"),
    "one drift in both speeds": _shared_drift,
    "0.25 s blur of all": blur(0.25, *ALL),
    "0.5 s blur of speed": blur(0.5, "speed"),
    "0.5 s blur of both speeds": blur(0.5, *SPEEDS),
    "1 s blur of all": blur(1, *ALL),
    "3 s blur of all": blur(3, *ALL),
    "2 s moving average": _on(ALL, lambda values, _: uniform_filter1d(values, 21, mode="nearest")),
    "0.5 s lagging filter on speeds": _on(
        SPEEDS, lambda v, _: lfilter([0.2], [1, -0.8], v - v[0]) + v[0]
    ),
    "5 s Savitzky-Golay filter": changed(lambda v: savgol_filter(v, 51, 3, mode="nearest"), *ALL),
    "0.5 Hz causal low-pass": changed(
        lambda v: lfilter(*butter(2, 0.5, fs=10), v - v[0]) + v[0], *ALL
    ),
    "Kalman filter on speed": tracked(0.15, "speed"),
    "Kalman filter on the radar": tracked(0.1, *ALL[1:]),
    "Kalman filter on all": tracked(0.1, *ALL),
    "light Kalman filter on all": tracked(0.2, *ALL),
    "3 s median filter": changed(lambda v: median_filter(v, 31), *ALL),
    "lines between keyframes": _keyframes,
    "blur, then noise": both(blur(0.7, *ALL), white(0.05, *ALL)),
    "noise, then blur": both(white(0.3, *ALL), blur(0.5, *ALL)),
    "blur, then 1 Hz": both(blur(0.7, *ALL), lambda rows, _: rows[::10]),
    "speeds in whole km/h": rounded(1 / 3.6, *SPEEDS),
    "gap in whole metres": rounded(1, "gap"),
    "2 Hz": lambda rows, _: rows[::5],
    "1 Hz": lambda rows, _: rows[::10],
    "1 Hz, noisy and rounded": both(
        both(white(0.1, *ALL), rounded(1 / 3.6, *SPEEDS)), lambda rows, _: rows[::10]
    ),
    "speeds held for 1 s": held(10, *SPEEDS),
    "speeds held until 0.3 m/s off": changed(_dead_band, *SPEEDS),
    "speed zero below 1.5 m/s": changed(lambda v: v * (v > 1.5), "speed"),
    "all held for 2 s": held(20, *ALL),
    "a third of the rows lost": lambda rows, random: rows[random.random(len(rows)) > 1 / 3],
    "no leader for 3 s in 15": _radar_lost(lambda rows: rows["t"] % 15 < 3),
    "no leader beyond 21 m": _radar_lost(lambda rows: rows["gap"] > 21),
    "leader_speed 0.5 s late": late(5, "leader_speed"),
    "leader_speed 2 s late": late(20, "leader_speed"),
    "speed 3% high": changed(lambda v: v * 1.03, "speed"),
    "speed 0.5 m/s high": changed(lambda v: v + 0.5, "speed"),
    "both speeds 5% high": changed(lambda v: v * 1.05, *SPEEDS),
    "all 10% high": changed(lambda v: v * 1.1, *ALL),
    "gap at most 25 m": changed(lambda v: v.clip(max=25), "gap"),
    "gap 20% short": changed(lambda v: v * 0.8, "gap"),
    "gap 4.5 m long": changed(lambda v: v + 4.5, "gap"),
    "gap 2.3 m short": changed(lambda v: v - 2.3, "gap"),
    "no gap": lambda rows, _: rows.assign(gap=np.nan),
    "no leader_speed": lambda rows, _: rows.assign(leader_speed=np.nan),
    "its own accelerometer": _own_accelerometer,
    "only the first 20 s": part(20),
    "only the first 90 s": part(90),
    "only the first quarter": lambda rows, _: rows[: len(rows) // 4],
    "only the first 80%": lambda rows, _: rows[: len(rows) * 4 // 5],
    "only the last 20 s": lambda rows, _: rows[-200:],
    "only 18 s from anywhere": part(18, anywhere=True),
    "in 17 s pieces": lambda rows, _: rows[np.arange(len(rows)) % 190 < 170],
}


def measured(frame, fault, label="AV", seed=0):
    """`frame` with a fault in the instrument of one class."""
    random, chosen = np.random.default_rng(seed), frame["label"] == label
    vehicles = frame[chosen].groupby(["recording", "vehicle"], observed=True)
    return pd.concat([frame[~chosen], *(fault(rows, random) for _, rows in vehicles)])


def dealt(frame, seed=0, by=("recording", "vehicle")):
    """`frame` with half of its vehicles, or recordings, called AV at random."""
    unit = frame.groupby(list(by), observed=True).ngroup().to_numpy()
    is_av = np.random.default_rng(seed).permutation(unit.max() + 1) % 2 == 0
    return frame.assign(label=np.where(is_av[unit], "AV", "HDV"))
