"""The model's tools that read the data. They are given a `Study`, which holds no test data."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from svbrd.agent.llm.notebook import Note
from svbrd.agent.llm.separation import Ranking, parts_of
from svbrd.agent.llm.words import language_of
from svbrd.prompts.render import excerpt, fill_template
from svbrd.rules.behaviour import behaviour_of
from svbrd.rules.language.parser import parse
from svbrd.rules.learning.points import LogisticFit, fit_points, left_out_odds
from svbrd.rules.learning.study import RECORDED, SENSORS, Study
from svbrd.rules.learning.thresholds import graded
from svbrd.rules.rule import Rule
from svbrd.trajectories.arrays import Bools, Floats

_MOST_PARTS = 12  # sites shown; of more, the worst
_ADDITIONS = 5
_SHOWN, _SECONDS = 2, 30.0  # windows in one look, and how much of each
_REMEMBERED = 64  # rankings

Name = Callable[[str], str]  # the id by which the model knows an expression
FailedChecks = Callable[[Rule], list[str]]  # the checks that a rule fails


class Tools:
    """Each tool returns notes. Graded rules and rankings are remembered between calls."""

    def __init__(self, study: Study, simple: bool = False) -> None:
        self.study, self._simple = study, simple
        self._recorded: Bools = study.sensor == RECORDED
        self._everywhere = np.ones(len(study), dtype=bool)
        self.rule = lru_cache(None)(self._rule)
        self._ranking = lru_cache(_REMEMBERED)(self._rank)

    @cached_property
    def setting(self) -> dict[str, Any]:
        """What the model is told of the data before it measures: nothing of how classes differ."""
        vehicles = self.study.ids.drop_duplicates(["recording", "vehicle", "label"])
        counts = vehicles.groupby(["site", "label"], observed=True, dropna=False).size()
        language = language_of(self.study.windows.tracks)
        return {**language, "setup": self.study.setup, "vehicles": counts.unstack(fill_value=0)}

    def _rule(self, expression: str) -> Rule:
        """The rule on an expression, with the thresholds and the direction that the data gives."""
        return graded(Rule.of(behaviour_of(expression), "model"), self.study, self._simple)

    def _rank(self, expression: str) -> Ranking:
        return Ranking(self.study.measurer.value(parse(expression)), self.study)

    def measure(self, expression: str, fit: LogisticFit, check: FailedChecks, name: Name) -> Note:
        """How an expression separates the classes, and what it would add to `fit`."""
        study, ranking = self.study, self._ranking(expression)
        values, title = ranking.values, f"{name(expression)} = {expression}"
        if np.isnan(auc := ranking.auc(self._everywhere)):
            return Note(word="measured", text=f"{title}: it has no value for one class or both")
        turn = int(auc < 0.5)  # every AUC is given for the class that is higher overall
        problems = check(rule := self.rule(expression))
        sites = [
            (abs(turn - ranking.auc(among)), ranking.margin(among), part)
            for part, _, among in parts_of(study)
        ]
        usual = _quartiles(values[self._recorded])
        others = [(ranking.correlation(self._ranking(r.expression)), r) for r in fit.rules]
        facts = {
            "title": title,
            "higher": study.classes[turn],
            "auc": (abs(turn - auc), ranking.margin(self._everywhere)),
            "adds": (adds := max(fit.gain(rule), 0) / fit.loss),
            "problems": problems,
            "sites": sites if len(sites) <= _MOST_PARTS else sorted(sites)[:_MOST_PARTS],
            "classes": [
                (label, _quartiles(own), np.isfinite(own).sum(), np.isnan(own).mean())
                for label, members in self._classes(self._recorded)
                for own in [values[members]]
            ],
            "sensors": [
                (how, abs(turn - ranking.auc(own)), shift / (usual[2] - usual[0] or np.nan))
                for how, own in self._sensors()
                for shift in [_quartiles(values[own])[1] - usual[1]]
            ],
            "speed": ranking.correlation(self._ranking("mean(speed)")),
            "nearest": [
                (name(other.expression), r)
                for r, other in sorted(others, key=lambda pair: -abs(pair[0]))[:2]
            ],
        }
        worth = (adds + abs(auc - 0.5)) / (1 + bool(problems))
        return Note(word="measured", text=fill_template("measured", **facts), worth=worth)

    def score(
        self, rules: Sequence[Rule], others: Sequence[str], check: FailedChecks, name: Name
    ) -> Note:
        """How a set of rules does where it has not learned, and which `others` would add most."""
        study, fit = self.study, fit_points(rules, self.study)
        odds = left_out_odds(rules, study)
        ranking, whole = Ranking(odds, study), self._right(odds)
        means = pd.Series(odds).groupby(study.drive).transform("mean").to_numpy()
        without = [left_out_odds([r for r in rules if r is not one], study) for one in rules]
        figures = [(self._right(one), study.log_loss(one)) for one in without]
        loss, fitted = study.log_loss(odds), fit.loss
        gains = sorted(((fit.gain(self.rule(one)) / fitted, one) for one in others), reverse=True)
        sound = ((gain, name(one)) for gain, one in gains if gain > 0 and not check(self.rule(one)))
        parts = []
        for part, own, among in parts_of(study):
            classes = [(label, self._right(odds, members)) for label, members in self._classes(own)]
            parts.append((self._right(odds, own), part, ranking.auc(among), classes))
        facts = {
            "ids": [name(rule.expression) for rule in rules],
            "left_out": "site" if study.by_site else f"fifth of the {study.unit}s",
            "window": whole,
            "vehicle": self._right(means),
            "auc": ranking.auc(self._everywhere),
            "loss": loss,
            "sensors": [(how, self._right(odds, own)) for how, own in self._sensors()],
            "parts": sorted(parts)[:_MOST_PARTS],
            "without": [(right - whole, own / loss - 1) for right, own in figures],
            "additions": list(islice(sound, _ADDITIONS)),
        }
        return Note(word="scored", text=fill_template("scored", **facts), worth=whole)

    def look(self, where: str, rules: Sequence[Rule], name: Name) -> list[Note]:
        """The windows that `rules` get most wrong, in any class and sites that `where` names."""
        study, among = self.study, self._recorded.copy()
        for column in ("label", "site"):
            names = study.ids[column]
            words = f" {where.casefold().replace(',', ' ')} "
            if named := [one for one in names.dropna().unique() if f" {one} ".casefold() in words]:
                among &= names.isin(named).to_numpy()
        odds = left_out_odds(rules, study)
        wrong_first = np.argsort(np.where(study.positive, odds, -odds), kind="stable")
        ranked = study.ids.iloc[wrong_first[among[wrong_first]]]
        ranked = ranked.drop_duplicates(["recording", "vehicle"])
        turns = ranked.groupby(["site", "label"], observed=True, dropna=False).cumcount()
        notes = []
        for at in turns.sort_values(kind="stable").index[:_SHOWN]:
            values = {name(r.expression): self._ranking(r.expression).values[at] for r in rules}
            facts = {"ids": ranked.loc[at], "odds": odds[at], "first": study.classes[0]}
            window = excerpt(study.windows, at, _SECONDS)
            text = fill_template("looked", **facts, values=values, window=window)
            notes.append(Note(word="looked", text=text))
        return notes or [Note(word="refused", text=f"look: no window is of {where}")]

    def _classes(self, within: Bools) -> list[tuple[str, Bools]]:
        """Each class that is present `within`, with its windows there."""
        members = (within & self.study.positive, within & ~self.study.positive)
        return [(n, own) for n, own in zip(self.study.classes, members, strict=True) if own.any()]

    def _sensors(self) -> list[tuple[str, Bools]]:
        return [(how, self.study.sensor == sensor) for sensor, how in enumerate(SENSORS)]

    def _right(self, odds: Floats, within: Bools | None = None) -> float:
        """The balanced accuracy, over the classes that are present."""
        study = self.study
        right = (odds > 0) == study.positive
        classes = self._classes(self._everywhere if within is None else within)
        return float(np.mean([np.average(right, weights=study.weight * own) for _, own in classes]))


def _quartiles(values: Floats) -> list[float]:
    known = values[np.isfinite(values)]
    return np.quantile(known, [0.25, 0.5, 0.75]).tolist() if len(known) else [np.nan] * 3
