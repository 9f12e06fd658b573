"""One request to a model through the `openai` package, and every way in which it can fail."""

import json
import re
from dataclasses import dataclass
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl

import httpx2
import openai
from pydantic import BaseModel, Field, ValidationError

from svbrd.agent.llm.server import TRUNCATED, LastingError, Server, truncating_context
from svbrd.errors import ModelError
from svbrd.prompts.render import count_tokens
from svbrd.prompts.replies import plain_schema

_LONGEST_REPLY = 100_000  # characters
_LONGEST_ERROR = 300
# Servers send these under statuses that usually mean something else.
_NO_CREDIT = re.compile(r"insufficient.(quota|credit|balance|fund)|credit balance", re.IGNORECASE)
_BAD_KEY = re.compile(r"api.?key", re.IGNORECASE)
_ADVICE = {
    401: "Check OPENAI_API_KEY.",
    402: "The account's credit or quota is used up.",
    403: "Check OPENAI_API_KEY, and that it may use this model.",
    404: "Check --model, and that --base-url is whole: most end in /v1.",
}


@dataclass(frozen=True)
class Answer:
    reply: str
    fault: str  # why the reply is not whole; empty if it is
    prompt_tokens: int  # as the server counts them or, if it does not, as we estimate
    reply_tokens: int


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: object = None
    reasoning: object = None

    @property
    def text(self) -> str:
        """The answer, which some servers send in parts and some as the model's reasoning."""
        parts = self.content if isinstance(self.content, list) else [_Part(text=self.content or "")]
        answer = "".join(part.text for part in parts if part.type.endswith("text"))
        texts = (answer, self.reasoning_content, self.reasoning)
        return next((text for text in texts if isinstance(text, str) and text.strip()), "")


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = Field(default=None, ge=0, lt=2**40)
    completion_tokens: int | None = Field(default=None, ge=0, lt=2**40)


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Client:
    """Sends prompts to one model. Threads may share one."""

    def __init__(self, model: str, server: Server) -> None:
        self.model, self.server = model, server
        try:
            self._openai = openai.OpenAI(
                api_key=server.key or "none",
                base_url=server.url._replace(query="", fragment="").geturl(),
                default_query=dict(parse_qsl(server.url.query)),
                timeout=server.timeout or openai.DEFAULT_TIMEOUT,
                # A redirect, or a proxy for a local server, would take the data somewhere else.
                http_client=openai.DefaultHttpxClient(
                    follow_redirects=False,
                    trust_env=not server.is_local,
                    event_hooks={"response": [_set_true_status]},
                ),
            )
        except httpx2.InvalidURL:
            raise ModelError(f"{server.address} is not a URL that can be called.") from None

    def digest(self, prompt: str, schema: type[BaseModel]) -> str:
        """The cache key of a request: a hash of all that could change its reply."""
        server = self.server
        request = (server.address, server.url.path, self.model, server.options, schema.__name__)
        return sha256(json.dumps([*request, prompt]).encode()).hexdigest()

    def send(self, prompt: str, schema: type[BaseModel]) -> Answer:
        """Raises `ModelError` if the server fails. A poor reply is the caller's to deal with."""
        body = self._post(prompt, schema)
        try:
            completion = _Completion.model_validate_json(body)
        except ValidationError:
            raise ModelError(
                f"{self.server.address} answered with no chat completion: {self._quote(body)}"
            ) from None
        choice, usage = completion.choices[0], completion.usage or _Usage()
        size = count_tokens(prompt)
        read = usage.prompt_tokens or size
        text = self.server.redact(choice.message.text, shortest=8)[:_LONGEST_REPLY]
        cut = usage.prompt_tokens and truncating_context(read, size)
        fault = TRUNCATED if cut else self._fault(choice)
        return Answer(text, fault, read, usage.completion_tokens or count_tokens(text))

    def _post(self, prompt: str, schema: type[BaseModel]) -> str:
        options: dict[str, Any] = self.server.options
        try:
            # Raw, because compatible servers do not keep to the package's types.
            return self._openai.chat.completions.with_raw_response.create(
                model=self.model,
                messages=[{"role": "user", "content": prompt}],
                response_format={
                    "type": "json_schema",
                    "json_schema": {
                        "name": schema.__name__,
                        "strict": True,
                        "schema": plain_schema(schema),
                    },
                },
                **options,
            ).text
        # `from None`: the original may quote a key.
        except openai.APITimeoutError:
            raise ModelError(
                f"{self.server.address} did not answer in time. "
                "If the model is just slow, set SVBRD_TIMEOUT to more seconds."
            ) from None
        except openai.APIStatusError as error:
            raise self._refused(error) from None
        except openai.OpenAIError as error:
            raise ModelError(
                f"Cannot reach {self.server.address}: {self._quote(error.__cause__ or error)} "
                "Check --base-url, and that the server is running."
            ) from None

    def _refused(self, error: openai.APIStatusError) -> ModelError:
        status, fault = error.status_code, _error_in(error.response)
        said = fault.get("message") or error.body or "no reason given"
        advice = _ADVICE.get(_lasting_status(error.response), "")
        if status < 400:
            advice = "Redirects are not followed: give the final address as --base-url."
        kind = LastingError if advice else ModelError
        if status == 400 and self.server.options and not advice:
            advice = f"These settings were sent with it: {', '.join(self.server.options)}."
        return kind(
            f"{self.server.address} refused the request for {self.model} (HTTP {status}): "
            f"{self._quote(said)} {advice}".strip()
        )

    def _fault(self, choice: _Choice) -> str:
        if choice.finish_reason == "length":
            capped = any(name.startswith("max_") for name in self.server.options)
            limit = "SVBRD_MAX_OUTPUT_TOKENS" if capped else "the server's limit of length"
            return f"The reply was cut off at {limit}."
        if choice.message.refusal or choice.finish_reason == "content_filter":
            return f"The model refused: {self._quote(choice.message.refusal or 'content filter')}"
        return "" if choice.message.text else "The reply was empty."

    def _quote(self, said: object) -> str:
        """A server's words as one short sentence."""
        text = " ".join(self.server.redact(str(said)).split())[:_LONGEST_ERROR]
        return text.encode(errors="replace").decode().rstrip(".") + "."


def _error_in(response: httpx2.Response) -> dict[str, Any]:
    """The error object of a response, wherever the server puts it; empty if it has none."""
    try:
        body = json.loads(response.read())
    except (ValueError, RecursionError):
        return {}
    match body:
        case {"choices": [{"error": error}, *_]} | {"error": error} | [{"error": error}] if error:
            return error if isinstance(error, dict) else {"message": error}
        case {"choices": [{"finish_reason": "error"}, *_]}:
            return {"message": "the model failed while it was answering"}
    return {}


def _lasting_status(response: httpx2.Response) -> int:
    """401 for a bad key and 402 for no credit, whatever the server sent; otherwise its status."""
    status = response.status_code
    if status in (400, 403, 429) and _NO_CREDIT.search(response.text):
        return 402
    return 401 if status == 400 and _BAD_KEY.search(response.text) else status


def _set_true_status(response: httpx2.Response) -> None:
    """Have the package retry an error inside an HTTP 200, and not retry for want of credit."""
    if (error := _error_in(response)) and response.is_success:
        code = str(error.get("code"))
        response.status_code = int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else 502
    if _lasting_status(response) in _ADVICE:
        response.headers["x-should-retry"] = "false"
