"""Rules and baselines side by side, on drivers that they did not learn from."""

# ruff: noqa: RUF012  (pydantic copies a default for each instance)

from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from svbrd.eval.comparison import RULES
from svbrd.eval.figures import Calls, figures
from svbrd.eval.results import Comparison, Difference, MethodResult, Skipped
from svbrd.eval.style.baselines import MOST_LEFT_OUT, baselines, cross_validated
from svbrd.eval.style.risk import NORMAL, STYLES
from svbrd.eval.style.rules import MEASURES, calls_of, learn_rules, three_signals
from svbrd.progress import Progress
from svbrd.rules.rule import Library
from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.table import Tracks

FOLDS = 10
_MOST_DRIVERS = 1000  # an SVM's time grows with their square


class Recognition(Comparison):
    """Its methods are scored per driver, and it has none if the drivers were too few."""

    classes: tuple[str, str] = STYLES
    # By method: how many more drivers it gets wrong than the rules do.
    extra_errors: dict[str, Difference] = {}
    library: Library | None = None  # learned from all drivers, and so not scored


def unscored(*skipped: Skipped) -> Recognition:
    return Recognition(methods=[], skipped=list(skipped), window="pass", unit="vehicle", groups=0)


def recognise(styled: Tracks, seed: int, progress: Progress) -> Recognition:
    """`styled` has a segment a driver, and their style."""
    drivers, notes = three_signals(styled), []
    if len(drivers.lengths) > _MOST_DRIVERS:
        sample = np.random.default_rng(seed).choice(len(drivers.lengths), _MOST_DRIVERS, False)
        drivers = drivers.select(np.sort(sample))
        notes.append(f"Methods were compared on a random {_MOST_DRIVERS:,} of the drivers.")
    truth = truth_of(drivers)
    if (fewest := min(truth.sum(), (~truth).sum())) < FOLDS:
        reason = f"A comparison needs {FOLDS} drivers of each style, and one has {fewest}."
        return unscored(Skipped(name="every method", reason=reason))
    others = "all other drivers" if len(truth) <= MOST_LEFT_OUT else "the same folds"
    notes.append(f"Rules are cross-validated in {FOLDS} folds; baselines learn from {others}.")

    fold, rivals, steps = folds_of(truth, seed), list(baselines(drivers, seed)), count(1)

    def step() -> None:
        progress("Cross-validating", next(steps), FOLDS * (len(rivals) + 1))

    rules = rules_cross_validated(drivers, fold, MEASURES, seed, step)
    calls = {b.name: cross_validated(b, truth, fold, step) for b in rivals}
    calls[f"always {NORMAL}"] = Calls.from_odds(np.full(len(truth), -1.0))
    titles = {b.name: b.title for b in rivals} | {RULES: "Our rules"}

    def result(name: str, own: Calls) -> MethodResult:
        scored = figures(truth, own, np.arange(len(truth)), None if own is rules else rules)
        return MethodResult(**dict(scored), name=name, title=titles.get(name, ""))

    *methods, always = (result(name, own) for name, own in {RULES: rules, **calls}.items())
    return Recognition(
        methods=methods,
        always=always,
        window="pass",
        unit="vehicle",
        groups=len(truth),
        notes=notes,
        extra_errors={name: _extra_errors(truth, own, rules) for name, own in calls.items()},
        library=learn_rules(drivers, MEASURES, seed),
    )


def truth_of(drivers: Tracks) -> Bools:
    return (drivers.segments["label"] == STYLES[0]).to_numpy()


def folds_of(truth: Bools, seed: int) -> Ints:
    """A fold for each driver, with each style spread evenly over them."""
    order = np.lexsort((np.random.default_rng(seed).random(len(truth)), truth))
    return np.argsort(order) % FOLDS


def rules_cross_validated(
    drivers: Tracks,
    fold: Ints,
    measures: Sequence[str],
    seed: int,
    step: Callable[[], None] = lambda: None,
) -> Calls:
    odds, said = np.zeros(len(fold)), np.zeros(len(fold))
    for number in np.unique(fold):
        test = fold == number
        own = calls_of(learn_rules(drivers.select(~test), measures, seed), drivers.select(test))
        odds[test], said[test] = own.odds, own.said
        step()
    return Calls(odds, said)


def errors_of(truth: Bools, calls: Calls) -> Floats:
    """1 for a wrong verdict, and a half for an unknown one."""
    wrong: Floats = np.abs(np.nan_to_num(calls.said, nan=0.5) - truth)
    return wrong


def _extra_errors(truth: Bools, calls: Calls, rules: Calls) -> Difference:
    extra = errors_of(truth, calls) - errors_of(truth, rules)
    margin = 1.96 * extra.std(ddof=1) * np.sqrt(len(extra))
    return Difference(value=extra.sum(), interval=(extra.sum() - margin, extra.sum() + margin))
