from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.output import err, pausing_bars
from svbrd.ui.terminal.verdicts import show_verdicts


def command(
    data: options.Data,
    to: Annotated[Path, Option("--out", help="The CSV file to write.")],
    force: options.Force = False,
    db: options.Db = options.DEFAULT_DB,
    library: options.Library = None,
    per: Annotated[Literal["window", "vehicle"], Option(help="What gets a verdict.")] = "window",
    av_share: Annotated[
        float | None, Option(help="The AVs' share of this traffic, if known. Default: equal odds.")
    ] = None,
    judge: Annotated[
        Literal["scorecard", "llm", "cascade"],
        Option(help="Who decides. cascade asks the model only where the scorecard is unsure."),
    ] = "scorecard",
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    concurrency: Annotated[int, Option(help="Calls to the model at one time.")] = 4,
    yes: Annotated[bool, Option("--yes", help="Do not ask before a large batch of calls.")] = False,
    scene: options.Scene = None,
    columns: options.Columns = None,
) -> None:
    """Give each window or vehicle a verdict, with the rules behind it."""
    with pausing_bars(ask=not yes) as (progress, announce):
        try:
            verdicts = svbrd.classify(
                svbrd.Source(data, scene, None, columns),
                out=to,
                force=force,
                db=db,
                library=library,
                per=per,
                av_share=av_share,
                judge=judge,
                model=model,
                base_url=base_url,
                concurrency=concurrency,
                announce=announce,
                progress=progress,
            )
        except KeyboardInterrupt:
            if judge != "scorecard":
                err.print("Interrupted. The same command goes on from the verdicts given so far.")
            raise
    show_verdicts(verdicts, per, to)
