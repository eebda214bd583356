"""Read delimited text, block by block.

Polars parses a block whose every line is one whole row. It would pad a cut-off row with missing
values and lose count of the lines, so any other block goes to the standard library's parser.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, repeat
from typing import IO

import numpy as np
import polars as pl

from evifuse.io.tables.dialect import (
    CsvDialect,
    count_comments,
    find_dialect,
    unterminated,
    without_footer,
)
from evifuse.io.tables.lines import Row, split_rows
from evifuse.io.tables.read_options import ReadOptions
from evifuse.io.tables.streams import blocks
from evifuse.io.tables.table import Table, TableError, name_key
from evifuse.io.tables.torn import SKIP_HINT, torn_cells, torn_note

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
    above = count_comments(io.StringIO(start.getvalue())) if options.skip is None else options.skip
    lines = list(islice(start, _SAMPLE_LINES + above))
    dialect = find_dialect(lines, source, options)
    block = block[sum(map(len, lines[: dialect.first_line - 1])) :]
    floats = _float_columns(dialect.names, numeric)
    units = dict(zip(dialect.names, dialect.units[0], strict=False)) if dialect.units else {}
    line, notes = dialect.first_line, dialect.notes
    torn: list[int] | None = [] if options.skip_bad_rows else None
    for following in chain(stream, [""]):
        if 0 < len(following) < len(block) // 100:  # The end, which may hold part of a footer.
            block += following
            continue
        # Files that were put end to end keep their byte order marks.
        block = unterminated(block.replace("\ufeff", ""), dialect.terminator)
        if not following:
            if (whole := block.rstrip("\0\x1a")).endswith("\n"):  # Space set aside, or DOS's end.
                block = whole
            block, skipped = without_footer(block, line, dialect, source, options.footer)
            notes += skipped
        data = _tidied(block, dialect.separator).encode()
        count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        damaged = "\0" in block or (torn is not None and "\ufffd" in block)
        cells = None if damaged else _parse_regular(data, count, dialect, floats)
        if cells is None:
            cells, rows = _parse_carefully(block, line, dialect, source, torn)
            if cells.width == 1 and len(rows) and (blank := rows[-1] - line + 1 - len(rows)):
                notes += (f"{source}: skipped blank lines, {blank:,}; write NA for a gap.",)
        else:
            rows = pl.int_range(line, line + count, eager=True)
        if len(again := _repeated_headers(cells, dialect)):
            notes += (
                f"{source}: skipped the header where it comes again, in row {rows[again[0]]}.",
            )
            kept = pl.repeat(True, len(rows), eager=True).scatter(again, False)
            cells, rows = cells.filter(kept), rows.filter(kept)
        if torn is not None and (run_on := _run_on_rows(cells)).any():
            torn += rows.filter(run_on).to_list()
            cells, rows = cells.filter(~run_on), rows.filter(~run_on)
        if torn and not following:
            notes += torn_note(source, torn)
        table = Table(source, cells, rows, dialect.has_header, dialect.decimal_comma, notes)
        yield replace(table, header_units=units)
        block, line, notes = following, line + count, ()


def _run_on_rows(cells: pl.DataFrame) -> pl.Series:
    """The torn rows that have the right number of cells."""
    found = pl.repeat(False, cells.height, eager=True)
    for column in cells:
        if column.dtype == pl.String:
            found |= torn_cells(column)
    return found


def _repeated_headers(cells: pl.DataFrame, dialect: CsvDialect) -> pl.Series:
    """The rows that repeat the header or its units, as a logger does when it starts again."""
    found = pl.repeat(False, cells.height, eager=True)
    for row in [dialect.names, *dialect.units] if dialect.has_header and cells.width > 1 else ():
        same = pl.repeat(True, cells.height, eager=True)
        for column, cell in zip(cells, chain(row, repeat("")), strict=False):
            same &= column.dtype == pl.String and column.alias("").fill_null("") == cell
            if not same.any():
                break
        found |= same
    return found.arg_true()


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
    data: bytes, lines: int, dialect: CsvDialect, floats: set[str]
) -> pl.DataFrame | None:
    """The cells, if each of the `lines` is one row of the right length."""
    if dialect.separator == " " and b'"' in data:
        return None
    pointed = dialect.decimal_comma is not False and b"." in data
    if pointed or (dialect.decimal_comma and dialect.separator == ","):
        floats = set()  # Polars would take both marks, where 1.234 may be a thousand or so.
    # A mark such as "NA" fails as a float; `Table.numbers` then reads the text.
    for typed in [floats, set()] if floats else [floats]:
        with suppress(pl.exceptions.PolarsError):
            cells = pl.read_csv(
                data,
                has_header=False,
                separator=dialect.separator,
                schema={n: pl.Float64 if n in typed else pl.String for n in dialect.names},
                decimal_comma=bool(typed and dialect.decimal_comma),
            )
            break
    else:
        return None
    if cells.height != lines or (cells[:, -1].has_nulls() and not _all_whole(data, dialect)):
        return None
    cells = _trimmed(cells) if b" " in data or b"\t" in data or not data.isascii() else cells
    # Polars sees no quotation that has a space before or after it.
    return None if b'"' in data and (b' "' in data or b'" ' in data) else cells


def _all_whole(data: bytes, dialect: CsvDialect) -> bool:
    """Whether every line has a separator between each two columns, outside quotation marks."""
    codes = np.frombuffer(data, np.uint8)
    marks = np.flatnonzero(codes == ord(dialect.separator))
    if b'"' in data:
        marks = marks[np.searchsorted(np.flatnonzero(codes == ord('"')), marks) % 2 == 0]
    counts = np.diff(np.searchsorted(marks, np.flatnonzero(codes == ord("\n"))), prepend=0)
    return len(dialect.names) > 1 and bool((counts == len(dialect.names) - 1).all())


def _parse_carefully(
    block: str, first_line: int, dialect: CsvDialect, source: str, torn: list[int] | None
) -> tuple[pl.DataFrame, pl.Series]:
    """The cells and their lines. A torn row is an error, unless there is a list to note it in."""
    if torn is None:
        rows = _whole_rows(block, first_line, dialect, source)
    else:
        rows = _whole_lines(block, first_line, dialect, torn)
    width, schema = len(dialect.names), dict.fromkeys(dialect.names, pl.String)
    frames, lines = [pl.DataFrame(schema=schema)], []
    # Python strings take several times the memory of Polars ones, so few are held at a time.
    while batch := list(islice(rows, _CAREFUL_CELLS // width + 1)):
        lines += [line for line, _ in batch]
        frames.append(pl.DataFrame([cells for _, cells in batch], schema=schema, orient="row"))
    return _trimmed(pl.concat(frames)), pl.Series(lines, dtype=pl.Int64)


def _whole_rows(text: str, first_line: int, dialect: CsvDialect, source: str) -> Iterator[Row]:
    if (at := text.find("\0")) >= 0:
        line = first_line + text.count("\n", 0, at)
        raise TableError(f"{source}, row {line}: NUL bytes, as a power cut leaves; {SKIP_HINT}")
    width = len(dialect.names)
    for line, cells in split_rows(io.StringIO(text), dialect.separator, source, first_line):
        if len(cells) < dialect.fewest_cells or "".join(cells[width:]).strip():
            raise TableError(
                f"{source}, row {line}: {len(cells)} cells, where the table has {width} "
                f"columns, in {dialect.separator.join(cells)[:40]!r}; {SKIP_HINT}, or see "
                "--separator, --skip and --footer"
            )
        yield line, cells[:width] + [""] * (width - len(cells))


def _whole_lines(
    block: str, first_line: int, dialect: CsvDialect, torn: list[int]
) -> Iterator[Row]:
    """Each line is taken alone, so that a torn quotation cannot swallow the rows after it."""
    for line, text in enumerate(io.StringIO(block), first_line):
        try:
            yield from _whole_rows(text.replace("\ufffd", "\0"), line, dialect, "")
        except TableError:
            torn.append(line)


def _trimmed(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.with_columns(pl.col(pl.String).str.strip_chars())
