"""Finding the noise, drift or blur that one class has, and giving it to the other.

Two facts tell an instrument from a driver. No car can follow noise that is as strong at 4 Hz as at
1 Hz. And whatever a driver does, the gap changes by the difference in speeds, so any mismatch is
the instrument's. Each `match_` function changes the site's signals, and yields what it did.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import nnls

from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.instruments.site import FOLLOWING, Change, Site, Spectrum, amount_of, higher
from svbrd.trajectories.signals import RATE

_SLIGHT = 0.003  # m/s or m of white noise, which no measure of driving feels
_FAINT = 1e-3  # the like, for what is not worth matching
_SLIGHT_MISMATCH = 0.03  # m/s of white noise: about 0.01 m/s over a second
_SLIGHT_IN_PLANE = 0.3  # the like with positions, where turning and weaving change the gap too
_LOUDER = 1.4  # a ratio of strengths that one instrument does not show between two kinds of driver
_NOISE_ERROR = 1.25  # by which an estimate of noise may be too low
_DEEPER = 3.0  # the like where there is no noise, and driving itself is compared
_MOST_BLUR = 1.8  # s, as a Gaussian's standard deviation
_SLOW = np.array([0.16, 0.23, 0.3, 0.45, 0.6, 0.85])  # Hz
_DRIFT = 0.08  # Hz, below which drifting noise is taken to level off


def match_detail(site: Site) -> Iterator[Change]:
    """Give the cleaner class the other's noise, or the sharper class the other's blur."""
    mismatch, driven = site.spectrum(site.mismatch(), 0), False
    for name in site.signals:  # the leader's speed comes first
        if (spectrum := site.spectrum(site.pieces(name))) is None:
            continue
        noisy, hz = _noisier(spectrum), spectrum.hz
        site.unlike |= noisy is not None
        noise = np.zeros((2, len(hz)))  # what each class has more, as far as that is sure
        if mismatch and (loud := higher(mismatch.within(0, 0.1))) is not None:
            more = mismatch.level(loud) ** 2 - mismatch.level(1 - loud) ** 2
            noise[loud] = np.sqrt(np.interp(hz, mismatch.hz, more).clip(0))
            noise /= 2 * np.pi * hz if name == "gap" else 1
        if noisy is not None:
            white, drifting = _noise_between(site, spectrum, noisy)
            noise[noisy] = np.where(hz > 0.9, drifting, np.maximum(noise[noisy], white))
            added = np.minimum(noise[noisy], drifting)
        sharp = _sharper(spectrum, _NOISE_ERROR * noise, site.suspect_lead if site.unlike else None)
        if name == "speed" and sharp is not None:  # and then the gap is rougher too
            driven = _plainly_driven(site, spectrum, sharp)
        if sharp is not None and (driven or _was_driven(site, name, spectrum, sharp)):
            if name == "speed" and noisy == 1 - sharp and not driven:
                site.smoother = noisy
            sharp = None
        if sharp is None and noisy == site.sharp and not driven:
            sharp = noisy  # the blur that was found in another signal took this one's noise
        if sharp is not None:
            if name != "gap" and _beyond_blur(spectrum, sharp):
                site.unmatched = f"{site.names[1 - sharp]} {name} is blurred over several seconds"
            hz, gain = _blur_between(spectrum, sharp)
            site.filter(name, sharp, hz, gain)
            site.sharp, site.unlike = sharp, True
            how = "smoother" if site.positions_differ else "blurred"
            yield Change(1 - sharp, f"{name} is {how}")
        elif noisy is not None:
            top = spectrum.within(2)
            sizes = np.sqrt(np.maximum(top[noisy] ** 2 - np.median(top[1 - noisy]) ** 2, 0))
            sizes /= np.median(sizes[_loud_vehicles(spectrum, noisy)])
            site.add_noise(name, 1 - noisy, hz, added, sizes)
            yield Change(noisy, f"{name} is noisier", f" by {amount_of(_size(added, hz), name)}")


def _was_driven(site: Site, name: str, spectrum: Spectrum, rough: int) -> bool:
    """True if one class's own signal is rougher since it drives so, and not for a blur."""
    noisy, mismatch = _noisier(spectrum), site.spectrum(site.mismatch(), 0)
    if rough == site.sharp or site.positions_differ:  # an error in position is in the gap too
        return False
    if (_leaders_kept(site, rough) < 0.9).any():
        return False
    if name == "leader_speed":  # in a platoon, most leaders drive as their followers do
        return not site.unlike
    if noisy == rough:  # a blur takes noise away too, though not the slowest
        return mismatch is not None and higher(mismatch.within(0, 0.1)) == rough
    if mismatch:  # a blur of one signal alone would set it at odds with the others
        return noisy is not None or _mismatching(mismatch, 1.15) != 1 - rough
    if site.signals.keys() >= {"gap", "speed"}:
        return _gap_follows_speed(site)
    return noisy is not None


