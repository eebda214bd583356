"""Read JSON lines, Excel and ARFF. A format's library is imported when it is met."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO

import polars as pl

from evifuse.io.delimited import delimited_batches
from evifuse.io.read_options import ReadOptions
from evifuse.io.streams import blocks
from evifuse.io.table import Table, TableError, list_names


def json_batches(text: IO[str], source: str) -> Iterator[Table]:
    """An object a line. A key that a line lacks is a missing reading."""
    first, seen = 1, pl.DataFrame()
    for block in blocks(text, source):
        lines = pl.Series([block]).str.split("\n").explode().str.strip_chars()
        rows, objects = (lines != "").arg_true().cast(pl.Int64) + first, lines.filter(lines != "")
        first += len(lines) - 1
        if objects.is_empty():
            continue
        try:
            cells = flattened(_parse_json(block, objects, rows, source))
        except pl.exceptions.PolarsError as error:
            raise TableError(f"{source} cannot be read as JSON lines: {error}") from None
        cells = pl.concat([seen, cells], how="diagonal_relaxed")
        seen = pl.DataFrame(schema=dict.fromkeys(cells.columns, pl.Null))
        yield Table(source, cells, rows)


def _parse_json(block: str, lines: pl.Series, rows: pl.Series, source: str) -> pl.DataFrame:
    with suppress(pl.exceptions.PolarsError):
        cells = pl.read_ndjson(block.encode(), infer_schema_length=None)
        if cells.height == len(rows):
            return cells
    # Name the line at fault, or else accept the NaN that Python writes and JSON forbids.
    strict = []
    for row, line in zip(rows, lines, strict=True):
        try:
            record = json.loads(line, parse_constant=str)
            if not isinstance(record, dict):
                raise ValueError("not an object")
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise TableError(f"{source}, row {row}: {cause}; write one object a line") from None
        strict.append(json.dumps(record))
    return pl.read_ndjson("\n".join(strict).encode(), infer_schema_length=None)


def excel_table(file: IO[bytes], source: str, options: ReadOptions) -> Table:
    """One sheet. It is read as text would be, since it too may have titles, footers and marks."""
    import fastexcel

    try:
        book = fastexcel.read_excel(file.read())
        sheets = book.sheet_names
        if options.sheet not in (None, *sheets):
            raise TableError(f"{source} has no sheet {options.sheet!r}, only {list_names(sheets)}")
        for name in [options.sheet] if options.sheet else sheets:
            shown = pl.DataFrame(
                book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            )
            if min(shown.shape) > 1:  # Not a cover sheet.
                break
        exact = pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float"))
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise TableError(f"{source} is an archive, but no readable workbook: {cause}") from None
    # As text, a number is rounded to nine decimals.
    cells = pl.DataFrame(
        text.zip_with((text.cast(float, strict=False) == value).fill_null(True), value.cast(str))
        for text, value in zip(shown, exact, strict=True)
    )
    text = io.StringIO(cells.write_csv(include_header=False) if cells.width else "")
    tables = list(delimited_batches(text, source, replace(options, separator=",")))
    others = f"{source}: read the sheet {name!r} of {len(sheets)}; --sheet picks another."
    table = Table.stacked(tables)
    return (
        replace(table, notes=(others, *table.notes)) if sheets[1:] and not options.sheet else table
    )


def arff_table(text: str, source: str) -> Table:
    """Weka's format. Its nominal attributes are categorical, even if their values are digits."""
    import arff

    # The library has no date type, and dates are no sensors here.
    text = re.sub(r"(?im)^(\s*@attribute\s+('.*?'|\S+)\s+)date\b.*", r"\1string", text)
    try:
        document = arff.loads(text)
    except (arff.ArffException, ValueError) as error:
        raise TableError(f"{source} cannot be read as ARFF: {error}") from None
    kinds = dict(document["attributes"])
    numeric = ("NUMERIC", "REAL", "INTEGER")
    schema = {name: pl.Float64 if kind in numeric else pl.String for name, kind in kinds.items()}
    cells = pl.DataFrame(document["data"], schema=schema, orient="row")
    lines = [at for at, line in enumerate(text.split("\n"), 1) if line.strip()[:1] not in "%"]
    rows = pl.Series(lines[len(lines) - cells.height :], dtype=pl.Int64)
    nominal = tuple(name for name, kind in kinds.items() if isinstance(kind, list))
    return Table(source, cells, rows, nominal=nominal)


def flattened(cells: pl.DataFrame) -> pl.DataFrame:
    """``{"imu": {"x": 1}}`` becomes the column ``imu.x``."""
    while nested := [name for name, kind in cells.schema.items() if kind == pl.Struct]:
        cells = cells.unnest(nested, separator=".")
    return cells
