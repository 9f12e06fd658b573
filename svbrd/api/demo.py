"""The demo: a session on a simulated intersection that ships with the package."""

from pathlib import Path

from svbrd.agent.graph import Listener
from svbrd.api.discover import Discovery, discover
from svbrd.files import AnyPath
from svbrd.progress import Progress, silent
from svbrd.trajectories.source import Source

DEMO_DATA = Path(__file__).parents[1] / "demo" / "intersection.parquet"
DEMO_SCENE = DEMO_DATA.with_suffix(".toml")


def demo(
    *,
    db: AnyPath = "demo.db",
    listener: Listener = lambda step, node, log: None,
    progress: Progress = silent,
) -> Discovery:
    """Discover rules on the bundled, simulated passes."""
    data = Source([DEMO_DATA], scene=DEMO_SCENE)
    return discover(data, db=db, window="pass", listener=listener, progress=progress)
