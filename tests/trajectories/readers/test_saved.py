"""Files as people save them give what a clean one gives, or a message that says why not."""

import bz2
import gzip
import json
import lzma
import random

import pandas as pd
import pytest

from svbrd.errors import InputError
from svbrd.trajectories.readers import delimited, files, json_tracks
from svbrd.trajectories.readers.small_tables import read_table
from svbrd.trajectories.source import load
from tests.support.track_files import assert_same, following, labels_of, save, stated, write

FRAME = following()
CSV = FRAME.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)
EUROPEAN = FRAME.to_csv(index=False, sep=";", decimal=",")
SAME = {
    "semicolons and decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace(";100", ";1.00").replace(";120", ";1.20"),
    "thousands commas": FRAME.to_csv(index=False, float_format="{:,.2f}".format),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": CSV.replace(",", "\t"),
    "aligned": FRAME.to_string(index=False),
    "spaces after commas": CSV.replace(",", ", "),
    "BOM": CSV.encode("utf-8-sig"),
    "UTF-16": EUROPEAN.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CSV).encode("utf-16-be"),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "titles": f'"Run 4, dry\nroad"\n\nSite,Austin,,,,\nExported,2024\n{CSV}',
    "sep line": f"sep=;\n{EUROPEAN}",
    "units row": f"{HEADER}\n,[s],-,-,m/s,m\n{BODY}",
    "units in the header": f"recording,t (s),vehicle,label,speed [m/s],gap_m\n{BODY}",
    "blank rows": f"\n{HEADER}\n\n,,,,,\n   \n{BODY},,,,,\n\n",
    "header case": f" Recording , T,VEHICLE,Label ,Speed,GAP\n{BODY}",
    "label spellings": CSV.replace(",AV,", ", acc ,").replace("HDV", "Human-driven"),
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the header": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "shuffled": FRAME.sample(frac=1, random_state=0).to_csv(index=False),
    "pasted twice": CSV + CSV,
    "pandas index": FRAME.to_csv(),
    "total row": CSV + "Total,120354,,,1400,73422\n",
    "cut-off last line": CSV + "run,1006.0,7",
    "JSON rows": FRAME.to_json(orient="records", indent=1),
    "JSON lines in UTF-16": FRAME.to_json(orient="records", lines=True).encode("utf-16"),
}


@pytest.mark.parametrize("name", SAME)
def test_same_as_clean(name):
    clean = stated(FRAME) if "units" in name else FRAME
    assert_same(load(write("a.csv", SAME[name])), load(clean))


@pytest.mark.parametrize(
    "name",
    [
        "CR",
        "CRLF",
        "titles",
        "BOM",
        "shuffled",
        "UTF-16",
        "pasted twice",
        "blank rows",
        "thousands points",
        "cut-off last line",
        "semicolons and decimal commas",
    ],
)
def test_same_when_read_in_blocks(name, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 200)
    assert_same(load(write("a.csv", SAME[name])), load(FRAME))


def test_a_quoted_line_end_is_not_cut_between_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 200)
    frame = FRAME.assign(note="dry,\nthen wet")
    assert_same(load(save(frame, "a.csv")), load(frame))


def test_json_whose_columns_come_and_go_between_pieces(monkeypatch):
    monkeypatch.setattr(json_tracks, "_ROWS_AT_ONCE", 25)
    frame = FRAME.assign(make=[None] * 70 + ["Audi"] * 20 + [None] * 30)
    rows = [row.dropna().to_dict() for _, row in frame.iterrows()]
    assert_same(load(write("a.json", json.dumps(rows))), load(frame))


