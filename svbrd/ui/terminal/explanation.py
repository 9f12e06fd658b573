"""Showing one verdict: first the verdict and its main reasons, then every rule."""

from __future__ import annotations

from typing import TYPE_CHECKING

from svbrd.trajectories.signals import SIGNALS
from svbrd.ui.terminal.output import out, show_table
from svbrd.wording import amount

if TYPE_CHECKING:
    from svbrd.rules.scoring.explanation import Explanation, RuleResult


def show_explanation(told: Explanation) -> None:
    out.print(told.headline(), style="bold")
    for number, vote in enumerate(told.reasons, 1):
        out.print(f"{number}. {vote.finding}.")
        out.print(f"   {vote.rule.sentence}", style="dim")
    if told.label:
        out.print(f"The data labels it {told.label}.")
    _show_votes(told)
    _show_signals(told)


def _show_votes(told: Explanation) -> None:
    first, second = told.library.classes
    out.print(f"\nPoints above zero speak for {first}, and those below for {second}.")
    if len(told.windows) > 1:
        counted = f"{told.windows['counted'].sum()} of its {len(told.windows)} windows count"
        out.print(f"{counted}. Values are medians; --at shows one window.")
    votes = sorted(told.votes, key=lambda vote: (not vote.applied, -abs(vote.points)))
    rows = [*map(_row, votes), ("", "base", "", f"{told.base:+.2f}")]
    if round(told.caution, 2):
        rows.append(("", "caution: points count for less", "", f"{told.caution:+.2f}"))
    if told.prior:
        rows.append(("", "the share that you gave", "", f"{told.prior:+.2f}"))
    rows.append(("", f"sum: log-odds of {first}", "", f"{told.log_odds:+.2f}"))
    show_table(("Id", "Behaviour", "Measured", ">Points"), rows)
    formula = f"1 / (1 + exp({-told.log_odds + 0.0:.2f}))"
    if told.p is not None:
        out.print(f"{told.library.probability_name} = {formula} = {told.p:.3f}")
    out.print("For a rule's bands and formula: svbrd rules show ID\n", style="dim")


def _row(vote: RuleResult) -> tuple[str, ...]:
    if not vote.applied:
        return vote.rule.id, vote.rule.name, f"not applied: {vote.why_not}", "0"
    return vote.rule.id, vote.rule.name, vote.measured, f"{vote.points:+.2f}"


def _show_signals(told: Explanation) -> None:
    from svbrd.ui.terminal.charts import sparkline

    t = told.signals["t"].to_numpy()
    for name in told.signals.columns[1:]:
        values = told.signals[name]
        if SIGNALS[name].kind != "category" and values.notna().any():
            line = sparkline(t, values.to_numpy(float), min(out.width - 42, 100))
            reach = f"{amount(values.min())} to {amount(values.max(), SIGNALS[name].unit)}"
            out.print(f"{name:<18} {line} {reach}", no_wrap=True, overflow="ellipsis")
