"""Bringing two classes to the same instrument, signals and length of track, site by site."""

from dataclasses import dataclass, field, replace

import numpy as np

from svbrd.trajectories.arrays import Ints, firsts_of
from svbrd.trajectories.instruments import derived, loggers, origin, quality
from svbrd.trajectories.instruments.lengths import matched_spans, pieces_of
from svbrd.trajectories.instruments.site import FOLLOWING, NOISIER, ROUNDED, Change, Site
from svbrd.trajectories.preparation.kinematics import following, own_motion
from svbrd.trajectories.signals import NOISE_COLUMNS, RATE, SMOOTHING, Window
from svbrd.trajectories.splits import numbered, some_vehicles
from svbrd.trajectories.table import Tracks, join

NO_SITE_HAS_BOTH = "no site has both classes, so a difference may be the site's or its instrument's"
LEAST_SITES = 3  # with one class each, for what they share to be more than an instrument
_FROM = {
    "speed": ("accel", "jerk"),
    "leader_speed": ("leader_accel", "rel_speed", "inverse_ttc"),
    "gap": ("headway", "inverse_ttc"),
}
_PLANAR = ["lateral_offset", "lateral_speed", "lateral_accel", "lane_change", "turn", "heading"]
_PLANAR += ["vx", "vy", "ax", "ay"]
_PLACED = ("gap", "leader_speed", "density", "stop_line_distance")  # by a position along the road
_ONE_INSTRUMENT = "If one instrument did measure both, pass --same-instrument"
_LEFT_OUT = "so the other class's is left out"
_BLURRED_ENDS = 3.0  # s
# What matching leaves. Noise can hide a light blur. A filter that keeps up with a steady change,
# such as Kalman's, amplifies the frequencies just below those that it takes.
_OF_NOISE, _OF_FILTER = 0.2, 0.35
_RARELY = 0.2  # a class that has a signal this much less often than the other was not measured


@dataclass(frozen=True, eq=False)
class Alike:
    """Tracks in which no instrument tells the classes of a site apart."""

    tracks: Tracks  # the very tracks that were given, if nothing had to change
    changes: list[str] = field(default_factory=list)  # a sentence for each
    problem: str | None = None  # why no difference between the classes can be trusted
    unchecked: str = ""  # a sentence on the faults that this data could not show
    noised: bool = False  # whether noise was matched
    filtered: bool = False  # and whether a filter was

    @property
    def remnant(self) -> float:
        """The share by which the classes' changes of speed may still differ."""
        return max(_OF_NOISE * self.noised, _OF_FILTER * self.filtered)


def measured_alike(
    tracks: Tracks,
    window: Window,
    smoothing: float = SMOOTHING,
    seed: int = 0,
    same_instrument: bool = False,
) -> Alike:
    """Labelled tracks, with each class as the worse of its site's instruments would have seen it.

    A site with one class stays as it is. One whose classes cannot be matched is left out. With
    `same_instrument`, all that could be driving is taken for driving.
    """
    ids = tracks.segments
    place, label = numbered(ids, "site"), ids["label"].cat.codes.to_numpy()
    mixed = [p for p in np.unique(place) if len(np.unique(label[place == p])) == 2]
    parts, changes, failures, unchecked = [], [], [], ""
    noised = filtered = False
    untouched = np.ones(len(place), dtype=bool)
    for number in mixed:
        segments = np.flatnonzero(place == number)
        sample = some_vehicles(tracks, segments, seed)
        site = Site(tracks, sample, smoothing, seed)
        matched, done, left = _matched(site, window, same_instrument)
        unchecked = unchecked or ("" if same_instrument or left else quality.unchecked(site))
        name = ids["site"].iloc[segments[0]]
        at = f"At {name}, " if isinstance(name, str) and place.any() else ""
        untouched[segments] = not done
        if left:
            why = f"the classes' instruments differ and cannot be matched ({at}{left})"
            failures.append(why if same_instrument else f"{why}. {_ONE_INSTRUMENT}")
            changes.append(f"{at}the instruments cannot be matched, so that site is left out.")
        elif done:
            parts.append(matched)
            noised, filtered = noised or site.noised, filtered or site.sharp is not None
            done += ["a sample of the vehicles stands for them all"] * (len(sample) < len(segments))
            changes += [f"{at}{sentence}." for sentence in done]
    if len(mixed) == len(failures) and place.max() + 1 - len(failures) < LEAST_SITES:
        return Alike(tracks, problem=failures[0] if failures else NO_SITE_HAS_BOTH)
    if not changes:
        return Alike(tracks, unchecked=unchecked)
    whole = join([tracks.select(untouched), *parts] if untouched.any() else parts, on_disk=True)
    whole = replace(whole, dropped=tracks.dropped, lost=tracks.lost)
    return Alike(whole, changes, unchecked=unchecked, noised=noised, filtered=filtered)


