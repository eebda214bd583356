"""Work out from a few lines how delimited text is laid out: separator, titles, header, footer."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from statistics import fmean

import polars as pl

from evifuse.io.tables.cells import shows_decimal, split_units
from evifuse.io.tables.headers import (
    MOST_UNIT_ROWS,
    Shape,
    below_preamble,
    count_titles,
    has_row_names,
    is_header,
    is_surely_header,
)
from evifuse.io.tables.lines import (
    REMARK,
    Row,
    extent_of,
    is_reading,
    sample_rows,
    split_rows,
)
from evifuse.io.tables.read_options import ReadOptions
from evifuse.io.tables.table import TableError, list_names, placeholder_name

_POINT_NUMBER = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")
_COMMA_NUMBER = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SUMMARY = re.compile(r"(grand )?(total|sum|average|mean)s?:?", re.IGNORECASE)
_COMMENT = re.compile(r"[#%]+\s|\s*$")
_LONGEST_FOOTER = 10


@dataclass(frozen=True)
class CsvDialect:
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
    units: list[list[str]]


def find_dialect(lines: list[str], source: str, options: ReadOptions) -> CsvDialect:
    """The dialect of a file that starts with these lines."""
    # Long comments would outvote the data. The last of them may be the header and its units.
    comments = 0 if options.skip is not None else count_comments(lines)
    skip = options.skip or (comments - 1 - MOST_UNIT_ROWS if 20 < comments < len(lines) else 0)
    binary = any("\0" in line for line in lines)
    lines = ["\n" if "\0" in line else line for line in lines]
    terminator = _terminator(lines[skip:], options.separator)
    lines = [unterminated(line, terminator) for line in lines]
    separator = options.separator or _separator(lines[skip:])
    rows = sample_rows(lines[skip:], separator, skip + 1)
    if not rows:
        list(split_rows(lines[skip:], separator, source, skip + 1))  # Names a stray quotation mark.
        if binary:
            raise TableError(f"{source} has NUL bytes and no text; it is in no format that is read")
        raise TableError(f"{source} is empty")
    shape = Shape.of([cells for _, cells in rows])
    titles = 0 if options.skip is not None else below_preamble(rows, shape)
    if titles is None:
        titles = count_titles([cells for _, cells in rows])
    above = [(at, [text.strip()]) for at, text in enumerate(lines[:skip], 1) if comments]
    above += rows[:titles]
    notes = [_skipped(above, "above", "--skip", source)] if above else []
    units: list[Row] = []
    (line, first), *body = rows[titles:]
    data = [cells for _, cells in body]
    has_header = is_header(first, data) if options.header is None else options.header
    if not has_header:
        names = [""] * len(first)
        data.append(first)
        notes.append(f"{source} has no header, so its columns are column1, column2 and so on.")
    else:
        names = [" ".join(name.split("\n")) for name in first]
        if names[0].startswith("# ") or (names[0] == "#" and separator == " "):  # As NumPy saves.
            names = [names[0][2:], *names[1:]] if names[0][2:] else names[1:]
        if has_row_names(names, body, lines):
            names = ["", *names]
            notes.append(f"{source}: the header is one name short, so column 1 holds row names.")
        if options.header is None and not is_surely_header(names, data):
            notes.append(f"{source}: row {line} is taken as the header; if not, give --no-header.")
        if units := list(takewhile(lambda row: shape.is_units(row[1]), body[:MOST_UNIT_ROWS])):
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
    below = [cells for _, cells in units]
    return CsvDialect(
        separator, names, line, has_header, comma, tuple(notes), terminator, fewest, below
    )


def count_comments(lines: Iterable[str]) -> int:
    """How many lines of comment stand at the top."""
    return sum(1 for _ in takewhile(_COMMENT.match, lines))


def unterminated(text: str, terminator: str) -> str:
    """The text without the mark that ends each of its lines."""
    return re.sub(rf"(?m){re.escape(terminator)}[ \t]*$", "", text) if terminator else text


def without_footer(
    block: str, first_line: int, dialect: CsvDialect, source: str, lines: int | None
) -> tuple[str, tuple[str, ...]]:
    """The last block of a file without its closing remarks and totals, or its last `lines`."""
    kept = block.rstrip("\n").rsplit("\n", _LONGEST_FOOTER if lines is None else lines + 1)
    if lines is not None:
        return "\n".join(kept[: max(len(kept) - lines, 0)]) + "\n", ()
    footer: list[Row] = []
    for at in range(len(kept) - 1, 0, -1):
        for _, cells in sample_rows([kept[at]], dialect.separator, 1):
            remark = extent_of(cells) == 1 < len(dialect.names) and REMARK.fullmatch(cells[0])
            # A value that other rows have too is a label, in a row that lacks its readings.
            if not (remark or _SUMMARY.fullmatch(cells[0])) or block.count(cells[0]) > 1:
                break
            above = "\n".join(kept[:at]) + "\n"
            footer.insert(0, (first_line + above.count("\n"), cells))
        else:
            continue
        break
    return (above, (_skipped(footer, "below", "--footer", source),)) if footer else (block, ())


def _separator(lines: list[str]) -> str:
    """Of the marks that split most rows, the one that leaves the greatest share of numbers."""
    shares: dict[str, float] = {}
    for mark in "\t;,| ":
        if mark == " " and shares.keys() - {","}:
            break
        rows = [cells for _, cells in sample_rows(lines, mark, 1)]
        if split := [cells for cells in rows if len(cells) > 1]:
            share = fmean(is_reading(cell) for cells in split[-10:] for cell in cells)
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
        {at for cells in some for at, cell in enumerate(cells) if not is_reading(cell)}
        for some in (short, full or short)
    ]
    return fewest if wordy[0] <= wordy[1] and (not full or all(c[-1] for c in short)) else 0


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
