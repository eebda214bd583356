"""Logs of MQTT messages as recordings. A row is a message, by the rules in `payloads`.

They bypass the reader of tables, which merges rows of one time and tidies text. A live centre does
neither, and `predict` must see what it sees.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from evifuse.io.recordings.devices import find_devices, find_label, heard_in, matching, may_matter
from evifuse.io.recordings.folders import names_of, recording_files
from evifuse.io.recordings.labels import interval_labels, lacks_zone
from evifuse.io.recordings.layout import Layout
from evifuse.io.recordings.logs import BY_FILE, BY_FOLDER
from evifuse.io.recordings.payloads import FORMAT, UNAVAILABLE
from evifuse.io.recordings.read import Recordings, check_two_classes, sizes
from evifuse.io.recordings.rows import Rows
from evifuse.io.recordings.traffic import CLOCK, Traffic
from evifuse.io.tables.missing import declared_missing
from evifuse.io.tables.read import read_table
from evifuse.io.tables.table import Table, TableError, list_names
from evifuse.models.timeline.columns import RECORDING, TIME, Columns
from evifuse.runtime.arrays import Floats

_MOST_CLASSES = 100
_QUARTER_HOUR = 900  # Clocks change for summer only on one.


def read_message_logs(
    paths: Sequence[Path],
    layout: Layout,
    label: str,
    sensors: Sequence[str] = (),
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    missing: Sequence[str] = (),
) -> Recordings:
    """Labelled recordings. The sequences hold lists of topics, columns and patterns."""
    files, notes = recording_files(paths, layout.labels)
    source = str(paths[0]) + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")
    wanted = partial(may_matter, named=[label, *sensors])
    logs = {name: Traffic.read(own, wanted) for name, own in _runs(files, layout).items()}
    heard = heard_in(list(logs.values()))
    # Beside intervals, `label` may name their column instead.
    in_log = not layout.labels or any(f"{label}.".startswith(f"{topic}.") for topic in heard)
    devices = find_devices(heard, label if in_log else None, sensors, ignore, categorical, source)
    origin = None if layout.labels else find_label(heard, label, source)
    frames, said = [], []
    for name, traffic in logs.items():
        rows, readings = traffic.readings(devices.sensors, devices.levels)
        frames.append(_placed(traffic.time[rows], name, readings))
        said += [traffic.standing(*origin, rows)] if origin else []
        notes += traffic.notes
    X = pl.concat(frames)
    labels = _from_intervals(X, layout.labels, label, notes) if layout.labels else pl.concat(said)
    check_two_classes(labels, source)
    if (classes := labels.n_unique()) > _MOST_CLASSES:
        raise TableError(f"{source}: {label!r} has {classes:,} values, so they are not classes")
    columns = devices.columns
    marks = declared_missing(missing, list(columns), partial(matching, columns))
    recordings = Recordings(
        X=_without(X, marks),
        labels=np.array(labels.to_list(), object),
        groups=None,
        sensors=devices.sensors,
        notices=[],
        clock=CLOCK,
        missing=marks,
        units={},
        layout={"format": FORMAT, "label": label},
    )
    remarks = [f"Ignored {list_names(own)} ({why})." for why, own in devices.left_out.items()]
    return replace(recordings, notices=[*notes, sizes(source, recordings), *remarks])


def unlabelled_logs(
    files: Sequence[Path], columns: Columns, layout: Layout, keep: Sequence[str]
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame, list[str]]]:
    """Each recording's rows for a model, the columns to copy to the output, and notes.

    `keep` lists topics or fields, whose latest values are copied.
    """
    runs = _runs(files, layout)
    kept = [item.strip() for text in keep for item in text.split(",")]
    kept = [item for item in kept if item not in (TIME, RECORDING)]
    for name, own in runs.items():
        traffic = Traffic.read(own, lambda t: t in columns.sensors or any(t in k for k in kept))
        absent = [topic for topic in columns.sensors if topic not in traffic.channels]
        rows, readings = traffic.readings(columns.sensors, columns.levels)
        if len(absent) == len(columns.sensors) or not len(rows):
            raise TableError(
                f"{own[0]} has no reading of the model's {list_names(columns.names)}; a sensor "
                "is read from the topic of its name"
            )
        X, heard = _placed(traffic.time[rows], name, readings), heard_in([traffic] if kept else [])
        copies = [traffic.standing(*find_label(heard, k, name), rows).alias(k) for k in kept]
        front = [X[RECORDING], X[TIME]] if len(runs) > 1 else [X[TIME]]
        notes = [f"{own[0]} has no reading of {list_names(absent)}."] if absent else []
        yield X, pl.DataFrame([*front, *copies]), [*traffic.notes, *notes]


def _runs(files: Sequence[Path], layout: Layout) -> dict[str, list[Path]]:
    """The files of each recording. By default they are all one."""
    if layout.time not in (None, TIME) or layout.rate:
        raise TableError(f"{files[0]} has its own times, so leave out --time and --rate")
    if layout.recording not in (None, BY_FILE, BY_FOLDER):
        raise TableError(f"{files[0]} has no columns, so --recording is 'file' or 'folder'")
    if layout.recording is None:
        return {files[0].name: list(files)}
    runs: dict[str, list[Path]] = {}
    for file, name in zip(files, names_of(files, layout.recording), strict=True):
        runs.setdefault(name, []).append(file)
    return runs


def _placed(times: Floats, recording: str, readings: pl.DataFrame) -> pl.DataFrame:
    names = pl.repeat(recording, len(times), eager=True).alias(RECORDING)
    return pl.DataFrame([pl.Series(TIME, times), names, *readings])


def _without(X: pl.DataFrame, marks: dict[str, list[float | str]]) -> pl.DataFrame:
    """With no reading where a column has one of its `marks`."""
    columns = X.to_dict()
    for name, own in marks.items():
        if (column := columns[name]).dtype.is_float():
            marked = column.is_in([mark for mark in own if not isinstance(mark, str)])
        else:
            words = {str(mark).removesuffix(".0") for mark in own} - {UNAVAILABLE}
            marked = column.cast(pl.String).is_in(list(words))
        columns[name] = column.scatter(marked.arg_true(), None)
    return pl.DataFrame(list(columns.values()))


def _from_intervals(X: pl.DataFrame, path: Path, label: str, notes: list[str]) -> pl.Series:
    intervals, times = read_table(path), X[TIME].to_numpy()
    if lacks_zone(intervals):
        quarters, which = np.unique(times // _QUARTER_HOUR * _QUARTER_HOUR, return_inverse=True)
        times = times + np.array([time.localtime(at).tm_gmtoff for at in quarters])[which]
        notes.append(f"{path} gives no time zone, so its times are taken for this machine's.")
    places = pl.DataFrame({TIME: times, RECORDING: X[RECORDING], "stamp": X[TIME]})
    rows = Rows(Table(str(path), X, pl.Series(np.arange(X.height) + 1)), places, woven=True)
    return interval_labels(rows, intervals, label, None, CLOCK)
