"""Scene context against the truth: SUMO's on simulated junctions, and a real recording's lights.

python -m benchmarks.context [--development] [--speed]

The thresholds were chosen on the development layouts and seeds. The default run uses others,
but the rule for a blocked junction was written after seeing three of its layouts.
"""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from svbrd.trajectories.arrays import bounds_of, changes
from svbrd.trajectories.context.derive import add_context
from svbrd.trajectories.preparation.prepare import prepare
from tests.support.context_scores import (
    MEASURED,
    beside_truth,
    events,
    following,
    lights,
    near_the_line,
    observed,
    real_recording,
)
from tests.support.intersection import CROSSROADS, Layout, scene, simulate

DEVELOPMENT = {
    "crossroads": CROSSROADS,
    "curved, jogged": Layout(angles=(20, 110, 200, 290), bend=45, exits=2, green=20, yellow=3),
    "quiet": Layout(flow=260, green=35),
    "jammed": Layout(lanes=4, exits=3, limit=19, flow=1100, green=40, yellow=5),
}
HELD_OUT = {
    "crossroads": CROSSROADS,
    "skewed, curved": Layout(angles=(37, 107, 217, 287), bend=-35, green=33, yellow=3, all_red=1),
    "left-hand, narrow": Layout(lanes=2, exits=2, lane_width=3.0, flow=380, left_hand=True),
    "wide, jammed": Layout(lanes=4, exits=4, limit=17, flow=1150, green=36, yellow=5),
    "quiet": Layout(angles=(-10, 85, 170, 265), flow=200, green=22, yellow=3),
}


def accuracy(layouts, seeds, seconds=400):
    results = {}
    for name, layout in layouts.items():
        truth = pd.concat([simulate(seed, seconds, layout=layout) for seed in seeds])
        for noise in (0.0, 0.2):
            table = observed(truth, noise)
            rows, blind = (beside_truth(truth, table, roads) for roads in (scene(layout), None))
            near, in_lane = near_the_line(rows), rows[rows["true_lane"].notna()]
            error = near["stop_line_distance"] - near["true_stop_line_distance"]
            yellow = near[near["signal"] == "yellow"]
            results[name, noise] = {
                **dict(zip(("change P", "R", "n"), events(rows, "lane_change"), strict=True)),
                **dict(zip(("turn P", "turn R"), events(rows, "turn"), strict=False)),
                **dict(zip(("named", "right"), lights(near), strict=True)),
                "yellow P": (yellow["true_signal"] == "yellow").mean(),
                "yellow R": (near["signal"][near["true_signal"] == "yellow"] == "yellow").mean(),
                "lane": (in_lane["lane"] == in_lane["true_lane"]).mean(),
                **dict(zip(("leader", "gap m"), following(rows), strict=True)),
                "no scene": following(blind)[0],
                "line m": error.abs().mean(),
            }
    return pd.DataFrame(results).T.rename_axis(["simulated", "noise m"])


def speed():
    """Time to add context to ten-second passes, over the time pandas takes to read them."""
    truth = simulate(1, 900)
    truth["vehicle"] = truth["vehicle"].astype(int) * 1000 + (truth["t"] // 10).astype(int)
    table = truth[MEASURED[:-1]].round(3)
    with TemporaryDirectory() as folder:
        path = Path(folder, "passes.csv")
        table.to_csv(path, index=False)
        reading = _best(lambda: pd.read_csv(path))
    tracks = prepare(table)
    rows = tracks.rows[[*MEASURED[:-1], "speed", "vx", "vy", "heading"]]
    bounds = bounds_of(changes(rows["vehicle"].cat.codes.to_numpy()))
    print(f"{len(rows):,} rows in {len(bounds) - 1:,} passes; read_csv takes {reading:.3f} s")
    cases = {
        "x alone": (rows.drop(columns=["y", "vy"]), None),
        "x and y": (rows, None),
        "x, y and a scene": (rows, scene()),
        "its own output": (tracks.rows, None),
    }
    for name, (given, roads) in cases.items():
        taken = _best(lambda given=given, roads=roads: add_context(given, bounds, roads))
        print(f"{name}: {taken / reading:.2f} of read_csv")


def _best(run):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    if options.speed:
        return speed()
    cases = (DEVELOPMENT, (1, 2)) if options.development else (HELD_OUT, (301, 302, 303))
    print(accuracy(*cases).round(3).to_string())
    if not options.development and (shared := os.environ.get("SVBRD_TEST_DATA")):
        named, right = lights(real_recording(Path(shared)))
        print(f"Real recording: signal named for {named:.1%}, right on {right:.1%} of those")
    return None


if __name__ == "__main__":
    main()
