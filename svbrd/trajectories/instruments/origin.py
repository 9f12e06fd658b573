"""Gaps and positions that one class counts from another point of the car, or another moment."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Floats, Ints
from svbrd.trajectories.context import leaders
from svbrd.trajectories.context.paths import Paths
from svbrd.trajectories.instruments.site import EVENED_OUT, Change, Site
from svbrd.trajectories.instruments.spectrum import LIKELY, higher
from svbrd.trajectories.preparation.kinematics import MOVING

_LEAST_OFFSET = 0.5  # m, a part of a bonnet
_CAR, _VAN = 6.5, 8.0  # m: the longest offset that is taken on suspicion, and on evidence
_CELLS = ["side", "vehicle", "band", "recording"]
_SPEED_BANDS = 4
_FEW_STANDING = 5  # vehicles of each class
_BEHIND, _FEW_PAIRS = 3, 10  # s behind one leader that make a pair; and pairs that are too few
_SUPPORTS = 2.0  # a z score, for a second sign of what explains a difference in the gap
_OTHER_POINT = "as if measured from another point of the car"
_UNDECIDED = "at speeds that vary too little to tell an offset from another time gap"


def match_gap_origin(site: Site) -> Iterator[Change]:
    """Take out a constant difference in the gap, as between a gap and a spacing."""
    if not site.signals.keys() >= {"gap", "speed"}:  # `style` hides the speed
        return
    metres, where = _against_positions(site) or _against_driving(site)
    if abs(metres) > _LEAST_OFFSET:
        side = int(metres > 0)
        site.change("gap", 1 - side, site.signals["gap"] + abs(metres))
        yield Change(side, "gap", "is longer", f" by {abs(metres):.1f} m {where}", EVENED_OUT)


def shifted_positions(site: Site) -> Change | None:
    """A change if one class's gaps are longer by as much as those of the cars behind are shorter.

    A late clock or another reference point does that. A driver who keeps back does not.
    """
    if not (placed := _by_position(site)) or "speed" not in site.signals:
        return None
    gap, leader = placed
    ahead = leaders.of_leader(site.rows(1).astype(np.float64), leader)
    rows = site.each_second(gap=gap, speed=site.signals["speed"], ahead=ahead).dropna()
    rows["gap"] -= rows.groupby(_bands(rows["speed"]))["gap"].transform("median")
    pairs = rows.groupby(["side", "ahead", "vehicle"])["gap"].agg(["median", "size"]).reset_index()
    pairs = pairs[pairs["size"] >= _BEHIND]
    design = pairs[["side", "ahead"]].assign(one=1).to_numpy(np.float64)
    effects, left, rank, _ = np.linalg.lstsq(design, pairs["median"].to_numpy(np.float64))
    if rank < 3 or len(pairs) < _FEW_PAIRS:
        return None
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * left / (len(pairs) - 3))
    (own, behind, _), sure = effects, np.abs(effects) > errors * (LIKELY, _SUPPORTS, 0)
    if not (sure[:2].all() and 0.5 < -behind / own < 2 and abs(own) > _LEAST_OFFSET):
        return None
    size = f" by {abs(own - behind) / 2:.1f} m, as if late or of another point of the car"
    return Change(int(own > 0), "positions", "lie back", size, "so gaps and leaders are left out")


def _by_position(site: Site) -> tuple[Floats, Ints] | None:
    """Each row's gap as the positions give it, and its leader's row; None if they give none."""
    if not ("x" in site.tracks and "leader" in site.tracks):
        return None
    paths = Paths(site.tracks.rows, site.tracks.bounds)
    leader = leaders.named_leaders(paths)
    return leaders.gaps(paths, leader, leaders.spacings(paths, leader)), leader


def _against_positions(site: Site) -> tuple[float, str] | None:
    """How much more side 1's gap exceeds the one that positions give; None if they give none."""
    if not (placed := _by_position(site)):
        return None
    error = site.tracks.numbers("gap") - placed[0]
    each = site.each_second(error=error).dropna().groupby("side")["error"].median()
    where = f"than its positions give, {_OTHER_POINT}"
    return (each[1] - each[0], where) if len(each) == 2 else None


