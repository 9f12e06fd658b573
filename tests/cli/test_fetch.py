"""Against a server on this machine: the JRC's own is never contacted."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pandas as pd
import pytest

from svbrd.eval.benchmark import RUNS
from tests.support.track_files import openacc

LAST = f"/{list(RUNS)[-1]}"


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("SVBRD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.append(self.path)
            status, body, lost = served.replies.get(self.path, (200, openacc().encode(), 0))
            self.send_response(status)
            self.send_header("Content-Length", str(len(body) + lost))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.replies = [], {}
        served.url = f"http://127.0.0.1:{served.server_port}"
        Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((404, b"", 0), "answered 404"),
        ((200, b"<html>Sign in</html>", 0), "not an OpenACC file"),
        ((200, openacc().encode(), 99), "Could not download"),
    ],
)
def test_a_failed_download_writes_nothing_and_is_resumed(cli, server, reply, message):
    server.replies[LAST] = reply
    assert message in cli("fetch", "openacc", "--url", server.url, status=1).err
    assert not Path("openacc.parquet").exists()
    server.replies.clear()
    server.asked.clear()
    assert "41 recordings" in cli("fetch", "openacc", "--url", server.url).out
    assert server.asked == [LAST]


def test_the_result_is_the_benchmark(cli, server, shared):
    folder = shared / "data/openacc"
    originals = sorted((folder / "original").glob("handling_*.csv"))
    server.replies = {f"/ZalaZone/{path.name}": (200, path.read_bytes(), 0) for path in originals}
    cli("fetch", "openacc", "--url", server.url, "--out", "got.parquet")
    got, benchmark = pd.read_parquet("got.parquet"), pd.read_parquet(folder / "benchmark.parquet")

    def runs(table):
        return set(
            table[["site", "recording", "label", "fold"]].drop_duplicates().itertuples(False)
        )

    def rows(table):
        table = table[table["recording"].isin([f"zalazone_{path.stem}" for path in originals])]
        return table.sort_values(["recording", "vehicle", "t"], ignore_index=True)

    assert runs(got) == runs(benchmark)
    pd.testing.assert_frame_equal(rows(got), rows(benchmark), check_dtype=False, check_exact=True)
