"""Simulated footage: the simulated crossroads, drawn as a roadside camera would see it.

Vehicles are coloured blocks. An AV has a sensor on its roof and is otherwise like the others, some
of which carry a roof box or a taxi sign. Their boxes come from `film`, not from a detector.
"""

import av
import cv2
import numpy as np

from tests.support.camera import Camera, Detector, film, write_mot

CAMERA = Camera(
    position=(-46.0, -27.0, 15.0), target=(-10, -1), view=62, size=(1280, 720), reach=90
)
_PAINTS = np.array(  # BGR, with the greys as common as they are on the road
    [(235, 235, 235)] * 3
    + [(45, 42, 40), (45, 42, 40), (175, 172, 168), (175, 172, 168), (110, 105, 100)]
    + [(45, 45, 185), (150, 80, 35), (70, 110, 50), (60, 190, 225)]
)
_GLASS, _TYRE = (75, 58, 42), (25, 25, 25)
_SUN = np.array([-0.35, -0.45, 0.82])
# Of a block whose corners are numbered 4 x front + 2 x left + top, anticlockwise from outside.
_FACES = np.array([(1, 5, 7, 3), (4, 6, 7, 5), (0, 1, 3, 2), (2, 3, 7, 6), (0, 4, 5, 1)])


def write_clip(table, roads, path, camera=CAMERA, fps=10, seed=0):
    """Write the video, and its boxes beside it as `STEM.txt`. Returns the boxes with true ids."""
    boxes = film(table, camera, fps, seed, Detector(noise=0.7))
    write_mot(boxes, path.with_suffix(".txt"))
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", fps, {"preset": "ultrafast", "crf": "23", "g": "30"})
        stream.width, stream.height = camera.size
        for picture in pictures(table, roads, camera, fps, seed):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        file.mux(stream.encode())
    return boxes


def pictures(table, roads, camera=CAMERA, fps=10, seed=0):
    """A frame for each step of `table`, which must have `fps` steps a second."""
    backdrop, rng = _roads(roads, camera), np.random.default_rng(seed)
    looks = {
        row.vehicle: _blocks(row, rng) for row in table.drop_duplicates("vehicle").itertuples()
    }
    away = np.hypot(table["x"] - camera.position[0], table["y"] - camera.position[1])
    rows = table.assign(away=away, frame=(table["t"] * fps).round().astype(int))
    shown = rows[away < 1.8 * camera.reach].sort_values("away", ascending=False)
    by_frame = dict(list(shown.groupby("frame")))
    for frame in range(rows["frame"].max() + 1):
        picture = backdrop.copy()
        for row in by_frame[frame].itertuples() if frame in by_frame else ():
            _vehicle(picture, row, *looks[row.vehicle], camera)
        yield picture


def _blocks(vehicle, rng):
    """Corners and face colours of a vehicle's parts, from the ground up."""
    length, width, height = vehicle.length, vehicle.width, vehicle.height
    paint = (_PAINTS[rng.integers(len(_PAINTS))] + rng.normal(0, 8, 3)).clip(0, 255)
    parts = [((x * length, 0, 0), (0.65, width, 0.5), _TYRE, _TYRE, 1) for x in (-0.3, 0.3)]
    if length > 6:
        parts.append(((0, 0, 0.4), (length, width, 0.45 * height), paint, paint, 1))
        parts.append(
            ((0, 0, 0.4 + 0.45 * height), (length, width, 0.55 * height - 0.4), paint, _GLASS, 1)
        )
    else:
        parts.append(((0, 0, 0.25), (length, width, 0.58 * height - 0.25), paint, paint, 0.97))
        cabin = (rng.uniform(0.55, 0.72) * length, 0.94 * width, 0.42 * height)
        parts.append(((-0.08 * length, 0, 0.58 * height), cabin, paint, _GLASS, 0.78))
    roof, luck = (-0.06 * length, 0, height), rng.random()
    if vehicle.label == "AV":
        parts.append((roof, (0.9, 0.8, 0.12), (225, 225, 225), (200, 200, 200), 0.9))
        parts.append(((*roof[:2], height + 0.12), (0.4, 0.4, 0.3), (50, 50, 50), (30, 30, 30), 0.8))
    elif luck < 0.06:
        parts.append((roof, (1.7, 0.7, 0.3), (70, 70, 70), (50, 50, 50), 0.85))
    elif luck < 0.12:
        parts.append((roof, (0.2, 0.6, 0.2), (90, 220, 245), (90, 220, 245), 0.9))
    unit = np.array([(a, b, c) for a in (-0.5, 0.5) for b in (-0.5, 0.5) for c in (0, 1)])
    corners = [
        at + unit * size * np.where(unit[:, 2:], (taper, taper, 1), 1)
        for at, size, _, _, taper in parts
    ]
    colours = [[top, side, side, side, side] for _, _, top, side, _ in parts]
    return np.array(corners)[:, _FACES].reshape(-1, 4, 3), np.reshape(colours, (-1, 3))


