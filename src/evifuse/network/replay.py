"""Run a fusion centre on a log, with no broker."""

from collections.abc import Callable, Iterator
from io import BufferedIOBase

from evifuse.network.centre import FusionCentre
from evifuse.network.messages import Decision, RefusalError

_CHUNK_BYTES = 1 << 20


def replay(
    centre: FusionCentre,
    log: BufferedIOBase,
    on_refusal: Callable[[int, RefusalError], None] = lambda line, refusal: None,
) -> Iterator[list[Decision]]:
    """Yield batches of decisions from JSON lines, as soon as the input read so far allows.

    `on_refusal` gets the number of each line that changed nothing, and the reason.
    """
    number = 0
    for lines in line_batches(log, centre.settings.max_message_bytes):
        for line in lines:
            number += 1
            if line and not line.isspace() and (refusal := centre.receive(line)):
                on_refusal(number, refusal)
        yield centre.decisions()
    centre.finish()
    yield centre.decisions()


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
