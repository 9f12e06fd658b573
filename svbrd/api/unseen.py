"""A finished library under evaluation: what it may be scored on, and what it learned from."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from svbrd.agent.state import Settings
from svbrd.api.classify import checks_in
from svbrd.api.lookup import Which, locate
from svbrd.api.session_data import session_tracks
from svbrd.errors import InputError
from svbrd.eval.comparison import Trial
from svbrd.eval.folds import Part, Unsupported
from svbrd.eval.libraries import Learned, refinements
from svbrd.eval.results import Version
from svbrd.files import AnyPath
from svbrd.rules.rule import Library
from svbrd.rules_db.libraries import read_library, rule_of
from svbrd.rules_db.lineage import Lineage, rejected_in, versions_of
from svbrd.rules_db.portable import Portable, rule_number
from svbrd.rules_db.sessions import read_session
from svbrd.rules_db.store import Store
from svbrd.trajectories.marks import recognised
from svbrd.trajectories.splits import Unit, groups_of, unit_of
from svbrd.trajectories.table import Tracks
from svbrd.wording import window_name

_NAMED = 8  # recordings that are left out are listed by name up to this many


def finished(
    tracks: Tracks, found: Portable, db: AnyPath, library: Which, settings: Settings
) -> tuple[Learned, Trial, list[str]]:
    """The library at the window asked for, the trial to score it in, and notes for the user."""
    own = found.library.model_copy(update={"window": settings.window or found.library.window})
    part, unit, notes = _unseen_part(tracks, found, db, library)
    if found.learned and own.window != found.library.window:
        notes.append(f"The library's thresholds are for {window_name(found.library.window)}.")
    blank = Library(
        **own.model_dump(include={"window", "smoothing", "label", "classes"}),
        simulated=own.simulated or tracks.simulated,
    )
    learned = Learned(own, refinements(_versions(db, library)), checks=checks_in(found))
    return learned, Trial([part], blank, unit, settings.seed), notes


def _unseen_part(
    tracks: Tracks, found: Portable, db: AnyPath, library: Which
) -> tuple[Part, Unit, list[str]]:
    """The test is what the library never saw; baselines learn from what it did."""
    classes = found.library.classes
    if others := sorted(set(tracks.segments["label"]) - set(classes)):
        raise InputError(
            f"The library tells {' from '.join(classes)}, but the data has the label '{others[0]}'."
        )
    unit: Unit = "vehicle" if any(mark.vehicle for mark in found.learned) else "recording"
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
    part = Part("unseen", learning, lambda: tracks.select(~seen))
    return part, "vehicle" if unit == "vehicle" else unit_of(tracks.segments), notes


def _versions(db: AnyPath, library: Which) -> Iterator[Version]:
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
                yield Version(rule=rule_of(row), reason=row.reason, fate=fate)


def _session_data(db: AnyPath, library: Which) -> Tracks:
    if isinstance(number := locate(library), Path):
        raise InputError("This library does not come with it.")
    with Store(db).reading() as view:
        session = read_session(view, read_library(view, number).session_id)
    return session_tracks(session)
