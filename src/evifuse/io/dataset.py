"""Labelled readings, and the forms in which different models take them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class Dataset:
    """Labelled readings, ready to fit.

    Attributes
    ----------
    readings : polars.DataFrame of shape (n_rows, n_columns)
        Floats, or an `Enum` for a categorical column, which is a sensor of its own.
    labels : ndarray of shape (n_rows,)
    sensors : dict
        The names of each sensor's columns.
    groups : ndarray of shape (n_rows,) or None
        Rows of one group are never split between training and testing. With no groups, neighbouring
        rows are kept together instead, so the rows should be in time order.
    time_columns : tuple of str
        The columns of the source table by which the rows were put in order, if any.
    source_rows : ndarray of shape (n_rows,) or None
        Where each row was before that, counted from 0.
    """

    readings: pl.DataFrame
    labels: NDArray[Any]
    sensors: dict[str, list[str]]
    groups: NDArray[Any] | None = None
    time_columns: tuple[str, ...] = ()
    source_rows: NDArray[Any] | None = None

    @property
    def levels(self) -> dict[str, list[str]]:
        """The levels of each categorical column."""
        types = self.readings.schema.items()
        return {name: t.categories.to_list() for name, t in types if isinstance(t, pl.Enum)}

    @property
    def categorical(self) -> list[str]:
        """The names of the categorical sensors."""
        levels = self.levels
        return [sensor for sensor, columns in self.sensors.items() if columns[0] in levels]

    def take(self, rows: NDArray[Any]) -> "Dataset":
        """The rows at these indices."""
        groups = None if self.groups is None else self.groups[rows]
        source = None if self.source_rows is None else self.source_rows[rows]
        readings, labels = self.readings[rows], self.labels[rows]
        return Dataset(readings, labels, self.sensors, groups, self.time_columns, source)

    def numeric(self) -> "Dataset":
        """Without the categorical sensors."""
        if not (categorical := self.categorical):
            return self
        sensors = {name: own for name, own in self.sensors.items() if name not in categorical}
        readings = pl.DataFrame([column for column in self.readings if column.dtype != pl.Enum])
        return replace(self, readings=readings, sensors=sensors)

    def one_hot(self) -> "Dataset":
        """With a column of zeros and ones for each level of each categorical sensor."""
        numeric, levels = self.numeric(), self.levels
        sensors, added = dict(numeric.sensors), []
        for sensor in self.categorical:
            (name,) = self.sensors[sensor]
            own = [(self.readings[name] == x).alias(f"{name} = {x!r}") for x in levels[name]]
            sensors[sensor] = [column.name for column in own]
            added += [column.cast(pl.Float64) for column in own]
        return replace(self, readings=pl.DataFrame([*numeric.readings, *added]), sensors=sensors)

    def summary(self) -> dict[str, Any]:
        """Its sizes, sensors and classes, as plain data."""
        classes, counts = np.unique(self.labels, return_counts=True)
        return {
            "rows": len(self.labels),
            "groups": None if self.groups is None else len(np.unique(self.groups)),
            "missing_cells": sum(self.readings.null_count().row(0)),
            "classes": dict(zip(classes.tolist(), counts.tolist(), strict=True)),
            "sensors": self.sensors,
            "categorical": self.categorical,
        }
