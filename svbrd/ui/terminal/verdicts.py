"""Showing what `classify` and `share` found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Group
from rich.padding import Padding

from svbrd.ui.terminal.output import err, out, table
from svbrd.wording import counted, percent, percent_range

if TYPE_CHECKING:
    import pandas as pd

    from svbrd.eval.share import Share
    from svbrd.rules.scoring.calibration import Calibration


def show_verdicts(verdicts: pd.DataFrame, per: str, to: Path) -> None:
    for note in verdicts.attrs["notes"]:
        err.print(note, style="yellow", soft_wrap=True)
    counts = ", ".join(f"{n:,} {name}" for name, n in verdicts["verdict"].value_counts().items())
    simulated = " The data or the library is simulated." if verdicts.attrs["simulated"] else ""
    out.print(f"Wrote {len(verdicts):,} {per}s to {to}: {counts}.{simulated}", soft_wrap=True)
    show_trust([verdicts])


def show_trust(runs: Sequence[pd.DataFrame]) -> None:
    """Why verdicts of these tables from `classify` are unknown, and how far to trust the others."""
    reasons = Counter[str]()
    for own in runs:
        lines = own["evidence"][own["verdict"] == "unknown"]
        reasons.update(lines.str.replace("(?s)[;:].*", "", regex=True).tolist())
    for reason, count in reasons.most_common():
        out.print(f"  {count:,} unknown: {reason}")
    if trust := dict.fromkeys(line for own in runs for line in own.attrs["trust"]):
        _section("How far to trust this run", trust)


def show_share(found: Share) -> None:
    simulated = " The data or the library is SIMULATED." if found.simulated else ""
    what = f"{found.label} share of {counted(found.vehicles, 'vehicle')}"
    if found.share is not None and found.interval:
        estimate = f"{found.share:.0%} (95% interval {_span(found.interval)})"
        out.print(f"{what}: {estimate}.{simulated}", style="bold")
        if found.counted is not None:
            out.print(f"Counting verdicts, with no correction, would give {found.counted:.0%}.")
    else:
        out.print(f"{what}: no estimate.{simulated}", style="bold")
        most = f" It is at most {found.interval[1]:.0%}." if found.interval else ""
        out.print(found.reason + most)
    if found.unjudged and found.judged_interval:
        out.print(
            f"Among the {found.judged:,} that it can judge, the interval is "
            f"{_span(found.judged_interval)}. The others may be anything:"
        )
    for reason, count in found.unjudged.items():
        out.print(f"  {count:,}: {reason}")
    if found.learned_from:
        out.print(
            f"Left out {found.learned_from:,} vehicles that the library learned from, by their "
            "motion or their recording's name."
        )
    rates = table(
        *("True class", ">Windows wrong", ">95% interval", ">Vehicles", ">Recordings or sites"),
        title=f"\nError rates, from the {found.measured_on}",
    )
    for own in found.errors:
        counts = f"{own.vehicles:,}", f"{own.recordings:,}"
        rates.add_row(own.label, percent(own.rate), _span(own.interval), *counts)
    if found.errors:
        out.print(rates)
    if found.notes:
        _section("About the labelled data", found.notes)


def show_calibration(done: Calibration) -> None:
    first, second = done.classes
    out.print(
        f"Library {done.library} is active. It calls {done.alarms:,} of these {done.vehicles:,} "
        f"{second} vehicles {first}; before, {done.alarms_before:,}.",
        style="bold",
    )
    for reason, count in done.unjudged.items():
        out.print(f"  {count:,} more were not used: {reason}")
    out.print(
        f"With --per vehicle, it calls at most {done.false_alarms * 100:g}% of such {second} "
        f"vehicles {first}, on average over samples like this one. From this sample, the true rate "
        f"is {percent_range(done.interval)} (90% interval). That level needs {done.needed:,} "
        f"vehicles; {done.advised:,} would hold the rate to within half of it."
    )
    _section("Not guaranteed", done.caveats)


def _section(title: str, lines: Iterable[str]) -> None:
    out.print(f"\n{title}", style="bold")
    out.print(Padding.indent(Group(*lines), 2))


def _span(interval: tuple[float, float]) -> str:
    return f"{interval[0]:.0%} to {interval[1]:.0%}"
