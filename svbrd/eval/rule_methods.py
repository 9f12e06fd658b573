"""Our rules as a method of a comparison: discovered anew in each fold, or a stored library."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from svbrd.agent.graph import run_graph
from svbrd.agent.llm.proposer import model_proposer
from svbrd.agent.nodes import Nodes
from svbrd.agent.session_data import library_tracks
from svbrd.agent.state import Settings
from svbrd.eval.comparison import Method, Prediction
from svbrd.eval.folds import Design, Fold, unseen_split
from svbrd.eval.metrics import Decisions
from svbrd.eval.results import OURS, RULES, RuleVersion, ScoredLibrary, ScoredRule
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent
from svbrd.rules.bundle import LibraryBundle, LibraryName, locate
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import Library, rule_number
from svbrd.rules.scoring.figures import Verification
from svbrd.rules.scoring.metrics import distributions_of, figures_alone
from svbrd.rules.scoring.scorecard import apply, per_vehicle
from svbrd.rules_db.libraries import Lineage, read_library, rejected_in, rule_of, versions_of
from svbrd.rules_db.store import Store
from svbrd.trajectories.classes import require_classes
from svbrd.trajectories.splits import Unit, split_unit
from svbrd.trajectories.table import Tracks, natural
from svbrd.wording import counted, window_name

if TYPE_CHECKING:
    from svbrd.agent.llm.model_judge import ModelJudge

_NOTED = 0.1  # a doubt about a larger share of the windows is named
_SURE = 10.0  # the log-odds that stand for a bare verdict


@dataclass(frozen=True)
class LearnedLibrary:
    """A library to score, with how it came about."""

    library: Library
    history: list[list[RuleVersion]]
    stopped: str = ""
    seconds: float | None = None  # that its discovery took; None for a stored library
    verifications: Mapping[str, Verification] = field(default_factory=dict)  # by the rule's text
    matched: tuple[str, ...] = ()  # how the classes' instruments were made alike for learning


@dataclass(frozen=True, eq=False)
class Discoveries:
    """Discovery as a method. A session that several methods need runs once in each fold."""

    settings: Settings
    unit: Unit
    base_url: str | None = None
    progress: Progress = silent
    _done: WeakKeyDictionary[Fold, dict[Settings, LearnedLibrary]] = field(
        default_factory=WeakKeyDictionary
    )

    def learned(self, fold: Fold, **changes: object) -> LearnedLibrary:
        settings, done = self.settings.changed(**changes), self._done.setdefault(fold, {})
        if settings not in done:
            done[settings] = self._discover(fold, settings)
        return done[settings]

    def method(self, name: str = RULES, title: str = OURS, **changes: object) -> Method:
        """Discovery with these changes to the settings."""
        return Method(name, title, lambda f: predict(self.learned(f, **changes), f, self.unit))

    def _discover(self, fold: Fold, settings: Settings) -> LearnedLibrary:
        """A whole session on the fold's learning data, with its own limits on a model's calls."""
        study, measuring = fold.study, 0.0 if settings.proposer == "llm" else fold.measuring_seconds
        began = perf_counter()
        model = model_proposer(settings, self.base_url, progress=self.progress)
        state = run_graph(Nodes(study, settings, model))
        seconds, (library, candidates) = measuring + perf_counter() - began, state.numbered()
        versions = (RuleVersion(rule=c.rule, reason=c.reason, fate=c.fate) for c in candidates)
        verifications = {c.rule.text: c.verification for c in state.kept if c.verification}
        return LearnedLibrary(
            library, _refinements(versions), state.stop or "", seconds, verifications, study.changes
        )


def stored_library(
    tracks: Tracks,
    found: LibraryBundle,
    db: AnyPath,
    library: LibraryName,
    settings: Settings,
    new_data: bool,
) -> tuple[LearnedLibrary, Design, list[str]]:
    """The library at the window asked for, the design to score it in, and notes for the user."""
    own = found.library.changed(window=settings.window or found.library.window)
    require_classes(tracks, own.classes)
    split, notes = unseen_split(
        tracks, found.learned, partial(library_tracks, db, library), new_data
    )
    if found.learned and own.window != found.library.window:
        notes.append(f"The library's thresholds are for {window_name(found.library.window)}.")
    unit = "vehicle" if split.unit == "vehicle" else split_unit(tracks.segments)
    history = _refinements(_versions(db, library))
    learned = LearnedLibrary(own, history, verifications=found.verifications)
    return learned, Design([split], own.setup(tracks.simulated), unit, settings.seed), notes


def _versions(db: AnyPath, library: LibraryName) -> Iterator[RuleVersion]:
    """The versions up to each of a stored library's rules, then those that discovery left out."""
    if isinstance(number := locate(library), Path):
        return
    with Store(db).reading() as view:
        stored = read_library(view, number)
        latest = {rule_number(rule.id): rule.version for rule in stored.library.rules}
        for row in rejected_in(view, Lineage(view).sessions(stored.id)):
            latest.setdefault(row.number, row.version)
        for own, last in latest.items():
            for row in versions_of(view, own)[:last]:
                fate = row.fate or ("replaced" if row.version < last else "")
                yield RuleVersion(rule=rule_of(row), reason=row.reason, fate=fate)


