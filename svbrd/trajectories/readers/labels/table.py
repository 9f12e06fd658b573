"""A label file's rows as a person typed them, merged with what an older copy of it lacks.

svbrd writes the file's version into the heading of an empty column, which a spreadsheet saves back.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel, ValidationError

from svbrd.errors import InputError
from svbrd.history import History, Records, changes_between, merged
from svbrd.trajectories.readers.cells import clean_name
from svbrd.trajectories.readers.delimited import read_rows, separator_of
from svbrd.trajectories.readers.files import SMALL_TABLE_BYTES, naming, open_text
from svbrd.trajectories.readers.raw_table import SAMPLE_ROWS, find_header, read_binary
from svbrd.trajectories.readers.roles import ALIASES
from svbrd.trajectories.readers.small_tables import as_frame

# A label that is on no vehicle waits in `aside`, so that it moves there in one atomic write.
COLUMNS = ("recording", "vehicle", "label", "aside", "aside_because", "anchor")
IDENTITY = ("recording", "vehicle", "anchor")
VERSION = "svbrd_version"
LabelRow = dict[str, str]  # has all of COLUMNS; a person's own columns go by their headings
_HEADINGS = {name: (name, *ALIASES.get(name, ())) for name in COLUMNS}
_HEADINGS["label"] += ("class", "type")
_KNOWN = [heading for headings in _HEADINGS.values() for heading in headings]
_SUFFIXES = re.compile(r"(\.(tracks|summaries|parquet|csv|jsonl?|txt|gz|mp4|mov|mkv|avi))+$")
_NUMBER = r"-?\d{1,7}(?:\.\d{1,3})?"
_SAMPLE = rf"{_NUMBER}(?: {_NUMBER}){{5}}"
_ANCHOR = re.compile(rf"v1/(\w*)/(\w*)/(\w*)/({_SAMPLE}(?:\|{_SAMPLE}){{0,99}})")


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:10]


def loose(name: str) -> str:
    """A name without what typing and spreadsheets change: case, spacing, suffix, leading zeros."""
    name = _SUFFIXES.sub("", unicodedata.normalize("NFC", name).casefold())
    whole, _, fraction = name.replace(",", ".").partition(".")
    number = whole.isdecimal() and not fraction.strip("0")
    return (whole.lstrip("0") or "0") if number else re.sub(r"\b[ _-]+\b|_", " ", name)


class NameMatcher:
    """Finds which of some names a text means: the same one, or else the only one like it."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names, self._alike = set(names), dict[str, list[str]]()
        for name in self._names:
            self._alike.setdefault(loose(name), []).append(name)

    def like(self, text: str) -> list[str]:
        return [text] if text in self._names else sorted(self._alike.get(loose(text), ()))

    def meant_by(self, text: str) -> str | None:
        return found[0] if len(found := self.like(text)) == 1 else None


@dataclass(frozen=True)
class LabelAnchor:
    """A few of a vehicle's boxes with their times, which no scene, weights or ids change."""

    video: str  # a digest of the video; empty for boxes that came without one
    tracks: str  # a digest of the extraction that the row's vehicle id belongs to
    row: str  # a digest of the row's recording and vehicle, which shows when a person edits them
    boxes: str  # "t left top right bottom overlap|...", with the overlap that a match needs

    def __str__(self) -> str:
        return f"v1/{self.video}/{self.tracks}/{self.row}/{self.boxes}"

    @staticmethod
    def parse(text: str) -> "LabelAnchor | None":
        found = _ANCHOR.fullmatch(text)
        return LabelAnchor(*found.groups()) if found else None


def row_digest(recording: str, vehicle: str) -> str:
    return digest(f"{recording}/{loose(vehicle)}".encode())


def anchor_of(row: LabelRow, recording: str) -> LabelAnchor | None:
    """The row's anchor, unless a person has since given the row to another vehicle."""
    anchor = LabelAnchor.parse(row["anchor"])
    if not anchor or not row["vehicle"]:
        return anchor
    edited = row["aside_because"] or anchor.row != row_digest(recording, row["vehicle"])
    return None if edited else anchor


class ClipIds(BaseModel):
    """The vehicle ids that `extract` has given in a clip. None ever goes to a second vehicle."""

    last: int = 0
    videos: dict[str, str] = {}  # the video's digest, by the digest of each extraction
    anchors: dict[str, str] = {}  # by id, for those that a later extraction may have dropped

    @staticmethod
    def path(folder: Path, name: str) -> Path:
        return folder / ".svbrd" / name / "ids.json"

    @staticmethod
    def read(folder: Path, name: str) -> "ClipIds":
        with suppress(OSError, ValueError, ValidationError):
            return ClipIds.model_validate_json(ClipIds.path(folder, name).read_bytes())
        return ClipIds()


