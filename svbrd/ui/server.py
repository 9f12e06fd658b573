"""The server behind the scene and label pages: on loopback, and only for the page that it serves.

Other sites that the browser has open can send requests to loopback too. They do not know the token
in the path, cannot forge `Origin`, and give themselves away in `Host` if they rebind a name.
"""

import logging
import mimetypes
import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError, validate_call
from pydantic_core import to_json

from svbrd.errors import InputError, SvbrdError, needs_extra

with needs_extra("video"):
    from flask import Flask, Response, abort, request
    from werkzeug.exceptions import HTTPException
    from werkzeug.serving import make_server

MAX_BODY = 2_000_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which is not run
logging.getLogger("werkzeug").disabled = True  # each of its lines would show the token


@dataclass(frozen=True)
class Page:
    """Functions are called with the request's values as keywords, checked against their types."""

    html: str  # a file in static/
    actions: Mapping[str, Callable[..., object]]  # by POST, with JSON both ways
    pictures: Mapping[str, Callable[..., bytes]]  # by GET, giving JPEG
    done: threading.Event = field(default_factory=threading.Event)  # the person pressed Done


@contextmanager
def serving(page: Page, port: int = 0) -> Iterator[str]:
    """Serve the page in the background, and yield its address."""
    try:  # Werkzeug would print its own advice and exit
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Cannot listen on port {port}: {reason}.") from error
    (host, port), token = listener.getsockname(), secrets.token_urlsafe(18)
    with listener:
        server = make_server(host, port, _app(page, port, token), True, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield f"http://{host}:{port}/{token}/"
    finally:
        server.shutdown()


def _app(page: Page, port: int, token: str) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY
    actions = {name: validate_call(action) for name, action in page.actions.items()}
    pictures = {name: validate_call(draw) for name, draw in page.pictures.items()}

    @app.before_request
    def admit() -> None:
        known = secrets.compare_digest(request.path.split("/")[1].encode(), token.encode())
        if not known or request.host not in (f"127.0.0.1:{port}", f"localhost:{port}"):
            abort(403, "Open the whole address that svbrd printed.")
        if request.method == "POST" and request.origin != f"http://{request.host}":
            abort(403, "Only the page itself may do this.")

    @app.get(f"/{token}/")
    @app.get(f"/{token}/<name>")
    def get(name: str = page.html) -> Response:
        if name not in pictures:
            return app.send_static_file(name)
        caching = {"Cache-Control": "private, max-age=3600"}
        return Response(pictures[name](**request.args), headers=caching, mimetype="image/jpeg")

    @app.post(f"/{token}/<name>")
    def post(name: str) -> Response:
        if name == "done":
            reply = Response("null", mimetype="application/json")
            reply.call_on_close(page.done.set)  # the command ends only once the page has its reply
            return reply
        given = TypeAdapter(dict[str, Any]).validate_json(request.get_data())
        answer = (actions.get(name) or abort(404))(**given)
        return Response(to_json(answer, inf_nan_mode="null"), mimetype="application/json")

    @app.after_request
    def protect(reply: Response) -> Response:
        reply.headers.update(_HEADERS)
        return reply

    for kind in (HTTPException, ValidationError, SvbrdError, OSError):
        app.register_error_handler(kind, _refusal)
    return app


def _refusal(error: Exception) -> tuple[dict[str, str], int]:
    """The message that the page shows, and the status."""
    if isinstance(error, HTTPException):
        return {"error": str(error.description)}, error.code or 500
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return {"error": f"{' '.join(map(str, first['loc'])):.100}: {first['msg']}."}, 400
    if isinstance(error, OSError):
        return {"error": f"{error.filename}: {error.strerror}."}, 500
    return {"error": str(error)}, 400
