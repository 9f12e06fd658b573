"""What a session learns from, and what it keeps for the test."""

from dataclasses import dataclass

import numpy as np

from svbrd.rules_db.sessions import read_marks
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import SessionRow
from svbrd.trajectories.arrays import Bools
from svbrd.trajectories.marks import named
from svbrd.trajectories.splits import Unit
from svbrd.trajectories.table import Tracks


@dataclass(frozen=True)
class Split:
    """A session's labelled tracks, and which of their segments are kept for the test."""

    tracks: Tracks
    held: Bools
    unit: Unit

    def learning(self) -> Tracks:
        return self.tracks.select(~self.held) if self.held.any() else self.tracks

    def test(self) -> Tracks | None:
        return self.tracks.select(self.held) if self.held.any() else None


def split_of(store: Store, session: SessionRow, tracks: Tracks) -> Split:
    """The split that a session made, on its own labelled tracks."""
    with store.reading() as db:
        marks = read_marks(db, session.id, ["test"])
    held = named(tracks, marks) if marks else np.zeros(len(tracks.lengths), dtype=bool)
    return Split(tracks, held, "vehicle" if session.unit == "vehicle" else "recording")
