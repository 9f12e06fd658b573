"""A first ground point for each box, before its vehicle's heading and size are known."""

import numpy as np

from svbrd.extraction.geometry.calibration import Calibrated
from svbrd.extraction.geometry.homography import Homography
from svbrd.trajectories.arrays import Floats

MAX_PIXEL = 1.5  # metres of ground in one pixel beyond which a box is too far away to measure


def bottom_middle(edges: Floats) -> Floats:
    return np.column_stack([(edges[:, 0] + edges[:, 2]) / 2, edges[:, 3]])


def ground_pixel(homography: Homography, pixels: Floats) -> Floats:
    """The metres of ground that each pixel covers, the long way; NaN beyond the horizon."""
    return np.asarray(np.linalg.norm(homography.pixel_steps(pixels), axis=(1, 2)))


def ground_points(edges: Floats, calibrated: Calibrated) -> tuple[Floats, Floats]:
    """Where the middle of each box's bottom edge meets the ground, from the homography's origin.

    Also that point's 2x2 covariance when every edge is off by one pixel. NaN beyond the horizon.
    """
    homography, pixels = calibrated.homography, bottom_middle(edges)
    steps = homography.pixel_steps(pixels) * [np.sqrt(0.5), 1]
    return homography.to_ground(pixels) - homography.origin, steps @ steps.mT
