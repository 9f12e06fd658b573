"""The model against the search, on sites of the corpus that neither has seen.

    SVBRD_TEST_DATA=... python -m benchmarks.analyst FOLDER --fold N --model M [--base-url URL]
    python -m benchmarks.analyst FOLDER        the tables, once every fold has run

A fold runs three sessions on the other sites: the search, the model alone, and both. They are kept
in FOLDER/fold-N.db, so `svbrd sessions` reads them and a second run costs nothing. Through the
relay, give each fold a responder of its own: one that has served another fold has seen these sites.

The search is given the vocabulary without the behaviours that a model invented on this corpus.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from docs.generate import rewrite, table
from svbrd.agent.llm.server import address_of
from svbrd.agent.session import begin_session, run_session
from svbrd.agent.state import Limits, Settings
from svbrd.progress import silent
from svbrd.rules.behaviour import vocabulary
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import Library
from svbrd.rules.scoring.scorecard import apply
from svbrd.rules_db.calls import read_calls
from svbrd.rules_db.libraries import find_library
from svbrd.rules_db.store import Store
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.source import load
from svbrd.trajectories.windows import cut
from svbrd.ui.terminal.sessions import show_step

# Each site is held out once, and each fold holds out one of the three that have both classes.
FOLDS = (
    ("astazero", "florida", "historic"),
    ("zalazone", "massachusetts", "ngsim_i80"),
    ("jrc_highway", "casale", "jrc_low_speed"),
)
METHODS = {"search": "The search alone", "llm": "The model alone", "both": "Both"}
RESAMPLES = 2000


def corpus() -> pd.DataFrame:
    data = Path(os.environ["SVBRD_TEST_DATA"], "data")
    files = ("openacc/benchmark.parquet", "sites/following.parquet")
    rows = pd.concat([pd.read_parquet(data / name) for name in files], ignore_index=True)
    return rows.drop(columns=["make", "fold"]).sort_values(["recording", "vehicle", "t"])


def instruments(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The rows as recorded, with 0.08 m/s of noise on both speeds, and with a blur of 0.5 s."""
    yield rows
    random, speeds = np.random.default_rng(0), ("speed", "leader_speed")
    yield rows.assign(**{s: (rows[s] + random.normal(0, 0.08, len(rows))).clip(0) for s in speeds})
    step = rows.groupby(["recording", "vehicle"])["t"].diff()
    blurred, signals = rows.copy(), [*speeds, "gap"]
    pieces = [
        gaussian_filter1d(own[signals], 0.5 / max(own["t"].diff().median(), 0.1), 0, mode="nearest")
        if len(own) > 1
        else own[signals]
        for _, own in rows.groupby((~(step < 1.01)).cumsum())
    ]
    blurred[signals] = np.concatenate(pieces)
    yield blurred


def scored(rows: pd.DataFrame, libraries: dict[str, Library]) -> pd.DataFrame:
    """Each 30 s window through each instrument, with a column of log-odds for each library."""
    parts = []
    for instrument, sensed in enumerate(instruments(rows)):
        windows = cut(load(sensed), 30)
        measurer = Measurer(windows := windows.select(windows.usable))
        odds = {name: apply(library, measurer).odds for name, library in libraries.items()}
        parts.append(windows.table.assign(instrument=instrument, **odds))
    return pd.concat(parts)


