"""What a library stores of a recording in order to recognise it. `matching.py` makes them.

It has a module of its own so that reading a library needs no numpy.
"""

from pydantic import BaseModel


class Fingerprint(BaseModel, frozen=True):
    recording: str
    vehicle: str | None = None  # set where vehicles, not whole recordings, were held out
    site: str | None = None
    anchors: list[int] = []  # hashes of short runs of speed
    shapes: list[int] = []  # and of their shape, which a degraded copy keeps
    rows: int = 0  # in motion; an excerpt has that much fewer of the shapes
    probes: list[tuple[str, float, float]] = []  # vehicle, time and speed

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.recording, self.vehicle)))
