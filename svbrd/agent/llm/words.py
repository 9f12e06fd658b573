"""Checking that a model's name and sentence say what its expression measures.

The model is asked afresh, with the words alone, to write the measure. The data then shows whether
that reading and the expression agree on which of two windows scores higher.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from svbrd.agent.llm.dialogue import Dialogue, Parsed
from svbrd.agent.llm.ideas import language_of, one_line, tree_of
from svbrd.prompts.render import fill_template
from svbrd.prompts.replies import Reading, Readings
from svbrd.rules.behaviour import Behaviour
from svbrd.rules.language.functions import FUNCTIONS
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.parser import RuleError
from svbrd.trajectories.arrays import Floats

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
