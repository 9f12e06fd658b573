"""What the memo and the evaluation report share: the page, and the record of how it was made."""

import os
import platform
import shlex
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from svbrd.errors import InputError
from svbrd.files import replacing
from svbrd.outputs import OutputKind
from svbrd.trajectories.matching import checksum_of
from svbrd.trajectories.source import Data, as_source, data_files
from svbrd.trajectories.table import Tracks
from svbrd.wording import escaped

OutputCheck = Callable[[Path, OutputKind], None]  # `check_output`, with its options bound


def beside(page: Path, ending: str) -> Path:
    """The path of a file that goes with the page."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so its name must end in .html, not '{page}'.")
    return page.with_name(f"{page.stem}.{ending}")


def write_page(template: str, page: Path, downloads: Sequence[Path], **facts: object) -> None:
    """Fill a template. The page holds its `downloads` and images, and so needs no other file."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: b64encode(content).decode()
    held = {path.name: path.read_bytes() for path in downloads}
    text = templates.get_template(f"{template}.html.j2").render(downloads=held, **facts)
    with replacing(page) as scratch:
        scratch.write_text(escaped(text), encoding="utf-8")


def provenance_of(
    command: str,
    data: Data,
    tracks: Tracks,
    options: Iterable[tuple[str, object]],
    packages: Iterable[str],
) -> dict[str, str]:
    """What is needed to repeat a run: its command, its data, versions and machine."""
    words, pairs = ["DATA"], list(options)
    if data_files(data):
        source = as_source(data)  # type: ignore[arg-type]  # it has files, so it is no table
        words = [str(path) for path in source.paths]
        pairs += [("scene", source.scene), ("labels", source.labels)]
        pairs += [("column", column) for column in source.columns or ()]
    for name, value in pairs:
        if value is not None and value is not False:
            words += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    used = dict.fromkeys(["svbrd", "numpy", "pandas", *packages])
    versions = (f"{name} {version(name)}" for name in used)
    return {
        "command": shlex.join(["svbrd", command, *words]),
        "data fingerprint": checksum_of(tracks),
        "versions": ", ".join([f"Python {platform.python_version()}", *versions]),
        "machine": f"{platform.system()}, {os.cpu_count()} cores",
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }
