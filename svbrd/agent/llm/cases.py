"""The cases that go to a model as judge, each with its prompt. No label or id is in a prompt."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from svbrd.prompts.render import excerpt, fill_template, longest_fitting
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import Library
from svbrd.rules.scoring.figures import Verification
from svbrd.rules.scoring.scorecard import Verdicts, apply, per_vehicle, prior_odds
from svbrd.trajectories.arrays import Ints

_SURE = 0.75  # the cascade leaves a verdict to the scorecard from this probability up
_EXCERPT = 15.0  # s
_RESERVE = 1000  # tokens of the context, for the reply

Per = Literal["window", "vehicle"]
# How each rule did on the learning data, by its text. A built-in library may have none.
Verifications = Mapping[str, Verification]


@dataclass(frozen=True, eq=False)
class Cases:
    verdicts: Verdicts  # the scorecard's, for every case
    prompts: dict[int, str]  # for those that the model is asked about, by position


def cases_for(
    library: Library,
    measurer: Measurer,
    verifications: Verifications,
    *,
    only_unsure: bool,
    context_tokens: int,
    per: Per = "window",
    by_label: bool = False,
    share: float | None = None,
) -> Cases:
    """The scorecard's verdicts and the prompts. A scrap gets no prompt."""
    windows, each = measurer.windows, apply(library, measurer)
    verdicts = per_vehicle(each, by_label) if per == "vehicle" else each
    verdicts = verdicts.with_prior(prior_odds(share))
    members = _members(each.ids, verdicts.ids, by_label) if per == "vehicle" else None
    asked = ~verdicts.scrap & bool(library.entries)
    if only_unsure:
        asked &= (verdicts.doubt != "") | (np.abs(verdicts.p - 0.5) < _SURE - 0.5)
    odds, prompts = each.odds, {}
    for case in np.flatnonzero(asked).tolist():
        own = members[case] if members else np.array([case])
        own = own[windows.usable[own]]
        if not len(own):
            continue
        typical = int(own[np.argsort(odds[own], kind="stable")[len(own) // 2]])
        facts = {
            "library": library,
            "share": share,
            "windows": len(own),
            "doubt": verdicts.doubt[case],
            "results": _results(verdicts, case, measurer, own, verifications),
        }

        def write(detail: float, at: int = typical, facts: dict[str, Any] = facts) -> str:
            shown = excerpt(windows, at, _EXCERPT * detail)
            return fill_template("judge", **facts, detail=detail, window=shown)

        prompts[case] = longest_fitting(write, context_tokens, _RESERVE)
    return Cases(verdicts, prompts)


def _members(windows: pd.DataFrame, vehicles: pd.DataFrame, by_label: bool) -> list[Ints]:
    """The positions of each vehicle's windows."""
    keys = ["recording", "vehicle", *["label"] * by_label]
    cases = pd.MultiIndex.from_frame(vehicles[keys])
    case = cases.get_indexer(pd.MultiIndex.from_frame(windows[keys]))
    return np.split(np.argsort(case, kind="stable"), np.cumsum(np.bincount(case))[:-1])


def _results(
    verdicts: Verdicts, case: int, measurer: Measurer, windows: Ints, verifications: Verifications
) -> list[dict[str, Any]]:
    results, classes = [], verdicts.library.classes
    for row, rule in enumerate(verdicts.library.rules):
        check, fired = verifications.get(rule.text), verdicts.outcomes[row, case]
        measured = []
        for node in rule.trees[0].measures:
            values = measurer.value(node)[windows]
            known = np.sort(values[~np.isnan(values)])
            typical = check.figures.typical.get(node.text) if check else None
            middle = known[len(known) // 2] if len(known) else None
            measured.append((middle, typical and [typical.get(name) for name in classes]))
        results.append(
            {
                "rule": rule,
                "fired": None if np.isnan(fired) else fired,
                "points": verdicts.points[row, case],
                "confidence": check.confidence if check else None,
                "measured": measured,
            }
        )
    return results
