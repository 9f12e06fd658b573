"""A stored session: its split, its checkpoints, and the library that it leaves."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver
from sqlmodel import Session, select

from svbrd.agent.graph import Listener, run_graph
from svbrd.agent.learning import blank_library, workshop
from svbrd.agent.split import Split
from svbrd.agent.state import Outcome, Proposer, Settings, State
from svbrd.files import AnyPath
from svbrd.progress import Progress
from svbrd.rules.rule import Rule
from svbrd.rules.study import learnable, make_study
from svbrd.rules_db.libraries import add_library, add_measurement, add_version, next_number
from svbrd.rules_db.sessions import add_session, read_session, record_step
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import LibraryRow, SessionRow
from svbrd.trajectories.mark import Mark
from svbrd.trajectories.marks import fingerprint, marks_of, recognised
from svbrd.trajectories.splits import hold_out, unit_of
from svbrd.trajectories.table import Tracks


def begin(
    db: AnyPath,
    tracks: Tracks,
    settings: Settings,
    source: dict[str, Any],
    inherited: Sequence[Mark] = (),
) -> SessionRow:
    """Split labelled tracks and record a new session. `inherited` is what its first rules saw."""
    unit = unit_of(tracks.segments)
    held = hold_out(tracks, unit, settings.test_share, settings.seed)
    held &= ~recognised(tracks, inherited)
    learning = Split(tracks, held, unit).learning()
    learnable(learning, blank_library(learning, settings))  # fails before anything is written
    learned = marks_of(learning, unit)
    if held.any():
        # A copy of a learning recording under another name is no test.
        held[held] = ~recognised(tracks.select(held), learned)
    split = Split(tracks, held, unit)
    test = split.test()
    marks = {"learn": learned, "test": marks_of(test, unit) if test else [], "inherited": inherited}
    row = SessionRow(
        settings=settings.model_dump(mode="json"),
        source=source,
        fingerprint=fingerprint(tracks),
        unit=unit,
    )
    with Store(db, create=True).writing() as change:
        return add_session(change, row, marks)


def run(
    store: Store,
    session: SessionRow,
    split: Split,
    model: Proposer | None,
    listener: Listener,
    progress: Progress,
) -> None:
    """Run a session from where it stands, and make its library the active one."""
    settings, learning = Settings.model_validate(session.settings), split.learning()
    study = make_study(learning, blank_library(learning, settings), split.unit, settings.seed)
    shop = workshop(study, settings, model, split.test, progress)

    def record(step: int, node: str, log: list[str]) -> None:
        with store.writing() as db:
            record_step(db, session.id, step, node, log)
        listener(step, node, log)

    with closing(store.connect()) as connection:
        checkpoints, thread = SqliteSaver(connection), f"session-{session.id}"
        state = run_graph(shop, record, checkpoints, thread)
        with store.writing() as db:
            row = read_session(db, session.id)
            if state.outcome and row.status != "finished":
                _store(db, row, state, state.outcome)
        checkpoints.delete_thread(thread)


def first_library(db: Session, session_id: int) -> int:
    """The library that a finished session made; later ones of the session are edits."""
    own = select(LibraryRow.id).where(LibraryRow.session_id == session_id)
    return min(db.exec(own))


def _store(db: Session, session: SessionRow, state: State, outcome: Outcome) -> None:
    """Every version of every hypothesis; the library's rules get the first numbers, in order."""
    number_of = {candidate.rule: candidate.number for candidate in state.kept}
    order = [number_of[rule] for rule in outcome.library.rules]
    order = list(dict.fromkeys([*order, *(candidate.number for candidate in state.candidates)]))
    first, latest = next_number(db), dict[int, Rule]()
    for candidate in state.candidates:
        fate = "" if candidate.status == "kept" else f"{candidate.status}: {candidate.note}"
        rule = latest[candidate.number] = add_version(
            db,
            candidate.rule,
            session.id,
            candidate.reason,
            parent=latest.get(candidate.number),
            number=first + order.index(candidate.number),
            fate=fate.removesuffix(": "),
        )
        if candidate.verification:
            add_measurement(db, rule, candidate.verification)
    entries = [
        entry.model_copy(update={"rule": latest[number_of[entry.rule]]})
        for entry in outcome.library.entries
    ]
    for entry, figures in zip(entries, outcome.alone, strict=False):
        add_measurement(db, entry.rule, figures)
    library = outcome.library.model_copy(update={"entries": tuple(entries)})
    add_library(db, library, session.id, f"discovered in session {session.id}", outcome.held_out)
    session.status, session.note = "finished", state.stop or ""
