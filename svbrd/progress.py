"""How jobs report their progress and their warnings, without knowing who is watching."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from svbrd.wording import escaped

# Called with a task's name, the amount done, and the total if it is known.
Progress = Callable[[str, float, float | None], None]


def silent(task: str, done: float, total: float | None) -> None:
    """The default `Progress`: nobody is watching."""


def warn(message: str) -> None:
    """Tell the user through the `svbrd` logger, which by default writes to standard error."""
    logging.getLogger("svbrd").warning("Warning: %s", escaped(message))


@contextmanager
def working(progress: Progress, task: str) -> Iterator[None]:
    """Report a task of unknown length for as long as the block runs."""
    progress(task, 0, None)
    try:
        yield
    finally:
        progress(task, 1, 1)
