"""Run a fusion centre on a log, with no broker."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from io import BufferedIOBase
from itertools import islice

from evifuse.io.recordings import message_log
from evifuse.network.messages import Decision, Message, RefusalError, check_size, parse, seconds
from evifuse.network.protocol import Centre
from evifuse.network.settings import Settings

_CHUNK_BYTES = 1 << 20
_LOOK_AHEAD = 16  # Lines, and so the longest run of wrong arrival times that is found.


def replay(
    centre: Centre,
    log: BufferedIOBase,
    on_refusal: Callable[[int, RefusalError], None] = lambda line, refusal: None,
) -> Iterator[list[Decision]]:
    """Yield batches of decisions from JSON lines, as soon as the input read so far allows.

    A line is one of evifuse's messages, or a device's as `evifuse record` logs it. Those on topics
    that are no sensor's are passed over. `on_refusal` gets the number of any other line that
    changed nothing, and the reason.
    """
    lines, number = _Lines(log, centre.settings), 0
    ahead, check = lines.ahead, lines.check_leap
    while ahead or lines.read():
        for _ in range(len(ahead)):
            line = ahead.popleft()
            number += 1
            # On bytes, `find` takes half as long as `in`.
            if line.find(b'"payload"') >= 0 and (logged := message_log.message_in(line)):
                refusal = _hear(centre, logged, line)
            elif line and not line.isspace():
                refusal = centre.receive(line, check_leap=check)
            else:
                continue
            if refusal:
                on_refusal(number, refusal)
        yield centre.decisions()
    centre.finish()
    yield centre.decisions()


def _hear(centre: Centre, logged: message_log.Message, line: bytes) -> RefusalError | None:
    try:
        if centre.mapping.route(logged.topic) is None:
            return None
        check_size(line, centre.settings.max_message_bytes)
    except RefusalError as refusal:
        centre.refused[refusal.kind] += 1
        return refusal
    return centre.hear(logged.topic, logged.payload, logged.time)


class _Lines:
    """A log's lines, of which those read and not yet taken are `ahead`."""

    def __init__(self, log: BufferedIOBase, settings: Settings) -> None:
        self.ahead: deque[bytes] = deque()
        self._batches = line_batches(log, settings.max_message_bytes)
        self._settings, self._whole = settings, log.seekable()

    def read(self) -> bool:
        """Wait for more input, and return whether there was any."""
        lines = next(self._batches, None)
        self.ahead.extend(lines or ())
        return lines is not None

    def check_leap(self, message: Message, clock: float, received: float) -> None:
        """Refuse an arrival time from which the next lines return to the earlier `clock`."""
        leap = self._settings.leap
        # A pipe's next line may be long in coming, so there the message's own time can vouch.
        vouched = message.time is not None and abs(seconds(message.time) - received) <= leap
        wanted = _LOOK_AHEAD if self._whole else 0 if vouched else 1
        while len(self.ahead) < wanted and self.read():
            pass
        following = list(islice(self.ahead, _LOOK_AHEAD))
        for later in (self._first_arrival(following), self._first_arrival(reversed(following))):
            if later is not None and clock - leap <= later < received - leap:
                raise RefusalError(
                    "clock ahead", f"its `received` is {received - later:.6g} s past a later line's"
                )

    def _first_arrival(self, lines: Iterable[bytes]) -> float | None:
        for line in lines:
            with suppress(RefusalError):
                if (received := parse(line, self._settings.max_message_bytes).received) is not None:
                    return seconds(received)
        return None


def line_batches(stream: BufferedIOBase, longest: int) -> Iterator[list[bytes]]:
    """The whole lines that are ready. An overlong one is cut, so it stays too long but not huge."""
    rest, first = b"", True
    while chunk := stream.read1(_CHUNK_BYTES):
        if first:
            chunk, first = chunk.removeprefix(b"\xef\xbb\xbf"), False
        *lines, rest = (rest + chunk).split(b"\n")
        rest = rest[: longest + 1]
        yield lines
    yield [rest]