@pytest.mark.parametrize(
    ("suffix", "packer"), [("gz", gzip), ("GZ", gzip), ("bz2", bz2), ("xz", lzma)]
)
def test_compressed_tables_named_or_in_a_folder(suffix, packer):
    plain = FRAME.drop(columns="recording")
    path = write(f"data/run.csv.{suffix}", packer.compress(plain.to_csv(index=False).encode()))
    for data in (path, "data"):
        assert_same(load(data), load(FRAME))
    with pytest.raises(InputError, match="cannot be read to its end"):
        load(write(path, path.read_bytes()[:-9]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_western_european_text_in_tracks_and_labels(encoding):
    frame = FRAME.assign(recording="Zürich", vehicle=FRAME["vehicle"].replace("7", "Citroën"))
    write("data/a.csv", frame.to_csv(index=False, sep=";", decimal=",").encode(encoding))
    write("data/labels.csv", "vehicle;label\r\nCitroën;AV\r\n".encode(encoding))
    assert labels_of(load("data")) == {("Zürich", "007"): "AV", ("Zürich", "Citroën"): "AV"}


def test_any_short_text_keeps_its_letters():
    words = ["Citroën", "Škoda", "São", "Århus", "Größe", "°C", "m/s²", "€5", "“a”", "é", "1", "t"]
    for seed in range(300):
        choose = random.Random(seed)
        text = choose.choice(",;\t").join(choose.sample(words, choose.randint(1, 5)))
        for encoding in ("cp1252", "utf-8", "utf-8-sig", "utf-16"):
            data = text.encode(encoding)
            assert data.decode(files.encoding_of(data)) == text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("before", [files.HEAD - 1, 3 * files.HEAD])
def test_an_accent_far_down_a_file(encoding, before):
    text = "a" * before + "ë" + "a" * 9
    with files.open_text(write("a.txt", text.encode(encoding))) as file:
        assert file.read() == text


def test_a_thousands_point_is_told_by_the_other_columns():
    text = FRAME.assign(gap="1.234").to_csv(index=False, sep=";", decimal=",")
    assert set(load(write("a.csv", text)).rows["gap"]) == {1234}


def test_format_is_told_by_content():
    FRAME.to_parquet("parquet.csv")
    assert_same(load("parquet.csv"), load(write("text.xlsx", CSV)))


def test_a_workbook_with_notes_titles_and_times():
    frame = FRAME.assign(t=pd.to_datetime(FRAME["t"], unit="s").dt.round("ms"))
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"Notes": ["dry road"]}).to_excel(book, sheet_name="About", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "Run 4"
    assert_same(load("a.xlsx"), load(FRAME), exact=False)


@pytest.mark.parametrize(
    "form",
    [
        "%H:%M:%S.%f",
        "%H:%M:%S,%f",
        "%I:%M:%S.%f %p",
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y-%m-%dT%H:%M:%S.%f+02:00",
        "%d.%m.%Y %H:%M:%S.%f",
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d %b %Y %H:%M:%S.%f",
        "ms",
        "ns",
    ],
)
@pytest.mark.parametrize("start", ["2024-02-01 11:59:57", "2024-02-01 23:59:57"])
def test_clock_times_through_noon_and_midnight(form, start):
    t = pd.Timestamp(start) + pd.to_timedelta(((FRAME["t"] - 1000) * 1000).round(), unit="ms")
    t = t.dt.strftime(form) if "%" in form else t.dt.as_unit(form).astype("int64")
    got, clean = load(save(FRAME.assign(t=t), "a.csv")).rows, load(FRAME).rows
    assert (got["t"] - got["t"].min()).round(3).equals((clean["t"] - 1000).round(3))
    assert got.drop(columns="t").equals(clean.drop(columns="t"))


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#DIV/0!", "inf", " "])
def test_a_cell_with_no_number_is_counted(cell):
    tracks = load(write("a.csv", CSV.replace("10.25,", f"{cell},")))
    assert tracks.dropped == {"no speed or position": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "It is empty"),
        (HEADER, "no rows"),
        (CSV.replace("10.25,", "about 10,"), "'speed' has 'about 10' in data row 6"),
        (CSV.replace("HDV", "truck"), "label 'truck'"),
        (CSV.encode("utf-16-le"), "save it as UTF-8"),
        (CSV.replace(".", ","), "decimal commas"),
        (CSV.replace(",20.25", ""), "more or fewer fields"),
        (CSV.replace("gap", "Speed"), "could be speed"),
        ('vehicle,t,speed\n1,0,"1,234"\n1,1,"1,235"\n', "decimals or thousands"),
        ("vehicle,t,speed\n1,12:00:00,1\n1,noon,1\n", "'noon'"),
        (b"\x1f\x8b\x08\0", "Unpack"),
        (FRAME.assign(note="dry").to_csv(index=False).replace("dry", '"dry', 1), "never closed"),
        (b"PAR1\0\0", "broken or unfinished"),
        (json.dumps([{"trajectory": [1]}]), "Each step"),
        ('{"signals": {"t": [0, 1], "speed": [1]}}', "different lengths"),
        ('{"signals": {"t": [0]}}\n{"signals": ', "line 2"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_clear_refusal(content, message):
    with pytest.raises(InputError, match=rf"(?s)^a\.csv: .*{message}"):
        load(write("a.csv", content))


def test_a_small_table_with_or_without_a_header():
    boxes = read_table(write("a.txt", "1;7;10,5\n2;007;11\n"), numbers=["1", "3"])
    assert boxes.to_dict("list") == {"1": [1, 2], "2": ["7", "007"], "3": [10.5, 11]}
    holed = read_table(write("a.txt", "1,,3\n2,5,6\n3,5,6\n"), numbers=[0])
    assert holed["1"].tolist() == [1, 2, 3]
    points = read_table(write("b.csv", "Survey\nPixel X, Name\n4,a\n5\n"), ["name"], ["pixel_x"])
    assert points.fillna("").to_dict("list") == {"pixel_x": [4, 5], "name": ["a", ""]}
