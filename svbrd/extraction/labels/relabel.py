"""Keeping labels with their vehicles when clips are extracted again.

A track keeps its id if it is the same vehicle's, and otherwise gets one that the clip has never
had. So a label is never on another vehicle, however old the copy that it was typed into, and
whenever a run is killed. Labels of ids that are gone go to the tracks that follow their anchors:
a few of the vehicle's boxes, with their times in the video.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from svbrd.extraction import store
from svbrd.extraction.boxes import edges_of, overlap
from svbrd.extraction.labels.file import editing_labels, labels_path, notes
from svbrd.extraction.store import Clip
from svbrd.files import replacing
from svbrd.trajectories.arrays import Ints
from svbrd.trajectories.readers.labels import known_label
from svbrd.trajectories.readers.labels.matching import (
    RecordingNames,
    SetAsideLabel,
    is_aside,
    said_in,
)
from svbrd.trajectories.readers.labels.table import (
    ClipIds,
    LabelAnchor,
    LabelRow,
    anchor_of,
    clip_names,
    digest,
    loose,
    row_digest,
)

_SAMPLES = 16
_ENOUGH = 3  # samples that must match
_ELSEWHERE = 0.25  # overlap (IoU) below which a track is plainly at another place
_NEAR = 0.3  # s from a box within which a track's place is known
_LEAST_SHARE = 1 / 3  # of a new track's duration that the labelled one must account for
_SAME_SHARE = 2 / 3  # of both tracks' durations that they must share to have one id


class TrackedBoxes:
    """One extraction's tracked boxes, looked up by vehicle and by time."""

    def __init__(self, boxes: pd.DataFrame) -> None:
        self._t, self._edges = boxes["t"].to_numpy(np.float64), edges_of(boxes)
        self._ids = boxes["vehicle"].astype("str").to_numpy()
        self.rows = {str(v): np.asarray(r) for v, r in boxes.groupby(self._ids).indices.items()}
        numbers = np.column_stack([self._t, self._edges]).round(3)
        self.digest = digest(numbers.tobytes() + ",".join(self._ids).encode())

    def track_digest(self, vehicle: str) -> str:
        rows = self.rows[vehicle]
        return digest(self._t[rows].tobytes() + self._edges[rows].tobytes())

    def seconds(self, vehicle: str) -> float:
        return float(np.ptp(self._t[self.rows[vehicle]]))

    def anchor_boxes(self, vehicle: str) -> str:
        """Boxes spread half by time and half by distance, so that a wait takes not all of them."""
        rows = self.rows[vehicle]
        t, edges = self._t[rows], self._edges[rows]
        moved = np.maximum.accumulate(np.abs(edges - edges[0]).sum(axis=1))
        along = (t - t[0]) / max(t[-1] - t[0], 1e-9) + moved / max(moved[-1], 1e-9)
        picked = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _SAMPLES)))
        samples = []
        for row in rows[picked].tolist():
            beside = self._between(self._t[row], self._t[row])
            rival = overlap(self._edges[row], self._edges[beside[beside != row]]).max(initial=0)
            # 1 - IoU is a distance, so a box with this overlap is nearer to the vehicle than to
            # any neighbour, however close the two drive.
            edge_text = " ".join(f"{edge:.0f}" for edge in self._edges[row])
            samples.append(f"{self._t[row]:.2f} {edge_text} {(1 + rival) / 2:.2f}")
        return "|".join(samples)

    def matches(self, anchor: LabelAnchor) -> dict[str, tuple[float, float]]:
        """The tracks that keep to the anchor, each with the first and last time that it does."""
        samples = np.array([sample.split() for sample in anchor.boxes.split("|")], np.float64)
        samples = samples[(samples[:, 3:5] > samples[:, 1:3]).all(axis=1)]
        t, edges, needed = samples[:, 0], samples[:, 1:5], samples[:, 5]
        found = {}
        around = self._between(t.min(initial=np.inf) - _NEAR, t.max(initial=0) + _NEAR)
        for vehicle in np.unique(self._ids[around]):
            own_t, own = self._t[self.rows[vehicle]], self._edges[self.rows[vehicle]]
            seen = np.abs(t[:, None] - own_t).min(axis=1) <= _NEAR
            seen &= (t > own_t[0] - 0.06) & (t < own_t[-1] + 0.06)
            there = np.column_stack([np.interp(t, own_t, edge) for edge in own.T])
            shared = overlap(edges, there)
            same, apart = seen & (shared >= needed), seen & (shared < _ELSEWHERE)
            enough = same.sum() >= max(min(_ENOUGH, len(t)), 1, seen.sum() / 3)
            if enough and 10 * apart.sum() <= same.sum():
                with_it = t[seen & ~apart]
                found[str(vehicle)] = float(with_it.min()), float(with_it.max())
        return found

    def _between(self, start: float, end: float) -> Ints:
        """The rows of that time. Boxes are in order of time."""
        return np.arange(self._t.searchsorted(start), self._t.searchsorted(end, "right"))


