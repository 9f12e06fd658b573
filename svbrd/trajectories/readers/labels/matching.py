"""Which vehicle each row of a label file means. The label page and every command ask here."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.history import History, changes_between
from svbrd.trajectories.arrays import Ints, bounds_of, changes
from svbrd.trajectories.readers.cells import clean_name
from svbrd.trajectories.readers.files import stem_of, unpacked_name
from svbrd.trajectories.readers.labels import label_of
from svbrd.trajectories.readers.labels.table import (
    ClipIds,
    LabelRow,
    NameMatcher,
    anchor_of,
    as_records,
    clip_names,
    merged_copy,
    new_row,
    read_label_table,
)
from svbrd.trajectories.signals import AV, HDV
from svbrd.trajectories.table import coded
from svbrd.wording import counted

UNSURE = "unsure"  # a person could not tell, so no other row or column labels the vehicle either
UNCLEAR = "unclear"  # a typo, or two rows that disagree


def is_aside(row: LabelRow) -> bool:
    """Whether the row was about one vehicle and now names none. It never labels a recording."""
    return not row["vehicle"] and any(row[name] for name in ("aside", "aside_because", "anchor"))


def said_in(row: LabelRow) -> str:
    """The label as typed. Typing a vehicle beside one that is set aside puts that one back."""
    return row["label"] or row["aside"]


@dataclass(frozen=True)
class SetAsideLabel:
    """A label that is in the file but on no vehicle."""

    recording: str
    label: str
    reason: str


def aside_summary(aside: Sequence[SetAsideLabel]) -> str:
    many, first = len(aside) > 1, aside[0]
    return (
        f"{len(aside):,} label{'s are' if many else ' is'} on no vehicle, and kept in the label "
        f"file. {'The first' if many else 'It'} is {first.label or 'a note'} in "
        f"{first.recording or 'any recording'}: {first.reason}."
    )


Recording = tuple[Path, str]  # the file that it is in, and its name there


class RecordingNames(NameMatcher):
    """A recording may go by its folders too (day1/cam), by its file's name, or by no name."""

    def __init__(self, recordings: Iterable[Recording]) -> None:
        self.named: dict[str, list[Recording]] = defaultdict(list)
        self.forms: dict[Recording, list[str]] = {}  # the most exact first
        for path, name in recordings:
            folders = path.absolute().parent.parts
            forms = ["/".join((*folders[i:], name)) for i in range(len(folders) + 1)]
            forms += [name + unpacked_name(path).suffix, name + "".join(path.suffixes[-2:]), ""]
            self.forms[path, name] = list(dict.fromkeys(forms))
            for form in self.forms[path, name]:
                self.named[form].append((path, name))
        # 12 does not mean 012 if a file beside that one is named 12, whether it is read or not.
        beside = (file for folder in {p.parent for p, _ in self.forms} for file in folder.iterdir())
        names = {*(name for _, name in self.forms), *map(stem_of, beside)}
        super().__init__(names | {form for form in self.named if "/" in form})

    def form_of(self, text: str) -> str | None:
        return text if text in self.named else self.meant_by(text)


