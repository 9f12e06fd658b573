"""A rule, and a library of rules with their points."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, computed_field, model_validator

from svbrd.errors import InputError
from svbrd.notebook import Tabular
from svbrd.rules.behaviour import Behaviour, Dimension, behaviour_of, vocabulary
from svbrd.rules.frozen import Frozen
from svbrd.rules.language.parser import parse, parse_condition, parse_measure
from svbrd.rules.language.tree import Node, constant, number_text
from svbrd.rules.trust import Local, Trust
from svbrd.trajectories.signals import AV, HDV, SMOOTHING, Window
from svbrd.wording import counted, window_name

if TYPE_CHECKING:
    import pandas as pd

MAX_RULES = 12  # that discovery keeps; a person may add more
MOST_IN_LIBRARY = 200
MAX_THRESHOLDS = 3
UNKNOWN = "unknown"  # the verdict where there is none, so no class may have this name

Origin = Literal["model", "search", "paper", "person"]
RuleKind = Literal["numerical", "behavioural"]
# Statistics of how large a signal is. A rule that uses any other describes a pattern.
_MAGNITUDES = {"mean", "std", "min", "max", "median", "quantile", "span", "iqr", "first", "last"}
MAX_TEXT = 5_000  # characters of a description, credit or reason
# The values for which a comparison is false, and those for which it is true.
_SIDES = {
    "<": ("{} or more", "under {}"),
    "<=": ("over {}", "up to {}"),
    ">": ("up to {}", "over {}"),
    ">=": ("under {}", "{} or more"),
}


def _checked(text: str) -> str:
    parse_condition(text)
    return text


Condition = Annotated[str, AfterValidator(_checked)]


class Rule(Frozen):
    """One behaviour, cut into bands by its thresholds. Bad text raises `RuleError`.

    A yes-or-no `expression`, which may be given as `condition`, has two bands and no thresholds.
    Any other has none only until it is graded.
    """

    name: str = ""
    description: str = ""  # its author's sentence; `sentence` is never empty
    unit: str = ""
    dimension: Dimension = "speed control"
    expression: str
    thresholds: tuple[float, ...] = ()  # ascending; a value at a threshold is in the band above
    context: Condition | None = None  # the rule applies only to windows where this holds
    favours: str = ""  # the class that a higher value, or a yes, speaks for
    origin: Origin
    kind: RuleKind = "numerical"
    id: str = ""  # given by the database
    version: int = 1

    @classmethod
    def of(cls, behaviour: Behaviour, origin: Origin) -> Self:
        """A rule on a behaviour, yet to be graded."""
        own = behaviour.model_dump(include={"name", "unit", "dimension", "expression"})
        return cls(**own, description=behaviour.sentence, origin=origin)

    @model_validator(mode="before")
    @classmethod
    def _completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        """What is not given is made from the expression."""
        own = {key: value for key, value in given.items() if value and key != "condition"}
        if "expression" not in own:
            own["expression"] = _checked(given.get("condition", ""))
        tree = parse_measure(own["expression"])
        if not {"name", "dimension"} <= set(own):
            known = _behaviour_for(_measure_of(tree))
            own = {"name": known.name, "unit": known.unit, "dimension": known.dimension, **own}
        return {"kind": kind_of(tree), **own}

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.thresholds and self.yes_or_no:
            raise InputError(f"'{self.expression}' is yes or no, so it takes no thresholds.")
        if self.thresholds[MAX_THRESHOLDS:] or any(a >= b for a, b in pairwise(self.thresholds)):
            raise InputError(f"A rule has up to {MAX_THRESHOLDS} thresholds, in rising order.")
        return self

    @property
    def yes_or_no(self) -> bool:
        return parse(self.expression).kind == "condition"

    @property
    def graded(self) -> bool:
        return bool(self.thresholds) or self.yes_or_no

    @property
    def measure(self) -> Node:
        """What the name and the bands are about: the expression, less a single typed threshold."""
        return _measure_of(parse(self.expression))

    @property
    def trees(self) -> list[Node]:
        """The condition, then the context if there is one."""
        tree = parse(self.expression)
        if self.thresholds:
            middle = constant(self.thresholds[(len(self.thresholds) - 1) // 2])
            tree = Node(">=", "condition", "window", (tree, middle))
        return [tree, *([parse(self.context)] if self.context else [])]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def condition(self) -> str:
        """When the rule alone would say `favours`: from its middle threshold up, or as typed."""
        return self.trees[0].text if self.thresholds else self.expression

    @property
    def measures(self) -> list[Node]:
        return list({m.text: m for tree in self.trees for m in tree.measures}.values())

    @property
    def signals(self) -> set[str]:
        return {name for tree in self.trees for name in tree.signals}

    @property
    def logic(self) -> tuple[str, str, str]:
        """Test, context and class in a standard form: equal for rules that vote alike."""
        cuts = ", ".join(map(number_text, self.thresholds))
        test = parse(self.expression).text + (cuts and f" cut at {cuts}")
        return test, parse(self.context).text if self.context else "", self.favours

    @property
    def text(self) -> str:
        """The formula."""
        test = self.logic[0] if self.thresholds else self.expression
        return test + (f"  [context: {self.context}]" if self.context else "")

    @property
    def sentence(self) -> str:
        """What is measured, in plain words."""
        return self.description or _behaviour_for(self.measure).sentence

    @property
    def limit(self) -> str:
        """The context as a sentence; empty if the rule applies everywhere."""
        words = behaviour_of(self.context).sentence if self.context else ""
        return words.replace("Whether", "It applies only if", 1)

    @property
    def sides(self) -> tuple[str, str]:
        """A word for its measure where the condition is false, and one where it is true."""
        if self.measure.kind == "condition":
            return "no", "yes"
        return ("high", "low") if "<" in parse(self.expression).op else ("low", "high")

    @property
    def headline(self) -> str:
        """The name and which way it points, such as `Holds its time gap: high means AV`."""
        return f"{self.name}: {self.sides[1]} means {self.favours}"

    @property
    def meaning(self) -> str:
        return f"{self.headline}. {self.sentence} {self.limit}".strip()

    @property
    def bands(self) -> list[str]:
        """Each band in words, in the order of an entry's points."""
        if not self.thresholds:
            if (tree := parse(self.expression)) is self.measure:
                return ["no", "yes"]
            return [side.format(self.amount(float(tree.args[1].value))) for side in _SIDES[tree.op]]
        cuts = self.thresholds
        between = (f"{number_text(low)} to {self.amount(high)}" for low, high in pairwise(cuts))
        return [f"under {self.amount(cuts[0])}", *between, f"{self.amount(cuts[-1])} or more"]

    def amount(self, value: float) -> str:
        """A value of its measure, with the unit."""
        return f"{number_text(value)} {self.unit}".replace(" %", "%").replace(" 1/", "/").strip()

    def changed(self, **fields: object) -> Self:
        """A copy with other values in these fields, checked again."""
        if "condition" in fields:
            fields = {"expression": "", "thresholds": (), **fields}
        return self.model_validate({**dict(self), **fields})


