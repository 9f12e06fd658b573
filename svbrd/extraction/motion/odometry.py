"""A vehicle's velocity from the features on its body.

A feature's ray meets the ground beyond the vehicle, at a point that moves faster than the vehicle
does, by a factor that depends only on the feature's height. Features seen together give each
other's factors. What is left is one factor for them all, which changes slowly as features come and
go. It is a third coordinate of the smoother, and the boxes settle it.
"""

import numpy as np
import pandas as pd

from svbrd.extraction.geometry.ground import MAX_PIXEL
from svbrd.extraction.geometry.homography import Homography
from svbrd.extraction.motion.body import CAR, inverse, left_of
from svbrd.extraction.motion.noise import box_noise
from svbrd.extraction.motion.running import one_clock, window_means
from svbrd.extraction.motion.smoother import Grid, Term
from svbrd.trajectories.arrays import Floats, Ints, changes, ranges
from svbrd.trajectories.signals import RATE

_HEIGHTS = np.linspace(0.1, 1, 7)  # shares of the body's at which a feature is looked for
_HEIGHT_DOUBT = 0.35  # m
_USUAL = 0.15  # px by which a feature strays in one step, until its own steps tell
_LEAST = 0.01  # px, of a vehicle's features together
# How far a vehicle's common factor is from 1; how far a car's is from that of the other cars; and
# its change a second.
_FACTOR, _CAR_FACTOR, _FACTOR_DRIFT = 0.03, 0.008, 0.004
_LONGEST_CAR = 8.0  # m; features lag on the plain sides of longer vehicles
_BEYOND = 0.25  # seconds by which features may outlast the boxes that vouch for them
_ROUNDS = 4
_COLUMNS = ["vehicle", "feature", "start", "t", "seconds"]
_COLUMNS += ["u", "v", "du", "dv", "x", "y", "dx", "dy"]


def feature_moves(features: pd.DataFrame | None, homography: Homography) -> pd.DataFrame:
    """A row for each feature's move from the frame at `start` to the next, at `t`.

    It has the middle and the change, in pixels (u, v) and where its ray meets the ground (x, y).
    """
    if features is None:
        return pd.DataFrame(np.zeros((0, len(_COLUMNS))), columns=_COLUMNS)
    features = features.iloc[np.argsort(features["feature"].to_numpy(), kind="stable")]
    pixels, t = features[["u", "v"]].to_numpy(np.float64), features["t"].to_numpy()
    vehicle, feature = features["vehicle"].to_numpy(), features["feature"].to_numpy()
    places = np.hstack([pixels, homography.to_ground(pixels) - homography.origin])
    end = np.flatnonzero(~changes(feature, vehicle) & (vehicle > 0))
    end = end[~np.isnan(places[end, 2] + places[end - 1, 2])]
    middle, change = (places[end] + places[end - 1]) / 2, places[end] - places[end - 1]
    columns = (vehicle[end], feature[end], t[end - 1], t[end], t[end] - t[end - 1])
    columns += (*middle.T[:2], *change.T[:2], *middle.T[2:], *change.T[2:])
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))


