"""Discovering a library from labelled trajectories."""

from collections import Counter
from dataclasses import dataclass, field

from sqlmodel import select

from svbrd.agent.graph import Listener
from svbrd.agent.llm.proposer import model_proposer
from svbrd.agent.llm.server import address_of
from svbrd.agent.nodes import MATCHED, UNCHECKED
from svbrd.agent.session import begin_session, resume_session, run_session
from svbrd.agent.session_data import source_record
from svbrd.agent.state import Limits, ProposerName, Settings, checking_options, proposer_and_model
from svbrd.api.behaviours import list_behaviours
from svbrd.editing.data import keep, stamp_of
from svbrd.errors import InputError
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent, working
from svbrd.rules.bundle import Measurements
from svbrd.rules.rule import Library
from svbrd.rules.scoring.figures import Performance
from svbrd.rules_db.libraries import find_library, measurements, read_library
from svbrd.rules_db.sessions import read_fingerprints, read_session
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import LibraryRow, StepRow
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.source import Data, load


@dataclass(frozen=True)
class Discovery:
    session: int
    library: Library
    stopped: str  # why the session ended; for an empty library, why it is empty
    figures: list[Measurements] = field(repr=False)  # for each rule
    held_out: Performance | None = field(repr=False)  # None if nothing was held out
    unit: str  # "recording" or "vehicle": what was held out whole
    learned_from: list[str] = field(repr=False)
    tested_on: list[str] = field(repr=False)
    dropped: Counter[str]  # rows of the input, by reason
    matched: list[str]  # how the classes' instruments were made alike
    unchecked: str  # the faults of an instrument that the data could not show; or empty


def discover(
    data: Data | None = None,
    *,
    db: AnyPath = "rules.db",
    window: float | str | None = None,
    test_share: float = 0.25,
    seed: int = 0,
    proposer: ProposerName | None = None,
    model: str | None = None,
    base_url: str | None = None,
    label: str = "label",
    start: int | str | None = None,
    simple: bool = False,
    same_instrument: bool = False,
    max_rounds: int = 4,
    max_calls: int = 40,
    max_tokens: int = 500_000,
    resume: bool = False,
    listener: Listener = lambda step, node, log: None,
    progress: Progress = silent,
) -> Discovery:
    """Find rules that tell the two values of `label` apart, and make them the active library.

    `start` names a library whose rules are tried first. With `simple`, each rule has one
    threshold. `same_instrument` states that one instrument measured both classes. With `resume`,
    the latest session on this data goes on under its own settings, and `data` may be left out.
    """
    origin = None if start is None else find_library(db, start)
    own = [one.behaviour for one in list_behaviours(db=db) if one.version]
    proposer, model = proposer_and_model(proposer, model)
    with checking_options():
        settings = Settings(
            window=window,
            label=label,
            test_share=test_share,
            seed=seed,
            simple=simple,
            same_instrument=same_instrument,
            proposer=proposer,
            model=model,
            server=address_of(base_url) if model else None,
            limits=Limits(rounds=max_rounds, calls=max_calls, tokens=max_tokens),
            behaviours=tuple(own),
            start=tuple(origin.library.rules) if origin else (),
        )
    if data is None and not resume:
        raise InputError("Name the trajectories to learn from, or pass --resume.")
    source = {} if data is None else source_record(data)
    stamp = stamp_of(source)
    with working(progress, "Reading"):
        tracks = None if data is None else load(data, on_disk=True)
        session = resume_session(db, tracks) if resume else None
        if session is None:
            if data is None or tracks is None:
                raise InputError(f"{db} has no unfinished session to resume.")
            tracks, inherited = labelled(tracks, label), origin.learned if origin else ()
            model_proposer(settings, base_url)  # its settings are checked before any write
            session = begin_session(db, tracks, settings, source, inherited)
    store = Store(db)
    finished = session.row.status == "finished"
    study = None if finished else run_session(store, session, base_url, listener, progress)
    result = _result(store, session.row.id, session.dropped)
    if study:
        keep(session.split.learning(), study, session.row, result.library, stamp)
    return result


def _result(store: Store, session_id: int, dropped: Counter[str]) -> Discovery:
    with store.reading() as db:
        session = read_session(db, session_id)
        # Any later library of the session is an edit.
        own = select(LibraryRow.id).where(LibraryRow.session_id == session_id)
        stored = read_library(db, min(db.exec(own)))
        log = first.log if (first := db.get(StepRow, (session_id, 0))) else []
        return Discovery(
            session=session_id,
            library=stored.library,
            stopped=session.note,
            figures=[measurements(db, rule) for rule in stored.library.rules],
            held_out=stored.held_out,
            unit=session.unit,
            learned_from=[one.name for one in read_fingerprints(db, session_id, ["learn"])],
            tested_on=[one.name for one in read_fingerprints(db, session_id, ["test"])],
            dropped=dropped,
            matched=[line.removeprefix(MATCHED) for line in log if line.startswith(MATCHED)],
            unchecked="".join(s.removeprefix(UNCHECKED) for s in log if s.startswith(UNCHECKED)),
        )
