"""Checking what a model writes: an expression, and that its name and sentence say what it measures.

The model is asked afresh, with the words alone, to write the measure. The data then shows whether
that reading and the expression agree on which of two windows scores higher.
"""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from svbrd.agent.llm.dialogue import Dialogue, Parsed
from svbrd.prompts.render import fill_template
from svbrd.prompts.replies import Reading, Readings
from svbrd.rules.behaviour import Behaviour
from svbrd.rules.language.functions import FUNCTIONS
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.parser import RuleError, parse_measure
from svbrd.rules.language.tree import Node
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.signals import SIGNALS
from svbrd.trajectories.table import Tracks

LONGEST_WORDS = {"name": 36, "sentence": 75}  # characters, for a scorecard of 80 columns
LEAST_AGREEMENT = 0.7  # of pairs of windows; unrelated measures agree on half
_READINGS = 3  # for one sentence, which cannot give every detail
_PAIRS = 4000
_CODE = re.compile(r"[_=<>*|`]|\w\(")
_JARGON = (
    r"R2|R²|R.squared|SD|std|RMS|IQR|TTC|Hz|accel|log|logarithm\w*|residuals?|regress\w*|"
    r"coherence|kurtosis|skew\w*|quantiles?|variance|detrended|band.?pass\w*|coefficients?"
)
_CLAIMS = r"AVs?|HDVs?|ACC|autonomous|automated|humans?|people|robot\w*|cruise control"
_NUMBER = re.compile(r"(?<![\w./^-])\d+(?:\.\d+)?")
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


def wording_problem(behaviour: Behaviour, classes: Sequence[str]) -> str:
    """What is plainly wrong with a behaviour's name or sentence; empty if nothing is."""
    for what, most in LONGEST_WORDS.items():
        if len(text := getattr(behaviour, what)) > most:
            return f"its {what} has {len(text)} characters, and may have {most}"
    if _CODE.search(words := f"{behaviour.name}. {behaviour.sentence}"):
        return "its name and sentence must be plain words, with no code"
    if term := re.search(rf"\b({_JARGON})\b", words, re.IGNORECASE):
        return f"its words are for people who know no statistics, so do without '{term[0]}'"
    if claim := re.search(rf"\b({_CLAIMS}|{'|'.join(map(re.escape, classes))})\b", words, re.I):
        return f"its words must say what is measured and not who does it, so leave out '{claim[0]}'"
    nodes = list(behaviour.tree.walk())
    sizes = {abs(n.value) for n in nodes if n.op == "constant" and not isinstance(n.value, str)}
    built_in = " ".join(FUNCTIONS[n.op].meaning for n in nodes if n.op in FUNCTIONS)
    sizes |= set(map(float, _NUMBER.findall(built_in)))
    # A share may be given in percent, and a frequency as a period. 0 and 1 are the ends of scales.
    known = [0, 1, *(v for s in sizes - {0} for v in (s, 100 * s, 100 * abs(1 - s), 1 / s))]
    for number in _NUMBER.findall(words):
        if not any(math.isclose(float(number), value, rel_tol=0.15) for value in known):
            return f"its words give the number {number}, which its expression does not use"
    return ""


def checked(
    dialogue: Dialogue, step: int, behaviours: Sequence[Behaviour], measurer: Measurer
) -> list[tuple[float, str]]:
    """For each behaviour, how often a fresh reading agrees with it; and its fault, if any."""

    def read(reply: Readings) -> Parsed[Reading]:
        return reply.readings, [] if reply.readings else ["The reply has no readings."]

    prompt = fill_template("read", behaviours=behaviours, **language_of(measurer.windows.tracks))
    exchange = dialogue.ask(step, prompt, Readings, read) if behaviours else None
    by_number = {re.sub(r"\D", "", one.id): one for one in exchange.items} if exchange else {}
    return [
        _verdict(behaviour, by_number.get(str(number)), measurer)
        for number, behaviour in enumerate(behaviours, 1)
    ]


def _verdict(
    behaviour: Behaviour, reading: Reading | None, measurer: Measurer
) -> tuple[float, str]:
    scores, values = [], measurer.value(behaviour.tree)
    for text in reading.expressions[:_READINGS] if reading else ():
        with suppress(RuleError):
            tree = tree_of(text, measurer.windows.tracks.signals)
            scores.append((agreement(values, measurer.value(tree)), tree.text))
    if not (reading and scores):
        return 0.0, "a fresh reader could not tell from its sentence what is measured"
    share, taken = max(scores)
    if share < LEAST_AGREEMENT:
        return share, (
            f"a fresh reader took its sentence to mean {taken}, which agrees with it on "
            f"{share:.1%} of pairs of windows, and {LEAST_AGREEMENT:.0%} are needed"
        )
    if one_line(reading.name_fits).casefold() in ("no", "false"):
        return share, "a fresh reader found that a higher value is not more of what its name says"
    return share, ""


def agreement(values: Floats, reading: Floats) -> float:
    """Of pairs of windows that `values` tells apart, the share that `reading` orders the same way.

    A pair that the reading cannot order counts half.
    """
    known = np.flatnonzero(~np.isnan(values))
    one, other = np.random.default_rng(0).choice(known, (2, _PAIRS if len(known) else 0))
    own, read = (np.nan_to_num(np.sign(v[one] - v[other])) for v in (values, reading))
    return float((1 + own @ read / max(np.count_nonzero(own), 1)) / 2)
