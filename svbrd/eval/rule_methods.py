"""Our rules as a method of a comparison: discovered anew in each fold, or a stored library."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from time import perf_counter
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from svbrd.agent.graph import run_graph
from svbrd.agent.llm.proposer import model_proposer
from svbrd.agent.nodes import Nodes
from svbrd.agent.state import Settings
from svbrd.eval.comparison import Method, Prediction
from svbrd.eval.folds import Fold
from svbrd.eval.metrics import Decisions
from svbrd.eval.results import RuleVersion, ScoredLibrary, ScoredRule
from svbrd.progress import Progress, silent
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import Library
from svbrd.rules.scoring.figures import Verification
from svbrd.rules.scoring.metrics import distributions_of, figures_alone
from svbrd.rules.scoring.scorecard import apply, per_vehicle
from svbrd.trajectories.splits import Unit
from svbrd.trajectories.table import natural
from svbrd.wording import counted, window_name

if TYPE_CHECKING:
    from svbrd.agent.llm.model_judge import ModelJudge

_SURE = 10.0  # the log-odds that stand for a bare verdict


@dataclass(frozen=True)
class LearnedLibrary:
    """A library to score, with how it came about."""

    library: Library
    history: list[list[RuleVersion]]
    stopped: str = ""
    seconds: float | None = None
    verifications: Mapping[str, Verification] = field(default_factory=dict)  # by the rule's text
    matched: tuple[str, ...] = ()  # how the classes' instruments were made alike for learning


class Discoveries:
    """Discovery as a method. A session that several methods need runs once in each fold."""

    def __init__(
        self,
        settings: Settings,
        unit: Unit,
        base_url: str | None = None,
        progress: Progress = silent,
    ) -> None:
        self.settings, self._unit, self._base_url, self._progress = (
            settings,
            unit,
            base_url,
            progress,
        )
        self._done = WeakKeyDictionary[Fold, dict[Settings, LearnedLibrary]]()

    def learned(self, fold: Fold, **changes: object) -> LearnedLibrary:
        settings, done = self.settings.changed(**changes), self._done.setdefault(fold, {})
        if settings not in done:
            done[settings] = self._discover(fold, settings)
        return done[settings]

    def method(self, name: str, title: str, **changes: object) -> Method:
        """Discovery with these changes to the settings."""
        return Method(
            name, title, lambda fold: predict(self.learned(fold, **changes), fold, self._unit)
        )

    def _discover(self, fold: Fold, settings: Settings) -> LearnedLibrary:
        """A whole session on the fold's learning data, with its own limits on a model's calls."""
        study, measuring = fold.study, 0.0 if settings.proposer == "llm" else fold.measuring_seconds
        began, model = (
            perf_counter(),
            model_proposer(settings, self._base_url, progress=self._progress),
        )
        state = run_graph(Nodes(study, settings, model))
        seconds, (library, candidates) = measuring + perf_counter() - began, state.numbered()
        versions = (RuleVersion(rule=c.rule, reason=c.reason, fate=c.fate) for c in candidates)
        verifications = {c.rule.text: c.verification for c in state.kept if c.verification}
        return LearnedLibrary(
            library, refinements(versions), state.stop or "", seconds, verifications, study.changes
        )


def refinements(versions: Iterable[RuleVersion]) -> list[list[RuleVersion]]:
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
    cards = [
        ScoredRule(
            **dict(entry),
            alone=alone,
            distributions=distributions_of(entry.rule, measurer, library.classes),
        )
        for entry, alone in zip(
            library.entries, figures_alone(windows, measurer, unit), strict=True
        )
    ]
    why = f"no rule for {window_name(library.window)} in fold {fold.split.name}: {learned.stopped}."
    matched = [f"for learning in fold {fold.split.name}: {change}" for change in learned.matched]
    return Prediction(
        Decisions(windows.odds, windows.forced, windows.said),
        Decisions(vehicles.odds, vehicles.forced, vehicles.said),
        learned.seconds,
        seconds,
        counted(len(cards), "rule"),
        ScoredLibrary(
            fold=fold.split.name, cards=cards, history=learned.history, stopped=learned.stopped
        ),
        notes=[*matched, *([] if cards else [why if learned.stopped else "the library is empty."])],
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
