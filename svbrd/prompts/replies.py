"""What a model is asked to reply.

The schemas hold plain strings, since patterns and limits of length crash local servers. A rule's
text is checked afterwards, by the parser.
"""

import re
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError, create_model, model_validator

from svbrd.rules.rule import UNKNOWN

MOST_RULES = 20  # in one reply

_THOUGHTS = re.compile(r"\A.*</think(ing)?>", re.DOTALL)
_MOST_ERRORS = 3


class ReplyError(ValueError):
    """A reply that is not the JSON that was asked for. The message is for the model."""


def _bounded(most: int) -> Any:
    """A list field that asks the server for 1 to `most` items. Any length is still read."""
    return Field(json_schema_extra={"minItems": 1, "maxItems": most})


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


@cache
def hypotheses_up_to(most: int) -> type[Hypotheses]:
    return create_model("Hypotheses", __base__=Hypotheses, rules=(list[Hypothesis], _bounded(most)))


class Change(_Texts):
    id: str
    reason: str
    action: Annotated[str, Field(json_schema_extra={"enum": ["revise", "drop", "keep"]})]
    condition: str
    context: str


class Changes(BaseModel):
    revisions: Annotated[list[Change], _bounded(MOST_RULES)]


class Opinion(_Texts):
    reasoning: str  # first, so that the verdict follows from it
    verdict: str


@cache
def opinion_on(classes: tuple[str, str]) -> type[Opinion]:
    choice = Field(json_schema_extra={"enum": [*classes, UNKNOWN]})
    return create_model("Opinion", __base__=Opinion, verdict=(str, choice))


Reply = TypeVar("Reply", bound=BaseModel)


def read_reply(text: str, schema: type[Reply]) -> Reply:
    """The JSON object in a reply, which may stand in a code fence or follow a model's thoughts."""
    text = _THOUGHTS.sub("", text)
    try:
        return schema.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError as error:
        errors = error.errors()[:_MOST_ERRORS]
        if errors[0]["type"] == "json_invalid":
            raise ReplyError("The reply is not one JSON object.") from None
        places = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in errors)
        raise ReplyError(f"The reply does not have the form asked for ({places}).") from None
