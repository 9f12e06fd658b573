"""What was measured of a rule, a library or a baseline. Shares are fractions; None is undefined."""

from svbrd.rules.frozen import Frozen
from svbrd.rules.trust import Tally


class Scores(Frozen):
    """Forced choices against the truth. Where none can be made, a coin toss counts: half right."""

    count: int
    accuracy: float | None
    balanced_accuracy: float | None
    interval: tuple[float, float] | None  # 95%, of balanced accuracy, resampling whole groups
    precision: float | None
    recall: float | None
    specificity: float | None
    f1: float | None
    roc_auc: float | None
    unknown: float  # share with no choice
    given: float | None = None  # of a library: the share that got a verdict, being sure enough
    right: float | None = None  # and the share of those verdicts that were right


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
