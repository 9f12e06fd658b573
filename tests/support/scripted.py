"""An OpenAI-compatible server on loopback that answers from a script.

It tests plumbing, and proves nothing about the rules that a real model would find.
"""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A response as it is, for anything but a well-formed completion."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def schema(self):
        return self.body["response_format"]["json_schema"]

    @property
    def task(self):
        names = {"Hypotheses": "analyse", "Readings": "read", "Opinion": "judge"}
        return {**names, "Choices": "choose"}[self.schema["name"]]


def completion(content, finish="stop", refusal=None, tokens=(1000, 100)):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    usage = tokens and dict(zip(("prompt_tokens", "completion_tokens"), tokens, strict=True))
    return Raw({"choices": [{"message": message, "finish_reason": finish}], "usage": usage})


def failure(status, message="it failed", code=None):
    return Raw({"error": {"message": message, "code": code}}, status, {"retry-after-ms": "1"})


def measure(*expressions):
    return {"measure": list(expressions)}


def rule(expression, name="A habit", description="Something about its driving"):
    return {"name": name, "description": description, "expression": expression}


def rules(*given):
    return {"rules": [rule(one) if isinstance(one, str) else one for one in given]}


def nothing_new(request):
    return rules()


class Scripted(ThreadingHTTPServer):
    """Gives `replies` in turn, and then `otherwise` every time.

    With `reads`, it answers the check of a sentence by itself, with the expression that it had
    last proposed under that name.

    A reply is text, a JSON value, a `Raw`, or a function from the request to one of those.
    """

    daemon_threads = True

    def __init__(self, *replies, otherwise=nothing_new, reads=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies, self.otherwise, self.requests = list(replies), otherwise, []
        self.reads, self._measured, self._meant = reads, {}, {}
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.options = ("--model", "scripted", "--base-url", self.url)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        self.requests.append(request)
        if self.reads and request.task == "read":
            return completion(json.dumps(self._readings(request)))
        reply = self.replies.pop(0) if self.replies else self.otherwise
        reply = reply(request) if callable(reply) else reply
        self._measured |= dict(re.findall(r"(m\d+) = (.*): AUC", request.prompt))
        for one in reply.get("rules", []) if isinstance(reply, dict) else []:
            self._meant[one["name"]] = self._measured.get(one["expression"], one["expression"])
        if isinstance(reply, Raw):
            return reply
        return completion(reply if isinstance(reply, str) else json.dumps(reply))

    def _readings(self, request):
        names = re.findall(r"^(\d+)\. .* \(Its name: (.*)\)$", request.prompt, re.MULTILINE)
        return {"readings": [{"id": at, "expressions": [self._meant[name]]} for at, name in names]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self.server.answer(Request(self.path, headers, body))
        data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        usual = {"content-type": "application/json", "content-length": len(data)}
        with suppress(ConnectionError):  # the client gave up
            self.send_response(raw.status)
            for name, value in {**usual, **raw.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
