"""Fitting paths to boxes. Bodies, noise and paths each need the others, so it goes in rounds."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from svbrd.extraction.boxes import NO_CADENCE, edges_of, size_of
from svbrd.extraction.geometry.ground import ground_points
from svbrd.extraction.geometry.homography import Homography
from svbrd.extraction.motion.body import CAR, SHAPES, BodyFit, fit_bodies, inverse, left_of
from svbrd.extraction.motion.noise import box_noise, by_size
from svbrd.extraction.motion.odometry import Odometry
from svbrd.extraction.motion.priors import heading_of, own_driving, usual_driving
from svbrd.extraction.motion.running import one_clock, window_means, window_sums
from svbrd.extraction.motion.smoother import Grid, Term, smooth
from svbrd.trajectories.arrays import Floats

BOTTOM_EDGE = "bottom edge"
_ROUNDS, _BODY_ROUNDS, _FEATURE_ROUNDS = 6, 4, (1, 3)
_VAN = 2.3  # m of height
_INDEPENDENT = 0.7  # the most boxes a second that have independent errors
_ODD = 2.5  # times the usual misfit, at which a box is half trusted


@dataclass(frozen=True)
class BoxPositions:
    """What the boxes say, one row each."""

    position: Floats
    information: Floats  # of the position, when every edge is off by one pixel
    noise: Floats  # pixels
    trust: Floats  # from 1, to 0 for a box that cannot be its vehicle's outline
    size: Floats  # per track: length, width and height
    body: BodyFit | None = None


class PathFit:
    """The paths of some tracks. `boxes` are sorted by vehicle, then time.

    `moves` are those of the same vehicles' features, from `feature_moves`.
    """

    def __init__(
        self, boxes: pd.DataFrame, homography: Homography, moves: pd.DataFrame | None = None
    ) -> None:
        self.homography, self.edges, self.t = homography, edges_of(boxes), boxes["t"].to_numpy()
        self.track, self.vehicles = pd.factorize(boxes["vehicle"].to_numpy())
        self.cadence, self.size = boxes["cadence"].to_numpy(), size_of(self.edges)
        self.odometry, spanned = None, (self.track, self.t)
        if moves is not None and len(moves):
            self.odometry = Odometry(moves, boxes, homography)
            spanned = self.odometry.with_instants(*spanned)
        self.grid, self._flow = Grid(*spanned), list[Term]()
        self.clock = one_clock(self.track, self.t)
        self._box_rate = window_sums(np.ones(len(boxes)), self.clock, 0.5)  # boxes a second
        self.tick = self.grid.tick(self.track, self.t)
        self.probe = self.grid.probe(self.track, self.t)
        position, spread = ground_points(self.edges, homography)
        noise, sizes = 2 + 0.02 * self.size, np.tile(CAR, (len(self.vehicles), 1))
        self.seen = BoxPositions(position, inverse(spread), noise, np.ones(len(boxes)), sizes)
        self._follow(usual_driving(self.grid))

    def refine(self, model: str) -> None:
        """`model` is one of `SHAPES`, or `BOTTOM_EDGE`."""
        for done in range(_ROUNDS):
            if model != BOTTOM_EDGE and done < _BODY_ROUNDS:
                self.seen = self.with_bodies(model, 1 if done else 3)
            if done and (self.cadence < NO_CADENCE).any():
                self._correct_clock()
            if done:
                self._measure_noise()
            if self.odometry and done:
                if done in _FEATURE_ROUNDS:
                    self.odometry.measure(self.grid, self.path, self.heading, self.seen.size)
                self._flow = self.odometry.terms(self.grid, self.path, self.velocity_scale)
            own = done > 1 and own_driving(self.grid, self.path, self.heading)
            self._follow(own or usual_driving(self.grid))

    def evidence(self) -> list[Term]:
        return [self._boxes_term(), *self._flow]

    def _boxes_term(self) -> Term:
        weight = self.seen.trust / self.seen.noise**2
        return Term(self.probe, self.seen.information * weight[:, None, None], self.seen.position)

    def with_bodies(self, shape: str, steps: int) -> BoxPositions:
        """The boxes' positions once a body of this shape is fitted to each track."""
        seen, heading, speed = self.seen, self.heading[self.tick], self.speed
        accel = self.grid.probes[2].read(self.path)[self.tick]
        bend = np.abs(np.vecdot(left_of(heading), accel)) / (speed**2 + 4)
        # A body does not point quite along its path: least of all in a bend, or at a crawl.
        doubt = 0.012 + 0.15 * bend + 0.05 / (1 + speed**2)
        # Boxes show something new about its size only as it moves on, however many there are.
        news = (0.02 + np.minimum(speed, 8) / 2) / self._box_rate
        near = self.probe.read(self.path)
        for _ in range(steps):
            spread = by_size(seen.body.misfit, self.size) if seen.body else seen.noise
            # Vans, lorries and buses are blocks, whatever the cars are.
            corners = np.where(seen.size[:, 2, None, None] > _VAN, SHAPES["block"], SHAPES[shape])
            body = fit_bodies(
                *(self.homography, corners, self.edges, self.track),
                *(near, heading, doubt / spread, seen.size, news * seen.trust / spread**2),
            )
            # A box that something has cut short does not fit the body that the others fit.
            # Where a track's better boxes fit badly too, it is the vehicle that is odd.
            own = pd.Series(body.misfit).groupby(self.track).quantile(0.25).to_numpy()[self.track]
            usual = np.maximum(by_size(body.misfit, self.size), 1.2 * own).clip(0.3)
            odd = np.log1p((body.misfit / usual / _ODD) ** 6)
            trust = np.exp(-np.maximum(odd, window_means(odd, self.clock, 0.1))).clip(1e-4)
            near = body.position
            seen = BoxPositions(near, body.information, seen.noise, trust, body.size, body)
        return seen

    def _follow(self, driving: list[Term]) -> None:
        solved = smooth(self.grid, [*self.evidence(), *driving])
        self.path, self.velocity_scale = solved[:, :2], solved[:, 2:]
        self.position, self.velocity = (probe.read(self.path) for probe in self.grid.probes[:2])
        self.speed = np.hypot(*self.velocity[self.tick].T)  # at each box
        self.heading = heading_of(self.grid, self.position, self.velocity)

    def _measure_noise(self) -> None:
        seen = self.seen
        missed = seen.position - self.probe.read(self.path)
        pixels = np.vecmat(missed, np.linalg.cholesky(seen.information))
        off_body = seen.body.left_over if seen.body else None
        noise = box_noise(pixels, off_body, seen.trust, self.size, self.clock)
        if self._flow:
            # Features hold the path, so the boxes' whole error shows, and it is mostly slow.
            off = np.hypot(*pixels.T) / np.sqrt(2)
            own = np.bincount(self.track, seen.trust * off**2) / np.bincount(self.track, seen.trust)
            whole = np.maximum(by_size(off, self.size), np.sqrt(own)[self.track])
            noise = np.maximum(noise, whole * np.sqrt((self._box_rate / _INDEPENDENT).clip(1)))
        stray = np.hypot(*pixels.T) / 4  # a box far off the path counts for less
        self.seen = replace(seen, noise=np.hypot(noise, stray))

    def _correct_clock(self) -> None:
        """Undo the judder of a video that was padded with repeats to a higher frame rate.

        Its frames are shown early or late by their place in the cadence, so all the vehicles in
        such frames are behind or ahead of their paths by the same time.
        """
        seen, velocity = self.seen, self.velocity[self.tick]
        weighted = np.matvec(self._boxes_term().information, velocity)
        missed = seen.position - self.probe.read(self.path)
        ahead = np.bincount(self.cadence, np.vecdot(weighted, missed))
        late = ahead / (np.bincount(self.cadence, np.vecdot(weighted, velocity)) + 0.02**-2)
        shift = late[self.cadence] - late[self.cadence].mean()
        self.seen = replace(seen, position=seen.position - velocity * shift[:, None])
