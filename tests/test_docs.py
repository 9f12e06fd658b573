"""The docs say what the product does."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from docs.generate import DOCS, pages
from svbrd.rules.language.parser import parse_condition

README = DOCS.parent / "README.md"


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [text for name, text in fenced if name == language]


def test_generated_pages_are_current():
    stale = [
        path.name for path, page in pages().items() if path.read_text(encoding="utf-8") != page
    ]
    assert not stale, "run: make docs"


@pytest.mark.parametrize("page", [README, *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_example_rules_parse():
    examples = blocks(DOCS / "rules.md", "")[0].splitlines()
    assert [parse_condition(line).shape for line in examples] == ["window"] * 6


def test_the_python_example_runs(capsys):
    exec(blocks(DOCS / "api.md", "python")[0], {})
    assert capsys.readouterr().out.split("\n")[0].count(": high means ") == 1


def test_the_readme_commands_run_on_the_benchmark(shared, cli):
    fetch, *commands = blocks(README, "sh")[1].splitlines()
    assert fetch == "svbrd fetch openacc"
    shutil.copy(shared / "data/openacc/benchmark.parquet", "openacc.parquet")
    for command in commands:
        cli(*shlex.split(command)[1:])
    verdicts = pd.read_csv("verdicts.csv")
    unknown, close = verdicts["verdict"] == "unknown", verdicts["p_av"].between(0.25, 0.75)
    assert (unknown & ~close).mean() < 0.2 and unknown.mean() < 0.5
    assert 0 < len(cli("rules", "list", "--json").json) <= 12
    assert Path("rules.db").exists()


def test_the_rules_meet_the_benchmark_floor(shared, cli):
    data = shared / "data/openacc/benchmark.parquet"
    options = ("--folds", "fold", "--window", 30, "--baselines", "lr", "--json")
    rules, lr = cli("evaluate", data, *options).json["methods"]
    assert rules["balanced_accuracy"] > max(0.8, lr["balanced_accuracy"] + 0.08)
    assert rules["vehicle"]["balanced_accuracy"] > 0.9
    assert rules["unknown"] < 0.2


def test_the_built_in_library_needs_no_database_and_is_never_scored_on_its_own_data(shared, cli):
    library = ("--library", "car-following")
    cli(
        "classify",
        shared / "data/formats/cats/test1.xlsx",
        *library,
        "--per=vehicle",
        "--out=v.csv",
    )
    verdicts = pd.read_csv("v.csv").set_index("vehicle")["verdict"]
    assert verdicts[[1, 2, 3, 5]].tolist() == ["unknown", "AV", "AV", "HDV"]  # 1 has no leader
    refusal = cli("evaluate", shared / "data/openacc/benchmark.parquet", *library, status=1).err
    assert "learned" in refusal
