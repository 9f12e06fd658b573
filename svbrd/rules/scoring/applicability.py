"""Whether a window is like those that a library learned from, and if not, why not in words."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svbrd.rules.language.measurer import Measurer
from svbrd.rules.language.parser import parse
from svbrd.rules.rule import Library
from svbrd.rules.trust import Home, Local
from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.signals import RATE
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import Windows

Doubts = NDArray[np.object_]  # why each verdict is unknown; "" where it stands

SPEED = parse("mean(speed)")
# One of these out of bounds is a doubt by itself: its unit, and the words for too low and too high.
LEVELS = {
    SPEED.text: ("m/s", "slower", "faster"),
    "median(gap)": ("m", "a shorter gap", "a longer gap"),
    "median(headway)": ("s", "a shorter time gap", "a longer time gap"),
}
_DETAIL = parse("band_share(accel, 0.25, 1)")  # which a heavy filter takes from any driver
SCENE_SIGNALS = ("stop_line_distance", "approach", "lane")
OWN_MOTION = {"speed", "accel", "jerk"}  # which neither a scene nor other vehicles affect
_MOST_OUTSIDE = 0.25  # share of the other measures that may be out of bounds in a judged window
_OF_LEADER = {"gap": ("headway", "inverse_ttc"), "leader_speed": ("rel_speed", "leader_accel")}
_FOLLOWED = 0.8  # of a window's time
_SHORT_PASS = 4.0  # s; a shorter pass is a scrap, unless most learning passes were short too
_TRAFFIC = 30  # drives along a lane, which show where traffic keeps to
_NO_NOISE = 0.005  # m/s2; what is less is mostly driving, of which a calmer driver has less yet
_NOISE_MARGIN = 1.5  # a factor, by which one instrument's noise may differ from what was seen

# A scrap has one of these doubts, and gets no probability.
SCRAPS = (
    "too short, or at a standstill",
    "at walking pace or one unchanging speed or acceleration, so there is no driving to judge",
)
NOT_CALIBRATED = "the library was never calibrated for this site"
_UNITS_ASSUMED = (
    "its units are not stated, and nothing in it confirms them (head its columns 't (s)', "
    "'speed (m/s)' and 'gap (m)', or give their units with --column)"
)
_OFF_CENTRE = (
    "all its traffic is further from the lanes' middles than the library has experience of "
    "(check that the tracks and the scene are aligned)"
)
TOO_CLOSE = "too close to call"


def doubts_of(library: Library, measurer: Measurer, covered: Floats, known: Bools) -> Doubts:
    """The first doubt that holds of each window.

    `covered` is the share of the points whose rules apply; `known` windows are at a library's home.
    """
    windows, trust = measurer.windows, library.trusted
    short = ~windows.usable
    if trust and windows.window == "pass":
        short = short | (windows.length < trust.shortest * RATE)
    undriven = ~windows.tracks.driven[windows.segment] & bool(trust)
    if not known.all():
        undriven |= windows.tracks.jitters[windows.segment] & ~known
    doubts = {"the library has no rules": np.full(len(windows), not library.entries)}
    doubts |= dict(zip(SCRAPS, (short, undriven), strict=True))
    for name in trust.signals if trust else ():
        hint = " (outside the scene, or no --scene given)" * (name in SCENE_SIGNALS)
        doubts[f"no {name}, which the library always had{hint}"] = ~has_signal(windows, name)
    if trust and trust.followed:
        doubts["behind a leader for too little of the time"] = ~follows(windows, trust.signals)
    if trust and trust.off_centre is not None:
        doubts[_OFF_CENTRE] = off_centre(windows.tracks)[windows.segment] > trust.off_centre
    doubts["too few rules apply"] = (covered == 0) | (covered < library.least_coverage)
    noisy = noise_of(windows) > (library.most_noise or np.inf)
    doubts["a noisier instrument than the library has experience of"] = noisy
    outside = []
    for text, (low, high) in library.bounds.items():
        node = parse(text)
        values = measurer.value(node)
        if node.text in LEVELS:
            unit, under, over = LEVELS[node.text]
            doubts[f"{under} than the library has experience of (under {low:.2g} {unit})"] = (
                values < low
            )
            doubts[f"{over} than the library has experience of (over {high:.0f} {unit})"] = (
                values > high
            )
        elif node.text == _DETAIL.text:
            doubts["smoothed more than any data that the library has experience of"] = values < low
        else:
            outside.append((values < low) | (values > high))
    if outside:
        strange = np.mean(outside, axis=0) > _MOST_OUTSIDE
        doubts["driving unlike any that the library has experience of"] = strange
    if trust:  # over a short time, anybody seems steady
        brief = f"seen for under {trust.shortest:.3g} s, less than the library has experience of"
        doubts[brief] = windows.length < trust.shortest * RATE
    doubts[NOT_CALIBRATED] = ~known & bool(trust and trust.slope is None)
    doubts[_UNITS_ASSUMED] = windows.tracks.units_assumed[windows.segment] & ~known & bool(trust)
    first = np.select(list(doubts.values()), list(range(1, len(doubts) + 1)))
    reasons: Doubts = np.array(["", *doubts], dtype=object)[first]
    return reasons


def at_home(home: Home, measurer: Measurer) -> Bools:
    windows, speed = measurer.windows, measurer.value(SPEED)
    within: Bools = ~((speed < home.speeds[0]) | (speed > home.speeds[1]))
    if home.sites is None:
        return within
    site = windows.table["site"]
    unnamed = site.isna().to_numpy() & ("" in home.sites)
    if home.noise and unnamed.any():
        unnamed &= pd.Series(noise_of(windows)).between(*home.noise).to_numpy()
    within |= unnamed & windows.table["recording"].isin(home.recordings or ()).to_numpy()
    within &= unnamed | site.isin(home.sites).to_numpy()
    within &= home.units_assumed | ~windows.tracks.units_assumed[windows.segment]
    return within


def calibrated_for(local: Local, measurer: Measurer) -> Bools:
    """Which windows are of a calibration's road, and get their points from the same signals."""
    here = at_home(local.home, measurer)
    for name in local.lacking:
        here &= ~has_signal(measurer.windows, name)
    return here


