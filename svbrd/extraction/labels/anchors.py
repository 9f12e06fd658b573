"""Telling which track of a new extraction is the vehicle that a person labelled in an old one.

An anchor is a few of the vehicle's boxes with their times in the video.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from svbrd.extraction.boxes import EDGES, edges_of, overlap
from svbrd.trajectories.arrays import Ints
from svbrd.trajectories.readers.labels.table import LabelAnchor, digest

_SAMPLES = 16
_ENOUGH = 3  # samples that must match
_ELSEWHERE = 0.25  # overlap (IoU) below which a track is plainly at another place
_NEAR = 0.3  # s from a box within which a track's place is known


class TrackedBoxes:
    """One extraction's tracked boxes, looked up by vehicle and by time."""

    def __init__(self, boxes: pd.DataFrame) -> None:
        self._t, self._edges = boxes["t"].to_numpy(np.float64), edges_of(boxes)
        self._boxes = boxes
        self._ids = boxes["vehicle"].astype("str").to_numpy()
        self.rows = {
            str(v): np.asarray(rows) for v, rows in boxes.groupby(self._ids).indices.items()
        }

    @cached_property
    def digest(self) -> str:
        numbers = self._boxes[["t", *EDGES]].to_numpy(np.float64).round(3)
        return digest(numbers.tobytes() + ",".join(self._ids).encode())

    def track_digest(self, vehicle: str) -> str:
        rows = self.rows[vehicle]
        return digest(self._t[rows].tobytes() + self._edges[rows].tobytes())

    def seconds(self, vehicle: str) -> float:
        return float(np.ptp(self._t[self.rows[vehicle]]))

    def anchor_boxes(self, vehicle: str) -> str:
        """Boxes spread half by time and half by distance, so that a wait takes not all of them."""
        rows = self.rows[vehicle]
        t, edges = self._t[rows], self._edges[rows]
        moved = np.maximum.accumulate(np.abs(edges - edges[0]).sum(axis=1))
        along = (t - t[0]) / max(t[-1] - t[0], 1e-9) + moved / max(moved[-1], 1e-9)
        picked = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _SAMPLES)))
        samples = []
        for row in rows[picked].tolist():
            beside = self._between(self._t[row], self._t[row])
            rival = overlap(self._edges[row], self._edges[beside[beside != row]]).max(initial=0)
            # 1 - IoU is a distance, so a box with this overlap is nearer to the vehicle than to
            # any neighbour, however close the two drive.
            edge_text = " ".join(f"{edge:.0f}" for edge in self._edges[row])
            samples.append(f"{self._t[row]:.2f} {edge_text} {(1 + rival) / 2:.2f}")
        return "|".join(samples)

    def matches(self, anchor: LabelAnchor) -> dict[str, tuple[float, float]]:
        """The tracks that keep to the anchor, each with the first and last time that it does."""
        samples = np.array([sample.split() for sample in anchor.boxes.split("|")], np.float64)
        samples = samples[(samples[:, 3:5] > samples[:, 1:3]).all(axis=1)]
        t, edges, needed = samples[:, 0], samples[:, 1:5], samples[:, 5]
        found = {}
        around = self._between(t.min(initial=np.inf) - _NEAR, t.max(initial=0) + _NEAR)
        for vehicle in np.unique(self._ids[around]):
            own_t, own = self._t[self.rows[vehicle]], self._edges[self.rows[vehicle]]
            seen = np.abs(t[:, None] - own_t).min(axis=1) <= _NEAR
            seen &= (t > own_t[0] - 0.06) & (t < own_t[-1] + 0.06)
            there = np.column_stack([np.interp(t, own_t, edge) for edge in own.T])
            shared = overlap(edges, there)
            same, apart = seen & (shared >= needed), seen & (shared < _ELSEWHERE)
            enough = same.sum() >= max(min(_ENOUGH, len(t)), 1, seen.sum() / 3)
            if enough and 10 * apart.sum() <= same.sum():
                with_it = t[seen & ~apart]
                found[str(vehicle)] = float(with_it.min()), float(with_it.max())
        return found

    def _between(self, start: float, end: float) -> Ints:
        """The rows of that time. Boxes are in order of time."""
        return np.arange(self._t.searchsorted(start), self._t.searchsorted(end, "right"))
