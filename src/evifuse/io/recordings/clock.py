"""A file's clock: its times as seconds, and seconds as it writes them."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from evifuse.io.tables.identifiers import is_clock_name
from evifuse.io.tables.table import Table, TableError, list_names
from evifuse.io.tables.times import ANY_DAY, best_format, plain_times, time_columns
from evifuse.io.tables.torn import RUN_ON_HINT, torn_cells
from evifuse.runtime.arrays import Floats
from evifuse.signals.epochs import epoch_unit

DAY = 86_400
_USUAL_NAMES = ("time", "_time", "timestamp", "last_changed", "last_updated", "datetime", "ts", "t")
_PER_SECOND = {
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "micros", "microseconds"), 1e6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e9),
    **dict.fromkeys(("min", "minutes"), 1 / 60),
    **dict.fromkeys(("h", "hours"), 1 / 3600),
}
_FIRST_EPOCH = 1e8  # Three years in seconds, which no stopwatch reaches.
_ZONE = re.compile(r" ?(?:Z|UTC|GMT|([+-])(\d\d):?(\d\d)?)$")


def find_time(table: Table) -> list[str]:
    """The columns that say when each row was taken, if any do."""
    usual = [found for name in _USUAL_NAMES if (found := table.named(name))]
    named = usual or [name for name in table.names if is_clock_name(name)]
    if named and not table.as_typed(named[0]).head(20).str.contains(r"^\d+:").any():
        dates_only = table.as_typed(named[0]).head(20).str.contains(r"^\d+[-/.]\w+[-/.]\d+$").all()
        if not dates_only:
            return named[:1]
    top = replace(table, cells=table.cells.head(1000), row_numbers=table.row_numbers.head(1000))
    words = [name for name, holds in top.non_numeric(top.names).items() if holds == "text"]
    written = time_columns(top, words)[0]
    dates = [name for name in table.names if name.lower() == "date" and name not in written]
    return (dates + written)[-2:] or named[:1]


@dataclass(frozen=True)
class Clock:
    """How a table gives its times.

    Attributes
    ----------
    columns : tuple of str
        None at all if the rows are only counted.
    per_second : float
        How many of the numbers, or of the rows, make a second.
    form : str, optional
        The format of times that are text, once `plain_times` has tidied them.
    example : polars.Series, optional
        The first time, as the table has it.
    """

    columns: tuple[str, ...]
    per_second: float = 1.0
    form: str | None = None
    example: pl.Series | None = None

    @classmethod
    def of(cls, table: Table, time: str | None = None, rate: float | None = None) -> Self:
        """The clock in the column `time`, or else at this `rate`, or else in any column."""
        if time is None:
            columns = [] if rate else find_time(table)
        elif rate and not table.named(time):
            columns = []
        else:
            columns = [table.find(n) for n in ([time] if table.named(time) else time.split(","))]
        if not columns:
            if rate:
                return cls((), rate)
            raise TableError(
                f"{table.source} has no column of times among {list_names(table.names)}; name it "
                "with --time, or give the rows in a second with --rate"
            )
        typed = cls(tuple(columns)).typed(table)
        clock = cls(tuple(columns), example=typed.drop_nulls().head(1))
        if typed.dtype.is_temporal():
            return clock
        numbers = table.numbers(columns[:1], strict=False).to_series()
        if len(columns) == 1 and 2 * numbers.count() > typed.count():
            unit = float(np.max(epoch_unit(np.array([numbers.median()]))))
            return replace(clock, per_second=_named_unit(table, columns[0]) or unit)
        return replace(clock, form=best_format(_with_day(typed)) or "%Y-%m-%d")

    @property
    def is_time_of_day(self) -> bool:
        if self.example is None:
            return False
        return self.example.dtype == pl.Time or bool(self.form and _lacks_day(self.example))

    @property
    def may_swap_days(self) -> bool:
        """Whether the day could be taken for the month, until the date is seen to change."""
        return bool(self.form and self.form.startswith(("%d-%m", "%m-%d")))

    def check_agrees(self, other: "Clock", files: str) -> None:
        """Refuse dates whose order in time would be a guess."""
        if not (self.form and other.form):
            return
        if ("%#z" in self.form) != ("%#z" in other.form):
            raise TableError(f"{files} must both give a time zone, or neither, to be aligned")
        if self.may_swap_days and other.may_swap_days and self.form[:2] != other.form[:2]:
            raise TableError(f"{files} seem to swap the day and the month; write the year first")

    def typed(self, table: Table) -> pl.Series:
        """The times as the table has them."""
        if len(self.columns) == 1 and table.cells[self.columns[0]].dtype != pl.String:
            return table.cells[self.columns[0]]
        parts = [table.as_typed(name).replace("", None) for name in self.columns]
        return pl.select(pl.concat_str(parts, separator=" ")).to_series()

    def seconds(self, table: Table, rows_before: int = 0, latest: float | None = None) -> Floats:
        """Each row's time. Of a batch, give the `rows_before` it and the `latest` time of those."""
        if not self.columns:
            return (rows_before + np.arange(table.cells.height)) / self.per_second
        times = self.parse(table)
        if len(rows := times.is_null().arg_true()):
            cell = table.as_typed(self.columns[-1])[rows[0]]
            cause = f"{cell[:40]!r} is not a time like the others" if cell else "the time is empty"
            if any(torn_cells(table.as_typed(name))[rows[0]] for name in self.columns):
                cause += f"; {RUN_ON_HINT}"
            raise table.cell_error(rows, self.columns[-1], cause)
        seconds = np.array(times.to_numpy(), float)
        if self.is_time_of_day:  # It starts again at midnight.
            steps = np.diff(seconds, prepend=seconds[0] if latest is None else latest)
            seconds -= DAY * np.cumsum(np.round(steps / DAY))
        return seconds

    def parse(self, table: Table) -> pl.Series:
        """Seconds, with null for a cell that is no time. A date without a zone counts as UTC."""
        typed = self.typed(table)
        if typed.dtype == pl.Time:
            return typed.to_physical() / 1e9
        if isinstance(typed.dtype, pl.Duration):
            return typed.dt.total_microseconds() / 1e6
        if typed.dtype.is_temporal():
            return typed.dt.epoch("us") / 1e6
        if self.form is None:
            numbers = table.numbers(self.columns, strict=False).to_series()
            return pl.Series(numbers.to_numpy() / self.per_second, nan_to_null=True)
        text = _with_day(typed.cast(pl.String))
        dates = text.str.to_datetime(self.form, time_unit="us", strict=False)
        seconds = pl.Series(dates.to_physical().to_numpy() / 1e6, nan_to_null=True)
        return seconds % DAY if self.is_time_of_day else seconds

    def write(self, seconds: Floats) -> pl.Series:
        """Times of the kind, the unit and the zone that the table has."""
        example = self.example
        if example is None or not (self.form or example.dtype.is_temporal()):
            numbers = pl.Series(seconds * (self.per_second if self.columns else 1)).round(6)
            whole = example is not None and str(example[0]).lstrip("-").isdecimal()
            fits = whole and (self.per_second > 1 or (numbers == numbers.round()).all())
            return numbers.round().cast(pl.Int64) if fits else numbers
        micros = pl.Series(np.round(seconds * 1e6)).cast(pl.Int64)
        if isinstance(example.dtype, pl.Duration):
            return micros.cast(pl.Duration("us"))
        if isinstance(example.dtype, pl.Datetime):
            return micros.cast(pl.Datetime("us", example.dtype.time_zone))
        if self.form is None:
            return micros.cast(pl.Datetime("us")).cast(example.dtype)
        return _written_like(str(example[0]), self.form, micros)


