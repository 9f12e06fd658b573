"""Setting a session up on labelled tracks, and running one that stores nothing."""

from collections.abc import Callable, Sequence

from svbrd.agent.graph import run_graph
from svbrd.agent.nodes import Workshop
from svbrd.agent.search import SearchProposer
from svbrd.agent.state import Proposer, Settings, State
from svbrd.progress import Progress, silent
from svbrd.rules.rule import Library
from svbrd.rules.study import Study, make_study
from svbrd.trajectories.classes import classes_of
from svbrd.trajectories.splits import unit_of
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import choose_window


def blank_library(tracks: Tracks, settings: Settings) -> Library:
    """The measurement settings that a session on these learning tracks uses."""
    return Library(
        window=choose_window(settings.window, tracks),
        label=settings.label,
        classes=classes_of(tracks),
        simulated=tracks.simulated,
    )


def workshop(
    study: Study,
    settings: Settings,
    model: Proposer | None,
    test: Callable[[], Tracks | None] = lambda: None,
    progress: Progress = silent,
) -> Workshop:
    search = SearchProposer(study, settings, progress) if settings.proposer != "llm" else None
    proposers: Sequence[Proposer | None] = (model, search)
    return Workshop(study, settings, [p for p in proposers if p], test)


def learn(
    tracks: Tracks, settings: Settings, model: Proposer | None = None, blank: Library | None = None
) -> State:
    """A whole session on all of the labelled `tracks`, in memory."""
    blank = blank or blank_library(tracks, settings)
    study = make_study(tracks, blank, unit_of(tracks.segments), settings.seed)
    return run_graph(workshop(study, settings, model), lambda *_: None)
