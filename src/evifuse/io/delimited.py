"""Read delimited text.

The standard library's parser is used because it reports each row's length and line, where
data-frame readers pad a cut-off row with missing values.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import polars as pl

from evifuse.io.table import MISSING_MARKS, Table, TableError, list_names, placeholder_name

SEPARATORS = "\t;,|"
_SAMPLE_LINES = 50
_BATCH_CELLS = 500_000
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")


def read_delimited(path: Path) -> Table:
    """Read UTF-8 text whose cells are separated by commas, semicolons, tabs or bars."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            sample = list(islice(file, _SAMPLE_LINES))
            separator = max(SEPARATORS, key=lambda separator: _fitness(separator, sample))
            cells, lines = _gather(_rows(chain(sample, file), separator, str(path)), str(path))
    except UnicodeDecodeError:
        raise TableError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None

    has_header = _starts_with_header(cells)
    if has_header:
        names = _column_names(cells.row(0), str(path))
        cells, lines = cells[1:], lines[1:]
    else:
        names = [placeholder_name(at + 1) for at in range(cells.width)]
    if cells.is_empty():
        raise TableError(f"{path} has a header but no rows")
    cells.columns = names
    return Table(str(path), cells, lines, has_header, decimal_comma=separator == ";")


def _fitness(separator: str, sample: list[str]) -> tuple[int, int]:
    """How many lines the separator splits as it does the first, then into how many cells."""
    unquoted = (re.sub(r'"[^"]*"', "", line) for line in sample if line.strip())
    counts = [line.count(separator) for line in unquoted]
    return (counts.count(counts[0]), counts[0]) if counts and counts[0] else (0, separator == ",")


def _rows(lines: Iterable[str], separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not a blank line, with the line on which it starts."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if len(cells) > 1 or (cells and cells[0].strip()):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise TableError(f"{source}, row {line}: {error}; check its quotation marks") from None


def _gather(rows: Iterator[tuple[int, list[str]]], source: str) -> tuple[pl.DataFrame, pl.Series]:
    first = next((row for row in rows if "".join(row[1]).strip()), None)
    if first is None:
        raise TableError(f"{source} is empty")
    width = len(first[1])
    schema = {str(at): pl.String for at in range(width)}
    rows = chain([first], rows)
    frames, lines = [], []
    # Python strings take several times the memory of Polars ones, so few are held at a time.
    while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
        for line, cells in batch:
            if len(cells) < width or "".join(cells[width:]).strip():
                raise TableError(
                    f"{source}, row {line}: {len(cells)} cells, where row {first[0]} has {width}"
                )
            del cells[width:]
        frames.append(pl.DataFrame([cells for _, cells in batch], schema=schema, orient="row"))
        lines.append(pl.Series([line for line, _ in batch]))
    return pl.concat(frames, rechunk=True).select(pl.all().str.strip_chars()), pl.concat(lines)


def _starts_with_header(cells: pl.DataFrame) -> bool:
    """A first row with numbers in it is data, unless it also has a word that never comes again."""
    first = cells.row(0)
    return not any(map(_NUMBER.fullmatch, first)) or any(
        re.fullmatch(r"\D+", cell) and cell.lower() not in MISSING_MARKS and cell not in column[1:]
        for cell, column in zip(first, cells, strict=True)
    )


def _column_names(header: tuple[str, ...], source: str) -> list[str]:
    names = [name or placeholder_name(at + 1) for at, name in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise TableError(f"{source}: more than one column is named {list_names(repeated)}")
    return names
