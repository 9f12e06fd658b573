"""A behaviour: a named measure of driving. The vocabulary is the built-in set of them."""

import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field

from svbrd.rules.frozen import Frozen
from svbrd.rules.language.parser import parse, parse_measure
from svbrd.rules.language.tree import Node, number_text
from svbrd.rules.language.words import in_words, unit_of

Dimension = Literal[
    "speed control",
    "acceleration smoothness",
    "lane changes",
    "interaction",
    "signal response",
    "lane use",
]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)
BehaviourOrigin = Literal["built-in", "paper", "model", "person"]

# A behaviour that declares no dimension gets the first whose signals it reads.
_SIGNALS_OF: dict[Dimension, str] = {
    "signal response": "signal stop_line_distance",
    "lane changes": "lane_change",
    "lane use": "lateral_offset lateral_speed lateral_accel lane turn approach heading",
    "interaction": "gap headway rel_speed inverse_ttc leader_speed leader_accel density",
    "acceleration smoothness": "accel jerk ax ay",
}


def _measure(text: str) -> str:
    parse_measure(text)
    return text


class Parameter(Frozen):
    """A number that the search may tune. It stands as `{name}` in the two templates."""

    name: str
    values: tuple[float, ...]  # the first is the default
    expression: str
    sentence: str

    def filled(self, value: float) -> dict[str, str]:
        """The expression and the sentence at this value."""
        mark, text = f"{{{self.name}}}", number_text(value)
        return {key: getattr(self, key).replace(mark, text) for key in ("expression", "sentence")}


class Published(Frozen):
    """A row of table IV of the SVBRD-LLM paper, with its figures if it gives any."""

    row: str
    higher: Literal["AV", "HDV"]
    av: float | None = None
    hdv: float | None = None


class Behaviour(Frozen):
    """A measure with one value a window. A higher value means more of what the name says.

    Creating one with a bad expression raises `RuleError`.
    """

    name: str = Field(min_length=1)
    sentence: str  # what is measured, in plain words; never which class is higher
    more: str = ""  # a higher value, to fit "AVs ... than people do"
    unit: str = ""  # of the expression's value: with "%", it runs from 0 to 100
    dimension: Dimension
    origin: BehaviourOrigin = "built-in"
    expression: Annotated[str, AfterValidator(_measure)]
    parameter: Parameter | None = None
    published: Published | None = None
    # True for a level of speed or spacing, which describes the road as often as the driver.
    level: bool = False
    whole_run: bool = False  # it needs minutes of driving, and has no value in a shorter window

    @property
    def tree(self) -> Node:
        return parse(self.expression)

    def variants(self) -> list["Behaviour"]:
        """A copy with no parameter for each of its values, the default first."""
        tuned = self.parameter
        texts = [tuned.filled(value) for value in tuned.values] if tuned else [{}]
        return [self.model_copy(update={**text, "parameter": None}) for text in texts]


def behaviour_of(expression: str, origin: BehaviourOrigin = "person", **given: Any) -> Behaviour:
    """A behaviour for any expression. Fields that are not given are made from the expression."""
    tree = parse_measure(expression)
    words = in_words(tree).replace(",.", ".").rstrip(",")
    dimension = next(
        (name for name, signals in _SIGNALS_OF.items() if tree.signals & set(signals.split())),
        "speed control",
    )
    opening = f"Whether {words}" if tree.kind == "condition" else words[0].upper() + words[1:]
    made = {"name": tree.text, "sentence": f"{opening}.", "unit": unit_of(tree)}
    made |= {"dimension": dimension} | {key: value for key, value in given.items() if value}
    return Behaviour.model_validate({**made, "expression": expression, "origin": origin})


def vocabulary(signals: Iterable[str] | None = None) -> list[Behaviour]:
    """The built-in behaviours at their default parameters; only those that `signals` allow."""
    available = None if signals is None else set(signals)
    return [b for b in _built_in() if available is None or b.tree.signals <= available]


def behaviour_named(name: str) -> Behaviour | None:
    """The built-in behaviour of this name, ignoring case, spacing and punctuation."""
    return next((b for b in _built_in() if name_key(b.name) == name_key(name)), None)


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spacing and punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))


@cache
def _built_in() -> list[Behaviour]:
    text = (files("svbrd.rules") / "vocabulary.toml").read_text(encoding="utf-8")
    behaviours = []
    for entry in tomllib.loads(text)["behaviour"]:
        for name, values in entry.pop("tune", {}).items():
            templates = {key: entry[key] for key in ("expression", "sentence")}
            parameter = Parameter(name=name, values=values, **templates)
            entry |= {"parameter": parameter, **parameter.filled(values[0])}
        behaviours.append(Behaviour(**entry))
    return behaviours
