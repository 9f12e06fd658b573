"""Whole sessions with a scripted model. They test the plumbing, and nothing of a real model."""

import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from svbrd.agent.graph import learn, setup_for
from svbrd.agent.llm.proposer import model_proposer
from svbrd.agent.state import Settings
from svbrd.api.discover import discover
from svbrd.prompts.render import count_tokens
from svbrd.rules.language.functions import FUNCTIONS
from svbrd.rules.language.parser import parse
from svbrd.rules.learning.chance import chance_problem
from svbrd.rules.learning.study import NOISY, make_study
from svbrd.rules_db.libraries import find_library
from svbrd.trajectories.classes import labelled
from svbrd.trajectories.source import load
from tests.support.planted import planted
from tests.support.scripted import Scripted, completion, measure, nothing_new, rule, rules

JERKY = rule("std(jerk)", "Drives jerkily", "How much its jerk varies")
NEVER = "std(jerk, where=speed > 100)"


def session(data, *replies, otherwise=nothing_new, proposer="llm", **options):
    """The result, and the analyst's prompts."""
    with Scripted(*replies, otherwise=otherwise) as server:
        found = discover(data, model="m", base_url=server.url, proposer=proposer, **options)
    return found, [request.prompt for request in server.requests if request.task == "analyse"]


def notebook(prompt):
    return prompt.split("# Your notebook")[1]


def test_the_model_measures_scores_looks_and_proposes(cli, data):
    replies = (
        {"notes": "[red]People fidget.\x1b[2J", "measure": ["std(jerk)", "m2 = skew(jerk)"]},
        {"score": ["m1, m2"], "measure": ["m1 / std(accel)"], "look": "hdv"},
        rules({**JERKY, "expression": "m1"}),
    )
    with Scripted(*replies) as server:
        ran = cli("discover", data, *server.options, "--proposer", "llm")
    (kept,) = find_library().library.rules
    assert (kept.name, kept.sentence) == ("Drives jerkily", "How much its jerk varies.")
    assert (kept.origin, kept.favours, kept.unit) == ("model", "HDV", "m/s3") and kept.thresholds
    told = notebook(server.requests[2].prompt)
    assert re.search(r"m1 = std\(jerk\): AUC (9\d|100)±\d+ for HDV", told)
    assert re.search(r"m2 = skew\(jerk\): .*FAILS", told)
    assert re.search(r"scored: m1 m2: (9\d|100)\.\d% per window", told)
    assert "m3 = std(jerk) / std(accel)" in told and told.count("looked: HDV") == 2
    assert "People fidget." in ran.err and "m1 = std(jerk): AUC" in ran.err
    assert "\x1b[2J" not in ran.err


@pytest.mark.parametrize("written", ["std(jerk) < 99", "0.3 < std(jerk)", "`std(jerk)`"])
def test_the_data_decides_the_thresholds_and_the_direction(data, written):
    found, _ = session(data, rules({**JERKY, "expression": written}), max_rounds=1)
    assert found.held_out.window.balanced_accuracy > 0.9
    assert found.library.rules[0].expression == "std(jerk)"


def test_a_share_is_given_in_percent(data):
    calm = rule("share(abs(jerk) < 0.3)", "Drives calmly", "The share of time with little jerk")
    found, prompts = session(data, rules(calm))
    (kept,) = found.library.rules
    assert kept.unit == "%" and 5 < max(kept.thresholds) <= 100
    assert 'kept: m1 = share(abs(jerk) < 0.3) "Drives calmly"' in prompts[1]


