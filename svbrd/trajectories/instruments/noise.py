"""Finding the noise, drift or blur that one class has, and giving it to the other.

Two facts tell noise from driving. No car can follow noise that is as strong at 4 Hz as at 1 Hz.
And whatever a driver does, the gap changes by the difference in speeds, so any mismatch is the
instrument's. Each `match_` function changes the site's signals, and yields what it did.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.instruments import blur
from svbrd.trajectories.instruments.site import (
    DRIFT_TOGETHER,
    DRIFTS,
    FOLLOWING,
    NOISIER,
    Change,
    Site,
    amount_of,
)
from svbrd.trajectories.instruments.spectrum import LOUDER, SLIGHT, Spectrum, higher
from svbrd.trajectories.signals import RATE

_SLIGHT_MISMATCH = 0.03  # m/s of white noise: about 0.01 m/s over a second
_SLIGHT_IN_PLANE = 0.3  # the like with positions, where turning and weaving change the gap too
_DRIFT = 0.08  # Hz, below which drifting noise is taken to level off


def match_detail(site: Site, least_lead: float) -> Iterator[Change]:
    """Give the sharper class the other's blur, and the cleaner class the other's noise.

    Where the instruments differ, a ratio of strengths of `least_lead` can be a blur.
    """
    spectra = {name: own for name in site.signals if (own := site.spectrum(site.pieces(name)))}
    if "speed" in spectra and _gap_confirms(site, spectra["speed"]):
        spectra["speed"] = replace(spectra["speed"], confirmed=True)
    site.unlike |= any(spectrum.noisier is not None for spectrum in spectra.values())
    mismatch, least = site.spectrum(site.mismatch(), 0), least_lead if site.unlike else None
    noise = {name: _extra_noise(site, name, spectra[name], mismatch) for name in spectra}
    sharp = {name: blur.sharper(spectra[name], noise[name], least) for name in spectra}
    site.driving = site.driving or blur.is_driving(site, spectra, sharp, mismatch)
    known = next((side for side in (site.sharp, *sharp.values()) if side is not None), None)
    for name, spectrum in spectra.items():
        side, noisy = sharp[name], spectrum.noisier
        if side is None and known is not None:  # what blurred one signal may have blurred all
            found = noisy, blur.sharper(spectrum, noise[name], least_lead, grows=False)
            side = known if known in found else None
        side, added = None if site.driving else side, np.zeros(len(spectrum.hz))
        if noisy is not None and noisy != side:
            added = np.minimum(noise[name][noisy], _fitted_noise(site, spectrum, noisy)[1])
        if side is not None:
            yield blur.match(site, name, spectrum, side, added)
        if noisy is not None and noisy != side:
            top = spectrum.within(2)
            sizes = np.sqrt(np.maximum(top[noisy] ** 2 - np.median(top[1 - noisy]) ** 2, 0))
            sizes /= np.median(sizes[spectrum.loudest(noisy)])
            site.add_noise([name], 1 - noisy, spectrum.hz, added, sizes)
            site.noised = True
            yield Change(noisy, name, NOISIER, _size(added, spectrum.hz, name))


def _gap_confirms(site: Site, speed: Spectrum) -> bool:
    """True if what looks like noise in a speed is a restless foot, which moves the car.

    Noise in the positions that both came from does so too, but that grows with frequency.
    """
    if (loud := speed.noisier) is None or not (mismatch := site.spectrum(site.mismatch(), 0)):
        return False
    low, high, off = (
        np.median(own.within(*band)[loud])
        for own, band in ((speed, (0.5, 1)), (speed, (2, 5)), (mismatch, (0.5, 1)))
    )
    return bool(high < low / 2 and off < low / 2)


def _extra_noise(site: Site, name: str, spectrum: Spectrum, mismatch: Spectrum | None) -> Floats:
    """A row a class: the noise that it has more than the other, and that cannot be driving."""
    hz, noise = spectrum.hz, np.zeros((2, len(spectrum.hz)))
    if mismatch and (loud := higher(mismatch.within(0, 0.1))) is not None:
        noise[loud] = np.interp(hz, mismatch.hz, mismatch.excess(loud))
        noise /= 2 * np.pi * hz if name == "gap" else 1
    if (loud := spectrum.noisier) is not None:
        white, drifting = _fitted_noise(site, spectrum, loud)
        noise[loud] = np.where(hz > 0.9, drifting, np.maximum(noise[loud], white))
    return noise


def _fitted_noise(site: Site, spectrum: Spectrum, loud: int) -> tuple[Floats, Floats]:
    """The noise that one class has more: without its drift, and with it.

    Above 1 Hz it is the difference itself. Below, where driving hides it, it is carried on as the
    mixture of white noise, noise in positions and drift that fits best above.
    """
    from scipy.optimize import nnls  # slow to import, and seldom needed

    hz = spectrum.hz
    more = np.median(spectrum.vehicles[loud][spectrum.loudest(loud)], axis=0) ** 2
    excess = np.maximum(more - spectrum.level(1 - loud) ** 2, 0)
    around = np.minimum(np.linspace(0.8, 1.2, 9)[:, None] * hz, RATE / 2)
    in_position = (site.smoothed(around.ravel(), 1) ** 2).reshape(around.shape).mean(axis=0)
    drift = 1 / (np.sin(np.pi * hz / RATE) ** 2 + (np.pi * _DRIFT / RATE) ** 2)
    shapes, high = np.array([np.ones(len(hz)), in_position, drift]), hz > 0.9
    parts = shapes * nnls((shapes / more).T[high], (excess / more)[high])[0][:, None]
    noise = np.where(high, excess, np.minimum(parts.sum(axis=0), more))
    return np.sqrt(parts[:2].sum(axis=0)), np.sqrt(noise)


def match_shared_noise(site: Site) -> Iterator[Change]:
    """Add noise that is in both speeds at once, as where a radar's reading is added to one's own.

    The gap cannot show it. But no driver copies a leader's quick changes with no delay.
    """
    own, leader = site.pieces("speed"), site.pieces("leader_speed")
    if "leader_speed" not in site.signals:
        own, leader = site.mismatch("speed"), site.mismatch("speed", "gap")
    if not (speed := site.spectrum(own)) or (loud := higher(speed.within(0.3, 2))) is None:
        return
    mean, half = site.spectrum((own + leader) / 2), site.spectrum((own - leader) / 2)
    if not (mean and half):
        return
    copied = [np.median(mean.within(0.3, 2)[s]) / np.median(half.within(0.3, 2)[s]) for s in (0, 1)]
    if copied[loud] < LOUDER * max(copied[1 - loud], 1):
        return
    shared = np.sqrt(np.maximum(mean.level(loud) ** 2 - half.level(loud) ** 2, 0))
    shared = np.minimum(shared, np.minimum(mean.excess(loud), speed.excess(loud)))
    shared = np.minimum(shared, 1.5 * np.interp(0.3, mean.hz, shared))  # slower changes are copied
    if shared.max() > SLIGHT:
        site.add_noise([n for n in FOLLOWING[:2] if n in site.signals], 1 - loud, mean.hz, shared)
        slow, quick = np.interp((0.3, 1.2), mean.hz, shared)
        fault = DRIFT_TOGETHER if slow > 2 * quick else "share noise"
        yield Change(loud, "speeds", fault, _size(shared, mean.hz, "speed"))


def match_drift(site: Site) -> Iterator[Change]:
    """Add the slow noise that shows only in how well the gap follows the speeds."""
    mismatch = site.spectrum(site.mismatch(), 0)
    least = _SLIGHT_IN_PLANE if "x" in site.tracks else _SLIGHT_MISMATCH
    if not mismatch or (loud := _drifting(mismatch, least)) is None:
        return
    hz, power = mismatch.hz, mismatch.excess(loud) ** 2 * (mismatch.hz < 1)
    site.drift = max(site.drift, float(np.sqrt(power[hz < 0.7].mean())))
    for name, share in zip(FOLLOWING, _shares_of_mismatch(site, hz, loud), strict=True):
        strength = np.sqrt(share * power) / (2 * np.pi * hz.clip(0.03) if name == "gap" else 1)
        site.add_noise([name], 1 - loud, hz, strength)
        if share @ power > power.sum() / 4:
            yield Change(loud, name, DRIFTS, _size(strength, hz, name))


def mismatch_differs(site: Site) -> bool:
    """True if one class's gaps follow its speeds less well than the other's."""
    mismatch = site.spectrum(site.mismatch(), 0)
    return bool(mismatch and _drifting(mismatch, _SLIGHT_MISMATCH) is not None)


def _drifting(mismatch: Spectrum, least: float) -> int | None:
    """The class whose gaps follow its speeds less well, in some range of slow frequencies."""
    for band in ((0, 0.1), (0.1, 0.3), (0.3, 0.7)):
        if (loud := higher(values := mismatch.within(*band))) is not None:
            more, less = np.median(values[loud]), np.median(values[1 - loud])
            if more > LOUDER * less and more**2 - less**2 > least**2:
                return loud
    return None


def _shares_of_mismatch(site: Site, hz: Floats, loud: int) -> Floats:
    """A row a signal and a column a frequency: how much of one class's larger mismatch is in it.

    A signal's error moves with the mismatch, and its driving does not.
    """
    terms = np.array([site.waves(site.mismatch(name), 2) for name in FOLLOWING])
    hz = hz.clip(0.25)  # below, driving drowns it
    band = np.abs(site.hz[:, None] - hz) < 0.3 * hz + site.hz[1] / 2
    cross = (terms * terms.sum(axis=0).conj()).real @ band
    cross /= np.sqrt(cross.sum(axis=0)) + 1e-12  # so that no wild piece decides
    own, other = (np.nanmean(cross[:, site.piece_side == s], axis=1) for s in (loud, 1 - loud))
    shares = (own * own.sum(axis=0) - other * other.sum(axis=0)).clip(1e-18)
    return np.asarray(shares / shares.sum(axis=0), np.float64)


def _size(strength: Floats, hz: Floats, name: str) -> str:
    """The standard deviation of noise with this spectrum, in words."""
    power = np.interp(np.linspace(0, RATE / 2, 500), hz, strength) ** 2
    return f" by {amount_of(float(np.sqrt(power.mean())), name)}"
