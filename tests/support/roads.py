"""Tiny roads and drives whose context can be worked out on paper. Points are x + iy."""

import numpy as np
import pandas as pd

from svbrd.trajectories.preparation.prepare import prepare
from svbrd.trajectories.scene import Lane, Scene, StopLine


def times(start, end):
    return np.arange(round(start * 10), round(end * 10) + 1) / 10


def drive(vehicle, t, points, recording="a", **columns):
    points = np.broadcast_to(points, t.shape)
    table = {"recording": recording, "vehicle": vehicle, "t": t, "x": points.real, "y": points.imag}
    return pd.DataFrame(table | columns)


def derived(*drives, scene=None, without=()):
    """The prepared rows, by vehicle and time."""
    table = pd.concat(drives).drop(columns=list(without))
    return prepare(table, scene).rows.set_index(["vehicle", "t"]).sort_index()


def pairs(points):
    return [(point.real, point.imag) for point in points]


def strip(name, start, end, y, approach="EB"):
    """A lane along the x axis, 3.5 m wide, with its middle at `y`."""
    corners = [(start, y - 1.75), (end, y - 1.75), (end, y + 1.75), (start, y + 1.75)]
    return Lane(name=name, approach=approach, polygon=corners)


def two_lanes(*more, line=((0, -1.75), (0, 5.25))):
    """Eastbound lanes at y = 0 and 3.5 that end at a stop line at x = 0."""
    lanes = (strip("right", -200, 0, 0), strip("left", -200, 0, 3.5), *more)
    return Scene(lanes=lanes, stop_lines=[StopLine(approach="EB", line=line)])


def ease(t, start, end):
    """From 0 to 1, smoothly."""
    return (1 - np.cos(np.pi * np.clip((t - start) / (end - start), 0, 1))) / 2


def path(along, y=0.0, radius=None):
    """East along `y`; from x = 0 a quarter circle if there is a `radius`, left positive."""
    if radius is None:
        return along + 1j * y
    arc = np.clip(along, 0, abs(radius) * np.pi / 2)
    turned = np.exp(1j * arc / radius)
    return 1j * y + 1j * radius * (1 - turned) + (along - arc) * turned


def stop_and_go(t, stop, go, at=-3.0):
    """Distance past the line of one that brakes at 2 m/s2 to stand from `stop` until `go`."""
    return at - np.maximum(stop - t, 0) ** 2 + np.maximum(t - go, 0) ** 2
