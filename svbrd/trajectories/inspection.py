"""Describing data: formats, counts, signals, noise and losses, and what confounds its classes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Bools, Floats, bounds_of, changes
from svbrd.trajectories.preparation.batches import Recorded
from svbrd.trajectories.preparation.prepare import vehicle_key
from svbrd.trajectories.signals import AV, HDV, NOISE_COLUMNS, RATE, SIGNALS, SMOOTHING
from svbrd.trajectories.source import Data, prepared, read
from svbrd.trajectories.table import IDS, Tracks

_TELLING = 0.8  # balanced accuracy of a guess from the factor alone
_MARGIN = 1.5  # a livelier driver also leaves more over after smoothing, though not this much more
_QUIET = 1e-4  # m/s; less noise is rounding
_MEASURED = ("x", "speed", "accel", "gap")


@dataclass(frozen=True)
class Confounder:
    factor: str  # "recording", "site" or "sensor"
    confounded: bool
    # Balanced accuracy of the best guess at a vehicle's class from this alone. Chance is 0.5.
    tells_class: float
    detail: str


def confounders(vehicles: pd.DataFrame) -> list[Confounder]:
    """How well recording, site and sensor each predict the class; empty without both classes.

    `vehicles` has a row per vehicle and label, with `rate`, `measured` and `speed_noise`.
    """
    vehicles = vehicles[vehicles["label"].isin([AV, HDV])]
    is_av = (vehicles["label"] == AV).to_numpy()
    if is_av.all() or not is_av.any():
        return []
    by_place = [_by_place(vehicles, is_av, name) for name in ("recording", "site")]
    return [*by_place, _by_sensor(vehicles, is_av)]


def _shares(values: "pd.Series[str]", is_av: Bools) -> pd.DataFrame:
    """How each class's vehicles are spread over the values."""
    return pd.crosstab(values.astype(object).fillna("none").to_numpy(), is_av, normalize="columns")


def _by_place(vehicles: pd.DataFrame, is_av: Bools, factor: str) -> Confounder:
    shares = _shares(vehicles[factor], is_av)
    av, hdv = shares[True] > 0, shares[False] > 0
    both = (av & hdv).sum()
    detail = f"{both:,} with both, {av.sum() - both:,} only AV, {hdv.sum() - both:,} only HDV"
    if vehicles[factor].isna().all():
        detail = f"no {factor} is given"
    tells = float(shares.max(axis=1).sum() / 2)
    return Confounder(factor, tells >= _TELLING, tells, detail)


def _by_sensor(vehicles: pd.DataFrame, is_av: Bools) -> Confounder:
    tells = {}  # by what a report says of it
    rates = vehicles["rate"].round().map("{:g} Hz".format)
    for what, values in (("sample rate", rates), ("measured columns", vehicles["measured"])):
        shares = _shares(values, is_av)
        lead = shares[True] - shares[False]
        detail = f"{what}: {lead.idxmax()} for AVs, {lead.idxmin()} for HDVs"
        tells[detail] = float(shares.max(axis=1).sum() / 2)
    noise = np.maximum(vehicles["speed_noise"].fillna(0).to_numpy(), _QUIET)
    av, hdv = np.sort(noise[is_av]), np.sort(noise[~is_av])
    detail = f"speed noise: {np.median(av):.2g} m/s for AVs, {np.median(hdv):.2g} for HDVs"
    tells[detail] = max(0.5, _best_threshold(av, hdv), _best_threshold(hdv, av))
    telling = "; ".join(what for what in tells if tells[what] >= _TELLING)
    return Confounder("sensor", bool(telling), max(tells.values()), telling or detail)


def _best_threshold(quiet: Floats, loud: Floats) -> float:
    """The best balanced accuracy of a threshold between two classes' sorted noise levels.

    A loud vehicle within the margin above the threshold counts as wrong.
    """
    below = np.arange(1, len(quiet) + 1) / len(quiet)
    above = 1 - np.searchsorted(loud, quiet * _MARGIN) / len(loud)
    return float((below + above).max() / 2)


@dataclass(frozen=True)
class FileRead:
    path: str
    format: str
    rows: int


@dataclass(frozen=True)
class Amount:
    recordings: int
    vehicles: int  # one that drives under both labels counts in both classes
    minutes: float  # of driving, summed over vehicles
    noise: dict[str, float | None]  # the median vehicle's, for speed, accel and jerk


@dataclass(frozen=True)
class SignalFound:
    name: str
    unit: str
    share: float  # of rows that have it
    too_noisy: float  # share of those rows that rules do not see
    mean: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Inspection:
    files: list[FileRead]
    skipped: dict[str, str]  # files that hold no trajectories, with the reason
    simulated: bool
    rows: int  # of the track table
    sites: list[str]
    total: Amount
    classes: dict[str, Amount]  # AV, HDV, unlabelled
    sample_rate: dict[str, float]  # Hz as recorded, over vehicles: low, median, high
    median_stretch: float  # half of all driving is in unbroken tracks of at least so many seconds
    signals: list[SignalFound]
    dropped: dict[str, int]  # rows of the input, by reason
    confounding: list[Confounder]


