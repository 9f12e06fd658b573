"""Measuring how the camera moves from boxes alone: vehicles that stand all move with it."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from svbrd.extraction.boxes import edges_of, nearest_box, size_of
from svbrd.extraction.geometry.poses import Poses, sways
from svbrd.trajectories.arrays import Floats, Ints, bounds_of, changes

_BLOCK, _SHORTEST = 6.0, 2.5  # seconds over which vehicles must keep their places
_FEWEST = 3  # vehicles; two may well creep along together
_DRIFT = 15.0  # px a second; what moves faster is traffic
_SPREAD = 0.05  # of the frame's diagonal, between the vehicles
_KNOCK = 10.0  # px; rough boxes can all jump by less
_SLIGHT = 0.5  # px; a detector's boxes move that much together as the picture flickers


def knocks(boxes: pd.DataFrame) -> Floats:
    """For each box, the pixels by which sudden knocks have moved the picture until then.

    A knock takes every box from its place at once, and by the same amount. A tracker would lose
    them all, so this comes first.
    """
    edges, frame = edges_of(boxes), boxes["frame"].to_numpy()
    bounds = bounds_of(changes(frame))
    counts = np.diff(bounds)
    previous = np.repeat(np.append(0, frame[bounds[:-2]]), counts)
    in_place = nearest_box(edges, previous, edges, frame)[1] < 4 + 0.04 * size_of(edges)
    stayed = np.add.reduceat(1 * in_place, bounds[:-1])
    jumps = np.zeros((len(counts), 2))
    calm = np.minimum(stayed[:-2], stayed[2:]) >= _FEWEST
    for at in np.flatnonzero(calm & (stayed[1:-1] < _FEWEST - 1)) + 1:
        before, after = edges[bounds[at - 1] : bounds[at]], edges[bounds[at] : bounds[at + 1]]
        moves = (after[:, None] - before).reshape(-1, 4)
        votes = np.asarray(KDTree(moves).query_ball_point(moves, 8, return_length=True))
        alike = np.linalg.norm(moves - moves[votes.argmax()], axis=1) <= 8
        jump = moves[alike].reshape(-1, 2).mean(axis=0)
        if alike.sum() >= max(_FEWEST, 0.6 * stayed[at - 1]) and np.hypot(*jump) > _KNOCK:
            jumps[at] = jump
    return np.repeat(np.cumsum(jumps, axis=0), counts, axis=0)


def standing_poses(
    boxes: pd.DataFrame, ids: Ints, knocked: Floats, image_size: tuple[int, int]
) -> Poses | None:
    """The camera's poses, or None if it seems still. `knocked` is what `knocks` found."""
    times, first, frame = np.unique(boxes["t"].to_numpy(), return_index=True, return_inverse=True)
    middles = edges_of(boxes).reshape(-1, 2, 2).mean(axis=1) - knocked
    usable = (ids >= 0) & ~boxes["cut"].to_numpy()
    blocks = []
    for begin in np.unique(times // (_BLOCK / 2)) * _BLOCK / 2:
        low, high = np.searchsorted(times, (begin, begin + _BLOCK))
        if times[high - 1] - times[low] < _SHORTEST or high - low < 8:
            continue
        rows = np.arange(*np.searchsorted(frame, (low, high)))
        rows = rows[usable[rows]]
        vehicles, column = np.unique(ids[rows], return_inverse=True)
        places = np.full((high - low, len(vehicles), 2), np.nan)
        places[frame[rows] - low, column] = middles[rows]
        common = _common_motion(places, times[low:high], float(np.hypot(*image_size)))
        if common is not None:
            blocks.append((low, high, common))
    # A queue can creep along as one, but not for most of the time, and never to and fro.
    lasting = sum(common.any() for *_, common in blocks) > len(blocks) / 2
    shift, known, done = np.zeros((len(times), 2)), np.zeros(len(times), dtype=bool), 0
    for low, high, common in blocks:
        common = common * (lasting or sways(common))
        shared = max(done - low, 1)  # frames that an earlier block has placed
        if done:
            common += (shift[low : low + shared] - common[:shared]).mean(axis=0)
        shift[max(done, low) : high] = common[max(done - low, 0) :]
        shift[high:], known[low:high], done = common[-shared:].mean(axis=0), True, high
    if not shift.any() and not knocked.any():
        return None
    matrices = np.tile(np.eye(3), (len(times), 1, 1))
    matrices[:, :2, 2] = shift + knocked[first]
    # A camera that is seen to move goes on moving when no vehicle stands by to show it.
    if lasting:
        matrices[~known] = np.nan
    return Poses(times, matrices, image_size, "standing vehicles")


def _common_motion(places: Floats, t: Floats, diagonal: float) -> Floats | None:
    """The shift of the picture in each frame, from places by frame and vehicle; None if unknown."""
    places = places[:, np.isnan(places[:, :, 0]).mean(axis=0) < 0.25]
    if not places.shape[1]:
        return None
    middle = np.nanmean(places, axis=0)
    half = len(t) // 2
    moved = np.nanmean(places[half:], axis=0) - np.nanmean(places[:half], axis=0)
    slow = np.hypot(*moved.T) < _DRIFT * (t[half:].mean() - t[:half].mean())
    offsets, middle = np.ma.masked_invalid((places - middle)[:, slow]), middle[slow]
    if len(middle) < _FEWEST:
        return None
    # How much each pair's distance changes, against how much of that is the boxes' quick wobble.
    apart = offsets[:, :, None] - offsets[:, None]
    change = np.sqrt(apart.var(axis=0).mean(axis=2)).filled(np.inf)
    wobble = np.sqrt((apart[3:] - apart[:-3]).var(axis=0).mean(axis=2) / 2).filled(0)
    together = change <= 2 * wobble + 0.2
    group = together[together.sum(axis=1).argmax()]
    if group.sum() < _FEWEST or np.hypot(*np.ptp(middle[group], axis=0)) < _SPREAD * diagonal:
        return None
    common = offsets[:, group].mean(axis=1)
    noise = np.sqrt((offsets[:, group] - common[:, None]).var() * group.sum() / (group.sum() - 1))
    size = np.sqrt(common.var(axis=0).sum())
    # One vehicle that keeps its place shows that the others only crept along together.
    stillest = np.sqrt(offsets.var(axis=0).sum(axis=1)).min()
    if size < max(_SLIGHT, 2.5 * noise / np.sqrt(group.sum())) or stillest < 0.5 * size:
        return np.zeros((len(t), 2))
    seen = ~np.ma.getmaskarray(common)[:, 0]
    shift = np.column_stack([np.interp(t, t[seen], axis[seen]) for axis in common.data.T])
    return np.asarray(shift - shift[0])
