import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from svbrd.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """No test can reach a real model, or a user's key or cache, by accident."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SVBRD_CACHE", str(tmp_path_factory.mktemp("cache")))
        for name in ("SVBRD_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    """The folder that holds the third-party `data` and `models`."""
    if not os.environ.get("SVBRD_TEST_DATA"):
        pytest.skip("SVBRD_TEST_DATA is not set")
    return Path(os.environ["SVBRD_TEST_DATA"])


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command in this process. It must exit with `status`, and never with a traceback."""
    from svbrd.cli import output

    for console in (output.out, output.err):
        monkeypatch.setattr(console, "width", 200)

    def run(*args, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        ran = Ran(stop.value.code or 0, *capsys.readouterr())
        assert ran.status == status, ran.err + ran.out
        return ran

    return run
