"""The simulated drivers. The differences between the classes are assumptions, not findings."""

import numpy as np

AV_SHARE = 1 / 3
HEAVY_SHARE = 0.05  # of each class, so that size does not give the label away

# Each driver draws every SUMO parameter from a range: (AV, HDV). All the ranges overlap.
_HABITS = {
    "speedFactor": ((0.9, 1.05), (0.9, 1.2)),
    "tau": ((1.2, 1.9), (0.8, 1.6)),  # s of headway
    "minGap": ((2.2, 3.6), (1.4, 3.0)),  # m in a queue
    "accel": ((1.3, 2.1), (1.5, 2.9)),
    "decel": ((1.7, 2.7), (2.1, 3.6)),
    "jerkmax": ((1.2, 2.6), (1.8, 4.0)),
    "sigmaerror": ((0.01, 0.06), (0.03, 0.14)),  # unsteadiness on the pedals
    "sigmagap": ((0.01, 0.06), (0.03, 0.12)),  # error in judging the gap
    "treaction": ((0.2, 0.5), (0.3, 0.9)),
    "startupDelay": ((0.1, 0.7), (0.3, 1.4)),  # s after the way clears
    "jmStoplineGap": ((1.0, 2.4), (0.3, 1.8)),  # m short of the line
    "lcSigma": ((0.1, 0.45), (0.25, 0.8)),  # wander in the lane
    "maxSpeedLat": ((0.7, 1.1), (0.8, 1.5)),
    "lcAccelLat": ((0.5, 0.9), (0.7, 1.4)),
    "lcSpeedGain": ((0.3, 1.2), (0.6, 2.5)),
    "lcAssertive": ((0.9, 1.3), (1.0, 1.8)),
}
_SHARED = {
    "carFollowModel": "EIDM",
    "speedDev": 0,
    "lcKeepRight": 0,
    "latAlignment": "center",
    "lcMaxSpeedLatStanding": 0,  # a car cannot move sideways without moving forwards
    "lcMaxSpeedLatFactor": 0.25,
}


def vehicle_type(rng: np.random.Generator) -> tuple[str, dict]:
    """A label, and the attributes of a SUMO vType."""
    human = rng.random() >= AV_SHARE
    habits = {name: rng.uniform(*ranges[human]) for name, ranges in _HABITS.items()}
    if rng.random() < HEAVY_SHARE:
        size = rng.uniform((8.0, 2.4, 3.0), (12.0, 2.55, 3.6))
        habits["accel"] *= 0.6
    else:
        size = rng.uniform((4.1, 1.72, 1.4), (5.1, 1.95, 1.8))
    habits |= dict(zip(("length", "width", "height"), size.round(2), strict=True))
    return "HDV" if human else "AV", _SHARED | {k: round(float(v), 3) for k, v in habits.items()}
