import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svbrd.api.explain import explain
from svbrd.editing.importing import import_library
from tests.support.reviewed import reviewed

LIBRARY = """
settings = { window = 10, base = 0.1 }
rules = [
  { condition = "mean(speed) > 12", favours = "AV", fired = 1.0, silent = -1.0 },
  { condition = "max(speed) > 20", favours = "HDV", fired = -0.7, silent = 0.2 },
  { condition = "mean(gap) > 20", favours = "AV" },
  { condition = "std(accel) < 1", context = "mean(speed) < 5", favours = "AV" },
]
"""


@pytest.fixture
def session(tmp_path_factory, _own_folder):
    return reviewed(tmp_path_factory)


@pytest.fixture
def steady():
    """One car at 15 m/s for 10 s, and a library whose answer can be worked out on paper."""
    Path("mine.toml").write_text(LIBRARY)
    import_library("mine.toml")
    table = pd.DataFrame({"vehicle": "$x^$", "t": np.arange(100) / 10, "speed": 15.0})
    table.to_csv("steady.csv", index=False)
    return "steady.csv"


def test_each_rule_fires_stays_silent_or_says_why_it_does_not_apply(cli, steady):
    told = cli("explain", steady, "--json").json
    assert [(r["id"], r["outcome"], r["points"], r["why_not"]) for r in told["rules"]] == [
        ("R1", "fired", 1.0, ""),
        ("R2", "silent", 0.2, ""),
        ("R3", "did not apply", 0, "the track has no gap"),
        ("R4", "did not apply", 0, "its context does not hold"),
    ]
    assert told["p_av"] == pytest.approx(1 / (1 + math.exp(-1.3)), abs=1e-6)
    shown = cli("explain", steady).out
    assert [line.strip() for line in shown.splitlines()[:5]] == [
        "Verdict: AV (p_av = 0.786). Vehicle $x^$ of steady, 0 to 10 s.",
        "1. Test of speed: high, 15 m/s.",
        "The mean of speed.",
        "2. Drives fast: low, 15 m/s.",
        "The highest speed that it reaches.",
    ]
    assert "p_av = 1 / (1 + exp(-1.30)) = 0.786" in shown


@pytest.mark.parametrize("share", [None, 0.1])
def test_the_points_add_up_to_what_classify_gives(session, share):
    vehicle = session.verdicts("vehicle", av_share=share).iloc[5]
    window = session.verdicts(av_share=share).iloc[7]
    for row, at in ((vehicle, None), (window, window["t_start"] + 1)):
        told = explain(
            session.data, row["vehicle"], recording=row["recording"], at=at, av_share=share
        )
        total = told.base + told.prior + sum(vote.points for vote in told.votes)
        assert 1 / (1 + math.exp(-total)) == pytest.approx(row["p_av"], abs=1e-6)
        assert (told.p, told.verdict) == (row["p_av"], row["verdict"])
        assert (told.t_start, told.t_end) == (row["t_start"], row["t_end"])


def test_an_unknown_verdict_says_why(cli, steady):
    pd.read_csv(steady).assign(speed=0.0).to_csv("parked.csv", index=False)
    assert "unknown (too short, or at a standstill)" in cli("explain", "parked.csv").out


def test_the_plot_shows_signals_and_points_with_names_as_text(cli, steady):
    from matplotlib import rc_context

    with rc_context({"svg.fonttype": "none"}):
        ran = cli("explain", steady, "--plot", "why.svg", "--json")
    assert ran.json["verdict"] == "AV"
    drawn = Path("why.svg").read_text(encoding="utf-8")
    for words in ("Vehicle $x^$ of steady", ">speed<", "R2 Drives fast", "+1.00", "did not apply"):
        assert words in drawn


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "Pick a vehicle with --vehicle"),
        (["--vehicle", "car1"], "Pick one with --recording"),
        (["--vehicle", "Car1"], "Did you mean car1?"),
        (["--vehicle", "car1", "--recording", "run7"], "no recording 'run7'"),
        (["--vehicle", "car1", "--recording", "run0-1", "--at", 500], "spans 0 to 90 s"),
        (["--vehicle", "car1", "--plot", "why.doc"], ".png"),
    ],
)
def test_an_unclear_choice_says_what_to_pass(cli, session, args, message):
    assert message in cli("explain", session.data, *args, status=1).err
