"""A data frame of raw rows, as `Readings`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from evifuse.models import text
from evifuse.models.inputs import clip_readings
from evifuse.models.missing_values import without_sentinels
from evifuse.models.sensors import SensorColumns, resolve_sensors
from evifuse.runtime.arrays import Floats, Ints
from evifuse.signals.epochs import epoch_unit
from evifuse.signals.readings import WITHDRAWN, Readings

TIME, RECORDING = "time", "recording"
UNAVAILABLE = "unavailable"  # In a column of states, this withdraws the last one.
Recordings = dict[Hashable, int]


@dataclass(frozen=True)
class Columns:
    """The columns that the sensors use, in the sensors' order, and the `levels` of text ones.

    `missing` are the values that stand for no reading in a column, and `units` those that its cells
    had. `layout` names the files' own columns of times and the like. `evifuse fit` sets all three.
    """

    sensors: dict[str, list[str]]
    levels: dict[str, list[str]]
    missing: dict[str, list[float | str]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    layout: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fit(cls, X: Any, sensors: SensorColumns | None) -> Self:
        table = as_frame(X)
        names = [name for name in table.columns if name not in (TIME, RECORDING)]
        if not names:
            raise ValueError("X has no sensor: every column but `time` and `recording` is one")
        if unnamed := [name for name in names if not isinstance(name, str)]:
            raise ValueError(f"the columns of X must be named by text; one is named {unnamed[0]!r}")
        found = resolve_sensors(sensors, len(names), names)
        named = {sensor: [names[j] for j in own] for sensor, own in found.items()}
        used = [name for own in named.values() for name in own]
        own = table[:, [table.columns.index(name) for name in used]].to_native()
        levels = text.learn_categories(text.text_columns(own), used, text.typed_categorical(own))
        states = {used[j]: [x for x in found if x != UNAVAILABLE] for j, found in levels.items()}
        return cls(named, {name: found for name, found in states.items() if found})

    @property
    def names(self) -> list[str]:
        return [name for own in self.sensors.values() for name in own]

    @property
    def owner(self) -> Ints:
        """The sensor of each column."""
        return np.repeat(np.arange(len(self.sensors)), list(map(len, self.sensors.values())))

    def blank_row(self) -> dict[str, list[float]]:
        return {TIME: [0.0]} | {name: [np.nan] for name in self.names}

    def read(self, X: Any, recordings: Recordings) -> Readings:
        """Number any new recordings, and add them to `recordings`."""
        table = as_frame(X)
        if absent := [name for name in self.names if name not in table.columns]:
            raise ValueError(f"X lacks the column {absent[0]!r}, which the model was fitted on")
        values = np.empty((len(table), len(self.names)))
        for j, name in enumerate(self.names):
            values[:, j] = self._numbers(table.get_column(name))
        if np.fmax.reduce(abs(values), axis=None, initial=0) > 1e100:
            values = np.where(np.isinf(values), WITHDRAWN, clip_readings(values))
        missing = {
            j: self.missing[name] for j, name in enumerate(self.names) if name in self.missing
        }
        time, values = seconds(table.get_column(TIME)), without_sentinels(values, missing)
        return Readings(time, _numbered(table, recordings), values)

    def _numbers(self, column: nw.Series[Any]) -> Floats:
        if (levels := self.levels.get(column.name)) is not None:
            # An unknown state must not pass for "off", as it would in a channel that means "on".
            codes = text.encode(column.to_list(), levels)
            return np.where(codes == text.UNSEEN, WITHDRAWN, codes)
        try:
            exact = column if column.dtype.is_float() else column.cast(nw.Float64)
            return np.asarray(exact.to_numpy())
        except Exception as error:  # Each library of frames has its own exception.
            raise ValueError(f"column {column.name!r} held numbers, but now holds text") from error


def as_frame(X: Any) -> nw.DataFrame[Any]:
    if isinstance(X, Mapping):
        X = pl.DataFrame(dict(X), strict=False)
    table = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        raise ValueError(f"X must be a data frame with a `time` column; got {type(X).__name__}")
    if TIME not in table.columns:
        raise ValueError(f"X needs a column named `time`; it has {table.columns[:8]}")
    return table


def seconds(column: nw.Series[Any]) -> Floats:
    """Times as seconds. A date without a zone counts as UTC, and an epoch may be in any unit."""
    if column.dtype == nw.String:
        try:
            dates = pl.Series(
                [v if isinstance(v, str) else None for v in column.to_list()], dtype=pl.String
            ).str.to_datetime(time_zone="UTC")
        except pl.exceptions.PolarsError as error:
            raise ValueError("`time` holds text that is not dates of one form") from error
        column = nw.from_native(dates, series_only=True)
    if len(missing := column.is_null().arg_true()):
        raise ValueError(f"row {missing[0]} has no time")
    if column.dtype in (nw.Datetime, nw.Date):
        return np.asarray(column.dt.timestamp("us").to_numpy() / 1e6)
    if column.dtype == nw.Duration:
        return np.asarray(column.dt.total_microseconds().to_numpy() / 1e6)
    if not column.dtype.is_numeric():
        raise ValueError(f"`time` must hold numbers or dates; it is of type {column.dtype}")
    time = np.array(column.to_numpy(), float)
    if len(unusable := np.flatnonzero(~(abs(time) < 1e20))):
        raise ValueError(f"row {unusable[0]} has no time")
    return time if epoch_unit(abs(time).max(initial=0)) == 1 else time / epoch_unit(time)


def like_input(columns: dict[str, Any], X: Any) -> Any:
    """A data frame of the kind of `X`, whose `start` and `end` are of the kind of its times."""
    table = as_frame(X)
    if table.implementation.is_pandas_like() and None in columns.get("label", ()):
        columns = columns | {"label": np.array(columns["label"], object)}  # Or 3 would become 3.0.
    time, made = table.get_column(TIME), nw.from_dict(columns, backend=table.implementation)
    # A table with no rows has the same types as any other.
    made = made.with_columns(nw.col(n).cast(nw.String) for n in ("sensor", "kind") if n in columns)
    if RECORDING in table.columns and table.schema[RECORDING] not in (nw.Object, nw.Unknown):
        made = made.with_columns(nw.col(RECORDING).cast(table.schema[RECORDING]))
    for name in ("start", "end"):
        micros = (nw.col(name) * 1e6).round().cast(nw.Int64)
        if time.dtype.is_numeric():
            unit = epoch_unit(float(time[0])) if len(time) else 1.0
            own = nw.col(name) if unit == 1 else micros / (1e6 / unit)
            if unit > 1 and time.dtype.is_integer():
                own = micros * 1000 if unit > 1e6 else own.round().cast(nw.Int64)
        elif time.dtype == nw.Duration:
            own = micros.cast(nw.Duration("us"))
        else:
            own = micros.cast(nw.Datetime("us"))
            if zone := getattr(time.dtype, "time_zone", "UTC" if time.dtype == nw.String else None):
                own = own.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        made = made.with_columns(own)
    return made.to_native()


def _numbered(table: nw.DataFrame[Any], recordings: Recordings) -> Ints:
    if RECORDING not in table.columns:
        return np.full(len(table), recordings.setdefault(None, len(recordings)))
    column = table.get_column(RECORDING)
    unnamed = column.is_null() | column.is_nan() if column.dtype.is_float() else column.is_null()
    if len(missing := unnamed.arg_true()):
        raise ValueError(f"row {missing[0]} has no recording")
    if not len(column):
        return np.zeros(0, np.int64)
    firsts = np.r_[0, np.flatnonzero((column[1:] != column[:-1]).to_numpy()) + 1]
    numbers = [recordings.setdefault(name, len(recordings)) for name in column[firsts].to_list()]
    return np.repeat(numbers, np.diff(firsts, append=len(column)))
