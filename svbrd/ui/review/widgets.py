"""What the review app's screens share: safe text, tables, the charts, and the background thread."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from textual.widget import Widget
from textual.widgets import DataTable

from svbrd.editing.editor import Editor
from svbrd.errors import SvbrdError
from svbrd.rules.scoring.metrics import Distribution
from svbrd.ui.terminal.charts import Histograms
from svbrd.ui.terminal.output import table
from svbrd.ui.terminal.rule_text import TextRow
from svbrd.wording import printable

_T = TypeVar("_T")


class EditorThread:
    """Runs work on the editor in one background thread, in order, so typing never waits."""

    def __init__(self, editor: Editor) -> None:
        self._editor, self._thread = editor, ThreadPoolExecutor(1)

    async def ask(self, job: Callable[[Editor], _T]) -> _T:
        """The job's result. If the caller is cancelled before the job starts, it never runs."""
        return await asyncio.wrap_future(self._thread.submit(job, self._editor))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def error_text(error: SvbrdError) -> Text:
    """An error as red text. A parser's carets become a highlight, which survives wrapping."""
    *lines, carets = printable(str(error)).split("\n")
    if len(lines) < 2 or set(carets) - {" ", "^"}:
        return plain(str(error), "red")
    source = Text(lines[-1].ljust(len(carets)))
    source.stylize("reverse red", carets.index("^"), len(carets))
    return Text("\n").join([Text("\n".join(lines[:-1]), "red"), source])


def compact_table(headers: Sequence[str], rows: Iterable[TextRow]) -> Table:
    made = table(*headers, rows=([*map(plain, row)] for row in rows))
    made.box, made.padding, made.show_header = None, (0, 1, 0, 0), any(headers)
    return made


class Listing(DataTable[Text]):
    """A table that fits its width: the long columns share what the short ones leave."""

    def __init__(self, id: str, wrap: bool = False) -> None:
        super().__init__(id=id, cursor_type="row")
        self._wrap, self._headers, self._shown = wrap, list[str](), list[TextRow]()

    def fill(self, headers: Sequence[str], rows: Iterable[TextRow], cursor: int = 0) -> None:
        self._headers, self._shown = list(headers), list(rows)
        self.clear(columns=True)
        widths = self._widths()
        for header, width in zip(headers, widths, strict=True):
            self.add_column(self._cell(header.lstrip(">"), header, width, False), width=width)
        for row in self._shown:
            cells = (self._cell(*c, self._wrap) for c in zip(row, headers, widths, strict=True))
            self.add_row(*cells, height=None if self._wrap else 1)
        self.move_cursor(row=cursor)

    def on_resize(self) -> None:
        if [column.width for column in self.ordered_columns] != self._widths():
            self.fill(self._headers, self._shown, self.cursor_row)

    def _widths(self) -> list[int]:
        names = [header.lstrip(">") for header in self._headers]
        wanted = [max(map(len, column)) for column in zip(names, *self._shown, strict=True)]
        room = (self.size.width or self.app.size.width) - 2 * len(wanted) - 2
        cap = max(wanted, default=0)
        while cap > 8 and sum(min(width, cap) for width in wanted) > room:
            cap -= 1
        return [min(width, cap) for width in wanted]

    @staticmethod
    def _cell(text: str, header: str, width: int, wrap: bool) -> Text:
        if not wrap and len(text) > width and " " not in text:
            text = "…" + text[1 - width :]  # names differ at their end
        cell = plain(text if wrap else text.replace("\n", " "))
        if not wrap:
            cell.truncate(width, overflow="ellipsis")
        cell.justify = "right" if header.startswith(">") else "left"
        return cell


class Charts(Widget):
    """Histograms that take the room they are given."""

    DEFAULT_CSS = "Charts { height: 1fr; }"
    distributions: Sequence[Distribution] = ()
    notice = Text("Reading the learning data...", "dim")

    def show(self, distributions: Sequence[Distribution] = (), notice: Text | None = None) -> None:
        self.distributions, self.notice = distributions, notice or Text()
        self.refresh()

    def render(self) -> RenderableType:
        if not self.distributions:
            return self.notice
        return Histograms(self.distributions, self.size.height)
