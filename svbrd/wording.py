"""Figures and names as text, so that they read the same wherever they are shown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

# Control characters but the tab and the line feed, and those that turn the direction of text.
CONTROL = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


@dataclass(frozen=True)
class TextTable:
    """A table of text, the same in the terminal, a report and the manual."""

    title: str
    headers: Sequence[str]  # one that starts with `>` is a column of numbers
    rows: Sequence[Sequence[str]]
    caption: str = ""


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def percent_range(ends: tuple[float, float] | None) -> str:
    """An interval such as `80.1% to 90.2%`; empty if there is none."""
    return " to ".join(map(percent, ends or ()))


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}" + "s" * (number != 1)


def first_few(parts: list[str]) -> str:
    return "; ".join(parts[:3]) + f"; and {len(parts) - 3:,} more" * (len(parts) > 3)


def listing(parts: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def window_name(window: float | str) -> str:
    return "whole passes" if window == "pass" else f"{window:g} s windows"


def printable(text: str) -> str:
    """`text` with its control characters replaced, so that no escape code reaches a screen."""
    return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in text)


def escaped(text: str) -> str:
    """`text` for a file, with control characters spelled out, so that names stay distinct."""
    return re.sub(CONTROL, lambda found: ascii(found[0])[1:-1], text)


def amount(value: float | None, unit: str = "") -> str:
    """A value to three significant digits, with its unit; a dash if it is missing."""
    return (
        "-" if value is None or isnan(value) else f"{float(f'{value:.3g}') + 0.0:g} {unit}".strip()
    )
