"""Preparing a few recordings at a time, which bounds memory and keeps arrays in the cache."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.progress import warn
from svbrd.trajectories.arrays import bounds_of, changes, ranges
from svbrd.trajectories.preparation.prepare import NoUsableRows, derived, resampled, vehicle_key
from svbrd.trajectories.signals import NUMBER_COLUMNS, TEXT_COLUMNS
from svbrd.trajectories.table import IDS, Tracks, as_text, count_vehicles
from svbrd.wording import counted

if TYPE_CHECKING:
    from svbrd.trajectories.scene import Scene

BATCH_ROWS = 500_000
# Columns through which one vehicle's signals depend on another's. A large recording without them
# is divided before it is sorted, and one with them by `_periods`.
_LINKING = ("x", "leader")
_IN_SCENE = 0.9  # share of the vehicles that a scene is expected to hold
_PLACES = 16  # along each segment, at which it is looked for in the scene


@dataclass(frozen=True)
class Recorded:
    """Whole recordings as they were read: the table's names and units, in any order."""

    rows: pd.DataFrame
    origin: str  # for messages
    dropped: Counter[str] = field(default_factory=Counter)


def prepare_batches(
    tables: Iterable[Recorded], scene: "Scene | None", smoothing: float
) -> Iterator[Tracks]:
    """Track tables of whole vehicles. A recording's result does not depend on the others."""
    dropped, lost = Counter[str](), 0
    held, origin = None, ""  # one is held back, to take the count of any rows dropped after it
    for table in tables:
        dropped, origin = dropped + table.dropped, table.origin
        for rows in _batches(table.rows):
            try:
                measured = resampled(rows, smoothing)
            except NoUsableRows as error:
                dropped, lost = dropped + error.dropped, lost + count_vehicles(rows)
                continue
            except InputError as error:
                raise InputError(f"{origin}: {error}") from error
            dropped += measured.dropped
            lost += count_vehicles(rows) - measured.vehicles if measured.dropped else 0
            for traffic, wanted in _periods(measured, scene):
                if held is not None:
                    yield held
                tracks = derived(traffic, scene, smoothing, wanted)
                held, dropped, lost = replace(tracks, dropped=dropped, lost=lost), Counter(), 0
    if held is None:
        raise InputError(f"{origin}: {NoUsableRows(dropped)}")
    yield replace(held, dropped=held.dropped + dropped, lost=held.lost + lost)


def reported(batches: Iterable[Tracks]) -> Iterator[Tracks]:
    """The same tables, and after the last a warning of all that reading left out."""
    dropped, lost, vehicles = Counter[str](), 0, 0
    for tracks in batches:
        dropped, lost = dropped + tracks.dropped, lost + tracks.lost
        vehicles += tracks.vehicles + tracks.lost
        yield tracks
    if dropped:
        warn(_left_out(dropped, lost, vehicles))


def dropped_from(tracks: Tracks) -> list[str]:
    """A sentence for a report on what reading left out; or none."""
    vehicles = tracks.vehicles + tracks.lost
    return [_left_out(tracks.dropped, tracks.lost, vehicles)] if tracks.dropped else []


def _left_out(dropped: Counter[str], lost: int, vehicles: int) -> str:
    why = "; ".join(f"{counted(n, 'row')} with {reason}" for reason, n in dropped.most_common())
    return f"Left out {why}." + f" {lost:,} of {vehicles:,} vehicles have no row left." * (lost > 0)


def in_scene(batches: Iterable[Tracks], scene: "Scene") -> Iterator[Tracks]:
    """The same tables; then a warning of vehicles outside the scene, or an error if all are."""
    import shapely  # slow to import

    drawn = [shapely.Polygon(lane.polygon).buffer(1) for lane in scene.lanes]
    drawn = drawn or [shapely.LineString(stop.line).buffer(30) for stop in scene.stop_lines]
    area = shapely.union_all(drawn)
    shapely.prepare(area)
    vehicles, inside = 0, 0
    for tracks in batches:
        at = tracks.bounds[:-1, None] + np.outer(tracks.lengths, np.arange(_PLACES)) // _PLACES
        there = shapely.contains_xy(area, tracks.numbers("x")[at], tracks.numbers("y")[at])
        inside += count_vehicles(tracks.segments[there.any(axis=1)])
        vehicles += tracks.vehicles
        yield tracks
    if not inside:
        raise InputError(
            "No vehicle is within the scene. It is the scene of another place, or the tracks' x "
            "and y are missing or have another origin or unit."
        )
    if inside < _IN_SCENE * vehicles:
        warn(f"{vehicles - inside:,} of {vehicles:,} vehicles are never within the scene.")


