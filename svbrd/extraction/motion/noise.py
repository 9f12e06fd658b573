"""Measuring how far a detector's boxes stray, at the pace that matters.

Quick wobble is smoothed away whatever its size. What does harm is wobble as slow as driving, and a
detector has more of that than its change from frame to frame suggests. So noise is measured in
bands, each as the white noise that would be as strong there.
"""

import numpy as np

from svbrd.extraction.motion.running import window_means, window_sums
from svbrd.trajectories.arrays import Floats

# Each band is what a short running mean keeps and a longer one does not; their reach in seconds.
_QUICK, _MIDDLE, _SLOW = (0.0, 0.17), (0.17, 0.55), (0.55, 1.7)
_UNKNOWN = 1.5  # pixels, where there are too few boxes to tell
_LEAST = 0.1  # pixels


def box_noise(
    off_path: Floats, off_body: Floats | None, trust: Floats, size: Floats, clock: Floats
) -> Floats:
    """The noise of each box's edges, in pixels.

    `off_path` is each box's distance from the smoothed path and `off_body` each edge's from the
    fitted body. The first is blind to slow noise, which the path follows; the second is not.
    """
    level = _band(off_path, trust, clock, _MIDDLE)
    usual = by_size(level, size)
    nearby = window_means(np.nan_to_num(np.minimum(level / usual, 4), nan=1) ** 2, clock, 1.5)
    # Noise that grows towards the middle band goes on growing below it.
    drift = _ratio(level, _band(off_path, trust, clock, _QUICK)) ** 0.5
    if off_body is not None:
        slow, middle = (_band(off_body, trust, clock, band) for band in (_SLOW, _MIDDLE))
        drift = max(drift, _ratio(slow, middle))
    return np.asarray(usual * np.sqrt(0.5 + 0.5 * nearby) * drift)


def by_size(pixels: Floats, size: Floats) -> Floats:
    """For each box, the standard deviation that `pixels` suggests for boxes of about its size.

    `pixels` is the root mean square of two errors, or NaN.
    """
    known = np.flatnonzero(~np.isnan(pixels))
    if len(known) < 4:
        return np.full(len(size), _UNKNOWN)
    groups = np.array_split(known[np.argsort(size[known])], min(8, len(known) // 200 + 1))
    sizes, medians = np.array([(np.median(size[g]), np.median(pixels[g])) for g in groups]).T
    return np.asarray(np.maximum(np.interp(size, sizes, medians) / np.sqrt(np.log(2)), _LEAST))


def _band(errors: Floats, trust: Floats, clock: Floats, reach: tuple[float, float]) -> Floats:
    columns = np.column_stack([errors, np.ones(len(errors))]) * trust[:, None]
    short, long = (window_sums(columns, clock, seconds) for seconds in reach)
    band = short[:, :-1] / short[:, -1:] - long[:, :-1] / long[:, -1:]
    gain = 1 / short[:, -1] - 1 / long[:, -1]
    known = (gain * short[:, -1] > 0.4) & (trust > 0.5)
    return np.asarray(np.sqrt((band**2).sum(axis=1) / 2 / np.where(known, gain, np.nan)))


def _ratio(slower: Floats, quicker: Floats) -> float:
    known = ~np.isnan(slower + quicker)
    if known.sum() < 20:
        return 1.0
    return float(np.clip(np.median(slower[known]) / max(np.median(quicker[known]), _LEAST), 1, 3))
