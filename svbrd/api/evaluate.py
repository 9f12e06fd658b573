"""Scoring rules beside other methods, on data that none of them learned from."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from svbrd.agent.graph import setup_for
from svbrd.agent.llm.proposer import model_proposer
from svbrd.agent.state import ProposerName, Settings, checking_options, proposer_and_model
from svbrd.errors import InputError, suggest
from svbrd.eval.baselines import BASELINES, DEFAULT, require
from svbrd.eval.comparison import Method, Prediction
from svbrd.eval.experiments import EXPERIMENTS, evaluation_of
from svbrd.eval.folds import Design, Fold, splits_by
from svbrd.eval.report.evaluation import check_report, write_report
from svbrd.eval.report.page import provenance_of
from svbrd.eval.results import OURS, RULES, Evaluation
from svbrd.eval.rule_methods import Discoveries, predict, predict_by_model, stored_library
from svbrd.files import AnyPath
from svbrd.outputs import check_output
from svbrd.progress import Progress, silent, working
from svbrd.rules.bundle import LibraryName, locate, scorecard_hash
from svbrd.rules_db.libraries import find_library
from svbrd.rules_db.store import Store
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.preparation.batches import dropped_from
from svbrd.trajectories.signals import SMOOTHING
from svbrd.trajectories.source import Data, data_files, load
from svbrd.trajectories.splits import split_unit

if TYPE_CHECKING:
    from svbrd.agent.llm.model_judge import CallEstimate

_Mode = Literal["llm", "cascade"]
_JUDGES: dict[_Mode, str] = {
    "llm": "Our rules, with the model as judge",
    "cascade": "Our rules, asking the model where they are unsure",
}

# A list of names, or a string of them parted by commas; or "all", or "none".
NameList = str | Sequence[str]


def evaluate(
    data: Data,
    *,
    db: AnyPath = "rules.db",
    library: LibraryName = None,
    folds: str | None = None,
    window: float | str | None = None,
    baselines: NameList = DEFAULT,
    experiments: NameList | None = None,
    report: AnyPath | None = None,
    force: bool = False,
    networks: Literal["small", "paper"] = "small",
    judge: NameList = "scorecard",
    seed: int = 0,
    label: str | None = None,
    same_instrument: bool = False,
    new_data: bool = False,
    proposer: ProposerName | None = None,
    model: str | None = None,
    base_url: str | None = None,
    concurrency: int = 4,
    announce: Callable[["CallEstimate"], None] = lambda estimate: None,
    progress: Progress = silent,
) -> Evaluation:
    """Score a library and the baselines on the recordings that the library never saw.

    With `folds`, each value of that column is held out in turn and rules are discovered anew each
    time; no database is used. `experiments` defaults to all of them for a report of all baselines,
    and otherwise to none. `new_data` states that no part of `data` was cut from the library's
    learning data.
    """
    names = _names(baselines, BASELINES, "baseline")
    every = len(names) == len(BASELINES)
    default = "all" if every and report else "none"
    wanted = _names(default if experiments is None else experiments, EXPERIMENTS, "experiment")
    modes = [mode for mode in _JUDGES if mode in _names(judge, ("scorecard", *_JUDGES), "judge")]
    if not every:
        require(names)
    if networks not in ("small", "paper"):
        raise InputError(f"The networks are 'small' or 'paper', not '{networks}'.")
    if folds is not None and library is not None:
        raise InputError("--folds discovers new rules in each fold, so it takes no --library.")
    if report is not None:
        check = partial(check_output, force=force, inputs=data_files(data), db=db, library=library)
        check_report(Path(report), check)  # before the work, which may take minutes
    found = find_library(db, library) if folds is None else None
    label = label or (found.library.label if found else "label")
    proposer, proposing = proposer_and_model(proposer, model)
    with checking_options():
        settings = Settings(
            window=window, proposer=proposer, model=proposing, label=label, seed=seed
        ).changed(same_instrument=same_instrument)
    if not found or wanted:
        model_proposer(settings, base_url)  # its settings are checked before any work
    judges = {}
    if modes:
        from svbrd.agent.llm.model_judge import ModelJudge  # slow to import

        # A database that the library came from also keeps the verdicts, to save asking again.
        store = Store(db) if found and not isinstance(locate(library), Path) else None
        for mode in modes:
            judges[mode] = ModelJudge.connect(
                mode, model, base_url, store, concurrency, announce, progress
            )

    with working(progress, "Reading"):
        smoothing = found.library.smoothing if found else SMOOTHING
        tracks = labelled(load(data, smoothing, on_disk=True), label)
    given = None
    if found:
        given, design, notes = stored_library(tracks, found, db, library, settings, new_data)
    else:
        splits, notes = splits_by(tracks, folds or "")
        design = Design(splits, setup_for(tracks, settings), split_unit(tracks.segments), seed)

    discoveries = Discoveries(settings, design.unit, base_url, progress)

    def run(mode: _Mode | None, fold: Fold) -> Prediction:
        own = given or discoveries.learned(fold)
        if mode:
            return predict_by_model(judges[mode], own, fold)
        return predict(own, fold, design.unit)

    ours = [Method(RULES, OURS, partial(run, None))]
    ours += [Method(f"{RULES}-{mode}", _JUDGES[mode], partial(run, mode)) for mode in modes]
    result = evaluation_of(tracks, design, ours, discoveries, names, networks == "paper", wanted)
    options = {
        **({"folds": folds} if folds else {"db": db, "library": library}),
        "window": window if window is not None else design.setup.window,
        "baselines": "all" if every else ",".join(names) or "none",
        "experiments": ",".join(wanted) or "none",
        "networks": networks if networks == "paper" else None,
        "judge": ",".join(modes) or None,
        "seed": seed,
        "label": label,
        "same-instrument": same_instrument,
        "new-data": new_data,
        "proposer": settings.proposer,
        "model": model if modes else settings.model,
        "report": report,
    }
    used = (BASELINES[own.name].package for own in result.methods if own.name in BASELINES)
    packages = ["scikit-learn", *filter(None, used)]
    provenance = provenance_of("evaluate", data, tracks, options.items(), packages)
    if found:
        provenance["library seal"] = scorecard_hash(found.library)
    result = result.changed(
        notes=[*dropped_from(tracks), *notes, *result.notes], provenance=provenance
    )
    if report is not None:
        with working(progress, "Writing the report"):
            write_report(result, Path(report))
    return result


def _names(asked: NameList, known: Collection[str], noun: str) -> list[str]:
    text = asked if isinstance(asked, str) else ",".join(asked)
    names = [n for n in re.split(r"[,\s]+", text.lower()) if n not in ("", "none", RULES)]
    if unknown := [name for name in names if name not in (*known, "all")]:
        raise InputError(
            f"There is no {noun} '{unknown[0]}'.{suggest(unknown[0], known)} "
            f"Choose from {', '.join(known)}; or all, or none."
        )
    return [name for name in known if name in names or "all" in names]
