"""Showing what `evaluate` and `style` found."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from svbrd.ui.terminal.output import out, table

if TYPE_CHECKING:
    from svbrd.eval.results import Evaluation
    from svbrd.eval.style.results import Styles
    from svbrd.eval.tables import TextTable


def show_evaluation(result: Evaluation, by_fold: bool, report: Path | None) -> None:
    from svbrd.eval import tables
    from svbrd.eval.report.evaluation import report_files

    out.print(result.headline())
    show_sheet(tables.summary(result), tables.remarks(result))
    if by_fold:
        show_sheet(tables.by_fold(result))
    for _, own, lines in tables.of_experiments(result.experiments):
        show_sheet(own, lines)
    for line in tables.skips(result.experiments.skipped):
        out.print(f"\n{line}")
    if report:
        page, *beside = report_files(report)
        out.print(f"\nWrote {page}, with {', '.join(p.name for p in beside)}.", soft_wrap=True)


def show_styles(styles: Styles, to: Path | None, tracks_out: Path | None) -> None:
    from svbrd.eval.style.results import style_tables
    from svbrd.eval.tables import skips

    for own in style_tables(styles):
        show_sheet(own)
    out.print("", *styles.notes, *skips(styles.skipped), sep="\n")
    if to:
        out.print(f"Wrote {len(styles.drivers):,} drivers to {to}.", soft_wrap=True)
    if tracks_out:
        learn = shlex.join(["svbrd", "discover", str(tracks_out), "--label", "style"])
        out.print(f"Wrote the tracks. Next: {learn} --window pass", soft_wrap=True)
    if not to and not tracks_out:
        out.print("To write each driver's style, add: --out styles.csv --no-compare")


def show_sheet(text: TextTable, lines: Sequence[str] = ()) -> None:
    shown = table(*text.headers, rows=text.rows)
    if out.measure(shown).maximum >= out.width:  # rather tight than with figures broken in two
        shown.padding, shown.show_edge = 0, False
    out.print(f"\n{text.title}", style="bold")
    out.print(shown)
    if text.caption:
        out.print(text.caption, style="dim")
    for line in lines:
        out.print(line)
