"""A session that is killed in any node goes on to the result of an unbroken one."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

import svbrd
from svbrd.agent.state import State
from svbrd.api.demo import DEMO_DATA
from svbrd.errors import InputError
from tests.support.planted import planted

# Sends itself a signal when a function has done its work but not yet returned it.
DYING = """
import os, pkgutil, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
from svbrd.cli import main
module, name, number = pkgutil.resolve_name(sys.argv[1]), sys.argv[2], int(sys.argv[3])
real = getattr(module, name)
def dying(*args):
    result = real(*args)
    os.kill(os.getpid(), number)
    return result
setattr(module, name, dying)
main(sys.argv[4:])
"""


def die_in(function, how=signal.SIGKILL, data=DEMO_DATA):
    module, name = function.split(":")
    command = [
        f"svbrd.agent.{module}",
        name,
        str(how.value),
        "discover",
        str(data),
        "--max-rounds=2",
    ]
    ran = subprocess.run([sys.executable, "-c", DYING, *command], capture_output=True, text=True)
    assert ran.returncode == (-how if how == signal.SIGKILL else 130), ran.stderr
    return ran


def contents(db):
    queries = (
        "SELECT number, version, parent_id, expression, context, reason, fate FROM rule_versions",
        "SELECT version_id, data, figures FROM measurements",
        "SELECT settings, held_out FROM libraries",
        "SELECT * FROM library_entries",
        "SELECT * FROM steps",
        "SELECT status, note FROM sessions",
    )
    with closing(sqlite3.connect(db)) as connection:
        return [connection.execute(query).fetchall() for query in queries]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    db = tmp_path_factory.mktemp("unbroken") / "rules.db"
    svbrd.discover(DEMO_DATA, db=db, max_rounds=2)
    return contents(db)


@pytest.mark.parametrize(
    "where",
    [
        "nodes.Nodes:discover",
        "nodes.Nodes:verify",
        "nodes.Nodes:reflect",
        "nodes.Nodes:judge",
        "session:_store",
    ],
)
def test_resume_after_a_kill(where, unbroken, cli):
    die_in(where)
    assert "no library yet" in cli("classify", DEMO_DATA, "--out", "v.csv", status=1).err
    cli("discover", "--resume")
    assert contents("rules.db") == unbroken


def test_a_checkpoint_of_version_0_1_is_resumed(unbroken, cli):
    def interrupt(step, node, log):
        if node == "reflect":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        svbrd.discover(DEMO_DATA, max_rounds=2, listener=interrupt)
    with SqliteSaver.from_conn_string("rules.db") as saver:
        saved = saver.get_tuple({"configurable": {"thread_id": "session-1"}})
        values = saved.checkpoint["channel_values"]
        values["state"] = {name: values.pop(name, None) for name in State.model_fields}
        saver.put(saved.parent_config, saved.checkpoint, saved.metadata, {})
    cli("discover", "--resume")
    assert contents("rules.db") == unbroken


def test_resume_after_ctrl_c_with_the_same_command(unbroken, cli):
    stopped = die_in("nodes.Nodes:verify", signal.SIGINT)
    assert "--resume" in stopped.stderr
    assert "Traceback" not in stopped.stderr
    for _ in range(2):  # once it has finished, resuming only shows the result again
        cli("discover", DEMO_DATA, "--resume")
        assert contents("rules.db") == unbroken


def test_an_unfinished_session_leaves_the_active_library_and_notices_changed_data():
    planted().to_parquet("runs.parquet")
    svbrd.discover("runs.parquet")
    before = svbrd.classify("runs.parquet")
    planted(seed=1).to_parquet("later.parquet")
    die_in("nodes.Nodes:judge", data="later.parquet")
    assert svbrd.classify("runs.parquet").equals(before)
    planted(seed=2).to_parquet("later.parquet")
    for data in (None, "later.parquet"):
        with pytest.raises(InputError, match="changed since"):
            svbrd.discover(data, resume=True)
    Path("later.parquet").unlink()
    with pytest.raises(InputError, match="no longer at"):
        svbrd.discover(resume=True)


@pytest.mark.parametrize(
    "variable",
    ["LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_HANDLER"],
)
def test_tracing_in_the_environment_uploads_nothing(monkeypatch, variable):
    from langsmith.utils import get_env_var, tracing_is_enabled

    monkeypatch.setenv(variable, "true")
    monkeypatch.setenv("LANGSMITH_ENDPOINT", "http://127.0.0.1:9")
    get_env_var.cache_clear()
    tracing = []
    try:
        assert tracing_is_enabled() or variable == "LANGCHAIN_HANDLER"
        svbrd.discover(
            planted(seconds=10),
            max_rounds=1,
            listener=lambda *_: tracing.append(tracing_is_enabled()),
        )
    finally:
        get_env_var.cache_clear()
    assert tracing
    assert not any(tracing)
    assert os.environ[variable] == "true"
