"""The traps of model servers, through the real client."""

import json
import threading
from pathlib import Path

import pytest

from svbrd.agent.llm.client import Client
from svbrd.agent.llm.dialogue import Dialogue
from svbrd.agent.llm.server import LastingError, address_of, find_server
from svbrd.errors import InputError, ModelError
from svbrd.prompts.replies import Hypotheses, Readings, opinion_on
from svbrd.rules_db.libraries import find_library
from tests.support.scripted import Raw, Scripted, completion, failure, rules

GOOD = json.dumps(rules("std(jerk) < 0.3"))
SOON = {"retry-after-ms": "1"}
KEY = "a-Secret-Key-0123456789"


def ask(url, prompt="a question", schema=Hypotheses):
    dialogue = Dialogue(Client("scripted", find_server(url)))
    return dialogue.ask(0, prompt, schema, lambda reply: ([reply], []))


def test_only_what_the_user_set_is_sent(monkeypatch):
    with Scripted(otherwise=GOOD) as server:
        ask(server.url)
        monkeypatch.setenv("SVBRD_TEMPERATURE", "0")
        monkeypatch.setenv("SVBRD_MAX_OUTPUT_TOKENS", "900")
        ask(server.url)
    plain, set_up = (request.body for request in server.requests)
    assert set(plain) - {"stream"} == {"model", "messages", "response_format"}
    assert {k: v for k, v in set_up.items() if k not in plain} == {
        "temperature": 0,
        "max_tokens": 900,  # the name that Ollama honours
    }


