"""Cards, figures and changes as plain text, for the command line and the review app alike."""

from __future__ import annotations

from typing import TYPE_CHECKING

from svbrd.rules.language.words import unit_of
from svbrd.wording import amount, counted, percent, percent_range, window_name

if TYPE_CHECKING:
    from svbrd.editing.preview import Effect, Flip
    from svbrd.rules.rule import Library, Rule
    from svbrd.rules.scoring.figures import RuleFigures, Scores, Verification
    from svbrd.rules_db.cards import LibraryCards, LibrarySummary, RuleCard

TextRow = tuple[str, ...]

RULE_COLUMNS = ("Id", ">V", "Rule", "Means", ">Learn", ">Test", "By")
HISTORY_COLUMNS = (">V", ">From", "Rule", ">Learn", ">Test", "By", "Why")
FLIP_COLUMNS = ("Recording", "Vehicle", "Truth", "Before", "After", "")
FIGURE_COLUMNS = ("Learning data", ">Before", ">After", ">Change")
LIBRARY_COLUMNS = (">Library", ">From", ">Rules", ">Window", ">Test", "Made", "Why")
AS_TYPED = "Measured as typed, on the data that set the points: new data may score lower."
_CLASSES = {"AV": " (autonomous)", "HDV": " (human-driven)"}
_ORIGINS = {
    "model": "proposed by a model",
    "search": "found by the search",
    "paper": "taken from the paper",
    "person": "written by a person",
}


def heading(library: Library, number: int | str | None = None) -> str:
    simulated = ", learned from SIMULATED data" if library.simulated else ""
    count = f"{counted(len(library.rules), 'rule')} for {window_name(library.window)}{simulated}"
    return count if number is None else f"Library {number}: {count}"


def how_to_read(library: Library) -> str:
    first, second = (name + _CLASSES.get(name, "") for name in library.classes)
    return (
        f"Start at {library.base:+g} and add the points of each rule that applies. A sum well "
        f"above 0 means {first}, well below 0 {second}, and near 0 unknown."
    )


def measure_text(rule: Rule) -> str:
    """What a rule measures, and where it applies."""
    return f"{rule.sentence} {rule.limit}".strip()


def brief(rule: Rule) -> str:
    """The headline, with what tells one version from another."""
    cuts = ", ".join(f"{cut:g}" for cut in rule.thresholds[:-1])
    if rule.thresholds:
        test = f"cut at {cuts + ', ' * bool(cuts)}{rule.amount(rule.thresholds[-1])}"
    else:
        test = rule.expression if rule.sides[1] == "yes" else rule.bands[-1]
    return f"{rule.headline} ({test}{f', only if {rule.context}' * bool(rule.context)})"


def held_out_line(shown: LibraryCards) -> str:
    if shown.held_out is None:
        return "No score on unseen data is stored with it: 'svbrd evaluate' measures one."
    window, vehicle = _with_interval(shown.held_out.window), _with_interval(shown.held_out.vehicle)
    return f"Held-out balanced accuracy: {window} per window, {vehicle} per vehicle."


def rule_row(card: RuleCard) -> TextRow:
    rule = card.rule
    means = f"{rule.sides[1]}: {rule.favours}"
    return rule.id, str(rule.version), rule.name, means, *_alone(card), rule.origin


def history_row(card: RuleCard) -> TextRow:
    rule = card.rule
    version = f"{'* ' * bool(card.points)}{rule.version}"
    left = not card.points and card.status != "not in the library"
    why = card.reason + (f"; {card.status}" if left else "")
    return version, str(card.parent or ""), brief(rule), *_alone(card), rule.origin, why


def library_row(one: LibrarySummary) -> TextRow:
    why = one.reason if one.created else one.reason.split(". ")[0]
    return (
        f"{'* ' * one.active}{one.id}",
        str(one.parent or ""),
        str(one.rules),
        "pass" if one.window == "pass" else f"{one.window:g} s",
        percent(one.held_out.window.balanced_accuracy if one.held_out else None),
        (one.created or "built in")[:10],
        why + " (simulated data)" * one.simulated,
    )


def card_rows(card: RuleCard, library: Library) -> list[TextRow]:
    """A label and a text for each line of a card; lines with nothing to say are left out."""
    rule, learning = card.rule, card.learning
    lineage = f"version {rule.version}" + (f", from version {card.parent}" if card.parent else "")
    made = f"; session {card.session}, {card.created[:10]}" if card.created else ""
    middle = rule.amount(float(rule.trees[0].args[1].value)) if rule.thresholds else ""
    points = f"none: {card.status}"
    if card.entry:
        bands = zip(rule.bands, card.entry.points, strict=True)
        points = "".join(f"{p:+5.2f}  {band}\n" for band, p in bands)
        points += f"(log-odds of {library.classes[0]})"
    rows = [
        ("Rule", rule.headline),
        ("Measures", measure_text(rule)),
        ("Points", points),
        ("Typical" if learning else "Units", _typical(rule, learning)),
        ("Formula", rule.expression),
        ("Context", rule.context or ""),
        ("Alone", middle and f"says {rule.favours} from {middle} up, which these figures score"),
        ("Held out", _account(card.test) if card.test else "this version has not been tested"),
        ("Learning data", _account(learning.figures) if learning else "not measured"),
        ("Sites", _sites(learning.figures if learning else None, card.test)),
        ("Verified", verdict(learning) if learning else ""),
        ("Origin", f"{_ORIGINS[rule.origin]}; {rule.dimension}; {lineage}{made}"),
        ("Why", card.reason),
    ]
    return [row for row in rows if row[1]]


