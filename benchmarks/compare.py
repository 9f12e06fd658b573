"""How often `svbrd compare` finds a difference that is not there, and covers one that is.

    python -m benchmarks.compare [--runs 200]

Labels are dealt at random within each site, by recording or by vehicle. A difference of a known
size is then added to the values of the first class.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from docs.generate import rewrite, table
from svbrd.api.demo import DEMO_DATA, DEMO_SCENE
from svbrd.eval.findings.decide import MatchedValues, findings_of
from svbrd.eval.findings.estimate import matched_sites
from svbrd.rules.behaviour import vocabulary
from svbrd.rules.language.measurer import measure_all
from svbrd.trajectories.source import Source, load
from svbrd.trajectories.splits import groups_of
from svbrd.trajectories.windows import cut

CLASSES = ("AV", "HDV")


def dealt(windows, unit, random):
    """The same windows, with the labels of each site's recordings or vehicles shuffled."""
    ids = windows.table.assign(group=groups_of(windows.table, unit))
    groups = ids.groupby("group")[["site", "label"]].first().astype(str).fillna("")
    labels = groups.groupby("site")["label"].transform(random.permutation)
    copy = replace(windows)
    vars(copy)["table"] = windows.table.assign(label=labels.to_numpy()[ids["group"]])
    return copy


def rates(tracks, window, unit, runs):
    windows = cut(tracks, window)
    windows = windows.select(windows.usable)
    behaviours = [b for b in vocabulary(tracks.signals) if not b.whole_run]
    values = measure_all([b.tree for b in behaviours], windows)
    random, results = np.random.default_rng(2), []
    for _ in range(runs):
        own = dealt(windows, unit, random)
        sites = matched_sites(own, CLASSES[0])
        every = [MatchedValues(b, own, sites, v) for b, v in zip(behaviours, values, strict=True)]
        false = any(f.verdict in ("differs", "sites disagree") for f in findings_of(every, CLASSES))
        one = every[random.integers(len(every))]
        shift = random.choice([-1, 1]) * np.nanstd(one.values)
        planted = replace(one, values=one.values + shift * (own.table["label"] == "AV").to_numpy())
        (found,) = findings_of([planted], CLASSES)
        covered = found.interval[0] <= shift <= found.interval[1] if found.interval else np.nan
        right, wrong = (found.higher == CLASSES[side] for side in (int(shift < 0), int(shift > 0)))
        results.append((not false, right, wrong, covered))
    return [f"{100 * rate:.1f}" for rate in np.nanmean(np.array(results, dtype=float), axis=0)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    real = load(Path(os.environ["SVBRD_TEST_DATA"]) / "data/openacc/benchmark.parquet")
    demo = load(Source([DEMO_DATA], scene=DEMO_SCENE))
    cases = (
        ("The benchmark", real, 30, "recording"),
        ("The benchmark", real, 30, "vehicle"),
        ("The demo (simulated)", demo, "pass", "vehicle"),
    )
    rows = [[name, unit, *rates(data, window, unit, runs)] for name, data, window, unit in cases]
    headers = ("Data", "Labels dealt by", "No finding at all", "Planted: found", "Found backwards")
    text = table((*headers, "Interval covers it"), rows)
    rewrite("compare.md", "rates", f"{text}\n\nPer cent of {runs} runs a row.")


if __name__ == "__main__":
    main()