def inspection_of(data: Data) -> Inspection:
    """Read the data, a few recordings at a time, and describe it."""
    sensors: list[pd.DataFrame] = []

    def watched(tables: Iterable[Recorded]) -> Iterator[Recorded]:
        for table in tables:
            sensors.append(_sensors(table.rows))
            yield table

    batches: Iterable[Tracks]
    if isinstance(data, Tracks):
        batches, files = [data], None
        sensors.append(_sensors(data.rows))
    else:
        tables, files = read(data)
        batches = prepared(data, watched(tables), SMOOTHING)
    parts, totals, dropped, simulated = [], defaultdict(list), Counter[str](), False
    for tracks in batches:
        about = tracks.segments.reindex(columns=[*IDS, *NOISE_COLUMNS])
        parts.append(about.astype(dict.fromkeys(IDS, "str")).assign(rows=tracks.lengths))
        for name in tracks.signals:
            totals[name].append(_totals(tracks, name))
        dropped += tracks.dropped
        simulated |= tracks.simulated
    segments = pd.concat(parts, ignore_index=True).fillna({"label": "unlabelled"})
    how = {"site": "first", "rows": "sum", **dict.fromkeys(NOISE_COLUMNS, "median")}
    vehicles = segments.groupby(["recording", "vehicle", "label"], as_index=False).agg(how)
    vehicles = vehicles.merge(pd.concat(sensors), how="left", on=["recording", "vehicle"])
    lengths = segments["rows"].to_numpy()
    rows = int(lengths.sum())
    rates = vehicles["rate"].quantile([0, 0.5, 1]).round(2).tolist()
    return Inspection(
        files=[FileRead(str(f.found.path), f.format, f.rows) for f in files.files] if files else [],
        skipped={str(path): why for path, why in files.skipped.items()} if files else {},
        simulated=simulated,
        rows=rows,
        sites=sorted(segments["site"].dropna().unique()),
        total=_amount(vehicles),
        classes={n: _amount(vehicles[vehicles["label"] == n]) for n in (AV, HDV, "unlabelled")},
        sample_rate=dict(zip(("low", "median", "high"), rates, strict=True)),
        median_stretch=float(np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf"))
        / RATE,
        signals=[_signal(name, totals[name], rows) for name in SIGNALS if name in totals],
        dropped=dict(dropped.most_common()),
        confounding=confounders(vehicles),
    )


def _sensors(rows: pd.DataFrame) -> pd.DataFrame:
    """For each vehicle, its rate as it was recorded and which of the main columns were measured."""
    rows = rows.dropna(subset=["recording", "vehicle"])
    key, t = vehicle_key(rows), rows["t"].to_numpy()
    measured = {name: rows[name].notna().to_numpy() for name in _MEASURED if name in rows}
    with np.errstate(all="ignore"):
        starts, backwards = key[changes(key)], (np.diff(t) < 0) & (np.diff(key) == 0)
        in_order = pd.Index(starts).is_unique and not backwards.any()
        order = np.arange(len(t)) if in_order else np.lexsort((t, key))
        first, step = changes(key[order]), np.diff(t[order], prepend=np.nan)
    step[first | ~(step > 0)] = np.nan
    starts = bounds_of(first)[:-1]
    sensors = rows[["recording", "vehicle"]].iloc[order[starts]].astype("str")
    names = np.full(len(starts), "", dtype=object)
    for name, present in measured.items():
        names[np.logical_or.reduceat(present[order], starts)] += f"+{name}"
    typical = pd.Series(step).groupby(np.cumsum(first)).median().to_numpy()
    return sensors.assign(rate=1 / typical, measured=[name[1:] for name in names])


def _totals(tracks: Tracks, name: str) -> tuple[float, ...]:
    """A signal's count of rows, of those too noisy, and its sum, minimum and maximum."""
    present, limit = tracks.rows[name].notna().to_numpy(), SIGNALS[name].noise_limit
    noisy = (present & (tracks.numbers(f"{name}_noise") > limit)).sum() if limit else 0
    is_text = SIGNALS[name].kind == "category"
    values = np.full(1, np.nan) if is_text else tracks.numbers(name)[present]
    return present.sum(), noisy, values.sum(), values.min(), values.max()


def _signal(name: str, totals: list[tuple[float, ...]], rows: int) -> SignalFound:
    present, noisy, total, low, high = zip(*totals, strict=True)
    count = int(sum(present))
    figures = map(_number, (sum(total) / count, min(low), max(high)))
    return SignalFound(name, SIGNALS[name].unit, count / rows, int(sum(noisy)) / count, *figures)


def _amount(vehicles: pd.DataFrame) -> Amount:
    return Amount(
        recordings=vehicles["recording"].nunique(),
        vehicles=len(vehicles.drop_duplicates(["recording", "vehicle"])),
        minutes=round(float(vehicles["rows"].sum()) / RATE / 60, 2),
        noise={n.removesuffix("_noise"): _number(vehicles[n].median()) for n in NOISE_COLUMNS},
    )


def _number(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 4)
