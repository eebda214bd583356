"""Run work on blocks of rows in a thread pool that survives nesting and fork."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, TypeVar

from joblib import cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """`EVIFUSE_THREADS` if set, or else the cores that this process may use.

    Those are limited by its affinity, a container's quota and `OMP_NUM_THREADS`, which is also how
    joblib tells each worker process its share.
    """
    if limit := os.environ.get("EVIFUSE_THREADS"):
        if not limit.isdecimal() or int(limit) < 1:
            raise ValueError(f"EVIFUSE_THREADS must be a whole number from 1, not {limit!r}")
        return int(limit)
    # OpenMP takes a list, with a number for each level of nesting, and ignores nonsense.
    share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(share), _cores()) if share.isdecimal() and int(share) else _cores()


@cache
def _cores() -> int:
    return int(cpu_count())


class _Pool:
    """The helper threads, which work for one call at a time."""

    def __init__(self) -> None:
        self.forget_threads()

    def forget_threads(self) -> None:
        self._claims: dict[str, object] = {}
        self._executor = cache(partial(ThreadPoolExecutor, thread_name_prefix="evifuse"))

    def own(self, work: Callable[..., Result], *arguments: Any) -> Result | None:
        """Return `work(*arguments)`, which may `start` helpers; or None if the pool is in use."""
        # An interrupt could come between taking a lock and noting that it must be released.
        claims, mine = self._claims, object()
        try:
            return work(*arguments) if claims.setdefault("owner", mine) is mine else None
        finally:
            if "owner" in claims and claims["owner"] is mine:
                del claims["owner"]

    def start(self, jobs: Iterable[Callable[[], object]]) -> list[Future[Any]]:
        """Give each job to a helper."""
        executor, started = self._executor(max(thread_count() - 1, 1)), []
        with suppress(RuntimeError):  # It takes no work once the main thread has ended.
            for job in jobs:
                started.append(executor.submit(job))
        return started


def run_each(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return `work(item)` for each item, in order, computed on all threads.

    One call owns the pool at a time. A nested or concurrent call runs in its own thread alone.
    """
    if len(items) < 2:
        return [work(item) for item in items]
    with single_threaded_blas():
        threads = thread_count()
        shared = pool.own(_share, work, items, threads) if threads > 1 else None
        return [work(item) for item in items] if shared is None else shared


def _share(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    results: list[Any] = [None] * len(items)
    queue = list(enumerate(items))[::-1]

    def drain() -> None:
        try:
            for index, item in _pop_all(queue):
                results[index] = work(item)
        finally:
            queue.clear()  # After an error or an interrupt, the other threads stop too.

    helpers = pool.start([with_settings(drain)] * (threads - 1))
    try:
        drain()
    finally:
        for helper in helpers:
            helper.result()
    return results


def run_blocks(work: Callable[[slice], Result], rows: int, block: int) -> list[Result]:
    """Return `work(slice)` for consecutive slices of at most `block` rows; at least one."""
    if rows <= block:
        return [work(slice(0, rows))]
    return run_each(work, [slice(at, min(at + block, rows)) for at in range(0, rows, block)])


def even_block(rows: int, most: int) -> int:
    """A block of at most `most` rows with which the threads finish together.

    It stays above a quarter of that, since each block also has a fixed cost.
    """
    threads = thread_count()
    count = max(min(-(-rows // (most * threads)) * threads, 4 * rows // most), 1)
    return -(-rows // count)


def ahead(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, making the next on another thread while the caller uses this one.

    One item ahead is enough to overlap two stages, and it bounds memory. No item may be None.
    """
    rest = iter(items)
    with ThreadPoolExecutor(1, thread_name_prefix="evifuse-ahead") as thread:
        coming = thread.submit(next, rest, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, rest, None)
            yield item


def with_settings(work: Callable[..., Result]) -> Callable[..., Result]:
    """`work`, under this thread's `sklearn.set_config` wherever it runs."""
    if "sklearn" not in sys.modules:  # Then nothing was set, and importing it is slow.
        return work
    from sklearn import get_config

    return partial(_run_configured, get_config(), work)


def _run_configured(config: dict[str, Any], work: Callable[..., Result], *arguments: Any) -> Result:
    from sklearn import config_context

    with config_context(**config):
        return work(*arguments)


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
                _set_threads(blas, 1)
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                for blas, threads in _blas_threads:
                    _set_threads(blas, threads)


def _set_threads(blas: Any, threads: int) -> None:
    from threadpoolctl import OpenBLASController

    # OpenBLAS heeds only the thread that controls it, and the last to go may not be the first.
    OpenBLASController.clear_controlling_thread(force=True)
    blas.set_num_threads(threads)
    OpenBLASController.clear_controlling_thread()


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


pool, _blas_lock = _Pool(), threading.Lock()
_blas_users = 0
_blas_threads: list[tuple[Any, int]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.forget_threads)
    # OpenBLAS stops its threads at a fork, and may hang if their number is being set just then.
    os.register_at_fork(
        before=_blas_lock.acquire,
        after_in_parent=_blas_lock.release,
        after_in_child=_blas_lock.release,
    )
