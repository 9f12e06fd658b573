"""How far to trust a run's verdicts, in sentences."""

from collections import Counter

from svbrd.rules.bundle import LibraryBundle
from svbrd.rules.scoring.scorecard import AWAY, HOME, LOCAL
from svbrd.wording import counted

_FEW = 0.1  # of the verdicts
_UNNAMED = (
    "Data that names no site is taken for the {} road where it looks alike. If this is another "
    "road, give it a 'site' column."
)


def how_far_to_trust(
    found: LibraryBundle,
    places: Counter[int],
    per: str,
    av_share: float | None = None,
    by_model: bool = False,
) -> list[str]:
    """What is known of the library's errors at `places`, which counts the run's verdicts."""
    library, lines = found.library, []
    trust, roads, (first, second) = library.trusted, library.calibrations, library.classes
    p, elsewhere = library.probability_name, places[AWAY] + places[HOME]
    if by_model:
        lines.append("What follows holds for the scorecard. The model's verdicts are not measured.")
    for local in (road for place, road in enumerate(roads, LOCAL) if place in places):
        held = f"at most {local.false_alarms * 100:g}% of {second} vehicles are called {first}"
        unless = " That holds for --per vehicle without --av-share, not for this run."
        lines.append(
            f"Calibrated on {counted(local.vehicles, f'{second} vehicle')}: in traffic like "
            f"theirs, {held}, on average. How many {first} vehicles it finds there is not known."
            + unless
            * (per != "vehicle" or av_share is not None)
        )
        lines += [_UNNAMED.format("calibrated")] * ("" in (local.home.sites or ()))
    if not elsewhere:
        return lines
    for local in roads:
        low, high = local.home.speeds
        lines.append(
            f"Its calibration for {local.home.in_words} at {low:.0f} to {high:.0f} m/s was not "
            f"used on {counted(elsewhere, per)}, of another site, speed, instrument or scene."
        )
    if elsewhere < _FEW * places.total():
        return lines
    scores = getattr(found.held_out, per, None)
    if not trust:
        lines.append(f"The library's points were typed, not fitted: {p} only ranks vehicles.")
    elif trust.left_out:
        rates = [own.votes / own.vehicles for own in trust.left_out if own.label == second]
        lines.append(
            f"{p} is calibrated on sites that were left out in turn. At those, {min(rates):.0%} "
            f"to {max(rates):.0%} of the {second} windows leaned to {first}; a new site may differ."
        )
    else:
        if HOME in places and scores and scores.given and scores.right is not None:
            lines.append(
                f"On held-out data from {trust.home.in_words}, {scores.given:.0%} of "
                f"{counted(scores.count, per)} got a verdict, and {scores.right:.0%} of those were "
                "right."
            )
        elif HOME in places:
            lines.append("How often its verdicts are right is not recorded: see 'svbrd evaluate'.")
        if HOME in places and "" in (trust.home.sites or ()):
            lines.append(_UNNAMED.format("library's"))
        if AWAY in places and trust.slope is None:
            lines.append(f"Away from the data that it came from, {p} only ranks vehicles.")
        elif AWAY in places:
            lines.append(
                f"The library knows only {trust.home.in_words}. Elsewhere {p} is drawn towards "
                "0.5, and nobody has measured how often it errs."
            )
    if av_share is None and (not trust or trust.slope is not None or HOME in places):
        lines.append(
            f"{p} assumes equal odds. If {first} is rare, many {first} verdicts are false."
        )
    return [*lines, f"To hold false alarms at a known rate here: svbrd calibrate {second}_TRAFFIC"]
