"""Read new recordings as a fitted model's were read, a chunk at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl

from evifuse.io.recordings.clock import DAY, Clock, find_time
from evifuse.io.recordings.folders import arrangement, names_of, recording_files
from evifuse.io.recordings.from_messages import unlabelled_logs
from evifuse.io.recordings.labels import column_labels
from evifuse.io.recordings.layout import Layout
from evifuse.io.recordings.logs import BY_FILE, BY_FOLDER, Log
from evifuse.io.recordings.message_log import is_message_log
from evifuse.io.recordings.rows import Rows
from evifuse.io.recordings.sources import file_batches, file_table
from evifuse.io.recordings.traffic import CLOCK
from evifuse.io.tables.read import ReadOptions
from evifuse.io.tables.roles import readings_for, select_columns
from evifuse.io.tables.table import Table, TableError, list_names, name_key
from evifuse.models.timeline.columns import RECORDING, TIME, Columns

_CHUNK_ROWS = 100_000
_MORE_BATCHES = 8
_FEW_ROWS = 100  # A step back among so few says nothing of their order.


@dataclass(frozen=True)
class Chunk:
    """Some rows: `X` for the model, and the columns to be `copied` to the output."""

    X: pl.DataFrame
    copied: pl.DataFrame
    clock: Clock
    notes: tuple[str, ...] = ()


def _sliced(whole: Chunk) -> Iterator[Chunk]:
    for at in range(0, whole.X.height, _CHUNK_ROWS):
        X, copied = whole.X.slice(at, _CHUNK_ROWS), whole.copied.slice(at, _CHUNK_ROWS)
        yield replace(whole, X=X, copied=copied)


@dataclass(frozen=True)
class Reader:
    """Reads for a model's `columns`. The `layout` overrides what they remember of their files.

    `keep` selects the columns that are copied, besides the time and the recording.
    """

    columns: Columns
    layout: Layout
    options: ReadOptions
    keep: Sequence[str] = ()

    def __call__(self, paths: Sequence[Path]) -> Iterator[Iterator[Chunk]]:
        """The chunks of each file, or of each folder whose files are one recording's sensors.

        A wide file in order of time is read as its chunks are taken. Any other must be sorted, so
        it is read whole.
        """
        files, notes = recording_files(paths)
        if is_message_log(files[0]):
            for X, copied, own_notes in unlabelled_logs(
                files, self.columns, self.layout, self.keep
            ):
                yield _sliced(Chunk(X, copied, CLOCK, (*notes, *own_notes)))
            return
        by = self._arrangement(files)
        runs: dict[str, list[Path]] = {}
        for file, name in zip(files, names_of(files, by), strict=True):
            runs.setdefault(name, []).append(file)
        for name, own in runs.items():
            rows = self._streamed(own[0], name) if len(own) == 1 else self._woven(own, name)
            yield self._chunks(rows, name if len(runs) > 1 else None, tuple(notes))

    def _arrangement(self, files: list[Path]) -> str:
        if self.layout.recording in (BY_FILE, BY_FOLDER):
            return self.layout.recording
        if len(files) == 1:
            return BY_FILE
        logs = [self._log(file, next(file_batches(file, self.options))) for file in files[:20]]
        if any(self._needs_prefix(log) for log in logs):
            return BY_FOLDER
        if all(log.series is None and self._found(log) == len(self.columns.names) for log in logs):
            return BY_FILE
        return arrangement([log for log in logs if self._found(log)], self._roles[0])

    def _streamed(self, file: Path, name: str) -> Iterator[tuple[Rows, Log]]:
        numeric = (
            [] if self.keep else [n for n in self.columns.names if n not in self.columns.levels]
        )
        batches = file_batches(file, self.options, numeric)
        log = self._log(file, first := next(batches))
        while log.clock.may_swap_days and np.ptp(log.time // DAY) == 0:
            if not (more := list(islice(batches, _MORE_BATCHES))):
                break
            log = self._log(file, first := Table.stacked([first, *more]))
        rows = self._rows([log], name)
        if rows.woven or not rows.in_order():
            log = self._log(file, Table.stacked([first, *batches]))
            yield self._rows([log], name), log
            return
        self._check_complete(rows.table)
        yield rows, log
        count, latest = len(log.time), float(log.time[-1])
        for batch in batches:
            if log.clock.columns and batch.without_empty_rows().cells.is_empty():
                continue
            log = self._log(file, batch, (log.clock, count, latest))
            count, latest = count + len(log.time), float(log.time[-1])
            if not (rows := self._rows([log], name)).in_order() and len(log.time) > _FEW_ROWS:
                raise TableError(
                    f"{batch.source}, from row {batch.row_numbers[0]}: the rows are no longer in "
                    "order of time; sort the file"
                )
            yield rows, log

    def _woven(self, files: list[Path], name: str) -> Iterator[tuple[Rows, Log]]:
        tables = (file_table(file, self.options) for file in files)
        logs = [self._log(file, table) for file, table in zip(files, tables, strict=True)]
        logs = [log for log in logs if self._found(log) or self._needs_prefix(log)] or logs
        yield self._rows(logs, name), logs[0]

    def _chunks(
        self, found: Iterator[tuple[Rows, Log]], run: str | None, notes: tuple[str, ...]
    ) -> Iterator[Chunk]:
        for rows, log in found:
            readings, remarks = self._readings(rows)
            table = rows.table
            kept = dict.fromkeys(n for text in self.keep for n in self._selected(log, table, text))
            label = table.named(self._roles[0]) if rows.woven else None
            typed = (
                column_labels(rows, name)[0].alias(name) if name == label else table.cells[name]
                for name in kept
            )
            copies = pl.DataFrame(c.replace("", None) if c.dtype == pl.String else c for c in typed)
            order = (
                rows.order() if rows.woven or not rows.in_order() else np.arange(readings.height)
            )
            order = order[rows.of_sensors(self.columns.names)[order]]
            places, readings, copies = rows.moments(order, readings, copies)
            recording = places[RECORDING]
            if run and log.recording is not None:
                recording = (f"{run}/" + recording).alias(RECORDING)
            front = [places["stamp"].alias(log.stamps.name)]
            if run or log.recording is not None:
                front.insert(
                    0, recording if log.recording is None else recording.alias(log.recording.name)
                )
            X, copied = (
                pl.DataFrame([places[TIME], recording, *readings]),
                pl.DataFrame([*front, *copies]),
            )
            yield from _sliced(Chunk(X, copied, log.clock, (*notes, *table.notes, *remarks)))

    def _readings(self, rows: Rows) -> tuple[pl.DataFrame, list[str]]:
        """The model's columns. A sensor that never reported has no rows in a long table."""
        table, columns, names = rows.table, self.columns, self.columns.names
        found = {name: table.named(name) for name in names}
        absent = [name for name in names if not found[name]]
        if len(absent) == len(names):
            raise TableError(
                f"{table.source} has none of the model's {list_names(names)}; it has "
                f"{list_names(table.names)}"
            )
        empty = pl.repeat(None, table.cells.height, dtype=pl.Float64, eager=True)
        cells = [(table.cells[own] if own else empty).alias(name) for name, own in found.items()]
        table = replace(table, cells=pl.DataFrame(cells))
        by_position = SimpleNamespace(
            feature_names_in_=names,
            categories_={names.index(name): own for name, own in columns.levels.items()},
            missing_values_={
                names.index(n): own for n, own in columns.missing.items() if n in names
            },
            units_={names.index(n): unit for n, unit in columns.units.items() if n in names},
        )
        readings, notes = readings_for(by_position, table)
        if absent:
            notes.append(f"{table.source} has no reading of {list_names(absent)}.")
        return replace(rows, table=table).withdrawn(pl.DataFrame(readings)), notes

    def _check_complete(self, table: Table) -> None:
        absent = [name for name in self.columns.names if not table.named(name)]
        if absent and self.columns.layout.get("by") != BY_FOLDER:
            raise TableError(
                f"{table.source} lacks the model's {list_names(absent)}; "
                "give a sensor that is absent as empty columns"
            )

    def _log(self, file: Path, table: Table, after: tuple[Clock, int, float] | None = None) -> Log:
        known, layout = self.columns.layout, self.layout
        if not (layout.time or layout.rate):
            if "time" in known and all(map(table.named, known["time"].split(","))):
                layout = replace(layout, time=known["time"])
            elif "rate" in known and ",".join(find_time(table)) in ("", known.get("unused_time")):
                layout = replace(layout, rate=float(known["rate"]))
        if layout.recording is None and table.named(known.get("recording", RECORDING)):
            layout = replace(layout, recording=known.get("recording"))
        return Log.of(file, table, layout, self._roles, after)

    def _rows(self, logs: list[Log], name: str) -> Rows:
        logs = [log.as_sensor() if self._needs_prefix(log) else log for log in logs]
        return Rows.of(logs, [name] * len(logs), logs[0].table.source if len(logs) == 1 else name)

    @property
    def _roles(self) -> list[str]:
        known = self.columns.layout
        return [known.get("label", "label"), known.get("group", "group")]

    def _found(self, log: Log) -> int:
        return len(set(map(name_key, log.readings)) & set(map(name_key, self.columns.names)))

    def _needs_prefix(self, log: Log) -> bool:
        return self._found(log.as_sensor()) > self._found(log)

    @staticmethod
    def _selected(log: Log, table: Table, text: str) -> list[str]:
        """The time and the recording are in the output anyway."""
        given = [*log.clock.columns, *([] if log.recording is None else [log.recording.name])]
        items = [text] if table.named(text) else text.split(",")
        wanted = [item for item in items if name_key(item) not in map(name_key, given)]
        return list(chain.from_iterable(select_columns(table, item) for item in wanted))