@dataclass
class LabelTable:
    """The rows of a label file, and all that it takes to write them in the same form."""

    rows: list[LabelRow] = field(default_factory=list)
    headings: dict[str, str] = field(default_factory=dict)  # as typed, by a row's name for them
    title: str = ""  # the lines above the headings
    separator: str = ","
    line_end: str = "\n"
    encoding: str = "utf_8_sig"

    @property
    def version(self) -> str:
        return clean_name(self.headings.get(VERSION, "")).removeprefix(f"{VERSION}_")


def read_label_table(path: Path) -> LabelTable:
    """A table with a `label` column, and `recording`, `vehicle` or both. It may be empty."""
    table, lines = LabelTable(), list[str]()
    with naming(path):
        if sheets := read_binary(path, _KNOWN, SMALL_TABLE_BYTES):
            frame = as_frame(sheets, _KNOWN).fillna("")
            grid = [frame.columns.tolist(), *frame.to_numpy().tolist()]
        else:
            with open_text(path, SMALL_TABLE_BYTES) as file:
                lines, table.encoding = file.readlines(), file.encoding
                file.seek(0)
                grid = read_rows(file)
        if not any(map(any, grid)):
            return table
        _, at, start = find_header(grid[:SAMPLE_ROWS], _KNOWN)
        table.headings = _headings(grid[at] + [""] * (max(map(len, grid[at:])) - len(grid[at])))
    if lines:
        table.title, table.separator = "".join(lines[:at]), separator_of(lines[:SAMPLE_ROWS]) or ","
        table.line_end = "\r\n" if lines[at].endswith("\r\n") else "\n"
    filled = (cells for cells in grid[start:] if any(cells))
    table.rows = [new_row(**dict(zip(table.headings, cells, strict=False))) for cells in filled]
    return table


def new_row(**cells: str) -> LabelRow:
    return dict.fromkeys(COLUMNS, "") | cells


def _headings(header: list[str]) -> dict[str, str]:
    cleaned = [re.sub(f"^{VERSION}_.*", VERSION, clean_name(heading)) for heading in header]
    if twice := [name for name in _KNOWN if cleaned.count(name) > 1]:
        raise InputError(f"It has two columns named '{twice[0]}'.")
    roles = {
        next((name for name in names if name in cleaned), None): role
        for role, names in (_HEADINGS | {VERSION: (VERSION,)}).items()
        if set(names) & set(cleaned)
    }
    headings: dict[str, str] = {}
    for heading, name in zip(header, cleaned, strict=True):
        key = roles.get(name, heading)
        while key in headings:  # a heading that is repeated, or empty
            key += "'"
        headings[key] = heading
    if "label" not in headings or not headings.keys() & {"recording", "vehicle"}:
        raise InputError("It needs a 'label' column, and 'recording', 'vehicle' or both.")
    return headings


def as_records(rows: Iterable[LabelRow], clips: Collection[str]) -> Records:
    """The rows' filled cells, under keys that sorting and saving in a spreadsheet do not change."""
    records, seen, names = Records(), Counter[str](), NameMatcher(clips)
    for row in rows:
        vehicle = loose(row["vehicle"]) or digest(row["anchor"].rpartition("/")[2].encode())
        about = f"{names.meant_by(row['recording']) or loose(row['recording'])}/{vehicle}"
        seen[about] += 1
        records[f"{about}/{seen[about]}"] = {name: text for name, text in row.items() if text}
    return records


def merged_copy(table: LabelTable, history: History) -> tuple[Records, Records]:
    """The latest rows with what the person changed in the file, and the rows that they changed."""
    base, clips = history.copy_of(table.version), clip_names(history.path.parent)
    # A spreadsheet turns the recording 00012 into 12, and 2024-05-01 into 5/1/2024.
    spelled = {(r.get("anchor"), r.get("vehicle", "")): r.get("recording") for r in base.values()}
    for row in table.rows:
        now, was = row["recording"], spelled.get((row["anchor"], row["vehicle"]))
        if was and (loose(was) == loose(now) or (now[:1].isdigit() and now not in clips)):
            row["recording"] = was
    typed = as_records(table.rows, clips)
    changes = changes_between(base, typed)
    latest = merged(history.latest(), changes, IDENTITY)
    in_order = {key: latest[key] for key in typed | latest if key in latest}
    return in_order, {key: new for key, (_, new) in changes.items()}


def clip_names(folder: Path) -> set[str]:
    return {path.name for path in (folder / ".svbrd").glob("*/")}
