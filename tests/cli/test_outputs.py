"""One rule for every file that a command writes, and errors that name what the user knows."""

import errno
import os
import re
import shutil
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pyarrow as pa
import pytest

from svbrd.files import replacing
from svbrd.wording import CONTROL
from tests.support.followers import followers

COMMANDS = {
    "verdicts.csv": ["classify", "runs.csv", "--library", "paper", "--out"],
    "tracks.csv": ["convert", "runs.csv", "--out"],
    "tracks.parquet": ["convert", "runs.csv", "--out"],
    "tracks.jsonl": ["convert", "runs.csv", "--out"],
    "drivers.csv": ["style", "runs.csv", "--no-compare", "--out"],
    "styled.csv": ["style", "runs.csv", "--no-compare", "--tracks-out"],
    "library.toml": ["rules", "export", "--library", "paper", "--out"],
    "plot.png": ["explain", "one.csv", "--library", "paper", "--plot"],
    "plot.pdf": ["explain", "one.csv", "--library", "paper", "--plot"],
    "page.html": ["evaluate", "runs.csv", "--library", "paper", "--baselines", "none", "--report"],
}


@pytest.fixture(autouse=True)
def runs(_own_folder):
    rows = followers(recordings=4, seconds=15)
    rows.to_csv("runs.csv", index=False)
    first = rows.groupby(["recording", "vehicle"]).ngroup() == 0
    rows[first].to_csv("one.csv", index=False)
    return rows


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_replaces_its_own_output_and_anything_else_only_by_force(cli, runs, name):
    command, out = [*COMMANDS[name], name], Path(name)
    runs.to_parquet("mine.parquet")
    for theirs in (Path("one.csv").read_bytes(), Path("mine.parquet").read_bytes(), b"[camera]\n"):
        out.write_bytes(theirs)
        assert "--force" in cli(*command, status=1).err
        assert out.read_bytes() == theirs
    cli(*command, "--force")
    assert out.read_bytes() != theirs
    cli(*command)


def test_one_commands_output_is_not_anothers(cli):
    names = [name for name in COMMANDS if name.endswith((".csv", ".toml"))]
    for name in names:
        cli(*COMMANDS[name], name)
    for name in names:
        for other in {*names} - {name, "library.toml"}:
            if (name, other) != ("tracks.csv", "styled.csv"):  # that is a track table too
                assert "not overwritten" in cli(*COMMANDS[name], other, status=1).err
    pd.read_csv("verdicts.csv").assign(checked="yes").to_csv("verdicts.csv", index=False)
    cli(*COMMANDS["verdicts.csv"], "verdicts.csv", status=1)


def test_what_a_session_or_an_extraction_rests_on_is_kept(cli):
    cli("convert", "runs.csv", "--out", "learned.parquet")
    cli("discover", "learned.parquet")
    assert "session 1" in cli("convert", "one.csv", "--out", "learned.parquet", status=1).err
    cli("convert", "runs.csv", "--out", "other.parquet")
    cli("discover", "other.parquet", "--db", "far/away.db")
    assert "away.db" in cli("convert", "one.csv", "--out", "other.parquet", status=1).err
    cli("convert", "runs.csv", "--out", "people.parquet")
    cli("calibrate", "people.parquet", "--library", "paper", "--false-alarms", "0.5")
    assert "session 3" in cli("convert", "one.csv", "--out", "people.parquet", status=1).err
    pd.read_parquet("people.parquet").assign(style="calm").to_csv("styled.csv", index=False)
    cli("convert", "one.csv", "--out", "styled.csv", status=1)
    shutil.copy("learned.parquet", "clip.tracks.parquet")
    Path("clip.rejected.csv").touch()
    cli("convert", "one.csv", "--out", "clip.tracks.parquet", status=1)


