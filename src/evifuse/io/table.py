"""A table as its author typed it, and the checked ways to get columns out of it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

MISSING_MARKS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "none")
# Looser than a float, so that "1,5" and "20 C" count as bad readings and not as text.
_RESEMBLES_NUMBER = r"^[+-]?[.,]?\d[\d,]*(\.\d*)?([eE][+-]?\d+)?\s*\D{0,5}$"


class TableError(ValueError):
    """A table cannot be used as asked. The message names the place and the cause."""


def name_key(name: str) -> str:
    """The form in which names are compared: without regard to letter case or stray spaces."""
    return ".".join(" ".join(part.split()) for part in name.casefold().split("."))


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
        Trimmed text, with ``""`` for an empty cell.
    row_numbers : polars.Series
        Where each row stands in the file, counted from 1 as an editor does.
    has_header : bool
        Whether the file named its columns.
    decimal_comma : bool
        Whether the file's dialect lets a comma be the decimal mark.
    """

    source: str
    cells: pl.DataFrame
    row_numbers: pl.Series
    has_header: bool = True
    decimal_comma: bool = False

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
        filled = self.cells.select(pl.any_horizontal(pl.all() != "")).to_series()
        return replace(
            self, cells=self.cells.filter(filled), row_numbers=self.row_numbers.filter(filled)
        )

    def text(self, column: str, role: str) -> pl.Series:
        """A column exactly as typed. Every row must have its `role`, such as its label."""
        values = self.cells[column]
        if len(empty := (values == "").arg_true()):
            raise self._cell_error(empty, column, f"the {role} is empty")
        return values

    def states(self, column: str, known: Sequence[str] = ()) -> pl.Series:
        """A categorical column, with null for a missing reading. `known` levels stay as typed."""
        typed = self.cells[column]
        missing = _marked_missing(typed) & (typed.str.to_lowercase() != "none")  # A common state.
        # A data frame saves the code 3 as 3.0 once its column has a gap.
        tidy = typed.str.replace(r"^(-?\d+)\.0+$", "$1").set(missing, None)
        return typed.zip_with(typed.is_in(list(known)), tidy)

    def non_numeric(self, columns: Sequence[str]) -> dict[str, str]:
        """Those of `columns` with nothing like a number in them, each with what it holds."""
        if not columns:
            return {}
        numeric = self.cells[list(columns)].select(pl.all().str.contains(_RESEMBLES_NUMBER).any())
        return {
            name: "empty" if _marked_missing(self.cells[name]).all() else "text"
            for name, has_number in numeric.row(0, named=True).items()
            if not has_number
        }

    def numbers(self, columns: Sequence[str]) -> pl.DataFrame:
        """The `columns` as finite floats, with null for a missing reading."""
        typed = self.cells[list(columns)]
        cell = pl.all()
        if self.decimal_comma and not any(typed.select(cell.str.contains(r"\.").any()).row(0)):
            cell = cell.str.replace(",", ".", literal=True)
        values = typed.select(cell.cast(pl.Float64, strict=False))
        values = values.select(pl.when(pl.all().is_finite()).then(pl.all()))
        for column in values:
            if column.has_nulls():
                self._check_gaps(column)
        return values

    def _check_gaps(self, values: pl.Series) -> None:
        gaps = values.is_null().arg_true()
        typed = self.cells[values.name].gather(gaps)
        if len(bad := gaps.filter(~_marked_missing(typed))):
            cell = self.cells[values.name][bad[0]]
            hint = "write decimals with a point" if "," in cell else "leave a missing reading empty"
            cause = f"{cell[:40]!r} is not a finite number; {hint}"
            raise self._cell_error(bad, values.name, cause)

    def _cell_error(self, rows: pl.Series, column: str, cause: str) -> TableError:
        others = f" (first of {len(rows):,} such rows)" if len(rows) > 1 else ""
        place = f"{self.source}, row {self.row_numbers[rows[0]]}, column {column!r}"
        return TableError(f"{place}: {cause}{others}")

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.names:
            names[name_key(name)].append(name)
        return names


def _marked_missing(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(MISSING_MARKS)
