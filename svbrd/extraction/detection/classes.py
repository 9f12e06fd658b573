"""Which of a detector's classes are vehicles, and of what type."""

import re
from collections.abc import Sequence
from typing import Literal

import pandas as pd

from svbrd.errors import InputError, suggest
from svbrd.trajectories.arrays import Bools

VehicleType = Literal["car", "motorcycle", "bicycle"]

# Bicycles are kept so that a cyclist who is now and then taken for a motorcycle is outvoted.
_NOUNS: dict[VehicleType, str] = {
    "car": "car van minivan suv pickup taxi vehicle sedan saloon hatchback ambulance "
    "truck lorry bus minibus coach hgv",
    "motorcycle": "motorcycle motorcyclist motorbike motor moped",
    "bicycle": "bicycle bicyclist cyclist bike cargobike",
}
_TYPES = {
    noun + plural: kind
    for kind, nouns in _NOUNS.items()
    for noun in nouns.split()
    for plural in ("", "s", "es")
}


def vehicle_type(name: str) -> VehicleType | None:
    """By the name's main noun: `private_van` and `car with trailer` are cars, `bus stop` is not."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    words = words[: words.index("with")] if "with" in words else words
    return _TYPES.get("".join(words[-2:])) or _TYPES.get("".join(words[-1:]))


def is_type(kinds: "pd.Series[str]", wanted: VehicleType) -> Bools:
    return kinds.isin([kind for kind in kinds.unique() if vehicle_type(kind) == wanted]).to_numpy()


def kept_classes(names: Sequence[str], chosen: Sequence[str] = ()) -> list[int]:
    """The numbers of the classes `chosen` by name, or else of the vehicles, or of the only one."""
    known = [name.casefold() for name in names]
    for name in chosen:
        if name.casefold() not in known:
            others = suggest(name, names) or f" They have {', '.join(names)}."
            raise InputError(f"The weights have no class named {name!r}.{others}")
    if chosen:
        return [i for i, name in enumerate(known) if name in map(str.casefold, chosen)]
    kept = [i for i, name in enumerate(names) if vehicle_type(name) or len(names) == 1]
    if not kept:
        raise InputError(
            f"The weights know no vehicle by name, only {', '.join(names[:12])}. "
            "Name their vehicle classes with --classes."
        )
    return kept
