"""The track table: the one type that every source becomes and everything else reads."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svbrd import spill
from svbrd.errors import InputError
from svbrd.spill import ColumnWriter, remapped
from svbrd.trajectories.arrays import Bools, Floats, Ints, changes, ranges, run_means
from svbrd.trajectories.signals import NUMBER_COLUMNS, RATE, SIGNALS, TEXT_COLUMNS

Text: TypeAlias = "pd.Categorical[Any]"
IDS = ["site", "recording", "vehicle", "label"]
WALKING = 2.5  # m/s, or 9 km/h
_SHORT_PASS = 15.0  # s
_LONG_RAMP = 30.0  # s; nobody holds one acceleration for so long
_STEADY = 1.6  # a speed whose spread is under so many times its noise does not change
_BRIEF = 20.0  # s; in no longer, true driving may show none of its slow changes
_FORGOTTEN = 0.55  # of the variance in speed; waves of under 5.5 s would do that
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True, eq=False)
class Tracks:
    """A row per vehicle and tenth of a second, in SI units. Made by `prepare`; never changed.

    The rows fall into segments: runs of one vehicle, under one label, with no hole in time.
    Text columns are categorical. A signal that could not be derived has no column.
    """

    rows: pd.DataFrame
    bounds: Ints  # segment i is rows[bounds[i]:bounds[i + 1]]
    dropped: Counter[str] = field(default_factory=Counter)  # input rows, by reason
    lost: int = 0  # vehicles of the input that have no row left
    _numbers: dict[str, Floats] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return column in self.rows.columns

    def numbers(self, column: str) -> Floats:
        """A numeric column, all missing if there is none."""
        if column not in self:
            return np.broadcast_to(np.nan, len(self))
        if (values := self._numbers.get(column)) is None:  # pandas is slow to hand one out
            values = self._numbers[column] = self.rows[column].to_numpy(dtype=np.float64)
        return values if (mapped := remapped(values)) is None else mapped

    def known(self, column: str, rows: Ints | slice = slice(None)) -> Bools:
        """Which rows have a value in a column."""
        values = self.numbers(column) if column in NUMBER_COLUMNS else self.rows[column].array
        return ~pd.isna(values[rows])

    def at(self, rows: Ints, columns: Iterable[str] | None = None) -> pd.DataFrame:
        """Some rows of those `columns` that it has. Many rows of a table on disk stay on disk."""
        taken: dict[str, Any] = {}
        for name in filter(self.__contains__, self.rows.columns if columns is None else columns):
            column = self.rows[name]
            if name in NUMBER_COLUMNS and (mapped := remapped(column.to_numpy())) is not None:
                taken[name] = ColumnWriter(True).write(0, mapped[rows]).finish(len(rows))
            else:
                taken[name] = column.array.take(rows)
        return pd.DataFrame(taken, copy=False)

    @cached_property
    def lengths(self) -> Ints:
        """Rows in each segment."""
        return np.diff(self.bounds)

    @cached_property
    def segments(self) -> pd.DataFrame:
        """The first row of each segment: its ids, label and carried columns."""
        return self.at(self.bounds[:-1])

    @cached_property
    def vehicles(self) -> int:
        return count_vehicles(self.at(self.bounds[:-1], IDS))

    @cached_property
    def signals(self) -> list[str]:
        """The signals that have a value somewhere."""
        return [
            name
            for name in filter(self.__contains__, SIGNALS)
            if self.known(name, self.bounds[:-1]).any() or self.known(name).any()
        ]

    @cached_property
    def driven(self) -> Bools:
        """False for a segment at walking pace, or whose speed is a straight line and noise.

        A short pass at one speed does count if it has positions, which show how it steers.
        """
        speed, starts = self.numbers("speed"), self.bounds[:-1]
        mean, middle = run_means(speed, starts), starts + (self.lengths - 1) / 2
        squares = run_means(speed * speed, starts)
        variance = squares - mean**2
        trend = run_means(speed * np.arange(len(speed)), starts) - mean * middle
        variance -= (
            (self.lengths >= _LONG_RAMP * RATE) * 12 * trend**2 / np.maximum(self.lengths**2 - 1, 1)
        )
        noise = np.nan_to_num(self.numbers("speed_noise")[starts])
        steers = (self.lengths < _SHORT_PASS * RATE) & ~np.isnan(self.numbers("y")[starts])
        constant = (variance < (_STEADY * noise + 1e-3) ** 2) & ~steers
        driven: Bools = ~(constant | (squares <= WALKING * mean))  # its pace over the distance
        return driven

    @cached_property
    def jitters(self) -> Bools:
        """True for a segment whose speed forgets its changes in a second, like filtered noise."""
        speed, starts, lag = self.numbers("speed"), self.bounds[:-1], RATE
        steps = np.zeros(len(speed))
        steps[lag:] = (speed[lag:] - speed[:-lag]) ** 2
        steps[ranges(starts, np.minimum(self.lengths, lag))] = 0
        forgotten = run_means(steps, starts) * self.lengths / np.maximum(self.lengths - lag, 1) / 2
        variance = run_means(speed * speed, starts) - run_means(speed, starts) ** 2
        jitters: Bools = (forgotten > _FORGOTTEN * variance) & (self.lengths > _BRIEF * RATE)
        return jitters

    @property
    def simulated(self) -> bool:
        return "source" in self and bool((self.segments["source"] == "simulated").any())

    @property
    def units_assumed(self) -> Bools:
        """True for a segment whose units were not stated, and that nothing in it confirms."""
        starts = self.bounds[:-1]
        if "units_assumed" not in self:
            return np.zeros(len(starts), dtype=bool)
        return self.known("units_assumed", starts)

    def select(self, keep: Bools | Ints) -> "Tracks":
        """The segments picked by a mask or by their positions."""
        lengths = self.lengths[keep]
        rows = self.at(ranges(self.bounds[:-1][keep], lengths))
        return Tracks(rows, np.append(0, np.cumsum(lengths)), self.dropped, self.lost)


def count_vehicles(rows: pd.DataFrame) -> int:
    """How many vehicles these rows name. The same id in another recording is another vehicle."""
    recording, vehicle = (pd.Categorical(rows[name]).codes for name in ("recording", "vehicle"))
    first = changes(recording, vehicle) & (recording >= 0) & (vehicle >= 0)
    return len(pd.unique(recording[first].astype(np.int64) << 32 | vehicle[first]))


def join(parts: Iterable[Tracks], on_disk: bool = False) -> Tracks:
    """One table from several. A column that only some have is missing in the others.

    With `on_disk`, a large one keeps its numbers in temporary files, which are read as needed.
    """
    parts = iter(parts)
    opening = deque(islice(parts, 2))
    if not opening:
        raise InputError("There are no tracks to read.")
    if len(opening) == 1 and not (on_disk and len(opening[0]) > spill.MEMORY_ROWS):
        return opening[0]
    writers: dict[str, ColumnWriter] = defaultdict(lambda: ColumnWriter(on_disk))
    texts, bounds, dropped, lost = [], [np.zeros(1, np.int64)], Counter[str](), 0
    for part in chain((opening.popleft() for _ in range(len(opening))), parts):
        numeric = [name for name in NUMBER_COLUMNS if name in part]
        for name in numeric:
            writers[name].write(bounds[-1][-1], part.numbers(name))
        texts.append(part.rows.drop(columns=numeric))
        bounds.append(bounds[-1][-1] + part.bounds[1:])
        dropped, lost = dropped + part.dropped, lost + part.lost
    columns: dict[str, Any] = {str(name): column for name, column in stacked(texts).items()}
    columns |= {name: writer.finish(bounds[-1][-1]) for name, writer in writers.items()}
    rows = pd.DataFrame({name: columns[name] for name in in_order(columns)}, copy=False)
    return Tracks(rows, np.concatenate(bounds), dropped, lost)


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Tables end to end. A column that is text in any of them is text in all."""
    if len(frames) == 1:
        return frames[0]
    columns = {}
    for name in in_order(name for frame in frames for name in frame):
        pieces = [f[name] if name in f else pd.Series(np.full(len(f), np.nan)) for f in frames]
        is_text = any(isinstance(piece.dtype, pd.CategoricalDtype) for piece in pieces)
        columns[name] = as_text(*pieces) if is_text else pd.concat(pieces, ignore_index=True)
    return pd.DataFrame(columns, copy=False)


