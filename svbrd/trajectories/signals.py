"""The registry of signals: all that a rule may read. The parser, prompts and docs read it too."""

from dataclasses import dataclass
from typing import Literal

RATE = 10  # samples a second in every track table
SMOOTHING = 1.0  # seconds spanned by the local fit that smooths and differentiates
AV, HDV = "AV", "HDV"
# What gets one verdict: so many seconds, or a vehicle's whole pass through the scene.
Window = float | Literal["pass"]


@dataclass(frozen=True)
class Signal:
    name: str
    unit: str
    meaning: str
    # "number"; "flag" (1 or 0, usable as a condition); or "category" (text, compared with ==)
    kind: str = "number"
    values: tuple[str, ...] = ()  # a category's values, where they are fixed
    # Rules do not see a sample whose `<name>_noise` is above this: noise would swamp the driving.
    noise_limit: float | None = None


SIGNALS = {
    signal.name: signal
    for signal in (
        Signal("speed", "m/s", "speed"),
        Signal("accel", "m/s2", "acceleration along the path", noise_limit=0.5),
        Signal("jerk", "m/s3", "rate of change of acceleration", noise_limit=0.8),
        Signal("vx", "m/s", "velocity along the x axis"),
        Signal("vy", "m/s", "velocity along the y axis"),
        Signal("ax", "m/s2", "acceleration along the x axis"),
        Signal("ay", "m/s2", "acceleration along the y axis"),
        Signal("heading", "deg", "direction of travel, anticlockwise from the x axis"),
        Signal("lateral_speed", "m/s", "speed across the lane, left positive"),
        Signal("lateral_accel", "m/s2", "acceleration across the path, left positive"),
        Signal("lateral_offset", "m", "distance from the lane's centre, left positive"),
        Signal("gap", "m", "distance to the leader, bumper to bumper"),
        Signal("leader_speed", "m/s", "the leader's speed"),
        Signal("leader_accel", "m/s2", "the leader's acceleration"),
        Signal("rel_speed", "m/s", "the leader's speed minus own speed"),
        Signal("headway", "s", "time gap to the leader: gap over speed"),
        Signal("inverse_ttc", "1/s", "closing speed over gap, positive when closing in"),
        Signal("density", "veh/km", "vehicles per kilometre of lane around the vehicle"),
        Signal("stop_line_distance", "m", "distance to the stop line, negative once past it"),
        Signal("lane_change", "", "a lane change is under way", "flag"),
        Signal("turn", "", "a turn is under way", "flag"),
        Signal("lane", "", "the lane's name", "category"),
        Signal("approach", "", "the approach's name", "category"),
        Signal(
            "signal",
            "",
            "the traffic light of the approach",
            "category",
            ("red", "green", "yellow", "unknown"),
        ),
    )
}

# Standard deviation of the error left in a signal after smoothing, in that signal's unit.
NOISE_COLUMNS = ("speed_noise", "accel_noise", "jerk_noise")
# Columns with a meaning, by type. `leader` is the leader's vehicle id; `source` is "simulated"
# on simulated data, which every output then says; `reference_point` is "front" where x and y are
# the front bumper and not the centre; `units_assumed` is "yes" where the units were not stated
# and no column can check another. Any other column is carried along.
TEXT_COLUMNS = (
    *("recording", "vehicle", "site", "label", "leader", "source", "reference_point"),
    "units_assumed",
    *(s.name for s in SIGNALS.values() if s.kind == "category"),
)
NUMBER_COLUMNS = (
    *("t", "x", "y", "length", "leader_length"),
    *(s.name for s in SIGNALS.values() if s.kind != "category"),
    *NOISE_COLUMNS,
)