def test_an_invalid_idea_is_answered_with_the_parsers_error(data):
    wrong = ["std(jrk)", "mean(gap)", "__import__('os').getcwd()", "m7", "accel", "1" * 5000, NEVER]
    _, prompts = session(data, measure(*wrong), max_rounds=1)
    for said in ("Did you mean jerk?", "This data has no gap", "not part of the rule language"):
        assert said in prompts[1]
    assert "Nothing had been measured as m7" in prompts[1] and "may have 300" in prompts[1]
    assert f"m1 = {NEVER}: it has no value" in prompts[1]


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        ({"description": "How fast it drives [mean(speed)]"}, "took its sentence to mean mean"),
        ({"description": "How smooth it is [-std(jerk)]"}, "agrees with it on 0.0% of pairs"),
        ({"description": "Something [nonsense]"}, "could not tell"),
        ({"name": "Not jerky"}, "not more of what its name says"),
        ({"description": "People have more jerk"}, "leave out 'People'"),
        ({"description": "Its jerk varies by over 0.4"}, "the number 0.4"),
        ({"description": "It is std(jerk)"}, "no code"),
        ({"description": "The SD of its jerk"}, "do without 'SD'"),
        ({"name": "Jerky " * 9}, "name has 53 characters, and may have 36"),
    ],
)
def test_untrue_words_go_back_once_and_are_never_stored(data, words, fault):
    said, _, reading = {**JERKY, **words}["description"].partition(" [")
    untrue = rules({**JERKY, **words, "description": said})

    def answer(request):
        if request.task == "analyse":
            return untrue
        fits = "no" if "Not jerky" in request.prompt else "yes"
        assert "std(jerk)" not in request.prompt and "notebook" not in request.prompt
        return {
            "readings": [{"id": 1, "expressions": [reading[:-1] or "std(jerk)"], "name_fits": fits}]
        }

    with Scripted(otherwise=answer, reads=False) as server:
        found = discover(data, model="m", base_url=server.url, proposer="llm", max_rounds=1)
    _, again = (request.prompt for request in server.requests if request.task == "analyse")
    assert fault in notebook(again)
    (kept,) = found.library.rules
    assert (kept.name, kept.sentence) == ("Spread of jerk", "The spread of jerk.")


def test_a_long_formula_with_untrue_words_is_not_kept_until_they_are_true(data):
    long = "std(jerk, where=speed > 1) + iqr(jerk)"
    untrue = rules(rule(long, "Human touch"))
    assert not session(data, untrue, untrue, max_rounds=1)[0].library.entries
    found, _ = session(data, untrue, rules({**JERKY, "expression": long}), max_rounds=1)
    assert [kept.name for kept in found.library.rules] == ["Drives jerkily"]


@pytest.mark.parametrize("reply", ["no idea", {"rule": []}, rules()])
def test_no_usable_reply_is_an_error_for_the_model_alone(cli, data, searched, reply):
    before = find_library().library
    with Scripted(reply, reply, reply, rules(JERKY)) as server:
        command = ("discover", data, *server.options, "--proposer", "llm")
        assert "scripted gave no usable reply" in cli(*command, status=1).err
        assert (len(server.requests), find_library().library) == (3, before)
        cli(*command, "--resume")  # asks afresh
    assert [r.origin for r in find_library().library.rules] == ["model"]


def test_and_a_note_beside_the_search_or_after_a_usable_one(cli, data):
    found, _ = session(data, otherwise="no idea", proposer="both", max_rounds=1)
    assert {r.origin for r in found.library.rules} == {"search"}
    assert "The reply is not one JSON object" in cli("sessions", 1).out
    found, _ = session(data, rules(JERKY), otherwise="no idea")
    assert found.library.entries


def test_settings_are_checked_before_anything_is_written(cli, data, monkeypatch):
    monkeypatch.setenv("SVBRD_TIMEOUT", "long")
    with Scripted() as server:
        assert "SVBRD_TIMEOUT" in cli("discover", data, *server.options, status=1).err
    assert not list(Path().iterdir())


def test_reflection_sees_the_failure_and_its_revision_becomes_a_version(data):
    found, prompts = session(data, rules(rule("skew(jerk)", "Drives jerkily")), rules(JERKY))
    assert "These rules of yours are weak" in prompts[1] and "- Drives jerkily: " in prompts[1]
    (kept,) = found.library.rules
    assert (kept.version, kept.origin, kept.expression) == (2, "model", "std(jerk)")


