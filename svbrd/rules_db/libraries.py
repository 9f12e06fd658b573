"""Reading and adding rule versions, their measurements, and libraries."""

from dataclasses import dataclass
from pathlib import Path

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
    activate(db, row.id)
    return row.id


def activate(db: Session, library_id: int) -> None:
    db.add(ActivationRow(library_id=library_id))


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
    row = VersionRow(
        **{
            **rule.model_dump(mode="json", include=_RULE_FIELDS),
            "version": latest + 1 if latest else rule.version,
        },
        number=number,
        parent_id=source.id if source else None,
        session_id=session_id,
        reason=reason,
        fate=fate,
    )
    db.add(row)
    db.flush()
    return rule_of(row)


def add_measurement(
    db: Session, rule: Rule, figures: Verification | RuleFigures, session_id: int | None = None
) -> None:
    """Store a rule's `Verification` on the learning data, or its `RuleFigures` on the test data.

    The learning data is that of `session_id`; by default, of the session that made the version.
    """
    version = version_row(db, rule)
    data = _learning(version, session_id) if isinstance(figures, Verification) else "test"
    db.add(
        MeasurementRow(version_id=version.id, data=data, figures=figures.model_dump(mode="json"))
    )


def add_measurements(db: Session, rule: Rule, both: Measurements) -> None:
    for figures in both:
        if figures:
            add_measurement(db, rule, figures)


def measurements(db: Session, rule: Rule, session_id: int | None = None) -> Measurements:
    """The latest figures of a stored version: on the learning data, and on the test data."""
    return version_measurements(db, version_row(db, rule), session_id)


def version_measurements(
    db: Session, version: VersionRow, session_id: int | None = None
) -> Measurements:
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
