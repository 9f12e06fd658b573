"""Reading and adding rule versions, their measurements and libraries, and how they descend."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from sqlmodel import Session, col, func, select

from svbrd.errors import InputError
from svbrd.files import AnyPath
from svbrd.rules.bundle import LibraryBundle, LibraryName, Measurements, locate
from svbrd.rules.library_file import read_library_file
from svbrd.rules.rule import Entry, Library, Rule
from svbrd.rules.scoring.figures import Performance, RuleFigures, Verification
from svbrd.rules_db.sessions import LEARNED, TESTED, read_fingerprints, read_session
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import ActivationRow, EntryRow, LibraryRow, MeasurementRow, VersionRow

_RULE_FIELDS = set(Rule.model_fields) - {"id"}
_T = TypeVar("_T")


@dataclass(frozen=True)
class StoredLibrary:
    """A library as the database holds it."""

    id: int
    session_id: int
    library: Library
    held_out: Performance | None
    parent_id: int | None


def active_id(db: Session) -> int | None:
    latest = select(ActivationRow.library_id).order_by(col(ActivationRow.id).desc())
    return db.exec(latest.limit(1)).first()


def read_library(db: Session, library_id: int | None = None) -> StoredLibrary:
    """The active library, unless another is named."""
    wanted = active_id(db) if library_id is None else library_id
    if wanted is None:
        raise InputError(
            "The database has no library yet. Run 'svbrd discover', with --resume if a session "
            "was interrupted."
        )
    if (row := db.get(LibraryRow, wanted) if abs(wanted) < 2**63 else None) is None:
        raise InputError(f"There is no library {wanted}. 'svbrd libraries' lists them.")
    members = select(EntryRow, VersionRow).join(VersionRow).where(EntryRow.library_id == row.id)
    entries = tuple(
        Entry(rule=rule_of(version), points=tuple(entry.points))
        for entry, version in db.exec(members.order_by(col(EntryRow.position)))
    )
    library = Library.model_validate({**row.settings, "entries": entries})
    held_out = Performance.model_validate(row.held_out) if row.held_out else None
    return StoredLibrary(row.id, row.session_id, library, held_out, row.parent_id)


def add_library(
    db: Session,
    library: Library,
    session_id: int,
    reason: str,
    held_out: Performance | None = None,
    parent_id: int | None = None,
) -> int:
    """Store a library of stored rules and make it the active one."""
    row = LibraryRow(
        session_id=session_id,
        parent_id=parent_id,
        reason=reason,
        settings=library.model_dump(mode="json", exclude={"entries"}),
        held_out=held_out.model_dump(mode="json") if held_out else None,
    )
    db.add(row)
    db.flush()
    for position, entry in enumerate(library.entries):
        version_id = version_row(db, entry.rule).id
        points = list(entry.points)
        db.add(EntryRow(library_id=row.id, position=position, version_id=version_id, points=points))
    db.add(ActivationRow(library_id=row.id))
    return row.id


def rule_of(row: VersionRow) -> Rule:
    return Rule(id=f"R{row.number}", **row.model_dump(include=_RULE_FIELDS))


def version_row(db: Session, rule: Rule) -> VersionRow:
    same = (VersionRow.number == int(rule.id[1:]), VersionRow.version == rule.version)
    return db.exec(select(VersionRow).where(*same)).one()


def next_number(db: Session) -> int:
    return (db.exec(select(func.max(VersionRow.number))).one() or 0) + 1


def add_version(
    db: Session,
    rule: Rule,
    session_id: int,
    reason: str,
    parent: Rule | None = None,
    number: int | None = None,
    fate: str = "",
) -> Rule:
    """Store the next version of the stored rule `parent`, or with none the first of a new rule."""
    source = version_row(db, parent) if parent else None
    number = source.number if source else number or next_number(db)
    latest = db.exec(select(func.max(VersionRow.version)).where(VersionRow.number == number)).one()
    own = rule.model_dump(mode="json", include=_RULE_FIELDS)
    own |= {"number": number, "version": latest + 1 if latest else rule.version}
    parent_id = source.id if source else None
    row = VersionRow(**own, parent_id=parent_id, session_id=session_id, reason=reason, fate=fate)
    db.add(row)
    db.flush()
    return rule_of(row)


def add_measurements(
    db: Session, rule: Rule, *both: Verification | RuleFigures | None, session_id: int | None = None
) -> None:
    """Store a rule's `Verification` on the learning data, or its `RuleFigures` on the test data.

    The learning data is that of `session_id`; by default, of the session that made the version.
    """
    row = version_row(db, rule)
    for one in filter(None, both):
        data = _learning(row, session_id) if isinstance(one, Verification) else "test"
        db.add(MeasurementRow(version_id=row.id, data=data, figures=one.model_dump(mode="json")))


def measurements(db: Session, rule: Rule, session_id: int | None = None) -> Measurements:
    """The latest figures of a stored version: on the learning data, and on the test data."""
    version = version_row(db, rule)
    own = select(MeasurementRow).where(MeasurementRow.version_id == version.id)
    latest = {row.data: row.figures for row in db.exec(own.order_by(col(MeasurementRow.id)))}
    learning = latest.get(_learning(version, session_id), latest.get("learning"))
    return (
        Verification.model_validate(learning) if learning else None,
        RuleFigures.model_validate(latest["test"]) if "test" in latest else None,
    )


def _learning(version: VersionRow, session_id: int | None) -> str:
    own = session_id in (None, version.session_id)
    return "learning" if own else f"learning in session {session_id}"


def find_library(db: AnyPath = "rules.db", library: LibraryName = None) -> LibraryBundle:
    """A library with its figures and the fingerprints of its data. Only a stored one needs `db`."""
    found = locate(library)
    if isinstance(found, Path):
        return read_library_file(found).assuming_trust()
    with Store(db).reading() as view:
        stored = read_library(view, found)
        session = read_session(view, stored.session_id)
        return LibraryBundle(
            stored.library,
            stored.held_out,
            {rule.id: measurements(view, rule, session.id) for rule in stored.library.rules},
            learned=read_fingerprints(view, session.id, LEARNED),
            tested=read_fingerprints(view, session.id, TESTED),
            **session.info.model_dump(include={"seed", "description", "credit"}),
        ).assuming_trust()


@dataclass(frozen=True)
class Lineage:
    """Every library of a database with its rule versions, read once."""

    db: Session

    @cached_property
    def libraries(self) -> dict[int, LibraryRow]:
        """Every library by its id, oldest first."""
        rows = self.db.exec(select(LibraryRow).order_by(col(LibraryRow.id)))
        return {row.id: row for row in rows}

    @cached_property
    def members(self) -> dict[int, dict[int, VersionRow]]:
        """Each library's rule versions, by rule number."""
        members: dict[int, dict[int, VersionRow]] = {number: {} for number in self.libraries}
        entries = select(EntryRow.library_id, VersionRow).join(VersionRow)
        for library_id, version in self.db.exec(entries):
            members[library_id][version.number] = version
        return members

    def ancestors(self, library_id: int) -> list[int]:
        """A library, the one that it was made from, and so on."""
        line = [library_id]
        while (parent := self.libraries[line[-1]].parent_id) is not None:
            line.append(parent)
        return line

    def sessions(self, library_id: int) -> set[int]:
        return {self.libraries[number].session_id for number in self.ancestors(library_id)}

    def family(self, library_id: int) -> list[int]:
        """The libraries that share a session with one of its ancestors, oldest first."""
        sessions = self.sessions(library_id)
        return [row.id for row in self.libraries.values() if row.session_id in sessions]

    def with_same_rules(self, library_id: int, rules: Sequence[Rule]) -> int | None:
        """The nearest library of the family that has exactly these rules, in any version."""
        wanted = sorted(rule.logic for rule in rules)
        for number in [*self.ancestors(library_id), *reversed(self.family(library_id))]:
            own = self.members[number].values()
            if sorted(rule_of(row).logic for row in own) == wanted:
                return number
        return None

    def retirement(self, version: VersionRow) -> LibraryRow | None:
        """The latest library that was made by taking this version's rule out."""
        for row in reversed(self.libraries.values()):
            had = self.members[row.parent_id].get(version.number) if row.parent_id else None
            if had and had.id == version.id and version.number not in self.members[row.id]:
                return row
        return None


def versions_of(db: Session, number: int) -> list[VersionRow]:
    """Every version of a rule, oldest first."""
    own = select(VersionRow).where(VersionRow.number == number).order_by(col(VersionRow.version))
    if not (versions := list(db.exec(own))):
        raise InputError(f"There is no rule R{number}. 'svbrd rules list' shows the rules.")
    return versions


def version_of(rule_id: str, versions: dict[int, _T], version: int) -> _T:
    if version not in versions:
        known = ", ".join(map(str, versions))
        raise InputError(f"{rule_id} has no version {version}. Its versions: {known}.")
    return versions[version]


def rejected_in(db: Session, sessions: set[int]) -> list[VersionRow]:
    """The last version of each hypothesis that these sessions tried and left out."""
    own = select(VersionRow).where(col(VersionRow.session_id).in_(sessions))
    last = {row.number: row for row in db.exec(own.order_by(col(VersionRow.id)))}
    return [row for _, row in sorted(last.items()) if row.fate]
