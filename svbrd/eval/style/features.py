"""The paper's three signals, and its three ways to turn a driver's series into features."""

from collections.abc import Callable, Sequence

import numpy as np
import pywt

from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.table import Tracks

STYLE_SIGNALS = ("accel", "gap", "rel_speed")

Extractor = Callable[[Floats], Sequence[float]]


def dwt(series: Floats, levels: int = 1) -> list[float]:
    """The energy a coefficient of each Daubechies 4 detail, then of the approximation.

    A total would mostly measure how long the driver was watched.
    """
    energies = []
    for _ in range(levels):
        series, detail = pywt.dwt(series, "db4")
        energies.append(float(np.mean(detail**2)))
    return [*energies, float(np.mean(series**2))]


def dft(series: Floats) -> list[float]:
    """The amplitudes of the first ten Fourier coefficients."""
    return list(np.abs(np.fft.rfft(series, norm="forward")[:10]))


def stats(series: Floats) -> list[float]:
    return [series.max(), series.min(), series.mean(), series.std(), np.quantile(series, 0.85)]


EXTRACTORS: dict[str, Extractor] = {"dwt": dwt, "dft": dft, "stats": stats}


def features(drivers: Tracks, extract: Extractor, signals: Sequence[str] = STYLE_SIGNALS) -> Floats:
    """A row a driver."""
    # PyWavelets refuses the read-only arrays that pandas gives.
    columns = (np.split(drivers.numbers(name).copy(), drivers.bounds[1:-1]) for name in signals)
    return np.hstack([[extract(series) for series in column] for column in columns])
