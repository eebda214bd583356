"""Open a file, a pipe or a gzipped one of either, as bytes and as text."""

import gzip
import io
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, cast

from evifuse.io.tables.table import TableError

STANDARD_INPUT = Path("-")
BLOCK_CHARACTERS = 1 << 23
LONGEST_LINE = 1 << 24
_SAMPLE_BYTES = 1 << 20
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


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
    file: IO[bytes], source: str, encoding: str | None, errors: str = "strict"
) -> tuple[str, IO[str], tuple[str, ...]]:
    """The start of the text, a stream of all of it with plain line ends, and any notices."""
    from chardet import detect

    # A power cut leaves runs of NUL bytes in a log, which is text all the same.
    sample = file.read(_SAMPLE_BYTES).replace(b"\0\0", b"")
    file.seek(0)
    guess = detect(sample, include_encodings=_ENCODINGS, max_bytes=_SAMPLE_BYTES)["encoding"]
    found = encoding or ("utf-8" if guess == "ascii" else guess)  # An accent may come later.
    if found is None:
        raise TableError(
            f"{source} is not text, Excel, Parquet or MATLAB; unpack it if it is compressed, "
            "or give its --encoding if it is text"
        )
    text = io.TextIOWrapper(file, found, errors)
    start = text.read(1 << 16)
    text.seek(0)
    text.read(start.startswith("\ufeff"))
    note = f"{source} is not UTF-8, so it was read as {found}; --encoding overrides this."
    plain = encoding or found.lower().startswith("utf-8")
    return start.removeprefix("\ufeff"), text, () if plain else (note,)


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
