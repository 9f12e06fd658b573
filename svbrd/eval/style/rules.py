"""Rules for aggressive driving, from the paper's three signals alone."""

from collections.abc import Sequence

import numpy as np

from svbrd.agent.graph import run_graph
from svbrd.agent.nodes import Nodes
from svbrd.agent.state import Settings
from svbrd.eval.comparison import Method, Prediction
from svbrd.eval.folds import Fold
from svbrd.eval.metrics import Decisions
from svbrd.eval.results import OURS, RULES
from svbrd.eval.style.risk import STYLE, STYLES
from svbrd.rules.behaviour import behaviour_of
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.learning.study import make_study
from svbrd.rules.rule import Library, Setup
from svbrd.rules.scoring.scorecard import apply, prior_odds
from svbrd.trajectories.splits import split_unit
from svbrd.trajectories.table import Tracks

STYLE_SIGNALS = ("accel", "gap", "rel_speed")
SETUP = Setup(window="pass", label=STYLE, classes=STYLES)
TIME_SEEN = "duration(gap > 0)"

# A gap is short only for its speed, which rules may not read. So it is set against what goes with
# speed: a lively pedal, a prompt answer to the leader, little time in view and no standstill.
# With a few hundred drivers, this short list does better than the vocabulary.
_LOOSE = {
    "Keeps its distance": ("Its usual gap", "median(gap)"),
    "Lets the gap vary": ("The spread of its gap", "std(gap)"),
    "Answers sluggishly": (
        "Its speed difference over its acceleration",
        "mean(abs(rel_speed)) / mean(abs(accel))",
    ),
    "Far back for its pedal work": (
        "Its gap over its acceleration",
        "mean(gap) / mean(abs(accel))",
    ),
    "Far back for its fidgeting": (
        "Its gap over its quick changes of acceleration",
        "median(gap) / median(abs(accel - smooth(accel, 4)))",
    ),
    "Far back and sluggish": (
        "Its gap times its speed difference over its acceleration",
        "mean(gap) * std(rel_speed) / std(accel)",
    ),
}
_OTHERS = {
    "Stays long in view": ("The time for which it is seen behind a leader", TIME_SEEN),
    "Never comes close": ("The gap that it exceeds 75% of the time", "quantile(gap, 0.25)"),
    "Falls far back": ("Its longest gap", "max(gap)"),
    "Works the pedals up close": (
        "Its acceleration for each metre of gap",
        "mean(abs(accel) / gap)",
    ),
    "Matches the leader for long": (
        "Its longest spell within 0.1 m/s of the leader's speed",
        "longest(abs(rel_speed) < 0.1)",
    ),
    "Never rests": (
        "Its acceleration plus its speed difference in its calmest 3 s",
        "min(smooth(abs(accel) + abs(rel_speed), 3))",
    ),
}
_OVER_TIME = {
    f"{name}, in slow traffic": (f"{words}, times its time in view", f"{TIME_SEEN} * {text}")
    for name, (words, text) in _LOOSE.items()
}
BEHAVIOURS = tuple(
    behaviour_of(text, "built-in", name=name, sentence=f"{words}.")
    for name, (words, text) in (_LOOSE | _OVER_TIME | _OTHERS).items()
)
MEASURES = tuple(behaviour.expression for behaviour in BEHAVIOURS)


def three_signals(drivers: Tracks) -> Tracks:
    """The drivers with their style as the label, and without speed and headway, which define it."""
    rows = drivers.rows[["site", "recording", "vehicle", "t", *STYLE_SIGNALS]]
    return Tracks(rows.assign(label=drivers.rows[STYLE]), drivers.bounds)


def learn_rules(drivers: Tracks, measures: Sequence[str], seed: int) -> Library:
    """A library whose base holds the drivers' own odds of the styles, as the baselines' does."""
    known = BEHAVIOURS if measures else ()
    settings = Settings(
        label=STYLE, window="pass", seed=seed, behaviours=known, measures=tuple(measures)
    )
    study = make_study(drivers, SETUP, split_unit(drivers.segments), seed)
    outcome = run_graph(Nodes(study, settings)).outcome
    assert outcome
    prior = prior_odds(float(np.mean(drivers.segments["label"] == STYLES[0])))
    return outcome.library.changed(base=round(outcome.library.base + prior, 2))


def rules_method(measures: Sequence[str]) -> Method:
    def run(fold: Fold) -> Prediction:
        library = learn_rules(fold.split.learning(), measures, fold.seed)
        verdicts = apply(library, Measurer(fold.test))
        return Prediction(Decisions(verdicts.odds, verdicts.forced))

    return Method(RULES, OURS, run)
