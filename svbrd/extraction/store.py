"""What `extract` keeps about each clip, in `.svbrd/NAME/` inside the output folder.

`detections.parquet`, `features.parquet` and `frames.parquet` hold what the pass over the video
found, `boxes.parquet` the tracked boxes, `poses.parquet` where the camera pointed, and `scene.toml`
the scene used. `clip.json` is written last: with it, the clip is finished.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, ValidationError

from svbrd.extraction.boxes import Region
from svbrd.extraction.geometry.poses import POSE, Poses
from svbrd.files import replacing
from svbrd.trajectories.scene import Scene, read_scene

HIDDEN = ".svbrd"
_SCAN = ("detections", "features", "frames")
_BLOCK, _BLOCKS = 1 << 16, 64


class Search(BaseModel, frozen=True):
    """How a video's boxes were found."""

    content: str  # the video's fingerprint
    weights: str
    chosen: tuple[str, ...] = ()  # the classes that the user named
    classes: list[str] = []  # those that were looked for
    ignored: tuple[str, ...] = ()  # the weights' others
    image_size: int | None  # as the user gave it
    rate: float
    fps: float | None = None  # as the user gave it
    region: Region
    input_size: tuple[int, int]
    frames: int
    searched: int
    seconds: float


class Clip(BaseModel, frozen=True):
    """A finished clip. Its name is the stem of its files, and its `recording`."""

    format: int = 1
    name: str
    source: Path  # the video, or else the file of boxes
    video: Path | None
    content: str  # the source's fingerprint
    recipe: str  # a fingerprint of everything that decides the tracks
    search: Search | None
    seconds: float
    vehicles: int
    rejected: dict[str, int]  # tracks set aside, by reason
    position: str  # how boxes became positions: a shape of `body.SHAPES`, or the bottom edge
    pixel_aspect: float = 1.0  # a pixel's width over its height
    notes: list[str] = []  # on the camera's motion, and on what looks wrong in the calibration


def folder_of(out: Path, name: str) -> Path:
    return out / HIDDEN / name


def view_file(scene: Path) -> Path:
    """Where the frame that a scene was calibrated on is kept, if it is."""
    return scene.with_suffix(".view.jpg")


def read_clip(out: Path, name: str) -> Clip | None:
    try:
        return Clip.model_validate_json((folder_of(out, name) / "clip.json").read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def read_clips(out: Path) -> list[Clip]:
    """The finished clips of an output folder, by name."""
    names = sorted(path.parent.name for path in (out / HIDDEN).glob("*/clip.json"))
    return [clip for name in names if (clip := read_clip(out, name))]


def write_clip(out: Path, clip: Clip) -> None:
    with replacing(folder_of(out, clip.name) / "clip.json") as scratch:
        scratch.write_text(clip.model_dump_json(indent=2), encoding="utf-8")


def clip_scene(out: Path, name: str) -> Scene:
    """The scene that the clip was extracted with."""
    return read_scene(folder_of(out, name) / "scene.toml")


def tracked_boxes(out: Path, name: str) -> pd.DataFrame:
    """The box table of every tracked box. `vehicle` is text, as in the track table.

    The boxes of rejected tracks are there too, with the reason in `rejected`.
    """
    return pd.read_parquet(folder_of(out, name) / "boxes.parquet").astype({"vehicle": "str"})


def write_poses(out: Path, name: str, poses: Poses | None) -> None:
    path = folder_of(out, name) / "poses.parquet"
    path.unlink(missing_ok=True)
    if poses:
        with replacing(path) as scratch:
            table = pd.DataFrame(poses.matrices.reshape(-1, 9), columns=POSE)
            table.assign(t=poses.t).to_parquet(scratch)


def read_poses(out: Path, name: str, image_size: tuple[int, int]) -> Poses | None:
    """Where the camera pointed, if that was measured."""
    path = folder_of(out, name) / "poses.parquet"
    return Poses.from_table(pd.read_parquet(path), image_size) if path.is_file() else None


def read_scan(out: Path, name: str) -> tuple[list[pd.DataFrame], Search] | None:
    """The boxes, features and frames of a pass over the video, and how they were made."""
    try:
        tables = [pd.read_parquet(folder_of(out, name) / f"{kind}.parquet") for kind in _SCAN]
        [search] = {table.attrs.pop("search") for table in tables}
        return tables, Search.model_validate_json(search)
    except (OSError, ValueError, KeyError):  # absent, damaged or of two runs: scan again
        return None


def write_scan(out: Path, name: str, tables: Sequence[pd.DataFrame], search: Search) -> None:
    for kind, table in zip(_SCAN, tables, strict=True):
        table = table.copy(deep=False)
        table.attrs = {"search": search.model_dump_json()}
        with replacing(folder_of(out, name) / f"{kind}.parquet") as scratch:
            table.to_parquet(scratch)


def fingerprint(path: Path, whole: bool = False) -> str:
    """A digest of the file's size and 4 MB spread over it, so that a rerun reads no archive."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if whole or size <= _BLOCK * _BLOCKS:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]
        digest = hashlib.sha256(str(size).encode())
        for block in range(_BLOCKS):
            file.seek(block * (size - _BLOCK) // (_BLOCKS - 1))
            digest.update(file.read(_BLOCK))
    return digest.hexdigest()[:24]


def name_clips(sources: Sequence[Path], out: Path) -> list[str]:
    """A name for each absolute path: its stem, with as many folders before it as tell it apart.

    A clip keeps the name that an earlier run gave it, even if it has been moved since.
    """
    earlier = read_clips(out)
    by_path = {clip.source: clip.name for clip in earlier}
    names = {path: by_path[path] for path in sources if path in by_path}
    lost: dict[str, list[Clip]] = {}
    for clip in earlier:
        if not clip.source.exists():
            lost.setdefault(clip.source.name, []).append(clip)
    for path in sources:
        if path not in names and lost.get(path.name) and path.is_file():
            content = fingerprint(path)
            if moved := next((clip for clip in lost[path.name] if clip.content == content), None):
                names[path] = moved.name
                lost[path.name].remove(moved)

    taken = {clip.name.casefold() for clip in earlier}
    depth = 0
    while waiting := [path for path in sources if path not in names]:
        stems = Counter(path.with_suffix("") for path in waiting)
        wishes = {p: _qualified(p, depth, stems[p.with_suffix("")] > 1) for p in waiting}
        counts = Counter(name.casefold() for name in wishes.values())
        for path, name in wishes.items():
            if counts[name.casefold()] == 1 and name.casefold() not in taken:
                names[path] = name
                taken.add(name.casefold())
        depth += 1
    return [names[path] for path in sources]


def _qualified(path: Path, depth: int, twin: bool) -> str:
    """The stem with `depth` folders before it. A `twin` differs from another only in its suffix."""
    folders = path.parent.parts[1:]
    if depth > 3:  # no folder tells them apart
        name = f"{path.stem}-{hashlib.sha256(bytes(path) + bytes(depth)).hexdigest()[:6]}"
    elif twin and depth:  # cam.mp4 beside cam.mkv
        name = "-".join([*folders[len(folders) + 1 - depth :], path.stem, path.suffix[1:]])
    else:
        name = "-".join([*folders[max(len(folders) - depth, 0) :], path.stem])
    return name.lstrip(".") or "clip"  # a hidden file would be passed over when it is read
