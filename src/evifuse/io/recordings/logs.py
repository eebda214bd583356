"""One file's rows, with their times."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from evifuse.io.recordings.clock import Clock
from evifuse.io.recordings.layout import Layout
from evifuse.io.recordings.long import Long
from evifuse.io.tables.table import Table, TableError, list_names
from evifuse.runtime.arrays import Floats

BY_FILE, BY_FOLDER = "file", "folder"


@dataclass(frozen=True)
class Log:
    """A file's rows, in its own order. A reader of another format need only make a `Table`.

    Attributes
    ----------
    path : Path
    table : Table
        A column for each series, and those of the `roles`. The clock's columns are gone.
    clock : Clock
    time : ndarray of shape (rows,)
        In seconds.
    stamps : polars.Series
        The times as the file has them.
    recording : polars.Series, optional
        The column that names each row's recording.
    roles : tuple of str
        The columns that are no readings, such as the label's.
    series : polars.Series, optional
        The column that each row fills, if the file was long.
    sensors : dict
        The columns of each sensor, if the file says.
    """

    path: Path
    table: Table
    clock: Clock
    time: Floats
    stamps: pl.Series
    recording: pl.Series | None = None
    roles: tuple[str, ...] = ()
    series: pl.Series | None = None
    sensors: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        path: Path,
        table: Table,
        layout: Layout,
        roles: Sequence[str],
        after: "tuple[Clock, int, float] | None" = None,
    ) -> Self:
        """Read a wide or a long table. A wide batch comes `after` a clock, some rows and a time."""
        if layout.time or not layout.rate:  # Without a clock, an empty row still takes its time.
            table = table.without_empty_rows()
        if table.cells.is_empty():
            raise TableError(f"{table.source} has a header but no rows")
        clock, count, latest = after or (Clock.of(table, layout.time, layout.rate), 0, None)
        time = clock.seconds(table, count, latest)
        stamps = clock.typed(table) if clock.columns else pl.Series("time", np.round(time, 9))
        column = _recording_column(table, layout.recording)
        recording = table.text(column, "recording") if column else None
        own = tuple(dict.fromkeys(found for name in roles if (found := table.named(name))))
        used = [name for name in (*clock.columns, column) if name and name not in own]
        log = cls(path, table, clock, time, stamps, recording, own)
        if not after and (long := Long.of(table, [*used, *own])):
            if not clock.columns:
                raise TableError(f"{table.source} is a long table, so it needs --time, not --rate")
            if long.spare:
                note = f"{table.source} is a long table; left out {list_names(long.spare)}."
                table = replace(table, notes=(*table.notes, note))
            table, series, sensors = long.spread(table, own)
            return replace(log, table=table, series=series, sensors=sensors)
        cells = table.cells.select(pl.nth(i) for i, n in enumerate(table.names) if n not in used)
        if not cells.width:
            raise TableError(f"{table.source} has times, but no readings")
        return replace(log, table=replace(table, cells=cells))

    @property
    def readings(self) -> list[str]:
        """The columns without another role."""
        return [name for name in self.table.names if name not in self.roles]

    @property
    def stem(self) -> str:
        return Path(self.path.name.removesuffix(".gz")).stem.replace(".", "_")

    def as_sensor(self) -> Self:
        """With the column ``x`` of ``radar.csv`` as ``radar.x``, unless it has a dot already."""
        if self.series is not None:
            return self
        names = {name: f"{self.stem}.{name}" for name in self.readings if "." not in name}
        table = replace(
            self.table,
            cells=pl.DataFrame([c.alias(names.get(c.name, c.name)) for c in self.table.cells]),
            nominal=tuple(names.get(name, name) for name in self.table.nominal),
            header_units={names.get(n, n): unit for n, unit in self.table.header_units.items()},
        )
        return replace(self, table=table)


def _recording_column(table: Table, asked: str | None) -> str | None:
    if asked is None or asked in (BY_FILE, BY_FOLDER):
        return table.named(asked or "recording")
    return table.find(asked)
