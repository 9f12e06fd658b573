"""Which stop line governs each row, and how far along the vehicle's path it is."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.context.paths import Paths, summable

if TYPE_CHECKING:
    from svbrd.trajectories.scene import StopLine

_MARGIN = 1.0  # m beyond a line's ends that still count as the line
_SIGHT = 80.0  # m within which heading for a line is enough, without being in one of its lanes
_OVERSHOOT = 6.0  # m past a line where a vehicle may first be seen, waiting
_QUEUE = 15.0  # m before a line


def stop_line_distances(
    paths: Paths, lines: Sequence["StopLine"], approaches: Ints, came_by: Ints
) -> tuple[Ints, Floats]:
    """Each row's line (-1 if none) and the metres to it, negative once past it.

    `approaches` numbers the approach of each line, and `came_by` that of each row's last lane.
    """
    found = [
        _encounters(paths, line, came_by == approach, came_by < 0)
        for line, approach in zip(lines, approaches, strict=True)
    ]
    line = np.repeat(np.arange(len(lines)), [len(rows) for rows, _ in found])
    rows, ahead = (np.concatenate(parts) for parts in zip(*found, strict=True))
    if not len(rows):
        return np.full(len(paths.rows), -1), np.full(len(paths.rows), np.nan)
    order = np.lexsort((ahead, rows))
    line, rows, ahead = line[order], rows[order], ahead[order]

    # Between two lines, the one ahead takes over a quarter of the way from the one behind.
    place, segment = paths.travelled[rows] + summable(ahead), paths.segment[rows]
    handover = np.where(
        segment[1:] == segment[:-1],
        place[:-1] + np.diff(place) / 4,
        paths.travelled[paths.bounds[segment[1:]]],
    )
    encounter = np.searchsorted(np.maximum.accumulate(handover), paths.travelled, "right")
    governed = (segment[encounter] == paths.segment) & ~np.isnan(paths.position)
    distance = np.where(governed, place[encounter] - paths.travelled, np.nan)
    return np.where(governed, line[encounter], -1), distance


def _encounters(
    paths: Paths, line: "StopLine", in_its_lanes: Bools, in_no_lanes: Bools
) -> tuple[Ints, Floats]:
    """Rows where a vehicle crosses the line, or is last seen before it or first seen on it; and
    how far ahead the line is from each."""
    start, end = (complex(*point) for point in line.line)
    length = abs(end - start)
    frame = ((end - start) / length).conjugate()
    local = (paths.position - start) * frame
    crossing = np.append(False, local.imag[1:] * local.imag[:-1] <= 0) & ~paths.first
    last = np.append(paths.first[1:], True)
    rows = np.flatnonzero(crossing | paths.first | last)

    point, direction, own = local[rows], paths.direction[rows] * frame, in_its_lanes[rows]
    # A vehicle that never moves, in one of the line's lanes, is queueing for it.
    waiting = np.isnan(direction) & own
    direction[waiting] = -1j * np.sign(point.imag[waiting])
    side = np.sign(direction.imag)
    beyond = point.real - np.clip(point.real, 0, length)
    ahead = -np.sign(point.imag) * side * np.hypot(point.imag, beyond)
    square = np.abs(direction.imag) > 0.5
    aimed = point.real - point.imag * direction.real / np.where(square, direction.imag, np.nan)
    on_course = np.abs(aimed - length / 2) < length / 2 + _MARGIN
    closing = ((length / 2 - point) * direction.conj()).real > 0
    meets = on_course & (
        crossing[rows] | ((ahead <= 0) & (ahead > -_OVERSHOOT) & paths.first[rows])
    )
    meets |= last[rows] & (ahead > 0) & square & ((own & closing) | (on_course & (ahead < _SIGHT)))
    # Before a line, a vehicle in another approach's lane is not bound by it.
    meets &= crossing[rows] | own | in_no_lanes[rows]
    ahead = np.where(on_course, -point.imag / np.where(square, direction.imag, np.nan), ahead)
    rows, side, ahead, own = rows[meets], side[meets], ahead[meets], own[meets]

    # A line may be drawn either way round, and across both halves of the road. It governs the
    # side that its lanes feed, and where vehicles linger.
    lingered = (rows - paths.further(rows, -_QUEUE) + 1) * np.where(ahead < _QUEUE, 1, 0.01)
    recording = paths.recording[rows]
    evidence = np.bincount(recording, side * lingered * np.where(own, 1000, 1))
    inbound = side * evidence[recording] > 0
    return rows[inbound], ahead[inbound]
