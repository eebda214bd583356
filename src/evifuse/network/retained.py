"""Keep a broker's retained messages equal to what is true now."""

from itertools import islice

from evifuse.network.connection import Connection

_MOST_UNCONFIRMED = 100  # Decisions go first. Meanwhile a later state replaces an unsent one.


class Retained:
    """The broker is the record of earlier runs, so even a lost journal leaves nothing stale."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._wanted: dict[str, bytes] = {}
        self._unsent: dict[str, None] = {}

    def set(self, topic: str, payload: bytes) -> None:
        if self._wanted.get(topic) != payload:
            self._wanted[topic], self._unsent[topic] = payload, None

    def clear(self, topic: str) -> None:
        if self._wanted.pop(topic, None) is not None:
            self._unsent[topic] = None

    def renew(self) -> None:
        """After a new login, since the broker may have lost everything."""
        self._unsent = dict.fromkeys([*self._wanted, *self._unsent])

    def found(self, topic: str, payload: bytes) -> None:
        """The broker holds this. It is replaced or cleared, unless it is right."""
        if self._wanted.get(topic) != payload:
            self._unsent[topic] = None

    def send(self) -> None:
        connection = self._connection
        if not (self._unsent and connection.ready):
            return
        room = max(_MOST_UNCONFIRMED - connection.unconfirmed, 1)
        for topic in list(islice(self._unsent, room)):
            del self._unsent[topic]
            connection.retain(topic, self._wanted.get(topic, b""))
        connection.flush()
