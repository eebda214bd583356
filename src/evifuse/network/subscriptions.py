"""Keep a session's subscriptions as they are wanted, and tell a message's age by them."""

import time
from collections.abc import Iterable
from typing import Any

from evifuse.network.stamps import Stamps

_MOST_REMEMBERED = 100_000


class Subscriptions:
    """`paho` is the library's client module. Each connection begins with `start`."""

    def __init__(self, paho: Any, topics: Iterable[str]) -> None:
        self._paho, self._wanted = paho, frozenset(topics)
        self._new: set[str] = set()
        self._unwanted: list[str] = []
        self._unsubscribed: set[str] = set()
        self._stamps, self._stamping, self._catching_up = Stamps(), True, False
        self._subscribing, self._quiet = False, False

    def want(self, topics: Iterable[str]) -> None:
        """Have these from now on, and no others."""
        before, self._wanted = self._wanted, frozenset(topics)
        self._unsubscribed -= self._wanted
        self._unwanted = [topic for topic in self._unwanted if topic not in self._wanted]
        self._new |= self._wanted - before
        self.end(before)

    def end(self, topics: Iterable[str]) -> None:
        """End those of these that are not wanted."""
        if len(self._unsubscribed) > _MOST_REMEMBERED:
            self._unsubscribed.clear()
        for topic in topics:
            if topic not in self._wanted and topic not in self._unsubscribed:
                self._unsubscribed.add(topic)
                self._unwanted.append(topic)

    def start(self, client: Any, offer: Any, resumed: bool) -> None:
        """Subscribe after a login, given the broker's `offer` and whether it kept the session."""
        self._stamping = bool(getattr(offer, "SubscriptionIdentifierAvailable", True))
        self._stamps, self._catching_up, self._quiet = Stamps(), resumed, False
        self._send(client, frozenset())

    def tend(self, client: Any, settled: bool) -> None:
        """Send the changes and renewals that are due. `settled`: no acknowledgement is owed."""
        while self._unwanted:
            client.unsubscribe(self._unwanted.pop())
        due = self._stamps.due(time.time()) if self._stamping else self._catching_up
        if (due or self._new) and not self._subscribing:
            self._send(client, self._wanted - self._new)
            self._quiet = settled

    def granted(self) -> None:
        self._subscribing = False
        if self._quiet:  # Free to send for a whole round trip, the broker had nothing.
            self._catching_up = False

    def heard(self) -> None:
        self._quiet = False

    def lost(self) -> None:
        """The connection has ended, perhaps before the broker learned what is unwanted."""
        self._unsubscribed.clear()
        self._unwanted.clear()

    def history(self, message: Any) -> tuple[bool, float | None, bool]:
        """A message's `repeated`, `since` and `inherited`, as a `Delivery` has them."""
        if message.retain:
            return True, None, False
        if identifiers := getattr(message.properties, "SubscriptionIdentifier", None):
            since = self._stamps.queued_since(max(identifiers), time.time())
            earlier = since is not None and self._stamps.inherited(since)
            return bool(message.dup), since, len(identifiers) > 1 or earlier
        # From a subscription without a stamp, or a broker that keeps none.
        return bool(message.dup or self._catching_up), None, True

    def _send(self, client: Any, known: frozenset[str]) -> None:
        """Subscribe. The `known` topics are renewed without their retained messages."""
        paho = self._paho
        new, renewal = (paho.SubscribeOptions(1, retainHandling=how) for how in (0, 2))
        properties = paho.Properties(paho.PacketTypes.SUBSCRIBE)
        if self._stamping:
            properties.SubscriptionIdentifier = self._stamps.issue(time.time())
        topics = [(topic, renewal if topic in known else new) for topic in sorted(self._wanted)]
        self._new.clear()
        client.subscribe(topics, properties=properties)
        self._subscribing = True
