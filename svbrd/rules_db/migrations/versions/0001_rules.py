"""Sessions, rule versions, measurements and libraries."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _link(name: str, table: str, nullable: bool = False, **options: Any) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, sa.ForeignKey(f"{table}.id"), nullable=nullable, **options)


def _text(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.String, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "sessions",
        _id(),
        *_text("created", "kind", "status", "note", "fingerprint", "unit"),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("source", sa.JSON, nullable=False),
    )
    op.create_table(
        "splits",
        _id(),
        _link("session_id", "sessions", index=True),
        *_text("role"),
        sa.Column("mark", sa.JSON, nullable=False),
    )
    op.create_table(
        "steps",
        _link("session_id", "sessions", primary_key=True),
        sa.Column("step", sa.Integer, primary_key=True),
        *_text("node"),
        sa.Column("log", sa.JSON, nullable=False),
    )
    op.create_table(
        "rule_versions",
        _id(),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        _link("parent_id", "rule_versions", nullable=True),
        _link("session_id", "sessions"),
        *_text("created", "condition", "favours", "origin", "kind", "description"),
        *_text("reason", "fate"),
        sa.Column("context", sa.String),
        sa.UniqueConstraint("number", "version"),
    )
    op.create_table(
        "libraries",
        _id(),
        _link("session_id", "sessions"),
        _link("parent_id", "libraries", nullable=True),
        *_text("created", "reason"),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("held_out", sa.JSON),
    )
    op.create_table(
        "library_entries",
        _link("library_id", "libraries", primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        _link("version_id", "rule_versions"),
        sa.Column("fired", sa.Float, nullable=False),
        sa.Column("silent", sa.Float, nullable=False),
    )
    op.create_table(
        "measurements",
        _id(),
        _link("version_id", "rule_versions", index=True),
        *_text("created", "data"),
        sa.Column("figures", sa.JSON, nullable=False),
    )
    op.create_table("activations", _id(), _link("library_id", "libraries"), *_text("created"))
    of_libraries = ("libraries", "library_entries", "measurements", "activations")
    for table in ("splits", "rule_versions", *of_libraries):
        for action in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER {table}_no_{action.lower()} BEFORE {action} ON {table} "
                f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
            )
