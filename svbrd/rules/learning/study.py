"""The learning data of a session, laid out for fitting and verifying rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.rules.language.measurer import Measurer, measure_all
from svbrd.rules.language.parser import parse
from svbrd.rules.learning.instruments import blurred, coarse, livelier, speed_noise, with_noise
from svbrd.rules.rule import Setup
from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.instruments.alike import measured_alike
from svbrd.trajectories.signals import NOISE_COLUMNS
from svbrd.trajectories.splits import Unit, groups_of, numbered, ordered_groups
from svbrd.trajectories.table import Tracks, join
from svbrd.trajectories.windows import Windows, cut

# Each window is learned from four times, a quarter of its length apart: as recorded, with the
# noise of a cheaper receiver, blurred, and as a slow logger would round it. Rules that only read
# the instrument then fail.
SENSORS = ("as recorded", "with added noise", "when blurred", "when rounded")
RECORDED, NOISY, BLURRED, ROUNDED = range(4)
_ADDED_NOISE = (0.03, 0.1)  # m/s: from a good consumer GPS receiver's Doppler speed to a poor one's
_UNLIKE_NOISE = 1.25  # a ratio between the classes' noise that suggests two instruments
_SLIGHT_NOISE = 0.005  # m/s; below this, what the smoothing leaves over is mostly the driving
_FOLDS = 5
_LEAST_SITES = 3  # to leave whole sites out
# More windows than this change no rule, and are thinned so that time and memory level off.
_MOST_WINDOWS = 8000
_MOST_SAMPLES = 1_500_000
# What the road, the traffic or the experimenter sets. Each is described by a few measures.
_CIRCUMSTANCES = [
    [parse(f"{summary}({signal})") for summary in summaries]
    for signals, summaries in (
        (("speed", "gap", "headway"), ("mean", "median", "min", "max", "first", "last")),
        (("stop_line_distance", "density"), ("mean", "min", "max")),
        (("leader_speed", "leader_accel"), ("std", "min", "max", "span")),
    )
    for signal in signals
]
_CIRCUMSTANCE_WINDOWS = 600


@dataclass(frozen=True, eq=False)
class Study:
    """The learning windows with their classes, weights and folds. Arrays have a value a window."""

    setup: Setup
    unit: Unit
    seed: int
    windows: Windows  # where each window lies in the recorded tracks
    measurer: Measurer  # on the windows as each one's sensor gives them
    sensor: Ints  # a position in SENSORS
    two_instruments: bool = False  # whether one class is recorded with more noise than the other
    changes: tuple[str, ...] = ()  # what was done to bring each site's classes to one instrument
    unmatched: str | None = None  # why that cannot be done, so that nothing may be verified
    placebo: Measurer | None = None  # on windows as they were before those changes
    unchecked: str = ""  # a sentence on the faults of an instrument that the data could not show
    remnant: Measurer | None = None  # on the windows as recorded, plus what matching may leave
    filtered: bool = False  # whether a filter was among the changes

    def __len__(self) -> int:
        return len(self.sensor)

    @property
    def ids(self) -> pd.DataFrame:
        return self.windows.table

    @property
    def classes(self) -> tuple[str, str]:
        return self.setup.classes

    @property
    def signals(self) -> list[str]:
        return self.windows.tracks.signals

    @cached_property
    def positive(self) -> Bools:
        return (self.ids["label"] == self.classes[0]).to_numpy()

    @cached_property
    def group(self) -> Ints:
        return groups_of(self.ids, self.unit)

    @cached_property
    def vehicle(self) -> Ints:
        return numbered(self.ids, "recording", "vehicle", "label")

    @property
    def drive(self) -> Ints:
        """A number for each vehicle as each sensor gives it."""
        return self.vehicle * len(SENSORS) + self.sensor

    @cached_property
    def site(self) -> Ints:
        return numbered(self.ids, "site")

    @cached_property
    def p_values(self) -> dict[str, float]:
        """What `chance.p_values` has worked out so far, by measure."""
        return {}

    @cached_property
    def by_site(self) -> bool:
        """True if there are three sites or more, and two or more for each class."""
        sites = [len(np.unique(self.site[own])) for own in (self.positive, ~self.positive)]
        return bool(self.site.max() + 1 >= _LEAST_SITES and min(sites) > 1)

    @cached_property
    def fold(self) -> Ints:
        """Each window's fold: its site if `by_site`, or else whole groups of both classes."""
        if self.by_site:
            return self.site
        place = ordered_groups(self.ids, self.unit, self.seed)["place"].to_numpy(np.int64)
        return place[self.group] % _FOLDS

    @cached_property
    def weight(self) -> Floats:
        """Sums to 1: equal for the classes, within one for sites, and within one for recordings.

        A recording shorter than most counts only for its windows.
        """
        cell = numbered(self.ids, "recording", "label")
        sizes = np.bincount(cell)
        weight: Floats = 1 / np.maximum(sizes, np.median(sizes))[cell]
        part = 2 * self.site + self.positive
        return self.balanced(weight / np.bincount(part, weight)[part])

    @cached_property
    def circumstances(self) -> tuple[Ints, list[Floats]]:
        """A sample of the windows as recorded, and each circumstance's measures on it, as ranks."""
        sample = np.flatnonzero(self.sensor == RECORDED)
        sample = sample[:: 1 + len(sample) // _CIRCUMSTANCE_WINDOWS]
        known = [group for group in _CIRCUMSTANCES if group[0].signals <= set(self.signals)]
        values = (measure_all(group, self.measurer.windows.select(sample)) for group in known)
        return sample, [np.nan_to_num(list(map(ranks_of, rows)), nan=0.5) for rows in values]

    def balanced(self, weight: Floats) -> Floats:
        """`weight`, scaled so that each class has half."""
        kind = self.positive.astype(np.int64)
        return weight / np.maximum(2 * np.bincount(kind, weight), 1e-12)[kind]

    def log_loss(self, odds: Floats) -> float:
        return float(self.weight @ (np.logaddexp(0, odds) - self.positive * odds))

    def contrast(self, within: Bools) -> Floats | None:
        """Weights whose product with a 0/1 vote is its rate in the first class less the second's.

        None unless both classes have windows `within`.
        """
        weight = self.weight * within
        first, second = float(weight @ self.positive), float(weight @ ~self.positive)
        if not first or not second:
            return None
        return np.where(self.positive, weight / first, -weight / second)


def make_study(tracks: Tracks, setup: Setup, unit: Unit, seed: int) -> Study:
    """The study of labelled `tracks`, which must hold no test data."""
    windows, placebo = learning_windows(tracks, setup), None
    alike = measured_alike(tracks, setup.window, setup.smoothing, seed, setup.same_instrument)
    if alike.tracks is not tracks:
        columns = ["site", "label", *tracks.signals, *NOISE_COLUMNS]
        before = _thinned(windows, seed).as_tracks(columns)
        placebo, tracks = Measurer(cut(before, "pass")), alike.tracks
        windows = learning_windows(tracks, setup)
    whole = _thinned(windows, seed)
    parts = [whole.shifted(sensor / len(SENSORS)) for sensor in range(len(SENSORS))]
    parts = [replace(p, start=np.where(p.usable, p.start, whole.start)) for p in parts]
    columns = [*tracks.signals, *NOISE_COLUMNS]
    noise = speed_noise(parts[NOISY].as_tracks(["t", "accel_noise"]), setup.smoothing)
    # Sites with one class each have their own instruments anyway, and verify no rule by themselves.
    label = whole.table["label"]
    both = label.groupby(numbered(whole.table, "site")).transform("nunique") > 1
    compared = pd.Series(noise).where(both | (not both.any()))
    quiet, loud = np.sort(compared.groupby(label, observed=True).mean())
    unlike = bool(loud > max(_UNLIKE_NOISE * quiet, _SLIGHT_NOISE))
    # Both classes are brought up to one level: clearly above both, if their own noise differs.
    drawn = np.random.default_rng(seed).uniform(*_ADDED_NOISE, len(noise))
    level = np.maximum(drawn, 1.5 * loud * unlike)
    sigma = np.sqrt(np.maximum(level**2 - noise**2, 0))
    sensors: list[Callable[[Tracks], Tracks]] = [
        lambda own: own,
        lambda own: with_noise(own, sigma, _track_ends(parts[NOISY], own), setup.smoothing, seed),
        blurred,
        lambda own: coarse(own, setup.smoothing, seed),
    ]
    copies = (sense(part.as_tracks(columns)) for sense, part in zip(sensors, parts, strict=True))
    sensed = join(copies, on_disk=True)
    windows = whole.select(np.tile(np.arange(len(whole)), len(SENSORS)))
    windows = replace(windows, start=np.concatenate([part.start for part in parts]))
    sensor = np.repeat(np.arange(len(SENSORS)), len(whole))
    remnant = None
    if alike.remnant:
        remnant = Measurer(cut(livelier(parts[RECORDED].as_tracks(columns), alike.remnant), "pass"))
    return Study(
        *(setup, unit, seed, windows, Measurer(cut(sensed, "pass")), sensor),
        two_instruments=unlike,
        changes=tuple(alike.changes),
        unmatched=alike.problem,
        placebo=placebo,
        unchecked=alike.unchecked,
        remnant=remnant,
        filtered=alike.filtered,
    )


def ranks_of(values: Floats) -> Floats:
    """Ranks from 0 to 1, missing where the value is."""
    return np.asarray(pd.Series(values).round(6).rank(pct=True), np.float64)


def learning_windows(tracks: Tracks, setup: Setup) -> Windows:
    """The windows that can be judged, of which each class must have some."""
    windows = cut(tracks, setup.window)
    windows = windows.select(windows.usable)
    for name in setup.classes:
        if not (windows.table["label"] == name).any():
            short = "" if setup.window == "pass" else " For short tracks, use --window pass."
            raise InputError(f"No {name} vehicle moves for long enough to learn from.{short}")
    return windows


def _track_ends(windows: Windows, laid_out: Tracks) -> Bools:
    """In `windows.as_tracks`, the rows where a recorded track begins or one has just ended."""
    ends = np.zeros(len(laid_out) + 1, dtype=bool)
    ends[laid_out.bounds[:-1]] = np.isin(windows.start, windows.tracks.bounds)
    ends[laid_out.bounds[1:]] |= np.isin(windows.start + windows.length, windows.tracks.bounds)
    ends[0] = True
    return ends[:-1]


def _thinned(windows: Windows, seed: int) -> Windows:
    """A random sample within the size limits, drawn in turn from each class and recording."""
    order = np.random.default_rng(seed).permutation(len(windows))
    ids = windows.table.iloc[order]
    turn = ids.groupby(["recording", "label"], observed=True).cumcount()
    ids = ids.iloc[np.argsort(turn.to_numpy(), kind="stable")]
    turn = ids.groupby("label", observed=True).cumcount()
    order = ids.index.to_numpy()[np.argsort(turn.to_numpy(), kind="stable")][:_MOST_WINDOWS]
    return windows.select(np.sort(order[np.cumsum(windows.length[order]) <= _MOST_SAMPLES]))
