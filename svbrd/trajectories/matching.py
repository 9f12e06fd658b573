"""Recognising data again: whole data sets, and recordings that were renamed, cut or converted."""

from collections.abc import Sequence
from hashlib import sha256

import numpy as np
import pandas as pd

from svbrd.trajectories.arrays import Bools, Ints, ranges
from svbrd.trajectories.fingerprint import Fingerprint
from svbrd.trajectories.signals import RATE, SIGNALS
from svbrd.trajectories.splits import Unit, groups_of
from svbrd.trajectories.table import IDS, Tracks

_SPAN = 3 * RATE  # samples of speed behind one anchor
_ANCHORS = 48  # at most, for one group
_ROWS_AN_ANCHOR = 25
_MATCHING_SHARE = 0.1  # of a group's anchors; an excerpt has only some of them
_PROBES = 6
_SAME_SPEED = 0.3  # m/s; two exports of one recording agree this well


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
    anchors = _anchors(tracks, group)
    # Motion that two vehicles share exactly, as simulated ones can, identifies neither.
    anchors = anchors.drop_duplicates("anchor", keep=False).sort_values(["group", "anchor"])
    wanted = np.clip(np.bincount(group, tracks.lengths) // _ROWS_AN_ANCHOR, 4, _ANCHORS)
    anchors = anchors[anchors.groupby("group").cumcount() < wanted[anchors["group"]]]
    ends = np.searchsorted(anchors["group"], np.arange(1, len(wanted)))

    middle = tracks.rows.iloc[tracks.bounds[:-1] + tracks.lengths // 2].assign(group=group)
    middle = middle.groupby("group").head(_PROBES)
    probes: list[list[tuple[str, float, float]]] = [[] for _ in wanted]
    names = {}
    for number, recording, vehicle, t, speed in zip(
        *(middle[name] for name in ("group", "recording", "vehicle", "t", "speed")), strict=True
    ):
        names[number] = recording, vehicle if unit == "vehicle" else None
        probes[number] += [(vehicle, t, speed)] if np.isfinite(speed) else []
    return [
        Fingerprint(
            recording=names[i][0], vehicle=names[i][1], anchors=own.tolist(), probes=probes[i]
        )
        for i, own in enumerate(np.split(anchors["anchor"].to_numpy(), ends))
    ]


def recognised(tracks: Tracks, fingerprints: Sequence[Fingerprint]) -> Bools:
    """Which segments belong to a fingerprinted recording or vehicle, by motion or by name."""
    seen = np.zeros(len(tracks.lengths), dtype=bool)
    units: tuple[Unit, ...] = ("recording", "vehicle")
    for unit in units:
        if own := [
            known for known in fingerprints if (known.vehicle is None) == (unit == "recording")
        ]:
            seen |= _by_motion(tracks, own, unit) | _by_name(tracks, own, unit)
    return seen


def named_in(tracks: Tracks, fingerprints: Sequence[Fingerprint]) -> Bools:
    """Which segments bear the name of a fingerprinted recording or vehicle."""
    names = {(known.recording, known.vehicle) for known in fingerprints}
    ids = tracks.segments[["recording", "vehicle"]].itertuples(index=False, name=None)
    return np.array([name in names or (name[0], None) in names for name in ids])


def _anchors(tracks: Tracks, group: Ints) -> pd.DataFrame:
    """A hash of each three seconds of changing speed, with its group."""
    count = np.maximum(tracks.lengths - _SPAN, 0)
    rows = ranges(tracks.bounds[:-1], count)
    millimetres = np.rint(np.nan_to_num(tracks.numbers("speed")) * 1000).astype(np.uint64)
    anchor, changing = np.zeros(len(rows), dtype=np.uint64), np.zeros(len(rows), dtype=np.int8)
    previous = millimetres[rows]
    for step in range(0, _SPAN + 1, 5):
        speed = millimetres[rows + step]
        anchor = (anchor ^ speed ^ (anchor >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
        changing += speed != previous
        previous = speed
    # 53 bits, so that any reader of JSON keeps an anchor exact.
    table = {"group": np.repeat(group, count), "anchor": (anchor >> np.uint64(11)).astype(np.int64)}
    return pd.DataFrame(table)[changing >= 4]


def _by_motion(tracks: Tracks, fingerprints: Sequence[Fingerprint], unit: Unit) -> Bools:
    group = groups_of(tracks.segments, unit)
    sizes = np.array([len(known.anchors) for known in fingerprints])
    stored = pd.DataFrame(
        {
            "fingerprint": np.repeat(np.arange(len(fingerprints)), sizes),
            "anchor": np.array(
                [anchor for known in fingerprints for anchor in known.anchors], np.int64
            ),
        }
    )
    found = _anchors(tracks, group)
    found = found[found["anchor"].isin(stored["anchor"])].drop_duplicates()
    found = found.merge(stored, on="anchor")
    hits = found.groupby(["fingerprint", "group"])["anchor"].transform("size")
    matched = found[hits >= np.maximum(2, _MATCHING_SHARE * sizes[found["fingerprint"]])]
    return np.isin(group, matched["group"])


def _by_name(tracks: Tracks, fingerprints: Sequence[Fingerprint], unit: Unit) -> Bools:
    """A name counts, unless the same vehicles plainly drive otherwise at the same times."""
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
    return named_in(
        tracks, [m for m in fingerprints if (m.recording, m.vehicle)[: len(key)] not in others]
    )
