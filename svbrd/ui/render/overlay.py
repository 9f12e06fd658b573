"""Drawing on one frame after another."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from svbrd.errors import needs_extra
from svbrd.extraction.boxes import edges_of, overlap, size_of
from svbrd.extraction.geometry.calibration import calibrate
from svbrd.extraction.geometry.poses import moved
from svbrd.extraction.geometry.visible import in_picture, visible_ground
from svbrd.extraction.video.frames import Picture
from svbrd.trajectories.arrays import Floats
from svbrd.trajectories.signals import RATE
from svbrd.ui.render.captions import Captions
from svbrd.ui.render.content import UNITS, Content

with needs_extra("video"):
    import cv2
    import supervision as sv

_LIGHTS = {"red": "#ff4545", "yellow": "#ffd93d", "green": "#3ddc6f", "unknown": "#c8cdd6"}
_PLAIN, _ASIDE = "#ffe14d", "#808080"
_LANE_BGR = (215, 150, 170)
_LONGEST_GAP = 1.0  # s between two boxes over which a moving vehicle is still drawn
_LANE_TEXT = 0.06  # of the frame's width; a smaller box gets a shorter caption


@dataclass(frozen=True)
class _Vehicle:
    id: str
    t: Floats
    edges: Floats
    rows: dict[str, Any]  # its columns of the track table; empty if it was set aside
    verdict: str
    colour: int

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
        self._content, self._units = content, units
        calibrated = calibrate(content.scene, pixel_aspect=content.clip.pixel_aspect)
        fit, size = calibrated.homography, calibrated.image_size
        ground = visible_ground(fit, 100.0)

        def pieces(shape: shapely.Geometry) -> list[Floats]:
            return in_picture(shape, ground, fit)

        scene = content.scene
        self._lanes = [p for lane in scene.lanes for p in pieces(shapely.Polygon(lane.polygon))]
        self._stops = [(s.approach, pieces(shapely.LineString(s.line))) for s in scene.stop_lines]
        lit = content.tracks[content.tracks["signal"].isin(["red", "yellow", "green"])]
        lit = lit.assign(tick=(lit["t"] * RATE).round()).drop_duplicates(["approach", "tick"])
        self._lights = dict(
            zip(zip(lit["approach"], lit["tick"], strict=True), lit["signal"], strict=True)
        )

        self._line = max(round(min(size) / 450), 1)
        self._hues = [_PLAIN, _ASIDE, *content.colours.values()]
        self._boxes = sv.BoxAnnotator(sv.ColorPalette.from_hex(self._hues), self._line)
        self._captions = Captions(max(min(size) / 1700, 0.36), self._line + 1)
        self._coming = sorted(self._vehicles(), key=lambda vehicle: -vehicle.t[0])
        self._present: list[_Vehicle] = []

    def draw(self, picture: Picture, t: float) -> Picture:
        poses = self._content.poses
        pose = poses.at(np.array([t]))[0] if poses else np.eye(3)

        def in_frame(pieces: list[Floats]) -> list[Any]:
            known = pieces if np.isfinite(pose).all() else []
            return [moved(pose, piece).round().astype(np.int32) for piece in known]

        cv2.polylines(
            picture, in_frame(self._lanes), True, _LANE_BGR, (self._line + 1) // 2, cv2.LINE_AA
        )
        legend = [(f"{self._content.clip.name}  {t:.1f} s", "#ffffff")]
        for approach, pieces in self._stops:
            light = self._lights.get((approach, round(t * RATE)), "unknown")
            colour = sv.Color.from_hex(_LIGHTS[light]).as_bgr()
            cv2.polylines(picture, in_frame(pieces), False, colour, 3 * self._line, cv2.LINE_AA)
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
        content, vehicles = self._content, []
        rows_of = content.tracks.groupby("vehicle").indices
        columns = {name: content.tracks[name].to_numpy() for name in ("t", "speed", "lane")}
        for id, boxes in content.boxes.groupby("vehicle"):
            rows = {name: c[rows_of[id]] for name, c in columns.items()} if id in rows_of else {}
            verdict, colour = "", 0 if rows else 1
            if content.verdicts is not None and id in content.verdicts.index:
                name, p, _ = content.verdicts.loc[str(id)]
                colour = self._hues.index(content.colours[str(name)])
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
        if not seen:
            return
        seen.sort(key=lambda pair: pair[1][3])  # nearer ones are drawn over those behind
        found = sv.Detections(
            np.array([box for _, box in seen]), class_id=np.array([v.colour for v, _ in seen])
        )
        self._boxes.annotate(picture, found)
        large = _LANE_TEXT * picture.shape[1]
        captions = [
            (v.id, box, v.caption(t, self._units, size_of(box) > large), self._hues[v.colour])
            for v, box in reversed(seen)
            if v.rows
        ]
        self._captions.beside(picture, captions, np.asarray(found.xyxy, np.float64))
