"""Read delimited text, block by block.

Polars parses a block whose every line is one whole row. It would pad a cut-off row with missing
values and lose count of the lines, so any other block goes to the standard library's parser.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import numpy as np
import polars as pl

from evifuse.io.layout import Layout, find_layout, split_rows, without_footer
from evifuse.io.read_options import ReadOptions
from evifuse.io.streams import blocks
from evifuse.io.table import Table, TableError, name_key

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 1 << 19
_CAREFUL_CELLS = 200_000


def delimited_batches(
    text: IO[str], source: str, options: ReadOptions, numeric: Sequence[str] = ()
) -> Iterator[Table]:
    """A table for each block: the `numeric` columns as floats if they parse, the rest as text."""
    stream = blocks(text, source, quote='"')
    block = next(stream, "")
    start = io.StringIO(block[: block.find("\n", _SAMPLE_CHARACTERS) + 1 or None])
    lines = list(islice(start, _SAMPLE_LINES + (options.skip or 0)))
    layout = find_layout(lines, source, options)
    block = block[sum(map(len, lines[: layout.first_line - 1])) :]
    floats = _float_columns(layout.names, numeric)
    line, notes = layout.first_line, layout.notes
    for following in chain(stream, [""]):
        if 0 < len(following) < len(block) // 100:  # The end, which may hold part of a footer.
            block += following
            continue
        if not following:
            block, skipped = without_footer(block, line, layout, source, options.footer)
            notes += skipped
        data = _tidied(block, layout.separator).encode()
        count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        cells = _parse_regular(data, count, layout, floats)
        if cells is None:
            cells, rows = _parse_carefully(block, line, layout, source)
            if cells.width == 1 and len(rows) and (blank := rows[-1] - line + 1 - len(rows)):
                notes += (f"{source}: skipped blank lines, {blank:,}; write NA for a gap.",)
        else:
            rows = pl.int_range(line, line + count, eager=True)
        yield Table(source, cells, rows, layout.has_header, layout.decimal_comma, notes)
        block, line, notes = following, line + count, ()


def _float_columns(names: list[str], numeric: Sequence[str]) -> set[str]:
    """The columns that `numeric` names, as `Table.named` would find them."""
    exact = set(numeric) & set(names)
    keys = {name_key(name) for name in numeric if name not in exact}
    return exact | {name for name in names if name_key(name) in keys}


def _tidied(block: str, separator: str) -> str:
    if separator == " " and '"' not in block:
        lines = pl.Series([block]).str.replace_all(r"[ \t]+", " ")
        block = lines.str.replace_all(r"(?m)^ | $", "").item()
    return block if block.endswith("\n") else block + "\n"


def _parse_regular(
    data: bytes, lines: int, layout: Layout, floats: set[str]
) -> pl.DataFrame | None:
    """The cells, if each of the `lines` is one row of the right length."""
    if layout.separator == " " and b'"' in data:
        return None
    if layout.decimal_comma and (b"." in data or layout.separator == ","):
        floats = set()  # Polars would take both marks, where 1.234 may be a thousand or so.
    # A mark such as "NA" fails as a float; `Table.numbers` then reads the text.
    for typed in [floats, set()] if floats else [floats]:
        with suppress(pl.exceptions.PolarsError):
            cells = pl.read_csv(
                data,
                has_header=False,
                separator=layout.separator,
                schema={n: pl.Float64 if n in typed else pl.String for n in layout.names},
                decimal_comma=bool(typed) and layout.decimal_comma,
            )
            break
    else:
        return None
    if cells.height != lines or (cells[:, -1].has_nulls() and not _all_whole(data, layout)):
        return None
    cells = _trimmed(cells) if b" " in data or b"\t" in data or not data.isascii() else cells
    # Polars sees no quotation that has a space before or after it.
    return None if b'"' in data and (b' "' in data or b'" ' in data) else cells


def _all_whole(data: bytes, layout: Layout) -> bool:
    """Whether every line has a separator between each two columns, outside quotation marks."""
    codes = np.frombuffer(data, np.uint8)
    marks = np.flatnonzero(codes == ord(layout.separator))
    if b'"' in data:
        marks = marks[np.searchsorted(np.flatnonzero(codes == ord('"')), marks) % 2 == 0]
    counts = np.diff(np.searchsorted(marks, np.flatnonzero(codes == ord("\n"))), prepend=0)
    return len(layout.names) > 1 and bool((counts == len(layout.names) - 1).all())


def _parse_carefully(
    block: str, first_line: int, layout: Layout, source: str
) -> tuple[pl.DataFrame, pl.Series]:
    rows = split_rows(io.StringIO(block), layout.separator, source, first_line)
    width, schema = len(layout.names), dict.fromkeys(layout.names, pl.String)
    frames, lines = [pl.DataFrame(schema=schema)], []
    # Python strings take several times the memory of Polars ones, so few are held at a time.
    while batch := list(islice(rows, _CAREFUL_CELLS // width + 1)):
        for line, cells in batch:
            if len(cells) < width or "".join(cells[width:]).strip():
                raise TableError(
                    f"{source}, row {line}: {len(cells)} cells, where the table has {width} "
                    f"columns, in {layout.separator.join(cells)[:40]!r}; mend the row, or see "
                    "--separator, --skip and --footer"
                )
            del cells[width:]
            lines.append(line)
        frames.append(pl.DataFrame([cells for _, cells in batch], schema=schema, orient="row"))
    return _trimmed(pl.concat(frames)), pl.Series(lines, dtype=pl.Int64)


def _trimmed(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.with_columns(pl.col(pl.String).str.strip_chars())
