from pathlib import Path

import numpy as np
import pytest

from svbrd.agent.graph import learn
from svbrd.agent.llm.proposer import model_proposer
from svbrd.agent.state import Settings
from svbrd.api.discover import discover
from svbrd.prompts.render import count_tokens
from svbrd.rules.language.functions import FUNCTIONS
from svbrd.rules_db.libraries import find_library
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.source import load
from tests.support.planted import planted
from tests.support.scripted import Scripted, completion, nothing_new, rule, rules

SMOOTH = "std(jerk) < 0.3"
NEVER = rule(SMOOTH, context="mean(speed) > 100")


def session(data, *replies, otherwise=nothing_new, proposer="llm", **options):
    with Scripted(*replies, otherwise=otherwise) as server:
        found = discover(data, model="m", base_url=server.url, proposer=proposer, **options)
    return found, server.requests


def change(action, condition="", id="1"):
    fields = {"id": id, "reason": "because", "action": action, "condition": condition}
    return {"revisions": [{**fields, "context": ""}]}


def test_a_models_rule_is_refitted_verified_and_credited(cli, data):
    with Scripted(rules(rule("std(jerk) < 99", description="[red]smooth\x1b[2J"))) as server:
        ran = cli("discover", data, *server.options, "--proposer", "llm")
    (kept,) = find_library().library.rules
    assert (kept.origin, kept.favours, kept.description) == ("model", "AV", "[red]smooth [2J")
    assert 0.05 < kept.trees[0].args[1].value < 0.6
    assert "1 call, 1,100 tokens" in ran.err and "model" in ran.out


@pytest.mark.parametrize(
    "written",
    [
        rule("std(jerk) > 0.3", "AV"),
        rule("std(jerk) < 0.3", "hdv", context="None"),
        rule("std(jerk) > 0.3", "robots"),
        rule("std(jerk) < 0.3 and std(jerk) > 0.2", "HDV"),
    ],
)
def test_the_data_decides_the_direction_and_a_contradicted_account_is_not_kept(data, written):
    found, _ = session(data, rules(written), max_rounds=1)
    assert found.held_out.window.balanced_accuracy > 0.9
    assert found.library.rules[0].description == ""


def test_an_invalid_rule_goes_back_with_the_parsers_error(data):
    first = rules("std(jrk) < 0.3", "mean(gap) > 2", "__import__('os').getcwd() > 0", NEVER)
    found, requests = session(data, first, rules(SMOOTH), max_rounds=1)
    again = requests[1].prompt
    assert "Did you mean jerk?" in again and "This data has no gap" in again
    assert "not part of the rule language" in again and "The rest of it was accepted" in again
    assert [r.trees[0].args[0].text for r in found.library.rules] == ["std(jerk)"]


def test_repeats_are_not_tried_again(cli, data):
    same = rules(SMOOTH, SMOOTH, "std(jerk)<0.3")
    session(data, same, rules("std(jerk) > 5"))
    log = cli("sessions", 1, "--brief").out
    assert "Round 1: the model proposed 1 rule" in log
    assert "Round 2: the model proposed 0 rules" in log


@pytest.mark.parametrize("reply", ["no idea", rules("nonsense"), rules()])
def test_no_usable_reply_is_an_error_for_the_model_alone(cli, data, searched, reply):
    before = find_library().library
    with Scripted(reply, reply, reply, rules(SMOOTH)) as server:
        command = ("discover", data, *server.options, "--proposer", "llm")
        assert "scripted gave no usable reply" in cli(*command, status=1).err
        assert (len(server.requests), find_library().library) == (3, before)
        cli(*command, "--resume")  # asks afresh
    assert [r.origin for r in find_library().library.rules] == ["model"]


def test_and_a_note_beside_the_search_or_after_a_usable_one(cli, data):
    found, _ = session(data, otherwise="no idea", proposer="both", max_rounds=1)
    assert {r.origin for r in found.library.rules} == {"search"}
    assert "unusable  The reply is not one JSON object" in cli("sessions", 1).out
    found, _ = session(data, rules(SMOOTH), otherwise="no idea")
    assert found.library.entries


def test_settings_are_checked_before_anything_is_written(cli, data, monkeypatch):
    monkeypatch.setenv("SVBRD_TIMEOUT", "long")
    with Scripted() as server:
        assert "SVBRD_TIMEOUT" in cli("discover", data, *server.options, status=1).err
    assert not list(Path().iterdir())


def test_reflection_sees_the_failure_and_its_revision_becomes_a_version(cli, data):
    found, requests = session(
        data, rules(NEVER), change("revise", SMOOTH, "7"), change("revise", SMOOTH)
    )
    assert "It failed: never applies" in requests[1].prompt
    assert "No rule has the id '7'" in requests[2].prompt
    (kept,) = found.library.rules
    assert (kept.version, kept.origin, kept.context) == (2, "model", None)
    assert 'the model said "because"' in cli("sessions", 1, "--brief").out


