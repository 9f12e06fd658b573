"""Charts made of text: both classes' histograms with a rule's threshold, and sparklines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from svbrd.rules.language.operations import OPERATIONS
from svbrd.rules.language.samples import Samples
from svbrd.rules.scoring.metrics import Distribution
from svbrd.trajectories.arrays import Bools, Floats
from svbrd.wording import amount, printable

_BLOCKS = " ▁▂▃▄▅▆▇█"
# For each class: where the test holds, and where it does not.
_COLOURS = (("#56b4e9", "#2f5d78"), ("#e69f00", "#7a5a14"))
_THRESHOLD = "#f5f5f5"
_LEAST_WIDTH = 34
_MOST_BAR_ROWS = 8


@dataclass(frozen=True)
class Histograms:
    """One chart a measure, side by side where they fit, together about `height` lines."""

    distributions: Sequence[Distribution]
    height: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        count = len(self.distributions)
        across = max(1, min(count, (options.max_width + 2) // (_LEAST_WIDTH + 2)))
        width = (options.max_width + 2) // across - 2
        lines = self.height // max(1, -(-count // across))
        rows = int(np.clip((lines - 4) // 2, 1, _MOST_BAR_ROWS))
        charts = [text_histogram(one, width, rows) for one in self.distributions]
        grid = Table.grid(padding=(0, 2))
        for start in range(0, count, across):
            grid.add_row(*charts[start : start + across])
        yield grid


def text_histogram(distribution: Distribution, width: int, rows: int) -> Text:
    """Both classes' histograms, each scaled to its tallest bar, bright where the test holds."""
    title = Text(distribution.name, "bold")
    title.truncate(width, overflow="ellipsis")
    classes = [values for values in distribution.values.values() if len(values)]
    if not classes or width < 10:
        return title + Text("\nThe rule applies to no window.", "not bold")
    # Each threshold has a column of its own between two bars, so that no bar mixes its two sides.
    tests = sorted(distribution.thresholds, key=lambda test: test[1])[: width // 4]
    cuts = [np.nextafter(limit, np.inf) if op in ("<=", ">") else limit for op, limit in tests]
    edges = _edges([*(end for values in classes for end in _reach(values)), *cuts], cuts, width)
    places = np.searchsorted(edges, cuts)
    marked = (places + np.arange(len(cuts))).tolist()
    bright = np.insert(_holds(distribution, (edges[:-1] + edges[1:]) / 2), places, False)
    lines = [title]
    for (name, values), colours in zip(distribution.values.items(), _COLOURS, strict=True):
        lines.append(Text(_legend(printable(name), values, distribution), colours[0]))
        lines[-1].truncate(width, overflow="ellipsis")
        bar = np.searchsorted(edges[1:-1], values, side="right")
        counts = np.insert(np.bincount(bar, minlength=len(edges) - 1), places, 0)
        eighths = np.ceil(counts / max(counts.max(), 1) * rows * 8).astype(int)
        for row in reversed(range(rows)):
            lines.append(line := Text())
            for column, level in enumerate(np.clip(eighths - 8 * row, 0, 8)):
                if column in marked:
                    line.append("┃", _THRESHOLD)
                else:
                    line.append(_BLOCKS[level], colours[not bright[column]])
    labels = [(f"{test[1]:g}", at, _THRESHOLD) for test, at in zip(tests, marked, strict=True)]
    labels += [(amount(edges[-1], distribution.unit), width, "dim"), (amount(edges[0]), 0, "dim")]
    return Text("\n", no_wrap=True).join([*lines, _axis(labels, width)])


def _reach(values: Floats) -> tuple[float, float]:
    """The range worth drawing. Rarer values are piled into the outermost bars."""
    least, lower, upper, most = np.quantile(values, [0.01, 0.25, 0.75, 0.99])
    fence = 3 * (upper - lower) or np.inf
    return max(least, lower - fence), min(most, upper + fence)


def _edges(ends: list[float], cuts: list[float], width: int) -> Floats:
    """The edges of equal bars that span `ends`, with the nearest edge moved onto each cut."""
    count, low = width - len(cuts), min(ends)
    step = (max(ends) - low) / (count - 3)
    if step < 1e-9 * max(abs(low), 1):
        step = max(abs(low), 1) / 100
    start = cuts[0] - step * (np.floor((cuts[0] - low) / step) + 1) if cuts else low - step
    edges: Floats = start + step * np.arange(count + 1.0)
    for cut in cuts:
        edges[np.abs(edges - cut).argmin()] = cut
    return edges


def _holds(distribution: Distribution, values: Floats) -> Bools:
    holds = np.ones(len(values), dtype=bool)
    for op, limit in distribution.tests:
        holds &= OPERATIONS[op](Samples(values), Samples(np.array([limit]))) == 1
    return holds


def _legend(name: str, values: Floats, distribution: Distribution) -> str:
    if not len(values):
        return f"{name}: no windows"
    tests = " and ".join(f"{op} {limit:g}" for op, limit in distribution.tests)
    passing = f"{_holds(distribution, values).mean():.0%} {tests}, " if tests else ""
    return f"{name}: {passing}median {amount(float(np.median(values)))}"


def _axis(labels: list[tuple[str, int, str]], width: int) -> Text:
    """An axis with each label at its column, unless it would touch an earlier one."""
    cells = [("─", "dim")] * width
    for label, column, style in labels:
        start = max(0, min(column - len(label) // 2, width - len(label)))
        if all(cell == "─" for cell, _ in cells[max(start - 1, 0) : start + len(label) + 1]):
            cells[start : start + len(label)] = [(character, style) for character in label]
    return Text.assemble(*cells[:width])


def sparkline(t: Floats, values: Floats, width: int) -> str:
    """The mean of a signal in each of `width` equal spans of time; blank where it is missing."""
    known = ~np.isnan(values)
    width = max(1, min(width, len(t)))
    column = np.minimum((t - t.min()) / (np.ptp(t) or 1) * width, width - 1).astype(np.int64)[known]
    counts = np.bincount(column, minlength=width)
    means = np.bincount(column, values[known], width) / np.maximum(counts, 1)
    low, high = values[known].min(initial=np.inf), values[known].max(initial=-np.inf)
    levels = 1 + np.rint(7 * np.clip((means - low) / ((high - low) or 1), 0, 1))
    return "".join(_BLOCKS[int(level)] for level in np.where(counts > 0, levels, 0))
