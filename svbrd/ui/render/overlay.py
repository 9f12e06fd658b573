"""Drawing lanes, boxes and captions on one frame after another."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from svbrd.errors import needs_extra
from svbrd.extraction.boxes import edges_of, overlap, shared_area, size_of
from svbrd.extraction.geometry.calibration import calibrate_camera
from svbrd.extraction.geometry.ground import in_picture, visible_ground
from svbrd.extraction.geometry.poses import moved
from svbrd.extraction.video.frames import Picture
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.signals import RATE
from svbrd.ui.render.content import UNITS, Content

with needs_extra("video"):
    import cv2

# Where a caption may lie, best first: from the box's middle, in half the sides of both together.
_SIDES = np.array([(0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1)])
_PLACES = np.vstack([_SIDES, 1.6 * _SIDES, 2.4 * _SIDES])
_LIGHTS = {"red": "#ff4545", "yellow": "#ffd93d", "green": "#3ddc6f", "unknown": "#c8cdd6"}
_PLAIN, _ASIDE, _LANE = "#ffe14d", "#808080", "#aa96d7"
_LONGEST_GAP = 1.0  # s between two boxes over which a moving vehicle is still drawn
_LANE_TEXT = 0.06  # of the frame's width; a smaller box gets a shorter caption


class Captions:
    """Text on a frame, placed where it hides no vehicle."""

    def __init__(self, scale: float, padding: int) -> None:
        self._scale, self._padding = scale, padding
        self._places: dict[str, int] = {}  # by vehicle; a caption stays while it is in no one's way

    def beside(
        self, picture: Picture, captions: list[tuple[str, Floats, str, str]], boxes: Floats
    ) -> None:
        """Each caption is an id, its box, a text and a colour. `boxes` are to be kept clear."""
        frame, taken, places = np.array(picture.shape[1::-1]), np.array(boxes, float), {}
        for id, box, text, colour in captions:
            size, middle = self._size(text), (box[:2] + box[2:]) / 2
            low = middle + _PLACES * ((box[2:] - box[:2] + size) / 2 + self._padding) - size / 2
            low = low.clip(0, (frame - size).clip(0))
            choices = np.hstack([low, low + size])
            cost = shared_area(choices[:, None], taken).sum(axis=1) + np.arange(len(_PLACES))
            cost[self._places.get(id, 0)] -= len(_SIDES)
            places[id] = best = int(cost.argmin())
            corner = low[best]
            if best >= 4:  # not along a side of its box
                ends = corner + size / 2, np.clip(corner + size / 2, box[:2], box[2:])
                line = [np.array(ends, np.int32)]
                cv2.polylines(picture, line, False, _bgr(colour), 1, cv2.LINE_AA)
            self.write(picture, text, (int(corner[0]), int(corner[1])), "#000000", colour)
            taken = np.vstack([taken, choices[best]])
        self._places = places

    def write(
        self, picture: Picture, text: str, corner: tuple[int, int], ink: str, paper: str
    ) -> int:
        """Write lines of text from a top left corner, and return the row below them."""
        (left, top), (width, height) = corner, self._size(text).astype(int).tolist()
        cv2.rectangle(picture, corner, (left + width, top + height), _bgr(paper), cv2.FILLED)
        lines = text.split("\n")
        for number, line in enumerate(lines, 1):
            start = left + self._padding, top + number * (height - self._padding) // len(lines)
            font = cv2.FONT_HERSHEY_SIMPLEX, self._scale, _bgr(ink), 1, cv2.LINE_AA
            cv2.putText(picture, line, start, *font)
        return int(top + height)

    def _size(self, text: str) -> Floats:
        lines = text.split("\n")
        sizes = [cv2.getTextSize(t, cv2.FONT_HERSHEY_SIMPLEX, self._scale, 1)[0] for t in lines]
        sides = np.max(sizes, axis=0) + self._padding
        return np.asarray(sides * (1, len(lines)) + self._padding, np.float64)


def _bgr(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))[::-1]


@dataclass(frozen=True)
class _Vehicle:
    id: str
    t: Floats
    edges: Floats
    rows: dict[str, Any]  # its columns of the track table; empty if it was set aside
    verdict: str
    colour: str

    def box_at(self, t: float) -> Floats | None:
        """Between the frames that were searched, a box moves evenly."""
        after = int(np.clip(np.searchsorted(self.t, t), 1, len(self.t) - 1))
        (t0, t1), (a, b) = self.t[after - 1 : after + 1], self.edges[after - 1 : after + 1]
        inside = t0 + 1e-3 < t < t1 - 1e-3
        if inside and t1 - t0 > _LONGEST_GAP and overlap(a, b) < 0.5:
            return None
        box: Floats = a + (b - a) * np.clip((t - t0) / max(t1 - t0, 1e-9), 0, 1)
        return box

    def caption(self, t: float, units: str, with_lane: bool) -> str:
        motion = []
        row = int(np.searchsorted(self.rows["t"], t - 0.51 / RATE))
        if row < len(self.rows["t"]) and self.rows["t"][row] - t <= 0.51 / RATE:
            speed, lane = self.rows["speed"][row], self.rows["lane"][row]
            motion += [f"{speed * UNITS[units]:.0f} {units}"] if np.isfinite(speed) else []
            motion += [lane] if with_lane and isinstance(lane, str) else []
        lines = f"#{self.id} {self.verdict}".strip(), "  ".join(motion)
        return ("\n" if self.verdict else "  ").join(filter(None, lines))


class Overlay:
    """Frames must come in order of time."""

    def __init__(self, content: Content, units: str) -> None:
        self._content, self._units, scene = content, units, content.scene
        fit = calibrate_camera(scene, pixel_aspect=content.clip.pixel_aspect)
        size, ground = fit.image_size, visible_ground(fit, 100.0)
        lanes = (in_picture(shapely.Polygon(lane.polygon), ground, fit) for lane in scene.lanes)
        self._lanes = [piece for pieces in lanes for piece in pieces]
        self._stops = [
            (stop.approach, in_picture(shapely.LineString(stop.line), ground, fit))
            for stop in scene.stop_lines
        ]
        lit = content.tracks[content.tracks["signal"].isin(["red", "yellow", "green"])]
        self._lights = (
            lit.groupby(["approach", (lit["t"] * RATE).round()])["signal"].first().to_dict()
        )
        self._line = max(round(min(size) / 450), 1)
        self._captions = Captions(max(min(size) / 1700, 0.36), self._line + 1)
        self._coming = sorted(self._vehicles(), key=lambda vehicle: -vehicle.t[0])
        self._present: list[_Vehicle] = []

    def draw(self, picture: Picture, t: float) -> Picture:
        poses = self._content.poses
        pose = poses.at(np.array([t]))[0] if poses else np.eye(3)

        def trace(pieces: list[Floats], closed: bool, colour: str, width: int) -> None:
            if np.isfinite(pose).all():
                lines = [moved(pose, piece).round().astype(np.int32) for piece in pieces]
                cv2.polylines(picture, lines, closed, _bgr(colour), width, cv2.LINE_AA)

        trace(self._lanes, True, _LANE, (self._line + 1) // 2)
        legend = [(f"{self._content.clip.name}  {t:.1f} s", "#ffffff")]
        for approach, pieces in self._stops:
            light = self._lights.get((approach, round(t * RATE)), "unknown")
            trace(pieces, False, _LIGHTS[light], 3 * self._line)
            inferred = "" if light == "unknown" else " (inferred)"
            legend.append((f"{approach}: {light}{inferred}", _LIGHTS[light]))
        if (verdicts := self._content.verdicts) is not None:
            source = ", from simulated data" if self._content.simulated else ""
            legend.append((f"Verdict and {verdicts.columns[1]}{source}", "#ffffff"))
        top = 0
        for text, hue in dict.fromkeys(legend):
            top = self._captions.write(picture, text, (0, top), hue, "#000000")
        self._draw_vehicles(picture, t)
        return picture

    def _vehicles(self) -> list[_Vehicle]:
        content, colours, vehicles = self._content, self._content.colours, []
        rows_of = content.tracks.groupby("vehicle").indices
        columns = {name: content.tracks[name].to_numpy() for name in ("t", "speed", "lane")}
        for id, boxes in content.boxes.groupby("vehicle"):
            rows = {name: c[rows_of[id]] for name, c in columns.items()} if id in rows_of else {}
            verdict, colour = "", _PLAIN if rows else _ASIDE
            if content.verdicts is not None and id in content.verdicts.index:
                name, p, _ = content.verdicts.loc[str(id)]
                colour = colours[str(name)]
                verdict = f"{name} {p:.2f}" if name != "unknown" and pd.notna(p) else str(name)
            if len(boxes) > 1:
                t = boxes["t"].to_numpy()
                vehicles.append(_Vehicle(str(id), t, edges_of(boxes), rows, verdict, colour))
        return vehicles

    def _draw_vehicles(self, picture: Picture, t: float) -> None:
        while self._coming and self._coming[-1].t[0] <= t + 1e-3:
            self._present.append(self._coming.pop())
        self._present = [vehicle for vehicle in self._present if vehicle.t[-1] >= t - 1e-3]
        seen = [(v, box) for v in self._present if (box := v.box_at(t)) is not None]
        seen.sort(key=lambda pair: pair[1][3])  # nearer ones are drawn over those behind
        for vehicle, box in seen:
            corners = box.astype(int).reshape(2, 2).tolist()
            cv2.rectangle(picture, corners[0], corners[1], _bgr(vehicle.colour), self._line)
        large = _LANE_TEXT * picture.shape[1]
        captions = [
            (v.id, box, v.caption(t, self._units, size_of(box) > large), v.colour)
            for v, box in reversed(seen)
            if v.rows
        ]
        self._captions.beside(picture, captions, np.reshape([box for _, box in seen], (-1, 4)))
