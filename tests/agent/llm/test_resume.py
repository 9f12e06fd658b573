import subprocess
import sys

import pytest

from svbrd.agent.llm.server import find_server
from svbrd.agent.nodes import Nodes
from svbrd.api.discover import discover
from svbrd.api.sessions import replay
from svbrd.errors import InputError
from tests.support.scripted import Scripted, failure, measure, rule, rules


def answer(request):
    """The same for the same prompt, and with a mistake to send back in each first attempt."""
    if "# Attempt" not in request.prompt:
        return "nonsense"
    if "m1 = " not in request.prompt:
        return measure("trend(speed)", "std(jerk)", "std(jrk)")
    if "are weak" in request.prompt:
        return rules(rule("kurtosis(accel)", "Speeds up"))
    if "scored: " not in request.prompt:
        return {"score": ["m1", "m2"], "look": "any"}
    return rules(rule("m1", "Speeds up"), rule("m2", "Drives jerkily"))


def story(db):
    told = replay(1, db=db)
    steps = [(s.title, [c.prompt for c in s.calls], s.decisions) for s in told.steps]
    return steps, told.session.usage, told.session.stopped


def run(data, db, server, **options):
    return discover(data, db=db, model="m", base_url=server.url, proposer="llm", **options)


@pytest.mark.parametrize("max_calls", [5, 40])
def test_a_session_broken_after_every_node_pays_and_counts_once(data, monkeypatch, max_calls):
    with Scripted(otherwise=answer) as server:
        whole, calls = run(data, "whole.db", server, max_calls=max_calls), len(server.requests)
        broken_at = set()

        def breaking(node):
            def once(self, state):
                result = node(self, state)
                if state.step not in broken_at:  # its work is done, but not its checkpoint
                    broken_at.add(state.step)
                    raise KeyboardInterrupt
                return result

            return once

        for name in ("discover", "measure", "verify", "reflect", "judge"):
            monkeypatch.setattr(Nodes, name, breaking(getattr(Nodes, name)))
        resumed = None
        while resumed is None:
            try:
                resumed = run(data, "broken.db", server, max_calls=max_calls, resume=True)
            except KeyboardInterrupt:
                continue
    assert len(broken_at) >= 5
    assert resumed == whole
    assert story("broken.db") == story("whole.db")
    assert len(server.requests) == 2 * calls


def test_a_kill_between_two_attempts_and_a_resume_that_names_no_server(cli, data):
    def kill(request):
        process.kill()
        return "never read"

    with Scripted(answer, kill, otherwise=answer) as server:
        options = ("--model", "m", "--base-url", server.url, "--proposer", "llm")
        process = subprocess.Popen([sys.executable, "-m", "svbrd", "discover", data, *options])
        assert process.wait() < 0
        cli("discover", "--resume")
        prompts = [request.prompt for request in server.requests]
        run(data, "whole.db", server)
    assert prompts[1] == prompts[2] and prompts.count(prompts[0]) == 1
    assert story("rules.db") == story("whole.db")


def test_a_resumed_session_goes_to_no_other_server(cli, data, monkeypatch):
    with Scripted(failure(401)) as first, Scripted() as other:
        cli("discover", data, *first.options, status=1)
        assert first.url in cli("discover", data, "--resume", *other.options, status=1).err
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        assert "is not sent to" in cli("discover", "--resume", status=1).err
    assert not other.requests


@pytest.mark.parametrize("begun_on", ["https://models.example/v1", "http://127.0.0.1:1/***/v1"])
def test_a_remote_or_partly_hidden_server_must_be_named_again(monkeypatch, begun_on):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-openai")
    with pytest.raises(InputError, match="Name that server with --base-url"):
        find_server(None, begun_on)
