"""From rows as they were recorded to a track table."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Bools, Floats, Ints, bounds_of, changes, firsts_of
from svbrd.trajectories.context.derive import add_context
from svbrd.trajectories.preparation import impossible
from svbrd.trajectories.preparation.agreement import disagreements
from svbrd.trajectories.preparation.filled import filled_in
from svbrd.trajectories.preparation.kinematics import following, own_motion
from svbrd.trajectories.preparation.noise import with_sparse_noise
from svbrd.trajectories.preparation.resample import grid_span, resample
from svbrd.trajectories.signals import NUMBER_COLUMNS, RATE, SMOOTHING, TEXT_COLUMNS
from svbrd.trajectories.table import IDS, Tracks, as_text, in_order, in_use

if TYPE_CHECKING:
    from svbrd.trajectories.scene import Scene

MAX_HOLE = 1.0  # seconds of missing samples that are bridged; a longer hole splits the track
UNNAMED = "no vehicle or recording"  # why rows are dropped whose vehicles cannot be counted
DECIMALS = 6  # so that a table written as text reads back bit for bit
_BLOCK = 1 << 15  # values rounded at a time, which stay in the processor's cache
_MAX_CLASHES = 0.01  # share of a recording's rows that may disagree about one vehicle and instant
_LARGEST = 1e11  # no measurement in SI units is larger: such a value is a logger's "no value"


class NoUsableRows(InputError):
    def __init__(self, dropped: Counter[str]) -> None:
        why = "; ".join(f"{count:,} with {reason}" for reason, count in dropped.items())
        super().__init__(f"No row can be used: {why}." if why else "The table has no rows.")
        self.dropped = dropped

    def __reduce__(self) -> tuple[type["NoUsableRows"], tuple[Counter[str]]]:
        return type(self), (self.dropped,)  # so that it can come back from a worker process


def prepare(
    frame: pd.DataFrame, scene: "Scene | None" = None, smoothing: float = SMOOTHING
) -> Tracks:
    """Sort, split at holes, resample, smooth and derive every signal that the columns allow.

    `frame` has the table's column names, numbers in SI units, and a `recording` column. It is
    left as it was.
    """
    return derived(resampled(frame, smoothing), scene, smoothing)


def resampled(frame: pd.DataFrame, smoothing: float) -> Tracks:
    """The usable rows on the table's grid, with only the columns that were measured."""
    dropped: Counter[str] = Counter()
    rows = _one_row_an_instant(_sorted(_complete(_typed(frame, dropped), dropped)), dropped)
    rows, leaping = _possible(rows, dropped)
    first = _segment_starts(rows, leaping)
    bounds, t = bounds_of(first), rows["t"].to_numpy()
    _, count = grid_span(t[bounds[:-1]] * RATE, t[bounds[1:] - 1] * RATE)
    if (count < 2).any():
        alone = np.repeat(count < 2, np.diff(bounds))
        rows = _drop(rows, alone, f"no other sample within {MAX_HOLE:g} s", dropped)
        first = _segment_starts(rows, leaping)
    return Tracks(*resample(with_sparse_noise(rows, first, smoothing), first), dropped)


def derived(
    measured: Tracks, scene: "Scene | None", smoothing: float, wanted: slice = slice(None)
) -> Tracks:
    """The `wanted` segments with every signal. The others serve only as their traffic."""
    first = firsts_of(measured.bounds)
    rows = add_context(own_motion(measured.rows, first, smoothing), measured.bounds, scene)
    start, stop, _ = wanted.indices(len(measured.lengths))
    bounds = measured.bounds[start : stop + 1]
    rows = rows.iloc[bounds[0] : bounds[-1]].reset_index(drop=True)
    rows = following(rows, first[bounds[0] : bounds[-1]], smoothing)
    lost_rows = bool(measured.dropped) or wanted != slice(None)
    return Tracks(_finished(rows, lost_rows), bounds - bounds[0], measured.dropped)


def vehicle_key(rows: pd.DataFrame) -> Ints:
    """A number for each row's recording and vehicle, which must be categorical."""
    key = _codes(rows, "recording").astype(np.int64)
    key *= len(rows["vehicle"].cat.categories)
    key += _codes(rows, "vehicle")
    return key


def _codes(rows: pd.DataFrame, name: str) -> Ints:
    return cast(Ints, cast(pd.Categorical, rows[name].array).codes)


