"""Matching noise, blur and calibration in rounds, and telling what that cannot settle."""

import numpy as np

from svbrd.trajectories.instruments import blur, calibration, loggers, noise
from svbrd.trajectories.instruments.site import (
    BLURRED,
    DRIFT_TOGETHER,
    DRIFTS,
    FOLLOWING,
    LATE,
    NOISIER,
    SCALED,
    Change,
    Site,
)
from svbrd.trajectories.instruments.spectrum import higher
from svbrd.wording import listing

# Rounds of finding and matching, each less exacting. What the last one finds cannot be matched.
_SUSPECT_LEADS = (1.12, 1.25, 1.5, 2.5)
_LARGE_DRIFT = 0.2  # m/s of white noise: about 0.07 m/s over a second
_PLAINLY = (1.7, 1.7, 1.3)  # ratios between the classes; a filter hardly moves a time gap


def match_quality(site: Site, changes: list[Change]) -> list[Change]:
    """Match noise, blur and calibration, adding to `changes`. Returns what still differs."""
    mismatched = noise.mismatch_differs(site)  # as recorded: matching can add a mismatch too
    changes += loggers.match_floor(site)
    recorded = site.copy()
    site.positions_differ, faults = blur.positions_differ(site), set[tuple[int, str]]()
    for turn, lead in enumerate(_SUSPECT_LEADS):
        left = list(noise.match_shared_noise(site))
        site.unlike |= bool(changes or left) or site.positions_differ
        left += noise.match_detail(site, lead)
        # Matching a blur sets signals at odds, which is no fault of their calibration.
        if not turn and (not left or any(calibration.match_calibration(recorded))):
            left += calibration.match_calibration(site)
        left += noise.match_drift(site)
        if not left:
            break
        faults |= {(change.side, change.fault) for change in left}
        # A later round also evens out what an earlier one overdid, which is no news.
        told = {change.signal for change in changes if turn}
        changes += [change for change in left if change.signal not in told]
    if mismatched and _unknown_filter(site, faults) and not _plainly_differ(site):
        site.unmatched = site.unmatched or "one class's signals were filtered in an unknown way"
    if _unmeasured_drift(site, changes) and not _plainly_differ(site):
        site.unmatched = site.unmatched or "one class drifts, and only a leader_speed shows how far"
    return left


def _unmeasured_drift(site: Site, changes: list[Change]) -> bool:
    """True if a speed or a gap has changes that the other lacks, and there is no third signal."""
    blurred = {change.signal for change in changes if change.fault == BLURRED}
    drifts = blurred == {"gap"} or any(change.fault == DRIFT_TOGETHER for change in changes)
    return drifts and site.signals.keys() == {"speed", "gap"}


def _unknown_filter(site: Site, faults: set[tuple[int, str]]) -> bool:
    """True if the `faults`, each with its side, are what is left of one processing step.

    Matching each of them does not repeat that step, as for a Kalman filter or keyframes.
    """
    kinds, sides = {kind for _, kind in faults}, {side for side, _ in faults}
    distorted = site.drift > _LARGE_DRIFT and (len(sides) > 1 or kinds - {DRIFTS, NOISIER})
    held = any({(side, NOISIER), (side, LATE)} <= faults for side in sides)
    return bool(distorted or held or {SCALED, LATE, DRIFTS} <= kinds)


def _plainly_differ(site: Site) -> bool:
    """True if the classes are further apart in a plain measure than a filter's remnant is."""
    speed, gap = site.pieces("speed"), site.pieces("gap")
    measures = (
        site.fitted(speed, 2, 1).std(axis=1),
        (site.pieces("leader_speed") - speed).std(axis=1),
        gap.mean(axis=1) / np.maximum(speed.mean(axis=1), 1),
    )
    for each, ratio in zip(map(site.by_vehicle, measures), _PLAINLY, strict=True):
        less, more = sorted(map(np.median, each))
        if more > ratio * less and higher(each) is not None:
            return True
    return False


def unchecked(site: Site) -> str:
    """What is taken on trust at a site where no signal is measured twice; or empty."""
    if "x" in site.tracks:
        what = "positions"
    elif len(site.signals) < len(FOLLOWING):
        what = listing([f"{name}s".replace("_", " ") for name in site.signals])
    else:
        return ""
    return what and (
        f"Nothing in the data can check the {what}, so they are taken as true. If each class had "
        "its own instrument, a slow error in one of them looks the same as driving."
    )
