"""The tables of docs/accuracy.md, which this rewrites in place.

    python -m benchmarks.accuracy [--only BLOCK ...] [--fresh [NAME ...]]

The baselines' predictions are kept in the user's cache, so that after a change to discovery only
the rules are learned again. After a change to a baseline, to the vocabulary or to the learning
windows, pass --fresh.
"""

import argparse
import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd

import svbrd
from benchmarks.analyst import corpus, instruments
from docs.generate import markdown, rewrite
from svbrd.agent.graph import setup_for
from svbrd.agent.state import Settings
from svbrd.eval import experiments, tables
from svbrd.eval.baselines import BASELINES, baseline
from svbrd.eval.comparison import Method, Prediction, compare_methods
from svbrd.eval.folds import Design, Fold, splits_by
from svbrd.eval.results import RULES, Comparison, Leakage
from svbrd.eval.rule_methods import Discoveries
from svbrd.eval.tables import per_cent
from svbrd.files import cache_folder, replacing
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.source import load
from svbrd.trajectories.table import Tracks
from svbrd.wording import TextTable

BLOCKS = ("unseen", "long", "seeds", "short", "leakage", "sweep")
# What a user would pick instead, then each paper's best on the benchmark.
BEST = ("lightgbm", "optbinning", "lr", "svm")
# Li, Li, Yao, Liang and Xie, tables 4 and 5, windows of 5 s: recall of AVs and of HDVs, precision
# and F1. They have about 0.68 AV windows to each human one.
PUBLISHED = {
    "idm": (0.8319, 0.7413, 0.683, 0.750),
    "ovm": (0.7870, 0.7296, 0.664, 0.720),
    "svm": (0.9325, 0.8066, 0.787, 0.854),
    "knn": (0.9296, 0.8506, 0.827, 0.875),
    "frnn": (0.9377, 0.8628, 0.840, 0.886),
    "rf-cf": (0.9621, 0.8411, 0.823, 0.887),
    "lstm-cf": (0.9824, 0.9435, 0.930, 0.956),
    "calm": (0.9842, 0.9550, 0.944, 0.964),
}
PUBLISHED_MIX = 0.68
BEGAN = perf_counter()


def progress(task: str, done: float, total: float | None) -> None:
    print(f"{perf_counter() - BEGAN:6.0f} s  {task}: {done} of {total}", file=sys.stderr)


def beside_the_paper(leakage: Leakage) -> TextTable:
    rows = []
    for name, published in PUBLISHED.items():
        if own := leakage.shuffled.method(name):
            found, false = PUBLISHED_MIX * own.recall, 1 - own.specificity
            f1 = 2 * found / (found + false + PUBLISHED_MIX)
            ours = (own.recall, own.specificity, found / (found + false), f1)
            rows.append(
                [
                    name,
                    *(
                        f"{per_cent(a)} / {per_cent(b)}"
                        for a, b in zip(ours, published, strict=True)
                    ),
                ]
            )
    return TextTable(
        "",
        ("Method", "AVs found", "HDVs found", "Precision", "F1"),
        rows,
        "Per cent, windows shuffled: ours / published. Our precision and F1 are restated at the "
        f"paper's mix of {PUBLISHED_MIX} AV windows to each human one.",
    )


