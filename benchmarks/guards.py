"""What discovery verifies where the classes differ only by instrument, or only by chance.

python -m benchmarks.guards [instruments] [real] [chance]
"""

import logging
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from docs.generate import markdown, rewrite
from svbrd.agent.graph import learn
from svbrd.agent.search.proposer import behaviours_for
from svbrd.agent.state import Settings
from svbrd.eval.tables import TextTable
from svbrd.rules.learning.chance import Units
from svbrd.rules.learning.study import NOISY, make_study
from svbrd.rules.rule import Setup
from svbrd.rules.scoring.metrics import performance
from svbrd.trajectories.source import load
from tests.support.followers import followers
from tests.support.instruments import ALL, FAULTS, dealt, measured, white

DATA = Path(os.environ["SVBRD_TEST_DATA"]) / "data"
COLUMNS = ["site", "recording", "vehicle", "label", "t", *ALL]
WITH_REAL = [
    *("none", "0.15 m/s of noise in leader_speed", "drifting speed", "0.5 s blur of both speeds"),
    *("speeds in whole km/h", "1 Hz", "no gap", "in 17 s pieces"),
    *("blur, then noise", "gap 4.5 m long"),
]
RUNS = 400


def people_at(site):
    only = [("site", "==", site)]
    return pd.read_parquet(DATA / "sites/following.parquet", columns=COLUMNS, filters=only)


def simulated(seed=0):
    """Smooth AVs and restless people, all with a little noise."""
    drives = followers(recordings=40, vehicles=5, seconds=120, seed=seed).drop(columns="site")
    return white(0.03, *ALL)(drives, np.random.default_rng(seed))


def learned(rows):
    return learn(load(rows), Settings(window=30))


def instruments():
    drives = simulated()
    sites = people_at("historic"), people_at("ngsim_i80"), drives[drives["label"] == "HDV"]
    people = list(map(dealt, sites))
    rows = []
    for name, fault in FAULTS.items():
        states = [learned(measured(base, fault)) for base in people]
        counts = [f"{len(s.kept)}" + " (no match)" * ("matched" in s.stop) for s in states]
        rows.append([name, *counts])
        print(*rows[-1], [c.rule.name for state in states for c in state.kept], flush=True)
    headers = "The AVs' instrument has", ">Rules on `historic`", ">On NGSIM", ">Simulated"
    return TextTable("", headers, rows)


def real():
    table = pd.read_parquet(DATA / "openacc/benchmark.parquet")
    held = table["fold"] == 0
    cases = (table[~held], load(table[held])), (simulated(), load(simulated(seed=1)))
    rows = []
    for name in WITH_REAL:
        rows.append([name])
        for learning, test in cases:
            library = learned(measured(learning, FAULTS[name])).outcome.library
            scores = performance(library, test, "recording")[0].window if library.rules else None
            rows[-1].append(f"{scores.balanced_accuracy:.0%}" if scores else "no rule")
        print(*rows[-1], flush=True)
    return TextTable("", ("The AVs' instrument has", ">Benchmark", ">Simulated"), rows)


def chance():
    """Every dealing is tested on one matrix of measures; those that pass go through discovery."""
    table = pd.read_parquet(DATA / "openacc/benchmark.parquet", columns=COLUMNS)
    sources = {"Benchmark AVs": table[table["label"] == "AV"], "`historic`": people_at("historic")}
    dealings = {
        "Benchmark AVs": [("recording", 35, 17), ("recording", 35, 6), ("vehicle", None, None)],
        "`historic`": [("recording", 18, 9), ("vehicle", None, None)],
    }
    dealings["Benchmark AVs"] += [("recording", 2 * count, count) for count in (5, 3, 2)]
    rows = []
    for source, frame in sources.items():
        study = make_study(load(dealt(frame)), Setup(window=30), "recording", 0)
        nodes = [behaviour.tree for behaviour in behaviours_for(study, Settings())]
        study.measurer.prefetch(nodes)
        noisy = study.sensor == NOISY
        values = np.array([study.measurer.value(node)[noisy] for node in nodes]).T
        ids = study.ids[noisy].reset_index(drop=True).astype({"recording": str, "vehicle": str})
        for by, count, humans in dealings[source]:
            keys, passed, verified = ["recording", "vehicle"][: 1 + (by == "vehicle")], 0, 0
            every = ids[["site", *keys]].drop_duplicates()
            for seed in range(RUNS):
                # A few recordings are drawn from one site, or most would have no peer.
                pool = every[every["site"] == "zalazone"] if count and count <= 10 else every
                some = pool[keys].sample(count or len(pool), random_state=seed)
                is_human = np.arange(len(some)) < (humans or len(some) // 2)
                some["label"] = np.where(is_human, "HDV", "AV")
                own = ids.drop(columns="label").reset_index().merge(some)
                if Units(values[own["index"]], own).chance_problem(seed) is None:
                    passed += 1
                    verified += bool(learned(frame.drop(columns="label").merge(some)).kept)
            what = f"{humans} of {count} recordings" if count else "half of the vehicles"
            rows.append([source, what, f"{RUNS}", f"{passed}", f"{verified}"])
            print(*rows[-1], flush=True)
    totals = [f"{sum(int(row[column]) for row in rows):,}" for column in (2, 3, 4)]
    headers = "Data", "Called human", ">Runs", ">Passed the test", ">Verified a rule"
    return TextTable("", headers, [*rows, ["All", "", *totals]])


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in (instruments, real, chance):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            rewrite("guards.md", part.__name__, markdown(part()))
