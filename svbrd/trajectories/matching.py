"""Recognising data again: whole data sets, and recordings that were renamed, cut or degraded.

A group is a recording or a vehicle. It matches a fingerprint if it has enough of its exact anchors,
or of its shapes (see `anchors.py`). A short drive's shape recurs by chance, so it counts only if
the other vehicles of its recording match too.
"""

from collections.abc import Sequence
from hashlib import sha256
from itertools import chain

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.trajectories.anchors import EXACT, SHAPES, Scale, chosen_anchors, found_anchors
from svbrd.trajectories.arrays import Bools, Ints
from svbrd.trajectories.fingerprint import Fingerprint
from svbrd.trajectories.instruments.loggers import rounding_of
from svbrd.trajectories.preparation.kinematics import MOVING
from svbrd.trajectories.signals import RATE, SIGNALS
from svbrd.trajectories.splits import Unit, groups_of
from svbrd.trajectories.table import IDS, Tracks

_BLURS = (1, 27)  # samples; shapes are kept of the speed as it is, and as a smoother leaves it
_FEWEST_HITS = 4
_EXACT_SHARE = 0.1  # of a group's anchors that a copy has; an excerpt has only some of them
_SHAPE_SHARE = 0.27  # of the shapes that a group of its length could have
_AMONG_PASSES = 1.35  # times that share, in a recording of many short passes
_LONG = 40 * RATE  # rows in motion; the shape of a shorter drive may recur by chance
_COMPANY = 0.25  # share of a recording's groups that must match for short drives to count
_SAME_PLACE = 0.8  # s and m/s, between the middles of a track and of its degraded copy
_SAME_SPEED = 0.5  # m/s; two exports of one recording agree this well, however rounded
_COARSE = 0.3  # m/s; shapes do not survive rounding to a larger step
_TOO_COARSE = 0.5  # m/s; beyond this step, even whole recordings are missed
_CLIP = 0.5  # of a usual fingerprint's rows; a shorter group may be a clip of it
_PROBES = 6
_PAIR = ["fingerprint", "group"]
_MOST_PAIRS = 2_000_000


def checksum_of(tracks: Tracks) -> str:
    """A hash of the ids, labels and signals: the same for the same tracks in any format."""
    digest = sha256(tracks.lengths.tobytes())
    digest.update(tracks.segments[IDS].to_csv(index=False, lineterminator="\n").encode())
    for name in ("t", *tracks.signals):
        if name in SIGNALS and SIGNALS[name].kind == "category":
            values = pd.util.hash_pandas_object(tracks.rows[name], index=False).to_numpy()
        else:
            values = np.nan_to_num(tracks.numbers(name) + 0.0, nan=np.inf, copy=False)
        digest.update(values.data)
    return digest.hexdigest()


def fingerprints_of(tracks: Tracks, unit: Unit) -> list[Fingerprint]:
    """A fingerprint for each recording, or for each vehicle."""
    group = groups_of(tracks.segments, unit)
    exact = _by_group(group, chosen_anchors(tracks, group, EXACT))
    shapes = _by_group(group, *(chosen_anchors(tracks, group, SHAPES, blur) for blur in _BLURS))
    middles = _middles(tracks).assign(group=group).groupby("group").head(_PROBES)
    probes: list[list[tuple[str, float, float]]] = [[] for _ in exact]
    names, moving = {}, _moving(tracks, group).tolist()
    for recording, vehicle, t, speed, number in middles.itertuples(index=False):
        names[number] = {"recording": recording, "vehicle": vehicle if unit == "vehicle" else None}
        probes[number] += [(vehicle, t, speed)] if np.isfinite(speed) else []
    sites = tracks.segments["site"].groupby(group).first().dropna().to_dict()
    return [
        Fingerprint(
            **names[i],
            site=sites.get(i),
            anchors=exact[i],
            shapes=shapes[i],
            rows=moving[i],
            probes=probes[i],
        )
        for i in range(len(exact))
    ]


def _by_group(group: Ints, *parts: pd.DataFrame) -> list[list[int]]:
    anchors = pd.concat(parts).drop_duplicates().sort_values(["group", "anchor"])
    ends = np.searchsorted(anchors["group"], np.arange(1, group.max() + 1))
    return [own.tolist() for own in np.split(anchors["anchor"].to_numpy(), ends)]


