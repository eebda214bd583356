"""Appends the messages that a broker passes on to a log."""

import os
import socket
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec

from evifuse.io.recordings.message_log import Message, is_message_log, message_in
from evifuse.io.recordings.payloads import is_offline, parse
from evifuse.network.connection import Connection, Delivery, Session

LONGEST_PAYLOAD = 1 << 16
_TAIL_BYTES = 1 << 24  # How far back a restart looks for each topic's last payload.
_SHORT_WAIT = 30.0  # Seconds. After a longer one, arrival says too little of a message's time.
_QUIET = 0.25  # Seconds without a held message, after which the broker has sent them all.
_LINE_START = b'{"topic":'


@dataclass(slots=True)
class Heard:
    """How many messages of a topic were written, and the times of the first and the last."""

    count: int
    first: float
    last: float

    @property
    def interval(self) -> float | None:
        """The mean seconds between them."""
        return (self.last - self.first) / (self.count - 1) if self.count > 1 else None


class Recorder:
    """Writes messages to the end of the log at `path`, except for those under evifuse's `prefix`.

    A message that the broker had retained, or had kept for long, tells how things stand but not
    since when. Only the last such on each topic is written, and only if it is news to the log.

    Attributes
    ----------
    heard : dict
        What was written, by topic.
    skipped : Counter
        The other messages, by the reason.
    """

    def __init__(self, path: Path, prefix: str) -> None:
        self.heard: dict[str, Heard] = {}
        self.skipped = Counter[str]()
        self._prefix, self._held_at = prefix, 0.0
        self._held: dict[str, Any] = {}
        tail = _tail(path)
        found = filter(None, map(message_in, tail.splitlines()))
        self._latest = {message.topic: message.payload for message in found}
        self._file = path.open("ab")
        if tail and not tail.endswith(b"\n"):  # The next line must not join a torn one.
            self._file.write(b"\n")

    def write(self, deliveries: Sequence[Delivery], now: float) -> None:
        """Take what has arrived. Call it often, even with nothing."""
        for delivery in deliveries:
            topic, since = delivery.topic, delivery.since
            try:
                payload = self._parsed(delivery)
            except _UnwantedError as reason:
                self.skipped[str(reason)] += 1
                continue
            if delivery.repeated or (since is not None and now - since > _SHORT_WAIT):
                self.skipped["old"] += topic in self._held
                self._held[topic], self._held_at = payload, now
            else:
                self._release(now)
                self._append(topic, now, payload)
        if not 0 <= now - self._held_at < _QUIET:
            self._release(now)
        self._file.flush()

    def close(self) -> None:
        self._release(self._held_at)
        self._file.close()

    def _parsed(self, delivery: Delivery) -> Any:
        topic = delivery.topic
        # The centre's announcements to Home Assistant are named for it too.
        announced = topic.endswith("/config") and "/evifuse" in topic
        if announced or f"{topic}/".startswith(f"{self._prefix}/"):
            raise _UnwantedError("evifuse's own")
        if len(delivery.payload) > LONGEST_PAYLOAD:
            raise _UnwantedError(f"over {LONGEST_PAYLOAD >> 10} kB")
        try:
            payload = parse(delivery.payload)
            msgspec.json.encode(payload)  # JSON can spell half a character, which UTF-8 cannot.
        except (ValueError, RecursionError):
            raise _UnwantedError("binary") from None
        return payload

    def _release(self, now: float) -> None:
        held, self._held = self._held, {}
        # A reading that a dead device left behind must not seem to come after its will.
        for topic, payload in sorted(held.items(), key=lambda item: is_offline(item[1])):
            if topic in self._latest and self._latest[topic] == payload:
                self.skipped["old"] += 1
            else:
                self._append(topic, now, payload)

    def _append(self, topic: str, now: float, payload: Any) -> None:
        self._file.write(msgspec.json.encode(Message(topic, round(now, 3), payload)) + b"\n")
        self._latest[topic] = payload
        heard = self.heard.setdefault(topic, Heard(0, now, now))
        heard.count, heard.last = heard.count + 1, now


class _UnwantedError(Exception):
    """A message is not for the log, and why."""


def session_for(path: Path, filters: Sequence[str]) -> Session:
    """The same session whenever this machine records the same topics to the same file."""
    for text in filters:
        levels = text.split("/")
        if not text or "#" in levels[:-1] or any(len(x) > 1 and {*x} & {*"+#"} for x in levels):
            raise ValueError(
                f"{text!r} is not a topic filter such as 'home/#' or 'home/+/co2': a wildcard "
                "fills a whole level, and # comes last"
            )
    # A broker may send a message once for each filter that matches it.
    needed = sorted({f for f in filters if not any(g != f and _covers(g, f) for g in filters)})
    name = "\n".join([socket.gethostname(), str(path.resolve()), *needed])
    digest = blake2b(os.fsencode(name), digest_size=8).hexdigest()
    return Session(f"evifuse{digest}", needed, LONGEST_PAYLOAD)


def record(connection: Connection, recorder: Recorder, stop: Callable[[], bool]) -> None:
    """Record until `stop`. The broker may forget a message only once the system has it."""
    while not stop():
        deliveries = connection.poll(0.1)
        recorder.write(deliveries, time.time())
        connection.acknowledge()


def _covers(wide: str, narrow: str) -> bool:
    ours, theirs = wide.split("/"), narrow.split("/")
    if narrow.startswith("$") and ours[0] in ("+", "#"):
        return False
    if ours[-1] == "#":
        ours = ours[:-1]
        theirs = theirs[: len(ours)]
    alike = (a == b or (a == "+" and b != "#") for a, b in zip(ours, theirs, strict=True))
    return len(ours) == len(theirs) and all(alike)


def _tail(path: Path) -> bytes:
    """The end of an existing log. Any other file is refused, since appending would spoil it."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        start = file.read(len(_LINE_START))
        is_torn = _LINE_START.startswith(start.rstrip(b"\0\n"))
        if not (is_torn or (not start.startswith(b"\x1f\x8b") and is_message_log(path))):
            raise ValueError(f"{path} is not a plain log from `evifuse record`; choose a new file")
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        return file.read()
