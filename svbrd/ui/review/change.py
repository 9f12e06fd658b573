"""The review app's screen for one change, with figures that follow the typing."""

from dataclasses import replace
from typing import ClassVar

from rich.console import Group
from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.events import Key
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer, Input, Label, Static, TextArea

from svbrd.editing.editor import Edit, Editor, EditResult
from svbrd.errors import SvbrdError
from svbrd.rules.language.tree import number_text
from svbrd.rules.rule import Rule
from svbrd.rules.scoring.metrics import Distribution
from svbrd.ui.review.widgets import Charts, EditorThread, compact_table, error_text, plain
from svbrd.ui.terminal import rule_text as text
from svbrd.wording import printable

_FLIPS_SHOWN = 50
_SAVE = Binding("enter", "screen.save", "Save")
_IN_TURN = {
    "backspace": "delete_left",
    "delete": "delete_right",
    "left": "cursor_left",
    "right": "cursor_right",
    "enter": _SAVE.action,
}


async def _in_turn(field: Widget, event: Key) -> None:
    """Run an editing key's action at once. Textual would queue it behind letters that arrive with
    it, as over a slow link, so that backspace then 9 would delete the 9."""
    if event.key in _IN_TURN:
        event.prevent_default().stop()
        await field.run_action(_IN_TURN[event.key])


class _Area(TextArea):
    on_key = _in_turn


class _Line(Input):
    BINDINGS: ClassVar[list[BindingType]] = [_SAVE]  # or Input's own would hide it from the footer
    on_key = _in_turn


