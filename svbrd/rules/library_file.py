"""Reading a library file: TOML that people may share, keep in version control and edit.

Its `seal` keys are hashes. They show what was changed by hand since the export, so that the
figures of a changed rule are dropped.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from svbrd.errors import InputError
from svbrd.rules.behaviour import Dimension
from svbrd.rules.bundle import LibraryBundle, rule_hash, scorecard_hash, window_hash
from svbrd.rules.language.parser import parse
from svbrd.rules.rule import (
    MAX_TEXT,
    MOST_IN_LIBRARY,
    Entry,
    Library,
    Origin,
    Rule,
    RuleKind,
    class_named,
    rule_number,
)
from svbrd.rules.scoring.figures import Performance, RuleFigures, Verification
from svbrd.toml_files import TomlTable, known_keys, read_toml
from svbrd.trajectories.fingerprint import Fingerprint

FORMAT = 2  # format 1 had only yes-or-no rules, which are written as they were
_MAX_BYTES = 50_000_000  # the fingerprints of 100,000 vehicles take about 20 MB
_MAX_BOUNDS = 1_000
_PLAIN_VOTE = 0.25  # the points of a rule that a file gives none

_M = TypeVar("_M", bound=BaseModel)
_Text = Annotated[str, Field(max_length=MAX_TEXT)]
_Points = Annotated[float, Field(ge=-100, le=100)]
_LOWER = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
# Thousands of numbers are far quicker to parse in one string.
_HEX = BeforeValidator(
    lambda own: [int(n, 16) for n in own.split()] if isinstance(own, str) else own
)


class RuleTable(TomlTable):
    id: str = ""
    version: int = Field(default=1, ge=1, le=10**9)
    name: _Text = ""
    description: _Text = ""
    unit: _Text = ""
    dimension: Annotated[Dimension | None, _LOWER] = None
    # A yes-or-no rule has a condition and two points; a graded one has the three keys after them.
    condition: str = ""
    fired: _Points | None = None
    silent: _Points | None = None
    expression: str = ""
    thresholds: list[float] = Field(default=[])
    points: list[_Points] = Field(default=[])
    context: str = ""
    favours: str
    kind: Annotated[RuleKind | None, _LOWER] = None
    origin: Annotated[Origin, _LOWER] = "person"
    seal: str = ""


class _Measured(TomlTable):
    window_seal: str = ""
    scorecard_seal: str = ""
    held_out: dict[str, Any] | None = None
    learning: dict[str, dict[str, Any]] = Field(default={})  # by rule hash
    test: dict[str, dict[str, Any]] = Field(default={})


class _Fingerprint(TomlTable):
    recording: str
    vehicle: str | None = None
    site: str | None = None
    anchors: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field(default=[])
    shapes: Annotated[list[Annotated[int, Field(ge=0, lt=2**63)]], _HEX] = Field(default=[])
    rows: int = Field(default=0, ge=0, lt=2**63)
    probes: list[tuple[str, float, float]] = Field(default=[])


class _Data(TomlTable):
    seed: int = Field(default=0, ge=0, lt=2**32)
    learned: list[_Fingerprint] = Field(default=[], fail_fast=True)
    tested: list[_Fingerprint] = Field(default=[], fail_fast=True)


class _File(TomlTable):
    format: int = FORMAT
    description: _Text = ""
    credit: _Text = ""
    settings: dict[str, Any]
    rules: list[dict[str, Any]] = Field(default=[], max_length=MOST_IN_LIBRARY)
    bounds: dict[str, tuple[float, float]] = Field(default={}, max_length=_MAX_BOUNDS)
    measured: _Measured = _Measured()
    data: _Data = _Data()


def read_library_file(path: Path) -> LibraryBundle:
    """The library in a file, or one error that says where the file is wrong."""
    content = read_toml(path, "library file", _MAX_BYTES)
    if isinstance(newer := content.get("format"), int) and newer > FORMAT:
        raise InputError(f"{path} was written by a newer svbrd (format {newer}). Upgrade it.")
    with _errors_at(f"{path}"):
        file = _File.model_validate(content)
    with _errors_at(f"{path}, settings"):
        library = _settings(file.settings)
    with _errors_at(f"{path}, bounds"):
        bounds = dict(map(_bound, file.bounds.items()))
    entries, changed = _entries(file.rules, library.classes, path)
    library = library.changed(entries=entries, bounds=bounds)
    measured = file.measured
    if measured.window_seal != window_hash(library):
        measured = measured.model_copy(update={"learning": {}, "test": {}})
    intact = measured.scorecard_seal == scorecard_hash(library)
    if not intact:  # what was measured of other points does not hold for these
        trust = library.trust and library.trust.model_copy(update={"left_out": ()})
        library = library.changed(trust=trust, calibrations=())
    with _errors_at(f"{path}, measured"):
        held_out = _figures(Performance, measured.held_out) if intact else None
        figures = {
            rule.id: (
                _figures(Verification, measured.learning.get(rule_hash(rule))),
                _figures(RuleFigures, measured.test.get(rule_hash(rule))),
            )
            for rule in library.rules
        }
    return LibraryBundle(
        library,
        held_out,
        figures,
        learned=[Fingerprint(**dict(one)) for one in file.data.learned],
        tested=[Fingerprint(**dict(one)) for one in file.data.tested],
        seed=file.data.seed,
        description=file.description,
        credit=file.credit,
        exported_as="" if intact else measured.scorecard_seal,
        changed=changed,
    )


def _settings(settings: dict[str, Any]) -> Library:
    known = [name for name in Library.model_fields if name not in ("entries", "bounds", "assumed")]
    settings = known_keys(settings, known)
    if settings.get("window", "pass") != "pass":
        from svbrd.trajectories.windows import parse_window  # slow to import

        settings["window"] = parse_window(settings["window"])
    library = Library.model_validate(settings)
    library.check_classes()
    return library


def _bound(item: tuple[str, tuple[float, float]]) -> tuple[str, tuple[float, float]]:
    text, (low, high) = item
    if parse(text).shape != "window" or low > high:
        raise InputError(f"{text} must be one value a window, with bounds [lowest, highest].")
    return item


def _entries(
    tables: list[dict[str, Any]], classes: tuple[str, str], path: Path
) -> tuple[tuple[Entry, ...], dict[str, str]]:
    """The entries, and the former hash of each rule that was changed by hand."""
    given, numbers = [], list[int]()
    for position, table in enumerate(tables, start=1):
        with _errors_at(f"{path}, rule {position}"):
            given.append(row := RuleTable.model_validate(table))
            numbers.append(number := rule_number(row.id) if row.id.strip() else 0)
            if number and numbers.count(number) > 1:
                raise InputError(f"Two rules have the id R{number}. Leave a new rule's id out.")
    entries, changed = list[Entry](), {}
    for position, row in enumerate(given):
        numbers[position] = numbers[position] or max(numbers) + 1
        rule_id = f"R{numbers[position]}"
        with _errors_at(f"{path}, rule {position + 1}" + (f" ({rule_id})" if row.id else "")):
            rule = _rule(row, rule_id, classes)
            if same := [e.rule.id for e in entries if rule_hash(e.rule) == rule_hash(rule)]:
                raise InputError(f"It is the same rule as {same[0]}.")
            if row.seal and row.seal != rule_hash(rule):
                changed[rule_id] = row.seal
                rule = rule.changed(origin="person", version=rule.version + 1, kind=None)
            entries.append(_entry(rule, row, 1 if rule.favours == classes[0] else -1, classes[0]))
    return tuple(entries), changed


def _rule(row: RuleTable, rule_id: str, classes: tuple[str, str]) -> Rule:
    if bool(row.condition) == bool(row.expression):
        raise InputError("It needs either a 'condition', or an 'expression' with 'thresholds'.")
    own = row.model_dump(include={*Rule.model_fields, "condition"})
    own |= {"id": rule_id, "context": row.context.strip() and row.context}
    rule = Rule.model_validate({**own, "favours": class_named(row.favours, classes)})
    if not rule.graded:
        raise InputError("Its 'thresholds' are missing.")
    return rule


def _entry(rule: Rule, row: RuleTable, sign: int, first_class: str) -> Entry:
    steps, points = len(rule.bands) - 1, row.points
    if row.fired is not None or row.silent is not None:
        points = [row.silent or 0.0, *points, row.fired or 0.0]
    points = points or [sign * _PLAIN_VOTE * (2 * band / steps - 1) for band in range(steps + 1)]
    if len(points) != steps + 1:
        raise InputError(f"It has {steps + 1} bands, so it needs {steps + 1} 'points'.")
    if any(sign * (high - low) < 0 for low, high in pairwise(points)):
        order = f"'points' must never {'fall' if sign > 0 else 'rise'}"
        if not row.points:
            order = f"'fired' must be {'above' if sign > 0 else 'below'} 'silent'"
        raise InputError(
            f"It favours {rule.favours}, but its points say the opposite. Points count for "
            f"{first_class}, so {order}."
        )
    return Entry(rule=rule, points=tuple(points))


def _figures(model: type[_M], table: dict[str, Any] | None) -> _M | None:
    plain = json.loads(json.dumps(table, default=str), parse_constant=lambda nan: None)
    return None if plain is None else model.model_validate(plain)


@contextmanager
def _errors_at(where: str) -> Iterator[None]:
    """Start any complaint about the file's content with where in the file it is."""
    try:
        yield
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        problem = {
            "missing": "it is missing",
            "list_type": "expected a list, or tables that each start with [[double brackets]]",
        }.get(first["type"], first["msg"].removeprefix("Value error, "))
        steps = [f"{step + 1}" if isinstance(step, int) else step[:60] for step in first["loc"]]
        raise InputError(f"{', '.join([where, *steps])}: {_ended(problem)}") from error
    except (InputError, ValueError, RecursionError) as error:
        raise InputError(f"{where}: {_ended(str(error))}") from error


def _ended(message: str) -> str:
    return message + "." if message[-1].isalnum() else message