def _matched(site: Site, window: Window, same_instrument: bool) -> tuple[Tracks, list[str], str]:
    """A site's tracks made alike, what was done to them, and any difference that remains."""
    absent = _measured_in_one_class(site)
    gone = {name for lacking in absent for name in (lacking, *_FROM.get(lacking, ()))}
    if shift := None if same_instrument else origin.shifted_positions(site):
        gone |= {*_PLACED, *_FROM["gap"], *_FROM["leader_speed"]}
    from_gap = derived.leader_speed_from_gap(site) if "gap" not in gone else []
    for name in (*gone, *(["leader_speed"] if from_gap else [])):
        site.signals.pop(name, None)
    changes = (
        [Change(from_gap[0], "leader_speed", "comes from the gap")] if len(from_gap) == 1 else []
    )
    site.unmatched = loggers.seldom_updated(site)
    changes += derived.match_smoothing(site)
    changes += loggers.match_logging(site)
    left = [] if same_instrument else quality.match_quality(site, changes)
    changes += loggers.match_holes(site)
    changes += () if same_instrument else origin.match_gap_origin(site)
    changes = changes or derived.measured_acceleration(site)
    tracks = _rederived(site, bool(from_gap)) if changes else site.tracks
    # Noise or rounding that came from the positions would show in them.
    moved = "lateral_accel" in tracks and {c.fault for c in changes} - {NOISIER, ROUNDED}
    changes += [
        Change(1 - side, name, "is missing", "", _LEFT_OUT) for name, side in absent.items()
    ]
    changes += [shift] if shift else []
    done = [f"{site.names[c.side]} {c.signal} {c.fault}{c.size}, {c.remedy}" for c in changes]
    if site.positions_differ or moved:
        gone |= set(_PLANAR)
        done.append("positions may be measured differently, so lateral signals are left out")
    if from_gap and site.sharp is not None:  # it is what is left of two signals that nearly cancel
        gone |= {"leader_speed", *_FROM["leader_speed"]}
        done.append("leader_speed cannot be derived alike from filtered signals, so it is left out")
    spans = matched_spans(site, window)
    if spans or tracks is not site.tracks:
        starts, lengths = spans[:2] if spans else (tracks.bounds[:-1], tracks.lengths)
        ends = site.smoothing if site.sharp is None else _BLURRED_ENDS
        tracks = pieces_of(tracks, *_trimmed(starts, lengths, window, ends))
    tracks = replace(tracks, rows=tracks.rows.drop(columns=list(gone), errors="ignore"))
    remains = next((f"{site.names[c.side]} {c.signal} {c.fault}" for c in left), site.unmatched)
    return tracks, [*done, *(spans[2:] if spans else ())], remains


def _trimmed(starts: Ints, lengths: Ints, window: Window, seconds: float) -> tuple[Ints, Ints]:
    """Spans without their ends, on which each way of smoothing leaves its own mark."""
    trim = np.minimum(round(seconds * RATE), lengths // 5)
    spare = lengths - (0 if window == "pass" else round(window * RATE / 2))
    trim = np.where(spare >= 2 * trim, trim, 0)  # or it would be too short to learn from
    return starts + trim, lengths - 2 * trim


def _measured_in_one_class(site: Site) -> dict[str, int]:
    """The signals that one class has and the other lacks, with the side that has each."""
    found, starts = {}, site.tracks.bounds[:-1]
    for name in site.tracks.signals:
        has = np.logical_or.reduceat(site.tracks.rows[name].notna().to_numpy(), starts)
        shares = np.bincount(site.side, has) / np.bincount(site.side)
        if name in FOLLOWING and shares.min() >= _RARELY * shares.max():  # but only in scraps?
            whole = ~np.isnan(site.pieces(name)).any(axis=1)
            counts = np.bincount(site.piece_side, minlength=2)
            shares = np.bincount(site.piece_side, whole, 2) / counts if counts.min() > 9 else shares
        if shares.min() < _RARELY * shares.max():
            found[name] = int(shares.argmax())
    follow = {name for lacking in found for name in _FROM.get(lacking, ())}
    return {name: side for name, side in found.items() if name not in follow}


def _rederived(site: Site, leader_from_gap: bool) -> Tracks:
    """The site's tracks, with all that follows from the matched signals derived from them anew."""
    old, first = site.tracks.rows, firsts_of(site.tracks.bounds)
    stale = [name for name in FOLLOWING if name in site.signals or leader_from_gap]
    stale += [name for source in stale for name in _FROM[source]]
    rows = old.drop(columns=[*stale, "x", "y", "vx", "vy", "ax", "ay"], errors="ignore")
    rows = rows.assign(**site.signals)
    for name in rows.columns.intersection(list(NOISE_COLUMNS)):  # so that both are as well trusted
        own = rows[name].to_numpy()
        typical = np.array([np.median(np.nan_to_num(own[site.rows(s)])) for s in (0, 1)])
        lacking = np.sqrt((typical**2).max() - typical**2)
        rows[name] = np.hypot(own, np.repeat(lacking[site.side], site.tracks.lengths))
    rows = following(own_motion(rows, first, site.smoothing), first, site.smoothing)
    rows = rows.assign(**{name: old[name] for name in ("x", "y") if name in old})
    return replace(site.tracks, rows=rows[[name for name in old if name in rows]])
