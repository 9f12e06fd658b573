"""Results as tables of text, the same in the terminal, the report and the manual."""

from collections.abc import Sequence
from dataclasses import dataclass

from svbrd.eval.results import (
    METRICS,
    Comparison,
    Difference,
    Experiments,
    Interval,
    Leakage,
    MethodFigures,
    MethodResult,
    Skipped,
)
from svbrd.wording import percent, window_name


@dataclass(frozen=True)
class TextTable:
    title: str
    headers: Sequence[str]  # one that starts with `>` is a column of numbers
    rows: Sequence[Sequence[str]]
    caption: str = ""


def per_cent(value: float | None) -> str:
    """A share in per cent, without the % sign."""
    return "-" if value is None else f"{100 * value:.1f}"


def span(ends: Interval | None, sign: str = "") -> str:
    """An interval in whole per cent. An end near 0 or 100 keeps a decimal, to show which side."""
    texts = (
        f"{100 * end:{sign}z.{int(0 < abs(end) < 0.01 or 0.99 < end < 1)}f}" for end in ends or ()
    )
    return f" ({' to '.join(texts)})" if ends else ""


def with_interval(figures: MethodFigures | None, metric: str = "balanced_accuracy") -> str:
    return (
        per_cent(getattr(figures, metric)) + span(figures.intervals.get(metric)) if figures else "-"
    )


def lead(difference: Difference | None) -> str:
    return f"{100 * difference.value:+z.1f}{span(difference.interval, '+')}" if difference else ""


def listed(comparison: Comparison) -> list[MethodResult]:
    return [*comparison.methods, *filter(None, [comparison.always])]


def summary(
    comparison: Comparison, title: str = "Balanced accuracy", per: str = "window"
) -> TextTable:
    """The headline table. `per` names the cases; without vehicles' figures, ROC-AUC is shown."""
    methods = listed(comparison)
    vehicles = any(method.vehicle for method in methods)
    rows = [
        [
            method.name,
            with_interval(method),
            lead(method.versus_rules),
            with_interval(method.vehicle) if vehicles else per_cent(method.roc_auc),
            per_cent(method.accuracy),
        ]
        for method in methods
    ]
    first = methods[0]
    counts = f"{first.count:,} {per}s"
    counts += f" of {first.vehicle.count:,} vehicles" if first.vehicle else ""
    caption = f"Per cent, on {counts}. "
    if first.intervals:
        caption += (
            f"In brackets: 95% intervals, resampling {comparison.groups:,} {comparison.unit}s."
        )
    else:
        caption += f"Too few {comparison.unit}s of one class for intervals."
    for method in methods:
        if method.unknown >= 0.0005:
            caption += (
                f" {method.name}: {per_cent(method.unknown)}% undecided, counted as half right."
            )
    simulated = ", SIMULATED data" if comparison.simulated else ""
    return TextTable(
        f"{title}, {window_name(comparison.window)}{simulated}",
        (
            *("Method", f">Per {per}", f">Versus rules, per {per}"),
            *(">Per vehicle" if vehicles else ">ROC-AUC", ">Accuracy"),
        ),
        rows,
        caption,
    )


def tested(comparison: Comparison) -> TextTable:
    rows = [
        [
            name,
            *(f"{n:,}" for n in (own.recordings, own.vehicles, own.windows)),
            ", ".join(own.sites) or "one, unnamed",
        ]
        for name, own in comparison.tested.items()
    ]
    headers = ("Class", ">Recordings", ">Vehicles", ">Windows", "Sites")
    caption = "A vehicle counts once for each recording that it is in."
    return TextTable("Test data", headers, rows, caption)


def by_fold(
    comparison: Comparison, title: str = "Balanced accuracy per window, by fold"
) -> TextTable:
    """A column a fold; or, if the folds are the sites, `by_site`."""
    folds = list(comparison.methods[0].folds)
    if set(folds) == {own.site for own in comparison.methods[0].sites}:
        return by_site(comparison)
    rows = [
        [m.name, *map(per_cent, (*m.folds.values(), m.mean_over_folds)), with_interval(m)]
        for m in comparison.methods
    ]
    headers = ("Method", *(f">Tested on {fold}" for fold in folds), ">Mean", ">Pooled")
    caption = "Per cent. A fold that lacks a class has no figure, and is not in the mean."
    return TextTable(
        title, headers, rows, caption if any("-" in row for row in rows) else "Per cent."
    )


def by_site(comparison: Comparison, most: int = 4) -> TextTable:
    """Each class at each site, for the first method and the best others, up to `most` in all."""
    first, *others = comparison.methods
    methods = [first, *sorted(others, key=lambda m: -m.sites_alike["window"])][:most]

    def both(window: float, vehicle: float) -> str:
        return f"{per_cent(window)} / {per_cent(vehicle):>5}"

    rows = [
        [
            f"{at[0].site} {at[0].label}",
            f"{at[0].vehicles:,}",
            *(both(s.window, s.vehicle) for s in at),
        ]
        for at in zip(*(method.sites for method in methods), strict=True)
    ]
    rows.append(["Sites alike", "", *(both(**method.sites_alike) for method in methods)])
    return TextTable(
        "Each site, scored after learning from the others",
        ("Site and class", ">Vehicles", *(f">{method.name}" for method in methods)),
        rows,
        "Per cent right, per window / per vehicle. The last row is balanced accuracy, with the "
        "sites of each class counting alike."
        + " These are the best methods; --json has all."
        * (len(others) >= most),
    )