def _middles(tracks: Tracks) -> pd.DataFrame:
    """The recording, vehicle, time and speed in the middle of each segment."""
    rows = tracks.bounds[:-1] + tracks.lengths // 2
    ids = tracks.segments[["recording", "vehicle"]].astype(str)
    return ids.assign(t=tracks.numbers("t")[rows], speed=tracks.numbers("speed")[rows])


def families(tracks: Tracks, unit: Unit, fingerprints: Sequence[Fingerprint]) -> Ints:
    """A number for each segment, shared by recordings or vehicles that repeat each other's motion.

    `fingerprints` are those of `tracks`.
    """
    from scipy.sparse import coo_array, csgraph

    pairs = _matches(tracks, fingerprints, unit, own=True).to_numpy().T
    links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(fingerprints),) * 2)
    family = csgraph.connected_components(links, directed=False)[1].astype(np.int64)
    return family[groups_of(tracks.segments, unit)]


def recognised(tracks: Tracks, fingerprints: Sequence[Fingerprint]) -> Bools:
    """Which segments belong to a fingerprinted recording or vehicle, by motion or by name."""
    seen = np.zeros(len(tracks.lengths), dtype=bool)
    units: tuple[Unit, ...] = ("recording", "vehicle")
    for unit in units:
        if own := [
            known for known in fingerprints if (known.vehicle is None) == (unit == "recording")
        ]:
            moving = _matches(tracks, own, unit)["group"]
            seen |= np.isin(groups_of(tracks.segments, unit), moving) | _by_name(tracks, own, unit)
    return seen


def excerpts_of(whole: Tracks, tracks: Tracks, unit: Unit) -> Bools:
    """Which segments' recordings or vehicles are found in `whole`, however small a part of it."""
    own, speed = fingerprints_of(tracks, unit), whole.numbers("speed")
    exact = _hits(whole, groups_of(whole.segments, unit), [f.anchors for f in own], EXACT, False)
    found = [*exact["fingerprint"][exact["hits"] >= np.maximum(exact["stored"] / 2, _FEWEST_HITS)]]
    if (step := rounding_of(tracks.numbers("speed"))) > _COARSE:
        whole = Tracks(whole.rows.assign(speed=np.round(speed / step) * step), whole.bounds)
    found += [i for i in _matches(whole, own, unit)["fingerprint"] if own[i].rows >= _LONG]
    return np.isin(groups_of(tracks.segments, unit), found)


def unsettled(tracks: Tracks, fingerprints: Sequence[Fingerprint], seen: Bools, unit: Unit) -> int:
    """How many groups that are not `seen` could still be degraded clips of fingerprinted ones.

    Only `excerpts_of` can tell. Raises `InputError` where fingerprints are known to miss copies.
    """
    if (step := rounding_of(tracks.select(~seen).numbers("speed"))) > _TOO_COARSE:
        raise InputError(f"Speeds in steps of {step:.2g} m/s are too coarse for its fingerprints.")
    group = groups_of(tracks.segments, unit)
    clip = (_moving(tracks, group) < _CLIP * np.median([f.rows for f in fingerprints]))[group]
    count = len(np.unique(group[clip & ~seen]))
    if count and (clip & seen).any():
        exact = recognised(tracks, [f.model_copy(update={"shapes": []}) for f in fingerprints])
        if len(np.unique(group[clip & seen & ~exact])) > 1:  # one may be chance
            raise InputError("It holds degraded clips of that data, and fingerprints miss many.")
    return count


def named_in(tracks: Tracks, fingerprints: Sequence[Fingerprint]) -> Bools:
    """Which segments bear the name of a fingerprinted recording or vehicle."""
    names = {(known.recording, known.vehicle) for known in fingerprints}
    ids = tracks.segments[["recording", "vehicle"]].itertuples(index=False, name=None)
    return np.array([name in names or (name[0], None) in names for name in ids])


