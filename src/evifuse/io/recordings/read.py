"""Read labelled recordings, as `TimelineClassifier.fit` takes them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evifuse.io.dataset import Dataset
from evifuse.io.recordings.clock import Clock, find_time
from evifuse.io.recordings.folders import arrangement, names_of, recording_files
from evifuse.io.recordings.housekeeping import is_housekeeping
from evifuse.io.recordings.labels import column_labels, interval_labels
from evifuse.io.recordings.layout import Layout
from evifuse.io.recordings.logs import BY_FILE, BY_FOLDER, Log
from evifuse.io.recordings.long import is_entity_id
from evifuse.io.recordings.rows import Rows
from evifuse.io.recordings.sources import file_table
from evifuse.io.tables.categories import MOST_LEVELS
from evifuse.io.tables.read import ReadOptions, read_table
from evifuse.io.tables.roles import labelled_dataset, select_columns
from evifuse.io.tables.streams import source_name
from evifuse.io.tables.table import Table, TableError, list_names
from evifuse.models.timeline.columns import RECORDING, TIME

_LABEL, _UNLABELLED = "(label)", "(unlabelled)"
Sensors = Callable[[Table], Mapping[str, str]]


@dataclass(frozen=True)
class Recordings:
    """Labelled recordings, ready to fit.

    Attributes
    ----------
    X : polars.DataFrame
        `time` in seconds, `recording`, and the sensors' columns. A recording's rows are together.
    labels : ndarray of shape (rows,)
        Text, or None where nobody labelled.
    groups : ndarray of shape (rows,) or None
    sensors : dict
        The names of each sensor's columns.
    notices : list of str
        What the user should be told about how the files were read.
    clock : Clock
        Its `write` gives seconds as the input has its times.
    missing, units, layout : dict
        What a model must know to read later files in the same way.
    """

    X: pl.DataFrame
    labels: NDArray[Any]
    groups: NDArray[Any] | None
    sensors: dict[str, list[str]]
    notices: list[str]
    clock: Clock
    missing: dict[str, list[float | str]]
    units: dict[str, str]
    layout: dict[str, str]

    def tell(self, model: Any) -> None:
        """Have a model that was fitted on these recordings read later ones in the same way."""
        columns = model.stages_.columns
        # A model holds states as codes, among which a number would mean something else.
        missing = {
            name: [str(v).removesuffix(".0") for v in own] if name in columns.levels else own
            for name, own in self.missing.items()
        }
        columns = replace(columns, missing=missing, units=self.units, layout=self.layout)
        model.stages_ = replace(model.stages_, columns=columns)

    def summary(self) -> dict[str, Any]:
        """Their sizes, sensors and classes, as plain data."""
        known = pl.Series("label", self.labels.tolist(), pl.String).drop_nulls()
        return {
            "rows": self.X.height,
            "labelled_rows": len(known),
            "recordings": self.X[RECORDING].n_unique(),
            "groups": None if self.groups is None else len(set(self.groups)),
            "classes": dict(known.value_counts().sort("label").iter_rows()),
            "sensors": self.sensors,
        }


def read_recordings(
    paths: Sequence[Path],
    layout: Layout | None = None,
    label: str = "label",
    group: str | None = None,
    sensors: Sensors | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    missing: Sequence[str] = (),
    options: ReadOptions | None = None,
) -> Recordings:
    """Read files or folders. The roles are those of `labelled_dataset`.

    `label` may name a sensor, and `sensors` gives each sensor's columns once they are known.
    """
    layout = layout or Layout()
    files, notes = recording_files(paths, layout.labels)
    tables = [file_table(file, options) for file in files]
    label, group = _by_name(tables[0], label), _by_name(tables[0], group or "")
    logs = [
        Log.of(file, table, layout, [label, group or "group"])
        for file, table in zip(files, tables, strict=True)
    ]
    by = layout.recording if layout.recording in (BY_FILE, BY_FOLDER) else arrangement(logs, label)
    if by == BY_FOLDER:
        logs = [log.as_sensor() for log in logs]
    source = source_name(paths[0]) + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")
    rows = Rows.of(logs, names_of(files, by), source)
    notes += [*rows.table.notes, *_arrangement_notes(len(files), by, layout)]

    if layout.labels:
        intervals = read_table(layout.labels)
        labels = interval_labels(rows, intervals, label, layout.recording, logs[0].clock)
        column, announcing = rows.table.named(label), np.zeros(len(labels), bool)
    else:
        labels, announcing = column_labels(rows, column := _label_column(rows.table, label))
    check_two_classes(labels, source)
    dataset, remarks = _roles(
        rows, labels, column, group or None, sensors, ignore, categorical, missing
    )
    readings, order = rows.withdrawn(dataset.readings), rows.order()
    if clash := [name for name in (TIME, RECORDING) if name in readings.columns]:
        raise TableError(f"{source}: a sensor cannot be called {clash[0]!r}; give it to --ignore")
    beside = pl.DataFrame({"label": labels, "group": dataset.groups})
    # A row that only says the label would tell the model when the class changes.
    order = order[(rows.of_sensors(readings.columns) & ~announcing)[order]]
    places, readings, beside = rows.moments(order, readings, beside)
    own = {name: columns for log in logs for name, columns in log.sensors.items()}
    recordings = Recordings(
        X=pl.DataFrame([places[TIME], places[RECORDING], *readings]),
        labels=np.array(beside["label"].to_list(), object),
        groups=None if dataset.groups is None else beside["group"].to_numpy().astype(str),
        sensors=dataset.sensors if sensors else _sensors(dataset, own),
        notices=[],
        clock=logs[0].clock,
        missing=dataset.missing_values,
        units=dataset.units,
        layout=_remembered(layout, tables[0], logs[0], by, label, group),
    )
    return replace(recordings, notices=[*notes, sizes(source, recordings), *remarks])


def check_two_classes(labels: pl.Series, source: str) -> None:
    if labels.drop_nulls().n_unique() < 2:
        found = list_names(labels.drop_nulls().unique().to_list()) or "none"
        raise TableError(f"{source}: it takes two classes to learn, and the labels are {found}")


def _by_name(table: Table, column: str) -> str:
    """A column may be given by its position in the first file."""
    return table.find(column) if column.isdecimal() else column


def _label_column(table: Table, label: str) -> str:
    """The column `label`, or the only column of the sensor of that name."""
    own = [name for name in table.names if name.startswith(f"{label}.")]
    own = own or [name for name in table.names if name.endswith(f".{label}")]
    if found := table.named(label) or (own[0] if len(own) == 1 else None):
        return found
    raise TableError(
        f"{table.source} has no column or sensor {label!r}; give --labels a table of intervals, or "
        f"--label one of {list_names(table.names, 12)}"
    )


def _roles(
    rows: Rows,
    labels: pl.Series,
    label: str | None,
    group: str | None,
    sensors: Sensors | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    missing: Sequence[str],
) -> tuple[Dataset, list[str]]:
    """Find the sensors as in any table, and keep the rows as they are."""
    table, long = rows.table, set(rows.places["series"].drop_nulls().unique())
    cells = {column.name: column for column in table.cells if column.name != label}
    if found := table.named(group or "group"):  # It may be in only one of a run's files.
        named = rows.places.with_columns(group=table.as_typed(found).replace("", None))
        filled = pl.col("group").forward_fill().backward_fill().over(RECORDING)
        cells[found] = named.select(filled).to_series().alias(found)
    cells[_LABEL] = labels.fill_null(_UNLABELLED).alias(_LABEL)
    table = replace(table, cells=pl.DataFrame(list(cells.values())))
    entities = [] if sensors else [name for name in cells if name in long and is_entity_id(name)]
    spare = _housekeeping(table, entities, [*ignore, *categorical])
    table = replace(table, cells=pl.DataFrame([c for c in table.cells if c.name not in spare]))
    # A door that opened twice is a sensor, though a column with so few cells would not be.
    words = table.non_numeric([name for name in table.names if name in long])
    states = [
        name
        for name, holds in words.items()
        if holds == "text" and table.states(name).n_unique() <= MOST_LEVELS
    ]
    table = replace(table, nominal=(*table.nominal, *states))
    chosen = sensors(table) if sensors else None
    dataset, notes = labelled_dataset(table, _LABEL, group, chosen, ignore, categorical, missing)
    if dataset.source_rows is not None:
        dataset = dataset.take(np.argsort(dataset.source_rows))
    if spare:
        notes.append(f"Ignored {list_names(spare)} (housekeeping; to use it, give --sensor).")
    return dataset, [note for note in notes if not note.endswith("keep their order.")]


def _housekeeping(table: Table, entities: list[str], asked: Sequence[str]) -> list[str]:
    """Home Assistant's entities for batteries and the like, but for those that an option names."""
    named = {name for text in asked for name in select_columns(table, text)}
    spare = [name for name in entities if is_housekeeping("", name, "") and name not in named]
    return spare if len(spare) < len(entities) else []  # Then the batteries are the subject.


