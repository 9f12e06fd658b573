"""The tables. Rule versions, measurements and libraries are only ever added; triggers see to it."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import JSON, UniqueConstraint
from sqlmodel import Field, SQLModel


class DatedRow(SQLModel):
    id: int = Field(default=None, primary_key=True)
    created: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


class SessionInfo(BaseModel, frozen=True, extra="allow"):
    """The settings that any kind of session may have. A discovery's hold all of its `Settings`."""

    label: str = "label"
    seed: int = 0
    proposer: str = ""
    judge: str = ""
    per: str = ""
    model: str | None = None
    description: str = ""
    credit: str = ""

    def stored(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


class SessionRow(DatedRow, table=True):
    """A discovery, an import, edits on other data, or a batch of a model's verdicts."""

    __tablename__ = "sessions"

    kind: str = "discovery"
    status: str = "unfinished"  # or "finished"
    note: str = ""  # why it stopped
    settings: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    source: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)  # empty if not from files
    # Of the labelled tracks.
    checksum: str = Field(default="", sa_column_kwargs={"name": "fingerprint"})
    unit: str = "recording"  # what was held out whole

    @property
    def info(self) -> SessionInfo:
        return SessionInfo.model_validate(self.settings)


class SplitRow(SQLModel, table=True):
    """A recording or vehicle that a session saw, with its `Fingerprint` in `mark`."""

    __tablename__ = "splits"

    id: int = Field(default=None, primary_key=True)
    session_id: int = Field(foreign_key="sessions.id", index=True)
    role: str  # a `Role`
    mark: dict[str, Any] = Field(sa_type=JSON)


class StepRow(SQLModel, table=True):
    """What one node of a session decided."""

    __tablename__ = "steps"

    session_id: int = Field(foreign_key="sessions.id", primary_key=True)
    step: int = Field(primary_key=True)
    node: str
    log: list[str] = Field(sa_type=JSON)


class VersionRow(DatedRow, table=True):
    __tablename__ = "rule_versions"
    __table_args__ = (UniqueConstraint("number", "version"),)

    number: int  # rule R7 is number 7
    version: int
    parent_id: int | None = Field(default=None, foreign_key="rule_versions.id")
    session_id: int = Field(foreign_key="sessions.id")
    name: str = ""  # this and the next two are empty in versions from before schema 0003
    unit: str = ""
    dimension: str = ""
    expression: str
    thresholds: list[float] = Field(sa_type=JSON)
    context: str | None
    favours: str
    origin: str
    kind: str
    description: str
    reason: str  # why this version was made
    fate: str = ""  # why discovery left it out of the library, if it did


class BehaviourRow(DatedRow, table=True):
    """One version of a behaviour that a person defined."""

    __tablename__ = "behaviours"

    behaviour: dict[str, Any] = Field(sa_type=JSON)  # a `Behaviour`; its versions share a name
    reason: str
    retired: bool


class LibraryRow(DatedRow, table=True):
    __tablename__ = "libraries"

    session_id: int = Field(foreign_key="sessions.id")
    parent_id: int | None = Field(default=None, foreign_key="libraries.id")
    reason: str
    settings: dict[str, Any] = Field(sa_type=JSON)  # a `Library` without its entries
    held_out: dict[str, Any] | None = Field(default=None, sa_type=JSON)  # a `Performance`


class EntryRow(SQLModel, table=True):
    __tablename__ = "library_entries"

    library_id: int = Field(foreign_key="libraries.id", primary_key=True)
    position: int = Field(primary_key=True)
    version_id: int = Field(foreign_key="rule_versions.id")
    points: list[float] = Field(sa_type=JSON)


class MeasurementRow(DatedRow, table=True):
    __tablename__ = "measurements"

    version_id: int = Field(foreign_key="rule_versions.id", index=True)
    data: str  # "learning" holds a `Verification`; "test" holds `RuleFigures`
    figures: dict[str, Any] = Field(sa_type=JSON)


class ActivationRow(DatedRow, table=True):
    """The latest row names the active library."""

    __tablename__ = "activations"

    library_id: int = Field(foreign_key="libraries.id")
