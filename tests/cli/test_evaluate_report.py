import json
from pathlib import Path

import pandas as pd
import pytest

from svbrd.api.evaluate import evaluate
from svbrd.eval import experiments
from tests.support.browser import CHROMIUM, chromium
from tests.support.followers import followers

HOSTILE = "=<script>document.title='run'</script>$x^"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    table = followers(recordings=16, vehicles=2, seconds=20).assign(source="simulated")
    table["fold"] = table["fold"].map({0: HOSTILE, 1: "b"})
    table["site"] = table["site"].replace("north", HOSTILE)
    table["kind"] = table["label"].map({"AV": "<img src=x>", "HDV": "human"})
    page = tmp_path_factory.mktemp("report") / "new" / "out.html"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(experiments, "SWEEP", (1.0, 10.0, 60.0))
        patch.setattr(experiments, "SWEPT", ("lr",))
        patch.setattr(experiments, "LEAKY", ("idm", "knn"))
        options = {"folds": "fold", "window": 10, "label": "kind", "experiments": "all"}
        return page, evaluate(table, baselines="lr,idm", report=page, **options)


def test_experiments(report):
    extra = report[1].experiments
    assert [own.window for own in extra.sweep] == [1, 10]  # no track is long enough for 60 s
    assert set(extra.sites.method("rules").folds) == {HOSTILE, "south"}
    assert extra.sites.method("lr").mean_over_folds > 0.8
    assert [method.name for method in extra.ablations.skipped] == ["model only"]
    assert extra.ablations.method("search only").versus_rules.value == 0
    assert (extra.leakage.grouped.methods[0].count, extra.leakage.shuffled.methods[0].count) == (
        128,
        14,
    )


def test_tables_go_beside_the_page(report):
    page, result = report
    assert json.loads(page.with_name("out.results.json").read_text()) == result.model_dump(
        mode="json"
    )
    methods = pd.read_csv(page.with_name("out.methods.csv"))
    assert set(methods["comparison"]) == {
        "main",
        "ablations",
        "sites",
        "sweep",
        "grouped",
        "shuffled",
    }
    row = methods.query("comparison == 'main' and method == 'lr' and per == 'vehicle'").iloc[0]
    assert row["f1"] == pytest.approx(result.method("lr").vehicle.f1)
    rules = pd.read_csv(page.with_name("out.rules.csv"))
    assert len(rules) == sum(len(library.cards) for library in result.libraries) > 0
    assert (rules["fold"] == f"'{HOSTILE}").sum() == len(result.libraries[0].cards) > 0


def test_the_first_sentence_says_what_won_on_what_data_and_how_surely(report):
    result = report[1]
    won = max(result.methods, key=lambda method: method.balanced_accuracy)
    told = result.headline()
    assert "SIMULATED" in told and "16 by human, in 8 recordings" in told
    assert f"scored best, with {won.balanced_accuracy:.0%} (95% interval" in told
    lone = {name: own.changed(sites=[name]) for name, own in result.tested.items()}
    assert "recognising" not in told
    assert "recognising" in result.changed(tested=lone).headline()


def test_a_tie_is_not_called_a_lead(report):
    rules, other = report[1].methods[:2]
    tied = [rules, other.changed(balanced_accuracy=rules.balanced_accuracy)]
    assert "That is a tie with “Logistic" in report[1].changed(methods=tied).headline()


def test_a_report_overwrites_no_input(cli):
    followers(seconds=5).to_csv("runs.methods.csv", index=False)
    before = Path("runs.methods.csv").read_bytes()
    ran = cli("evaluate", "runs.methods.csv", "--folds", "fold", "--report", "runs.html", status=1)
    assert "one of the inputs" in ran.err
    assert Path("runs.methods.csv").read_bytes() == before


def test_a_report_in_the_data_folder_is_not_read_as_data(cli):
    followers(seconds=5).to_csv("runs.csv", index=False)
    for _ in range(2):
        cli("evaluate", ".", "--folds", "fold", "--baselines", "none", "--report", "out.html")


def test_a_report_without_rules_or_intervals(cli):
    followers(recordings=4, seconds=10).query("recording != 'run3'").to_csv("runs.csv", index=False)
    cli("discover", "runs.csv", "--test-share", 0)
    followers(recordings=1, seconds=10, seed=1).assign(recording="new").to_csv(
        "new.csv", index=False
    )
    shown = cli("evaluate", "new.csv", "--baselines", "lr", "--report", "out.html").out
    assert "out.methods.csv" in shown
    assert "0 rules" in Path("out.html").read_text()


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
def test_the_page_in_a_browser(report):
    path, result = report
    with chromium() as browser:
        page, trouble = browser.new_page(viewport={"width": 420, "height": 800}), []
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.goto(path.as_uri())
        text = page.locator("body").inner_text()
        assert "SIMULATED" in text
        assert HOSTILE in text
        assert "<img src=x>" in text
        assert page.locator("script").count() == 0
        assert page.locator(".rule").count() == sum(len(own.cards) for own in result.libraries)
        assert page.locator(".method img").count() == 3
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        with page.expect_download() as download:
            page.get_by_text("out.rules.csv").click()
        assert download.value.path().read_bytes() == path.with_name("out.rules.csv").read_bytes()
        assert not trouble