def _plainly_driven(site: Site, speed: Spectrum, rough: int) -> bool:
    """True if one class's speed is far rougher than any blur that may also be there explains."""
    if not _beyond_blur(speed, rough):
        return False
    if not (mismatch := site.spectrum(site.mismatch(), 0)):
        return _noisier(speed) != rough
    slow = [np.median(each) for each in mismatch.within(0, 0.1)]
    leaders_blurred = (_leaders_kept(site, rough) < _gaussian(_SLOW, 1.2))[:2].any()
    return bool(slow[1 - rough] < _DEEPER * slow[rough] and not leaders_blurred)


def _leaders_kept(site: Site, rough: int) -> Floats:
    """At each of some frequencies, what is left of the leaders' changes in the smoother class.

    It is 1 unless the calmest and the liveliest leaders have both lost, as they do in a blur. The
    first cars of platoons follow like leaders, however the classes drive.
    """
    kept = np.ones(len(_SLOW))
    leader = site.spectrum(site.pieces("leader_speed")) if "leader_speed" in site.signals else None
    for number, each in enumerate(leader.within(hz, hz) for hz in _SLOW if leader):
        smooth, lively = (np.quantile(each[s], (0.04, 0.5, 0.96)) for s in (1 - rough, rough))
        if higher(each) == rough and (smooth / lively).max() < (smooth / lively)[1] ** 0.3:
            kept[number] = (smooth / lively)[1]
    return kept


def _beyond_blur(spectrum: Spectrum, rough: int) -> bool:
    """True if one class is so much smoother, even in slow changes, that no blur would do it."""
    kept, slow = spectrum.level(1 - rough) / spectrum.level(rough), abs(spectrum.hz - 0.2) < 0.12
    return bool((kept < _gaussian(1.15 * spectrum.hz, _MOST_BLUR))[slow].any())


def _gaussian(hz: Floats | float, seconds: float) -> Floats:
    """The share of each frequency that a Gaussian blur keeps."""
    kept: Floats = np.exp(-np.minimum((2 * np.pi * hz * seconds) ** 2 / 2, 20))
    return kept


def _gap_follows_speed(site: Site) -> bool:
    """True if what one class has more in its speed cancels in the leader's, as the gap gives it."""
    own, leader = site.spectrum(site.pieces("speed")), site.spectrum(site.mismatch("speed", "gap"))
    if own is None or leader is None:
        return False
    more = [np.diff([np.median(v) ** 2 for v in s.within(0.3, 0.9)])[0] for s in (own, leader)]
    return bool(abs(more[1]) < abs(more[0]) / 4)


def _noisier(spectrum: Spectrum) -> int | None:
    """The class with more noise at frequencies that no car can follow."""
    top = spectrum.within(2)
    if (loud := higher(top)) is None:
        return None
    more, less = (float(np.quantile(top[side], 0.75)) for side in (loud, 1 - loud))
    level = more > 0.3 * np.quantile(spectrum.within(1.1, 2)[loud], 0.75)
    return loud if level and more > _LOUDER * less and more**2 - less**2 > _SLIGHT**2 else None


def _sharper(spectrum: Spectrum, noise: Floats, suspect_lead: float | None) -> int | None:
    """The class with more detail than its `noise` explains, as against a blurred one.

    A blur takes more the higher the frequency. A rougher driver leads by about as much at every
    frequency, or loses the lead in equal noise. Where instruments differ, `suspect_lead` is enough.
    """
    faint = _FAINT if suspect_lead else 0
    for side in (0, 1):
        lead = spectrum.level(side) / np.hypot(spectrum.level(1 - side), noise[side] + faint)
        band = np.argmax(lead * (spectrum.hz > (0.2 if suspect_lead else 0.45)))
        at_band = spectrum.vehicles[0][:, band], spectrum.vehicles[1][:, band]
        least = max(_DEEPER, min(2 * np.interp(0.4, spectrum.hz, lead), 10))
        if lead[-1] < _LOUDER and spectrum.level(side)[-1] > _SLIGHT:
            least = np.inf
        if lead[band] > (suspect_lead or least) and higher(at_band, not suspect_lead) == side:
            return side
    return None


def positions_differ(site: Site) -> bool:
    """True if one class's positions are noisier, or its sideways motion is blurred."""
    for name in ("x", "y", "lateral_offset", "lateral_speed"):
        if spectrum := site.spectrum(site.pieces(name)):
            sharp = _sharper(spectrum, np.zeros((2, 1)), None) if "lateral" in name else None
            if _noisier(spectrum) is not None or not (
                sharp is None or _beyond_blur(spectrum, sharp)
            ):
                return True
    return False