def _matches(
    tracks: Tracks, fingerprints: Sequence[Fingerprint], unit: Unit, own: bool = False
) -> pd.DataFrame:
    """Each `fingerprint` and `group` of the same motion. With `own`, no group matches itself."""
    group = groups_of(tracks.segments, unit)
    moving, recording = _moving(tracks, group), np.zeros(group.max() + 1, np.int64)
    recording[group] = groups_of(tracks.segments, "recording")
    known_rows = np.array([known.rows or 1 for known in fingerprints])
    exact = _hits(tracks, group, [known.anchors for known in fingerprints], EXACT, own)
    # An excerpt has fewer anchors. So have the first release's fingerprints, which have no shapes.
    fewest = np.array([_FEWEST_HITS if known.shapes else 2 for known in fingerprints])
    whole = np.maximum(fewest[exact["fingerprint"]], _EXACT_SHARE * exact["stored"])
    part = np.minimum(moving[exact["group"]] / known_rows[exact["fingerprint"]], 1)
    exact = exact[exact["hits"] >= np.maximum(2, whole * part)]

    shaped = _hits(tracks, group, [known.shapes for known in fingerprints], SHAPES, own)
    length = moving[shaped["group"]] / known_rows[shaped["fingerprint"]]  # 1 for a whole copy
    many_passes = np.bincount(group) > np.maximum(moving / _LONG, 9)
    share = _SHAPE_SHARE * np.where(many_passes, _AMONG_PASSES, 1)[shaped["group"]]
    needed = np.maximum(_FEWEST_HITS, share * shaped["stored"] * np.minimum(length, 1))
    alike = shaped[shaped["hits"] >= needed]
    short = moving[alike["group"]] < _LONG
    passes = _in_company(alike[short], recording)
    if unit == "vehicle":  # where the clock tells which vehicle is which, it overrules the shapes
        timed = _on_one_clock(tracks, group, fingerprints, shaped, own)
        passes = pd.concat([passes[~passes["recording"].isin(recording[timed["group"]])], timed])
    pairs = pd.concat(found[_PAIR] for found in (exact, alike[~short], passes))
    if pairs["fingerprint"].nunique() < len(fingerprints) / 2:
        return pairs
    return _with_the_rest(pairs, shaped[np.abs(length - 1) < 0.05])


def _hits(
    tracks: Tracks, group: Ints, anchors: list[list[int]], scales: tuple[Scale, ...], own: bool
) -> pd.DataFrame:
    """For each `fingerprint` and `group`, the `hits` among the `stored` anchors, if any."""
    sizes = np.array([len(known) for known in anchors])
    stored = pd.DataFrame({"fingerprint": np.repeat(np.arange(len(sizes)), sizes)})
    stored["anchor"] = every = np.fromiter(chain(*anchors), np.int64)
    found = found_anchors(tracks, group, scales, every)
    # Motion that very many share, as in simulations, would pair each of them with all the rest.
    shared = (found["anchor"].value_counts() * stored["anchor"].value_counts()).sort_values()
    rare = shared.index[shared.cumsum() <= _MOST_PAIRS + 4 * len(stored)]
    found = found[found["anchor"].isin(rare)].merge(stored, on="anchor")
    found = found[(found["fingerprint"] != found["group"]) | (not own)]
    pairs = found.groupby(_PAIR).size().reset_index(name="hits")
    return pairs.assign(stored=sizes[pairs["fingerprint"]])


def _in_company(alike: pd.DataFrame, recording: Ints) -> pd.DataFrame:
    """Each fingerprint's best match in every recording of which a good part matches."""
    best = alike.assign(recording=recording[alike["group"]]).sort_values("hits")
    best = best.drop_duplicates(["fingerprint", "recording"], keep="last")
    company = best.groupby("recording")["group"].transform("nunique")
    return best[company >= _COMPANY * np.bincount(recording)[best["recording"]]]


def _with_the_rest(pairs: pd.DataFrame, same_length: pd.DataFrame) -> pd.DataFrame:
    """Where most of what is known has turned up, so has the rest: one hit fewer will do for it."""
    rest = same_length[same_length["hits"] >= _FEWEST_HITS - 1]
    for column in _PAIR:
        rest = rest[~rest[column].isin(pairs[column])]
    return pd.concat([pairs, rest.sort_values("hits").groupby("fingerprint").tail(1)[_PAIR]])


