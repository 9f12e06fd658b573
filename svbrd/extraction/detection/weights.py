"""Finding the detector's weights, and their OpenVINO export in the user's cache folder."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from hashlib import file_digest
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from svbrd.errors import InputError, needs_extra
from svbrd.files import cache_folder

OFFICIAL = "yolo26n.pt"
BAD_WEIGHTS = 3  # the exit status by which `export.py` blames the file
_LIBRARIES = ("torch", "ultralytics", "openvino")


@dataclass(frozen=True)
class Head:
    """How to read a YOLO network's two outputs, which have a column for each cell of its grids.

    The first has the distances from the cell's middle to a box's four edges, in cells. The second
    has the log odds of each class.
    """

    names: list[str]  # of the classes
    strides: list[int]  # pixels of a cell, for each grid
    one_box_each: bool  # False if many cells answer for one vehicle, as in older YOLOs


def keep_offline() -> None:
    """Turn off telemetry and self-installing. The libraries read this when they are imported."""
    os.environ.update(
        YOLO_OFFLINE="true",
        YOLO_AUTOINSTALL="false",
        YOLO_VERBOSE="false",
        YOLO_CONFIG_DIR=str(cache_folder("detector")),
        ULTRALYTICS_SAFE_LOAD="1",
        ORT_DISABLE_TELEMETRY="1",
        OPENVINO_TELEMETRY_OPTOUT="1",
        NNCF_CI="1",
    )


def weights_id(weights: Path | None) -> str:
    """A name that changes whenever the weights do."""
    if weights is None:
        return Path(OFFICIAL).stem
    if not weights.is_file():
        raise InputError(f"The weights file {weights} does not exist.")
    return _digest(weights, (*weights.stat()[:7], weights.stat().st_ctime_ns))


@lru_cache(maxsize=4)
def _digest(path: Path, status: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:24]


def weights_file(weights: Path | None) -> Path:
    """The user's weights, or the official ones, which ultralytics downloads on first use."""
    if weights is not None:
        return weights
    official = cache_folder("detector") / OFFICIAL
    if not official.is_file():
        with _scratch() as scratch:
            status, reason = _run("download", Path(scratch, OFFICIAL))
            if status:
                raise InputError(
                    f"{OFFICIAL} could not be downloaded ({reason}). "
                    f"Put it in {official.parent}, or use --weights."
                )
            Path(scratch, OFFICIAL).replace(official)
    return official


def exported(weights: Path | None) -> Path:
    """The folder with `model.xml` and `head.json`. One export serves every input size."""
    source = weights_file(weights)
    folder = cache_folder("detector") / f"{weights_id(source)}-openvino"
    if not folder.is_dir():
        with _scratch() as scratch:
            with needs_extra("video"):
                found = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
            status, reason = _run("export", source.resolve(), Path(scratch, "done"))
            if status == BAD_WEIGHTS:
                raise unusable(source, reason)
            if status:
                raise InputError(
                    f"The installation, with {found}, failed to convert the weights ({reason}). "
                    "In a new environment, run: pip install '.[video]'"
                )
            with suppress(OSError):  # another worker got there first
                Path(scratch, "done").rename(folder)
    return folder


def unusable(weights: Path, reason: str) -> InputError:
    return InputError(f"{weights} cannot be used as YOLO detection weights ({reason}).")


def _scratch() -> TemporaryDirectory[str]:
    cache_folder("detector").mkdir(parents=True, exist_ok=True)
    return TemporaryDirectory(dir=cache_folder("detector"), prefix=".")


def _run(step: str, *paths: Path) -> tuple[int, str]:
    """The exit status of a step of `export.py`, and its last words.

    Ultralytics prints, patches OpenCV and keeps torch in memory, so it gets its own process.
    """
    keep_offline()
    command = [sys.executable, "-m", "svbrd.extraction.detection.export", step, *map(str, paths)]
    done = subprocess.run(
        command, cwd=paths[-1].parent, capture_output=True, text=True, errors="replace"
    )
    reason = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
    return done.returncode, reason[:300]
