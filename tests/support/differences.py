"""Simulated drives whose time gap differs between the classes by a known amount."""

import numpy as np

from tests.support.planted import planted

GAP = "mean(headway)"


def drives(shift, recordings=12, vehicles=4, seed=0, mixed=False):
    """People keep 2 s and AVs `shift` more. Each recording and vehicle has a habit of its own."""
    table = planted(None, recordings, vehicles, seconds=20, seed=seed, mixed=mixed)
    random, headway = np.random.default_rng([seed, 1]), 2 + shift * (table["label"] == "AV")
    for ids, spread in ((["recording"], 0.1), (["recording", "vehicle"], 0.2)):
        number = table.groupby(ids).ngroup().to_numpy()
        headway += random.normal(0, spread, number.max() + 1)[number]
    return table.assign(headway=headway)
