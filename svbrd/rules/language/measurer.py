"""Evaluating many expressions on many windows, each shared subexpression once."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import ThreadpoolController

from svbrd.progress import Progress, silent
from svbrd.rules.language.functions import BOUNDS, FUNCTIONS, OVER_SUBWINDOWS
from svbrd.rules.language.operations import OPERATIONS
from svbrd.rules.language.samples import Samples
from svbrd.rules.language.subwindows import each, rolling
from svbrd.rules.language.tree import COMPARISONS, Node
from svbrd.rules.rule import Rule
from svbrd.trajectories.arrays import Floats, Ints
from svbrd.trajectories.signals import SIGNALS
from svbrd.trajectories.windows import Windows

_CELLS = 2**17  # samples in a batch: small enough for the cache, large enough to hide Python
_MAX_THREADS = 8
_BLAS = ThreadpoolController().select(user_api="blas")


class Measurer:
    """Evaluates on one set of windows and remembers each measure: new thresholds cost nothing."""

    def __init__(self, windows: Windows) -> None:
        self.windows = windows
        self._known: dict[str, Floats] = {}

    def prefetch(self, nodes: Sequence[Node], progress: Progress = silent) -> None:
        """Measure all that `nodes` need in one pass, which is quicker than one by one."""
        new = {m.text: m for node in nodes for m in node.measures if m.text not in self._known}
        if new:
            values = measure_all(list(new.values()), self.windows, progress)
            self._known.update(zip(new, values, strict=True))

    def value(self, node: Node) -> Floats:
        """One value a window. A condition gives 1, 0, or NaN where it cannot be told."""
        if node.op in ("and", "or", "not", *COMPARISONS) and node.text not in self._known:
            return OPERATIONS[node.op](*(Samples(self.value(arg)) for arg in node.args))
        if node.op == "constant":
            return np.full(len(self.windows), node.value)
        if node.text not in self._known:
            self._known[node.text] = measure_all([node], self.windows)[0]
        return self._known[node.text]

    def outcome(self, rule: Rule) -> Floats:
        """1 where the rule fires, 0 where it stays silent, NaN where it does not apply."""
        self.prefetch(rule.trees)
        condition, *context = map(self.value, rule.trees)
        return np.where(context[0] == 1, condition, np.nan) if context else condition


def measure_all(nodes: Sequence[Node], windows: Windows, progress: Progress = silent) -> Floats:
    """A row for each one-value-a-window expression, a column a window. NaN is unknown."""
    result = np.full((len(nodes), len(windows)), np.nan)
    measure = _planned(nodes)

    def run(positions: Ints) -> int:
        result[:, positions] = measure(windows.select(positions))
        return len(positions)

    done = 0
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
    try:
        with _BLAS.limit(limits=1):  # its own threads would only fight with ours
            for finished in pool.map(run, windows.batches(_CELLS)):
                done += finished
                progress("Measuring", done, len(windows))
    finally:
        pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for every batch
    return result


def samples_of(node: Node, windows: Windows) -> Floats:
    """An expression with one value a sample, as a row for each of a few windows."""
    values: dict[str, Samples] = {}
    with np.errstate(all="ignore"):
        for step in _steps(node):
            values[step.text] = Samples(_compute(step, values, windows))
    return values[node.text].values


def _planned(nodes: Sequence[Node]) -> Callable[[Windows], Floats]:
    """A function that measures `nodes` on one batch, and frees each step after its last use."""
    steps = list({step.text: step for node in nodes for step in _steps(node)}.values())
    last_use = {arg.text: i for i, step in enumerate(steps) for arg in _inputs(step)}
    rows: dict[str, list[int]] = {}
    for row, node in enumerate(nodes):
        rows.setdefault(node.text, []).append(row)

    def measure(batch: Windows) -> Floats:
        result, values = np.empty((len(nodes), len(batch))), dict[str, Samples]()
        with np.errstate(all="ignore"):
            for i, step in enumerate(steps):
                value = values[step.text] = Samples(_compute(step, values, batch))
                for row in rows.get(step.text, ()):
                    result[row] = value.values[:, 0]
                for arg in _inputs(step):
                    if last_use[arg.text] == i:
                        values.pop(arg.text, None)
        return np.where(np.isinf(result), np.nan, result)

    return measure


def _inputs(node: Node) -> tuple[Node, ...]:
    """The arguments that are evaluated on the same windows as `node`."""
    return node.args[node.op in OVER_SUBWINDOWS :]


def _steps(node: Node) -> Iterator[Node]:
    for arg in _inputs(node):
        yield from _steps(arg)
    yield node


def _summarised(node: Node, subwindows: Windows) -> Floats:
    result, measure = np.empty(len(subwindows)), _planned([node])
    for positions in subwindows.batches(_CELLS):
        result[positions] = measure(subwindows.select(positions))[0]
    return result


def _compute(node: Node, values: dict[str, Samples], batch: Windows) -> Floats:
    if node.op == "signal":
        return _signal(str(node.value), batch)
    if node.op == "constant":
        return np.full((1, 1), np.nan if isinstance(node.value, str) else node.value)
    if node.op in OVER_SUBWINDOWS:
        summary, seconds = partial(_summarised, node.args[0]), float(node.args[-1].value)
        if node.op == "rolling":
            return rolling(summary, batch, seconds)
        return each(summary, batch, values[node.args[1].text].values, seconds)
    args: list[Samples | float] = [values[arg.text] for arg in node.args]
    if node.args[0].kind == "category":
        args[1] = Samples(
            np.full((1, 1), _code(str(node.args[0].value), node.args[1].value, batch))
        )
    if node.op not in FUNCTIONS:
        return OPERATIONS[node.op](*args)
    for i, parameter in enumerate(FUNCTIONS[node.op].parameters):
        if parameter in BOUNDS and node.args[i].op == "constant":
            args[i] = float(node.args[i].value)
    result = OPERATIONS[node.op](*args)
    if node.op == "lag":
        batch.pad(result)  # or it would spill past a window's end
    return result[:, None] if node.shape == "window" and result.ndim == 1 else result


def _signal(name: str, batch: Windows) -> Floats:
    tracks, signal = batch.tracks, SIGNALS[name]
    if name not in tracks:
        return np.full((len(batch), batch.length.max()), np.nan)
    if signal.kind == "category":
        codes = batch.matrix(tracks.rows[name].array.codes)
        return np.where(codes < 0, np.nan, codes)
    values = batch.matrix(tracks.numbers(name))
    if signal.kind == "flag":
        return np.sign(np.abs(values))
    if signal.noise_limit and f"{name}_noise" in tracks:
        values[batch.matrix(tracks.numbers(f"{name}_noise")) > signal.noise_limit] = np.nan
    return values


def _code(signal: str, value: float | str, batch: Windows) -> int:
    """The number that stands for a category's value; -1, which nothing equals, if none does."""
    if signal not in batch.tracks:
        return -1
    known = batch.tracks.rows[signal].cat.categories.tolist()
    return known.index(value) if value in known else -1
