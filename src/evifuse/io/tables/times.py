"""Find the columns that say when each row was taken, and the order that they give the rows."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evifuse.io.tables.categories import TIME_PATTERN
from evifuse.io.tables.identifiers import is_date_name, is_time
from evifuse.io.tables.table import Table
from evifuse.runtime.arrays import Floats, Ints

_DATES = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d %b %Y", "%b %d %Y", "%a %b %d %Y")
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f%#z", "%H:%M%#z")
_FORMATS = [*_DATES, *(f"{date} {clock}" for date, clock in product(_DATES, _CLOCKS))]
ANY_DAY = "2000-01-01 "
_TRIAL_ROWS = 20
# The share of a clock's steps that go one way if the file follows it. In shuffled rows it is half.
_STEADY = 0.75


def time_columns(table: Table, unused: Sequence[str]) -> tuple[list[str], list[str]]:
    """Which of the `unused` columns date the rows, and which only look like times.

    There is at most a date, which may include the time, and then a time of day or an elapsed time.
    """
    best: dict[bool, tuple[tuple[bool, int], str]] = {}
    unreadable = []
    for name in unused:
        if not _looks_like_time(table, name):
            continue
        if (read := _read(table, name)) is None:
            unreadable.append(name)
            continue
        times, dated = read
        # Of several, the one that the file follows is the rows' own, or else the finest.
        merit = bool((np.diff(times) >= 0).all()), len(np.unique(times))
        if merit[1] > 1 and (dated not in best or merit > best[dated][0]):
            best[dated] = merit, name
    return [best[dated][1] for dated in (True, False) if dated in best], unreadable


def time_order(
    table: Table, columns: Sequence[str], labels: NDArray[Any], groups: NDArray[Any] | None
) -> Ints | None:
    """The rows by time within each group, or None if the file's own order is the better guide."""
    keys = [read[0] for name in columns if (read := _read(table, name))]
    if not keys:
        return None
    rows = np.arange(len(labels))
    order = np.lexsort(keys[::-1])
    if groups is not None:
        # Each group keeps its places in the file, so a table that is in order stays as it is.
        codes = np.unique(groups, return_inverse=True)[1]
        order[codes.argsort(kind="stable")] = order[codes[order].argsort(kind="stable")]
    place = np.empty_like(order)
    place[order] = rows
    return None if _restarts(np.diff(place), keys, labels, order) else order


def _restarts(jumps: Ints, keys: list[Floats], labels: NDArray[Any], order: Ints) -> bool:
    """Whether the file holds recordings one after another, whose clocks cover the same times.

    Sorting would shuffle these together: it would part most neighbours and break up the runs.
    """
    ticks = jumps[np.any(np.diff(keys) != 0, axis=0)]
    steady = max((ticks > 0).sum(), (ticks < 0).sum()) >= _STEADY * len(ticks)
    parted = 2 * (np.abs(jumps) > 1).sum() > len(jumps)
    return bool(steady and parted and _changes(labels[order]) > _changes(labels))


def _changes(labels: NDArray[Any]) -> int:
    return int((labels[1:] != labels[:-1]).sum())


def _looks_like_time(table: Table, name: str) -> bool:
    if table.cells[name].dtype.is_temporal():
        return True
    if len(numbers := _numbers(table, name).drop_nulls()):
        return is_time(name, numbers.to_numpy())
    first = table.states(name).drop_nulls().head(_TRIAL_ROWS)
    return bool(len(first) and first.str.contains(TIME_PATTERN).all())


def _numbers(table: Table, name: str) -> pl.Series:
    return table.numbers([name], strict=False).to_series()


def _read(table: Table, name: str) -> tuple[Floats, bool] | None:
    """A number for each row that rises with time, and whether the column tells days apart."""
    cells = table.cells[name]
    if cells.dtype.is_temporal():
        times, dated = cells.to_physical(), cells.dtype in (pl.Date, pl.Datetime)
    elif (times := _numbers(table, name)).count():
        dated = is_date_name(name)
    else:
        text = plain_times(table.states(name))
        dated = not text.str.contains(r"^\d+:").all()
        text = text if dated else ANY_DAY + text
        times = _parse(text, best_format(text) or _FORMATS[0])
    if 2 * times.count() <= len(times):
        return None
    # A row with no time stays beside the one before it.
    filled = times.cast(pl.Float64).fill_null(strategy="forward").fill_null(strategy="backward")
    return filled.to_numpy(), dated


def plain_times(text: pl.Series) -> pl.Series:
    """With dashes in the date, one space before the time, and a point before its fraction."""
    return (
        text.str.replace(r"^(\d+)[./](\w+)[./](\d+)", "${1}-${2}-${3}")
        .str.replace(r"(:\d\d),(\d)", "${1}.${2}")
        .str.replace(r"(\d)T(\d)", "${1} ${2}")
        .str.replace(r" ?(UTC|GMT|Z)$", "+00")
        .str.replace_all(r"[,\s]+", " ")
    )


def best_format(text: pl.Series) -> str | None:
    """The format that reads the most of these `plain_times`."""

    def merit(form: str) -> tuple[int, int]:
        # Taking days for months or years scatters a recording, so the shortest span is right.
        times = _parse(text, form).drop_nulls()
        return len(times), -np.ptp(times.to_numpy())

    first = text.drop_nulls().head(_TRIAL_ROWS)
    return max((form for form in _FORMATS if _parse(first, form).count()), key=merit, default=None)


def _parse(text: pl.Series, form: str) -> pl.Series:
    """Microseconds, with null where the format does not fit."""
    return text.str.to_datetime(form, time_unit="us", strict=False).to_physical()
