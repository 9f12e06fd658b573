"""Showing rules, libraries and changes to them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.table import Table

from svbrd.ui.terminal import rule_text as text
from svbrd.ui.terminal.output import out, show_table

if TYPE_CHECKING:
    from svbrd.api.rules import Diff
    from svbrd.editing.editor import EditResult
    from svbrd.editing.importing import Imported
    from svbrd.rules.rule import Rule
    from svbrd.rules_db.cards import LibraryCards, LibrarySummary, RuleCard

_FLIPS_SHOWN = 20


def show_library(shown: LibraryCards) -> None:
    out.print(text.heading(shown), style="bold")
    for line in filter(None, (shown.description, shown.credit)):
        out.print(line)
    if not shown.cards:
        out.print("Add a rule with 'svbrd rules add', or run 'svbrd discover'.")
        return
    show_table(text.RULE_COLUMNS, map(text.rule_row, shown.cards))
    out.print(f"Points: for {shown.library.classes[0]}, when the rule fires. V: its version.")
    out.print("Learn, Test: its balanced accuracy alone, where it applies.")
    if weak := [c.rule.id for c in shown.cards if c.learning and c.learning.problems]:
        out.print(f"Not verified: {', '.join(weak)}. 'svbrd rules show' says why.", style="yellow")
    out.print(text.held_out_line(shown))


def show_card(card: RuleCard, shown: LibraryCards, versions: list[RuleCard]) -> None:
    out.print(f"{card.rule.id}, version {card.rule.version}", style="bold")
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="cyan", no_wrap=True)
    grid.add_column(overflow="fold")
    for row in [*text.card_rows(card, shown.library), ("Library", text.heading(shown))]:
        grid.add_row(*row)
    out.print(grid)
    if len(versions) > 1:
        show_history(versions)


def show_history(versions: list[RuleCard]) -> None:
    show_table(text.HISTORY_COLUMNS, map(text.history_row, versions))
    if any(card.fired is not None for card in versions):
        out.print("* is in the library.")


def show_rejected(cards: list[RuleCard]) -> None:
    if not cards:
        out.print("No hypothesis was rejected for this library.")
        return
    rows = ((c.rule.id, c.rule.text, c.rule.favours, c.rule.origin, c.status) for c in cards)
    show_table(("Id", "Hypothesis", "For", "By", "Why it was left out"), rows)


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
        if old and new and old.fired is not None and new.fired is not None:
            points.append((new.rule.id, *(f"{c.fired:+.2f} / {c.silent:+.2f}" for c in (old, new))))
    if points := [row for row in points if row[1] != row[2]]:
        show_table(("Points, fired / silent", ">Before", ">After"), points)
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
            note = f"  (author's note: {rule.description})" if rule.description else ""
            line = f"{sign} {name}  {rule.text} -> {rule.favours}{note}"
            out.print(line, style=style, soft_wrap=True)
