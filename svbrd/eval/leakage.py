"""Keeping what a finished library learned from out of its evaluation."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from svbrd.agent.session_data import session_tracks
from svbrd.agent.state import Settings
from svbrd.errors import InputError
from svbrd.eval.comparison import Design
from svbrd.eval.folds import Unsupported
from svbrd.eval.results import RuleVersion
from svbrd.eval.rule_methods import LearnedLibrary, refinements
from svbrd.files import AnyPath
from svbrd.rules.bundle import LibraryBundle, LibraryName, locate
from svbrd.rules.rule import rule_number
from svbrd.rules_db.libraries import read_library, rule_of
from svbrd.rules_db.lineage import Lineage, rejected_in, versions_of
from svbrd.rules_db.sessions import read_session
from svbrd.rules_db.store import Store
from svbrd.trajectories.classes import require_classes
from svbrd.trajectories.matching import recognised
from svbrd.trajectories.splits import Split, Unit, groups_of, split_unit
from svbrd.trajectories.table import Tracks
from svbrd.wording import window_name

_NAMED = 8  # recordings that are left out are listed by name up to this many


def stored_library_design(
    tracks: Tracks, found: LibraryBundle, db: AnyPath, library: LibraryName, settings: Settings
) -> tuple[LearnedLibrary, Design, list[str]]:
    """The library at the window asked for, the design to score it in, and notes for the user."""
    own = found.library.changed(window=settings.window or found.library.window)
    split, notes = _unseen_split(tracks, found, db, library)
    if found.learned and own.window != found.library.window:
        notes.append(f"The library's thresholds are for {window_name(found.library.window)}.")
    unit = "vehicle" if split.unit == "vehicle" else split_unit(tracks.segments)
    learned = LearnedLibrary(
        own, refinements(_versions(db, library)), verifications=found.verifications
    )
    return learned, Design([split], own.setup(tracks.simulated), unit, settings.seed), notes


def _unseen_split(
    tracks: Tracks, found: LibraryBundle, db: AnyPath, library: LibraryName
) -> tuple[Split, list[str]]:
    """The split into what the library learned from and what it never saw; and notes."""
    require_classes(tracks, found.library.classes)
    unit: Unit = (
        "vehicle" if found.learned and all(f.vehicle for f in found.learned) else "recording"
    )
    seen = recognised(tracks, found.learned)
    if seen.all():
        raise InputError(
            f"The library learned from every {unit} in this data, so none is left to score it on. "
            "They are known by their motion or their names. Give other recordings, rename new "
            "ones that reuse a name, or use --folds COLUMN."
        )
    count = len(np.unique(groups_of(tracks.segments, unit)[seen]))

    @cache
    def learning() -> Tracks:
        if count >= len(found.learned) > 0:
            return tracks.select(seen)
        advice = "Add it to DATA, or use --folds." if found.learned else "Use --folds."
        try:
            own = _session_data(db, library)
        except InputError as error:
            raise Unsupported(
                f"Baselines learn from the library's own learning data. {error} {advice}"
            ) from error
        return own.select(recognised(own, found.learned))

    notes = []
    if count:
        names = tracks.segments["recording"][seen].unique()
        listed = f" ({', '.join(names)})" if unit == "recording" and count <= _NAMED else ""
        notes.append(f"Not scored: {count:,} {unit}s that the library learned from{listed}.")
    return Split(learning, lambda: tracks.select(~seen), unit, "unseen"), notes


def _versions(db: AnyPath, library: LibraryName) -> Iterator[RuleVersion]:
    """The versions up to each of a stored library's rules, then those that discovery left out."""
    if isinstance(number := locate(library), Path):
        return
    with Store(db).reading() as view:
        stored = read_library(view, number)
        latest = {rule_number(rule.id): rule.version for rule in stored.library.rules}
        for row in rejected_in(view, Lineage(view).sessions(stored.id)):
            latest.setdefault(row.number, row.version)
        for own, last in latest.items():
            for row in versions_of(view, own)[:last]:
                fate = row.fate or ("replaced" if row.version < last else "")
                yield RuleVersion(rule=rule_of(row), reason=row.reason, fate=fate)


def _session_data(db: AnyPath, library: LibraryName) -> Tracks:
    if isinstance(number := locate(library), Path):
        raise InputError("This library does not come with it.")
    with Store(db).reading() as view:
        stored = read_library(view, number)
        session = read_session(view, stored.session_id)
    return session_tracks(session, stored.library.smoothing)