def _typed(frame: pd.DataFrame, dropped: Counter[str]) -> pd.DataFrame:
    """The columns as floats and categoricals, without the signals that have no value."""
    for name in ("recording", "vehicle", "t"):
        if name not in frame:
            raise InputError(f"The table has no '{name}' column.")
    rows = frame.reset_index(drop=True)
    nothing = pd.Categorical.from_codes(np.full(len(rows), -1, np.int8), pd.Index([], dtype="str"))
    columns: dict[str, object] = {"site": nothing, "label": nothing}
    for name in rows.columns:
        column = rows[name]
        if name in NUMBER_COLUMNS:
            values = column.to_numpy(np.float64)
            if len(values) and not -_LARGEST < values.min() <= values.max() < _LARGEST:
                values = np.where(absurd := np.abs(values) >= _LARGEST, np.nan, values)
                if absurd.any() and name not in ("t", *impossible.OWN_MOTION):  # those cost the row
                    dropped[f"an impossible {name} (that value only)"] += int(absurd.sum())
            if name == "t" or not (np.isnan(values[:1]).all() and np.isnan(values).all()):
                columns[name] = values
        elif name in TEXT_COLUMNS or not pd.api.types.is_numeric_dtype(column):
            if name in IDS or name not in TEXT_COLUMNS or column.notna().any():
                columns[name] = as_text(column)
        else:
            columns[name] = column
    return pd.DataFrame(columns, copy=False)


def _complete(rows: pd.DataFrame, dropped: Counter[str]) -> pd.DataFrame:
    """The rows that have a recording, a vehicle, a time, and a position or speed."""
    moves = np.zeros(len(rows), dtype=bool)
    if "x" in rows:
        moves = rows[["x", "y"] if "y" in rows else ["x"]].notna().all(axis=1).to_numpy()
    if "speed" in rows:
        moves = moves | rows["speed"].notna().to_numpy()
    rows = _drop(rows, ~moves, "no speed or position", dropped)
    if "speed" in rows:
        rows = _drop(
            rows, rows["speed"].to_numpy() <= impossible.REVERSING, "a negative speed", dropped
        )
    unnamed = (_codes(rows, "vehicle") < 0) | (_codes(rows, "recording") < 0)
    rows = _drop(rows, unnamed, UNNAMED, dropped)
    return _drop(rows, rows["t"].isna().to_numpy(), "no time", dropped)


def _drop(rows: pd.DataFrame, bad: Bools, reason: str, dropped: Counter[str]) -> pd.DataFrame:
    if bad.any():
        dropped[reason] += int(bad.sum())
        rows = rows[~bad].reset_index(drop=True)
    if rows.empty:
        raise NoUsableRows(dropped)
    return rows


def _sorted(rows: pd.DataFrame) -> pd.DataFrame:
    key, t = vehicle_key(rows), rows["t"].to_numpy()
    order = None
    if (key[1:] < key[:-1]).any():
        order = np.argsort(key.astype(np.min_scalar_type(key.max())), kind="stable")
        key, t = key[order], t[order]
    if ((t[1:] < t[:-1]) & (key[1:] == key[:-1])).any():
        by_time = np.lexsort((t, key))
        order = by_time if order is None else order[by_time]
    return rows if order is None else rows.take(order).reset_index(drop=True)


def _one_row_an_instant(rows: pd.DataFrame, dropped: Counter[str]) -> pd.DataFrame:
    """Keep one of identical rows, and none of rows that disagree: their order must not matter."""
    recording = _codes(rows, "recording")
    new = changes(recording, _codes(rows, "vehicle"), rows["t"].to_numpy())
    if new.all():
        return rows
    repeats = np.flatnonzero(~new)
    differs = np.zeros(len(repeats), dtype=bool)
    for name in rows.columns.intersection([*NUMBER_COLUMNS, *TEXT_COLUMNS]):
        values = rows[name].to_numpy() if name in NUMBER_COLUMNS else _codes(rows, name)
        differs |= ~np.isclose(values[repeats], values[repeats - 1], 0, 0, equal_nan=True)
    instant = np.cumsum(new) - 1
    clashing = np.isin(instant, instant[repeats[differs]], kind="table")
    share = np.bincount(recording, clashing) / np.maximum(np.bincount(recording), 1)
    if share.max() > _MAX_CLASHES:
        row = rows.iloc[int((clashing & (recording == share.argmax())).argmax())]
        raise InputError(
            f"Vehicle {row['vehicle']} of {row['recording']} has rows that disagree at "
            f"t = {row['t']:.12g}, as do {share.max():.0%} of that recording's rows. If ids repeat "
            "between runs, give each run its own name in a 'recording' column; if times were "
            "rounded, restore their decimals; if one file was converted from another, leave it out."
        )
    rows = _drop(rows, clashing, "other values for the same vehicle and time", dropped)
    return _drop(rows, ~new[~clashing], "an identical row before it", dropped)


