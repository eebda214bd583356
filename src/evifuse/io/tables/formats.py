"""Read JSON lines, Excel and ARFF. A format's library is imported when it is met."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import polars as pl

from evifuse.io.tables.cells import MISSING_MARKS
from evifuse.io.tables.delimited import delimited_batches
from evifuse.io.tables.read_options import ReadOptions
from evifuse.io.tables.streams import blocks
from evifuse.io.tables.table import Table, TableError, list_names
from evifuse.io.tables.torn import SKIP_HINT, torn_note

_PATTERN = re.compile(r"\*|\^.*\$", re.DOTALL)
# The library takes a comment only on a line of its own.
_TRAILING_COMMENT = re.compile(
    r"""(?m)(^[ \t]*+%.*|'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+")|[ \t]?%.*"""
)
_ATTRIBUTE = r"""(?im)^[ \t]*@attribute[ \t]+('.*?'|".*?"|[^\s'"]+)[ \t]+"""


def json_batches(text: IO[str], source: str, skip_bad: bool = False) -> Iterator[Table]:
    """An object a line. A key that a line lacks is a missing reading."""
    first, seen = 1, pl.DataFrame()
    for block in blocks(text, source):
        lines = pl.Series([block]).str.split("\n").explode().str.strip_chars()
        rows, objects = (lines != "").arg_true().cast(pl.Int64) + first, lines.filter(lines != "")
        first += len(lines) - 1
        if objects.is_empty():
            continue
        if not seen.width and re.match(r"\[\s*(\{|$)", objects[0]):
            raise TableError(f"{source}, row {rows[0]}: a JSON array; write one object a line")
        try:
            cells, kept = _parse_json(block, objects, rows, source, skip_bad)
        except pl.exceptions.PolarsError as error:
            raise TableError(f"{source} cannot be read as JSON lines: {error}") from None
        cells = pl.concat([seen, cells], how="diagonal_relaxed")
        seen = pl.DataFrame(schema=dict.fromkeys(cells.columns, pl.Null))
        torn = rows.filter(~rows.is_in(kept.implode()))
        yield Table(source, cells, kept, notes=torn_note(source, torn.to_list()))


def _parse_json(
    block: str, lines: pl.Series, rows: pl.Series, source: str, skip_bad: bool
) -> tuple[pl.DataFrame, pl.Series]:
    """The cells, and the rows that they came from."""
    with suppress(pl.exceptions.PolarsError):
        cells = flattened(pl.read_ndjson(block.encode(), infer_schema_length=None))
        # Polars makes text of the objects under a key that also has a plain value.
        mixed = any(c.alias("").str.starts_with("{").any() for c in cells if c.dtype == pl.String)
        if cells.height == len(rows) and not mixed:
            return cells, rows
    # Name the line at fault, or else accept the NaN that Python writes and JSON forbids.
    records = {}
    for row, line in zip(rows, lines, strict=True):
        try:
            record = json.loads(line, parse_constant=str)
            if not isinstance(record, dict):
                raise ValueError("not an object")
            records[row] = dict(_leaves(record))
        except (ValueError, RecursionError) as error:
            if not skip_bad:
                cause = f"{getattr(error, 'msg', error)}; write one object a line, or {SKIP_HINT}"
                raise TableError(f"{source}, row {row}: {cause}") from None
    keys = {key for record in records.values() for key in record}
    parents = {key[: dot.start()] for key in keys for dot in re.finditer(r"\.", key)} & keys
    for record in records.values():
        for key in parents & record.keys():
            if str(record[key]).strip().lower() in MISSING_MARKS:
                del record[key]
    flat = "\n".join(map(json.dumps, records.values())).encode()
    cells = pl.read_ndjson(flat, infer_schema_length=None) if records else pl.DataFrame()
    return cells, pl.Series(list(records), dtype=pl.Int64)


def _leaves(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:  # As text, a list can share a column with anything.
            yield prefix + key, json.dumps(value) if isinstance(value, list) else value


def excel_table(file: IO[bytes], source: str, options: ReadOptions) -> Table:
    """One sheet. It is read as text would be, since it too may have titles, footers and marks."""
    import fastexcel

    try:
        book = fastexcel.read_excel(file.read())
        sheets = book.sheet_names
        if options.sheet not in (None, *sheets):
            raise TableError(f"{source} has no sheet {options.sheet!r}, only {list_names(sheets)}")
        visible = [s for s in sheets if book.load_sheet(s, n_rows=0).visible == "visible"]
        for name in [options.sheet] if options.sheet else visible or sheets:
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
    text = re.sub(rf"{_ATTRIBUTE}date\b.*", r"@attribute \1 string", text)
    # To Weka an integer is any number, but the library would cut off its decimals.
    text = re.sub(rf"{_ATTRIBUTE}integer\b.*", r"@attribute \1 numeric", text)
    text = re.sub(r"(?im)^[ \t]*(@relation|@attribute)[ \t]+", r"\1 ", text)
    text = _TRAILING_COMMENT.sub(r"\1", text) if "%" in text else text
    try:
        document = arff.loads(text)
    except (arff.ArffException, ValueError, IndexError) as error:
        raise TableError(f"{source} cannot be read as ARFF: {error}") from None
    kinds = dict(document["attributes"])
    numeric = ("NUMERIC", "REAL")
    schema = {name: pl.Float64 if kind in numeric else pl.String for name, kind in kinds.items()}
    cells = pl.DataFrame(document["data"], schema=schema, orient="row")
    lines = [at for at, line in enumerate(text.split("\n"), 1) if line.strip()[:1] not in "%"]
    rows = pl.Series(lines[len(lines) - cells.height :], dtype=pl.Int64)
    nominal = tuple(name for name, kind in kinds.items() if isinstance(kind, list))
    return Table(source, cells, rows, nominal=nominal)


def flattened(cells: pl.DataFrame) -> pl.DataFrame:
    """``{"imu": {"x": 1}}`` becomes the column ``imu.x``."""
    while pl.Struct in cells.dtypes:
        cells = cells.unnest(pl.selectors.struct(), separator=".")
    return cells


def typed_name(name: str) -> str:
    """A column's name without the space that `literal_names` put after it."""
    return name[:-1] if name.endswith(" ") and _PATTERN.fullmatch(name[:-1]) else name


def literal_names(cells: pl.DataFrame) -> pl.DataFrame:
    """Put a space after ``*`` and ``^a$``, which Polars would take for patterns.

    Names are compared without stray spaces, so the columns are still found as they were typed.
    """
    names = [f"{name} " if _PATTERN.fullmatch(name) else name for name in cells.columns]
    if names == cells.columns:
        return cells
    return pl.DataFrame([column.alias(name) for column, name in zip(cells, names, strict=True)])
