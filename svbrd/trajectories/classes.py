"""The two classes that a library tells apart: AV and HDV, or the values of any other column."""

from dataclasses import replace

import numpy as np

from svbrd.errors import InputError, suggest
from svbrd.progress import warn
from svbrd.trajectories.arrays import changes, firsts_of
from svbrd.trajectories.signals import AV, HDV, SIGNALS
from svbrd.trajectories.table import Tracks, as_text


def labelled(tracks: Tracks, column: str = "label") -> Tracks:
    """The segments that have a value in `column`, with that value as their `label`."""
    require_column(tracks, column)
    if column in SIGNALS:
        raise InputError(f"'{column}' is a signal that rules read, so it cannot be the label.")
    if column != "label":
        label = as_text(tracks.rows[column])
        if (changes(label.cat.codes.to_numpy()) & ~firsts_of(tracks.bounds)).any():
            raise InputError(f"'{column}' changes within a track, so it cannot be the label.")
        tracks = replace(tracks, rows=tracks.rows.assign(label=label))
    known = tracks.segments["label"].notna().to_numpy()
    if not known.any():
        raise InputError(
            f"No vehicle has a value in '{column}'. Fill that column, or give a table of labels "
            "with --labels."
        )
    if known.all():
        return tracks
    kept = tracks.select(known)
    if others := tracks.vehicles - kept.vehicles:
        warn(f"Left out {others:,} of {tracks.vehicles:,} vehicles, which have no '{column}'.")
    return kept


def classes_of(tracks: Tracks) -> tuple[str, str]:
    """The class whose probability is reported, then the other: AV, or else the rarer one."""
    vehicles = tracks.segments.drop_duplicates(["recording", "vehicle", "label"])
    names, counts = np.unique(vehicles["label"].to_numpy(str), return_counts=True)
    if len(names) == 1:
        typed = any(reason.startswith("type ") for reason in tracks.dropped)
        raise InputError(
            f"Every labelled vehicle is {names[0]}. Learning needs both classes."
            + " To keep the rows that were left out for their type, pass --column type=." * typed
        )
    if len(names) > 2:
        shown = ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
        raise InputError(f"A label must have two values, but this has {len(names)}: {shown}.")
    if set(names) == {AV, HDV}:
        return AV, HDV
    rare, common = names[np.argsort(counts, kind="stable")]
    return str(rare), str(common)


def require_column(tracks: Tracks, column: str) -> None:
    if column not in tracks:
        hint = suggest(column, tracks.rows.columns)
        raise InputError(f"The data has no column '{column}'.{hint}")


def require_classes(tracks: Tracks, classes: tuple[str, str]) -> None:
    """Raise if a labelled vehicle is of neither of a library's classes."""
    if others := set(tracks.segments["label"]) - set(classes):
        told = " from ".join(classes)
        raise InputError(f"The library tells {told}, but the data has the label '{min(others)}'.")
