import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.output import out as console
from svbrd.ui.terminal.output import progress_bars


def command(
    name: Annotated[Literal["openacc"], Argument(help="The data set.")],
    out: Annotated[Path, Option("--out", help="The Parquet file to write.")] = Path(
        "openacc.parquet"
    ),
    url: Annotated[str | None, Option("--url", help="A mirror of the publisher's folder.")] = None,
    force: options.Force = False,
) -> None:
    """Download the benchmark: 41 OpenACC runs, labelled and assigned to their folds."""
    from svbrd.eval.benchmark import CREDIT

    with progress_bars() as progress:
        table = svbrd.fetch_openacc(out, url, progress, force=force)
    recordings = table["recording"].nunique()
    console.print(f"Wrote {len(table):,} rows of {recordings} recordings to {out}.", soft_wrap=True)
    console.print(CREDIT, style="dim")
    console.print(f"Next: svbrd evaluate {shlex.quote(str(out))} --folds fold", soft_wrap=True)
