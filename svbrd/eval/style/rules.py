"""Rules for aggressive driving, from the paper's three signals alone."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from svbrd.agent.learning import learn
from svbrd.agent.state import Settings
from svbrd.eval.figures import Calls
from svbrd.eval.style.features import SIGNALS
from svbrd.eval.style.risk import STYLE, STYLES
from svbrd.rules.evaluate import Measurer
from svbrd.rules.rule import Library
from svbrd.rules.scorecard import apply, prior_odds
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut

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
    """All that any method is given, with the style as the label. Speed and headway make that."""
    rows = drivers.rows[["site", "recording", "vehicle", "t", *SIGNALS]]
    return Tracks(rows.assign(label=drivers.rows[STYLE]), drivers.bounds)


def learn_rules(drivers: Tracks, measures: Sequence[str], seed: int) -> Library:
    """At the drivers' own odds of the styles and not at equal ones, as the baselines learn."""
    settings = Settings(label=STYLE, window="pass", seed=seed, measures=tuple(measures))
    blank = Library(window="pass", label=STYLE, classes=STYLES)
    outcome = learn(drivers, settings, blank=blank).outcome
    assert outcome
    prior = prior_odds(float(np.mean(drivers.segments["label"] == STYLES[0])))
    return outcome.library.model_copy(update={"base": round(outcome.library.base + prior, 2)})


def calls_of(library: Library, drivers: Tracks) -> Calls:
    verdicts = apply(library, Measurer(cut(drivers, "pass")))
    return Calls(verdicts.odds, verdicts.said)
