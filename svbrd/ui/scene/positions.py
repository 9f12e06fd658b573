"""Ground positions as people type them, or paste them from a map."""

import math
import re
from contextlib import suppress
from functools import lru_cache

import numpy as np
from pyproj import Proj

from svbrd.errors import InputError
from svbrd.trajectories.arrays import Floats

Degrees = tuple[float, float]  # latitude and longitude
DRAWN_DECIMALS = 4  # enough to tell later that a corner in the file was a click
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d+)?|\.\d+)"
_MINUTES, _SECONDS = rf"({_NUMBER})\s*['\u2032\u2019]\s*", rf'({_NUMBER})\s*["\u2033\u201d]\s*'
_ANGLE = rf"({_NUMBER})\s*(?:°\s*(?:{_MINUTES})?(?:{_SECONDS})?)?"
_COMPASS = re.compile(rf"{_ANGLE}([NS])[\s,;]*{_ANGLE}([EW])", re.I)


def parse_metres(text: str) -> tuple[float, float]:
    """`10.5, -3`, `10.5 -3` or `10,5; -3`. With one comma and nothing else, it separates."""
    tidy = text.replace("\u2212", "-").strip("()[] \t")
    for separator in (r"\s*;\s*", r"\s*,\s+|\s+,\s*", r"\s+", ","):
        parts = re.split(separator, tidy)
        if len(parts) == 2 and all(re.fullmatch(_NUMBER, part) for part in parts):
            a, b = map(_number, parts)
            if max(abs(a), abs(b)) < 1e8:
                return a, b
    raise InputError("Type two numbers, such as 12.5, -3")


def parse_degrees(text: str) -> tuple[float, float]:
    """Latitude and longitude: `30.2672, -97.7431` or `30°16'02"N 97°44'35"W`."""
    if found := _COMPASS.fullmatch(text.strip()):
        lat, lon = (
            sum(_number(part or "0") / 60**place for place, part in enumerate(parts))
            * (-1 if side.upper() in "SW" else 1)
            for *parts, side in (found.groups()[:4], found.groups()[4:])
        )
    else:
        try:
            lat, lon = parse_metres(text.replace("°", ""))
        except InputError as error:
            raise InputError("Type latitude, longitude, such as 30.26721, -97.74313") from error
    if abs(lat) > 90 or abs(lon) > 180:
        raise InputError("Latitude comes first and is within 90; longitude is within 180")
    return lat, lon


def as_typed(position: tuple[float, float]) -> str:
    return ", ".join(np.format_float_positional(value, trim="-") for value in position)


def parse_length(text: str) -> float:
    number = text.strip().removesuffix("m").strip()
    if not re.fullmatch(_NUMBER, number) or not 0.1 <= _number(number) <= 10_000:
        raise InputError("Type the rectangle's two sides, in metres.")
    return _number(number)


def metres_from(origin: Degrees, degrees: Floats) -> Floats:
    """Metres east and north of `origin`, to the millimetre."""
    lat, lon = np.reshape(degrees, (-1, 2)).T
    metres = np.column_stack(_plane(origin)(lon.tolist(), lat.tolist()))
    return np.asarray(metres.round(3) + 0.0)  # which turns -0.0 into 0.0


def lies_at(degrees: str, origin: Degrees | None, place: tuple[float, float] | None) -> bool:
    """Whether a latitude and longitude, as typed, come to these metres."""
    with suppress(InputError):
        if origin and place:
            return math.dist(metres_from(origin, np.array(parse_degrees(degrees)))[0], place) < 1e-4
    return False


def degrees_at(origin: Degrees, metres: tuple[float, float]) -> str:
    lon, lat = _plane(origin)(*metres, inverse=True)
    return as_typed((round(lat, 9), round(lon, 9)))


@lru_cache
def _plane(origin: Degrees) -> Proj:
    return Proj(proj="aeqd", lat_0=origin[0], lon_0=origin[1], ellps="WGS84")


def _number(text: str) -> float:
    return float(text.replace(",", "."))
