"""What every centre does with one of evifuse's own messages, before its kind of model matters."""

from abc import ABC, abstractmethod
from collections import Counter
from math import inf

from evifuse.network.messages import Message, RefusalError, identify, parse, seconds
from evifuse.network.numbering import Numbering
from evifuse.network.protocol import LeapCheck
from evifuse.network.settings import Settings


class Receiver(ABC):
    """Reads messages and keeps count of them. The clock may `leap` this far without a check."""

    def __init__(self, settings: Settings, leap: float) -> None:
        self.settings = settings
        self.accepted: Counter[str] = Counter()
        self.refused: Counter[str] = Counter()
        self.numbering = Numbering()
        self._now, self._leap = -inf, leap

    def receive(
        self,
        payload: bytes,
        now: float | None = None,
        *,
        origin: tuple[str, str] | None = None,
        repeated: bool = False,
        since: float | None = None,
        check_leap: LeapCheck | None = None,
    ) -> RefusalError | None:
        """Take one JSON message. Returns why it changed nothing, or None if it was accepted.

        Parameters
        ----------
        now : float, optional
            The arrival time. Without it, as in a replay, the message's `received` serves, or else
            the latest `time` of its entity, which then keeps a clock of its own.
        origin : (entity, sensor), optional
            What the topic says. The message may not claim otherwise.
        repeated : bool
            Whether the broker retained or redelivered it, in which case it needs a time or `since`.
        since : float, optional
            For a message that waited in a queue, the earliest that it can have been sent. If it
            has no time, it is taken to be that old.
        check_leap : callable, optional
            Gets the message, the clock and `received`, if that is far ahead of the clock. It may
            raise a `RefusalError`, and the clock then stays.
        """
        message = None
        try:
            message = parse(payload, self.settings.max_message_bytes)
            if origin is not None:
                identify(message, *origin)
            if now is None and message.received is not None:
                now = max(seconds(message.received), self._now)
                if now > self._now + self._leap and check_leap is not None:
                    check_leap(message, self._now, now)
            self._accept(message, payload, now, repeated, since)
        except RefusalError as refusal:
            return self._refuse(self._explained(refusal, message, origin, now))
        return None

    def _refuse(self, refusal: RefusalError) -> RefusalError:
        self.refused[refusal.kind] += 1
        return refusal.with_traceback(None)

    @abstractmethod
    def _accept(
        self,
        message: Message,
        payload: bytes,
        now: float | None,
        repeated: bool,
        since: float | None,
    ) -> None:
        """Use the message, or raise a `RefusalError`."""

    @abstractmethod
    def _explained(
        self,
        refusal: RefusalError,
        message: Message | None,
        origin: tuple[str, str] | None,
        now: float | None,
    ) -> RefusalError:
        """The refusal with a message that would be accepted, where that helps."""
