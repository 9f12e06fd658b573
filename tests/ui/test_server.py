import json
import re
import signal
import subprocess
import sys
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from svbrd.ui.server import MAX_BODY, Page, serving


@pytest.fixture
def server():
    notes = []

    def note(text: str):
        notes.append(text)

    page = Page("scene.html", {"note": note}, {"picture": lambda: b"jpeg"})
    with serving(page) as url:
        yield SimpleNamespace(url=urlsplit(url), notes=notes, done=page.done)


def send(server, method, name, body=None, token=None, **headers):
    host = server.url.netloc
    headers = {"Host": host, "Origin": f"http://{host}"} | headers
    connection = HTTPConnection(host)
    path = (server.url.path if token is None else f"/{token}/") + name
    connection.request(
        method, path, body, {k.replace("_", "-"): v for k, v in headers.items() if v}
    )
    with connection.getresponse() as reply:
        return reply.status, reply.read()


def test_its_own_page_is_served_on_loopback(server):
    assert server.url.hostname == "127.0.0.1"
    assert send(server, "GET", "picture") == (200, b"jpeg")
    assert send(server, "POST", "note", '{"text": "a"}') == (200, b"null")
    assert server.notes == ["a"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"token": ""},
        {"token": "guess"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Origin": None},
        {"Host": "other.example", "Origin": "http://other.example"},
    ],
)
def test_no_other_page_can_write_or_end_it(server, wrong):
    for name in ("note", "done"):
        assert send(server, "POST", name, '{"text": "a"}', **wrong)[0] == 403
    assert not server.notes and not server.done.is_set()


@pytest.mark.parametrize("wrong", [{"token": "guess"}, {"Host": "other.example"}])
def test_no_other_page_can_read(server, wrong):
    assert {send(server, "GET", name, **wrong)[0] for name in ("", "picture")} == {403}


def test_only_the_pages_files_are_served_and_a_get_changes_nothing(server):
    assert {send(server, "GET", name)[0] for name in ("../server.py", "note?text=a")} == {404}


@pytest.mark.parametrize("body", ["", "[1]", "{", '{"text": 1}', '{"other": "a"}', "[" * 10_000])
def test_a_malformed_request_gets_a_reason(server, body):
    status, reply = send(server, "POST", "note", body)
    assert status == 400 and json.loads(reply)["error"] and not server.notes


@pytest.mark.parametrize(("length", "status"), [(MAX_BODY + 1, 413), (-1, 400), ("9" * 5000, 400)])
def test_a_large_request_or_a_senseless_length_is_refused_unread(server, length, status):
    assert send(server, "POST", "note", Content_Length=length)[0] == status


def test_a_port_in_use_is_named(server, street, cli):
    port = server.url.port
    ran = cli("scene", street / "street.mp4", "--no-browser", "--port", port, status=1)
    assert f"Cannot listen on port {port}" in ran.err


def test_the_command_prints_its_address_and_ends_on_ctrl_c(tracks):
    (tracks / "labels.csv").write_text("recording,vehicle,label\nstreet,1,AV\nstreet,4,human\n")
    command = [sys.executable, "-m", "svbrd", "label", "tracks", "--no-browser"]
    # A suite that runs in the background inherits an ignored SIGINT.
    listen = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **listen) as process:
        try:
            assert "The first use downloads facebook/dinov2-small" in process.stdout.readline()
            host, path = re.search(r"http://(.*?)(/.*)", process.stdout.readline()).groups()
            connection = HTTPConnection(host)
            asked = json.dumps({"showing": "", "count": 1, "passed": []})
            connection.request("POST", f"{path}vehicles", asked, {"Origin": f"http://{host}"})
            key = json.load(connection.getresponse())["vehicles"][0]["key"]
            connection.request("GET", f"{path}picture?key={key}&crop=0")
            assert connection.getresponse().read()[:2] == b"\xff\xd8"
        finally:
            process.send_signal(signal.SIGINT)
        assert "1 AV, 1 HDV, 0 unsure and 6 unlabelled" in process.stdout.read()
    assert process.returncode == 0
