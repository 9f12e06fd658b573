"""Fitting a scorecard's points, and pruning the rules that it does not need.

The points come from a ridge logistic regression whose coefficients cannot be negative.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svbrd.rules.learning.study import RECORDED, SENSORS, Study
from svbrd.rules.rule import MAX_RULES, Entry, Library, Rule
from svbrd.rules.scoring.scorecard import SPEED, coverage, noise_of, probability
from svbrd.trajectories.arrays import Floats

# Rules are chosen on the same data that weighs them, so unshrunk points would be overconfident.
RIDGE = 0.006
_DECIMALS = 2
MOST_OVERLAP = 0.85  # correlation with a rule that is already kept
_LEAST_GAIN = 0.001


@dataclass(frozen=True, eq=False)
class LogisticFit:
    """The logistic regression of the class on the votes of some rules, on the learning data."""

    study: Study
    rules: tuple[Rule, ...]
    features: Floats  # a row a rule: its vote less its mean vote; 0 where it does not apply
    centres: Floats  # those means
    base: float
    weights: Floats
    needs: Floats  # how much the loss would rise without each rule

    @property
    def odds(self) -> Floats:
        """Log-odds of the first class, for each window."""
        return self.base + self.weights @ self.features

    @property
    def loss(self) -> float:
        odds = self.odds
        misfit = self.study.weight @ (np.logaddexp(0, odds) - self.study.positive * odds)
        return float(misfit + RIDGE / 2 * self.weights @ self.weights)

    def odds_without(self, rule: Rule) -> Floats:
        others = np.array([other != rule for other in self.rules], dtype=bool)
        odds: Floats = self.base + (self.weights * others) @ self.features
        return odds

    def overlap(self, rule: Rule) -> tuple[float, Rule | None]:
        """The highest correlation of `rule` with one of these rules, and that rule."""
        if not self.rules:
            return 0.0, None
        own, weight = centred(vote_of(rule, self.study), self.study)[0], self.study.weight
        spreads = np.sqrt((self.features**2 @ weight) * (own**2 @ weight)) + 1e-12
        correlations = self.features @ (own * weight) / spreads
        return float(correlations.max()), self.rules[int(correlations.argmax())]


def vote_of(rule: Rule, study: Study, outcome: Floats | None = None) -> Floats:
    """The rule's outcome, turned so that 1 speaks for the first class."""
    outcome = study.measurer.outcome(rule) if outcome is None else outcome
    return outcome if rule.favours == study.classes[0] else 1 - outcome


def centred(vote: Floats, study: Study) -> tuple[Floats, float]:
    """The vote less its weighted mean, or 0 where it does not apply; and that mean."""
    applies, filled = ~np.isnan(vote), np.nan_to_num(vote)
    centre = float(filled @ study.weight) / max(float(applies @ study.weight), 1e-12)
    return (filled - centre) * applies, centre


def loss_derivatives(odds: Floats, study: Study) -> tuple[Floats, Floats]:
    """The log loss's negative gradient (`slope`) and second derivative (`curve`), a window each."""
    p = probability(odds)
    return study.weight * (study.positive - p), study.weight * p * (1 - p)


def loss_drop(slope: Floats, curve: Floats, total_slope: Floats, total_curve: Floats) -> Floats:
    """How much one Newton step on a vote would lower the loss; negative if it points backwards.

    The arguments are `loss_derivatives`, summed where the vote is 1 and where it applies.
    """
    share = curve / np.maximum(total_curve, 1e-12)
    excess = slope - share * total_slope
    saved: Floats = excess * np.abs(excess) / (curve * (1 - share) + RIDGE) / 2
    return saved


def loss_drop_of(votes: Floats, slope: Floats, curve: Floats) -> Floats:
    """`loss_drop` for one vote, or for each row of several."""
    ones, applies = votes == 1, ~np.isnan(votes)
    return loss_drop(ones @ slope, ones @ curve, applies @ slope, applies @ curve)