def test_openai_gets_the_cap_under_the_name_that_its_reasoning_models_take(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("SVBRD_MAX_OUTPUT_TOKENS", "900")
    assert find_server(None).options == {"max_completion_tokens": 900}


@pytest.mark.parametrize("value", ["warm", "-1", "nan", "inf"])
def test_a_setting_that_is_no_number_is_named(monkeypatch, value):
    monkeypatch.setenv("SVBRD_TEMPERATURE", value)
    with pytest.raises(InputError, match="SVBRD_TEMPERATURE"):
        find_server("http://127.0.0.1:1/v1")


@pytest.mark.parametrize("schema", [Hypotheses, Readings, opinion_on(("AV", "HDV"))])
def test_schemas_are_flat_and_strict(schema):
    with Scripted(otherwise="{}") as server:
        ask(server.url, schema=schema)
    sent = server.requests[0].schema
    assert sent["strict"]

    def check(part):
        assert set(part) <= {
            "type",
            "enum",
            "items",
            "properties",
            "required",
            "additionalProperties",
        }
        if part["type"] == "object":
            assert part["required"] == list(part["properties"])
            assert part["additionalProperties"] is False
        for inner in filter(None, [part.get("items"), *part.get("properties", {}).values()]):
            check(inner)

    check(sent["schema"])


def message(**fields):
    return Raw({"choices": [{"message": fields, "finish_reason": "stop"}], "error": None})


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{GOOD}\n```",
        f"<think>Perhaps {{this}}?</think>\n{GOOD}",
        f"Here they are:\n{GOOD}\nI hope that helps.",
        '{"rules": [{"condition": "std(jerk) < 0.3", "context": null, "extra": 1}]}',
        message(content="", reasoning_content=GOOD),  # LM Studio
        message(content=None, reasoning=f'A draft: {{"rules": []}}. Better: {GOOD}'),
        message(content=GOOD, reasoning={"summary": '{"rules": []}'}),
        message(  # Mistral
            content=[
                {"type": "thinking", "thinking": [{"type": "text", "text": "{hm}"}]},
                {"type": "text", "text": GOOD[:9]},
                {"type": "text", "text": GOOD[9:]},
            ]
        ),
    ],
)
def test_a_wrapped_or_loose_reply_is_read_at_once(text):
    with Scripted(text) as server:
        assert ask(server.url).items[0].rules[0].expression == "std(jerk) < 0.3"
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (completion(GOOD[:30], finish="length"), "cut off"),
        (completion(None, finish="length"), "cut off"),  # all of it went on reasoning
        (completion(None, refusal="I cannot help"), "refused: I cannot help"),
        (completion("", finish="content_filter"), "refused"),
        (completion(""), "empty"),
        ("AVs are smoother.", "not one JSON object"),
        ('{"rules": ' + "[" * 50_000 + "}", "not one JSON object"),
        ({"rule": []}, "needs the fields notes, score"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_an_unusable_reply_goes_back_with_its_problem_a_bounded_number_of_times(reply, problem):
    with Scripted(otherwise=reply) as server:
        exchange = ask(server.url)
    assert not exchange.items
    assert problem in exchange.problems[0]
    assert [problem in request.prompt for request in server.requests] == [False, True, True]
    assert [call.prompt_tokens for call in exchange.calls] == [1000] * 3  # paid for all the same


@pytest.mark.parametrize(
    ("reply", "message", "requests"),
    [
        (failure(401), "HTTP 401.*OPENAI_API_KEY", 1),
        (failure(404, "model not found"), "model not found.*--model", 1),
        (failure(400, "temperature is unsupported"), "temperature is unsupported", 1),
        (failure(429, code="insufficient_quota"), "quota is used up", 1),
        (failure(429, "slow down", "rate_limit_exceeded"), "slow down", 3),
        (failure(500), "HTTP 500", 3),
        (Raw({"id": "x"}), "no chat completion", 1),
        (Raw({"choices": []}), "no chat completion", 1),
        (Raw({"choices": None, "error": "overloaded"}, headers=SOON), "overloaded", 3),
        (Raw({"error": {"code": 502, "message": "it is down"}}, headers=SOON), "502.*is down", 3),
        (Raw({"choices": [{"error": {"code": 429, "message": "busy"}}]}, headers=SOON), "busy", 3),
        (Raw({"choices": [{"finish_reason": "error"}]}, headers=SOON), "while it was answering", 3),
        (Raw("<html>Sign in</html>", headers={"content-type": "text/html"}), "Sign in", 1),
    ],
)
def test_a_failure_of_the_server_is_named_and_retried_only_if_it_may_pass(reply, message, requests):
    with Scripted(otherwise=reply) as server, pytest.raises(ModelError, match=message):
        ask(server.url)
    assert len(server.requests) == requests


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (failure(402, "No credit is left."), "credit"),
        (Raw({"error": {"code": 402, "message": "Top up."}}), "Top up.*credit"),
        (failure(400, "Your credit balance is too low."), "used up"),
        (failure(429, "Insufficient balance"), "used up"),
        (Raw([{"error": {"code": 400, "message": "API key not valid."}}], 400), r"\): API key not"),
        (Raw({"code": "invalid argument", "error": "Incorrect API key"}, 400), "OPENAI_API_KEY"),
    ],
)
def test_no_credit_or_a_bad_key_is_lasting_under_any_status(reply, advice):
    with Scripted(otherwise=reply) as server, pytest.raises(LastingError, match=advice):
        ask(server.url)
    assert len(server.requests) == 1


def test_a_passing_failure_is_ridden_out():
    with Scripted(failure(503), Raw({"error": {"code": 429}}, headers=SOON), GOOD) as server:
        assert ask(server.url).items


def test_a_server_that_is_slow_or_gone(monkeypatch):
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    monkeypatch.setenv("SVBRD_TIMEOUT", "0.05")
    release = threading.Event()
    with Scripted(otherwise=lambda _: release.wait(10) and GOOD) as server:
        with pytest.raises(ModelError, match="SVBRD_TIMEOUT"):
            ask(server.url)
        release.set()
    monkeypatch.delenv("SVBRD_TIMEOUT")
    with pytest.raises(ModelError, match=f"Cannot reach {server.url}"):
        ask(server.url)


def test_neither_a_redirect_nor_a_proxy_takes_local_data_elsewhere(monkeypatch):
    with Scripted(otherwise=GOOD) as other:
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        moved = Raw("", 307, {"location": f"{other.url}/chat/completions"})
        with Scripted(moved) as server, pytest.raises(ModelError, match="Redirects"):
            ask(server.url)
    assert not other.requests


@pytest.mark.parametrize(
    ("read", "context"), [(2048, 2048), (2050, 4096), (2051, 4096), (1502, 3000)]
)
def test_a_truncated_prompt_is_told_from_one_of_a_round_length_by_chance(read, context):
    long, full = "word " * 5000, completion(GOOD, tokens=(read, 9))
    with Scripted(full, completion(GOOD, tokens=(read + 42, 9))) as server:
        assert len(ask(server.url, long).items) == 1
    with Scripted(otherwise=full) as server, pytest.raises(ModelError, match=f"TOKENS={context} "):
        ask(server.url, long)


def test_tokens_are_estimated_if_the_server_counts_none():
    with Scripted(completion(GOOD, tokens=None)) as server:
        (call,) = ask(server.url, "word " * 512).calls
    assert call.prompt_tokens == 512
    assert call.reply_tokens > 10


@pytest.mark.parametrize(
    "url", ["localhost:11434", f"ftp://{KEY}@x", "http://", "http://x:y", "[", "http://[x"]
)
def test_a_bad_address_is_refused_without_quoting_it(url):
    with pytest.raises(InputError, match="not a URL") as error:
        address_of(url)
    assert KEY not in str(error.value)


def test_openai_needs_a_key_and_a_key_is_one_line(monkeypatch):
    with pytest.raises(InputError, match="set OPENAI_API_KEY"):
        find_server(None)
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\nmore")
    with pytest.raises(InputError, match="character"):
        find_server(None)


@pytest.mark.parametrize("place", ["environment", "password", "path", "query"])
def test_a_key_is_used_and_never_stored_or_printed(cli, data, monkeypatch, place):
    def echo(request):
        return f"you sent {request.path} with {request.headers['authorization']} for {KEY}"

    replies = (echo, lambda request: failure(401, echo(request)))
    with Scripted(*replies) as server:
        url = {
            "environment": server.url,
            "password": server.url.replace("//", f"//user:{KEY}@"),
            "path": server.url.replace("/v1", f"/{KEY}/v1"),
            "query": f"{server.url}?api-key={KEY}",
        }[place]
        monkeypatch.setenv("OPENAI_API_KEY", KEY if place == "environment" else "")
        ran = cli("discover", data, "--model", "m", "--base-url", url, status=1)
    request = server.requests[0]
    assert request.path.partition("?")[0].endswith("/v1/chat/completions")
    credential = request.headers["authorization"].split()[1]
    secret = credential if place == "password" else KEY
    assert secret in request.path + credential and secret != "none"
    shown = ran.out + ran.err + cli("sessions", 1).out + cli("sessions", 1, "--json").out
    stored = b"".join(path.read_bytes() for path in Path().glob("rules.db*")).decode("latin-1")
    assert "you sent" in ran.err and "you sent" in stored
    assert not any(text in shown + stored for text in (KEY, secret))


@pytest.mark.parametrize("proposer", ["llm", "both"])
def test_a_failure_leaves_the_active_library_and_can_be_resumed(cli, data, searched, proposer):
    before = find_library().library
    with Scripted(failure(429, code="insufficient_quota"), json.loads(GOOD)) as server:
        command = ("discover", data, *server.options, "--proposer", proposer, "--max-rounds", 1)
        ran = cli(*command, status=1)
        assert "quota" in ran.err and "--resume" in ran.err
        assert find_library().library == before
        assert cli(*command, "--resume", "--json").json["session"] == 2
    assert find_library().library.entries and "the model proposed 1 rule" in cli("sessions", 2).out
