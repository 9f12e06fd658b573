"""What a model is told of the rule language, and the check of an expression that it writes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from svbrd.rules.language.parser import RuleError, parse_measure
from svbrd.rules.language.tree import Node
from svbrd.trajectories.signals import SIGNALS
from svbrd.trajectories.table import Tracks

LONGEST = 300  # characters of an expression, or of a model's own words
# Along the map's axes: they tell the road's direction, and no rule on them would travel.
_MAP_SIGNALS = ("vx", "vy", "ax", "ay", "heading")
_MOST_VALUES = 8  # of a category


def language_of(tracks: Tracks) -> dict[str, Any]:
    """The facts that `language.jinja` needs: each signal's usual values, in any class."""
    usual: dict[str, list[Any]] = {}
    for name in (name for name in tracks.signals if name not in _MAP_SIGNALS):
        if SIGNALS[name].kind == "category":
            usual[name] = sorted(tracks.rows[name].dropna().unique())[:_MOST_VALUES]
        else:
            usual[name] = np.nanquantile(tracks.numbers(name), [0.1, 0.9]).tolist()
    return {"signals": usual}


def tree_of(text: str, signals: Iterable[str]) -> Node:
    """The measure that a model wrote. Raises `RuleError`, with a message for it, if it is none.

    A threshold on a measure is dropped, since the data sets those.
    """
    if len(text) > LONGEST:
        raise RuleError(f"An expression may have {LONGEST} characters, so that people can read it.")
    tree = parse_measure(text.strip().strip("`").replace("&&", " and ").replace("||", " or "))
    if absent := tree.signals - set(signals):
        raise RuleError(f"This data has no {' or '.join(sorted(absent))}.")
    return tree.args[0] if tree.is_threshold and tree.args[0].kind == "number" else tree


def one_line(text: str, longest: int = LONGEST) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:longest]
