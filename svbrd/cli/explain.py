from pathlib import Path
from typing import Annotated

from typer import Option

import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.explanation import show_explanation
from svbrd.ui.terminal.output import err, out, print_json, progress_bars


def command(
    data: options.Data,
    vehicle: Annotated[str | None, Option("--vehicle", help="The vehicle's id.")] = None,
    recording: Annotated[
        str | None, Option("--recording", help="Its recording, if several have that id.")
    ] = None,
    at: Annotated[
        float | None, Option("--at", metavar="SECONDS", help="Only the window at this time.")
    ] = None,
    plot: Annotated[
        Path | None, Option("--plot", help="Draw signals and points to a PNG, SVG or PDF file.")
    ] = None,
    force: options.Force = False,
    db: options.Db = options.DEFAULT_DB,
    library: options.Library = None,
    av_share: Annotated[
        float | None, Option(help="The AVs' share of this traffic, as given to classify.")
    ] = None,
    as_json: options.Json = False,
    scene: options.Scene = None,
    columns: options.Columns = None,
) -> None:
    """Show one vehicle's verdict, its main reasons, and each rule's value and points."""
    from svbrd.trajectories.source import data_files

    source = svbrd.Source(data, scene, None, columns)
    if plot:
        from svbrd.ui.explanation_plot import check_plot

        check_plot(plot, force, data_files(source))
    with progress_bars() as progress:
        told = svbrd.explain(
            source,
            vehicle,
            recording=recording,
            at=at,
            db=db,
            library=library,
            av_share=av_share,
            progress=progress,
        )
    if plot:
        svbrd.plot_explanation(told, plot, force=force)
    if as_json:
        print_json(told.as_dict())
    else:
        show_explanation(told)
    if plot:
        (err if as_json else out).print(f"Wrote {plot}.", soft_wrap=True)
