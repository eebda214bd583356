"""Tell how long a message may have waited in the broker, by its subscription identifier.

An MQTT 5 broker marks each message with the identifier of the subscription that it matched. The
centre renews its subscriptions every second, with the time as their identifier. So each message
names a moment before which the broker did not have it, however long the queue, and whichever run
of the centre subscribed.
"""

from math import inf

_RENEWAL_SECONDS = 1.0
_TICKS_A_SECOND = 10
_IDENTIFIERS = 2**28 - 1  # They start at 1, and come round in 310 days.


class Stamps:
    """The identifiers of one connection."""

    def __init__(self) -> None:
        self._first, self._latest = inf, -inf
        self._recent: list[int] = []

    def due(self, now: float) -> bool:
        return not 0 <= now - self._latest < _RENEWAL_SECONDS

    def issue(self, now: float) -> int:
        """The identifier for a subscription that is about to be sent."""
        tick = int(now * _TICKS_A_SECOND)
        # The one before stays in use until the broker has the new one.
        unbroken = now - self._latest < 2 * _RENEWAL_SECONDS
        self._recent = [*(self._recent[-1:] if unbroken else []), tick % _IDENTIFIERS + 1]
        self._first, self._latest = min(self._first, tick / _TICKS_A_SECOND), now
        return self._recent[-1]

    def queued_since(self, identifier: int, now: float) -> float | None:
        """The earliest that a message can have reached the broker, or None if it did not wait."""
        if identifier in self._recent and now - self._latest < 2 * _RENEWAL_SECONDS:
            return None
        tick = int(now * _TICKS_A_SECOND)
        return (tick - (tick - identifier + 1) % _IDENTIFIERS) / _TICKS_A_SECOND

    def inherited(self, since: float) -> bool:
        """Whether a subscription of that time was made before this connection."""
        return since < self._first
