"""`svbrd label`"""

import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from svbrd.cli import pages
from svbrd.ui.terminal.output import err, out, progress_bars


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="The --out folder of `svbrd extract`.")],
    clips: pages.Clips = None,
    embedding: Annotated[
        str, Option(metavar="NAME|FOLDER", help="The image model that finds look-alikes.")
    ] = "facebook/dinov2-small",
    no_sort: Annotated[
        bool, Option("--no-sort", help="Do not sort by looks, and so download nothing.")
    ] = False,
    port: pages.Port = None,
    no_browser: pages.NoBrowser = False,
) -> None:
    """Mark which vehicles are AVs, from their pictures, in the browser."""
    from svbrd.api.label import Labelling
    from svbrd.trajectories.readers.labels.matching import aside_summary
    from svbrd.ui.label.page import label_page
    from svbrd.ui.label.ranking import AppearanceRanking

    with progress_bars() as progress:
        labelling = Labelling(folder, clips or (), progress)
    for reason in labelling.unseen.values():
        err.print(f"Left out: {reason}", soft_wrap=True)
    if aside := labelling.saved().aside:
        err.print(aside_summary(aside), soft_wrap=True)
    with AppearanceRanking(labelling, None if no_sort else embedding) as ranking:
        out.print(f"{len(labelling.vehicles):,} vehicles. {ranking.status}", soft_wrap=True)
        pages.show(label_page(labelling, ranking), port, no_browser)
    counts = Counter(labelling.saved().labels.values())
    listed = ", ".join(f"{counts[label]:,} {label}" for label in ("AV", "HDV", "unsure"))
    out.print(f"{listed} and {counts['']:,} unlabelled, in {labelling.path}.", soft_wrap=True)
    if counts["AV"] and counts["HDV"]:
        out.print(f"Next: {shlex.join(['svbrd', 'discover', str(folder)])}", soft_wrap=True)
