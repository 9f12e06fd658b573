"""Two classes' spectra, and the test of which class's vehicles have more of something."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.signals import RATE

SLIGHT = 0.003  # m/s or m of white noise, which no measure of driving feels
LOUDER = 1.4  # a ratio of strengths that one instrument does not show between two kinds of driver
OFTEN, CLEARLY = 0.35, 0.9  # leads of one class's vehicles, where 1 is no overlap at all
LIKELY = 2.5  # a z score: an offset must be found before any rule on that signal's level would be


@dataclass(frozen=True)
class Spectrum:
    """A signal's strength in bands of frequency, as the white noise that would be as strong."""

    hz: Floats  # the middle of each band
    vehicles: tuple[Floats, Floats]  # for each class, a row a vehicle and a column a band
    confirmed: bool = False  # another signal shows that its quick changes are real

    def level(self, side: int) -> Floats:
        level: Floats = np.median(self.vehicles[side], axis=0)
        return level

    def within(self, low: float, high: float = RATE) -> tuple[Floats, Floats]:
        """Each class's vehicles' strength between two frequencies, or in the nearest band."""
        away = np.maximum(np.maximum(low - self.hz, self.hz - high), 0)
        one, other = (np.sqrt((v[:, away == away.min()] ** 2).mean(1)) for v in self.vehicles)
        return one, other

    def excess(self, side: int) -> Floats:
        """What would have to be added to the other class to make it as strong."""
        more: Floats = np.sqrt(np.maximum(self.level(side) ** 2 - self.level(1 - side) ** 2, 0))
        return more

    @cached_property
    def noisier(self) -> int | None:
        """The class with more noise at frequencies that no car can follow."""
        if self.confirmed or (loud := higher(top := self.within(2))) is None:
            return None
        more, less = (float(np.quantile(top[side], 0.75)) for side in (loud, 1 - loud))
        level = more > 0.3 * np.quantile(self.within(1.1, 2)[loud], 0.75)
        return loud if level and more > LOUDER * less and more**2 - less**2 > SLIGHT**2 else None

    def loudest(self, side: int) -> Bools:
        """Which of the noisier class's vehicles are so: a fleet may have two instruments."""
        top = self.within(2)[side]
        chosen: Bools = top > np.quantile(top, 0.75) / 2
        return chosen


def higher(values: tuple[Floats, Floats], least: float = OFTEN, sure: float = 3.5) -> int | None:
    """The class whose vehicles have higher values, if that is beyond chance.

    Their lead must be `least`, and its z score `sure`.
    """
    one, other = values
    if not len(one) or not len(other):
        return None
    ranked = np.sort(one)
    below = np.searchsorted(ranked, other, "left") + np.searchsorted(ranked, other, "right")
    lead = below.mean() / len(one) - 1  # Cliff's delta
    z = abs(lead) * np.sqrt(3 * len(one) * len(other) / (len(one) + len(other) + 1))
    found = (abs(lead) >= least and z > sure) or (abs(lead) >= CLEARLY and _far_apart(one, other))
    return int(lead > 0) if found else None


def _far_apart(one: Floats, other: Floats) -> bool:
    """True if a t test parts two samples. A few vehicles' order alone is no evidence."""
    if min(one.min(), other.min()) > 0:
        one, other = np.log(one), np.log(other)
    freedom = len(one) + len(other) - 2
    spread = (one.var() * len(one) + other.var() * len(other)) / max(freedom, 1)
    error = np.sqrt(spread * (1 / len(one) + 1 / len(other)))
    return bool(abs(one.mean() - other.mean()) > stdtrit(freedom, 0.9975) * error)
