"""Showing what `classify` and `share` found."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from svbrd.ui.terminal.output import err, out, table
from svbrd.wording import percent

if TYPE_CHECKING:
    import pandas as pd

    from svbrd.eval.share import Share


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
