"""Showing what `svbrd inspect` found."""

from __future__ import annotations

from typing import TYPE_CHECKING

from svbrd.ui.terminal.output import out, table
from svbrd.wording import counted, percent

if TYPE_CHECKING:
    from svbrd.trajectories.inspection import Inspection

_LISTED = 12  # files; more are summed up by format
_CONSEQUENCES = {
    "recording": "whatever is special to one run can pass for a class, so trust only scores on "
    "held-out recordings.",
    "site": "a rule may read the road and not the driver. Record both classes at each site.",
    "sensor": "discover and compare first give the better instrument the other's faults, which "
    "costs evidence. Measure both classes alike if you can.",
}


def show_inspection(found: Inspection) -> None:
    for show in (_files, _amounts, _signals, _dropped, _confounding):
        show(found)


def _files(found: Inspection) -> None:
    listing = table("File", "Read as", ">Rows")
    if len(found.files) <= _LISTED:
        for file in found.files:
            listing.add_row(file.path, file.format, f"{file.rows:,}")
    else:
        for name in dict.fromkeys(file.format for file in found.files):
            rows = [file.rows for file in found.files if file.format == name]
            listing.add_row(f"{len(rows):,} of {len(found.files):,}", name, f"{sum(rows):,}")
    out.print(listing)
    for path, why in list(found.skipped.items())[:_LISTED]:
        out.print(f"Passed over {path}: {why.partition('. ')[0].rstrip('.')}.", style="dim")
    if len(found.skipped) > _LISTED:
        out.print(f"Passed over {len(found.skipped) - _LISTED:,} more: see --json.", style="dim")
    if found.simulated:
        out.print("This data is simulated.", style="yellow")


def _amounts(found: Inspection) -> None:
    noises = (">Noise: speed", ">accel", ">jerk")
    listing = table("Class", ">Recordings", ">Vehicles", ">Minutes", *noises)
    for name, amount in {**found.classes, "all": found.total}.items():
        if amount.vehicles:
            counts = f"{amount.recordings:,}", f"{amount.vehicles:,}", f"{amount.minutes:,.1f}"
            listing.add_row(name, *counts, *(_number(n, 3) for n in amount.noise.values()))
    out.print(listing)
    low, high = (f"{found.sample_rate[end]:.3g}" for end in ("low", "high"))
    out.print(
        f"Sample rate: {low if low == high else f'{low} to {high}'} Hz. "
        f"A typical unbroken track lasts {found.median_stretch:,.1f} s."
    )
    if found.sites:
        more = f" and {len(found.sites) - _LISTED} more" if found.sites[_LISTED:] else ""
        out.print(f"Sites: {', '.join(found.sites[:_LISTED])}{more}.")


def _signals(found: Inspection) -> None:
    listing = table("Signal", "Unit", ">Rows", ">Lowest", ">Mean", ">Highest")
    for signal in found.signals:
        values = (_number(value, 2) for value in (signal.low, signal.mean, signal.high))
        listing.add_row(signal.name, signal.unit, percent(signal.share), *values)
    out.print(listing)
    for signal in found.signals:
        if signal.too_noisy:
            out.print(f"Too noisy for rules: {signal.name} on {percent(signal.too_noisy)} of rows.")


def _dropped(found: Inspection) -> None:
    if not found.dropped:
        out.print("No rows were dropped.")
    for reason, count in found.dropped.items():
        out.print(f"Dropped {counted(count, 'row')} with {reason}.")


def _confounding(found: Inspection) -> None:
    if not found.confounding:
        lacking = " or ".join(name for name in ("AV", "HDV") if not found.classes[name].vehicles)
        out.print(
            f"No vehicle is labelled {lacking}: enough to classify, but not to discover rules."
        )
        return
    listing = table("Class guessed from", ">Balanced accuracy", "Detail")
    for finding in found.confounding:
        listing.add_row(f"{finding.factor} alone", percent(finding.tells_class), finding.detail)
    out.print(listing)
    confounded = [finding.factor for finding in found.confounding if finding.confounded]
    for factor in confounded:
        out.print(f"Confounded with {factor}: {_CONSEQUENCES[factor]}", style="yellow")
    if not confounded:
        out.print("The classes are not confounded with recording, site or sensor.", style="green")


def _number(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:z,.{decimals}f}"
