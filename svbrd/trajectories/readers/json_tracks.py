"""JSON: svbrd's summaries, the samples of the paper's fig. 8, or an object per row."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any, TextIO

import pyarrow as pa

from svbrd.errors import InputError
from svbrd.trajectories.readers import cells, files
from svbrd.trajectories.readers.cells import Cells, clean_name
from svbrd.trajectories.readers.files import NotTracks
from svbrd.trajectories.readers.raw_table import RawTable
from svbrd.trajectories.summaries import VERSION
from svbrd.trajectories.table import IDS

_ROWS_AT_ONCE = 100_000  # held as Python values, which take four times the memory


def read_json(file: TextIO, stem: str) -> tuple[RawTable, str]:
    """The file's rows, and the name of the shape that it has."""
    shape, done, total = "", 0, 0
    values: dict[str, list[Any]] = defaultdict(list)  # of the rows from `done` on
    pieces: dict[str, list[Cells]] = {}

    def flush() -> None:
        for name, column in values.items():
            column += [None] * (total - done - len(column))
            pieces.setdefault(name, [pa.nulls(done)]).append(_column(name, column))
            column.clear()

    for number, item in enumerate(_items(file), 1):
        fields = {clean_name(key): v for key, v in item.items()} if isinstance(item, dict) else {}
        if isinstance(fields.get("signals"), dict):
            shape, item = "JSON summaries", _summary(fields)
        elif isinstance(fields.get("trajectory"), list):
            shape, item = "JSON samples (the paper's)", _sample(fields, f"{stem}-{number}")
        elif fields and not any(isinstance(value, list | dict) for value in fields.values()):
            shape = shape or "JSON rows"
        else:
            raise (InputError if shape else NotTracks)(
                f"Item {number:,} of its JSON is no row, and has no 'signals' or 'trajectory'."
            )
        lengths = {len(value) for value in item.values() if isinstance(value, list)} or {1}
        if len(lengths) > 1:
            raise InputError(f"Item {number:,} has arrays of different lengths: {sorted(lengths)}.")
        length = lengths.pop()
        files.check_shape(length, len(item), files.PIECE_CELLS)
        files.check_shape(total + length, len(values.keys() | item.keys()))
        for name, value in item.items():
            values[name] += [None] * (total - done - len(values[name]))
            values[name] += value if isinstance(value, list) else [value] * length
        total += length
        if total - done > _ROWS_AT_ONCE:
            flush()
            done = total
    if not total:
        raise NotTracks("Its JSON holds no rows.")
    flush()
    return RawTable(pa.table({name: cells.joined(some) for name, some in pieces.items()})), shape


def _column(name: str, values: list[Any]) -> Cells:
    column = cells.from_values(values)
    if pa.types.is_nested(column.type):
        raise InputError(f"'{name}' holds lists or objects where single values should be.")
    return column.dictionary_encode() if cells.is_text(column) else column


def _summary(fields: dict[str, Any]) -> dict[str, Any]:
    if fields.get("svbrd_summary", VERSION) != VERSION:
        raise InputError("Its summaries were written by a later svbrd. Upgrade to read them.")
    others = fields.get("columns")
    ids = {name: fields[name] for name in IDS if name in fields}
    return {**ids, **fields["signals"], **(others if isinstance(others, dict) else {})}


def _sample(fields: dict[str, Any], recording: str) -> dict[str, Any]:
    """Each sample has its own clock and its own traffic, so it is a recording of its own."""
    if not all(isinstance(step, dict) for step in fields["trajectory"]):
        raise InputError("Each step of a 'trajectory' must be an object with t, x, y and so on.")
    steps = [{clean_name(k): v for k, v in step.items()} for step in fields["trajectory"]]
    names = dict.fromkeys(["t", *(name for step in steps for name in step)])
    files.check_shape(len(steps), len(names), files.PIECE_CELLS)
    about = {name: value for name, value in fields.items() if not isinstance(value, list | dict)}
    kind, vehicle = about.pop("type", None), about.pop("vehicle_id", about.pop("id", "1"))
    return {
        "recording": recording,
        "vehicle": vehicle,
        "label": kind,
        **about,
        **{name: [step.get(name) for step in steps] for name in names},
    }


def _items(file: TextIO) -> Iterator[Any]:
    """The items of a JSON array, or the value on each line."""
    numbered = enumerate(iter(lambda: file.readline(files.WHOLE_BYTES), ""), 1)
    lines = ((number, line) for number, line in numbered if line.strip())
    number, first = next(lines)
    try:
        opening = _parsed(first, number)
    except InputError:  # the first line is only the start of a document
        first += file.read(files.WHOLE_BYTES)
        files.check_size(len(first), files.WHOLE_BYTES)
        opening = _parsed(first, number)
    for value in chain([opening], (_parsed(line, number) for number, line in lines)):
        yield from value if isinstance(value, list) else [value]


def _parsed(text: str, line: int) -> Any:
    from pydantic_core import from_json

    try:
        return from_json(text)
    except ValueError as error:
        if "recursion" in str(error):
            raise InputError(f"Its JSON is nested over the limit of {files.JSON_DEPTH}.") from error
        where = re.sub(r"line (\d+)", lambda at: f"line {int(at[1]) + line - 1}", str(error))
        raise InputError(f"It is not valid JSON: {where}.") from error
