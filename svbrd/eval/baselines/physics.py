"""The car-following paper's physical models: calibrated on a window's first half, then driven
through its second. The error in the gap tells the classes apart.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svbrd.eval.baselines.tuning import FittedBaseline, balanced, class_means, need_leaders
from svbrd.eval.folds import Unsupported
from svbrd.rules.learning.study import RECORDED, Study
from svbrd.trajectories.arrays import Bools, Floats
from svbrd.trajectories.signals import RATE
from svbrd.trajectories.windows import Windows

_LEAST_HALF = 5  # samples with a leader; the paper too stops at windows of 1 s
_MOST_FITTED = 30  # samples of a first half, evenly spaced
_STEPS = 15
_CELLS = 2**17
# The paper divides each error by the observed acceleration, which is often 0. This much (m/s2) is
# added to the divisor: the first is close to the paper, the second to plain least squares.
_FLOORS = (0.1, 10.0)


@dataclass(frozen=True)
class FollowingModel:
    # From parameters (a row each), gap, speed and the leader's speed to acceleration.
    accel: Callable[[Floats, Floats, Floats, Floats], Floats]
    bounds: tuple[tuple[float, float], ...]
    guess: tuple[float, ...]


def _idm(parameters: Floats, gap: Floats, speed: Floats, leader: Floats) -> Floats:
    desired_speed, least_gap, time_gap, most_accel, decel = parameters
    braking = (speed - leader) / (2 * np.sqrt(most_accel * decel))
    desired_gap = least_gap + np.maximum(0, speed * (time_gap + braking))
    free = ((speed / desired_speed) ** 2) ** 2
    accel: Floats = most_accel * (1 - free - (desired_gap / gap) ** 2)
    return accel


def _ovm(parameters: Floats, gap: Floats, speed: Floats, leader: Floats) -> Floats:
    desired_speed, least_gap, time_gap, adaptation = parameters
    accel: Floats = (((gap - least_gap) / time_gap).clip(0, desired_speed) - speed) / adaptation
    return accel


# Desired speed (m/s), least gap (m), time gap (s); then accelerations (m/s2), or a time (s).
IDM = FollowingModel(_idm, ((5, 50), (0.1, 15), (0.1, 5), (0.1, 5), (0.1, 9)), (35, 2, 1.5, 1, 2))
OVM = FollowingModel(_ovm, ((5, 50), (0.1, 15), (0.1, 5), (0.3, 30)), (35, 2, 1.5, 3))


def idm(study: Study) -> FittedBaseline:
    return _fit(IDM, study)


def ovm(study: Study) -> FittedBaseline:
    return _fit(OVM, study)


def _fit(model: FollowingModel, study: Study) -> FittedBaseline:
    need_leaders(study)
    recorded = np.flatnonzero(study.sensor == RECORDED)
    windows, trials = study.measurer.windows.select(recorded), []
    for floor in _FLOORS:
        error = np.full(len(study), np.nan)
        error[recorded] = np.log(gap_error(model, windows, floor) + 1e-4)
        known = np.isfinite(error)
        truth = study.positive[known]
        if truth.all() or not truth.any():
            raise Unsupported("Calibration needs windows of 1 s or more with a leader throughout.")
        weight = balanced(study, known)
        slope = class_means(error[known], truth, weight)[1]
        worth, threshold = _best_threshold(error[known], truth, weight * np.sign(slope))
        trials.append((worth, floor, threshold, slope))
    _, floor, threshold, slope = max(trials)
    return FittedBaseline(
        lambda m: (np.log(gap_error(model, m.windows, floor) + 1e-4) - threshold) * slope,
        f"{study.classes[0]} {'above' if slope > 0 else 'below'} {np.exp(threshold):.2g} m, "
        f"{'relative' if floor < 1 else 'plain'} errors",
    )


def _best_threshold(error: Floats, truth: Bools, weight: Floats) -> tuple[float, float]:
    order = np.argsort(error)
    worth = np.cumsum(np.where(truth, -weight, weight)[order])
    best = int(worth.argmax())
    return float(worth[best]), float(error[order[best : best + 2]].mean())


def gap_error(model: FollowingModel, windows: Windows, floor: float) -> Floats:
    """The root mean square error (m) over each window's second half; NaN without a leader."""
    result = np.full(len(windows), np.nan)
    for positions in windows.batches(_CELLS):
        batch = windows.select(positions)
        half = (batch.length + 1) // 2
        count = int(half.max())
        fitted = np.linspace(0, half - 1, min(count, _MOST_FITTED)).T.round().astype(np.int64)
        names = ("gap", "speed", "leader_speed", "accel")
        signals = np.array([batch.matrix(batch.tracks.numbers(name)) for name in names])
        signals[0, signals[0] <= 0] = np.nan
        first = np.take_along_axis(signals, fitted[None], axis=2)
        # From the last sample of the first half on. Padding makes a short window's tail missing.
        later = (half[:, None] - 1 + np.arange(count + 1))[None]
        padded = np.pad(signals[:3], ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
        second = np.take_along_axis(padded, later, axis=2)
        miss = _driven(model, fit_parameters(model, first, floor), *second) - second[0, :, 1:]
        driven = np.isfinite(miss).sum(axis=1)
        enough = np.minimum(driven, np.isfinite(first.sum(axis=0)).sum(axis=1)) >= _LEAST_HALF
        squares = np.nansum(miss**2, axis=1) / np.maximum(driven, 1)
        result[positions] = np.where(enough, np.sqrt(squares), np.nan)
    return result


def fit_parameters(model: FollowingModel, signals: Floats, floor: float) -> Floats:
    """Levenberg-Marquardt on all windows at once, over the parameters' logarithms.

    `signals` are gap, speed, leader's speed and acceleration, by window and sample. The result
    has a row a parameter and a column a window.
    """
    known = np.isfinite(signals.sum(axis=0))
    gap, speed, leader, accel = np.where(known, signals, 1.0)
    scale = known * floor / np.hypot(accel, floor)
    low, high = np.log(model.bounds).T[:, :, None]

    def residuals(logs: Floats) -> Floats:
        miss: Floats = (model.accel(np.exp(logs)[:, :, None], gap, speed, leader) - accel) * scale
        return miss

    logs = np.log(model.guess)[:, None].repeat(len(gap), axis=1)
    logs[2] = np.log(np.median(gap / np.maximum(speed, 1), axis=1))  # the time gap that it keeps
    logs, unit = logs.clip(low, high), np.eye(len(logs))
    miss, damping = residuals(logs), np.ones(len(gap))
    for _ in range(_STEPS):
        slopes = np.stack([residuals(logs + 1e-5 * e[:, None]) - miss for e in unit], axis=1) / 1e-5
        pull = -(slopes @ miss[:, :, None])[:, :, 0].T
        # A parameter that presses on its bound stays there, and the others move without it.
        free = ~((logs <= low) & (pull < 0) | (logs >= high) & (pull > 0))
        slopes *= free.T[:, :, None]
        curvature = slopes @ slopes.transpose(0, 2, 1)
        size = damping * (np.trace(curvature, axis1=1, axis2=2) / 100 + 1e-9)
        step = np.linalg.solve(curvature + size[:, None, None] * unit, (pull * free).T[:, :, None])
        tried = (logs + step[:, :, 0].T).clip(low, high)
        new = residuals(tried)
        better = (new**2).sum(axis=1) < (miss**2).sum(axis=1)
        logs, miss = np.where(better, tried, logs), np.where(better[:, None], new, miss)
        damping = (damping * np.where(better, 0.25, 8)).clip(1e-7)
    return np.exp(logs)


def _driven(
    model: FollowingModel, parameters: Floats, gaps: Floats, own: Floats, leader: Floats
) -> Floats:
    """The gaps that the model keeps behind the recorded leader, from the first recorded state."""
    gap, speed, kept = gaps[:, 0], own[:, 0], np.empty_like(gaps[:, 1:])
    for step in range(kept.shape[1]):
        accel = model.accel(parameters, np.maximum(gap, 0.1), speed, leader[:, step])
        faster = np.maximum(speed + accel / RATE, 0)
        gap = gap + (leader[:, step] + leader[:, step + 1] - speed - faster) / 2 / RATE
        kept[:, step], speed = gap, faster
    return kept
