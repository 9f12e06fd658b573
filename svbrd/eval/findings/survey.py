"""Cutting labelled tracks into comparable windows, and measuring behaviours on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svbrd.errors import InputError
from svbrd.eval.findings.decide import MatchedValues, findings_of
from svbrd.eval.findings.estimate import SiteWindows, matched_sites, site_name
from svbrd.eval.findings.results import Findings, SiteData
from svbrd.eval.findings.words import summary_of
from svbrd.progress import Progress
from svbrd.rules.behaviour import Behaviour
from svbrd.rules.language.measurer import Measurer
from svbrd.rules.learning.instruments import livelier
from svbrd.trajectories.classes import classes_of
from svbrd.trajectories.instruments.alike import measured_alike
from svbrd.trajectories.preparation.batches import dropped_from
from svbrd.trajectories.signals import RATE, Window
from svbrd.trajectories.splits import numbered
from svbrd.trajectories.table import Tracks
from svbrd.trajectories.windows import choose_window, cut
from svbrd.wording import listing


@dataclass(frozen=True, eq=False)
class Survey:
    """The windows of the sites that have both classes, ready to be measured."""

    classes: tuple[str, str]
    measurer: Measurer
    sites: list[SiteWindows]
    data: list[SiteData]
    notes: list[str]
    # The same driving before its instruments were made alike, and with what that may have left.
    placebos: list[Measurer]
    problem: str  # why nothing can be compared; empty if something can

    @property
    def signals(self) -> list[str]:
        return self.measurer.windows.tracks.signals

    def findings(self, behaviours: Sequence[Behaviour], progress: Progress) -> Findings:
        for measurer in (self.measurer, *self.placebos):
            measurer.prefetch([b.tree for b in behaviours if not b.whole_run], progress)
        windows = self.measurer.windows
        measures = findings_of(list(map(self._measured, behaviours)), self.classes)
        simulated = windows.tracks.simulated
        return Findings(
            measures=measures,
            summary=summary_of(measures, self.data, simulated),
            classes=self.classes,
            window=windows.window,
            data=self.data,
            simulated=simulated,
            notes=self.notes,
        )

    def _measured(self, behaviour: Behaviour) -> MatchedValues:
        own, placebos, sites = self.measurer, self.placebos, self.sites
        if behaviour.whole_run:
            own = _measurer(own.windows.tracks, "pass")
            placebos = [_measurer(other.windows.tracks, "pass") for other in placebos]
            sites = matched_sites(own.windows, self.classes[0])
        placebo = max((_placebo(behaviour, own, other) for other in placebos), default=0.0)
        values = own.value(behaviour.tree)
        return MatchedValues(behaviour, own.windows, sites, values, self.problem, placebo)


def survey_of(tracks: Tracks, window: Window | str | None, same_instrument: bool = False) -> Survey:
    """The survey of labelled `tracks`. Raises `InputError` if a class has no window."""
    classes, ids = classes_of(tracks), tracks.segments
    both = (ids.groupby(numbered(ids, "site"))["label"].transform("nunique") == 2).to_numpy()
    shared = tracks.select(both) if both.any() and not both.all() else tracks
    window = choose_window(window, shared)
    alike = measured_alike(shared, window, same_instrument=same_instrument)
    measurer = _measurer(alike.tracks, window)
    for name in classes:
        if not (measurer.windows.table["label"] == name).any():
            hint = "" if measurer.windows.window == "pass" else " For short tracks: --window pass"
            raise InputError(f"No {name} vehicle moves for long enough to be compared.{hint}")
    sites = matched_sites(measurer.windows, classes[0])
    data = _site_data(tracks, sites)
    notes = dropped_from(tracks) + [f"{line[0].upper()}{line[1:]}" for line in alike.changes]
    if alone := list(dict.fromkeys(own.site or "(unnamed)" for own in data if not own.unit)):
        notes.append(
            f"Left out, for want of both classes measured alike: {listing(alone)}. A difference "
            "from another site could be one of roads or instruments."
        )
    notes += [alike.unchecked] * bool(alike.unchecked)
    problem = alike.problem or ("" if sites else "no site has both classes")
    others = [shared] if alike.changes else []
    others += [livelier(alike.tracks, alike.remnant)] if alike.remnant else []
    placebos = [_measurer(other, window) for other in others]
    return Survey(classes, measurer, sites, data, notes, placebos, problem)


def _placebo(behaviour: Behaviour, matched: Measurer, other: Measurer) -> float:
    """How far a change of instrument alone moves the behaviour, in the class that moves most."""
    medians = [
        own.windows.table.assign(value=own.value(behaviour.tree))
        .groupby(["site", "label"], observed=True, dropna=False)["value"]
        .median()
        for own in (matched, other)
    ]
    return float(np.nan_to_num((medians[0] - medians[1]).abs().max()))


def _measurer(tracks: Tracks, window: Window) -> Measurer:
    windows = cut(tracks, window)
    return Measurer(windows.select(windows.usable))


def _site_data(tracks: Tracks, sites: list[SiteWindows]) -> list[SiteData]:
    units = {site.name: site.unit for site in sites}
    parts = tracks.segments.groupby(["site", "label"], observed=True, dropna=False)
    return [
        SiteData(
            site=site_name(site),
            label=str(label),
            recordings=own["recording"].nunique(),
            vehicles=len(own.drop_duplicates(["recording", "vehicle"])),
            minutes=float(np.sum(tracks.lengths[own.index]) / RATE / 60),
            unit=units.get(site_name(site)),
        )
        for (site, label), own in parts
    ]