def test_the_first_round_is_unaided_and_a_later_one_sees_the_searchs_rules(data):
    _, alone = session(data, rules(JERKY), db="alone.db")
    found, both = session(data, rules(JERKY), proposer="both")
    assert alone[0] == both[0] and "AUC" not in notebook(both[0])
    assert all(f'"{kept.name}"' in notebook(both[-1]) for kept in found.library.rules)
    assert "scored: " in both[-1]


@pytest.mark.parametrize(
    "limit", [{"max_calls": 4}, {"max_tokens": 30_000}], ids=["calls", "tokens"]
)
def test_the_model_is_told_to_propose_before_a_limit_ends_the_session(data, limit):
    def tireless(request):
        if "This is your last reply" in request.prompt:
            return rules(JERKY)
        ideas = measure(f"std(change(accel, {len(server.requests)}))")
        return completion(json.dumps(ideas), tokens=(3000, 4000))

    with Scripted(otherwise=tireless) as server:
        found = discover(data, model="m", base_url=server.url, proposer="llm", **limit)
    assert len(server.requests) <= limit.get("max_calls", 12)
    assert [kept.name for kept in found.library.rules] == ["Drives jerkily"]


def test_a_model_that_repeats_itself_is_not_paid_for_long(data):
    _, prompts = session(data, otherwise=measure("std(jerk)"), max_rounds=1)
    assert len(prompts) == 3 and "This is your last reply" in prompts[2]


def test_a_second_session_pays_nothing_and_finds_the_same(cli, data):
    with Scripted(measure("std(jerk)"), rules(JERKY)) as server:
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


def test_prompts_hold_the_language_and_no_tool_reaches_the_test_recordings(data):
    rows = load(data).rows
    replies = (measure("std(jerk)"), {"score": ["m1"], "look": "any"}, rules(JERKY))
    found, before = session(rows, *replies, db="a.db")
    held = (rows["recording"].astype(str) + "/" + rows["vehicle"].astype(str)).isin(found.tested_on)
    held |= rows["recording"].isin(found.tested_on)
    assert held.any()
    changed = rows.assign(**{s: rows[s].mask(held, rows[s] * 1.1) for s in ("jerk", "speed")})
    assert session(changed, *replies, db="b.db")[1] == before
    assert all(function.signature in before[0] for function in FUNCTIONS.values())
    assert "\ngap: " not in before[0]  # the data has no leaders


def test_any_two_valued_label_is_learned(data):
    rows = load(data).rows
    rows = rows.assign(mood=np.where(rows["label"] == "AV", "calm", "tense")).drop(columns="label")
    found, prompts = session(rows, measure("std(jerk)"), rules(JERKY), label="mood")
    assert found.library.rules[0].favours == "tense"
    assert all('mood is "calm"' in prompt and "HDV" not in prompt for prompt in prompts)


@pytest.mark.parametrize("context", [6144, 8192])
def test_a_long_exchange_stays_within_the_context_and_keeps_the_best(data, monkeypatch, context):
    monkeypatch.setenv("SVBRD_CONTEXT_TOKENS", str(context))
    ideas = [[f"trend(lag(speed, {turn}.{i}))" for i in range(4)] for turn in range(1, 9)]
    replies = [{"notes": "word " * 300, "measure": some} for some in [["std(jerk)"], *ideas]]
    _, prompts = session(data, *replies, max_rounds=1, max_calls=30)
    assert len(prompts) == 10
    assert max(map(count_tokens, prompts)) <= context * 2 / 3 + 600
    assert "m1 = std(jerk): AUC" in prompts[-1] and "m33 = trend(lag(speed, 8.3))" in prompts[-1]