def _moving(tracks: Tracks, group: Ints) -> Ints:
    """Each group's rows in motion."""
    rows = np.add.reduceat(tracks.numbers("speed") > MOVING, tracks.bounds[:-1], dtype=np.int64)
    return np.bincount(group, rows).astype(np.int64)


def _on_one_clock(
    tracks: Tracks, group: Ints, fingerprints: Sequence[Fingerprint], alike: pd.DataFrame, own: bool
) -> pd.DataFrame:
    """Vehicles at a known one's time and speed, in recordings whose clock `alike` ties to its."""
    probes = pd.DataFrame(
        [(i, f.recording, *f.probes[0][1:]) for i, f in enumerate(fingerprints) if f.probes],
        columns=["fingerprint", "known", "then", "was"],
    ).astype({"fingerprint": int, "then": float, "was": float})
    middles = _middles(tracks).assign(group=group).drop_duplicates("group").dropna()
    votes = alike.merge(probes).merge(middles)
    votes = votes[(votes["known"] != votes["recording"]) | (not own)]
    shift, link = votes["t"] - votes["then"], ["known", "recording"]
    shifts = shift.groupby([*(votes[name] for name in link), shift.round().rename("second")])
    tied = shifts.agg(["size", "median"]).reset_index().query("size >= 3").sort_values("size")
    due = probes.merge(tied.drop_duplicates(link, keep="last"))
    due["t"] = due["then"] + due["median"]
    span = middles.groupby("recording")["t"].agg(["min", "max"]).loc[due["recording"]].to_numpy()
    due = due[(due["t"] >= span[:, 0] - 1) & (due["t"] <= span[:, 1] + 1)]
    near = pd.concat(due.assign(tick=due["t"] // 1 + step) for step in (-1, 0, 1))
    near = near.merge(middles.assign(tick=middles["t"] // 1), on=["recording", "tick"])
    near["off"] = np.hypot(near["t_x"] - near["t_y"], near["was"] - near["speed"])
    near = near[near["off"] <= _SAME_PLACE].sort_values("off")
    near = near.drop_duplicates(["fingerprint", "recording"])
    # Three votes can be chance. A copy has most of the known vehicles of its time.
    share = near.groupby(link).size() / due.groupby(link).size()
    copied = share[(share >= 0.6) & (near.groupby(link).size().reindex(share.index) >= 8)]
    return pd.merge(near, copied.index.to_frame(index=False))


def _by_name(tracks: Tracks, fingerprints: Sequence[Fingerprint], unit: Unit) -> Bools:
    """A name counts, unless it is at another site, or its vehicles drove otherwise at the time."""
    key = ["recording", "vehicle"] if unit == "vehicle" else ["recording"]
    segments = tracks.segments[["recording", "vehicle"]].astype(str)
    segments = segments.assign(start=tracks.segments["t"], segment=np.arange(len(segments)))
    probes = pd.DataFrame(
        [(known.recording, *probe) for known in fingerprints for probe in known.probes],
        columns=["recording", "vehicle", "t", "speed"],
    ).merge(segments, on=["recording", "vehicle"])
    step = np.rint((probes["t"] - probes["start"]).to_numpy(float) * RATE).astype(np.int64)
    inside = (step >= 0) & (step < tracks.lengths[probes["segment"]])
    probes = probes[inside]
    speed = tracks.numbers("speed")[tracks.bounds[probes["segment"]] + step[inside]]
    probes = probes.assign(differs=(probes["speed"] - speed).abs() > _SAME_SPEED)
    differing = probes.groupby(key)["differs"].mean().reset_index().query("differs >= 0.5")
    others = set(differing[key].itertuples(index=False, name=None))
    ids = tracks.segments[["recording", "site"]].dropna()
    site = dict(ids.itertuples(index=False, name=None))
    same = [m for m in fingerprints if not m.site or site.get(m.recording, m.site) == m.site]
    return named_in(tracks, [m for m in same if (m.recording, m.vehicle)[: len(key)] not in others])
