"""A recording's file as tables. A logger's own format becomes a long table here."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from evifuse.io.tables.read import ReadOptions, read_batches, read_stream
from evifuse.io.tables.streams import opened
from evifuse.io.tables.table import Table

_INFLUX = (b"#group,", b"#datatype,", b"#default,", b",result,table,")
# A header and its rows. Annotations and blank lines part them.
_INFLUX_BLOCK = re.compile(rb"(?:^,.*\n?)+", re.MULTILINE)


def file_batches(
    path: Path, options: ReadOptions | None = None, numeric: Sequence[str] = ()
) -> Iterator[Table]:
    """As `read_batches`."""
    if path.is_file():
        with opened(path, str(path)) as file:
            if file.read(20).startswith(_INFLUX):
                file.seek(0)
                if tables := list(_influx_blocks(file.read(), str(path))):
                    return iter([Table.stacked(tables)])
    return read_batches(path, options, numeric)


def file_table(path: Path, options: ReadOptions | None = None) -> Table:
    """The whole file."""
    return Table.stacked(list(file_batches(path, options)))


def _influx_blocks(text: bytes, source: str) -> Iterator[Table]:
    """InfluxDB starts again, with a new header, wherever the tags or the type of value change."""
    lines = done = 0
    for block in _INFLUX_BLOCK.finditer(text):
        lines, done = lines + text.count(b"\n", done, block.start()), block.start()
        table = read_stream(BytesIO(block[0]), source, ReadOptions(",", ".", header=True, skip=0))
        yield replace(table, row_numbers=table.row_numbers + lines)
