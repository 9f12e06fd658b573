"""One request to a model through the `openai` package, and every way in which it can fail."""

import json
from dataclasses import dataclass
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl

import httpx2
import openai
from pydantic import BaseModel, Field, ValidationError

from svbrd.agent.llm.server import TRUNCATED, LastingError, Server
from svbrd.errors import ModelError
from svbrd.prompts.render import count_tokens

_LONGEST_REPLY = 100_000  # characters
_LONGEST_ERROR = 300
_CONTEXT_STEP = 512  # tokens; contexts come in multiples of this
_MISCOUNT = 1.2  # how far a server's count of tokens may exceed ours
_ADVICE = {
    401: "Check OPENAI_API_KEY.",
    403: "Check OPENAI_API_KEY, and that it may use this model.",
    404: "Check --model, and that --base-url is whole: most end in /v1.",
}


@dataclass(frozen=True)
class Answer:
    reply: str
    fault: str  # why the reply is not whole; empty if it is
    prompt_tokens: int  # as the server counts them or, if it does not, as we estimate
    reply_tokens: int


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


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
                    event_hooks={"response": [_give_up_without_quota]},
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
        text = self.server.redact(choice.message.content or "", shortest=8)[:_LONGEST_REPLY]
        # Ollama cuts a prompt to its context without a word. Only the count gives that away.
        cut = usage.prompt_tokens and read % _CONTEXT_STEP == 0 and read < _MISCOUNT * size
        fault = TRUNCATED if cut else self._fault(choice)
        return Answer(text, fault, read, usage.completion_tokens or count_tokens(text))

    def _post(self, prompt: str, schema: type[BaseModel]) -> str:
        options: dict[str, Any] = self.server.options
        try:
            # Raw, because `parse` raises on a reply that is cut off or fenced, and loses its cost.
            return self._openai.chat.completions.with_raw_response.parse(
                model=self.model,
                messages=[{"role": "user", "content": prompt}],
                response_format=schema,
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
        status, body = error.status_code, error.body
        said = body.get("message", body) if isinstance(body, dict) else body or "no reason given"
        advice = _ADVICE.get(status, "")
        if _out_of_quota(error.response):
            advice = "The account's quota is used up."
        elif status < 400:
            advice = "Redirects are not followed: give the final address as --base-url."
        kind = LastingError if advice else ModelError
        if status == 400 and self.server.options:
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
        return "" if (choice.message.content or "").strip() else "The reply was empty."

    def _quote(self, said: object) -> str:
        """A server's words as one short sentence."""
        text = " ".join(self.server.redact(str(said)).split())[:_LONGEST_ERROR]
        return text.encode(errors="replace").decode().rstrip(".") + "."


def _out_of_quota(response: httpx2.Response) -> bool:
    return response.status_code == 429 and b"insufficient_quota" in response.read()


def _give_up_without_quota(response: httpx2.Response) -> None:
    """The package would wait and try again, as it does for any other 429."""
    if _out_of_quota(response):
        response.headers["x-should-retry"] = "false"
