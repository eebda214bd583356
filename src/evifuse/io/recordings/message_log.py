"""The log that `evifuse record` writes: a line of JSON for each MQTT message."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import msgspec

from evifuse.io.tables.streams import LONGEST_LINE, opened
from evifuse.io.tables.table import TableError

_FIRST_LINES = 3  # The very first may be torn.


class Message(msgspec.Struct, gc=False):
    """`time` is when it arrived, in seconds since 1970, and `payload` is as `payloads.parse`."""

    topic: str
    time: Annotated[float, msgspec.Meta(gt=-1e11, lt=1e11)]
    payload: Any


_decode = msgspec.json.Decoder(Message).decode


def message_in(line: bytes) -> Message | None:
    """None if the line is torn, or is no message."""
    try:
        return _decode(line.lstrip(b"\0"))  # A power cut leaves NUL bytes.
    except (ValueError, RecursionError):
        return None


def is_message_log(path: Path) -> bool:
    """Whether the file starts as a log does. A pipe cannot be read twice to see."""
    if not path.is_file():
        return False
    with opened(path, str(path)) as file:
        lines = iter(lambda: file.readline(LONGEST_LINE), b"")
        return any(map(message_in, islice(lines, _FIRST_LINES)))


def read_messages(path: Path, skipped: Counter[str]) -> Iterator[Message]:
    """The file's messages in its own order. Other lines are counted under its name."""
    if not is_message_log(path):
        raise TableError(f"{path} is not a log from `evifuse record`, as the other files are")
    with opened(path, str(path)) as file:
        for line in file:
            if message := message_in(line):
                yield message
            elif line.strip():
                skipped[str(path)] += 1