def _sensors(dataset: Dataset, named: dict[str, list[str]]) -> dict[str, list[str]]:
    """The sensors that long tables name, and then the others."""
    owners = {name: sensor for sensor, own in dataset.sensors.items() for name in own}
    for name in dataset.levels:
        if (prefix := name.rpartition(".")[0]) and prefix not in dataset.sensors:
            owners[name] = prefix
    owners |= {name: sensor for sensor, own in named.items() for name in own}
    found: dict[str, list[str]] = {}
    for name in dataset.readings.columns:
        found.setdefault(owners[name], []).append(name)
    return found


def _remembered(
    layout: Layout, table: Table, log: Log, by: str, label: str, group: str
) -> dict[str, str]:
    known = {
        "time": ",".join(log.clock.columns),
        "rate": str(layout.rate or ""),
        "unused_time": "" if log.clock.columns else ",".join(find_time(table)),
        "recording": "" if log.recording is None else log.recording.name,
        "by": by,
        "label": label,
        "group": group,
    }
    return {name: value for name, value in known.items() if value}


def _arrangement_notes(files: int, by: str, layout: Layout) -> list[str]:
    if files == 1 or layout.recording in (BY_FILE, BY_FOLDER):
        return []
    if by == BY_FILE:
        return ["Took each file for a recording; give --recording folder if each is a sensor."]
    return [
        "Joined each folder's files into one recording; if each is a run, give --recording file."
    ]


def sizes(source: str, recordings: Recordings) -> str:
    summary = recordings.summary()
    counts = {
        "rows": summary["rows"],
        "recordings": summary["recordings"],
        "sensors": len(recordings.sensors),
        "columns": recordings.X.width - 2,
        "classes": len(summary["classes"]),
        "groups": summary["groups"],
        "unlabelled rows": summary["rows"] - summary["labelled_rows"],
    }
    parts = [f"{n:,} {noun[:-1] if n == 1 else noun}" for noun, n in counts.items() if n]
    return f"Read {source}: {', '.join(parts)}."
