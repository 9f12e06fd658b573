"""The database keeps what it is given, and leaves alone what is not its own."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import svbrd
from svbrd.rules_db.store import Store
from tests.support.planted import planted


def run(sql, db="rules.db"):
    with closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(sql).fetchall()


def test_a_second_session_adds_and_nothing_can_be_overwritten():
    first, second = (svbrd.discover(planted(trait)) for trait in ("jerk", "lateral"))
    assert not {r.id for r in first.library.rules} & {r.id for r in second.library.rules}
    assert run("SELECT library_id FROM activations") == [(1,), (2,)]
    for sql in (
        "UPDATE rule_versions SET expression = ''",
        "UPDATE library_entries SET points = 0",
    ):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            run(sql)


def test_a_refined_rule_keeps_its_parent_and_reason():
    svbrd.demo(db="rules.db")
    lineage = run(
        "SELECT c.number = p.number, c.version - p.version, c.reason != '', p.fate "
        "FROM rule_versions c JOIN rule_versions p ON c.parent_id = p.id"
    )
    assert lineage
    assert {(*row[:3], row[3].split(":")[0]) for row in lineage} == {(1, 1, 1, "replaced")}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Path("rules.db").write_text("my notes " * 50), "not a database"),
        (lambda: run("CREATE TABLE patients (name)"), "another program's"),
        (
            lambda: (Store("rules.db", True), run("UPDATE alembic_version SET version_num = '9'")),
            "newer",
        ),
    ],
)
def test_another_file_is_refused_and_left_as_it_was(make, message, cli):
    make()
    before = Path("rules.db").read_bytes()
    planted().to_parquet("runs.parquet")
    assert message in cli("discover", "runs.parquet", status=1).err
    assert Path("rules.db").read_bytes() == before


def test_reading_creates_no_database(cli):
    assert "no rules database" in cli("rules", "list", status=1).err
    assert not Path("rules.db").exists()


def test_many_may_create_one_database_at_once():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: Store("rules.db", create=True), range(4)))
    assert len(run("SELECT * FROM alembic_version")) == 1
