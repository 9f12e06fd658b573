"""Times of day and dates to seconds."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.cells import Cells

_DAY = 86_400
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_CLOCK = (
    r"(?i)^(?:(?P<date>.*?)[ T,]+)??(?:(?P<h>\d{1,3}):)?(?P<m>\d{1,4}):(?P<s>\d\d(?:[.,]\d+)?)"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<zh>\d\d):?(?P<zm>\d\d)?)?$"
)


def is_clock(column: Cells) -> bool:
    if cells.is_text(column):
        return bool(pc.any(pc.match_substring(column.cast(pa.large_string()), ":")).as_py())
    return bool(pa.types.is_temporal(column.type))


def seconds(column: Cells) -> Floats:
    """Seconds since 1970 where there is a date, and since midnight where there is none."""
    kind = column.type
    if cells.is_text(column):
        return _parsed(pc.utf8_trim_whitespace(column.cast(pa.large_string())))
    if not hasattr(kind, "unit"):
        raise InputError("Its times are dates with no time of day.")
    count = column.cast(pa.int32() if pa.types.is_time32(kind) else pa.int64())
    t: Floats = cells.numbers({"t": count})["t"] / _PER_SECOND[kind.unit]
    return across_midnight(t) if pa.types.is_time(kind) else t


def across_midnight(t: Floats) -> Floats:
    """Times of day, with a day added to those after midnight if they run through it."""
    if (t < 60).any() and (t > _DAY - 60).any() and not (np.abs(t - _DAY / 2) < _DAY / 4).any():
        return np.where(t < _DAY / 2, t + _DAY, t)
    return t


def from_epoch(t: Floats) -> Floats:
    """Seconds from a count since 1970, whose size tells milliseconds and finer from seconds."""
    sample = np.sort(np.nan_to_num(t[:: 1 + len(t) // 100]))
    typical = sample[len(sample) * 3 // 4] if len(sample) else 0
    for per_second in (1e3, 1e6, 1e9):
        if 5e8 < typical / per_second < 5e9:  # 1985 to 2128
            return t / per_second
    return t


def _parsed(text: Cells) -> Floats:
    parts = pc.extract_regex(text, _CLOCK)
    given = pc.invert(pc.is_in(pc.utf8_lower(text), pa.array(cells.MISSING, pa.large_string())))
    row = pc.index(pc.and_(pc.and_(given, text.is_valid()), parts.is_null()), True).as_py()
    if row >= 0:
        raise InputError(
            f"The time {text[row].as_py()[:40]!r} in data row {row + 1:,} is not like "
            "12:30:05.1 or 2024-05-17 12:30:05.1."
        )

    def number(name: str) -> Floats:
        digits = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
        digits = pc.if_else(pc.equal(digits, ""), "0", digits)
        values: Floats = digits.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return values

    def says(name: str, word: str) -> Floats:
        same = pc.equal(pc.utf8_upper(pc.struct_field(parts, name)), word)
        values: Floats = same.fill_null(False).to_numpy(zero_copy_only=False).astype(float)
        return values

    hours = np.where(says("half", ""), number("h"), number("h") % 12 + 12 * says("half", "PM"))
    zone = (number("zh") * 3600 + number("zm") * 60) * (1 - 2 * says("sign", "-"))
    t = hours * 3600 + number("m") * 60 + number("s") - zone
    days = cells.text(pc.struct_field(parts, "date"))
    dates = days.categories.tolist()
    return t + np.append(_midnights(dates), np.nan)[days.codes] if dates else across_midnight(t)


def _midnights(dates: list[str]) -> Floats:
    """Each date in seconds, read day first or month first: whichever puts them closer together."""
    if all(days := [re.fullmatch(r"(\d{1,6}) days?", date) for date in dates]):
        return np.array([float(day[1]) * _DAY for day in days if day])
    readings = []
    for day_first in (False, True):
        with warnings.catch_warnings(action="ignore"):
            parsed = pd.to_datetime(dates, dayfirst=day_first, errors="coerce", utc=True)
        if not parsed.isna().any():
            readings.append(parsed.as_unit("s").asi8.astype(np.float64))
            if dates[0][:4].isdigit():
                break
    if not readings:
        raise InputError(f"Its dates, such as {dates[0][:40]!r}, are not all like 2024-05-17.")
    return min(readings, key=lambda midnights: float(np.ptp(midnights)))
