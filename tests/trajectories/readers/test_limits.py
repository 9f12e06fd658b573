"""Input past a limit is refused, and damaged input gives tracks or one of our messages."""

import gzip
import io
import json
import os
import random
import warnings
from contextlib import suppress

import openpyxl
import pytest

from svbrd.errors import InputError
from svbrd.trajectories.readers import files
from svbrd.trajectories.source import load
from svbrd.trajectories.summaries import summary_lines
from tests.support.track_files import following, openacc, save, write
from tests.trajectories.readers.test_published import fcd, ngsim

FRAME = following(seconds=2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[" * 100_000, "nested over the limit"),
        ('{"a":' * 100_000, "nested over the limit"),
        ("x" * 1_000_000, "first line is over the limit"),
        (",".join(["a"] * 3000) + "\n", "3,000 columns"),
        (json.dumps([{f"k{i}": 1} for i in range(3000)]), "2,001 columns"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><fcd-export/>', "DOCTYPE"),
    ],
    ids=range(6),
)
def test_past_a_limit(content, message):
    with pytest.raises(InputError, match=message):
        load(write("a.dat", content))


def test_the_stated_json_depth_is_the_real_one():
    def nested(depth):
        with pytest.raises(InputError) as refusal:
            load(write("a.json", "[" * depth + "]" * depth))
        return "nested" in str(refusal.value)

    assert (nested(files.JSON_DEPTH), nested(files.JSON_DEPTH + 2)) == (False, True)


def test_a_file_that_is_too_large():
    os.truncate(save(FRAME, "a.csv"), files.TABLE_BYTES + 1)  # sparse: it takes no space
    with pytest.raises(InputError, match="over the limit of 8,000 MB"):
        load("a.csv")


def test_a_small_file_that_unpacks_to_too_much():
    bomb = write("a.csv.gz", gzip.compress(b"1,2,3\n" * 2_000_000) * 1000)  # 12 GB
    with pytest.raises(InputError, match="Unpacked, it is over the limit of 1,000 MB"):
        load(bomb)


def test_a_sheet_with_one_cell_far_away():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "t", 1
    book.save("a.xlsx")
    with pytest.raises(InputError, match="limit"):
        load("a.xlsx")


@pytest.mark.parametrize(
    "content",
    [
        "vehicle,t,lat,lon\n1,0,45,9\n1,1,45.0001,9\n1,2,45.0002,1e999\n",
        ngsim().drop(columns="Preceding").to_csv(index=False),
    ],
    ids=["infinite longitude", "NGSIM without leaders"],
)
def test_what_fuzzing_found(content):
    with warnings.catch_warnings(action="error"):
        assert len(load(write("a.csv", content)))


@pytest.mark.filterwarnings("error")  # Arrow prints a traceback if it cannot decode a stray line
def test_a_stray_line_that_is_not_utf8():
    tracks = load(write("a.csv", FRAME.to_csv(index=False).encode() + b"gepr\xfcft\n"))
    assert (len(tracks), tracks.dropped.total()) == (len(FRAME), 1)


def workbook():
    file = io.BytesIO()
    FRAME.to_excel(file, index=False)
    return file.getvalue()


def paper():
    steps = FRAME.iloc[:20][["t", "speed", "gap"]].to_dict("records")
    return json.dumps([{"type": "AV", "trajectory": steps}])


SEEDS = {
    "csv": lambda: FRAME.assign(x=FRAME["t"] * 11, y=1.0).to_csv(index=False),
    "european": lambda: FRAME.to_csv(index=False, sep=";", decimal=","),
    "gps": lambda: (
        "vehicle,t,lat,lon\n" + "".join(f"1,2024-01-02 10:00:0{i},45.000{i},9\n" for i in range(9))
    ),
    "openacc": lambda: openacc(drivers={"Driver2": "ACC"}, rows=12),
    "ngsim text": lambda: ngsim().to_string(index=False, header=False),
    "ngsim csv": lambda: ngsim().assign(Location="i-80").to_csv(index=False),
    "cats": lambda: "".join(f"{i},2132:3600{i}.0,-82,28.00{i},9\n" for i in range(10, 20)),
    "historic": lambda: (
        "TIME,X,Y,Speed,LAT,LON\n" + "".join(f"548{i},{i}0,0,36,46,126\n" for i in range(10, 20))
    ),
    "ultra": lambda: (
        "Trajectory_ID,Time_Index,Speed_FAV,ID_LV\n" + "".join(f"0,{i},9,1\n" for i in range(9))
    ),
    "sumo": fcd,
    "summaries": lambda: b"".join(summary_lines(load(FRAME))),
    "paper": paper,
    "parquet": FRAME.to_parquet,
    "workbook": workbook,
}
SPLICES = [
    *(bytes([c]) for c in b'\0\xff"\n\r,;\t []{}-:.9e'),
    b"",
    b"null",
    b"1e999",
    b"9" * 30,
    b"1e300",
    b"true",
    b"[1]",
]


def damaged(content, random):
    content = bytearray(content.encode() if isinstance(content, str) else content)
    for _ in range(random.choice([1, 1, 2, 6])):
        at = random.randrange(1 + min(len(content), random.choice([60, 300, 10**9])))
        how, splice = random.random(), random.choice(SPLICES)
        if how < 0.6:
            content[at : at + random.choice([0, len(splice), 8])] = splice
        elif how < 0.9:
            content = content.replace(content[at : at + random.randint(1, 5)] or b"?", splice)
        else:
            del content[at:]
    return bytes(content)


@pytest.mark.parametrize("name", SEEDS)
def test_fuzz(name):
    seed = SEEDS[name]()
    assert len(load(write("a.dat", seed)))
    for case in range(int(os.environ.get("SVBRD_FUZZ_CASES", "40"))):
        with suppress(InputError), warnings.catch_warnings(action="error"):
            tracks = load(write("a.dat", damaged(seed, random.Random(case))))
            assert (tracks.lengths >= 2).all()
