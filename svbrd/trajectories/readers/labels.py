"""Labels: their spellings, and tables of them kept beside the trajectories."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.trajectories.arrays import bounds_of, changes
from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.cells import clean_name
from svbrd.trajectories.readers.files import naming, unpacked_name
from svbrd.trajectories.readers.roles import ALIASES
from svbrd.trajectories.readers.small_tables import read_table
from svbrd.trajectories.signals import AV, HDV
from svbrd.trajectories.table import coded

LABELS_FILE = "labels.csv"
_AV = "av acc cav cacc ads autonomous automated self_driving driverless"
_HDV = "hdv hv human manual human_driven human_driver"
_SPELLINGS: dict[str, str | None] = {
    **dict.fromkeys(_AV.split(), AV),
    **dict.fromkeys(_HDV.split(), HDV),
    **dict.fromkeys(map(clean_name, cells.MISSING)),
    **dict.fromkeys(["unknown", "unsure", "unlabelled", "unlabeled"]),
}
_ANSWERS = {**dict.fromkeys(["1", "true", "yes"], AV), **dict.fromkeys(["0", "false", "no"], HDV)}


def known_label(text: str) -> str | None:
    """AV or HDV if the text is a way to say so."""
    return _SPELLINGS.get(clean_name(text).removesuffix("_vehicle"))


def label_of(text: str, column: str = "label") -> str | None:
    """AV, HDV, or None for no label. Yes and no count under a heading such as `is_av`."""
    word = clean_name(text).removesuffix("_vehicle")
    if word in _ANSWERS and known_label(column.removeprefix("is_")) == AV:
        return _ANSWERS[word]
    if word not in _SPELLINGS:
        raise InputError(
            f"The label {text[:40]!r} is not one that svbrd knows. Use AV or HDV, or leave it "
            "empty. Yes and no, or 1 and 0, need a column named is_av."
        )
    return _SPELLINGS[word]


@dataclass(frozen=True)
class LabelFile:
    path: Path
    # By recording, then by vehicle. "" stands for every recording, or for every vehicle.
    entries: dict[str, dict[str, str]]
    used: set[tuple[str, str]] = field(default_factory=set)

    def check_spelling(self, recordings: set[str]) -> None:
        """Refuse a recording's name that misses one in the data only by case or punctuation."""
        cleaned = {clean_name(name): name for name in recordings}
        for name in self.entries.keys() - recordings - {name for name, _ in self.used} - {""}:
            if near := cleaned.get(clean_name(name)):
                raise InputError(f"{self.path} names a recording {name!r}. The data has {near!r}.")

    def unused(self, recordings: set[str]) -> list[str]:
        """Vehicles that it names in these recordings, but that are not in them."""
        return [
            vehicle
            for recording in recordings & self.entries.keys()
            for vehicle in self.entries[recording]
            if vehicle and (recording, vehicle) not in self.used
        ]


def label_table(path: Path) -> tuple[pd.DataFrame, dict[str, str]]:
    """A label file's cells, and its column for recording, vehicle and label; "" where none."""
    headings = {role: (role, *ALIASES[role]) for role in ("recording", "vehicle", "label")}
    headings["label"] += ("class", "type")
    table = read_table(path, [name for names in headings.values() for name in names]).fillna("")
    return table, {
        role: next((n for n in names if n in table), "") for role, names in headings.items()
    }


def read_labels(path: Path) -> LabelFile:
    """A table with a `label` column, and `recording`, `vehicle` or both."""
    table, found = label_table(path)
    entries: dict[str, dict[str, str]] = {}
    with naming(path):
        if not found["label"] or not (found["recording"] or found["vehicle"]):
            raise InputError("It needs a 'label' column, and 'recording', 'vehicle' or both.")
        columns = [table[name].tolist() if name else [""] * len(table) for name in found.values()]
        for recording, vehicle, text in zip(*columns, strict=True):
            label = label_of(text, found["label"])
            if label and not (recording or vehicle):
                raise InputError(f"A row labelled {label} names no recording and no vehicle.")
            if label and entries.setdefault(recording, {}).setdefault(vehicle, label) != label:
                who = f"vehicle {vehicle} of " if vehicle else ""
                raise InputError(
                    f"It labels {who}{recording or 'every recording'} both AV and HDV."
                )
    return LabelFile(path, entries)


def labelled(rows: pd.DataFrame, labels: LabelFile, path: Path) -> pd.DataFrame:
    """The rows of the file at `path`, with the labels of the label file in place of their own."""
    folders = path.absolute().parent.parts

    @cache
    def names_of(recording: str) -> list[str]:
        """A recording may go by its folders too (day1/cam), by its file's name, or by no name."""
        names = ["/".join((*folders[i:], recording)) for i in range(len(folders) + 1)]
        names += [recording + unpacked_name(path).suffix, recording + "".join(path.suffixes[-2:])]
        return [name for name in (*names, "") if name in labels.entries]

    def look_up(recording: str, vehicle: str) -> str | None:
        asked = [(name, who) for who in (vehicle, "") for name in names_of(recording)]
        hits = [(name, who) for name, who in asked if who in labels.entries[name]]
        labels.used.update(hits)
        return labels.entries[hits[0][0]][hits[0][1]] if hits else None

    ids = rows[["recording", "vehicle"]]
    runs = bounds_of(changes(*(column.cat.codes.to_numpy() for _, column in ids.items())))
    vehicles = ids.iloc[runs[:-1]].groupby(["recording", "vehicle"], sort=False)
    number = np.repeat(vehicles.ngroup().fillna(-1), np.diff(runs)).astype(np.int64)
    label = pd.Series(coded(number, [look_up(*pair) for pair in vehicles.size().index]), rows.index)
    label = label.cat.set_categories([AV, HDV])
    if "label" in rows:
        label = label.fillna(rows["label"].cat.set_categories([AV, HDV]))
    return rows.assign(label=label)
