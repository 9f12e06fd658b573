"""Each command that reads trajectories, against `pandas.read_csv` of the same files.

    SVBRD_TEST_DATA=... python -m benchmarks.speed

Each figure comes from a fresh process, imports included. It rewrites the tables of docs/speed.md.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from docs.generate import rewrite, table
from svbrd.trajectories.writers import write_csv

COPIES = 10
PANDAS = "import pandas, sys\nfor path in sys.argv[1:]: pandas.read_csv(path)"
IN_PYTHON = """import pandas, svbrd, sys, time
frame, call = pandas.read_csv(sys.argv[1]), getattr(svbrd, sys.argv[2])
began = time.perf_counter()
call(frame, **({"db": sys.argv[3]} if sys.argv[3:] else {}))
print(time.perf_counter() - began)
"""


def make_inputs():
    source = Path(os.environ["SVBRD_TEST_DATA"]) / "data/openacc/benchmark.parquet"
    benchmark = pd.read_parquet(source)
    # Each copy drives a little faster, or it would be recognised as data already learned from.
    runs = [
        benchmark.assign(
            recording=benchmark["recording"] + f"_{i}",
            **{
                name: (benchmark[name] * (1 + i / 200)).round(3)
                for name in ("speed", "leader_speed")
            },
        )
        for i in range(COPIES)
    ]
    long = pd.concat(runs, ignore_index=True)
    step = long.groupby(["recording", "vehicle"], sort=False).cumcount()
    first_minute = benchmark.groupby(["recording", "vehicle"]).cumcount().between(600, 1199)
    tables = {
        "tiny": benchmark[first_minute & benchmark["recording"].str.startswith("asta")],
        "benchmark": benchmark,
        "long": long,
        "short": long.assign(vehicle=(step % 108 == 0).cumsum()),
    }
    for name, rows in tables.items():
        write_csv(rows, Path(f"{name}.csv"))
    for count in (2, COPIES):
        for i, run in enumerate(runs[:count]):
            write_csv(run, Path(f"folder{count}", f"{i}.csv"))


def run(*words, repeats=1):
    """The best of several runs: seconds, peak memory in MB, and what was printed."""
    runs = []
    for _ in range(repeats):
        began = time.perf_counter()
        with Path("log").open("w") as log:
            child = subprocess.Popen([sys.executable, *map(str, words)], stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(Path("log").read_text())
        runs.append((time.perf_counter() - began, usage.ru_maxrss / 1000, Path("log").read_text()))
    return min(runs)


def svbrd(*words, repeats=1):
    return run("-m", "svbrd", *words, repeats=repeats)


def column(name):
    """What each command costs on one input. Each works with the library learned from it."""
    data, db = f"{name}.csv", ("--db", f"{name}.db")
    pandas = run("-c", PANDAS, data, repeats=3)[0]
    first = pd.read_csv(data, nrows=1).iloc[0]
    one = ("--recording", first["recording"], "--vehicle", first["vehicle"])
    results = {
        "`inspect`": svbrd("inspect", data),
        "`convert` to Parquet": svbrd("convert", data, "--out", "out.parquet"),
        "`discover`": svbrd("discover", data, *db),
        "`classify`": svbrd("classify", data, *db, "--out", "verdicts.csv", repeats=3),
        "`compare --measure`": svbrd("compare", data, "--measure", "Brakes hard"),
        "`explain`": svbrd("explain", data, *db, *one),
        "`evaluate`": svbrd("evaluate", data, *db),
    }
    # The tiny input is too small to verify a rule, so there one is added.
    change = ("add", "--favours", "AV") if name == "tiny" else ("edit", "R1")
    change = ("rules", *change, "--condition", "std(jerk) < 0.2", "--dry-run")
    results["`rules edit`"] = svbrd(*change, *db)
    cells = {"`pandas.read_csv`": f"{pandas:.1f} s"}
    for command, (seconds, memory, _) in results.items():
        cells[command] = f"{seconds / pandas:.1f}x ({seconds:.1f} s, {memory / 1000:.1f} GB)"
    for function, *more in (("load",), ("classify", db[1])):
        seconds = float(run("-c", IN_PYTHON, data, function, *more)[2].split()[-1])
        cells[f"`svbrd.{function}(DataFrame)`"] = f"{seconds / pandas:.1f}x ({seconds:.1f} s)"
    print(name, cells, flush=True)
    return cells


def others():
    db = ("--db", "benchmark.db")
    for words in (
        ["--help"],
        ["rules", "list", *db],
        ["rules", "show", "R1", *db],
        ["sessions", *db],
    ):
        name = " ".join(word for word in words if word not in db)
        yield f"`svbrd {name}`", f"{svbrd(*words, repeats=3)[0]:.2f} s"
    yield "`svbrd demo`", f"{svbrd('demo')[0]:.1f} s"
    for count in (2, COPIES):
        seconds, memory, _ = svbrd("classify", f"folder{count}", *db, "--out", "verdicts.csv")
        yield f"`classify` on a folder of {count} benchmarks", f"{seconds:.1f} s, {memory:.0f} MB"


def main():
    # A child's peak memory starts at its parent's, so the large tables are made in another process.
    with ProcessPoolExecutor(1) as other:
        other.submit(make_inputs).result()
    columns = {
        "Tiny": column("tiny"),
        "Benchmark": column("benchmark"),
        "10x, long tracks": column("long"),
        "10x, short tracks": column("short"),
    }
    rows = [(name, *(cells[name] for cells in columns.values())) for name in columns["Tiny"]]
    rewrite("speed.md", "sizes", table(("", *columns), rows))
    rewrite("speed.md", "others", table(("Command", "Cost"), others()))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        main()
