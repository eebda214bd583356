"""Labelled Parquet partitions: a sample of them, their census, and work on each."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from evifuse.io.dataset import Dataset, without_missing
from evifuse.io.tables.categories import with_levels
from evifuse.io.tables.parquet import Partition
from evifuse.io.tables.table import Table
from evifuse.runtime.arrays import Ints
from evifuse.runtime.cluster import Mapper

_SAMPLE_CELLS = 1 << 22
_MOST_CLASSES = 1_000


def sample_table(source: str, parts: Sequence[Partition], label: str, run: Mapper) -> Table:
    """Evenly spaced rows that show each column's role; of a small table, every row.

    The first row of each class and of each column is in it too, however rare they are.
    """
    total, width = sum(part.rows for part in parts), len(parts[0].read().names)
    step = total * width // _SAMPLE_CELLS + 1
    tables, counters = zip(*run(partial(_sample, label, step), parts), strict=True)
    offsets = np.cumsum([0, *(part.rows for part in parts[:-1])]).tolist()
    sample = Table.stacked(
        [
            replace(table, source=source, row_numbers=table.row_numbers + (offset - part.start))
            for table, part, offset in zip(tables, parts, offsets, strict=True)
        ]
    )
    if step == 1:
        return sample
    # A row counter is known by its steps of one, which the gaps in a sample would hide.
    counting = (pl.int_range(pl.len()).alias(name) for name in set.intersection(*counters))
    return replace(sample, cells=sample.cells.with_columns(counting))


@dataclass(frozen=True)
class PartitionedDataset:
    """Labelled partitions, whose columns have the roles that they were given in a sample.

    Attributes
    ----------
    parts : sequence of Partition
    columns : dict
        Whether each column of readings is categorical, in order.
    sensors : dict
    label, group : str
        The names of those columns.
    missing_values, units : dict
        As in `Dataset`.
    """

    parts: Sequence[Partition]
    columns: dict[str, bool]
    sensors: dict[str, list[str]]
    label: str
    group: str | None
    missing_values: dict[str, list[float | str]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

    def like(self, sample: Dataset) -> "PartitionedDataset":
        """With the readings and sensors of `sample`."""
        levels = sample.levels
        columns = {name: name in levels for name in sample.readings.columns}
        return replace(
            self,
            columns=columns,
            sensors=sample.sensors,
            missing_values=sample.missing_values,
            units=sample.units,
        )

    def summary(self, run: Mapper) -> dict[str, Any]:
        """As `Dataset.summary`, from one pass that also checks every cell."""
        classes, groups, missing = Counter[str](), set[str](), 0
        levels = {name: set[str]() for name, is_state in self.columns.items() if is_state}
        for counts, own_groups, gaps, states in run(partial(_census, self._bare()), self.parts):
            classes.update(counts)
            groups.update(own_groups)
            missing += gaps
            for name, seen in levels.items():
                seen.update(states[name])
                if seen:  # Refuses too many levels before they fill the memory.
                    with_levels(pl.Series(name, list(seen)), "the Parquet input")
        return {
            "rows": classes.total(),
            "groups": len(groups) if self.group else None,
            "missing_cells": missing,
            "classes": dict(sorted(classes.items())),
            "sensors": self.sensors,
            "categorical": [name for name, own in self.sensors.items() if own[0] in levels],
        }

    def over(self, run: Mapper, work: Callable[..., Any]) -> Iterator[Any]:
        """Yield `work(index, X, y, groups)` of each partition, as `fit_partitions` asks."""
        return run(partial(_work_on, self._bare(), work), enumerate(self.parts))

    def cells(self, run: Mapper, columns: Sequence[str], rows: dict[int, Ints]) -> Table:
        """Some columns of some rows. `rows` has those of each partition, by its index."""
        jobs = [(self.parts[index], own) for index, own in rows.items()]
        return Table.stacked(list(run(partial(_cells, list(columns)), jobs)))

    def _bare(self) -> "PartitionedDataset":
        """Without the list of partitions, which no worker needs."""
        return replace(self, parts=())

    def _read(self, part: Partition) -> tuple[pl.DataFrame, pl.Series, pl.Series | None]:
        table = part.read().without_empty_rows().without(self.missing_values)
        states = [table.states(name) for name, is_state in self.columns.items() if is_state]
        numeric = [name for name, is_state in self.columns.items() if not is_state]
        readings = pl.DataFrame(
            [*(table.numbers(numeric, units=self.units) if numeric else ()), *states]
        )
        readings = without_missing(readings, self.missing_values)
        groups = None if self.group is None else table.text(self.group, "group")
        return readings[list(self.columns)], table.text(self.label, "label"), groups


def _sample(label: str, step: int, part: Partition) -> tuple[Table, set[str]]:
    """Some rows of a partition, and its columns that count up by one."""
    table = part.read().without_empty_rows()
    firsts = table.text(table.find(label), "label").is_first_distinct().arg_true()
    filled = table.cells.select(pl.all().is_not_null().arg_max()).row(0)
    chosen = {*range(0, table.cells.height, step), *firsts[:_MOST_CLASSES], *filled} - {None}
    rows = pl.Series(sorted(chosen), dtype=pl.Int64)
    counters = {c.name for c in table.cells if c.dtype.is_numeric() and (c.diff() == 1).all()}
    return replace(table, cells=table.cells[rows], row_numbers=table.row_numbers[rows]), counters


def _cells(columns: list[str], job: tuple[Partition, Ints]) -> Table:
    table, rows = job[0].read().without_empty_rows(), job[1]
    return replace(table, cells=table.cells[columns][rows], row_numbers=table.row_numbers[rows])


def _census(data: PartitionedDataset, part: Partition) -> tuple[Any, ...]:
    readings, labels, groups = data._read(part)
    return (
        dict(labels.rename("label").value_counts().iter_rows()),
        [] if groups is None else groups.unique().to_list(),
        sum(readings.null_count().row(0)),
        {c.name: c.drop_nulls().unique().to_list() for c in readings if c.dtype == pl.String},
    )


def _work_on(
    data: PartitionedDataset, work: Callable[..., Any], numbered: tuple[int, Partition]
) -> Any:
    readings, labels, groups = data._read(numbered[1])
    return work(
        numbered[0], readings, _as_array(labels), None if groups is None else _as_array(groups)
    )


def _as_array(text: pl.Series) -> Any:
    """NumPy text, without making a Python string for each row."""
    distinct = text.unique()
    return distinct.to_numpy().astype(str)[text.cast(pl.Enum(distinct)).to_physical().to_numpy()]
