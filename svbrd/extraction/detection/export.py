"""The steps that need ultralytics itself. `weights.py` runs them in a scratch folder.

Ultralytics removes apostrophes from paths, so it is only ever given bare names of our choosing.
"""

import json
import shutil
import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from svbrd.errors import InputError, needs_extra
from svbrd.extraction.detection.weights import BAD_WEIGHTS, OFFICIAL, Head


class BadWeights(InputError):
    """The file is at fault, and not the installation."""


def download(target: Path) -> None:
    with needs_extra("video"):
        from ultralytics.utils.downloads import attempt_download_asset

    with chdir(target.parent):
        Path(attempt_download_asset(OFFICIAL)).replace(target.name)


def load_network(weights: Path) -> tuple[Any, Head]:
    """A torch module from pictures to what `Head` describes, with the decoding left out."""
    with needs_extra("video"):
        tasks = import_module("ultralytics.nn.tasks")  # so imported because it is untyped

    with TemporaryDirectory() as scratch:
        shutil.copyfile(weights, Path(scratch, "model.pt"))
        try:
            with chdir(scratch):
                network = tasks.load_checkpoint("model.pt")[0]
        except Exception as error:  # unpickling can raise anything
            raise BadWeights(_first_line(error)) from error
    head = network.model[-1]
    if type(head).__name__ not in ("Detect", "v10Detect"):
        raise BadWeights("it does not end in a plain detection head")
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
        sys.exit(BAD_WEIGHTS if isinstance(error, BadWeights) else 1)