def _measure_of(tree: Node) -> Node:
    return tree.args[0] if tree.is_threshold and tree.args[0].kind == "number" else tree


def _behaviour_for(measure: Node) -> Behaviour:
    """The vocabulary's behaviour with this expression, or else one named after its signals."""
    variants = (variant for known in vocabulary() for variant in known.variants())
    name = f"Test of {', '.join(sorted(measure.signals))}".replace("_", " ")
    same = next((known for known in variants if known.tree.text == measure.text), None)
    return same or behaviour_of(measure.text, name=name)


def kind_of(tree: Node) -> RuleKind:
    summaries = {n.op for n in tree.walk() if n.shape == "window" and n.args[0].shape == "sample"}
    return "numerical" if summaries <= _MAGNITUDES else "behavioural"


class Entry(Frozen):
    """A rule with the points of each band: log-odds of the library's first class.

    A rule that does not apply gives none.
    """

    rule: Rule
    points: tuple[float, ...]

    @model_validator(mode="before")
    @classmethod
    def _of_two_bands(cls, given: dict[str, Any]) -> dict[str, Any]:
        own = dict(given)
        return {"points": (own.pop("silent", None), own.pop("fired", None)), **own}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fired(self) -> float:
        """The points of the band that speaks most for the rule's class."""
        return self.points[-1]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def silent(self) -> float:
        """The points of the band at the other end."""
        return self.points[0]

    @property
    def scale(self) -> str:
        """The points on one short line, such as `under 30%: -0.6; from 30%: 0; from 55%: +0.5`."""
        rule, points = self.rule, self.points
        steps = list(zip(rule.bands, points, strict=True))[:: -1 if rule.sides[1] == "low" else 1]
        if rule.thresholds:
            rises = zip(rule.thresholds, points, points[1:], strict=False)
            cuts = [(cut, high) for cut, low, high in rises if low != high]
            sign = "%" * (rule.unit == "%")
            steps = [(f"from {number_text(cut)}{sign}", high) for cut, high in cuts]
            steps.insert(0, (f"under {rule.amount(cuts[0][0])}" if cuts else "always", points[0]))
        return "; ".join(f"{band}: {f'{p:+g}' if p else 0}" for band, p in steps)


