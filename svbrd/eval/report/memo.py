"""The memo: findings as one page, with its tables as CSV and its figures as SVG beside it."""

import re
from pathlib import Path

from svbrd.eval.findings import words
from svbrd.eval.findings.results import Findings
from svbrd.eval.report.page import OutputCheck, beside, write_page
from svbrd.files import replacing
from svbrd.outputs import marked
from svbrd.rules.behaviour import DIMENSIONS
from svbrd.trajectories.writers import write_csv
from svbrd.wording import window_name

_PART = "part of a memo of 'svbrd compare'"
_TABLE = marked(_PART, rb'\A"?behaviour"?,"?dimension"?,"?unit')
_FIGURE = marked(_PART, rb"<dc:title>svbrd</dc:title>")
_TABLES = ("behaviours.csv", "sites.csv")


def check_memo(page: Path, check: OutputCheck) -> None:
    """Apply `check` to the page and to each file that goes beside it."""
    for ending in _TABLES:
        check(beside(page, ending), _TABLE)
    check(page, marked(_PART, rb": svbrd compare</title>"))
    check(beside(page, "figures") / "1.svg", _FIGURE)


def write_memo(findings: Findings, page: Path, check: OutputCheck) -> None:
    from svbrd.eval.report.finding_plot import plot_finding  # matplotlib is slow to import
    from svbrd.eval.report.plots import svg_of

    leading = words.strongest(findings)
    rest = [own for own in findings.measures if own.samples and not own.higher]
    shown = leading + [own for own in rest if findings.chosen or own.verdict == "sites disagree"]
    folder = beside(page, "figures")
    paths = [
        folder / f"{number}-{'-'.join(re.findall('[a-z0-9]+', own.name.lower()))[:60]}.svg"
        for number, own in enumerate(shown, 1)
    ]
    for path in paths:
        check(path, _FIGURE)
    images = [svg_of(plot_finding(own)) for own in shown]
    for path, image in zip(paths, images, strict=True):
        with replacing(path) as scratch:
            scratch.write_bytes(image)
    for earlier in {*folder.glob("[0-9]*-*.svg")} - {*paths}:
        if earlier.is_file() and _FIGURE.recognises(earlier):
            earlier.unlink()
    tables = [beside(page, ending) for ending in _TABLES]
    for path, by_site in zip(tables, (False, True), strict=True):
        write_csv(findings.to_frame(by_site), path)
    facts = {"words": words, "dimensions": DIMENSIONS, "window": window_name(findings.window)}
    figures = list(zip(shown, images, strict=True))
    write_page("memo", page, tables, result=findings, figures=figures, **facts)
