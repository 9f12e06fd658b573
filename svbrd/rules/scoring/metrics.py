"""Scoring a library and its rules, with intervals that resample whole recordings or vehicles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.words import unit_of
from svbrd.rules.rule import Library, Rule
from svbrd.rules.scoring.figures import Performance, RuleFigures, Scores
from svbrd.rules.scoring.scorecard import Verdicts, apply, per_vehicle
from svbrd.rules.trust import Tally
from svbrd.trajectories.arrays import Bools, Floats, Ints
from svbrd.trajectories.splits import Unit, groups_of
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut

_RESAMPLES = 2000
_MOST_GROUPS = 200  # beyond this, groups are pooled: the interval is the same and far quicker


def score(
    truth: Bools,
    said: Floats,
    groups: Ints,
    rank: Floats | None = None,
    vehicles: Ints | None = None,
) -> Scores:
    """The scores of `said`, which is 1 for the positive class, 0 for the other, NaN for unknown.

    `groups` are resampled whole. `rank` orders the cases for ROC-AUC; by default `said` does.
    `vehicles` numbers each case's vehicle; by default each case is one.
    """
    credit = np.nan_to_num(said, nan=0.5)
    counts, ranked = confusion(truth, credit, groups), credit if rank is None else rank
    rates = {name: _number(value) for name, value in metrics(counts.sum(axis=0)).items()}
    return Scores(
        count=len(truth),
        interval=intervals(counts, vehicle_counts(truth, vehicles)).get("balanced_accuracy"),
        roc_auc=_auc(truth, ranked) if truth.any() and not truth.all() else None,
        unknown=float(np.isnan(said).sum() / max(len(said), 1)),
        **rates,
    )


def _auc(truth: Bools, values: Floats) -> float:
    """By the Mann-Whitney ranks. Importing scikit-learn for it would double an edit's time."""
    ranks = pd.Series(values).rank().to_numpy()[truth]
    return float((ranks.mean() - (len(ranks) + 1) / 2) / (~truth).sum())


def pooled(groups: Ints, truth: Bools) -> Ints:
    """The unit that each case is resampled with, numbered from 0."""
    group = np.unique(groups, return_inverse=True)[1]
    share = np.bincount(group, truth) / np.bincount(group)
    kind = pd.Series(np.ceil(share) + np.floor(share))
    unit = kind * _MOST_GROUPS + kind.groupby(kind).cumcount() % _MOST_GROUPS
    return np.unique(unit.to_numpy(), return_inverse=True)[1][group]


def confusion(truth: Bools, credit: Floats, groups: Ints) -> Floats:
    """A row a group: true positives, false negatives, false positives, true negatives."""
    unit = pooled(groups, truth)
    cells = (truth * credit, truth * (1 - credit), ~truth * credit, ~truth * (1 - credit))
    return np.column_stack([np.bincount(unit, cell) for cell in cells]).astype(np.float64)


def resamples(counts: Floats) -> Floats | None:
    """How often each group is drawn in each resample, keeping the number that hold each class.

    None if a class has only one group, since nothing then shows how groups differ.
    """
    positive, negative = counts[:, :2].sum(axis=1) > 0, counts[:, 2:].sum(axis=1) > 0
    if min(positive.sum(), negative.sum()) < 2:
        return None
    random, draws = np.random.default_rng(0), np.zeros((_RESAMPLES, len(counts)))
    for kind in (positive & negative, positive & ~negative, negative & ~positive):
        if size := int(kind.sum()):
            draws[:, kind] = random.multinomial(size, np.full(size, 1 / size), _RESAMPLES)
    return draws


def vehicle_counts(truth: Bools, vehicles: Ints | None) -> Floats:
    """The confusion counts if every vehicle were judged rightly."""
    number = np.arange(len(truth)) if vehicles is None else vehicles
    return np.array([len(np.unique(number[truth])), 0.0, 0.0, len(np.unique(number[~truth]))])


