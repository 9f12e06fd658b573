"""How quickly the review app follows typing, and `rules list` answers, on the benchmark.

python -m benchmarks.review [--db DISCOVERED_FROM_THE_BENCHMARK.db]
python -m benchmarks.review --screenshot docs/images/review.png    # of the simulated demo
"""

import argparse
import asyncio
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from textual.widgets import TextArea

from svbrd.api.demo import demo
from svbrd.api.discover import discover
from svbrd.ui.review.app import ReviewApp

TYPED = {
    "a threshold": "std(jerk) < 0.2{}",
    "a new statistic": "quantile(abs(jerk), 0.9{}) < 0.4",
    "a new regression on three signals": "r2(accel, lag(rel_speed, 1.{}), gap, speed) > 0.9",
}


async def settled(app, pilot):
    await pilot.pause()
    while any(not worker.is_finished for worker in app.workers):
        await pilot.pause(0.05)
    await pilot.pause()


async def typing(db):
    """From a change in the text to the repainted screen: median seconds, and of CPU."""
    app = ReviewApp(db)
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("e")
        await settled(app, pilot)
        screen = app.screen
        for name, template in TYPED.items():
            times = []
            for digit in range(1, 10):
                start, cpu = time.perf_counter(), time.process_time()
                screen.query_one(TextArea).text = condition = template.format(digit)
                while screen.change.after.condition != condition:
                    await asyncio.sleep(0.004)
                painted = asyncio.Event()
                screen.call_after_refresh(painted.set)
                await painted.wait()
                times.append((time.perf_counter() - start, time.process_time() - cpu))
            wall, cpu = (1000 * median(each) for each in zip(*times, strict=True))
            print(f"| Typing {name} | {wall:.0f} ms | {cpu:.0f} ms |")


def command(name, *args):
    times = []
    for _ in range(3):
        start, cpu = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([sys.executable, "-m", "svbrd", *args], check=True, capture_output=True)
        times.append((time.perf_counter() - start, sum(os.times()[2:4]) - cpu))
    wall, cpu = map(min, zip(*times, strict=True))
    print(f"| `{name}` | {wall:.2f} s | {cpu:.2f} s |")


async def screenshot(db):
    """The app as an SVG. Its web fonts are taken out, so drawing it fetches nothing."""
    app = ReviewApp(db)
    async with app.run_test(size=(116, 34)) as pilot:
        shown = app.screen.deck.cards[:10]
        best = max(shown, key=lambda card: card.learning.figures.scores.balanced_accuracy)
        await pilot.press(*["down"] * shown.index(best))
        await settled(app, pilot)
        drawn = re.sub(r"@font-face \{.*?\}", "", app.export_screenshot(), flags=re.S)
    return drawn.replace("Fira Code", "DejaVu Sans Mono")


def draw(svg, out):
    from tests.support.browser import chromium

    with chromium() as browser:
        tab = browser.new_page(viewport={"width": 1440, "height": 1000})
        tab.set_content(f"<body style='margin: 0'>{svg}</body>")
        tab.locator("svg").first.screenshot(path=out, omit_background=True)


def main(args, db):
    if args.screenshot:
        if not args.db:
            demo(db=db)
        draw(asyncio.run(screenshot(db)), args.screenshot)
        return
    if not args.db:
        discover(Path(os.environ["SVBRD_TEST_DATA"]) / "data/openacc/benchmark.parquet", db=db)
    print("| Action | Time | CPU time |\n|---|---|---|")
    asyncio.run(typing(db))
    command("rules list", "rules", "list", "--db", db)
    edit = ["rules", "edit", "R1", "--condition", "std(jerk) < 0.2", "--dry-run"]
    command("rules edit", *edit, "--db", db)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", type=Path)
    parser.add_argument("--screenshot", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        main(arguments, arguments.db or Path(scratch) / "rules.db")
