"""The report: one page that needs nothing else, and its tables as CSV and JSON."""

import os
import platform
import re
import shlex
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from svbrd.agent.session_data import source_record
from svbrd.errors import InputError
from svbrd.eval import tables
from svbrd.eval.baselines import BASELINES
from svbrd.eval.results import Comparison, Evaluation, MethodFigures
from svbrd.files import replacing
from svbrd.outputs import OutputKind, marked
from svbrd.rules.bundle import scorecard_hash
from svbrd.rules.rule import Library
from svbrd.trajectories.matching import checksum_of
from svbrd.trajectories.source import Data, as_source
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.writers import write_csv
from svbrd.wording import escaped, window_name

# The files beside the page, and how each begins.
_BESIDE = {
    "methods.csv": b"comparison,window,method,",
    "rules.csv": b"fold,rule,condition",
    "results.json": b'{\n "methods": [',
}
_CELLS = ("true_positives", "false_negatives", "false_positives", "true_negatives")
_PACKAGES = ("svbrd", "numpy", "pandas", "scikit-learn")


def report_files(page: Path) -> list[Path]:
    """The page, then the files that go beside it."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so its name must end in .html, not '{page}'.")
    return [page, *(page.with_name(f"{page.stem}.{ending}") for ending in _BESIDE)]


def check_report(page: Path, check: Callable[[Path, OutputKind], None]) -> None:
    """Apply `check_output`, with its options bound, to each of the report's files."""
    marks = (rb": svbrd evaluation</title>", *(rb"\A" + re.escape(s) for s in _BESIDE.values()))
    for path, mark in zip(report_files(page), marks, strict=True):
        check(path, marked("part of a report of 'svbrd evaluate'", mark))


def write_report(evaluation: Evaluation, page: Path) -> None:
    from svbrd.eval.report import plots  # matplotlib is slow to import

    _, methods, rules, results = report_files(page)
    write_csv(pd.DataFrame(_method_rows(evaluation)), methods)
    cards = pd.DataFrame(_rule_rows(evaluation))
    write_csv(cards if len(cards) else pd.DataFrame(columns=["fold", "rule", "condition"]), rules)
    with replacing(results) as scratch:
        scratch.write_bytes(evaluation.model_dump_json(indent=1).encode())
    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    downloads = {p.name: b64encode(p.read_bytes()).decode() for p in (methods, rules, results)}
    with replacing(page) as scratch:
        text = templates.get_template("page.html.j2").render(
            evaluation=evaluation,
            tables=tables,
            window_name=window_name,
            plots=plots,
            downloads=downloads,
        )
        scratch.write_text(escaped(text), encoding="utf-8")


def _comparisons(evaluation: Evaluation) -> Iterator[tuple[str, Comparison | None]]:
    extra = evaluation.experiments
    yield from (("main", evaluation), ("ablations", extra.ablations), ("sites", extra.sites))
    yield from (("sweep", own) for own in extra.sweep)
    if extra.leakage:
        yield from (("grouped", extra.leakage.grouped), ("shuffled", extra.leakage.shuffled))


def _method_rows(evaluation: Evaluation) -> Iterator[dict[str, Any]]:
    for name, comparison in _comparisons(evaluation):
        for method in tables.listed(comparison) if comparison else ():
            for per, own in (("window", method), ("vehicle", method.vehicle)):
                if comparison and own:
                    yield {
                        "comparison": name,
                        "window": str(comparison.window),
                        "method": method.name,
                        "per": per,
                        **_numbers(own),
                        "mean_over_folds": method.mean_over_folds if own is method else None,
                        "fit_seconds": method.fit_seconds,
                        "predict_seconds": method.predict_seconds,
                        "simulated": comparison.simulated,
                    }


def _numbers(own: MethodFigures) -> dict[str, float | None]:
    spans = {metric: (getattr(own, metric), own.intervals.get(metric)) for metric in tables.METRICS}
    lead = own.versus_rules
    spans["versus_rules"] = (lead.value, lead.interval) if lead else (None, None)
    numbers: dict[str, float | None] = {"count": own.count, "unknown": own.unknown}
    for name, (value, ends) in spans.items():
        low, high = ends or (None, None)
        numbers |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return numbers | dict(zip(_CELLS, own.confusion, strict=True))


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


def provenance_of(
    data: Data,
    tracks: Tracks,
    options: Mapping[str, object],
    main: Comparison,
    library: Library | None,
) -> dict[str, str]:
    """What is needed to repeat an evaluation: its command, its data, versions and machine."""
    words, pairs = ["DATA"], list(options.items())
    if source_record(data):
        source = as_source(data)  # type: ignore[arg-type]  # it has files, so it is no table
        words = [str(path) for path in source.paths]
        pairs += [("scene", source.scene), ("labels", source.labels)]
        pairs += [("column", column) for column in source.columns or ()]
    words += [str(w) for name, value in pairs if value is not None for w in (f"--{name}", value)]
    python = f"Python {platform.python_version()}"
    used = [BASELINES[m.name].package for m in main.methods if m.name in BASELINES]
    packages = dict.fromkeys([*_PACKAGES, *filter(None, used)])
    return {
        "command": shlex.join(["svbrd", "evaluate", *words]),
        "data fingerprint": checksum_of(tracks),
        **({"library seal": scorecard_hash(library)} if library else {}),
        "versions": ", ".join([python, *(f"{name} {version(name)}" for name in packages)]),
        "machine": f"{platform.system()}, {os.cpu_count()} cores",
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }
