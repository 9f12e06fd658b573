"""Showing what `evaluate` and `style` found."""

import shlex
from pathlib import Path

from svbrd.eval import tables
from svbrd.eval.report.evaluation import report_files
from svbrd.eval.results import Evaluation
from svbrd.eval.style.results import Styles, style_tables
from svbrd.ui.terminal.output import out, show_text_table


def show_evaluation(result: Evaluation, by_fold: bool, report: Path | None) -> None:
    out.print(result.headline())
    show_text_table(tables.summary(result), tables.remarks(result))
    if by_fold:
        show_text_table(tables.by_fold(result))
    for _, own, lines in tables.of_experiments(result.experiments):
        show_text_table(own, lines)
    for line in tables.skips(result.experiments.skipped):
        out.print(f"\n{line}")
    if report:
        page, *beside = report_files(report)
        out.print(f"\nWrote {page}, with {', '.join(p.name for p in beside)}.", soft_wrap=True)


def show_styles(styles: Styles, to: Path | None, tracks_out: Path | None) -> None:
    for own in style_tables(styles):
        show_text_table(own)
    out.print("", *styles.notes, *tables.skips(styles.skipped), sep="\n")
    if to:
        out.print(f"Wrote {len(styles.drivers):,} drivers to {to}.", soft_wrap=True)
    if tracks_out:
        learn = shlex.join(["svbrd", "discover", str(tracks_out), "--label", "style"])
        out.print(f"Wrote the tracks. Next: {learn} --window pass", soft_wrap=True)
    if not to and not tracks_out:
        out.print("To write each driver's style, add: --out styles.csv --no-compare")
