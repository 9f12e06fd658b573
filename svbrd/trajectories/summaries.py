"""JSON summaries: one object per pass, with the paper's statistics, its context and its signals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Floats, Ints, changes, firsts_of, run_means
from svbrd.trajectories.signals import NUMBER_COLUMNS, RATE, SIGNALS
from svbrd.trajectories.table import IDS, Tracks

VERSION = 1  # of the stored form
_SEQUENCES = {"lanes": "lane", "approaches": "approach", "signal_states": "signal"}
_ROWS_AT_ONCE = 100_000


def summarise(tracks: Tracks, start: int, stop: int, step: float = 0.5) -> dict[str, Any]:
    """Rows [start, stop) of one segment for a prompt, thinned to `step` seconds and rounded.

    It holds what a rule can see and no more: no label, id, site, clock time, position or carried
    column, any of which could give the answer away, and no sample too noisy for rules.
    """
    window = tracks.rows.iloc[start:stop]
    seen = {}
    for name, signal in SIGNALS.items():
        if name in window:
            column = window[name]
            if signal.noise_limit is not None and f"{name}_noise" in window:
                column = column.mask(window[f"{name}_noise"] > signal.noise_limit)
            if column.notna().any():
                seen[name] = column
    rows = pd.DataFrame(seen, index=window.index)
    every = max(1, round(step * RATE))
    signals: dict[str, list[Any]] = {"t": (np.arange(0, len(rows), every) / RATE).tolist()}
    for name, column in seen.items():
        thinned = column.iloc[::every]
        if SIGNALS[name].kind != "category":
            thinned = thinned.round(2) + 0.0  # adding zero turns -0.0 into 0.0
        signals[name] = [None if pd.isna(value) else value for value in thinned.tolist()]
    return {**next(_overviews(rows, np.array([0, len(rows)]), decimals=2)), "signals": signals}


def summary_lines(tracks: Tracks) -> Iterator[bytes]:
    """A line of JSON for each segment, holding every value of the table."""
    from pydantic_core import to_json

    block = tracks.bounds[:-1] // _ROWS_AT_ONCE
    for segments in np.split(np.arange(len(block)), np.flatnonzero(np.diff(block)) + 1):
        part = tracks.select(segments)
        arrays = [name for name in part.rows if name in SIGNALS or name in ("t", "x", "y")]
        ids = [name for name in IDS if name in part]
        others = [str(name) for name in part.rows if name not in arrays and name not in ids]
        values = {str(name): _by_segment(part, str(name), name not in arrays) for name in part.rows}
        for i, overview in enumerate(_overviews(part.rows, part.bounds, decimals=4)):
            summary = {
                "svbrd_summary": VERSION,
                **{name: values[name][i] for name in ids},
                **overview,
                "signals": {name: values[str(name)][i] for name in arrays},
                "columns": {name: values[name][i] for name in others},
            }
            yield to_json(summary, inf_nan_mode="null") + b"\n"


def _by_segment(tracks: Tracks, name: str, shorten: bool) -> list[Any]:
    """A list of values for each segment; with `shorten`, one value where all are the same."""
    column = tracks.rows[name]
    if name in NUMBER_COLUMNS:
        values = column.tolist()
    else:
        values = column.astype(object).where(column.notna(), None).tolist()
    starts, stops = tracks.bounds[:-1].tolist(), tracks.bounds[1:].tolist()
    varies = np.ones(len(starts), dtype=bool)
    if shorten:
        steps = changes(pd.factorize(column)[0]) & ~firsts_of(tracks.bounds)
        varies = np.logical_or.reduceat(steps, starts)
    return [values[a:b] if v else values[a] for a, b, v in zip(starts, stops, varies, strict=True)]


def _overviews(rows: pd.DataFrame, bounds: Ints, decimals: int) -> Iterator[dict[str, Any]]:
    """Each segment's duration, statistics (the paper's eq. 17) and context."""
    starts, lengths, first = bounds[:-1], np.diff(bounds), firsts_of(bounds)

    def mean(values: Floats) -> Floats:
        return run_means(values, starts)

    def std(values: Floats) -> Floats:
        return np.sqrt(mean((values - np.repeat(mean(values), lengths)) ** 2))

    def runs(flag: Floats) -> Floats:
        on = flag > 0.5
        count = np.add.reduceat(on & (first | changes(on)), starts, dtype=np.float64)
        return np.where(np.isnan(mean(flag)), np.nan, count)

    def measure(how: Any, name: str) -> list[float | None]:
        if name not in rows:
            return [None] * len(starts)
        values = how(rows[name].to_numpy(np.float64)).round(decimals) + 0.0
        return [None if v != v else int(v) if how is runs else v for v in values.tolist()]

    statistics = {
        "mean_speed": measure(mean, "speed"),
        "std_speed": measure(std, "speed"),
        "mean_accel": measure(mean, "accel"),
        "std_accel": measure(std, "accel"),
        "std_jerk": measure(std, "jerk"),
        "lane_changes": measure(runs, "lane_change"),
    }
    context: dict[str, list[Any]] = {
        "mean_density": measure(mean, "density"),
        "mean_headway": measure(mean, "headway"),
        "turns": measure(runs, "turn"),
    }
    for key, name in _SEQUENCES.items():
        if name in rows:
            codes = rows[name].cat.codes.to_numpy()
            at = np.flatnonzero((first | changes(codes)) & (codes >= 0))
            names, cuts = rows[name].iloc[at].tolist(), np.searchsorted(at, bounds)
            context[key] = [names[cuts[i] : cuts[i + 1]] or None for i in range(len(starts))]
    for i, length in enumerate(lengths.tolist()):
        yield {
            "duration": length / RATE,
            "statistics": {key: values[i] for key, values in statistics.items()},
            "context": {key: values[i] for key, values in context.items() if values[i] is not None},
        }
