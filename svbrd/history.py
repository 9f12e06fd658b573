"""The history of a file that both svbrd and a person edit, and the merging of their changes.

A file's content is taken as records of named fields. A save is what it changed in the version that
it started from, and only that is applied to the latest version. So an old copy erases nothing.
"""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from svbrd.errors import needs_extra
from svbrd.files import replacing

Record = dict[str, Any]  # an empty one stands for none
Records = dict[str, Record]
RecordChanges = dict[str, tuple[Record, Record]]  # before and after
Author = Literal["page", "extraction", "elsewhere", "deletion"]


def changes_between(before: Records, after: Records) -> RecordChanges:
    pairs = {key: (before.get(key, {}), after.get(key, {})) for key in before | after}
    return {key: (old, new) for key, (old, new) in pairs.items() if old != new}


def merged(records: Records, changes: RecordChanges, identity: Collection[str] = ()) -> Records:
    """The records with each changed field replaced, and every other field as it is.

    The `identity` fields say what a record is about, and stay for as long as any other does.
    """
    result = dict(records)
    for key, (old, new) in changes.items():
        now = records.get(key, {})
        values = {f: (now if old.get(f) == new.get(f) else new).get(f) for f in old | new | now}
        content = {f: v for f, v in values.items() if f not in identity and v not in (None, "")}
        stays = content or (new and (now or not old))
        result[key] = {f: v for f, v in (new or now).items() if stays and f in identity} | content
    return {key: record for key, record in result.items() if record}


def conflicts(
    records: Records, changes: RecordChanges, identity: Collection[str] = ()
) -> list[str]:
    """The keys of the records in which a changed field has meanwhile got a third value."""
    return [
        key
        for key, (old, new) in changes.items()
        if any(
            len({repr(version.get(field)) for version in (old, new, records.get(key, {}))}) == 3
            for field in (old | new).keys() - identity
        )
    ]


class Save(BaseModel):
    version: str = Field(default_factory=lambda: token_hex(4))
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    by: Author
    summary: str
    changes: RecordChanges
    # Of a copy that a person saved: the version that it names, and its records that changed.
    started_from: str | None = None
    edited: Records = {}


class History:
    """A file's saves, oldest first. Each is a line of `.svbrd/NAME.history` beside the file."""

    def __init__(self, path: Path) -> None:
        self.path, self.log = path, history_path(path)
        self.saves: list[Save] = []
        for line in self.log.read_bytes().split(b"\n") if self.log.is_file() else []:
            with suppress(ValidationError):  # a kill can cut a line short
                self.saves.append(Save.model_validate_json(line))

    def latest(self) -> Records:
        records = {key: new for save in self.saves for key, (_, new) in save.changes.items()}
        return {key: record for key, record in records.items() if record}

    def copy_of(self, version: str) -> Records:
        """A person's copy of that version, as they last saved it. A deletion ends all versions."""
        latest, copy = Records(), Records()
        for save in self.saves:
            latest |= {key: new for key, (_, new) in save.changes.items()}
            if save.by == "deletion":
                copy = {}
            elif save.version == version:
                copy = dict(latest)
            elif save.started_from == version:
                copy |= save.edited
        return {key: record for key, record in copy.items() if record}

    def listing(self, most: int = 1000) -> list[dict[str, Any]]:
        """The saves that changed something, the newest first, as a page lists them."""
        about = {"version", "time", "by", "summary"}
        return [s.model_dump(include=about) for s in self.saves[: -most - 1 : -1] if s.changes]

    def add(self, save: Save) -> None:
        with self.log.open("ab") as file:
            file.write(b"\n" + save.model_dump_json().encode())
        self.saves.append(save)

    def write(self, data: bytes, replaces: bytes) -> bool:
        """Write the file, through a link if it is one. False if it no longer holds `replaces`."""
        target = self.path.resolve()
        with suppress(FileExistsError), replacing(target) as scratch:
            scratch.write_bytes(data)
            if content_of(target) != replaces:
                raise FileExistsError
            if target.exists():
                shutil.copymode(target, scratch)
        return content_of(target) == data


def history_path(path: Path) -> Path:
    return path.parent / ".svbrd" / f"{path.name.lower()}.history"


@contextmanager
def locked_history(path: Path) -> Iterator[History]:
    """The file's history, which no other page or process adds to meanwhile."""
    with needs_extra("video"):
        from filelock import FileLock

    with FileLock(history_path(path).with_suffix(".lock")):
        yield History(path)


def content_of(path: Path) -> bytes:
    """A file's bytes; none if it does not exist."""
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return b""
