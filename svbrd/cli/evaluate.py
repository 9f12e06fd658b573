from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.output import err, log_progress, pausing_bars, print_json


def command(
    data: options.Data,
    db: options.Db = options.DEFAULT_DB,
    library: options.Library = None,
    folds: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Hold out each value of this column in turn, and discover rules anew each time. "
            "Uses no database.",
        ),
    ] = None,
    window: options.Window = None,
    baselines: Annotated[
        str,
        Option(
            metavar="NAMES|all|none",
            help="Methods to compare with, parted by commas: lr dt rf lstm, idm ovm svm knn frnn "
            "rf-cf lstm-cf calm, lightgbm ebm figs optbinning.",
        ),
    ] = "lr,dt,rf",
    report: Annotated[
        Path | None,
        Option(
            metavar="FILE.html", help="Write a page, with its tables beside it as CSV and JSON."
        ),
    ] = None,
    force: options.Force = False,
    experiments: Annotated[
        str | None,
        Option(
            metavar="NAMES|all|none",
            help="Any of ablations, sites, sweep and leakage; each repeats the learning. "
            "Default: all with --baselines all --report, and otherwise none.",
        ),
    ] = None,
    networks: Annotated[
        Literal["small", "paper"],
        Option(help="The LSTMs' sizes: for a laptop, or as published, which takes many hours."),
    ] = "small",
    as_json: options.Json = False,
    seed: options.Seed = 0,
    label: Annotated[
        str | None,
        Option(help="The two-valued column to score. Default: the library's, or 'label'."),
    ] = None,
    same_instrument: options.SameInstrument = False,
    new_data: options.NewData = False,
    proposer: options.Proposer = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    judge: Annotated[
        str, Option(metavar="NAMES|all", help="Also score the model as judge: llm, cascade.")
    ] = "scorecard",
    concurrency: Annotated[int, Option(help="Calls to the judge at one time.")] = 4,
    yes: Annotated[bool, Option("--yes", help="Do not ask before a large batch of calls.")] = False,
    scene: options.Scene = None,
    labels: options.Labels = None,
    columns: options.Columns = None,
) -> None:
    """Score the rules beside other methods, on recordings that none of them learned from."""
    with pausing_bars(ask=not yes) as (progress, announce):
        result = svbrd.evaluate(
            svbrd.Source(data, scene, labels, columns),
            db=db,
            library=library,
            folds=folds,
            window=window,
            baselines=baselines,
            experiments=experiments,
            report=report,
            force=force,
            networks=networks,
            judge=judge,
            seed=seed,
            label=label,
            same_instrument=same_instrument,
            new_data=new_data,
            proposer=proposer,
            model=model,
            base_url=base_url,
            concurrency=concurrency,
            announce=announce,
            progress=progress if err.is_terminal else log_progress,
        )
    if as_json:
        print_json(result)
    else:
        from svbrd.ui.terminal.comparisons import show_evaluation  # slow to import

        show_evaluation(result, bool(folds), report)
