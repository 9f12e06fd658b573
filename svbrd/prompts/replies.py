"""What a model is asked to reply.

The schemas hold plain strings and lists, since patterns and limits of length crash local servers
and strict ones refuse them. A rule's text is checked afterwards, by the parser.
"""

import re
from functools import cache
from itertools import islice
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError, create_model, model_validator

from svbrd.rules.rule import UNKNOWN

MOST_RULES = 20  # in one reply

_THOUGHTS = re.compile(r"\A.*</think(ing)?>", re.DOTALL)
_MOST_ERRORS = 3
_MOST_STARTS = 200  # braces that are tried as the start of the object


class ReplyError(ValueError):
    """A reply that is not the JSON that was asked for. The message is for the model."""


class _Texts(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _fill(cls, given: Any) -> Any:
        """Not every server enforces a schema: a field that is null or left out is empty."""
        if not isinstance(given, dict):
            return given
        values = {name: given.get(name) for name in cls.model_fields}
        return {name: "" if value is None else str(value) for name, value in values.items()}


class Hypothesis(_Texts):
    description: str
    condition: str
    context: str
    favours: str


class Hypotheses(BaseModel):
    rules: list[Hypothesis]


class Change(_Texts):
    id: str
    reason: str
    action: Annotated[str, Field(json_schema_extra={"enum": ["revise", "drop", "keep"]})]
    condition: str
    context: str


class Changes(BaseModel):
    revisions: list[Change]


class Opinion(_Texts):
    reasoning: str  # first, so that the verdict follows from it
    verdict: str


@cache
def opinion_on(classes: tuple[str, str]) -> type[Opinion]:
    choice = Field(json_schema_extra={"enum": [*classes, UNKNOWN]})
    return create_model("Opinion", __base__=Opinion, verdict=(str, choice))


Reply = TypeVar("Reply", bound=BaseModel)


def plain_schema(reply: type[BaseModel]) -> dict[str, Any]:
    """The JSON schema of a reply, in the few keywords that every server takes, with no `$ref`."""
    whole = reply.model_json_schema()

    def plain(part: dict[str, Any]) -> dict[str, Any]:
        part = whole["$defs"][part["$ref"].rpartition("/")[2]] if "$ref" in part else part
        kept = {key: part[key] for key in ("type", "enum") if key in part}
        if "items" in part:
            kept["items"] = plain(part["items"])
        if fields := {name: plain(field) for name, field in part.get("properties", {}).items()}:
            kept |= {"properties": fields, "required": list(fields), "additionalProperties": False}
        return kept

    return plain(whole)


def read_reply(text: str, schema: type[Reply]) -> Reply:
    """The last JSON object in a reply, which may stand in a code fence or follow some thoughts."""
    text = _THOUGHTS.sub("", text)
    text = text[: text.rfind("}") + 1]
    for brace in islice(re.finditer(r"\{", text), _MOST_STARTS):
        try:
            return schema.model_validate_json(text[brace.start() :])
        except ValidationError as error:
            errors = error.errors()[:_MOST_ERRORS]
            if errors[0]["type"] != "json_invalid":
                places = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in errors)
                raise ReplyError(
                    f"The reply does not have the form asked for ({places})."
                ) from None
    raise ReplyError("The reply is not one JSON object.")