def _possible(rows: pd.DataFrame, dropped: Counter[str]) -> tuple[pd.DataFrame, list[str]]:
    """The rows without what no vehicle does, and the columns of own motion that leap."""
    first = _segment_starts(rows)
    if "jerk_noise" not in rows and (filled := filled_in(rows, first)):
        rows = _without(rows, filled, "a filled-in", dropped)
        first = _segment_starts(rows)
    if found := disagreements(rows, first):
        rows, first = _drop(rows, found[1], found[0], dropped), first[~found[1]]
    # In a table that svbrd wrote, noise may have taken what it derived past any limit.
    measured = rows.filter([*impossible.OWN_MOTION, "gap"]) if "jerk_noise" in rows else rows
    t, bad, leaped = rows["t"].to_numpy(), impossible.out_of_range(measured), []
    for name in measured.columns.intersection(list(impossible.LEAPS)):
        own = name in impossible.OWN_MOTION
        breaks = first if own or "leader" not in rows else first | changes(_codes(rows, "leader"))
        if len(at := impossible.leaps(name, rows[name].to_numpy(), t, breaks)):
            bad[name] = bad.get(name, False) | impossible.spikes(at, t, breaks)
            leaped += [name] * own
    return _without(rows, bad, "an impossible", dropped), leaped


def _without(
    rows: pd.DataFrame, bad: dict[str, Bools], kind: str, dropped: Counter[str]
) -> pd.DataFrame:
    """A row goes if its own motion is `bad`; of other columns, only the value goes."""
    kept = np.ones(len(rows), dtype=bool)
    for name in sorted(bad, key=lambda name: name not in impossible.OWN_MOTION):
        if not (count := int((bad[name] & kept).sum())):
            continue
        if name in impossible.OWN_MOTION:
            dropped[f"{kind} {'position' if name in ('x', 'y') else 'speed'}"] += count
            kept &= ~bad[name]
        else:
            dropped[f"{kind} {name} (that value only)"] += count
            rows = rows.assign(**{name: rows[name].mask(bad[name])})
    if not kept.any():
        raise NoUsableRows(dropped)
    return rows if kept.all() else rows[kept].reset_index(drop=True)


def _segment_starts(rows: pd.DataFrame, leaping: Sequence[str] = ()) -> Bools:
    """A track is split at a change of label, at a hole, and where a `leaping` column leaps."""
    first = changes(*(_codes(rows, name) for name in ("recording", "vehicle", "label")))
    first[1:] |= np.diff(rows["t"].to_numpy()) > MAX_HOLE + 1.001 / RATE
    for name in leaping:
        first[impossible.leaps(name, rows[name].to_numpy(), rows["t"].to_numpy(), first)] = True
    return first


def _finished(rows: pd.DataFrame, lost_rows: bool) -> pd.DataFrame:
    """Columns in order and rounded, without the signals that could be derived nowhere."""
    columns: dict[str, object] = {}
    for name in in_order(rows.columns):
        column = rows[name]
        if name == "t" or name not in (*NUMBER_COLUMNS, *TEXT_COLUMNS):
            columns[name] = column
        elif name in IDS:
            columns[name] = in_use(pd.Categorical(column)) if lost_rows else column
        elif pd.notna(column.iloc[0]) or column.notna().any():
            is_number = name in NUMBER_COLUMNS
            columns[name] = _rounded(column.to_numpy(np.float64)) if is_number else as_text(column)
    return pd.DataFrame(columns, copy=False)


def _rounded(values: Floats) -> Floats:
    rounded = np.empty(len(values))
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK].round(DECIMALS, rounded[start : start + _BLOCK])
        block += 0.0  # -0.0 becomes 0.0
    return rounded
