"""A discovered library on simulated tracks, made once, for the tests that read and edit rules."""

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from svbrd.api.classify import classify
from svbrd.api.discover import discover
from tests.support.planted import planted

GOOD = "std(jerk) < 0.3"  # the planted difference
USELESS = "mean(accel) > 0"


@dataclass(frozen=True)
class Reviewed:
    data: Path
    table: pd.DataFrame
    learned: list[str]  # recordings
    tested: list[str]

    def verdicts(self, per="window", **where):
        return classify(self.data, per=per, **where)


def reviewed(tmp_path_factory):
    """Puts a fresh copy of the database in the working folder, as rules.db."""
    db, made = _discovered(tmp_path_factory.getbasetemp() / "reviewed")
    shutil.copy(db, "rules.db")
    return made


@cache
def _discovered(folder):
    folder.mkdir()
    table = planted("jerk", vehicles=4, seconds=90)
    table["site"] = table["recording"].map(lambda name: "north" if int(name[5:]) < 6 else "south")
    table.to_parquet(folder / "tracks.parquet")
    found = discover(folder / "tracks.parquet", db=folder / "rules.db", window=20, max_rounds=1)
    assert 0 < len(found.library.rules) < 15
    made = Reviewed(folder / "tracks.parquet", table, found.learned_from, found.tested_on)
    return folder / "rules.db", made
