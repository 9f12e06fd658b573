"""A virtual roadside camera: any table of motion becomes a detector's noisy boxes and a scene.

    camera = Camera(position=(-30, -25, 13), target=(0, 0))
    boxes = film(table, camera, fps=30, seed=0)
    write_mot(boxes, path), write_scene(camera.scene(), path)

It shares no geometry with `svbrd.extraction`, so that an error there cannot cancel itself.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter

from svbrd.trajectories.scene import CalibrationPoint, CalibrationPoints, Scene
from svbrd.trajectories.scene import Camera as Frame

EDGES = ["left", "top", "right", "bottom"]
# Corners as shares of length, width and height. The saloon is not symmetric, and is no shape
# that the extractor knows.
BODIES = {
    "block": [(a, b, c) for a in (-0.5, 0.5) for b in (-0.5, 0.5) for c in (0, 1)],
    "saloon": [
        (a, side * b, c)
        for a, b, c in (
            *((0.33, 0.49, 0), (-0.3, 0.49, 0), (0.5, 0.38, 0.15), (-0.5, 0.42, 0.2)),
            *((0.48, 0.38, 0.5), (-0.49, 0.42, 0.66), (0.2, 0.5, 0.6), (-0.3, 0.5, 0.6)),
            *((0.06, 0.33, 1), (-0.27, 0.33, 0.98)),
        )
        for side in (-1, 1)
    ],
}


@dataclass(frozen=True)
class Camera:
    position: tuple[float, float, float] = (-30.0, -25.0, 13.0)  # m
    target: tuple[float, float] = (0.0, 0.0)  # the ground point in the middle of the frame
    view: float = 65.0  # degrees across
    size: tuple[int, int] = (1920, 1080)
    roll: float = 0.0  # degrees
    reach: float = 75.0  # m along the ground; nothing further away is detected
    fisheye: bool = False  # whether the radius in the picture grows with the angle, not its tangent
    sway: float = 0.0  # px by which the middle of the picture swings, as the camera nods and turns

    @property
    def focal(self):
        half = np.radians(self.view / 2)
        return self.size[0] / 2 / (half if self.fisheye else np.tan(half))

    def rays(self, points, t=None):
        """Points (..., 3) as right, down and forwards of the camera, at rest or at times `t`."""
        forward = np.append(self.target, 0) - self.position
        forward = forward / np.linalg.norm(forward)
        right = np.cross(forward, (0, 0, 1))
        right /= np.linalg.norm(right)
        down, roll = np.cross(forward, right), np.radians(self.roll)
        axes = [
            np.cos(roll) * right + np.sin(roll) * down,
            np.cos(roll) * down - np.sin(roll) * right,
            forward,
        ]
        local = (np.asarray(points, float) - self.position) @ np.transpose(axes)
        if t is None or not self.sway:
            return local
        # A pole swings at a rate of its own in each direction, and gusts come and go.
        phase = 2 * np.pi * np.asarray(t, float)[..., None] * (0.43, 0.71, 0.57) + (1, 4, 2)
        gust = 1 + 0.25 * np.sin(phase / 7)
        turn = self.sway / self.focal * np.array([1, 0.6, 0.4]) * np.sin(phase) * gust
        return local + np.cross(turn, local)

    def pixels(self, points, t=None):
        """Pixels of points (..., 3); NaN behind the camera."""
        local = self.rays(points, t)
        flat = local[..., :2] / np.where(local[..., 2:] > 0.5, local[..., 2:], np.nan)
        if self.fisheye:
            radius = np.linalg.norm(flat, axis=-1, keepdims=True) + 1e-12
            flat *= np.arctan(radius) / radius
        return self.focal * flat + np.divide(self.size, 2)

    def scene(self, roads=None, click_noise=0.0, seed=0, count=6):
        """`roads` (or an empty scene) with calibration points, clicked `click_noise` px off."""
        steps = np.linspace(-self.reach, self.reach, 76)
        ground = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
        ground = ground[np.hypot(*ground.T) <= 0.9 * self.reach] + self.position[:2]
        pixels = self.pixels(np.column_stack([ground, np.zeros(len(ground))]))
        shown = (np.abs(pixels / self.size - 0.5) < 0.47).all(axis=1)
        ground, pixels = ground[shown], pixels[shown]
        chosen = [pixels[:, 1].argmax()]
        while len(chosen) < count:  # each as far as can be from those before it
            apart = np.linalg.norm(pixels[:, None] - pixels[chosen], axis=2)
            chosen.append(apart.min(axis=1).argmax())
        clicks = pixels[chosen] + np.random.default_rng(seed).normal(0, click_noise, (count, 2))
        points = [
            CalibrationPoint(pixel=pixel, world=world)
            for pixel, world in zip(clicks.tolist(), ground[chosen].tolist(), strict=True)
        ]
        parts = {
            "camera": Frame(image_size=self.size),
            "calibration": CalibrationPoints(points=points),
        }
        return (roads or Scene()).model_copy(update=parts)


@dataclass(frozen=True)
class Detector:
    """How boxes go wrong."""

    noise: float = 1.0  # px, on each edge
    correlated: float = 0.5  # the share of the noise's variance that drifts
    drift: float = 0.3  # s for which it does
    missed: float = 0.03
    hidden: float = 0.6  # a box covered more than this by a nearer one is not found
    shrinks: bool = False  # whether a box that is partly covered holds only the visible part
    body: str = "block"


def film(table, camera=None, fps=30.0, seed=0, detector=None):
    """The boxes of one recording: frame (1 at t = 0), t, vehicle, the four edges and score.

    `table` has vehicle, t, x, y (the centre), heading (degrees), length, width and height, at any
    rate. A hole of more than a second in a vehicle's rows is a hole in its boxes.
    """
    camera, detector = camera or Camera(), detector or Detector()
    if "recording" in table and table["recording"].nunique() > 1:
        raise ValueError("film one recording at a time")
    rng = np.random.default_rng(seed)
    passes = [
        _one_pass(rows, camera, fps, detector, rng)
        for _, whole in table.sort_values("t").groupby("vehicle", observed=True)
        for _, rows in whole.groupby((whole["t"].diff() > 1).cumsum())
        if len(rows) > 1
    ]
    boxes = pd.concat(passes).sort_values(["frame", "distance"], ignore_index=True)
    edges, covered = _occlude(boxes["frame"].to_numpy(), boxes[EDGES].to_numpy(), detector.shrinks)
    edges = (edges + np.stack(boxes.pop("noise"))).clip(0, np.tile(camera.size, 2))
    boxes[EDGES] = edges
    boxes["score"] = (0.9 - 0.7 * covered + rng.normal(0, 0.04, len(boxes))).clip(0.11, 0.99)
    found = (covered <= detector.hidden) & (rng.random(len(boxes)) >= detector.missed)
    found &= (boxes["distance"] <= camera.reach) & (edges[:, 2:] - edges[:, :2] > 4).all(axis=1)
    return boxes[found].reset_index(drop=True)


def write_mot(boxes, path):
    """MOT text as a detector writes it: no ids."""
    edges = boxes[EDGES].to_numpy()
    columns = [boxes["frame"], edges[:, :2], edges[:, 2:] - edges[:, :2], boxes["score"]]
    np.savetxt(path, np.column_stack(columns), fmt="%d,-1,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1")


def _one_pass(rows, camera, fps, detector, rng):
    t = rows["t"].to_numpy()
    frames = np.arange(max(np.ceil(t[0] * fps - 1e-6), 0), np.floor(t[-1] * fps + 1e-6) + 1)
    pose = np.column_stack([rows["x"], rows["y"], np.unwrap(np.radians(rows["heading"]))])
    x, y, heading = CubicSpline(t, pose)(frames / fps).T[:, :, None]
    size = rows[["length", "width", "height"]].to_numpy()[0]
    a, b, up = (BODIES[detector.body if size[0] < 6 else "block"] * size).T
    east, north = (
        a * np.cos(heading) - b * np.sin(heading),
        a * np.sin(heading) + b * np.cos(heading),
    )
    corners = camera.pixels(
        np.stack([x + east, y + north, up + 0 * x], axis=-1), frames[:, None] / fps
    )
    whole = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    edges = whole.clip(0, np.tile(camera.size, 2))

    keep = np.exp(-1 / fps / detector.drift)
    white, pushes = rng.standard_normal((2, len(frames), 4))
    pushes[1:] *= np.sqrt(1 - keep**2)
    drift = lfilter([1], [1, -keep], pushes, axis=0)
    noise = np.sqrt(1 - detector.correlated) * white + np.sqrt(detector.correlated) * drift
    boxes = pd.DataFrame(edges, columns=EDGES).assign(
        frame=frames.astype(int) + 1,
        t=frames / fps,
        vehicle=rows["vehicle"].iloc[0],
        distance=np.hypot(x[:, 0] - camera.position[0], y[:, 0] - camera.position[1]),
        noise=list(detector.noise * noise),
    )
    return boxes[(_area(edges) > 0.25 * _area(whole)) & (boxes["distance"] < camera.reach + 10)]


def _area(edges):
    return (edges[:, 2:] - edges[:, :2]).clip(0).prod(axis=1)


def _occlude(frame, edges, shrinks):
    """Each box as it is seen, and the most of it that one nearer box covers."""
    seen, covered = edges.copy(), np.zeros(len(edges))
    far, apart = np.arange(len(edges)), 0
    while len(far):
        apart += 1
        far = far[far >= apart]
        far = far[frame[far - apart] == frame[far]]
        own, near = edges[far], edges[far - apart]
        shared = np.hstack([np.maximum(own, near)[:, :2], np.minimum(own, near)[:, 2:]])
        covered[far] = np.maximum(covered[far], _area(shared) / _area(own))
        spanned = (shared[:, 2:] - shared[:, :2]) / (own[:, 2:] - own[:, :2])
        for edge in range(4 if shrinks else 0):
            axis, inwards = edge % 2, np.maximum if edge < 2 else np.minimum
            hides = (spanned[:, 1 - axis] > 0.9) & (spanned[:, axis] > 0)
            hides &= shared[:, edge] == own[:, edge]
            rows = far[hides]
            seen[rows, edge] = inwards(seen[rows, edge], shared[hides, (edge + 2) % 4])
    return seen, covered
