"""Measuring how the camera moves, from the background.

A pose is the 3x3 homography from one picture's pixels to another's: a camera that turns on its
mount moves everything in view by one, however far away it is.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from svbrd.errors import needs_extra
from svbrd.extraction.geometry.poses import moved
from svbrd.extraction.video.frames import Picture
from svbrd.extraction.video.tiles import corners, flow, halved
from svbrd.trajectories.arrays import Bools, Floats

with needs_extra("video"):
    import cv2

_LANDMARKS, _FEWEST = 48, 10
_PATCH, _WINDOW = 32, 15  # px around a landmark, and of those the ones that are matched
_AGREE = 0.5  # px within which a landmark is where the pose puts it
_SPREAD = 0.1  # of the frame's diagonal; landmarks closer together could be on one lorry
_RETRY = 0.5  # seconds between searches for a view that was lost
_RENEW = 2.0  # seconds for which landmarks are kept at the least
_UNMOVED = 6.0  # grey levels between two levelled patches that show the same
_QUIET = 0.4  # grey levels by which the patches of a camera at rest change, with compression


class Landmarks:
    """Patches of one picture's background, to be found again in others."""

    def __init__(self, grey: Picture, vehicles: Floats) -> None:
        self._grey, self._size = grey, np.array(grey.shape[::-1])
        small = halved(grey)
        mask = np.zeros_like(small)
        mask[_PATCH // 2 : -_PATCH // 2, _PATCH // 2 : -_PATCH // 2] = 1
        for left, top, right, bottom in (vehicles / 2 + [-4, -4, 5, 5]).clip(0).astype(int):
            mask[top:bottom, left:right] = 0
        apart = np.sqrt(small.size / _LANDMARKS) / 1.6
        self._points = np.rint(2 * corners(small, mask, _LANDMARKS, apart) + self._size / 2)
        self.usable = self._enough(np.ones(len(self._points), dtype=bool))
        self._patches = _levelled(self._cut(grey, self._points)) if self.usable else grey
        self._last: tuple[Picture, Floats, float] | None = None

    def locate(self, grey: Picture, guess: Floats) -> tuple[Floats, float] | None:
        """The pose within a few pixels of `guess`, and the share of landmarks that agree."""
        expected = moved(guess, self._points)
        middles = np.rint(expected).clip(_PATCH // 2, self._size - _PATCH // 2)
        patches = self._cut(grey, middles)
        if self._last and self._last[1] is guess:
            change = cv2.absdiff(patches, self._last[0]).reshape(len(patches), -1).mean(axis=1)
            if np.quantile(change, 0.75) < _QUIET:
                return self._last[1:]
        hint = (expected - middles)[:, None]
        levelled = _levelled(patches)
        found = flow(self._patches, levelled, 0 * hint, _WINDOW, hint)[0][:, 0] + middles
        pose, agree = self._fit(found, guess)
        if not self._enough(agree):
            # A background that is too plain to be measured can still be seen to be where it was.
            change = cv2.absdiff(levelled, self._patches).reshape(len(patches), -1).mean(axis=1)
            pose, agree = guess, change < _UNMOVED
            if agree.mean() < 0.5:
                return None
        self._last = patches, pose, float(agree.mean())
        return self._last[1:]

    def search(self, grey: Picture) -> tuple[Floats, float] | None:
        """What `locate` returns, without a guess: however far the camera has turned."""
        orb = cv2.ORB.create(1500, nlevels=2, fastThreshold=10)
        (own, mine), (seen, theirs) = (
            orb.detectAndCompute(cv2.equalizeHist(halved(picture)), None)
            for picture in (self._grey, grey)
        )
        if min(len(own), len(seen)) < _FEWEST:
            return None
        pairs = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(mine, theirs)
        matched = [(own[pair.queryIdx].pt, seen[pair.trainIdx].pt) for pair in pairs]
        a, b = 2 * np.swapaxes(matched, 0, 1)
        rough = cv2.findHomography(a, b, cv2.USAC_DEFAULT, 3)[0] if len(a) >= _FEWEST else None
        near = rough is not None and self.locate(grey, np.asarray(rough, np.float64))
        return self.locate(grey, near[0].copy()) if near else None

    def _cut(self, grey: Picture, middles: Floats) -> Picture:
        left, top = (middles.astype(np.int64) - _PATCH // 2).T
        return np.asarray(sliding_window_view(grey, (_PATCH, _PATCH))[top, left])

    def _enough(self, chosen: Bools) -> bool:
        if chosen.sum() < max(_FEWEST, 0.25 * len(chosen)):
            return False
        return bool(np.hypot(*self._points[chosen].std(axis=0)) > _SPREAD * np.hypot(*self._size))

    def _fit(self, found: Floats, guess: Floats) -> tuple[Floats, Bools]:
        """The pose that most landmarks agree on. Leaves, vehicles and a printed clock do not."""
        half, has = self._size.max() / 2, ~np.isnan(found[:, 0])
        if has.sum() < _FEWEST:
            return guess, has
        unit = np.array([[half, 0, self._size[0] / 2], [0, half, self._size[1] / 2], [0, 0, 1]])
        a, b = ((p[has] - self._size / 2) / half for p in (self._points, found))
        affine = np.column_stack([a, np.ones(len(a))])
        design = np.zeros((len(a), 2, 8))
        design[:, 0, :3] = design[:, 1, 3:6] = affine
        design[:, :, 6:] = -b[:, :, None] * a[:, None]
        # Landmarks along one line leave most of a homography open; then it is a mere shift.
        prior = np.diag([1, 1, 0, 1, 1, 0, 1, 1]) * 2e-3
        off = found[has] - moved(guess, self._points[has])
        miss = np.hypot(*(off - np.median(off, axis=0)).T)
        for _ in range(4):
            weight = 1 / (1 + (miss / max(1.5 * np.median(miss), 0.05)) ** 2) ** 2
            weighted = (design * weight[:, None, None]).reshape(-1, 8).T
            normal = weighted @ design.reshape(-1, 8) + prior
            change = np.linalg.solve(normal, weighted @ (b - a).ravel())
            miss = half * np.hypot(*(design @ change - (b - a)).T)
        has[has] = miss < _AGREE * max(half / 640, 1)
        pose = unit @ (np.eye(3) + np.append(change, 0).reshape(3, 3)) @ np.linalg.inv(unit)
        return pose, has


class Background:
    """The camera's pose in one frame after another, from the first frame that has a background."""

    def __init__(self) -> None:
        self.landmarks: Landmarks | None = None
        self._base = self._pose = np.eye(3)  # of the landmarks' picture, and from that to the last
        self._tried = self._renewed = -np.inf

    def pose(self, grey: Picture, t: float, vehicles: Floats) -> Floats | None:
        """None where the view cannot be matched with the earlier ones."""
        if self.landmarks is None:
            self._renew(grey, t, vehicles)
            return np.eye(3)
        located = self.landmarks.locate(grey, self._pose)
        if located is None and t - self._tried >= _RETRY:
            located, self._tried = self.landmarks.search(grey), t
        if located is None:
            return None
        self._pose = located[0]
        pose = self._pose @ self._base
        if located[1] < 0.6:  # the light has changed, or vehicles have parked
            self._renew(grey, t, vehicles)
        return pose

    def _renew(self, grey: Picture, t: float, vehicles: Floats) -> None:
        if t - self._renewed >= _RENEW:
            landmarks, self._renewed = Landmarks(grey, vehicles), t
            if landmarks.usable:
                self.landmarks, self._base = landmarks, self._pose @ self._base
                self._pose = np.eye(3)


def pose_between(first: Picture, second: Picture) -> Floats | None:
    """From one grey picture's pixels to another's; None if they cannot be matched."""
    landmarks = Landmarks(first, np.zeros((0, 4)))
    if not landmarks.usable:
        return None
    located = landmarks.locate(second, np.eye(3)) or landmarks.search(second)
    return located[0] if located else None


def _levelled(patches: Picture) -> Picture:
    """Each patch at one brightness and contrast, so that a cloud does not move it."""
    values: Any = patches.reshape(len(patches), -1).astype(np.float32)
    values -= values.mean(axis=1, keepdims=True)
    values *= 30 / np.sqrt((values**2).mean(axis=1, keepdims=True) + 4)
    return np.asarray((values + 128.5).clip(0, 255).astype(np.uint8).reshape(patches.shape))