def _periods(measured: Tracks, scene: "Scene | None") -> Iterator[tuple[Tracks, slice]]:
    """A long recording as runs of vehicles, each among the traffic of its time; or else whole.

    It stays whole where a scene's lanes or lights are judged from all of its vehicles, and where
    ids are so far from the order of arrival that each run would need most of the others.
    """
    parts = []
    if len(measured) > 2 * BATCH_ROWS and not scene and "approach" not in measured:
        ids = measured.segments.assign(end=measured.numbers("t")[measured.bounds[1:] - 1])
        firsts = np.flatnonzero(changes(vehicle_key(ids)))
        cuts = firsts[changes(measured.bounds[firsts] // BATCH_ROWS)]
        for a, b in pairwise([*cuts.tolist(), len(ids)]):
            span = ids[a:b].groupby("recording", observed=False).agg({"t": "min", "end": "max"})
            start, end = span.to_numpy()[ids["recording"].cat.codes].T
            near = np.asarray((ids["t"] <= end) & (ids["end"] >= start)).copy()
            near[max(a - 1, 0) : b + 1] = True  # or a lone vehicle would pass for a logger
            parts.append((near, slice(near[:a].sum(), near[:b].sum())))
    if parts and sum(measured.lengths @ near for near, _ in parts) < 2 * len(measured):
        yield from ((measured.select(near), wanted) for near, wanted in parts)
    else:
        yield measured, slice(None)


def _batches(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The rows in batches. Recordings share one only if they have values in the same columns."""
    recording = as_text(rows["recording"]).cat.codes.to_numpy()
    bounds = bounds_of(changes(recording))
    starts = bounds[:-1]
    codes = recording[starts].astype(np.int64) + 1  # rows with no recording are a group too
    sizes = np.bincount(codes, np.diff(bounds))
    kind, linked = np.zeros(len(sizes), dtype=np.int64), np.zeros(len(sizes), dtype=bool)
    optional = [n for n in (*NUMBER_COLUMNS, *TEXT_COLUMNS) if n in rows and n not in IDS]
    for bit, name in enumerate(optional):
        has = np.ones(len(sizes), dtype=bool)
        if rows[name].iloc[starts].isna().any():
            some = np.logical_or.reduceat(rows[name].notna().to_numpy(), starts)
            has = np.bincount(codes, some) > 0
        kind |= has.astype(np.int64) << bit
        linked |= has & (name in _LINKING)

    divisible = (sizes > BATCH_ROWS) & ~linked
    vehicle = np.zeros(len(starts), dtype=np.int64)
    if divisible.any():
        vehicles = as_text(rows["vehicle"]).cat.codes.to_numpy()
        bounds = bounds_of(changes(recording, vehicles))
        starts = bounds[:-1]
        codes = recording[starts].astype(np.int64) + 1
        vehicle = np.where(divisible[codes], vehicles[starts].astype(np.int64) + 1, 0)
    # Runs of rows are put in order, and cut where a unit starts past the next multiple of a batch.
    rank = np.argsort(np.argsort(kind, kind="stable"))
    unit = rank[codes] * (vehicle.max(initial=0) + 1) + vehicle
    order = np.argsort(unit.astype(np.min_scalar_type(unit.max(initial=0))), kind="stable")
    starts, lengths = starts[order], np.diff(bounds)[order]
    firsts = np.flatnonzero(changes(unit[order]))
    filled = (np.cumsum(lengths) - lengths)[firsts] // BATCH_ROWS
    cuts = firsts[changes(filled, kind[codes[order[firsts]]])]
    for a, b in pairwise([*cuts.tolist(), len(order)]):
        if (starts[a + 1 : b] == starts[a : b - 1] + lengths[a : b - 1]).all():
            yield rows.iloc[starts[a] : starts[b - 1] + lengths[b - 1]]
        else:
            yield rows.take(ranges(starts[a:b], lengths[a:b]))
