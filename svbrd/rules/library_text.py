"""Writing a library as the TOML text that `library_file.py` reads."""

import math
from typing import Any

import tomlkit

from svbrd.rules.bundle import LibraryBundle, rule_hash, scorecard_hash, window_hash
from svbrd.rules.library_file import FORMAT, RuleTable
from svbrd.rules.rule import Entry

HEADER = "# An svbrd rule library. Use it with --library FILE, or: svbrd rules import FILE"


def library_text(bundle: LibraryBundle) -> str:
    """The file's text: what people read and edit first, then what was measured. No dates."""
    library = bundle.library
    measured: dict[str, Any] = {
        "window_seal": window_hash(library),
        "scorecard_seal": scorecard_hash(library),
    }
    if bundle.held_out:
        measured["held_out"] = _inline(_with_nan(bundle.held_out.model_dump()))
    for position, name in enumerate(("learning", "test")):
        own = {
            rule_hash(rule): _with_nan(figures.model_dump())
            for rule in library.rules
            if (figures := bundle.figures.get(rule.id, (None, None))[position])
        }
        measured[name] = _inline(own)
    data = {
        role: [
            one.model_dump(exclude_none=True) | {"shapes": " ".join(f"{n:x}" for n in one.shapes)}
            for one in fingerprints
        ]
        for role, fingerprints in (("learned", bundle.learned), ("tested", bundle.tested))
    }
    content = {
        "format": FORMAT,
        "description": bundle.description,
        "credit": bundle.credit,
        "settings": library.model_dump(exclude={"entries", "bounds"}, exclude_none=True),
        "rules": list(map(_rule_table, library.entries)),
        "bounds": library.bounds,
        "measured": _filled(measured),
        "data": {"seed": bundle.seed, **_inline(data)},
    }
    text = f"{HEADER}\n{tomlkit.dumps(_filled(content))}"
    # The text may be printed, and tomlkit leaves some of a terminal's control codes as they are.
    return "".join(c if c.isprintable() or c == "\n" else f"\\U{ord(c):08x}" for c in text)


def _rule_table(entry: Entry) -> dict[str, Any]:
    own = entry.model_dump(mode="json")
    own |= own["rule"] | {"seal": rule_hash(entry.rule)}
    unused = ("expression", "points") if entry.rule.yes_or_no else ("condition", "fired", "silent")
    return _filled({name: own[name] for name in RuleTable.model_fields if name not in unused})


def _with_nan(value: Any) -> Any:
    """TOML has no null, so an undefined figure is written as nan."""
    if isinstance(value, dict):
        return {name: _with_nan(inner) for name, inner in value.items()}
    return math.nan if value is None else value


def _filled(table: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in table.items() if value not in (None, "", [], {})}


def _inline(table: dict[str, Any]) -> dict[str, Any]:
    """`table` with each table inside it on one line, as tomlkit writes them."""
    lines: dict[str, Any] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            lines.setdefault(name, tomlkit.inline_table()).update(value)
        elif isinstance(value, list | tuple):
            lines.setdefault(name, tomlkit.array().multiline(True)).extend(value)
        else:
            lines[name] = value
    return lines
