"""One finding as a figure: the two distributions, and an example trace of each class."""

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from svbrd.errors import InputError
from svbrd.eval.findings.results import ClassValues, Finding
from svbrd.eval.findings.words import named, number, plural, unit_name, with_unit
from svbrd.eval.report.plots import CLASS_COLOURS, PLOT_STYLE, NotebookFigure, histograms, shortened
from svbrd.rules.language.parser import parse
from svbrd.trajectories.signals import RATE, SIGNALS

_LABELS = {
    "speed": "Speed",
    "accel": "Acceleration",
    "headway": "Time gap",
    "gap": "Distance ahead",
    "stop_line_distance": "To stop line",
    "lateral_offset": "Off lane centre",
    "lateral_speed": "Sideways speed",
    "lateral_accel": "Sideways accel.",
}
# Signals that are shown by the vehicle's own trace beside its leader's, and others' stand-ins.
_WITH_LEADER = dict.fromkeys(("rel_speed", "leader_speed", "inverse_ttc"), "speed")
_WITH_LEADER["leader_accel"] = "accel"
_SHOWN_AS = {**_WITH_LEADER, "jerk": "accel", "lane_change": "lateral_speed"}


@rc_context(PLOT_STYLE)
def plot_finding(finding: Finding) -> Figure:
    """A behaviour's distribution in each class, beside an example of each. Save it with `savefig`.

    The examples lie a quarter of the way in from the ends of their classes that face apart.
    """
    if not finding.samples:
        raise InputError(f"There is nothing to draw. {finding.statement}")
    read = [str(node.value) for node in parse(finding.expression).walk() if node.op == "signal"]
    wanted = dict.fromkeys([*(_SHOWN_AS.get(name, name) for name in read), "speed", "accel"])
    columns = next(iter(finding.samples.values())).trace.columns
    traces = [name for name in wanted if name in _LABELS and name in columns]
    with_leader, examples = any(name in _WITH_LEADER for name in read), finding.samples.items()
    figure = NotebookFigure((9.6, 2.9))
    grid = figure.add_gridspec(
        2, 4, width_ratios=(1, 0.14, 1, 1), left=0.015, right=0.99, bottom=0.15, top=0.87
    )
    grid.update(wspace=0.12, hspace=0.15)
    _distributions(figure.add_subplot(grid[:, 0]), finding)
    for row, signal in enumerate(traces[:2]):
        left = figure.add_subplot(grid[row, 2])
        pair = left, figure.add_subplot(grid[row, 3], sharey=left)
        left.set_ylabel(f"{_LABELS[signal]},\n{unit_name(SIGNALS[signal].unit)}")
        for axes, (name, sample), colour in zip(pair, examples, CLASS_COLOURS, strict=True):
            _trace(axes, sample, signal, colour, with_leader)
            axes.tick_params(labelleft=axes is left, labelbottom=row == 1)
            if row:
                axes.set_xlabel("Seconds")
            else:
                axes.set_title(_caption(finding, name, sample), loc="left")
    return figure


def _distributions(axes: Axes, finding: Finding) -> None:
    classes = [(own.values, own.weights) for own in finding.samples.values()]
    histograms(axes, classes, [*finding.typical.values()])
    for (name, typical), colour in zip(finding.typical.items(), CLASS_COLOURS, strict=True):
        value = with_unit(number(typical, finding), finding.unit)
        axes.axvline(typical, color=colour, label=shortened(f"{plural(name)}: {value}", 40))
    axes.legend(loc="lower left", bbox_to_anchor=(-0.02, 0.98), labelspacing=0.1, borderpad=0.1)
    axes.locator_params("x", nbins=5)
    axes.set_xlabel(shortened(named(finding), 48))


def _caption(finding: Finding, name: str, sample: ClassValues) -> str:
    first = sample.trace.iloc[0]
    value = with_unit(number(sample.trace_value, finding), finding.unit)
    where = (
        f"{shortened(str(first['recording']), 28)}, vehicle {shortened(str(first['vehicle']), 10)}"
    )
    return f"Example of {shortened(plural(name), 24)}: {value}\n{where}"


def _trace(axes: Axes, sample: ClassValues, signal: str, colour: str, with_leader: bool) -> None:
    rows, seconds = sample.trace, np.arange(len(sample.trace)) / RATE
    if with_leader and (leader := rows.get(f"leader_{signal}")) is not None:
        axes.plot(seconds, leader, "--", color="#777777", lw=0.9, label="its leader")
        axes.legend(loc="best", handlelength=1.5, borderpad=0, fontsize=8)
    axes.plot(seconds, rows[signal], color=colour, lw=1.4)
    across = axes.get_xaxis_transform()
    axes.fill_between(seconds, 0, 1, rows["counted"], transform=across, color="#ececec", zorder=0)
    axes.set_xlim(0, len(rows) / RATE)
    axes.locator_params(nbins=4)
