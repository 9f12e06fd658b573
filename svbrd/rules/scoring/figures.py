"""What was measured of a rule, a library or a baseline. Shares are fractions; None is undefined."""

from typing import Self

from pydantic import Field, model_validator

from svbrd.rules.rule import Frozen


class Scores(Frozen):
    """Verdicts against the truth. An unknown verdict counts as a coin toss: half right."""

    count: int
    accuracy: float | None
    balanced_accuracy: float | None
    interval: tuple[float, float] | None  # 95%, of balanced accuracy, resampling whole groups
    precision: float | None
    recall: float | None
    specificity: float | None
    f1: float | None
    roc_auc: float | None
    unknown: float


class Tally(Frozen):
    """The votes of one class in one recording, summed: the error rates that `share` needs.

    A vehicle's vote is the share of its judged windows that were given the first class.
    """

    label: str
    vehicles: int = Field(ge=1, le=10**9)
    votes: float  # the sum of their votes
    squares: float  # the sum of their squared votes
    seconds: float = Field(gt=0)  # the median length of their judged windows

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if not 0 <= self.squares <= self.votes <= self.vehicles:
            raise ValueError("no votes between 0 and 1 have these sums")
        return self


class Performance(Frozen):
    """A library's scores on labelled data, per window and per vehicle."""

    window: Scores
    vehicle: Scores
    left_out: int = 0  # windows too short or too still to judge, which no method is scored on
    tallies: tuple[Tally, ...] = ()  # a library's votes by recording and class, for `share`


class RuleFigures(Frozen):
    """One rule alone, on the windows where it applies. The class it favours is the positive one."""

    scores: Scores
    coverage: float  # share of all windows where it applies
    sites: dict[str, float]  # balanced accuracy at each site that has both classes
    typical: dict[str, dict[str, float | None]]  # measure, then class: the median


class Verification(Frozen):
    """How a rule did on the learning data, and which checks it failed."""

    figures: RuleFigures
    confidence: float | None  # the paper's eq. 3, with classes, sites and recordings weighed alike
    p_value: float  # over vehicles, corrected for the hypotheses tried
    gain: float  # the log loss that it saves beside the library's other rules
    problems: tuple[str, ...]  # why it is not verified; empty if it is
