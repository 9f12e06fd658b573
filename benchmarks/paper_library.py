"""The paper's built-in library on the OpenACC benchmark, as a whole and rule by rule.

    python -m benchmarks.paper_library

The library has learned from none of this data, so all of it is scored.
"""

import os
from pathlib import Path

from docs.generate import rewrite, table
from svbrd.rules.scoring.metrics import performance
from svbrd.rules_db.libraries import find_library
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.source import load
from svbrd.wording import percent, window_name

WINDOWS = ("pass", 30.0, 5.0)
RULES_AT = 30.0


def with_interval(scores):
    interval = " to ".join(f"{100 * end:.0f}" for end in scores.interval or ())
    return percent(scores.balanced_accuracy) + (f" ({interval})" if interval else "")


def report(tracks):
    library = find_library(library="paper").library
    alone, rows = {}, []
    for window in WINDOWS:
        sized = library.model_copy(update={"window": window})
        whole, alone[window] = performance(sized, tracks, "recording")
        rates = (percent(whole.window.recall), percent(whole.window.specificity))
        cells = (window_name(window), *map(with_interval, (whole.window, whole.vehicle)), *rates)
        rows.append(cells)
    headers = ("Windows", "Per window", "Per vehicle", "AV windows right", "HDV windows right")
    rewrite("editing.md", "paper", table(headers, rows))
    sites = sorted(tracks.segments["site"].unique())
    idle, rows = {}, []
    for rule, figures in zip(library.rules, alone[RULES_AT], strict=True):
        if not figures.scores.count:
            absent = rule.signals - set(tracks.signals)
            idle.setdefault(", ".join(sorted(absent)) or "such windows", []).append(rule.id)
            continue
        each = (percent(figures.sites.get(site)) for site in sites)
        cells = (f"{figures.coverage:.0%}", with_interval(figures.scores), *each)
        rows.append((rule.id, f"`{rule.condition}`", *cells))
    headers = ("Rule", "Condition", "Applies to", "Balanced accuracy", *sites)
    rewrite("editing.md", "paper-rules", table(headers, rows))
    rows = [(", ".join(ids), absent) for absent, ids in idle.items()]
    rewrite("editing.md", "paper-idle", table(("Cannot apply", "The benchmark has no"), rows))


if __name__ == "__main__":
    report(labelled(load(Path(os.environ["SVBRD_TEST_DATA"]) / "data/openacc/benchmark.parquet")))
