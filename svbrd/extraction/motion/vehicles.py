"""From tracked boxes to rows of motion, setting aside the tracks that cannot be measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.extraction.boxes import edges_of, size_of
from svbrd.extraction.detection.classes import is_type
from svbrd.extraction.geometry.ground import MAX_PIXEL, bottom_middle
from svbrd.extraction.geometry.homography import Homography
from svbrd.extraction.motion.clock import retimed
from svbrd.extraction.motion.fitting import BOTTOM_EDGE, PathFit
from svbrd.extraction.motion.fleet import box_sizes, calibration_notes, choose_model
from svbrd.extraction.motion.kinematics import motion_rows
from svbrd.extraction.motion.odometry import feature_moves
from svbrd.extraction.motion.running import one_clock, window_means
from svbrd.trajectories.signals import RATE

MIN_SECONDS = 1.0
MAX_SPEED = 75.0  # m/s
MAX_ACCEL = 15.0  # m/s2; tyres give about 10
_MIN_BOXES, _MIN_DETECTIONS = 4, 3
_BATCH = 20_000  # boxes fitted at once, so that a long clip needs no more memory for it
_SAMPLE = 6_000  # boxes from which the shape is chosen
_SHORT = f"measurable for less than {MIN_SECONDS:g} s"


@dataclass(frozen=True)
class MeasuredVehicles:
    rows: pd.DataFrame
    rejected: pd.DataFrame  # vehicle, reason, kind, t_start, t_end, boxes
    homography: Homography
    model: str  # how boxes became positions
    notes: list[str]  # where the traffic speaks against the calibration


def measure(
    tracked: pd.DataFrame, choices: Sequence[Homography], features: pd.DataFrame | None = None
) -> MeasuredVehicles:
    """`choices` differ in the shape of their pixels; the first is as the video says.

    `features` has a row a feature and frame: feature, vehicle, t, and the pixels u and v.
    """
    homography, notes = choices[0], []
    boxes = tracked[tracked["cadence"] > 0].sort_values(["vehicle", "t"], ignore_index=True)
    moves = feature_moves(features, homography)
    good, reasons = _measurable(boxes, moves, homography)
    rows, model = pd.DataFrame(), BOTTOM_EDGE
    if len(good):
        sample = good["vehicle"].unique()[:: len(good) // _SAMPLE + 1]
        homography, model = choose_model(good[good["vehicle"].isin(sample)], choices)
        if homography is not choices[0]:
            moves = feature_moves(features, homography)  # a fitted lens depends on pixels' shape
        good, moves = retimed(good, moves[moves["vehicle"].isin(good["vehicle"])])
        rows, sizes = _motion(good, moves, homography, model)
        counts = rows["vehicle"].value_counts().reindex(good["vehicle"].unique(), fill_value=0)
        for reason, vehicles in (
            (_SHORT, counts.index[counts < MIN_SECONDS * RATE]),
            ("impossible acceleration", rows["vehicle"][np.hypot(rows.ax, rows.ay) > MAX_ACCEL]),
            ("impossible speed", rows["vehicle"][rows["speed"] > MAX_SPEED]),
        ):
            reasons |= dict.fromkeys(vehicles, reason)
        rows = rows[~rows["vehicle"].isin(reasons)]
        notes = calibration_notes(rows, sizes, homography)

    aside = boxes[boxes["vehicle"].isin(reasons)].groupby("vehicle", as_index=False)
    rejected = aside.agg(
        kind=("kind", "first"), t_start=("t", "min"), t_end=("t", "max"), boxes=("t", "size")
    )
    rejected.insert(1, "reason", rejected["vehicle"].map(reasons))
    return MeasuredVehicles(rows, rejected.round(3), homography, model, notes)


def _measurable(
    boxes: pd.DataFrame, moves: pd.DataFrame, homography: Homography
) -> tuple[pd.DataFrame, dict[int, str]]:
    """The detections that show motion, and the first reason against each other vehicle."""
    pixel = homography.pixel_metres(bottom_middle(edges_of(boxes)))
    cycles = boxes["vehicle"][is_type(boxes["kind"], "bicycle")]
    reasons = dict.fromkeys(cycles, "not a motor vehicle")
    reasons = dict.fromkeys(_too_short(boxes, boxes), _SHORT) | reasons
    reasons = dict.fromkeys(_motionless(boxes, moves), "never moves") | reasons
    usable, cut = np.ones(len(boxes), dtype=bool), boxes["cut"].to_numpy()
    # Noise can pull one of a row of cut boxes off the edge.
    clock = one_clock(boxes["vehicle"].to_numpy(), boxes["t"].to_numpy())
    cut = cut | (window_means(cut.astype(float), clock, 0.4) > 0.5)
    for reason, passes in (
        ("the camera's view is lost", boxes["registered"].to_numpy()),
        ("beyond the horizon", ~np.isnan(pixel)),
        ("too far from the camera", pixel <= MAX_PIXEL),
        ("cut by the edge of the frame", ~cut),
    ):
        usable &= passes
        reasons = dict.fromkeys(_too_short(boxes, boxes[usable]), reason) | reasons
    return boxes[usable & boxes["detected"] & ~boxes["vehicle"].isin(reasons)], reasons


def _motion(
    boxes: pd.DataFrame, moves: pd.DataFrame, homography: Homography, model: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of motion, and the sizes of the boxes."""
    counts = boxes.groupby("vehicle").size()
    # The work grows with the time in view, however seldom the vehicles were searched for.
    work = counts.clip(lower=_spans(boxes) * RATE).cumsum()
    batch = work * (work.iloc[-1] // _BATCH + 1) // (work.iloc[-1] + 1)
    parts, sizes = [], []
    for _, part in boxes.groupby(boxes["vehicle"].map(batch)):
        fit = PathFit(part, homography, moves[moves["vehicle"].isin(part["vehicle"])])
        fit.refine(model)
        parts.append(motion_rows(fit))
        sizes.append(box_sizes(fit))
    rows = pd.concat(parts, ignore_index=True)
    rows["kind"] = rows["vehicle"].map(boxes.groupby("vehicle")["kind"].first())
    if "length" in rows:  # no car is so short: the fit was misled, and no length is better
        rows.loc[(rows["length"] < 2.5) & ~is_type(rows["kind"], "motorcycle"), "length"] = np.nan
    return rows, pd.concat(sizes)


def _spans(boxes: pd.DataFrame) -> "pd.Series[float]":
    t = boxes.groupby("vehicle")["t"]
    return t.max() - t.min()


def _too_short(boxes: pd.DataFrame, usable: pd.DataFrame) -> list[int]:
    t = usable.groupby("vehicle")["t"].agg(["min", "max", "size"])
    t = t[usable.groupby("vehicle")["detected"].sum() >= _MIN_DETECTIONS]
    enough = t.index[(t["max"] - t["min"] >= MIN_SECONDS - 1e-6) & (t["size"] >= _MIN_BOXES)]
    return sorted(set(boxes["vehicle"].unique()) - set(enough))


def _motionless(boxes: pd.DataFrame, moves: pd.DataFrame) -> list[int]:
    """The vehicles that never move. One edge of their box may wander, as others pass in front.

    Features that stand still count too, even if the box slides on to the next car in the row.
    """
    edges = edges_of(boxes)
    table = pd.DataFrame(edges).assign(size=size_of(edges), vehicle=boxes["vehicle"])
    # The median of each half second, so that a stray box is not a move and a late start still is.
    seconds = table.groupby(["vehicle", boxes["t"] // 0.5]).median().groupby("vehicle")
    travel = (seconds.max() - seconds.min()).to_numpy()
    both = np.minimum(travel[:, :2], travel[:, 2:4]).max(axis=1)  # of two opposite edges
    size = seconds["size"].median()
    steps = moves.groupby(["vehicle", "t"])[["du", "dv", "seconds"]].median().groupby("vehicle")
    followed = steps["seconds"].sum() / _spans(boxes)
    way = steps[["du", "dv"]].cumsum().groupby("vehicle")
    reach = np.hypot(*(way.max() - way.min()).reindex(size.index).to_numpy().T)
    least = np.maximum(0.25 * size.to_numpy(), 5)
    return list(size.index[(both < least) | ((reach < least) & (followed[size.index] > 0.8))])
