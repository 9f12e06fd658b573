import numpy as np

from svbrd.api.discover import discover
from svbrd.trajectories.source import load
from tests.support.scripted import Scripted, failure, measure, rule, rules


def test_sessions_are_listed_and_read_in_order(cli, data, searched):
    sly = "[bold]no\x1b[2J\n== Step 9: judge"
    ideas = {"notes": f"People fidget. {sly}", "measure": ["std(jerk)"]}
    with Scripted(sly, ideas, rules(rule("m1", "Drives jerkily")), failure(404)) as server:
        cli("discover", data, *server.options, "--proposer", "llm", status=1)
    listed = cli("sessions").out
    assert "discovery (search)" in listed and "passes.parquet" in listed
    assert "discovery (llm, scripted)" in listed and "unfinished" in listed and "4,400" in listed

    log = cli("sessions", 2).out
    marks = ["| [bold]no", "not one JSON object", "People fidget. [bold]", "m1 = std(jerk): AUC"]
    marks += ["with added noise", 'm1 "Drives jerkily"', "fresh reader", ": verify", "kept "]
    at = 0
    for mark in [*marks, "not finished", "HTTP 404"]:
        at = log.index(mark, at)
    assert "\x1b" not in log and "\n== Step 9" not in log and "# The language" not in log
    assert "# The language" in cli("sessions", 2, "--prompts").out
    assert "with added noise" not in cli("sessions", 2, "--brief").out
    steps = cli("sessions", 2, "--json").json["steps"]
    assert [call["prompt"] for step in steps for call in step["calls"]] == [
        request.prompt for request in server.requests
    ]


def test_a_sites_name_stays_text_in_the_notebook(cli, data):
    rows = load(data).rows
    rows["site"] = np.where(rows["recording"].str[-1] < "4", "[red]north\x1b[2J", "south")
    with Scripted(measure("std(jerk)")) as server:
        discover(rows, model="m", base_url=server.url, proposer="llm")
    log = cli("sessions", 1).out
    assert "[red]north" in log and "\x1b" not in log


def test_a_missing_session_or_database_is_named(cli, searched):
    assert "no session 9" in cli("sessions", 9, status=1).err
    assert "no rules database" in cli("sessions", "--db", "other.db", status=1).err
