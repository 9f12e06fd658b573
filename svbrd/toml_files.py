"""TOML files that people edit by hand, read within limits."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from svbrd.errors import InputError, suggest
from svbrd.trajectories.readers.files import NotTracks, encoding_of

# tomllib takes quadratic time and memory over a key with very many parts.
_DEEP_KEY = re.compile(
    r"""(?:^|[{,\[])[ \t]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){16}""",
    re.M,
)


class TomlTable(BaseModel):
    """A table of such a file. Its keys may be in any case; an unknown key is an error."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: object) -> object:
        return known_keys(given, list(cls.model_fields)) if isinstance(given, dict) else given


def spelled(key: object) -> str:
    """A key as svbrd spells it: "Stop lines" is stop_lines."""
    return re.sub(r"[\s-]+", "_", str(key).strip().lower())


def known_keys(given: dict[Any, Any], known: list[str]) -> dict[str, Any]:
    """The table with its keys spelled as in `known`. Raises `ValueError`, as validators do."""
    tidy = {}
    for key, value in given.items():
        name = spelled(key)
        if name not in known:
            hint = suggest(name[:60], known) or f" The keys here are {', '.join(known)}."
            raise ValueError(f"unknown key {key!r:.60}.{hint}")
        if name in tidy:
            raise ValueError(f"'{name}' is given twice")
        tidy[name] = value
    return tidy


def read_toml(path: Path, what: str, most_bytes: int) -> dict[str, Any]:
    """A file's content, or one error that calls it a `what` and says why it cannot be read."""
    if not path.is_file():
        raise InputError(f"There is no {what} at {path}.")
    try:
        if path.stat().st_size > most_bytes:
            raise ValueError(f"it is larger than {most_bytes / 1e6:g} MB")
        text = path.read_text(encoding_of(path.read_bytes()))
        if _DEEP_KEY.search(text):
            raise RecursionError
        content = tomllib.loads(text)
    except (NotTracks, UnicodeError) as error:
        raise InputError(f"{path} is not UTF-8 text. Save the {what} as UTF-8.") from error
    except RecursionError as error:
        raise InputError(f"{path} is not a {what}: it is nested too deeply.") from error
    except ValueError as error:
        raise InputError(f"{path} is not a {what} (TOML): {error!s:.300}.") from error
    if not content:
        raise InputError(f"The {what} {path} is empty.")
    return content
