"""Telling a filtered signal from a smoother driver, and giving the other class the same filter.

A calmer driver has less of every frequency, by about the same factor. A filter takes more the
higher the frequency. Smoothness of that shape is put down to the instrument unless the data shows
that it is the driver's.
"""

import numpy as np

from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.instruments.site import BLURRED, Change, Site
from svbrd.trajectories.instruments.spectrum import CLEARLY, LOUDER, OFTEN, SLIGHT, Spectrum, higher

_MOST_BLUR = 1.8  # s, as a Gaussian's standard deviation
_NOISE_ERROR = 1.25  # by which an estimate of noise may be too low
_NO_NOISE = np.zeros((2, 1))
_FLAT = np.log(1.3)  # the range of a lead from 0.4 to 1.2 Hz that no filter gives
_DRIVING = 0.4  # Hz
_SLOW = (0.16, 0.23, 0.3, 0.45)  # Hz, at which both drivers and filters differ
_PLAIN_LEAD = (3.0, 10.0)  # ratios of strengths that may be, and that are, suspect by themselves


def sharper(
    spectrum: Spectrum, noise: Floats = _NO_NOISE, least: float | None = None, grows: bool = True
) -> int | None:
    """The class whose lead in detail grows with frequency, if there is one.

    `noise` has a row a class: what it has more than the other. A lead of `least` counts where the
    instruments are known to differ, and without `grows` it need not grow.
    """
    low, noise = int(np.argmax(spectrum.hz > 0.12)), _NOISE_ERROR * noise
    for side in (0, 1):
        own, other = spectrum.level(side), spectrum.level(1 - side)
        lead = own / np.hypot(other, noise[side] + (SLIGHT / 3 if least else 0))
        # Any rougher driver's lead grows up to there, since slow changes are the traffic's.
        plain = np.clip(2 * np.interp(_DRIVING, spectrum.hz, lead), *_PLAIN_LEAD)
        lead[: low + 1], slow = 0, max(lead[low], 1)
        if grows and np.ptp(np.log(own / other)[abs(spectrum.hz - 0.8) < 0.4]) < _FLAT:
            continue
        if grows:
            fresh = noise[1 - side] * (spectrum.noisier == 1 - side)
            floor = np.maximum(fresh, _NOISE_ERROR * other.min())
            hidden = own / slow < 1.5 * floor  # even a steady lead would end in noise there
            hidden[low + 1] = False
            steady = other > np.hypot(own / slow / np.clip(slow, 1.2, 1.5), floor)
            lead[hidden | steady] = 0
        band, often = lead.argmax(), OFTEN if least else CLEARLY
        values = spectrum.vehicles[0][:, band], spectrum.vehicles[1][:, band]
        if lead[band] > (least or plain) and higher(values, often) == side:
            return side
    return None


def _same_noise(spectrum: Spectrum) -> bool:
    """True if the classes are level at the highest frequency at which either has any strength."""
    levels = np.array([spectrum.level(0), spectrum.level(1)])
    top = levels[:, np.flatnonzero(levels.max(axis=0) > SLIGHT).max(initial=0)]
    return bool(top.max() < LOUDER * top.min())


def _beyond_blur(spectrum: Spectrum, rough: int) -> bool:
    """True if one class is so much smoother, even in slow changes, that no blur would do it."""
    kept, slow = spectrum.level(1 - rough) / spectrum.level(rough), abs(spectrum.hz - 0.2) < 0.12
    return bool((kept < _gaussian(1.15 * spectrum.hz))[slow].any())


