"""Keeping labels with their vehicles when clips are extracted again.

Before a clip's files are replaced, its labels are taken off their ids; once it is finished, they
go to the tracks that match their anchors. A run that is killed in between leaves them aside, where
nothing reads them, until the next `extract` or `label`.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from svbrd.extraction import store
from svbrd.extraction.labels.anchors import LabelAnchor, TrackedBoxes, digest
from svbrd.extraction.labels.file import LabelRow, editing_rows, labels_path, notes
from svbrd.extraction.store import Clip
from svbrd.trajectories.readers.labels import known_label

_UNFINISHED = "its clip's extraction has not finished"
_LEAST_SHARE = 1 / 3  # of a new track's duration that the labelled one must account for


@dataclass(frozen=True)
class SetAsideLabel:
    """A label that is kept in `labels.csv` but is on no vehicle."""

    recording: str
    label: str
    reason: str


class ClipTracks:
    """A clip's tracks as they are on disk."""

    def __init__(self, out: Path, clip: Clip) -> None:
        self.name, self.video = clip.name, clip.content[:10] if clip.video else ""
        self.boxes = store.tracked_boxes(out, clip.name)
        self.tracked = TrackedBoxes(self.boxes)
        self.rejected = dict(self.boxes.groupby("vehicle")["rejected"].first().dropna().items())

    def put(self, row: LabelRow, vehicle: str, anchor: LabelAnchor | None = None) -> None:
        """Give the row to this vehicle. Its first anchor stays, so that a label cannot drift."""
        boxes = anchor.boxes if anchor else self.tracked.anchor_boxes(vehicle)
        video = self.video or (anchor.video if anchor else "")
        stamp = LabelAnchor(video, self.tracked.digest, _row_digest(self.name, vehicle), boxes)
        label = row["label"] or row["aside"]
        row.update(vehicle=vehicle, label=label, aside="", aside_because="", anchor=str(stamp))


def set_labels_aside(out: Path, name: str, tracked: pd.DataFrame) -> None:
    """Call before any file of the clip is replaced by those of the `tracked` boxes."""
    if not labels_path(out).exists():
        return
    with editing_rows(out) as rows:
        own = _by_clip(out, rows).get(name, [])
        if not own:
            return
        coming = TrackedBoxes(tracked).digest
        if clip := _finished(out, name):
            _anchor_typed(own, clip)
        for row in own:
            anchor = _anchor_of(row, name)
            if row["vehicle"] and not anchor:
                _set_aside(row, f"no boxes were stored for vehicle {row['vehicle']}")
                row["anchor"] = ""
            elif row["vehicle"] and anchor and anchor.tracks != coming:
                _set_aside(row, _UNFINISHED)


def attach_labels(out: Path, names: Collection[str] | None = None) -> list[SetAsideLabel]:
    """Put the labels of these finished clips, or of all, on their vehicles; list those left."""
    if not labels_path(out).exists():
        return []
    with editing_rows(out) as rows:
        for name, own in _by_clip(out, rows).items():
            if (names is None or name in names) and (clip := _finished(out, name)):
                _attach(rows, own, clip)
        return labels_aside(rows)


def labels_aside(rows: Sequence[LabelRow]) -> list[SetAsideLabel]:
    return [
        SetAsideLabel(r["recording"], r["aside"], r["aside_because"]) for r in rows if _is_aside(r)
    ]


def aside_summary(aside: Sequence[SetAsideLabel]) -> str:
    many, label = len(aside) > 1, aside[0].label or "a note"
    return (
        f"{len(aside):,} label{'s are' if many else ' is'} on no vehicle, and kept in the 'aside' "
        f"column of labels.csv. {'The first' if many else 'It'} is {label} in "
        f"{aside[0].recording}: {aside[0].reason}."
    )


def recording_of(out: Path, row: LabelRow) -> str:
    """The clip's name, if the row has the longer forms that readers accept: `out/clip.parquet`."""
    *folders, name = row["recording"].split("/")
    if folders and tuple(folders) != out.absolute().parts[-len(folders) :]:
        return row["recording"]
    return name.removesuffix(".parquet")


def _by_clip(out: Path, rows: list[LabelRow]) -> dict[str, list[LabelRow]]:
    """The rows that are about one vehicle. One that names no recording gets a row for each."""
    clips = defaultdict(list)
    for row in rows:
        if row["recording"] and (row["vehicle"] or _is_aside(row)):
            clips[recording_of(out, row)].append(row)
    everywhere = [row for row in rows if row["vehicle"] and not row["recording"]]
    for clip in store.read_clips(out) if everywhere else []:
        there = tracks.tracked.rows if (tracks := _finished(out, clip.name)) else {}
        named = {row["vehicle"] for row in clips[clip.name] if row["label"]}
        for row in everywhere:
            if row["vehicle"] in there and row["vehicle"] not in named:
                rows.append(row | {"recording": clip.name, "anchor": ""})
                clips[clip.name].append(rows[-1])
    copied = {row["vehicle"] for own in clips.values() for row in own}
    for row in everywhere:
        if row["vehicle"] in copied:
            rows.remove(row)
        else:
            _set_aside(row, f"vehicle {row['vehicle']} was named without a recording")
    return clips


def _attach(rows: list[LabelRow], own: list[LabelRow], clip: ClipTracks) -> None:
    _anchor_typed(own, clip)
    held: dict[str, list[LabelRow]] = defaultdict(list)
    claims: dict[str, list[tuple[LabelRow, LabelAnchor, tuple[float, float]]]] = defaultdict(list)
    for row in own:
        anchor = _anchor_of(row, clip.name)
        if row["vehicle"] and (not anchor or anchor.tracks == clip.tracked.digest):
            held[row["vehicle"]].append(row)
        elif anchor and anchor.video and clip.video and anchor.video != clip.video:
            _set_aside(row, "the clip's video has changed")
        elif anchor:
            _set_aside(row, "no track follows the vehicle's boxes")
            for vehicle, span in clip.tracked.matches(anchor).items():
                claims[vehicle].append((row, anchor, span))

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


def _anchor_typed(rows: list[LabelRow], clip: ClipTracks) -> None:
    """A vehicle that a person typed is one of the extraction that is on disk."""
    for row in rows:
        if row["vehicle"] in clip.tracked.rows and not _anchor_of(row, clip.name):
            clip.put(row, row["vehicle"])


def _anchor_of(row: LabelRow, name: str) -> LabelAnchor | None:
    """None also if a person has since given the row to another vehicle."""
    anchor = LabelAnchor.parse(row["anchor"])
    if not anchor or not row["vehicle"]:
        return anchor
    edited = row["aside_because"] or anchor.row != _row_digest(name, row["vehicle"])
    return None if edited else anchor


def _row_digest(name: str, vehicle: str) -> str:
    return digest(f"{name}/{vehicle}".encode())


def _set_aside(row: LabelRow, reason: str) -> None:
    row.update(vehicle="", label="", aside=row["label"] or row["aside"], aside_because=reason)


def _is_aside(row: LabelRow) -> bool:
    return bool(row["aside_because"] and not row["vehicle"] and not row["label"])


def _says_the_same(row: LabelRow, other: LabelRow) -> bool:
    same = (row["label"], notes(row)) == (other["label"], notes(other))
    return same and row["anchor"] == other["anchor"]


def _finished(out: Path, name: str) -> ClipTracks | None:
    clip, boxes = store.read_clip(out, name), store.folder_of(out, name) / "boxes.parquet"
    return ClipTracks(out, clip) if clip and clip.recipe and boxes.is_file() else None
