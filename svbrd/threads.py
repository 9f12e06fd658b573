"""A threaded `map`. Threads are enough, as NumPy and Arrow release the interpreter's lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def map_ahead(
    work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int, ahead: int
) -> Iterator[_Result]:
    """`map`, in order, with at most `ahead` results waiting. A single item needs no thread."""
    items = iter(items)
    opening = deque(islice(items, 2))
    if len(opening) < 2:
        yield from map(work, opening)
        return
    pending: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in chain((opening.popleft() for _ in range(2)), items):
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
