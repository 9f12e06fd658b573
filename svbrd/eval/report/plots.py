"""The plots of the evaluation report as SVG, and what all plots share."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from svbrd.eval.results import RULES, Comparison, MethodFigures, MethodResult
from svbrd.rules.scoring.metrics import Distribution
from svbrd.trajectories.arrays import Floats
from svbrd.wording import escaped, printable

# Okabe and Ito's colours, which colour-blind readers can tell apart. The page uses them too.
_OURS, _OTHER, _FAINT = "#009e73", "#333333", "#b5b5b5"
CLASS_COLOURS = ("#0072b2", "#e69f00")
_SERIES = (_OURS, *CLASS_COLOURS)
_BINS = 30
PLOT_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # names from the data stay text
}


class NotebookFigure(Figure):
    """A figure that a notebook shows although pyplot does not know of it."""

    def _repr_svg_(self) -> str:
        return svg_of(self).decode()


@rc_context(PLOT_STYLE)
def ranking(comparison: Comparison) -> bytes:
    """Balanced accuracy with its interval, the best method on top."""
    methods = sorted(comparison.methods, key=lambda method: method.balanced_accuracy or 0)
    height = 0.85 + 0.24 * len(methods)
    figure, panels = _panels(2, (9.6, height), (1.3, 0.55, 0.2, 0.3), shared=True)
    for axes, per in zip(panels, ("window", "vehicle"), strict=True):
        for row, method in enumerate(methods):
            own = method if per == "window" else method.vehicle
            if own and own.balanced_accuracy is not None:
                colour = _OURS if method.name == RULES else _OTHER
                if own.interval:
                    axes.plot(100 * np.array(own.interval), [row, row], colour)
                axes.plot(100 * own.balanced_accuracy, row, "o", color=colour, clip_on=False)
        axes.axvline(50, color=_FAINT, linestyle="--", linewidth=1)
        axes.set(xlim=(min(axes.get_xlim()[0], 45), 100), ylim=(-0.7, len(methods) - 0.3))
        axes.set_xlabel(f"Balanced accuracy per {per}, %")
        axes.grid(color="#eeeeee")
    panels[0].set_yticks(range(len(methods)), [method.name for method in methods])
    return svg_of(figure)


@rc_context(PLOT_STYLE)
def curves(method: MethodResult, rules: MethodFigures | None) -> bytes:
    figure, panels = _panels(2, (4.4, 2.2), (0.5, 0.45, 0.12, 0.1), gap=0.42)
    labels = (("False positive rate", "True positive rate"), ("Stated probability", "Observed"))
    for axes, name, (across, up) in zip(panels, ("roc", "calibration"), labels, strict=True):
        axes.plot([0, 1], [0, 1], color=_FAINT, linestyle="--", linewidth=1)
        marker = "." if name == "calibration" else None
        for own in [rules, method] if rules and rules is not method else [method]:
            points = np.reshape(getattr(own, name), (-1, 2)).T
            colour, width = _OURS if own is rules else _OTHER, 1.5 if own is method else 0.8
            axes.plot(*points, color=colour, linewidth=width, marker=marker, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
        axes.set(xlabel=across, ylabel=up)
    return svg_of(figure)


@rc_context(PLOT_STYLE)
def sweep_curves(sweep: Sequence[Comparison]) -> bytes:
    figure, (axes,) = _panels(1, (6.4, 2.9), (0.6, 0.5, 0.2, 0.1))
    for method, colour in zip(sweep[0].methods, _SERIES, strict=False):
        known = [(own.window, result) for own in sweep if (result := own.method(method.name))]
        seconds = [window for window, _ in known]
        rows = [(m.balanced_accuracy, *(m.interval or (None, None))) for _, m in known]
        value, low, high = 100 * np.array(rows, dtype=float).T
        axes.fill_between(seconds, low, high, color=colour, alpha=0.12, linewidth=0)
        axes.plot(seconds, value, "o-", color=colour, label=method.name, markersize=4)
    axes.axhline(50, color=_FAINT, linestyle="--", linewidth=1)
    axes.set(xscale="log", xlabel="Window, s", ylabel="Balanced accuracy, %")
    axes.set_xticks([float(own.window) for own in sweep], [f"{own.window:g}" for own in sweep])
    axes.minorticks_off()
    axes.legend()
    return svg_of(figure)


def _panels(
    count: int,
    inches: tuple[float, float],
    margins: tuple[float, ...],
    gap: float = 0.08,
    shared: bool = False,
) -> tuple[Figure, list[Axes]]:
    """Margins are left, bottom, right and top, in inches: automatic layout takes twice as long."""
    figure = Figure(inches)
    left, bottom, right, top = np.array(margins) / np.tile(inches, 2)
    figure.subplots_adjust(left, bottom, 1 - right, 1 - top, gap)
    return figure, list(figure.subplots(1, count, sharey=shared, squeeze=False)[0])


def svg_of(figure: Figure) -> bytes:
    image = BytesIO()
    with rc_context({**PLOT_STYLE, "svg.fonttype": "none", "svg.hashsalt": "svbrd"}):
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": "svbrd"})
    return escaped(image.getvalue().decode()).encode()  # XML cannot hold control characters


@rc_context(PLOT_STYLE)
def histogram(distribution: Distribution) -> bytes:
    figure, (axes,) = _panels(1, (4.4, 1.3), (0.2, 0.25, 0.2, 0.25))
    limits = [limit for _, limit in distribution.thresholds]
    histograms(axes, [(own, np.ones(len(own))) for own in distribution.values.values()], limits)
    names = [shortened(name, 20) for name in distribution.values]
    axes.legend(axes.patches, names, loc="lower right", bbox_to_anchor=(1, 0.92), ncols=2)
    for limit in limits:
        axes.axvline(limit, color=_OTHER, linewidth=1.5)
    return svg_of(figure)


def shortened(text: str, width: int) -> str:
    """A name from the data as one printable line of at most `width` characters."""
    text = " ".join(printable(text).split())
    return text if len(text) <= width else f"{text[: width - 1]}…"


def histograms(axes: Axes, classes: Sequence[tuple[Floats, Floats]], marks: list[float]) -> None:
    """Draw each class's values, under their weights, on a scale that reaches all `marks`."""
    # The tails go into the end bins, so that a few outliers do not flatten the plot.
    every = np.concatenate([values for values, _ in classes])
    shown = [*np.quantile(every, [0.02, 0.98]), *marks]
    edges = np.histogram_bin_edges(shown, int(np.clip(np.sqrt(len(every)), 8, _BINS)))
    for (values, weights), colour in zip(classes, CLASS_COLOURS, strict=True):
        shares = np.histogram(values.clip(edges[0], edges[-1]), edges, weights=weights)[0]
        axes.stairs(shares / (weights.sum() or 1), edges, fill=True, color=colour, alpha=0.5)
    axes.set_yticks([])
    axes.locator_params("x", nbins=6)
    axes.spines["left"].set_visible(False)
