"""A rule, and a library of rules with their points."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from svbrd.errors import InputError
from svbrd.rules.language.parser import parse_condition
from svbrd.rules.language.tree import Node
from svbrd.rules.language.words import in_words
from svbrd.trajectories.signals import AV, HDV, SMOOTHING, Window

MAX_RULES = 20
UNKNOWN = "unknown"  # the verdict where there is none, so no class may have this name

Origin = Literal["model", "search", "paper", "person"]
RuleKind = Literal["numerical", "behavioural"]
# Statistics of how large a signal is. A rule that uses any other describes a pattern.
_MAGNITUDES = {"mean", "std", "min", "max", "median", "quantile", "span", "iqr", "first", "last"}
MAX_TEXT = 5_000  # characters of a description, credit or reason


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def changed(self, **fields: object) -> Self:
        """A copy with other values in these fields."""
        return self.model_copy(update=fields)


def _checked(text: str) -> str:
    parse_condition(text)
    return text


Condition = Annotated[str, AfterValidator(_checked)]


class Rule(Frozen):
    """A condition that speaks for one class. Creating one with bad text raises `RuleError`."""

    condition: Condition
    context: Condition | None = None  # the rule applies only to windows where this holds
    favours: str  # the class that firing speaks for
    origin: Origin
    kind: RuleKind
    description: str = ""  # its author's account; `meaning` is what it really does
    id: str = ""  # given by the database
    version: int = 1

    @property
    def trees(self) -> list[Node]:
        """The condition, then the context if there is one."""
        return [parse_condition(text) for text in (self.condition, self.context) if text]

    @property
    def measures(self) -> list[Node]:
        return list({m.text: m for tree in self.trees for m in tree.measures}.values())

    @property
    def text(self) -> str:
        return self.condition + (f"  [context: {self.context}]" if self.context else "")

    @property
    def meaning(self) -> str:
        condition, *context = map(in_words, self.trees)
        limit = f" It applies only if {context[0]}." if context else ""
        return f"Points to {self.favours} when {condition}.{limit}".replace(",.", ".")

    @property
    def signals(self) -> set[str]:
        return {name for tree in self.trees for name in tree.signals}

    @property
    def logic(self) -> tuple[str, str, str]:
        """Condition, context and class in a standard form: equal for rules that vote alike."""
        condition, *context = self.trees
        return condition.text, context[0].text if context else "", self.favours

    def changed(self, **fields: object) -> Self:
        """A copy with other values in these fields, whose text is parsed again."""
        return self.model_validate({**self.model_dump(), **fields})


def kind_of(condition: Node) -> RuleKind:
    summaries = {
        n.op for n in condition.walk() if n.shape == "window" and n.args[0].shape == "sample"
    }
    return "numerical" if summaries <= _MAGNITUDES else "behavioural"


class Entry(Frozen):
    """A rule and its points: log-odds of the library's first class. Not applying gives none."""

    rule: Rule
    fired: float
    silent: float


class Setup(Frozen):
    """The measurement settings that give thresholds their meaning, and the two classes."""

    window: Window
    smoothing: float = Field(default=SMOOTHING, gt=0, le=60)
    label: str = "label"  # the column that the classes came from
    classes: tuple[str, str] = (AV, HDV)
    simulated: bool = False  # learned from simulated data

    def check_classes(self) -> None:
        if len({*self.classes, UNKNOWN, ""}) < 4:
            raise InputError(
                f"The classes must be two different names, and neither '{UNKNOWN}', which is the "
                f"verdict where there is none. Rename it in '{self.label}', or leave it empty."
            )


class Library(Setup):
    """A scorecard: `base` and each rule's points add up to the log-odds of `classes[0]`."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    entries: tuple[Entry, ...] = Field(default=(), max_length=MAX_RULES)
    base: float = 0.0
    # How far one window of a vehicle repeats the evidence of another, from 0 to 1.
    correlation: float = Field(default=1.0, ge=0, le=1)
    # The verdict is unknown if the rules that apply hold less than this share of the points...
    least_coverage: float = Field(default=0.0, ge=0, le=1)
    # ...or if the window lies far from the learning data: outside these bounds on its measures,
    # or with more noise in its acceleration (m/s2) than this.
    bounds: dict[str, tuple[float, float]] = Field(default={}, alias="experience")  # the stored key
    most_noise: float | None = None

    @property
    def rules(self) -> list[Rule]:
        return [entry.rule for entry in self.entries]

    @property
    def probability_name(self) -> str:
        return f"p_{self.classes[0].lower()}"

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
