"""Changing an output folder's `labels.csv`, which a person, the page and workers all write."""

import csv
import io
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from svbrd.errors import InputError
from svbrd.history import (
    Author,
    History,
    RecordChanges,
    Records,
    Save,
    changes_between,
    conflicts,
    content_of,
    locked_history,
    merged,
)
from svbrd.trajectories.readers.labels import LABELS_FILE
from svbrd.trajectories.readers.labels.table import (
    COLUMNS,
    IDENTITY,
    VERSION,
    LabelRow,
    LabelTable,
    as_records,
    clip_names,
    merged_copy,
    new_row,
    read_label_table,
)
from svbrd.trajectories.writers import FORMULA
from svbrd.wording import first_few

_SETTLING = 0.25  # s that another program may take to finish saving
_FORMULA = re.compile(rf"^(?={FORMULA})(?!-\d+(\.\d+)?$)")


def labels_path(out: Path) -> Path:
    """In any letter case, as the readers find it."""
    return next(out.glob("[lL][aA][bB][eE][lL][sS].[cC][sS][vV]"), out / LABELS_FILE)


@dataclass
class OpenLabels:
    rows: list[LabelRow]
    heading: str  # of the label column
    history: History
    version: str | None = None  # once closed: that of the save, if the rows were changed

    def undo(self, version: str) -> list[str]:
        """Take back one save. Returns the rows that are left, because they have changed since."""
        save = next((save for save in self.history.saves if save.version == version), None)
        if save is None:
            raise InputError("That save is no longer in the history.")
        records = as_records(self.rows, clip_names(self.history.path.parent))
        inverse = {key: (new, old) for key, (old, new) in save.changes.items()}
        left = [inverse.pop(key) for key in conflicts(records, inverse, IDENTITY)]
        self.rows[:] = [new_row(**row) for row in merged(records, inverse, IDENTITY).values()]
        return [_name(old | new) for old, new in left]


@contextmanager
def editing_labels(out: Path, by: Author) -> Iterator[OpenLabels]:
    """The latest rows, with whatever a person has saved. Changes to them are saved at the end."""
    path, clips = labels_path(out), clip_names(out)
    with locked_history(path) as history:
        data, table, before = _take_in(history)
        rows = [new_row(**record) for record in before.values()]
        labels = OpenLabels(rows, table.headings.get("label", "label"), history)
        yield labels
        after = as_records(labels.rows, clips)
        if changes := changes_between(before, after):
            if not table.headings:  # or a kill would leave what looks like a deleted file
                data, empty = _encoded(table, [], "0"), data
                history.write(data, empty)
            moved = "labels were tied to the new tracks"
            summary = moved if by == "extraction" else _summary(changes)
            history.add(Save(by=by, summary=summary, changes=changes))
            labels.version = history.saves[-1].version
        if changes or after != as_records(table.rows, clips):
            # The history comes first, so nothing is lost if this write is killed, or if Excel has
            # locked the file: it is then an older copy, which every reader merges.
            with suppress(PermissionError):
                history.write(_encoded(table, labels.rows, history.saves[-1].version), data)


def _take_in(history: History) -> tuple[bytes, LabelTable, Records]:
    """Log what a person has changed. Returns the file, its table and the latest rows."""
    path, before = history.path, history.latest()
    while True:
        data = content_of(path)
        table = read_label_table(path) if data else LabelTable()
        latest, edited = merged_copy(table, history) if table.headings else ({}, {})
        changes = changes_between(before, latest)
        if any(not new for _, new in changes.values()):  # as a file that is half saved would look
            time.sleep(_SETTLING)
        if content_of(path) == data:
            break
    if changes or edited:
        by: Author = "elsewhere" if table.headings else "deletion"
        about = {"started_from": table.version, "edited": edited, "changes": changes}
        history.add(Save.model_validate(about | {"by": by, "summary": _summary(changes)}))
    return data, table, latest


def notes(row: LabelRow) -> LabelRow:
    """What a person wrote in columns of their own."""
    return {name: text for name, text in row.items() if text and name not in COLUMNS}


def _name(row: LabelRow) -> str:
    return f"{row.get('recording', '')} {row.get('vehicle', '')}".strip()


def _summary(changes: RecordChanges) -> str:
    """Such as "north 3: AV to HDV; north 4: no label to AV", with changed labels first."""
    relabelled, others = [], []
    for old, new in changes.values():
        was, now = (row.get("label", "no label") for row in (old, new))
        if was != now:
            relabelled.append(f"{_name(old | new)}: {was} to {now}")
        else:
            others.append(f"{_name(old | new)}: other cells")
    return first_few(relabelled + others)


def _encoded(table: LabelTable, rows: list[LabelRow], version: str) -> bytes:
    """The file with the person's title, headings, separator and encoding."""
    names = dict.fromkeys([*table.headings, *COLUMNS, *(n for row in rows for n in notes(row))])
    headings = {name: table.headings.get(name, name) for name in names}
    headings[VERSION] = f"{VERSION}_{version}"
    file = io.StringIO()
    writer = csv.writer(file, delimiter=table.separator, lineterminator=table.line_end)
    for row in (headings, *rows):
        writer.writerow(_FORMULA.sub("'", row.get(name, "")) for name in headings)
    text = table.title + file.getvalue()
    with suppress(UnicodeError):  # Excel takes UTF-8 for Windows-1252 unless it starts with a mark
        return text.encode("ascii" if table.encoding == "utf_8_sig" else table.encoding)
    return text.encode("utf_8_sig")