def is_driving(
    site: Site,
    spectra: dict[str, Spectrum],
    sharp: dict[str, int | None],
    mismatch: Spectrum | None,
) -> bool:
    """True if the class that is `sharp` in its speed or gap is shown to drive more roughly.

    A blur of one signal would set it at odds with the others. A blur of all would take detail
    from the leaders too, and would change the noise: a smoother signal with the same noise is a
    witness that there was none.
    """
    if "speed" not in spectra:
        return False
    far = [side for side in (0, 1) if _beyond_blur(spectra["speed"], side)]
    sides = (*far, sharp["speed"], sharp.get("gap"))
    if (rough := next((side for side in sides if side is not None), None)) is None:
        return False
    leader = spectra.get("leader_speed") or site.spectrum(site.pieces("leader_speed"))
    recorded = {name: own for name, own in spectra.items() if name not in site.changed}
    witness = any(
        _same_noise(own) and rough in (sharp[name], sharper(own)) for name, own in recorded.items()
    )
    if far:
        if not leader:
            return spectra["speed"].noisier != rough
        # What a blur took from the speeds alone would show in the mismatch.
        lost = np.interp(0.16, spectra["speed"].hz, spectra["speed"].excess(rough))
        if mismatch and np.interp(0.16, mismatch.hz, mismatch.excess(1 - rough)) > lost / 2:
            return False
        return _alike(leader, 0, 0.1) or (witness if site.unlike else _overlap(leader, rough))
    if rough in (site.sharp, sharp.get("leader_speed")) or site.positions_differ:
        return False
    at_odds = mismatch and _at_odds(mismatch, spectra["speed"], rough)
    lost = np.interp(0.3, spectra["speed"].hz, spectra["speed"].excess(rough))
    would_show = not mismatch or np.interp(0.3, mismatch.hz, mismatch.level(1 - rough)) < lost / 2
    if site.unlike:  # but a restless foot can pass for noise, if it is all that differs
        alone = leader and leader.noisier is None and not site.changed
        steady = sharper(spectra["speed"]) is None
        return witness or bool(mismatch and would_show and not at_odds and alone and steady)
    detailed = "gap" in spectra and leader and _alike(leader, 0.3, 0.5)
    return not at_odds and (witness or bool(would_show and detailed))


def _at_odds(mismatch: Spectrum, speed: Spectrum, rough: int) -> bool:
    """True if the smoother class's gap follows its speeds worse, by a fair part of what it lacks.

    On a bend, any two classes' gaps follow their speeds a little differently.
    """
    more = np.interp(_SLOW, mismatch.hz, mismatch.excess(1 - rough))
    lost = np.interp(_SLOW, speed.hz, speed.excess(rough))
    return higher(mismatch.within(0, 0.3)) == 1 - rough and bool(more.sum() > lost.sum() / 10)


def _alike(leader: Spectrum, low: float, high: float) -> bool:
    """True if between two frequencies the leaders have detail, and as much in both classes."""
    less, more = sorted(map(np.median, each := leader.within(low, high)))
    return bool(less > SLIGHT and (more < LOUDER * less or higher(each) is None))


def _overlap(leader: Spectrum, rough: int) -> bool:
    """True if the smoother class's liveliest leaders are as lively as the other's calmest.

    In a platoon most leaders drive as their followers do, but the first cars do not.
    """
    calm = np.quantile(leader.vehicles[rough], 0.05, axis=0)
    lively = np.quantile(leader.vehicles[1 - rough], 0.95, axis=0)
    return bool((lively > 0.7 * calm)[leader.hz < 0.5].all())


def match(site: Site, name: str, spectrum: Spectrum, sharp: int, noise: Floats) -> Change:
    """Filter the `sharp` class's signal to what the other has kept of it under its `noise`."""
    hz, kept = spectrum.hz, np.sqrt(np.maximum(spectrum.level(1 - sharp) ** 2 - noise**2, 0))
    gain, seen = kept / spectrum.level(sharp), spectrum.level(sharp) > 5 * noise
    too_much = (
        name == "leader_speed" and (seen & (gain < _gaussian(hz)))[abs(hz - 0.15) < 0.05].any()
    )
    if too_much or (name != "gap" and _beyond_blur(spectrum, sharp)):
        site.unmatched = f"{site.names[1 - sharp]} {name} is blurred over several seconds"
    gain = np.clip(gain, _gaussian(hz), 1)
    sure = np.logical_or.accumulate((gain < 0.8) & (hz > 0.2))
    site.filter(name, sharp, np.append(0, hz[sure]), np.append(1, gain[sure]))
    site.sharp = sharp
    return Change(1 - sharp, name, "is smoother" if site.positions_differ else BLURRED)


def positions_differ(site: Site) -> bool:
    """True if one class's positions are noisier, or its sideways motion is blurred."""
    for name in ("x", "y", "lateral_offset", "lateral_speed"):
        if name in site.tracks and (spectrum := site.spectrum(site.pieces(name))):
            if (loud := spectrum.noisier) is not None:
                # Deriving a lateral signal leaves a ripple that grows with the wander itself.
                lead = spectrum.level(loud) / spectrum.level(1 - loud)
                if "lateral" not in name or "y" not in site.tracks or lead[-1] > LOUDER * lead[1]:
                    return True
            if "lateral" in name and not _same_noise(spectrum):
                sharp = sharper(spectrum)
                if sharp is not None and not _beyond_blur(spectrum, sharp):
                    return True
    return False


def _gaussian(hz: Floats) -> Floats:
    """The share of each frequency that the strongest blur keeps."""
    kept: Floats = np.exp(-np.minimum((2 * np.pi * hz * _MOST_BLUR) ** 2 / 2, 20))
    return kept
