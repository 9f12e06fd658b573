"""A stored discovery: beginning it, resuming it, running it and storing its library."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from langgraph.checkpoint.sqlite import SqliteSaver
from sqlmodel import Session

from svbrd.agent.graph import Listener, run_graph, setup_for
from svbrd.agent.llm.proposer import model_proposer
from svbrd.agent.nodes import Nodes
from svbrd.agent.session_data import session_tracks, stored_split
from svbrd.agent.state import Settings, State
from svbrd.errors import InputError, ModelError
from svbrd.files import AnyPath
from svbrd.progress import Progress, warn
from svbrd.rules.learning.study import Study, learning_windows, make_study
from svbrd.rules.rule import Rule, rule_number
from svbrd.rules_db.libraries import add_library, add_measurements, add_version, next_number
from svbrd.rules_db.sessions import add_session, all_sessions, read_session
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import SessionRow, StepRow
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.fingerprint import Fingerprint
from svbrd.trajectories.matching import checksum_of, families, fingerprints_of, recognised
from svbrd.trajectories.splits import Split, groups_of, hold_out, split_by, split_unit
from svbrd.trajectories.table import Tracks
from svbrd.wording import counted


@dataclass(frozen=True)
class OpenSession:
    """A discovery in the database, with its data in memory."""

    row: SessionRow
    settings: Settings
    split: Split
    dropped: Counter[str]  # rows of the input, by reason


def begin_session(
    db: AnyPath,
    tracks: Tracks,
    settings: Settings,
    source: dict[str, Any],
    inherited: Sequence[Fingerprint] = (),
) -> OpenSession:
    """Split labelled tracks and record a new session. `inherited` is what its first rules saw."""
    unit = split_unit(tracks.segments)
    fingerprints, group = fingerprints_of(tracks, unit), groups_of(tracks.segments, unit)
    # A copy of a learning recording under another name is no test.
    family = families(tracks, unit, fingerprints) if settings.test_share else group
    if copies := len(np.unique(group)) - len(np.unique(family)):
        warn(f"Found {counted(copies, unit)} with the motion of another. Each stays with its like.")
    held = hold_out(tracks, unit, settings.test_share, settings.seed, family)
    held &= ~np.isin(family, family[recognised(tracks, inherited)])
    split = split_by(tracks, held, unit)
    learning = split.learning()
    learning_windows(learning, setup_for(learning, settings))  # fails before anything is written
    learned, tested = ([fingerprints[i] for i in np.unique(group[own])] for own in (~held, held))
    stored = settings.model_dump(mode="json")
    row = SessionRow(settings=stored, source=source, checksum=checksum_of(tracks), unit=unit)
    with Store(db, create=True).writing() as change:
        add_session(change, row, {"learn": learned, "test": tested, "inherited": inherited})
    return OpenSession(row, settings, split, tracks.dropped)


def resume_session(db: AnyPath, tracks: Tracks | None) -> OpenSession | None:
    """The latest discovery on `tracks` or, without them, the latest unfinished one, if any."""
    if tracks is not None and not Path(db).exists():
        return None
    store = Store(db)
    with store.reading() as view:
        earlier = [row for row in reversed(all_sessions(view)) if row.kind == "discovery"]
    unfinished = next((row for row in earlier if row.status != "finished"), None)

    def opened(row: SessionRow, own: Tracks) -> OpenSession:
        settings = Settings.model_validate(row.settings)
        return OpenSession(row, settings, stored_split(store, row, own), own.dropped)

    if tracks is None:
        return opened(unfinished, session_tracks(unfinished)) if unfinished else None
    for label in dict.fromkeys(row.info.label for row in earlier if row.info.label in tracks):
        checksum = checksum_of(own := labelled(tracks, label))
        if same := [row for row in earlier if row.checksum == checksum]:
            return opened(same[0], own)
    if unfinished:
        raise InputError(
            f"Session {unfinished.id} began on other data, or the data has changed since. "
            "Leave out --resume to start a new session."
        )
    return None


def run_session(
    store: Store, session: OpenSession, base_url: str | None, listener: Listener, progress: Progress
) -> Study:
    """Run a session from where it stands, make its library the active one, and return its study."""
    number, settings, split = session.row.id, session.settings, session.split
    model, learning = model_proposer(settings, base_url, store, number, progress), split.learning()
    study = make_study(learning, setup_for(learning, settings), split.unit, settings.seed)
    nodes = Nodes(study, settings, model, split.test, progress)

    def record(step: int, node: str, log: list[str]) -> None:
        with store.writing() as db:
            # A step that is repeated after a kill replaces its first run.
            db.merge(StepRow(session_id=number, step=step, node=node, log=log))
        listener(step, node, log)

    with closing(store.connect()) as connection:
        checkpoints, thread = SqliteSaver(connection), f"session-{number}"
        try:
            state = run_graph(nodes, record, checkpoints, thread)
        except ModelError as error:
            raise ModelError(
                f"{error}\nThe active library is unchanged. 'svbrd sessions {number}' shows the "
                "calls, and --resume goes on from here."
            ) from None
        with store.writing() as db:
            if (row := read_session(db, number)).status != "finished":
                _store(db, row, state)
        checkpoints.delete_thread(thread)
    return study


def _store(db: Session, session: SessionRow, state: State) -> None:
    """Store every version of every hypothesis, and the library."""
    assert state.outcome
    (library, candidates), latest = state.numbered(next_number(db)), dict[str, Rule]()
    for one in candidates:
        parent, number = latest.get(one.rule.id), rule_number(one.rule.id)
        rule = add_version(db, one.rule, session.id, one.reason, parent, number, one.fate)
        latest[rule.id] = rule
        add_measurements(db, rule, one.verification)
    library = library.with_rules(latest[rule.id] for rule in library.rules)
    for rule, figures in zip(library.rules, state.outcome.alone, strict=False):
        add_measurements(db, rule, figures)
    reason = f"discovered in session {session.id}"
    add_library(db, library, session.id, reason, state.outcome.held_out)
    session.status, session.note = "finished", state.stop or ""