def intervals(counts: Floats, perfect: Floats) -> dict[str, tuple[float, float]]:
    """Each metric's 95% bootstrap interval over groups; none if there are too few groups.

    A few groups can agree by luck, so no interval is narrower than if the cases were independent.
    Nor does one lie closer to 0 or 1 than the number of vehicles, in `perfect`, could show.
    """
    if (draws := resamples(counts)) is None:
        return {}
    # Gamma draws with half a case added to each cell give each rate its Jeffreys interval.
    by_case, best, worst = (
        metrics(np.random.default_rng(0).gamma(cells + 0.5, size=(_RESAMPLES, 4)))
        for cells in (counts.sum(axis=0), perfect, perfect[[1, 0, 3, 2]])
    )
    bounds = {}
    for name, values in metrics(draws @ counts).items():
        if np.isfinite(values).any():
            lows = np.nanquantile([values, by_case[name], best[name]], 0.025, axis=1)
            highs = np.nanquantile([values, by_case[name], worst[name]], 0.975, axis=1)
            bounds[name] = float(lows.min()), float(highs.max())
    return bounds


def metrics(counts: Floats) -> dict[str, Floats]:
    """Each metric by name, from the four confusion counts along the last axis."""
    tp, fn, fp, tn = np.moveaxis(counts, -1, 0)
    with np.errstate(invalid="ignore"):
        recall, specificity = tp / (tp + fn), tn / (tn + fp)
        return {
            "accuracy": (tp + tn) / (tp + fn + fp + tn),
            "balanced_accuracy": (recall + specificity) / 2,
            "precision": tp / (tp + fp),
            "recall": recall,
            "specificity": specificity,
            "f1": 2 * tp / (2 * tp + fp + fn),
        }


def rule_figures(
    rule: Rule, outcome: Floats, measurer: Measurer, ids: pd.DataFrame, groups: Ints
) -> RuleFigures:
    """One rule's figures on the windows in `ids`, whose index is their position in `outcome`."""
    outcome, groups = outcome[ids.index], groups[ids.index]
    applies, favoured = ~np.isnan(outcome), (ids["label"] == rule.favours).to_numpy()
    right = pd.Series(outcome == favoured, ids.index)[applies]
    by_site = (
        right.groupby([ids["site"], ids["label"]], observed=True)
        .mean()
        .groupby("site", observed=True)
    )
    typical = {
        node.text: pd.Series(measurer.value(node)[ids.index], ids.index)
        .where(applies)
        .groupby(ids["label"], observed=True)
        .median()
        for node in rule.measures
    }
    return RuleFigures(
        scores=score(
            favoured[applies],
            outcome[applies],
            groups[applies],
            None,
            groups_of(ids, "vehicle")[applies],
        ),
        coverage=float(applies.sum() / max(len(applies), 1)),
        sites={str(site): float(both.mean()) for site, both in by_site if len(both) == 2},
        typical={
            text: {str(label): _number(value) for label, value in medians.items()}
            for text, medians in typical.items()
        },
    )


def _number(value: float | Floats) -> float | None:
    return float(value) if np.isfinite(value) else None


def leanings(verdicts: Verdicts) -> Floats:
    """1 where a window's own points lean to the first class, 0 to the second; NaN if in doubt."""
    total = verdicts.library.base + verdicts.points.sum(axis=0)
    return np.where(verdicts.doubt == "", total.round(9) >= 0, np.nan)


def vehicle_votes(ids: pd.DataFrame, leaning: Floats, *parts: str) -> pd.DataFrame:
    """A row a vehicle and value of `parts`: its `vote`, and its windows' mean `seconds`.

    The vote is the mean leaning of its windows, or NaN if none has one. Unlike a vehicle's
    verdict, it has the same mean for any length of track.
    """
    seconds = (ids["t_end"] - ids["t_start"]).where(~np.isnan(leaning))
    vehicles = ids.assign(vote=leaning, seconds=seconds).groupby(
        list(dict.fromkeys(["recording", "vehicle", *parts])), observed=True, dropna=False
    )
    return vehicles[["vote", "seconds"]].mean().reset_index()


