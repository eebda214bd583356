"""The rows of several files as one table, and their order in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from evifuse.io.recordings.clock import is_dated
from evifuse.io.recordings.logs import Log
from evifuse.io.tables.stacking import stacked_files
from evifuse.io.tables.table import Table, TableError, name_key
from evifuse.models.timeline.columns import RECORDING, TIME, UNAVAILABLE
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.signals.readings import WITHDRAWN

_IN_ORDER = 0.75  # With fewer of its steps going one way, a file is in no order.


@dataclass(frozen=True)
class Rows:
    """The rows of all the files, end to end.

    Attributes
    ----------
    table : Table
    places : polars.DataFrame
        Each row's `time`, `recording`, `stamp` (the time as typed), `log` (the number of its file),
        and `series` (the column that it fills, if its file was long).
    woven : bool
        Whether a recording's sensors have rows of their own, to be sorted together.
    """

    table: Table
    places: pl.DataFrame
    woven: bool

    @classmethod
    def of(cls, logs: Sequence[Log], names: Sequence[str], source: str) -> Self:
        """`names` are the files' recordings, which a column of recordings divides further."""
        places, several = [], len(set(names)) > 1
        for at, (log, name) in enumerate(zip(logs, names, strict=True)):
            own = pl.lit(name)
            if log.recording is not None:
                own = pl.lit(f"{name}/" + log.recording if several else log.recording)
            series = pl.lit(log.series, pl.String) if log.series is None else log.series
            place = pl.DataFrame({TIME: log.time, "stamp": log.stamps})
            places.append(place.with_columns(recording=own, log=pl.lit(at), series=series))
        if len({place["stamp"].dtype for place in places}) > 1:
            places = [place.cast({"stamp": pl.String}) for place in places]
        _check_clocks(logs, names)
        woven = len(set(names)) < len(names) or any(log.series is not None for log in logs)
        return cls(_stacked([log.table for log in logs], source), pl.concat(places), woven)

    def order(self) -> Ints:
        """The rows by recording, and then from the first to the last."""
        time = self.places[TIME].to_numpy()
        return np.concatenate([own[_forward(time[own], self.woven)] for own in self._recordings()])

    def in_order(self) -> bool:
        """Whether each recording runs forward as it is."""
        time = self.places[TIME].to_numpy()
        return all(_runs_forward(time[own]) for own in self._recordings())

    def of_sensors(self, columns: Sequence[str]) -> Bools:
        """False at the rows of a long table's other series, which must not set the pace."""
        series, wanted = self.places["series"], set(map(name_key, columns))
        own = [name for name in series.drop_nulls().unique() if name_key(name) in wanted]
        return np.asarray(series.is_in(own).fill_null(True).to_numpy())

    def withdrawn(self, readings: pl.DataFrame) -> pl.DataFrame:
        """In a long table, a row that says it has no reading takes back the last one."""
        columns, series = readings.to_dict(), self.places["series"]
        for name in set(series.drop_nulls().unique()) & set(columns):
            column = columns[name]
            said = column.is_null() & (self.table.as_typed(name) != "") & series.is_not_null()
            if isinstance(column.dtype, pl.Enum):
                levels = dict.fromkeys([*column.dtype.categories, UNAVAILABLE])
                marked = column.cast(pl.String).set(said, UNAVAILABLE)
                columns[name] = marked.cast(pl.Enum(list(levels)))
            else:
                columns[name] = column.set(
                    said, WITHDRAWN if column.dtype.is_float() else UNAVAILABLE
                )
        return pl.DataFrame(list(columns.values()))

    def moments(self, order: Ints, *frames: pl.DataFrame) -> list[pl.DataFrame]:
        """The places and the `frames` in `order`, with what sensors said at once in one row."""
        found = [frame[order] if frame.width else frame for frame in (self.places, *frames)]
        if not self.woven:
            return found
        # A sensor's second reading at one time goes in a second row.
        again = pl.int_range(pl.len()).over(RECORDING, TIME, "log", "series")
        keys = found[0].select(RECORDING, TIME, again=again)
        moment = keys.with_row_index().select(pl.col("index").first().over(keys.columns))
        return [_merged(frame, moment.to_series()) for frame in found]

    def _recordings(self) -> list[Ints]:
        recording = self.places[RECORDING]
        names = recording.unique(maintain_order=True)
        codes = recording.cast(pl.Enum(names)).to_physical().to_numpy()
        order = np.argsort(codes, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def _runs_forward(time: Floats) -> bool:
    """Whether the rows are in order, but for jitter, repeats and some steps back."""
    steps = np.diff(time)
    return bool((steps > 0).sum() >= _IN_ORDER * np.count_nonzero(steps))


def _forward(time: Floats, woven: bool) -> Ints:
    rows = np.arange(len(time))
    if not _runs_forward(time) and _runs_forward(time[::-1]):
        rows = rows[::-1]
    if woven or not _runs_forward(time[rows]):
        rows = rows[np.argsort(time[rows], kind="stable")]
    return rows


def _merged(frame: pl.DataFrame, moment: pl.Series) -> pl.DataFrame:
    if not frame.width or moment.n_unique() == len(moment):
        return frame
    numbered = pl.DataFrame([column.alias(str(at)) for at, column in enumerate(frame)])
    groups = numbered.with_columns(moment=moment).group_by("moment", maintain_order=True)
    merged = groups.agg(pl.all().drop_nulls().first()).drop("moment")
    merged.columns = frame.columns
    return merged


def _stacked(tables: list[Table], source: str) -> Table:
    if len(tables) == 1:
        return tables[0]
    spellings: dict[str, str] = {}
    units: dict[str, str] = {}
    alike = []
    for table in tables:
        names = {name: spellings.setdefault(name_key(name), name) for name in table.names}
        alike.append(
            replace(table, cells=pl.DataFrame(c.alias(names[c.name]) for c in table.cells))
        )
        for name, unit in table.header_units.items():
            if unit and name in names and (first := units.setdefault(names[name], unit)) != unit:
                raise TableError(
                    f"{table.source}, column {name!r}: mixed units: it is in {unit!r}, but in "
                    f"{first!r} in an earlier file; convert them to one"
                )
    nominal = tuple(name for table in tables for name in table.nominal)
    return replace(stacked_files(alike, source), nominal=nominal)


def _check_clocks(logs: Sequence[Log], names: Sequence[str]) -> None:
    firsts: dict[str, Log] = {}
    for log, name in zip(logs, names, strict=True):
        first = firsts.setdefault(name, log)
        if first is not log:
            first.clock.check_agrees(log.clock, f"{first.table.source} and {log.table.source}")
        if first is not log and is_dated(first.time) != is_dated(log.time):
            raise TableError(
                f"{first.table.source} starts at {first.stamps[0]} and {log.table.source} at "
                f"{log.stamps[0]}, so they are not on one time line; give both dates, or both the "
                "time since the start"
            )
