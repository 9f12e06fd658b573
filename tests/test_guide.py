"""Runs every command of the guide, in order and as written."""

import os
import re
import select
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import svbrd

PACKAGE = Path(svbrd.__file__).parent
GUIDE = Path(__file__).parents[1] / "docs" / "guide.md"


def review_in_a_terminal(args):
    """Start the real app, wait for its charts, and quit."""
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-P", "-m", "svbrd", *args]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as app:
        os.close(theirs)
        try:
            screen = b""
            while b"median" not in screen:
                assert select.select([ours], [], [], 120)[0], screen
                screen += os.read(ours, 65536)
            os.write(ours, b"q")
            while app.poll() is None and select.select([ours], [], [], 120)[0]:
                try:
                    os.read(ours, 65536)
                except OSError:  # the app has closed its end
                    break
            assert app.wait(120) == 0
        finally:
            app.kill()
            os.close(ours)
    assert b"SIMULATED" in screen


def test_the_guide_runs_as_written(cli):
    shutil.copytree(PACKAGE / "demo", "svbrd/demo")
    blocks = re.findall(r"```sh\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.S)
    commands = [shlex.split(line) for block in blocks for line in block.splitlines()]
    assert {"compare", "discover", "review", "rules", "classify", "explain"} <= {
        c[1] for c in commands
    }
    for program, *args in commands:
        assert program == "svbrd"
        review_in_a_terminal(args) if args[0] == "review" else cli(*args)
    assert Path("again.csv").read_bytes() == Path("verdicts.csv").read_bytes()
    assert Path("why.png").read_bytes().startswith(b"\x89PNG")
    history = [one["reason"] for one in cli("rules", "history", "--json").json]
    assert history[1:3] == ["edited R1: easier to defend", "retired R2: hard to explain"]
