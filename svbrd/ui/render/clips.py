"""`render`: an annotated video and a plot for each clip of an output folder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from svbrd.api.label import finished_clips
from svbrd.errors import InputError
from svbrd.extraction.labels.crops import clock_pace, source_video
from svbrd.extraction.video.frames import Picture
from svbrd.files import AnyPath
from svbrd.outputs import check_output, marked
from svbrd.progress import Progress, silent
from svbrd.ui.render.content import MAKER, UNITS, Content, read_content
from svbrd.ui.render.overlay import Overlay
from svbrd.ui.render.plot import plot_tracks
from svbrd.ui.render.video import write_video

_TRACKS = ".tracks.parquet"
_OUTPUT = marked("the output of 'svbrd render'", MAKER.encode())


@dataclass(frozen=True)
class Rendered:
    name: str
    plot: Path | None = None
    video: Path | None = None  # None if none was asked for, or the clip has none
    error: str | None = None  # why its video, or both files, could not be written
    verdicts: pd.DataFrame | None = None  # by vehicle, with the `attrs` that `classify` gives


def render(
    tracks: AnyPath,
    *,
    clips: Sequence[str] = (),
    out: AnyPath | None = None,
    db: AnyPath | None = None,
    library: int | str | None = None,
    start: float = 0.0,
    end: float = math.inf,
    units: str = "km/h",
    video: bool = True,
    force: bool = False,
    progress: Progress = silent,
) -> list[Rendered]:
    """Write `NAME.annotated.mp4` and `NAME.tracks.png` into `out`, by default beside the tracks.

    `tracks` is an output folder of `extract`, or one `NAME.tracks.parquet` in it. With `db` or
    `library`, vehicles get their verdicts. `start` and `end` are seconds into each clip.
    """
    folder = Path(tracks)
    if folder.name.endswith(_TRACKS):
        folder, clips = folder.parent, [folder.name.removesuffix(_TRACKS)]
    target = Path(out or folder)
    if target.is_file() or (not target.exists() and target.suffix.lower() in (".mp4", ".png")):
        raise InputError(f"{target} cannot be the output, which is a folder.")
    if not 0 <= start < end:
        raise InputError(f"--start must be from 0 and before --end, not {start:g} and {end:g}.")
    if units not in UNITS:
        raise InputError(f"Speeds come in {', '.join(UNITS)}, not in {units}.")
    inputs = {clip.source.resolve() for clip in finished_clips(folder)}
    database = Path(db or "rules.db") if db or library is not None else None
    done = []
    for clip in finished_clips(folder, clips):
        plot, film = (target / f"{clip.name}.{kind}" for kind in ("tracks.png", "annotated.mp4"))
        if film.resolve() in inputs:
            raise InputError(f"{film} is one of the inputs, and is not overwritten. Use --out.")
        for path in (plot, film) if video and clip.video else (plot,):
            check_output(path, _OUTPUT, force=force)
        if start > clip.seconds:
            done.append(Rendered(clip.name, error=f"{clip.name} ends before {start:g} s."))
            continue
        content = read_content(folder, clip, database, library)
        plot_tracks(content, plot, units, start, end)
        filmed, problem = None, None
        try:
            if video and clip.video:
                _film(content, film, units, start, end, progress)
                filmed = film
        except InputError as error:  # one broken clip costs only itself
            problem = str(error)
        done.append(Rendered(clip.name, plot, filmed, problem, content.verdicts))
    return done


def _film(
    content: Content, path: Path, units: str, start: float, end: float, progress: Progress
) -> None:
    clip, overlay = content.clip, Overlay(content, units)
    pace = clock_pace(clip, content.boxes)

    def draw(picture: Picture, t: float) -> Picture:
        progress(clip.name, t * pace - start, min(end, clip.seconds) - start)
        return overlay.draw(picture, t * pace)

    try:
        times = start / pace, end / pace, pace
        write_video(source_video(clip), path, draw, *times, clip.pixel_aspect)
    finally:
        progress(clip.name, 1, 1)
