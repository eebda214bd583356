"""A table as its author typed it, and the checked ways to get columns out of it."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from evifuse.io.tables.cells import (
    MISSING_MARKS,
    MISSING_STATES,
    as_floats,
    either_way,
    shows_decimal,
    shows_thousands,
    split_units,
)
from evifuse.io.tables.torn import RUN_ON_HINT, torn_cells
from evifuse.runtime.lazy import cached_property

# Looser than a float, so that "1,5" and "20 C" count as bad readings and not as text.
_RESEMBLES_NUMBER = (
    r"^[(+\-\u2212]?[$€£]?[.,]?\d(\d*([.,'\s]\d{3})*|[\d,]*)([.,]\d*)?([eE][+-]?\d+)?\s*\D{0,5}$"
)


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
    decimal_comma : bool or None
        Whether the comma is the decimal mark, or None if the top of the file does not show.
    notes : tuple of str
        What the user should be told about how the file was read.
    nominal : tuple of str
        The columns that the file declares to be categorical.
    key : str, optional
        The id column of a table that was joined from several files.
    files : tuple of (str, int)
        Each file of a stacked table, with what was added to the numbers of its rows.
    header_units : dict
        What the first row of units under the header says of each column.
    """

    source: str
    cells: pl.DataFrame
    row_numbers: pl.Series
    has_header: bool = True
    decimal_comma: bool | None = None
    notes: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    key: str | None = None
    files: tuple[tuple[str, int], ...] = ()
    header_units: dict[str, str] = field(default_factory=dict)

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
        """A column as typed. Every row must have its `role`, such as its label."""
        values = _as_seen(self.as_typed(column))
        if len(empty := (values == "").arg_true()):
            raise self.cell_error(empty, column, f"the {role} is empty")
        return values

    def states(self, column: str, known: Sequence[str] = ()) -> pl.Series:
        """A categorical column, with null for a missing reading. `known` levels stay as typed."""
        typed = self.as_typed(column).str.normalize("NFC")
        seen = _as_seen(typed)
        missing = seen.str.to_lowercase().is_in(MISSING_STATES)
        # A data frame saves the code 3 as 3.0 once its column has a gap.
        tidy = seen.str.replace(r"^(-?\d+)\.0+$", "$1").set(missing, None)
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

    def numbers(
        self, columns: Sequence[str], strict: bool = True, units: Mapping[str, str] | None = None
    ) -> pl.DataFrame:
        """The `columns` as finite floats, with null for a missing reading.

        A column may have one unit in every cell, which must be the one in `units` if that names
        it. Any other cell is an error or, if not `strict`, null as well.
        """
        found, written = {}, {}
        for name in columns:
            cells = self.cells[name]
            cells = cells if cells.dtype.is_numeric() else self._as_text(name)
            found[name] = cells.cast(pl.Float64, strict=False)
            if found[name].null_count() > cells.null_count() and not (
                _marked_missing(cells.filter(found[name].is_null())).all()
            ):
                written[name] = self._without_unit(cells, strict, (units or {}).get(name))
            elif cells.dtype == pl.String and self._doubts_points(cells):
                written[name] = cells
        decimal = self._decimal_mark(columns, written, strict)
        for name in columns:
            values = as_floats(written[name], decimal) if name in written else found[name]
            if strict and name in written and values.null_count() > written[name].null_count():
                self._check_gaps(values)
            if not math.isfinite(values.sum()):
                values = values.set(~values.is_finite().fill_null(True), None)
            found[name] = values
        return pl.DataFrame(list(found.values()))

    def units(self, columns: Sequence[str]) -> dict[str, str]:
        """The unit in the cells of each of these columns of numbers that has one."""
        found = {}
        for name in columns:
            if not self.cells[name].dtype.is_numeric():
                cells = self._as_text(name)
                if (plain := cells.cast(pl.Float64, strict=False)).count() == cells.count():
                    continue
                words = cells.filter(plain.is_null())
                if len(units := split_units(words.unique(maintain_order=True))[1].drop_nulls()):
                    found[name] = units[0]
        return found

    def without(self, words: Mapping[str, Sequence[object]]) -> "Table":
        """With an empty cell for each of a column's `words`, in any letter case."""
        cells = self.cells.clone()
        for name, own in words.items():
            if marks := [word.lower() for word in own if isinstance(word, str)]:
                typed = self.as_typed(name)
                if (found := typed.str.to_lowercase().is_in(marks)).any():
                    cells.replace_column(self.names.index(name), typed.set(found, None))
        return replace(self, cells=cells)

    def cell_error(self, rows: pl.Series, column: str, cause: str) -> TableError:
        """An error that names the first of these rows, which are counted from 0."""
        others = f" (first of {len(rows):,} such rows)" if len(rows) > 1 else ""
        at = rows[0]
        source, number = self.source, self.row_numbers[at]
        if earlier := [(file, number - offset) for file, offset in self.files if offset < number]:
            source, number = earlier[-1]
        row = f"id {self.cells[self.key][at]!r}" if self.key else f"row {number}"
        return TableError(f"{source}, {row}, column {column!r}: {cause}{others}")

    def _has_number(self, column: str) -> bool:
        if self._as_text(column).head(20).str.contains(_RESEMBLES_NUMBER).any():
            return True
        if self.as_typed(column).str.contains(_RESEMBLES_NUMBER).any():
            return True
        units = split_units(self.states(column).drop_nulls())[1]
        return units.drop_nulls().n_unique() == 1 and 2 * units.count() > len(units)

    def _doubts_points(self, cells: pl.Series) -> bool:
        """Whether the points in these numbers may mark thousands."""
        if self.decimal_comma is None:
            return shows_thousands(cells, ".")
        return self.decimal_comma and cells.str.contains(".", literal=True).any()

    def _as_text(self, column: str) -> pl.Series:
        cells = self.cells[column]
        return cells if cells.dtype == pl.String else self.as_typed(column)

    def _without_unit(self, cells: pl.Series, strict: bool, expected: str | None) -> pl.Series:
        """The cells with null for each mark of a missing reading, and without their one unit."""
        cells = cells.str.strip_chars()
        cells = cells.set(_marked_missing(cells).fill_null(False), None)
        if not cells.str.contains(r"[^\d.,]").any():
            return cells
        numbers, units = split_units(cells)
        if not strict or not units.count():
            return numbers
        if 2 * units.count() <= cells.count():  # A slip of the pen, more likely than a unit.
            return cells
        unit = expected or units.drop_nulls()[0]
        if len(rows := (units != unit).arg_true()):
            cause = f"the model was fitted on {unit!r}" if expected else f"others are in {unit!r}"
            cause = f"{cells[rows[0]]!r} is in {units[rows[0]]!r}, but {cause}"
            raise self.cell_error(rows, cells.name, f"mixed units: {cause}; convert them to one")
        if len(rows := (units.is_null() & cells.is_not_null()).arg_true()):
            cause = f"{cells[rows[0]][:40]!r} is not a number in {unit!r}, as the others are"
            raise self.cell_error(rows, cells.name, cause)
        return numbers

    def _decimal_mark(
        self, columns: Sequence[str], written: Mapping[str, pl.Series], strict: bool
    ) -> str:
        """The decimal mark. A number that the other mark would change a thousandfold is refused."""
        comma = self.decimal_comma
        if comma is None and any(c.str.contains(",").any() for c in written.values()):
            texts = [written[n] if n in written else self.as_typed(n) for n in columns]
            shown = [mark for mark in ".," if any(shows_decimal(c, mark) for c in texts)]
            comma = shown == [","] if shown else None
        for cells in written.values() if strict else ():
            if comma is None:
                self._check_unambiguous(cells, "." if shows_thousands(cells, ".") else ",")
            elif comma and not (shows_decimal(cells, ",") or shows_thousands(cells, ".")):
                self._check_unambiguous(cells, ".")
        if comma and strict and any(shows_decimal(cells, ".") for cells in written.values()):
            for cells in written.values():
                self._check_unambiguous(cells, ",")
            return "."  # Each cell with a decimal comma is then refused in its turn.
        return "," if comma else "."

    def _check_unambiguous(self, cells: pl.Series, mark: str) -> None:
        if len(rows := either_way(cells, mark).arg_true()) and not shows_decimal(cells, mark):
            cause = (
                f"{cells[rows[0]]!r} is ambiguous, since {mark!r} may mark thousands or decimals"
            )
            hint = "give --decimal . or --decimal , to say which is the decimal mark"
            if self.decimal_comma and mark == ",":
                hint = "the table has decimal points as well, so write all decimals in one way"
            elif self.decimal_comma:
                hint = "save it without thousands marks, or give --decimal ."
            raise self.cell_error(rows, cells.name, f"{cause}; {hint}")

    def _check_gaps(self, values: pl.Series) -> None:
        gaps, typed = values.is_null().arg_true(), self.as_typed(values.name)
        if len(bad := gaps.filter(~_marked_missing(typed.gather(gaps)))):
            cell = typed[bad[0]]
            hint = "if it means no reading, name it in --missing when you fit"
            if torn_cells(typed)[bad[0]]:
                hint = RUN_ON_HINT
            elif "," in cell:
                hint = "write all decimals with a point, or all with a comma and give --decimal ,"
            raise self.cell_error(bad, values.name, f"{cell[:40]!r} is not a number; {hint}")

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.names:
            names[name_key(name)].append(name)
        return names


def _marked_missing(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(MISSING_MARKS)


def _as_seen(cells: pl.Series) -> pl.Series:
    """Make text equal that looks equal: macOS stores accents apart, and web pages add spaces."""
    cells = cells.str.normalize("NFC").str.replace_all(r"[\u200b\u2060\ufeff]", "")
    return cells.str.replace_all(r"[\p{Zs}--\x20]", " ").str.strip_chars()
