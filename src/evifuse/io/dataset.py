"""Labelled readings, and the forms in which different models take them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evifuse.models.missing_values import is_sentinel


def without_missing(
    readings: pl.DataFrame, missing: Mapping[str, Sequence[float | str]]
) -> pl.DataFrame:
    """`readings` with null for the numbers that stand for no reading in each column."""
    if not missing:
        return readings
    columns = readings.to_dict()
    for name, values in missing.items():
        for value in values:
            if name in columns and not isinstance(value, str):
                column = columns[name]
                numbers = column if column.dtype.is_float() else column.cast(pl.String)
                found = is_sentinel(numbers.cast(pl.Float64, strict=False).to_numpy(), value)
                columns[name] = column.clone().scatter(np.flatnonzero(found), None)
    return pl.DataFrame(list(columns.values()))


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
    missing_values : dict
        The numbers and words that stood for no reading in each column, besides the usual words.
    units : dict
        The unit that was written in the cells of each column that had one.
    """

    readings: pl.DataFrame
    labels: NDArray[Any]
    sensors: dict[str, list[str]]
    groups: NDArray[Any] | None = None
    time_columns: tuple[str, ...] = ()
    source_rows: NDArray[Any] | None = None
    missing_values: dict[str, list[float | str]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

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
        return replace(self, readings=readings, labels=labels, groups=groups, source_rows=source)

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

    def tell(self, model: Any) -> None:
        """Have a model that was fitted on these readings read later ones in the same way."""
        names = list(enumerate(model.feature_names_in_))
        # A model holds states as codes, among which a number would mean something else.
        missing = {
            name: [str(v).removesuffix(".0") for v in own] if name in self.levels else own
            for name, own in self.missing_values.items()
        }
        model.missing_values_ = {at: missing[name] for at, name in names if name in missing}
        model.units_ = {at: self.units[name] for at, name in names if name in self.units}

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
