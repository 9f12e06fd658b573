"""Text on a frame, placed where it hides no vehicle."""

import numpy as np

from svbrd.errors import needs_extra
from svbrd.extraction.video.frames import Picture
from svbrd.trajectories.arrays import Floats

with needs_extra("video"):
    import cv2
    import supervision as sv

# Where a caption may lie, best first: from the box's middle, in half the sides of both together.
_SIDES = np.array([(0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1)])
_PLACES = np.vstack([_SIDES, 1.6 * _SIDES, 2.4 * _SIDES])


class Captions:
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
            low = low.clip(0, (frame - size).clip(0))[:, None]
            shared = np.minimum(low + size, taken[:, 2:]) - np.maximum(low, taken[:, :2])
            cost = shared.clip(0).prod(axis=2).sum(axis=1) + np.arange(len(_PLACES))
            cost[self._places.get(id, 0)] -= len(_SIDES)
            places[id] = best = int(cost.argmin())
            corner = low[best, 0]
            if best >= 4:  # not along a side of its box
                ends = corner + size / 2, np.clip(corner + size / 2, box[:2], box[2:])
                line = [np.array(ends, np.int32)]
                cv2.polylines(picture, line, False, _bgr(colour), 1, cv2.LINE_AA)
            self.write(picture, text, (int(corner[0]), int(corner[1])), "#000000", colour)
            taken = np.vstack([taken, np.append(corner, corner + size)])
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


def _bgr(colour: str) -> tuple[int, int, int]:
    return sv.Color.from_hex(colour).as_bgr()
