"""Simulated tracks in which the classes differ in one known way, or not at all."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d


def wander(random, count, seconds):
    """A smooth random signal with unit spread."""
    signal = gaussian_filter1d(random.standard_normal(count + 400), seconds * 10)[200:-200]
    return signal * np.sqrt(2 * np.sqrt(np.pi) * seconds * 10)


def planted(trait="jerk", recordings=12, vehicles=6, seconds=60, seed=0, mixed=False):
    """HDVs have `trait`: "jerk", "lateral", "signal", "headway" or None.

    Every other recording is HDV; with `mixed`, every other vehicle of each recording is.
    """
    random, t = np.random.default_rng(seed), np.arange(round(seconds * 10)) / 10
    frames = []
    for recording in range(recordings):
        pace = random.uniform(9, 14)
        for vehicle in range(vehicles):
            human = (vehicle if mixed else recording) % 2 == 1
            has = {
                name: human and trait == name for name in ("jerk", "lateral", "signal", "headway")
            }
            speed = pace + random.normal() + wander(random, len(t), 4)
            speed += wander(random, len(t), 0.6) * (0.45 if has["jerk"] else 0.08)
            columns = {}
            if trait == "lateral":
                spread = 0.4 if has["lateral"] else 0.08
                columns["lateral_offset"] = wander(random, len(t), 1) * spread
            if trait == "signal":
                # Both classes brake once in each 10 s; HDVs do it on yellow, AVs on red.
                order = random.permutation(3)
                phase = np.array(["green", "yellow", "red"])[order][(t % 10 // 3.4).astype(int)]
                accel = np.where(phase == ("yellow" if has["signal"] else "red"), -1.0, 0.5)
                speed += np.cumsum(gaussian_filter1d(accel - accel.mean(), 3)) / 10
                columns["signal"] = phase
            if trait == "headway":
                columns["leader_speed"] = speed + 0.3 * wander(random, len(t), 2)
                columns["headway"] = (1.2 if has["headway"] else 2.4) + 0.1 * random.normal()
            ids = {"recording": f"run{seed}-{recording}", "vehicle": f"car{vehicle}"}
            label = "HDV" if human else "AV"
            frames.append(pd.DataFrame({**ids, "label": label, "t": t, "speed": speed, **columns}))
    return pd.concat(frames, ignore_index=True)
