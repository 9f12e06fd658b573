"""Every test `measure > threshold` on every window, as one matrix that scores them all at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svbrd.rules.language.tree import Node, constant
from svbrd.rules.language.words import unit_of
from svbrd.rules.learning.points import loss_drop
from svbrd.rules.learning.study import Study
from svbrd.rules.learning.thresholds import threshold_grid
from svbrd.rules.learning.verification import LEAST_CONFIDENCE
from svbrd.trajectories.arrays import Floats, Ints

_LEVELS = 8  # verify refits each threshold on a finer grid
_COST_OF_LENGTH = 0.004  # share of the gain forfeited for each node: short measures win ties
# Each test of a pair must be evidence by itself, by this much. One that only carves out a corner
# of the learning data, such as "and the motion is gentle", makes a rule that misleads its reader.
_LEANS = 0.02
# How strongly a vehicle moves depends on the road and the leader, and shapes and fits much less.
# Without a second site to tell which sizes hold, a size's gain counts for only this share.
_SIZES_COUNT = 0.2
_PLAIN = 0.7  # an edge so large that it counts in full even so


@dataclass(frozen=True)
class Stump:
    condition: Node
    positive: bool  # whether it speaks for the first class
    gain: float = 0.0
    merit: float = 0.0  # the gain, less what it forfeits for its length or for being a size

    def turned(self) -> "Stump":
        """A single test's other side, which speaks for the other class."""
        measure, threshold = self.condition.args
        op = ">" if self.condition.op == "<" else "<"
        return Stump(threshold_test(measure, op, float(threshold.value)), not self.positive)


class Stumps:
    def __init__(self, measures: Sequence[Node], study: Study) -> None:
        self._measures, self._study = measures, study
        values = np.array([study.measurer.value(node) for node in measures])
        grids = [threshold_grid(row, study.weight, _LEVELS) for row in values]
        self._measure = np.repeat(np.arange(len(grids)), [len(g) for g in grids])
        self._threshold = np.concatenate(grids)
        # The rows: one for each threshold, then one a measure for where it is known.
        self._matrix = np.empty((len(self._measure) + len(values), len(study)), np.float32)
        for row, (i, threshold) in enumerate(zip(self._measure, self._threshold, strict=True)):
            self._matrix[row] = values[i] > threshold
        self._matrix[len(self._measure) :] = ~np.isnan(values)

        discount = 1 / (1 + _COST_OF_LENGTH * np.array([len(list(n.walk())) for n in measures]))
        self._discount = np.tile(discount[self._measure], 2)
        self._by_sensor = _class_weights(study, study.sensor)
        by_site = _class_weights(study, study.site)
        edges = _edges(*self._counts(self._sums(by_site)))
        if study.one_setting:
            free = np.tile(np.array([_is_scale_free(node) for node in measures])[self._measure], 2)
            self._discount[~free & (np.abs(edges).min(axis=0, initial=1) < _PLAIN)] *= _SIZES_COUNT
        # For each test alone: 1 or -1 if it speaks for one class at every site, or else 0.
        self._leaning = np.sign(edges).sum(axis=0, where=np.abs(edges) > _LEANS) / max(
            len(edges), 1
        )

    def best(
        self, stems: Sequence[Stump | None], slope: Floats, curve: Floats, count: int
    ) -> list[Stump]:
        """For each stem, the tests that gain most when joined to it by `and`; None is no stem."""
        rows, value = np.vstack([slope, curve, self._by_sensor]), self._study.measurer.value
        held = [value(stem.condition) if stem else np.ones(len(slope)) for stem in stems]
        masked = np.array([rows * (own == 1) for own in held]).reshape(-1, len(slope))
        sums = self._sums(masked).reshape(-1, len(rows), len(self._matrix))
        return [
            choice
            for stem, own, where_on in zip(stems, held, sums, strict=True)
            for choice in self._ranked(stem, where_on, rows @ (own == 0), count)
        ]

    def _sums(self, rows: Floats) -> Floats:
        return (rows.astype(np.float32) @ self._matrix.T).astype(np.float64)

    def _counts(self, sums: Floats) -> tuple[Floats, Floats]:
        """Sums over the matrix's rows, as sums where each test holds and where it is known."""
        above, known = sums[:, : len(self._measure)], sums[:, len(self._measure) + self._measure]
        return np.hstack([above, known - above]), np.tile(known, 2)

    def _ranked(self, stem: Stump | None, sums: Floats, off: Floats, count: int) -> list[Stump]:
        """The best threshold of each of the best measures."""
        fires, applies = self._counts(sums)
        applies += off[:, None]
        gains = loss_drop(fires[0], fires[1], applies[0], applies[1])
        edges = _edges(fires[2:], applies[2:]) * np.sign(gains)
        usable = (edges[0] >= 2 * LEAST_CONFIDENCE - 1) & (edges.min(axis=0) > 0)
        usable &= self._leaning == np.sign(gains)
        if stem:
            usable &= (gains > 0) == stem.positive
        merit = np.where(usable, np.abs(gains) * self._discount, 0)

        choices: dict[int, Stump] = {}
        for column in np.argsort(-merit.round(9), kind="stable"):
            if merit[column] <= 0 or len(choices) == count:
                break
            below, row = divmod(int(column), len(self._measure))
            if (i := int(self._measure[row])) not in choices:
                test = threshold_test(
                    self._measures[i], "<" if below else ">", self._threshold[row]
                )
                both = Node("and", "condition", "window", (stem.condition, test)) if stem else test
                choices[i] = Stump(both, gains[column] > 0, abs(gains[column]), merit[column])
        return list(choices.values())


def threshold_test(measure: Node, op: str, threshold: float) -> Node:
    return Node(op, "condition", "window", (measure, constant(threshold)))


def _class_weights(study: Study, part: Ints) -> Floats:
    """A row for the first class in each part that has both classes, then a row for the second."""
    contrasts = [study.contrast(part == number) for number in np.unique(part)]
    both = np.array([c for c in contrasts if c is not None]).reshape(-1, len(study))
    return np.vstack([both * study.positive, -both * ~study.positive])


def _edges(fires: Floats, applies: Floats) -> Floats:
    """From sums of `_class_weights`: in each part, the first class's rate less the second's."""
    first, second = np.split(fires / np.maximum(applies, 1e-6), 2)
    return first - second


def _is_scale_free(measure: Node) -> bool:
    """Whether the measure stays the same when all motion is livelier by one factor."""
    bounded = any(node.is_threshold and node.args[1].value for node in measure.walk())
    of_gap_times = measure.signals <= {"headway", "inverse_ttc"}
    return not (bounded or of_gap_times or "m" in unit_of(measure))
