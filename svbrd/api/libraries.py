"""Listing libraries, and switching to one."""

from pathlib import Path

from svbrd.editing.importing import import_library
from svbrd.files import AnyPath
from svbrd.rules.bundle import built_ins, locate
from svbrd.rules.library_file import read_library_file
from svbrd.rules_db.cards import LibrarySummary, stored_libraries
from svbrd.rules_db.libraries import read_library
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import ActivationRow


def list_libraries(db: AnyPath = "rules.db") -> list[LibrarySummary]:
    """The database's libraries, if it exists, oldest first; then the built-in ones."""
    listed = []
    if Path(db).exists():
        with Store(db).reading() as view:
            listed = stored_libraries(view)
    for name, path in built_ins().items():
        file = read_library_file(path)
        own = file.library
        about = len(own.rules), own.window, own.simulated, file.held_out, file.description
        listed.append(LibrarySummary(name, *about))
    return listed


def switch_library(library: int | str, *, db: AnyPath = "rules.db") -> int:
    """Make a stored library the active one, exactly as it was; any other is imported first."""
    if isinstance(found := locate(library), Path):
        return import_library(found, db=db).library
    with Store(db).writing() as change:
        number = read_library(change, found).id
        change.add(ActivationRow(library_id=number))
    return number
