"""Simulated motorway traffic as one aerial camera gives it: a few AVs among many people."""

import numpy as np
import pandas as pd
from scipy.signal import butter, filtfilt

from svbrd.eval.baselines.physics import IDM
from tests.support.planted import wander

_LENGTH = 4.5


def aerial(avs=8, runs=12, vehicles=10, seconds=50, noise=0.1, cutoff=0.5, calm=0.3, seed=0):
    """Each run is one lane, and the first `avs` runs hold an AV.

    An AV keeps further back, and has `calm` times a person's unsteadiness on the pedals and in the
    lane. All positions get `noise` metres of error, then a filter at `cutoff` Hz, as in TGSIM.
    """
    random, count = np.random.default_rng(seed), seconds * 10
    run, place = np.divmod(np.arange(runs * vehicles), vehicles)
    av = (run < avs) & (place == vehicles // 2)
    unsteady = np.where(av, calm, 1) * random.uniform(0.7, 1.3, len(av))
    foot, y = (np.array([wander(random, count, s) for _ in av]).T * unsteady for s in (0.7, 2))
    parameters = np.array(IDM.guess, float)[:, None].repeat(len(av), axis=1)
    parameters[2] = np.where(av, 1.7, 1.2) + random.uniform(-0.3, 0.3, len(av))
    pace = np.array([random.uniform(9, 18) + wander(random, count, 4) for _ in range(runs)]).T
    x, speed = np.empty((count, len(av))), pace[0, run]
    x[0] = -np.cumsum(_LENGTH + 3 + parameters[2] * speed)
    for i in range(count - 1):
        gap = np.where(place, np.roll(x[i], 1) - x[i] - _LENGTH, 99)
        accel = IDM.accel(parameters, gap, speed, np.roll(speed, 1)) + foot[i] / 2
        speed = np.where(place, speed + accel / 10, pace[i + 1, run])
        x[i + 1] = x[i] + speed / 10
    seen = np.array([x, y / 5]) + random.normal(0, noise, (2, *x.shape))
    columns = {}
    if cutoff:
        seen = filtfilt(*butter(2, cutoff, fs=10), seen, axis=1, padlen=count - 1)
        columns["speed"] = np.hypot(*np.gradient(seen, 0.1, axis=1))
    ids = {"recording": run.astype(str), "vehicle": place, "label": np.where(av, "AV", "HDV")}
    return pd.DataFrame(
        {
            **{name: np.repeat(values, count) for name, values in ids.items()},
            "t": np.tile(np.arange(count) / 10, len(av)),
            **{name: v.T.ravel() for name, v in {"x": seen[0], "y": seen[1], **columns}.items()},
            "lane": "1",
        }
    )


def drone(rows=5_000_000, samples=400):
    """Simulated positions: one recording of six lanes on a bend, with waves in their speed."""
    vehicle, step = np.divmod(np.arange(rows), samples)
    lane, t, human = vehicle % 6, vehicle // 6 * 2 + step / 10, vehicle % 7 > 0
    random = np.random.default_rng(0)
    pace, size = random.uniform((0.3, 0.5), (0.6, 2), (vehicle[-1] + 1, 2))[vehicle].T
    own = size * np.sin(pace * t) + 0.3 * human * np.sin(t + vehicle)
    along = 1.5 * step + 20 * np.sin(t / 7 + lane) + 10 * np.sin(t / 5.3) + own
    angle = np.where(lane < 3, along, 600 - along) / 1000
    radius = 1000 + 3.6 * lane + 0.3 * np.sin(t / 3 + vehicle)
    noise = random.normal(0, 0.01, (2, rows))
    x, y = radius * [np.sin(angle), np.cos(angle)] + noise
    label = pd.Categorical.from_codes(human * 1, ["AV", "HDV"])
    return pd.DataFrame({"vehicle": vehicle, "t": t, "x": x, "y": y, "label": label}).round(3)