def tallies_of(ids: pd.DataFrame, leaning: Floats, by: str = "recording") -> tuple[Tally, ...]:
    """A tally for each class in each recording or site of these labelled windows."""
    votes = vehicle_votes(ids, leaning, "label", by).dropna(subset=["vote", "label"])
    return tuple(
        Tally(
            label=str(label),
            vehicles=len(own),
            votes=round(own["vote"].sum(), 6),
            squares=round((own["vote"] ** 2).sum(), 6),
            seconds=round(own["seconds"].median(), 2),
        )
        for (_, label), own in votes.groupby([by, "label"], observed=True, dropna=False)
    )


def performance(
    library: Library, tracks: Tracks, unit: Unit
) -> tuple[Performance | None, tuple[RuleFigures, ...]]:
    """The scores of a library and of each rule alone; none if no window can be judged."""
    windows = cut(tracks, library.window)
    measurer = Measurer(windows.select(windows.usable))
    if not len(measurer.windows):
        return None, ()
    verdicts = apply(library, measurer)
    whole = Performance(
        window=score_verdicts(verdicts, unit),
        vehicle=score_verdicts(per_vehicle(verdicts, by_label=True), unit),
        left_out=int(np.sum(~windows.usable)),
        tallies=tallies_of(verdicts.ids, leanings(verdicts)),
    )
    return whole, figures_alone(verdicts, measurer, unit)


def figures_alone(verdicts: Verdicts, measurer: Measurer, unit: Unit) -> tuple[RuleFigures, ...]:
    """The figures of each rule behind these verdicts on labelled windows."""
    groups = groups_of(verdicts.ids, unit)
    return tuple(
        rule_figures(rule, outcome, measurer, verdicts.ids, groups)
        for rule, outcome in zip(verdicts.library.rules, verdicts.outcomes, strict=True)
    )


def score_verdicts(verdicts: Verdicts, unit: Unit) -> Scores:
    truth = (verdicts.ids["label"] == verdicts.library.classes[0]).to_numpy()
    groups, vehicles = groups_of(verdicts.ids, unit), groups_of(verdicts.ids, "vehicle")
    scores = score(truth, verdicts.forced, groups, verdicts.odds, vehicles)
    return scores.changed(**verdicts_given(truth, verdicts.said))


def verdicts_given(truth: Bools, said: Floats) -> dict[str, float | None]:
    """The fields `given` and `right` of `Scores`."""
    given = int(np.sum(~np.isnan(said)))
    right = int(np.sum(said == truth)) / given if given else None
    return {"given": given / max(len(said), 1), "right": right}


@dataclass(frozen=True, eq=False)
class Distribution:
    """One measure of a rule, over the windows where the rule applies."""

    measure: str
    unit: str
    values: dict[str, Floats]  # by class
    thresholds: list[tuple[str, float]]  # such as ("<", 0.8)
    name: str = ""  # the rule's, if this is its only measure; otherwise the formula
    graded: bool = False

    @property
    def tests(self) -> list[tuple[str, float]]:
        """The thresholds of the rule's condition: of a graded rule, only the middle one."""
        own = self.thresholds
        return [own[(len(own) - 1) // 2]] if self.graded else own


def distributions_of(rule: Rule, measurer: Measurer, classes: Sequence[str]) -> list[Distribution]:
    """One for each measure of the rule's condition, on the measurer's labelled windows."""
    condition, label = rule.trees[0], measurer.windows.table["label"]
    applies, found = ~np.isnan(measurer.outcome(rule)), []
    for node in condition.measures:
        values = measurer.value(node)
        by_class = {name: values[applies & ~np.isnan(values) & (label == name)] for name in classes}
        own = [t for t in condition.comparisons if t.is_threshold and t.args[0].text == node.text]
        tests = [(test.op, float(test.args[1].value)) for test in own]
        cuts = [(">=", cut) for cut in rule.thresholds] or tests
        named = node.text == rule.measure.text
        name, unit = (rule.name, rule.unit) if named else (node.text, unit_of(node))
        found.append(Distribution(node.text, unit, by_class, cuts, name, bool(rule.thresholds)))
    return found
