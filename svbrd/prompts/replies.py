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

_THOUGHTS = re.compile(r"\A.*</think(ing)?>", re.DOTALL)
_MOST_ERRORS = 3
_MOST_STARTS = 200  # braces that are tried as the start of the object


class ReplyError(ValueError):
    """A reply that is not the JSON that was asked for. The message is for the model."""


class _Lenient(BaseModel):
    """Not every server enforces a schema, so a field that is null or left out is empty."""

    @model_validator(mode="before")
    @classmethod
    def _fill(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given and not given.keys() & cls.model_fields.keys():
            raise ValueError(f"it needs the fields {', '.join(cls.model_fields)}")
        return {
            name: _as(field.annotation, given.get(name)) for name, field in cls.model_fields.items()
        }


def _as(kind: object, value: object) -> object:
    """A value as text, or as a list of what `kind` lists."""
    if value is None or value == "":
        return "" if kind is str else []
    if kind is str:
        return " ".join(map(str, value)) if isinstance(value, list) else str(value)
    items = value if isinstance(value, list) else [value]
    return [_as(str, item) for item in items] if kind == list[str] else items


class Hypothesis(_Lenient):
    name: str
    description: str
    expression: str

    @model_validator(mode="before")
    @classmethod
    def _by_either_word(cls, given: Any) -> Any:
        """A rule's expression is its `condition` in much that a model may have read of us."""
        return {"expression": given.get("condition"), **given} if isinstance(given, dict) else given


class Hypotheses(_Lenient):
    """An analyst's turn: what it asks of each tool."""

    notes: str  # first, so that the rest follows from it
    score: list[str]
    measure: list[str]
    look: str
    rules: list[Hypothesis]


class Choice(Hypothesis):
    higher_if_yes: str  # a class


class Choices(_Lenient):
    """The measures that would answer a question."""

    measures: list[Choice]


class Reading(_Lenient):
    id: str
    expressions: list[str]
    name_fits: Annotated[str, Field(json_schema_extra={"enum": ["yes", "no"]})]


class Readings(_Lenient):
    """What a fresh reader takes some sentences to measure."""

    readings: list[Reading]


class Opinion(_Lenient):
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
