"""The steps that need ultralytics itself, run by `weights.py` in a scratch folder."""

import json
import shutil
import sys
from pathlib import Path

from svbrd.errors import needs_extra
from svbrd.extraction.detection.weights import load_yolo, vehicle_classes


def download(target: Path) -> None:
    from ultralytics.utils.downloads import attempt_download_asset

    attempt_download_asset(target)
    if not target.is_file():
        raise FileNotFoundError("nothing arrived")


def export(weights: Path, target: Path) -> None:
    # Ultralytics writes beside the weights, so it gets a copy.
    model = load_yolo(shutil.copyfile(weights, Path("model.pt")))
    if type(model.model.model[-1]).__name__ not in ("Detect", "v10Detect"):
        raise ValueError("it does not end in a plain detection head")
    names = list(model.names.values())
    classes = vehicle_classes(names)
    # Scoring and ranking seventy-five other classes would take a tenth of the detector's time.
    head = model.model.model[-1]
    for branch in (getattr(head, name, None) or () for name in ("cv3", "one2one_cv3")):
        for *_, last in branch:
            last.weight.data, last.bias.data = last.weight.data[classes], last.bias.data[classes]
            last.out_channels = len(classes)
    head.no, head.nc = head.no - head.nc + len(classes), len(classes)
    model.model.names = dict(enumerate(names[index] for index in classes))
    folder = Path(model.export(format="openvino", nms=False, dynamic=True, device="cpu"))
    (folder / "names.json").write_text(json.dumps([names[index] for index in classes]))
    folder.rename(target)


if __name__ == "__main__":
    try:
        with needs_extra("video"):
            paths = [Path(argument) for argument in sys.argv[2:]]
            download(*paths) if sys.argv[1] == "download" else export(*paths)
    except Exception as error:
        sys.exit(str(error).strip().partition("\n")[0] or type(error).__name__)
