"""Finding the detector's weights, and their OpenVINO export in the user's cache folder.

Ultralytics prints, patches OpenCV and keeps torch in memory, so `download` and `export` run in a
process of their own. It removes apostrophes from paths, so it is only ever given bare names.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir, suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from svbrd.errors import InputError, needs_extra
from svbrd.extraction.store import fingerprint
from svbrd.files import cache_folder

OFFICIAL = "yolo26n.pt"
_BAD_WEIGHTS = 3  # the exit status for `BadWeights`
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


class BadWeights(InputError):
    """The file is at fault, and not the installation."""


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
    return fingerprint(weights, whole=True)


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
            if status == _BAD_WEIGHTS:
                raise BadWeights(reason)
            if status:
                raise InputError(
                    f"The installation, with {found}, failed to convert the weights ({reason}). "
                    "In a new environment, run: pip install '.[video]'"
                )
            with suppress(OSError):  # another worker got there first
                Path(scratch, "done").rename(folder)
    return folder


def _scratch() -> TemporaryDirectory[str]:
    cache_folder("detector").mkdir(parents=True, exist_ok=True)
    return TemporaryDirectory(dir=cache_folder("detector"), prefix=".")


def _run(step: str, *paths: Path) -> tuple[int, str]:
    """Run `download` or `export`. Returns its exit status, and the last line of its errors."""
    keep_offline()
    command = [sys.executable, "-m", __name__, step, *map(str, paths)]
    done = subprocess.run(command, cwd=paths[-1].parent, capture_output=True)
    reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return done.returncode, reason or f"exit status {done.returncode}"


def download(target: Path) -> None:
    with needs_extra("video"):
        from ultralytics.utils.downloads import attempt_download_asset

    with chdir(target.parent):
        Path(attempt_download_asset(OFFICIAL)).replace(target.name)


def load_network(weights: Path) -> tuple[Any, Head]:
    """A torch module from pictures to what `Head` describes, with the decoding left out."""
    with needs_extra("video"):
        tasks = import_module("ultralytics.nn.tasks")  # so imported because it is untyped

    unusable = f"{weights} cannot be used as YOLO detection weights"
    with TemporaryDirectory() as scratch:
        shutil.copyfile(weights, Path(scratch, "model.pt"))
        try:
            with chdir(scratch):
                network = tasks.load_checkpoint("model.pt")[0]
        except Exception as error:  # unpickling can raise anything
            raise BadWeights(f"{unusable} ({_first_line(error):.300}).") from error
    head = network.model[-1]
    if type(head).__name__ not in ("Detect", "v10Detect"):
        raise BadWeights(f"{unusable} (it does not end in a plain detection head).")
    head.end2end = getattr(head, "one2one_cv2", None) is not None
    network = network.fuse(verbose=False).requires_grad_(False)
    branch = head.one2one if head.end2end else head.one2many

    def undecoded(features: list[Any]) -> tuple[Any, Any]:
        cells = head.forward_head(features, **branch)
        return head.dfl(cells["boxes"]), cells["scores"]

    head.forward = undecoded
    names = [str(name) for name in network.names.values()]
    return network, Head(names, head.stride.int().tolist(), head.end2end)


def export(weights: Path, target: Path) -> None:
    """Write the network for OpenVINO, for inputs of any size."""
    with needs_extra("video"):
        import torch

        openvino = import_module("openvino")  # so imported because it is untyped

    network, head = load_network(weights)
    any_size = dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
    example = torch.zeros(1, 3, 384, 640)
    program = torch.export.export(network, (example,), dynamic_shapes=(any_size,))
    target.mkdir()
    openvino.save_model(openvino.convert_model(program), target / "model.xml", False)
    (target / "head.json").write_text(json.dumps(vars(head)))


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


if __name__ == "__main__":
    try:
        paths = [Path(argument) for argument in sys.argv[2:]]
        download(*paths) if sys.argv[1] == "download" else export(*paths)
    except Exception as error:
        print(_first_line(error), file=sys.stderr)
        sys.exit(_BAD_WEIGHTS if isinstance(error, BadWeights) else 1)
