"""Where a command's partitions are worked on: in this process, or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from evifuse.runtime import cluster

Workers = Annotated[
    int | None,
    Option(min=1, max=256, metavar="N", help="Share Parquet or recordings among N Dask workers."),
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Share them among this Dask scheduler's workers."),
]


def is_partitioned(
    data: Sequence[Path], key: str | None, workers: int | None, scheduler: str | None
) -> bool:
    """Whether the input is Parquet that can be taken by partitions, as a cluster needs."""
    from evifuse.io.tables.parquet import is_parquet

    if len(data) == 1 and key is None and is_parquet(data[0]):
        return True
    if workers or scheduler:
        data[0].stat()  # An absent file has a better message of its own.
        raise ValueError("a cluster needs Parquet input, as one file or one folder, with no --id")
    return False


@contextmanager
def mapper(workers: int | None, scheduler: str | None) -> Iterator[cluster.Mapper]:
    """Yield a `map` that runs where the options say."""
    if workers and scheduler:
        raise BadParameter("--workers starts a cluster, so it cannot go with --scheduler")
    if not (workers or scheduler):
        yield map
        return
    with cluster.local_client(workers) if workers else cluster.remote_client(scheduler) as client:
        yield partial(cluster.map_on, client)
