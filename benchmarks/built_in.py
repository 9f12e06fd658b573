"""Makes the built-in car-following library, and tries it on recordings from elsewhere.

SVBRD_TEST_DATA=... python -m benchmarks.built_in
"""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import svbrd
from docs.generate import rewrite, table
from svbrd.rules.bundle import BUILT_IN
from svbrd.rules.library_text import library_text
from svbrd.rules_db.libraries import find_library

NAME = "car-following"
DESCRIPTION = (
    "Adaptive cruise control against human driving, for 30 s of following a leader. Learned by the "
    "search from 41 test-track recordings at AstaZero and ZalaZone."
)
CREDIT = (
    "Learned from OpenACC, (c) European Union, Joint Research Centre, CC BY 4.0 "
    "(Makridis et al. 2021). The recordings were smoothed, and none of them is included here."
)
# Name, path, followers, and what each source says drove them.
ELSEWHERE = (
    ("CATS Lab, public road", "formats/cats/test1.xlsx", ["2", "3"], "ACC"),
    ("CATS Lab, public road", "formats/cats/test1.xlsx", ["4", "5"], "human"),
    ("JRC Ispra, low speed", "openacc/original/JRC_low_speed_part5.csv", ["2"], "ACC"),
    ("HISTORIC, highway platoon", "formats/historic", ["2"], "human"),
    ("NGSIM I-80, congested, from video", "ngsim/i80-pairs.parquet", None, "human"),
)


def make(data):
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "rules.db")
        svbrd.discover(data / "openacc/benchmark.parquet", db=db, test_share=0, simple=True)
        found = find_library(db)
    # Probes are samples of the data. Names and hashes are enough to know the recordings again.
    learned = [known.model_copy(update={"probes": []}) for known in found.learned]
    text = library_text(replace(found, learned=learned, description=DESCRIPTION, credit=CREDIT))
    (BUILT_IN / f"{NAME}.toml").write_text(text, encoding="utf-8")


def tried_on(data):
    for name, path, vehicles, driver in ELSEWHERE:
        verdicts = svbrd.classify(data / path, library=NAME)
        verdicts = verdicts[~verdicts["evidence"].str.startswith("too short")]
        verdicts = verdicts[verdicts["vehicle"].isin(vehicles)] if vehicles else verdicts
        counts = verdicts["verdict"].value_counts().reindex(["AV", "HDV", "unknown"], fill_value=0)
        yield name, driver, str(verdicts["vehicle"].nunique()), *map(str, counts)


if __name__ == "__main__":
    shared = Path(os.environ["SVBRD_TEST_DATA"], "data")
    make(shared)
    headers = ("Recording", "Driven by", "Vehicles", "Windows called AV", "HDV", "Unknown")
    rewrite("method.md", "built-in", table(headers, tried_on(shared)))