def test_force_does_not_reach_an_input_or_a_pipe(cli):
    cli("rules", "export", "--library", "paper", "--out", "a.toml")
    cli("rules", "import", "a.toml")
    os.mkfifo("pipe")
    os.link("runs.csv", "same.csv")
    for out in ("runs.csv", "same.csv", "a.toml", "rules.db", "rules.db-wal", "pipe", "one.csv/a"):
        cli("classify", "runs.csv", "--library", "a.toml", "--force", "--out", out, status=1)


def test_a_link_is_followed_and_permissions_stay(cli):
    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    cli(*COMMANDS["verdicts.csv"], "link.csv")
    assert Path("link.csv").is_symlink() and len(pd.read_csv("real.csv"))
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600


def test_a_link_to_itself_is_one_message(cli):
    Path("loop.csv").symlink_to("loop.csv")
    cli("discover", "runs.csv", "--db", "loop.csv", status=1)
    assert "loop.csv" in cli("convert", "runs.csv", "--out", "loop.csv", status=1).err


def test_a_failed_write_names_the_users_file():
    with pytest.raises(OSError) as failure, replacing(Path("out.csv")) as scratch:
        scratch.touch()
        raise OSError(errno.ENOSPC, f"Failed to write {scratch}", str(scratch))
    assert (failure.value.filename, failure.value.strerror) == (
        "out.csv",
        os.strerror(errno.ENOSPC),
    )
    assert not list(Path().glob(".*"))


def test_no_control_character_reaches_a_file(cli, runs):
    names = runs["recording"].map({"run0": "a\x1b[2J", "run1": "a\x07[2J", "run2": "\u202eb"})
    runs.assign(recording=names.fillna("c\x9b"), site="s\x1b").to_csv("runs.csv", index=False)
    for name in ("verdicts.csv", "tracks.csv", "drivers.csv", "page.html"):
        cli(*COMMANDS[name], name)
    for path in {*Path().glob("*.*")} - {Path("runs.csv")}:
        assert not re.search(CONTROL, path.read_text()), path
    assert pd.read_csv("verdicts.csv")["recording"].nunique() == 4


def test_a_database_in_a_read_only_folder_is_read_and_not_changed(cli, monkeypatch):
    cli("rules", "import", "paper", "--db", "shelf/rules.db")
    before = {path: path.read_bytes() for path in Path("shelf").iterdir()}
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "shelf")  # root may all
    assert len(cli("rules", "list", "--db", "shelf/rules.db", "--json").json) == 20
    cli("classify", "runs.csv", "--db", "shelf/rules.db", "--out", "verdicts.csv")
    assert "read-only" in cli("rules", "import", "paper", "--db", "shelf/rules.db", status=1).err
    assert {path: path.read_bytes() for path in Path("shelf").iterdir()} == before


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        pa.ArrowMemoryError("malloc of size 8388608 failed"),
        pa.ArrowException("Unknown error: Failed to launch worker thread"),
        RuntimeError("can't start new thread"),
        ImportError("_ufuncs.so: failed to map segment from shared object"),
    ],
)
def test_running_out_of_memory_is_one_message_that_blames_no_file(cli, monkeypatch, error):
    pd.read_csv("runs.csv").to_parquet("runs.parquet")
    monkeypatch.setattr("pyarrow.parquet.ParquetFile", Mock(side_effect=error))
    assert "Out of memory" in cli("convert", "runs.parquet", "--out", "a.csv", status=1).err


@pytest.mark.parametrize(
    "command", [("compare",), ("evaluate", "--library", "paper", "--baselines", "none")]
)
def test_a_report_says_what_reading_left_out(cli, command):
    rows = pd.read_csv("runs.csv")
    rows.loc[rows["vehicle"] == rows["vehicle"][0], "speed"] = None
    rows.to_csv("holes.csv", index=False)
    cli(*command, "holes.csv", "--report", "page.html")
    assert "vehicles have no row left" in Path("page.html").read_text()


def test_verdicts_are_not_written_under_the_name_of_another_format(cli):
    assert "as CSV" in cli(*COMMANDS["verdicts.csv"], "verdicts.parquet", status=1).err
    assert not Path("verdicts.parquet").exists()
