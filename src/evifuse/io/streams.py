"""Open a file, a pipe or a gzipped one of either, as bytes and as text."""

import gzip
import io
import math
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, cast

from evifuse.io.table import TableError

STANDARD_INPUT = Path("-")
BLOCK_CHARACTERS = 1 << 23
LONGEST_LINE = 1 << 24
_SAMPLE_BYTES = 1 << 20
# In order of preference. The detector scores prose, and misjudges a table with a few accents.
_LIKELY_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def source_name(path: Path) -> str:
    """What messages call the file."""
    return "standard input" if path == STANDARD_INPUT else str(path)


@contextmanager
def opened(origin: Path | IO[bytes], source: str) -> Iterator[IO[bytes]]:
    """The bytes, unzipped and seekable. A fault in unzipping or decoding them names the file."""
    with ExitStack() as stack:
        if isinstance(origin, Path):
            piped = origin == STANDARD_INPUT
            origin = sys.stdin.buffer if piped else stack.enter_context(origin.open("rb"))
        file = origin
        if not origin.seekable() or origin.tell():
            file = stack.enter_context(TemporaryFile())
            shutil.copyfileobj(origin, file)
            file.seek(0)
        zipped = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        try:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if zipped else file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise TableError(f"{source} is a damaged gzip file: {error}") from None
        except UnicodeError as error:
            raise TableError(f"{source}: {error}; give its --encoding, such as cp1252") from None


def as_text(
    file: IO[bytes], source: str, encoding: str | None
) -> tuple[str, IO[str], tuple[str, ...]]:
    """The start of the text, a stream of all of it with plain line ends, and any notices."""
    from charset_normalizer import from_bytes

    sample = file.read(_SAMPLE_BYTES)
    if file.read(1):  # An even number of bytes up to a line's end splits no character.
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r"), 0) + 1 & ~1]
    file.seek(0)
    matches = from_bytes(sample, cp_isolation=_LIKELY_ENCODINGS, threshold=math.inf)
    likeliest = min((m.encoding for m in matches), key=_LIKELY_ENCODINGS.index, default="utf_8")
    text = io.TextIOWrapper(file, encoding or likeliest)
    start = text.read(1 << 16)
    if "\0" in start:
        raise TableError(f"{source} is not a table, or needs an --encoding such as utf-16-le")
    text.seek(0)
    text.read(start.startswith("\ufeff"))
    note = f"{source} is not UTF-8, so it was read as {likeliest}; --encoding overrides this."
    return start.removeprefix("\ufeff"), text, () if encoding or likeliest == "utf_8" else (note,)


def blocks(text: IO[str], source: str, quote: str = "") -> Iterator[str]:
    """The text in blocks of whole lines, none of which ends between a pair of `quote` marks."""
    while block := text.read(BLOCK_CHARACTERS):
        parts = [block, text.readline(LONGEST_LINE)]
        if len(parts[1]) == LONGEST_LINE:
            raise TableError(f"{source} has a line of more than {LONGEST_LINE:,} characters")
        quotes = block.count(quote) if quote and quote in block else 0
        # A mark that is never closed, as in 5", must not draw in the rest of the file.
        while quote and (quotes := quotes + parts[-1].count(quote)) % 2 and len(parts) < 1000:
            parts.append(text.readline(LONGEST_LINE))
        yield "".join(parts)
