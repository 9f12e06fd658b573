"""The terminal: results on standard output, progress and errors on standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from typer import confirm

from svbrd.progress import Progress
from svbrd.wording import CONTROL, TextTable

if TYPE_CHECKING:
    from svbrd.agent.llm.model_judge import CallEstimate

_CONTROL = re.compile(CONTROL)
_LARGE_BATCH = 100  # calls


class _PlainConsole(Console):
    """Shows strings as they are: no markup, and no escape code reaches the terminal."""

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(_CONTROL.sub("\ufffd", text), **options)


out = _PlainConsole(markup=False, highlight=False, emoji=False)
err = _PlainConsole(markup=False, highlight=False, emoji=False, stderr=True)


def fail(message: str) -> None:
    err.print(f"Error: {message}", style="red", soft_wrap=True)


def print_json(value: object) -> None:
    """The whole of standard output under `--json`. A missing number must be None, not NaN."""
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value), indent=2, allow_nan=False))


def table(
    *headers: str, title: str | None = None, rows: Iterable[Sequence[str | Text]] = ()
) -> Table:
    """A table in the house style. A header that starts with `>` is aligned right."""
    columns = [
        Column(h.lstrip(">"), justify="right" if h.startswith(">") else "left", overflow="fold")
        for h in headers
    ]
    made = Table(*columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        made.add_row(*row)
    return made


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A `Progress` that draws a bar with the time left for each unfinished task."""
    from rich import progress as bars

    tasks: dict[str, bars.TaskID] = {}
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=err,
        transient=True,
        redirect_stdout=False,
        disable=not err.is_terminal,
    ) as display:

        def report(task: str, done: float, total: float | None) -> None:
            if task not in tasks:
                tasks[task] = display.add_task(_CONTROL.sub("\ufffd", task), total=total)
            unfinished = total is None or done < total
            display.update(tasks[task], completed=done, total=total, visible=unfinished)

        yield report


@contextmanager
def pausing_bars(ask: bool) -> Iterator[tuple[Progress, Callable[["CallEstimate"], None]]]:
    """A `Progress`, and a function that shows an estimate with no bar drawn over it."""
    with ExitStack() as screen:
        bars = [screen.enter_context(progress_bars())]

        def announce(estimate: "CallEstimate") -> None:
            screen.close()
            _show_estimate(estimate, ask)
            bars.append(screen.enter_context(progress_bars()))

        yield lambda *state: bars[-1](*state), announce


def _show_estimate(estimate: "CallEstimate", ask: bool) -> None:
    """With `ask`, a person at a terminal has to agree to a large batch."""
    cached = f" {estimate.cached:,} more were answered before." if estimate.cached else ""
    err.print(
        f"To ask {estimate.model} at {estimate.server}: {estimate.calls:,} calls, "
        f"about {estimate.tokens:,} tokens.{cached}",
        soft_wrap=True,
    )
    if ask and estimate.calls > _LARGE_BATCH and sys.stdin.isatty() and err.is_terminal:
        confirm("Go on?", abort=True, err=True)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table whose short columns keep their width, so that only long texts wrap."""
    rows = list(rows)
    shown = table(*headers, rows=rows)
    for position, column in enumerate(shown.columns):
        column.no_wrap = all(len(row[position]) <= 10 for row in rows)
    shown.collapse_padding = True
    out.print(shown)


def show_text_table(text: TextTable, lines: Sequence[str] = ()) -> None:
    """Print a table with its title and caption, then some `lines`."""
    shown = table(*text.headers, rows=text.rows)
    if out.measure(shown).maximum >= out.width:  # rather tight than with figures broken in two
        shown.padding, shown.show_edge = 0, False
    out.print(f"\n{text.title}", style="bold")
    out.print(shown)
    if text.caption:
        out.print(text.caption, style="dim")
    for line in lines:
        out.print(line)


def log_progress(task: str, done: float, total: float | None) -> None:
    """Progress for a log file, where no bar can be drawn: a line at each tenth of a task."""
    if total and total > 10 and done and 10 * done // total > 10 * (done - 1) // total:
        err.print(f"{task}: {done / total:.0%}")
