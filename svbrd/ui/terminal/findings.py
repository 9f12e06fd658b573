"""Showing what `compare` found."""

from pathlib import Path

from rich.text import Text

from svbrd.eval.findings import words
from svbrd.eval.findings.results import Finding, Findings
from svbrd.rules.behaviour import DIMENSIONS
from svbrd.ui.terminal.output import out, show_text_table, table


def show_findings(findings: Findings, report: Path | None) -> None:
    compared = [own for own in findings.measures if own.typical]
    if opening := findings.answer or ("" if findings.chosen else words.gist(findings)):
        out.print(opening, "", style="bold", sep="\n")
    out.print(f"{findings.summary} {words.paper_summary(findings)}".strip())
    if findings.chosen:
        for own in findings.measures:
            _show_finding(findings, own)
    elif compared:
        parts = [words.dimension_table(findings, name) for name in DIMENSIONS]
        shown = table(*parts[0].headers)
        shown.padding, shown.show_edge = 0, False
        for part in (part for part in parts if part.rows):
            shown.add_row(Text(part.title, "bold underline"))
            for row in part.rows:
                shown.add_row(*row, style="bold" * row[-1].endswith("higher"))
            shown.add_section()
        out.print("", shown)
        if paper := words.paper_table(findings):
            show_text_table(paper)
    else:
        out.print(*dict.fromkeys(f"Cannot tell: {m.reason}." for m in findings.measures), sep="\n")
    method = [words.method_note(findings)] if compared else []
    out.print("", *method, *findings.notes, sep="\n", style="dim")
    if report:
        out.print(f"Wrote {report}, with its tables and figures beside it.", soft_wrap=True)
    if compared and findings.chosen:
        proven = [own for own in compared if own.higher]
        out.print("\nTo add as a rule:" if proven else "\nTo add as a rule all the same:")
        for own in proven or compared:
            out.print(words.add_command(own, findings.classes), soft_wrap=True)
    elif compared and not report:
        out.print("For one behaviour, add --measure NAME; for a memo, --report memo.html.")


def _show_finding(findings: Findings, own: Finding) -> None:
    out.print(f"\n{own.statement}", style="bold")
    out.print(*filter(None, [words.figures_of(own, own.unit), own.sentence]), sep="\n")
    out.print(own.expression, style="dim", soft_wrap=True)
    if len(own.sites) > 1:
        part = words.site_table(findings, own)
        out.print(table(*part.headers, rows=part.rows))
