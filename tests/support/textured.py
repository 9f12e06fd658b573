"""Simulated footage for optical flow: textured bodies on a textured road, as H.264.

It has what makes real footage hard to follow: plain paint, reflections that slide over it, shadows,
road markings behind every edge, occlusion, sensor noise and compression. It is grey.
"""

import av
import cv2
import numpy as np
from scipy.interpolate import CubicSpline

_TEXELS = 40  # a metre, on a vehicle
_PLAN, _HALF = 12, 150  # px a metre of the ground's plan, and the metres that it reaches each way
# Of a block whose corners are numbered 4 x front + 2 x left + top, anticlockwise from outside.
_FACES = np.array([(1, 5, 7, 3), (4, 6, 7, 5), (2, 0, 1, 3), (6, 2, 3, 7), (0, 4, 5, 1)])
_UNIT = np.array([(a, b, c) for a in (-0.5, 0.5) for b in (-0.5, 0.5) for c in (0, 1)])


def write_textured(table, camera, path, fps=30, seed=0, crf=23, knock=None):
    """Film motion as `camera.film` takes it. `knock` is (seconds, px right, px down)."""
    with av.open(str(path), "w") as file:
        options = {"preset": "veryfast", "crf": str(crf), "g": "60"}
        stream = file.add_stream("libx264", fps, options)
        stream.width, stream.height = camera.size
        for number, picture in enumerate(_pictures(table, camera, fps, seed)):
            if knock and number >= knock[0] * fps:
                picture = np.roll(picture, knock[:0:-1], (0, 1))
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "gray")))
        file.mux(stream.encode())


class _Canvas:
    """What a pinhole camera at rest sees, large enough to be bent and swayed into the frame."""

    def __init__(self, camera):
        self.camera = camera
        width, height = camera.size
        frame = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1) + 0.5
        flat = (frame - (width / 2, height / 2)) / camera.focal
        if camera.fisheye:
            angle = np.linalg.norm(flat, axis=-1, keepdims=True)
            flat *= np.tan(angle) / angle
        self.middle = np.ceil(np.abs(flat).max(axis=(0, 1)) * camera.focal) + 16
        self.size = (2 * self.middle).astype(int)
        # OpenCV has whole numbers at pixels' centres.
        self.source = np.float32(flat * camera.focal + self.middle - 0.5)

    def pixels(self, points, t=None):
        local = self.camera.rays(points, t)
        depth = np.where(local[..., 2:] > 0.5, local[..., 2:], np.nan)
        return self.camera.focal * local[..., :2] / depth + self.middle - 0.5

    def frame(self, picture, t):
        if self.camera.sway:
            square = _square(self.camera)
            swing = _warp(self.pixels(square), self.pixels(square, t))
            picture = cv2.warpPerspective(picture, swing, self.size.tolist(), flags=cv2.INTER_CUBIC)
        return cv2.remap(picture, self.source, None, cv2.INTER_LINEAR)


def _pictures(table, camera, fps, seed):
    rng, canvas = np.random.default_rng(seed), _Canvas(camera)
    ground = _ground(canvas, rng)
    reflected = _blotches(rng, ground.shape, 14, 9).astype(np.float32)
    noises = [rng.normal(0, 2, camera.size[::-1]).round().astype(np.int8) for _ in range(7)]
    vehicles = []
    for _, rows in table[table.duplicated("vehicle", keep=False)].groupby("vehicle"):
        pose = np.column_stack([rows["x"], rows["y"], np.unwrap(np.radians(rows["heading"]))])
        size = rows[["length", "width", "height"]].to_numpy()[0]
        vehicles.append((CubicSpline(rows["t"], pose, extrapolate=False), *_body(size, rng)))
    for t in np.arange(round(table["t"].max() * fps) + 1) / fps:
        picture, poses = ground.copy(), np.array([path(t) for path, *_ in vehicles])
        away = np.hypot(*(poses[:, :2] - camera.position[:2]).T)
        for index in np.argsort(-away):
            if away[index] < 1.5 * camera.reach:
                _draw(picture, canvas, poses[index], *vehicles[index][1:], reflected)
        yield cv2.add(canvas.frame(picture, t), noises[rng.integers(7)], dtype=cv2.CV_8U)


def _square(camera):
    return np.array([(0, 0, 0), (9, 0, 0), (9, 9, 0), (0, 9, 0)]) + np.append(camera.target, 0)


def _warp(source, target):
    return cv2.getPerspectiveTransform(np.float32(source), np.float32(target))


