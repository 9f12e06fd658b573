"""`svbrd render`"""

import math
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from svbrd.cli import options, pages
from svbrd.ui.terminal.output import fail, out, progress_bars
from svbrd.ui.terminal.verdicts import show_trust


def command(
    tracks: Annotated[
        Path,
        Argument(
            metavar="DIR", help="The --out folder of `svbrd extract`, or a tracks file in it."
        ),
    ],
    clips: pages.Clips = None,
    folder: Annotated[
        Path | None, Option("--out", help="The folder to write to. Default: DIR.")
    ] = None,
    db: Annotated[
        Path | None,
        Option(help="The rules database, for verdicts. Default: rules.db, if it exists."),
    ] = None,
    library: options.Library = None,
    verdicts: Annotated[bool, Option(help="Draw the library's verdicts.")] = True,
    start: Annotated[float, Option(metavar="SECONDS", help="Begin this far into each clip.")] = 0,
    end: Annotated[float | None, Option(metavar="SECONDS", help="Stop here.")] = None,
    units: Annotated[Literal["km/h", "mph", "m/s"], Option(help="Of speed.")] = "km/h",
    video: Annotated[bool, Option(help="Write the video as well as the plot.")] = True,
    force: options.Force = False,
) -> None:
    """Draw boxes, speeds, lanes, signals and verdicts on the video, and plot the tracks."""
    from svbrd.ui.render.clips import render

    if db is None and options.DEFAULT_DB.is_file():
        db = options.DEFAULT_DB
    with progress_bars() as progress:
        done = render(
            tracks,
            clips=clips or (),
            out=folder,
            db=db if verdicts else None,
            library=library if verdicts else None,
            start=start,
            end=math.inf if end is None else end,
            units=units,
            video=video,
            force=force,
            progress=progress,
        )
    for clip in done:
        written = " and ".join(str(path) for path in (clip.video, clip.plot) if path)
        alone = video and not clip.video and not clip.error
        if written:
            out.print(f"Wrote {written}.{' The clip has no video.' * alone}", soft_wrap=True)
        if clip.error:
            fail(clip.error)
    show_trust([clip.verdicts for clip in done if clip.verdicts is not None])
    if verdicts and db is None and library is None:
        out.print("There are no verdicts, because there is no rules.db here. Name one with --db.")
    if any(clip.error for clip in done):
        raise Exit(1)
