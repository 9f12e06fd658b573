"""What the vehicles' bodies say of a calibration: which shape fits them, and what looks wrong."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from svbrd.extraction.boxes import size_of
from svbrd.extraction.geometry.ground import bottom_middle
from svbrd.extraction.geometry.homography import Homography
from svbrd.extraction.motion.body import CAR, SHAPES
from svbrd.extraction.motion.fitting import BOTTOM_EDGE, PathFit
from svbrd.extraction.motion.running import window_means

_MAX_MISFIT = 0.1  # of a box's size; beyond it the boxes are not outlines of bodies
_FLEET_SPREAD = np.array([0.5, 0.12, 0.2])  # m by which a road's median vehicle differs from `CAR`
_SHAPE_COST = {"block": 2.0, "car": 0.0}  # most vehicles are cars
_SQUEEZED_COST = 4.0  # most pixels are as the video says
_FEWEST = 4  # vehicles from which anything is said
_LENGTHS, _ACROSS = (3.3, 6.0), (1.2, 7.5)  # m: of the median vehicle, and across its box
_RESIZED = 0.08  # the share by which boxes may outgrow their bodies from place to place
_POWER = 22.0  # m/s2 times m/s; ordinary traffic gathers speed at half that


def choose_model(boxes: pd.DataFrame, choices: Sequence[Homography]) -> tuple[Homography, str]:
    """The calibration and the shape by which these boxes outline likely bodies.

    If there are none, the first calibration and `BOTTOM_EDGE`.
    """
    best, least = (choices[0], BOTTOM_EDGE), np.inf
    for homography in (choice for choice in choices if choice.camera is not None):
        fit = PathFit(boxes, homography)
        moving = fit.speed > 1
        for shape in SHAPES:
            body = fit.with_bodies(shape, 3).body
            assert body is not None
            # Noise averages out over a second, and a wrong shape does not.
            lasting = np.linalg.norm(window_means(body.left_over, fit.clock, 0.7), axis=1)
            misfit = np.median((lasting / fit.size)[moving if moving.any() else ~moving])
            # From some sides either shape fits, but one only by making every vehicle an odd size.
            unusual = np.linalg.norm((np.median(body.size, axis=0) - CAR) / _FLEET_SPREAD)
            cost = 9 * np.log(misfit + 1e-4) + unusual + _SHAPE_COST[shape]
            cost += _SQUEEZED_COST * (homography is not choices[0])
            if misfit < _MAX_MISFIT and cost < least:
                best, least = (homography, shape), cost
    return best


def box_sizes(fit: PathFit) -> pd.DataFrame:
    """A row a trusted box of a moving vehicle: where it is, and how large.

    `across` is the metres along its bottom edge, and `excess` the log of its size over its body's.
    """
    kept = (fit.seen.trust > 0.5) & (fit.speed > 1)
    edges, body = fit.edges[kept], fit.seen.body
    left, right = (fit.homography.to_ground(edges[:, [side, 3]]) for side in (0, 2))
    with np.errstate(invalid="ignore"):  # a tiny box's misfit can be larger than the box
        excess = np.log(size_of(edges) / size_of(edges - body.left_over[kept])) if body else 0.0
    table = pd.DataFrame(bottom_middle(edges), columns=["u", "v"])
    vehicle, across = fit.vehicles[fit.track[kept]], np.hypot(*(right - left).T)
    return table.assign(vehicle=vehicle, across=across, excess=excess).dropna()


def calibration_notes(rows: pd.DataFrame, sizes: pd.DataFrame, homography: Homography) -> list[str]:
    """Where the traffic speaks against the calibration. `sizes` are from `box_sizes`."""
    sizes = sizes[sizes["vehicle"].isin(rows["vehicle"])]
    if sizes["vehicle"].nunique() < _FEWEST:
        return []
    found = _scale(rows, sizes), _resized(sizes, homography), _all_accelerate(rows)
    return [f"The calibration looks wrong: {note}" for note in found if note]


def _scale(rows: pd.DataFrame, sizes: pd.DataFrame) -> str | None:
    lengths = rows.reindex(columns=["vehicle", "length"]).groupby("vehicle")["length"].first()
    across = sizes.groupby("vehicle")["across"].median().median()
    if not _ACROSS[0] < across < _ACROSS[1]:
        size = f"{across:.1f} m across"
    elif lengths.count() >= _FEWEST and not _LENGTHS[0] < lengths.median() < _LENGTHS[1]:
        size = f"{lengths.median():.1f} m long"
    else:
        return None
    return (
        f"the median vehicle is {size}. If these are cars, speeds and gaps are out by as much. "
        "Check that the points are in metres."
    )


def _resized(sizes: pd.DataFrame, homography: Homography) -> str | None:
    """Fit a smooth surface over the picture to how each vehicle's own size changes."""
    pixels, vehicle = sizes[["u", "v"]].to_numpy(), pd.factorize(sizes["vehicle"])[0]
    far, side = -np.log(homography.nearness(pixels)), pixels[:, 0]
    side = side / homography.image_size[0] - 0.5
    surface = np.column_stack([far, side, side**2])
    table = pd.DataFrame(np.column_stack([surface, sizes["excess"]]))
    within = (table - table.groupby(vehicle).transform("mean")).to_numpy()
    design, excess = within[:, :-1], within[:, -1]
    inverse = np.linalg.inv(design.T @ design + 1e-4 * len(design) * np.eye(3))
    slopes = inverse @ design.T @ excess
    order = np.argsort(surface @ slopes)
    small, large = order[len(order) // 30], order[-len(order) // 30]
    apart = surface[large] - surface[small]
    # The error is reckoned over vehicles, since one's boxes all err alike.
    influence = (excess - design @ slopes) * (design @ inverse @ apart)
    error = np.linalg.norm(np.bincount(vehicle, influence))
    if apart @ slopes < max(_RESIZED, 4 * error):
        return None
    here, there = ("({:.0f}, {:.0f})".format(*pixels[row]) for row in (large, small))
    return (
        f"a vehicle measures {np.expm1(apart @ slopes):.0%} larger near pixel {here} than near "
        f"pixel {there}, and its speed is out by more. Check the points there, or add some."
    )


def _all_accelerate(rows: pd.DataFrame) -> str | None:
    means = rows.groupby("vehicle")[["speed", "accel"]].mean()
    hard = means[means["speed"] * means["accel"] > _POWER]
    if len(hard) < max(_FEWEST, 0.4 * len(means)):
        return None
    return (
        f"{len(hard)} of {len(means)} vehicles gather speed as few cars do, at about "
        f"{hard['accel'].median():.1f} m/s2 while doing {hard['speed'].median():.0f} m/s. "
        "Check the points that are farthest from the camera, or add some."
    )
