"""A study from a short table, so that its statistics can be worked out on paper."""

import numpy as np
import pandas as pd

from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.parser import parse
from svbrd.rules.learning.study import SENSORS, Study
from svbrd.rules.rule import Rule, Setup
from svbrd.trajectories.source import load
from svbrd.trajectories.windows import cut

X = parse("mean(lateral_offset)")


def study_of(av, hdv, sites=None):
    """A recording of one vehicle for each value of `X`, AVs first. No sensor changes a value."""
    values = [*av, *hdv]
    table = pd.DataFrame(
        {
            "site": sites or "north",
            "recording": [f"run{i:03}" for i in range(len(values))],
            "vehicle": "car",
            "label": ["AV"] * len(av) + ["HDV"] * len(hdv),
            "speed": 10.0,
            "lateral_offset": np.array(values, dtype=float),
        }
    )
    once = cut(load(table.merge(pd.DataFrame({"t": np.arange(30) / 10}), how="cross")), "pass")
    windows = once.select(np.tile(np.arange(len(values)), len(SENSORS)))
    sensor = np.repeat(np.arange(len(SENSORS)), len(values))
    return Study(Setup(window="pass"), "recording", 0, windows, Measurer(windows), sensor)


def votes(*by_sensor):
    """A vote for every window, from one list for all sensors or one for each."""
    return np.concatenate(by_sensor * (len(SENSORS) // len(by_sensor))).astype(float)


def rule(test, favours="AV", context=None):
    condition = f"{X.text} {test}"
    return Rule(expression=condition, context=context, favours=favours, origin="person")
