import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svbrd.agent.llm.model_judge import _SURE, ModelJudge, decide
from svbrd.api.classify import classify
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import Entry, Library, Rule
from svbrd.trajectories.source import load
from svbrd.trajectories.windows import cut
from svbrd.ui.terminal import output
from tests.support.planted import planted
from tests.support.scripted import Scripted, failure
from tests.support.track_files import stated

pytestmark = pytest.mark.usefixtures("searched")

AV = {"reasoning": "It is smooth.", "verdict": "AV"}


def by_jerk(request):
    spread = float(re.search(r"std_jerk ([\d.]*\d)", request.prompt)[1])
    return {"reasoning": f"Its jerk is {spread}.", "verdict": "av" if spread < 0.3 else "HDV"}


@pytest.fixture
def few():
    rows = planted(recordings=2, vehicles=6, seconds=15, seed=5, mixed=True)
    stated(rows).assign(site="Elmwood", make="Roadster").to_csv("few.csv", index=False)
    return "few.csv"


def judged(cli, few, server, *options, judge="llm"):
    ran = cli("classify", few, "--out", "out.csv", "--judge", judge, *server.options, *options)
    return pd.read_csv("out.csv"), ran


def test_the_model_decides_and_its_reasoning_is_kept(cli, few):
    with Scripted(otherwise=by_jerk) as server:
        table, ran = judged(cli, few, server)
    plain = classify(few)
    assert list(table) == list(plain) and table["p_av"].equals(plain["p_av"])
    assert table["verdict"].tolist() == ["AV", "HDV"] * 6
    assert table["evidence"].str.contains("model said .*Its jerk is.*base").all()
    assert re.search(r"12 calls, about [\d,]+ tokens", ran.err) and "every time" not in ran.err
    replay = cli("sessions", 2).out
    assert "vehicle car3 of run5-1, 0 to 15 s" in replay and "HDV: Its jerk is" in replay


def test_a_prompt_has_the_evidence_and_nothing_that_names_the_vehicle(cli, few):
    with Scripted(otherwise=AV) as server:
        judged(cli, few, server, "--av-share", 0.2)
        pd.read_csv(few).assign(label="HDV").to_csv("relabelled.csv", index=False)
        judged(cli, "relabelled.csv", server, "--av-share", 0.2)
    assert len(server.requests) == 12  # other labels, the same prompts
    for request in server.requests:
        assert not re.search(r"run5|car\d|Elmwood|Roadster|few", request.prompt)
        assert re.search(r"(fired|silent), points .*confidence \d+%.*typical", request.prompt)
        assert "std_jerk" in request.prompt and "20% of vehicles are AV" in request.prompt


def test_a_model_that_always_gives_one_answer_is_called_out(cli, few):
    with Scripted(otherwise=AV) as server:
        table, ran = judged(cli, few, server)
    assert set(table["verdict"]) == {"AV"} and "said AV every time" in ran.err


def test_the_model_judges_no_scrap_and_is_called_out_beyond_experience(cli, few):
    rows = pd.read_csv(few)
    walks, speed = rows["vehicle"] == "car0", rows["speed (m/s)"]
    rows["speed (m/s)"] = (speed / 15).where(walks, speed + 15)
    rows.to_csv(few, index=False)
    with Scripted(otherwise=AV) as server:
        table, ran = judged(cli, few, server)
    assert ((table["verdict"] == "unknown") == (table["vehicle"] == "car0")).all()
    assert "10 of the model's verdicts are on cases outside the library's experience" in ran.err


def test_a_failed_call_is_unknown_with_its_reason_and_only_it_is_asked_again(cli, few):
    odd = {"reasoning": "r", "verdict": "a bus"}
    replies = [AV, failure(400, "too odd"), odd, odd, odd, {"verdict": "unknown"}]
    with Scripted(*replies, otherwise=AV) as server:
        table, ran = judged(cli, few, server, "--concurrency", 1)
        assert table["verdict"].tolist() == ["AV", *["unknown"] * 3, *["AV"] * 8]
        assert "too odd" in table["evidence"][1] and "a bus" in table["evidence"][2]
        assert "no verdict on 2 of 12" in ran.err
        server.requests.clear()
        table, ran = judged(cli, few, server)
    assert len(server.requests) == 2 and "10 more were answered before" in ran.err
    assert table["verdict"].tolist() == [*["AV"] * 3, "unknown", *["AV"] * 8]


