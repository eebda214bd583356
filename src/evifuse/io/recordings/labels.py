"""Each row's label: from a column, from one of the sensors, or from a table of intervals."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evifuse.io.recordings.clock import Clock
from evifuse.io.recordings.rows import Rows
from evifuse.io.tables.table import Table, TableError, list_names
from evifuse.models.timeline.columns import RECORDING, TIME
from evifuse.runtime.arrays import Bools

_REPEATS = 0.3  # A label that repeats itself in this share of its rows is not written on change.
_STARTS = ("start", "begin", "from", "onset", "start_time", "starttime", "start time", "t_start")
_ENDS = ("end", "stop", "to", "until", "offset", "end_time", "endtime", "end time", "t_end")


def column_labels(rows: Rows, column: str) -> tuple[pl.Series, Bools]:
    """The labels in `column`, and the rows that are there only to announce one.

    Rows of other files and series take the label that stands then.
    """
    table, places = rows.table, rows.places
    label, said = table.states(column), table.as_typed(column) != ""
    speaks = places["log"].is_in(places["log"].filter(said).unique().implode())
    # A wide table may have a labelled row at each tick of a clock, with or without readings.
    repeats = (label.drop_nulls() == label.drop_nulls().shift()).sum()
    ticks = places["series"].is_null().all() and repeats > _REPEATS * int(said.sum())
    others = (name for name in table.names if name not in (column, table.named("group")))
    alone = not any((said & (table.as_typed(name) != "")).any() for name in others)
    if is_sensor := alone and not (ticks and speaks.all()):
        speaks = said
    announcing = (said & is_sensor).to_numpy()
    if speaks.all():
        return label, announcing
    spoken = pl.when("speaks").then(pl.int_range(pl.len()))
    ordered = places.with_columns(label=label, speaks=speaks).with_row_index()
    ordered = ordered.sort(TIME, ~pl.col("speaks"), maintain_order=True).with_columns(at=spoken)
    # A sensor's state holds until it changes, but a file's labels end with the file.
    last = pl.col(TIME).filter("speaks").max().over(RECORDING)
    stands = pl.when(is_sensor | (pl.col(TIME) <= last)).then(
        pl.col("at").forward_fill().over(RECORDING)
    )
    held = ordered.select("index", pl.col("label").gather(stands)).sort("index")
    return held["label"], announcing


def interval_labels(
    rows: Rows, intervals: Table, label: str, recording: str | None, clock: Clock
) -> pl.Series:
    """The label of the interval that holds each row, from its start up to but not at its end."""
    table = intervals.without_empty_rows()
    first, last = _one_of(table, _STARTS), _one_of(table, _ENDS)
    owner = next(filter(None, map(table.named, [recording or RECORDING, "file", "run"])), None)
    others = [name for name in table.names if name not in (first, last, owner)]
    classes = table.text(others[0] if len(others) == 1 else table.find(label), "label")
    start, end = (_seconds(table, name, clock) for name in (first, last))
    if len(backward := pl.Series(end < start).arg_true()):
        raise table.cell_error(backward, last, "the interval ends before it starts")
    time, found = rows.places[TIME].to_numpy(), np.full(rows.places.height, -1)
    members = rows.places.with_row_index().sort(TIME).group_by(RECORDING).agg("index")
    by_name = {name: np.array(own) for name, own in members.iter_rows()}
    owners = _owners(table, owner, list(by_name)) if owner else None
    if owners is None and _overlap([time[own] for own in by_name.values()]):
        raise TableError(
            f"{table.source} needs a column 'recording', since the recordings cover the same "
            f"times; they are {list_names(sorted(by_name))}"
        )
    codes = classes.rank("dense").to_numpy()
    for name, own in by_name.items():
        low, high = np.searchsorted(time[own], [start, end])
        for at in np.flatnonzero((high > low) & (True if owners is None else owners == name)):
            before = found[inside := own[low[at] : high[at]]]
            if len(clash := before[(before >= 0) & (codes[before] != codes[at])]):
                other = f"row {table.row_numbers[int(clash[0])]}, which has another label"
                raise table.cell_error(pl.Series([at]), first, f"the interval overlaps {other}")
            found[inside] = at
    if (found < 0).all():
        raise TableError(
            f"no interval of {table.source} holds a reading: the first starts at "
            f"{table.as_typed(first)[0]}, and the readings at {rows.places['stamp'][0]}"
        )
    return classes.gather(pl.Series(found).replace(-1, None))


def lacks_zone(intervals: Table) -> bool:
    """Whether the intervals are dates without a time zone."""
    start = _one_of(table := intervals.without_empty_rows(), _STARTS)
    if (kind := table.cells[start].dtype).is_temporal():
        return getattr(kind, "time_zone", None) is None
    return "%#z" not in (Clock.of(table, start).form or "%#z")


def _one_of(table: Table, names: Sequence[str]) -> str:
    starting = (name for name in table.names if name.lower().startswith(names[0]))
    if found := next(filter(None, [*map(table.named, names), *starting]), None):
        return found
    raise TableError(
        f"{table.source} needs the columns start, end and label; it has {list_names(table.names)}"
    )


def _seconds(table: Table, column: str, readings: Clock) -> NDArray[Any]:
    clock = Clock.of(table, column)
    if clock.form and readings.form:
        # A few dates seldom show which number is the day, and the readings' many do.
        if clock.may_swap_days and readings.may_swap_days:
            alike = replace(clock, form=readings.form[:5] + clock.form[5:])
            clock = clock if alike.parse(table).has_nulls() else alike
        clock.check_agrees(readings, f"{table.source} and the readings")
    elif readings.columns and clock.per_second == 1 and not clock.form:
        plain = clock.seconds(table).max() < 1e8 and "(s)" not in column
        if plain and not column.lower().endswith(("_s", "sec", "seconds")):
            clock = replace(clock, per_second=readings.per_second)
    return clock.seconds(table)


def _owners(table: Table, column: str, names: list[str]) -> NDArray[Any]:
    """Each interval's recording, which may be named without its folder or its suffix."""
    meanings: dict[str, set[str]] = {}
    for name in names:
        path = PurePosixPath(name)
        for short in (path.name, path.stem, name.removesuffix(path.suffix)):
            meanings.setdefault(short, set()).add(name)
    known = {short: min(own) for short, own in meanings.items() if len(own) == 1}
    known |= {name: name for name in names}
    typed = table.text(column, "recording")
    if not typed.is_in(list(known)).any():
        cause = f"{typed[0]!r} is none of the recordings, {list_names(sorted(names))}"
        raise table.cell_error(pl.Series([0]), column, cause)
    return np.array([known.get(name, "") for name in typed])


def _overlap(times: list[NDArray[Any]]) -> bool:
    spans = np.array(sorted((own[0], own[-1]) for own in times))
    return bool((spans[1:, 0] < spans[:-1, 1]).any())
