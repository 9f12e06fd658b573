"""Taking a library to a new road, from traffic that is known to be human."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

from svbrd.agent.session_data import source_record
from svbrd.editing.importing import import_library
from svbrd.errors import InputError
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent, working
from svbrd.rules.bundle import LibraryName, locate
from svbrd.rules.rule import Library
from svbrd.rules.scoring.calibration import Calibration, calibrated, second_class
from svbrd.rules_db.libraries import add_library, find_library, read_library
from svbrd.rules_db.sessions import Role, add_session, read_fingerprints, read_session
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import SessionRow
from svbrd.trajectories.fingerprint import Fingerprint
from svbrd.trajectories.matching import fingerprints_of, recognised
from svbrd.trajectories.source import Data, load
from svbrd.wording import counted


def calibrate(
    data: Data,
    *,
    db: AnyPath = "rules.db",
    library: LibraryName = None,
    false_alarms: float = 0.05,
    progress: Progress = silent,
) -> Calibration:
    """Store and activate a library that calls at most `false_alarms` of such vehicles AV.

    `data` is local traffic of the library's second class: human drivers. The rules and their points
    stay. The threshold is split conformal, over vehicles. `db` may be new.
    """
    if not 0 < false_alarms <= 0.5:
        raise InputError(f"--false-alarms is a share above 0 and up to 0.5, not {false_alarms:g}.")
    found = find_library(db, library)
    with working(progress, "Calibrating"):
        tracks = second_class(load(data, found.library.smoothing, on_disk=True), found.library)
        own, done = calibrated(found.library, tracks, false_alarms)
        if recognised(tracks, found.learned).any():
            done.caveats.append(
                "The library learned from some of this data, so the rate may be higher."
            )
        used = fingerprints_of(tracks, "vehicle")
    reason = (
        f"calibrated to {false_alarms * 100:g}% false alarms on {counted(done.vehicles, 'vehicle')}"
    )
    return replace(done, library=_store(db, library, own, reason, used, data))


def _store(
    db: AnyPath,
    name: LibraryName,
    library: Library,
    reason: str,
    seen: list[Fingerprint],
    data: Data,
) -> int:
    """Store it in a session that keeps its parent's data for edits, and bars `seen` from tests."""
    source = locate(name)
    number = import_library(source, db=db).library if isinstance(source, Path) else source
    with Store(db).writing() as change:
        parent = read_library(change, number)
        earlier = read_session(change, parent.session_id)
        split = {role: read_fingerprints(change, earlier.id, [role]) for role in get_args(Role)}
        split["inherited"] += seen
        kept = earlier.model_dump(include={"settings", "source", "checksum", "unit"})
        kept["settings"]["calibrated_on"] = source_record(data).get("paths", [])
        row = SessionRow(kind="calibration", status="finished", note=reason, **kept)
        library = library.with_rules(parent.library.rules)
        return add_library(
            change, library, add_session(change, row, split).id, reason, None, parent.id
        )
