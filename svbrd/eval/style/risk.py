"""Collision-risk surrogates, four risk levels, and the two styles that drivers fall into."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.cluster import KMeans

from svbrd.errors import InputError
from svbrd.rules.frozen import Frozen
from svbrd.trajectories.arrays import Bools, Floats, bounds_of, changes
from svbrd.trajectories.context.leaders import CAR_LENGTH
from svbrd.trajectories.preparation.kinematics import MOVING
from svbrd.trajectories.signals import RATE
from svbrd.trajectories.splits import groups_of
from svbrd.trajectories.table import Tracks, as_text

STYLE = "style"  # the column that holds one of STYLES
NORMAL = "normal"
STYLES = "aggressive", NORMAL
LEVELS = ["safe", "low_risk", "high_risk", "dangerous"]
LEAST_SECONDS = 5.0  # of moving behind a leader
_G = 9.81


class Thresholds(Frozen):
    thw: float = Field(default=2.0, gt=0)  # s; a shorter headway is a risk
    ittc: float = Field(default=0.28, gt=0)  # 1/s; closing in faster is a risk
    braking: float = Field(default=0.7, gt=0)  # g; both vehicles' emergency braking, for MMTC


def followers(tracks: Tracks) -> Tracks:
    """A segment for each driver who follows for long enough: all their samples behind a leader."""
    behind = tracks.numbers("gap") > 0
    for name in ("speed", "accel", "rel_speed"):
        behind &= np.isfinite(tracks.numbers(name))
    driver = np.repeat(groups_of(tracks.segments, "vehicle"), tracks.lengths)
    moving = np.bincount(driver, behind & (tracks.numbers("speed") > MOVING))
    rows = np.flatnonzero(behind & (moving >= LEAST_SECONDS * RATE)[driver])
    if not len(rows):
        raise InputError(
            f"No vehicle moves behind a leader for {LEAST_SECONDS:g} s. Style needs 'gap' and "
            "'leader_speed' columns, or the positions of vehicles that share a lane."
        )
    rows = rows[np.argsort(driver[rows], kind="stable")]
    return Tracks(tracks.rows.iloc[rows].reset_index(drop=True), bounds_of(changes(driver[rows])))


def surrogates(drivers: Tracks, braking: float) -> pd.DataFrame:
    """ITTC (1/s), THW (s, front to front) and MMTC (s) a sample; no times at a standstill."""
    speed, gap, opening = (drivers.numbers(name) for name in ("speed", "gap", "rel_speed"))
    length = drivers.numbers("leader_length")
    moving = np.where(speed > MOVING, speed, np.nan)
    margin = gap + ((speed + opening) ** 2 - speed**2) / (2 * braking * _G)
    spacing = gap + np.where(length > 0, length, CAR_LENGTH)
    return pd.DataFrame({"ittc": -opening / gap, "thw": spacing / moving, "mmtc": margin / moving})


def correlations(risk: pd.DataFrame) -> dict[str, float | None]:
    """Pearson's r of each two surrogates, over the samples in motion. None for a constant."""
    pearson = risk.dropna().corr().to_numpy()
    return {
        f"{first}-{second}": float(pearson[i, j]) if np.isfinite(pearson[i, j]) else None
        for (i, first), (j, second) in combinations(enumerate(risk.columns), 2)
    }


def profiles(drivers: Tracks, risk: pd.DataFrame, thresholds: Thresholds) -> pd.DataFrame:
    """A row a driver: time behind a leader, its share at each risk level, and the surrogates."""
    level = 2 * (risk["thw"] < thresholds.thw) + (risk["ittc"] > thresholds.ittc)
    driver = np.repeat(np.arange(len(drivers.lengths)), drivers.lengths)
    counts = np.bincount(driver * len(LEVELS) + level, minlength=(driver[-1] + 1) * len(LEVELS))
    table = drivers.segments[["recording", "vehicle"]].astype(str)
    table["seconds"] = drivers.lengths / RATE
    table[LEVELS] = counts.reshape(-1, len(LEVELS)) / drivers.lengths[:, None]
    own = risk.groupby(driver)
    return table.assign(
        max_ittc=own["ittc"].max(), median_thw=own["thw"].median(), median_mmtc=own["mmtc"].median()
    )


def aggressive_of(shares: Floats) -> Bools:
    """K-means on the shares of the four levels. The cluster at higher levels is aggressive."""
    if len(np.unique(shares, axis=0)) < 2:
        who = "There is one driver" if len(shares) == 1 else "All drivers run the same risk"
        raise InputError(f"{who}, so there are no two styles to tell apart.")
    clusters = KMeans(2, n_init=20, random_state=0).fit(shares)
    riskier: Bools = clusters.labels_ == (clusters.cluster_centers_ @ range(len(LEVELS))).argmax()
    return riskier


def with_styles(tracks: Tracks, table: pd.DataFrame) -> Tracks:
    """The tracks with each driver's style in `table` as a column; empty for other vehicles."""
    ids = tracks.segments[["recording", "vehicle"]].astype(str)
    styles = as_text(ids.merge(table, how="left", on=["recording", "vehicle"])[STYLE])
    segment = np.repeat(np.arange(len(ids)), tracks.lengths)
    return replace(tracks, rows=tracks.rows.assign(**{STYLE: styles.array.take(segment)}))
