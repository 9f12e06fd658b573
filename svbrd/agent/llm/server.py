"""Which server a model's requests go to, with what settings, and keeping its keys out of sight."""

import math
import os
import re
from base64 import b64encode
from dataclasses import dataclass, field
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from svbrd.errors import InputError, ModelError

OPENAI = "https://api.openai.com/v1"
REDACTED = "***"
TRUNCATED = "The server seems to have read only a part of the prompt."
_OWN_CONTEXT, _HOSTED_CONTEXT = 8192, 32_768  # tokens, unless the user says
_MISCOUNT = 1.2  # how far a server's count of tokens may exceed ours
# Some gateways take a key in the path, so only parts such as `api`, `openai` and `v1` are shown.
_PLAIN_PART = re.compile(r"[a-z]{0,10}|v\d[a-z\d]{0,6}")
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0")
_OPENAI_KEY = re.compile(r"\bsk-[\w*-]{8,}")  # its errors quote a key's two ends


class LastingError(ModelError):
    """A failure that the next request would meet as well."""


@dataclass(frozen=True)
class Server:
    address: str  # safe to store and show
    url: SplitResult = field(repr=False)
    key: str = field(repr=False)
    options: dict[str, float | str]  # sent with every request: only what the user set
    timeout: float | None  # seconds
    context_tokens: int  # for a prompt and its reply together

    @property
    def is_local(self) -> bool:
        return _is_local(self.url)

    def redact(self, text: str, shortest: int = 4) -> str:
        """`text` with every key hidden. Keys under `shortest` are placeholders, and are left."""
        url = self.url
        user, password = unquote(url.username or ""), unquote(url.password or "")
        secrets = {
            *(self.key, user, password, url.username or "", url.password or "", url.query),
            b64encode(f"{user}:{password}".encode()).decode() if user or password else "",
            *(value for _, value in parse_qsl(url.query)),
            *(part for part in url.path.split("/") if not _PLAIN_PART.fullmatch(part)),
        }
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= shortest:
                text = text.replace(secret, REDACTED)
        return _OPENAI_KEY.sub(REDACTED, text)


def address_of(base_url: str | None) -> str:
    """The server's URL without a password, a query or anything else that could be a key."""
    url = _parsed(_asked_for(base_url) or OPENAI)
    parts = (part if _PLAIN_PART.fullmatch(part) else REDACTED for part in url.path.split("/"))
    return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}{'/'.join(parts)}"


def find_server(base_url: str | None, begun_on: str | None = None) -> Server:
    """The server from the option and the environment. A resumed session must keep `begun_on`."""
    asked = _asked_for(base_url)
    # A database may come from someone else, so only an address on this machine is taken from it.
    if not asked and begun_on and REDACTED not in begun_on and _is_local(_parsed(begun_on)):
        asked = begun_on
    url, address = _parsed(asked or OPENAI), address_of(asked)
    if begun_on and address != begun_on:
        raise InputError(
            f"This session began on {begun_on}, and its data is not sent to {address}. "
            "Name that server with --base-url, or leave out --resume to start a new session."
        )
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not key and address == OPENAI:
        raise InputError(
            "OpenAI needs a key: set OPENAI_API_KEY. For a server of your own, pass --base-url; "
            "to find rules without a model, pass --proposer search."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError("OPENAI_API_KEY holds a character that no key has. Copy it again.")
    # OpenAI's reasoning models refuse the old name of the cap, and Ollama ignores the new one.
    theirs = (url.hostname or "").endswith((".openai.com", ".azure.com"))
    cap = _number("SVBRD_MAX_OUTPUT_TOKENS", 1)
    context = _HOSTED_CONTEXT if url.scheme == "https" and not _is_local(url) else _OWN_CONTEXT
    options = {
        "temperature": _number("SVBRD_TEMPERATURE", 0),
        "max_completion_tokens" if theirs else "max_tokens": cap and int(cap),
        "reasoning_effort": os.environ.get("SVBRD_REASONING_EFFORT") or None,
    }
    return Server(
        address,
        url,
        key,
        {name: value for name, value in options.items() if value is not None},
        _number("SVBRD_TIMEOUT", 0.01),
        int(_number("SVBRD_CONTEXT_TOKENS", 1) or context),
    )


def truncating_context(read: int, estimate: int) -> int | None:
    """The context, in tokens, that would explain a server's count of a prompt as truncation.

    Ollama cuts a long prompt without a word: to its context, or to half of it and two or three
    tokens. Contexts are round numbers, so the count gives that away.
    """
    contexts = [read] if read % 512 == 0 else []
    halves = (2 * (read - kept) for kept in (2, 3) if read > 500)
    contexts += [context for context in halves if context % 512 == 0 or context % 1000 == 0]
    return contexts[0] if contexts and read < _MISCOUNT * estimate else None


def _asked_for(base_url: str | None) -> str:
    return (base_url or os.environ.get("OPENAI_BASE_URL", "")).strip()


def _parsed(text: str) -> SplitResult:
    try:
        url = urlsplit(text)
        whole = url.scheme in ("http", "https") and url.hostname and url.port != 0
        if whole and text.isprintable() and " " not in text:
            return url._replace(path=url.path.rstrip("/").removesuffix("/chat/completions"))
    except ValueError:
        pass
    # It is not quoted, since it may hold a key.
    raise InputError("--base-url is not a URL. It should look like http://localhost:11434/v1")


def _is_local(url: SplitResult) -> bool:
    return bool(_LOOPBACK.fullmatch(url.hostname or ""))


def _number(variable: str, least: float) -> float | None:
    if not (text := os.environ.get(variable, "").strip()):
        return None
    try:
        if least <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"{variable} must be a number, {least:g} or more, not '{text}'.")
