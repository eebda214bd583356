"""A fusion centre on a broker: receive, decide, write to the journal, and only then acknowledge."""

import time
from collections.abc import Callable, Iterator
from math import inf
from zlib import crc32

import msgspec

from evifuse.io.recordings import payloads
from evifuse.network.connection import Connection, Delivery
from evifuse.network.journal import Journal, Posting
from evifuse.network.messages import Decision, RefusalError, check_size
from evifuse.network.protocol import Centre
from evifuse.network.topics import Topics, subscriptions_to

_TICK = 0.02  # With no traffic, how late a deadline may be noticed.
_MOST_UNCONFIRMED = 10_000
_PARTING_SECONDS = 2.0
_BACKLOG_SECONDS = 1.0  # A backlog is over when nothing has come from it for so long.


class Server:
    """`on_refusal` gets the topic of each message that changed nothing, and the reason."""

    def __init__(
        self,
        centre: Centre,
        journal: Journal,
        connection: Connection,
        topics: Topics,
        on_refusal: Callable[[str, RefusalError], None] = lambda topic, refusal: None,
    ) -> None:
        self.centre, self._journal, self._connection = centre, journal, connection
        self._topics, self._on_refusal = topics, on_refusal
        self._evidence = f"{topics.prefix}/evidence/"
        # Under a chosen client id, an earlier run may have had other subscriptions.
        self._shared_session = connection.client_id != topics.session
        self._caught_up_at = inf
        self._unseen: list[Decision] = []
        self._subscribe()

    def run(self, stopping: Callable[[], bool]) -> Iterator[list[Decision]]:
        """Yield batches of decisions, often empty, starting with any left from an earlier run.

        A batch counts as delivered only after the caller has handled it.
        """
        connection, journal = self._connection, self._journal
        yield self._post(journal.undelivered())
        while not stopping():
            unseen, self._unseen = self._unseen, []
            yield unseen or self._step()
        give_up = time.monotonic() + _PARTING_SECONDS
        while connection.ready and connection.unconfirmed and time.monotonic() < give_up:
            connection.poll(_TICK)  # Evidence is not acknowledged now, so it will come again.
        journal.delivered(connection.confirmed())
        journal.commit([])

    def hand_to(self, centre: Centre) -> None:
        """Between two batches, let the centre of a new model take over."""
        old = self.centre
        old.finish()
        self._unseen += self._post(self._journal.commit(old.decisions()))
        self._unseen += self._post(self._journal.hand_to(centre, time.time()))
        centre.accepted, centre.refused, centre.forgotten = old.accepted, old.refused, old.forgotten
        centre.numbering.lost, self.centre = old.numbering.lost, centre
        self._caught_up_at = time.monotonic() + _BACKLOG_SECONDS
        self._subscribe()

    def _subscribe(self) -> None:
        devices = self.centre.mapping.subscriptions(self._topics.entities)
        self._connection.subscribe([*self._topics.subscriptions, *devices])

    def _step(self) -> list[Decision]:
        centre, connection = self.centre, self._connection
        deliveries = connection.poll(_TICK)
        congested = connection.unconfirmed > _MOST_UNCONFIRMED
        receipts = self._receive_all(deliveries, congested)
        if self._topics.entities:  # The gaps in a sender's numbers went to other centres.
            centre.numbering.lost = 0
        behind = congested or not connection.ready or any(d.since for d in deliveries[-1:])
        if behind or time.monotonic() < self._caught_up_at:
            centre.wait(time.time())
        else:
            centre.advance(time.time())
        decisions = centre.decisions()
        # Striking off delivered decisions alone is worth a flush to disk only in a lull.
        if deliveries or decisions or not connection.unconfirmed:
            self._journal.delivered(connection.confirmed())
            self._post(self._journal.commit(decisions, receipts))
        if not congested:  # Without acknowledgements the broker pauses, and holds the backlog.
            connection.acknowledge()
        if behind or self._caught_up_at == inf:
            self._caught_up_at = time.monotonic() + _BACKLOG_SECONDS
        return decisions

    def _receive_all(self, deliveries: list[Delivery], congested: bool) -> list[int]:
        """Returns a receipt for each message that the broker might deliver again."""
        stored = set(self._journal.receipts) if any(d.repeated for d in deliveries) else ()
        receipts = []
        for delivery in deliveries:
            topic = delivery.topic
            if delivery.inherited and (
                self._shared_session or not topic.startswith(self._evidence)
            ):
                self._connection.unsubscribe(subscriptions_to(topic))
            # A broker sends a message again under the same number.
            receipt = crc32(delivery.payload, crc32(topic.encode())) << 16 | delivery.number
            try:
                if delivery.repeated and delivery.qos and receipt in stored:
                    raise RefusalError("duplicate", "the broker has delivered it again")
                if congested and not delivery.qos:
                    raise RefusalError("overloaded", "at QoS 0 the broker cannot hold it back")
                refusal = self._receive(delivery)
            except RefusalError as error:
                self.centre.refused[error.kind] += 1
                refusal = error
            if refusal:
                self._on_refusal(topic, refusal)
            elif delivery.qos:
                receipts.append(receipt)
        return receipts

    def _receive(self, delivery: Delivery) -> RefusalError | None:
        centre, topic, payload = self.centre, delivery.topic, delivery.payload
        now, repeated, since = time.time(), delivery.repeated, delivery.since
        if topic.startswith(self._evidence) or (route := centre.mapping.route(topic)) is None:
            origin = self._topics.origin(topic)
            return centre.receive(payload, now, origin=origin, repeated=repeated, since=since)
        if route.entity:
            self._topics.check_heard(route.entity)
        check_size(payload, centre.settings.max_message_bytes)
        try:
            parsed = payloads.parse(payload)
        except ValueError:
            raise RefusalError("malformed", "the payload is binary, not JSON or text") from None
        return centre.hear(topic, parsed, now, repeated=repeated, since=since)

    def _post(self, postings: list[Posting]) -> list[Decision]:
        for number, decision in postings:
            topic = self._topics.decision(str(decision.entity))
            self._connection.publish(topic, msgspec.json.encode(decision), number)
        self._connection.flush()
        return [decision for _, decision in postings]
