"""`svbrd extract`"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from svbrd.cli import options
from svbrd.ui.terminal.output import err, fail, out, print_json, progress_bars, table

if TYPE_CHECKING:
    from svbrd.api.extract import Extraction

_DETECTOR, _ARCHIVE = "Detection", "Archives"
_LISTED, _LISTED_CLASSES = 30, 8


def command(
    scene: Annotated[Path, Option(help="The camera's scene file, from `svbrd scene`.")],
    folder: Annotated[Path, Option("--out", help="The folder for the tracks.")],
    videos: Annotated[
        list[Path] | None, Argument(metavar="VIDEO...", help="Videos, or folders of them.")
    ] = None,
    mot: Annotated[bool, Option("--mot", help="Also write the tracked boxes as MOT text.")] = False,
    weights: Annotated[
        Path | None,
        Option(help="YOLO weights. Default: the official yolo26n.pt.", rich_help_panel=_DETECTOR),
    ] = None,
    classes: Annotated[
        str,
        Option(
            metavar="NAMES",
            help="The weights' classes to track, with commas between. Default: the vehicles.",
            show_default=False,
            rich_help_panel=_DETECTOR,
        ),
    ] = "",
    image_size: Annotated[
        int | None,
        Option(
            help="Search the whole frame with this long side. Default: chosen from the scene.",
            rich_help_panel=_DETECTOR,
        ),
    ] = None,
    rate: Annotated[
        float, Option(help="Frames to search a second.", rich_help_panel=_DETECTOR)
    ] = 3.0,
    detections: Annotated[
        Path | None,
        Option(help="Boxes from another detector, as MOT text.", rich_help_panel=_DETECTOR),
    ] = None,
    fps: Annotated[
        float | None,
        Option(
            help="Frames a second, of --detections or in place of a video's own times.",
            rich_help_panel=_DETECTOR,
        ),
    ] = None,
    workers: Annotated[
        int, Option(help="Clips to run at once on this machine.", rich_help_panel=_ARCHIVE)
    ] = 1,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run on this Dask cluster.", rich_help_panel=_ARCHIVE),
    ] = None,
    fresh: Annotated[
        bool,
        Option("--fresh", help="Redo finished clips and stored boxes.", rich_help_panel=_ARCHIVE),
    ] = False,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Turn roadside video into tracks in metres."""
    from svbrd.api.extract import extract
    from svbrd.trajectories.readers.labels.matching import aside_summary

    with progress_bars() as progress:
        result = extract(
            videos or (),
            scene=scene,
            out=folder,
            detections=detections,
            fps=fps,
            weights=weights,
            classes=classes,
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
        print_json(_as_json(result))
    elif len(result.failed) < len(result.outcomes):
        _show(result, folder)
    if result.aside:
        err.print(aside_summary(result.aside), soft_wrap=True)
    if result.failed:
        if len(result.outcomes) > 1:
            fail(f"{len(result.failed)} of {len(result.outcomes)} clips failed.")
        raise Exit(1)


def _as_json(result: "Extraction") -> dict[str, object]:
    fit = result.calibration.homography
    clips = [
        {"source": str(outcome.source), "status": outcome.status, "error": outcome.error}
        | (outcome.clip.model_dump(mode="json") if outcome.clip else {})
        for outcome in result.outcomes
    ]
    residuals = {"pixels": fit.residual_pixels.tolist(), "metres": fit.residual_metres.tolist()}
    return {"residuals": residuals, "clips": clips, "labels_aside": [vars(a) for a in result.aside]}


def _show(result: "Extraction", folder: Path) -> None:
    from svbrd.extraction.geometry.camera import camera_position

    fit, camera = result.calibration.homography, result.calibration.camera
    count = len(fit.pixels)
    residuals = (
        f"residuals up to {fit.residual_pixels.max():.1f} px and {fit.residual_metres.max():.2f} m"
        if count > 4
        else "which always fit exactly (a fifth would show residuals)"
    )
    height = "" if camera is None else f" The camera is {camera_position(camera)[2]:.1f} m high."
    out.print(f"Calibration: {count} points, {residuals}.{height}", soft_wrap=True)

    done = [(outcome.status, outcome.clip) for outcome in result.outcomes if outcome.clip]
    if search := next((c.search for _, c in done if c.search and c.search.classes), None):
        ignored = ", ".join(search.ignored[:_LISTED_CLASSES]) or "none"
        more = len(search.ignored) - _LISTED_CLASSES
        ignored += f" and {more} more (see --json)" if more > 0 else ""
        kept = ", ".join(search.classes)
        out.print(
            f"Classes kept: {kept}. Ignored: {ignored}. --classes changes that.", soft_wrap=True
        )
    listing = table("Clip", "Result", ">Seconds", ">Searched", ">Vehicles", ">Set aside")
    for status, clip in done[:_LISTED]:
        searched = f"{clip.search.searched:,} of {clip.search.frames:,}" if clip.search else "-"
        numbers = f"{clip.seconds:,.0f}", searched, f"{clip.vehicles:,}"
        listing.add_row(clip.name, status, *numbers, f"{sum(clip.rejected.values()):,}")
    if len(done) > _LISTED:
        listing.add_row(f"and {len(done) - _LISTED:,} more")
    out.print(listing)
    if reasons := sum((Counter(clip.rejected) for _, clip in done), Counter[str]()):
        listed = "; ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
        out.print(f"Set aside: {listed}.", soft_wrap=True)
    if any(clip.vehicles and clip.position == "bottom edge" for _, clip in done):
        out.print(
            "No vehicle's body fits these boxes and this calibration, so positions are those of "
            "the boxes' bottom edges: speeds are rougher and lengths unknown.",
            soft_wrap=True,
        )
    notes = [f"{clip.name}: {note}" for _, clip in done for note in clip.notes]
    if len(notes) > _LISTED:
        notes[_LISTED:] = [f"{len(notes) - _LISTED:,} more notes are in --json."]
    for note in notes:
        out.print(note, soft_wrap=True)
    counts = Counter(status for status, _ in done)
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    vehicles = sum(clip.vehicles for _, clip in done)
    out.print(f"Clips: {summary}. Vehicles: {vehicles:,}, in {folder}.", soft_wrap=True)
