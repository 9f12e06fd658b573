"""Filling the templates, with as much detail of a window as a model's context has room for."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from svbrd.errors import InputError
from svbrd.rules.language.functions import FUNCTIONS
from svbrd.trajectories.signals import RATE, SIGNALS
from svbrd.trajectories.summaries import summarise
from svbrd.trajectories.windows import Windows

# Many local models spend a token on each digit, and on a space before one.
_TOKEN = re.compile(r"[A-Za-z]{1,9}|[^\w\s]{1,2}|\s(?=\d)|\n|\S")
# Shares of `detail` to try, where 1 suits a context of 8,192 tokens.
_DETAILS = (1, 0.85, 0.7, 0.55, 0.4, 0.25, 0.1)
# The other signals follow from these, or describe the road and not the driver.
_SERIES = ("speed", "accel", "rel_speed", "gap", "lateral_offset", "stop_line_distance", "signal")
_DECIMALS = {"speed": 1, "gap": 1, "stop_line_distance": 0}
_STEP = 0.5  # s


def _number(value: float | None) -> str:
    """Two or three significant digits, which is all that a model can use."""
    if value is None or not math.isfinite(value):
        return "none"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.{2 if abs(value) < 0.1 else 3}g}"


def _percent(share: float | None) -> str:
    return "none" if share is None or math.isnan(share) else f"{share:.0%}"


def _points(share: float) -> str:
    return "?" if math.isnan(share) else f"{100 * share:.0f}"


_TEMPLATES = Environment(
    loader=PackageLoader("svbrd.prompts"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(FUNCTIONS=FUNCTIONS, SIGNALS=SIGNALS)
_TEMPLATES.filters.update(number=_number, percent=_percent, points=_points)


def fill_template(template: str, **facts: object) -> str:
    return _TEMPLATES.get_template(f"{template}.jinja").render(facts).strip()


def count_tokens(text: str) -> int:
    """An estimate for a small model's tokeniser. OpenAI's needs fewer."""
    return len(_TOKEN.findall(text))


def longest_fitting(write: Callable[[float], str], context: int, reserve: int) -> str:
    """The most detailed prompt that leaves `reserve` tokens, or a third, for the reply."""
    room = context - min(reserve, context // 3)
    for detail in _DETAILS:
        if count_tokens(prompt := write(detail)) <= room:
            return prompt
    raise InputError(
        f"Even the shortest prompt has about {count_tokens(prompt):,} tokens, which leaves no room "
        f"for a reply in {context:,} (SVBRD_CONTEXT_TOKENS). Use a model with a larger context."
    )


def excerpt(windows: Windows, at: int, seconds: float) -> dict[str, Any]:
    """The summary of window `at`, with the main signals for its busiest `seconds`."""
    start = int(windows.start[at])
    summary = summarise(windows.tracks, start, start + int(windows.length[at]), _STEP)
    signals, count = summary.pop("signals"), max(2, round(seconds / _STEP))
    speed = windows.tracks.numbers("speed")[start : start + windows.length[at]]
    activity = np.nan_to_num(np.abs(np.diff(speed[:: round(_STEP * RATE)], prepend=speed[0])))
    first = int(np.convolve(activity, np.ones(min(count, len(activity))), "valid").argmax())
    series = {
        name: " ".join(_cell(value, _DECIMALS.get(name, 2)) for value in values[first:][:count])
        for name, values in signals.items()
        if name in _SERIES
    }
    times = signals["t"][first:][:count]
    return {**summary, "series": series, "since": times[0], "until": times[-1]}


def _cell(value: float | str | None, decimals: int) -> str:
    if value is None or isinstance(value, str):
        return value or "?"
    return f"{round(value, decimals) + 0.0:g}"
