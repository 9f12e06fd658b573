"""What a signal holds at each frequency, and how one signal answers another there.

Everything is taken through convolutions and covariances over lags, which are exact whatever the
padding; summing FFT bins would depend on it.
"""

import numpy as np
from numpy.typing import NDArray

from svbrd.rules.language.samples import FLAT, SPARE, Samples, detrended
from svbrd.trajectories.arrays import Floats, Ints
from svbrd.trajectories.signals import RATE


def band_share(x: Samples, low: float, high: float, flat: float = np.nan) -> Floats:
    """The integral of the Hann-tapered periodogram over a band, as a share of the whole."""
    tapered, lags = _tapered(x), _lags(x)
    spectrum = np.fft.rfft(tapered, len(lags), axis=1)
    weights = np.fft.rfft(_ideal_band(lags, low, high)).real
    weights[1:-1] *= 2
    inside = (spectrum.real**2 + spectrum.imag**2) @ weights / len(lags)
    total = np.vecdot(tapered, tapered)
    share = np.where(total > x.presence()[1] * FLAT**2, np.clip(inside / total, 0, 1), flat)
    return x.known(share, least=2 * SPARE)


def bandpass(x: Samples, low: float, high: float) -> Floats:
    """The part of x, less its trend, between two frequencies. The filter adds no delay."""
    lags = _lags(x)
    blur = min(high - low, low or high) / 4  # Hz: how soft the band's edges are
    response = np.fft.rfft(_ideal_band(lags, low, high) * _bell(lags, blur)).real
    spectrum = np.fft.rfft(detrended(x), len(lags), axis=1)
    passed = np.fft.irfft(spectrum * response, axis=1)[:, : x.values.shape[1]]
    return np.where(x.presence()[0], passed, np.nan)


def response(y: Samples, x: Samples, hertz: float) -> tuple[NDArray[np.complex128], Floats]:
    """The complex gain from x to y around a frequency, and their coherence there.

    Both are unknown with less than one cycle of samples that both signals have.
    """
    both = y.presence()[0] & x.presence()[0]
    lags = _lags(y)
    of_y, of_x = (
        np.fft.fft(_tapered(Samples(np.where(both, s.values, np.nan))), len(lags), axis=1)
        for s in (y, x)
    )
    turning = np.exp(2j * np.pi * hertz * lags / RATE)
    weights = np.fft.fft(_bell(lags, hertz / 4) * turning).real / len(lags)
    cross, yy, xx = (a * b.conj() @ weights for a, b in ((of_y, of_x), (of_y, of_y), (of_x, of_x)))
    n = both.sum(axis=1)
    xx = np.where((n * hertz >= RATE) & (xx.real > n * FLAT**2), xx.real, np.nan)
    coherence = np.where(yy.real > n * FLAT**2, abs(cross) ** 2 / (xx * yy.real), np.nan)
    return cross / xx, np.clip(coherence, 0, 1)


def _lags(x: Samples) -> Ints:
    """The lag at each place of a transform that is over twice as long as the windows."""
    size = 64 * -(-2 * x.values.shape[1] // 64)
    return np.fft.ifftshift(np.arange(-size // 2, size // 2))


def _ideal_band(lags: Ints, low: float, high: float) -> Floats:
    high, low = 2 * high / RATE, 2 * low / RATE
    kernel: Floats = high * np.sinc(high * lags) - low * np.sinc(low * lags)
    return kernel


def _bell(lags: Ints, hertz: float) -> Floats:
    """The weights on lags that blur a spectrum with a Gaussian of this standard deviation."""
    weights: Floats = np.exp(-2 * (np.pi * hertz * lags / RATE) ** 2)
    return weights


def _tapered(x: Samples) -> Floats:
    present = x.pattern()
    width = present.shape[1]
    begin = present.argmax(axis=1)[:, None]
    extent = width - present[:, ::-1].argmax(axis=1)[:, None] - begin
    tapered: Floats = (
        x.centred()[0] * np.sin(np.pi * (np.arange(width) - begin + 0.5) / extent) ** 2
    )
    return tapered
