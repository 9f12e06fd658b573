"""Calls to a model and its verdicts as a judge. Each table is both a log and a cache."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import Field, Session, SQLModel, col, func, select

from svbrd.rules_db.tables import DatedRow

_AT_ONCE = 500  # SQLite limits the variables in a statement


class CallRow(DatedRow, table=True):
    __tablename__ = "calls"

    session_id: int | None = Field(default=None, foreign_key="sessions.id", index=True)
    step: int  # of a discovery; or the number of the case that was judged
    server: str  # without any key
    model: str
    digest: str = Field(index=True)  # of the request; empty if the reply is never to be reused
    prompt: str
    reply: str | None = None  # None if the server failed
    fault: str = ""  # the server's failure, or why the reply is not whole
    problems: str = ""  # what was sent back to the model
    usable: bool = False  # at least in part
    cached: bool = False  # the reply is an earlier call's, and cost nothing this time
    prompt_tokens: int = 0
    reply_tokens: int = 0


class JudgementRow(SQLModel, table=True):
    __tablename__ = "judgements"

    id: int = Field(default=None, primary_key=True)
    session_id: int | None = Field(default=None, foreign_key="sessions.id", index=True)
    step: int
    digest: str = Field(index=True)  # of the request
    recording: str
    vehicle: str
    t_start: float
    t_end: float
    verdict: str | None = None  # None if the model gave none
    reasoning: str = ""  # the model's own words, or why there is no verdict


@dataclass(frozen=True)
class Usage:
    """What a session sent to its server, and how many further replies the cache gave."""

    calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cached: int = 0


def usage_of(db: Session) -> dict[int | None, Usage]:
    """The calls and tokens of each session, by its id."""
    sent, cached = ~col(CallRow.cached), col(CallRow.cached)
    totals = (
        func.count().filter(sent),
        func.total(CallRow.prompt_tokens).filter(sent),
        func.total(CallRow.reply_tokens).filter(sent),
        func.count().filter(cached),
    )
    query = select(CallRow.session_id).add_columns(*totals).group_by(col(CallRow.session_id))
    return {own: Usage(*map(int, sums)) for own, *sums in db.connection().execute(query)}


def read_calls(db: Session, session_id: int) -> list[CallRow]:
    own = select(CallRow).where(CallRow.session_id == session_id)
    return list(db.exec(own.order_by(col(CallRow.id))))


def usable_call(db: Session, digest: str) -> CallRow | None:
    same = select(CallRow).where(CallRow.digest == digest, col(CallRow.usable))
    return db.exec(same.order_by(col(CallRow.id)).limit(1)).first()


def known_verdicts(db: Session, digests: Sequence[str]) -> dict[str, tuple[str | None, str]]:
    """The verdict and reasoning for each of these requests that has been answered before."""
    row = JudgementRow
    given = select(row.digest, row.verdict, row.reasoning).where(col(row.verdict).is_not(None))
    parts = (digests[at : at + _AT_ONCE] for at in range(0, len(digests), _AT_ONCE))
    found = (one for part in parts for one in db.exec(given.where(col(row.digest).in_(part))))
    return {digest: (verdict, reasoning) for digest, verdict, reasoning in found}