def as_calibrated(library: Library, local: Local) -> Library:
    """The library with the experience that it has on a calibration's road."""
    if trust := library.trusted:
        signals = tuple(name for name in trust.signals if name not in local.lacking)
        shortest = min(trust.shortest, local.shortest or np.inf)
        trust = trust.changed(signals=signals, shortest=shortest, off_centre=None)
    return library.changed(bounds=local.bounds, most_noise=local.most_noise, trust=trust)


def has_signal(windows: Windows, name: str) -> Bools:
    """Which windows have a value of this signal somewhere."""
    if name not in windows.tracks:
        return np.zeros(len(windows), dtype=bool)
    known = windows.tracks.known(name, windows.start)
    return known if known.all() else windows.totals(windows.tracks.known(name)) > 0


def follows(windows: Windows, signals: Collection[str]) -> Bools:
    """Which windows have the leader's `signals` for most of their time, and half a window.

    Over a few seconds, anybody seems to hold a gap.
    """
    half = 0 if windows.window == "pass" else windows.window * RATE / 2
    enough = np.ones(len(windows), dtype=bool)
    sources = (source for source, derived in _OF_LEADER.items() if {source, *derived} & {*signals})
    for name in filter(windows.tracks.__contains__, sources):
        if not (known := windows.tracks.known(name)).all():
            enough &= windows.totals(known) >= np.maximum(half, _FOLLOWED * windows.length)
    return enough


def shortest_of(windows: Windows) -> float:
    """The fewest seconds of a window that is like these."""
    least, low, usual = np.quantile(windows.length / RATE, [0.02, 0.25, 0.5])
    if windows.window != "pass":
        return round(0.8 * float(low), 1)
    return round(float(max(0.8 * least, min(usual / 2, _SHORT_PASS))), 1)


def off_centre(tracks: Tracks) -> Floats:
    """For each segment, how far its recording's traffic lies from the middle of the lanes, in m."""
    names = ["recording", "lane", "vehicle"]
    rows = tracks.at(np.arange(0, len(tracks), RATE), names).reindex(columns=names)
    rows["offset"] = tracks.numbers("lateral_offset")[::RATE]
    each = rows.groupby(names, observed=True)["offset"].median()
    lanes = each.groupby(names[:2], observed=True)
    squares = lanes.transform("mean") ** 2 - lanes.transform("sem") ** 2  # less what chance gives
    whole = squares.groupby("recording", observed=True).agg(["mean", "count"])
    metres = whole["mean"][whole["count"] >= _TRAFFIC].clip(lower=0) ** 0.5
    return metres.reindex(tracks.segments["recording"]).to_numpy(np.float64)


def noise_of(windows: Windows) -> Floats:
    """The mean noise in each window's acceleration, in m/s2."""
    return windows.totals(np.fmax(windows.tracks.numbers("accel_noise"), 0)) / windows.length


def usual_ranges(measurer: Measurer, library: Library) -> dict[str, tuple[float, float]]:
    """The usual range of the levels and of the rules' measures, with a margin."""
    own = [parse(text) for text in LEVELS]
    if all(rule.signals <= OWN_MOTION for rule in library.rules):
        own = [SPEED]
    bounds = {}
    for node in (*own, *(node for rule in library.rules for node in rule.measures)):
        values = measurer.value(node)
        if np.isfinite(values).any():
            low, high = np.nanquantile(values, [0.005, 0.995])
            margin = (high - low) / 4 + 1 if node.text == SPEED.text else high / 2
            if node.text in LEVELS:
                bounds[node.text] = rounded(low / 1.5), rounded(high + margin)
            elif high > low:
                bounds[node.text] = rounded(2 * low - high), rounded(2 * high - low)
    if np.isfinite(detail := measurer.value(_DETAIL)).any():
        bounds[_DETAIL.text] = rounded(np.nanquantile(detail, 0.005) / 1.5), 1.0
    return bounds


def home_of(windows: Windows, measurer: Measurer, noise: Floats, stray: float = 0.01) -> Home:
    """The sites of these windows, and all of their speeds with a small margin.

    `noise` is that of those which name no site, as recorded. A `stray` share is left at each end.
    """
    sites = tuple(sorted(set(windows.table["site"].astype("str").fillna(""))))
    home = Home(sites=sites, units_assumed=bool(windows.tracks.units_assumed.any()))
    if np.isfinite(speeds := measurer.value(SPEED)).any():
        low, high = np.nanmin(speeds), np.nanmax(speeds)
        home = home.changed(speeds=(rounded(0.8 * low), rounded(1.1 * high + 1)))
    if len(noise):
        low, usual, high = np.quantile(noise, [stray, 0.5, 1 - stray])
        low *= usual > _NO_NOISE
        home = home.changed(noise=(rounded(low / _NOISE_MARGIN), rounded(high * _NOISE_MARGIN)))
    return home


def unnamed_noise(windows: Windows) -> Floats:
    """The noise of each window that names no site."""
    return noise_of(windows)[windows.column("site").isna().to_numpy()]


def rounded(value: float) -> float:
    return float(f"{value:.4g}")
