"""A traffic light's state over time, from cues: moments at which a vehicle shows red or green."""

from dataclasses import dataclass

import numpy as np

from svbrd.trajectories.arrays import Floats, Ints
from svbrd.trajectories.signals import RATE, SIGNALS

RED, GREEN, YELLOW, UNKNOWN = map(
    SIGNALS["signal"].values.index, ("red", "green", "yellow", "unknown")
)
_SUPPORT = 5 * RATE  # steps of cues on either side that may outweigh one
_YELLOW = 3.5 * RATE  # steps that a yellow usually lasts
SPAN = 100_000  # steps between the lines' timelines, which lie on one axis, a `period` apart


@dataclass(frozen=True, eq=False)
class PhaseCues:
    line: Ints  # recording and approach
    time: Ints  # steps
    weight: Floats  # green above zero, red below


def without_outliers(sources: list[PhaseCues], period: int) -> PhaseCues:
    """The cues in order, without those that are outweighed both before and after, such as one
    vehicle running a red light. A cue at a real change has support on one side."""
    line = np.concatenate([cues.line for cues in sources])
    time = np.concatenate([cues.time for cues in sources])
    weight = np.concatenate([cues.weight for cues in sources])
    order = np.argsort(line * period + time, kind="stable")
    line, time, weight = line[order], time[order], weight[order]
    when = line * period + time
    # A vehicle goes by in a moment but stands for long, so going counts for more.
    total = np.append(0, np.cumsum(np.where(weight > 0, 1.5 * weight, weight)))
    before = (
        total[np.searchsorted(when, when, "right")] - total[np.searchsorted(when, when - _SUPPORT)]
    )
    after = (
        total[np.searchsorted(when, when + _SUPPORT, "right")] - total[np.searchsorted(when, when)]
    )
    keep = (before * weight > 1e-6) | (after * weight > 1e-6)
    # Red cannot start within 2 s of a green, or last only a few seconds.
    greens = np.concatenate([[-SPAN], when[keep & (weight > 0)], [np.inf]])
    following = np.searchsorted(greens, when)
    keep &= (weight > 0) | (
        (when - greens[following - 1] > 2 * RATE) & (np.diff(greens)[following - 1] > 14 * RATE)
    )
    return PhaseCues(line[keep], time[keep], weight[keep])


def state_at(cues: PhaseCues, when: Ints, period: int) -> Ints:
    """The state that the cues just before and after each moment imply."""
    times = np.concatenate([[-SPAN], cues.line * period + cues.time, [np.inf]])
    colours = np.concatenate([[UNKNOWN], np.where(cues.weight > 0, GREEN, RED), [UNKNOWN]])
    following = np.searchsorted(times, when, "right")
    was, next_is = colours[following - 1], colours[following]
    since, until = (when - times[following - 1]) / RATE, (times[following] - when) / RATE
    state = np.select(
        [
            (was == next_is) & (since + until < 13.95),  # too short to hide a whole phase
            (was == RED) & (since < 1),
            (next_is == RED) & (until < 1.5),
            (was == GREEN) & (since < 1),
            (next_is == GREEN) & (until < 1) & (was == GREEN),
        ],
        [was, RED, RED, GREEN, GREEN],
        UNKNOWN,
    )

    # Yellow began at most its length before the last vehicle went, and at least its length
    # before the first cue for red.
    ends = np.flatnonzero((colours[:-1] == GREEN) & (colours[1:] == RED))
    lasted = time_since(times[colours == RED], times[ends]) > 8 * RATE
    ends = ends[lasted & (times[ends + 1] - times[ends] < 10 * RATE)]
    if len(ends):
        earliest, latest = times[ends] - _YELLOW + RATE, times[ends + 1] - _YELLOW - RATE
        earliest = np.minimum(earliest, latest)
        end = np.maximum(np.searchsorted(earliest, when, "right") - 1, 0)
        into, doubt = when - earliest[end], (latest - earliest)[end]
        changing = (into >= 0) & (into < doubt + _YELLOW)
        middle = np.abs(into - (doubt + _YELLOW) / 2) < (_YELLOW - doubt / 2) / 2
        state = np.where(changing, np.where(middle, YELLOW, UNKNOWN), state)
    return state


def time_since(events: Ints, when: Ints) -> Floats:
    """Steps since the latest of the sorted `events`."""
    latest: Floats = np.append(events, -np.inf)[np.searchsorted(events, when) - 1]
    return when - latest
