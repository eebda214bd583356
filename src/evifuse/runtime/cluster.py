"""Run work on a Dask cluster as `map` would: lazily, and in order."""

import logging
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from evifuse.runtime.extras import import_extra

# `map` itself is one, and runs in this process.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_CONNECT_SECONDS = 15
_WORKER_SECONDS = 60
_SETTINGS: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Dask's low threshold hands each temporary array back to the system, to be faulted in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def local_client(workers: int) -> Iterator[Any]:
    """Start worker processes that share this machine's cores, and yield their client.

    Whoever can reach a scheduler can run code through it. So this one listens on loopback, serves
    no pages, and accepts only the holders of a TLS key that is made for the occasion.
    """
    from evifuse.runtime.threads import thread_count  # It would slow `evifuse --help`.

    distributed = import_extra("distributed", "dask", "a cluster")
    threads = str(max(thread_count() // workers, 1))
    with (
        import_extra("dask", "dask", "a cluster").config.set(_SETTINGS),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            env={"EVIFUSE_THREADS": threads, "POLARS_MAX_THREADS": threads},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def remote_client(address: str | None) -> Any:
    """A client of a running scheduler, with Dask's own settings for TLS."""
    distributed = import_extra("distributed", "dask", "a cluster")
    return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)


def map_on(client: Any, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Yield `work(item)` for each item. Few results wait at a time, however slow the caller is."""
    from distributed import KilledWorker

    client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    # Sent once, as a task: Dask can repeat a task whose worker dies, but not scattered data.
    shared = client.submit(partial(pickle.loads, pickle.dumps(work)), pure=False)
    most = 4 * max(sum(client.nthreads().values()), 1)
    running: deque[Any] = deque()
    try:
        for at, item in enumerate(items):
            running.append(client.submit(partial(_apply, item), shared, pure=False, priority=-at))
            if len(running) >= most:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except KilledWorker:
        raise OSError(
            "a partition killed every worker that tried it; do they lack memory?"
        ) from None


def _apply(item: Any, work: Callable[[Any], Any]) -> Any:
    return work(item)
