"""Writing any trajectories as a track table."""

from pathlib import Path

from svbrd.files import AnyPath
from svbrd.outputs import check_output
from svbrd.trajectories.source import Data, data_files, load
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.writers import TRACK_TABLE, track_suffix, write_tracks


def convert(data: Data, out: AnyPath, *, force: bool = False) -> Tracks:
    """Write the derived track table as `.parquet`, `.csv` or `.jsonl`, and return it."""
    path = Path(out)
    track_suffix(path)
    check_output(path, TRACK_TABLE, force=force, inputs=data_files(data))
    tracks = load(data)
    write_tracks(tracks, path)
    return tracks
