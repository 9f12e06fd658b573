"""The box table: a DataFrame with a row per box, in order of frame and left edge.

`frame` counts from 1 and `t` is in seconds from the first frame. `left`, `top`, `right` and
`bottom` are pixels of the upright source frame. `score` is from 0 to 1 and `kind` is the detector's
class. `cut` marks a box that touches the edge of what was searched. `cadence` is the number of
frames since the source last repeated one (0 on a repeat itself), or `NO_CADENCE`. A box that
is not `detected` was carried there by its vehicle's features, and `link` is the same for boxes that
features join, or -1.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from svbrd.trajectories.arrays import Bools, Floats, Ints

EDGES = ["left", "top", "right", "bottom"]
NO_CADENCE = 8
SURE = 0.25  # the score that starts a track; weaker boxes can only continue one
SAME_VEHICLE = 0.75  # overlap (IoU) from which two boxes of one frame show one vehicle

Region = tuple[int, int, int, int]  # left, top, right and bottom, in pixels


def edges_of(boxes: pd.DataFrame) -> Floats:
    return boxes[EDGES].to_numpy(np.float64)


def size_of(edges: Floats) -> Floats:
    """The side of a square with each box's area."""
    return np.sqrt((edges[..., 2] - edges[..., 0]) * (edges[..., 3] - edges[..., 1]))


def shared_area(a: Floats, b: Floats) -> Floats:
    """The area that boxes have in common; the arrays broadcast."""
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return np.asarray(sides.clip(0).prod(axis=-1))


def overlap(a: Floats, b: Floats) -> Floats:
    """Intersection over union; the arrays broadcast."""
    shared = shared_area(a, b)
    return shared / (size_of(a) ** 2 + size_of(b) ** 2 - shared)


def nearest_box(edges: Floats, wanted: Ints, among: Floats, frame: Ints) -> tuple[Ints, Floats]:
    """For each box, the nearest of `among` in the `wanted` frame, and how many pixels off it is."""
    apart = 1e5  # between frames; more than between any two boxes of one
    tree = KDTree(np.column_stack([among, frame * apart]))
    distance, row = tree.query(np.column_stack([edges, wanted * apart]))
    return np.asarray(row, np.int64), np.asarray(distance, np.float64)


def touches(edges: Floats, region: Region) -> Bools:
    """Whether each box reaches the region's edge, give or take a detector's noise."""
    margin = max(3.0, 0.004 * (region[3] - region[1]))
    inside = (edges - region) * [1, 1, -1, -1]
    return np.asarray((inside < margin).any(axis=1))


def one_box_a_vehicle(boxes: pd.DataFrame) -> pd.DataFrame:
    """Sort, and drop the weaker of two boxes on one vehicle, whatever their classes."""
    boxes = boxes.sort_values(["frame", *EDGES, "score"], ignore_index=True)
    weaker, _ = overlapping(boxes, SAME_VEHICLE)
    return boxes.drop(index=pd.Index(weaker)).reset_index(drop=True)


def overlapping(boxes: pd.DataFrame, least: float) -> tuple[Ints, Ints]:
    """The weaker and the stronger of each pair in one frame that overlap (IoU) so much."""
    edges, frame, score = edges_of(boxes), boxes["frame"].to_numpy(), boxes["score"].to_numpy()
    reach = edges[:, 0] + (1 - least) * (edges[:, 2] - edges[:, 0])
    a, apart, pairs = np.arange(len(boxes)), 0, [np.zeros((2, 0), np.int64)]
    while len(a):
        apart += 1
        a = a[a + apart < len(boxes)]
        a = a[(frame[a + apart] == frame[a]) & (edges[a + apart, 0] <= reach[a])]
        same = a[overlap(edges[a], edges[a + apart]) >= least]
        pair = np.stack([same, same + apart])
        pairs.append(np.where(score[same] >= score[same + apart], pair[::-1], pair))
    weaker, stronger = np.hstack(pairs)
    return weaker, stronger
