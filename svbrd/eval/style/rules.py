"""Rules for aggressive driving, from the paper's three signals alone."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from svbrd.agent.graph import run_graph
from svbrd.agent.nodes import Nodes
from svbrd.agent.state import Settings
from svbrd.eval.comparison import RULES, Method, Prediction
from svbrd.eval.folds import Fold
from svbrd.eval.metrics import Decisions
from svbrd.eval.style.features import STYLE_SIGNALS
from svbrd.eval.style.risk import STYLE, STYLES
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.learning.study import make_study
from svbrd.rules.rule import Library, Setup
from svbrd.rules.scoring.scorecard import apply, prior_odds
from svbrd.trajectories.splits import split_unit
from svbrd.trajectories.table import Tracks

SETUP = Setup(window="pass", label=STYLE, classes=STYLES)
TIME_SEEN = "duration(gap > 0)"

# A gap is short only for its speed, which rules may not read. So it is set against what goes with
# speed: a lively pedal, a prompt answer to the leader, little time in view and no standstill.
# With a few hundred drivers, this short list does better than the search's whole catalogue.
_SLUGGISH = ("std(rel_speed) / std(accel)", "mean(abs(rel_speed)) / mean(abs(accel))")
_LIVELY = ("mean(abs(accel))", "median(abs(accel - smooth(accel, 4)))", "std(accel)")
_GAPS = ("mean(gap)", "median(gap)", "std(gap)")
_LOOSE = (
    *_GAPS,
    *_SLUGGISH,
    *(f"{gap} / {lively}" for gap, lively in product(_GAPS, _LIVELY)),
    *(f"{gap} * {sluggish}" for gap, sluggish in product(_GAPS[:2], _SLUGGISH)),
)
MEASURES = (
    *_LOOSE,
    *(f"{TIME_SEEN} * {loose}" for loose in _LOOSE),
    *(TIME_SEEN, "quantile(gap, 0.25)", "max(gap)", "mean(abs(accel) / gap)"),
    "longest(abs(rel_speed) < 0.1)",
    "share(abs(accel) < 0.1 and abs(rel_speed) < 0.1)",
    "min(smooth(abs(accel) + abs(rel_speed), 3))",
)


def three_signals(drivers: Tracks) -> Tracks:
    """The drivers with their style as the label, and without speed and headway, which define it."""
    rows = drivers.rows[["site", "recording", "vehicle", "t", *STYLE_SIGNALS]]
    return Tracks(rows.assign(label=drivers.rows[STYLE]), drivers.bounds)


def learn_rules(drivers: Tracks, measures: Sequence[str], seed: int) -> Library:
    """A library whose base holds the drivers' own odds of the styles, as the baselines' does."""
    settings = Settings(label=STYLE, window="pass", seed=seed, measures=tuple(measures))
    study = make_study(drivers, SETUP, split_unit(drivers.segments), seed)
    outcome = run_graph(Nodes(study, settings)).outcome
    assert outcome
    prior = prior_odds(float(np.mean(drivers.segments["label"] == STYLES[0])))
    return outcome.library.changed(base=round(outcome.library.base + prior, 2))


def rules_method(measures: Sequence[str]) -> Method:
    def run(fold: Fold) -> Prediction:
        library = learn_rules(fold.split.learning(), measures, fold.seed)
        verdicts = apply(library, Measurer(fold.test))
        return Prediction(Decisions(verdicts.odds, verdicts.said))

    return Method(RULES, "Our rules", run)