class Setup(Frozen):
    """The measurement settings that give thresholds their meaning, and the two classes."""

    window: Window
    smoothing: float = Field(default=SMOOTHING, gt=0, le=60)
    label: str = "label"  # the column that the classes came from
    classes: tuple[str, str] = (AV, HDV)
    simulated: bool = False  # learned from simulated data
    same_instrument: bool = False  # on the user's word, one instrument measured both classes

    def check_classes(self) -> None:
        if len({*self.classes, UNKNOWN, ""}) < 4:
            raise InputError(
                f"The classes must be two different names, and neither '{UNKNOWN}', which is the "
                f"verdict where there is none. Rename it in '{self.label}', or leave it empty."
            )


class Library(Tabular, Setup):
    """A scorecard: `base` and each rule's points add up to the log-odds of `classes[0]`."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    entries: tuple[Entry, ...] = ()
    base: float = 0.0
    # How far one window of a vehicle repeats the evidence of another, from 0 to 1.
    correlation: float = Field(default=1.0, ge=0, le=1)
    # The verdict is unknown if the rules that apply hold less than this share of the points...
    least_coverage: float = Field(default=0.0, ge=0, le=1)
    # ...or if the window lies far from the learning data: outside these bounds on its measures,
    # or with more noise in its acceleration (m/s2) than this.
    bounds: dict[str, tuple[float, float]] = Field(default={}, alias="experience")  # the stored key
    most_noise: float | None = None
    trust: Trust | None = None  # None if its points were typed, or fitted by version 0.1
    calibrations: tuple[Local, ...] = ()  # a road each; where two match, the later counts
    assumed: Trust | None = Field(default=None, exclude=True)  # by `find_library`; never stored

    @property
    def trusted(self) -> Trust | None:
        return self.trust or self.assumed

    @property
    def rules(self) -> list[Rule]:
        return [entry.rule for entry in self.entries]

    @property
    def probability_name(self) -> str:
        return f"p_{self.classes[0].lower()}"

    def headline(self) -> str:
        told = f"{counted(len(self.entries), 'rule')} to tell {' from '.join(self.classes)}"
        return f"{told} in {window_name(self.window)}{', from SIMULATED data' * self.simulated}."

    def to_frame(self) -> "pd.DataFrame":
        """A row a rule. `points` are those of its bands, for the first class."""
        import pandas as pd  # reading rules does not need it

        words = ("id", "name", "sentence", "favours", "expression", "thresholds", "context")
        rows = [(*(getattr(e.rule, key) for key in words), e.points, e.scale) for e in self.entries]
        return pd.DataFrame(rows, columns=[*words, "points", "bands"])

    def _shown(self) -> "pd.DataFrame":
        return self.to_frame()[["id", "name", "sentence", "bands"]]

    def setup(self, simulated_data: bool) -> Setup:
        """Its settings, for learning or scoring on other data."""
        own = Setup(**self.model_dump(include=set(Setup.model_fields)))
        return own.changed(simulated=self.simulated or simulated_data)

    def with_rules(self, rules: Iterable[Rule]) -> Self:
        """The same points with these rules in place of its own, such as their stored versions."""
        pairs = zip(self.entries, rules, strict=True)
        return self.changed(entries=tuple(entry.changed(rule=rule) for entry, rule in pairs))


def rule_number(rule_id: str | int) -> int:
    """7 for R7, r7 and 7."""
    if not (match := re.fullmatch(r"[Rr]?0*([1-9][0-9]{0,8})", str(rule_id).strip())):
        raise InputError(f"A rule's id looks like R3, not {rule_id!r:.40}.")
    return int(match[1])


def class_named(name: str, classes: tuple[str, str]) -> str:
    """One of a library's classes, from its name in any case."""
    by_lower = {known.lower(): known for known in classes}
    if name not in classes and name.strip().lower() not in by_lower:
        raise InputError(f"A rule favours {' or '.join(classes)}, not {name!r:.40}.")
    return name if name in classes else by_lower[name.strip().lower()]


def checked_text(text: str) -> str:
    """`text` as a library file can hold it. Raises `InputError` if it is too long."""
    if len(text) > MAX_TEXT:
        raise InputError(f"A text may have {MAX_TEXT:,} characters; this has {len(text):,}.")
    return text.encode(errors="replace").decode()  # a command line can hold bytes that are no text
