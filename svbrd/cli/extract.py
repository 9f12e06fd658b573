"""`svbrd extract`"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from svbrd.cli import options
from svbrd.ui.terminal.output import err, fail, print_json, progress_bars

_detection = partial(Option, rich_help_panel="Detection")
_archives = partial(Option, rich_help_panel="Archives")


def command(
    scene: Annotated[Path, Option(help="The camera's scene file, from `svbrd scene`.")],
    folder: Annotated[Path, Option("--out", help="The folder for the tracks.")],
    videos: Annotated[
        list[Path] | None, Argument(metavar="VIDEO...", help="Videos, or folders of them.")
    ] = None,
    mot: Annotated[bool, Option("--mot", help="Also write the tracked boxes as MOT text.")] = False,
    weights: Annotated[
        Path | None, _detection(help="YOLO weights. Default: the official yolo26n.pt.")
    ] = None,
    classes: Annotated[
        str | None,
        _detection(
            metavar="NAMES",
            help="The weights' classes to track, with commas between. Default: the vehicles.",
        ),
    ] = None,
    image_size: Annotated[
        int | None,
        _detection(
            help="Search the whole frame with this long side. Default: chosen from the scene."
        ),
    ] = None,
    rate: Annotated[float, _detection(help="Frames to search a second.")] = 3.0,
    detections: Annotated[
        Path | None, _detection(help="Boxes from another detector, as MOT text.")
    ] = None,
    fps: Annotated[
        float | None,
        _detection(help="Frames a second, of --detections or in place of a video's own times."),
    ] = None,
    workers: Annotated[int, _archives(help="Clips to run at once on this machine.")] = 1,
    scheduler: Annotated[
        str | None, _archives(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    fresh: Annotated[
        bool, _archives("--fresh", help="Redo finished clips and stored boxes.")
    ] = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Turn roadside video into tracks in metres."""
    from svbrd.api.extract import extract
    from svbrd.trajectories.readers.labels.matching import aside_summary
    from svbrd.ui.terminal.extraction import extraction_json, show_extraction

    with progress_bars() as progress:
        result = extract(
            videos or (),
            scene=scene,
            out=folder,
            detections=detections,
            fps=fps,
            weights=weights,
            classes=classes or (),
            image_size=image_size,
            rate=rate,
            mot=mot,
            fresh=fresh,
            force=force,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            on_clip=lambda outcome: fail(outcome.error) if outcome.error else None,
        )
    if as_json:
        print_json(extraction_json(result))
    elif len(result.failed) < len(result.outcomes):
        show_extraction(result, folder)
    if result.aside:
        err.print(aside_summary(result.aside), soft_wrap=True)
    if result.failed:
        if len(result.outcomes) > 1:
            fail(f"{len(result.failed)} of {len(result.outcomes)} clips failed.")
        raise Exit(1)
