"""A loopback server that lets any model with a shell answer svbrd's own requests, through files.

    python tests/support/relay.py serve FOLDER [--port N]    prints the --base-url to use
    python tests/support/relay.py next FOLDER/QUEUE          waits for a request, and prints it
    python tests/support/relay.py reply FOLDER/QUEUE < JSON  answers it, and then does as `next`
    python tests/support/relay.py close FOLDER/QUEUE         tells its responder to stop

A request goes to the queue that is named by its model: `--model first` fills FOLDER/first. Each
queue has one responder, who may serve many sessions in turn. Questions that must be put afresh,
such as the check of a sentence, go to FOLDER/afresh, for a responder who sees nothing else.

Lines that the queue's previous request also had are not printed again, unless `--whole` is given.
A responder therefore remembers more than a prompt holds, which is the one way in which the relay
differs from a real server. It reports no token counts, so svbrd uses its own estimate.
"""

import argparse
import json
import re
import sys
import time
from difflib import SequenceMatcher
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby
from pathlib import Path
from typing import Any

AFRESH = "afresh"
_ASKED_AFRESH = ("Readings", "Opinion")  # the schemas of such questions
_POLL = 0.2  # s
_WORTH_HIDING = 6  # lines


class Relay(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, folder: Path, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}/v1"

    def answer(self, request: dict[str, Any]) -> str:
        """The responder's reply, once it has been written."""
        afresh = request["response_format"]["json_schema"]["name"] in _ASKED_AFRESH
        queue = self.folder / (AFRESH if afresh else re.sub(r"\W", "-", request["model"]))
        queue.mkdir(parents=True, exist_ok=True)
        asked = queue / f"{time.time_ns()}.request"
        _write(asked, "\n\n".join(message["content"] for message in request["messages"]))
        while not (reply := asked.with_suffix(".reply")).exists():
            time.sleep(_POLL)
        return reply.read_text()


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", "content": self.server.answer(request)}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def _write(path: Path, text: str) -> None:
    (partial := path.with_suffix(".partial")).write_text(text)
    partial.replace(path)


def _waiting(queue: Path) -> Path | None:
    """The oldest request that has no reply."""
    asked = sorted(queue.glob("*.request"))
    return next((path for path in asked if not path.with_suffix(".reply").exists()), None)


def next_request(queue: Path, wait: float, whole: bool = False) -> str:
    """What is new in the next request; or a line that says that there is none."""
    deadline = time.monotonic() + wait
    while (asked := _waiting(queue)) is None:
        if (queue / "closed").exists():
            return "CLOSED: no more requests will come."
        if time.monotonic() > deadline:
            return "No request yet. Run `next` again."
        time.sleep(_POLL)
    earlier = [] if whole else sorted(path for path in queue.glob("*.request") if path < asked)
    old, new = (
        earlier[-1].read_text().splitlines() if earlier else [],
        asked.read_text().splitlines(),
    )
    blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    same, shown = {at for _, start, size in blocks for at in range(start, start + size)}, []
    for seen, run in groupby(range(len(new)), same.__contains__):
        lines = [new[at] for at in run]
        hidden = seen and len(lines) >= _WORTH_HIDING
        shown += [f"[{len(lines)} lines as in the last request]"] if hidden else lines
    return "\n".join(shown)


def send_reply(queue: Path, text: str) -> None:
    if (asked := _waiting(queue)) is None:
        sys.exit("No request is waiting for a reply. Run `next`.")
    _write(asked.with_suffix(".reply"), text)


def close(queue: Path) -> None:
    queue.mkdir(parents=True, exist_ok=True)
    (queue / "closed").touch()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["serve", "next", "reply", "close"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--wait", type=float, default=540, help="seconds to wait for a request")
    parser.add_argument("--whole", action="store_true", help="print all of the request")
    options = parser.parse_args()
    if options.action == "serve":
        with Relay(options.folder, options.port) as relay:
            print(relay.url, flush=True)
            relay.serve_forever()
    elif options.action == "close":
        close(options.folder)
    else:
        if options.action == "reply":
            send_reply(options.folder, sys.stdin.read())
        print(next_request(options.folder, options.wait, options.whole))


if __name__ == "__main__":
    main()