class ClipTracks:
    """A clip's tracks as they are on disk, and the ids that it has had."""

    def __init__(self, out: Path, clip: Clip) -> None:
        boxes = store.tracked_boxes(out, clip.name)
        self.name, self.tracked = clip.name, TrackedBoxes(boxes)
        self.rejected = dict(boxes.groupby("vehicle")["rejected"].first().dropna().items())
        self.ids = ClipIds.read(out, clip.name)
        if self.tracked.digest not in self.ids.videos:  # extracted by a version that kept no ids
            last = max(map(int, self.tracked.rows), default=0)
            self.ids = ClipIds(last=last, videos={self.tracked.digest: _video(clip)})
            _write_ids(out, clip.name, self.ids)
        self.video = self.ids.videos[self.tracked.digest]

    def anchor(self, vehicle: str) -> LabelAnchor | None:
        """The anchor of a vehicle of this extraction or of an earlier one."""
        if vehicle not in self.tracked.rows:
            return LabelAnchor.parse(self.ids.anchors.get(vehicle, ""))
        boxes = self.tracked.anchor_boxes(vehicle)
        return LabelAnchor(self.video, self.tracked.digest, row_digest(self.name, vehicle), boxes)

    def put(self, row: LabelRow, vehicle: str, anchor: LabelAnchor | None = None) -> None:
        """Give the row to this vehicle. Its first anchor stays, so that a label cannot drift."""
        anchor = anchor or self.anchor(vehicle)
        assert anchor is not None
        about = (self.video or anchor.video, self.tracked.digest, row_digest(self.name, vehicle))
        row.update(vehicle=vehicle, label=said_in(row), aside="", aside_because="")
        row["anchor"] = str(LabelAnchor(*about, anchor.boxes))


def lasting_ids(out: Path, clip: Clip, tracked: pd.DataFrame) -> dict[int, int]:
    """The id for each of the `tracked` vehicles. Call before any file of the clip is replaced."""
    old, new = _on_disk(out, store.read_clip(out, clip.name)), TrackedBoxes(tracked)
    ids = old.ids if old else ClipIds.read(out, clip.name)
    if labels_path(out).exists():  # no newcomer may get an id that was typed by mistake
        with editing_labels(out, "extraction") as labels:
            for row in _by_clip(out, labels.rows, clip.name).get(clip.name, []):
                known = anchor_of(row, clip.name) or (old and old.anchor(loose(row["vehicle"])))
                if row["vehicle"] and not known:
                    _set_aside(row, f"no boxes were stored for vehicle {row['vehicle']}", None)
    kept = _same_vehicles(old, new, _video(clip)) if old else {}
    unused, numbers = count(ids.last + 1), sorted(map(int, new.rows))
    given = {n: int(kept.get(str(n)) or (next(unused) if ids.last else n)) for n in numbers}
    ids.last = max([ids.last, *given.values()])
    renumbered = TrackedBoxes(tracked.assign(vehicle=tracked["vehicle"].map(given)))
    ids.videos[renumbered.digest] = _video(clip)
    _write_ids(out, clip.name, ids)
    return given


def _same_vehicles(old: ClipTracks, new: TrackedBoxes, video: str) -> dict[str, str]:
    """The old id of each new track that is plainly one old track. It notes the others' anchors."""
    unchanged = {new.track_digest(track): track for track in new.rows}
    kept, claims, claimed = {}, [], Counter[str]()
    for vehicle in old.tracked.rows:
        track = unchanged.get(old.tracked.track_digest(vehicle))
        if track and _same_video(old.video, video):
            kept[track] = vehicle
            continue
        # The anchor from when the id was first given, so that an id cannot drift either.
        anchor = LabelAnchor.parse(old.ids.anchors.setdefault(vehicle, str(old.anchor(vehicle))))
        if anchor and _same_video(anchor.video, video):
            times = [float(sample.split()[0]) for sample in anchor.boxes.split("|")]
            found = new.matches(anchor)
            claimed.update(found.keys())
            for track, (start, end) in found.items() if len(found) == 1 else ():
                if end - start >= _SAME_SHARE * max(times[-1] - times[0], new.seconds(track)):
                    claims.append((track, vehicle))
    return {track: vehicle for track, vehicle in claims if claimed[track] == 1} | kept


def attach_labels(out: Path, names: Collection[str] | None = None) -> list[SetAsideLabel]:
    """Put the labels of these finished clips, or of all, on their vehicles; list those left."""
    if not labels_path(out).exists():
        return []
    with editing_labels(out, "extraction") as labels:
        for name, own in _by_clip(out, labels.rows).items():
            clip = store.read_clip(out, name) if names is None or name in names else None
            if clip and clip.recipe and (tracks := _on_disk(out, clip)):
                _attach(labels.rows, own, tracks)
    left = filter(is_aside, labels.rows)
    return [SetAsideLabel(row["recording"], said_in(row), row["aside_because"]) for row in left]


