"""Work out from a few lines how delimited text is laid out: separator, titles, header, footer."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, mode

from evifuse.io.read_options import ReadOptions
from evifuse.io.table import MISSING_MARKS, TableError, list_names, placeholder_name

Row = tuple[int, list[str]]
_NUMBER = re.compile(r"[+-]?[.,]?\d([\d.,]*\d)?\.?([eE][+-]?\d+)?")
_POINT_NUMBER = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")
_COMMA_NUMBER = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SUMMARY = re.compile(r"(grand )?(total|sum|average|mean)s?:?", re.IGNORECASE)
_REMARK = re.compile(r"#.*|(?=.*[^\W\d]{3}).*[\w:] .+")
_LONGEST_FOOTER = 10


@dataclass(frozen=True)
class Layout:
    """How to read the rows, which start on line `first_line`, counted from 1."""

    separator: str
    names: list[str]
    first_line: int
    has_header: bool
    decimal_comma: bool
    notes: tuple[str, ...]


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
        raise TableError(f"{source}, row {line}: {error}; check its quotation marks") from None


def find_layout(lines: list[str], source: str, options: ReadOptions) -> Layout:
    """The layout of a file that starts with these lines."""
    skip = options.skip or 0
    separator = options.separator or _separator(lines[skip : skip + 60])
    rows = _sample(lines[skip:], separator, skip + 1)
    if not rows:
        list(split_rows(lines[skip:], separator, source, skip + 1))  # Names a stray quotation mark.
        raise TableError(f"{source} is empty")
    titles = _count_titles([cells for _, cells in rows]) if options.skip is None else 0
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
        line += 1 + "".join(first).count("\n")
    names = [name or placeholder_name(at) for at, name in enumerate(names, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise TableError(f"{source}: more than one column is named {list_names(repeated)}")
    comma = options.decimal == "," if options.decimal else _has_decimal_commas(data, separator)
    return Layout(separator, names, line, has_header, comma, tuple(notes))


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


def _has_decimal_commas(rows: list[list[str]], separator: str) -> bool:
    """Without semicolons, 1,234 may be a thousand or so; it takes a number like 1,5 to tell."""
    cells = [cell for row in rows for cell in row]
    if any(_COMMA_NUMBER.fullmatch(c) and not _THOUSANDS.fullmatch(c) for c in cells if "," in c):
        return True
    return separator == ";" and not any(map(_POINT_NUMBER.fullmatch, cells))


def _skipped(rows: list[Row], side: str, flag: str, source: str) -> str:
    (first, cells), last = rows[0], rows[-1][0]
    place = f"row {first}" if first == last else f"rows {first} to {last}"
    words = " ".join(filter(None, cells))[:40]
    return f"{source}: skipped {place}, {side} the table ({words!r}); {flag} overrides this."


def _extent(cells: list[str]) -> int:
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1]), 0)


def _has_number(cells: list[str]) -> bool:
    return any(map(_NUMBER.fullmatch, cells))


def _is_reading(cell: str) -> bool:
    return cell.lower() in MISSING_MARKS or _NUMBER.fullmatch(cell) is not None