def is_dated(seconds: Floats) -> bool:
    """Whether the times are on the calendar, and so comparable from file to file."""
    return bool(np.median(seconds) > _FIRST_EPOCH)


def _named_unit(table: Table, column: str) -> float | None:
    """The unit in a name such as ``time_ms`` or ``Time (min)``, or in a row of units."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{column} {table.header_units.get(column, '')}")
    words = re.findall(r"[^\W_]+", text.lower())
    return _PER_SECOND.get(words[-1]) if words else None


def _lacks_day(text: pl.Series) -> bool:
    return bool(text.drop_nulls().head(1).cast(pl.String).str.contains(r"^\d+:").any())


def _with_day(text: pl.Series) -> pl.Series:
    plain = plain_times(text.cast(pl.String))
    return ANY_DAY + plain if _lacks_day(text) else plain


def _written_like(example: str, form: str, micros: pl.Series) -> pl.Series:
    zone = _ZONE.search(example) if "%#z" in form else None
    if zone and zone[1]:
        micros += int(f"{zone[1]}1") * (int(zone[2]) * 60 + int(zone[3] or 0)) * 60_000_000
    if re.match(r"\d+:", example):
        form = form.partition(" ")[2]
    elif mark := re.match(r"\d+([./])", example):
        form = form.replace("-", mark[1])
    if re.search(r"\dT\d", example):
        form = form.replace(" ", "T", 1)
    form = form.replace("%#z", zone[0] if zone else "")
    return micros.cast(pl.Datetime("us")).dt.to_string(form)
