"""Read a table in any format, whole or in batches. The content tells the format, not the name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

from evifuse.io.tables import libsvm, matlab
from evifuse.io.tables.delimited import delimited_batches
from evifuse.io.tables.formats import arff_table, excel_table, json_batches, literal_names
from evifuse.io.tables.parquet import MAGIC, is_parquet, parquet_batches
from evifuse.io.tables.read_options import ReadOptions
from evifuse.io.tables.stacking import grouped_batches, stacked_files, tables_in
from evifuse.io.tables.streams import as_text, opened, source_name
from evifuse.io.tables.table import Table, TableError

__all__ = ["ReadOptions", "read_batches", "read_files", "read_stream", "read_table"]

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\b", re.IGNORECASE)
_JSON = re.compile(r'(.*+\n)?\s*+(\[\s*+)?\{\s*+"')


def read_table(path: Path, options: ReadOptions | None = None) -> Table:
    """The whole table in a file, in a folder of files, or on standard input (``-``)."""
    batches = list(read_batches(path, options))
    if path.is_dir() and not is_parquet(path):
        return stacked_files(batches, str(path))
    return Table.stacked(batches)


def read_files(paths: Sequence[Path], options: ReadOptions | None = None) -> Table:
    """Files or folders with the same columns as one table, in which each is a group."""
    if len(paths) == 1:
        return read_table(paths[0], options)
    tables = list(grouped_batches(paths, lambda path: [read_table(path, options)]))
    others = paths[1] if len(paths) == 2 else f"{len(paths) - 1:,} more files"
    return stacked_files(tables, f"{source_name(paths[0])} and {others}")


def read_stream(stream: IO[bytes], source: str, options: ReadOptions | None = None) -> Table:
    """The whole table in an open file or pipe, which messages call `source`."""
    return Table.stacked(list(_batches(stream, source, options or ReadOptions(), ())))


def read_batches(
    path: Path, options: ReadOptions | None = None, columns: Sequence[str] | None = None
) -> Iterator[Table]:
    """The table at `path`, a few megabytes at a time. Excel, ARFF, MATLAB and LIBSVM come whole.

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
            yield replace(batch, cells=literal_names(batch.cells))
    if not rows:
        raise TableError(f"{source} has a header but no rows")


def _parsed(
    origin: Path | IO[bytes], source: str, options: ReadOptions, columns: Sequence[str]
) -> Iterator[Table]:
    if isinstance(origin, Path) and origin.is_dir():
        if is_parquet(origin):
            yield from parquet_batches(origin, source)
        else:
            paths, notes = tables_in(origin)
            batches = grouped_batches(paths, lambda path: read_batches(path, options, columns))
            yield from _noted(batches, notes)
        return
    with opened(origin, source) as file:
        header = file.read(128)
        magic = header[:4]
        file.seek(0)
        if magic == MAGIC:
            yield from parquet_batches(file, source)
        elif magic in _WORKBOOKS:
            yield excel_table(file, source, options)
        elif header.startswith(matlab.MAGIC) and header.endswith((b"IM", b"MI")):
            yield matlab.matlab_table(file, source)
        else:
            errors = "replace" if options.skip_bad_rows else "strict"
            start, text, notes = as_text(file, source, options.encoding, errors)
            if _ARFF.match(start):
                batches = iter([arff_table(text.read(), source)])
            elif _JSON.match(start):
                batches = json_batches(text, source, bool(options.skip_bad_rows))
            elif options.separator is None and libsvm.START.match(start):
                batches = iter([libsvm.libsvm_table(text.read(), source, columns)])
            else:
                batches = delimited_batches(text, source, options, columns)
            yield from _noted(batches, notes)


def _noted(batches: Iterator[Table], notes: tuple[str, ...]) -> Iterator[Table]:
    yield from (replace(first, notes=notes + first.notes) for first in islice(batches, 1))
    yield from batches
