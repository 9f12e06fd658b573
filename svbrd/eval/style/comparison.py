"""Rules and baselines side by side, on drivers that they did not learn from."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from svbrd.eval.comparison import Method, Prediction, compare_methods
from svbrd.eval.folds import Design, Fold
from svbrd.eval.metrics import Decisions
from svbrd.eval.results import RULES, Difference, Skipped
from svbrd.eval.style.baselines import MOST_LEFT_OUT, classifiers, leave_one_out_odds
from svbrd.eval.style.results import Styles
from svbrd.eval.style.risk import NORMAL, STYLES
from svbrd.eval.style.rules import MEASURES, SETUP, learn_rules, rules_method, three_signals
from svbrd.progress import Progress
from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.splits import split_by
from svbrd.trajectories.table import Tracks

FOLDS = 10
_MOST_DRIVERS = 1000  # an SVM's time grows with their square


def with_comparison(styles: Styles, styled: Tracks, seed: int, progress: Progress) -> Styles:
    """`styles` with the methods' scores on `styled`, which has a segment a driver."""
    drivers, notes = three_signals(styled), list(styles.notes)
    if len(drivers.lengths) > _MOST_DRIVERS:
        sample = np.random.default_rng(seed).choice(len(drivers.lengths), _MOST_DRIVERS, False)
        drivers = drivers.select(np.sort(sample))
        notes.append(f"Methods were compared on a random {_MOST_DRIVERS:,} of the drivers.")
    truth = truth_of(drivers)
    if (fewest := min(truth.sum(), (~truth).sum())) < FOLDS:
        reason = f"A comparison needs {FOLDS} drivers of each style, and one has {fewest}."
        return styles.changed(skipped=[Skipped(name="every method", reason=reason)])
    others = "all other drivers" if len(truth) <= MOST_LEFT_OUT else "the same folds"
    notes.append(f"Rules are cross-validated in {FOLDS} folds; baselines learn from {others}.")
    fold = folds_of(truth, seed)

    def run(options: Sequence[Any], own: Fold) -> Prediction:
        held = np.flatnonzero(fold == int(own.split.name))
        return Prediction(Decisions.from_odds(leave_one_out_odds(options, truth, held)))

    rivals = (Method(n, title, partial(run, own)) for n, title, own in classifiers(drivers, seed))
    methods, design = [rules_method(MEASURES), *rivals], design_of(drivers, fold, seed)
    scores, predictions = compare_methods(methods, design, "Cross-validating", progress)
    in_order = truth[np.argsort(fold, kind="stable")]  # that of the folds
    right = {
        n: Decisions.joined(p.window for p in own).right(in_order) for n, own in predictions.items()
    }
    right[f"always {NORMAL}"], rules = np.where(in_order, 0.0, 1.0), right.pop(RULES)
    return styles.changed(
        **dict(scores.changed(notes=notes, simulated=styles.simulated)),
        extra_errors={name: _total(rules - own) for name, own in right.items()},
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


def _total(extra: Floats) -> Difference:
    """The sum of the drivers' extra errors, with its interval."""
    margin = 1.96 * extra.std(ddof=1) * np.sqrt(len(extra))
    return Difference(value=extra.sum(), interval=(extra.sum() - margin, extra.sum() + margin))
