"""The evaluation report, and its tables as CSV and JSON."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from svbrd.eval import tables
from svbrd.eval.report.page import OutputCheck, beside, write_page
from svbrd.eval.results import Comparison, Evaluation
from svbrd.files import replacing
from svbrd.outputs import marked
from svbrd.trajectories.writers import write_csv
from svbrd.wording import window_name

# The files beside the page, and how each begins.
_BESIDE = {
    "methods.csv": b"comparison,window,method,",
    "rules.csv": b"fold,rule,condition",
    "results.json": b'{\n "methods": [',
}
# Terms in the methods' titles, which the page explains if a method uses them.
_TERMS = {
    "logistic regression": "adds up its inputs, each times a learned weight",
    "decision tree": "asks a chain of yes-or-no questions",
    "random forest": "lets many decision trees vote",
    "boosted trees": "are many small decision trees, each correcting the ones before",
    "boosting machine": "learns one curve of points for each input",
    "sum of small trees": "adds up the answers of a few short decision trees",
    "OptBinning": "is a tool for credit scorecards, which gives points to bands of each input",
    "LSTM": "is a neural network that reads the signals in time order",
    "support vector machine": "draws a curved boundary between the classes",
    "neighbours": "goes by the most similar windows in the learning data",
    "gap error": "is how far a textbook model of car following misses the real distance",
    "six statistics": "are a paper's summaries of speed, acceleration, jerk and lane changes",
    "four car-following signals": "are both speeds, the acceleration and the distance ahead",
}


def report_files(page: Path) -> list[Path]:
    """The page, then the files that go beside it."""
    return [page, *(beside(page, ending) for ending in _BESIDE)]


def check_report(page: Path, check: OutputCheck) -> None:
    """Apply `check` to each of the report's files."""
    marks = (rb": svbrd evaluation</title>", *(rb"\A" + re.escape(s) for s in _BESIDE.values()))
    for path, mark in zip(report_files(page), marks, strict=True):
        check(path, marked("part of a report of 'svbrd evaluate'", mark))


def write_report(evaluation: Evaluation, page: Path) -> None:
    from svbrd.eval.report import plots  # matplotlib is slow to import

    _, methods, rules, results = report_files(page)
    frames = [
        own.to_frame().assign(comparison=name) for name, own in _comparisons(evaluation) if own
    ]
    write_csv(pd.concat(frames).set_index("comparison").reset_index(), methods)
    cards = pd.DataFrame(_rule_rows(evaluation))
    write_csv(cards if len(cards) else pd.DataFrame(columns=["fold", "rule", "condition"]), rules)
    with replacing(results) as scratch:
        scratch.write_bytes(evaluation.model_dump_json(indent=1).encode())
    titles = " ".join(method.title for method in evaluation.methods).lower()
    terms = {term: words for term, words in _TERMS.items() if term.lower() in titles}
    facts = {"terms": terms, "tables": tables, "plots": plots, "window_name": window_name}
    write_page("evaluation", page, (methods, rules, results), result=evaluation, **facts)


def _comparisons(evaluation: Evaluation) -> Iterator[tuple[str, Comparison | None]]:
    extra = evaluation.experiments
    yield from (("main", evaluation), ("ablations", extra.ablations), ("sites", extra.sites))
    yield from (("sweep", own) for own in extra.sweep)
    if extra.leakage:
        yield from (("grouped", extra.leakage.grouped), ("shuffled", extra.leakage.shuffled))


def _rule_rows(evaluation: Evaluation) -> Iterator[dict[str, Any]]:
    for library in evaluation.libraries:
        for card in library.cards:
            scores = card.alone.scores
            low, high = scores.interval or (None, None)
            yield {
                "fold": library.fold,
                "rule": card.rule.id,
                "condition": card.rule.condition,
                **card.rule.model_dump(mode="json", exclude={"id"}),
                "description": card.rule.sentence,
                "thresholds": str(list(card.rule.thresholds)),
                "points": str(list(card.points)),
                "points_fired": card.fired,
                "points_silent": card.silent,
                "coverage": card.alone.coverage,
                **scores.model_dump(exclude={"interval", "unknown"}),
                "balanced_accuracy_low": low,
                "balanced_accuracy_high": high,
                "simulated": evaluation.simulated,
            }
