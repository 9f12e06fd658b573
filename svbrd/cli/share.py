from pathlib import Path
from typing import Annotated

from typer import Option

import svbrd
from svbrd.cli import options
from svbrd.errors import InputError
from svbrd.ui.terminal.output import print_json, progress_bars
from svbrd.ui.terminal.verdicts import show_share


def command(
    data: options.Data,
    db: options.Db = options.DEFAULT_DB,
    library: options.Library = None,
    labelled: Annotated[
        list[Path] | None,
        Option(
            metavar="DATA",
            help="Labelled trajectories to measure the error rates on, read as DATA is. "
            "Repeatable. Default: those at the library's left-out sites, or on its held-out data.",
        ),
    ] = None,
    new_data: options.NewData = False,
    as_json: options.Json = False,
    scene: options.Scene = None,
    labels: options.Labels = None,
    columns: options.Columns = None,
) -> None:
    """Estimate the AV share of unlabelled traffic, corrected for the library's errors."""
    if labels and not labelled:
        raise InputError("--labels names the labels of the --labelled data, and there is none.")
    with progress_bars() as progress:
        found = svbrd.share(
            svbrd.Source(data, scene, None, columns),
            db=db,
            library=library,
            labelled=svbrd.Source(labelled, scene, labels, columns) if labelled else None,
            new_data=new_data,
            progress=progress,
        )
    if as_json:
        print_json(found)
    else:
        show_share(found)
