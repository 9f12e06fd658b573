from pathlib import Path
from typing import Annotated

from typer import Option

import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.output import print_json, progress_bars

_RISK = "Collision risk"


def command(
    data: options.Data,
    to: Annotated[
        Path | None, Option("--out", help="A CSV file for each driver's style and risk.")
    ] = None,
    tracks_out: Annotated[
        Path | None,
        Option(help="A file for the tracks with a 'style' column, which discover can learn."),
    ] = None,
    force: options.Force = False,
    compare: Annotated[
        bool, Option(help="Score rules and other methods at recognising the styles.")
    ] = True,
    as_json: options.Json = False,
    seed: options.Seed = 0,
    thw: Annotated[
        float, Option(help="A headway under this many seconds is a risk.", rich_help_panel=_RISK)
    ] = 2.0,
    ittc: Annotated[
        float,
        Option(help="An inverse time to collision (1/s) over this is one.", rich_help_panel=_RISK),
    ] = 0.28,
    braking: Annotated[
        float, Option(help="Emergency braking in g, for MMTC.", rich_help_panel=_RISK)
    ] = 0.7,
    scene: options.Scene = None,
    columns: options.Columns = None,
) -> None:
    """Call each driver normal or aggressive, and compare methods that recognise which."""
    with progress_bars() as progress:
        styles = svbrd.style(
            svbrd.Source(data, scene, None, columns),
            out=to,
            tracks_out=tracks_out,
            force=force,
            compare=compare,
            thw=thw,
            ittc=ittc,
            braking=braking,
            seed=seed,
            progress=progress,
        )
    if as_json:
        print_json(styles)
    else:
        from svbrd.ui.terminal.comparisons import show_styles  # slow to import

        show_styles(styles, to, tracks_out)
