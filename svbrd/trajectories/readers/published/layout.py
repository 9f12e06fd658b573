"""A published format as a declaration: which columns mark it, and what they mean."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import pandas as pd

from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.columns import FileRows, read_columns
from svbrd.trajectories.readers.files import stem_of
from svbrd.trajectories.readers.raw_table import RawTable
from svbrd.trajectories.readers.roles import ColumnOption, Options, columns_named
from svbrd.trajectories.table import IDS


@dataclass(frozen=True)
class Layout:
    """Columns go by cleaned name, and `a|b` is the first of several spellings that a file has."""

    name: str
    signature: tuple[str, ...]  # the columns that a file must have
    columns: Mapping[str, str]  # NAME[:UNIT] by role, as in --column
    run: str = ""  # the column that divides a file into recordings
    unused: str = ""  # a pattern for the columns that are not carried along, without their _
    none: Mapping[str, int] = field(default_factory=dict)  # by role, the value for "there is none"
    constants: Mapping[str, str] = field(default_factory=dict)  # by role, where no column plays it
    # What x and y are the place of. A corner is that of a box with sides `length` and `height`.
    point: Literal["centre", "corner", "front"] = "centre"
    y_down: bool = False  # as in an image; it is turned over, so that left is left
    # In place of `read`, which it calls, where a file's columns are not all that there is to know.
    reader: "Callable[[Layout, RawTable, Path, Options], FileRows] | None" = None

    def matches(self, raw: RawTable) -> bool:
        return all(_spelling(names, raw) for names in self.signature)

    def spellings(self, role: str) -> list[str]:
        declared = self.columns.get(role, self.run if role == "recording" else "")
        return [name for name in declared.partition(":")[0].split("|") if name]

    def read(self, raw: RawTable, path: Path, choices: Options) -> FileRows:
        """The rows of a table that matches. The user's `choices` win over the declared columns."""
        turn_over = self.y_down and ("y" not in choices or "-" in (choices["y"].unit or ""))
        options = {**self._declared(raw), **choices}
        for role in options.keys() & {"y", "vy", "ay"} if turn_over else ():
            name, unit = options[role]
            options[role] = ColumnOption(name, unit and unit.removeprefix("-"))
        used = columns_named(options, raw.table.column_names).values()
        unused = (re.fullmatch(self.unused, name.replace("_", "")) for name in raw.names)
        kept = [i for i, match in enumerate(unused) if i in used or not match]
        read = read_columns(replace(raw, table=raw.table.select(kept)), stem_of(path), options)

        rows = self._in_our_terms(read.rows, turn_over)
        run = cells.clean_name(options["recording"].name) if "recording" in options else None
        by_run = run == _spelling(self.run, raw) and not read.named_after_file
        if by_run:  # two files may both have a run 1
            runs = pd.Categorical(rows["recording"])
            rows["recording"] = cells.renamed(runs, lambda name: f"{stem_of(path)}_{name}")
        named_after_file, known = by_run or read.named_after_file, read.runs_known or not self.run
        return FileRows(self.name, rows, read.dropped, named_after_file, bool(choices), known)

    def _declared(self, raw: RawTable) -> dict[str, ColumnOption]:
        options = {}
        for role, declared in {"recording": self.run, **self.columns}.items():
            names, _, unit = declared.partition(":")
            # A user may have added a column of labels or sites.
            if name := _spelling(f"{role}|{names}" if role in IDS else names, raw):
                options[role] = ColumnOption(name, unit or None)
        return options

    def _in_our_terms(self, rows: pd.DataFrame, turn_over: bool) -> pd.DataFrame:
        for name in self.none.keys() & set(rows):
            rows[name] = rows[name].mask(rows[name].isin([self.none[name], str(self.none[name])]))
        if self.point == "corner":
            for axis, side in (("x", "length"), ("y", "height")):
                if axis in rows and side in rows:
                    rows[axis] += pd.to_numeric(rows[side], errors="coerce") / 2
        for name in rows.columns.intersection(["y", "vy", "ay"]) if turn_over else ():
            rows[name] = -rows[name]
        if "heading" in rows:
            rows["heading"] = 180 - (180 - rows["heading"]) % 360
        constants = {"reference_point": "front"} if self.point == "front" else {}
        constants |= self.constants
        for role in constants.keys() - set(rows):
            rows[role] = cells.repeated(constants[role], len(rows))
        return rows


def _spelling(names: str, raw: RawTable) -> str | None:
    return next(filter(None, map(raw.spelling, names.split("|"))), None)
