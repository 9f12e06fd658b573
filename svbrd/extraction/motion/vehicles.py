"""From tracked boxes to rows of motion, setting aside the tracks that cannot be measured."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.extraction.boxes import edges_of, size_of
from svbrd.extraction.detection.classes import VehicleType, vehicle_type
from svbrd.extraction.geometry.calibration import Calibrated
from svbrd.extraction.geometry.ground import MAX_PIXEL, bottom_middle, ground_pixel
from svbrd.extraction.motion.fitting import BOTTOM_EDGE, choose_model
from svbrd.extraction.motion.kinematics import estimate_motion
from svbrd.trajectories.arrays import Bools
from svbrd.trajectories.signals import RATE

MIN_SECONDS = 1.0
MAX_SPEED = 75.0  # m/s
MAX_ACCEL = 15.0  # m/s2; tyres give about 10
_MIN_BOXES = 4
_BATCH = 20_000  # boxes fitted at once, so that a long clip needs no more memory for it
_SAMPLE = 6_000  # boxes from which the shape is chosen
_SHORT = f"measurable for less than {MIN_SECONDS:g} s"


@dataclass(frozen=True)
class Measured:
    rows: pd.DataFrame
    rejected: pd.DataFrame  # vehicle, reason, kind, t_start, t_end, boxes
    model: str  # how boxes became positions


def measure(tracked: pd.DataFrame, calibrated: Calibrated) -> Measured:
    boxes = tracked[tracked["cadence"] > 0].sort_values(["vehicle", "t"], ignore_index=True)
    good, reasons = _measurable(boxes, calibrated)
    rows, model = pd.DataFrame(), BOTTOM_EDGE
    if len(good):
        rows, model = _motion(good, calibrated)
        counts = rows["vehicle"].value_counts().reindex(good["vehicle"].unique(), fill_value=0)
        for reason, vehicles in (
            (_SHORT, counts.index[counts < MIN_SECONDS * RATE]),
            ("impossible acceleration", rows["vehicle"][np.hypot(rows.ax, rows.ay) > MAX_ACCEL]),
            ("impossible speed", rows["vehicle"][rows["speed"] > MAX_SPEED]),
        ):
            reasons |= dict.fromkeys(vehicles, reason)
        rows = rows[~rows["vehicle"].isin(reasons)]

    aside = boxes[boxes["vehicle"].isin(reasons)].groupby("vehicle", as_index=False)
    rejected = aside.agg(
        kind=("kind", "first"), t_start=("t", "min"), t_end=("t", "max"), boxes=("t", "size")
    )
    rejected.insert(1, "reason", rejected["vehicle"].map(reasons))
    return Measured(rows, rejected.round(3), model)


def _measurable(boxes: pd.DataFrame, calibrated: Calibrated) -> tuple[pd.DataFrame, dict[int, str]]:
    """The boxes that motion can be read from, and the first reason against each other vehicle."""
    pixel = ground_pixel(calibrated.homography, bottom_middle(edges_of(boxes)))
    reasons = dict.fromkeys(boxes["vehicle"][_is(boxes, "bicycle")], "not a motor vehicle")
    reasons = dict.fromkeys(_too_short(boxes, boxes), _SHORT) | reasons
    reasons = dict.fromkeys(_motionless(boxes), "never moves") | reasons
    usable = np.ones(len(boxes), dtype=bool)
    for reason, passes in (
        ("beyond the horizon", ~np.isnan(pixel)),
        ("too far from the camera", pixel <= MAX_PIXEL),
        ("cut by the edge of the frame", ~boxes["cut"].to_numpy()),
    ):
        usable &= passes
        reasons = dict.fromkeys(_too_short(boxes, boxes[usable]), reason) | reasons
    return boxes[usable & ~boxes["vehicle"].isin(reasons)], reasons


def _motion(boxes: pd.DataFrame, calibrated: Calibrated) -> tuple[pd.DataFrame, str]:
    counts = boxes.groupby("vehicle").size()
    sample = counts.index[:: len(boxes) // _SAMPLE + 1]
    model = choose_model(boxes[boxes["vehicle"].isin(sample)], calibrated)
    batch = counts.cumsum() * (len(boxes) // _BATCH + 1) // (len(boxes) + 1)
    boxy = _is(boxes, "heavy") & (model == "car")
    parts = [
        estimate_motion(part, calibrated, "block" if is_boxy else model)
        for (_, is_boxy), part in boxes.groupby([boxes["vehicle"].map(batch), boxy])
    ]
    rows = pd.concat(parts, ignore_index=True)
    rows["kind"] = rows["vehicle"].map(boxes.groupby("vehicle")["kind"].first())
    if "length" in rows:  # no car is so short: the fit was misled, and no length is better
        rows.loc[(rows["length"] < 2.5) & ~_is(rows, "motorcycle"), "length"] = np.nan
    return rows, model


def _is(rows: pd.DataFrame, wanted: VehicleType) -> Bools:
    kinds = [kind for kind in rows["kind"].unique() if vehicle_type(kind) == wanted]
    return rows["kind"].isin(kinds).to_numpy()


def _too_short(boxes: pd.DataFrame, usable: pd.DataFrame) -> list[int]:
    t = usable.groupby("vehicle")["t"].agg(["min", "max", "size"])
    enough = t.index[(t["max"] - t["min"] >= MIN_SECONDS - 1e-6) & (t["size"] >= _MIN_BOXES)]
    return sorted(set(boxes["vehicle"].unique()) - set(enough))


def _motionless(boxes: pd.DataFrame) -> list[int]:
    """Vehicles of which an edge or two may wander, as others pass in front, but not the whole."""
    edges = edges_of(boxes)
    table = pd.DataFrame(edges).assign(size=size_of(edges), vehicle=boxes["vehicle"])
    # The median of each half second, so that a stray box is not a move and a late start still is.
    seconds = table.groupby(["vehicle", boxes["t"] // 0.5]).median().groupby("vehicle")
    travel = (seconds.max() - seconds.min()).to_numpy()
    both = np.maximum(
        np.minimum(travel[:, 0], travel[:, 2]), np.minimum(travel[:, 1], travel[:, 3])
    )
    size = seconds["size"].median()
    return list(size.index[both < np.maximum(0.25 * size.to_numpy(), 5)])
