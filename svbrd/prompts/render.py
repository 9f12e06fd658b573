"""Filling the templates, at as much detail as a model's context has room for."""

import math
import re
from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined

from svbrd.errors import InputError
from svbrd.rules.language.functions import FUNCTIONS
from svbrd.trajectories.signals import SIGNALS

# Many local models spend a token on each digit, and on a space before one.
_TOKEN = re.compile(r"[A-Za-z]{1,9}|[^\w\s]{1,2}|\s(?=\d)|\n|\S")
# Shares of `detail` to try, where 1 suits a context of 8,192 tokens.
_DETAILS = (4, 3, 2, 1.5, 1.25, 1, 0.85, 0.7, 0.55, 0.4, 0.25, 0.1)


def _number(value: float | None) -> str:
    """Two or three significant digits, which is all that a model can use."""
    if value is None or not math.isfinite(value):
        return "none"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.{2 if abs(value) < 0.1 else 3}g}"


def _percent(share: float | None) -> str:
    return "none" if share is None or math.isnan(share) else f"{share:.0%}"


_TEMPLATES = Environment(
    loader=PackageLoader("svbrd.prompts"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(FUNCTIONS=FUNCTIONS, SIGNALS=SIGNALS)
_TEMPLATES.filters.update(number=_number, percent=_percent)


def fill_template(template: str, **facts: object) -> str:
    return _TEMPLATES.get_template(f"{template}.jinja").render(facts).strip()


def count_tokens(text: str) -> int:
    """An estimate for a small model's tokeniser. OpenAI's needs fewer."""
    return len(_TOKEN.findall(text))


def longest_fitting(
    write: Callable[[float], str], context: int, reserve: int, most: float = 4
) -> str:
    """The most detailed prompt that leaves `reserve` tokens, or a third, for the reply."""
    room = context - min(reserve, context // 3)
    for detail in _DETAILS:
        if detail <= most and count_tokens(prompt := write(detail)) <= room:
            return prompt
    raise InputError(
        f"Even the shortest prompt has about {count_tokens(prompt):,} tokens, which leaves no room "
        f"for a reply in {context:,} (SVBRD_CONTEXT_TOKENS). Use a model with a larger context."
    )
