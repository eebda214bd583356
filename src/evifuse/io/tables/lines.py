"""Split lines of text into cells, and tell readings from words."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from evifuse.io.tables.cells import MISSING_MARKS
from evifuse.io.tables.table import TableError

Row = tuple[int, list[str]]
NUMBER = re.compile(r"[+-]?[.,]?\d([\d.,]*\d)?\.?([eE][+-]?\d+)?")
REMARK = re.compile(r"#.*|(?=.*[^\W\d]{3}).*[\w:] .+")


def split_rows(lines: Iterable[str], separator: str, source: str, first: int = 1) -> Iterator[Row]:
    """Each row that is not a blank line, with the line on which it starts."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:  # A space after a closing quotation mark is no fault.
        padded = re.compile(rf'(?<=[^"{re.escape(separator)} ]") +(?={re.escape(separator)}|$)')
        lines = (padded.sub("", line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            if len(cells) > 1 or (cells and cells[0].strip()):
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        hint = "check its quotation marks, or give --skip-bad-rows"
        raise TableError(f"{source}, row {line}: {error}; {hint}") from None


def sample_rows(lines: list[str], separator: str, first: int) -> list[Row]:
    """The rows with something in them, up to any that cannot be split."""
    rows = []
    with suppress(TableError):
        for line, cells in split_rows(lines, separator, "", first):
            if any(trimmed := [cell.strip() for cell in cells]):
                rows.append((line, trimmed))
    return rows


def extent_of(cells: list[str]) -> int:
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1]), 0)


def has_number(cells: list[str]) -> bool:
    return any(map(NUMBER.fullmatch, cells))


def is_reading(cell: str) -> bool:
    return cell.lower() in MISSING_MARKS or NUMBER.fullmatch(cell) is not None
