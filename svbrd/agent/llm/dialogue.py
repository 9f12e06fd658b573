"""Asking a model until its reply is usable, with every call cached, logged and counted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, TypeVar

from pydantic import BaseModel

from svbrd.agent.llm.server import TRUNCATED, LastingError, truncating_context
from svbrd.agent.state import Limits
from svbrd.errors import ModelError
from svbrd.prompts.render import count_tokens, fill_template
from svbrd.prompts.replies import Reply, ReplyError, read_reply
from svbrd.rules_db.calls import CallRow, usable_call
from svbrd.rules_db.store import Store

if TYPE_CHECKING:
    from svbrd.agent.llm.client import Client

ATTEMPTS = 3
_ROOM_FOR_PROBLEMS = 500  # tokens

Item = TypeVar("Item")
# The usable parts of a reply, and what is wrong with each of the others.
Parsed = tuple[list[Item], list[str]]


@dataclass
class Exchange(Generic[Item]):
    """What came of one question."""

    items: list[Item] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # of the last reply
    calls: list[CallRow] = field(default_factory=list)
    spent: str | None = None  # the limit that cut it short


@dataclass
class Dialogue:
    """Asks a model within limits. A step that is repeated after a kill reuses its calls in `log`.

    A reply from the cache counts towards the limits like any other, so that a session's result
    does not depend on what the cache holds.
    """

    client: "Client"
    store: Store | None = None
    session_id: int | None = None
    limits: Limits | None = None
    log: list[CallRow] = field(default_factory=list)

    def ask(
        self, step: int, prompt: str, schema: type[Reply], read: Callable[[Reply], Parsed[Item]]
    ) -> Exchange[Item]:
        exchange, asked = Exchange[Item](), prompt
        for attempt in range(1, ATTEMPTS + 1):
            digest = self.client.digest(asked, schema)
            logged = next((c for c in self.log if (c.step, c.digest) == (step, digest)), None)
            if not logged and (spent := self._limit_against(asked)):
                exchange.spent = spent
                break
            call = logged or self._call(step, asked, digest, schema)
            items, exchange.problems = _read(call, schema, read)
            if not logged:
                call.usable = bool(items) or not exchange.problems
                call.problems = "\n".join(exchange.problems)
                self._record(call)
            exchange.items += items
            exchange.calls.append(call)
            self._refuse_truncation(exchange)
            if not exchange.problems:
                break
            # One message, not a conversation: Ollama drops earlier messages that do not fit.
            problems, partly = _within_room(exchange.problems), bool(exchange.items)
            again = fill_template("again", attempt=attempt + 1, problems=problems, partly=partly)
            asked = f"{prompt}\n\n{again}"
        return exchange

    def forget(self, exchange: Exchange[Item]) -> None:
        """Have these questions asked afresh on resuming. They stay in the log, and still count."""
        for call in exchange.calls:
            call.digest = ""
        self._save(*exchange.calls)

    def _refuse_truncation(self, exchange: Exchange[Item]) -> None:
        """Raise if two prompts were read to the same round length. One may be so by chance."""
        cut = [call for call in exchange.calls if call.fault == TRUNCATED]
        if len(cut) > len({call.prompt_tokens for call in cut}):
            self.forget(exchange)
            server, read = self.client.server, cut[-1].prompt_tokens
            size = count_tokens(cut[-1].prompt)
            raise LastingError(
                f"{server.address} truncates the prompt: it read {read:,} tokens of about "
                f"{size:,}. Give the model a context of "
                f"{server.context_tokens:,} tokens (in Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx), "
                f"or set SVBRD_CONTEXT_TOKENS={truncating_context(read, size)} for shorter prompts."
            )

    def _limit_against(self, prompt: str) -> str | None:
        if self.limits is None:
            return None
        answered = [call for call in self.log if call.reply is not None]
        if len(answered) >= self.limits.calls:
            return f"reached the limit of {self.limits.calls:,} calls to the model"
        used = sum(call.prompt_tokens + call.reply_tokens for call in answered)
        if used + count_tokens(prompt) > self.limits.tokens:
            return f"the next prompt would pass the limit of {self.limits.tokens:,} tokens"
        return None

    def _call(self, step: int, prompt: str, digest: str, schema: type[BaseModel]) -> CallRow:
        call = CallRow(
            session_id=self.session_id,
            step=step,
            server=self.client.server.address,
            model=self.client.model,
            digest=digest,
            prompt=prompt,
        )
        if self.store:
            with self.store.reading() as db:
                if earlier := usable_call(db, digest):
                    reply = earlier.model_dump(include={"reply", "prompt_tokens", "reply_tokens"})
                    return call.sqlmodel_update({**reply, "cached": True})
        try:
            return call.sqlmodel_update(vars(self.client.send(prompt, schema)))
        except ModelError as error:
            self._record(call.sqlmodel_update({"digest": "", "fault": str(error)}))
            raise

    def _record(self, call: CallRow) -> None:
        self.log.append(call)
        self._save(call)

    def _save(self, *calls: CallRow) -> None:
        if self.store:
            with self.store.writing() as db:
                db.add_all(calls)


def _read(
    call: CallRow, schema: type[Reply], read: Callable[[Reply], Parsed[Item]]
) -> Parsed[Item]:
    if call.fault:
        return [], [call.fault]
    try:
        return read(read_reply(call.reply or "", schema))
    except ReplyError as error:
        return [], [str(error)]


def _within_room(problems: list[str]) -> list[str]:
    shown = list(dict.fromkeys(problems))
    while len(shown) > 1 and count_tokens("\n".join(shown)) > _ROOM_FOR_PROBLEMS:
        shown.pop()
    return shown
