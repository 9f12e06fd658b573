"""Paths, where svbrd keeps its own files, and writing one that appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias
from uuid import uuid4

AnyPath: TypeAlias = str | os.PathLike[str]


def cache_folder(purpose: str) -> Path:
    """Under `SVBRD_CACHE`, or the user's cache."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("SVBRD_CACHE") or user_cache_path("svbrd")).resolve() / purpose


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends without an error.

    A link is followed, the file keeps its permissions, and an error names `path`.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid4().hex[:8]}{path.suffix}")
    try:
        yield scratch
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        if error.filename and scratch.name not in str(error.filename):
            raise
        why = os.strerror(abs(error.errno)) if error.errno else str(error)
        raise OSError(error.errno, why.replace(str(scratch), str(path)), str(path)) from error
    finally:
        if scratch.exists():
            scratch.unlink()
