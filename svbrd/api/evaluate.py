"""Scoring rules beside other methods, on data that none of them learned from."""

import os
import platform
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from svbrd.agent.learning import blank_library
from svbrd.agent.model import model_proposer
from svbrd.api.lookup import Which, find_library, locate
from svbrd.api.session_data import source_record
from svbrd.api.settings import make_settings
from svbrd.api.unseen import finished
from svbrd.errors import InputError, suggest
from svbrd.eval import experiments as extras
from svbrd.eval.baselines import BASELINES, DEFAULT, baseline, require
from svbrd.eval.comparison import RULES, Method, Prediction, Trial, compare
from svbrd.eval.folds import Fold, parts_by
from svbrd.eval.libraries import Learned, Sessions, predict, predict_by_model
from svbrd.eval.report import check_report, write_report
from svbrd.eval.results import Comparison, Evaluation, Experiments, Skipped
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent
from svbrd.rules.rule import Library
from svbrd.rules_db.portable import scorecard_seal
from svbrd.rules_db.store import Store
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.marks import fingerprint
from svbrd.trajectories.signals import SMOOTHING
from svbrd.trajectories.source import Data, as_source, load, refuse_overwrite
from svbrd.trajectories.splits import unit_of
from svbrd.trajectories.table import Tracks

if TYPE_CHECKING:
    from svbrd.agent.judge import Estimate

EXPERIMENTS = ("ablations", "sites", "sweep", "leakage")
_Mode = Literal["llm", "cascade"]
_JUDGES: dict[_Mode, str] = {
    "llm": "Our rules, with the model as judge",
    "cascade": "Our rules, asking the model where they are unsure",
}
_PACKAGES = ("svbrd", "numpy", "pandas", "scikit-learn")

# A list of names, or a string of them parted by commas; or "all", or "none".
Names = str | Sequence[str]


def evaluate(
    data: Data,
    *,
    db: AnyPath = "rules.db",
    library: Which = None,
    folds: str | None = None,
    window: float | str | None = None,
    baselines: Names = DEFAULT,
    experiments: Names | None = None,
    report: AnyPath | None = None,
    networks: Literal["small", "paper"] = "small",
    judge: Names = "scorecard",
    seed: int = 0,
    label: str | None = None,
    proposer: Literal["llm", "search", "both"] | None = None,
    model: str | None = None,
    base_url: str | None = None,
    concurrency: int = 4,
    announce: Callable[["Estimate"], None] = lambda estimate: None,
    progress: Progress = silent,
) -> Evaluation:
    """Score a library and the baselines on the recordings that the library never saw.

    With `folds`, each value of that column is held out in turn and rules are discovered anew each
    time; no database is used. `experiments` defaults to all of them for a report of all baselines,
    and otherwise to none.
    """
    names = _names(baselines, BASELINES, "baseline")
    every = len(names) == len(BASELINES)
    default = "all" if every and report else "none"
    wanted = _names(default if experiments is None else experiments, EXPERIMENTS, "experiment")
    modes = [mode for mode in _JUDGES if mode in _names(judge, ("scorecard", *_JUDGES), "judge")]
    if not every:
        require(names)
    if folds is not None and library is not None:
        raise InputError("--folds discovers new rules in each fold, so it takes no --library.")
    if report is not None:
        check_report(Path(report))  # before the work, which may take minutes
        refuse_overwrite(Path(report), data)
        if Path(report).resolve() == Path(db).resolve():
            raise InputError(f"{report} is the database. Name another report.")
    found = find_library(db, library) if folds is None else None
    label = label or (found.library.label if found else "label")
    settings = make_settings(window, proposer, model, label=label, seed=seed)
    asker = partial(model_proposer, base_url=base_url, store=None, session_id=None)
    if not found or wanted:
        asker(settings)  # its settings are checked before any work
    judges = {}
    if modes:
        from svbrd.agent.judge import Judge  # slow to import

        # A database that the library came from also keeps the verdicts, to save asking again.
        store = Store(db) if found and not isinstance(locate(library), Path) else None
        for mode in modes:
            judges[mode] = Judge.connect(
                mode, model, base_url, store, concurrency, announce, progress
            )

    progress("Reading", 0, None)
    tracks = labelled(load(data, found.library.smoothing if found else SMOOTHING), label)
    progress("Reading", 1, 1)
    given = None
    if found:
        given, trial, notes = finished(tracks, found, db, library, settings)
    else:
        parts, notes = parts_by(tracks, folds or "")
        trial = Trial(parts, blank_library(tracks, settings), unit_of(tracks.segments), seed)

    sessions = Sessions(settings, trial.unit, partial(asker, progress=progress))

    def learned(fold: Fold) -> Learned:
        return given or sessions.learned(fold)

    def by_model(mode: _Mode, fold: Fold) -> Prediction:
        return predict_by_model(judges[mode], learned(fold), fold)

    make = partial(baseline, paper_networks=networks == "paper")
    methods = [
        Method(RULES, "Our rules", lambda fold: predict(learned(fold), fold, trial.unit)),
        *(Method(f"{RULES}-{mode}", _JUDGES[mode], partial(by_model, mode)) for mode in modes),
        *map(make, names),
    ]
    ablated = extras.ablations(sessions) if "ablations" in wanted else []
    both, libraries = compare([*methods, *ablated], trial, progress=progress)
    main = extras.only(both, [method.name for method in methods])
    results = _experiments(wanted, tracks, trial, sessions, names, make, progress)
    if ablated:
        results["ablations"] = extras.only(both, [RULES, *(method.name for method in ablated)])
    options = {
        **({"folds": folds} if folds else {"db": db, "library": library}),
        "window": window if window is not None else trial.blank.window,
        "baselines": "all" if every else ",".join(names) or "none",
        "experiments": ",".join(wanted) or "none",
        "networks": networks if networks == "paper" else None,
        "judge": ",".join(modes) or None,
        "seed": seed,
        "label": label,
        "proposer": settings.proposer,
        "model": model if modes else settings.model,
        "report": report,
    }
    evaluation = Evaluation(
        **{**dict(main), "notes": [*notes, *main.notes]},
        libraries=libraries,
        experiments=Experiments(**results),
        provenance=_provenance(data, tracks, options, main, found.library if found else None),
    )
    if report is not None:
        progress("Writing the report", 0, None)
        write_report(evaluation, Path(report))
        progress("Writing the report", 1, 1)
    return evaluation


