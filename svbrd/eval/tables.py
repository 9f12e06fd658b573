"""Results as tables of text, the same in the terminal, the report and the manual."""

from collections.abc import Iterator, Sequence

from svbrd.eval.results import (
    METRICS,
    Comparison,
    Difference,
    Experiments,
    Interval,
    Leakage,
    MethodFigures,
    Skipped,
)
from svbrd.wording import TextTable, counted, percent, window_name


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
    if not figures:
        return "-"
    return per_cent(getattr(figures, metric)) + span(figures.intervals.get(metric))


def signed(difference: Difference | None) -> str:
    return f"{100 * difference.value:+z.1f}{span(difference.interval, '+')}" if difference else ""


def summary(comparison: Comparison, title: str = "Balanced accuracy") -> TextTable:
    """The headline table."""
    rows = [
        [
            m.name,
            with_interval(m),
            signed(m.versus_rules),
            with_interval(m.vehicle),
            per_cent(m.accuracy),
        ]
        for m in comparison.listed
    ]
    first, unit = comparison.methods[0], comparison.unit
    vehicles = f" of {counted(first.vehicle.count, 'vehicle')}" if first.vehicle else ""
    caption = f"Per cent, on {counted(first.count, 'window')}{vehicles}. "
    if first.intervals:
        caption += f"In brackets: 95% intervals, resampling {comparison.groups:,} {unit}s."
    else:
        caption += f"Too few {unit}s of one class for intervals."
    for own in comparison.methods:
        if own.unknown >= 0.0005:
            caption += f" {own.name}: {per_cent(own.unknown)}% undecided, counted as half right."
    title += f", {window_name(comparison.window)}{', SIMULATED data' * comparison.simulated}"
    headers = ("Method", ">Per window", ">Versus rules, per window", ">Per vehicle", ">Accuracy")
    return TextTable(title, headers, rows, caption)


def tested(comparison: Comparison) -> TextTable:
    rows = []
    for name, own in comparison.tested.items():
        counts = (f"{n:,}" for n in (own.recordings, own.vehicles, own.windows))
        rows.append([name, *counts, ", ".join(own.sites) or "one, unnamed"])
    headers = ("Class", ">Recordings", ">Vehicles", ">Windows", "Sites")
    caption = "A vehicle counts once for each recording that it is in."
    return TextTable("Test data", headers, rows, caption)


def by_fold(comparison: Comparison) -> TextTable:
    """A column a fold; or, if the folds are the sites, `by_site`."""
    folds = list(comparison.methods[0].folds)
    if set(folds) == {own.site for own in comparison.methods[0].sites}:
        return by_site(comparison)
    rows = [
        [m.name, *map(per_cent, (*m.folds.values(), m.mean_over_folds)), with_interval(m)]
        for m in comparison.methods
    ]
    headers = ("Method", *(f">Tested on {fold}" for fold in folds), ">Mean", ">Pooled")
    caption = "Per cent."
    if any("-" in row for row in rows):
        caption += " A fold that lacks a class has no figure, and is not in the mean."
    return TextTable("Balanced accuracy per window, by fold", headers, rows, caption)


def by_site(comparison: Comparison, most: int = 4) -> TextTable:
    """Each class at each site, for the first method and the best others, up to `most` in all."""
    first, *others = comparison.methods
    methods = [first, *sorted(others, key=lambda m: -m.sites_alike["window"])][:most]

    def both(window: float, vehicle: float) -> str:
        return f"{per_cent(window)} / {per_cent(vehicle):>5}"

    rows = []
    for at in zip(*(method.sites for method in methods), strict=True):
        cells = (both(own.window, own.vehicle) for own in at)
        rows.append([f"{at[0].site} {at[0].label}", f"{at[0].vehicles:,}", *cells])
    rows.append(["Sites alike", "", *(both(**method.sites_alike) for method in methods)])
    caption = (
        "Per cent right, per window / per vehicle. The last row is balanced accuracy, with the "
        "sites of each class counting alike."
    )
    if len(others) >= most:
        caption += " These are the best methods; --json has all."
    headers = ("Site and class", ">Vehicles", *(f">{method.name}" for method in methods))
    return TextTable("Each site, scored after learning from the others", headers, rows, caption)


def details(comparison: Comparison, per: str = "window") -> TextTable:
    """Every metric with its interval, per window or per vehicle."""
    rows = []
    for method in comparison.listed:
        if own := method if per == "window" else method.vehicle:
            cells = (with_interval(own, metric) for metric in METRICS)
            rows.append([method.name, *cells, per_cent(own.unknown), signed(own.versus_rules)])
    columns = (*METRICS.values(), "Unknown", f"Versus rules, per {per}")
    return TextTable(
        f"All figures per {per}",
        ("Method", *(f">{name}" for name in columns)),
        rows,
        f"Per cent. {comparison.classes[0]} is the positive class. The last column is the paired "
        "difference in balanced accuracy.",
    )


def costs(comparison: Comparison) -> TextTable:
    rows = []
    for own in comparison.methods:
        times = ("-" if s is None else f"{s:.2f}" for s in (own.fit_seconds, own.predict_seconds))
        rows.append([own.name, own.title, "; ".join(dict.fromkeys(own.settings.values())), *times])
    headers = ("Method", "What it is", "Chosen on the learning data", ">Fit", ">Predict")
    caption = (
        "Times are in seconds, over all folds. They include measuring and tuning, but not reading."
    )
    return TextTable("Settings and times", headers, rows, caption)


def by_length(sweep: Sequence[Comparison]) -> TextTable:
    names = list(dict.fromkeys(method.name for own in sweep for method in own.methods))
    rows = []
    for own in sweep:
        rules, cells = own.methods[0], (with_interval(own.method(name)) for name in names)
        rows.append([f"{own.window:g}", f"{rules.count:,}", *cells, per_cent(rules.unknown)])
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


def of_experiments(experiments: Experiments) -> Iterator[tuple[str, TextTable, list[str]]]:
    """Each experiment's name, its table, and its notes with what it skipped."""

    def notes(*parts: Comparison) -> list[str]:
        return list(dict.fromkeys(line for p in parts for line in (*p.notes, *skips(p.skipped))))

    if ablations := experiments.ablations:
        yield "ablations", summary(ablations, "Ablations: balanced accuracy"), notes(ablations)
    if sites := experiments.sites:
        yield "sites", by_fold(sites), notes(sites)
    if sweep := experiments.sweep:
        yield "sweep", by_length(sweep), notes(*sweep)
    if leakage := experiments.leakage:
        yield "leakage", leaked(leakage), notes(leakage.grouped)


def remarks(comparison: Comparison) -> list[str]:
    """How many verdicts the rules were sure enough to give; what was not scored, and why."""
    rules = comparison.methods[0]
    given = " and ".join(
        f"{percent(own.given)} of {per}s ({percent(own.right)} right)" if own.given else f"no {per}"
        for per, own in (("window", rules), ("vehicle", rules.vehicle))
        if own
    )
    lines = [f"Those are forced choices. The rules give a verdict on {given}.", *comparison.notes]
    if comparison.left_out:
        lines.append(
            f"Not scored: {counted(comparison.left_out, 'window')}, too short or at a standstill."
        )
    return lines + skips(comparison.skipped)


def skips(skipped: Sequence[Skipped]) -> list[str]:
    names: dict[str, list[str]] = {}
    for method in skipped:
        names.setdefault(method.reason, []).append(method.name)
    return [f"Skipped {', '.join(own)}. {reason}" for reason, own in names.items()]
