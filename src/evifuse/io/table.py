"""A table as its author typed it, and the checked ways to get columns out of it."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

MISSING_MARKS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "none")
# Looser than a float, so that "1,5" and "20 C" count as bad readings and not as text.
_RESEMBLES_NUMBER = (
    r"^[(+\-\u2212]?[$€£]?[.,]?\d(\d*([.,'\s]\d{3})*|[\d,]*)([.,]\d*)?([eE][+-]?\d+)?\s*\D{0,5}$"
)
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"


class TableError(ValueError):
    """A table cannot be used as asked. The message names the place and the cause."""


def name_key(name: str) -> str:
    """The form in which names are compared: without regard to letter case or stray spaces."""
    parts = unicodedata.normalize("NFC", name).casefold().split(".")
    return ".".join(" ".join(part.split()) for part in parts)


def placeholder_name(position: int) -> str:
    """The name of a column that the file leaves unnamed, from its 1-based position."""
    return f"column{position}"


def list_names(names: Sequence[str], limit: int = 6) -> str:
    """Quote the first few names for a message."""
    shown = ", ".join(map(repr, names[:limit]))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


@dataclass(frozen=True)
class Table:
    """The cells of a file, before any column has been given a role or a type.

    Attributes
    ----------
    source : str
        What messages call the file.
    cells : polars.DataFrame
        Trimmed text, or the types that the file or the parser gave. The methods take either.
    row_numbers : polars.Series
        Where each row stands in the file, counted from 1 as an editor does.
    has_header : bool
        Whether the file named its columns.
    decimal_comma : bool
        Whether the file's dialect lets a comma be the decimal mark.
    notes : tuple of str
        What the user should be told about how the file was read.
    nominal : tuple of str
        The columns that the file declares to be categorical.
    key : str, optional
        The id column of a table that was joined from several files.
    """

    source: str
    cells: pl.DataFrame
    row_numbers: pl.Series
    has_header: bool = True
    decimal_comma: bool = False
    notes: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    key: str | None = None

    @staticmethod
    def stacked(batches: Sequence["Table"]) -> "Table":
        """The batches of one file as one table."""
        try:
            cells = pl.concat([b.cells for b in batches], how="diagonal_relaxed", rechunk=True)
        except pl.exceptions.PolarsError as error:
            raise TableError(f"{batches[0].source}: a column changes its type: {error}") from None
        rows = pl.concat([batch.row_numbers for batch in batches])
        notes = tuple(note for batch in batches for note in batch.notes)
        return replace(batches[0], cells=cells, row_numbers=rows, notes=notes)

    @cached_property
    def names(self) -> list[str]:
        """The names of the columns, in the file's order."""
        return self.cells.columns

    def named(self, name: str) -> str | None:
        """The column called `name`, in any letter case, if there is one."""
        matches = self._names_by_key.get(name_key(name), [])
        if name in matches:
            return name
        if len(matches) > 1:
            raise TableError(f"{self.source}: {name!r} could mean any of {list_names(matches)}")
        return matches[0] if matches else None

    def find(self, column: str) -> str:
        """The column with this name or, failing that, at this position counted from 1."""
        if found := self.named(column):
            return found
        if column.strip().isdecimal() and 1 <= int(column) <= len(self.names):
            return self.names[int(column) - 1]
        raise TableError(
            f"{self.source} has no column {column!r}; give a position from 1 to "
            f"{len(self.names)} or one of {list_names(self.names)}"
        )

    def without_empty_rows(self) -> "Table":
        """Leave out rows of separators alone, which is how a spreadsheet saves a blank row."""
        filled = pl.repeat(False, self.cells.height, eager=True)
        for cells in self.cells:
            filled |= (
                (cells != "").fill_null(False) if cells.dtype == pl.String else cells.is_not_null()
            )
            if filled.all():
                return self
        return replace(
            self, cells=self.cells.filter(filled), row_numbers=self.row_numbers.filter(filled)
        )

    def as_typed(self, column: str) -> pl.Series:
        """A column as text, with ``""`` for an empty cell. The number 1.0 is "1"."""
        cells = self.cells[column]
        if cells.dtype.is_float():
            cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        elif cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
            cells = pl.Series(column, [x if x is None else str(x) for x in cells.to_list()])
        return cells.cast(pl.String).str.strip_chars().fill_null("")

    def text(self, column: str, role: str) -> pl.Series:
        """A column exactly as typed. Every row must have its `role`, such as its label."""
        values = self.as_typed(column).str.normalize("NFC")  # macOS stores accents apart.
        if len(empty := (values == "").arg_true()):
            raise self.cell_error(empty, column, f"the {role} is empty")
        return values

    def states(self, column: str, known: Sequence[str] = ()) -> pl.Series:
        """A categorical column, with null for a missing reading. `known` levels stay as typed."""
        typed = self.as_typed(column).str.normalize("NFC")
        missing = _marked_missing(typed) & (typed.str.to_lowercase() != "none")  # A common state.
        # A data frame saves the code 3 as 3.0 once its column has a gap.
        tidy = typed.str.replace(r"^(-?\d+)\.0+$", "$1").set(missing, None)
        return typed.zip_with(typed.is_in(list(known)), tidy)

    def non_numeric(self, columns: Sequence[str]) -> dict[str, str]:
        """Those of `columns` with nothing like a number in them, each with what it holds."""
        found = {}
        for name in columns:
            if self.cells[name].dtype.is_numeric():
                if self.cells[name].cast(pl.Float64).fill_nan(None).count() == 0:
                    found[name] = "empty"
            elif not self.cells[name].dtype.is_nested() and self._has_number(name):
                continue
            else:
                found[name] = "empty" if _marked_missing(self.as_typed(name)).all() else "text"
        return found

    def numbers(self, columns: Sequence[str], strict: bool = True) -> pl.DataFrame:
        """The `columns` as finite floats, with null for a missing reading.

        Any other cell is an error or, if not `strict`, null as well.
        """
        typed = [self.cells[name] for name in columns]
        typed = [
            c if c.dtype.is_numeric() or c.dtype == pl.String else self.as_typed(c.name)
            for c in typed
        ]
        text = [cells for cells in typed if cells.dtype == pl.String] if self.decimal_comma else []
        pointed = [cells for cells in text if cells.str.contains(".", literal=True).any()]
        for cells in pointed if strict else ():
            self._check_points(cells)
        found = []
        for cells in typed:
            values = cells.cast(pl.Float64, strict=False)
            if cells.dtype == pl.String and values.null_count() > cells.null_count():
                plain = cells.str.replace("\N{MINUS SIGN}", "-", literal=True)
                if self.decimal_comma and not pointed:
                    plain = plain.str.replace(",", ".", literal=True)
                values = plain.cast(pl.Float64, strict=False)
            if not math.isfinite(values.sum()):
                values = values.set(~values.is_finite().fill_null(True), None)
            if strict and values.null_count() > cells.null_count():
                self._check_gaps(values)
            found.append(values)
        return pl.DataFrame(found)

    def cell_error(self, rows: pl.Series, column: str, cause: str) -> TableError:
        """An error that names the first of these rows, which are counted from 0."""
        others = f" (first of {len(rows):,} such rows)" if len(rows) > 1 else ""
        at = rows[0]
        row = f"id {self.cells[self.key][at]!r}" if self.key else f"row {self.row_numbers[at]}"
        return TableError(f"{self.source}, {row}, column {column!r}: {cause}{others}")

    def _has_number(self, column: str) -> bool:
        top = replace(self, cells=self.cells[column].head(20).to_frame())
        return any(t.as_typed(column).str.contains(_RESEMBLES_NUMBER).any() for t in (top, self))

    def _check_points(self, cells: pl.Series) -> None:
        """Where the comma is the decimal mark, 1.234 may well be a thousand or so."""
        rows = cells.str.contains(".", literal=True).arg_true()
        if cells.gather(rows).str.contains(_THOUSANDS).all():
            cause = f"{cells[rows[0]]!r} is ambiguous; save it without thousands marks, or give"
            raise self.cell_error(rows, cells.name, f"{cause} --decimal .")

    def _check_gaps(self, values: pl.Series) -> None:
        gaps, typed = values.is_null().arg_true(), self.as_typed(values.name)
        if len(bad := gaps.filter(~_marked_missing(typed.gather(gaps)))):
            cell = typed[bad[0]]
            hint = "leave a missing reading empty"
            if "," in cell:
                hint = "write no thousands marks, and decimals with a point or with --decimal ,"
            cause = f"{cell[:40]!r} is not a finite number; {hint}"
            raise self.cell_error(bad, values.name, cause)

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.names:
            names[name_key(name)].append(name)
        return names


def _marked_missing(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(MISSING_MARKS)
