"""OpenACC (European Commission JRC): five lines about the run, then a column set per vehicle."""

import re
from collections.abc import Sequence
from pathlib import Path

from svbrd.trajectories.readers import cells
from svbrd.trajectories.readers.cells import clean_name
from svbrd.trajectories.readers.columns import FileRows, frame_of
from svbrd.trajectories.readers.files import stem_of
from svbrd.trajectories.readers.labels import label_of
from svbrd.trajectories.readers.raw_table import RawTable
from svbrd.trajectories.signals import AV, HDV
from svbrd.trajectories.table import stacked

_CAMPAIGNS = ("astazero", "zalazone", "casale", "cherasco", "vicolungo", "jrc")
_PREFIXES = {"asta": "astazero", "handling": "zalazone", "dynamic": "zalazone"}


def read_openacc(tables: list[RawTable], path: Path) -> FileRows | None:
    raw = tables[0]
    about = {clean_name(row[0]): row[1:] for row in raw.above if row}
    places = [int(m[1]) for name in raw.names if (m := re.fullmatch(r"speed([1-9]\d?)", name))]
    has_gaps = any(name.startswith("ivs") for name in raw.names)
    if not (places and raw.has("time") and (has_gaps or "vehicle_order" in about)):
        return None
    makes = about.get("vehicle_order", ())
    mode = next(iter(about.get("acc", ())), "")
    site, recording = _site_and_recording(path, makes)
    wanted = [f"{kind}{k}" for k in range(max(places) + 1) for kind in ("speed", "e", "n", "ivs")]
    values = raw.numbers("time", *wanted)
    # The first car follows nobody, so the ACC line is not about it.
    followers = {"0": HDV, "1": AV}.get(re.sub(r"[.,]0*$", "", mode))
    frames = []
    for k in places:
        driver = cells.renamed(cells.text(raw[f"driver{k}"]), label_of)
        columns = {
            "site": site,
            "recording": recording,
            "vehicle": str(k),
            "label": driver if raw.has(f"driver{k}") else followers if k > 1 else None,
            "t": values["time"],
            "x": values[f"e{k}"],
            "y": values[f"n{k}"],
            "speed": values[f"speed{k}"],
            "gap": values[f"ivs{k - 1}"],
            "leader_speed": values[f"speed{k - 1}"],
            "make": makes[k - 1] or None if k <= len(makes) else None,
        }
        # An empty column set is a car that was not recorded then, not a row that was dropped.
        frames.append(frame_of(columns).dropna(subset=["speed", "x"], how="all"))
    return FileRows("OpenACC", stacked(frames), raw.dropped)


def _site_and_recording(path: Path, makes: Sequence[str] = ()) -> tuple[str | None, str]:
    """The site and the recording, as the benchmark names them, where the file tells its site."""
    stem = stem_of(path)
    start, _, rest = stem.lower().partition("_")
    folder = path.absolute().parent.name.lower()
    hints = [_PREFIXES.get(start, start), folder, "zalazone" if "SKODA_TARGET" in makes else ""]
    site = next((name for hint in hints for name in _CAMPAIGNS if hint.startswith(name)), None)
    if site is None:
        return None, stem
    return site, f"{site}_{rest if rest and start in (site, 'asta') else stem.lower()}"
