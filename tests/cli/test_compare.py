"""`compare` finds what was planted, and nothing else."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svbrd
from tests.support.browser import CHROMIUM, chromium
from tests.support.differences import GAP, drives
from tests.support.instruments import rounded, white
from tests.support.planted import planted

HOSTILE = "=<script>document.title='run'</script>$x^"


def finding(table, measure=GAP, **options):
    return svbrd.compare(table, measures=measure, window=10, **options).measures[0]


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize(("shift", "higher"), [(0.5, "AV"), (-0.5, "HDV")])
def test_a_planted_difference_has_its_direction_and_a_covering_interval(shift, higher, mixed):
    found = finding(drives(shift, mixed=mixed))
    low, high = found.interval
    assert found.higher == higher
    assert low < shift < high < low + 0.6
    assert found.typical["HDV"] == pytest.approx(2, abs=0.15)
    assert found.groups == ({"AV": 24, "HDV": 24} if mixed else {"AV": 6, "HDV": 6})


def test_vehicles_that_drive_both_ways_are_compared_with_themselves():
    table = drives(0, recordings=4, vehicles=3)
    table["label"] = np.where(table["t"] < 10, "AV", "HDV")
    table["headway"] += 0.6 * (table["label"] == "AV")
    assert finding(table).higher == "AV"


def test_no_difference_comes_with_its_bound():
    found = finding(drives(0, recordings=40, vehicles=8, mixed=True))
    assert (found.verdict, found.higher) == ("no difference", None)
    assert max(map(abs, found.interval)) == found.bound < 0.1


def test_labels_dealt_at_random_find_nothing():
    table = planted("jerk", recordings=12, vehicles=2, seconds=30)
    runs, found = table["recording"].unique(), []
    for seed in range(8):
        dealt = np.random.default_rng(seed).permutation(["AV", "HDV"] * 6)
        labels = table["recording"].map(dict(zip(runs, dealt, strict=True)))
        found += [own.higher for own in svbrd.compare(table.assign(label=labels)).measures]
    assert set(found) == {None}
    assert svbrd.compare(table)["Rides jerkily"].statement == "People ride more jerkily."


def test_sites_that_point_apart_give_no_finding():
    north, south = drives(0.8, recordings=20), drives(-0.4, seed=1)
    found = finding(pd.concat([north.assign(site="north"), south.assign(site="south")]))
    assert (found.verdict, found.higher) == ("sites disagree", None)
    assert "for AVs at north, but for people at south" in found.statement


def test_a_site_is_not_mistaken_for_a_class():
    def site(name, level, labels, seed):
        table = drives(0, recordings=16, seed=seed).assign(site=name)
        run = table["recording"].factorize()[0]
        return table.assign(label=np.array(labels)[run % 4], headway=table["headway"] + level)

    table = pd.concat(
        [
            site("a", 3, ["AV", "AV", "AV", "HDV"], 0),
            site("b", 0, ["AV", "HDV", "HDV", "HDV"], 1),
            site("c", 9, ["AV"] * 4, 2),
        ]
    )
    result = svbrd.compare(table, measures=GAP, window=10)
    assert result[GAP].higher is None
    assert set(result[GAP].sites) == {"a", "b"}
    assert ": c." in result.notes[0]
    alone = finding(table.query("site == 'c' or (site == 'b' and label == 'HDV')"))
    assert (alone.higher, alone.typical) == (None, {})
    assert "no site has both classes" in alone.reason


def test_speed_is_held_alike_unless_it_is_what_is_measured():
    table = drives(0, recordings=30)
    table["speed"] += 2.0 * (table["label"] == "AV")
    table["headway"] += 0.5 * table["speed"]
    result = svbrd.compare(table, measures=[GAP, "mean(speed)"], window=10)
    assert result[GAP].higher is None
    assert abs(result[GAP].difference) < 0.2
    low, high = result["mean(speed)"].interval
    assert 0 < low < 2 < high
    table["speed"] += 15.0 * (table["label"] == "AV")
    assert "at like speed" in finding(table).reason


@pytest.mark.parametrize("fault", [white(0.15, "speed"), rounded(1 / 3.6, "speed")])
def test_a_worse_instrument_in_one_class_is_no_finding_and_hides_no_real_one(fault):
    table, random = drives(0.6, recordings=16), np.random.default_rng(0)
    human = table["label"] == "HDV"
    result = svbrd.compare(pd.concat([table[~human], fault(table[human], random)]))
    assert [own.name for own in result.measures if own.higher] == ["Keeps a long time gap"]
    assert result.notes


def test_a_few_recordings_prove_nothing_however_many_vehicles_they_hold():
    found = finding(drives(3, recordings=4, vehicles=30))
    assert found.higher is None
    assert "too few recordings" in found.reason


def test_the_json_keeps_each_expression_as_typed_and_nothing_is_stored(cli):
    drives(0.5).to_csv("runs.csv", index=False)
    typed = ["mean( headway )", "-mean(headway)", "mean(headway) > 2.2", "mean(gap)"]
    options = [word for text in (*typed, "keeps a LONG time-gap") for word in ("--measure", text)]
    measures = cli("compare", "runs.csv", *options, "--json").json["measures"]
    assert [own["expression"] for own in measures[:4]] == typed
    assert [own["higher"] for own in measures] == ["AV", "HDV", "AV", None, "AV"]
    assert measures[3]["reason"] == "the data has no gap"
    assert measures[4]["name"] == "Keeps a long time gap"
    assert [path.name for path in Path().iterdir()] == ["runs.csv"]


@pytest.mark.parametrize("measure", ["-mean(headway)", "Keeps a long time gap"])
def test_the_output_ends_with_a_command_that_adds_the_rule(cli, measure):
    drives(0.5).to_csv("runs.csv", index=False)
    last = cli("compare", "runs.csv", "--measure", measure).out.splitlines()[-1]
    cli("discover", "runs.csv", "--max-rounds", 1, "--test-share", 0)
    cli("rules", "retire", "R1")  # the search finds it too
    added = cli(*shlex.split(last)[1:], "--json").json["after"]
    assert added["favours"] == ("HDV" if measure.startswith("-") else "AV")


def test_the_published_differences_hold_or_are_reversed(cli):
    table = planted("jerk", vehicles=2, seconds=30)
    turned = table.assign(label=table["label"].map({"AV": "HDV", "HDV": "AV"}))
    for own, result in ((table, " holds"), (turned, "the opposite holds")):
        own.to_csv("runs.csv", index=False)
        lines = cli("compare", "runs.csv").out.splitlines()
        row = next(line.strip() for line in lines if "0.65 : 1.22" in line)
        assert row.endswith(result) and ("opposite" in row) == (own is turned)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--measure", "Brakes hardly"], "Did you mean Brakes hard?"),
        (["--measure", "std(jrek)"], "Did you mean jerk?"),
        (["--measure", "speed"], "mean(speed)"),
        (["--measure", "speed > 3"], "share("),
        (["--label", "recording"], "two values"),
        (["--window", 300], "--window pass"),
        (["--ask", "do AVs brake more gently?"], "needs a model"),
        (["--report", "memo.pdf"], "must end in .html"),
        (["--report", "mine.html"], "add --force"),
    ],
)
def test_a_mistake_is_named(cli, args, message):
    drives(0, recordings=4).to_csv("runs.csv", index=False)
    Path("mine.html").write_text("<p>my own page")
    assert message in cli("compare", "runs.csv", *args, status=1).err


def test_a_memo_replaces_its_own_files_and_is_not_read_as_data(cli):
    drives(0.5).to_csv("runs.csv", index=False)
    cli("compare", ".", "--measure", GAP, "--measure", "std(accel)", "--report", "memo.html")
    Path("memo.figures/2-mine.svg").write_text("<svg/>")
    found = cli("compare", ".", "--measure", GAP, "--report", "memo.html", "--json").json
    figures = sorted(path.name for path in Path("memo.figures").iterdir())
    assert figures == ["1-mean-headway.svg", "2-mine.svg"]
    row = pd.read_csv("memo.behaviours.csv").iloc[0]
    assert [row["low"], row["high"]] == pytest.approx(found["measures"][0]["interval"])


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
def test_the_memo_in_a_browser():
    table = pd.concat([drives(0.8).assign(site=HOSTILE), drives(0.8, seed=1).assign(site="b")])
    table["kind"] = table["label"].map({"AV": "<img src=x>$^$", "HDV": "human"})
    table = table.assign(source="simulated", recording=HOSTILE + table["recording"])
    found = svbrd.compare(table, label="kind", report="memo.html")
    with chromium() as browser:
        page, trouble = browser.new_page(viewport={"width": 420, "height": 800}), []
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.goto(Path("memo.html").resolve().as_uri())
        text = page.locator("body").inner_text()
        assert text.index("SIMULATED") < text.index("keep a longer time gap") < text.index(HOSTILE)
        assert page.locator("script").count() == 0
        assert page.locator("img").count() == sum(bool(own.higher) for own in found.measures) > 0
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert not trouble
    assert set(pd.read_csv("memo.sites.csv")["site"].dropna()) == {f"'{HOSTILE}", "b"}