class VehicleLabels:
    """What a label file's rows say of some recordings' vehicles, for the page and for learning."""

    def __init__(
        self, rows: Iterable[LabelRow], column: str, vehicles: Mapping[Recording, Collection[str]]
    ) -> None:
        self.errors: set[str] = set()  # reasons to refuse the file
        self.aside: list[SetAsideLabel] = []
        self.lost: set[str] = set()  # recordings with labels whose ids they lack
        self.used = False
        self._column, self._recordings = clean_name(column), RecordingNames(vehicles)
        self._rows: dict[tuple[str, str], list[LabelRow]] = defaultdict(list)  # by form and id
        named = self._recordings.named
        self._ids = cache(
            lambda form: NameMatcher(id for one in named[form] for id in vehicles[one])
        )
        self._given = cache(lambda path, name: ClipIds.read(path.parent, name).videos)
        for row in rows:
            label = self._label_in(row)
            if label and not (row["recording"] or row["vehicle"] or is_aside(row)):
                self.errors.add(f"A row labelled {label} names no recording and no vehicle.")
            elif (reason := self._place(row)) and (label or is_aside(row)):
                self.aside.append(SetAsideLabel(row["recording"], said_in(row), reason))
        for (form, id), own in self._rows.items():
            if {AV, HDV} <= set(map(self._label_in, own)):
                self.errors.add(f"It labels {_who(form, id)} both AV and HDV.")

    def label(self, recording: Recording, id: str) -> str:
        """AV, HDV, "unsure", "unclear" or "". A vehicle's own row wins over its recording's."""
        for key in product((id, ""), self._recordings.forms[recording]):
            if labels := {*map(self._label_in, self._rows.get(key[::-1], ()))} - {""}:
                sure = labels - {UNSURE} or labels
                return sure.pop() if len(sure) == 1 else UNCLEAR
        return ""

    def own_rows(self, recording: Recording, id: str) -> list[LabelRow]:
        forms = filter(None, self._recordings.forms[recording])
        return [row for form in forms for row in self._rows.get((form, id), ())]

    def _label_in(self, row: LabelRow) -> str:
        if clean_name(text := said_in(row)) == UNSURE:
            return UNSURE
        try:
            return label_of(text, self._column) or ""
        except InputError as error:
            if not is_aside(row):
                self.errors.add(f"For {_who(row['recording'], row['vehicle'])}: {error}")
            return UNCLEAR

    def _place(self, row: LabelRow) -> str | None:
        """File the row under what it names, or say why it labels nothing."""
        text, vehicle, names = row["recording"], row["vehicle"], self._recordings
        if (form := names.form_of(text)) is None:
            if alike := names.like(text):
                return f"it may mean {' or '.join(alike)}"
            return "there is no recording of that name"
        if form not in names.named:  # in a file that is not being read
            return None
        if is_aside(row):
            return row["aside_because"] or "its vehicle is empty"
        if (id := vehicle and self._ids(form).meant_by(vehicle)) is None:
            self.lost.update(name for _, name in names.named[form])
            return f"there is no vehicle {vehicle}. If there once was, `svbrd label` finds it"
        for path, name in names.named[form] if form else ():
            anchor, given = anchor_of(row, name), self._given(path, name)
            if anchor and given and anchor.tracks not in given:
                self.lost.add(name)
                return "its id is from another extraction. `svbrd label` finds its vehicle"
        self._rows[form, id].append(row)
        self.used |= bool(said_in(row))
        return None


def _who(recording: str, vehicle: str) -> str:
    return f"vehicle {vehicle} of " * bool(vehicle) + (recording or "every recording")


def read_labels(
    path: Path, vehicles: Mapping[Recording, Collection[str]], warn: Callable[[str], None]
) -> VehicleLabels:
    """The labels that a file gives to these vehicles. Nothing is written."""
    table, history = read_label_table(path), History(path)
    rows = table.rows
    if history.saves and table.headings:
        latest, _ = merged_copy(table, history)
        if lacking := changes_between(as_records(rows, clip_names(path.parent)), latest):
            rows = [new_row(**record) for record in latest.values()]
            warn(
                f"{path} was saved from an older copy. Later changes to "
                f"{counted(len(lacking), 'row')} are taken from {history.log}, and `svbrd label` "
                "writes them back. To use the file as it is, delete that history."
            )
    labels = VehicleLabels(rows, table.headings.get("label", ""), vehicles)
    if labels.errors:
        raise InputError(f"{path}: {min(labels.errors)}")
    return labels


def vehicles_in(rows: pd.DataFrame, path: Path) -> dict[Recording, list[str]]:
    """The ids in each recording of the file at `path`."""
    found = defaultdict(list)
    for name, id in _numbered(rows)[1]:
        found[path, name].append(id)
    return found


def apply_labels(rows: pd.DataFrame, labels: VehicleLabels, path: Path) -> pd.DataFrame:
    """The rows of the file at `path`, with the labels of the label file in place of their own."""
    number, vehicles = _numbered(rows)
    given = [labels.label((path, name), id) or None for name, id in vehicles]
    label = pd.Series(coded(number, given), rows.index).cat.set_categories([AV, HDV, UNSURE])
    if "label" in rows:
        label = label.fillna(rows["label"].cat.set_categories([AV, HDV, UNSURE]))
    return rows.assign(label=label.cat.set_categories([AV, HDV]))


def _numbered(rows: pd.DataFrame) -> tuple[Ints, list[tuple[str, str]]]:
    """Each row's place in a list of the recordings and vehicles, or -1; and that list."""
    ids = rows[["recording", "vehicle"]]
    runs = bounds_of(changes(*(column.cat.codes.to_numpy() for _, column in ids.items())))
    vehicles = ids.iloc[runs[:-1]].groupby(["recording", "vehicle"], sort=False)
    number = np.repeat(vehicles.ngroup().fillna(-1), np.diff(runs)).astype(np.int64)
    return np.asarray(number), vehicles.size().index.tolist()