def verdict(verification: Verification) -> str:
    if verification.problems:
        return "NO: " + "; ".join(verification.problems)
    return f"yes, with confidence {amount(verification.confidence)}"


def figure_rows(before: Verification | None, after: Verification | None) -> list[TextRow]:
    """A rule's figures on the learning data: name, before, after and change."""
    old, new = _figures(before), _figures(after)
    return [_compared(name, old.get(name), new.get(name)) for name in {**old, **new}]


def effect_rows(effect: Effect) -> list[TextRow]:
    """`figure_rows` of the changed rule, then of the library."""
    both = effect.library_before, effect.library_after
    return [
        *figure_rows(effect.before, effect.after),
        _compared("Library per window", *(one.window.balanced_accuracy for one in both)),
        _compared("Library per vehicle", *(one.vehicle.balanced_accuracy for one in both)),
        _compared("Windows with a verdict", *(one.window.given for one in both)),
    ]


def flip_summary(effect: Effect) -> str:
    flips, vehicles = effect.flips, effect.library_after.vehicle.count
    windows = f"{effect.flipped_windows:,} of {effect.library_after.window.count:,} windows"
    right = sum(flip.after == flip.label for flip in flips)
    lost = sum(flip.before == flip.label for flip in flips)
    gains = f" ({right:,} now right, {lost:,} no longer)" if flips else ""
    return f"Verdicts flip for {len(flips):,} of {vehicles:,} vehicles{gains} and {windows}."


def flip_row(flip: Flip) -> TextRow:
    before, after = f"{flip.before} {flip.p_before:.2f}", f"{flip.after} {flip.p_after:.2f}"
    result = {flip.after: "now right", flip.before: "no longer right"}.get(flip.label, "")
    return flip.recording, flip.vehicle, flip.label, before, after, result


def _alone(card: RuleCard) -> TextRow:
    both = (card.learning.figures if card.learning else None, card.test)
    return tuple(percent(figures.scores.balanced_accuracy if figures else None) for figures in both)


def _figures(verification: Verification | None) -> dict[str, float | None]:
    if verification is None:
        return {}
    figures = verification.figures
    return {
        "Balanced accuracy": figures.scores.balanced_accuracy,
        "Confidence": verification.confidence,
        "Recall": figures.scores.recall,
        "Specificity": figures.scores.specificity,
        "Applies to": figures.coverage,
        **{f"At {site}": value for site, value in figures.sites.items() if len(figures.sites) > 1},
    }


def _compared(name: str, before: float | None, after: float | None) -> TextRow:
    change = 0 if before is None or after is None else round(after, 3) - round(before, 3)
    return name, percent(before), percent(after), f"{100 * change:+.1f}" if change else ""


def _with_interval(scores: Scores) -> str:
    interval = percent_range(scores.interval)
    return percent(scores.balanced_accuracy) + (f" ({interval})" if interval else "")


def _account(figures: RuleFigures) -> str:
    scores = figures.scores
    if not scores.count:
        return "it never applies"
    interval = percent_range(scores.interval)
    sure = f"95% interval {interval}" if interval else "too few groups for an interval"
    return (
        f"balanced accuracy {percent(scores.balanced_accuracy)} ({sure}); recall "
        f"{percent(scores.recall)}, specificity {percent(scores.specificity)}; applies to "
        f"{scores.count:,} windows ({figures.coverage:.0%})"
    )


def _sites(learning: RuleFigures | None, test: RuleFigures | None) -> str:
    lines = []
    for name, figures in (("learning", learning), ("held out", test)):
        if figures and len(figures.sites) > 1:
            wrong = [site for site, value in figures.sites.items() if value <= 0.5]
            each = ", ".join(f"{site} {percent(value)}" for site, value in figures.sites.items())
            agree = f"fails at {', '.join(wrong)}" if wrong else "they agree"
            lines.append(f"{name}: {each}; {agree}")
    return "\n".join(lines) or ("not compared: that needs both classes at two" if learning else "")


def _typical(rule: Rule, learning: Verification | None) -> str:
    """Each measure's unit or, if it was measured, each class's median where the rule applies."""
    lines = []
    for node in rule.measures:
        own = node.text == rule.measure.text
        unit, which = rule.unit if own else unit_of(node), "" if own else f"{node.text}: "
        if medians := learning.figures.typical.get(node.text) if learning else None:
            each = ", ".join(f"{name} {amount(value, unit)}" for name, value in medians.items())
            lines.append(f"{which}median {each}")
        elif unit:
            lines.append(which + unit)
    return "\n".join(lines)