def test_too_small_a_context_is_named_before_anything_is_sent(cli, data, monkeypatch):
    monkeypatch.setenv("SVBRD_CONTEXT_TOKENS", "2000")
    with Scripted() as server:
        assert "larger context" in cli("discover", data, *server.options, status=1).err
    assert not server.requests


def test_random_labels_verify_nothing_after_a_thousand_ideas(monkeypatch):
    """The script proposes the best ideas, and a sum of them that parts the labels better still."""
    monkeypatch.setenv("SVBRD_CONTEXT_TOKENS", "100000")
    forms = ("corr({}, lag({}, {}))", "skew({} * lag({}, {}))", "trend({} * change({}, {}))")
    signals, lags = ("speed", "accel", "jerk"), np.arange(1, 39) / 10
    ideas = [f.format(x, y, lag) for lag, f, x, y in product(lags, forms, signals, signals)]
    seen = {}

    def dredge(request):
        for name, text, auc, side in re.findall(
            r"(m\d+) = (.*): AUC (\d+)±\S+ for (\w+)", request.prompt
        ):
            seen[name] = (int(auc), "+" if side == "AV" else "-", text)
        if ideas:
            return measure(*(ideas.pop() for _ in ideas[:40]))
        best = sorted(seen.values(), reverse=True)
        fitted = " ".join([f"{s}{text}" for _, s, text in best if "trend" not in text][:50:9])
        texts = [text for *_, text in best[:8]] + [f"{n} + ({fitted})" for n in range(6)]
        return rules(
            *(
                rule(text, f"Idea {chr(65 + i)}", f"Kind {chr(65 + i)}")
                for i, text in enumerate(texts)
            )
        )

    tracks = labelled(load(planted(None, recordings=10, vehicles=4, seconds=15, mixed=True)))
    settings = Settings(
        proposer="llm", model="m", limits={"rounds": 1, "calls": 99, "tokens": 10**7}
    )
    with Scripted(otherwise=dredge) as server:
        state = learn(tracks, settings, model_proposer(settings, server.url))
    assert len(seen) > 1000 and state.tried > 1000 and max(seen.values())[0] > 65
    assert max(one.verification.confidence for one in state.candidates) > 0.7
    assert not state.kept


def test_a_late_idea_counts_if_no_dredging_could_explain_it():
    rows = planted(None, recordings=10, vehicles=6, seconds=15, mixed=True)
    rows["density"] = np.where(rows["label"] == "AV", 1, -1) * (rows["speed"] - 12) + 20
    settings = Settings(proposer="llm", model="m", measures=["std(speed)"], limits={"rounds": 1})
    with Scripted(measure("skew(jerk)"), rules("corr(speed, density)")) as server:
        state = learn(labelled(load(rows)), settings, model_proposer(settings, server.url))
    assert state.notebook.blind == 1
    assert [one.rule.expression for one in state.kept] == ["corr(speed, density)"]


def test_a_sum_fitted_to_random_labels_is_not_believed():
    """No shuffling of labels can catch this, since the measure itself was made from them."""
    tracks = labelled(load(planted(None, recordings=4, vehicles=4, seconds=15, mixed=True)))
    settings = Settings(proposer="llm", model="m", measures=["std(speed)"], limits={"rounds": 1})
    study = make_study(tracks, setup_for(tracks, settings), "vehicle", 0)
    summaries, noisy = ("min", "max", "last", "first"), study.sensor == NOISY
    terms = [f"{summary}({x})" for summary in summaries for x in ("speed", "accel", "jerk")]
    values = np.array([study.measurer.value(parse(term))[noisy] for term in terms]).T
    weights = Ridge(1e-6).fit(values, study.positive[noisy]).coef_
    fitted = " ".join(f"{weight:+.4g}*{term}" for weight, term in zip(weights, terms, strict=True))
    assert chance_problem([parse(fitted)], study) is None
    with Scripted(measure("skew(jerk)"), rules(fitted)) as server:
        state = learn(tracks, settings, model_proposer(settings, server.url))
    assert state.candidates and "at random" in state.chance and not state.kept
