"""An MQTT 5 connection that mends itself.

It starts no thread. paho runs only inside `poll`, so an exception in a callback reaches the caller.
"""

import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import Any, NamedTuple

from evifuse.network.broker import Broker
from evifuse.network.rivalry import Rivalry
from evifuse.network.subscriptions import Subscriptions
from evifuse.runtime.extras import import_extra

WINDOW = 4096  # Unacknowledged messages in each direction.
_BATCH = WINDOW // 2  # So that the broker refills one half while the other is handled.
_SESSION_SECONDS = 7 * 24 * 3600
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_SHORT_LIFE = 10.0  # Seconds. A rival for the session would be back sooner.
_NO_SUBSCRIBERS, _TAKEN_OVER = 0x10, 0x8E
_WITH_WILL, _NO_RETAINING = 0x04, 0x9A
_PASSING_TROUBLES = (0x88, 0x89, 0x97, 0x9F)  # Unavailable, busy, over quota, connecting too often.
# Reasons to disconnect that say the packet was bad, forbidden or unsupported, or the server moved.
_LASTING_TROUBLES = bytes.fromhex("81 82 87 8C 8F 90 94 95 99 9A 9B 9D 9E A1 A2")
_HANG_UPS = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)
_RIVAL = "another centre took over this session; give each its own --client-id"


class BrokerError(ValueError):
    """The broker refused something that trying again would not mend."""


class Session(NamedTuple):
    """What the broker is to keep for a subscriber while it is away."""

    client_id: str
    subscriptions: Sequence[str]
    longest_payload: int


class Delivery(NamedTuple):
    """A message from the broker.

    Attributes
    ----------
    repeated : bool
        Whether it may have come before, so that its arrival does not tell its age.
    since : float or None
        If it waited in the broker, the earliest that it can have got there, where that is known.
    inherited : bool
        Whether it may have come by a subscription from before this connection.
    number : int
        The broker's number for it, which is the same if it comes again.
    """

    topic: str
    payload: bytes
    qos: int
    repeated: bool
    since: float | None
    inherited: bool
    number: int = 0


class _Parcel(NamedTuple):
    topic: str
    payload: bytes
    number: int
    retain: bool = False