def _loud_vehicles(spectrum: Spectrum, loud: int) -> Bools:
    """Which of the noisier class's vehicles are so: a fleet may have two instruments."""
    top = spectrum.within(2)[loud]
    chosen: Bools = top > np.quantile(top, 0.75) / 2
    return chosen


def _noise_between(site: Site, spectrum: Spectrum, loud: int) -> tuple[Floats, Floats]:
    """The noise that one class has more: without its drift, and with it.

    Above 1 Hz it is the difference itself. Below, where driving hides it, it is carried on as the
    mixture of white noise, noise in positions and drift that fits best above.
    """
    hz = spectrum.hz
    more = np.median(spectrum.vehicles[loud][_loud_vehicles(spectrum, loud)], axis=0) ** 2
    excess = np.maximum(more - spectrum.level(1 - loud) ** 2, 0)
    around = np.minimum(np.linspace(0.8, 1.2, 9)[:, None] * hz, RATE / 2)
    in_position = (site.smoothed(around.ravel(), 1) ** 2).reshape(around.shape).mean(axis=0)
    drift = 1 / (np.sin(np.pi * hz / RATE) ** 2 + (np.pi * _DRIFT / RATE) ** 2)
    shapes, high = np.array([np.ones(len(hz)), in_position, drift]), hz > 0.9
    parts = shapes * nnls((shapes / more).T[high], (excess / more)[high])[0][:, None]
    noise = np.where(high, excess, np.minimum(parts.sum(axis=0), more))
    return np.sqrt(parts[:2].sum(axis=0)), np.sqrt(noise)


def _blur_between(spectrum: Spectrum, loud: int) -> tuple[Floats, Floats]:
    """Frequencies from zero, and the share of each that the blurred class has kept."""
    hz, gain = spectrum.hz, np.minimum(spectrum.level(1 - loud) / spectrum.level(loud), 1)
    gain = np.maximum(gain, _gaussian(hz, _MOST_BLUR))
    sure = (hz > 0.2) & np.logical_or.accumulate((gain < 0.8) & (hz > 0.2))
    return np.append(0, hz[sure]), np.append(1, gain[sure])


def _mismatching(mismatch: Spectrum, margin: float, least: float = _SLIGHT_MISMATCH) -> int | None:
    """The class whose gaps follow its speeds less well, in some range of slow frequencies."""
    for band in ((0, 0.1), (0.1, 0.3), (0.3, 0.7)):
        values = mismatch.within(*band)
        if (loud := higher(values)) is not None:
            more, less = np.median(values[loud]), np.median(values[1 - loud])
            if more > margin * less and more**2 - less**2 > least**2:
                return loud
    return None


def match_drift(site: Site) -> Iterator[Change]:
    """Add the slow noise that shows only in how well the gap follows the speeds."""
    mismatch = site.spectrum(site.mismatch(), 0)
    least = _SLIGHT_IN_PLANE if "x" in site.tracks else _SLIGHT_MISMATCH
    if mismatch is None or (loud := _mismatching(mismatch, _LOUDER, least)) is None:
        return
    hz, site.unlike = mismatch.hz, True
    excess = np.maximum(mismatch.level(loud) ** 2 - mismatch.level(1 - loud) ** 2, 0) * (hz < 1)
    for name, part in zip(FOLLOWING, _shares_of_drift(site, loud), strict=True):
        if part:
            strength = np.sqrt(part * excess) / (2 * np.pi * hz.clip(0.03) if name == "gap" else 1)
            site.add_noise(name, 1 - loud, hz, strength, np.ones(1))
            yield Change(loud, f"{name} drifts", f" by {amount_of(_size(strength, hz), name)}")


def _shares_of_drift(site: Site, loud: int) -> Floats:
    """How much of one class's larger mismatch is in each signal."""
    shares = np.zeros(len(FOLLOWING))
    for number, name in enumerate(FOLLOWING):  # the noise shows where driving is faint
        own = site.spectrum(site.mismatch(name))
        if own and higher(each := own.within(0.25, 0.7)) == loud:
            shares[number] = np.median(each[loud]) ** 2 - np.median(each[1 - loud]) ** 2
    shown = shares.max() > 0
    if not shown:  # then its signal moves with the mismatch, and the others do not
        error = site.fitted(site.mismatch(), 3, 1)
        for number, name in enumerate(FOLLOWING):
            each = site.by_vehicle((site.fitted(site.mismatch(name), 3, 1) * error).mean(axis=1))
            shares[number] = np.median(each[loud]) - np.median(each[1 - loud])
    shares = np.abs(shares) * (shares >= min(shares.max(), shares.max() / (8 if shown else 3)))
    shares /= shares.sum() + 1e-18
    return np.asarray(shares, np.float64)


def _size(strength: Floats, hz: Floats) -> float:
    """The standard deviation of noise with this spectrum."""
    return float(np.sqrt(np.mean(np.interp(np.linspace(0, RATE / 2, 500), hz, strength) ** 2)))
