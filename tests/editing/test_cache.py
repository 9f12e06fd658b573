"""An edit gives the same answer from the cache as from the data, and never from a stale entry."""

import pytest

from svbrd.api.discover import discover
from svbrd.editing.editor import Edit, Editor
from svbrd.errors import InputError
from svbrd.files import cache_folder
from tests.support.planted import planted

EDIT = Edit("add", condition="mean(abs(jerk)) < 0.21")


def test_edits_from_the_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SVBRD_CACHE", str(tmp_path / "cache"))
    for name in (
        "editing.data.LEAST_ROWS",
        "trajectories.splits.SAMPLE_ROWS",
        "spill.MEMORY_ROWS",
    ):
        monkeypatch.setattr(f"svbrd.{name}", 9000)
    table = planted("jerk", vehicles=4, seconds=60)
    table.to_parquet("a.parquet")
    discover("a.parquet", window=20, max_rounds=1)
    with monkeypatch.context() as unread:
        unread.delattr("svbrd.agent.session_data.load")
        cached = Editor().preview(EDIT)
    assert any(note.startswith("Verdicts are compared on 14 of the") for note in cached.notes)

    [entry] = cache_folder("edits").iterdir()
    entry.write_bytes(b"broken")
    assert Editor().preview(EDIT) == cached
    assert entry.stat().st_size > 10_000

    table.assign(speed=table["speed"] + 0.01).to_parquet("a.parquet")
    with pytest.raises(InputError, match="has changed"):
        Editor().preview(EDIT)
