import os
import shutil

import pytest

from svbrd.api.discover import discover
from svbrd.trajectories.source import load
from svbrd.trajectories.writers import write_tracks
from tests.support.planted import planted


@pytest.fixture(autouse=True)
def _no_settings_of_the_user(monkeypatch):
    for name in list(os.environ):
        if name.startswith("SVBRD_") and name not in ("SVBRD_CACHE", "SVBRD_TEST_DATA"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Simulated passes in which the HDVs are jerky."""
    path = tmp_path_factory.mktemp("model") / "passes.parquet"
    write_tracks(load(planted(recordings=8, vehicles=8, seconds=15, mixed=True)), path)
    return path


@pytest.fixture(scope="session")
def _searched(data):
    path = data.with_name("searched.db")
    assert discover(data, db=path, max_rounds=1).library.entries
    return path


@pytest.fixture
def searched(_searched, tmp_path):
    """rules.db in the working folder, with a library from the search."""
    return shutil.copy(_searched, tmp_path / "rules.db")