def _vehicle(picture, row, faces, colours, camera):
    cos, sin = np.cos(np.radians(row.heading)), np.sin(np.radians(row.heading))
    faces = faces @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + (row.x, row.y, 0)
    normals = np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 1])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    facing = ((camera.position - faces[:, 0]) * normals).sum(axis=1) > 0
    shaded = colours * (0.72 + 0.33 * (normals @ _SUN))[:, None]
    _fill(picture, camera.pixels(faces[10:11] * (1, 1, 0) + (0.3, 0.35, 0)), [(58, 56, 54)])
    _fill(picture, camera.pixels(faces[facing]), shaded[facing].tolist())


def _fill(picture, polygons, colours):
    if np.isfinite(polygons).all() and np.abs(polygons).max(initial=0) < 1e5:
        # Sixteenths of a pixel, in OpenCV's convention of whole numbers at pixels' centres.
        for polygon, colour in zip(((polygons - 0.5) * 16).astype(np.int32), colours, strict=True):
            cv2.fillConvexPoly(picture, polygon, colour, cv2.LINE_AA, 4)


def _roads(roads, camera):
    """Asphalt under every lane and the junction, with dashed lane lines and stop lines."""
    metre, half = 12, 130  # px of the plan, and the metres that it reaches each way
    plan = np.full((2 * half * metre, 2 * half * metre, 3), (88, 128, 104), np.uint8)

    def on_plan(points):
        return ((np.array(points) + half) * metre * 16 - 8).astype(np.int32)

    lanes = [np.array(lane.polygon) for lane in roads.lanes]
    ends = [c for polygon in lanes for c in polygon if np.hypot(*c) < 30]
    areas = [*map(on_plan, lanes), *([cv2.convexHull(on_plan(ends))] if ends else [])]
    cv2.polylines(plan, areas, True, (165, 168, 170), 4 * metre, cv2.LINE_AA, 4)
    for area in areas:
        cv2.fillPoly(plan, [area], (88, 86, 84), cv2.LINE_AA, 4)
    for polygon in lanes:
        for a, b in zip(polygon, np.roll(polygon, 1, axis=0), strict=True):
            a, b = sorted((a, b), key=np.linalg.norm)
            along = (b - a) / (length := np.linalg.norm(b - a))
            dashes = [
                on_plan([a + s * along, a + (s + 3) * along]) for s in np.arange(0, length - 5, 9)
            ]
            cv2.polylines(plan, dashes, False, (230, 230, 230), 1, cv2.LINE_AA, 4)
    stops = [on_plan(stop.line) for stop in roads.stop_lines]
    cv2.polylines(plan, stops, False, (235, 235, 235), 4, cv2.LINE_AA, 4)

    square = np.array([(0, 0), (5, 0), (5, 5), (0, 5)]) + np.array(camera.target, float)
    seen = 2 * camera.pixels(np.column_stack([square, np.zeros(4)])) - 0.5
    warp = cv2.getPerspectiveTransform(np.float32(on_plan(square) / 16), np.float32(seen))
    twice = cv2.warpPerspective(
        plan, warp, np.multiply(camera.size, 2).tolist(), borderMode=cv2.BORDER_REPLICATE
    )
    return cv2.resize(twice, camera.size, interpolation=cv2.INTER_AREA)
