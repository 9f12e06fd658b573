"""How quickly the review app follows typing on the benchmark. It rewrites docs/editing.md.

python -m benchmarks.review [--db DISCOVERED_FROM_THE_BENCHMARK.db]
python -m benchmarks.review --screenshot docs/images/review.png    # of the simulated demo
"""

import argparse
import asyncio
import os
import re
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from textual.widgets import TextArea

from docs.generate import rewrite, table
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
    """From a change in the text to the repainted screen: the median time of each kind."""
    app, rows = ReviewApp(db), []
    async with app.run_test(size=(120, 40)) as pilot:
        await pilot.press("e")
        await settled(app, pilot)
        screen = app.screen
        for name, template in TYPED.items():
            times = []
            for digit in range(1, 10):
                start = time.perf_counter()
                screen.query_one(TextArea).text = condition = template.format(digit)
                while screen.change.after.condition != condition:
                    await asyncio.sleep(0.004)
                painted = asyncio.Event()
                screen.call_after_refresh(painted.set)
                await painted.wait()
                times.append(time.perf_counter() - start)
            rows.append((name, f"{1000 * median(times):.0f} ms"))
    return rows


async def screenshot(db):
    """The app as an SVG. Its web fonts are taken out, so drawing it fetches nothing."""
    app = ReviewApp(db)
    async with app.run_test(size=(116, 34)) as pilot:
        shown = app.screen.listed.cards[:10]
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
    rewrite("editing.md", "typing", table(("Typing", "Time"), asyncio.run(typing(db))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", type=Path)
    parser.add_argument("--screenshot", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        main(arguments, arguments.db or Path(scratch) / "rules.db")
