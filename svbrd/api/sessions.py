"""Listing the sessions of a database, and replaying one."""

from collections import defaultdict
from dataclasses import dataclass

from sqlmodel import Session, select

from svbrd.errors import InputError
from svbrd.files import AnyPath
from svbrd.rules_db.calls import CallRow, JudgementRow, Usage, read_calls, usage_of
from svbrd.rules_db.sessions import all_sessions
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import StepRow


@dataclass(frozen=True)
class SessionSummary:
    id: int
    created: str
    kind: str  # "discovery", "import", "edit", "calibration", or "judgement": a model's verdicts
    status: str  # "finished" or "unfinished"
    method: str  # the proposer, or the judge
    model: str | None
    data: list[str]
    stopped: str  # why a discovery ended
    usage: Usage


@dataclass(frozen=True)
class Step:
    number: int
    title: str
    calls: list[CallRow]
    decisions: list[str]


@dataclass(frozen=True)
class Replay:
    session: SessionSummary
    steps: list[Step]


def sessions(*, db: AnyPath = "rules.db") -> list[SessionSummary]:
    """Every session, oldest first."""
    with Store(db).reading() as view:
        return _summaries(view)


def replay(session: int, *, db: AnyPath = "rules.db") -> Replay:
    """Each prompt, reply and decision of a session, in order."""
    with Store(db).reading() as view:
        summary = next((own for own in _summaries(view) if own.id == session), None)
        if summary is None:
            raise InputError(f"There is no session {session}. 'svbrd sessions' lists them.")
        nodes = view.exec(select(StepRow).filter_by(session_id=session))
        decided = {row.step: (row.node, row.log) for row in nodes}
        for row in view.exec(select(JudgementRow).filter_by(session_id=session)):
            case = f"vehicle {row.vehicle} of {row.recording}, {row.t_start:g} to {row.t_end:g} s"
            decided[row.step] = (case, [f"{row.verdict or 'no verdict'}: {row.reasoning}"])
        calls = defaultdict[int, list[CallRow]](list)
        for call in read_calls(view, session):
            calls[call.step].append(call)
    steps = [
        Step(number, title, calls[number], decisions)
        for number in sorted({*decided, *calls})
        for title, decisions in [decided.get(number, ("not finished", []))]
    ]
    return Replay(summary, steps)


def _summaries(view: Session) -> list[SessionSummary]:
    usage = usage_of(view)
    return [
        SessionSummary(
            id=row.id,
            created=row.created,
            kind=row.kind,
            status=row.status,
            method=row.info.judge or row.info.proposer,
            model=row.info.model,
            data=row.settings["calibrated_on"]
            if row.kind == "calibration"
            else row.source.get("paths", []),
            stopped=row.note,
            usage=usage.get(row.id, Usage()),
        )
        for row in all_sessions(view)
    ]