def details(comparison: Comparison, per: str = "window") -> TextTable:
    """Every metric with its interval, per window or per vehicle."""
    rows = []
    for method in listed(comparison):
        own = method if per == "window" else method.vehicle
        if own:
            cells = (with_interval(own, metric) for metric in METRICS)
            rows.append([method.name, *cells, per_cent(own.unknown), lead(own.versus_rules)])
    return TextTable(
        f"All figures per {per}",
        (
            "Method",
            *(f">{name}" for name in METRICS.values()),
            ">Unknown",
            f">Versus rules, per {per}",
        ),
        rows,
        f"Per cent. {comparison.classes[0]} is the positive class. The last column is the paired "
        "difference in balanced accuracy.",
    )


def costs(comparison: Comparison) -> TextTable:
    rows = [
        [
            *(method.name, method.title),
            "; ".join(dict.fromkeys(method.settings.values())),
            *(
                "-" if s is None else f"{s:.2f}"
                for s in (method.fit_seconds, method.predict_seconds)
            ),
        ]
        for method in comparison.methods
    ]
    headers = ("Method", "What it is", "Chosen on the learning data", ">Fit", ">Predict")
    caption = (
        "Times are in seconds, over all folds. They include measuring and tuning, but not reading."
    )
    return TextTable("Settings and times", headers, rows, caption)


def by_length(sweep: Sequence[Comparison]) -> TextTable:
    names = list(dict.fromkeys(method.name for own in sweep for method in own.methods))
    rows = [
        [
            *(f"{own.window:g}", f"{own.methods[0].count:,}"),
            *(with_interval(own.method(name)) for name in names),
            per_cent(own.methods[0].unknown),
        ]
        for own in sweep
    ]
    headers = (">Window, s", ">Scored", *(f">{name}" for name in names), ">Rules unknown")
    caption = "Per cent, with 95% intervals. Every method learns anew at each length."
    return TextTable("Balanced accuracy per window, by its length", headers, rows, caption)


def leaked(leakage: Leakage) -> TextTable:
    rows = []
    for grouped in leakage.grouped.methods:
        if shuffled := leakage.shuffled.method(grouped.name):
            high, low = shuffled.balanced_accuracy, grouped.balanced_accuracy
            gain = "-" if high is None or low is None else f"{100 * (high - low):+.1f}"
            rows.append([grouped.name, with_interval(grouped), with_interval(shuffled), gain])
    unit = leakage.grouped.unit
    return TextTable(
        f"Leakage: balanced accuracy, {window_name(leakage.grouped.window)}",
        ("Method", f">Whole {unit}s held out", ">Windows shuffled", ">Difference"),
        rows,
        "Per cent, with 95% intervals. Shuffling tests a method on drives that it learned from, "
        "so only the first column says how it does on new ones.",
    )


def of_experiments(experiments: Experiments) -> dict[str, tuple[TextTable, list[str]]]:
    """By experiment: its table, and what it skipped."""
    ablations, sites, leakage = experiments.ablations, experiments.sites, experiments.leakage
    sheets = {}
    if ablations:
        sheets["ablations"] = (
            summary(ablations, "Ablations: balanced accuracy"),
            _aside(ablations),
        )
    if sites:
        title = "Leaving one site out: balanced accuracy per window"
        sheets["sites"] = by_fold(sites, title), _aside(sites)
    if experiments.sweep:
        lines = dict.fromkeys(line for own in experiments.sweep for line in _aside(own))
        sheets["sweep"] = by_length(experiments.sweep), list(lines)
    if leakage:
        sheets["leakage"] = leaked(leakage), _aside(leakage.grouped)
    return sheets


def remarks(comparison: Comparison) -> list[str]:
    """How many verdicts the rules were sure enough to give; what was not scored, and why."""
    lines = list(comparison.notes)
    given = [
        f"{percent(own.given)} of {per}s ({percent(own.right)} right)"
        for ours in comparison.methods[:1]
        for per, own in (("window", ours), ("vehicle", ours.vehicle))
        if own and own.given is not None
    ]
    if given:
        lines.insert(
            0, f"Those are forced choices. The rules give a verdict on {' and '.join(given)}."
        )
    if comparison.left_out:
        lines.append(f"Not scored: {comparison.left_out:,} windows, too short or at a standstill.")
    return lines + skips(comparison.skipped)


def _aside(comparison: Comparison) -> list[str]:
    return [*comparison.notes, *skips(comparison.skipped)]


def skips(skipped: Sequence[Skipped]) -> list[str]:
    names: dict[str, list[str]] = {}
    for method in skipped:
        names.setdefault(method.reason, []).append(method.name)
    return [f"Skipped {', '.join(own)}. {reason}" for reason, own in names.items()]
