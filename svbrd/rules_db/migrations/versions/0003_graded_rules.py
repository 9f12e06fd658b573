"""Named rules with thresholds, points for each band, and people's own behaviours."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _forbid(table: str, action: str) -> None:
    op.execute(
        f"CREATE TRIGGER {table}_no_{action.lower()} BEFORE {action} ON {table} "
        f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
    )


def upgrade() -> None:
    op.alter_column("rule_versions", "condition", new_column_name="expression")
    for table, name, kind, default in (
        *(("rule_versions", name, sa.String, "") for name in ("name", "unit", "dimension")),
        ("rule_versions", "thresholds", sa.JSON, "[]"),
        ("library_entries", "points", sa.JSON, "[]"),
    ):
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))
    op.execute("DROP TRIGGER library_entries_no_update")
    # Through Python, since SQLite's own JSON keeps only 15 digits.
    run = op.get_bind().exec_driver_sql
    for row, *points in run("SELECT rowid, silent, fired FROM library_entries").all():
        run("UPDATE library_entries SET points = ? WHERE rowid = ?", (json.dumps(points), row))
    op.drop_column("library_entries", "fired")
    op.drop_column("library_entries", "silent")
    _forbid("library_entries", "UPDATE")
    op.create_table(
        "behaviours",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("created", sa.String, nullable=False),
        sa.Column("behaviour", sa.JSON, nullable=False),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("retired", sa.Boolean, nullable=False),
    )
    _forbid("behaviours", "UPDATE")
    _forbid("behaviours", "DELETE")
