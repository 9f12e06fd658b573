"""The review app: read the active library's rules, see where they fail, and change them."""

from typing import ClassVar

import pandas as pd
from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import DataTable, Footer, Static, TabbedContent, TabPane, Tabs

from svbrd.api.libraries import list_libraries, switch_library
from svbrd.api.rules import list_rules, rule_history
from svbrd.editing.editor import Edit, Editor, EditResult
from svbrd.errors import SvbrdError
from svbrd.files import AnyPath
from svbrd.rules.rule import Rule
from svbrd.rules.scoring.metrics import Distribution
from svbrd.rules_db.cards import LibrarySummary, RuleCard
from svbrd.trajectories.source import Data
from svbrd.ui.review.change import ChangeScreen
from svbrd.ui.review.widgets import Charts, EditorThread, Listing, compact_table, error_text, plain
from svbrd.ui.terminal import rule_text as text
from svbrd.wording import amount, percent

_FAILURES_SHOWN = 200
_TABS = ("distributions", "card", "failures", "history", "libraries")


class RulesScreen(Screen[None]):
    DEFAULT_CSS = """
    RulesScreen #rules { height: auto; max-height: 36%; scrollbar-size-vertical: 1; }
    RulesScreen TabbedContent, RulesScreen TabPane, RulesScreen ContentSwitcher { height: 1fr; }
    RulesScreen TabPane { padding: 0 1; }
    RulesScreen TabPane Listing { height: 1fr; scrollbar-size-vertical: 1; }
    RulesScreen .hint { color: $text-muted; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "edit", "Edit"),
        Binding("a", "add", "Add"),
        Binding("r", "retire", "Retire"),
        Binding("u", "undo", "Undo"),
        Binding("1", "view(0)", "Views", key_display="1-5"),
        *(Binding(str(i + 1), f"view({i})", show=False) for i in range(1, len(_TABS))),
        Binding("tab", "app.focus_next", "Other pane"),
        Binding("escape", "app.focus('rules')", show=False),
        Binding("q", "app.quit", "Quit"),
    ]
    AUTO_FOCUS = "#rules"

    def __init__(self, db: AnyPath, editing: EditorThread) -> None:
        super().__init__()
        self._db, self._editing, self.listed = db, editing, list_rules(db)
        self._versions, self._libraries = list[RuleCard](), list[LibrarySummary]()

    def compose(self) -> ComposeResult:
        yield Static(classes="title")
        yield Listing("rules")
        with TabbedContent():
            with TabPane("1 Distributions", id="distributions"):
                yield Static(id="rule")
                yield Charts()
            with TabPane("2 Card", id="card"), VerticalScroll():
                yield Static(id="card-text")
            with TabPane("3 Failures", id="failures"):
                yield Static(id="failures-hint", classes="hint")
                yield Listing("cases")
            with TabPane("4 History", id="history"):
                yield Static(
                    "Enter on a version reverts to it. * is in the library.", classes="hint"
                )
                yield Listing("versions", wrap=True)
            with TabPane("5 Libraries", id="libraries"):
                yield Static("Enter on a library switches to it. * is active.", classes="hint")
                yield Listing("stored", wrap=True)
        yield Footer()

    def on_mount(self) -> None:
        self.query_one(Tabs).can_focus = False  # so that Tab goes straight to what is shown
        self._reload()

    @property
    def card(self) -> RuleCard | None:
        """The card of the rule under the cursor."""
        cards, row = self.listed.cards, self.query_one("#rules", Listing).cursor_row
        return cards[min(row, len(cards) - 1)] if cards else None

    def _reload(self, select: str | None = None) -> None:
        rules = self.query_one("#rules", Listing)
        listed = self.listed = list_rules(self._db)
        held_out = listed.held_out.window.balanced_accuracy if listed.held_out else None
        score = f"{percent(held_out)} held out" if listed.held_out else "untested"
        title = f"{text.heading(listed.library, listed.id)}; {score}"
        self.query_one(".title", Static).update(plain(title))
        ids = [card.rule.id for card in listed.cards]
        cursor = ids.index(select) if select in ids else rules.cursor_row
        rules.fill(text.RULE_COLUMNS, map(text.rule_row, listed.cards), cursor)
        self._libraries = [one for one in reversed(list_libraries(self._db)) if one.created]
        rows = map(text.library_row, self._libraries)
        self.query_one("#stored", Listing).fill(text.LIBRARY_COLUMNS, rows)
        self._select()

    @on(DataTable.RowHighlighted, "#rules")
    def _select(self) -> None:
        card = self.card
        rule = card.rule if card else None
        lines = [text.measure_text(card.rule), card.entry.scale] if card and card.entry else []
        heading = plain("\n".join(lines) or "No rules yet. Press a to add one.")
        if card and card.learning and card.learning.problems:
            heading += plain(f"\nVerified: {text.verdict(card.learning)}", "yellow")
        self.query_one("#rule", Static).update(heading)
        rows = text.card_rows(card, self.listed.library) if card else []
        table = compact_table(("", ""), [*rows, ("Library", text.held_out_line(self.listed))])
        table.columns[0].style, table.columns[0].no_wrap = "cyan", True
        self.query_one("#card-text", Static).update(table)
        self._versions = rule_history(rule.id, db=self._db)[::-1] if rule else []
        versions = map(text.history_row, self._versions)
        self.query_one("#versions", Listing).fill(text.HISTORY_COLUMNS, versions)
        hint = self.query_one("#failures-hint", Static)
        self._measure(rule, self.query_one(Charts), hint, self.query_one("#cases", Listing))

    @work(exclusive=True)
    async def _measure(
        self, rule: Rule | None, charts: Charts, hint: Static, table: Listing
    ) -> None:
        try:
            distributions, cases = await self._editing.ask(lambda editor: _evidence(editor, rule))
        except SvbrdError as error:
            charts.show(notice=error_text(error))
            hint.update(error_text(error))
            table.fill((), ())
            return
        charts.show(distributions)
        hint.update(f"Learning vehicles that it gets wrong at least once: {len(cases):,}")
        table.fill(*_failure_table(cases))

    def action_view(self, position: int) -> None:
        self.set_focus(None)  # or the pane that holds the focus would take itself back to the front
        self.query_one(TabbedContent).active = _TABS[position]
        inside = self.query(f"#{_TABS[position]} Listing")
        # History and libraries are there to be picked from; the other views follow the rule table.
        (inside.first() if position >= _TABS.index("history") else self.query_one("#rules")).focus()

    @on(DataTable.RowSelected, "#rules")
    def action_edit(self) -> None:
        if self.card:
            self._open(Edit("edit", self.card.rule.id), self.card.rule)

    def action_add(self) -> None:
        self._open(Edit("add"), None)

    def action_retire(self) -> None:
        if self.card:
            self._open(Edit("retire", self.card.rule.id), self.card.rule)

    @on(DataTable.RowSelected, "#versions")
    def _revert(self, event: DataTable.RowSelected) -> None:
        rule = self._versions[event.cursor_row].rule
        self._open(Edit("revert", rule.id, version=rule.version), rule)

    def _open(self, edit: Edit, rule: Rule | None) -> None:
        self.app.push_screen(ChangeScreen(self._editing, edit, rule), self._after_change)

    def _after_change(self, change: EditResult | None) -> None:
        self._reload(change.after.id if change and change.after else None)
        if change:
            self.notify(f"Library {change.library} is active. Press u to undo.", timeout=3)

    @on(DataTable.RowSelected, "#stored")
    def _picked(self, event: DataTable.RowSelected) -> None:
        self._switch(self._libraries[event.cursor_row].id)

    def action_undo(self) -> None:
        if list_rules(self._db).id != self.listed.id:
            self._reload()
            message = "Somebody else changed the library, so nothing was undone."
            self.notify(message, severity="warning")
        elif self.listed.parent is None:
            self.notify("There is nothing to undo.")
        else:
            self._switch(self.listed.parent)

    def _switch(self, library: int | str) -> None:
        self.notify(f"Library {switch_library(library, db=self._db)} is active.", timeout=3)
        self._reload()


class ReviewApp(App[None]):
    """The app on the database `db`. `data` is the learning data, if that has moved."""

    TITLE = "svbrd review"
    ENABLE_COMMAND_PALETTE = False
    CSS = ".title { background: $primary-muted; text-style: bold; padding: 0 1; }"

    def __init__(self, db: AnyPath = "rules.db", data: Data | None = None) -> None:
        super().__init__()
        self._editing = EditorThread(Editor(db, data))
        self._rules = RulesScreen(db, self._editing)

    def get_default_screen(self) -> Screen[None]:
        return self._rules

    def on_unmount(self) -> None:
        self._editing.close()


def _evidence(editor: Editor, rule: Rule | None) -> tuple[list[Distribution], pd.DataFrame]:
    previewer = editor.previewer()
    if rule is None:
        return [], pd.DataFrame()
    return previewer.distributions(rule), previewer.failures(rule)


def _failure_table(cases: pd.DataFrame) -> tuple[list[str], list[text.TextRow]]:
    measures = [f">{name}" for name in cases.columns[6:]]
    shown = cases.head(_FAILURES_SHOWN).itertuples(index=False)
    rows = [
        (recording, vehicle, label, f"{wrong} of {windows}", f"{t:.0f}", *map(amount, values))
        for recording, vehicle, label, windows, wrong, t, *values in shown
    ]
    return ["Recording", "Vehicle", "Truth", ">Wrong", ">At (s)", *measures], rows
