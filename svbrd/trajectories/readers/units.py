"""Units and their factors to SI, and degrees on the globe to metres on the ground."""

import math
import re
import unicodedata
from functools import lru_cache

import numpy as np
import pandas as pd

from svbrd.trajectories.readers.cells import clean_name

FOOT = 0.3048
# For each SI unit, the spellings of others and what one of them is worth. Messages list the first.
_SPELLINGS: dict[str, dict[str, float]] = {
    "s": {
        "s sec secs second seconds": 1,
        "ms msec millis milliseconds": 1e-3,
        "us μs": 1e-6,
        "ns": 1e-9,
        "min minutes": 60,
        "h hours": 3600,
        "days": 86400,
    },
    "m": {
        "m metre metres meter meters": 1,
        "ft feet foot": FOOT,
        "cm": 0.01,
        "mm": 1e-3,
        "km": 1000,
        "yd": 3 * FOOT,
        "mi miles": 5280 * FOOT,
    },
    "m/s": {
        "m/s mps ms m/sec": 1,
        "km/h kmh kph kmph km/hr": 1 / 3.6,
        "mph mi/h": 0.44704,
        "ft/s fps ftps ft/sec": FOOT,
        "kn knots": 1852 / 3600,
        "cm/s": 0.01,
    },
    "m/s2": {"m/s2 mps2 ms2 m/s/s": 1, "ft/s2 fps2 ftps2 ft/s/s": FOOT, "g": 9.80665},
    "m/s3": {"m/s3 mps3 ms3": 1, "ft/s3 fps3": FOOT},
    "deg": {"deg ° degree degrees": 1, "rad radians": 180 / math.pi},
    "1/s": {"1/s": 1},
    "veh/km": {"veh/km": 1, "veh/mi": 1 / (5.28 * FOOT)},
}
_FACTORS = {
    si: {name: float(value) for names, value in units.items() for name in names.split()}
    for si, units in _SPELLINGS.items()
}
_SCALED = re.compile(r"(-?\d{0,9}\.?\d{1,12})?(.*)", re.DOTALL | re.ASCII)


def factor(unit: str, si: str) -> float | None:
    """What one `unit` is in `si`. It may have a scale (0.09m, a pixel) or be a rate (25fps)."""
    if plain := _FACTORS[si].get(_tidy(unit)):
        return plain
    match = _SCALED.fullmatch(_tidy(unit))
    if not match or not match[1] or not float(match[1]):
        return None
    scale, name = float(match[1]), match[2]
    if si == "s" and name in ("fps", "hz"):
        return 1 / scale
    return scale * _FACTORS[si][name] if name in _FACTORS[si] else None


def choices(si: str) -> str:
    """The units that can stand for `si`, for a message."""
    names = [names.split()[0] for names in _SPELLINGS[si]]
    return ", ".join([*names, "or a frame rate such as 25fps"] if si == "s" else names)


def is_imperial(unit: str) -> bool:
    return bool(re.match(r"f[eopt]|mph|yd|mi(?![nl])|miles", _tidy(unit)))


def is_unit(cell: str) -> bool:
    """Whether a cell could be from a row of units below a header."""
    unit = _tidy(cell)
    return cell[0] in "([" or unit in ("-", "px") or any(unit in f for f in _FACTORS.values())


@lru_cache(maxsize=4096)
def name_and_unit(header: str) -> tuple[str, str | None]:
    """`Speed (km/h)`, `speed [km/h]` and `speed_kmh` as a name and a unit."""
    header = header.strip()[:200]
    if bracketed := re.fullmatch(r"([^(\[]+)[(\[]([^)\]]*)[)\]]", header):
        return bracketed[1].strip(), bracketed[2].strip() or None
    words = re.split(r"[\s_,]+", header)
    for count in (2, 1):
        unit = "/".join(words[-count:])
        if len(words) > count and unit and unit[0] not in "([-" and is_unit(unit):
            return "_".join(word for word in words[:-count] if word.lower() != "in"), unit
    return header, None


def bare_name(header: str) -> str:
    """A header cleaned and without its unit: `Speed (km/h)` is speed."""
    return clean_name(name_and_unit(header)[0])


def _tidy(unit: str) -> str:
    return re.sub(r"[\s^()\[\]]", "", unicodedata.normalize("NFKC", unit).lower())


def projected(rows: pd.DataFrame) -> pd.DataFrame:
    """`lat` and `lon` as `x` (east) and `y` (north) of each recording's median position."""
    if "lat" not in rows:
        return rows
    from pyproj import Proj

    lat, lon = rows["lat"].to_numpy(), rows["lon"].to_numpy()
    has_fix = (np.abs(lat) <= 90) & (np.abs(lon) <= 360) & ((lat != 0) | (lon != 0))
    x, y = rows.reindex(columns=["x", "y"]).to_numpy(np.float64, copy=True).T
    for group in rows.groupby("recording").indices.values():
        if len(at := np.compress(has_fix[group], group)):
            # The lower median is a real value, so it is on the right side of the date line.
            lat_0, lon_0 = np.quantile([lat[at], lon[at]], 0.5, axis=1, method="lower").tolist()
            x[at], y[at] = Proj(proj="ortho", ellps="WGS84", lat_0=lat_0, lon_0=lon_0)(
                lon[at], lat[at]
            )
    return rows.drop(columns=["lat", "lon"]).assign(x=x, y=y)