def run_fold(folder: Path, fold: int, model: str, base_url: str | None, calls: int) -> None:
    rows, db = corpus(), folder / f"fold-{fold}.db"
    held = rows["site"].isin(FOLDS[fold - 1])
    learning, libraries, costs = labelled(load(rows[~held])), {}, {}
    for method in METHODS:
        settings = Settings(
            window=30,
            test_share=0,
            proposer=method,
            model=None if method == "search" else model,
            server=None if method == "search" else address_of(base_url),
            limits=Limits(calls=calls),
            measures=[known.name for known in vocabulary() if known.origin != "model"],
        )
        session = begin_session(db, learning, settings, {})
        run_session(Store(db), session, base_url, show_step, silent)
        libraries[method] = library = find_library(db).library
        with Store(db).reading() as view:
            made = read_calls(view, session.row.id)
        costs[method] = {
            "rules": len(library.rules),
            "by_model": sum(rule.origin == "model" for rule in library.rules),
            "calls": len(made),
            "tokens": sum(call.prompt_tokens + call.reply_tokens for call in made),
        }
    scored(rows[held], libraries).to_parquet(folder / f"fold-{fold}.parquet")
    pd.DataFrame(costs).T.to_csv(folder / f"fold-{fold}.csv")


def accuracies(cases: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each method's share right in each site and class; and its balanced accuracy in resamples.

    A resample draws a group's recordings, or its vehicles if it has under six. The first is the
    data as it is.
    """
    random, groups, drawn = np.random.default_rng(0), {}, {"AV": [], "HDV": []}
    for (site, label), own in cases.groupby(["site", "label"], observed=True):
        unit = ["recording"] if own["recording"].nunique() >= 6 else ["recording", "vehicle"]
        right = ((own[list(METHODS)] > 0) == (label == "AV")).assign(count=1)
        sums = right.groupby([own[name] for name in unit], observed=True).sum().to_numpy(float)
        times = random.multinomial(len(sums), np.full(len(sums), 1 / len(sums)), RESAMPLES)
        times[0] = 1
        totals = times @ sums
        drawn[label].append(shares := totals[:, :-1] / totals[:, -1:])
        groups[f"{site}, {label}"] = shares[0]
    balanced = np.mean([np.mean(own, axis=0) for own in drawn.values()], axis=0)
    return pd.DataFrame(groups, list(METHODS)).T, pd.DataFrame(balanced, columns=list(METHODS))


def report(folder: Path) -> None:
    def figure(draws: pd.Series, sign: str = "") -> str:
        low, high = 100 * draws.quantile([0.025, 0.975])
        return f"{100 * draws[0]:{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"

    numbers = range(1, len(FOLDS) + 1)
    windows = pd.concat(
        [pd.read_parquet(folder / f"fold-{n}.parquet") for n in numbers], ignore_index=True
    )
    costs = pd.concat(pd.read_csv(folder / f"fold-{n}.csv", index_col=0) for n in numbers)
    keys = ["site", "label", "recording", "vehicle", "instrument"]
    vehicles = windows.groupby(keys, observed=True)[list(METHODS)].mean().reset_index()
    (groups, window), (_, vehicle) = accuracies(windows), accuracies(vehicles)
    rows = [
        (
            name,
            figure(window[method]),
            "" if method == "search" else figure(window[method] - window["search"], "+"),
            figure(vehicle[method]),
            f"{cost['rules']:.0f} ({cost['by_model']:.0f})",
            f"{cost['calls']:.0f}",
            f"{cost['tokens']:,.0f}",
        )
        for method, name in METHODS.items()
        for cost in [costs.loc[method].mean()]
    ]
    headers = ("Proposer", "Per window", "Less the search", "Per vehicle", "Rules (a model's)")
    by_site = [(site, *(f"{100 * v:.0f}" for v in own)) for site, own in groups.iterrows()]
    tables = (
        table((*headers, "Calls", "Tokens"), rows),
        table(("Held out", *METHODS.values()), by_site),
    )
    rewrite("models.md", "analyst", "\n\n".join(tables))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fold", type=int, choices=range(1, len(FOLDS) + 1))
    parser.add_argument("--model", default=os.environ.get("SVBRD_MODEL"))
    parser.add_argument("--base-url")
    parser.add_argument("--max-calls", type=int, default=30)
    options = parser.parse_args()
    if options.fold:
        options.folder.mkdir(parents=True, exist_ok=True)
        run_fold(options.folder, options.fold, options.model, options.base_url, options.max_calls)
    else:
        report(options.folder)
