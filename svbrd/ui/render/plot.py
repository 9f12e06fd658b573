"""A clip's tracks from above, over its lanes."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from svbrd.files import replacing
from svbrd.trajectories.signals import RATE
from svbrd.ui.render.content import MAKER, UNITS, Content

_MOST_SEGMENTS = 100_000  # more would only lie on top of each other
_MARGIN = 8.0  # m


def plot_tracks(content: Content, path: Path, units: str, start: float, end: float) -> None:
    """Coloured by speed and, if there are verdicts, once more by verdict."""
    rows = content.tracks[content.tracks["t"].between(start, end)].dropna(subset=["x", "y"])
    step = len(rows) // _MOST_SEGMENTS + 1
    rows = rows.iloc[::step]
    points, vehicle = rows[["x", "y"]].to_numpy(np.float64), rows["vehicle"].to_numpy()
    joined = (vehicle[1:] == vehicle[:-1]) & (np.diff(rows["t"]) < 1.5 * step / RATE)
    segments, rows = np.stack([points[:-1], points[1:]], axis=1)[joined], rows.iloc[1:][joined]

    panels = 1 if content.verdicts is None else 2
    figure = Figure(figsize=(1.5 + 6 * panels, 6.5), dpi=130, layout="constrained")
    figure.suptitle(f"{content.clip.name}: {len(set(vehicle)):,} vehicles", parse_math=False)
    axes = figure.subplots(1, panels, squeeze=False)[0]
    for panel in axes:
        lanes = [lane.polygon for lane in content.scene.lanes]
        panel.add_collection(PolyCollection(lanes, facecolor="#f0f1f3", edgecolor="#c8cdd6"))
        stops = [stop.line for stop in content.scene.stop_lines]
        panel.add_collection(LineCollection(stops, color="black", linewidth=2, zorder=3))
        panel.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
        panel.ticklabel_format(useOffset=False, style="plain")  # UTM reads as it was typed
        if len(points):
            middle = (points.min(axis=0) + points.max(axis=0)) / 2
            half = np.ptp(points, axis=0) / 2 + _MARGIN
            half = np.maximum(half, half.max() / 2)
            panel.set(xlim=middle[0] + half[0] * np.array([-1, 1]))
            panel.set(ylim=middle[1] + half[1] * np.array([-1, 1]))

    lines = LineCollection(list(segments), linewidth=1.3, capstyle="round", cmap="viridis")
    lines.set_array(rows["speed"].to_numpy(np.float64) * UNITS[units])
    lines.set_clim(0, None if len(rows) else 1)
    axes[0].add_collection(lines, autolim=False)
    figure.colorbar(lines, ax=axes[0], label=f"speed ({units})", shrink=0.7)
    if content.verdicts is not None:
        verdicts, colours = content.verdicts["verdict"], content.colours
        hues = rows["vehicle"].map(verdicts.map(colours)).fillna("#c8cdd6").tolist()
        lines = LineCollection(list(segments), colors=hues, linewidth=1.3)
        axes[1].add_collection(lines, autolim=False)
        counts = verdicts[verdicts.index.isin(vehicle)].value_counts()
        keys = [Line2D([], [], color=colour) for colour in colours.values()]
        names = [f"{name} ({counts.get(name, 0):,})".replace("$", r"\$") for name in colours]
        title = "verdict, simulated library" if content.simulated else "verdict"
        axes[1].legend(keys, names, title=title, loc="best" if len(rows) < 5000 else "upper right")
    with replacing(path) as scratch:
        figure.savefig(scratch, bbox_inches="tight", metadata={"Software": MAKER})
