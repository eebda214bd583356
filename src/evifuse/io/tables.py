"""Read a table in any format, whole or in batches. The content tells the format, not the name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

from evifuse.io.delimited import delimited_batches
from evifuse.io.formats import arff_table, excel_table, json_batches
from evifuse.io.parquet import MAGIC, parquet_batches
from evifuse.io.read_options import ReadOptions
from evifuse.io.streams import as_text, opened, source_name
from evifuse.io.table import Table, TableError

__all__ = ["ReadOptions", "read_batches", "read_stream", "read_table"]

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\b", re.IGNORECASE)
_JSON = re.compile(r'(.*+\n)?\s*+(\[\s*+)?\{\s*+"')


def read_table(path: Path, options: ReadOptions | None = None) -> Table:
    """The whole table in a file, in a folder of Parquet files, or on standard input (``-``)."""
    return Table.stacked(list(read_batches(path, options)))


def read_stream(stream: IO[bytes], source: str, options: ReadOptions | None = None) -> Table:
    """The whole table in an open file or pipe, which messages call `source`."""
    return Table.stacked(list(_batches(stream, source, options or ReadOptions(), ())))


def read_batches(
    path: Path, options: ReadOptions | None = None, columns: Sequence[str] | None = None
) -> Iterator[Table]:
    """The table at `path`, a few megabytes at a time. Excel and ARFF come as one batch.

    Parameters
    ----------
    columns : sequence of str, optional
        Columns that will be used *only as numbers* (see `roles.numeric_columns`). They are parsed
        straight to floats, which is faster. Every other column is still there, as typed.

    Yields
    ------
    Table
        At least one, and none without rows. Each has its own `notes` for the user.
    """
    return _batches(path, source_name(path), options or ReadOptions(), columns or ())


def _batches(
    origin: Path | IO[bytes], source: str, options: ReadOptions, columns: Sequence[str]
) -> Iterator[Table]:
    rows = 0
    for batch in _parsed(origin, source, options, columns):
        if batch.cells.height:
            rows += batch.cells.height
            yield batch
    if not rows:
        raise TableError(f"{source} has a header but no rows")


def _parsed(
    origin: Path | IO[bytes], source: str, options: ReadOptions, columns: Sequence[str]
) -> Iterator[Table]:
    if isinstance(origin, Path) and origin.is_dir():
        yield from parquet_batches(origin, source)
        return
    with opened(origin, source) as file:
        magic = file.read(4)
        file.seek(0)
        if magic == MAGIC:
            yield from parquet_batches(file, source)
        elif magic in _WORKBOOKS:
            yield excel_table(file, source, options)
        else:
            start, text, notes = as_text(file, source, options.encoding)
            if _ARFF.match(start):
                batches = iter([arff_table(text.read(), source)])
            elif _JSON.match(start):
                batches = json_batches(text, source)
            else:
                batches = delimited_batches(text, source, options, columns)
            yield from (replace(first, notes=notes + first.notes) for first in islice(batches, 1))
            yield from batches
