"""Finding the detector's weights, and their OpenVINO export in the user's cache folder."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import lru_cache
from hashlib import file_digest
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from svbrd.errors import InputError
from svbrd.files import cache_folder

OFFICIAL = "yolo26n.pt"
# Bicycles are kept so that a cyclist who is now and then taken for a motorcycle is outvoted.
_VEHICLES = {"car", "truck", "bus", "van", "suv", "pickup", "lorry", "taxi", "vehicle"}
_VEHICLES |= {"motorcycle", "motorbike", "motor", "bicycle"}


def vehicle_classes(names: list[str]) -> list[int]:
    """Which of the weights' classes to keep. Weights with only one are taken at their word."""
    classes = [i for i, name in enumerate(names) if name.lower() in _VEHICLES or len(names) == 1]
    if not classes:
        raise InputError(
            f"The weights know no vehicle, only {', '.join(names[:6])}. "
            "A class must be named car, van, truck, bus, motorcycle or vehicle."
        )
    return classes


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


def load_yolo(weights: Path) -> Any:
    """Ultralytics' model. Its own type hints are too loose to be of use."""
    return import_module("ultralytics").YOLO(weights)


def weights_id(weights: Path | None) -> str:
    """A name that changes whenever the weights do."""
    if weights is None:
        return Path(OFFICIAL).stem
    if not weights.is_file():
        raise InputError(f"The weights file {weights} does not exist.")
    return _digest(weights, (*weights.stat()[:7], weights.stat().st_ctime_ns))


@lru_cache(maxsize=4)
def _digest(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:24]


def weights_file(weights: Path | None) -> Path:
    """The user's weights, or the official ones, which ultralytics downloads on first use."""
    if weights is not None:
        return weights
    official = cache_folder("detector") / OFFICIAL
    if not official.is_file():
        failure = (
            f"{OFFICIAL} could not be downloaded. Put it in {official.parent}, or use --weights"
        )
        with _scratch() as scratch:
            _run(failure, "download", Path(scratch, OFFICIAL))
            Path(scratch, OFFICIAL).replace(official)
    return official


def exported(weights: Path | None) -> Path:
    """The folder with `model.xml` and `names.json`. One export serves every input size."""
    source = weights_file(weights)
    folder = cache_folder("detector") / f"{weights_id(source)}-vehicles-openvino"
    if not folder.is_dir():
        with _scratch() as scratch:
            failure = f"{source} cannot be used as YOLO detection weights"
            _run(failure, "export", source.resolve(), Path(scratch, "done"))
            with suppress(OSError):  # another worker got there first
                Path(scratch, "done").rename(folder)
    return folder


def _scratch() -> TemporaryDirectory[str]:
    cache_folder("detector").mkdir(parents=True, exist_ok=True)
    return TemporaryDirectory(dir=cache_folder("detector"), prefix=".")


def _run(failure: str, step: str, *paths: Path) -> None:
    """Ultralytics prints, patches OpenCV and keeps torch in memory, so it gets its own process."""
    keep_offline()
    command = [sys.executable, "-m", "svbrd.extraction.detection.export", step, *map(str, paths)]
    done = subprocess.run(
        command, cwd=paths[-1].parent, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise InputError(f"{failure} ({reason[:300]}).")
