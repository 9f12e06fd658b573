"""What `svbrd style` found, and the tables that show it."""

# ruff: noqa: RUF012  (pydantic copies a default for each instance)

from itertools import combinations

import numpy as np
import pandas as pd

from svbrd.eval.results import Comparison, Difference, MethodResult
from svbrd.eval.style import risk
from svbrd.eval.style.baselines import EXTRACTORS, name_of
from svbrd.eval.style.risk import LEVELS, STYLE, STYLES, Thresholds
from svbrd.eval.style.rules import STYLE_SIGNALS
from svbrd.eval.tables import per_cent
from svbrd.rules.frozen import Frozen
from svbrd.rules.rule import Library
from svbrd.trajectories.context.leaders import CAR_LENGTH
from svbrd.trajectories.splits import groups_of
from svbrd.trajectories.table import Tracks
from svbrd.wording import TextTable


class Driver(Frozen):
    recording: str
    vehicle: str
    style: str
    seconds: float  # behind a leader; the next four are shares of that time
    safe: float
    low_risk: float
    high_risk: float
    dangerous: float
    max_ittc: float  # 1/s
    median_thw: float  # s
    median_mmtc: float  # s


class Styles(Comparison):
    """Each driver's style, and a comparison per driver. It has no methods if none was made."""

    classes: tuple[str, str] = STYLES
    # By method: how many more drivers it gets wrong than the rules do.
    extra_errors: dict[str, Difference] = {}
    library: Library | None = None  # learned from all drivers, and so not scored
    thresholds: Thresholds
    correlations: dict[str, float | None]  # between the surrogates
    drivers: list[Driver]

    def headline(self) -> str:
        count = sum(own.style == STYLES[0] for own in self.drivers)
        drivers = f"{len(self.drivers):,} {'SIMULATED ' * self.simulated}drivers"
        return f"Of {drivers}, {count:,} are in the riskier cluster, called {STYLES[0]}."

    def to_frame(self) -> pd.DataFrame:
        """A row a driver."""
        return pd.DataFrame(map(dict, self.drivers))

    def _shown(self) -> pd.DataFrame:
        return self.to_frame().groupby(STYLE)[LEVELS].mean().reset_index()


def styles_of(tracks: Tracks, drivers: Tracks, thresholds: Thresholds) -> Styles:
    """The styles of `drivers`, who are the `followers` in `tracks`. No methods are compared."""
    surrogates = risk.surrogates(drivers, thresholds.braking)
    table = risk.profiles(drivers, surrogates, thresholds)
    aggressive = risk.aggressive_of(table[LEVELS].to_numpy())
    table = table.assign(style=np.where(aggressive, *STYLES)).round(4)
    return Styles(
        methods=[],
        window="pass",
        unit="vehicle",
        groups=0,
        notes=_notes(tracks, drivers),
        simulated=tracks.simulated,
        thresholds=thresholds,
        correlations=risk.correlations(surrogates),
        drivers=[Driver.model_validate(row) for row in table.to_dict("records")],
    )


def _notes(tracks: Tracks, drivers: Tracks) -> list[str]:
    notes = []
    if others := groups_of(tracks.segments, "vehicle").max() + 1 - len(drivers.lengths):
        notes.append(
            f"No style for {others:,} vehicles, which moved behind a leader for under "
            f"{risk.LEAST_SECONDS:g} s."
        )
    if not (drivers.numbers("leader_length") > 0).all():
        notes.append(f"THW takes a leader of unknown length as {CAR_LENGTH:g} m long.")
    return notes


def style_tables(styles: Styles) -> list[TextTable]:
    shown = [_clusters(styles)]
    if styles.methods:
        shown += [_methods(styles), _combinations(styles)]
    if styles.library and styles.library.entries:
        shown.append(_rules(styles.library))
    return shown


def errors(method: MethodResult) -> float:
    return method.confusion[1] + method.confusion[2]


def _clusters(styles: Styles) -> TextTable:
    rows = [
        [str(style), f"{len(own):,}", *map(per_cent, own[LEVELS].mean())]
        for style, own in styles.to_frame().groupby(STYLE)
    ]
    limits, simulated = styles.thresholds, ", SIMULATED data" if styles.simulated else ""
    return TextTable(
        f"Driving styles{simulated}",
        ("Style", ">Drivers", ">Safe", ">Low risk", ">High risk", ">Dangerous"),
        rows,
        f"Per cent of the time behind a leader. Low risk: ITTC over {limits.ittc:g}/s. High risk: "
        f"THW under {limits.thw:g} s. Dangerous: both. Aggressive means the riskier of two "
        "clusters of these drivers, and no fixed standard.",
    )


def _methods(styles: Styles) -> TextTable:
    rows = [
        [
            *(method.name, f"{errors(method):g}", _more(styles.extra_errors.get(method.name))),
            *map(per_cent, (method.accuracy, method.precision, method.recall, method.roc_auc)),
        ]
        for method in styles.listed
        if ":" not in method.name
    ]
    caption = f"On {styles.groups:,} drivers. In brackets: 95% intervals. The rest is per cent."
    if unknown := styles.methods[0].unknown:
        caption += f" The rules left {per_cent(unknown)}% unknown, counted as half an error each."
    return TextTable(
        "Recognising aggressive drivers from acceleration, gap and relative speed",
        ("Method", ">Errors", ">Less the rules'", ">Accuracy", ">Prec.", ">Recall", ">AUC"),
        rows,
        caption,
    )


def _more(extra: Difference | None) -> str:
    if extra is None or extra.interval is None:
        return ""
    return f"{extra.value:+g} ({round(extra.interval[0]):+} to {round(extra.interval[1]):+})"


def _combinations(styles: Styles) -> TextTable:
    accuracy = {method.name: per_cent(method.accuracy) for method in styles.methods}
    rows = [
        [" + ".join(signals), *(accuracy[name_of(name, signals)] for name in EXTRACTORS)]
        for size in range(len(STYLE_SIGNALS))
        for signals in combinations(STYLE_SIGNALS, size + 1)
    ]
    headers = ("Signals", *(f">{name}" for name in EXTRACTORS))
    title = "Accuracy of the linear SVM by signals and features"
    return TextTable(title, headers, rows, "Per cent.")


def _rules(library: Library) -> TextTable:
    return TextTable(
        "Rules learned from all these drivers",
        ("Rule", "Points"),
        [[f"{e.rule.name}. {e.rule.sentence}", e.scale] for e in library.entries],
        f"A driver is called aggressive if {library.base:+.2f} and these points reach 0.",
    )
