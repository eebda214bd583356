"""A fusion centre on a broker: receive, decide, write to the journal, and only then acknowledge."""

import time
from collections.abc import Callable, Iterator

import msgspec

from evifuse.network.centre import FusionCentre
from evifuse.network.connection import Connection, Delivery
from evifuse.network.journal import Journal, Posting
from evifuse.network.messages import Decision, RefusalError
from evifuse.network.topics import Topics, subscriptions_to

_TICK = 0.02  # With no traffic, how late a deadline may be noticed.
_MOST_UNCONFIRMED = 10_000
_PARTING_SECONDS = 2.0


class Server:
    """`on_refusal` gets the topic of each message that changed nothing, and the reason."""

    def __init__(
        self,
        centre: FusionCentre,
        journal: Journal,
        connection: Connection,
        topics: Topics,
        on_refusal: Callable[[str, RefusalError], None] = lambda topic, refusal: None,
    ) -> None:
        self._centre, self._journal, self._connection = centre, journal, connection
        self._topics, self._on_refusal = topics, on_refusal
        # Under a chosen client id, an earlier run may have had other subscriptions.
        self._shared_session = connection.client_id != topics.session

    def run(self, stopping: Callable[[], bool]) -> Iterator[list[Decision]]:
        """Yield batches of decisions, often empty, starting with any left from an earlier run.

        A batch counts as delivered only after the caller has handled it.
        """
        connection, journal = self._connection, self._journal
        yield self._post(journal.undelivered())
        while not stopping():
            yield self._step()
        give_up = time.monotonic() + _PARTING_SECONDS
        while connection.ready and connection.unconfirmed and time.monotonic() < give_up:
            connection.poll(_TICK)  # Evidence is not acknowledged now, so it will come again.
        journal.delivered(connection.confirmed())
        journal.commit([])

    def _step(self) -> list[Decision]:
        centre, connection = self._centre, self._connection
        deliveries = connection.poll(_TICK)
        congested = connection.unconfirmed > _MOST_UNCONFIRMED
        for delivery in deliveries:
            if delivery.inherited and self._shared_session:
                connection.unsubscribe(subscriptions_to(delivery.topic))
            if refusal := self._receive(delivery, congested):
                self._on_refusal(delivery.topic, refusal)
        if self._topics.entities:  # The gaps in a sender's numbers went to other centres.
            centre.numbering.lost = 0
        centre.advance(time.time())
        decisions = centre.decisions()
        # Striking off delivered decisions alone is worth a flush to disk only in a lull.
        if deliveries or decisions or not connection.unconfirmed:
            self._journal.delivered(connection.confirmed())
            self._post(self._journal.commit(decisions))
        if not congested:  # Without acknowledgements the broker pauses, and holds the backlog.
            connection.acknowledge()
        return decisions

    def _receive(self, delivery: Delivery, congested: bool) -> RefusalError | None:
        try:
            if congested and not delivery.qos:
                raise RefusalError("overloaded", "at QoS 0 the broker cannot hold it back")
            origin = self._topics.origin(delivery.topic)
        except RefusalError as refusal:
            self._centre.refused[refusal.kind] += 1
            return refusal
        return self._centre.receive(
            delivery.payload,
            time.time(),
            origin=origin,
            repeated=delivery.repeated,
            since=delivery.since,
        )

    def _post(self, postings: list[Posting]) -> list[Decision]:
        for number, decision in postings:
            topic = self._topics.decision(str(decision.entity))
            self._connection.publish(topic, msgspec.json.encode(decision), number)
        self._connection.flush()
        return [decision for _, decision in postings]
