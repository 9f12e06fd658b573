"""Taking a library to a new road, from traffic that is known to be human."""

from collections import Counter
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import get_args

import numpy as np
from scipy.special import betaincinv

from svbrd.agent.session_data import source_record
from svbrd.editing.importing import import_library
from svbrd.errors import InputError
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent, warn, working
from svbrd.rules.bundle import LibraryName, locate
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.rule import Library
from svbrd.rules.scoring.experience import bounds_of, home_of, noise_of, rounded
from svbrd.rules.scoring.metrics import leanings, tallies_of
from svbrd.rules.scoring.scorecard import apply, per_vehicle
from svbrd.rules.trust import Local
from svbrd.rules_db.libraries import add_library, find_library, read_library
from svbrd.rules_db.sessions import Role, add_session, read_fingerprints, read_session
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import SessionRow
from svbrd.trajectories.fingerprint import Fingerprint
from svbrd.trajectories.matching import fingerprints_of, recognised
from svbrd.trajectories.signals import SIGNALS
from svbrd.trajectories.source import Data, load
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import cut
from svbrd.wording import counted

_TIE = 1e-4  # points; a vehicle that only equals the threshold is no alarm


@dataclass(frozen=True)
class Calibration:
    library: int  # the new, active one
    classes: tuple[str, str]
    false_alarms: float  # as asked
    interval: tuple[float, float]  # 90%, of the rate that this sample's threshold really gives
    vehicles: int  # that it rests on
    needed: int  # the fewest that this level allows
    advised: int  # enough to keep `interval` within half of the level
    alarms: int  # among `vehicles`
    alarms_before: int
    shift: float  # points added to the base at this site
    unjudged: dict[str, int]  # further vehicles, by reason
    caveats: list[str]  # what is not guaranteed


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
    before, (first, second) = found.library, found.library.classes
    with working(progress, "Calibrating"):
        tracks = _second_class(load(data, before.smoothing, on_disk=True), before)
        windows = cut(tracks, before.window)
        measurer = Measurer(windows)
        own = _experienced(before, Measurer(windows.select(windows.usable)), false_alarms)
        each = apply(own, measurer)
        whole = per_vehicle(each)
        judged = whole.doubt == ""
        unjudged = dict(Counter(whole.doubt[~judged]).most_common())
        count, needed = int(judged.sum()), ceil(1 / false_alarms - 1e-9) - 1
        if count < needed or not own.local:
            others = "".join(f" Not usable, {n:,}: {reason}." for reason, n in unjudged.items())
            raise InputError(
                f"A false alarm rate of {false_alarms * 100:g}% needs at least {needed:,} {second} "
                f"vehicles, and the library can judge {count:,} of these.{others} Give more"
                + (
                    f", or ask for --false-alarms {ceil(100 / (count + 1)) / 100:g}."
                    if count > 3
                    else "."
                )
            )
        # A vehicle's base is the library's, times what its windows are worth; so is a shift.
        unit = per_vehicle(apply(own.changed(base=1.0), measurer)).base[judged]
        scores = np.sort((whole.base + whole.points.sum(axis=0))[judged] / unit)
        rank = ceil((count + 1) * (1 - false_alarms) - 1e-9)
        shift = round(-float(scores[rank - 1]) - _TIE, 6)
        tallies = tallies_of(each.ids.assign(label=second), leanings(each))
        found_here = {"shift": shift, "vehicles": count, "tallies": tallies}
        own = own.changed(local=own.local.model_copy(update=found_here))
        alarms = [int(np.sum(per_vehicle(apply(one, measurer)).said == 1)) for one in (own, before)]
        fingerprints, seen = fingerprints_of(tracks, "vehicle"), recognised(tracks, found.learned)
    reason = f"calibrated to {false_alarms * 100:g}% false alarms on {counted(count, 'vehicle')}"
    above = np.array([alarms[0], count - rank])  # the same, unless vehicles tie at the threshold
    low, high = betaincinv(above + 1, count - above, [0.05, 0.95])
    caveats = [
        f"How many {first} vehicles it finds: no {first} was seen here.",
        f"That most {first} verdicts are right: where {first} is rare, most will be false alarms.",
        "The rate per window, or on other traffic: another road, instrument, weather or length of "
        "track. It is lower if this data held any "
        + f"{first}, and less sure if drivers recur in it.",
    ]
    if seen.any():
        caveats.append("The library learned from some of this data, so the rate may be higher.")
    return Calibration(
        library=_store(db, library, own, reason, fingerprints, data),
        classes=(first, second),
        false_alarms=false_alarms,
        interval=(float(low), float(high)),
        vehicles=count,
        needed=needed,
        advised=ceil((2 * 1.645) ** 2 * (1 - false_alarms) / false_alarms),
        alarms=alarms[0],
        alarms_before=alarms[1],
        shift=shift,
        unjudged=unjudged,
        caveats=caveats,
    )


def _second_class(tracks: Tracks, library: Library) -> Tracks:
    """The tracks without any that their own labels call the first class."""
    first, second = library.classes
    if library.label not in tracks:
        return tracks
    theirs = (tracks.segments[library.label] == first).to_numpy()
    if theirs.all():
        raise InputError(
            f"All of this data is labelled {first}. Give traffic known to be {second}."
        )
    if theirs.any():
        warn(f"Left out {counted(tracks.select(theirs).vehicles, 'vehicle')} labelled {first}.")
    return tracks.select(~theirs) if theirs.any() else tracks


def _experienced(library: Library, usable: Measurer, false_alarms: float) -> Library:
    """The library with experience of these windows as well, and at home among them."""
    if not len(usable.windows):
        return library.changed(local=None)
    here, noise = bounds_of(usable, library), 3 * np.quantile(noise_of(usable.windows), 0.9)
    bounds = {
        text: (min(low, here.get(text, (low,))[0]), max(high, here.get(text, (high,))[-1]))
        for text, (low, high) in library.bounds.items()
    }
    trust, lacking = library.trusted, set(SIGNALS) - set(usable.windows.tracks.signals)
    if trust:  # a verdict that is calibrated without a signal does not need it
        signals = tuple(name for name in trust.signals if name not in lacking)
        trust = trust.model_copy(update={"signals": signals})
    return library.changed(
        bounds=bounds,
        most_noise=library.most_noise and max(library.most_noise, rounded(noise)),
        trust=trust,
        assumed=None,
        local=Local(
            home=home_of(usable.windows.table, usable),
            shift=0,
            false_alarms=false_alarms,
            vehicles=1,
        ),
    )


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
