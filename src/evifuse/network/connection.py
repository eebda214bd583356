"""An MQTT 5 connection that mends itself.

It starts no thread. paho runs only inside `poll`, so an exception in a callback reaches the caller.
"""

import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from evifuse.network.broker import Broker
from evifuse.runtime.extras import import_extra

WINDOW = 4096  # Unacknowledged messages in each direction.
_BATCH = WINDOW // 2  # So that the broker refills one half while the other is handled.
_SESSION_SECONDS = 7 * 24 * 3600
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_NO_SUBSCRIBERS, _TAKEN_OVER = 0x10, 0x8E
_PASSING_TROUBLES = (0x88, 0x89, 0x97, 0x9F)  # Unavailable, busy, over quota, connecting too often.


class BrokerError(ValueError):
    """The broker refused something that trying again would not mend."""


class Session(NamedTuple):
    """What the broker is to keep for a subscriber while it is away."""

    client_id: str
    subscriptions: Sequence[str]
    longest_payload: int


class Delivery(NamedTuple):
    """`repeated` means that the broker stored it, so its arrival does not tell its age."""

    topic: str
    payload: bytes
    repeated: bool
    qos: int


class _Parcel(NamedTuple):
    topic: str
    payload: bytes
    number: int


class Connection:
    """Publishes at QoS 1 and, given a `session`, subscribes. `notify` hears of outages.

    Attributes
    ----------
    ready : bool
        Whether it is logged in and subscribed.
    unheard : int
        Messages that the broker took but, having no subscriber for them, passed to nobody.
    """

    def __init__(
        self, broker: Broker, notify: Callable[[str], None], session: Session | None = None
    ) -> None:
        self._paho = import_extra("paho.mqtt.client", "mqtt", "MQTT")
        self.broker, self._notify, self._session = broker, notify, session
        self.ready, self.unheard = False, 0
        self._client: Any = None
        self._was_ready, self._trouble = False, ""
        self._retry_at, self._pause = 0.0, _FIRST_PAUSE
        self._waiting: deque[_Parcel] = deque()
        self._in_flight: dict[int, _Parcel] = {}
        self._window = WINDOW
        self._confirmed: list[int] = []
        self._inbox: list[Delivery] = []
        self._owed: list[tuple[int, int]] = []
        self._packets, self._catching_up = 0, False

    @property
    def unconfirmed(self) -> int:
        """How many published messages the broker has yet to acknowledge."""
        return len(self._waiting) + len(self._in_flight)

    def publish(self, topic: str, payload: bytes, number: int = 0) -> None:
        """Queue a message. It is sent, again if need be, until the broker acknowledges it."""
        self._waiting.append(_Parcel(topic, payload, number))

    def confirmed(self) -> list[int]:
        """The numbers of the messages that the broker has acknowledged since the last call."""
        numbers, self._confirmed = self._confirmed, []
        return numbers

    def poll(self, timeout: float) -> list[Delivery]:
        """Send what is queued, wait up to `timeout` for traffic, and return what has arrived."""
        if self._client is None and time.monotonic() >= self._retry_at:
            self._connect()
        if self._client is None:
            time.sleep(timeout)
        elif not self._exchange(timeout):
            self._drop(
                "the connection was lost"
                if self.ready
                else "it hung up before the login; it may need TLS, a client certificate or MQTT 5"
            )
        inbox, self._inbox = self._inbox, []
        return inbox

    def acknowledge(self) -> None:
        """Let the broker forget all that `poll` has returned."""
        owed, self._owed = self._owed, []
        for mid, qos in owed:
            self._client.ack(mid, qos)

    def flush(self) -> None:
        """Send what is queued now, as far as the broker's window allows."""
        while self.ready and self._waiting and len(self._in_flight) < self._window:
            parcel = self._waiting.popleft()
            self._in_flight[self._client.publish(parcel.topic, parcel.payload, 1).mid] = parcel

    def close(self) -> None:
        if self._client is not None:
            self._client.disconnect()
        self._forget_client()

    def _connect(self) -> None:
        # Each connection has a new client, so no message id can outlive its connection.
        paho, broker, session = self._paho, self.broker, self._session
        client = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            session.client_id if session else "",
            protocol=paho.MQTTv5,
            manual_ack=True,
        )
        client.max_inflight_messages = 0  # `flush` keeps to the broker's own limit.
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_publish = self._on_message, self._on_publish
        client.on_disconnect = self._on_disconnect
        if broker.username is not None:
            client.username_pw_set(broker.username, broker.password)
        if broker.tls is not None:
            client.tls_set_context(broker.tls)
        properties = paho.Properties(paho.PacketTypes.CONNECT)
        if session:
            properties.SessionExpiryInterval, properties.ReceiveMaximum = _SESSION_SECONDS, WINDOW
        try:
            client.connect(
                broker.host, broker.port, 30, clean_start=not session, properties=properties
            )
        except OSError as error:
            if isinstance(error, ssl.SSLError) and not self._was_ready:
                raise BrokerError(f"TLS with the broker at {broker} failed: {error}") from error
            self._drop(error.strerror or str(error))
            return
        self._client, self._catching_up = client, True
        if link := client.socket():
            # Nagle's algorithm would hold a decision back until earlier packets are acknowledged.
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _exchange(self, timeout: float) -> bool:
        """One turn of writing and reading. Returns whether the connection still stands."""
        client = self._client
        self.flush()
        if (link := client.socket()) is None:
            return False
        if not (self.broker.tls and link.pending()):
            select.select([link], [link] if client.want_write() else [], [], timeout)
        for _ in range(_BATCH):
            before = self._packets
            if client.loop_read():
                return False
            self.flush()
            if self._packets == before or len(self._inbox) >= _BATCH:
                break
        if self.ready and not (self._inbox or self._owed):
            self._catching_up = False
        return not (client.loop_write() or client.loop_misc())

    def _drop(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._notify(f"No broker at {self.broker}: {trouble}. Trying again.")
        self._trouble, self._retry_at = trouble, time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        self._forget_client()

    def _forget_client(self) -> None:
        if self._client is not None and (link := self._client.socket()):
            link.close()
        self._client, self.ready = None, False
        self._waiting.extendleft(reversed(self._in_flight.values()))
        self._in_flight.clear()
        self._owed.clear()

    def _on_connect(self, client: Any, _data: Any, _flags: Any, reason: Any, offer: Any) -> None:
        if reason.value in _PASSING_TROUBLES:
            return
        self._check([reason], "the login")
        self._window = min(getattr(offer, "ReceiveMaximum", WINDOW), WINDOW)
        if self._session:
            client.subscribe([(topic, 1) for topic in self._session.subscriptions])
        else:
            self._become_ready()

    def _on_subscribe(self, _client: Any, _data: Any, _mid: int, reasons: Any, _: Any) -> None:
        self._check(reasons, "the subscription")
        if any(reason.value == 0 for reason in reasons):
            raise BrokerError(f"the broker at {self.broker} grants only QoS 0, which loses data")
        # The session's backlog comes ahead of this answer, unless it overflows the window.
        self._catching_up = len(self._owed) >= _BATCH
        self._become_ready()

    def _become_ready(self) -> None:
        self.ready = self._was_ready = True
        self._trouble, self._pause = "", _FIRST_PAUSE
        self._notify(f"Connected to {self.broker}.")

    def _on_message(self, _client: Any, _data: Any, message: Any) -> None:
        self._packets += 1
        if message.qos:
            self._owed.append((message.mid, message.qos))
        if self._session:
            payload = message.payload[: self._session.longest_payload + 1]
            repeated = bool(message.retain or message.dup or self._catching_up)
            self._inbox.append(Delivery(message.topic, payload, repeated, message.qos))

    def _on_publish(self, client: Any, _data: Any, mid: int, reason: Any, _: Any) -> None:
        self._packets += 1
        if reason.value in _PASSING_TROUBLES:
            client.disconnect()  # The message stays in flight, so it is sent again.
            return
        if reason.is_failure:
            self._check([reason], f"a message on {self._in_flight[mid].topic}")
        self.unheard += reason.value == _NO_SUBSCRIBERS
        self._confirmed.append(self._in_flight.pop(mid).number)

    def _on_disconnect(self, _client: Any, _data: Any, _flags: Any, reason: Any, _: Any) -> None:
        if reason.value == _TAKEN_OVER:
            raise BrokerError("another centre took over this session; give each its --client-id")

    def _check(self, reasons: Iterable[Any], what: str) -> None:
        for reason in reasons:
            if reason.is_failure:
                raise BrokerError(f"the broker at {self.broker} refused {what}: {reason}")
