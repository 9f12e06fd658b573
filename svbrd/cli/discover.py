from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.output import err, out, print_json, progress_bars
from svbrd.ui.terminal.sessions import show_result, show_step

_LIMITS = "Limits"


def command(
    data: Annotated[
        list[Path] | None,
        Argument(metavar="DATA", help="Labelled trajectory files or folders.", show_default=False),
    ] = None,
    db: options.Db = options.DEFAULT_DB,
    window: options.Window = None,
    test_share: Annotated[
        float, Option(help="Share of recordings held out for the test; 0 learns from all.")
    ] = 0.25,
    seed: options.Seed = 0,
    proposer: options.Proposer = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    label: options.Label = "label",
    start: Annotated[
        str | None,
        Option(metavar="NUMBER|NAME|FILE", help="A library whose rules are tried first."),
    ] = None,
    simple: Annotated[
        bool, Option("--simple", help="Give each rule one threshold, and not up to three.")
    ] = False,
    same_instrument: options.SameInstrument = False,
    resume: Annotated[
        bool, Option("--resume", help="Go on with an interrupted session, under its own settings.")
    ] = False,
    as_json: options.Json = False,
    max_rounds: Annotated[int, Option(help="Rounds of discovery.", rich_help_panel=_LIMITS)] = 4,
    max_calls: Annotated[int, Option(help="Calls to a model.", rich_help_panel=_LIMITS)] = 40,
    max_tokens: Annotated[int, Option(help="A model's tokens.", rich_help_panel=_LIMITS)] = 500_000,
    scene: options.Scene = None,
    labels: options.Labels = None,
    columns: options.Columns = None,
) -> None:
    """Find and verify rules on labelled trajectories, and store them as the active library."""
    try:
        with progress_bars() as progress:
            found = svbrd.discover(
                svbrd.Source(data, scene, labels, columns) if data else None,
                db=db,
                window=window,
                test_share=test_share,
                seed=seed,
                proposer=proposer,
                model=model,
                base_url=base_url,
                label=label,
                start=start,
                simple=simple,
                same_instrument=same_instrument,
                max_rounds=max_rounds,
                max_calls=max_calls,
                max_tokens=max_tokens,
                resume=resume,
                listener=show_step,
                progress=progress,
            )
    except KeyboardInterrupt:
        err.print("Interrupted. To go on, run the same command with --resume.")
        raise
    if as_json:
        print_json(found)
        return
    show_result(found)
    if found.library.entries:
        classify = options.command_line(db, "classify", "NEW_DATA", "--out", "verdicts.csv")
        out.print(f"\nNext: {options.command_line(db, 'review')}\n  or: {classify}", soft_wrap=True)
