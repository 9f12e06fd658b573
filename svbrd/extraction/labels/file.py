"""Changing an output folder's `labels.csv`, which a person, the page and workers all write."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from svbrd.errors import InputError, needs_extra
from svbrd.extraction.labels.anchors import digest
from svbrd.extraction.store import HIDDEN
from svbrd.trajectories.readers.labels import LABELS_FILE, label_of, label_table
from svbrd.trajectories.writers import write_csv

# A row that is set aside has no vehicle and no label, so nothing reads it. Its label waits in
# `aside`. One file thus holds every label, and a label moves in one atomic write.
COLUMNS = ("recording", "vehicle", "label", "aside", "aside_because", "anchor")
LabelRow = dict[str, str]  # has all of COLUMNS, and the columns that a person added


def labels_path(out: Path) -> Path:
    """In any letter case, as the readers find it."""
    return next(out.glob("[lL][aA][bB][eE][lL][sS].[cC][sS][vV]"), out / LABELS_FILE)


def read_rows(out: Path) -> list[LabelRow]:
    path = labels_path(out)
    if not path.exists() or not path.read_bytes().strip():
        return []
    table, found = label_table(path)
    if not found["label"] or not (found["recording"] or found["vehicle"]):
        raise InputError(f"{path} needs a 'label' column, and 'recording' and 'vehicle'.")
    if found["label"] == "is_av":
        table["is_av"] = [label_of(text, "is_av") or text for text in table["is_av"]]
    table = table.rename(columns={name: role for role, name in found.items()})
    table = table.reindex(columns=list(dict.fromkeys([*COLUMNS, *table])), fill_value="")
    names, columns = table.columns.tolist(), [column.tolist() for _, column in table.items()]
    return [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]


@contextmanager
def editing_rows(out: Path) -> Iterator[list[LabelRow]]:
    """The rows as they are on disk now. They are written back if the block changes them."""
    with needs_extra("video"):
        from filelock import FileLock

    with FileLock(out / HIDDEN / "labels.lock"):
        rows = read_rows(out)
        before = [dict(row) for row in rows]
        yield rows
        if rows != before:
            _write(out, rows, [*(before or rows)[0]])


def new_row(**cells: str) -> LabelRow:
    return dict.fromkeys(COLUMNS, "") | cells


def notes(row: LabelRow) -> LabelRow:
    """What a person wrote in columns of their own."""
    return {name: text for name, text in row.items() if text and name not in COLUMNS}


def _write(out: Path, rows: list[LabelRow], columns: list[str]) -> None:
    path, columns = labels_path(out), sorted(columns, key=lambda name: name == "anchor")
    typed = path.read_bytes() if path.exists() else b""
    if typed and typed.partition(b"\n")[0].strip() != ",".join(columns).encode():
        # Title lines and columns without a heading do not survive, so the file is kept as typed.
        shutil.copyfile(path, out / HIDDEN / f"labels-{digest(typed)}.csv")
    write_csv(pd.DataFrame(rows, columns=columns, dtype="str").fillna(""), path)
