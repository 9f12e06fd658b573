"""Rule versions and libraries with all that is known of them, as `svbrd rules` shows them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python
from sqlmodel import Session

from svbrd.notebook import Tabular
from svbrd.rules.language.words import unit_of
from svbrd.rules.rule import Entry, Library, Rule
from svbrd.rules.scoring.figures import Performance, RuleFigures, Verification
from svbrd.rules_db.libraries import (
    Lineage,
    StoredLibrary,
    active_id,
    measurements,
    read_library,
    rule_of,
)
from svbrd.rules_db.tables import VersionRow
from svbrd.trajectories.signals import Window

if TYPE_CHECKING:
    import pandas as pd

IN_LIBRARY = "in the library"


@dataclass(frozen=True)
class RuleCard:
    """All that is known of one version of a rule."""

    rule: Rule
    status: str  # "in the library", or why it is not
    points: tuple[float, ...] | None  # of each band, if it is in the library
    learning: Verification | None
    test: RuleFigures | None  # None unless this very rule was scored on held-out data
    reason: str = ""  # why this version was made
    parent: int | None = None  # the version that it was made from
    session: int | None = None
    created: str | None = None

    @property
    def entry(self) -> Entry | None:
        return None if self.points is None else Entry(rule=self.rule, points=self.points)

    @property
    def fired(self) -> float | None:
        return self.entry.fired if self.entry else None

    @property
    def silent(self) -> float | None:
        return self.entry.silent if self.entry else None

    def as_dict(self) -> dict[str, Any]:
        """Flat and ready for JSON."""
        own, rule = to_jsonable_python(self), self.rule
        return {
            "id": rule.id,
            "version": rule.version,
            **own.pop("rule"),
            "description": rule.sentence,
            "meaning": rule.meaning,
            "units": {node.text: unit_of(node) for node in rule.measures}
            | {rule.measure.text: rule.unit},
            "bands": rule.bands,
            "fired": self.fired,
            "silent": self.silent,
            **own,
        }


@dataclass(frozen=True, repr=False)
class LibraryCards(Tabular):
    """A library with a card for each of its rules."""

    id: int | str  # its number, or the name of its file
    library: Library
    held_out: Performance | None
    cards: list[RuleCard]
    description: str
    credit: str
    parent: int | None = None

    def headline(self) -> str:
        return f"Library {self.id}: {self.library.headline()}"

    def to_frame(self) -> "pd.DataFrame":
        """The library's frame, with each rule's balanced accuracy alone on the held-out data."""
        alone = [c.test.scores.balanced_accuracy if c.test else None for c in self.cards]
        return self.library.to_frame().assign(held_out=alone)  # type: ignore[arg-type]

    def _shown(self) -> "pd.DataFrame":
        return self.library._shown()


def card_of(lineage: Lineage, stored: StoredLibrary, row: VersionRow) -> RuleCard:
    db, rule = lineage.db, rule_of(row)
    entry = next((entry for entry in stored.library.entries if entry.rule == rule), None)
    status = IN_LIBRARY if entry else row.fate
    if not status and (retired := lineage.retirement(row)):
        status = f"taken out in library {retired.id} ({retired.reason})"
    parent = db.get(VersionRow, row.parent_id) if row.parent_id else None
    return RuleCard(
        rule,
        status or "not in the library",
        entry.points if entry else None,
        *measurements(db, rule, stored.session_id),
        reason=row.reason,
        parent=parent.version if parent else None,
        session=row.session_id,
        created=row.created,
    )


@dataclass(frozen=True)
class LibrarySummary:
    """One line of the list of libraries."""

    id: int | str  # a number, or a built-in library's name
    rules: int
    window: Window
    simulated: bool
    held_out: Performance | None
    reason: str  # why it was made; of a built-in library, its description
    active: bool = False
    parent: int | None = None
    session: int | None = None
    created: str | None = None


def stored_libraries(db: Session, family_only: bool = False) -> list[LibrarySummary]:
    lineage = Lineage(db)
    numbers = lineage.family(read_library(db).id) if family_only else lineage.libraries
    active = active_id(db)
    return [
        LibrarySummary(
            id=row.id,
            rules=len(lineage.members[row.id]),
            window=row.settings["window"],
            simulated=row.settings["simulated"],
            held_out=Performance.model_validate(row.held_out) if row.held_out else None,
            reason=row.reason,
            active=row.id == active,
            parent=row.parent_id,
            session=row.session_id,
            created=row.created,
        )
        for row in map(lineage.libraries.__getitem__, numbers)
    ]
