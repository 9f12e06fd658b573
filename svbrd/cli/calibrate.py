from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.output import print_json, progress_bars
from svbrd.ui.terminal.verdicts import show_calibration


def command(
    data: Annotated[list[Path], Argument(metavar="DATA", help="Local traffic known to be human.")],
    db: options.Db = options.DEFAULT_DB,
    library: options.Library = None,
    false_alarms: Annotated[
        float, Option(help="The share of human vehicles that may be called AV.")
    ] = 0.05,
    as_json: options.Json = False,
    scene: options.Scene = None,
    labels: options.Labels = None,
    columns: options.Columns = None,
) -> None:
    """Take a library to a new road: hold its false alarms there at a stated rate."""
    with progress_bars() as progress:
        done = svbrd.calibrate(
            svbrd.Source(data, scene, labels, columns),
            db=db,
            library=library,
            false_alarms=false_alarms,
            progress=progress,
        )
    if as_json:
        print_json(done)
    else:
        show_calibration(done)
