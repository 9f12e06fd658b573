from pathlib import Path
from typing import Annotated

from typer import Option

import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.output import print_json, progress_bars


def command(
    data: options.Data,
    measures: Annotated[
        list[str] | None,
        Option(
            "--measure",
            metavar="EXPR|NAME",
            help="Compare this expression or behaviour, and not the whole vocabulary. Repeatable.",
        ),
    ] = None,
    ask: Annotated[
        str | None,
        Option(metavar="TEXT", help="A question, for which a model chooses the measures."),
    ] = None,
    report: Annotated[
        Path | None,
        Option(
            metavar="FILE.html", help="Write a memo, with its tables as CSV and figures as SVG."
        ),
    ] = None,
    force: options.Force = False,
    window: Annotated[
        str | None,
        Option(
            metavar="SECONDS|pass",
            help="What gives one value. Default: pass for short tracks, 30 for long ones.",
        ),
    ] = None,
    label: Annotated[str, Option(help="The two-valued column whose classes to compare.")] = "label",
    same_instrument: options.SameInstrument = False,
    as_json: options.Json = False,
    db: Annotated[
        Path, Option(help="Where your own behaviours are, if --measure names one.")
    ] = options.DEFAULT_DB,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    scene: options.Scene = None,
    labels: options.Labels = None,
    columns: options.Columns = None,
) -> None:
    """Show how AVs and people drive differently in this data. Nothing is stored."""
    from svbrd.ui.terminal.findings import show_findings

    with progress_bars() as progress:
        findings = svbrd.compare(
            svbrd.Source(data, scene, labels, columns),
            measures=measures or (),
            ask=ask,
            window=window,
            label=label,
            same_instrument=same_instrument,
            report=report,
            force=force,
            db=db,
            model=model,
            base_url=base_url,
            progress=progress,
        )
    return print_json(findings) if as_json else show_findings(findings, report)
