"""Each command that reads trajectories, against `pandas.read_csv` of the same files.

    SVBRD_TEST_DATA=... python -m benchmarks.speed [INPUT...]

Each figure comes from a fresh process, imports included. It rewrites the tables of docs/speed.md.
With names of inputs (tiny, benchmark, long, short, drone), it only prints their figures.
"""

import compileall
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from docs.generate import rewrite, table
from svbrd.trajectories.writers import write_csv
from tests.support.aerial import drone

COPIES = 10
INPUTS = {
    "tiny": "Tiny",
    "benchmark": "Benchmark",
    "long": "10x, long tracks",
    "short": "10x, short tracks",
    "drone": "Drone",
}
PANDAS = "import pandas, sys\nfor path in sys.argv[1:]: pandas.read_csv(path)"
IN_PYTHON = """import pandas, svbrd, sys, time
frame = pandas.read_csv(sys.argv[1])
for call, options in ((svbrd.load, {}), (svbrd.classify, {"db": sys.argv[2]})):
    began = time.perf_counter()
    call(frame, **options)
    print("seconds", time.perf_counter() - began)
"""


def copies():
    """The benchmark ten times. Each has its own slow wave in speed, or it would count as a copy."""
    benchmark = pd.read_parquet(
        Path(os.environ["SVBRD_TEST_DATA"], "data/openacc/benchmark.parquet")
    )
    yield benchmark
    for i in range(1, COPIES):
        wave = (1 + np.sin(benchmark["t"] / (4 + i / 3) + i)) * np.minimum(
            benchmark["speed"] / 5, 1
        )
        speeds = {name: (benchmark[name] + wave).round(3) for name in ("speed", "leader_speed")}
        yield benchmark.assign(recording=benchmark["recording"] + f"_{i}", **speeds)


def make_input(name):
    if name == "drone":
        rows = drone()
    elif name in ("tiny", "benchmark"):
        rows = next(copies())
    else:
        rows = pd.concat(copies(), ignore_index=True)
    if name in ("tiny", "short"):
        step = rows.groupby(["recording", "vehicle"], sort=False).cumcount()
        minute = step.between(600, 1199) & rows["recording"].str.startswith("asta")
        rows = rows[minute] if name == "tiny" else rows.assign(vehicle=(step % 108 == 0).cumsum())
    if name == "folder":
        for i, run in enumerate(copies()):
            write_csv(run, Path(name, f"{i}.csv"))
    else:
        write_csv(rows, Path(f"{name}.csv"))


def made(name):
    # A child's peak memory starts at its parent's, so the large tables are made in another process.
    with ProcessPoolExecutor(1) as other:
        other.submit(make_input, name).result()
    return name if name == "folder" else f"{name}.csv"


def run(*words, repeats=1):
    """The best of several runs: seconds, peak memory in GB, and what was printed."""
    runs = []
    for _ in range(repeats):
        began = time.perf_counter()
        with Path("log").open("w") as log:
            child = subprocess.Popen([sys.executable, *map(str, words)], stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"{words}: {Path('log').read_text()}")
        runs.append((time.perf_counter() - began, usage.ru_maxrss / 1e6, Path("log").read_text()))
    return min(runs)


def svbrd(*words, repeats=1):
    return run("-m", "svbrd", *words, repeats=repeats)


def column(name):
    """What each command costs on one input. Each works with the library learned from it."""
    data, db = made(name), ("--db", f"{name}.db")
    pandas = run("-c", PANDAS, data, repeats=3)[0]
    first = pd.read_csv(data, nrows=1).iloc[0]
    one = ("--recording", first.get("recording", name), "--vehicle", first["vehicle"])
    # The tiny input is too small to verify a rule, so there one is added.
    change = ("add", "--favours", "AV") if name == "tiny" else ("edit", "R1")
    change = ("rules", *change, "--condition", "quantile(abs(jerk), 0.7) < 0.2", *db)
    results = {
        "`inspect`": svbrd("inspect", data),
        "`convert` to Parquet": svbrd("convert", data, "--out", "out.parquet", "--force"),
        "`compare`": svbrd("compare", data),
        "`discover`": svbrd("discover", data, *db),
        "`classify`": svbrd("classify", data, *db, "--out", "verdicts.csv", repeats=3),
        "`explain`": svbrd("explain", data, *db, *one),
        "`share`": svbrd("share", data, *db),
        "`evaluate`": svbrd("evaluate", data, *db),
    }
    in_python = run("-c", IN_PYTHON, data, db[1])[2].splitlines()
    results["`rules edit`"] = svbrd(*change)
    results["`calibrate`"] = svbrd("calibrate", data, "--column", "label=", *db)
    cells = {"`pandas.read_csv`": f"{pandas:.1f} s"}
    for command, (seconds, memory, _) in results.items():
        cells[command] = f"{seconds / pandas:.1f}x ({seconds:.1f} s, {memory:.1f} GB)"
    times = (float(line.split()[1]) for line in in_python if line.startswith("seconds"))
    for function, seconds in zip(("load", "classify"), times, strict=True):
        cells[f"`svbrd.{function}(DataFrame)`"] = f"{seconds / pandas:.1f}x ({seconds:.1f} s)"
    print(name, *(f"  {command}: {cell}" for command, cell in cells.items()), sep="\n", flush=True)
    Path(data).unlink()
    return cells


def others():
    db = ("--db", "benchmark.db")
    for words in (["rules", "list"], ["rules", "show", "R1"], ["behaviours"], ["sessions"]):
        yield f"`svbrd {' '.join(words)}`", f"{svbrd(*words, *db, repeats=3)[0]:.2f} s"
    yield "`svbrd --help`", f"{svbrd('--help', repeats=3)[0]:.2f} s"
    yield "`svbrd demo`", f"{svbrd('demo')[0]:.1f} s"
    seconds, memory, _ = svbrd("classify", made("folder"), *db, "--out", "verdicts.csv")
    yield "`classify` on the tenfold as a folder of ten files", f"{seconds:.1f} s, {memory:.1f} GB"


def main(names):
    compileall.compile_dir(Path(__file__).parents[1] / "svbrd", quiet=1)  # as an install does
    columns = {INPUTS[name]: column(name) for name in names or INPUTS}
    if not names:
        rows = [(name, *(cells[name] for cells in columns.values())) for name in columns["Tiny"]]
        rewrite("speed.md", "sizes", table(("", *columns), rows))
        rewrite("speed.md", "others", table(("Command", "Cost"), others()))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["SVBRD_CACHE"] = str(Path(scratch, "cache"))
        main(sys.argv[1:])