def _by_clip(out: Path, rows: list[LabelRow], *coming: str) -> dict[str, list[LabelRow]]:
    """The rows that are about one vehicle. One that names no recording gets a row for each."""
    names = RecordingNames((out / f"{n}.tracks.parquet", n) for n in {*clip_names(out), *coming})
    clips = defaultdict(list)
    for row in rows:
        if row["recording"] and (row["vehicle"] or is_aside(row)):
            for _, name in names.named.get(names.form_of(row["recording"]) or "/", ()):
                clips[name].append(row)
    everywhere = [row for row in rows if row["vehicle"] and not row["recording"]]
    for clip in store.read_clips(out) if everywhere else []:
        tracks = _on_disk(out, clip)
        there = {*tracks.tracked.rows, *tracks.ids.anchors} if tracks else set()
        there -= {loose(row["vehicle"]) for row in clips[clip.name] if row["label"]}
        for row in everywhere:
            if loose(row["vehicle"]) in there:
                rows.append(row | {"recording": clip.name, "anchor": ""})
                clips[clip.name].append(rows[-1])
    copied = {loose(row["vehicle"]) for own in clips.values() for row in own}
    for row in everywhere:
        if loose(row["vehicle"]) in copied:
            rows.remove(row)
        else:
            _set_aside(row, f"vehicle {row['vehicle']} was named without a recording", None)
    return clips


def _attach(rows: list[LabelRow], own: list[LabelRow], clip: ClipTracks) -> None:
    held: dict[str, list[LabelRow]] = defaultdict(list)
    claims: dict[str, list[tuple[LabelRow, LabelAnchor, tuple[float, float]]]] = defaultdict(list)
    for row in own:
        vehicle, given = loose(row["vehicle"]), anchor_of(row, clip.name)
        if not (anchor := given or clip.anchor(vehicle)):
            continue
        measured = vehicle in clip.tracked.rows and vehicle not in clip.rejected
        if measured and anchor.tracks in clip.ids.videos:
            held[vehicle].append(row)
            if not given and (said_in(row) or notes(row)):
                clip.put(row, vehicle, anchor)
        elif not _same_video(anchor.video, clip.video):
            _set_aside(row, "the clip's video has changed", anchor)
        else:
            _set_aside(row, "no track follows the vehicle's boxes", anchor)
            for track, span in clip.tracked.matches(anchor).items():
                claims[track].append((row, anchor, span))

    moved: dict[int, list[LabelRow]] = {}
    for vehicle, claimants in claims.items():
        labels = {row["aside"] for row, *_ in claimants} | {row["label"] for row in held[vehicle]}
        doubt = _doubt(clip, vehicle, labels, [span for *_, span in claimants])
        for row, anchor, _ in claimants:
            if doubt:
                row["aside_because"] = doubt
                continue
            pieces, piece = moved.setdefault(id(row), []), dict(row)
            clip.put(piece, vehicle, anchor)
            if not any(_says_the_same(piece, other) for other in held[vehicle]):
                held[vehicle].append(piece)
                pieces.append(piece)
    rows[:] = [new for row in rows for new in moved.get(id(row), [row])]


def _doubt(
    clip: ClipTracks, vehicle: str, labels: set[str], spans: list[tuple[float, float]]
) -> str | None:
    """Why a track that matches these labels' anchors still gets none of them."""
    if vehicle in clip.rejected:
        return f"its track, now {vehicle}, is set aside ({clip.rejected[vehicle]})"
    if len({known_label(text) or text.lower() for text in labels if text}) > 1:
        return f"its track, now {vehicle}, would be {' and '.join(sorted(filter(None, labels)))}"
    covered = reached = 0.0
    for start, end in sorted(spans):
        covered, reached = covered + max(end - max(start, reached), 0), max(end, reached)
    if covered < _LEAST_SHARE * clip.tracked.seconds(vehicle):
        return f"it is only a small part of track {vehicle}, whose rest may be another vehicle"
    return None


def _set_aside(row: LabelRow, reason: str, anchor: LabelAnchor | None) -> None:
    row.update(vehicle="", label="", aside=said_in(row), aside_because=reason)
    row["anchor"] = str(anchor or "")


def _says_the_same(row: LabelRow, other: LabelRow) -> bool:
    return notes(row) == notes(other) and all(row[n] == other[n] for n in ("label", "anchor"))


def _video(clip: Clip) -> str:
    return clip.content[:10] if clip.video else ""


def _same_video(one: str, other: str) -> bool:
    """Boxes that came without a video may be from any."""
    return one == other or not one or not other


def _on_disk(out: Path, clip: Clip | None) -> ClipTracks | None:
    there = clip and (store.folder_of(out, clip.name) / "boxes.parquet").is_file()
    return ClipTracks(out, clip) if clip and there else None


def _write_ids(out: Path, name: str, ids: ClipIds) -> None:
    with replacing(ClipIds.path(out, name)) as scratch:
        scratch.write_text(ids.model_dump_json(), encoding="utf-8")
