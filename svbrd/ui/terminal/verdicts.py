"""Showing what `classify`, `explain` and `share` found."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from svbrd.trajectories.signals import SIGNALS
from svbrd.ui.terminal.output import err, out, show_table, table
from svbrd.wording import amount, percent

if TYPE_CHECKING:
    import pandas as pd

    from svbrd.eval.share import Share
    from svbrd.rules.scoring.explanation import Explanation, RuleResult

_ORDER = ("fired", "silent", "did not apply")


def show_verdicts(verdicts: pd.DataFrame, per: str, to: Path) -> None:
    for note in verdicts.attrs["notes"]:
        err.print(note, style="yellow", soft_wrap=True)
    counts = ", ".join(f"{n:,} {name}" for name, n in verdicts["verdict"].value_counts().items())
    simulated = " The data or the library is simulated." if verdicts.attrs["simulated"] else ""
    out.print(f"Wrote {len(verdicts):,} {per}s to {to}: {counts}.{simulated}", soft_wrap=True)
    reasons = verdicts["evidence"][verdicts["verdict"] == "unknown"].str.split("[;:]", n=1).str[0]
    for reason, count in reasons.value_counts().items():
        out.print(f"  {count:,} unknown: {reason}")


def show_share(found: Share, measured_on: str) -> None:
    simulated = " The data or the library is SIMULATED." if found.simulated else ""
    out.print(
        f"{found.label} share of {found.vehicles:,} vehicles: {found.share:.0%} "
        f"(95% interval {_span(found.interval)}).{simulated}",
        style="bold",
    )
    out.print(f"Counting verdicts, with no correction, would give {found.counted:.0%}.")
    if found.unjudged:
        out.print(
            f"Among the {found.judged:,} with a verdict the interval is "
            f"{_span(found.judged_interval)}. The wider one allows the others to be anything:"
        )
        for reason, count in found.unjudged.items():
            out.print(f"  {count:,}: {reason}")
    if found.learned_from:
        out.print(f"Left out {found.learned_from:,} vehicles that the library learned from.")
    rates = table(
        *("True class", ">Windows wrong", ">95% interval", ">Vehicles", ">Recordings"),
        title=f"\nError rates, from the {measured_on} data",
    )
    for own in found.errors:
        counts = f"{own.vehicles:,}", f"{own.recordings:,}"
        rates.add_row(own.label, percent(own.rate), _span(own.interval), *counts)
    out.print(rates)


def _span(interval: tuple[float, float]) -> str:
    return f"{interval[0]:.0%} to {interval[1]:.0%}"


def show_explanation(told: Explanation) -> None:
    for show in (_show_votes, _show_signals, _show_verdict):
        show(told)


def _show_votes(told: Explanation) -> None:
    span = f"{told.t_start:g} to {told.t_end:g} s"
    simulated = " (SIMULATED data or library)" * told.simulated
    out.print(f"Vehicle {told.vehicle} of {told.recording}, {span}{simulated}", style="bold")
    several = len(told.windows) > 1
    if several:
        counted = f"{told.windows['counted'].sum()} of its {len(told.windows)} windows count"
        out.print(f"{counted}. Values are medians over them; --at shows one window.")
    votes = sorted(told.votes, key=lambda vote: (_ORDER.index(vote.outcome), -abs(vote.points)))
    rows = [_row(vote, several) for vote in votes]
    rows.append(("", "base", "", f"{told.base:+.2f}"))
    if told.prior:
        rows.append(("", "the share that you gave", "", f"{told.prior:+.2f}"))
    rows.append(("", f"sum: log-odds of {told.library.classes[0]}", "", f"{told.log_odds:+.2f}"))
    show_table(("Id", "Rule, and what was measured", "Outcome", ">Points"), rows)


def _row(vote: RuleResult, several: bool) -> tuple[str, ...]:
    lines = [vote.rule.meaning]
    for one in vote.measures:
        if one.value is not None:
            typical = ", ".join(f"{name} {amount(value)}" for name, value in one.typical.items())
            value = f"{one.value:.4g} {one.unit}".strip()
            lines.append(
                f"  {one.measure} = {value}" + (f"  (typical {typical})" if typical else "")
            )
    if not vote.applied:
        return vote.rule.id, "\n".join([*lines, f"  {vote.why_not}"]), "not applied", "0"
    count = vote.fired if vote.outcome == "fired" else vote.applied - vote.fired
    outcome = vote.outcome + f"\n{count} of {vote.applied}" * several
    return vote.rule.id, "\n".join(lines), outcome, f"{vote.points:+.2f}"


def _show_signals(told: Explanation) -> None:
    from svbrd.ui.terminal.charts import sparkline

    t = told.signals["t"].to_numpy()
    for name in told.signals.columns[1:]:
        values = told.signals[name]
        if SIGNALS[name].kind != "category" and values.notna().any():
            line = sparkline(t, values.to_numpy(float), min(out.width - 42, 100))
            reach = f"{amount(values.min())} to {amount(values.max(), SIGNALS[name].unit)}"
            out.print(f"{name:<18} {line} {reach}", no_wrap=True, overflow="ellipsis")


def _show_verdict(told: Explanation) -> None:
    formula = f"1 / (1 + exp({-told.log_odds + 0.0:.2f}))"
    p = f"{told.library.probability_name} = {formula} = {told.p:.3f}"
    doubt = f" ({told.doubt})" if told.doubt else ""
    label = f" The data labels it {told.label}." if told.label else ""
    out.print(f"\nVerdict: {told.verdict}{doubt}. {p}.{label}", style="bold")
