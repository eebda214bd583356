"""Run work on blocks of rows in a thread pool that survives nesting and fork."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """`EVIFUSE_THREADS` if set, or else the number of cores that this process may use."""
    if limit := os.environ.get("EVIFUSE_THREADS"):
        if not limit.isdecimal() or int(limit) < 1:
            raise ValueError(f"EVIFUSE_THREADS must be a whole number from 1, not {limit!r}")
        return int(limit)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Pool:
    """The helper threads. Only the caller that holds `owner` gives them work."""

    def __init__(self) -> None:
        self.stand_by = np.zeros(1, dtype=np.int64)  # Whether they may wait on for `team`'s jobs.
        self.forget_threads()

    def forget_threads(self) -> None:
        self.owner = threading.Lock()
        self._executor = cache(partial(ThreadPoolExecutor, thread_name_prefix="evifuse"))

    def start(self, helpers: int, job: Callable[..., object], *arguments: Any) -> list[Future[Any]]:
        executor, started = self._executor(thread_count() - 1), []
        with suppress(RuntimeError):  # It takes no work once the main thread has ended.
            for _ in range(helpers):
                started.append(executor.submit(job, *arguments))
        return started


def run_each(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return `work(item)` for each item, in order, computed on all threads.

    One call owns the pool at a time. A nested or concurrent call runs in its own thread alone.
    """
    if len(items) < 2:
        return [work(item) for item in items]
    if (threads := thread_count()) < 2 or not pool.owner.acquire(blocking=False):
        with single_threaded_blas():
            return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    queue = list(enumerate(items))[::-1]

    def drain() -> None:
        try:
            for index, item in _pop_all(queue):
                results[index] = work(item)
        finally:
            queue.clear()  # After an error or an interrupt, the other threads stop too.

    try:
        pool.stand_by[0] = 0
        with single_threaded_blas():
            helpers = pool.start(threads - 1, drain)
            try:
                drain()
            finally:
                for helper in helpers:
                    helper.result()
    finally:
        pool.owner.release()
    return results


def run_blocks(work: Callable[[slice], Result], rows: int, block: int) -> list[Result]:
    """Return `work(slice)` for consecutive slices of at most `block` rows; at least one."""
    if rows <= block:
        return [work(slice(0, rows))]
    return run_each(work, [slice(at, min(at + block, rows)) for at in range(0, rows, block)])


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from starting threads, which compete with ours and crawl on a busy machine.

    The limit is the whole process's, so the first to come sets it and the last to go lifts it.
    """
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_threads[:] = [(blas, blas.get_num_threads()) for blas in _blas_libraries()]
            for blas, _ in _blas_threads:
                blas.set_num_threads(1)
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                for blas, threads in _blas_threads:
                    blas.set_num_threads(threads)


def _pop_all(queue: list[Item]) -> Iterator[Item]:
    while True:
        try:
            yield queue.pop()
        except IndexError:
            return


def _blas_libraries() -> Any:
    return _loaded_blas("scipy.linalg" in sys.modules)  # SciPy brings a BLAS of its own.


@cache
def _loaded_blas(with_scipy: bool) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _forget_threads() -> None:
    global _blas_lock
    _blas_lock = threading.Lock()
    pool.forget_threads()


pool, _blas_lock = _Pool(), threading.Lock()
_blas_users = 0
_blas_threads: list[tuple[Any, int]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
