"""Fitting a scorecard's points.

Each threshold is a step in a ridge logistic regression whose coefficients cannot be negative, so
a rule's points only rise or only fall.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svbrd.rules.learning.study import RECORDED, Study
from svbrd.rules.rule import Entry, Library, Rule
from svbrd.rules.scoring.applicability import (
    OWN_MOTION,
    SCENE_SIGNALS,
    follows,
    has_signal,
    home_of,
    noise_of,
    off_centre,
    rounded,
    shortest_of,
    unnamed_noise,
    usual_ranges,
)
from svbrd.rules.scoring.metrics import tallies_of
from svbrd.rules.scoring.scorecard import LEAST_CORRELATION_AWAY, band_of, coverage, probability
from svbrd.rules.trust import Trust
from svbrd.trajectories.arrays import Bools, Floats, Ints

# Rules are chosen on the same data that weighs them, so unshrunk points would be overconfident.
RIDGE = 0.006
_STEADYING = 0.5
_DECIMALS = 2
_SLOPE_RIDGE = 1e-4
_MOSTLY = 0.75  # of the windows
_ALWAYS = 0.95  # of the learning windows have a signal that a verdict needs
_LANE_MARGIN = 0.1  # m
MOST_OVERLAP = 0.85  # correlation with a rule that is already kept


@dataclass(frozen=True, eq=False)
class LogisticFit:
    """The logistic regression of the class on the steps of some rules, on the learning data."""

    study: Study
    rules: tuple[Rule, ...]
    steps: Floats  # the `steps_of` each rule in turn
    owner: Ints  # each step's position in `rules`
    base: float
    weights: Floats  # of each step

    @property
    def odds(self) -> Floats:
        """Log-odds of the first class, for each window."""
        return self.base + self.weights @ self.steps

    @property
    def loss(self) -> float:
        return self.study.log_loss(self.odds) + float(RIDGE / 2 * self.weights @ self.weights)

    def gain(self, rule: Rule) -> float:
        """About the log loss that one more rule would save; negative if it points backwards."""
        steps, p, weight = steps_of(rule, self.study), probability(self.odds), self.study.weight
        own, curve = steps.sum(axis=0), weight * p * (1 - p)
        slope = float(own @ (weight * (self.study.positive - p)))
        return slope * abs(slope) / (float(own**2 @ curve) + RIDGE * max(len(steps), 1)) / 2

    def overlap(self, rule: Rule) -> tuple[float, Rule | None]:
        """The highest correlation of `rule` with one of these rules, and that rule."""
        if not self.rules:
            return 0.0, None
        own, weight = steps_of(rule, self.study).sum(axis=0), self.study.weight
        theirs = (self.owner == np.arange(len(self.rules))[:, None]) @ self.steps
        spreads = np.sqrt((theirs**2 @ weight) * (own**2 @ weight)) + 1e-12
        correlations = theirs @ (own * weight) / spreads
        return float(correlations.max()), self.rules[int(correlations.argmax())]


def vote_of(rule: Rule, study: Study) -> Floats:
    """The rule's outcome, turned so that 1 speaks for the first class; all NaN if ungraded."""
    outcome = study.measurer.outcome(rule) + (0 if rule.graded else np.nan)
    return outcome if rule.favours == study.classes[0] else 1 - outcome


def steps_of(rule: Rule, study: Study) -> Floats:
    """A row for each border between two bands: whether a window is above it, less the mean of that.

    It is turned so that more speaks for the first class, and is 0 where the rule does not apply.
    """
    if not rule.graded:
        return np.zeros((0, len(study)))
    band = band_of(rule, study.measurer)
    applies, above = ~np.isnan(band), band > np.arange(len(rule.thresholds) or 1)[:, None]
    centre = above @ study.weight / max(float(applies @ study.weight), 1e-12)
    sign = 1 if rule.favours == study.classes[0] else -1
    steps: Floats = (above - centre[:, None]) * (sign * applies)
    return steps


def regress(rows: Floats, truth: Bools, weight: Floats, ridge: float = RIDGE) -> Floats:
    """The intercept, then a coefficient for each row that is not negative."""
    design = np.vstack([np.ones(len(truth)), rows])
    penalty, fitted = np.append(1e-9, np.full(len(rows), ridge)), np.zeros(len(design))
    for _ in range(50):
        p = probability(fitted @ design)
        gradient = design @ (weight * (truth - p)) - penalty * fitted
        free = (fitted > 0) | (gradient > 0) | (np.arange(len(design)) == 0)
        scaled = design[free] * np.sqrt(weight * p * (1 - p))
        step = np.linalg.solve(scaled @ scaled.T + np.diag(penalty[free]), gradient[free])
        fitted[free] += step
        fitted[1:] = np.maximum(fitted[1:], 0)
        if np.abs(step).max() < 1e-2:
            break
    return fitted


def steadied(rows: Floats, study: Study) -> Floats:
    """Each window's values, moved part of the way to the mean of its vehicle's windows.

    What varies within a drive averages out in a vehicle's verdict, and what is the driver's does
    not. Learning from these favours rules that get whole vehicles right.
    """
    drive = study.drive
    sizes = np.maximum(np.bincount(drive), 1)
    means = np.array([(np.bincount(drive, row) / sizes)[drive] for row in rows]).reshape(rows.shape)
    moved: Floats = rows + _STEADYING * (means - rows)
    return moved


