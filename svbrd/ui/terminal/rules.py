"""Showing rules, libraries and changes to them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.padding import Padding
from rich.table import Column, Table

from svbrd.ui.terminal import rule_text as text
from svbrd.ui.terminal.output import out, show_table
from svbrd.wording import percent

if TYPE_CHECKING:
    from svbrd.api.rules import Diff
    from svbrd.editing.editor import EditResult
    from svbrd.editing.importing import Imported
    from svbrd.rules.rule import Library, Rule
    from svbrd.rules.scoring.figures import RuleFigures
    from svbrd.rules_db.behaviours import BehaviourVersion
    from svbrd.rules_db.cards import LibraryCards, LibrarySummary, RuleCard

_FLIPS_SHOWN = 20
_AUTHORS = {"model": "a model's idea", "person": "by a person"}


def show_scorecard(library: Library, tests: Sequence[RuleFigures | None]) -> None:
    """Three lines a rule: its name and direction, its sentence, and the points of its bands."""
    out.print(text.how_to_read(library))
    grid = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 1))
    for entry, test in zip(library.entries, tests, strict=True):
        rule = entry.rule
        remarks = [by] if (by := _AUTHORS.get(rule.origin)) else []
        if test and test.scores.balanced_accuracy is not None:
            remarks.append(f"alone {percent(test.scores.balanced_accuracy)}")
        headline = out.render_str(rule.headline, style="bold")
        headline.append(f"  ({', '.join(remarks)})" * bool(remarks), "not bold dim")
        grid.add_row(rule.id, headline)
        grid.add_row("", text.measure_text(rule))
        grid.add_row("", entry.scale, style="cyan")
    out.print(grid)
    alone = "Alone: held-out balanced accuracy. " * any(tests)
    out.print(f"{alone}'svbrd rules show ID' has the formula.", style="dim")


def show_library(shown: LibraryCards) -> None:
    out.print(text.heading(shown.library, shown.id), style="bold")
    if shown.cards:
        show_scorecard(shown.library, [card.test for card in shown.cards])
    else:
        out.print("Add a rule with 'svbrd rules add', or run 'svbrd discover'.")
    if weak := [c.rule.id for c in shown.cards if c.learning and c.learning.problems]:
        out.print(f"Not verified: {', '.join(weak)}. 'svbrd rules show' says why.", style="yellow")
    for line in filter(None, (text.held_out_line(shown), shown.description, shown.credit)):
        out.print(line)


def show_behaviours(listed: list[BehaviourVersion], in_full: bool) -> None:
    for one in listed:
        own = one.behaviour
        version = f"your version {one.version}{', retired' * one.retired}" * bool(one.version)
        facts = ", ".join(filter(None, (own.dimension, own.unit and f"in {own.unit}", version)))
        name = out.render_str(own.name, style="bold")
        out.print(name.append(out.render_str(f"  ({facts})", style="not bold dim")))
        for line in filter(None, (own.sentence, *(own.expression, one.reason) * in_full)):
            out.print(Padding(out.render_str(line), (0, 0, 0, 2), expand=False))


def show_card(card: RuleCard, shown: LibraryCards, versions: list[RuleCard]) -> None:
    out.print(f"{card.rule.id}, version {card.rule.version}", style="bold")
    grid = Table.grid(Column(style="cyan", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    library = "Library", text.heading(shown.library, shown.id)
    for row in [*text.card_rows(card, shown.library), library]:
        grid.add_row(*row)
    out.print(grid)
    if len(versions) > 1:
        show_history(versions)


def show_history(versions: list[RuleCard]) -> None:
    show_table(text.HISTORY_COLUMNS, map(text.history_row, versions))
    if any(card.points for card in versions):
        out.print("* is in the library.")


def show_rejected(cards: list[RuleCard]) -> None:
    if not cards:
        out.print("No hypothesis was rejected for this library.")
        return
    rows = ((c.rule.id, c.rule.headline, c.rule.origin, c.status) for c in cards)
    show_table(("Id", "Hypothesis", "By", "Why it was left out"), rows)


def show_libraries(listed: list[LibrarySummary]) -> None:
    show_table(text.LIBRARY_COLUMNS, map(text.library_row, listed))
    out.print("* is active. Test: held-out balanced accuracy per window.")


def show_difference(found: Diff) -> None:
    out.print(f"From {found.before} to {found.after}", style="bold")
    points = []
    for old, new in found.rules:
        if not (old and new and old.rule == new.rule):
            out.print()
            _show_rules(old.rule if old else None, new.rule if new else None)
            if old and new and (rows := text.figure_rows(old.learning, new.learning)):
                show_table(text.FIGURE_COLUMNS, rows)
        if old and new and old.points and new.points and old.points != new.points:
            both = (" ".join(f"{p:+g}" for p in own) for own in (old.points, new.points))
            points.append((f"{new.rule.id} {new.rule.name}", *both))
    if points:
        show_table(("Points, by band", ">Before", ">After"), points)
    for name, (first, second) in found.settings.items():
        bounds = name == "experience"
        out.print("The bounds differ." if bounds else f"{name}: {first} -> {second}")
    if not found.rules and not found.settings:
        out.print("They are the same.")


def show_imported(imported: Imported) -> None:
    out.print(f"Library {imported.library} is active, with {len(imported.rules)} rules.")
    if imported.renamed:
        pairs = ", ".join(f"{old} is {new}" for old, new in imported.renamed.items())
        out.print(f"Their ids were taken, so here {pairs}.")
    if imported.edited:
        which = f" ({', '.join(imported.changed)})" if imported.changed else ""
        out.print(
            f"The file was changed after its export{which}. Its points are used as written, and "
            "figures that no longer hold were left out.",
            style="yellow",
        )


def show_change(change: EditResult, undo: str) -> None:
    _show_rules(change.before, change.after)
    if change.entry:
        out.print(f"  {change.entry.scale}", style="cyan")
    if effect := change.effect:
        show_table(text.FIGURE_COLUMNS, text.effect_rows(effect))
        out.print(text.AS_TYPED, style="dim")
        out.print(text.flip_summary(effect))
        if effect.flips:
            show_table(text.FLIP_COLUMNS, map(text.flip_row, effect.flips[:_FLIPS_SHOWN]))
        if len(effect.flips) > _FLIPS_SHOWN:
            out.print(f"And {len(effect.flips) - _FLIPS_SHOWN:,} more; --json lists them all.")
        if effect.after:
            style = "yellow" if effect.after.problems else "green"
            out.print(f"Verified: {text.verdict(effect.after)}.", style=style)
    for note in change.notes:
        out.print(note)
    if change.library is None:
        out.print("Nothing was stored.")
    else:
        out.print(f"Library {change.library} is active. To undo: {undo}", soft_wrap=True)


def _show_rules(before: Rule | None, after: Rule | None) -> None:
    for sign, style, rule in (("-", "red", before), ("+", "green", after)):
        if rule:
            name = f"{rule.id} v{rule.version}" if rule.id else "new"
            out.print(f"{sign} {name}  {text.brief(rule)}", style=style)
    if before and after and before.measure.text != after.measure.text:
        out.print(f"  was: {before.sentence}", style="dim")
    if shown := after or before:
        out.print(f"  {shown.sentence}")
