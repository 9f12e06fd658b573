"""Which windows are compared with which: the same site, and like speed and traffic."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.rules.language.functions import FUNCTIONS
from svbrd.rules.language.measurer import measure_all
from svbrd.rules.language.parser import parse
from svbrd.rules.language.tree import Node
from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.splits import Unit, classes_share_recordings, groups_of, numbered
from svbrd.trajectories.windows import Windows

# What is held alike, each on a scale where a step of 1 is a slight difference.
_CIRCUMSTANCES = {
    "speed": "mean(speed) / 1.5",
    "the leader's changes of speed": "2 * log(std(leader_speed) + 0.2)",
    "density": "3 * log(mean(density) + 5)",
}
_LEVELS = {"mean", "median", "min", "max", "quantile", "first", "last", "share", "duration", "any"}
_KNOTS = (1 / 3, 2 / 3)  # quantiles at which a circumstance's effect may change its slope
_WINDOWS_PER_TERM = 10


@dataclass(frozen=True, eq=False)
class Site:
    """The windows of a site that has both classes. Arrays have a value for each of `rows`."""

    name: str
    unit: Unit  # what counts as one independent observation
    rows: Ints  # positions among all windows
    first: Bools  # of the first class
    group: Ints  # its recording or vehicle
    block: Ints  # classes are compared within a block: the site, or each shared recording
    circumstances: dict[str, Floats]

    def alike(self, known: Bools, held: list[str]) -> Bools:
        """The `known` windows in circumstances and blocks that the other class meets too."""
        kept = known.copy()
        for values in (self.circumstances[name] for name in held):
            for own in (self.first, ~self.first):
                other = values[known & ~own & ~np.isnan(values)]
                low, high = other.min(initial=np.inf), other.max(initial=-np.inf)
                kept &= ~(own & ((values < low - 1) | (values > high + 1)))
        both = np.intersect1d(self.block[kept & self.first], self.block[kept & ~self.first])
        return kept & np.isin(self.block, both)

    def terms(self, kept: Bools, held: list[str]) -> list[Floats]:
        """Columns that describe the circumstances of the `kept` windows to a regression."""
        columns, bends = [], []
        for values in (self.circumstances[name][kept] for name in held):
            missing = np.isnan(values)
            if not missing.all():
                knots = np.quantile(values[~missing], _KNOTS)
                values = np.where(missing, knots[0], values)
                columns += [values, *[missing.astype(float)] * bool(missing.any())]
                bends += [np.maximum(values - knot, 0) for knot in knots]
        return columns + bends * bool(kept.sum() >= _WINDOWS_PER_TERM * len(columns + bends))


def matched_sites(windows: Windows, first_class: str) -> list[Site]:
    """The sites where both classes drive. Data that names no site is one site."""
    trees = {name: parse(text) for name, text in _CIRCUMSTANCES.items()}
    measured = dict(zip(trees, measure_all(list(trees.values()), windows), strict=True))
    sites = []
    for name, ids in windows.table.groupby("site", observed=True, dropna=False):
        if ids["label"].nunique() == 2:
            shared, rows = classes_share_recordings(ids), ids.index.to_numpy()
            unit: Unit = "vehicle" if shared else "recording"
            sites.append(
                Site(
                    name=site_name(name),
                    unit=unit,
                    rows=rows,
                    first=(ids["label"] == first_class).to_numpy(),
                    group=groups_of(ids, unit),
                    block=numbered(ids, "recording" if shared else "site"),
                    circumstances={key: values[rows] for key, values in measured.items()},
                )
            )
    return sites


def site_name(value: object) -> str:
    return "" if pd.isna([value])[0] else str(value)


def held_alike(measure: Node, signals: list[str]) -> list[str]:
    """The circumstances to hold alike: all that the data has, but one that is being measured."""
    calls = [node.op for node in measure.walk() if node.op in FUNCTIONS]
    is_level = len(calls) == 1 and calls[0] in _LEVELS
    masked = next((node.args[0] for node in measure.walk() if node.op == "where"), measure)
    level_of = masked.signals if is_level else set()
    speed, leader, density = _CIRCUMSTANCES
    exempt = {
        speed: bool(level_of & {"speed", "vx", "vy", "leader_speed"}) and len(level_of) == 1,
        leader: measure.signals <= {"leader_speed", "leader_accel"},
        density: bool(level_of & {"gap", "headway", "density"}),
    }
    return [
        name
        for name, text in _CIRCUMSTANCES.items()
        if not exempt[name] and parse(text).signals <= set(signals)
    ]