def _weighed(steps: Floats, steady: Floats, study: Study, weight: Floats) -> tuple[float, Floats]:
    """The base and the steps' weights: in proportion for `steady`, scaled for one window."""
    shape = regress(steady, study.positive, weight)[1:]
    penalty = RIDGE * float(shape @ shape) + 1e-9
    base, scale = regress((shape @ steps)[None], study.positive, weight, penalty)
    return float(base), scale * shape


def fit_points(rules: Sequence[Rule], study: Study) -> LogisticFit:
    study.measurer.prefetch([tree for rule in rules for tree in rule.trees])
    each = [steps_of(rule, study) for rule in rules]
    steps = np.vstack([np.zeros((0, len(study))), *each])
    owner = np.repeat(np.arange(len(rules)), np.array([len(own) for own in each], dtype=np.int64))
    fitted = _weighed(steps, steadied(steps, study), study, study.weight)
    return LogisticFit(study, tuple(rules), steps, owner, *fitted)


def left_out_odds(rules: Sequence[Rule], study: Study) -> Floats:
    """Each window's log-odds, from points fitted without its fold: a site, or some recordings.

    The rules and their thresholds are taken as given, so this is somewhat hopeful.
    """
    steps, odds = fit_points(rules, study).steps, np.zeros(len(study))
    steady = steadied(steps, study)
    for fold in np.unique(study.fold):
        out = study.fold == fold
        base, weights = _weighed(steps, steady, study, study.balanced(study.weight * ~out))
        odds[out] = base + weights @ steps[:, out]
    return odds


def fit_library(rules: Sequence[Rule], study: Study) -> Library:
    """The scorecard of these rules, with what it has experience of and how far to trust it."""
    empty = Library(**dict(study.setup))
    if not rules:
        return empty
    fit = fit_points(rules, study)
    entries = []
    for position, rule in enumerate(rules):
        weights, band = fit.weights[fit.owner == position], band_of(rule, study.measurer)
        points = np.cumsum([0, *weights]) * (1 if rule.favours == study.classes[0] else -1)
        if (applies := ~np.isnan(band)).any():  # centred, so that not applying is no evidence
            points -= np.average(points[band[applies].astype(int)], weights=study.weight[applies])
        entries.append(Entry(rule=rule, points=tuple(points.round(1) + 0.0)))
    outcomes = np.array([study.measurer.outcome(rule) for rule in rules])
    noise = noise_of(study.measurer.windows)
    library = empty.changed(entries=tuple(entries))
    return library.changed(
        base=round(np.floor(10 * fit.base) / 10 + 0.05, _DECIMALS),  # so that no sum is a tie
        correlation=_correlation(fit.odds, study),
        least_coverage=round(float(np.median(coverage(entries, outcomes))) / 2, _DECIMALS),
        bounds=usual_ranges(study.measurer, library),
        trust=_trust(rules, study),
        most_noise=rounded(3 * np.quantile(noise, 0.9)),
    )


def _correlation(odds: Floats, study: Study) -> float:
    """The intraclass correlation of the log-odds of a vehicle's windows, within each class."""
    recorded = study.sensor == RECORDED
    odds, vehicle, kind = odds[recorded], study.vehicle[recorded], study.positive[recorded] * 1
    odds = odds - (np.bincount(kind, odds) / np.bincount(kind))[kind]
    sizes = np.bincount(vehicle)
    pairs = sizes @ (sizes - 1)
    if not pairs or odds.var() < 1e-12:
        return 1.0
    together = ((np.bincount(vehicle, odds) ** 2).sum() - odds @ odds) / pairs
    # A new driver at a new site differs more than the learning data shows, hence the floor.
    least = LEAST_CORRELATION_AWAY if study.by_site else 0.25
    return round(float(np.clip(together / odds.var(), least, 1)), _DECIMALS)


def _trust(rules: Sequence[Rule], study: Study) -> Trust:
    odds, recorded = left_out_odds(rules, study), study.sensor == RECORDED
    # Too few groups to leave any out give no odds, and so nothing to correct.
    slope = regress(odds[None], study.positive, study.weight, _SLOPE_RIDGE)[1] if odds.any() else 1
    read = {name for rule in rules for name in rule.signals}
    if read - OWN_MOTION and "heading" in study.signals:  # derived from positions
        read |= {*SCENE_SIGNALS}  # lanes also decide who leads, and where the middle of the road is
    windows = study.measurer.windows
    offsets = off_centre(study.windows.tracks) if "lateral_offset" in read else np.ones(0)
    offsets = offsets[~np.isnan(offsets)]
    if study.placebo:  # new data comes as that did before its instruments were matched
        noise = unnamed_noise(study.placebo.windows)
    else:
        noise = noise_of(windows)[recorded & study.ids["site"].isna().to_numpy()]
    leaning = np.where(recorded, odds >= 0, np.nan)
    signals = tuple(name for name in sorted(read) if has_signal(windows, name).mean() >= _ALWAYS)
    return Trust(
        home=home_of(study.windows, study.measurer, noise),
        slope=round(float(np.clip(slope, 0.05, 1)), _DECIMALS),
        signals=signals,
        followed=bool(follows(windows, signals).mean() > _MOSTLY),
        shortest=shortest_of(study.windows),
        off_centre=rounded(offsets.max() + _LANE_MARGIN) if len(offsets) else None,
        left_out=tallies_of(study.ids, leaning, "site") if study.by_site else (),
    )
