"""Send a node's messages to the broker, and see that each one is acknowledged."""

import time
from collections.abc import Callable, Iterable
from queue import Empty, Queue
from threading import Thread

from evifuse.network.connection import WINDOW, BrokerError, Connection

_PARTING_SECONDS = 5.0
# Topics and their payloads.
Batch = list[tuple[str, bytes]]


def publish_all(
    connection: Connection, batches: Iterable[Batch], stopping: Callable[[], bool]
) -> int:
    """Publish each batch as it comes, through any outage. Returns how many were acknowledged.

    While the broker is behind or away, `batches` is not read, so memory stays bounded.
    """
    # Waiting for input must not keep the connection from its acknowledgements and pings.
    ready: Queue[Batch | Exception | None] = Queue(1)
    Thread(target=_read_ahead, args=(batches, ready), daemon=True).start()
    sent, failure, more, give_up = 0, None, True, None
    while more or connection.unconfirmed:
        if give_up is None and stopping():
            give_up = time.monotonic() + _PARTING_SECONDS
        if give_up is not None and time.monotonic() > give_up:
            raise BrokerError(
                f"stopped before the broker acknowledged {connection.unconfirmed:,} messages"
            )
        busy, pause = connection.unconfirmed or not connection.ready, 0.005
        if more and connection.unconfirmed < WINDOW:
            try:
                item = ready.get(timeout=0 if busy else 0.2)
            except Empty:
                item = []
            if isinstance(item, list):
                for topic, payload in item:
                    connection.publish(topic, payload)
                more, pause = give_up is None, pause if busy and not item else 0
            else:
                failure, more = item, False
        connection.poll(pause)
        sent += len(connection.confirmed())
    if failure is not None:
        raise failure
    return sent


def _read_ahead(batches: Iterable[Batch], ready: Queue[Batch | Exception | None]) -> None:
    try:
        for batch in batches:
            ready.put(batch)
    except Exception as error:  # The main thread raises it, once all before it is delivered.
        ready.put(error)
    else:
        ready.put(None)
