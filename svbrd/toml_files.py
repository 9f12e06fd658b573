"""TOML files that people edit by hand: reading them within limits, and writing their values."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from svbrd.errors import InputError, suggest

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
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


Part = TomlTable


def known_keys(given: dict[Any, Any], known: list[str]) -> dict[str, Any]:
    """The table with its keys spelled as in `known`. Raises `ValueError`, as validators do."""
    tidy = {}
    for key, value in given.items():
        name = re.sub(r"[\s-]+", "_", str(key).strip().lower())
        if name not in known:
            hint = suggest(name[:60], known) or f" The keys here are {', '.join(known)}."
            raise ValueError(f"unknown key {key!r:.60}.{hint}")
        if name in tidy:
            raise ValueError(f"'{name}' is given twice")
        tidy[name] = value
    return tidy


def decode(data: bytes) -> tuple[str, str]:
    """A file's text, with \\n for each line's end, and the name of its encoding."""
    from charset_normalizer import from_bytes

    # Odd names must not make the library doubt valid UTF-8, which is what TOML prescribes.
    found = from_bytes(data, cp_isolation=_ENCODINGS, threshold=3, preemptive_behaviour=False)
    if not found:
        raise UnicodeError
    best = min(found, key=lambda match: match.encoding != "utf_8")
    return re.sub(r"\r\n?", "\n", str(best)), best.encoding


def read_toml(path: Path, what: str, most_bytes: int) -> dict[str, Any]:
    """A file's content, or one error that calls it a `what` and says why it cannot be read."""
    if not path.is_file():
        raise InputError(f"There is no {what} at {path}.")
    try:
        if path.stat().st_size > most_bytes:
            raise ValueError(f"it is larger than {most_bytes / 1e6:g} MB")
        text, encoding = decode(path.read_bytes())
        if encoding == "cp1252":
            raise UnicodeError
        if _DEEP_KEY.search(text):
            raise RecursionError
        content = tomllib.loads(text)
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save the {what} as UTF-8.") from error
    except RecursionError as error:
        raise InputError(f"{path} is not a {what}: it is nested too deeply.") from error
    except ValueError as error:
        raise InputError(f"{path} is not a {what} (TOML): {error!s:.300}.") from error
    if not content:
        raise InputError(f"The {what} {path} is empty.")
    return content


def assignments(table: dict[str, Any]) -> list[str]:
    """A `key = value` for each value but None, which TOML cannot hold."""
    return [
        f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else inline(key)} = {inline(value)}"
        for key, value in table.items()
        if value is not None
    ]


def inline(value: object) -> str:
    """A value on one line. Numbers read back exactly."""
    if isinstance(value, dict):
        return f"{{ {', '.join(assignments(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, float):
        return repr(float(value))
    # JSON's strings and numbers are TOML's too, once what cannot be printed is escaped.
    text = json.dumps(value, ensure_ascii=False)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