@pytest.mark.parametrize(("status", "requests"), [(401, 1), (400, 10)])
def test_a_server_that_keeps_failing_is_left_alone(cli, few, status, requests):
    with Scripted(otherwise=failure(status)) as server:
        table, _ = judged(cli, few, server, "--concurrency", 1)
    assert len(server.requests) == requests
    assert set(table["verdict"]) == {"unknown"}
    assert table["evidence"].str.contains(f"HTTP {status}").all()


def test_calls_run_together_up_to_the_limit(cli, few):
    together, running, most = threading.Barrier(3), [], []

    def slow(request):
        running.append(1)
        most.append(len(running))
        together.wait(20)
        running.pop()
        return AV

    with Scripted(otherwise=slow) as server:
        table, _ = judged(cli, few, server, "--concurrency", 3)
    assert max(most) == 3 and set(table["verdict"]) == {"AV"}


def test_a_killed_batch_goes_on_where_it_was(cli, few):
    def kill(request):
        process.kill()
        return AV

    with Scripted(*[AV] * 5, kill, otherwise=AV) as server:
        options = ["--out", "out.csv", "--judge", "llm", "--concurrency", "1", *server.options]
        process = subprocess.Popen([sys.executable, "-m", "svbrd", "classify", few, *options])
        assert process.wait() < 0 and not Path("out.csv").exists()
        table, _ = judged(cli, few, server)
    assert len(server.requests) == 13 and set(table["verdict"]) == {"AV"}


def test_a_person_can_decline_a_large_batch(cli, few, monkeypatch):
    monkeypatch.setattr(output, "_LARGE_BATCH", 5)
    monkeypatch.setattr(output.err, "_force_terminal", True)
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda *_: "n")
    monkeypatch.setattr("typer._click.termui.visible_prompt_func", lambda *_: "n")
    with Scripted(otherwise=AV) as server:
        cli("classify", few, "--out", "out.csv", "--judge", "llm", *server.options, status=1)
        assert not server.requests and not Path("out.csv").exists()
        judged(cli, few, server, "--yes")
    assert len(server.requests) == 12


def judge_windows(judge, *what, **how):
    return decide(judge, [judge.cases(*what, **how)])[0]


def scorecard(window):
    """Sure of a jerky vehicle, and unsure of a smooth one."""
    rule = Rule(condition="std(jerk) > 0.3", favours="HDV", origin="person", kind="numerical")
    return Library(entries=[Entry(rule=rule, fired=-3, silent=0.2)], window=window)


def test_the_cascade_asks_only_where_the_scorecard_is_unsure(few):
    with Scripted(otherwise={"verdict": "unknown"}) as server:
        judge = ModelJudge.connect("cascade", "m", server.url)
        result = judge_windows(judge, scorecard("pass"), Measurer(cut(load(few), "pass")), {})
    unsure = (result.verdicts.p > 1 - _SURE) & (result.verdicts.p < _SURE)
    assert len(server.requests) == unsure.sum() == 6
    assert np.isnan(result.said[unsure]).all() and (result.said[~unsure] == 0).all()


def test_a_vehicle_takes_one_call_and_a_scrap_of_a_window_none(few):
    measurer = Measurer(cut(load(few), 7))  # two whole windows, and one second
    with Scripted(otherwise=by_jerk) as server:
        judge = ModelJudge.connect("llm", "m", server.url)
        vehicles = judge_windows(judge, scorecard(7), measurer, {}, per="vehicle", by_label=True)
        assert len(server.requests) == 12 and "2 windows" in server.requests[0].prompt
        windows = judge_windows(judge, scorecard(7), measurer, {})
    assert vehicles.said.tolist() == (vehicles.verdicts.ids["label"] == "AV").tolist()
    assert np.isnan(windows.said).tolist() == [False, False, True] * 12


def test_a_judge_needs_a_model_and_the_scorecard_never_calls_one(cli, few, monkeypatch):
    assert "--model" in cli("classify", few, "--out", "o.csv", "--judge", "llm", status=1).err
    with Scripted() as server:
        monkeypatch.setenv("SVBRD_MODEL", "m")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        check = (
            "import sys; from svbrd.api.classify import classify; classify('few.csv');"
            "assert not {'openai', 'langgraph', 'jinja2'} & set(sys.modules)"
        )
        subprocess.run([sys.executable, "-c", check], check=True)
    assert not server.requests


@pytest.mark.parametrize(
    "out", ["rules.db", "./rules.db-wal", "link.csv", "copy.db", "few.csv", "."]
)
def test_the_output_overwrites_no_database_or_input(cli, few, out):
    Path("link.csv").symlink_to("rules.db")
    Path("copy.db").write_bytes(Path("rules.db").read_bytes())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert re.search("not overwritten|a folder", cli("classify", few, "--out", out, status=1).err)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
