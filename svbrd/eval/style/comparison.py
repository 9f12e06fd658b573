"""Rules and baselines side by side, on drivers that they did not learn from."""

# ruff: noqa: RUF012  (pydantic copies a default for each instance)

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from svbrd.eval.comparison import Design, Method, Prediction, compare, joined
from svbrd.eval.folds import Fold
from svbrd.eval.metrics import Decisions
from svbrd.eval.results import RULES, Comparison, Difference, Skipped
from svbrd.eval.style.baselines import MOST_LEFT_OUT, classifiers, left_out_odds
from svbrd.eval.style.risk import NORMAL, STYLES
from svbrd.eval.style.rules import MEASURES, SETUP, learn_rules, rules_method, three_signals
from svbrd.progress import Progress
from svbrd.rules.rule import Library
from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.splits import split_by
from svbrd.trajectories.table import Tracks

FOLDS = 10
_MOST_DRIVERS = 1000  # an SVM's time grows with their square


class Recognition(Comparison):
    """A comparison of methods per driver. It has no methods if the drivers were too few."""

    classes: tuple[str, str] = STYLES
    # By method: how many more drivers it gets wrong than the rules do.
    extra_errors: dict[str, Difference] = {}
    library: Library | None = None  # learned from all drivers, and so not scored


def unscored(*skipped: Skipped) -> Recognition:
    return Recognition(methods=[], skipped=list(skipped), window="pass", unit="vehicle", groups=0)


def recognise(styled: Tracks, seed: int, progress: Progress) -> Recognition:
    """The comparison on `styled`, which has a segment a driver, and their style."""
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

    fold = folds_of(truth, seed)

    def run(options: Sequence[Any], own: Fold) -> Prediction:
        held = np.flatnonzero(fold == int(own.split.name))
        return Prediction(Decisions.from_odds(left_out_odds(options, truth, held)))

    rivals = [
        Method(name, title, partial(run, own)) for name, title, own in classifiers(drivers, seed)
    ]
    methods, design = [rules_method(MEASURES), *rivals], design_of(drivers, fold, seed)
    scores, predictions = compare(methods, design, "Cross-validating", progress)
    said = {name: joined(p.window for p in own).said for name, own in predictions.items()}
    said[f"always {NORMAL}"] = np.zeros(len(truth))
    truth, rules = truth[np.argsort(fold, kind="stable")], said.pop(RULES)  # in the folds' order
    return Recognition(
        **dict(scores.changed(notes=notes)),
        extra_errors={name: _extra_errors(truth, own, rules) for name, own in said.items()},
        library=learn_rules(drivers, MEASURES, seed),
    )


def design_of(drivers: Tracks, fold: Ints, seed: int) -> Design:
    splits = [split_by(drivers, fold == number, "vehicle", str(number)) for number in range(FOLDS)]
    return Design(splits, SETUP, "vehicle", seed, always=STYLES.index(NORMAL))


def truth_of(drivers: Tracks) -> Bools:
    return (drivers.segments["label"] == STYLES[0]).to_numpy()


def folds_of(truth: Bools, seed: int) -> Ints:
    """A fold for each driver, with each style spread evenly over them."""
    order = np.lexsort((np.random.default_rng(seed).random(len(truth)), truth))
    return np.argsort(order) % FOLDS


def _extra_errors(truth: Bools, said: Floats, rules: Floats) -> Difference:
    """How many more errors a method makes than the rules. An unknown verdict is half an error."""
    own, theirs = (np.abs(np.nan_to_num(verdicts, nan=0.5) - truth) for verdicts in (said, rules))
    extra = own - theirs
    margin = 1.96 * extra.std(ddof=1) * np.sqrt(len(extra))
    return Difference(value=extra.sum(), interval=(extra.sum() - margin, extra.sum() + margin))