def _refinements(versions: Iterable[RuleVersion]) -> list[list[RuleVersion]]:
    """The versions of each hypothesis that was revised or left out."""
    lines: dict[str, list[RuleVersion]] = {}
    for version in versions:
        lines.setdefault(version.rule.id, []).append(version)
    in_order = (lines[name] for name in sorted(lines, key=natural))
    return [line for line in in_order if len(line) > 1 or line[0].fate]


def predict(learned: LearnedLibrary, fold: Fold, unit: Unit) -> Prediction:
    """The scorecard's verdicts on the fold's test windows, and a card for each rule."""
    library, measurer, began = learned.library, Measurer(fold.test), perf_counter()
    windows = apply(library, measurer)
    vehicles = per_vehicle(windows, by_label=True)
    seconds = perf_counter() - began
    cards = []
    for entry, alone in zip(library.entries, figures_alone(windows, measurer, unit), strict=True):
        distributions = distributions_of(entry.rule, measurer, library.classes)
        cards.append(ScoredRule(**dict(entry), alone=alone, distributions=distributions))
    name = fold.split.name
    notes = [f"for learning in fold {name}: {change}" for change in learned.matched]
    if not cards:
        why = f"no rule for {window_name(library.window)} in fold {name}: {learned.stopped}."
        notes.append(why if learned.stopped else "the library is empty.")
    elif learned.seconds is None:  # a stored library may meet data unlike its own, or no scene
        doubts = pd.Series(windows.doubt).value_counts(normalize=True).drop("", errors="ignore")
        for doubt, share in doubts[doubts > _NOTED].items():
            notes.append(f"no verdict on {share:.0%} of the windows: {doubt}.")
    return Prediction(
        Decisions(windows.odds, windows.forced, windows.said),
        Decisions(vehicles.odds, vehicles.forced, vehicles.said),
        learned.seconds,
        seconds,
        counted(len(cards), "rule"),
        ScoredLibrary(fold=name, cards=cards, history=learned.history, stopped=learned.stopped),
        notes,
    )


def predict_by_model(judge: "ModelJudge", learned: LearnedLibrary, fold: Fold) -> Prediction:
    """The model's verdicts. It states no probability, so the ROC curve uses the verdicts too."""
    from svbrd.agent.llm.model_judge import decide, warnings_of  # `openai` is slow to import

    measurer, began = Measurer(fold.test), perf_counter()
    batches = [
        judge.cases(learned.library, measurer, learned.verifications, per=per, by_label=True)
        for per in ("window", "vehicle")
    ]
    judged = decide(judge, batches)
    window, vehicle = (
        Decisions(np.nan_to_num(2 * own.said - 1) * _SURE, own.said) for own in judged
    )
    seconds, asked = perf_counter() - began, sum(len(own.answers) for own in judged)
    settings = f"{judge.client.model}, asked about {asked:,} cases"
    return Prediction(
        window, vehicle, learned.seconds, seconds, settings, notes=warnings_of(judged)
    )
