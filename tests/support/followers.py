"""Simulated car following: AVs drive a model exactly; humans keep closer, with a restless foot."""

import numpy as np
import pandas as pd

from svbrd.eval.baselines.physics import IDM
from tests.support.planted import wander


def followers(model=IDM, recordings=8, vehicles=3, seconds=40, seed=0, platoon=False):
    random, count = np.random.default_rng(seed), seconds * 10
    recording = np.arange(recordings).repeat(vehicles)
    human = recording % 2 == 1
    parameters = np.array(model.guess, float)[:, None].repeat(len(human), axis=1)
    parameters[2] = np.where(human, 1.0, 2.0) + random.uniform(-0.1, 0.1, len(human))
    leader = 15 + np.array([wander(random, count, 4) for _ in human]).T
    foot = np.array([wander(random, count, 0.7) for _ in human]).T * human * 0.5
    gap, speed = np.empty_like(leader), np.empty_like(leader)
    gap[0], speed[0] = 3 + parameters[2] * leader[0], leader[0]
    behind = np.flatnonzero(platoon * (np.arange(len(human)) % vehicles))
    speed[0, behind] = leader[0, behind] = leader[0, behind // vehicles * vehicles]
    for i in range(count - 1):
        accel = model.accel(parameters, gap[i], speed[i], leader[i]) + foot[i]
        speed[i + 1] = speed[i] + accel / 10
        leader[i + 1, behind] = speed[i + 1, behind - 1]
        gap[i + 1] = gap[i] + (leader[i : i + 2] - speed[i : i + 2]).mean(axis=0) / 10
    ids = {
        "recording": [f"run{number}" for number in recording],
        "vehicle": np.arange(len(human)) % vehicles,
        "label": np.where(human, "HDV", "AV"),
        "fold": recording // 2 % 2,
        "site": np.where(recording < recordings // 2, "north", "south"),
    }
    signals = {"speed": speed, "leader_speed": leader, "gap": gap}
    return pd.DataFrame(
        {
            **{name: np.repeat(values, count) for name, values in ids.items()},
            "t": np.tile(np.arange(count) / 10, len(human)),
            **{name: values.T.ravel() for name, values in signals.items()},
        }
    )