def coded(codes: NDArray[np.signedinteger[Any]], names: Sequence[str | None]) -> Text:
    """The text column whose rows are `names[code]`. A code of -1 or a name of None is missing."""
    position, kept = pd.factorize(np.array([*names, None], dtype=object))
    if len(kept) < len(names):
        codes = position.astype(_code_type(len(kept)))[codes]
    return pd.Categorical.from_codes(codes, pd.Index(kept, dtype="str"), validate=False)


def in_order(columns: Iterable[Hashable]) -> list[str]:
    """Column names as a track table orders them: ids, numbers, text, then the carried ones."""
    names = dict.fromkeys(map(str, columns))
    known = [name for name in (*IDS, *NUMBER_COLUMNS, *TEXT_COLUMNS) if name in names]
    return list(dict.fromkeys([*known, *names]))


def as_text(*pieces: "pd.Series[Any]") -> "pd.Series[str]":
    """Columns end to end, as a categorical of the strings in use, in natural order."""
    parts = [in_use(pd.Categorical(piece)) for piece in pieces]
    names = [
        own.tolist() if own.dtype == "str" else list(map(cell_text, own.tolist()))
        for own in (part.categories for part in parts)
    ]
    ordered = sorted(dict.fromkeys(chain(*names)), key=natural)
    if len(parts) == 1 and names[0] == ordered and parts[0].categories.dtype == "str":
        return pd.Series(parts[0], index=pieces[0].index, copy=False)
    position, small = {name: i for i, name in enumerate(ordered)}, _code_type(len(ordered))
    codes = [
        np.array([*map(position.get, own), -1], small).take(part.codes)
        for part, own in zip(parts, names, strict=True)
    ]
    text = pd.Categorical.from_codes(
        np.concatenate(codes), pd.Index(ordered, dtype="str"), validate=False
    )
    return pd.Series(text, index=pieces[0].index if len(pieces) == 1 else None, copy=False)


def in_use(values: Text) -> Text:
    """`remove_unused_categories`, which is quick where equal values come in runs."""
    used = np.zeros(len(values.categories) + 1, dtype=bool)  # the last stands for missing
    used[values.codes[changes(values.codes)]] = True
    if used[:-1].all():
        return values
    new = np.append(used[:-1].cumsum() - 1, -1).astype(_code_type(used.sum()))
    kept = values.categories[used[:-1]]
    return pd.Categorical.from_codes(new.take(values.codes), kept, validate=False)


def _code_type(categories: int) -> np.dtype[Any]:
    return np.min_scalar_type(-categories - 2)


def cell_text(value: object) -> str:
    """A value as text. A whole number has no decimals, as ids that went through floats do."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def natural(name: str) -> tuple[str, str]:
    """The sort key that puts 2 before 10."""
    if name.isdigit():
        return name.zfill(20), name
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), name), name
