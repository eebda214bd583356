"""Find the header among the titles, settings and units that stand above a table's data."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import dropwhile, pairwise
from statistics import fmean, mode

from evifuse.io.tables.categories import TIME_PATTERN
from evifuse.io.tables.lines import (
    NUMBER,
    REMARK,
    Row,
    extent_of,
    has_number,
    is_reading,
)

MOST_UNIT_ROWS = 4


@dataclass(frozen=True)
class Shape:
    """What the last rows of a sample, which are surely data, have in each column."""

    numbers: list[int]
    stamps: list[int]  # Text with digits, such as a date.
    words: set[tuple[int, str]]
    extent: int

    @staticmethod
    def of(rows: list[list[str]]) -> "Shape":
        last = rows[len(rows) // 2 :][-20:]
        cells = [(at, cell) for row in last for at, cell in enumerate(row)]
        numbers = Counter(at for at, cell in cells if NUMBER.fullmatch(cell))
        words = [(at, cell) for at, cell in cells if not is_reading(cell)]
        stamps = Counter(at for at, cell in words if re.search(r"\d", cell))
        shape = Shape(
            [at for at, count in numbers.items() if 2 * count > len(last)],
            [at for at, count in stamps.items() if 2 * count > len(last)],
            set(words),
            max(map(extent_of, last)),
        )
        # Sorted by class, the first rows have a label that the last do not.
        body = dropwhile(lambda row: not shape.is_data(row), rows)
        data = (pair for row in body if has_number(row) for pair in enumerate(row))
        return replace(shape, words=shape.words | {p for p in data if not is_reading(p[1])})

    def is_data(self, cells: list[str]) -> bool:
        return (
            has_number(cells)
            and all(at < len(cells) and is_reading(cells[at]) for at in self.numbers)
            and all(re.search(r"\d|^$", cells[at]) for at in self.stamps if at < len(cells))
        )

    def is_units(self, cells: list[str]) -> bool:
        """Words above numbers, and nothing that a row of failed readings would still have."""
        wordy = {at for at, _ in self.words}.difference(self.numbers, self.stamps)
        usual = {at for at, cell in enumerate(cells) if (at, cell) in self.words}
        # Dashes alone say "no unit", where a row of data would have its label or its time.
        dashes = set("".join(cells)) == {"-"} and bool(wordy or self.stamps)
        return (
            (dashes or any(not is_reading(cells[at]) for at in self.numbers if at < len(cells)))
            and not has_number([cell for cell in cells if cell != "1"])
            and not any(cells[at][:1].isdigit() for at in self.stamps if at < len(cells))
            and not (usual and (usual >= wordy or usual - wordy))
        )


def below_preamble(rows: list[Row], shape: Shape) -> int | None:
    """Where the header is, if it is among rows of words that stand directly on the data."""
    start = next((at for at, (_, cells) in enumerate(rows) if shape.is_data(cells)), 0)
    names: dict[int, int] = {}
    for at in reversed(range(start)):
        line, cells = rows[at]
        units = shape.is_units(cells)
        if (has_number(cells) and not units) or (names and rows[at + 1][0] > line + 1):
            break
        if 2 * extent_of(cells) > shape.extent:
            names[at] = len({cell for cell in cells if not is_reading(cell)})
    header = max(reversed(names), key=names.__getitem__, default=None)
    # Data that merely has a bad cell must not be lost as a preamble.
    above = (pair for _, cells in rows[:header] for pair in enumerate(cells))
    if header is None or not shape.is_units(rows[header][1]) or shape.words.intersection(above):
        return None
    return header


def count_titles(rows: list[list[str]]) -> int:
    """How many rows stand above the header or, if there is none, above the data."""
    width = mode(len(cells) for cells in rows)
    if width == 1:
        width = max(map(len, rows))
    extent = min(max(map(extent_of, rows)), width)
    full = (
        at for at, cells in enumerate(rows) if has_number(cells) and 2 * extent_of(cells) > extent
    )
    start = next((at for at in full if len(rows[at]) >= width), len(rows))
    wordy = [at for at in range(start) if not has_number(rows[at]) and len(rows[at]) >= width - 1]
    header = max(wordy, key=lambda at: (len(rows[at]) == width, extent_of(rows[at])), default=None)
    if header is not None and (2 * extent_of(rows[header]) > extent or start == len(rows)):
        # A header that is a name short stays one, even above rows that have no numbers.
        return (
            0 if header == 1 and 1 < extent_of(rows[0]) == width - 1 and len(wordy) > 2 else header
        )
    remarks = (extent_of(cells) == 1 < width and REMARK.fullmatch(cells[0]) for cells in rows)
    return next((at for at, remark in enumerate(remarks) if not remark), 0)


def is_header(first: list[str], rows: list[list[str]]) -> bool:
    """A header has a word that never comes again in its column. Among numbers, S01 is no word.

    In a table of words alone, a rare value does that too, so most of the row must not come again.
    """
    numbered = has_number(first)
    word = r"\D+" if numbered else r"(?s).+"
    # Files that were put end to end repeat their header.
    others = [cells for cells in rows if numbered or cells != first]
    unique = [
        all(cells[at : at + 1] != [cell] for cells in others)
        for at, cell in enumerate(first)
        if re.fullmatch(word, cell) and not is_reading(cell)
    ]
    return any(unique) and (any(map(has_number, [first, *rows])) or fmean(unique) >= 0.5)


def is_surely_header(names: list[str], rows: list[list[str]]) -> bool:
    """Whether these are words alone, and stand above numbers or above a column of times."""
    above_times = (
        not (is_reading(name) or re.search(r"\d", name))
        and all(re.search(TIME_PATTERN, cell) for cell in column)
        for name, column in zip(names, zip(*rows, strict=False), strict=False)
    )
    return not has_number(names) and (any(map(has_number, rows)) or any(above_times))


def has_row_names(names: list[str], rows: list[Row], lines: list[str]) -> bool:
    """R writes a name before each row, quoted or counting up, and none for them in the header."""
    if len(rows) < 2 or mode(len(cells) for _, cells in rows) != len(names) + 1:
        return False
    longer = [(line, cells) for line, cells in rows if len(cells) > len(names)]
    firsts = [cells[0] for _, cells in longer]
    counted = all(map(str.isdecimal, firsts)) and all(int(a) < int(b) for a, b in pairwise(firsts))
    quoted = all(lines[line - 1].startswith('"') for line, _ in longer)
    distinct = len(set(firsts)) == len(firsts)
    return (counted or (quoted and distinct)) and any(cells[-1] for _, cells in longer)
