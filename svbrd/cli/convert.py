from pathlib import Path
from typing import Annotated

from typer import Option

import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.output import out as console


def command(
    data: options.Data,
    out: Annotated[Path, Option("--out", help="The file to write: .parquet, .csv or .jsonl.")],
    force: options.Force = False,
    scene: options.Scene = None,
    labels: options.Labels = None,
    columns: options.Columns = None,
) -> None:
    """Write trajectories as a track table, with every signal that can be derived."""
    tracks = svbrd.convert(svbrd.Source(data, scene, labels, columns), out, force=force)
    vehicles = tracks.vehicles
    noun = ("simulated " if tracks.simulated else "") + ("vehicles" if vehicles > 1 else "vehicle")
    console.print(f"Wrote {len(tracks):,} rows of {vehicles:,} {noun} to {out}.", soft_wrap=True)
