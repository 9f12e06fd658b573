from tests.support.scripted import Scripted, failure, rules


def test_sessions_are_listed_and_replayed_in_order(cli, data, searched):
    sly = "[bold]no\x1b[2J\n== Step 9: judge"
    with Scripted(sly, rules("std(jerk) < 0.3"), failure(404)) as server:
        cli("discover", data, *server.options, "--proposer", "llm", status=1)
    listed = cli("sessions").out
    assert "discovery (search)" in listed and "passes.parquet" in listed
    assert "discovery (llm, scripted)" in listed and "unfinished" in listed and "2,200" in listed

    log = cli("sessions", 2).out
    marks = ["# The rule language", "| [bold]no", "not one JSON object", "# Attempt 2"]
    marks += ["std(jerk) < 0.3", "Step 1: verify", "kept  std(jerk)", "not finished", "HTTP 404"]
    at = 0
    for mark in marks:
        at = log.index(mark, at)
    assert "\x1b" not in log and "\n== Step 9" not in log
    assert "# The rule language" not in cli("sessions", 2, "--brief").out
    steps = cli("sessions", 2, "--json").json["steps"]
    assert [call["prompt"] for step in steps for call in step["calls"]] == [
        request.prompt for request in server.requests
    ]


def test_a_missing_session_or_database_is_named(cli, searched):
    assert "no session 9" in cli("sessions", 9, status=1).err
    assert "no rules database" in cli("sessions", "--db", "other.db", status=1).err