def _blotches(rng, shape, size, strength):
    coarse = rng.normal(0, strength, [max(side // size, 2) for side in shape]).astype(np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _ground(canvas, rng):
    """Asphalt with dashed lines along the x axis, and rough verges beyond 14 m from it."""
    shape = (2 * _HALF * _PLAN,) * 2
    plan = 105 + _blotches(rng, shape, 2, 3) + _blotches(rng, shape, 25, 3)
    verge = np.abs(np.arange(shape[0]) / _PLAN - _HALF) > 14
    plan[verge] += (_blotches(rng, shape, 8, 22) - 20)[verge]
    dashes = np.arange(shape[1]) % (9 * _PLAN) < 3 * _PLAN
    for y in np.arange(-8.75, 9, 3.5):
        row = round((y + _HALF) * _PLAN)
        plan[row - 1 : row + 1, dashes] = 215
    square = _square(canvas.camera)
    warp = _warp((square[:, :2] + _HALF) * _PLAN - 0.5, 2 * canvas.pixels(square) + 0.5)
    twice = cv2.warpPerspective(plan, warp, (2 * canvas.size).tolist(), borderValue=170)
    seen = cv2.resize(twice, canvas.size.tolist(), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(seen, (0, 0), 0.6).clip(0, 255).astype(np.uint8)


def _body(size, rng):
    """The corners of each face, and its texture at full, half, quarter... size."""
    length, width, height = size
    paint, cabin = rng.choice([40, 60, 120, 170, 225]), 0.92 if length > 6 else 0.55
    lower = _UNIT * (length, width, 0.6 * height)
    taper = np.where(_UNIT[:, 2:], (0.98, 0.98, 1) if length > 6 else (0.6, 0.7, 1), 1)
    upper = _UNIT * taper * (cabin * length, width, 0.4 * height) + (
        -0.04 * length,
        0,
        0.6 * height,
    )
    faces, textures = np.vstack([lower[_FACES], upper[_FACES]]), []
    for number, face in enumerate(faces):
        across, up = (int(np.linalg.norm(face[k] - face[0]) * _TEXELS) for k in (1, 3))
        skin = paint * rng.uniform(0.75, 1.05) + _blotches(rng, (up, across), 16, 5)
        if number > 5:  # windows between pillars
            skin[3:-3, 5:-5] = 45 + _blotches(rng, (up, across), 8, 9)[3:-3, 5:-5]
            skin[:, across // 2 - 2 : across // 2 + 2] = paint if number > 7 else 45
        elif number in (1, 2):  # lamps and a plate
            skin[:8], skin[10:15, across // 2 - 10 : across // 2 + 10] = 25, 220
            skin[-12:-5, 3:16] = skin[-12:-5, -16:-3] = rng.uniform(90, 240)
        elif number in (3, 4):  # wheels and a door
            skin[:7], skin[:, across // 2] = 25, 0.6 * paint
            for x in (0.19, 0.81):
                cv2.circle(skin, (int(x * across), 12), 13, 22, -1)
                cv2.circle(skin, (int(x * across), 12), 7, 140, -1)
        levels = [skin.astype(np.float32)]
        while min(levels[-1].shape) > 5:
            half = [side // 2 for side in levels[-1].shape[::-1]]
            levels.append(cv2.resize(levels[-1], half, interpolation=cv2.INTER_AREA))
        textures.append(levels)
    return faces, textures


def _draw(picture, canvas, pose, faces, textures, reflected):
    cos, sin = np.cos(pose[2]), np.sin(pose[2])
    faces = faces @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + (*pose[:2], 0)
    shadow = faces[0] * (1, 1, 0) + (0.4, -0.5, 0)
    quads = canvas.pixels(np.vstack([shadow[None], faces]))
    if not np.isfinite(quads).all():
        return
    low = np.floor(quads.min(axis=(0, 1)) - 2).clip(0, canvas.size).astype(int)
    high = np.ceil(quads.max(axis=(0, 1)) + 3).clip(0, canvas.size).astype(int)
    if (high <= low).any():
        return
    window = np.s_[low[1] : high[1], low[0] : high[0]]
    part, gloss = picture[window].astype(np.float32), reflected[window]
    normals = np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 1])
    facing = np.flatnonzero(((canvas.camera.position - faces[:, 0]) * normals).sum(axis=1) > 0)
    # Drawn at twice the size, so that edges fall between pixels.
    layers = np.zeros((*(2 * (high - low))[::-1], 3), np.float32)  # shade, cover and gloss
    dark = np.full((32, 64), 35, np.float32)
    for quad, levels in ((quads[0], [dark]), *((quads[1 + k], textures[k]) for k in facing)):
        side = 2 * np.linalg.norm(quad[1] - quad[0])
        skin = next((level for level in levels if level.shape[1] < 2 * side), levels[-1])
        up, across = skin.shape
        corners = np.array([(0, 0), (across, 0), (across, up), (0, up)]) - 0.5
        drawn = cv2.warpPerspective(
            cv2.merge([skin, np.ones_like(skin), np.full_like(skin, skin is not dark)]),
            _warp(corners, 2 * (quad - low) + 0.5),
            layers.shape[1::-1],
        )
        layers = layers * (1 - drawn[:, :, 1:2]) + drawn
    shade, cover, shine = cv2.split(
        cv2.resize(layers, part.shape[::-1], interpolation=cv2.INTER_AREA)
    )
    picture[window] = (part * (1 - cover) + shade + shine * gloss).clip(0, 255)