class Connection:
    """Publishes at QoS 1 and, given a `session`, subscribes. `notify` hears of outages.

    Attributes
    ----------
    ready : bool
        Whether it is logged in and subscribed.
    unheard : int
        Messages that the broker took but, having no subscriber for them, passed to nobody.
    oversized : int
        Messages that a subscriber gave up, because they exceed the broker's largest packet.
    presence : str or None
        A topic that says ``online`` while it is connected, and by its last will ``offline``.
    watched : tuple of str
        The beginnings of topics whose retained messages `found` gives after each login.
    logins : int
        How often it has become ready.
    """

    def __init__(
        self, broker: Broker, notify: Callable[[str], None], session: Session | None = None
    ) -> None:
        self._paho = import_extra("paho.mqtt.client", "mqtt", "MQTT")
        self.broker, self._notify, self._session = broker, notify, session
        self.client_id = session.client_id if session else ""
        self.ready, self.unheard, self.oversized = False, 0, 0
        self._client: Any = None
        self._was_ready, self._trouble, self._farewell = False, "", ""
        self._retry_at, self._pause = 0.0, _FIRST_PAUSE
        self._waiting: deque[_Parcel] = deque()
        self._in_flight: dict[int, _Parcel] = {}
        self._window, self._largest = WINDOW, inf
        self._confirmed: list[int] = []
        self._inbox: list[Delivery] = []
        self._owed: list[tuple[int, int]] = []
        self._packets = 0
        self._subscriptions = Subscriptions(self._paho, session.subscriptions if session else ())
        self._rivalry, self._ready_at, self._cut_short = Rivalry(), 0.0, False
        self.presence: str | None = None
        self.watched: tuple[str, ...] = ()
        self.logins, self._watching = 0, 0
        self._found: list[tuple[str, bytes]] = []
        self._can_retain, self._complained = True, False
        self._forbidden: tuple[str, ...] = ()

    @property
    def unconfirmed(self) -> int:
        """How many published messages the broker has yet to acknowledge."""
        return len(self._waiting) + len(self._in_flight)

    def publish(self, topic: str, payload: bytes, number: int = 0) -> None:
        """Queue a message. It is sent, again if need be, until the broker acknowledges it."""
        self._waiting.append(_Parcel(topic, payload, number))

    def retain(self, topic: str, payload: bytes) -> None:
        """Queue a retained message. A broker may refuse it, and the decisions still go on."""
        if self._can_retain:
            self._waiting.append(_Parcel(topic, payload, 0, retain=True))

    def found(self) -> list[tuple[str, bytes]]:
        """The `watched` topics and their retained payloads that have come since the last call."""
        found, self._found = self._found, []
        return found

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
                self._farewell
                or (
                    "the connection was lost"
                    if self.ready
                    else "it hung up before the login; "
                    "it may need TLS, a client certificate or MQTT 5"
                )
            )
        inbox, self._inbox = self._inbox, []
        return inbox

    def acknowledge(self) -> None:
        """Let the broker forget all that `poll` has returned."""
        owed, self._owed = self._owed, []
        for mid, qos in owed:
            self._client.ack(mid, qos)

    def subscribe(self, subscriptions: Iterable[str]) -> None:
        """Have these subscriptions from now on, in place of the session's."""
        self._subscriptions.want(subscriptions)

    def unsubscribe(self, subscriptions: Iterable[str]) -> None:
        """End those of these subscriptions that the session has and is not meant to have."""
        self._subscriptions.end(subscriptions)

    def flush(self) -> None:
        """Send what is queued now, as far as the broker's window allows."""
        while self.ready and self._waiting and len(self._in_flight) < self._window:
            parcel = self._waiting.popleft()
            if parcel.retain and parcel.topic.startswith(self._forbidden):
                continue
            if (size := _packet_size(parcel)) > self._largest:
                self._give_up(parcel, size)
                continue
            receipt = self._client.publish(parcel.topic, parcel.payload, 1, parcel.retain)
            self._in_flight[receipt.mid] = parcel

    def close(self) -> None:
        if self._client is not None:
            paho = self._paho
            farewell = paho.ReasonCode(paho.PacketTypes.DISCONNECT, identifier=_WITH_WILL)
            self._client.disconnect(farewell if self.presence else None)
        self._forget_client()

    def _give_up(self, parcel: _Parcel, size: int) -> None:
        trouble = (
            f"the broker at {self.broker} takes packets of at most {self._largest:,} bytes, "
            f"and a message on {parcel.topic} needs {size:,}"
        )
        if not self._session:
            raise BrokerError(trouble)
        if parcel.retain:
            self._complain(trouble)
            return
        # One entity with a long name must not stop the decisions on all others.
        self.oversized += 1
        self._confirmed.append(parcel.number)
        if self.oversized.bit_count() == 1:
            self._notify(f"Not published ({self.oversized:,} so far): {trouble}.")

    def _complain(self, trouble: str) -> None:
        if not self._complained:
            self._notify(f"Status is not published in full: {trouble}.")
        self._complained = True

    def _connect(self) -> None:
        # Each connection has a new client, so no message id can outlive its connection.
        paho, broker, session = self._paho, self.broker, self._session
        client = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            self.client_id,
            protocol=paho.MQTTv5,
            manual_ack=True,
        )
        client.max_inflight_messages = 0  # `flush` keeps to the broker's own limit.
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_publish = self._on_message, self._on_publish
        client.on_disconnect, client.on_unsubscribe = self._on_disconnect, self._on_unsubscribe
        if self.presence and self._can_retain:
            client.will_set(self.presence, b"offline", 1, retain=True)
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
            refused = isinstance(error, ssl.SSLError) and not isinstance(error, _HANG_UPS)
            if refused and not self._was_ready:
                raise BrokerError(f"TLS with the broker at {broker} failed: {error}") from error
            self._drop(error.strerror or str(error))
            return
        self._client, self._farewell = client, ""
        if link := client.socket():
            # Nagle's algorithm would hold a decision back until earlier packets are acknowledged.
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _exchange(self, timeout: float) -> bool:
        """One turn of writing and reading. Returns whether the connection still stands."""
        client = self._client
        self.flush()
        if self.ready and self._session:
            self._subscriptions.tend(client, settled=not self._owed)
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
        return not (client.loop_write() or client.loop_misc())

    def _drop(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._notify(f"No broker at {self.broker}: {trouble}. Trying again.")
        self._trouble, self._retry_at = trouble, time.monotonic() + self._pause
        if self.ready:
            self._cut_short = time.monotonic() - self._ready_at < _SHORT_LIFE
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        self._forget_client()

    def _forget_client(self) -> None:
        if self._client is not None and (link := self._client.socket()):
            link.close()
        self._client, self.ready = None, False
        self._waiting.extendleft(reversed(self._in_flight.values()))
        self._in_flight.clear()
        self._owed.clear()
        self._subscriptions.lost()

    def _on_connect(self, client: Any, _data: Any, flags: Any, reason: Any, offer: Any) -> None:
        if reason.value in _PASSING_TROUBLES:
            self._farewell = f'it said "{reason}"'
            return
        if reason.value == _NO_RETAINING and self._can_retain:
            self._can_retain, self._farewell = False, "it takes no retained last will"
            self._complain(f"the broker at {self.broker} keeps no retained messages")
            return
        self._check([reason], "the login")
        self._check_qos(getattr(offer, "MaximumQoS", 2))
        self._window = min(getattr(offer, "ReceiveMaximum", WINDOW), WINDOW)
        self._largest = getattr(offer, "MaximumPacketSize", inf)
        if not self._session:
            self._become_ready()
            return
        self._rivalry.connected(client, self._cut_short and flags.session_present)
        if self.watched:  # First, so that what is retained there has come when we are ready.
            options = self._paho.SubscribeOptions(0, noLocal=True)
            self._watching = client.subscribe([(f"{x}#", options) for x in self.watched])[1]
        self._subscriptions.start(client, offer, flags.session_present)

    def _on_subscribe(self, _client: Any, _data: Any, mid: int, reasons: Any, _: Any) -> None:
        if mid == self._watching:
            self._watching = 0
            return
        if self._rivalry.subscribed(mid, reasons):
            return
        self._check(reasons, "the subscription")
        self._check_qos(min(reason.value for reason in reasons))
        self._subscriptions.granted()
        if not self.ready:
            self._become_ready()

    def _on_unsubscribe(self, client: Any, _data: Any, mid: int, reasons: Any, _: Any) -> None:
        self._packets += 1
        if self._rivalry.unsubscribed(client, mid, reasons):
            raise BrokerError(_RIVAL)

    def _become_ready(self) -> None:
        self.ready = self._was_ready = True
        self._trouble, self._pause, self._ready_at = "", _FIRST_PAUSE, time.monotonic()
        self.logins += 1
        if self.presence:
            self.retain(self.presence, b"online")
        self._notify(f"Connected to {self.broker}.")

    def _on_message(self, _client: Any, _data: Any, message: Any) -> None:
        self._packets += 1
        self._subscriptions.heard()
        if message.qos:
            self._owed.append((message.mid, message.qos))
        if not self._session:
            return
        if (topic := message.topic).startswith(self.watched):
            if message.retain:
                self._found.append((topic, message.payload))
            return
        repeated, since, inherited = self._subscriptions.history(message)
        payload = message.payload[: self._session.longest_payload + 1]
        self._inbox.append(
            Delivery(topic, payload, message.qos, repeated, since, inherited, message.mid)
        )

    def _on_publish(self, client: Any, _data: Any, mid: int, reason: Any, _: Any) -> None:
        self._packets += 1
        if reason.value in _PASSING_TROUBLES:
            client.disconnect()  # The message stays in flight, so it is sent again.
            return
        parcel = self._in_flight.pop(mid)
        if parcel.retain:
            if reason.is_failure:
                # Some brokers hang up after each refusal, so topics like it are not tried again.
                like = (x for x in self.watched if parcel.topic.startswith(x))
                self._forbidden += ("" if parcel.topic == self.presence else next(like, ""),)
                self._complain(f"the broker refused a message on {parcel.topic}: {reason}")
            return
        if reason.is_failure:
            self._check([reason], f"a message on {parcel.topic}")
        self.unheard += reason.value == _NO_SUBSCRIBERS
        self._confirmed.append(parcel.number)

    def _on_disconnect(self, _client: Any, _data: Any, flags: Any, reason: Any, _: Any) -> None:
        if not flags.is_disconnect_packet_from_server:
            return
        if reason.value == _TAKEN_OVER:
            raise BrokerError(_RIVAL)
        if reason.value in _LASTING_TROUBLES:
            raise BrokerError(f"the broker at {self.broker} ended the connection: {reason}")
        self._farewell = f'it said "{reason}"'

    def _check_qos(self, most: int) -> None:
        if most == 0:
            raise BrokerError(f"the broker at {self.broker} grants only QoS 0, which loses data")

    def _check(self, reasons: Iterable[Any], what: str) -> None:
        for reason in reasons:
            if reason.is_failure:
                raise BrokerError(f"the broker at {self.broker} refused {what}: {reason}")


def _packet_size(parcel: _Parcel) -> int:
    """The bytes of a PUBLISH at QoS 1 with no properties, whose length takes 7 bits a byte."""
    rest = 2 + len(parcel.topic.encode()) + 2 + 1 + len(parcel.payload)
    return 1 + -(-rest.bit_length() // 7) + rest
