"""What a library records of where, and how far, its points can be trusted."""

from typing import Self

from pydantic import Field, model_validator

from svbrd.rules.frozen import Frozen


class Tally(Frozen):
    """The votes of one class in one recording or site, summed: the error rates that `share` needs.

    A vehicle's vote is the share of its judged windows that lean to the first class.
    """

    label: str
    vehicles: int = Field(ge=1, le=10**9)
    votes: float  # the sum of their votes
    squares: float  # the sum of their squared votes
    seconds: float = Field(gt=0)  # the median length of their judged windows

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if not 0 <= self.squares <= self.votes <= self.vehicles:
            raise ValueError("no votes between 0 and 1 have these sums")
        return self


class Home(Frozen):
    """The traffic that a figure was measured on: windows at these sites and mean speeds."""

    sites: tuple[str, ...] | None = None  # "" is data that names no site; None is any site
    speeds: tuple[float, float] = (0, 200)  # m/s
    # A road with no name is known by its instrument: the noise in acceleration, in m/s2.
    noise: tuple[float, float] | None = None
    recordings: tuple[str, ...] | None = None  # of that road: at home whatever their speed
    units_assumed: bool = False  # whether it had data whose units nothing confirms

    @property
    def in_words(self) -> str:
        named = [site for site in self.sites or () if site]
        return (
            " and ".join(named)
            if 0 < len(named) < 3
            else "its own sites"
            if named
            else "its own road"
        )


class Trust(Frozen):
    """How a library did on learning data that was left out of fitting its points."""

    home: Home
    # Its points times this are calibrated log-odds. None: not measured, so it judges only at home.
    slope: float | None = Field(default=None, ge=0, le=1)
    signals: tuple[str, ...] = ()  # that nearly every learning window had, and a verdict needs
    followed: bool = False  # most learning windows had those of the leader for most of their time
    shortest: float = Field(default=0, ge=0)  # s; a shorter window or pass gets no verdict
    off_centre: float | None = None  # m that a recording's traffic may lie from the lanes' middles
    left_out: tuple[Tally, ...] = ()  # a tally a site and class, if whole sites were left out


class Local(Frozen):
    """What `calibrate` found on one road's traffic of the second class."""

    home: Home
    shift: float = Field(ge=-1e4, le=1e4)  # added to the base there
    false_alarms: float = Field(
        gt=0, lt=1
    )  # the share of such vehicles that may get the first class
    vehicles: int = Field(ge=1)
    # Log-odds taken off a vehicle with only one, two or more windows, whose mean strays further.
    margins: tuple[float, ...] = ()
    tallies: tuple[Tally, ...] = ()  # of those vehicles, by recording
    # The library's experience there, and the signals that it needs elsewhere but had none of there.
    bounds: dict[str, tuple[float, float]] = Field(default={})
    most_noise: float | None = None
    shortest: float | None = None
    lacking: tuple[str, ...] = ()