def fit_points(rules: Sequence[Rule], study: Study) -> LogisticFit:
    study.measurer.prefetch([tree for rule in rules for tree in rule.trees])
    pairs = [centred(vote_of(rule, study), study) for rule in rules]
    design = np.array([np.ones(len(study)), *(feature for feature, _ in pairs)])
    ridge = np.append(1e-9, np.full(len(rules), RIDGE))
    weights = np.zeros(len(design))
    for _ in range(50):
        slope, curve = loss_derivatives(weights @ design, study)
        gradient = design @ slope - ridge * weights
        free = (weights > 0) | (gradient > 0) | (np.arange(len(design)) == 0)
        scaled = design[free] * np.sqrt(curve)
        inverse = np.linalg.inv(scaled @ scaled.T + np.diag(ridge[free]))
        step = inverse @ gradient[free]
        weights[free] += step
        weights[1:] = np.maximum(weights[1:], 0)
        if np.abs(step).max() < 1e-3:
            break
    needs = np.zeros(len(design))
    needs[free] = weights[free] ** 2 / np.diag(inverse) / 2
    centres = np.array([centre for _, centre in pairs])
    return LogisticFit(
        study, tuple(rules), design[1:], centres, float(weights[0]), weights[1:], needs[1:]
    )


def fit_library(rules: Sequence[Rule], study: Study) -> Library:
    """The scorecard of these rules, with the bounds of the data that it learned from."""
    empty = Library(**dict(study.setup))
    if not rules:
        return empty
    fit = fit_points(rules, study)
    entries = []
    for rule, weight, centre in zip(rules, fit.weights, fit.centres, strict=True):
        points = [round(float(weight * (vote - centre)), _DECIMALS) + 0.0 for vote in (1, 0)]
        fired, silent = points if rule.favours == study.classes[0] else points[::-1]
        entries.append(Entry(rule=rule, fired=fired, silent=silent))
    outcomes = np.array([study.measurer.outcome(rule) for rule in rules])
    noise = noise_of(study.measurer.windows)
    return empty.changed(
        entries=tuple(entries),
        base=round(fit.base, _DECIMALS) + 0.0,
        correlation=_correlation(fit.odds, study),
        least_coverage=round(float(np.median(coverage(entries, outcomes))) / 2, _DECIMALS),
        bounds=_bounds(rules, study),
        most_noise=_rounded(3 * np.quantile(noise, 0.9)),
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
    return round(float(np.clip(together / odds.var(), 0.25, 1)), _DECIMALS)


def _bounds(rules: Sequence[Rule], study: Study) -> dict[str, tuple[float, float]]:
    """Each measure's usual range, widened by its own width; speed's by a quarter, and 3 m/s."""
    bounds = {}
    for node in (SPEED, *(node for rule in rules for node in rule.measures)):
        values = study.measurer.value(node)
        if np.isfinite(values).any():
            low, high = np.nanquantile(values, [0.005, 0.995])
            margin = (high - low) / 4 + 3 if node.text == SPEED.text else high - low
            if margin > 0:
                bounds[node.text] = _rounded(low - margin), _rounded(high + margin)
    return bounds


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def least_gain(study: Study) -> float:
    """The log loss that a rule must save: its price under the Bayesian information criterion."""
    independent = 1 / float(study.weight @ study.weight) / len(SENSORS)
    return max(_LEAST_GAIN, float(np.log(max(independent, 2)) / independent / 4))


def prune(fit: LogisticFit, most: int = MAX_RULES) -> tuple[LogisticFit, list[Rule]]:
    """The fit after backward elimination down to `most` useful rules, and the rules removed."""
    removed = []
    while fit.rules:
        weakest = int(fit.needs.argmin())
        # The last rule stays if it counts at all: a verified rule is better than none.
        price = least_gain(fit.study) if len(fit.rules) > 1 else 1e-9
        if len(fit.rules) <= most and fit.needs[weakest] >= price:
            break
        removed.append(fit.rules[weakest])
        fit = fit_points([*fit.rules[:weakest], *fit.rules[weakest + 1 :]], fit.study)
    return fit, removed
