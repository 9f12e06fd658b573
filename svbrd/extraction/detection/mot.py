"""Boxes as MOT text: frame, id, left, top, width, height, score, and columns that we ignore."""

from pathlib import Path

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.extraction.boxes import (
    EDGES,
    NO_CADENCE,
    edges_of,
    nearest_box,
    one_box_a_vehicle,
    size_of,
    touches,
)
from svbrd.trajectories.arrays import Floats, Ints, bounds_of, changes, run_means
from svbrd.trajectories.readers.small_tables import read_table

_LAYOUT = "frame, id, left, top, width, height, score"
_MAX_A_FRAME = 2000
_MAX_PIXELS = 1e6


def read_mot(path: Path, fps: float, image_size: tuple[int, int]) -> pd.DataFrame:
    """A box table. Ids are not used."""
    values = _numbers(path)
    frame, score = values[:, 0], values[:, 6]
    if len(bad := frame[(frame < 1) | (frame % 1 != 0) | (frame > 1e9)]):
        raise InputError(f"{path} has frame {bad[0]:g}, but MOT frames count 1, 2, 3.")
    if len(frame) and np.unique(frame, return_counts=True)[1].max() > _MAX_A_FRAME:
        raise InputError(f"{path} has more than {_MAX_A_FRAME} boxes in one frame.")
    if len(bad := np.flatnonzero((np.abs(values[:, 2:6]) > _MAX_PIXELS).any(axis=1))):
        raise InputError(f"{path}: box {bad[0] + 1} is far larger than any frame, or far outside.")
    edges = np.hstack([values[:, 2:4], values[:, 2:4] + values[:, 4:6]])
    _check_fit(path, edges, image_size)
    # Some tools write -1 or nothing for "no score", and some write percentages.
    known = score[score > 0]
    score = score / 100 if len(known) and 1 < known.max() <= 100 < 50 * np.median(known) else score
    score = np.where((score >= 0) & (len(known) > 0), score.clip(0, 1), 1.0)

    number = frame.astype(np.int64)
    boxes = pd.DataFrame(edges, columns=EDGES).assign(
        frame=number,
        t=(number - 1) / fps,
        score=score,
        kind="vehicle",
        detected=True,
        link=-1,
        cut=touches(edges, (0, 0, *image_size)),
    )
    boxes = one_box_a_vehicle(boxes[(values[:, 4] > 0) & (values[:, 5] > 0)])
    return boxes.assign(cadence=_cadence(boxes))


def write_mot(boxes: pd.DataFrame, path: Path) -> None:
    """Write tracked boxes, with `vehicle` as the id."""
    edges = edges_of(boxes)
    columns = (boxes["frame"], boxes["vehicle"], edges[:, :2], edges[:, 2:] - edges[:, :2])
    values = np.column_stack([*columns, boxes["score"]])
    np.savetxt(path, values, fmt="%d,%d,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1")


def _numbers(path: Path) -> Floats:
    """The first seven columns, by position; the seventh may be missing."""
    if path.stat().st_size < 100 and not path.read_bytes().strip():
        return np.zeros((0, 7))
    places = [0, 2, 3, 4, 5, 6]
    table = read_table(path, ["frame", "id", "conf", "score"], places)
    if table.shape[1] < 6:
        raise InputError(f"{path}: It is not MOT text, whose columns are {_LAYOUT}.")
    if {"x2", "xmax", "x_max", "right"} & set(table):
        raise InputError(f"{path}: It gives the corners of its boxes, where MOT has {_LAYOUT}.")
    places = places[: table.shape[1] - 1]
    values = np.full((len(table), 7), np.nan)
    values[:, places] = table.iloc[:, places]
    blank = np.isnan(values).all(axis=1)
    bad = ~np.isfinite(np.delete(values, [1, 6], axis=1)).all(axis=1) & ~blank
    if bad.any():
        raise InputError(f"{path}: box {bad.argmax() + 1} lacks a number. MOT has {_LAYOUT}.")
    return np.asarray(values[~blank])


def _check_fit(path: Path, edges: Floats, image_size: tuple[int, int]) -> None:
    if len(edges) and edges.max() <= 2:
        raise InputError(f"The boxes in {path} are fractions of the frame. MOT boxes are pixels.")
    # A box may hang over the edge, but one that lies wholly outside comes from another frame.
    outside = (edges[:, :2] > image_size).any(axis=1)
    if outside.sum() > 0.02 * len(edges):
        raise InputError(
            f"{outside.mean():.0%} of the boxes in {path} lie outside the scene's "
            f"{image_size[0]}x{image_size[1]} frame: the scene is for another frame size."
        )


def _cadence(boxes: pd.DataFrame) -> Ints:
    """The `cadence` column. In a repeated frame boxes stay put, while around it they move."""
    if boxes.empty:
        return np.zeros(0, np.int64)
    frame, edges = boxes["frame"].to_numpy(), edges_of(boxes)
    bounds = bounds_of(changes(frame))
    starts, counts = bounds[:-1], np.diff(bounds)
    number, t = frame[starts], boxes["t"].to_numpy()[starts]
    shift = nearest_box(edges, np.repeat(np.append(0, number[:-1]), counts), edges, frame)[1]
    followed = shift < size_of(edges)  # the others have only just appeared
    moved = run_means(np.where(followed, shift, np.nan), starts)
    around = np.pad(np.nan_to_num(moved), 2)
    before, after = np.maximum(around[:-4], around[1:-3]), np.maximum(around[3:-1], around[4:])
    # Exactly equal boxes are a frozen picture, unless they last: then traffic stands still.
    equal = np.maximum.reduceat(shift, starts) == 0
    runs = np.diff(bounds_of(changes(equal)))
    frozen = equal & np.repeat(t[np.cumsum(runs) - 1] - t[np.cumsum(runs) - runs] < 2.0, runs)
    repeat = frozen | (moved < 0.25 * np.minimum(before, after))
    since = number - np.maximum.accumulate(np.where(repeat, number, -NO_CADENCE))
    return np.repeat(np.minimum(since, NO_CADENCE), counts)