class Bench:
    """A method a block: each yields the names and tables of its parts of the page."""

    def __init__(self, fresh: set[str]) -> None:
        self._stale, self._refitted = fresh, set[Path]()
        self.discoveries = Discoveries(Settings(), "recording")

    @cached_property
    def tracks(self) -> Tracks:
        return labelled(load(Path(os.environ["SVBRD_TEST_DATA"], "data/openacc/benchmark.parquet")))

    def design(self, tracks: Tracks, window: float = 30.0) -> Design:
        setup = setup_for(tracks, Settings(window=window))
        return Design(splits_by(tracks, "fold")[0], setup, "recording")

    def cached(self, name: str) -> Method:
        method = baseline(name)

        def run(fold: Fold) -> Prediction:
            key = sha256(f"{fold.split.name}{fold.test.table.to_csv()}".encode()).hexdigest()[:16]
            path = cache_folder("accuracy") / f"{name}-{key}.pickle"
            if not path.exists() or (name in self._stale and path not in self._refitted):
                with replacing(path) as scratch:
                    scratch.write_bytes(pickle.dumps(method.run(fold)))
                self._refitted.add(path)
            return pickle.loads(path.read_bytes())

        return replace(method, run=run)

    def everyone(self, names: Iterable[str] = BASELINES) -> list[Method]:
        return [self.discoveries.method(), *map(self.cached, names)]

    def unseen(self) -> Iterator[tuple[str, str]]:
        rows = corpus()
        tracks = labelled(load(rows))

        def test(site: str) -> Tracks:
            copies = enumerate(instruments(rows[rows["site"] == site]))
            named = (own.assign(vehicle=own["vehicle"] + f" {i}") for i, own in copies)
            return load(pd.concat(named))

        splits = [replace(s, test=partial(test, s.name)) for s in splits_by(tracks, "site")[0]]
        design = Design(splits, setup_for(tracks, Settings(window=30)), "recording")
        result = complete(compare_methods(self.everyone(BEST), design, "Unseen", progress)[0])
        figures = [
            [m.name, m.title, *map(per_cent, m.sites_alike.values()), per_cent(m.balanced_accuracy)]
            for m in result.methods
        ]
        headers = ("Method", "What it is", ">Per window", ">Per vehicle", ">Pooled, per window")
        yield "unseen", markdown(TextTable("", headers, figures, "Balanced accuracy, per cent."))
        caption = "Per cent right, per window / per vehicle. A vehicle counts once an instrument."
        yield "each-site", markdown(replace(tables.by_site(result, 3), caption=caption))

    def long(self) -> Iterator[tuple[str, str]]:
        ablated = experiments.ablations(self.discoveries)[
            :-2
        ]  # with no model, there is one proposer
        both = compare_methods(
            [*self.everyone(), *ablated], self.design(self.tracks), "30 s", progress
        )[0]
        main = complete(experiments.only(both, [RULES, *BASELINES]))
        yield "long", markdown(tables.summary(main))
        yield "figures", markdown(tables.details(main))
        costs = tables.costs(main)  # without its times: those from the cache are of another run
        yield "costs", markdown(TextTable("", costs.headers[:3], [row[:3] for row in costs.rows]))
        own = experiments.only(both, [RULES, *(m.name for m in ablated)])
        yield "ablations", markdown(tables.summary(own.model_copy(update={"always": None})))

    def seeds(self) -> Iterator[tuple[str, str]]:
        rows, first = [], []
        for seed in range(3):
            rules = Discoveries(Settings(seed=seed), "recording").method()
            design = replace(self.design(self.tracks), seed=seed)
            own = compare_methods([rules], design, f"Seed {seed}", progress)[0].methods[0]
            # A default session, where the seed also decides which recordings are held out.
            with TemporaryDirectory() as folder:
                found = svbrd.discover(self.tracks, db=Path(folder, "rules.db"), seed=seed)
            names = {(rule.name, rule.favours) for rule in found.library.rules}
            first = first or names
            again = f"{len(names & first)} of {len(first)}" if seed else ""
            rows.append([str(seed), *map(tables.with_interval, (own, own.vehicle)), again])
        headers = ("Seed", "Per window", "Per vehicle", "Behaviours of seed 0 that recur")
        yield "seeds", markdown(TextTable("", headers, rows))

    def short(self) -> Iterator[tuple[str, str]]:
        result = compare_methods(
            self.everyone(BEST), self.design(self.tracks, 5.0), "5 s", progress
        )[0]
        yield "short", markdown(tables.summary(complete(result)))

    def sweep(self) -> Iterator[tuple[str, str]]:
        others = [*map(self.cached, experiments.SWEPT)]
        results = experiments.sweep(self.discoveries, others, self.design(self.tracks), progress)
        yield "sweep", markdown(tables.by_length([*map(complete, results)]))

    def leakage(self) -> Iterator[tuple[str, str]]:
        tracks = self.tracks.select((self.tracks.segments["site"] == "astazero").to_numpy())
        methods = [*map(self.cached, experiments.LEAKY)]
        result = experiments.leakage(tracks, methods, self.design(tracks), progress)
        complete(result.shuffled)
        yield "leakage", markdown(tables.leaked(result))
        yield "published", markdown(beside_the_paper(result))


def complete(comparison: Comparison) -> Comparison:
    """A table that silently lacked a strong method would flatter the rules."""
    if comparison.skipped:
        sys.exit("\n".join(tables.skips(comparison.skipped)))
    return comparison


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BLOCKS, default=BLOCKS)
    parser.add_argument("--fresh", nargs="*", choices=BASELINES, help="refit these, or all")
    options = parser.parse_args()
    bench = Bench(set() if options.fresh is None else set(options.fresh or BASELINES))
    for block in options.only:
        for name, text in getattr(bench, block)():
            rewrite("accuracy.md", name, text)


if __name__ == "__main__":
    main()
