import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from svbrd.trajectories.readers.small_tables import read_table
from svbrd.trajectories.source import load
from svbrd.trajectories.writers import write_csv
from tests.support.track_files import assert_same, following, save

IDS = ["=1+1", "'=x", "-5", "@a", "+1", "007", "7", "NA", 'a,"b";c', "two\nlines", "é車", "1.50"]


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".jsonl"])
def test_converted_tracks_read_back_the_same(cli, suffix):
    random, t = np.random.default_rng(0), np.arange(100) / 25
    frames = [
        pd.DataFrame(
            {"vehicle": name, "t": t, "x": 9 * t + 20 * i, "y": random.normal(0, 0.02, 100)}
        ).assign(recording="a", label=["AV", "HDV", None][i % 3], fold=i % 2, make=name, temp=t)
        for i, name in enumerate(IDS)
    ]
    pd.concat([*frames, following(recording="b")]).to_parquet("in.parquet")
    assert "14 vehicles" in cli("convert", "in.parquet", "--out", f"out{suffix}").out
    tracks = load("in.parquet")
    assert set(tracks.rows["vehicle"]) == set(IDS)
    assert_same(load(f"out{suffix}"), tracks)


def test_json_lines_hold_a_summary_for_each_pass(cli):
    cli("convert", save(following(), "in.csv"), "--out", "out.jsonl")
    _, steady = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert (steady["vehicle"], steady["statistics"]["mean_speed"]) == ("7", 12)
    assert steady["signals"]["gap"] == [20.25] * 60


@given(
    st.lists(
        st.text("=+-@' \ta1,;\"", min_size=1, max_size=5).filter(str.strip), min_size=1, max_size=5
    )
)
def test_text_is_never_a_formula_and_comes_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("csv") / "out.csv"
    write_csv(pd.DataFrame({"vehicle": texts, "number": -1.5, "label": "AV"}), path)
    for text, number, _ in list(csv.reader(path.read_text().splitlines()))[1:]:
        assert not text.lstrip().startswith(tuple("=+-@")) or set(text[1:]) == {"1"}
        assert number == "-1.5"
    back = read_table(path, ["vehicle", "label"])["vehicle"].fillna("")
    assert back.tolist() == [text.strip() for text in texts]


@pytest.mark.parametrize("out", ["data/in.csv", "data/../data/in.csv", "data/labels.csv"])
@pytest.mark.parametrize("data", ["data", "data/in.csv"])
def test_an_input_is_never_overwritten(cli, data, out):
    save(following(), "data/in.csv")
    Path("data/labels.csv").write_text("vehicle,label\n7,AV\n")
    before = Path(out).read_bytes()
    assert "one of the inputs" in cli("convert", data, "--out", out, status=1).err
    assert Path(out).read_bytes() == before


def test_mistakes_get_one_message(cli):
    save(following(), "run.csv")
    assert ".parquet, .csv or .jsonl" in cli("convert", "run.csv", "--out", "a.xls", status=1).err
    assert "Did you mean run.csv" in cli("convert", "rum.csv", "--out", "a.csv", status=1).err
