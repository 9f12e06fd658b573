"""What svbrd makes of some data: formats, counts, signals, noise, losses and confounding."""

from svbrd.trajectories.inspection import Inspection, inspection_of
from svbrd.trajectories.source import Data


def inspect(data: Data) -> Inspection:
    """Read the data, a few recordings at a time, and describe it."""
    return inspection_of(data)
