"""A picture of one verdict: the vehicle's signals, and the points that add up to it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from svbrd.errors import InputError
from svbrd.eval.report.plots import CLASS_COLOURS, PLOT_STYLE, NotebookFigure, shortened
from svbrd.files import AnyPath, replacing
from svbrd.outputs import check_output, marked
from svbrd.rules.scoring.explanation import Explanation, RuleResult
from svbrd.trajectories.signals import RATE, SIGNALS
from svbrd.wording import printable

_FORMATS = (".png", ".svg", ".pdf")
_MARK = "svbrd explain --plot"  # in the metadata
(_FIRST, _SECOND), _NEITHER = CLASS_COLOURS, "#999999"


@rc_context(PLOT_STYLE)
def plot_explanation(
    explanation: Explanation, out: AnyPath | None = None, *, force: bool = False
) -> Figure:
    """The vehicle's signals beside each rule's points. `out` is a PNG, SVG or PDF to write."""
    if out is not None:
        check_plot(Path(out), force)
    figure = _figure(explanation)
    if out is not None:
        with replacing(Path(out)) as scratch:
            figure.savefig(scratch, dpi=110, metadata={"Creator": _MARK})
    return figure


def check_plot(path: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"A plot is written as {', '.join(_FORMATS)}, not as {path.name}.")
    check_output(path, marked(f"a plot of '{_MARK}'", _MARK.encode()), force=force, inputs=inputs)


def _figure(told: Explanation) -> Figure:
    signals = _with_holes(told.signals)
    # A leader's signal shares its axes with the vehicle's own.
    panels = [n for n in signals.columns[1:] if n not in ("leader_speed", "leader_accel")]
    rows = len(panels) + (len(told.windows) > 1)
    height = max(1.05 * rows, 0.34 * len(told.votes), 3) + 1
    figure = NotebookFigure((13, height), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(3, 2))[0]
    axes = left.subplots(rows, sharex=True, squeeze=False)[:, 0]
    for axis, name in zip(axes, panels, strict=False):
        _draw_signal(axis, signals, name)
    if len(told.windows) > 1:
        _draw_windows(axes[-1], told)
    axes[-1].set_xlabel("time (s)")
    left.align_ylabels()
    _draw_points(right.subplots(), told)
    figure.suptitle(printable(told.headline()), fontsize=12)
    return figure


def _with_holes(signals: pd.DataFrame) -> pd.DataFrame:
    """An empty row after each hole in time, so that no line is drawn across it."""
    ends = signals[["t"]][signals["t"].diff(-1) < -1.5 / RATE]
    return pd.concat([signals, ends]).sort_index(kind="stable")


def _draw_signal(axis: Axes, signals: pd.DataFrame, name: str) -> None:
    values, signal = signals[name], SIGNALS[name]
    if signal.kind == "category":
        values = values.cat.remove_unused_categories()
        axis.set_yticks(range(len(values.cat.categories)), map(printable, values.cat.categories))
        values = values.cat.codes.where(values.notna())
    style = "default" if signal.kind == "number" else "steps-post"
    axis.plot(signals["t"], values, color="#222222", linewidth=1, drawstyle=style, label="own")
    if f"leader_{name}" in signals:
        leader = signals[f"leader_{name}"]
        axis.plot(signals["t"], leader, color="#009e73", linewidth=0.8, zorder=1, label="leader")
        axis.legend(loc="lower right", bbox_to_anchor=(1, 0.95), ncols=2)
    unit = f"\n({signal.unit})" if signal.unit else ""
    axis.set_ylabel(name + unit, rotation=0, ha="right", va="center")


def _draw_windows(axis: Axes, told: Explanation) -> None:
    windows, colour = told.windows, dict(zip(told.library.classes, (_FIRST, _SECOND), strict=True))
    start, width = windows["t_start"], windows["t_end"] - windows["t_start"]
    colours = [colour.get(verdict, _NEITHER) for verdict in windows["verdict"]]
    axis.bar(start, windows["p"] - 0.5, width, 0.5, align="edge", color=colours, ec="white", lw=0.5)
    axis.set_ylim(0, 1)
    name = printable(told.library.probability_name)
    axis.set_ylabel(f"{name}\nby window", rotation=0, ha="right", va="center")


def _label(vote: RuleResult) -> str:
    lines = f"{vote.rule.id} {vote.rule.name}", vote.measured if vote.applied else "did not apply"
    return "\n".join(shortened(line, 42) for line in lines)


def _draw_points(axis: Axes, told: Explanation) -> None:
    bars = [(_label(vote), vote.points) for vote in told.votes]
    bars.sort(key=lambda bar: -abs(bar[1]))
    bars += [("base", told.base)]
    bars += [bar for bar in (("caution", told.caution), ("share", told.prior)) if round(bar[1], 2)]
    names, points = zip(*bars, strict=True)
    colours = [_FIRST if value > 0 else _SECOND for value in points]
    drawn = axis.barh(-np.arange(len(bars)), points, color=colours, tick_label=names)
    axis.bar_label(drawn, [f"{value:+.2f}" if value else "" for value in points], padding=2)
    reach = 1.9 * max(map(abs, points)) or 1
    axis.set_xlim(-reach, reach)
    axis.axvline(0, color="#222222", linewidth=0.8)
    first, second = map(printable, told.library.classes)
    axis.set_xlabel(f"← {second}      points      {first} →")
    axis.set_title(f"Sum {told.log_odds:+.2f}", fontsize=10)
