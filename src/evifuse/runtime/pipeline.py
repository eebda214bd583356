"""Let the stages of a stream run at the same time."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, making the next on another thread while the caller uses this one.

    One item ahead is enough to overlap two stages, and it bounds memory. No item may be None.
    """
    source = iter(items)
    with ThreadPoolExecutor(1, thread_name_prefix="evifuse-ahead") as thread:
        coming = thread.submit(next, source, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, source, None)
            yield item