class ChangeScreen(Screen[EditResult | None]):
    """Adding, editing, retiring or reverting. Nothing is stored until Enter."""

    DEFAULT_CSS = """
    ChangeScreen .field { height: auto; }
    ChangeScreen Label { width: 12; padding-left: 1; color: $text-accent; }
    ChangeScreen TextArea { height: auto; max-height: 4; width: 1fr; }
    ChangeScreen Input { width: 1fr; margin-left: 1; }
    ChangeScreen #favours { width: 12; }
    ChangeScreen #status { height: 5; padding: 0 1; border-top: solid $panel; }
    ChangeScreen #results { height: 1fr; padding: 0 1; }
    ChangeScreen #numbers { width: 42%; min-width: 43; scrollbar-size-vertical: 1; }
    ChangeScreen Charts { padding-left: 1; width: 1fr; }
    ChangeScreen .stale { opacity: 45%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        _SAVE,
        Binding("escape", "dismiss", "Cancel", priority=True),
        Binding("tab", "app.focus_next", "Next field", priority=True),
    ]

    def __init__(self, editing: EditorThread, edit: Edit, rule: Rule | None) -> None:
        super().__init__()
        self._editing, self._edit, self._rule, self._saving = editing, edit, rule, False
        self._typed = edit.action in ("add", "edit")
        self._shown = {
            "rule": (rule.name if rule.thresholds else rule.expression) if rule else "",
            "thresholds": ", ".join(map(number_text, rule.thresholds if rule else ())),
            **{name: getattr(rule, name, None) or "" for name in ("context", "favours")},
        }
        self.change: EditResult | None = None  # what the screen shows
        # Held, not looked up: an answer may come while the screen is being taken down.
        self._status, self._figures, self._charts = Static(id="status"), Static(), Charts()
        self._results = Horizontal(id="results")

    def compose(self) -> ComposeResult:
        rule, edit = self._rule, self._edit
        target = f" to version {edit.version}" if edit.action == "revert" else ""
        title = f"{edit.action.capitalize()} {rule.id if rule else 'a rule'}{target}"
        yield Static(plain(title), classes="title")
        if self._typed:
            with Horizontal(classes="field"):
                yield Label("Rule")
                yield _Area(
                    self._shown["rule"],
                    id="condition",
                    compact=True,
                    highlight_cursor_line=False,
                    placeholder="a behaviour's name, or a condition such as: std(jerk) < 0.8",
                )
            with Horizontal(classes="field"):
                yield Label("Thresholds")
                yield _input("thresholds", self._shown["thresholds"], "from data")
                yield Label("Context")
                yield _input("context", self._shown["context"], "none: everywhere")
        elif rule:
            yield Static(plain(f" {text.brief(rule)}"))
        with Horizontal(classes="field"):
            if self._typed:
                yield Label("Favours")
                yield _input("favours", self._shown["favours"], "from data")
            yield Label("Reason")
            yield _input("reason", "", "kept in the history")
        yield self._status
        with self._results:
            with VerticalScroll(id="numbers"):
                yield self._figures
            yield self._charts
        yield Footer()

    def on_mount(self) -> None:
        for area in self.query(TextArea):
            area.move_cursor(area.document.end)
        if self._typed and self._shown["thresholds"]:
            self.query_one("#thresholds").focus()
        self._preview(self._edit)

    def _asked(self) -> Edit:
        """The edit, with only the fields that were touched: another person may change the rest."""
        if not self._typed:
            return self._edit
        fields = {field.id: field.value for field in self.query(Input)}
        fields["rule"] = self.query_one(TextArea).text
        rule, thresholds, context, favours = (
            None if fields[name] == shown else fields[name] for name, shown in self._shown.items()
        )
        asked = replace(self._edit, thresholds=thresholds, context=context, favours=favours)
        # Every condition calls a function, and no name does.
        if "(" in (rule or ""):
            return replace(asked, condition=rule)
        return replace(asked, behaviour=rule)

    @on(TextArea.Changed)
    @on(Input.Changed, "#thresholds, #context, #favours")
    def _changed(self) -> None:
        if self.is_active and not self._saving:
            self._preview(self._asked())

    @work(exclusive=True, group="preview")
    async def _preview(self, asked: Edit) -> None:
        if asked == Edit("add"):
            hint = "Type a behaviour or a condition, and its figures follow."
            self._say(plain(hint, "dim"), stale=True)
            self._charts.show()
            return
        if self.change is None:
            self._say(plain("Measuring...", "dim"))
        try:
            self._show(*await self._editing.ask(lambda editor: _tried(editor, asked)))
        except SvbrdError as error:
            self._say(error_text(error), stale=True)
            if not self._charts.distributions:
                self._charts.show()

    def _say(self, message: Text, stale: bool = False) -> None:
        self._status.update(message)
        self._results.set_class(stale, "stale")

    def _show(self, change: EditResult, distributions: list[Distribution]) -> None:
        lines, effect = [plain(change.entry.scale, "cyan")] if change.entry else [], change.effect
        if effect:
            if effect.after:
                style = "yellow" if effect.after.problems else "green"
                lines.append(plain(f"Verified: {text.verdict(effect.after)}.", style))
            lines.append(plain(text.flip_summary(effect)))
            flips = [text.flip_row(flip) for flip in effect.flips[:_FLIPS_SHOWN]]
            rows = [(f"{row[0]} {row[1]}", *row[2:5]) for row in flips]
            figures = Group(
                compact_table(text.FIGURE_COLUMNS, text.effect_rows(effect)),
                plain(text.AS_TYPED + "\n", "dim"),
                compact_table(("Flips", *text.FLIP_COLUMNS[2:5]), rows) if rows else "",
            )
            self._figures.update(figures)
        self._say(Text("\n").join([*lines, plain(" ".join(change.notes))]))
        self._charts.show(distributions)
        self.change = change

    def action_save(self) -> None:
        if not self._saving:
            self._saving = True
            self._save(self._asked(), self.query_one("#reason", Input).value)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (self._saving and action == "dismiss")  # it is too late to cancel

    @work(group="save")
    async def _save(self, asked: Edit, reason: str) -> None:
        try:
            self.dismiss(await self._editing.ask(lambda editor: editor.save(asked, reason)))
        except SvbrdError as error:
            self._saving = False
            self._say(error_text(error), stale=True)


def _input(name: str, value: str, placeholder: str) -> Input:
    return _Line(printable(value), placeholder, id=name, compact=True, select_on_focus=False)


def _tried(editor: Editor, asked: Edit) -> tuple[EditResult, list[Distribution]]:
    change = editor.preview(asked)
    rule = change.after or change.before
    return change, editor.previewer().distributions(rule) if rule and change.effect else []
