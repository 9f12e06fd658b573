"""How rule versions and libraries descend from each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from sqlmodel import Session, col, select

from svbrd.errors import InputError
from svbrd.rules.rule import Rule
from svbrd.rules_db.libraries import rule_of
from svbrd.rules_db.tables import EntryRow, LibraryRow, VersionRow

_T = TypeVar("_T")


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
        for library_id, version in self.db.exec(
            select(EntryRow.library_id, VersionRow).join(VersionRow)
        ):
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

    def belongs(self, version: VersionRow, library_id: int) -> bool:
        """True if the version comes from a session that the library descends from."""
        return version.session_id in self.sessions(library_id)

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