def _names(asked: Names, known: Collection[str], noun: str) -> list[str]:
    text = asked if isinstance(asked, str) else ",".join(asked)
    names = [n for n in re.split(r"[,\s]+", text.lower()) if n not in ("", "none", RULES)]
    if unknown := [name for name in names if name not in (*known, "all")]:
        raise InputError(
            f"There is no {noun} '{unknown[0]}'.{suggest(unknown[0], known)} "
            f"Choose from {', '.join(known)}; or all, or none."
        )
    return [name for name in known if name in names or "all" in names]


def _experiments(
    wanted: Sequence[str],
    tracks: Tracks,
    trial: Trial,
    sessions: Sessions,
    names: Sequence[str],
    make: Callable[[str], Method],
    progress: Progress,
) -> dict[str, Any]:
    anew = [sessions.method(RULES, "Our rules"), *map(make, names)]
    runs: dict[str, Callable[[], object]] = {
        "sites": lambda: extras.sites(tracks, anew, trial, progress),
        "sweep": lambda: extras.sweep(sessions, [*map(make, extras.SWEPT)], trial, progress),
        "leakage": lambda: extras.leakage(tracks, [*map(make, extras.LEAKY)], trial, progress),
    }
    results: dict[str, Any] = {"skipped": []}
    for name in (name for name in wanted if name in runs):
        try:
            results[name] = runs[name]()
        except InputError as reason:
            results["skipped"].append(Skipped(name=name, reason=str(reason)))
    return results


def _provenance(
    data: Data,
    tracks: Tracks,
    options: Mapping[str, object],
    main: Comparison,
    library: Library | None,
) -> dict[str, str]:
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
        "data fingerprint": fingerprint(tracks),
        **({"library seal": scorecard_seal(library)} if library else {}),
        "versions": ", ".join([python, *(f"{name} {version(name)}" for name in packages)]),
        "machine": f"{platform.system()}, {os.cpu_count()} cores",
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }
