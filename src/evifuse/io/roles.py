"""Give each column of a table its role: label, group, part of a sensor, or none."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evifuse.io.table import Table, TableError, list_names, name_key, placeholder_name
from evifuse.models.sensors import resolve_sensors

RESERVED_NAMES = ("group", "split")


@dataclass(frozen=True)
class Dataset:
    """Labelled readings, ready to fit.

    Attributes
    ----------
    readings : polars.DataFrame of shape (n_rows, n_columns)
    labels : ndarray of shape (n_rows,)
    sensors : dict
        The names of each sensor's columns.
    groups : ndarray of shape (n_rows,) or None
        Rows of one group are never split between training and testing.
    """

    readings: pl.DataFrame
    labels: NDArray[Any]
    sensors: dict[str, list[str]]
    groups: NDArray[Any] | None = None

    def take(self, rows: NDArray[Any]) -> "Dataset":
        """The rows at these indices."""
        groups = None if self.groups is None else self.groups[rows]
        return Dataset(self.readings[rows], self.labels[rows], self.sensors, groups)

    def summary(self) -> dict[str, Any]:
        """Its sizes, sensors and classes, as plain data."""
        classes, counts = np.unique(self.labels, return_counts=True)
        return {
            "rows": len(self.labels),
            "groups": None if self.groups is None else len(np.unique(self.groups)),
            "missing_cells": sum(self.readings.null_count().row(0)),
            "classes": dict(zip(classes.tolist(), counts.tolist(), strict=True)),
            "sensors": self.sensors,
        }


def labelled_dataset(
    table: Table,
    label: str,
    group: str | None = None,
    sensors: Mapping[str, str] | None = None,
    ignore: Sequence[str] = (),
) -> tuple[Dataset, list[str]]:
    """Split a table into readings, labels and groups.

    Parameters
    ----------
    table : Table
    label, group : str
        A column's name or position. A column named ``group`` is the default group.
    sensors : mapping, optional
        Each sensor's columns, in the form of `select_columns`. By default every numeric column
        without another role is a reading, and columns named ``sensor.feature`` share a sensor.
    ignore : sequence of str
        Columns to leave out, in the form of `select_columns`.

    Returns
    -------
    dataset : Dataset
    notes : list of str
        What was left out and why.
    """
    table, notes = _skip_empty_rows(table)
    label = table.find(label)
    ignored = {name: "as asked" for text in ignore for name in select_columns(table, text)}
    chosen = {
        sensor: [name for name in select_columns(table, text) if name not in ignored]
        for sensor, text in (sensors or {}).items()
    }
    asked = [name for columns in chosen.values() for name in columns]
    if label in asked:
        raise TableError(f"{table.source}: {label!r} is the label, so it cannot be in a sensor")
    if group is not None:
        group = table.find(group)
    elif (default := table.named("group")) not in {label, *asked, *ignored}:
        group = default
    if group == label:
        raise TableError(f"{table.source}: {label!r} cannot be both the label and the group")

    taken = {label, group, *asked, *ignored}
    free = [name for name in table.names if name not in taken]
    ignored |= dict.fromkeys(free, "in no sensor") if chosen else _not_readings(table, free)
    chosen = chosen or _sensors_by_prefix([name for name in free if name not in ignored])
    used = {name for columns in chosen.values() for name in columns}
    if not used:
        raise TableError(f"{table.source} has no column of numbers to use as a sensor")

    labels = table.text(label, "label")
    _check_classes(labels, table.source)
    dataset = Dataset(
        readings=table.numbers([name for name in table.names if name in used]),
        labels=labels.to_numpy().astype(str),
        sensors={sensor: columns for sensor, columns in chosen.items() if columns},
        groups=None if group is None else table.text(group, "group").to_numpy().astype(str),
    )
    for reason in dict.fromkeys(ignored.values()):
        names = [name for name in ignored if ignored[name] == reason]
        notes.append(f"Ignored {list_names(names)} ({reason}).")
    return dataset, notes


def readings_for(model: Any, table: Table) -> tuple[pl.DataFrame | NDArray[Any], list[str]]:
    """The columns that a fitted model needs, in its order, and notes on what was left out."""
    wanted = getattr(model, "feature_names_in_", None)
    if wanted is None:
        if len(table.names) != model.n_features_in_:
            raise TableError(
                f"{table.source} has {len(table.names)} columns, but the model was fitted without "
                f"column names and needs exactly its {model.n_features_in_}, in order"
            )
        return table.numbers(table.names).to_numpy(), []

    found = {str(name): table.named(name) for name in wanted}
    if absent := [name for name, column in found.items() if column is None]:
        raise TableError(
            f"{table.source} lacks the model's {list_names(absent)}; "
            "give a sensor that is absent as empty columns"
        )
    columns = [column for column in found.values() if column]
    if len(set(columns)) < len(columns):
        raise TableError(f"{table.source} lacks one of the columns that differ only in letter case")
    notes: list[str] = []
    # In a table of readings alone, an empty row is an observation that every sensor missed.
    if len(columns) < len(table.names):
        table, notes = _skip_empty_rows(table)
    readings = table.numbers(columns)
    readings.columns = list(found)
    return readings, notes


def select_columns(table: Table, selection: str) -> list[str]:
    """Expand a comma-separated list of names, positions, ranges (``3-7``) and patterns (``a*``)."""
    if whole := table.named(selection):
        return [whole]
    names = [name for item in selection.split(",") for name in _expand(table, item.strip())]
    return list(dict.fromkeys(names))


def _expand(table: Table, item: str) -> list[str]:
    if found := table.named(item):
        return [found]
    if span := re.fullmatch(r"(\d+)-(\d+)", item):
        first, last = map(int, span.groups())
        if 1 <= first <= last <= len(table.names):
            return table.names[first - 1 : last]
    matches = [name for name in table.names if fnmatchcase(name_key(name), name_key(item))]
    return matches or [table.find(item)]


def _skip_empty_rows(table: Table) -> tuple[Table, list[str]]:
    filled = table.without_empty_rows()
    if filled.cells.is_empty():
        raise TableError(f"{table.source} has a header but no rows")
    skipped = table.cells.height - filled.cells.height
    return filled, [f"Skipped rows with every cell empty: {skipped:,}."] if skipped else []


def _not_readings(table: Table, free: list[str]) -> dict[str, str]:
    reasons = {name: "a reserved name" for name in free if name_key(name) in RESERVED_NAMES}
    # Both pandas and R save their row index as a first column with no name.
    if table.has_header and table.names[0] == placeholder_name(1) and table.names[0] in free:
        reasons[table.names[0]] = "an unnamed row index"
    return reasons | table.non_numeric([name for name in free if name not in reasons])


def _sensors_by_prefix(names: list[str]) -> dict[str, list[str]]:
    if not names:
        return {}
    spellings: dict[str, str] = {}
    sensors: dict[str, list[str]] = {}
    for sensor, columns in resolve_sensors(None, len(names), names).items():
        spelling = spellings.setdefault(name_key(sensor), sensor.strip())
        sensors.setdefault(spelling, []).extend(names[at] for at in columns)
    return sensors


def _check_classes(labels: pl.Series, source: str) -> None:
    place, classes = f"{source}, column {labels.name!r}", labels.n_unique()
    if classes < 2:
        raise TableError(f"{place}: every row is {labels[0]!r}, and it takes two classes to learn")
    if classes == len(labels) or classes > max(20, len(labels) / 2):
        raise TableError(
            f"{place}: {classes:,} different values in {len(labels):,} rows are not classes; "
            "is this the label column?"
        )
