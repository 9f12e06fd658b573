"""Measuring rules and changes on a library's learning data. Test data never comes here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.parser import parse
from svbrd.rules.learning.chance import chance_problem
from svbrd.rules.learning.points import MOST_OVERLAP, fit_library, fit_points
from svbrd.rules.learning.study import Study
from svbrd.rules.learning.thresholds import directed, graded
from svbrd.rules.learning.verification import verify_rule
from svbrd.rules.rule import Library, Rule
from svbrd.rules.scoring.figures import Performance, Verification
from svbrd.rules.scoring.metrics import Distribution, distributions_of, score_verdicts
from svbrd.rules.scoring.scorecard import Verdicts, apply, per_vehicle
from svbrd.trajectories.splits import some_vehicles
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut

_Judged = tuple[Verdicts, Verdicts, Performance]  # windows, vehicles, and their scores


@dataclass(frozen=True)
class Flip:
    """A vehicle whose verdict a change turns."""

    recording: str
    vehicle: str
    label: str
    before: str
    after: str
    p_before: float
    p_after: float


@dataclass(frozen=True)
class Effect:
    """What a change does on the learning data, with both rules taken as typed."""

    before: Verification | None  # of the rule; None if it is new
    after: Verification | None  # None if it is retired
    library_before: Performance
    library_after: Performance
    flips: list[Flip]
    flipped_windows: int
    repeats: str | None  # the id of a rule that says much the same as the changed one


class Previewer:
    """Measures edits. It caches every measure, so a new threshold costs no pass over the tracks."""

    def __init__(self, learning: Tracks, study: Study) -> None:
        # The study is a sample of windows. Verdicts come from whole vehicles, as in `classify`.
        some = some_vehicles(learning, np.arange(len(learning.lengths)), study.seed)
        sample = learning if len(some) == len(learning.lengths) else learning.select(some)
        windows = cut(sample, study.setup.window)
        self._measurer = Measurer(windows.select(windows.usable))
        share = f"{sample.vehicles:,} of the {learning.vehicles:,} vehicles"
        self.note = None if sample is learning else f"Verdicts are compared on {share}."
        # Of the learning data, the study now needs only each window's ids.
        own, each = study.windows, np.arange(len(study))
        firsts = Tracks(own.tracks.at(own.start), np.append(each, len(each)))
        self._study = replace(study, windows=replace(own, tracks=firsts, segment=each, start=each))
        self._before: tuple[Library, _Judged, dict[Rule, Verification]] | None = None

    def measure(self, library: Library) -> None:
        """Measure now what any edit to this library will need."""
        for measurer in (self._measurer, self._study.measurer):
            measurer.prefetch([tree for rule in library.rules for tree in rule.trees])
            measurer.prefetch([parse(text) for text in library.bounds])

    def fit(self, rules: Sequence[Rule]) -> Library:
        return fit_library(rules, self._study)

    def completed(self, rule: Rule) -> Rule:
        """The rule with thresholds and a class from the data, where it has none."""
        own = directed(rule, self._study) if rule.graded else graded(rule, self._study)
        if not own.graded:
            raise InputError(f"'{rule.name}' does not vary in this data, or cannot be measured.")
        return own.changed(favours=rule.favours or own.favours)

    def verification(self, rule: Rule, library: Library) -> Verification:
        """How one of the library's rules does as typed, with no threshold refitted."""
        return self._verified(rule, library)[0]

    def effect(self, before: Library, after: Library, old: Rule | None, new: Rule | None) -> Effect:
        """The effect of replacing rule `old` of library `before` by `new`, which gives `after`."""
        if self._before is None or self._before[0] != before:
            self._before = before, self._judged(before), {}
        _, (windows_before, vehicles_before, scores_before), verified = self._before
        if old and old not in verified:
            verified[old] = self.verification(old, before)
        windows, vehicles, scores = self._judged(after)
        verification, repeats = self._verified(new, after) if new else (None, None)
        flips = _flips(vehicles_before, vehicles)
        flipped = int((windows_before.names.codes != windows.names.codes).sum())
        was = verified[old] if old else None
        return Effect(was, verification, scores_before, scores, flips, flipped, repeats)

    def distributions(self, rule: Rule) -> list[Distribution]:
        return distributions_of(rule, self._measurer, self._study.classes)

    def failures(self, rule: Rule) -> pd.DataFrame:
        """The vehicles that a rule gets wrong, most often first.

        Columns: recording, vehicle, label, `windows` where it applies, `wrong` ones, `t_start` of
        the first of those, and the median over them of each of the condition's measures.
        """
        ids, outcome = self._measurer.windows.table, self._measurer.outcome(rule)
        applies = ~np.isnan(outcome)
        wrong = applies & (outcome != (ids["label"] == rule.favours).to_numpy())
        nodes = rule.trees[0].measures
        measures = {n.text if nodes[1:] else "Value": self._measurer.value(n) for n in nodes}
        table = ids.assign(windows=applies, wrong=wrong, **measures)
        table.loc[~wrong, ["t_start", *measures]] = np.nan
        summary = {"windows": "sum", "wrong": "sum", "t_start": "min"}
        vehicles = table.groupby(["recording", "vehicle", "label"], observed=True, as_index=False)
        cases = vehicles.agg({**summary, **dict.fromkeys(measures, "median")})
        # Each class's worst come first, or the commoner class would fill the screen.
        cases = cases[cases["wrong"] > 0].assign(share=lambda c: c["wrong"] / (c["windows"] + 1))
        cases = cases.sort_values("share", ascending=False, kind="stable")
        turn = cases.groupby("label", observed=True).cumcount().to_numpy()
        return cases.iloc[np.argsort(turn, kind="stable")].drop(columns="share")

    def _verified(self, rule: Rule, library: Library) -> tuple[Verification, str | None]:
        others = fit_points([other for other in library.rules if other != rule], self._study)
        result = verify_rule(rule, self._study, others)
        # Rules that discovery kept show that the labels are not random. Without any, test that.
        if not result.problems and not any(r.origin in ("search", "model") for r in others.rules):
            chance = chance_problem(rule.trees[0].measures, self._study)
            result = result.changed(problems=(chance,) if chance else ())
        overlap, twin = others.overlap(rule)
        return result, twin.id if twin and overlap > MOST_OVERLAP else None

    def _judged(self, library: Library) -> _Judged:
        windows = apply(library, self._measurer)
        vehicles = per_vehicle(windows, by_label=True)
        window, vehicle = (score_verdicts(v, self._study.unit) for v in (windows, vehicles))
        return windows, vehicles, Performance(window=window, vehicle=vehicle)


def _flips(before: Verdicts, after: Verdicts) -> list[Flip]:
    """The vehicles whose verdict differs. Those that were right before come first."""
    turned = before.names.codes != after.names.codes
    columns = (
        *(after.ids[name].to_numpy(str) for name in ("recording", "vehicle", "label")),
        *(np.asarray(verdicts.names, str) for verdicts in (before, after)),
        *(verdicts.p.round(6) for verdicts in (before, after)),
    )
    flips = [Flip(*row) for row in zip(*(c[turned].tolist() for c in columns), strict=True)]
    return sorted(flips, key=lambda flip: flip.before != flip.label)
