"""How two classes drive differently, behaviour by behaviour."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from svbrd.eval.findings.results import Findings
from svbrd.eval.findings.survey import survey_of
from svbrd.eval.report import memo
from svbrd.eval.report.page import provenance_of
from svbrd.files import AnyPath
from svbrd.outputs import check_output
from svbrd.progress import Progress, silent, working
from svbrd.rules.behaviour import Behaviour, behaviour_named, behaviour_of, vocabulary
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.signals import SIGNALS
from svbrd.trajectories.source import Data, data_files, load


def compare(
    data: Data,
    *,
    measures: str | Sequence[str] = (),
    ask: str | None = None,
    window: float | str | None = None,
    label: str = "label",
    same_instrument: bool = False,
    report: AnyPath | None = None,
    force: bool = False,
    db: AnyPath = "rules.db",
    model: str | None = None,
    base_url: str | None = None,
    progress: Progress = silent,
) -> Findings:
    """Compare the two classes in every behaviour that the data allows. Nothing is stored.

    `measures` are expressions or names of behaviours to compare instead; `db` is read only for
    the names of your own. With `ask`, a model chooses the measures that answer a question.
    `same_instrument` states that one instrument measured both classes.
    """
    texts = [measures] if isinstance(measures, str) else list(measures)
    typed = [_behaviour(text, db) for text in texts]
    check = partial(check_output, force=force, inputs=data_files(data), db=db)
    if report is not None:
        memo.check_memo(Path(report), check)
    if ask is not None:
        from svbrd.eval.findings import question  # `openai` is slow to import

        dialogue = question.dialogue_for(ask, model, base_url)
    with working(progress, "Reading"):
        tracks = labelled(load(data, on_disk=True), label)
        survey = survey_of(tracks, window, same_instrument)
    chosen = []
    if ask is not None:
        with working(progress, "Asking the model"):
            chosen = question.chosen_for(ask, survey, dialogue)
    picked = [*(behaviour for behaviour, _ in chosen), *typed]
    findings = survey.findings(picked or vocabulary(survey.signals), progress)
    findings = findings.changed(chosen=bool(picked))
    if ask is not None:
        findings = findings.changed(question=ask, answer=question.answer_of(findings, chosen))
    if report is not None:
        options = {"ask": ask, "model": ask and model, "window": window, "label": label}
        options["same-instrument"] = same_instrument
        if texts and Path(db).exists():  # a measure may be a behaviour that is stored there
            options["db"] = str(db)
        pairs = [*(("measure", text) for text in texts), *options.items(), ("report", report)]
        with working(progress, "Writing the memo"):
            made = provenance_of("compare", data, tracks, pairs, ["scipy"])
            memo.write_memo(findings := findings.changed(provenance=made), Path(report), check)
    return findings


def _behaviour(text: str, db: AnyPath) -> Behaviour:
    """The behaviour of this name or, if the text could be none, with this expression."""
    if re.search("[(<>=]", text) or text.strip() in SIGNALS:
        return behaviour_of(text)
    if known := behaviour_named(text):
        return known
    from svbrd.rules_db.behaviours import find_behaviour  # slow to import
    from svbrd.rules_db.store import Store

    with Store(db).reading() if Path(db).exists() else nullcontext() as view:
        return find_behaviour(view, text)
