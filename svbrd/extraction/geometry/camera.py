"""Recovering the camera from its homography, so that things with a height can be projected."""

import numpy as np
from scipy.optimize import minimize_scalar

from svbrd.extraction.geometry.homography import Homography
from svbrd.trajectories.arrays import Floats

_FOCAL_RANGE = (0.25, 25.0)  # in frame widths: from 127 to 2 degrees of view
_MAX_STRETCH = 0.25  # how much longer a metre may look along one ground axis than along another
_MIN_HEIGHT = 1.0  # m


def recover_camera(homography: Homography) -> Floats | None:
    """The 3x4 matrix from (east, north, up, 1), about the homography's origin, to undistorted
    pixels.

    With the optical axis through the middle of the frame, only one focal length makes the ground's
    axes square and equally long, and "up" is at right angles to both. The ground columns stay the
    homography's own. None if no such camera exists, or the view has too little perspective to tell.
    """
    (width, height), aspect = homography.lens.image_size, homography.lens.pixel_aspect

    def intrinsics(log_focal: float) -> Floats:
        focal = np.exp(log_focal) * max(width * aspect, height)
        return np.array([[focal / aspect, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])

    def stretch(log_focal: float) -> float:
        axes = np.linalg.solve(intrinsics(log_focal), homography.matrix[:, :2])
        longest, shortest = np.linalg.svd(axes, compute_uv=False)
        return float(np.log(longest / shortest))

    low, high = np.log(_FOCAL_RANGE)
    best = float(minimize_scalar(stretch, bounds=(low, high), method="bounded").x)
    if stretch(best) > _MAX_STRETCH or not low + 0.05 < best < high - 0.05:
        return None
    if stretch(high) < stretch(best) + 0.005:
        return None
    east, north, origin = np.linalg.solve(intrinsics(best), homography.matrix).T
    up = np.cross(east, north)
    scale = np.sqrt(np.linalg.norm(up))
    up *= -np.sign(up @ origin) / scale  # towards the camera, whichever way the user's axes turn
    if -(up @ origin) / scale**2 < _MIN_HEIGHT:
        return None
    return np.asarray(np.insert(homography.matrix, 2, intrinsics(best) @ up, axis=1) / scale)


def camera_position(camera: Floats) -> Floats:
    """Metres east, north and up from the homography's origin."""
    return np.asarray(np.linalg.solve(camera[:, :3], -camera[:, 3]), np.float64)
