"""Bringing a clip's boxes and features into the view that the scene was calibrated on."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from svbrd.errors import InputError
from svbrd.extraction.geometry.poses import POSE, Poses, largest_shift
from svbrd.extraction.job import Job
from svbrd.extraction.observe import Observed
from svbrd.extraction.video.background import pose_between
from svbrd.extraction.video.frames import Picture, frames_from

_NOTICEABLE = 1.0  # px


def background_poses(job: Job, observed: Observed) -> tuple[Poses | None, list[str]]:
    """The camera's poses, if the video has a background, and what a user should know of them."""
    frames, size = observed.frames, observed.homography.image_size
    if frames is None or POSE[0] not in frames:
        return None, []
    poses = Poses.from_table(frames, size)
    to_first, notes = np.linalg.inv(poses.rest()), []
    if job.view and job.view != job.video:
        view, first = _first_picture(job.view), _first_picture(job.source)
        pose = pose_between(view, first) if view.shape == first.shape else None
        if pose is None:
            notes.append(
                f"Its picture cannot be matched with {job.view.name}, "
                "so the camera is taken to point as it did there."
            )
        elif job.view_is_calibrated:
            to_first = pose
        elif (apart := largest_shift(pose, size)) > _NOTICEABLE + 2 * _sway(poses):
            # The other clip's first frame may be anywhere in a swing, so less than that is no move.
            to_first = pose
            notes.append(
                f"The camera points {apart:.0f} px away from where it did in {job.view.name}, "
                "which is taken for the calibrated view. If it is not, save the scene with "
                "`svbrd scene`."
            )
    return replace(poses, matrices=poses.matrices @ to_first), notes


def registered_features(
    observed: Observed, tracked: pd.DataFrame, poses: Poses | None
) -> pd.DataFrame | None:
    """The features in the calibrated view, with their `t`, and their `vehicle` or 0."""
    features, frames = observed.features, observed.frames
    if features is None or frames is None or features.empty or tracked.empty:
        return None
    t = frames["t"].to_numpy()[np.searchsorted(frames["frame"], features["frame"])]
    pixels = features[["u", "v"]].to_numpy(np.float64)
    pixels = pixels if poses is None else poses.registered(t, pixels)
    # A feature is a vehicle's if its link's boxes before and after it both are.
    own, theirs = (
        rows["link"].to_numpy(np.int64) * 2**32 + rows["frame"].to_numpy()
        for rows in (features, tracked)
    )
    order = np.argsort(theirs)
    before = order[(np.searchsorted(theirs[order], own, "right") - 1).clip(0)]
    after = order[np.searchsorted(theirs[order], own).clip(None, len(order) - 1)]
    vehicle, link = tracked["vehicle"].to_numpy(), tracked["link"].to_numpy()
    between = (theirs[before] <= own) & (own <= theirs[after]) & (link[before] == link[after])
    vehicle = np.where(between & (vehicle[before] == vehicle[after]), vehicle[before], 0)
    return features[["feature"]].assign(vehicle=vehicle, t=t, u=pixels[:, 0], v=pixels[:, 1])


def camera_notes(poses: Poses | None) -> list[str]:
    if poses is None:
        return []
    notes, lost = [], np.isnan(poses.matrices[:, 0, 0])
    if (most := np.hypot(*poses.shifts[~lost].T).max(initial=0)) >= _NOTICEABLE:
        notes.append(
            f"The camera moved by up to {most:.0f} px. That was measured from the {poses.source} "
            "and taken out."
        )
    if (seconds := np.diff(poses.t)[lost[1:]].sum()) >= 0.5:
        notes.append(
            f"For {seconds:.1f} s in all, first at {poses.t[lost][0]:.1f} s, the {poses.source} "
            "did not show where the camera pointed. Nothing was measured then."
        )
    return notes


def _first_picture(path: Path) -> Picture:
    try:
        with closing(frames_from(path, 0)) as frames:
            return np.ascontiguousarray(next(frames).grey())
    except InputError:  # a broken first clip costs only itself
        return np.zeros((0, 0), np.uint8)


def _sway(poses: Poses) -> float:
    """The pixels from its usual place within which the picture stays nine tenths of the time."""
    offsets = poses.shifts - np.nanmedian(poses.shifts, axis=0)
    return float(np.nanquantile(np.hypot(*offsets.T), 0.9))
