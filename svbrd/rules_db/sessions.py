"""Reading and adding sessions, with the data that they saw."""

from collections.abc import Mapping, Sequence
from typing import Literal

from sqlalchemy import insert
from sqlmodel import Session, col, select

from svbrd.errors import InputError
from svbrd.rules_db.tables import SessionRow, SplitRow
from svbrd.trajectories.fingerprint import Fingerprint

# What a session did with some data; or, for the last two, what the sessions before it did.
Role = Literal["learn", "test", "inherited", "tested earlier"]
LEARNED: tuple[Role, ...] = ("learn", "inherited")  # no evaluation may count this data
TESTED: tuple[Role, ...] = ("test", "tested earlier")  # no edit may learn from this


def add_session(
    db: Session, row: SessionRow, split: Mapping[Role, Sequence[Fingerprint]]
) -> SessionRow:
    """Store a session with the fingerprints of its data, by role. The row gets its id."""
    db.add(row)
    db.flush()
    rows = [
        {"session_id": row.id, "role": role, "mark": one.model_dump(mode="json")}
        for role, fingerprints in split.items()
        for one in fingerprints
    ]
    if rows:
        db.connection().execute(insert(SplitRow), rows)
    return row


def read_session(db: Session, session_id: int) -> SessionRow:
    if (row := db.get(SessionRow, session_id)) is None:
        raise InputError(f"There is no session {session_id}.")
    return row


def all_sessions(db: Session) -> list[SessionRow]:
    return list(db.exec(select(SessionRow).order_by(col(SessionRow.id))))


def read_fingerprints(db: Session, session_id: int, roles: Sequence[Role]) -> list[Fingerprint]:
    own = (SplitRow.session_id == session_id, col(SplitRow.role).in_(roles))
    fingerprints = db.exec(select(SplitRow.mark).where(*own).order_by(col(SplitRow.id)))
    return [Fingerprint.model_validate(one) for one in fingerprints]
