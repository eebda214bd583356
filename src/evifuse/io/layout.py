"""Work out from a few lines how delimited text is laid out: separator, titles, header, footer."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, takewhile
from statistics import fmean, mode

import polars as pl

from evifuse.io.cells import MISSING_MARKS, shows_decimal, split_units
from evifuse.io.read_options import ReadOptions
from evifuse.io.table import TableError, list_names, placeholder_name

Row = tuple[int, list[str]]
_NUMBER = re.compile(r"[+-]?[.,]?\d([\d.,]*\d)?\.?([eE][+-]?\d+)?")
_POINT_NUMBER = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")
_COMMA_NUMBER = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SUMMARY = re.compile(r"(grand )?(total|sum|average|mean)s?:?", re.IGNORECASE)
_REMARK = re.compile(r"#.*|(?=.*[^\W\d]{3}).*[\w:] .+")
_LONGEST_FOOTER = 10
_MOST_UNIT_ROWS = 4


@dataclass(frozen=True)
class Layout:
    """How to read the rows, which start on line `first_line`, counted from 1.

    Each line may end in a `terminator`. A row may omit its last cells, down to `fewest_cells`.
    """

    separator: str
    names: list[str]
    first_line: int
    has_header: bool
    decimal_comma: bool | None
    notes: tuple[str, ...]
    terminator: str
    fewest_cells: int


@dataclass(frozen=True)
class _Shape:
    """What the last rows of a sample, which are surely data, have in each column."""

    numbers: list[int]
    stamps: list[int]  # Text with digits, such as a date.
    words: set[tuple[int, str]]
    extent: int

    @staticmethod
    def of(rows: list[list[str]]) -> "_Shape":
        last = rows[len(rows) // 2 :][-20:]
        cells = [(at, cell) for row in last for at, cell in enumerate(row)]
        numbers = Counter(at for at, cell in cells if _NUMBER.fullmatch(cell))
        words = [(at, cell) for at, cell in cells if not _is_reading(cell)]
        stamps = Counter(at for at, cell in words if re.search(r"\d", cell))
        return _Shape(
            [at for at, count in numbers.items() if 2 * count > len(last)],
            [at for at, count in stamps.items() if 2 * count > len(last)],
            set(words),
            max(map(_extent, last)),
        )

    def is_data(self, cells: list[str]) -> bool:
        return (
            _has_number(cells)
            and all(at < len(cells) and _is_reading(cells[at]) for at in self.numbers)
            and all(re.search(r"\d|^$", cells[at]) for at in self.stamps if at < len(cells))
        )

    def is_units(self, cells: list[str]) -> bool:
        """Words above numbers, and nothing that a row of failed readings would still have."""
        return (
            any(not _is_reading(cells[at]) for at in self.numbers if at < len(cells))
            and not _has_number([cell for cell in cells if cell != "1"])
            and not any(cells[at][:1].isdigit() for at in self.stamps if at < len(cells))
            and not any(pair in self.words for pair in enumerate(cells))
        )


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


def find_layout(lines: list[str], source: str, options: ReadOptions) -> Layout:
    """The layout of a file that starts with these lines."""
    skip = options.skip or 0
    lines = ["\n" if "\0" in line else line for line in lines]
    terminator = _terminator(lines[skip:], options.separator)
    lines = [unterminated(line, terminator) for line in lines]
    separator = options.separator or _separator(lines[skip:])
    rows = _sample(lines[skip:], separator, skip + 1)
    if not rows:
        list(split_rows(lines[skip:], separator, source, skip + 1))  # Names a stray quotation mark.
        raise TableError(f"{source} is empty")
    shape = _Shape.of([cells for _, cells in rows])
    titles = 0 if options.skip is not None else _below_preamble(rows, shape)
    if titles is None:
        titles = _count_titles([cells for _, cells in rows])
    notes = [_skipped(rows[:titles], "above", "--skip", source)] if titles else []
    (line, first), *body = rows[titles:]
    data = [cells for _, cells in body]
    has_header = _is_header(first, data) if options.header is None else options.header
    if not has_header:
        names = [""] * len(first)
        data.append(first)
        notes.append(f"{source} has no header, so its columns are column1, column2 and so on.")
    else:
        names = [" ".join(name.split("\n")) for name in first]
        if names[0].startswith("# ") or (names[0] == "#" and separator == " "):  # As NumPy saves.
            names = [names[0][2:], *names[1:]] if names[0][2:] else names[1:]
        if _has_row_names(names, body, lines):
            names = ["", *names]
            notes.append(f"{source}: the header is one name short, so column 1 holds row names.")
        # Only words above numbers are surely a header.
        if options.header is None and (_has_number(names) or not any(map(_has_number, data))):
            notes.append(f"{source}: row {line} is taken as the header; if not, give --no-header.")
        if units := list(takewhile(lambda row: shape.is_units(row[1]), body[:_MOST_UNIT_ROWS])):
            notes.append(f"{source}: skipped {_place(units)}, the units under the header.")
            (line, first), data = units[-1], data[len(units) :]
        line += 1 + "".join(first).count("\n")
    names = [name or placeholder_name(at) for at, name in enumerate(names, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise TableError(f"{source}: more than one column is named {list_names(repeated)}")
    comma = options.decimal == "," if options.decimal else _has_decimal_commas(data)
    fewest = len(names)
    # Between spaces, the cell that is absent could be any.
    if separator != " " and (short := _omitting(data, len(names), bool(options.skip_bad_rows))):
        fewest = short
        notes.append(
            f"{source}: many rows end before {names[short]!r}, so their last cells are missing; "
            "if they are torn, give --skip-bad-rows."
        )
    return Layout(separator, names, line, has_header, comma, tuple(notes), terminator, fewest)


def unterminated(text: str, terminator: str) -> str:
    """The text without the mark that ends each of its lines."""
    return re.sub(rf"(?m){re.escape(terminator)}[ \t]*$", "", text) if terminator else text


def without_footer(
    block: str, first_line: int, layout: Layout, source: str, lines: int | None
) -> tuple[str, tuple[str, ...]]:
    """The last block of a file without its closing remarks and totals, or its last `lines`."""
    kept = block.rstrip("\n").rsplit("\n", _LONGEST_FOOTER if lines is None else lines + 1)
    if lines is not None:
        return "\n".join(kept[: max(len(kept) - lines, 0)]) + "\n", ()
    footer: list[Row] = []
    for at in range(len(kept) - 1, 0, -1):
        for _, cells in _sample([kept[at]], layout.separator, 1):
            remark = _extent(cells) == 1 < len(layout.names) and _REMARK.fullmatch(cells[0])
            # A value that other rows have too is a label, in a row that lacks its readings.
            if not (remark or _SUMMARY.fullmatch(cells[0])) or block.count(cells[0]) > 1:
                break
            above = "\n".join(kept[:at]) + "\n"
            footer.insert(0, (first_line + above.count("\n"), cells))
        else:
            continue
        break
    return (above, (_skipped(footer, "below", "--footer", source),)) if footer else (block, ())


def _sample(lines: list[str], separator: str, first: int) -> list[Row]:
    """The rows with something in them, up to any that cannot be split."""
    rows = []
    with suppress(TableError):
        for line, cells in split_rows(lines, separator, "", first):
            if any(trimmed := [cell.strip() for cell in cells]):
                rows.append((line, trimmed))
    return rows


def _separator(lines: list[str]) -> str:
    """Of the marks that split most rows, the one that leaves the greatest share of numbers."""
    shares: dict[str, float] = {}
    for mark in "\t;,| ":
        if mark == " " and shares.keys() - {","}:
            break
        rows = [cells for _, cells in _sample(lines, mark, 1)]
        if split := [cells for cells in rows if len(cells) > 1]:
            share = fmean(_is_reading(cell) for cells in split[-10:] for cell in cells)
            if 2 * len(split) > len(rows) or (share and mark != " "):
                shares[mark] = share * len(split) / len(rows)
    return max(shares, key=shares.__getitem__, default=",")


def _terminator(lines: list[str], separator: str | None) -> str:
    """A mark that ends most lines and stands nowhere else in them, as ``;`` does in ``1,2;``."""
    last = [line.strip() for line in lines[len(lines) // 2 :] if line.strip()]
    for mark in ";|".replace(separator or " ", ""):
        ended = [line for line in last if line.find(mark) == len(line) - 1]
        if 2 * sum(bool(re.search(r"[,;\s]", line[:-1])) for line in ended) > len(last):
            return mark
    return ""


def _below_preamble(rows: list[Row], shape: _Shape) -> int | None:
    """Where the header is, if it is among rows of words that stand directly on the data."""
    start = next((at for at, (_, cells) in enumerate(rows) if shape.is_data(cells)), 0)
    names = {}
    for at in reversed(range(start)):
        line, cells = rows[at]
        units = shape.is_units(cells)
        if (_has_number(cells) and not units) or (names and rows[at + 1][0] > line + 1):
            break
        if 2 * _extent(cells) > shape.extent:
            names[at] = len({cell for cell in cells if not _is_reading(cell)})
    header = max(reversed(names), key=names.__getitem__, default=None)
    # Data that merely has a bad cell must not be lost as a preamble.
    above = (pair for _, cells in rows[:header] for pair in enumerate(cells))
    if header is None or not shape.is_units(rows[header][1]) or shape.words.intersection(above):
        return None
    return header


def _omitting(rows: list[list[str]], width: int, torn: bool) -> int:
    """The fewest cells in a row if the writer omits empty last cells, or else 0.

    Such rows are common, end in a whole cell, and have words only where full rows have them.
    """
    lengths = Counter(len(cells) for cells in rows if len(cells) < width)
    common = [n for n, count in lengths.items() if count >= max(3, len(rows) / (2 if torn else 10))]
    if not common or 2 * (fewest := min(common)) <= width:
        return 0
    short = [cells for cells in rows if fewest <= len(cells) < width]
    full = [cells for cells in rows if len(cells) >= width]
    wordy = [
        {at for cells in some for at, cell in enumerate(cells) if not _is_reading(cell)}
        for some in (short, full or short)
    ]
    return fewest if wordy[0] <= wordy[1] and (not full or all(c[-1] for c in short)) else 0


def _count_titles(rows: list[list[str]]) -> int:
    """How many rows stand above the header or, if there is none, above the data."""
    width = mode(len(cells) for cells in rows)
    if width == 1:
        width = max(map(len, rows))
    extent = min(max(map(_extent, rows)), width)
    full = (
        at for at, cells in enumerate(rows) if _has_number(cells) and 2 * _extent(cells) > extent
    )
    start = next((at for at in full if len(rows[at]) >= width), len(rows))
    wordy = [at for at in range(start) if not _has_number(rows[at]) and len(rows[at]) >= width - 1]
    header = max(wordy, key=lambda at: (len(rows[at]) == width, _extent(rows[at])), default=None)
    if header is not None and (2 * _extent(rows[header]) > extent or start == len(rows)):
        # A header that is a name short stays one, even above rows that have no numbers.
        return 0 if header == 1 and 1 < _extent(rows[0]) == width - 1 and len(wordy) > 2 else header
    remarks = (_extent(cells) == 1 < width and _REMARK.fullmatch(cells[0]) for cells in rows)
    return next((at for at, remark in enumerate(remarks) if not remark), 0)


def _is_header(first: list[str], rows: list[list[str]]) -> bool:
    """A header has a word that never comes again in its column. Among numbers, S01 is no word.

    In a table of words alone, a rare value does that too, so most of the row must not come again.
    """
    numbered = _has_number(first)
    word = r"\D+" if numbered else r"(?s).+"
    # Files that were put end to end repeat their header.
    others = [cells for cells in rows if numbered or cells != first]
    unique = [
        all(cells[at : at + 1] != [cell] for cells in others)
        for at, cell in enumerate(first)
        if re.fullmatch(word, cell) and not _is_reading(cell)
    ]
    return any(unique) and (any(map(_has_number, [first, *rows])) or fmean(unique) >= 0.5)


def _has_row_names(names: list[str], rows: list[Row], lines: list[str]) -> bool:
    """R writes a name before each row, quoted or counting up, and none for them in the header."""
    if len(rows) < 2 or mode(len(cells) for _, cells in rows) != len(names) + 1:
        return False
    longer = [(line, cells) for line, cells in rows if len(cells) > len(names)]
    firsts = [cells[0] for _, cells in longer]
    counted = all(map(str.isdecimal, firsts)) and all(int(a) < int(b) for a, b in pairwise(firsts))
    quoted = all(lines[line - 1].startswith('"') for line, _ in longer)
    distinct = len(set(firsts)) == len(firsts)
    return (counted or (quoted and distinct)) and any(cells[-1] for _, cells in longer)


def _has_decimal_commas(rows: list[list[str]]) -> bool | None:
    """None if no cell tells: 1,234 may be a thousand or so, and it takes a number like 1,5."""
    cells = split_units(pl.Series([cell.strip() for row in rows for cell in row], dtype=pl.String))
    return next((mark == "," for mark in ",." if shows_decimal(cells[0], mark)), None)


def _skipped(rows: list[Row], side: str, flag: str, source: str) -> str:
    words = " ".join(filter(None, rows[0][1]))[:40]
    return f"{source}: skipped {_place(rows)}, {side} the table ({words!r}); {flag} overrides this."


def _place(rows: list[Row]) -> str:
    first, last = rows[0][0], rows[-1][0]
    return f"row {first}" if first == last else f"rows {first} to {last}"


def _extent(cells: list[str]) -> int:
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1]), 0)


def _has_number(cells: list[str]) -> bool:
    return any(map(_NUMBER.fullmatch, cells))


def _is_reading(cell: str) -> bool:
    return cell.lower() in MISSING_MARKS or _NUMBER.fullmatch(cell) is not None