def test_a_later_round_is_told_what_was_tried_and_how_the_library_does(data):
    _, requests = session(data, rules(SMOOTH, "trend(speed) > 0"), change("drop"))
    first, _, later = (request.prompt for request in requests)
    assert "# The scorecard so far" not in first
    assert "std(jerk) <" in later.split("# The scorecard so far")[1].split("# Tried")[0]
    assert "trend(speed) > " in later.split("# Tried, and not kept")[1]


@pytest.mark.parametrize(
    ("limit", "calls"),
    [({"max_calls": 2}, 2), ({"max_tokens": 30_000}, 1)],
    ids=["calls", "tokens"],
)
def test_a_limit_ends_the_session_with_what_it_has(data, limit, calls):
    costly = completion('{"rules": [{"condition": "std(jerk) < 1"}, {}]}', tokens=(3000, 26_000))
    found, requests = session(data, otherwise=costly, **limit)
    assert len(requests) == calls
    assert "limit" in found.stopped and found.library.entries


def test_a_second_session_pays_nothing_and_finds_the_same(cli, data):
    with Scripted(rules(SMOOTH, NEVER)) as server:
        command = ("discover", data, *server.options, "--proposer", "llm", "--json")
        first, paid = cli(*command).json, len(server.requests)
        second = cli(*command).json
    assert len(server.requests) == paid
    assert second["held_out"] == first["held_out"]
    usages = [one["usage"] for one in cli("sessions", "--json").json]
    assert usages == [
        {"calls": paid, "prompt_tokens": 1000 * paid, "reply_tokens": 100 * paid, "cached": 0},
        {"calls": 0, "prompt_tokens": 0, "reply_tokens": 0, "cached": paid},
    ]


def test_prompts_hold_the_language_and_nothing_of_the_test_recordings(data):
    rows = load(data).rows
    found, before = session(rows, rules(SMOOTH, NEVER), db="a.db")
    held = (rows["recording"].astype(str) + "/" + rows["vehicle"].astype(str)).isin(found.tested_on)
    held |= rows["recording"].isin(found.tested_on)
    assert held.any()
    changed = rows.assign(jerk=rows["jerk"].mask(held, rows["jerk"] * 3))
    _, after = session(changed, rules(SMOOTH, NEVER), db="b.db")
    assert [r.prompt for r in before] == [r.prompt for r in after]
    assert all(function.signature in before[0].prompt for function in FUNCTIONS.values())
    assert "\ngap (m)" not in before[0].prompt  # the data has no leaders


def test_any_two_valued_label_is_learned(data):
    rows = load(data).rows
    rows = rows.assign(mood=np.where(rows["label"] == "AV", "calm", "tense")).drop(columns="label")
    found, requests = session(rows, rules(rule(SMOOTH, "calm"), NEVER), label="mood")
    assert found.library.rules[0].favours == "calm"
    assert all('mood is "calm"' in r.prompt and "HDV" not in r.prompt for r in requests)


def test_prompts_fit_the_context_or_the_user_is_told(cli, data, monkeypatch):
    sizes = {}
    for context in (3072, 8192, 32_768):
        monkeypatch.setenv("SVBRD_CONTEXT_TOKENS", str(context))
        _, requests = session(data, rules(SMOOTH, NEVER), max_rounds=1)
        sizes[context] = max(count_tokens(request.prompt) for request in requests)
    assert sizes[3072] <= 2048 < sizes[8192] <= 6000 < sizes[32_768]
    monkeypatch.setenv("SVBRD_CONTEXT_TOKENS", "1000")
    with Scripted() as server:
        assert "larger context" in cli("discover", data, *server.options, status=1).err
    assert not server.requests


@pytest.mark.parametrize("seed", range(3))
def test_copying_the_best_leads_verifies_nothing_under_random_labels(seed):
    def copy(request):
        if request.task != "discover" or "# False leads" not in request.prompt:
            return nothing_new(request)
        lines = (
            request.prompt.split("# Typical windows")[1].split("\n\n# A typical")[0].splitlines()
        )
        return rules(
            *(line.split(";")[0].split(":")[0] for line in lines if " > " in line or " < " in line)
        )

    tracks = labelled(load(planted(None, recordings=10, vehicles=4, seconds=20, seed=seed)))
    settings = Settings(proposer="llm", model="m", limits={"rounds": 1})
    with Scripted(otherwise=copy) as server:
        state = learn(tracks, settings, model_proposer(settings, server.url, None, None))
    assert state.candidates and not state.kept