def _against_driving(site: Site) -> tuple[float, str]:
    """How much longer side 1's gap is, if by what may be a constant of up to a car's length; or 0.

    Drivers who keep another time gap differ more the faster they go, and little at a standstill.
    """
    speed, gap = site.signals["speed"], site.signals["gap"]
    # Reading drops a gap below zero, which is what too short a gap gives in a queue.
    queued = (speed < MOVING) & (site.signals.get("leader_speed", np.nan) < MOVING)
    rows = site.each_second(gap=np.where(queued, np.nan_to_num(gap), gap), speed=speed).dropna()
    standing = rows[rows["speed"] < MOVING]
    if stood := standing.groupby("side")["vehicle"].nunique().ge(_FEW_STANDING).sum() == 2:
        cells = standing.assign(band=0, recording=0).groupby(_CELLS)["gap"].median()
    else:
        rows["band"] = _bands(rows["speed"])
        rows["recording"] *= rows.groupby("recording")["side"].transform("nunique") - 1
        cells = rows.groupby(_CELLS)["gap"].quantile(0.2)  # drivers differ least when close
    vehicles = (cells - cells.groupby(_CELLS[2:]).transform("median")).groupby(_CELLS[:2])
    overall, slowest = _classes(vehicles.mean()), _classes(vehicles.first())
    if all(higher(each, least=0, sure=LIKELY) is None for each in (overall, slowest)):
        return 0, ""
    typical = cells.groupby(["side", *_CELLS[2:]]).median()
    metres = float((typical[1] - typical[0]).median())
    if stood:
        return metres * (abs(metres) < _VAN), f"at a standstill, {_OTHER_POINT}"
    growth, error = _growth(rows)
    growth, time_gap = growth * np.sign(metres), abs(metres) / rows["speed"].mean()
    if growth > _SUPPORTS * error or growth < -2 * _SUPPORTS * error:
        return 0, ""
    if growth + LIKELY * error < time_gap / 2:
        return metres * (abs(metres) < _VAN), f"at every speed, {_OTHER_POINT}"
    return metres * (abs(metres) < _CAR), _UNDECIDED


def _growth(rows: pd.DataFrame) -> tuple[float, float]:
    """By how many seconds side 1's gap grows more with speed than side 0's, and the error of that.

    It pools the slope within each vehicle's drive with the slope from vehicle to vehicle.
    """
    vehicle, both = [rows["side"], rows["vehicle"]], rows[["speed", "gap"]]
    means = both.groupby(vehicle).transform("mean")
    slopes, variances = [], []
    for part in (both - means, means - means.groupby(rows["side"]).transform("mean")):
        sums = part.mul(part["speed"], axis=0).groupby(vehicle).sum()
        spread = sums["speed"].groupby("side").sum() + 1e-9
        slope = sums["gap"].groupby("side").sum() / spread
        left = sums["gap"] - sums["speed"].mul(slope, level="side")
        slopes.append(slope[1] - slope[0])
        # The 1 keeps a speed that does not vary at all from seeming to settle it.
        variances.append((((left**2).groupby("side").sum() + 1) / spread**2).sum())
    if abs(slopes[1]) > LIKELY * variances[1] ** 0.5:  # a short drive hardly shows the slope
        return float(slopes[1]), float(variances[1] ** 0.5)
    weights = 1 / np.array(variances)
    return float(np.average(slopes, weights=weights)), float(weights.sum() ** -0.5)


def _bands(speed: "pd.Series[float]") -> Floats:
    return np.ceil(np.asarray(speed.rank(pct=True), np.float64) * _SPEED_BANDS)


def _classes(values: "pd.Series[float]") -> tuple[Floats, Floats]:
    side = values.index.get_level_values("side")
    return np.asarray(values[side == 0], np.float64), np.asarray(values[side == 1], np.float64)
