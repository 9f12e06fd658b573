"""Which column plays which role, and in what unit. Where that is unclear, reading stops."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from svbrd.errors import InputError, suggest
from svbrd.trajectories.readers import units
from svbrd.trajectories.readers.cells import clean_name
from svbrd.trajectories.readers.files import NotTracks
from svbrd.trajectories.signals import NUMBER_COLUMNS, SIGNALS, TEXT_COLUMNS

UNITS = {  # of each numeric role; "" where it has none
    **dict.fromkeys(NUMBER_COLUMNS, "m"),
    **{name: signal.unit for name, signal in SIGNALS.items() if name in NUMBER_COLUMNS},
    **{f"{name}_noise": SIGNALS[name].unit for name in ("speed", "accel", "jerk")},
    "t": "s",
    "lat": "deg",
    "lon": "deg",
}
ROLES = (*TEXT_COLUMNS, *UNITS)
ALIASES = {  # in order of preference
    "recording": ("recording_id",),
    "vehicle": ("vehicle_id", "vehicleid", "veh_id", "track_id", "trackid", "id"),
    "label": ("is_av",),
    "t": ("time", "timestamp"),
    "lat": ("latitude",),
    "lon": ("longitude", "lng"),
    "headway": ("thw",),
}
_MOTION = ("speed", "x", "lat", "vx")
_LIKE_MOTION = ("vel", "speed", "spd", "pos", "loc", "lat")
_NEEDED = {"vehicle": "vehicle=NAME", "t": "t=NAME:s", "speed": "speed=NAME:km/h"}


class ColumnOption(NamedTuple):
    """The NAME[:UNIT] of a --column option. With no name, no column plays the role."""

    name: str
    unit: str | None = None


Options = Mapping[str, ColumnOption]  # by role


class RoleColumn(NamedTuple):
    position: int
    header: str
    unit: str | None  # as the header or the user stated it


def parse_options(options: Sequence[str]) -> dict[str, ColumnOption]:
    """Each `--column ROLE=NAME[:UNIT]`, by role."""
    choices: dict[str, ColumnOption] = {}
    for option in options:
        role, equals, name = option.partition("=")
        role, unit = clean_name(role), None
        if not equals:
            raise InputError(f"--column {option} is not ROLE=NAME[:UNIT], like speed=Vel:km/h.")
        if role not in (*ROLES, "type"):
            hint = suggest(role, ROLES) or f" The roles are {', '.join(ROLES)}, type."
            raise InputError(f"--column {option}: there is no role '{role}'.{hint}")
        if role in choices:
            raise InputError(f"--column gives '{role}' twice.")
        if ":" in name and UNITS.get(role):
            name, _, unit = name.rpartition(":")
            to_si(role, unit)
        choices[role] = ColumnOption(name.strip(), unit)
    return choices


def to_si(role: str, unit: str | None) -> float:
    if unit is None or not UNITS[role]:
        return 1.0
    factor = units.factor(unit, UNITS[role])
    if factor is None:
        raise InputError(
            f"'{unit}' is not a unit of {role}. Pass --column {role}=NAME:UNIT with one of "
            f"{units.choices(UNITS[role])}; a scale may go before it, as in 0.1{UNITS[role]}."
        )
    return factor


def _position_of(name: str, headers: Sequence[str]) -> int | None:
    """Where a column is, named as written, in any case, or without its unit."""
    cleaned = [clean_name(header) for header in headers]
    bare = [units.bare_name(header) for header in headers]
    for forms, wanted in ((headers, name), (cleaned, clean_name(name)), (bare, clean_name(name))):
        found = [i for i, form in enumerate(forms) if form == wanted]
        if len(found) > 1:
            raise InputError(f"It has {len(found)} columns named '{name}'. Rename all but one.")
        if found:
            return found[0]
    return None


def columns_named(choices: Options, headers: Sequence[str]) -> dict[str, int]:
    """By role, the positions of those columns that the options name and the table has."""
    found = {role: _position_of(name, headers) for role, (name, _) in choices.items() if name}
    return {role: at for role, at in found.items() if at is not None}


def assign_roles(headers: Sequence[str], choices: Options) -> dict[str, RoleColumn]:
    """The column for each role that has one."""
    stated = [units.name_and_unit(header)[1] for header in headers]
    bare = [units.bare_name(header) for header in headers]
    named = columns_named(choices, headers)
    absent = [(role, name) for role, (name, _) in choices.items() if name and role not in named]
    if absent:
        role, name = absent[0]
        hint = suggest(name, headers) or f" It has {_listed(headers)}."
        raise (InputError if len(named) > len(absent) else NotTracks)(
            f"It has no column '{name}' for --column {role}.{hint}"
        )
    roles = {r: RoleColumn(i, headers[i], choices[r].unit or stated[i]) for r, i in named.items()}
    taken = set(named.values())
    exact = [clean_name(header) for header in headers]
    for role in ROLES:
        for name in () if role in choices else (role, *ALIASES.get(role, ())):
            found = [i for i, n in enumerate(exact) if n == name and i not in taken]
            found = found or [i for i, n in enumerate(bare) if n == name and i not in taken]
            if len(found) > 1:
                raise InputError(
                    f"Both '{headers[found[0]]}' and '{headers[found[1]]}' could be {role}. "
                    f"Say which with --column {role}=NAME, or rename one."
                )
            if found:
                roles[role] = RoleColumn(found[0], headers[found[0]], stated[found[0]])
                break
    on_globe = {"lat", "lon"} <= roles.keys() and ("lat" in choices or "x" not in roles)
    for role in ("x", "y") if on_globe else ("lat", "lon"):
        roles.pop(role, None)
    _check_needed(roles, headers, choices)
    _check_units(roles, choices)
    return roles


def _check_needed(roles: Collection[str], headers: Sequence[str], choices: Options) -> None:
    has = {
        "vehicle": "vehicle" in roles or bool(choices),  # a logger in one car names no vehicle
        "t": "t" in roles,
        "speed": any(role in roles for role in _MOTION),
    }
    lacking = [name for name in has if not has[name]]
    if not lacking:
        return
    has["speed"] |= any(part in header.lower() for part in _LIKE_MOTION for header in headers)
    what = ", ".join("speed or position" if name == "speed" else name for name in lacking)
    raise (InputError if sum(has.values()) > 1 else NotTracks)(
        f"It has no column for {what}, and is in no format that svbrd knows. Its columns are "
        f"{_listed(headers)}. Say which to use, as in "
        + " ".join(f"--column {_NEEDED[name]}" for name in lacking)
        + (" (or x=NAME:m and y=NAME:m, or lat=NAME and lon=NAME)" if "speed" in lacking else "")
    )


def _check_units(roles: Mapping[str, RoleColumn], choices: Options) -> None:
    """Ask for units, unless the table uses svbrd's own names and states no imperial unit."""
    own = {name: clean_name(role.header) == name for name, role in roles.items()}
    foreign = not choices and not (own["vehicle"] and units.bare_name(roles["t"].header) == "t")
    imperial = any(n != "t" and r.unit and units.is_imperial(r.unit) for n, r in roles.items())
    unsure = [
        name
        for name, role in roles.items()
        if role.unit is None
        and "m" in UNITS.get(name, "")
        and (foreign or imperial or not own[name])
    ]
    if roles["t"].unit is None and "frame" in roles["t"].header.lower():
        unsure.append("t")
    if unsure:
        options = [f"{n}={roles[n].header}:{'25fps' if n == 't' else UNITS[n]}" for n in unsure]
        raise InputError(
            f"It does not say what units {_listed([roles[name].header for name in unsure])} "
            f"{'are' if len(unsure) > 1 else 'is'} in. Pass "
            + " ".join(f"--column {shlex.quote(option)}" for option in options)
            + ", changing any unit that is not right (to ft, km/h or mph, say)."
        )


def _listed(headers: Sequence[str]) -> str:
    shown = ", ".join(repr(header[:40]) for header in headers[:30])
    return shown + (f" and {len(headers) - 30} more" if len(headers) > 30 else "")
