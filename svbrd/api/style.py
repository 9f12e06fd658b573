"""Each driver's style, and how well rules and the usual classifiers recognise it."""

from pathlib import Path

from pydantic import ValidationError

from svbrd.errors import InputError
from svbrd.eval.style import risk
from svbrd.eval.style.comparison import with_comparison
from svbrd.eval.style.results import Styles, styles_of
from svbrd.files import AnyPath
from svbrd.outputs import check_output, marked
from svbrd.progress import Progress, silent, working
from svbrd.trajectories.source import Data, data_files, load
from svbrd.trajectories.writers import STYLED_TRACKS, track_suffix, write_csv, write_tracks

_DRIVERS = marked(
    "a table of drivers from 'svbrd style'", rb"\Arecording,vehicle,style,.*,median_mmtc\n"
)


def style(
    data: Data,
    *,
    out: AnyPath | None = None,
    tracks_out: AnyPath | None = None,
    force: bool = False,
    compare: bool = True,
    thw: float = 2.0,
    ittc: float = 0.28,
    braking: float = 0.7,
    seed: int = 0,
    progress: Progress = silent,
) -> Styles:
    """Call each driver normal or aggressive by their risk of a rear-end collision.

    `out` gets a CSV row a driver, and `tracks_out` the tracks with a `style` column to learn from.
    `thw` (s) and `ittc` (1/s) bound the risk levels; `braking` (g) is MMTC's deceleration.
    """
    try:
        thresholds = risk.Thresholds(thw=thw, ittc=ittc, braking=braking)
    except ValidationError as error:
        raise InputError(f"{error.errors()[0]['loc'][0]} must be a number above 0.") from error
    _check_outputs(out, tracks_out, data, force)
    with working(progress, "Reading"):
        tracks = load(data)
    if tracks_out and risk.STYLE in tracks:
        raise InputError(f"The data has a '{risk.STYLE}' column, which would be lost. Rename it.")
    drivers = risk.followers(tracks)
    styles = styles_of(tracks, drivers, thresholds)
    table = styles.to_frame()
    if out:
        write_csv(table, Path(out))
    if tracks_out:
        write_tracks(risk.with_styles(tracks, table), Path(tracks_out))

    if not compare:
        return styles
    return with_comparison(styles, risk.with_styles(drivers, table), seed, progress)


def _check_outputs(
    out: AnyPath | None, tracks_out: AnyPath | None, data: Data, force: bool
) -> None:
    if out and Path(out).suffix.lower() != ".csv":
        raise InputError(
            f"Cannot write {out}: the drivers' table is a .csv file. For the tracks with a "
            "style column, use --tracks-out."
        )
    if tracks_out:
        track_suffix(Path(tracks_out))
    if out and tracks_out and Path(out).resolve() == Path(tracks_out).resolve():
        raise InputError(f"The drivers' table and the tracks cannot both be written to {out}.")
    for path, kind in ((out, _DRIVERS), (tracks_out, STYLED_TRACKS)):
        if path:
            check_output(path, kind, force=force, inputs=data_files(data))
