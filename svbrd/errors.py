"""The errors that a user can act on. The command line prints each as one message."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class SvbrdError(Exception):
    """Base of every error that svbrd raises on purpose."""


class InputError(SvbrdError):
    """A file, option or rule that cannot be used as given."""


class ModelError(SvbrdError):
    """A model server failed, or never gave a usable reply."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known word, to end a message with; empty if none is near."""
    by_lower = {name.lower(): name for name in known}
    near = get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[near[0]]}?" if near else ""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, so that their failure names the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the '{extra}' extra ({error.name} is missing). "
            f"In the svbrd folder, run: pip install '.[{extra}]'"
        ) from error
    except ImportError as error:  # a system library such as libGL is missing, or versions clash
        raise InputError(f"The installation of the '{extra}' extra is broken: {error}") from error