class Odometry:
    """The steps of some vehicles: a step is the moves of one's features between two frames."""

    def __init__(self, moves: pd.DataFrame, boxes: pd.DataFrame, homography: Homography) -> None:
        spans = boxes.groupby("vehicle", sort=False)["t"].agg(["min", "max"])
        grouped = moves.groupby(["vehicle", "t"])
        steps = grouped[["start", "u", "v", "clock_noise"]].mean().reset_index()
        self._step = grouped.ngroup().to_numpy()
        self._feature = np.cumsum(changes(*moves[["feature", "vehicle"]].to_numpy().T)) - 1
        self.track = spans.index.get_indexer(pd.Index(steps["vehicle"])).astype(np.int64)
        self._start, self._end = steps["start"].to_numpy(), steps["t"].to_numpy()
        self._t, self._seconds = (self._start + self._end) / 2, self._end - self._start
        self._clock = one_clock(self.track, self._t)
        self._clock_noise = steps["clock_noise"].to_numpy()
        self._ground = moves[["x", "y"]].to_numpy()
        self._moved = moves[["dx", "dy"]].to_numpy() / self._seconds[self._step, None]
        # From m/s on the ground to pixels a step.
        metres = homography.pixel_steps(steps[["u", "v"]].to_numpy())
        self._to_pixels = np.linalg.inv(metres) * self._seconds[:, None, None]
        first, last = spans.to_numpy()[self.track].T
        self._usable = np.linalg.norm(metres, axis=(1, 2)) <= 2 * MAX_PIXEL
        self._usable &= (first - _BEYOND < self._t) & (self._t < last + _BEYOND)
        eye = homography.camera_position
        self._eye = np.array([0, 0, 1e6]) if eye is None else eye  # unknown: as from far above
        self._velocity, self._error = np.zeros((len(steps), 2)), np.ones(len(steps))
        self._trust, self._long = np.ones(len(steps)), np.zeros(len(spans), dtype=bool)
        self._usual_factor: float | None = None

    def with_instants(self, track: Ints, t: Floats) -> tuple[Ints, Floats]:
        """Instants at which tracks were seen, with those of the steps added; in order."""
        kept = self._usable & (self._trust > 0.2)
        track = np.concatenate([track, self.track[kept], self.track[kept]])
        t = np.concatenate([t, self._start[kept], self._end[kept]])
        order = np.lexsort((t, track))
        return track[order], t[order]

    def measure(self, grid: Grid, path: Floats, heading: Floats, sizes: Floats) -> None:
        """Find each step's velocity. `path` says roughly where the bodies are and how they turn."""
        step, feature, self._long = self._step, self._feature, sizes[:, 0] > _LONGEST_CAR
        # Shadows and mirrors make a small body's fitted size a rough one.
        sizes = np.where(self._long[:, None], sizes, (sizes + CAR) / 2)
        probes = (grid.probe(self.track, self._t, derivative) for derivative in range(3))
        position, velocity, accel = (probe.read(path) for probe in probes)
        forward = heading[grid.tick(self.track, self._t)]
        turning = np.vecdot(left_of(velocity), accel) / (np.vecdot(velocity, velocity) + 1)

        lasts = np.bincount(feature)
        middle = np.cumsum(lasts) - (lasts + 1) // 2
        at, owner = step[middle], self.track[step[middle]]
        ground = self._ground[middle]
        expected, lever = self._on_body(ground, position[at], forward[at], sizes[owner])
        doubt = np.maximum(_HEIGHT_DOUBT / self._eye[2] * expected**2, 0.005)

        # All in pixels a step. A turning body's outer side is the faster.
        left, to_pixels = left_of(forward), self._to_pixels
        ahead, aside = (np.matvec(to_pixels, axis * turning[:, None]).T for axis in (forward, left))
        swing = aside[:, step] * lever[feature, 0] - ahead[:, step] * lever[feature, 1]
        moved = np.ascontiguousarray(np.matvec(to_pixels[step], self._moved).T)

        factor, weight = expected, np.full(len(step), _USUAL**-2)
        for done in range(_ROUNDS + 1):
            own = factor[feature]
            total = np.bincount(step, weight * own**2)
            parts = weight * own * (moved - own * swing)
            shift = np.stack([np.bincount(step, part) for part in parts]) / total
            if done == _ROUNDS:
                break
            body = shift[:, step] + swing
            sums = np.bincount(feature, weight * (moved * body).sum(axis=0)) + expected / doubt**2
            factor = sums / (np.bincount(feature, weight * (body**2).sum(axis=0)) + doubt**-2)
            # A feature that lags far behind is partly on the road.
            factor = factor.clip(expected - 3 * doubt - 0.03, expected + 3 * doubt)
            excess = np.bincount(owner, lasts * factor / expected)
            factor /= (excess / np.bincount(owner, lasts).clip(1))[owner]
            squares = ((moved - factor[feature] * body) ** 2).sum(axis=0) / 2
            # A feature draws the mean towards itself, which must not earn it more weight.
            squares /= (1 - weight * own**2 / total[step]).clip(0.2)
            usual = np.exp(np.bincount(step, np.log(squares + 1e-4)) / np.bincount(step) + 0.58)
            usual = window_means(usual, self._clock, 0.5)[step]
            spread = (np.bincount(feature, np.minimum(squares / usual, 20)) + 3) / (lasts + 3)
            weight = 1 / (usual * spread[feature] + squares / 4)
        self._velocity = np.linalg.solve(to_pixels, shift.T[:, :, None])[:, :, 0]
        self._error = np.hypot(window_means(1 / total, self._clock, 0.3) ** 0.5, _LEAST)
        # Features can keep to the road or to another vehicle. But where they stand still for long
        # and the path only creeps, it is the box that slides.
        speed, off = np.hypot(*velocity.T), np.hypot(*(self._velocity - velocity).T)
        stands = window_means(1.0 * (np.hypot(*self._velocity.T) < 0.2), self._clock, 0.7) > 0.8
        self._trust = 1.0 * (self._usable & ((off < 1.5 + 0.2 * speed) | (stands & (speed < 5))))

    def terms(self, grid: Grid, path: Floats, scale: Floats) -> list[Term]:
        """The steps as evidence of velocity, and what is known of the third coordinate.

        Its rate of change is the share by which the velocities fall short. `scale` is that
        coordinate as last solved; it has no column before the first time.
        """
        probe = grid.probe(self.track, self._t, 1)
        scaled = self._velocity * (1 + probe.read(scale).sum(axis=1, keepdims=True))
        missed = np.matvec(self._to_pixels, scaled - probe.read(path)) / self._error[:, None]
        trust = self._trust.clip(1e-6)
        noise = box_noise(missed, None, trust, self._error, self._clock).clip(1)
        if scale.size:
            noise = np.hypot(noise, np.hypot(*missed.T) / 2.5)
        exact = self._to_pixels.mT @ self._to_pixels / (noise * self._error)[:, None, None] ** 2
        late = self._velocity * self._clock_noise[:, None]
        covariance = inverse(exact) + late[:, :, None] * late[:, None]
        information = inverse(covariance) * trust[:, None, None]
        design = np.dstack([np.broadcast_to(np.eye(2), exact.shape), -self._velocity])

        # A long step, over a picture that did not change, holds at every tick in it.
        pieces = np.ceil(self._seconds * RATE / 2).astype(np.int64)
        of = np.repeat(np.arange(len(pieces)), pieces)
        t = self._start[of] + (ranges(0 * pieces, pieces) + 0.5) * (self._seconds / pieces)[of]
        information = (design.mT @ information @ design / pieces[:, None, None])[of]
        target = np.column_stack([self._velocity, np.zeros(len(pieces))])[of]
        ticks = np.bincount(grid.track)[grid.track, None, None]
        if self._usual_factor is None and scale.size:
            cars = (self._trust > 0) & ~self._long[self.track] & (np.hypot(*self._velocity.T) > 2)
            own = pd.Series(probe.read(scale)[cars, 0]).groupby(self.track[cars]).mean()
            self._usual_factor = float(np.median([0, 0, *own]))
        known = ~self._long[grid.track, None, None] & (self._usual_factor is not None)
        doubt = np.hypot(np.where(known, _CAR_FACTOR, _FACTOR), 0.15 / self._eye[2])
        usual = np.where(known[:, 0], self._usual_factor or 0.0, 0.0)
        return [
            Term(grid.probe(self.track[of], t, 1), information, target),
            Term(grid.probes[0], changes(grid.track).astype(float)[:, None, None], axis=2),
            Term(grid.probes[1], 1 / doubt**2 / np.minimum(ticks, 10 * RATE), usual, axis=2),
            Term(grid.probes[2], np.full(ticks.shape, 1 / _FACTOR_DRIFT**2 / RATE), axis=2),
            Term(grid.probes[3], np.full(ticks.shape, 1 / _FACTOR_DRIFT**2 / RATE), axis=2),
        ]

    def _on_body(
        self, ground: Floats, position: Floats, forward: Floats, size: Floats
    ) -> tuple[Floats, Floats]:
        """Each feature's likely factor, and its place ahead and left of the body's centre."""
        heights = np.minimum(size[:, 2:] * _HEIGHTS, 0.8 * self._eye[2])
        lower = 1 - heights / self._eye[2]
        rays = lower[:, :, None] * (ground - self._eye[:2])[:, None]
        offset = self._eye[:2] + rays - position[:, None]
        local = offset @ np.dstack([forward, left_of(forward)])
        half = size[:, None, :2] / 2
        outside = np.linalg.norm((np.abs(local) - half).clip(0), axis=2)
        # The ray meets the body where it first enters it, which is the higher end of its way.
        outside -= outside.min(axis=1, keepdims=True)
        weight = np.exp(-((outside / 0.3) ** 2)) * (0.3 + _HEIGHTS)
        weight /= weight.sum(axis=1, keepdims=True)
        return 1 / np.vecdot(weight, lower), np.vecmat(weight, local.clip(-half, half))
